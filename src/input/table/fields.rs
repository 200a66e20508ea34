//! The fields inside a table's nested columns.

use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::ArrayRef;

use super::opened::Table;
use super::scan::Scan;
use crate::cell::{Vector, convert_with};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::value::{FieldChoice, Type, Value, has_column, path_below};

impl Table {
    /// The column that a name starts with and the path within it, if no column has the whole name.
    pub fn field_path<'a>(&self, name: &'a str) -> Option<(usize, &'a str)> {
        let paths = self
            .columns
            .iter()
            .enumerate()
            .filter_map(|(index, column)| Some((index, path_below(name, &column.name)?)));
        paths.min_by_key(|(_, path)| path.len()).filter(|_| name.contains('.') && !has_column(&self.columns, name))
    }

    /// Whether some row has a field. If the type cannot tell, rows are read until one has. `None` for a stream.
    pub fn has_field(&self, column: usize, path: &str, runtime: &Runtime) -> Result<Option<bool>> {
        let kind = &self.columns[column].kind;
        if kind.has_field(path).is_some() || self.is_stream() {
            return Ok(kind.has_field(path));
        }
        self.prepare(&[column], runtime)?;
        let (scan, is_found) = (Scan::new(self, &[column], None, runtime), AtomicBool::new(false));
        let has_field = |value: Value| value.nested_in_text().as_ref().unwrap_or(&value).has_field(path);
        let search = || {
            scan.read(|batch, _| {
                let cells = Vector::new(&batch.columns[0])?.into_cells();
                let _room = runtime.room_for_items(cells.cells().map(|cell| cell.items(kind)).max().unwrap_or(0))?;
                if cells.cells().any(|cell| has_field(cell.value(kind))) {
                    is_found.store(true, Ordering::Relaxed);
                    return Err(Error::usage("there is no need to read on"));
                }
                Ok(())
            })
        };
        let searched = runtime.progress.without_advancing(|| runtime.on_each_thread(search));
        if is_found.load(Ordering::Relaxed) { Ok(Some(true)) } else { searched.map(|_| Some(false)) }
    }

    /// From now on, a column has only these fields. This is for a table that is to be stored or written.
    pub fn choose_fields(&mut self, column: usize, choice: FieldChoice) {
        let kind = choice.of_type(&self.columns[column].kind);
        self.field_choices
            .entry(column)
            .or_insert_with(|| (self.columns[column].kind.clone(), Vec::new()))
            .1
            .push(choice);
        self.columns[column].kind = kind;
    }
}

pub(super) fn pruned(array: &ArrayRef, from: &Type, to: &Type, choices: &[FieldChoice]) -> Result<ArrayRef> {
    convert_with(array, from, to, |value| {
        let prune = |value: &mut Value| choices.iter().for_each(|choice| choice.prune(value));
        let text = value.nested_in_text().filter(|_| *from != Type::Json).map(|mut nested| {
            prune(&mut nested);
            format!("{nested:#}")
        });
        match text {
            Some(text) => *value = Value::Text(text.into()),
            None => prune(value),
        }
    })
}
