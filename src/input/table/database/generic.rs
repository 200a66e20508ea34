//! Any other database, through what ADBC itself offers. Its values are taken as its driver gives them.

use std::sync::Arc;

use adbc_core::options::{ObjectDepth, OptionConnection};
use adbc_core::{Connection, Optionable};
use arrow::array::{Array, RecordBatch};

use super::query::QueryPart;
use super::session::{Session, rows_of};
use super::{Database, TableName, identifier};
use crate::cell::Batch;
use crate::error::{Error, Result};

use crate::input::format::{Part, annotated, honour};
use crate::runtime::Runtime;
use crate::sql::Sql;
use crate::value::Value;
use crate::wording::listed;

const SYSTEM_SCHEMAS: [&str; 4] = ["information_schema", "pg_catalog", "performance_schema", "sys"];

/// DuckDB's Arrow drops the offset of the first, and gives the others as bytes or cut to 38 digits.
const DUCKDB_TYPES_AS_TEXT: [&str; 6] = ["TIME WITH TIME ZONE", "HUGEINT", "UHUGEINT", "BIT", "VARINT", "BIGNUM"];

pub(super) struct Generic {
    session: Session,
    is_duckdb: bool,
}

/// A table or a view in the database's catalog.
struct Entry {
    /// Its catalog, its schema and its own name. A database may lack either of the first two.
    names: [String; 3],

    primary_key: Vec<String>,
}

impl Entry {
    /// Whether `given` is its name, with or without those above it.
    fn is_named(&self, given: &str) -> bool {
        (0..3).any(|first| self.path(first) == given)
    }

    fn path(&self, first: usize) -> String {
        self.names[first..].iter().filter(|name| !name.is_empty()).cloned().collect::<Vec<_>>().join(".")
    }
}

impl Generic {
    pub fn new(session: Session, is_duckdb: bool) -> Self {
        // Not every driver has these. Whatever it has, only a SELECT is sent, and nothing is committed.
        for (option, value) in [(OptionConnection::ReadOnly, "true"), (OptionConnection::AutoCommit, "false")] {
            let _ = session.call(move |connection| connection.set_option(option, value.into()));
        }
        Self { session, is_duckdb }
    }

    /// A query for the rows of another, without loss.
    fn lossless(&self, query: &str) -> Result<String> {
        let all = format!("SELECT * FROM ({query}) t");
        if !self.is_duckdb {
            return Ok(all);
        }
        let column = |row: &Vec<String>| {
            let (name, kind) = (identifier(&row[0]), &*row[1]);
            match kind {
                // A sum of integers has this type. One that does not fit is an error.
                "HUGEINT" => format!("{name}::DECIMAL(38, 0) AS {name}"),
                _ if DUCKDB_TYPES_AS_TEXT.contains(&kind) || kind.contains(DUCKDB_TYPES_AS_TEXT[0]) => {
                    format!("{name}::VARCHAR AS {name}")
                }
                _ => name,
            }
        };
        let columns: Vec<_> = self.session.texts(&format!("DESCRIBE {all}"))?.iter().map(column).collect();
        Ok(format!("SELECT {} FROM ({query}) t", columns.join(", ")))
    }

    /// The entries of this name, with their keys, or else all entries.
    fn catalog(&self, name: Option<&str>) -> Result<Vec<Entry>> {
        let (depth, name) =
            (if name.is_some() { ObjectDepth::All } else { ObjectDepth::Tables }, name.map(String::from));
        let batches: Vec<RecordBatch> = self.session.call(move |connection| {
            Ok(connection
                .get_objects(depth, None, None, name.as_deref(), None, None)?
                .collect::<std::result::Result<_, _>>()?)
        })?;
        let mut entries = Vec::new();
        for catalog in batches.iter().map(rows_of).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let [catalog, schemas] = &catalog[..] else { continue };
            for schema in items(schemas) {
                for table in items(field(schema, "db_schema_tables")) {
                    let is_primary = |constraint: &&Value<'static>| {
                        field(constraint, "constraint_type").as_text() == Some("PRIMARY KEY")
                    };
                    let key = items(field(table, "table_constraints")).iter().find(is_primary);
                    let key = key.map_or(&[][..], |key| items(field(key, "constraint_column_names")));
                    entries.push(Entry {
                        names: [catalog, field(schema, "db_schema_name"), field(table, "table_name")]
                            .map(Value::to_string),

                        primary_key: key.iter().map(Value::to_string).collect(),
                    });
                }
            }
        }
        Ok(entries)
    }
}

fn field<'a>(record: &'a Value<'static>, name: &str) -> &'a Value<'static> {
    let Value::Struct(fields) = record else { return &Value::Null };
    fields.iter().find(|(own, _)| own == name).map_or(&Value::Null, |(_, value)| value)
}

fn items<'a>(list: &'a Value<'static>) -> &'a [Value<'static>] {
    if let Value::List(items) = list { items } else { &[] }
}

/// Plain names stay bare, since not every database takes double quotes.
fn in_sql(name: &str) -> String {
    let is_plain =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_plain { name.into() } else { identifier(name) }
}

impl Database for Generic {
    fn sql(&self) -> Option<Sql> {
        self.is_duckdb.then_some(Sql::Duckdb)
    }

    fn tables(&self, schema: Option<&str>) -> Result<Vec<TableName>> {
        let place =
            |entry: &Entry| entry.path(0).strip_suffix(&entry.names[2]).unwrap_or("").trim_end_matches('.').to_string();
        let mut entries = self.catalog(None)?;
        entries.retain(|entry| match schema {
            Some(schema) => entry.names[1] == schema || place(entry) == schema,
            None => !entry.names[..2].iter().any(|name| SYSTEM_SCHEMAS.contains(&&*name.to_lowercase())),
        });
        let places: std::collections::BTreeSet<_> = entries.iter().map(place).collect();
        if places.len() > 1 {
            let places = listed(&Vec::from_iter(&places), 8);
            return Err(Error::usage(format!("it has tables in {places}; name one of those with the option dbtable")));
        }

        let named = |Entry { names, .. }: Entry| {
            let parts: Vec<_> = names.iter().filter(|name| !name.is_empty()).map(|name| in_sql(name)).collect();
            TableName { name: names[2].clone(), option: parts.join(".") }
        };
        Ok(entries.into_iter().map(named).collect())
    }

    fn primary_key(&self, table: &str) -> Result<Vec<String>> {
        let table = table.replace('"', "");
        // A driver that cannot describe its tables can still read them, without a key.
        let entries = self.catalog(table.rsplit('.').next()).unwrap_or_default();
        let mut named = entries.into_iter().filter(|entry| entry.is_named(&table));
        Ok(named.next().filter(|_| named.next().is_none()).map_or(Vec::new(), |entry| entry.primary_key))
    }

    fn name(&self, table: &str) -> Result<String> {
        let is_sql = table.contains(['"', '`', '[']) && !table.contains(';');
        Ok(if is_sql { table.into() } else { table.split('.').map(in_sql).collect::<Vec<_>>().join(".") })
    }

    fn part(&self, query: &str, runtime: &Runtime) -> Result<Arc<dyn Part>> {
        // An open transaction could show the rows of an earlier read. A driver that has none fails here.
        let _ = self.session.call(Connection::rollback);
        let session = self.session.clone();
        let all = self.lossless(query)?;
        let schema = self.session.schema(&format!("{all} WHERE 1 = 0"))?;
        let (fields, columns) = annotated(&schema);
        let start = move |_: &[bool]| {
            let (schema, fields) = (schema.clone(), fields.clone());
            session.batches(&all, move |batch| {
                if !batch
                    .columns()
                    .iter()
                    .map(|array| array.data_type())
                    .eq(schema.fields().iter().map(|field| field.data_type()))
                {
                    return Err(Error::input(
                        "its driver gives the rows other types than it announced; cast them in the option query",
                    ));
                }
                let arrays = batch.columns().iter().zip(&fields).map(|(array, field)| {
                    array
                        .to_data()
                        .validate_full()
                        .map_err(|_| Error::input("its driver gives values that are not valid Arrow"))?;
                    honour(array, field.data_type())
                });
                Ok(Batch { columns: arrays.collect::<Result<_>>()?, rows: batch.num_rows() })
            })
        };
        Ok(Arc::new(QueryPart::new(columns, Box::new(start), runtime)))
    }
}
