//! One key's versions.

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::RawValue;

use super::tables::{BatchSink, RowSet, Stored, find_rows, read_rows};
use crate::cell::{Batch, Cell, Cells, Rows, push_bytes};
use crate::error::{Error, Result};
use crate::input::Table;
use crate::plan::{Plan, Shape};
use crate::rules::Rules;
use crate::runtime::Reservation;
use crate::value::{Column, Type, Value, Verdict, loose_name};
use crate::wording::listed;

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
    /// The rows of a stored table that have this key.
    pub fn rows_of_key(&self, table: &Table, key: &[(&str, &str)]) -> Result<RowSet> {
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
        let plan = Plan::new(
            &[typed, typed_in],
            &settings.key_names(),
            &settings.key_rules(Rules::default().empty_is_null(None)),
        )?;
        let sought: Vec<_> = plan.keys.iter().zip(wanted.iter().map(|cell| Cell(cell).value(&Type::Untyped))).collect();
        find_rows(table, &keys, self.runtime, |mut cells| {
            sought.iter().all(|(pair, value)| {
                pair.equality.verdict(cells.cell().value(&pair.kinds[0]), value.clone()) == Verdict::Equal
            })
        })
    }

    pub fn versions(&self, key: &[(&str, &str)]) -> Result<Vec<Version>> {
        let (history, runtime) = (self.history(&self.manifest.dates(), &self.columns)?, self.runtime);
        runtime.progress.begin("searching the history", 0.9);
        let found = self.rows_of_key(&history, key)?;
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
