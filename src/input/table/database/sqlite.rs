//! SQLite, in which each cell has its own type.
//!
//! The driver gives a column one type, and rounds or prints the other cells to fit. So each cell is selected as text
//! that starts with a letter for its type.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::session::Session;
use super::{Database, TableName, Vendor, WriteLimits, identifier};
use crate::error::{Error, Result};

use crate::input::format::{MixedRows, Part, ReadOptions};
use crate::runtime::Runtime;
use crate::sql::Sql;
use crate::value::{BinaryFormat, FloatWidth, Number, Value};
use crate::wording::{mebibytes, quoted};

/// How long a read waits for a writer.
const LOCK_MILLISECONDS: u32 = 60_000;

#[derive(Clone)]
pub(super) struct Sqlite {
    session: Session,
    /// The full-text indices that keep no content, whose cells all read as NULL.
    contentless: Arc<[String]>,
}

/// The last files that were opened, one for each side. Opening one parses its whole schema.
#[derive(Default)]
struct Recent(Mutex<Vec<((String, bool), Sqlite)>>);

/// A URI that opens the file for reading alone, and creates none.
fn read_only_uri(file: &Path) -> Result<String> {
    match file.metadata() {
        Ok(metadata) if metadata.is_file() => {
            Ok(format!("file:{}?mode=ro", percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)))
        }
        Ok(_) => Err(Error::input("cannot open it: it is not a file")),
        Err(cause) => Err(Error::input(format!("cannot open it: {cause}")).caused_by(cause)),
    }
}

impl Sqlite {
    pub fn open(file: &Path, options: &ReadOptions, runtime: &Runtime) -> Result<Self> {
        let (key, recent) = ((read_only_uri(file)?, options.redact), runtime.shared(|| Ok(Recent::default()))?);
        let mut recent = recent.0.lock();
        if let Some((_, known)) = recent.iter().find(|(own, _)| *own == key) {
            return Ok(known.clone());
        }
        let session = Session::connect(&key.0, Vendor::Sqlite, options, runtime)?;
        session.texts(&format!("PRAGMA busy_timeout = {LOCK_MILLISECONDS}"))?;
        let has_no_content = |row: &Vec<String>| {
            let made_by = row[1].to_lowercase().replace(char::is_whitespace, "");
            made_by.contains("usingfts")
                && ["''", "\"\"", ",", ")"].iter().any(|nothing| made_by.contains(&format!("content={nothing}")))
        };
        let virtual_tables =
            session.texts("SELECT name, sql FROM sqlite_master WHERE type = 'table' AND rootpage = 0")?;
        let contentless = virtual_tables.into_iter().filter(has_no_content).map(|mut row| row.swap_remove(0)).collect();
        recent.insert(0, (key, Self { session, contentless }));
        recent.truncate(2);
        Ok(recent[0].1.clone())
    }

    /// A table's bare name. It may be given just so, or in double quotes.
    fn resolve(&self, table: &str) -> Result<String> {
        let unquoted =
            table.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map(|name| name.replace("\"\"", "\""));
        for name in [Some(table), unquoted.as_deref(), table.strip_prefix("main.")].into_iter().flatten() {
            if !self
                .session
                .texts(&format!("SELECT name FROM pragma_table_info({}) LIMIT 1", literal(name)))?
                .is_empty()
            {
                return Ok(name.into());
            }
        }
        Err(Error::usage(format!("it has no table {}", quoted(table))))
    }
}

impl Database for Sqlite {
    fn sql(&self) -> Option<Sql> {
        Some(Sql::Sqlite)
    }

    fn tables(&self, schema: Option<&str>) -> Result<Vec<TableName>> {
        if let Some(schema) = schema.filter(|schema| *schema != "main") {
            return Err(Error::usage(format!("it has no schema {}", quoted(schema))));
        }
        // The tables behind a virtual one depend on the order in which its rows came.
        let sql = r"SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual', 'view')
            AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY 1";
        Ok(self.session.texts(sql)?.concat().into_iter().map(|name| TableName { option: name.clone(), name }).collect())
    }

    fn primary_key(&self, table: &str) -> Result<Vec<String>> {
        let table = literal(&self.resolve(table)?);
        Ok(self
            .session
            .texts(&format!("SELECT name FROM pragma_table_info({table}) WHERE pk > 0 ORDER BY pk"))?
            .concat())
    }

    fn write_limits(&self, name: &str) -> Result<WriteLimits> {
        let sql = format!("SELECT name FROM pragma_table_xinfo({}) WHERE hidden > 1", literal(&self.resolve(name)?));
        Ok(WriteLimits { computed: self.session.texts(&sql)?.concat(), ..WriteLimits::default() })
    }

    fn name(&self, table: &str) -> Result<String> {
        let name = self.resolve(table)?;
        if self.contentless.iter().any(|own| own.eq_ignore_ascii_case(&name)) {
            return Err(Error::input(format!(
                "{} is a full-text index without content, whose cells all read as NULL",
                quoted(&name)
            )));
        }
        Ok(identifier(&name))
    }

    fn part(&self, query: &str, runtime: &Runtime) -> Result<Arc<dyn Part>> {
        // A subquery's column loses its name if that is `true` or `false`. But a query may have a LIMIT of its own.
        let schema = self.session.schema(&format!("{query} LIMIT 0"));
        let schema = schema.or_else(|_| self.session.schema(&format!("SELECT * FROM ({query}) LIMIT 0")))?;
        let aliases: Vec<_> = (0..schema.fields().len()).map(|column| format!("c{column}")).collect();
        let tagged = |alias: &String| {
            format!(
                "CASE typeof({alias}) WHEN 'integer' THEN 'i' || {alias} WHEN 'real' THEN printf('r%!.19e', {alias})
                WHEN 'text' THEN 't' || {alias} WHEN 'blob' THEN 'b' || hex({alias}) ELSE 'n' END"
            )
        };
        let select = |cell: &dyn Fn(&String) -> String| {
            let cells = aliases.iter().map(cell).collect::<Vec<_>>().join(", ");
            format!("WITH rowdiff_rows ({}) AS ({query}) SELECT {cells} FROM rowdiff_rows", aliases.join(", "))
        };
        // The driver counts a batch in rows, so the longest cells decide how many it may have.
        let longest =
            |alias: &String| format!("max(iif(typeof({alias}) IN ('text', 'blob'), octet_length({alias}), 0))");
        let lengths: Vec<usize> =
            self.session.texts(&select(&longest))?.concat().iter().map(|own| own.parse().unwrap_or(0)).collect();
        let row_bytes: usize = lengths.iter().map(|length| 32 + 2 * length).sum();
        // The database, the driver and the rows here each hold a long row several times over, and most of those as hex.
        let (widest, room) = (
            lengths.iter().max().copied().unwrap_or(0),
            if row_bytes > runtime.budget.per_piece { 8 * row_bytes } else { 0 },
        );
        runtime.make_room(room, || format!("a row of {}", mebibytes(row_bytes / 2)))?;
        runtime.budget.check_record(widest)?;
        let _permit = runtime.budget.acquire(room);
        let batch_rows = (runtime.budget.per_piece / row_bytes.max(1)).clamp(1, 1024);
        let mut session = self.session.clone();
        session.batch_size = Some(("adbc.sqlite.query.batch_rows", batch_rows.to_string()));
        let (sql, _memory) = (select(&tagged), runtime.scratch.charge(8 * batch_rows * row_bytes - room));
        let mut rows = MixedRows::new(runtime);
        for batch in session.batches(&sql, Ok)? {
            let batch = batch?;
            (0..batch.num_rows()).try_for_each(|row| rows.push(values(&batch, row)?.into_iter()))?;
        }
        Ok(Arc::new(rows.finish(schema.fields().iter().map(|field| field.name().clone()).enumerate())?))
    }
}

fn values(batch: &RecordBatch, row: usize) -> Result<Vec<Value<'_>>> {
    let cells = batch.columns().iter().map(|column| {
        // SQLite's text need not be UTF-8, so it is not taken as a string.
        let texts = column.as_string_opt::<i32>()?;
        let &[start, end] = texts.value_offsets().get(row..)?.first_chunk()?;
        untagged(texts.value_data().get(start as usize..end as usize)?)
    });
    cells.collect::<Option<_>>().ok_or_else(|| Error::input("its driver changed a value on the way"))
}

fn untagged(cell: &[u8]) -> Option<Value<'_>> {
    let (tag, bytes) = cell.split_first()?;
    Some(match (tag, str::from_utf8(bytes)) {
        (b'n', _) => Value::Null,
        (b'i', Ok(digits)) => Value::Number(Number::integer(digits.parse::<i64>().ok()?.into())),
        (b'r', Ok(digits)) => Value::Number(Number::Float(digits.parse().ok()?, FloatWidth::Double)),
        (b'b', Ok(digits)) => Value::Binary(BinaryFormat::Hex.decode(digits)?.into()),
        (b't', Ok(text)) => Value::Text(text.into()),
        (b't', Err(_)) => Value::Binary(bytes.into()),
        _ => return None,
    })
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
