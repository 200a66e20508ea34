//! Reads a column of untyped text as the type that was inferred for it.

use std::sync::Arc;

use arrow::array::ArrayRef;

use crate::cell::{BatchBuilder, DOUBT_MARK, Layout, Vector, store};
use crate::error::Result;
use crate::input::storage::changed_while_read;
use crate::value::{Conventions, Domain, Interpreter, Type, Value};

/// The bytes of a cell of text, unless it is NULL or doubtful.
pub(super) fn sure_cell(texts: &Vector, row: usize) -> Option<&[u8]> {
    match &texts.layout {
        Layout::Views(cells) if !texts.is_null(row) => {
            Some(cells.value(row)).filter(|cell| cell.first() != Some(&DOUBT_MARK))
        }
        _ => texts.text(row).map(str::as_bytes),
    }
}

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
