//! Numbers of any storage, compared by exact value.

use std::borrow::Cow;
use std::fmt;

use half::f16;

use super::Decimal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum FloatWidth {
    Half,
    Single,
    Double,
}

impl FloatWidth {
    fn round(self, float: f64) -> f64 {
        match self {
            Self::Half => f16::from_f64(float).to_f64(),
            Self::Single => f64::from(float as f32),
            Self::Double => float,
        }
    }

    fn nearest(self, decimal: &Decimal) -> f64 {
        match self {
            // Going through a double would round twice, which matters for long spellings only.
            Self::Single if !decimal.is_short(6) => decimal.scientific().parse::<f32>().map_or(f64::NAN, f64::from),
            _ => self.round(decimal.to_f64()),
        }
    }

    /// Up to this, every integer is a float.
    fn last_exact_integer(self) -> f64 {
        2f64.powi(match self {
            Self::Half => 11,
            Self::Single => 24,
            Self::Double => 53,
        })
    }

    /// A decimal of this many digits is always the shortest spelling of its nearest float.
    fn safe_digits(self) -> usize {
        match self {
            Self::Half => 0,
            Self::Single => 6,
            Self::Double => 15,
        }
    }
}

/// An exact decimal or a float. Integers are decimals.
#[derive(Clone, Debug)]
pub(crate) enum Number {
    Exact(Decimal),
    /// A float, widened to `f64` without loss. Its original width decides its shortest spelling.
    Float(f64, FloatWidth),
}

impl Number {
    pub fn integer(value: i128) -> Self {
        Self::Exact(Decimal::new(value, 0))
    }

    /// Reads a decimal, `NaN` or an infinity.
    pub fn parse(text: &str) -> Option<Self> {
        Decimal::parse(text).map(Self::Exact).or_else(|| {
            let special = text.parse::<f64>().ok().filter(|_| !text.contains(|c: char| c.is_ascii_digit()))?;
            Some(Self::Float(special, FloatWidth::Double))
        })
    }

    /// The decimal that the number's shortest spelling names. NaN and the infinities have none.
    pub fn spelled(&self) -> Option<Cow<'_, Decimal>> {
        let shortest = match *self {
            Self::Exact(ref decimal) => return Some(Cow::Borrowed(decimal)),
            Self::Float(float, _) if !float.is_finite() => None,
            Self::Float(float, FloatWidth::Double) => Decimal::parse(ryu::Buffer::new().format_finite(float)),
            Self::Float(float, FloatWidth::Single) => Decimal::parse(ryu::Buffer::new().format_finite(float as f32)),
            Self::Float(float, FloatWidth::Half) => (0..5)
                .filter_map(|places| Decimal::parse(&format!("{float:.places$e}")))
                .find(|decimal| FloatWidth::Half.nearest(decimal) == float),
        };
        shortest.map(Cow::Owned)
    }

    /// Whether it is a float so large that its shortest spelling may name a neighbouring integer.
    pub fn is_large_whole_float(&self) -> bool {
        matches!(*self, Self::Float(float, width) if float.is_finite() && float.abs() >= width.last_exact_integer())
    }

    /// The decimal that the number stands for: a whole float's exact value, and any other's shortest spelling.
    pub fn decimal(&self) -> Option<Cow<'_, Decimal>> {
        match *self {
            Self::Float(float, _) if self.is_large_whole_float() => Some(Cow::Owned(Decimal::exactly(float))),
            _ => self.spelled(),
        }
    }

    /// A float equals its exact value and, unless it is whole, the number that its shortest spelling names.
    pub fn equals(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exact(a), Self::Exact(b)) => a == b,
            (&Self::Float(a, a_width), &Self::Float(b, b_width)) => {
                a == b
                    || (a.is_nan() && b.is_nan())
                    || (a_width != b_width && a.is_finite() && self.spelled() == other.spelled() && {
                        // 1e20 comes back from either width, but 123456790 has lost a digit in the narrower.
                        let is_round =
                            |own: Cow<Decimal>| own.significant().0.len() <= a_width.min(b_width).safe_digits();
                        self.decimal() == other.decimal() || self.spelled().is_some_and(is_round)
                    })
            }
            (exact, &Self::Float(float, width)) | (&Self::Float(float, width), exact) => {
                exact.as_float(width) == Some(float)
            }
        }
    }

    /// The float that a program printed as `written`, if that is its exact value rounded at the last digit
    /// and reads back as the same float. C's `%.17g` and Java print more digits than the shortest spelling has.
    pub fn printed_as(written: &Decimal, width: FloatWidth) -> Option<Self> {
        let float = Some(width.nearest(written)).filter(|float| float.is_finite())?;
        (Decimal::exactly(float).minus(written).abs() <= written.half_unit()).then_some(Self::Float(float, width))
    }

    /// The float of that width which equals this number, if there is one.
    pub fn as_float(&self, width: FloatWidth) -> Option<f64> {
        let is_held = |&float: &f64| match self {
            Self::Exact(decimal) if Self::Float(float, width).is_large_whole_float() => {
                Decimal::exactly(float) == *decimal
            }
            _ => true,
        };
        self.named_float(width).filter(is_held)
    }

    /// Like `as_float`, but also the whole float that this is the shortest spelling of. That is how text is read.
    pub fn named_float(&self, width: FloatWidth) -> Option<f64> {
        match self {
            Self::Exact(decimal) => {
                let float = width.nearest(decimal);
                let equal = decimal.is_short(width.safe_digits())
                    || (*Self::Float(float, width).spelled()? == *decimal || Decimal::exactly(float) == *decimal);
                equal.then_some(float)
            }
            &Self::Float(float, _) if float.is_nan() || width.round(float) == float => Some(float),
            Self::Float(..) => {
                let float = width.nearest(&*self.spelled()?);
                self.equals(&Self::Float(float, width)).then_some(float)
            }
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exact(ref decimal) => decimal.fmt(f),
            Self::Float(float, _) if float.is_nan() => f.write_str("NaN"),
            Self::Float(float, _) if float.is_infinite() => {
                f.write_str(if float < 0.0 { "-Infinity" } else { "Infinity" })
            }
            Self::Float(float, FloatWidth::Double) => f.write_str(ryu::Buffer::new().format_finite(float)),
            Self::Float(float, FloatWidth::Single) => f.write_str(ryu::Buffer::new().format_finite(float as f32)),
            Self::Float(_, FloatWidth::Half) => self.spelled().map_or(Ok(()), |decimal| decimal.fmt(f)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FloatWidth::*;
    use super::*;

    #[test]
    fn a_float_equals_its_exact_value_and_its_shortest_spelling_only() {
        let text = |text: &str| Number::parse(text).unwrap();
        let tenth = Number::Float(0.1, Double);
        assert!(tenth.equals(&text("0.10")) && tenth.equals(&Number::Exact(Decimal::exactly(0.1))));
        assert!(!tenth.equals(&text("0.10000000000000001")));
        assert!(tenth.equals(&Number::Float(0.1f32.into(), Single)));
        assert!(tenth.equals(&Number::Float(f16::from_f64(0.1).to_f64(), Half)));
        assert!(!tenth.equals(&Number::Float(0.1f32.into(), Double)));
        assert!(!Number::Float(2f64.powi(53), Double).equals(&Number::integer((1 << 53) + 1)));
        assert!(!Number::Float(f64::INFINITY, Double).equals(&text("1e999")));
        let single = Number::Float(123456792.0, Single);
        assert!(single.equals(&text("123456792")) && !single.equals(&text("123456790")));
        assert!(!single.equals(&Number::Float(123456790.0, Double)));
        assert!(Number::Float(1e20f32.into(), Single).equals(&Number::Float(1e20, Double)));
        assert!(!Number::Float(0.0, Double).equals(&text("1e-999")));
        assert!(Number::Float(f64::NAN, Single).equals(&text("nan")) && Number::parse("1e99999").is_none());
    }

    #[test]
    fn the_shortcut_for_short_decimals_agrees_with_the_definition() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let size = 10i128.pow(random.u32(1..18));
            let decimal = Decimal::new(random.i128(-size..size), random.i32(-25..25));
            for width in [Single, Double] {
                let text = decimal.scientific();
                let float = if width == Single { text.parse::<f32>().unwrap().into() } else { text.parse().unwrap() };
                let named = Number::Float(float, width).spelled().is_some_and(|spelled| *spelled == decimal);
                let equal = named || (float.is_finite() && Decimal::exactly(float) == decimal);
                assert_eq!(Number::Exact(decimal.clone()).named_float(width), equal.then_some(float), "{decimal}");
            }
        }
    }
}
