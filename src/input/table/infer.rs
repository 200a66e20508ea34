//! Finds the type that holds every value of a column without loss.

use std::sync::Arc;

use arrow::array::ArrayRef;

use super::Table;
use crate::cell::{Batch, BatchBuilder, DOUBT_MARK, Layout, Vector, store};
use crate::error::Result;
use crate::input::format::part::{Request, changed_while_read};
use crate::runtime::Runtime;
use crate::value::{
    Column, Conventions, Domain, FloatWidth, Interpreter, Moment, Number, Type, Unit, Value, loose_name, spells_a_value,
};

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
    pub(super) has_lookalike: bool,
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

    /// Sees a field of a JSON row.
    pub fn see_json(&mut self, value: &Value) {
        self.has_lookalike = self.has_lookalike || matches!(value, Value::Text(text) if spells_a_value(text));
        self.see(value);
    }

    fn see_number(&mut self, number: &Number) {
        let decimal = number.spelled();
        let whole = decimal.as_ref().and_then(|decimal| decimal.in_units(0));
        self.beyond_i32 |= whole.is_none_or(|whole| i32::try_from(whole).is_err());
        self.beyond_i64 |= whole.is_none_or(|whole| i64::try_from(whole).is_err());
        self.beyond_double |= match whole {
            // A larger one would make a double that also equals a nearby integer.
            Some(whole) => whole.unsigned_abs() > 1 << 53,
            None => number
                .as_float(FloatWidth::Double)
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

    /// Sees what a cell of CSV spells.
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

    pub fn merge(&mut self, other: Self) {
        self.families |= other.families;
        self.beyond_i32 |= other.beyond_i32;
        self.beyond_i64 |= other.beyond_i64;
        self.beyond_double |= other.beyond_double;
        self.beyond_micros |= other.beyond_micros;
        self.has_lookalike |= other.has_lookalike;
        self.places = (self.places.0.max(other.places.0), self.places.1.max(other.places.1));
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

impl Table {
    /// Does what `inferSchema` asks. The `declared` columns stay text, since `--type` reads them as they are spelled.
    pub fn infer_types(&mut self, declared: &[String], runtime: &Runtime) -> Result<()> {
        let is_open = |column: &Column| {
            column.kind == Type::Untyped && !declared.iter().any(|name| loose_name(name) == loose_name(&column.name))
        };
        let untyped: Vec<usize> = (0..self.columns.len()).filter(|&index| is_open(&self.columns[index])).collect();
        if untyped.is_empty() || !self.options.infer_schema {
            return Ok(());
        }
        let guesses = match merged(std::mem::take(&mut self.surveys)) {
            all if all.is_empty() => self.guess_types(&untyped, runtime)?,
            all => untyped.iter().map(|&index| all[index]).collect(),
        };
        for (index, guess) in untyped.into_iter().zip(guesses) {
            self.columns[index].kind =
                guess.kind().filter(|kind| !matches!(kind, Type::Null | Type::Text)).unwrap_or(Type::Untyped);
        }
        Ok(())
    }

    pub fn guess_types(&self, columns: &[usize], runtime: &Runtime) -> Result<Vec<Guess>> {
        self.survey(columns, runtime, |guess, cell| match str::from_utf8(cell) {
            Ok("") if self.options.dialect.is_none() => {}
            Ok(text) => guess.see_text(text, &self.conventions),
            Err(_) => guess.families |= TEXT,
        })
    }

    /// A type that holds the numbers of a text column, exactly if one can, and with room for larger ones.
    pub fn number_type(&self, column: usize, runtime: &Runtime) -> Result<Type> {
        let guess = self.survey(&[column], runtime, |guess, cell| {
            let number = str::from_utf8(cell).ok().and_then(|text| self.conventions.number(text.trim(), true));
            number.iter().for_each(|number| guess.see_number(number));
        })?[0];
        let (whole, scale) = guess.places;
        Ok(match (whole.max(19) + scale, whole + scale) {
            _ if !guess.beyond_i64 => Type::INT64,
            (roomy, ..=38) => Type::Decimal { precision: roomy.min(38) as u8, scale: scale as i8 },
            (_, digits @ ..=76) if guess.beyond_double => Type::Decimal { precision: digits as u8, scale: scale as i8 },
            _ => Type::Float(FloatWidth::Double),
        })
    }

    /// Shows every cell of some text columns that cannot be NULL to that column's guess.
    fn survey(
        &self,
        columns: &[usize],
        runtime: &Runtime,
        see: impl Fn(&mut Guess, &[u8]) + Sync,
    ) -> Result<Vec<Guess>> {
        let feed = self.feed(runtime);
        let shares = runtime.on_each_thread(|| {
            let mut guesses = vec![Guess::default(); columns.len()];
            let mut see_all = |batch: Batch| {
                for (texts, guess) in batch.vectors()?.iter().zip(&mut guesses) {
                    (0..batch.rows).filter_map(|row| sure_cell(texts, row)).for_each(|cell| see(guess, cell));
                }
                Ok(())
            };
            feed.drain(|cut| {
                self.decode(cut.part, cut.piece, Request::all_rows(columns), runtime, &mut see_all).map(drop)
            })?;
            Ok(guesses)
        })?;
        Ok(merged(shares))
    }
}

fn merged(shares: Vec<Vec<Guess>>) -> Vec<Guess> {
    let merge = |mut all: Vec<Guess>, share: Vec<Guess>| {
        all.iter_mut().zip(share).for_each(|(guess, other)| guess.merge(other));
        all
    };
    shares.into_iter().reduce(merge).unwrap_or_default()
}

/// The bytes of a cell of text, unless it is NULL or doubtful.
fn sure_cell(texts: &Vector, row: usize) -> Option<&[u8]> {
    match &texts.layout {
        Layout::Views(cells) if !texts.is_null(row) => {
            Some(cells.value(row)).filter(|cell| cell.first() != Some(&DOUBT_MARK))
        }
        _ => texts.text(row).map(str::as_bytes),
    }
}

/// A column of CSV text as the type that was inferred for it.
pub(super) fn parse_column(array: &ArrayRef, kind: &Type, conventions: &Arc<Conventions>) -> Result<ArrayRef> {
    let (texts, mut builder, mut cell) = (Vector::new(array)?, BatchBuilder::new([kind]), Vec::new());
    let plain = texts.parse_plain(kind, conventions);
    let flags = Interpreter::plain(conventions.clone());
    for row in 0..texts.len() {
        cell.clear();
        match (&plain, sure_cell(&texts, row).filter(|text| !text.is_empty())) {
            (Some(plain), _) => plain.push_cell(row, &mut cell),
            (None, None) => crate::cell::push_null(&mut cell),
            (None, Some(text)) => {
                let text = str::from_utf8(text).map_err(|_| changed_while_read())?;
                let value = match kind {
                    Type::Bool => flags.parse(text, &Domain::Bool),
                    Type::Date => conventions.date(text).or_else(|| conventions.moment(text)).map(Value::Moment),
                    Type::Timestamp(..) => {
                        conventions.moment(text).or_else(|| conventions.date(text)).map(Value::Moment)
                    }
                    _ => conventions.number(text, false).map(Value::Number),
                };
                value.filter(|value| store(value, kind, &mut cell)).ok_or_else(changed_while_read)?;
            }
        }
        builder.push(&cell);
        builder.end_row();
    }
    Ok(builder.finish()?.columns.swap_remove(0))
}
