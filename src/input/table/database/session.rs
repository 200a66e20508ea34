//! A connection. A driver's calls block, so each runs on a thread of its own, which a cancelled run leaves behind.

use adbc_core::options::{OptionDatabase, OptionStatement};
use adbc_core::{Connection, Database, Driver, Optionable, Statement};
use adbc_driver_manager::{ManagedConnection, ManagedStatement};
use arrow::array::{Array, RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;

use super::answer::Answer;
use super::{Vendor, driver};
use crate::cell::{Cell, Vector};
use crate::error::{Error, Result};
use crate::input::format::ReadOptions;
use crate::input::storage::Address;
use crate::runtime::{Progress, Runtime};
use crate::value::{Column, Value};
use crate::wording::shortened;

#[derive(Clone)]
pub(super) struct Session {
    connection: ManagedConnection,
    /// The driver's own option for the size of a batch, and its value.
    pub batch_size: Option<(&'static str, String)>,
    wording: Wording,
    progress: Progress,
}

/// Puts a driver's errors into words. They are not kept as sources, since they may repeat a password.
#[derive(Clone)]
pub(super) struct Wording {
    pub address: Address,
    pub redact: bool,
}

impl Wording {
    pub fn of(&self, doing: &str, message: &str) -> Error {
        // The lines that follow repeat the query.
        let line = message.lines().next().unwrap_or("");
        let line = line.rsplit_once("ERROR: ").or(line.rsplit_once("] ")).map_or(line, |(_, rest)| rest);
        Error::input(format!("{doing}: {}", shortened(self.address.scrub(line).trim(), 400)))
    }

    fn of_query(&self, cause: adbc_core::error::Error) -> Error {
        self.of_rows(cause.message)
    }

    pub fn of_rows(&self, cause: impl std::fmt::Display) -> Error {
        match self.redact {
            true => Error::input(
                "the query failed; the database's message may quote a value, so it is not shown under --mask",
            ),
            false => self.of("the query failed", cause.to_string().trim_start_matches("C Data interface error: ")),
        }
    }
}

impl Session {
    pub fn connect(uri: &str, vendor: Vendor, options: &ReadOptions, runtime: &Runtime) -> Result<Self> {
        let wording = Wording { address: Address::new(uri), redact: options.redact };
        if wording.address.is_ambiguous && vendor == Vendor::Postgres {
            return Err(Error::usage("its password has @, /, ? or #; percent-encode that, or set PGPASSWORD instead"));
        }
        let (name, batch_size) = match vendor {
            Vendor::Postgres => {
                ("postgresql", Some(("adbc.postgresql.batch_size_hint_bytes", runtime.budget.per_piece.to_string())))
            }
            Vendor::Sqlite => ("sqlite", None),
            Vendor::Duckdb => ("duckdb", None),
            _ => ("", None),
        };
        // Spark's jobs name a JDBC driver's class.
        let given = options.driver.as_deref().filter(|given| name.is_empty() || !given.starts_with("org."));
        let (mut driver, uri, own) = (driver::load(given.unwrap_or(name), runtime)?, uri.to_string(), wording.clone());
        let connection = runtime.progress.cancellable(move || {
            let own_settings =
                [("path", &*uri), ("access_mode", if uri == ":memory:" { "READ_WRITE" } else { "READ_ONLY" })];
            let database = driver.new_database_with_opts(match vendor {
                Vendor::Duckdb => {
                    own_settings.map(|(name, value)| (OptionDatabase::Other(name.into()), value.into())).into()
                }
                _ => vec![(OptionDatabase::Uri, uri.into())],
            });
            database
                .and_then(|database| database.new_connection())
                .map_err(|cause| own.of("cannot connect", &cause.message))
        })?;
        Ok(Self { connection, batch_size, wording, progress: runtime.progress.clone() })
    }

    /// Makes some calls to the driver, and waits for their result.
    pub fn call<T: Send + 'static>(
        &self,
        calls: impl FnOnce(&mut ManagedConnection) -> adbc_core::error::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut own = self.clone();
        self.progress.cancellable(move || calls(&mut own.connection).map_err(|cause| own.wording.of_query(cause)))
    }

    pub fn execute(&self, sql: &str) -> Result<()> {
        let sql = sql.to_string();
        self.call(move |connection| statement(connection, &sql)?.execute_update().map(drop))
    }

    /// The columns of a query that has no rows.
    pub fn schema(&self, sql: &str) -> Result<SchemaRef> {
        let sql = sql.to_string();
        self.call(move |connection| {
            let mut statement = statement(connection, &sql)?;
            let reader = statement.execute()?;
            let schema = reader.schema();
            reader.into_iter().try_for_each(|batch| batch.map(drop))?;
            Ok(schema)
        })
    }

    /// The rows of a short answer, as text.
    pub fn texts(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        let batches = self.batches(sql, |batch| rows_of(&batch))?.collect::<Result<Vec<_>>>()?;
        Ok(batches.into_iter().flatten().map(|row| row.iter().map(Value::to_string).collect()).collect())
    }

    /// Starts a query. Its thread passes each batch through `convert`, and stays a few batches ahead.
    pub fn batches<T: Send + 'static>(
        &self,
        sql: &str,
        mut convert: impl FnMut(RecordBatch) -> Result<T> + Send + 'static,
    ) -> Result<Answer<T>> {
        let (sql, mut own, connection) = (sql.to_string(), self.clone(), self.connection.clone());
        let read = move |send: &dyn Fn(T) -> bool| {
            let mut statement = statement(&mut own.connection, &sql).map_err(|cause| own.wording.of_query(cause))?;
            if let Some((name, value)) = own.batch_size.take() {
                let set = statement.set_option(OptionStatement::Other(name.into()), value.into());
                set.map_err(|cause| own.wording.of_query(cause))?;
            }
            for batch in statement.execute().map_err(|cause| own.wording.of_query(cause))? {
                if !send(convert(batch.map_err(|cause| own.wording.of_rows(cause))?)?) {
                    break;
                }
            }
            Ok(())
        };
        // The server would otherwise work on until it has a row to send.
        Answer::start(read, move || _ = connection.get_cancel_handle().try_cancel(), &self.progress)
    }
}

fn statement(connection: &mut ManagedConnection, sql: &str) -> adbc_core::error::Result<ManagedStatement> {
    let mut statement = connection.new_statement()?;
    statement.set_sql_query(sql).map(|()| statement)
}

/// The values of a batch, row by row.
pub(super) fn rows_of(batch: &RecordBatch) -> Result<Vec<Vec<Value<'static>>>> {
    let mut rows = vec![Vec::new(); batch.num_rows()];
    for (array, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
        array.to_data().validate_full().map_err(Error::input)?;
        let (cells, kind) = (Vector::new(array)?.into_cells(), Column::from_arrow(field).kind);
        rows.iter_mut().zip(cells.cells()).for_each(|(row, cell): (_, Cell)| row.push(cell.value(&kind).into_owned()));
    }
    Ok(rows)
}
