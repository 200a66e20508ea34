//! Reads a table as it is now, with the columns and the types that it had when it was opened.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::lineup::{ColumnOrigin, TablePart};
use super::open::OpenOptions;
use super::opened::Table;
use super::{Input, WriteLimits, database::Query};
use crate::error::{Error, Result};
use crate::exception::Remarks;
use crate::input::storage::read_error;
use crate::runtime::Runtime;
use crate::sql::Sql;
use crate::value::{Type, Value};

impl Table {
    /// What the table itself calls a column, whatever the comparison does.
    pub fn own_name(&self, column: usize) -> &str {
        let name = self.parts.iter().find_map(|part| match part.origin(column) {
            ColumnOrigin::Own(own) => Some(&part.reader.columns()[own].name),
            ColumnOrigin::Folder(level) => Some(&part.partition[level].0),
            ColumnOrigin::RowNumber | ColumnOrigin::Absent => None,
        });
        name.unwrap_or(&self.columns[column].name)
    }

    pub fn is_query(&self) -> bool {
        self.query.is_some()
    }

    /// The SQL of its database, and its name there if it is a table.
    pub fn in_sql(&self) -> Option<(Sql, Option<&str>)> {
        self.query.as_ref().and_then(|query| Some((query.database.sql()?, query.table.as_deref())))
    }

    /// `None` unless it is a table in a database.
    pub fn write_limits(&self) -> Result<Option<WriteLimits>> {
        self.query.as_ref().and_then(|query| Some(query.database.write_limits(query.table.as_ref()?))).transpose()
    }

    /// While rowdiff waits, a lock would hold up a reload of the table, and every query behind that.
    pub fn release_locks(&self) -> Result<()> {
        self.query.as_ref().map_or(Ok(()), |query| query.database.release_locks())
    }

    /// Whether its database is sure to find a row by the value that is read from this column.
    pub fn can_be_searched(&self, column: usize) -> bool {
        use Type::*;
        let is_plain = matches!(
            self.columns[column].kind,
            Int { .. } | Decimal { .. } | Text | Binary | Uuid | Date | Timestamp(..)
        );
        let is_as_stored =
            |part: &TablePart| matches!(part.origin(column), ColumnOrigin::Own(own) if part.reader.is_as_stored(own));
        // SQLite gives such a column of a subquery another name.
        let is_renamed =
            |column: usize| ["true", "false"].iter().any(|word| self.own_name(column).eq_ignore_ascii_case(word));
        is_plain
            && self.in_sql().is_some_and(|(sql, _)| sql != Sql::Sqlite || !(0..self.columns.len()).any(is_renamed))
            && self.parts.iter().all(is_as_stored)
    }

    /// Asks its database for the rows that have one of these `keys` in these `columns`. A collation may add others.
    /// With no columns, it asks for all the rows.
    pub fn asked_for(&self, columns: &[usize], keys: &[Vec<Value>], runtime: &Runtime) -> Result<Self> {
        let Query { database, text, .. } = self.query.as_ref().ok_or_else(|| Error::internal("a file was queried"))?;
        let condition = database.sql().filter(|_| !columns.is_empty()).map(|sql| self.condition(sql, columns, keys));
        let text = condition.map_or(text.clone(), |condition| format!("SELECT * FROM ({text}) t WHERE {condition}\n"));
        let name = self.parts.first().map_or(String::new(), |part| part.name.clone());
        let part = TablePart::new(
            name.clone(),
            database.part(&text, runtime).map_err(|error| error.within(name))?,
            None,
            Vec::new(),
        );
        let fresh = Self::assemble(vec![part], self.options.clone(), Remarks::default(), runtime)?;
        self.in_its_place(Self { format: self.format, ..fresh }, runtime)
    }

    fn condition(&self, sql: Sql, columns: &[usize], keys: &[Vec<Value>]) -> String {
        let names: Vec<_> = columns.iter().map(|&column| sql.identifier(self.own_name(column))).collect();
        let (mut tuples, mut with_nulls) = (BTreeSet::new(), BTreeSet::new());
        for key in keys {
            // No row has a value that its database cannot hold.
            let literals =
                key.iter().zip(columns).map(|(value, &column)| sql.literal(value, &self.columns[column].kind));
            match key.iter().position(Value::is_null) {
                Some(place) => _ = with_nulls.insert(format!("{} IS NULL", names[place])),
                None => tuples.extend(literals.collect::<Option<Vec<_>>>()),
            }
        }
        let within = |width: usize| {
            let tuples: BTreeSet<_> = tuples
                .iter()
                .map(|own| if width > 1 { format!("({})", own.join(", ")) } else { own[0].clone() })
                .collect();
            format!("({}) IN ({})", names[..width].join(", "), Vec::from_iter(tuples).join(", "))
        };
        // Not every planner uses an index for a list of tuples, so the first column is also asked for alone.
        let listed = match names.len() {
            _ if tuples.is_empty() => "1 = 0".into(),
            1 => within(1),
            width => format!("{} AND {}", within(1), within(width)),
        };
        with_nulls.into_iter().fold(listed, |all, nulls| format!("{all} OR {nulls}"))
    }

    /// Opens its files again.
    pub fn reopened(&self, input: Input, keys: &[usize], runtime: &Runtime) -> Result<Self> {
        let (keys, redact) = (keys.iter().map(|&key| self.own_name(key).into()).collect(), self.options.redact);
        let open_options =
            OpenOptions { keys, redact, awaits_names: self.options.awaits_names, ..OpenOptions::default() };
        self.in_its_place(Self::open(input, open_options, runtime)?, runtime)
    }

    /// Whether one of its CSV files has no line end at its end, as when its writer has stopped inside a cell.
    pub fn ends_within_a_line(&self) -> Result<bool> {
        let is_csv = self.format.is_some_and(|format| format.name == "csv");
        for blob in self.parts.iter().filter_map(|part| part.blob.as_ref()).filter(|blob| is_csv && blob.len() > 0) {
            if !matches!(blob.open()?.bytes(blob.len() - 1, 1).map_err(read_error)?[..], [b'\n' | b'\r']) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn in_its_place(&self, mut fresh: Self, runtime: &Runtime) -> Result<Self> {
        let own_names: HashMap<&str, &str> =
            self.columns.iter().zip(0..).map(|(own, index)| (&*own.name, self.own_name(index))).collect();
        let present: HashSet<_> = fresh.columns.iter().map(|column| &*column.name).collect();
        // JSON has no trace of a column that has become NULL throughout.
        if !self.text_traits().is_json && own_names.values().any(|name| !present.contains(name)) {
            return Err(Error::input("it has lost a column since it was first read"));
        }
        let stored = self.parts.iter().flat_map(|part| part.reader.columns()).map(|column| &*column.name);
        let known: HashSet<&str> = stored.chain(own_names.values().copied()).collect();
        if !present.is_subset(&known) {
            return Err(Error::input("it has gained a column since it was first read"));
        }
        fresh.recast(&self.columns, |name| own_names[name]);
        fresh.doubts_empty_strings = self.doubts_empty_strings;
        self.filter.clone().map_or(Ok(()), |filter| fresh.set_filter(filter, runtime))?;
        Ok(fresh)
    }
}
