//! Whole columns of plainly spelled text, read as integers, decimals or dates without leaving 64 bits.

use super::{Layout, Vector};
use crate::value::{Conventions, Type, iso_date};

const POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

impl Vector {
    /// Parses this column of text as `kind`, without checking that type's range. Returns `None` if any cell is not
    /// plainly spelled, which leaves the column to the general interpreter.
    pub fn parse_plain(&self, kind: &Type, conventions: &Conventions) -> Option<Self> {
        let values = match (kind, kind.places()) {
            (Type::Date, _) if !conventions.has_patterns() => self.parse_each(|text| iso_date(text).map(i64::from))?,
            (_, Some((_, scale @ 0..=18))) if conventions.has_plain_numbers() => {
                self.parse_each(|text| scaled(text, scale as usize))?
            }
            _ => return None,
        };
        Some(Self { layout: Layout::Wide(values.into()), nulls: self.nulls.clone() })
    }

    #[inline]
    fn parse_each(&self, parse: impl Fn(&[u8]) -> Option<i64>) -> Option<Vec<i64>> {
        let mut values = Vec::with_capacity(self.len());
        let push = |(row, text): (usize, &[u8])| {
            values.push(parse(text).or_else(|| self.is_null(row).then_some(0))?);
            Some(())
        };
        match &self.layout {
            Layout::Views(texts) => texts.bytes_iter().enumerate().try_for_each(push)?,
            Layout::Offsets(texts) => (0..self.len()).map(|row| (row, texts.value(row))).try_for_each(push)?,
            _ => return None,
        }
        Some(values)
    }
}

/// `-12.5` as a count of 10^-`scale`.
#[inline]
fn scaled(text: &[u8], scale: usize) -> Option<i64> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > 18 || !matches!(unsigned, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..]) {
        return None;
    }
    let (mut digits, mut places) = (0, None);
    for (index, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(unsigned.len() - index - 1),
            _ => return None,
        }
    }
    let units = match scale.checked_sub(places.unwrap_or(0)) {
        Some(missing) => digits.checked_mul(POWERS_OF_TEN[missing])?,
        None => {
            let surplus = POWERS_OF_TEN[places? - scale];
            (digits % surplus == 0).then(|| digits / surplus)?
        }
    };
    Some(if unsigned.len() < text.len() { -units } else { units })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_reading_agrees_with_the_general_one() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut read = 0;
        for _ in 0..100_000 {
            let text: String =
                (0..random.usize(..21)).map(|_| char::from(*random.choice(b"0000012345678999.-").unwrap())).collect();
            let scale = random.usize(..5);
            if let Some(units) = scaled(text.as_bytes(), scale) {
                let number = Conventions::default().number(&text, false).unwrap();
                assert_eq!(number.spelled().unwrap().in_units(-(scale as i32)), Some(units.into()), "{text}");
                read += 1;
            }
        }
        assert!(read > 10_000);
    }
}
