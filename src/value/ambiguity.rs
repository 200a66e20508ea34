//! The cells that could be either of two values, so that a match proves less than it seems to.

use super::{BinaryFormat, Domain, Equality, Moment, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ambiguity {
    NullOrText,
    SixDigits,
    RepeatedTime,
    BareHex,
    /// Untyped text is compared as text, though the sides' options would make different values of it.
    TwoReadings,
}

impl Ambiguity {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NullOrText => "NULL, or the text 'NULL'",
            Self::SixDigits => "MySQL dumps a FLOAT at six digits",
            Self::RepeatedTime => "a local time that a clock change repeats",
            Self::BareHex => "hex or its own bytes, unless the option binaryFormat says",
            Self::TwoReadings => "text that the sides' options read differently, unless --type or a tolerance is given",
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
            Self::TwoReadings => {
                let Some(text) = value.as_text().filter(|text| text.contains(|c: char| c.is_ascii_digit())) else {
                    return false;
                };
                let [a, b] = equality.interpreters.each_ref().map(|own| {
                    let time = || match own.conventions.moment(text.trim())? {
                        day @ Moment::Date(_) => Some(Value::Moment(day)),
                        _ => own.parse(text, &Domain::Timestamp),
                    };
                    let number = own.parse(text, &Domain::Number).filter(|_| !equality.tolerance.covers_numbers());
                    number.or_else(|| equality.tolerance.time.is_none().then(time)?).map(|own| own.to_string())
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
