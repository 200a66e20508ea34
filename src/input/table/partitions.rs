//! Checks the files that hold a column which their `k=v` folder names too. Programs differ in which of the two they
//! read, so the two must agree.

use super::lineup::{ColumnOrigin, TablePart};
use super::opened::Table;
use crate::cell::{Batch, Cell};
use crate::error::Result;
use crate::input::format::Request;
use crate::runtime::Runtime;
use crate::value::{CellMatch, Domain, Equality, Interpreter, Tolerance, Type, Value, loose_name};

impl Table {
    /// Makes a column unreadable if some file has another value in it than its folder.
    pub(super) fn check_partitions(&mut self, runtime: &Runtime) -> Result<()> {
        let mut columns: Vec<usize> =
            self.parts.iter().flat_map(|part| self.named_twice(part)).map(|(column, _)| column).collect();
        columns.sort_unstable();
        columns.dedup();
        if columns.is_empty() {
            return Ok(());
        }
        self.prepare(&columns, runtime)?;
        let feed = self.feed(runtime);
        let shares = runtime.on_each_thread(|| {
            let mut strays = Vec::new();
            feed.drain(|cut| {
                let (own, folders): (Vec<_>, Vec<_>) = self.named_twice(&self.parts[cut.part]).unzip();
                let mut check = |batch: Batch| {
                    for ((cells, &column), folder) in batch.vectors()?.into_iter().zip(&own).zip(&folders) {
                        let (cells, mut last) = (cells.into_cells(), None);
                        let mut distinct = cells.cells().filter(|&cell| last.replace(cell) != Some(cell));
                        if strays.iter().all(|&(_, known)| known != column)
                            && distinct.any(|cell| !self.agrees(cell, column, *folder))
                        {
                            strays.push((cut.part, column));
                        }
                    }
                    Ok(())
                };
                self.decode(cut.part, cut.piece, Request::all_rows(&own), runtime, &mut check).map(drop)
            })?;
            Ok(strays)
        })?;
        drop(feed);
        let mut strays = shares.concat();
        strays.sort_unstable();
        for (part, column) in strays.into_iter().rev() {
            let reason = format!("{} holds another value than its folder's name", self.parts[part].name);
            self.columns[column].kind = Type::Unreadable(reason.into());
        }
        Ok(())
    }

    /// The columns that both a file and its folders have, each with the folder's value.
    fn named_twice<'a>(&'a self, part: &'a TablePart) -> impl Iterator<Item = (usize, Option<&'a str>)> {
        part.partition.iter().filter_map(|(name, value)| {
            let is_it = |&column: &usize| {
                matches!(part.origin(column), ColumnOrigin::Own(_))
                    && !matches!(self.columns[column].kind, Type::Unreadable(_))
                    && loose_name(&self.columns[column].name) == loose_name(name)
            };
            Some(((0..self.columns.len()).find(is_it)?, value.as_deref()))
        })
    }

    fn agrees(&self, cell: Cell, column: usize, folder: Option<&str>) -> bool {
        let kind = &self.columns[column].kind;
        // Hive gives the empty string the folder of NULL.
        let is_blank = |value: &Value| value.is_null() || value.as_text() == Some("");
        let (own, named) = (cell.value(kind), folder.map_or(Value::Null, |text| Value::Text(text.into())));
        let is_equal = |domain: Domain| {
            let interpreter = Interpreter { forced: true, ..Interpreter::plain(self.conventions.clone()) };
            let interpreters = [interpreter.clone(), interpreter];
            let equality = Equality {
                domain,
                interpreters,
                fields: Default::default(),
                tolerance: Tolerance::default(),
                both_untyped: false,
            };
            equality.match_cells(own.clone(), named.clone()) == CellMatch::Equal
        };
        is_blank(&own) && is_blank(&named)
            || is_equal(Domain::common(kind, &Type::Untyped))
            || *kind == Type::Untyped && [Domain::Number, Domain::Timestamp, Domain::Bool].into_iter().any(is_equal)
    }
}
