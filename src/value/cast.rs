//! Which texts may stand for a number or a boolean.
//!
//! CSV has no types, so its writer may spell a number in any way. A source that has types chose to keep a string as a
//! string: `+1415` is then a telephone number and `NO` a country, unless a cast could have made them.

use super::Decimal;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Spellings {
    #[default]
    Any,
    /// With leading zeros too, as in the folder `month=03`.
    Padded,
    /// What a cast to a string gives. `places` is the scale of the other side's integers or decimals.
    Cast { places: Option<i8> },
    /// Both sides tell strings from other values in the same way, so a string is only a string.
    None,
}

impl Spellings {
    pub(super) fn allow_boolean(self, text: &str) -> bool {
        match self {
            Self::Any | Self::Padded => true,
            Self::Cast { .. } => {
                ["t", "f", "1", "0"].contains(&text)
                    || ["true", "false"].iter().any(|own| own.eq_ignore_ascii_case(text))
            }
            Self::None => false,
        }
    }

    pub(super) fn allow_number(self, text: &str, is_float: bool) -> bool {
        let Self::Cast { places } = self else { return self != Self::None };
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (digits, exponent) =
            unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(own, rest)| (own, Some(rest)));
        let (whole, fraction) = digits.split_once('.').map_or((digits, None), |(whole, rest)| (whole, Some(rest)));
        let are_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        if !are_digits(whole) || !fraction.is_none_or(are_digits) {
            return ["NaN", "nan", "Infinity", "Inf", "inf"].contains(&unsigned);
        }
        let fraction = fraction.unwrap_or("");
        let is_padded = is_float && fraction.len() > 1 && fraction.ends_with('0');
        match exponent {
            // Casts keep an exponent for what is very large or very small.
            Some(_) => {
                let is_extreme = |own: Decimal| own.is_zero() || !(-2..7).contains(&own.significant().1);
                whole.len() == 1 && places != Some(0) && Decimal::parse(text).is_some_and(is_extreme)
            }
            None => !is_padded && places.is_none_or(|places| fraction.len() <= places.max(0) as usize),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Spellings::Cast;

    #[test]
    fn only_what_a_cast_writes_is_a_number() {
        for (places, is_float, allowed, refused) in [
            (Some(0), false, "7 -45 0", "+7 45- 7.0 12E3 1E7 7. ٧"),
            (Some(2), false, "12.50 12.5 -3", "12.500 .5 1,5"),
            (Some(10), false, "1E-8 0E-10", "1E3"),
            (None, true, "5.0 5 1.0E21 1e+06 1e-05 9.9E-4 NaN -Infinity", "1.10 5.00 1E3 12E30 1e-3 Nan +Inf"),
        ] {
            assert!(allowed.split(' ').all(|text| Cast { places }.allow_number(text, is_float)), "{allowed}");
            assert!(!refused.split(' ').any(|text| Cast { places }.allow_number(text, is_float)), "{refused}");
        }
    }
}
