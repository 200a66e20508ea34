//! Encodes examples as cells, so that they can be spilled.

use xxhash_rust::xxh3::xxh3_64;

use super::context::Context;
use super::contrast::excerpts;
use super::findings::{Example, Form, Sides};
use super::signature::interpreted;
use crate::cell::{Cell, Cells, push_bytes, push_null};
use crate::plan::{SIDES, SOURCE};
use crate::value::Value;
use crate::wording::shortened;

const EXAMPLE_CHARS: usize = 160;
/// How many cells stand for a row that has no key.
const KEYLESS_CELLS: usize = 6;
/// Until it is known which those are, a sample keeps this much of each cell, and a hash of the rest.
const SAMPLED_CHARS: usize = 200;
const FORMS: [Form; 3] = [Form::Text, Form::Binary, Form::Bare];

/// Writes a row's key as text, part by part.
pub(super) fn push_key(side: usize, row: &[u8], context: &Context, out: &mut Vec<u8>) {
    let plan = context.plan;
    if plan.is_keyed() {
        for (position, cell) in Cells(row).take(plan.keys.len()).enumerate() {
            push_optional(context.show_briefly(side, position, cell).as_deref(), out);
        }
        return;
    }
    for (position, cell) in Cells(row).take(plan.paired()).enumerate() {
        let text = context.show_marked(side, position, cell).map(|text| match text.chars().nth(SAMPLED_CHARS) {
            Some(_) => format!("{}#{:04x}", shortened(&text, SAMPLED_CHARS), xxh3_64(text.as_bytes()) as u16),
            None => text,
        });
        push_optional(text.as_deref(), out);
    }
}

type Row = Vec<Option<String>>;

/// Cuts each side's whole rows down to a few cells: the first, or those that tell it from the nearest row of the other
/// side if a line has no room for all up to there. `…` stands for what is skipped.
pub(super) fn telling_cells(rows: [&[Row]; 2]) -> [Vec<Row>; 2] {
    SIDES.map(|side| {
        let cut = |row: &Row| {
            let common_cells = |other: &&Row| row.iter().zip(*other).take_while(|(a, b)| a == b).count();
            let nearest = rows[1 - side].iter().max_by_key(common_cells);
            let place = nearest.as_ref().map(common_cells).filter(|&place| place < row.len()).unwrap_or(0);
            let (mut cells, other) = (row.clone(), nearest.and_then(|other| other.get(place)?.as_ref()));
            if let Some((Some(text), other)) = cells.get_mut(place).zip(other) {
                let common = text.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
                if common > 30 {
                    *text = std::iter::once('…').chain(text.chars().skip(common - 10)).collect();
                }
            }
            let width: usize = cells[..place].iter().map(|cell| cell.as_ref().map_or(4, String::len).min(36) + 4).sum();
            if place >= KEYLESS_CELLS || width > 50 {
                cells.splice(1..place, [Some("…".into())]);
            }
            cells.into_iter().take(KEYLESS_CELLS).map(|cell| Some(shortened(&cell?, 80))).collect()
        };
        rows[side].iter().map(cut).collect()
    })
}

pub(super) fn key_as_text(side: usize, row: &[u8], context: &Context) -> Vec<Option<String>> {
    let mut key = Vec::new();
    push_key(side, row, context, &mut key);
    Cells(&key).map(text_of).collect()
}

/// Writes two cells as text, with whatever else it takes to tell them apart.
pub(super) fn push_values(column: usize, cells: [Cell; 2], context: &Context, out: &mut Vec<u8>) {
    let pair = &context.plan.values[column];
    let texts = SIDES.map(|side| context.show(side, context.plan.keys.len() + column, cells[side]));
    let cut =
        excerpts(texts.each_ref().map(|text| text.as_deref().unwrap_or_default()), EXAMPLE_CHARS, EXAMPLE_CHARS / 4);
    SIDES.into_iter().for_each(|side| push_optional(texts[side].as_ref().map(|_| &*cut[side]), out));

    let types = pair.kinds.each_ref().map(ToString::to_string);
    let usual = types.each_ref().map(|name| Form::of_type(name));
    let forms = SIDES.map(|side| match cells[side].value(&pair.kinds[side]) {
        _ if pair.masked => usual[side],
        Value::Null => usual[side],
        Value::Text(_) => Form::Text,
        Value::Binary(_) => Form::Binary,
        _ => Form::Bare,
    });
    if forms == usual {
        push_null(out)
    } else {
        push_bytes(&forms.map(|form| form as u8), out)
    }

    if texts[SOURCE].is_some() && texts[0] == texts[1] && forms[0] == forms[1] {
        let read = interpreted(pair, cells).map(|value| match value {
            Value::Text(_) => "as text".to_string(),
            value => format!("read as {value}"),
        });
        let remarks = match (read[0] != read[1] && !pair.masked, types[0] != types[1]) {
            (true, _) => excerpts(read.each_ref().map(String::as_str), 56, 20),
            (false, true) => excerpts(types.each_ref().map(String::as_str), 56, 20),
            (false, false) => ["as the source means it", "as the target means it"].map(String::from),
        };
        remarks.iter().for_each(|remark| push_optional(Some(&shortened(remark, 60)), out));
    }
}

/// From what [`push_key`] and [`push_values`] wrote.
pub(super) fn read_example(key: &[u8], values: &[u8]) -> Example {
    let mut values = Cells(values);
    let (source, target) = (text_of(values.cell()), text_of(values.cell()));
    let forms = values.cell().body().map(|forms| Sides::of(SIDES.map(|side| FORMS[usize::from(forms[side])])));
    let read_as = text_of(values.cell()).zip(text_of(values.cell())).map(|both| Sides::of(both.into()));
    Example { key: Cells(key).map(text_of).collect(), source, target, forms, read_as }
}

fn push_optional(text: Option<&str>, out: &mut Vec<u8>) {
    match text {
        Some(text) => push_bytes(text.as_bytes(), out),
        None => push_null(out),
    }
}

fn text_of(cell: Cell) -> Option<String> {
    cell.body().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}
