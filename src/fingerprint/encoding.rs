//! Values as bytes that depend on nothing but the value. `docs/fingerprint-format.md` specifies them, for good.
//!
//! A value is two cells: its kind, and its body. So a column can be encoded as two vectors.

use num_bigint::BigInt;

use crate::cell::{Cell, Cells, push_bytes, push_int, push_null, push_wide_int, push_with};
use crate::value::{Decimal, FloatWidth, Interval, MOST_NESTING, Moment, Number, Value};

pub(super) const BOOLEAN: i32 = 1;
pub(super) const NUMBER: i32 = 2;
const NOT_FINITE: i32 = 3;
pub(super) const TEXT: i32 = 4;
pub(super) const BYTES: i32 = 5;
pub(super) const TIMESTAMP: i32 = 6;
const SKIPPED_TIMESTAMP: i32 = 7;
const INFINITE_TIMESTAMP: i32 = 8;
const TIME: i32 = 9;
const DURATION: i32 = 10;
const INTERVAL: i32 = 11;
const LIST: i32 = 12;
const OBJECT: i32 = 13;
const DOCUMENT: i32 = 14;
const ANNOTATED: i32 = 15;
const MAP: i32 = 16;
/// A kind goes up by this for each place after the point.
pub(super) const PLACE: i32 = 32;
const NANO: i32 = -9;
/// More than any number has that can be read.
const MOST_PLACES: i32 = 1 << 14;
/// Room for the deepest type, annotated at each level, around the deepest document.
const MOST_DEPTH: usize = 4 * MOST_NESTING;

/// With `sorts_lists`, the order of a list's items does not count.
pub(super) fn push_value(value: &Value, sorts_lists: bool, out: &mut Vec<u8>) {
    let part = |values: &[&Value]| {
        let mut bytes = Vec::new();
        values.iter().for_each(|value| push_value(value, sorts_lists, &mut bytes));
        bytes
    };
    let seconds = |nanos: i128| Decimal::new(nanos, NANO);
    match value {
        Value::Null => (0..2).for_each(|_| push_null(out)),
        &Value::Bool(flag) => push_small(BOOLEAN, flag.into(), out),
        Value::Number(number) => match (number.spelled(), number) {
            (Some(decimal), _) => push_decimal(NUMBER, &decimal, out),
            (None, &Number::Float(float, _)) if float.is_infinite() => {
                push_small(NOT_FINITE, float.signum() as i64, out)
            }
            (None, _) => push_small(NOT_FINITE, 0, out),
        },
        Value::Text(text) => push_body(TEXT, text.as_bytes(), out),
        Value::Binary(bytes) => push_body(BYTES, bytes, out),
        Value::Uuid(bytes) => push_body(BYTES, bytes, out),
        &Value::Moment(Moment::Infinite(sign)) => push_small(INFINITE_TIMESTAMP, sign.into(), out),
        &Value::Moment(Moment::Skipped(nanos)) => push_decimal(SKIPPED_TIMESTAMP, &seconds(nanos), out),
        Value::Moment(moment) => push_decimal(TIMESTAMP, &seconds(moment.nanos()), out),
        &Value::Time(nanos) => push_decimal(TIME, &seconds(nanos), out),
        &(Value::Duration(nanos) | Value::Interval(Interval { months: 0, days: 0, nanos })) => {
            push_decimal(DURATION, &seconds(nanos), out)
        }
        &Value::Interval(Interval { months, days, nanos }) => {
            push_int(INTERVAL.into(), out);
            push_with(out, |out| {
                [months, days].into_iter().for_each(|count| push_small(NUMBER, count.into(), out));
                push_decimal(DURATION, &seconds(nanos), out);
            });
        }
        Value::List(items) if sorts_lists => push_sorted(LIST, items.iter().map(|item| part(&[item])), out),
        Value::List(items) => {
            push_int(LIST.into(), out);
            push_with(out, |out| items.iter().for_each(|item| push_value(item, false, out)));
        }
        Value::Struct(fields) => {
            push_sorted(OBJECT, fields.iter().map(|(name, value)| part(&[&Value::Text(name.clone()), value])), out)
        }
        Value::Map(entries) => push_sorted(MAP, entries.iter().map(|(key, value)| part(&[key, value])), out),
        Value::Document(value) => push_body(DOCUMENT, &part(&[value]), out),
        Value::Annotated(annotation, value) => {
            push_body(ANNOTATED, &part(&[&Value::Text((**annotation).into()), value]), out)
        }
    }
}

fn push_small(kind: i32, body: i64, out: &mut Vec<u8>) {
    push_int(kind.into(), out);
    push_int(body, out);
}

fn push_body(kind: i32, body: &[u8], out: &mut Vec<u8>) {
    push_int(kind.into(), out);
    push_bytes(body, out);
}

fn push_sorted(kind: i32, parts: impl Iterator<Item = Vec<u8>>, out: &mut Vec<u8>) {
    let mut parts: Vec<_> = parts.collect();
    parts.sort_unstable();
    push_body(kind, &parts.concat(), out);
}

fn push_decimal(kind: i32, decimal: &Decimal, out: &mut Vec<u8>) {
    let places = decimal.places();
    push_int((kind + PLACE * places).into(), out);
    match decimal.in_units(-places) {
        Some(digits) => push_wide_int(&digits.to_le_bytes(), out),
        None => push_wide_int(&decimal.in_big_units(-places).unwrap_or_default().to_signed_bytes_le(), out),
    }
}

/// The bytes of the next `count` values of a file, if they are sound enough for `next_value`.
pub(super) fn take_values<'a>(cells: &mut Cells<'a>, count: usize) -> Option<&'a [u8]> {
    let all = cells.0;
    (0..count).try_for_each(|_| skip_value(cells, MOST_DEPTH))?;
    Some(&all[..all.len() - cells.0.len()])
}

fn skip_value(cells: &mut Cells, depth_left: usize) -> Option<()> {
    let (kind, mut parts) = (cells.next_whole()?.int(), Cells(cells.next_whole()?.bytes()));
    let kind = i32::try_from(kind).ok().filter(|kind| (0..MOST_PLACES * PLACE).contains(kind))?;
    while (INTERVAL..=MAP).contains(&(kind % PLACE)) && !parts.0.is_empty() {
        skip_value(&mut parts, depth_left.checked_sub(1)?)?;
    }
    Some(())
}

/// Reads the next value. A timestamp comes as an instant.
pub(super) fn next_value<'a>(cells: &mut Cells<'a>) -> Option<Value<'a>> {
    let (kind, cell) = (cells.next()?.int() as i32, cells.next()?);
    let (body, mut parts) = (cell.bytes(), Cells(cell.bytes()));
    let decimal = || match body.len() {
        ..=8 => Decimal::new(cell.int().into(), -(kind / PLACE)),
        _ => Decimal::from_big(BigInt::from_signed_bytes_le(body), -(kind / PLACE)),
    };
    let nanos = || decimal().in_units(NANO);
    Some(match kind % PLACE {
        _ if cell == Cell::NULL => Value::Null,
        BOOLEAN => Value::Bool(cell.int() != 0),
        NUMBER => Value::Number(Number::Exact(decimal())),
        NOT_FINITE => Value::Number(Number::Float(cell.int() as f64 * f64::INFINITY, FloatWidth::Double)),
        TEXT => Value::Text(String::from_utf8_lossy(body)),
        BYTES => Value::Binary(body.into()),
        TIMESTAMP => Value::Moment(Moment::Instant(nanos()?)),
        SKIPPED_TIMESTAMP => Value::Moment(Moment::Skipped(nanos()?)),
        INFINITE_TIMESTAMP => Value::Moment(Moment::Infinite(cell.int() as i8)),
        TIME => Value::Time(nanos()?),
        DURATION => Value::Duration(nanos()?),
        INTERVAL => {
            let [months, days] = [(); 2].map(|()| parts.nth(1).map_or(0, |count| count.int() as i32));
            let Value::Duration(nanos) = next_value(&mut parts)? else { return None };
            Value::Interval(Interval { months, days, nanos })
        }
        LIST => Value::List(std::iter::from_fn(|| next_value(&mut parts)).collect()),
        OBJECT | MAP => Value::Map(std::iter::from_fn(|| next_value(&mut parts).zip(next_value(&mut parts))).collect()),
        DOCUMENT => Value::Document(next_value(&mut parts)?.into()),
        ANNOTATED => Value::Annotated(next_value(&mut parts)?.as_text()?.into(), next_value(&mut parts)?.into()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_is_cut_too_deep_or_too_fine_is_not_taken() {
        let encoded = |value: Value| {
            let mut bytes = Vec::new();
            push_value(&value, false, &mut bytes);
            bytes
        };
        let is_taken = |bytes: &[u8]| take_values(&mut Cells(bytes), 1) == Some(bytes);
        let finest = Decimal::parse(&format!(".{}e-9999", "1".repeat(1200))).unwrap();
        let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::List([inner].into()));
        assert!(is_taken(&encoded(nested(MOST_DEPTH))) && !is_taken(&encoded(nested(MOST_DEPTH + 1))));
        assert!(!is_taken(&encoded(Value::Number(Number::Exact(Decimal::new(1, -MOST_PLACES))))));

        let whole = encoded(Value::Number(Number::Exact(finest)));
        for length in 1..=whole.len() {
            let mut list = Vec::new();
            push_body(LIST, &whole[..length], &mut list);
            assert_eq!([is_taken(&whole[..length]), is_taken(&list)], [length == whole.len(); 2]);
        }
    }
}
