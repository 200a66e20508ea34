//! Brings a column to its pair's canonical form, a whole batch at a time where it can.

use arrow::array::Array;

use arrow::buffer::{BooleanBuffer, NullBuffer};

use crate::cell::{ByteList, Cell, DOUBT_MARK, Layout, Vector, float_bits, push_foreign, push_null, store};
use crate::plan::{Conversion, Pair};
use crate::value::{Domain, FloatWidth, Number, Value};

/// Returns the column in its canonical form, or `None` if it is in that form already.
pub(super) fn convert(pair: &Pair, side: usize, vector: &Vector) -> Option<Vector> {
    let is_empty_null =
        pair.conversions[side] == Conversion::EmptyToNull || pair.equality.interpreters[side].quoted_empty_is_null;
    let with_nulls = (is_empty_null || pair.has_doubtful_cells[side])
        .then(|| null_where(vector, |text| (is_empty_null && text.is_empty()) || text.starts_with(&[DOUBT_MARK])))
        .flatten();
    apply_conversion(pair, side, with_nulls.as_ref().unwrap_or(vector)).or(with_nulls)
}

/// The most items that converting one cell of the column will parse.
pub(super) fn most_items(pair: &Pair, side: usize, vector: &Vector) -> usize {
    use Domain::*;
    let is_parsed = matches!(pair.equality.domain, Any | Json | List(_) | Struct { .. } | Map(..));
    if pair.conversions[side] != Conversion::Interpret || !is_parsed {
        return 0;
    }
    let mut cell = Vec::new();
    let items = |row: usize| {
        cell.clear();
        vector.push_cell(row, &mut cell);
        Cell(&cell).items(&pair.kinds[side])
    };
    (0..vector.len()).map(items).max().unwrap_or(0)
}

/// A column of text with some of its cells made NULL. `None` if there are no such cells.
fn null_where(vector: &Vector, is_null: impl Fn(&[u8]) -> bool) -> Option<Vector> {
    let (layout, kept) = match &vector.layout {
        Layout::Views(texts) => {
            // The first byte is in the view itself, so this reads no data buffer.
            let is_kept = |view: u128| if view as u32 == 0 { !is_null(&[]) } else { !is_null(&[(view >> 32) as u8]) };
            let views = texts.views();
            (Layout::Views(texts.clone()), BooleanBuffer::collect_bool(views.len(), |row| is_kept(views[row])))
        }
        Layout::Offsets(texts) => {
            (Layout::Offsets(texts.clone()), BooleanBuffer::collect_bool(texts.len(), |row| !is_null(texts.value(row))))
        }
        Layout::Encoded(cells) => {
            let mut kept = ByteList::default();
            for cell in cells.cells() {
                kept.bytes.extend_from_slice(if is_null(cell.bytes()) { Cell::NULL } else { cell }.0);
                kept.close();
            }
            return Some(Vector::from_cells(kept));
        }
        Layout::Narrow(_) | Layout::Wide(_) => return None,
    };
    let nulls = NullBuffer::union(Some(&NullBuffer::new(kept)), vector.nulls.as_ref());
    let count = |nulls: &Option<NullBuffer>| nulls.as_ref().map_or(0, NullBuffer::null_count);
    (count(&nulls) > count(&vector.nulls)).then_some(Vector { layout, nulls })
}

fn apply_conversion(pair: &Pair, side: usize, vector: &Vector) -> Option<Vector> {
    let with_values = |values: Vec<i64>| Vector { layout: Layout::Wide(values.into()), nulls: vector.nulls.clone() };
    let quick = match (pair.conversions[side], &vector.layout) {
        (Conversion::AsIs | Conversion::EmptyToNull, _) => return None,
        (Conversion::Multiply(factor), Layout::Narrow(values)) => {
            values.iter().map(|&value| factor.checked_mul(value.into())).collect::<Option<_>>().map(with_values)
        }
        (Conversion::Multiply(factor), Layout::Wide(values)) => {
            values.iter().map(|&value| factor.checked_mul(value)).collect::<Option<_>>().map(with_values)
        }
        (Conversion::Floats(width @ FloatWidth::Single), Layout::Narrow(values)) => Some(with_values(
            values.iter().map(|&bits| float_bits(f32::from_bits(bits as u32).into(), width)).collect(),
        )),
        (Conversion::Floats(width @ FloatWidth::Double), Layout::Wide(values)) => {
            let canonical = |&bits: &i64| float_bits(f64::from_bits(bits as u64), width);
            if values.iter().fold(0, |changes, bits| changes | (canonical(bits) ^ bits)) == 0 {
                return None;
            }
            Some(with_values(values.iter().map(canonical).collect()))
        }
        (Conversion::Interpret, _) if pair.kinds[side].is_text() && pair.reads_any_spelling(side) => {
            pair.canonical_type.as_ref().and_then(|canonical_type| {
                vector.parse_plain(canonical_type, &pair.equality.interpreters[side].conventions)
            })
        }
        _ => None,
    };
    Some(quick.unwrap_or_else(|| interpret(pair, side, vector)))
}

/// Appends the cell of a value that is in its canonical form.
pub(crate) fn push_canonical(pair: &Pair, value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => push_null(out),
        // No float equals it, though one may be spelled like it.
        Value::Number(Number::Exact(_)) if matches!(pair.equality.domain, Domain::Float(_)) => push_foreign(value, out),
        _ if pair.canonical_type.as_ref().is_some_and(|canonical_type| store(value, canonical_type, out)) => {}
        _ => push_foreign(value, out),
    }
}

fn interpret(pair: &Pair, side: usize, vector: &Vector) -> Vector {
    let kind = &pair.kinds[side];
    let (mut cells, mut raw) = (ByteList::default(), Vec::new());
    for row in 0..vector.len() {
        let value = match kind.is_text().then(|| vector.text(row)).flatten() {
            Some(text) => Value::Text(text.into()),
            None => {
                raw.clear();
                vector.push_cell(row, &mut raw);
                Cell(&raw).value(kind)
            }
        };
        push_canonical(pair, &pair.equality.canonical(side, value), &mut cells.bytes);
        cells.close();
    }
    Vector::from_cells(cells)
}
