//! PostgreSQL: its catalog, and the query that reads a table without loss.

mod columns;

use std::sync::Arc;

use arrow::array::RecordBatch;

use self::columns::Reading;
use super::query::QueryPart;
use super::session::Session;
use super::{Database, TableName, WriteLimits};
use crate::cell::Batch;
use crate::error::{Error, Result};

use crate::input::format::Part;
use crate::runtime::Runtime;
use crate::sql::Sql;
use crate::value::Column;
use crate::wording::{listed, quoted};

/// One transaction that cannot write, with settings under which the server's text is the same everywhere.
///
/// A snapshot that is older than a TRUNCATE or a rewrite sees that table as empty. So the rows must be read by a later
/// statement than the one that locks their tables, with a snapshot of its own, as READ COMMITTED gives it.
const BEGIN: [&str; 2] = [
    "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY",
    "SELECT set_config(name, value, true) FROM (VALUES ('client_encoding', 'UTF8'), ('extra_float_digits', '3'),
        ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('IntervalStyle', 'postgres'), ('bytea_output', 'hex'),
        ('idle_in_transaction_session_timeout', '0')) AS settings (name, value)",
];
const RELATIONS: &str = "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace";
const FULL_NAME: &str = "format('%I.%I', nspname, relname)";

pub(super) struct Postgres(Session);

/// Without what JDBC and SQLAlchemy add to the scheme.
pub(super) fn plain_uri(uri: &str) -> String {
    let after_scheme = uri.split_once("://").filter(|(scheme, _)| !scheme.contains('='));
    after_scheme.map_or(uri.into(), |(_, rest)| format!("postgresql://{rest}"))
}

impl Postgres {
    pub fn new(session: Session) -> Result<Self> {
        BEGIN.iter().try_for_each(|sql| session.execute(sql)).map(|()| Self(session))
    }

    /// A table's full name in SQL. It may be given just as the catalog has it, or as SQL spells it.
    fn resolve(&self, table: &str) -> Result<String> {
        let name = literal(table);
        let exact = format!("relname = {name} AND pg_table_is_visible(c.oid) OR nspname || '.' || relname = {name}");
        let find = |condition: &str| {
            let kinds = "relkind IN ('r', 'p', 'v', 'm', 'f')";
            self.0
                .texts(&format!("SELECT {FULL_NAME} FROM {RELATIONS} WHERE {kinds} AND ({condition})"))
                .map(|rows| rows.concat())
        };
        let mut found = find(&exact)?;
        if found.is_empty() && (table.contains('"') || !table.contains(' ')) {
            found = find(&format!("c.oid = to_regclass({name})"))?;
        }
        match &found[..] {
            [only] => Ok(only.clone()),
            [] => Err(Error::usage(format!("it has no table {}", quoted(table)))),
            _ => Err(Error::usage(format!("{} could name two tables; put its parts in double quotes", quoted(table)))),
        }
    }
}

impl Database for Postgres {
    fn sql(&self) -> Option<Sql> {
        Some(Sql::Postgres)
    }

    fn tables(&self, schema: Option<&str>) -> Result<Vec<TableName>> {
        let wanted = schema.map_or("current_schema()".into(), |schema| literal(schema.trim_matches('"')));
        if self.0.texts(&format!("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = {wanted}"))?.is_empty() {
            return Err(Error::usage(format!("it has no schema {}", quoted(schema.unwrap_or("on the search path")))));
        }
        let rows = self.0.texts(&format!(
            "SELECT CASE WHEN nspname = {wanted} THEN 'here' ELSE 'elsewhere' END,
                nspname, relname, {FULL_NAME}
            FROM {RELATIONS} WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT (relispartition AND EXISTS (
                    SELECT FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class p ON p.oid = inhparent
                    WHERE inhrelid = c.oid AND p.relnamespace = c.relnamespace))
                AND NOT (relkind = 'v' AND EXISTS (SELECT FROM pg_catalog.pg_depend WHERE objid = c.oid AND deptype = 'e'))
             AND nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY 2, 3"
        ))?;
        let of_kind = |kind: &'static str| rows.iter().filter(move |row| row[0] == kind);
        let mut schemas: Vec<_> = of_kind("elsewhere").map(|row| row[1].clone()).collect();
        schemas.dedup();
        if schema.is_none() && !schemas.is_empty() {
            return Err(Error::usage(format!(
                "it also has tables in {}; name one schema with the option dbtable, such as public",
                listed(&schemas, 8)
            )));
        }
        Ok(of_kind("here").map(|row| TableName { name: row[2].clone(), option: row[3].clone() }).collect())
    }

    fn primary_key(&self, table: &str) -> Result<Vec<String>> {
        // A key does not hold for the tables that inherit from its own, whose rows are read too.
        let rows = self.0.texts(&format!(
            "SELECT attname FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
            WHERE contype = 'p' AND conrelid = {}::regclass AND NOT EXISTS (
                SELECT FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class c ON c.oid = inhrelid
                WHERE inhparent = conrelid AND NOT relispartition)
            ORDER BY array_position(conkey, attnum)",
            literal(&self.resolve(table)?)
        ))?;
        Ok(rows.concat())
    }

    /// As for pg_dump, a policy that would hide rows is then an error.
    fn require_every_row(&self) -> Result<()> {
        self.0.execute("SET LOCAL row_security = off")
    }

    fn write_limits(&self, name: &str) -> Result<WriteLimits> {
        let sql = format!(
            "SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid = {}::regclass AND attgenerated <> ''",
            literal(name)
        );
        Ok(WriteLimits { computed: self.0.texts(&sql)?.concat(), ..WriteLimits::default() })
    }

    fn release_locks(&self) -> Result<()> {
        let was_off = self.0.texts("SELECT current_setting('row_security')")?.concat() == ["off"];
        ["ROLLBACK"].iter().chain(&BEGIN).try_for_each(|sql| self.0.execute(sql))?;
        if was_off { self.require_every_row() } else { Ok(()) }
    }

    fn name(&self, table: &str) -> Result<String> {
        self.resolve(table)
    }

    fn part(&self, query: &str, runtime: &Runtime) -> Result<Arc<dyn Part>> {
        // Planning this locks every table that the query reads, until the transaction ends.
        let schema = self.0.schema(&format!("SELECT * FROM ({query}) AS t LIMIT 0"))?;
        let readings: Arc<[Reading]> = schema.fields().iter().map(|field| Reading::of(field)).collect::<Result<_>>()?;
        let columns: Vec<Column> = readings.iter().map(|reading| reading.column.clone()).collect();
        let aliases: Vec<_> = (0..columns.len()).map(|column| format!("c{column}")).collect();
        let from = format!("({query}) AS t ({})", aliases.join(", "));
        let session = self.0.clone();
        let printed = (0..readings.len()).filter(|&column| readings[column].is_printed()).collect();
        let start = move |wanted: &[bool]| {
            let selected = readings.iter().zip(&aliases).zip(wanted).filter(|(_, is_wanted)| **is_wanted);
            let selected: Vec<_> =
                selected.map(|((reading, alias), _)| reading.select(alias)).chain(["NULL::boolean".into()]).collect();
            // With no column, the driver would not count the rows.
            let selected = &selected[..(selected.len() - 1).max(1)];
            let (readings, wanted) = (readings.clone(), wanted.to_vec());
            session.batches(&format!("SELECT {} FROM {from}", selected.join(", ")), move |batch| {
                restore(&batch, &readings, &wanted)
            })
        };
        let mut part = QueryPart::new(columns, Box::new(start), runtime);
        part.printed = printed;
        Ok(Arc::new(part))
    }
}

fn restore(batch: &RecordBatch, readings: &[Reading], wanted: &[bool]) -> Result<Batch> {
    let (mut arrays, rows) = (batch.columns().iter(), batch.num_rows());
    let column = |(reading, &is_wanted): (&Reading, &bool)| match is_wanted {
        true => reading.restore(&mut arrays),
        false => Ok(Arc::new(arrow::array::NullArray::new(rows)) as _),
    };
    Ok(Batch { columns: readings.iter().zip(wanted).map(column).collect::<Result<_>>()?, rows })
}

/// A string in SQL, whatever the server's `standard_conforming_strings`.
fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}
