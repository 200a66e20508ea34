//! Logical types and values: how text is read as one without loss, and when two are equal.

mod ambiguity;
mod array;
mod binary;
mod canonical;
mod case;
mod cast;
mod conventions;
mod decimal;
mod domain;
mod duckdb;
mod equality;
mod fields;
mod interpret;
mod interval;
pub(crate) mod json;
mod measure;
mod number;
mod order;
mod pattern;
mod render;
mod spelling;
mod time;
mod types;
mod zone;

use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use ambiguity::Ambiguity;
pub(crate) use binary::BinaryFormat;
pub(crate) use canonical::Lookalikes;
pub(crate) use case::{fold_case, has_column, loose_name};
pub(crate) use cast::Spellings;
pub(crate) use conventions::Conventions;
pub(crate) use decimal::Decimal;
pub(crate) use domain::Domain;
pub(crate) use equality::{CellMatch, Equality, Tolerance};
pub(crate) use fields::{FieldChoice, path_below};
pub(crate) use interpret::{Interpreter, TextRules, spells_a_value};
pub(crate) use interval::Interval;
pub(crate) use measure::Measure;
pub(crate) use number::{FloatWidth, Number};
pub(crate) use pattern::Pattern;
pub(crate) use spelling::{iso_date, parse_duration};
pub(crate) use time::{Moment, NANOS_PER_DAY, NANOS_PER_SECOND, Unit};
pub(crate) use types::{ANNOTATION, Column, MOST_NESTING, Type};
pub(crate) use zone::Zone;

/// One cell, free of how it was stored.
#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(Cow<'a, str>),
    Binary(Cow<'a, [u8]>),
    Uuid([u8; 16]),
    Moment(Moment),
    /// Nanoseconds since midnight.
    Time(i128),
    /// Nanoseconds.
    Duration(i128),
    Interval(Interval),
    List(Vec<Value<'a>>),
    Struct(Vec<(Cow<'a, str>, Value<'a>)>),
    Map(Vec<(Value<'a>, Value<'a>)>),
    /// A JSON document. Its `null` is not NULL, and its strings are never read as anything else.
    Document(Box<Value<'a>>),
    /// A value with an annotation that rowdiff cannot interpret, such as a period's frequency.
    Annotated(Arc<str>, Box<Value<'a>>),
}

impl Value<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(flag),
            Self::Number(number) => Value::Number(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Binary(bytes) => Value::Binary(bytes.into_owned().into()),
            Self::Uuid(bytes) => Value::Uuid(bytes),
            Self::Moment(moment) => Value::Moment(moment),
            Self::Time(nanos) => Value::Time(nanos),
            Self::Duration(nanos) => Value::Duration(nanos),
            Self::Interval(interval) => Value::Interval(interval),
            Self::Document(value) => Value::Document(value.into_owned().into()),
            Self::Annotated(annotation, value) => Value::Annotated(annotation, value.into_owned().into()),
            Self::List(items) => Value::List(items.into_iter().map(Value::into_owned).collect()),
            Self::Struct(fields) => Value::Struct(
                fields.into_iter().map(|(name, value)| (name.into_owned().into(), value.into_owned())).collect(),
            ),
            Self::Map(entries) => {
                Value::Map(entries.into_iter().map(|(key, value)| (key.into_owned(), value.into_owned())).collect())
            }
        }
    }
}
