//! How each of MySQL's types is read.

use mysql::Value as Sent;
use mysql::consts::{ColumnFlags, ColumnType};

use crate::cell::{Batch, BatchBuilder, push_bytes, push_int, push_null, push_text, push_wide_int};
use crate::error::Result;
use crate::input::table::database::decimals::as_decimals;
use crate::value::{Column, FloatWidth, Type, Unit};

/// The number of the character set of columns that hold bytes.
const BINARY: u16 = 63;

pub(super) struct Reading {
    pub column: Column,
    /// The digits of a second that the server prints. `None` for a date.
    places: Option<usize>,
    /// What follows a time that is read as text. A TIMESTAMP is an instant, whatever the side's `timeZone`.
    zone: &'static str,
}

pub(super) fn has_dates(column: &mysql::Column) -> bool {
    use ColumnType::*;
    matches!(column.column_type(), MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP)
}

/// BOOLEAN is another name for TINYINT(1), which can also hold 2.
pub(super) fn is_boolean(column: &mysql::Column) -> bool {
    column.column_type() == ColumnType::MYSQL_TYPE_TINY && column.column_length() == 1
}

impl Reading {
    pub fn of(column: &mysql::Column, has_true_dates: bool) -> Self {
        use ColumnType::*;
        let (signed, digits) = (!column.flags().contains(ColumnFlags::UNSIGNED_FLAG), column.decimals());
        let is_date = matches!(column.column_type(), MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE);
        let kind = match column.column_type() {
            MYSQL_TYPE_NULL => Type::Null,
            MYSQL_TYPE_TINY => Type::Int { bits: 8, signed },
            MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR => Type::Int { bits: 16, signed },
            MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG => Type::Int { bits: 32, signed },
            MYSQL_TYPE_LONGLONG => Type::Int { bits: 64, signed },
            MYSQL_TYPE_BIT if column.column_length() == 1 => Type::Bool,
            MYSQL_TYPE_BIT => Type::Int { bits: 64, signed: false },
            MYSQL_TYPE_FLOAT => Type::Float(FloatWidth::Single),
            MYSQL_TYPE_DOUBLE => Type::Float(FloatWidth::Double),
            // The length has room for a sign and for the point.
            MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
                let precision = column.column_length().saturating_sub(u32::from(signed) + u32::from(digits > 0));
                Type::Decimal {
                    precision: precision.max(digits.into()).clamp(1, 76) as u8,
                    scale: digits.min(76) as i8,
                }
            }
            _ if has_true_dates && is_date => Type::Date,
            MYSQL_TYPE_DATETIME if has_true_dates => Type::Timestamp(Unit::Micro, None),
            MYSQL_TYPE_TIMESTAMP if has_true_dates => Type::Timestamp(Unit::Micro, Some("UTC".into())),
            // A TIME is a time of day or a duration, which only the other side can tell.
            kind if has_dates(column) || kind == MYSQL_TYPE_TIME => Type::Untyped,
            MYSQL_TYPE_JSON => Type::Document,
            _ if column.character_set() == BINARY => Type::Binary,
            _ => Type::Text,
        };
        let zone = if column.column_type() == MYSQL_TYPE_TIMESTAMP { "Z" } else { "" };
        Self { column: Column::new(column.name_str(), kind), zone, places: (!is_date).then_some(digits.min(6).into()) }
    }

    /// The type of the cells that `push` makes.
    pub fn as_sent(&self) -> Type {
        if matches!(self.column.kind, Type::Decimal { .. }) { Type::Text } else { self.column.kind.clone() }
    }

    /// `None` if the column's type cannot hold the value.
    pub fn push(&self, value: &Sent, out: &mut Vec<u8>) -> Option<()> {
        let fraction = |micros: u32| match self.places.unwrap_or(0) {
            0 => String::new(),
            places => format!(".{micros:06}")[..=places].to_string(),
        };
        match (value, &self.column.kind) {
            (Sent::NULL, _) => push_null(out),
            (&Sent::Int(whole), &Type::Int { bits, signed }) => {
                fits(whole.into(), bits, signed).then(|| push_int(whole, out))?
            }
            (&Sent::UInt(whole), &Type::Int { bits, signed }) => {
                fits(whole.into(), bits, signed).then(|| push_wide_int(&i128::from(whole).to_le_bytes(), out))?
            }
            (Sent::Bytes(bits), Type::Bool | Type::Int { bits: 64, signed: false }) if bits.len() <= 8 => {
                let whole = bits.iter().fold(0, |whole, &byte| whole << 8 | i128::from(byte));
                (whole < 2 || self.column.kind != Type::Bool).then(|| push_wide_int(&whole.to_le_bytes(), out))?
            }
            (&Sent::Float(float), Type::Float(FloatWidth::Single)) => push_int((float.to_bits() as i32).into(), out),
            (&Sent::Double(float), Type::Float(FloatWidth::Double)) => push_int(float.to_bits() as i64, out),
            (Sent::Bytes(bytes), Type::Binary) => push_bytes(bytes, out),
            (Sent::Bytes(text), Type::Text | Type::Untyped | Type::Document | Type::Decimal { .. }) => {
                push_bytes(simdutf8::basic::from_utf8(text).ok()?.as_bytes(), out)
            }
            (&Sent::Date(year, month, day, hour, minute, second, micros), kind) => {
                let date = || chrono::NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
                match kind {
                    Type::Date => push_int(date()?.to_epoch_days().into(), out),
                    Type::Timestamp(..) => {
                        let time = date()?.and_hms_micro_opt(hour.into(), minute.into(), second.into(), micros)?;
                        push_int(time.and_utc().timestamp_micros(), out)
                    }
                    Type::Untyped if self.places.is_none() => {
                        push_text(format_args!("{year:04}-{month:02}-{day:02}"), out)
                    }
                    Type::Untyped => push_text(
                        format_args!(
                            "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{}{}",
                            fraction(micros),
                            if year > 0 { self.zone } else { "" }
                        ),
                        out,
                    ),
                    _ => return None,
                }
            }
            (&Sent::Time(is_negative, days, hours, minutes, seconds, micros), Type::Untyped) => {
                let (sign, hours) = (if is_negative { "-" } else { "" }, u64::from(days) * 24 + u64::from(hours));
                push_text(format_args!("{sign}{hours:02}:{minutes:02}:{seconds:02}{}", fraction(micros)), out)
            }
            _ => return None,
        }
        Some(())
    }
}

fn fits(whole: i128, bits: u8, signed: bool) -> bool {
    if signed { -(1 << (bits - 1))..1 << (bits - 1) } else { 0..1 << bits }.contains(&whole)
}

pub(super) fn batch_of(builder: &mut BatchBuilder, readings: &[Reading], wanted: &[bool]) -> Result<Batch> {
    let mut batch = builder.finish()?;
    for ((array, reading), &is_wanted) in batch.columns.iter_mut().zip(readings).zip(wanted) {
        if is_wanted && matches!(reading.column.kind, Type::Decimal { .. }) {
            *array = as_decimals(array, &reading.column.kind)?;
        }
    }
    Ok(batch)
}
