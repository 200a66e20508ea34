//! Exact decimal numbers of any size.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};

/// Longer or larger spellings are not numbers. This bounds the cost of arithmetic, and leaves room
/// for the exact value of every double.
const MOST_DIGITS: usize = 1200;
const MOST_EXPONENT: i32 = 9999;

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// `digits` x 10^`exponent`. Trailing zeros are kept, for display, and ignored in comparisons.
#[derive(Clone, Debug)]
pub(crate) struct Decimal {
    digits: Digits,
    exponent: i32,
}

#[derive(Clone, Debug)]
enum Digits {
    Small(i128),
    Big(Box<BigInt>),
}

impl Decimal {
    pub const ZERO: Self = Self::new(0, 0);

    pub const fn new(digits: i128, exponent: i32) -> Self {
        Self { digits: Digits::Small(digits), exponent }
    }

    pub fn from_big(digits: BigInt, exponent: i32) -> Self {
        let digits = i128::try_from(&digits).map_or_else(|_| Digits::Big(Box::new(digits)), Digits::Small);
        Self { digits, exponent }
    }

    /// Reads `-12.50`, `.5` or `1e-3`, with leading zeros or without.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes();
        let (mut small, mut count, mut point, mut end) = (0u128, 0, None, unsigned.len());
        for (index, &byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' => {
                    small = small.wrapping_mul(10).wrapping_add(u128::from(byte - b'0'));
                    count += 1;
                }
                b'.' if point.is_none() => point = Some(count),
                b'e' | b'E' => {
                    end = index;
                    break;
                }
                _ => return None,
            }
        }
        let power: i32 = match unsigned.get(end + 1..) {
            Some(power) => str::from_utf8(power).ok()?.parse().ok()?,
            None => 0,
        };
        if count == 0 || count > MOST_DIGITS || !(-MOST_EXPONENT..=MOST_EXPONENT).contains(&power) {
            return None;
        }
        let exponent = power - (count - point.unwrap_or(count)) as i32;
        let negative = text.starts_with('-');
        if count < POWERS_OF_TEN.len() {
            return Some(Self::new(if negative { -(small as i128) } else { small as i128 }, exponent));
        }
        let digits: Vec<u8> = unsigned[..end].iter().filter(|&&byte| byte != b'.').map(|byte| byte - b'0').collect();
        let sign = if negative { Sign::Minus } else { Sign::Plus };
        Some(Self::from_big(BigInt::from_radix_be(sign, &digits, 10)?, exponent))
    }

    /// The exact value of a finite float.
    pub fn exactly(float: f64) -> Self {
        let bits = float.to_bits();
        let (biased, fraction) = ((bits >> 52) as i32 & 0x7ff, (bits & ((1 << 52) - 1)) as i64);
        let (mantissa, power) = if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) };
        if mantissa == 0 {
            return Self::ZERO;
        }
        let spare = mantissa.trailing_zeros();
        let mantissa = BigInt::from(if float < 0.0 { -(mantissa >> spare) } else { mantissa >> spare });
        match power + spare as i32 {
            power @ 0.. => Self::from_big(mantissa << power, 0),
            power => Self::from_big(mantissa * BigInt::from(5).pow(power.unsigned_abs()), power),
        }
    }

    /// The nearest double.
    pub fn to_f64(&self) -> f64 {
        match self.digits {
            // Both operands are exact doubles, so the one rounding is the right one.
            Digits::Small(digits) if digits.unsigned_abs() < 1 << 53 && self.exponent.abs() <= 22 => {
                let (digits, power) =
                    (digits as i64 as f64, POWERS_OF_TEN[self.exponent.unsigned_abs() as usize] as f64);
                if self.exponent < 0 { digits / power } else { digits * power }
            }
            _ => self.scientific().parse().unwrap_or(f64::NAN),
        }
    }

    pub(super) fn scientific(&self) -> String {
        format!("{}{}e{}", if self.is_negative() { "-" } else { "" }, self.magnitude_text(), self.exponent)
    }

    /// Whether the number has at most `count` digits as written and is neither huge nor tiny.
    pub(super) fn is_short(&self, count: usize) -> bool {
        self.exponent.abs() <= 22
            && matches!(self.digits, Digits::Small(digits) if digits.unsigned_abs() < POWERS_OF_TEN[count] as u128)
    }

    pub fn is_negative(&self) -> bool {
        match &self.digits {
            Digits::Small(digits) => *digits < 0,
            Digits::Big(digits) => digits.sign() == Sign::Minus,
        }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self.digits, Digits::Small(0))
    }

    /// The number as a whole count of 10^`exponent`, if it is one and that fits.
    pub fn in_units(&self, exponent: i32) -> Option<i128> {
        match (&self.digits, self.exponent - exponent) {
            (Digits::Small(digits), 0) => Some(*digits),
            (Digits::Small(0), _) => Some(0),
            (Digits::Small(digits), shift) => {
                let power = *POWERS_OF_TEN.get(shift.unsigned_abs() as usize)?;
                if shift > 0 { digits.checked_mul(power) } else { (digits % power == 0).then(|| digits / power) }
            }
            (Digits::Big(_), _) => i128::try_from(self.in_big_units(exponent)?).ok(),
        }
    }

    pub fn in_big_units(&self, exponent: i32) -> Option<BigInt> {
        if exponent <= self.exponent {
            return Some(self.widened(exponent));
        }
        let (digits, power) = (self.widened(self.exponent), BigInt::from(10).pow((exponent - self.exponent) as u32));
        (&digits % &power == BigInt::ZERO).then(|| digits / power)
    }

    fn widened(&self, exponent: i32) -> BigInt {
        let power = BigInt::from(10).pow((self.exponent - exponent) as u32);
        match &self.digits {
            Digits::Small(digits) => power * digits,
            Digits::Big(digits) => power * &**digits,
        }
    }

    /// Half of one in the last digit, as it was written.
    pub(super) fn half_unit(&self) -> Self {
        Self::new(5, self.exponent - 1)
    }

    pub fn without_trailing_zeros(&self) -> Self {
        let (digits, whole_places) = self.significant();
        let exponent = whole_places - digits.len() as i32;
        self.in_big_units(exponent).map_or_else(|| self.clone(), |digits| Self::from_big(digits, exponent))
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { Self::ZERO.minus(self) } else { self.clone() }
    }

    pub fn minus(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        match self.in_units(exponent).zip(other.in_units(exponent)).and_then(|(a, b)| a.checked_sub(b)) {
            Some(digits) => Self::new(digits, exponent),
            None => Self::from_big(self.widened(exponent) - other.widened(exponent), exponent),
        }
    }

    pub fn times(&self, other: &Self) -> Self {
        let exponent = self.exponent + other.exponent;
        match self.in_units(self.exponent).zip(other.in_units(other.exponent)).and_then(|(a, b)| a.checked_mul(b)) {
            Some(digits) => Self::new(digits, exponent),
            None => Self::from_big(self.widened(self.exponent) * other.widened(other.exponent), exponent),
        }
    }

    fn magnitude_text(&self) -> String {
        match &self.digits {
            Digits::Small(digits) => itoa::Buffer::new().format(digits.unsigned_abs()).to_string(),
            Digits::Big(digits) => digits.magnitude().to_string(),
        }
    }

    /// The places after the point, without trailing zeros.
    pub fn places(&self) -> i32 {
        let Digits::Small(digits) = self.digits else {
            let (digits, whole_places) = self.significant();
            return (digits.len() as i32 - whole_places).max(0);
        };
        let is_multiple = |power: &&i128| match (i64::try_from(digits), i64::try_from(**power)) {
            (Ok(digits), Ok(power)) => digits % power == 0,
            _ => digits % *power == 0,
        };
        let zeros =
            POWERS_OF_TEN[1..].iter().take(self.exponent.unsigned_abs() as usize).take_while(is_multiple).count();
        if digits == 0 { 0 } else { (-self.exponent - zeros as i32).max(0) }
    }

    /// The least power of ten that is above the number's size: 3 for 120, and -1 for 0.05.
    pub fn magnitude(&self) -> i32 {
        match self.digits {
            Digits::Small(digits) => {
                digits.unsigned_abs().checked_ilog10().map_or(0, |log| log as i32 + 1 + self.exponent)
            }
            Digits::Big(_) => self.significant().1,
        }
    }

    /// The digits without sign or trailing zeros, and how many places stand before the point:
    /// 120 is `("12", 3)`, 0.05 is `("5", -1)` and zero is `("", 0)`.
    pub fn significant(&self) -> (String, i32) {
        let mut digits = self.magnitude_text();
        let whole_places = digits.len() as i32 + self.exponent;
        digits.truncate(digits.trim_end_matches('0').len());
        if digits.is_empty() { (digits, 0) } else { (digits, whole_places) }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        match (self.in_units(exponent), other.in_units(exponent)) {
            (Some(a), Some(b)) => a.cmp(&b),
            _ => self.widened(exponent).cmp(&other.widened(exponent)),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.exponent.abs() > 80 {
            return f.write_str(&self.scientific());
        }
        let (sign, digits) = (if self.is_negative() { "-" } else { "" }, self.magnitude_text());
        let places = self.exponent.unsigned_abs() as usize;
        match digits.len().checked_sub(places) {
            _ if self.exponent >= 0 => {
                write!(f, "{sign}{digits}{}", "0".repeat(if self.is_zero() { 0 } else { places }))
            }
            Some(point @ 1..) => write!(f, "{sign}{}.{}", &digits[..point], &digits[point..]),
            _ => write!(f, "{sign}0.{digits:0>places$}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decimal(text: &str) -> Decimal {
        Decimal::parse(text).unwrap()
    }

    #[test]
    fn spellings_of_one_number_are_equal() {
        for text in ["1.50", "+1.5", "15e-1", "0.15E+1", "001.5", &format!("1.5{}", "0".repeat(60))] {
            assert_eq!(decimal(text), decimal("1.5"), "{text}");
        }
        for text in ["", ".", "-", "1e", "e1", "1.2.3", "1 2", "--1", "0x10", "1e99999999999", "1e10000", "1_0"] {
            assert!(Decimal::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn arithmetic_is_exact_past_128_bits() {
        let huge = decimal("1e60");
        assert_eq!(huge.minus(&decimal("0.5")).to_string(), format!("{}.5", "9".repeat(60)));
        assert_eq!(decimal(&"9".repeat(30)).times(&decimal("1e30")).minus(&huge), decimal("-1e30"));
        assert!(Decimal::new(i128::MIN, 0).abs() > Decimal::new(i128::MAX, 0));
    }

    #[test]
    fn random_floats_survive_the_trip() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let float = if random.bool() { f64::from_bits(random.u64(..)) } else { f64::from(random.i32(..)) / 1000.0 };
            if float.is_finite() {
                assert_eq!(decimal(&format!("{float:e}")).to_f64(), float);
                assert_eq!(Decimal::exactly(float), decimal(&format!("{float:.800e}")));
                assert_eq!(decimal(&Decimal::exactly(float).to_string()), Decimal::exactly(float));
            }
        }
    }
}
