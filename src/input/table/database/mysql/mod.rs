//! MySQL and MariaDB, by their binary protocol, in which a FLOAT is exact.

mod columns;
mod connection;

use std::sync::{Arc, OnceLock};

use mysql::prelude::Queryable;

use self::columns::{Reading, batch_of};
use self::connection::Connection;
use super::answer::Answer;
use super::query::QueryPart;
use super::{Database, TableName, WriteLimits};
use crate::cell::BatchBuilder;
use crate::error::{Error, Result};
use crate::input::format::{Part, ReadOptions};
use crate::runtime::Runtime;
use crate::sql::Sql;
use crate::value::{Column, Type};
use crate::wording::quoted;

pub(super) struct Mysql {
    connection: Connection,
    /// Whether a pass over all the rows is worth it, to learn that the calendar has their dates.
    checks_dates: bool,
    /// By column, once that pass has been made.
    has_true_dates: OnceLock<Vec<bool>>,
}

impl Mysql {
    pub fn open(uri: &str, options: &ReadOptions, runtime: &Runtime) -> Result<Self> {
        let checks_dates = !options.is_only_named;
        Ok(Self {
            connection: Connection::open(uri, options.redact, runtime)?,
            checks_dates,
            has_true_dates: OnceLock::new(),
        })
    }

    /// A column that has a day such as `0000-00-00` can be read only as text.
    fn true_dates(&self, query: &str, columns: &[mysql::Column]) -> Result<Vec<bool>> {
        let checks = columns.iter().filter(|column| self.checks_dates && columns::has_dates(column)).map(|column| {
            let name = Sql::Mysql.identifier(&column.name_str());
            format!("{name} IS NOT NULL AND NOT coalesce(DAY({name}) BETWEEN 1 AND DAY(LAST_DAY({name})), 0)")
        });
        let checks: Vec<String> = checks.collect();
        let faults: Vec<_> = checks.iter().map(|check| format!("coalesce(max({check}), 0)")).collect();
        let sql = format!("SELECT {} FROM ({query}) t", faults.join(", "));
        let mut found = if checks.is_empty() { Vec::new() } else { self.connection.texts(sql)?.concat() }.into_iter();
        Ok(columns
            .iter()
            .map(|column| columns::has_dates(column) && found.next().is_some_and(|own| own == "0"))
            .collect())
    }
}

impl Database for Mysql {
    fn sql(&self) -> Option<Sql> {
        Some(Sql::Mysql)
    }

    fn tables(&self, schema: Option<&str>) -> Result<Vec<TableName>> {
        let schema = schema.map(|schema| Sql::Mysql.table(schema));
        let from = schema.as_ref().map_or(String::new(), |schema| format!(" FROM {schema}"));
        let table = |row: Vec<String>| {
            let is_plain = !row[0].contains(['.', '`', '"']) && row[0].trim() == row[0];
            let own = if is_plain { row[0].clone() } else { Sql::Mysql.identifier(&row[0]) };
            TableName { name: row[0].clone(), option: schema.iter().fold(own, |own, schema| format!("{schema}.{own}")) }
        };
        let rows = self.connection.texts(format!("SHOW FULL TABLES{from}"))?;
        Ok(rows.into_iter().filter(|row| row[1] != "SEQUENCE").map(table).collect())
    }

    fn primary_key(&self, table: &str) -> Result<Vec<String>> {
        let keys = self.connection.texts(format!("SHOW KEYS FROM {}", self.name(table)?))?;
        Ok(keys.into_iter().filter(|row| row[2] == "PRIMARY").map(|row| row[4].clone()).collect())
    }

    fn write_limits(&self, name: &str) -> Result<WriteLimits> {
        let columns = self.connection.texts(format!("SHOW COLUMNS FROM {name}"))?;
        let names =
            |test: fn(&[String]) -> bool| columns.iter().filter(|row| test(row)).map(|row| row[0].clone()).collect();
        let made_by = self.connection.texts(format!("SHOW CREATE TABLE {name}"))?.concat().concat();
        let has_engine = |engine: &&str| made_by.contains(&format!("\n) ENGINE={engine}"));
        Ok(WriteLimits {
            computed: names(|row| row[5].contains(" GENERATED")),
            never_null: names(|row| row[2] == "NO"),
            cannot_roll_back: ["MyISAM", "MRG_MyISAM", "Aria", "MEMORY", "CSV", "ARCHIVE"].iter().any(has_engine),
        })
    }

    fn name(&self, table: &str) -> Result<String> {
        Ok(Sql::Mysql.table(table))
    }

    /// `*` leaves out the columns that are declared INVISIBLE.
    fn select(&self, table: &str) -> Result<String> {
        let columns = self.connection.texts(format!("SHOW COLUMNS FROM {table}"))?;
        let invisible = columns.iter().filter(|row| row[5].contains("INVISIBLE"));
        Ok(format!(
            "SELECT *{} FROM {table}",
            invisible.map(|row| format!(", {}", Sql::Mysql.identifier(&row[0]))).collect::<String>()
        ))
    }

    fn part(&self, query: &str, runtime: &Runtime) -> Result<Arc<dyn Part>> {
        let sql = query.to_string();
        let statement = self.connection.call(move |connection| connection.prep(sql))?;
        let announced = statement.columns().to_vec();
        if announced.is_empty() {
            return Err(Error::usage("the query gives no rows"));
        }
        let has_true_dates = match self.has_true_dates.get() {
            Some(known) => known,
            None => self.true_dates(query, &announced).map(|found| self.has_true_dates.get_or_init(|| found))?,
        };
        let readings: Arc<[Reading]> =
            announced.iter().zip(has_true_dates).map(|(own, &dates)| Reading::of(own, dates)).collect();
        let columns: Vec<Column> = readings.iter().map(|reading| reading.column.clone()).collect();
        let (connection, batch_bytes, progress) =
            (self.connection.clone(), runtime.budget.per_piece, runtime.progress.clone());
        let start = move |wanted: &[bool]| {
            let (connection, statement, readings, wanted) =
                (connection.clone(), statement.clone(), readings.clone(), wanted.to_vec());
            let read = move |send: &dyn Fn(_) -> bool| {
                let kinds: Vec<Type> = readings
                    .iter()
                    .zip(&wanted)
                    .map(|(own, &is_wanted)| if is_wanted { own.as_sent() } else { Type::Null })
                    .collect();
                let (mut builder, mut cells) = (BatchBuilder::new(&kinds), Vec::new());
                connection.for_each_row(&statement, |row| {
                    cells.clear();
                    for ((reading, &is_wanted), value) in readings.iter().zip(&wanted).zip(row.unwrap()) {
                        reading.push(if is_wanted { &value } else { &mysql::Value::NULL }, &mut cells).ok_or_else(|| {
                            let name = quoted(&reading.column.name);
                            Error::input(format!("column {name} has a value that its type cannot hold, such as a zero date that was just written; run it again"))
                        })?;
                    }
                    builder.push(&cells);
                    builder.end_row();
                    Ok(builder.bytes < batch_bytes || send(batch_of(&mut builder, &readings, &wanted)?))
                })?;
                batch_of(&mut builder, &readings, &wanted).map(|batch| _ = send(batch))
            };
            Answer::start(read, || (), &progress)
        };
        let mut part = QueryPart::new(columns, Box::new(start), runtime);
        part.booleans = (0..announced.len()).filter(|&column| columns::is_boolean(&announced[column])).collect();
        Ok(Arc::new(part))
    }
}
