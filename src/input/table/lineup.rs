//! Lines up the columns of a table's parts by name.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::{Error, Result};

use crate::input::format::{DIALECT_HINT, MOST_COLUMNS, Part, ReadOptions, Skipped, too_many_columns};
use crate::input::storage::{Blob, PartitionValues};
use crate::runtime::Runtime;
use crate::value::{Column, Type, loose_name};
use crate::wording::quoted;

/// What is kept of each file, beside its path and its columns.
pub(super) const BYTES_PER_FILE: usize = 900;

/// A part of a table, with the mapping from its columns to the table's.
pub(super) struct TablePart {
    pub name: String,
    pub reader: Arc<dyn Part>,
    pub blob: Option<Blob>,
    pub partition: PartitionValues,
    /// Where each of the table's columns comes from.
    pub origins: Arc<Vec<ColumnOrigin>>,
    pub first_row: u64,
    pub skipped: Skipped,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnOrigin {
    Own(usize),
    Folder(usize),
    RowNumber,
    Absent,
}

impl TablePart {
    pub fn new(name: String, reader: Arc<dyn Part>, blob: Option<Blob>, partition: PartitionValues) -> Self {
        Self { name, reader, blob, partition, origins: Arc::default(), first_row: 0, skipped: Skipped::Nothing }
    }

    pub fn for_feed(&self) -> (&str, &dyn Part) {
        (&self.name, &*self.reader)
    }

    /// The part's own columns that supply these columns of the table, in ascending order.
    pub fn own_columns(&self, columns: &[usize]) -> Vec<usize> {
        let own = columns
            .iter()
            .filter_map(|&column| if let ColumnOrigin::Own(own) = self.origin(column) { Some(own) } else { None });
        let mut own: Vec<usize> = own.collect();
        own.sort_unstable();
        own.dedup();
        own
    }

    /// Whether this is an empty file that `--by-position` will name. It has no columns, but that needs no note.
    pub fn is_empty_dump(&self) -> bool {
        self.reader.can_pre_encode() && self.reader.columns().is_empty()
    }

    /// Prepares the part for decoding its own `columns`, and starts to download them if it is remote.
    pub fn prepare(&self, columns: &[usize], runtime: &Runtime) -> Result<usize> {
        let permit = self.reader.prepare(columns, runtime)?;
        if let Some(blob) = self.blob.as_ref().filter(|blob| blob.is_remote()) {
            match self.reader.ranges(columns, &self.skipped, runtime)? {
                Some(ranges) => blob.read_ranges_ahead(ranges),
                None => blob.read_ahead(0..blob.len()),
            }
        }
        Ok(permit)
    }

    /// Names the failed download, if one is behind an error of its reader.
    pub fn explain(&self, error: Error) -> Error {
        self.blob.iter().fold(error, |error, blob| blob.explain(error))
    }

    pub fn origin(&self, column: usize) -> ColumnOrigin {
        self.origins.get(column).copied().unwrap_or(ColumnOrigin::Absent)
    }
}

/// The union of the parts' columns.
#[derive(Default)]
pub(super) struct Lineup {
    pub columns: Vec<Column>,
    by_name: HashMap<String, usize>,
    by_loose_name: HashMap<String, usize>,
    redact: bool,
    /// Columns pair by position, so two may have one name, as in a query's result.
    is_positional: bool,
    /// Whether an earlier file was CSV with at least one column.
    has_fields: bool,
}

impl Lineup {
    pub fn new(options: &ReadOptions) -> Self {
        Self { redact: options.redact, is_positional: options.awaits_names, ..Self::default() }
    }

    pub fn add(&mut self, part: &TablePart) -> Result<Vec<ColumnOrigin>> {
        let own = part
            .reader
            .columns()
            .iter()
            .enumerate()
            .map(|(index, column)| (column.name.as_str(), &column.kind, ColumnOrigin::Own(index)));
        let folders = part
            .partition
            .iter()
            .enumerate()
            .map(|(level, (name, _))| (name.as_str(), &Type::Text, ColumnOrigin::Folder(level)));
        let entries: Vec<_> = own.chain(folders).collect();
        if entries.len().max(self.columns.len()) > MOST_COLUMNS {
            return Err(too_many_columns());
        }
        let (known, mut origins) = (self.columns.len(), vec![ColumnOrigin::Absent; self.columns.len()]);
        let named_exactly: std::collections::HashSet<usize> =
            entries.iter().filter_map(|entry| self.by_name.get(entry.0).copied()).collect();
        let is_csv = part.reader.columns().first().is_some_and(|column| column.kind == Type::Untyped);
        let mut names = HashMap::new();
        for (place, (name, kind, origin)) in entries.into_iter().enumerate() {
            let is_in_file = || part.reader.columns().iter().any(|column| loose_name(&column.name) == loose_name(name));
            if matches!(origin, ColumnOrigin::Folder(_)) && is_in_file() {
                continue;
            }
            let is_repeated = self.is_positional && names.contains_key(name);
            let name = &if is_repeated { format!("{name} ({})", place + 1) } else { name.into() };
            if let Some(first) = names.insert(name.clone(), place) {
                let columns = match self.redact {
                    true => format!("of one name (columns {} and {})", first + 1, place + 1),
                    false => format!("named {}", quoted(name)),
                };
                let hint =
                    if is_csv { format!(", or set the option header to false{DIALECT_HINT}") } else { String::new() };
                return Err(Error::input(format!("it has two columns {columns}; rename one{hint}")));
            }
            let loosely = || {
                self.by_loose_name.get(&*loose_name(name)).filter(|&&index| {
                    index < known && !named_exactly.contains(&index) && origins[index] == ColumnOrigin::Absent
                })
            };
            match self.by_name.get(name).or_else(loosely).copied() {
                Some(index) => {
                    let earlier = &mut self.columns[index].kind;
                    let clash = || {
                        let [here, before] = [kind, &*earlier].map(|kind| match self.redact && kind.is_nested() {
                            true => "of a nested type".into(),
                            false => kind.to_string(),
                        });
                        let reason = format!(
                            "it is {here} in {} but {before} in an earlier file; compare them apart",
                            part.name
                        );
                        Type::Unreadable(reason.into())
                    };
                    let unreadable = [&*earlier, kind].into_iter().find(|kind| matches!(kind, Type::Unreadable(_)));
                    *earlier = unreadable.cloned().or_else(|| earlier.widened(kind)).unwrap_or_else(clash);
                    origins[index] = origin;
                }
                None => {
                    self.by_name.insert(name.into(), self.columns.len());
                    self.by_loose_name.entry(loose_name(name).into()).or_insert(self.columns.len());
                    self.columns.push(Column::new(name, kind.clone()));
                    origins.push(origin);
                }
            }
        }
        let had_fields = self.has_fields;
        self.has_fields |= is_csv;
        if is_csv && had_fields && !origins[..known].iter().any(|origin| matches!(origin, ColumnOrigin::Own(_))) {
            return Err(Error::input(
                "it shares no column with the earlier files; if it has no header, give it one, or set the option header to false",
            ));
        }
        Ok(origins)
    }
}
