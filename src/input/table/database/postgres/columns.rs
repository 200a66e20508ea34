//! How each of PostgreSQL's types is asked for, and what is put right in the driver's answer.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, make_array};
use arrow::datatypes::{DataType, Date32Type, Field, TimestampMicrosecondType};

use crate::error::{Error, Result};
use crate::input::table::database::decimals::as_decimals;
use crate::input::table::database::identifier;
use crate::value::{Column, Type};
use crate::wording::{printable, quoted};

const TYPE_NAME: &str = "POSTGRESQL:type";
const TYPE_MODIFIER: &str = "POSTGRESQL:typmod";
/// The types that the driver reads whole. It gives the bytes of the wire for most others.
const UNDERSTOOD: [&str; 19] = [
    "bool",
    "int2",
    "int4",
    "int8",
    "float4",
    "float8",
    "text",
    "varchar",
    "bpchar",
    "name",
    "bytea",
    "uuid",
    "json",
    "jsonb",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "interval",
];
/// From 1970 to 2000, which PostgreSQL counts from. The driver adds these even to an infinity, which then wraps around.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

#[derive(Clone, Copy)]
enum Method {
    AsSent,
    /// The driver flattens an array of arrays, so a second column says which are.
    Array,
    /// The server prints the digits, which is quicker than the driver. They become a decimal, or JSON if the type does not bound them.
    Numeric,
    Cast(&'static str),
    Money,
    ToJson,
    /// As `COPY` would write it.
    Printed,
}

pub(super) struct Reading {
    pub column: Column,
    method: Method,
}

impl Reading {
    pub fn of(field: &Field) -> Result<Self> {
        let too_old = || {
            Error::usage(
                "its ADBC driver is too old to tell the columns' types; run `pip install -U adbc-driver-postgresql`",
            )
        };
        let name = field.metadata().get(TYPE_NAME).ok_or_else(too_old)?.as_str();
        let (method, kind) = match name {
            _ if UNDERSTOOD.contains(&name) => (Method::AsSent, Column::from_arrow(field).kind),
            _ if name.strip_prefix('_').is_some_and(|item| UNDERSTOOD.contains(&item)) => {
                (Method::Array, Column::from_arrow(field).kind)
            }
            "numeric" => (Method::Numeric, decimal(field).unwrap_or(Type::Json)),
            "money" => (Method::Money, Type::Json),
            "oid" => (Method::Cast("int8"), Type::INT64),
            "_numeric" => (Method::ToJson, Type::Json),
            _ => (Method::Printed, Type::Text),
        };
        Ok(Self { column: Column::new(field.name(), kind), method })
    }

    pub fn is_printed(&self) -> bool {
        !matches!(self.method, Method::AsSent | Method::Numeric)
    }

    /// What to select for the column `alias`.
    pub fn select(&self, alias: &str) -> String {
        match self.method {
            Method::AsSent => alias.into(),
            Method::Numeric => format!("{alias}::text"),
            Method::Array => format!("{alias}, array_ndims({alias}) > 1 OR array_lower({alias}, 1) <> 1"),
            Method::Cast(kind) => format!("{alias}::{kind}"),
            Method::Money => format!("{alias}::numeric::text"),
            Method::ToJson => format!(
                "CASE WHEN array_lower({alias}, 1) <> 1 THEN to_json({alias}::text) ELSE to_json({alias}) END::text"
            ),
            // `IS NULL` also holds for a record whose fields are all NULL.
            Method::Printed => format!("CASE WHEN num_nulls({alias}) = 0 THEN format('%s', {alias}) END"),
        }
    }

    /// Takes the arrays that `select` asked for, and gives the column's values.
    pub fn restore<'a>(&self, arrays: &mut impl Iterator<Item = &'a ArrayRef>) -> Result<ArrayRef> {
        let mut next = || arrays.next().ok_or_else(|| Error::internal("a query lacks a column"));
        let array = next()?;
        match (self.method, &self.column.kind) {
            (Method::Array, _) if next()?.as_boolean().true_count() > 0 => {
                Err(self
                    .refusal("arrays of arrays, or arrays that do not start at 1, which the driver flattens", "text"))
            }
            (Method::AsSent | Method::Array, _) => with_infinities(array)
                .ok_or_else(|| self.refusal("a time too late for 64 bits of microseconds", "text")),
            (Method::Numeric | Method::Money, Type::Json) => Ok(array.clone()),
            (Method::Numeric, kind) => {
                as_decimals(array, kind).map_err(|_| self.refusal("NaN, which a decimal cannot hold", "numeric"))
            }
            _ => Ok(array.clone()),
        }
    }

    fn refusal(&self, what: &str, cast: &str) -> Error {
        let (name, sql) = (quoted(&self.column.name), printable(&identifier(&self.column.name)));
        Error::input(format!("column {name} has {what}; select it as {sql}::{cast} in the option query, or --drop it"))
    }
}

/// The type of a `numeric` whose precision and scale are declared.
fn decimal(field: &Field) -> Option<Type> {
    let packed =
        field.metadata().get(TYPE_MODIFIER)?.parse::<i32>().ok()?.checked_sub(4).filter(|packed| *packed >= 0)?;
    let (precision, scale) = (u8::try_from(packed >> 16).ok()?, u8::try_from(packed & 0x7ff).ok()?);
    (precision <= 76 && scale <= precision).then_some(Type::Decimal { precision, scale: scale as i8 })
}

/// Gives infinite dates and timestamps the counts that rowdiff knows them by. `None` if a finite one has wrapped around.
fn with_infinities(array: &ArrayRef) -> Option<ArrayRef> {
    Some(match array.data_type() {
        DataType::Date32 => Arc::new(array.as_primitive::<Date32Type>().unary::<_, Date32Type>(|days| {
            match days.wrapping_sub(EPOCH_DAYS) {
                i32::MAX => i32::MAX,
                i32::MIN => -i32::MAX,
                _ => days,
            }
        })),
        kind @ DataType::Timestamp(..) => {
            let restore = |micros: i64| match micros.wrapping_sub(EPOCH_MICROS) {
                i64::MAX => Ok(i64::MAX),
                i64::MIN => Ok(-i64::MAX),
                sent => sent.checked_add(EPOCH_MICROS).filter(|&micros| micros < i64::MAX).ok_or(()),
            };
            let micros =
                array.as_primitive::<TimestampMicrosecondType>().try_unary::<_, TimestampMicrosecondType, _>(restore);
            make_array(micros.ok()?.with_data_type(kind.clone()).into_data())
        }
        DataType::List(_) => {
            let (field, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::new(field, offsets, with_infinities(&items)?, nulls))
        }
        _ => array.clone(),
    })
}
