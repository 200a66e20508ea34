//! Finds the type that holds every value of a column without loss.

use crate::value::{Conventions, FloatWidth, Moment, Number, Type, Unit, Value, spells_a_value};

const BOOL: u8 = 1;
const NUMBER: u8 = 2;
const DATE: u8 = 4;
const LOCAL: u8 = 8;
const INSTANT: u8 = 16;
const TEXT: u8 = 32;
const OTHER: u8 = 64;

/// What has been seen of a column. Guesses merge in any order to the same result.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Guess {
    families: u8,
    beyond_i32: bool,
    beyond_i64: bool,
    beyond_double: bool,
    beyond_micros: bool,
    /// Some JSON string could be taken for a value of another kind.
    pub(in crate::input) has_lookalike: bool,
    /// The most digits before and after the point. NaN and the infinities count as too many.
    places: (i32, i32),
}

impl Guess {
    pub fn see(&mut self, value: &Value) {
        self.families |= match value {
            Value::Null => 0,
            Value::Bool(_) => BOOL,
            Value::Number(number) => {
                self.see_number(number);
                NUMBER
            }
            Value::Moment(moment) => {
                self.beyond_micros |= Unit::Micro.count(moment.nanos()).is_none();
                self.beyond_i64 |= Unit::Nano.count(moment.nanos()).is_none();
                match moment {
                    Moment::Date(_) => DATE,
                    Moment::Local(_) => LOCAL,
                    Moment::Instant(_) => INSTANT,
                    _ => OTHER,
                }
            }
            Value::Text(_) => TEXT,
            _ => OTHER,
        };
    }

    /// Takes one field of a JSON row into account.
    pub fn see_json(&mut self, value: &Value) {
        self.has_lookalike = self.has_lookalike || matches!(value, Value::Text(text) if spells_a_value(text));
        self.see(value);
    }

    pub fn see_number(&mut self, number: &Number) {
        let decimal = number.spelled();
        let whole = decimal.as_ref().and_then(|decimal| decimal.in_units(0));
        self.beyond_i32 |= whole.is_none_or(|whole| i32::try_from(whole).is_err());
        self.beyond_i64 |= whole.is_none_or(|whole| i64::try_from(whole).is_err());
        self.beyond_double |= match whole {
            // As a double, a larger integer would also equal one of its neighbours.
            Some(whole) => whole.unsigned_abs() > 1 << 53,
            None => number
                .named_float(FloatWidth::Double)
                .is_none_or(|float| Number::Float(float, FloatWidth::Double).spelled() != decimal),
        };
        let places = match (whole, decimal) {
            (Some(whole), _) => (whole.unsigned_abs().checked_ilog10().unwrap_or(0) as i32 + 1, 0),
            (None, Some(decimal)) => {
                let (digits, whole_places) = decimal.significant();
                (whole_places, digits.len() as i32 - whole_places)
            }
            (None, None) => (99, 0),
        };
        self.places = (self.places.0.max(places.0), self.places.1.max(places.1));
    }

    /// Takes one cell of CSV into account, as the value that it spells.
    pub fn see_text(&mut self, text: &str, conventions: &Conventions) {
        if self.families & TEXT == 0 {
            let flag = || {
                ["false", "true"]
                    .iter()
                    .position(|word| word.eq_ignore_ascii_case(text))
                    .map(|index| Value::Bool(index == 1))
            };
            let moment = || {
                conventions
                    .date(text)
                    .or_else(|| conventions.moment(text))
                    .filter(|_| conventions.has_patterns() || text.get(4..5) == Some("-"))
                    .map(Value::Moment)
            };
            let value = conventions.number(text, false).map(Value::Number).or_else(flag).or_else(moment);
            self.see(&value.unwrap_or(Value::Text(text.into())));
        }
    }

    /// Takes a cell that is not UTF-8 into account.
    pub fn see_raw(&mut self) {
        self.families |= TEXT;
    }

    /// Merges the guesses from several shares of a table, column by column.
    pub fn merged(shares: Vec<Vec<Self>>) -> Vec<Self> {
        let merge = |mut all: Vec<Self>, share: Vec<Self>| {
            all.iter_mut().zip(share).for_each(|(guess, other)| guess.merge(other));
            all
        };
        shares.into_iter().reduce(merge).unwrap_or_default()
    }

    pub fn merge(&mut self, other: Self) {
        self.families |= other.families;
        self.beyond_i32 |= other.beyond_i32;
        self.beyond_i64 |= other.beyond_i64;
        self.beyond_double |= other.beyond_double;
        self.beyond_micros |= other.beyond_micros;
        self.has_lookalike |= other.has_lookalike;
        self.places = (self.places.0.max(other.places.0), self.places.1.max(other.places.1));
    }

    /// A type that holds the numbers that were seen, exactly if one can, and with room for larger ones.
    pub fn roomy_number(&self) -> Type {
        let (whole, scale) = self.places;
        match (whole.max(19) + scale, whole + scale) {
            _ if !self.beyond_i64 => Type::INT64,
            (roomy, ..=38) => Type::Decimal { precision: roomy.min(38) as u8, scale: scale as i8 },
            (_, digits @ ..=76) if self.beyond_double => Type::Decimal { precision: digits as u8, scale: scale as i8 },
            _ => Type::Float(FloatWidth::Double),
        }
    }

    /// `None` if no one type holds all that was seen.
    pub fn kind(&self) -> Option<Type> {
        let unit = if self.beyond_micros { (!self.beyond_i64).then_some(Unit::Nano) } else { Some(Unit::Micro) };
        Some(match self.families {
            0 => Type::Null,
            BOOL => Type::Bool,
            TEXT => Type::Text,
            NUMBER if !self.beyond_i64 => Type::Int { bits: if self.beyond_i32 { 64 } else { 32 }, signed: true },
            NUMBER if !self.beyond_double => Type::Float(FloatWidth::Double),
            NUMBER if self.places.0 + self.places.1 <= 38 => {
                Type::Decimal { precision: (self.places.0 + self.places.1) as u8, scale: self.places.1 as i8 }
            }
            DATE => Type::Date,
            INSTANT => Type::Timestamp(unit?, Some("UTC".into())),
            families if families & !DATE == LOCAL => Type::Timestamp(unit?, None),
            _ => return None,
        })
    }
}
