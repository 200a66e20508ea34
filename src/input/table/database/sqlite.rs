//! SQLite, in which each cell has its own type.
//!
//! The driver gives a column one type, and rounds or prints the other cells to fit. So each cell is selected as text
//! that starts with a letter for its type.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::session::Session;
use super::{Database, TableName, identifier};
use crate::error::{Error, Result};

use crate::input::format::{MixedRows, Part};
use crate::runtime::Runtime;
use crate::value::{BinaryFormat, FloatWidth, Number, Value};
use crate::wording::{mebibytes, quoted};

pub(super) struct Sqlite(pub Session);

/// A URI that opens the file for reading alone, and creates none.
pub(super) fn read_only_uri(file: &Path) -> Result<String> {
    match file.metadata() {
        Ok(metadata) if metadata.is_file() => {
            Ok(format!("file:{}?mode=ro", percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)))
        }
        Ok(_) => Err(Error::input("cannot open it: it is not a file")),
        Err(cause) => Err(Error::input(format!("cannot open it: {cause}")).caused_by(cause)),
    }
}

impl Sqlite {
    /// A table's own name. It may be given just so, or in double quotes.
    fn resolve(&self, table: &str) -> Result<String> {
        let unquoted =
            table.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map(|name| name.replace("\"\"", "\""));
        for name in [Some(table), unquoted.as_deref(), table.strip_prefix("main.")].into_iter().flatten() {
            let sql = format!(
                "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name = {} COLLATE NOCASE",
                literal(name)
            );
            if let Some(found) = self.0.texts(&sql)?.concat().pop() {
                return Ok(found);
            }
        }
        Err(Error::usage(format!("it has no table {}", quoted(table))))
    }
}

impl Database for Sqlite {
    fn tables(&self, schema: Option<&str>) -> Result<Vec<TableName>> {
        if let Some(schema) = schema.filter(|schema| *schema != "main") {
            return Err(Error::usage(format!("it has no schema {}", quoted(schema))));
        }
        // The tables behind a virtual one depend on the order in which its rows came.
        let sql = r"SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual', 'view')
            AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY 1";
        Ok(self.0.texts(sql)?.concat().into_iter().map(|name| TableName { option: name.clone(), name }).collect())
    }

    fn primary_key(&self, table: &str) -> Result<Vec<String>> {
        let table = literal(&self.resolve(table)?);
        Ok(self.0.texts(&format!("SELECT name FROM pragma_table_info({table}) WHERE pk > 0 ORDER BY pk"))?.concat())
    }

    fn select(&self, table: &str) -> Result<String> {
        let name = self.resolve(table)?;
        let made_by =
            self.0.texts(&format!("SELECT sql FROM sqlite_master WHERE name = {}", literal(&name)))?.concat().concat();
        let made_by = made_by.to_lowercase().replace(char::is_whitespace, "");
        let has_no_content =
            ["''", "\"\"", ",", ")"].iter().any(|nothing| made_by.contains(&format!("content={nothing}")));
        if made_by.starts_with("createvirtualtable") && made_by.contains("usingfts") && has_no_content {
            return Err(Error::input(format!(
                "{} is a full-text index without content, whose cells all read as NULL",
                quoted(&name)
            )));
        }
        Ok(format!("SELECT * FROM {}", identifier(&name)))
    }

    fn part(mut self: Box<Self>, query: &str, runtime: &Runtime) -> Result<Arc<dyn Part>> {
        let schema = self.0.schema(&format!("SELECT * FROM ({query}) LIMIT 0"))?;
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
            self.0.texts(&select(&longest))?.concat().iter().map(|own| own.parse().unwrap_or(0)).collect();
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
        self.0.batch_size = Some(("adbc.sqlite.query.batch_rows", batch_rows.to_string()));
        let (sql, _memory) = (select(&tagged), runtime.scratch.charge(8 * batch_rows * row_bytes - room));
        let mut rows = MixedRows::new(runtime);
        for batch in self.0.batches(&sql, Ok)? {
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
