//! Converts cells to values, and values to cells.

use std::borrow::Cow;

use half::f16;
use num_bigint::BigInt;

use super::{Cell, Cells, DOUBT_MARK, RAW_MARK, push_bytes, push_int, push_null, push_text, push_wide_int, push_with};
use crate::value::{Decimal, FloatWidth, Interval, Moment, NANOS_PER_DAY, Number, Type, Unit, Value, json};

/// So few bytes hold too few items to matter.
pub(crate) const LEAST_COUNTED_BYTES: usize = 1024;

impl<'a> Cell<'a> {
    pub fn value(self, kind: &'a Type) -> Value<'a> {
        let Some(body) = self.body() else { return Value::Null };
        let text = || str::from_utf8(body).map_or_else(|_| String::from_utf8_lossy(body), Cow::Borrowed);
        let nanos = |unit: &Unit| i128::from(self.int()) * unit.nanos();
        match kind {
            Type::Null | Type::Unreadable(_) => Value::Null,
            Type::Bool => Value::Bool(self.int() != 0),
            Type::Int { .. } => Value::Number(Number::Exact(self.decimal(0))),
            Type::Decimal { scale, .. } => Value::Number(Number::Exact(self.decimal(*scale))),
            &Type::Float(width) => {
                let float = match width {
                    FloatWidth::Half => f16::from_bits(self.int() as u16).to_f64(),
                    FloatWidth::Single => f32::from_bits(self.int() as u32).into(),
                    FloatWidth::Double => f64::from_bits(self.int() as u64),
                };
                Value::Number(Number::Float(float, width))
            }
            Type::Date => {
                let days = self.int() as i32;
                Value::Moment(Moment::infinite(days.into(), i32::MAX.into()).unwrap_or(Moment::Date(days)))
            }
            Type::Time(unit) => Value::Time(nanos(unit)),
            Type::Timestamp(unit, zone) => {
                let finite = if zone.is_some() { Moment::Instant(nanos(unit)) } else { Moment::Local(nanos(unit)) };
                let infinite = Moment::infinite(self.int().into(), i64::MAX).filter(|_| *unit != Unit::Nano);
                Value::Moment(infinite.unwrap_or(finite))
            }
            Type::Duration(unit) => Value::Duration(nanos(unit)),
            Type::Interval => Interval::parse(&text()).map_or_else(|| Value::Text(text()), Value::Interval),
            Type::Text | Type::Untyped | Type::Document => match body {
                [RAW_MARK, bytes @ ..] => Value::Binary(bytes.into()),
                [DOUBT_MARK, text @ ..] => Value::Text(String::from_utf8_lossy(text)),
                _ => Value::Text(text()),
            },
            Type::Annotated(annotation, kind) => Value::Annotated(annotation.clone(), self.value(kind).into()),
            Type::Json => str::from_utf8(body).ok().and_then(json::parse).unwrap_or_else(|| Value::Text(text())),
            Type::Binary => Value::Binary(body.into()),
            Type::Uuid => body.try_into().map_or(Value::Binary(body.into()), Value::Uuid),
            Type::List(item) => Value::List(Cells(body).map(|cell| cell.value(item)).collect()),
            Type::Struct(fields) => Value::Struct(
                fields
                    .iter()
                    .zip(Cells(body))
                    .map(|(field, cell)| (field.name.as_str().into(), cell.value(&field.kind)))
                    .collect(),
            ),
            Type::Map(key, value) => {
                let mut cells = Cells(body);
                Value::Map(std::iter::from_fn(|| Some((cells.next()?.value(key), cells.cell().value(value)))).collect())
            }
        }
    }

    /// About how many values lie inside this one once it is parsed. A short cell counts for none.
    #[inline]
    pub fn items(self, kind: &Type) -> usize {
        if self.0.len() < LEAST_COUNTED_BYTES { 0 } else { self.count_items(kind) }
    }

    fn count_items(self, kind: &Type) -> usize {
        let (body, with_own) = (self.bytes(), |(cell, kind): (Cell, &Type)| 1 + cell.count_items(kind));
        match kind {
            Type::Annotated(_, kind) => self.count_items(kind),
            Type::List(item) => Cells(body).zip(std::iter::repeat(&**item)).map(with_own).sum(),
            Type::Map(key, value) => Cells(body).zip([&**key, value].into_iter().cycle()).map(with_own).sum(),
            Type::Struct(fields) => Cells(body).zip(fields.iter().map(|field| &field.kind)).map(with_own).sum(),
            Type::Json | Type::Document | Type::Text | Type::Untyped
                if matches!(body.trim_ascii_start(), [b'[' | b'{', ..]) =>
            {
                memchr::memchr3_iter(b',', b'[', b':', body).count()
            }
            _ => 0,
        }
    }

    /// Whether a cell of text starts with [`RAW_MARK`] or [`DOUBT_MARK`].
    #[inline]
    pub fn is_marked(self) -> bool {
        matches!(self.bytes(), [RAW_MARK | DOUBT_MARK, ..])
    }

    /// Whether a cell of text may also be NULL.
    pub fn is_doubtful(self) -> bool {
        self.bytes().starts_with(&[DOUBT_MARK])
    }

    fn decimal(self, scale: i8) -> Decimal {
        let exponent = -i32::from(scale);
        match self.bytes().len() {
            ..=8 => Decimal::new(self.int().into(), exponent),
            9..=16 => Decimal::new(i128::from_le_bytes(self.sign_extended()), exponent),
            _ => Decimal::from_big(BigInt::from_signed_bytes_le(self.bytes()), exponent),
        }
    }

    pub(super) fn sign_extended<const N: usize>(self) -> [u8; N] {
        let body = self.bytes();
        let mut bytes = [body.last().map_or(0, |&top| (top as i8 >> 7) as u8); N];
        bytes.iter_mut().zip(body).for_each(|(byte, &given)| *byte = given);
        bytes
    }
}

/// Appends the cell of type `kind` that equals `value`. If there is none, appends nothing and returns false.
pub(crate) fn store(value: &Value, kind: &Type, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let stored = try_store(value, kind, out).is_some();
    if !stored {
        out.truncate(start);
    }
    stored
}

fn try_store(value: &Value, kind: &Type, out: &mut Vec<u8>) -> Option<()> {
    match (value, kind) {
        (Value::Null, _) => push_null(out),
        (Value::Annotated(given, value), Type::Annotated(annotation, kind)) if given == annotation => {
            try_store(value, kind, out)?
        }
        (Value::Annotated(..), _) => return None,
        (Value::Interval(_), Type::Interval) => push_text(value, out),
        // In quotes, NaN would read back as a string.
        (Value::Document(_), Type::Document | Type::Json | Type::Text | Type::Untyped) => {
            push_text(format_args!("{value:#}"), out)
        }
        (&Value::Moment(Moment::Infinite(sign)), Type::Date) => push_int(i64::from(sign) * i64::from(i32::MAX), out),
        (&Value::Moment(Moment::Infinite(sign)), Type::Timestamp(..)) => push_int(i64::from(sign) * i64::MAX, out),
        (_, Type::Json) => {
            let mut text = String::new();
            value.write_json(&mut text).ok()?;
            push_text(text, out);
        }
        (&Value::Bool(flag), Type::Bool) => push_int(flag.into(), out),
        (Value::Number(number), &Type::Float(width)) => push_int(float_bits(number.named_float(width)?, width), out),
        (Value::Number(number), &Type::Int { bits, signed }) => {
            let range = if signed { -(1 << (bits - 1))..1 << (bits - 1) } else { 0..1 << bits };
            push_i128(number.decimal()?.in_units(0).filter(|whole| range.contains(whole))?, out);
        }
        (Value::Number(number), &Type::Decimal { precision, scale }) => {
            let (decimal, exponent) = (number.decimal()?, -i32::from(scale));
            match decimal.in_units(exponent) {
                Some(units) if units.unsigned_abs().checked_ilog10() < Some(precision.into()) => push_i128(units, out),
                _ => {
                    let units = decimal.in_big_units(exponent)?;
                    (units.magnitude().to_string().len() <= precision.into())
                        .then(|| push_wide_int(&units.to_signed_bytes_le(), out))?;
                }
            }
        }
        (&Value::Moment(Moment::Date(days)), Type::Date) => push_int(days.into(), out),
        (&Value::Moment(Moment::Local(nanos)), Type::Date) if nanos % NANOS_PER_DAY == 0 => {
            push_int(i32::try_from(nanos / NANOS_PER_DAY).ok()?.into(), out);
        }
        (Value::Moment(moment @ (Moment::Date(_) | Moment::Local(_))), Type::Timestamp(unit, None))
        | (Value::Moment(moment @ (Moment::Instant(_) | Moment::Repeated(..))), Type::Timestamp(unit, Some(_))) => {
            push_int(unit.count(moment.nanos())?, out);
        }
        (&Value::Time(nanos), Type::Time(unit)) | (&Value::Duration(nanos), Type::Duration(unit)) => {
            push_int(unit.count(nanos)?, out)
        }
        (Value::Text(text), Type::Text | Type::Untyped | Type::Document) => push_bytes(text.as_bytes(), out),
        (Value::Binary(bytes), Type::Binary) => push_bytes(bytes, out),
        (Value::Uuid(bytes), Type::Uuid | Type::Binary) => push_bytes(bytes, out),
        (Value::List(items), Type::List(kind)) => {
            push_with(out, |out| items.iter().try_for_each(|item| try_store(item, kind, out)))?
        }
        (Value::Struct(given), Type::Struct(fields)) => {
            let has_place = |name: &str| fields.iter().any(|field| field.name == name);
            given.iter().all(|(name, value)| value.is_null() || has_place(name)).then_some(())?;
            let named = |name: &str| given.iter().find(|field| field.0 == name).map_or(&Value::Null, |field| &field.1);
            push_with(out, |out| fields.iter().try_for_each(|field| try_store(named(&field.name), &field.kind, out)))?;
        }
        (Value::Map(entries), Type::Map(keys, values)) if entries.iter().all(|(key, _)| !key.is_null()) => {
            push_with(out, |out| {
                entries
                    .iter()
                    .try_for_each(|(key, value)| try_store(key, keys, out).and_then(|()| try_store(value, values, out)))
            })?
        }
        _ => return None,
    }
    Some(())
}

fn push_i128(value: i128, out: &mut Vec<u8>) {
    match i64::try_from(value) {
        Ok(value) => push_int(value, out),
        Err(_) => push_wide_int(&value.to_le_bytes(), out),
    }
}

/// The bits of a float, with one NaN and one zero.
#[inline]
pub(crate) fn float_bits(float: f64, width: FloatWidth) -> i64 {
    let float = float + 0.0;
    match width {
        FloatWidth::Half => (if float.is_nan() { f16::NAN } else { f16::from_f64(float) }.to_bits() as i16).into(),
        FloatWidth::Single => (if float.is_nan() { f32::NAN } else { float as f32 }.to_bits() as i32).into(),
        FloatWidth::Double => if float.is_nan() { f64::NAN } else { float }.to_bits() as i64,
    }
}
