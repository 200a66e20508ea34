//! One key's versions.

use std::collections::BTreeMap;
use std::io::Write;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::RawValue;

use super::tables::{BatchSink, RowSet, Stored, find_rows, read_rows};
use crate::cell::{Batch, Cell, Cells, Rows, push_bytes};
use crate::error::{Error, Result};
use crate::input::Table;
use crate::plan::{Pair, Plan, Shape};
use crate::rules::Rules;
use crate::runtime::Reservation;
use crate::value::{CellMatch, Column, Type, Value, loose_name};
use crate::wording::{counted, listed};

/// A row as one load left it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Version {
    /// `YYYY-MM-DD`.
    pub date: String,
    /// `I`, `U` or `D`. A deleted row has its last values.
    pub operation: String,
    /// Each data column's name, and its value as text. `None` is NULL.
    #[serde(skip)]
    pub values: Vec<(String, Option<String>)>,
    /// The same values as a JSON object.
    row: Box<RawValue>,
}

impl Stored<'_> {
    /// What the text of a key finds in a stored table. It may be several keys, since the text has no type.
    fn search(&self, table: &Table, key: &[(&str, &str)]) -> Result<Search> {
        let (settings, keys) = (&self.manifest.settings, self.keys_among(&self.columns)?);
        let cell_for = |name: &String| {
            let (_, value) = key
                .iter()
                .find(|(given, _)| given == name)
                .or_else(|| key.iter().find(|(given, _)| loose_name(given) == loose_name(name)))?;
            let mut cell = Vec::new();
            push_bytes(value.as_bytes(), &mut cell);
            Some(cell)
        };
        let wanted: Option<Vec<_>> = settings.key_names().iter().map(cell_for).collect();
        let wanted = wanted.filter(|_| key.len() == keys.len());
        let wanted = wanted.ok_or_else(|| {
            Error::usage(format!(
                "give --row COL=VALUE once for each key column: {}",
                listed(&settings.key_names(), 10)
            ))
        })?;

        let typed = Shape { columns: keys.iter().map(|&key| self.columns[key].clone()).collect(), ..Shape::of(table) };
        let typed_in = Shape {
            columns: typed.columns.iter().map(|column| Column::new(&column.name, Type::Untyped)).collect(),
            ..typed.clone()
        };
        // A command line cannot say NULL, so an empty value finds both that and the empty string.
        let plan = |other: &Shape, rules| {
            Plan::new(&[typed.clone(), other.clone()], &settings.key_names(), &settings.key_rules(rules))
        };
        let (loose, strict) = (plan(&typed_in, Rules::default().empty_is_null(None))?, plan(&typed, Rules::default())?);
        Ok(Search { columns: keys, wanted, loose, strict })
    }

    /// The one key that this text names: the only one that it finds, or else the one that is spelled just so.
    pub fn one_key(&self, key: &[(&str, &str)]) -> Result<Option<KeyIdentity>> {
        let history = self.history(&self.manifest.dates(), &self.columns)?;
        let (search, found) = (self.search(&history, key)?, Mutex::new(BTreeMap::new()));
        find_rows(&history, &search.columns, self.runtime, |cells, buffer| {
            let is_exact = search.is_spelled_so(cells, buffer);
            if is_exact || search.finds(cells) {
                *found.lock().entry(search.identity(cells)).or_default() |= is_exact;
            }
            false
        })?;
        let mut found = found.into_inner();
        let count = found.len() as u64;
        found.retain(|_, is_exact: &mut bool| *is_exact || count == 1);
        match found.pop_first() {
            first if count > 1 && (first.is_none() || !found.is_empty()) => Err(Error::usage(format!(
                r#"--row: that finds {}; spell the one to erase as `rowdiff log --json --row` shows it, with a JSON string in "quotes", and bytes as hex after \x"#,
                counted(count, "key")
            ))),
            first => Ok(first.map(|(identity, _)| identity)),
        }
    }

    /// The rows of a stored table that the text of a key finds or, if it is given, that have this `identity`.
    pub fn rows_of_key(&self, table: &Table, key: &[(&str, &str)], identity: Option<&KeyIdentity>) -> Result<RowSet> {
        let search = self.search(table, key)?;
        find_rows(table, &search.columns, self.runtime, |cells, buffer| {
            identity.map_or_else(|| search.finds(cells), |own| search.has_identity(cells, own, buffer))
        })
    }

    pub fn versions(&self, key: &[(&str, &str)], identity: Option<&KeyIdentity>) -> Result<Vec<Version>> {
        let (history, runtime) = (self.history(&self.manifest.dates(), &self.columns)?, self.runtime);
        runtime.progress.begin("searching the history", 0.9);
        let found = self.rows_of_key(&history, key, identity)?;
        let versions = Mutex::default();
        read_rows(
            &history,
            self.columns.len() + 2,
            |row| found.contains(row),
            runtime,
            || VersionCollector { stored: self, versions: &versions },
        )?;
        let mut versions: Vec<Version> = versions.into_inner().0;
        versions.sort_by(|a, b| (&a.date, &a.values).cmp(&(&b.date, &b.values)));
        Ok(versions)
    }
}

/// The canonical bytes of a key, by which a load pairs its rows.
pub(super) type KeyIdentity = Vec<u8>;

struct Search {
    /// The key's columns, and the cell of text that is given for each.
    columns: Vec<usize>,
    wanted: Vec<Vec<u8>>,
    /// Stored keys against that text, and against each other.
    loose: Plan,
    strict: Plan,
}

impl Search {
    fn finds(&self, cells: Cells) -> bool {
        self.loose.keys.iter().zip(cells).zip(&self.wanted).all(|((pair, cell), wanted)| {
            pair.equality.match_cells(cell.value(&pair.kinds[0]), Cell(wanted).value(&Type::Untyped))
                == CellMatch::Equal
        })
    }

    fn is_spelled_so(&self, cells: Cells, buffer: &mut Vec<u8>) -> bool {
        self.loose.keys.iter().zip(cells).zip(&self.wanted).all(|((pair, cell), wanted)| {
            let wanted = Cell(wanted).bytes();
            buffer.clear();
            let is_spelled = match cell.value(&pair.kinds[0]) {
                Value::Null => false,
                // Bare hex could as well be another key's own bytes.
                bytes @ Value::Binary(_) => write!(buffer, r"\x{bytes}").is_ok(),
                Value::Text(text) if pair.kinds[0] == Type::Json => serde_json::to_writer(&mut *buffer, &text).is_ok(),
                value => write!(buffer, "{value}").is_ok(),
            };
            is_spelled && buffer == wanted
        })
    }

    fn identity(&self, cells: Cells) -> KeyIdentity {
        let mut bytes = Vec::new();
        self.strict.keys.iter().zip(cells).for_each(|(pair, cell)| push_identity(pair, cell, &mut bytes));
        bytes
    }

    /// It is asked of every stored row, so it stops at the first column that differs.
    fn has_identity(&self, cells: Cells, identity: &KeyIdentity, buffer: &mut Vec<u8>) -> bool {
        buffer.clear();
        let starts_alike = self.strict.keys.iter().zip(cells).all(|(pair, cell)| {
            push_identity(pair, cell, buffer);
            identity.starts_with(buffer)
        });
        starts_alike && buffer.len() == identity.len()
    }
}

fn push_identity(pair: &Pair, cell: Cell, out: &mut Vec<u8>) {
    let value = cell.value(&pair.kinds[0]);
    // Between JSON files, a string is not the number that it spells.
    out.push(u8::from(pair.kinds[0] == Type::Json && value.as_text().is_some()));
    pair.equality.canonical(0, value).write_ordered(out);
}

struct VersionCollector<'a> {
    stored: &'a Stored<'a>,
    /// The versions found, their size, and the reservation for it.
    versions: &'a Mutex<(Vec<Version>, usize, Option<Reservation>)>,
}

impl BatchSink for VersionCollector<'_> {
    fn take(&mut self, batch: Batch) -> Result<()> {
        let mut bytes = Vec::new();
        Rows::default().append(&batch, &mut bytes)?;
        let (versions, size, memory) = &mut *self.versions.lock();
        let mut cells = Cells(&bytes);
        for _ in 0..batch.rows {
            let fields: Vec<_> = self
                .stored
                .columns
                .iter()
                .map(|column| (column.name.as_str().into(), cells.cell().value(&column.kind)))
                .collect();
            let shown = |(name, value): &(std::borrow::Cow<str>, Value)| {
                (name.to_string(), (!value.is_null()).then(|| value.to_string()))
            };
            let (values, mut json) = (fields.iter().map(shown).collect(), String::new());
            Value::Struct(fields).write_json(&mut json).map_err(Error::internal)?;
            *size += 3 * json.len() + 100 * self.stored.columns.len();
            *memory = Some(self.stored.runtime.charge(*size, || "so many versions of so large a row".into())?);
            let (operation, date) =
                (cells.cell().value(&Type::Text).to_string(), cells.cell().value(&Type::Date).to_string());
            versions.push(Version {
                date,
                operation,
                values,
                row: RawValue::from_string(json).map_err(Error::internal)?,
            });
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        Ok(())
    }
}
