//! Infers the types of a table's untyped columns from all their cells.

use parking_lot::Mutex;

use super::opened::Table;
use super::parse::sure_cell;
use crate::cell::{Batch, Cell};
use crate::error::Result;
use crate::input::format::{Guess, Request, blame};
use crate::runtime::Runtime;
use crate::value::{Column, Type, loose_name};

impl Table {
    /// Does what `inferSchema` asks. The `declared` columns stay text, since `--type` reads them as they are spelled.
    pub fn infer_types(&mut self, declared: &[String], runtime: &Runtime) -> Result<()> {
        let is_open = |column: &Column| {
            column.kind == Type::Untyped && !declared.iter().any(|name| loose_name(name) == loose_name(&column.name))
        };
        let untyped: Vec<usize> = (0..self.columns.len()).filter(|&index| is_open(&self.columns[index])).collect();
        if untyped.is_empty() || !self.options.infer_schema {
            return Ok(());
        }
        let kinds: Vec<_> = match self.inferred_types.take() {
            Some(all) => untyped.iter().map(|&index| all[index].clone()).collect(),
            None => self.guess_types(&untyped, runtime)?.iter().map(Guess::kind).collect(),
        };
        for (index, kind) in untyped.into_iter().zip(kinds) {
            self.columns[index].kind =
                kind.filter(|kind| !matches!(kind, Type::Null | Type::Text)).unwrap_or(Type::Untyped);
        }
        Ok(())
    }

    pub fn guess_types(&self, columns: &[usize], runtime: &Runtime) -> Result<Vec<Guess>> {
        self.survey(columns, runtime, |guess, cell| match str::from_utf8(cell) {
            Ok("") if self.options.dialect.is_none() => {}
            Ok(text) => guess.see_text(text, &self.conventions),
            Err(_) => guess.see_raw(),
        })
    }

    /// Those of `columns` that are NULL in every row. It stops once each has had a value.
    pub fn columns_of_nulls(&self, columns: Vec<usize>, runtime: &Runtime) -> Result<Vec<usize>> {
        self.prepare(&columns, runtime)?;
        let (feed, rest) = (self.feed(runtime), Mutex::new(columns));
        // A function of its own, so that the lock is not held for the body of the loop.
        let undecided = || Some(rest.lock().clone()).filter(|columns| !columns.is_empty());
        runtime.on_each_thread(|| {
            while let Some(columns) = undecided()
                && runtime.should_continue()?
                && let Some(claimed) = feed.next(usize::MAX)?
            {
                let name = &self.parts[claimed.part].name;
                let (piece, _permit) = claimed.piece.into_piece().map_err(|error| blame(error, name))?;
                let mut see = |batch: Batch| {
                    for (vector, column) in batch.vectors()?.into_iter().zip(&columns) {
                        if vector.into_cells().cells().any(|cell| cell != Cell::NULL) {
                            rest.lock().retain(|own| own != column);
                        }
                    }
                    Ok(())
                };
                self.decode(claimed.part, piece, Request::all_rows(&columns), runtime, &mut see)
                    .map_err(|error| blame(error, name))?;
            }
            Ok(())
        })?;
        Ok(rest.into_inner())
    }

    /// A type that holds the numbers of a text column, exactly if one can, and with room for larger ones.
    pub fn number_type(&self, column: usize, runtime: &Runtime) -> Result<Type> {
        let guess = self.survey(&[column], runtime, |guess, cell| {
            let number = str::from_utf8(cell).ok().and_then(|text| self.conventions.number(text.trim(), true));
            number.iter().for_each(|number| guess.see_number(number));
        })?[0];
        Ok(guess.roomy_number())
    }

    /// Reads some text columns, and shows each cell to its column's guess. NULL and doubtful cells are skipped.
    fn survey(
        &self,
        columns: &[usize],
        runtime: &Runtime,
        see: impl Fn(&mut Guess, &[u8]) + Sync,
    ) -> Result<Vec<Guess>> {
        let feed = self.feed(runtime);
        let shares = runtime.on_each_thread(|| {
            let mut guesses = vec![Guess::default(); columns.len()];
            let mut see_all = |batch: Batch| {
                for (texts, guess) in batch.vectors()?.iter().zip(&mut guesses) {
                    (0..batch.rows).filter_map(|row| sure_cell(texts, row)).for_each(|cell| see(guess, cell));
                }
                Ok(())
            };
            feed.drain(|cut| {
                self.decode(cut.part, cut.piece, Request::all_rows(columns), runtime, &mut see_all).map(drop)
            })?;
            Ok(guesses)
        })?;
        Ok(Guess::merged(shares))
    }
}
