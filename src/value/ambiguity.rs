//! The cells that could be either of two values, so that a match proves less than it seems to.

use super::{BinaryFormat, Domain, Equality, Moment, Number, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ambiguity {
    NullOrText,
    SixDigits,
    RepeatedTime,
    BareHex,

    /// Text has an integer that no float holds, but that some programs print for the nearest one.
    RoundedInteger,
    /// In a column of mixed kinds, bytes are text that starts with `\x`.
    BytesOrText,
    /// Text is compared as text, though the sides' options would make different values of it.
    TwoReadings,
}

impl Ambiguity {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NullOrText => "NULL, or the text 'NULL'",
            Self::SixDigits => "MySQL dumps a FLOAT at six digits",
            Self::RepeatedTime => "a local time that a clock change repeats",
            Self::BareHex => "hex or its own bytes, unless the option binaryFormat says",
            Self::RoundedInteger => "an integer that the float does not hold, though it may be printed so",
            Self::BytesOrText => r"bytes, or the text of their hex after \x",
            Self::TwoReadings => "text that the sides' options read differently, unless --type is given",
        }
    }

    /// Whether a value of one side, as it was stored, is such a cell.
    pub fn is_in(self, value: Value, side: usize, equality: &Equality) -> bool {
        let (own, domain) = (&equality.interpreters[side], &equality.domain);
        match self {
            Self::NullOrText => value.is_null(),
            Self::SixDigits => match own.conventions.number(value.as_text().unwrap_or(""), false) {
                Some(number) => number.spelled().is_some_and(|own| !own.is_zero() && own.significant().0.len() <= 6),
                None => false,
            },
            Self::RepeatedTime => {
                leaves(&own.interpret(value, domain), |leaf| matches!(leaf, Value::Moment(Moment::Repeated(..)))) > 0
            }
            Self::BareHex => {
                let [guessed, hex] = [own, &own.with_binary_format(BinaryFormat::Hex)].map(|interpreter| {
                    let read = interpreter.interpret(value.clone(), domain);
                    (leaves(&read, |leaf| leaf.as_text().is_some()), read.to_string())
                });
                guessed.0 == hex.0 && guessed.1 != hex.1
            }
            Self::RoundedInteger => {
                let &Domain::Float(width) = domain else { return false };
                let number = match value {
                    Value::Number(number @ Number::Exact(_)) => Some(number),
                    // Any float holds an integer of up to three digits, and most cells have a point.
                    Value::Text(text) if text.len() > 3 && !text.contains(['.', 'e', 'E']) => {
                        own.conventions.number(text.trim(), false)
                    }
                    _ => None,
                };
                let is_whole = |number: &Number| number.spelled().is_some_and(|own| own.places() == 0);
                number.filter(|number| is_whole(number) && number.as_float(width).is_none()).is_some_and(|number| {
                    matches!(own.interpret(Value::Number(number), domain), Value::Number(Number::Float(..)))
                })
            }
            Self::BytesOrText => value.as_text().is_some_and(|text| text.starts_with(r"\x")),
            Self::TwoReadings => {
                let formats = equality.interpreters.each_ref().map(|own| own.conventions.binary_format);
                if let (Some(text), [Some(a), Some(b)]) = (value.as_text(), formats)
                    && a.decode(text).zip(b.decode(text)).is_some_and(|(a, b)| a != b)
                {
                    return true;
                }
                // Under a tolerance, untyped text is compared as what it spells.
                let tolerance = Some(&equality.tolerance).filter(|_| equality.both_untyped);
                let Some(text) = value.as_text().filter(|text| text.contains(|c: char| c.is_ascii_digit())) else {
                    return false;
                };
                let are_counts = equality.interpreters.iter().all(|own| own.conventions.counts_from_1970());
                let [a, b] = equality.interpreters.each_ref().map(|own| {
                    let time = || match own.conventions.moment(text.trim())? {
                        day @ Moment::Date(_) => Some(Value::Moment(day)),
                        _ => own.parse(text, &Domain::Timestamp),
                    };
                    let number =
                        own.parse(text, &Domain::Number).filter(|_| !tolerance.is_some_and(|own| own.covers_numbers()));
                    let number = number.filter(|_| !are_counts);
                    number
                        .or_else(|| tolerance.is_none_or(|own| own.time.is_none()).then(time)?)
                        .map(|own| own.to_string())
                });
                a.is_some() && b.is_some() && a != b
            }
        }
    }
}

/// How many of the plain values inside this one pass the test.
fn leaves(value: &Value, is_it: fn(&Value) -> bool) -> usize {
    match value {
        Value::List(items) => items.iter().map(|item| leaves(item, is_it)).sum(),
        Value::Struct(fields) => fields.iter().map(|(_, value)| leaves(value, is_it)).sum(),
        Value::Map(entries) => entries.iter().map(|(key, value)| leaves(key, is_it) + leaves(value, is_it)).sum(),
        Value::Annotated(_, value) => leaves(value, is_it),
        plain => is_it(plain).into(),
    }
}
