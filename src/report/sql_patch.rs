//! `--patch FILE.sql`: one transaction that makes the target equal the source.

use super::held_rows::HeldRows;
use super::model::DatasetReport;
use super::patch::{caveats, check_rules, check_unique, check_well_formed, refusal};
use super::patch_values::PatchColumn;
use super::publisher::{DatasetRows, DatasetSink};
use crate::cell::{Cell, Cells, store};
use crate::engine::{Difference, KeyOutcome, MatchedKeys, Observer, Sink};
use crate::error::{Error, Result};
use crate::input::{Table, WriteLimits};
use crate::output::PendingFile;
use crate::plan::{Plan, SOURCE, TARGET};
use crate::spill::Partitioner;
use crate::sql::Sql;
use crate::value::{Type, Value, Zone};
use crate::wording::quoted;

/// The partitions of the statements, in their order. Deletes follow updates, or one could cascade to a row that an update
/// was about to point elsewhere. They come before inserts, which may take over their unique values.
const UPDATE: usize = 0;
const DELETE: usize = 1;
const INSERT: usize = 2;

/// What the output options say of the table that a script is for.
#[derive(Default)]
pub(super) struct ScriptOptions {
    sql: Option<Sql>,
    table: Option<String>,
}

impl ScriptOptions {
    pub fn parse(options: &[(String, String)]) -> Result<Self> {
        let mut this = Self::default();
        for (name, value) in options {
            match (&*name.trim().to_ascii_lowercase(), &*value.trim().to_ascii_lowercase()) {
                ("dialect", "postgres" | "postgresql") => this.sql = Some(Sql::Postgres),
                ("dialect", "mysql" | "mariadb") => this.sql = Some(Sql::Mysql),
                ("dialect", "sqlite") => this.sql = Some(Sql::Sqlite),
                ("dialect", _) => {
                    return Err(refusal(format!(
                        "in SQL takes the dialect postgres, mysql or sqlite, not {}",
                        quoted(value)
                    )));
                }
                ("dbtable", _) => this.table = Some(value.clone()),
                _ => {
                    return Err(refusal(format!("in SQL takes the options dialect and dbtable, not {}", quoted(name))));
                }
            }
        }
        Ok(this)
    }
}

pub(super) struct SqlPatch<'a> {
    plan: &'a Plan,
    sql: Sql,
    table: String,
    /// Each column that both sides have, with its position in the source's row, and its name in SQL.
    columns: Vec<(usize, PatchColumn<'a>, String)>,
    /// `None` unless the script is for the very table that was read.
    limits: Option<WriteLimits>,
    held: HeldRows<'a>,
    file: PendingFile,
    notes: Vec<String>,
}

impl<'a> SqlPatch<'a> {
    pub fn new(rows: DatasetRows<'a>, tables: &[Table; 2], file: PendingFile, options: &ScriptOptions) -> Result<Self> {
        check_rules(rows, tables)?;
        let (plan, own) = (rows.plan, tables[TARGET].in_sql().filter(|own| own.0 != Sql::Duckdb));
        let sql = options.sql.or(own.map(|own| own.0));
        let sql = sql.ok_or_else(|| {
            refusal("in SQL needs a target in PostgreSQL, MySQL or SQLite, or else --out-option dialect=NAME")
        })?;
        let table = options
            .table
            .as_ref()
            .map(|table| sql.table(table))
            .or(own.and_then(|own| own.1).map(|table| sql.table(table)));
        let table = table
            .ok_or_else(|| refusal("in SQL needs the name of the target's table; give --out-option dbtable=NAME"))?;
        let paired = plan.pairs().zip(plan.sides[TARGET].read.iter().copied()).zip(0..);
        let left_out = plan.left_out.iter().map(|(pair, column)| (pair, *column)).zip(plan.width(SOURCE)..);
        let column = |((pair, column), position)| {
            (position, PatchColumn::new(pair, sql == Sql::Postgres), sql.identifier(tables[TARGET].own_name(column)))
        };
        let columns: Vec<_> = paired.chain(left_out).map(column).collect();
        // MySQL's client and its server disagree on where such a name ends.
        if sql == Sql::Mysql && columns.iter().map(|own| &own.2).chain([&table]).any(|name| name.contains('\\')) {
            return Err(refusal("for MySQL takes no name with a backslash"));
        }
        let limits = tables[TARGET].write_limits()?.filter(|_| own.is_some_and(|own| own.0 == sql));
        if limits.as_ref().is_some_and(|limits| limits.cannot_roll_back) {
            return Err(refusal(
                "in SQL needs transactions, which the target's storage engine lacks; write the patch as CSV",
            ));
        }
        Ok(Self {
            plan,
            sql,
            table,
            columns,
            limits,
            held: HeldRows::new(3, rows.runtime),
            file,
            notes: caveats(plan, &tables[SOURCE]),
        })
    }

    fn literal(&self, column: &PatchColumn, value: &Value) -> Result<String> {
        let unfit = || {
            Error::input(format!("--patch: the target's database cannot hold a value of {}", quoted(&column.pair.name)))
        };
        let (kind, is_live) = (&column.pair.kinds[TARGET], self.limits.is_some());
        let has_zone = || column.pair.equality.interpreters.iter().any(|own| own.conventions.zone() != Zone::UTC);
        let is_time = || {
            value
                .as_text()
                .map_or(matches!(value, Value::Moment(_)), |text| text.len() > 10 && starts_with_a_year(text))
        };
        match (self.sql, kind, value.as_text()) {
            // A column with a zero date is read as text, which hides whether it holds instants or local times.
            (Sql::Mysql, Type::Untyped, _) if is_live && is_time() && has_zone() => None,
            (Sql::Mysql, Type::Untyped | Type::Timestamp(..), Some(text)) if is_live => {
                self.sql.text(text.trim_end_matches('Z'))
            }
            // It may stand for bytes.
            (Sql::Sqlite, Type::Json, Some(text)) if text.starts_with(r"\x") => None,
            _ => self.sql.literal(value, kind),
        }
        .ok_or_else(unfit)
    }

    fn is_among(&self, name: &str, names: fn(&WriteLimits) -> &Vec<String>) -> bool {
        self.limits.iter().flat_map(names).any(|own| self.sql.identifier(own) == name)
    }

    /// A cell of the source's. It is refused if the server would guess at it, round it or replace it.
    fn new_value(&self, (position, column, name): &(usize, PatchColumn, String), cell: Cell) -> Result<String> {
        use Type::*;
        let (value, pair) = (column.value(cell), column.pair);
        let is_changed = match (&value, &pair.kinds[TARGET]) {
            // SQLite's types are only those of the cells that it has now.
            _ if self.limits.is_none() || self.sql == Sql::Sqlite => false,
            (Value::Null, _) => self.is_among(name, |limits| &limits.never_null),
            (Value::Text(text), Date | Timestamp(..)) if self.sql == Sql::Mysql => !starts_with_a_year(text),
            (
                Value::Text(_),
                Int { .. } | Decimal { .. } | Float(_) | Bool | Date | Timestamp(..) | Time(_) | Interval,
            ) => true,
            _ if pair.has_tolerance() || *position >= self.plan.paired() => false,
            (Value::Number(_), kind @ (Int { .. } | Decimal { .. })) | (Value::Moment(_), kind @ Date) => {
                !store(&value, kind, &mut Vec::new())
            }
            _ => false,
        };
        if is_changed {
            let (name, kind) = (quoted(&pair.name), &pair.kinds[TARGET]);
            return Err(refusal(format!(
                "cannot put a value of {name} into the target's column of {kind} as it is; leave the flag out to see which"
            )));
        }
        self.literal(column, &value)
    }

    /// Finds one of the target's rows, and no other whose key a collation takes for the same.
    fn condition(&self, row: &[u8]) -> Result<String> {
        let test = |((_, column, name), cell): (&(usize, PatchColumn, String), Cell)| {
            let value = column.pair.value(TARGET, cell);
            let literal = self.literal(column, &value)?;
            Ok(match (self.sql, &value) {
                (_, Value::Null) => format!("{name} IS NULL"),
                (Sql::Sqlite, Value::Text(_)) => format!("{name} = {literal} AND {name} = {literal} COLLATE BINARY"),
                // To PostgreSQL, a day equals 24 hours.
                (Sql::Postgres, Value::Interval(_)) => {
                    format!("{name} = {literal} AND {name}::text = {literal}::interval::text")
                }
                _ if column.pair.kinds[TARGET] != Type::Text => format!("{name} = {literal}"),
                (Sql::Mysql, _) => {
                    format!("{name} = {literal} AND CAST(CONVERT({name} USING utf8mb4) AS BINARY) = {literal}")
                }
                _ => format!("{name} = {literal} AND format('%s', {name}) COLLATE \"C\" = {literal}"),
            })
        };
        Ok(self.columns[..self.plan.keys.len()]
            .iter()
            .zip(Cells(row))
            .map(test)
            .collect::<Result<Vec<_>>>()?
            .join(" AND "))
    }

    fn update(&self, rows: [&[u8]; 2], differences: &[Difference]) -> Result<String> {
        let (mut settings, mut differences) = (Vec::new(), differences.iter().peekable());
        for (index, own @ (_, column, name)) in self.columns.iter().skip(self.plan.keys.len()).enumerate() {
            match differences.next_if(|difference| difference.column == index) {
                _ if self.is_among(name, |limits| &limits.computed) => {}
                Some(_) if !column.pair.equality.fields.is_all() => {
                    return Err(refusal(format!(
                        "in SQL would overwrite the fields of {} that are left out",
                        quoted(&column.pair.name)
                    )));
                }
                Some(difference) => {
                    settings.push(format!("{name} = {}", self.new_value(own, difference.cells[SOURCE])?))
                }
                // Otherwise ON UPDATE CURRENT_TIMESTAMP would make a new difference.
                None if self.sql == Sql::Mysql
                    && matches!(column.pair.kinds[TARGET], Type::Timestamp(..) | Type::Untyped) =>
                {
                    settings.push(format!("{name} = {name}"))
                }
                None => {}
            }
        }
        if settings.is_empty() {
            return Ok(String::new());
        }
        Ok(format!(
            "UPDATE {}{} SET {} WHERE {};\n",
            self.on_conflict(),
            self.table,
            settings.join(", "),
            self.condition(rows[TARGET])?
        ))
    }

    /// In SQLite, a table may otherwise have a conflict delete the other row.
    fn on_conflict(&self) -> &'static str {
        if self.sql == Sql::Sqlite { "OR ABORT " } else { "" }
    }

    fn insert(&self, row: &[u8]) -> Result<String> {
        let cells: Vec<Cell> = Cells(row).collect();
        let columns = self.columns.iter().filter(|own| !self.is_among(&own.2, |limits| &limits.computed));
        let values = columns.clone().map(|own| self.new_value(own, cells[own.0])).collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = columns.map(|own| &*own.2).collect();
        let overriding = if self.sql == Sql::Postgres { " OVERRIDING SYSTEM VALUE" } else { "" };
        Ok(format!(
            "INSERT {}INTO {} ({}){overriding} VALUES ({});\n",
            self.on_conflict(),
            self.table,
            names.join(", "),
            values.join(", ")
        ))
    }
}

/// As ISO 8601 does, and MySQL's `0000-00-00`.
fn starts_with_a_year(text: &str) -> bool {
    text.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.bytes().all(|byte| byte.is_ascii_digit()))
}

impl Sink for SqlPatch<'_> {
    fn observer(&self) -> Box<dyn Observer + '_> {
        Box::new(Collector { patch: self, statements: self.held.partitioner() })
    }
}

struct Collector<'a> {
    patch: &'a SqlPatch<'a>,
    statements: Partitioner,
}

impl Observer for Collector<'_> {
    fn key(&mut self, outcome: &KeyOutcome) -> Result<()> {
        check_unique(outcome)
    }

    fn matched(&mut self, _: &MatchedKeys) -> Result<()> {
        Ok(())
    }

    fn changed(&mut self, rows: [&[u8]; 2], differences: &[Difference]) -> Result<()> {
        self.statements.push(UPDATE, &[], [self.patch.update(rows, differences)?.as_bytes()])
    }

    fn unpaired(&mut self, side: usize, row: &[u8], _surplus: bool) -> Result<()> {
        let (partition, statement) = match side {
            SOURCE => (INSERT, self.patch.insert(row)?),
            _ => (DELETE, format!("DELETE FROM {} WHERE {};\n", self.patch.table, self.patch.condition(row)?)),
        };
        self.statements.push(partition, &[], [statement.as_bytes()])
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.patch.held.absorb(self.statements)
    }
}

impl DatasetSink for SqlPatch<'_> {
    fn skips_accepted(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>, report: &mut DatasetReport) -> Result<()> {
        check_well_formed(report)?;
        let start = match self.sql {
            Sql::Postgres => {
                "BEGIN;\nSET LOCAL client_encoding = 'UTF8';\nSET LOCAL TimeZone = 'UTC';\nSET CONSTRAINTS ALL DEFERRED;\n"
            }
            Sql::Mysql => {
                "SET NAMES utf8mb4;\nSET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';\nSTART TRANSACTION;\n"
            }
            Sql::Sqlite | Sql::Duckdb => "BEGIN;\n",
        };
        self.file.write_with(|write| {
            write(start.as_bytes())?;
            self.held
                .partitions()
                .iter()
                .try_for_each(|partition| partition.for_each(|_, statement| write(statement)))?;
            write(b"COMMIT;\n")
        })?;
        report.notes.extend(self.notes);
        self.file.commit()
    }
}
