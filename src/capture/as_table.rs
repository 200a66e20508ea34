//! A store as the table that it held on one date.

use std::path::Path;

use super::journal::Access;
use super::manifest::{Day, MANIFEST, Manifest, parse_date};
use super::tables::Stored;
use crate::error::{Error, Result};
use crate::input::{Input, ReadOptions, StoreReader, Table};
use crate::runtime::Runtime;
use crate::value::{Column, FieldChoice};

/// Lets an input be read as a store, if it is one.
pub(crate) fn recognise_store(input: &mut Input) {
    input.store = input.as_path().filter(|path| path.join(MANIFEST).is_file()).map(|_| StoreReader { table, key });
}

fn key(root: &Path) -> Result<Vec<String>> {
    Ok(Manifest::read(root)?.map_or(Vec::new(), |manifest| manifest.settings.key_names()))
}

fn table(root: &Path, options: &ReadOptions, runtime: &Runtime) -> Result<Table> {
    let access = Access::begin(root, true, &runtime.progress)?;
    let manifest = access.manifest().ok_or_else(|| Error::input("the store is gone"))?.clone();
    let stored = Stored::open(root, &manifest, runtime)?;
    let (mut table, columns) = stored.table_on(manifest.day_of(options.as_of.as_deref(), "option asOf")?)?;
    table.recast(&columns, |name| name);
    table.lock = Some(Box::new(access));
    Ok(table)
}

impl Manifest {
    /// The load that was in force at the end of a date, or the latest. `flag` is what gave the date.
    pub(super) fn day_of(&self, date: Option<&str>, flag: &str) -> Result<&Day> {
        date.map(parse_date).transpose()?;
        self.loads.iter().rfind(|day| date.is_none_or(|date| *day.load.date <= *date)).ok_or_else(|| {
            match self.loads.first() {
                Some(first) => Error::usage(format!("{flag}: the store's first load is of {}", first.load.date)),
                None => Error::usage("the store has no loads"),
            }
        })
    }
}

impl Stored<'_> {
    /// The rows of a date, and the data columns that it had. The table goes on with the audit columns.
    pub(super) fn table_on(&self, day: &Day) -> Result<(Table, Vec<Column>)> {
        let is_latest = day.load.date == self.manifest.latest_date();
        let then =
            self.manifest.setups.get(day.setup).filter(|_| !is_latest).map(|setup| setup.columns()).transpose()?;
        let as_it_was =
            |column: &Column| match then.as_ref().map(|then| then.iter().find(|own| own.name == column.name)) {
                _ if day.load.retired.contains(&column.name) => None,
                // A struct is without the fields that it has gained since.
                Some(Some(own)) if own.kind.is_nested() => Some(own.clone()),
                Some(None) => None,
                _ => Some(column.clone()),
            };
        let columns: Vec<Column> = self.columns.iter().filter_map(as_it_was).collect();
        let mut table = self.rows_on(&day.load.date, &columns)?;
        for name in day.load.retired.iter().filter(|name| self.columns.iter().all(|column| column.name != **name)) {
            if let Some((column, path)) = table.field_path(name) {
                table.choose_fields(column, FieldChoice { dropped: vec![path.into()], selected: Vec::new() });
            }
        }
        let columns = table.columns[..columns.len()].to_vec();
        Ok((table, columns))
    }
}
