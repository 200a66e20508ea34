//! Rows as CSV and as JSON Lines.

use std::fmt::Write as _;
use std::io::{self, Write};

use parquet::basic::Compression;

use super::format::{OutputFormat, TableFormat};
use super::postgres::ForPostgres;
use crate::cell::Cell;
use crate::value::{Column, Decimal, Type, Value};

impl TableFormat {
    pub fn is_json(&self) -> bool {
        self.format == OutputFormat::Json
    }

    pub(super) fn header_line(&self, columns: &[Column]) -> String {
        let mut line = String::new();
        if self.format == OutputFormat::Csv && self.header {
            self.push_csv(columns.iter().map(|column| Value::Text(column.name.as_str().into())), &mut line);
        }
        line
    }

    pub(super) fn push_line<'a>(&self, columns: &'a [Column], cells: impl Iterator<Item = Cell<'a>>, out: &mut String) {
        let values = columns.iter().zip(cells).map(|(Column { name, kind }, cell)| match cell.value(kind) {
            raw @ Value::Binary(_) if kind.is_text() => (name.as_str().into(), Value::Text(format!("{raw:#}").into())),
            value
                if self.is_for_postgres == Some(true)
                    && !value.is_null()
                    && matches!(kind, Type::Binary | Type::List(_)) =>
            {
                (name.as_str().into(), Value::Text(ForPostgres(&value).to_string().into()))
            }
            value => (name.as_str().into(), value),
        });
        if self.format == OutputFormat::Csv {
            return self.push_csv(values.map(|(_, value)| value), out);
        }
        let _ = Value::Struct(values.collect()).write_json(out);
        out.push('\n');
    }

    /// Writes one line of CSV. The `csv` crate cannot quote one empty field and not another, which is what tells `''`
    /// from NULL.
    fn push_csv<'a>(&self, values: impl Iterator<Item = Value<'a>>, out: &mut String) {
        let separator = self.separator.chars().next().unwrap_or(',');
        for (index, value) in values.enumerate() {
            out.push_str(if index > 0 { &self.separator } else { "" });
            if value.is_null() {
                out.push_str(&self.null_value);
                continue;
            }
            let start = out.len();
            if self.escape_formulas && value.as_text().is_some_and(is_formula) {
                out.push('\'');
            }
            let _ = write!(out, "{value}");
            let field = &out[start..];
            if field.trim_ascii().is_empty()
                || field == self.null_value
// To `COPY`, a line of this alone ends the rows.
|| field == r"\."
                || field.contains([self.quote, '"', '\n', '\r', ',', ';', '\t', separator])
            {
                self.push_quoted(&out.split_off(start), out);
            }
        }
        out.push('\n');
    }

    fn push_quoted(&self, field: &str, out: &mut String) {
        let (escape, mut done) = (self.escape.unwrap_or(self.quote), 0);
        out.push(self.quote);
        for (at, _) in field.match_indices([self.quote, escape]) {
            out.push_str(&field[done..at]);
            out.push(escape);
            done = at;
        }
        out.push_str(&field[done..]);
        out.push(self.quote);
    }

    /// Compresses text as a gzip member or a zstd frame of its own, so that threads can compress at the same time.
    pub(super) fn compress(&self, text: String) -> io::Result<Vec<u8>> {
        match self.compression {
            Compression::GZIP(_) => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(text.as_bytes())?;
                encoder.finish()
            }
            Compression::ZSTD(_) => zstd::bulk::compress(text.as_bytes(), 1),
            _ => Ok(text.into_bytes()),
        }
    }
}

/// A field of a CSV report, as it was before it got its `'`.
pub(crate) fn without_formula_escape(field: &str) -> &str {
    field.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(field)
}

/// One that has a `'` already gets another, or it would look like the formula that was given one.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(['=', '+', '-', '@']) && Decimal::parse(text).is_none())
}
