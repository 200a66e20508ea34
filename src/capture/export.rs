//! Writes a store's rows to one file: as they were on a date, or every version with the dates that it held for.

use std::path::Path;

use super::manifest::{SNAPSHOT, require_whole};
use super::tables::{Stored, read_rows, writable};
use super::timeline::{Follower, Held, Step, follow};
use crate::cell::{push_int, push_null};
use crate::error::Result;
use crate::input::Table;
use crate::output::{Destination, Guard, PendingFile, RowWriter, TableFormat, TableWriter, unique_name};
use crate::value::{Column, Type};

/// What to export.
pub(super) struct Export<'a> {
    pub file: &'a Path,
    pub format: &'a TableFormat,
    pub as_of: Option<&'a str>,
    pub has_every_version: bool,
    pub dry_run: bool,
}

impl Stored<'_> {
    pub fn export(&self, export: Export) -> Result<()> {
        let (Self { manifest, runtime, .. }, Export { file, format, as_of, has_every_version, dry_run }) =
            (self, export);
        Guard::default().check(file)?;
        let (day, pending) = (manifest.day_of(as_of, "--as-of")?, PendingFile::create(file)?);
        let (table, data) = match has_every_version {
            true => (self.checked_history(&day.load.date, &self.columns)?, self.columns.clone()),
            false => self.table_on(day)?,
        };
        if dry_run {
            return Ok(());
        }

        let mut columns = writable(&data);
        // In JSON, a document that was written as a string would read back as that string.
        for column in columns.iter_mut().filter(|column| column.kind == Type::Document && format.is_json()) {
            column.kind = Type::Json;
        }
        let dates = ["valid_from", "valid_to"].into_iter().filter(|_| has_every_version);
        columns.extend(
            dates.map(|name| Column::new(unique_name(name, data.iter().map(|column| &*column.name)), Type::Date)),
        );
        let destination = Destination::File(pending.draft().into());
        let mut out = TableWriter::new(columns, format, destination, runtime.budget.per_thread / 2, runtime)?;
        out.expected_rows = table.size().map_or(0, |size| size.rows);
        if has_every_version {
            let writer =
                || Periods { out: RowWriter::new(&out, []), current: Held::default(), since: 0, dates: Vec::new() };
            follow(&table, None, &self.keys_among(&data)?, runtime, writer)?;
        } else {
            runtime.progress.begin("writing the export", 1.0);
            read_rows(&table, data.len(), |_| true, runtime, || RowWriter::new(&out, []))?;
        }
        out.finish(true)?;
        pending.commit()
    }

    /// The rows that were in force at the end of a date, with these data columns.
    pub fn rows_on(&self, date: &str, columns: &[Column]) -> Result<Table> {
        if date >= self.manifest.latest_date() {
            require_whole(self.root, self.manifest.files_in(SNAPSHOT), self.runtime)?;
            return self.table(SNAPSHOT, columns);
        }
        let mut table = self.checked_history(date, columns)?;
        let alive = self.alive(&self.history(&self.manifest.dates_until(date), &self.columns)?)?;
        table.keep_rows(move |row| alive.contains(row));
        Ok(table)
    }
}

/// Writes each version once the date of its end is known.
struct Periods<'a> {
    out: RowWriter<'a>,
    current: Held,
    since: i32,
    dates: Vec<u8>,
}

impl Periods<'_> {
    fn end(&mut self, until: Option<i32>) -> Result<()> {
        let Some(row) = self.current.get() else { return Ok(()) };
        self.dates.clear();
        push_int(self.since.into(), &mut self.dates);
        match until {
            Some(date) => push_int(date.into(), &mut self.dates),
            None => push_null(&mut self.dates),
        }
        self.out.push([row, &self.dates])
    }
}

impl Follower for Periods<'_> {
    type Output = ();

    fn step(&mut self, step: Step) -> Result<()> {
        self.end(Some(step.date))?;
        self.current.set(step.row);
        self.since = step.date;
        Ok(())
    }

    fn end_of_key(&mut self) -> Result<()> {
        self.end(None).map(|()| self.current.set(None))
    }

    fn finish(mut self) -> Result<()> {
        self.out.flush()
    }
}
