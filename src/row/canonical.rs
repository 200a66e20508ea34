//! Brings a column to its pair's canonical form, a whole batch at a time where it can.

use arrow::array::Array;

use arrow::buffer::{BooleanBuffer, NullBuffer};

use crate::cell::{ByteList, Cell, Layout, Vector, float_bits, push_foreign, push_null, store};
use crate::plan::{Pair, Step};
use crate::value::{FloatWidth, Value};

/// `None` if the column is canonical as it is.
pub(super) fn convert(pair: &Pair, side: usize, vector: &Vector) -> Option<Vector> {
    let with_values = |values: Vec<i64>| Vector { layout: Layout::Wide(values.into()), nulls: vector.nulls.clone() };
    let quick = match (pair.steps[side], &vector.layout) {
        (Step::AsIs, _) => return None,
        (Step::EmptyToNull, Layout::Views(texts)) => {
            let empties = texts.views().iter().filter(|&&view| view as u32 == 0).count();
            if empties == 0 {
                return None;
            }
            let filled = NullBuffer::new(BooleanBuffer::collect_bool(texts.len(), |row| texts.views()[row] as u32 > 0));
            Some(Vector {
                layout: Layout::Views(texts.clone()),
                nulls: NullBuffer::union(Some(&filled), vector.nulls.as_ref()),
            })
        }
        (Step::Multiply(factor), Layout::Narrow(values)) => {
            values.iter().map(|&value| factor.checked_mul(value.into())).collect::<Option<_>>().map(with_values)
        }
        (Step::Multiply(factor), Layout::Wide(values)) => {
            values.iter().map(|&value| factor.checked_mul(value)).collect::<Option<_>>().map(with_values)
        }
        (Step::Floats(width @ FloatWidth::Single), Layout::Narrow(values)) => Some(with_values(
            values.iter().map(|&bits| float_bits(f32::from_bits(bits as u32).into(), width)).collect(),
        )),
        (Step::Floats(width @ FloatWidth::Double), Layout::Wide(values)) => {
            Some(with_values(values.iter().map(|&bits| float_bits(f64::from_bits(bits as u64), width)).collect()))
        }
        (Step::Interpret, _) if pair.kinds[side].is_text() => pair
            .anchor
            .as_ref()
            .and_then(|anchor| vector.parse_plain(anchor, &pair.equality.interpreters[side].conventions)),
        _ => None,
    };
    Some(quick.unwrap_or_else(|| interpret(pair, side, vector)))
}

fn interpret(pair: &Pair, side: usize, vector: &Vector) -> Vector {
    let (kind, interpreter) = (&pair.kinds[side], &pair.equality.interpreters[side]);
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
        match interpreter.interpret(value, &pair.equality.domain) {
            Value::Null => push_null(&mut cells.bytes),
            value if pair.anchor.as_ref().is_some_and(|anchor| store(&value, anchor, &mut cells.bytes)) => {}
            value => push_foreign(&value, &mut cells.bytes),
        }
        cells.close();
    }
    Vector::from_cells(cells)
}
