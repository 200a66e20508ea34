//! The punctuation of a delimited file, and what its fields stand for.

use crate::cell::RAW_MARK;
use crate::input::format::dialect::{DIALECT_HINT, Dialect};
use crate::input::format::options::{LineEnd, Mode, ReadOptions};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Syntax {
    pub separator: Vec<u8>,
    pub quote: Option<u8>,
    /// Escapes a quote or itself inside quotes. Doubled quotes work too.
    pub quote_escape: Option<u8>,
    /// Takes the place of `quote_escape` in a database's own format.
    pub escape: Option<Escape>,
    pub comment: Option<u8>,
    pub line_end: LineEnd,
    pub trim_leading: bool,
    pub trim_trailing: bool,
    pub mode: Mode,
    pub dialect: Option<Dialect>,
    /// The unquoted fields that mean NULL, as they stand in the file. The empty field is covered by `empty_is_null`.
    pub null_markers: Vec<Vec<u8>>,
    pub empty_is_null: bool,
    /// The markers mean NULL in quotes too.
    pub has_quoted_nulls: bool,
    /// A line of separators alone is a row.
    pub keeps_empty_rows: bool,
}

/// A byte that makes the next byte plain data, inside quotes or not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Escape {
    pub byte: u8,
    dialect: Dialect,
}

impl Syntax {
    pub fn new(separator: &str, options: &ReadOptions) -> Self {
        let &ReadOptions { quote, escape, comment, line_end, trim_leading, trim_trailing, mode, dialect, .. } = options;
        let mut null_markers: Vec<Vec<u8>> = options.null_values.iter().map(|text| text.as_bytes().into()).collect();
        match dialect {
            None => null_markers.push(Vec::new()),
            Some(dialect) if null_markers.is_empty() => null_markers.push(dialect.null_marker(escape)),
            Some(_) => {}
        }
        let empty_is_null = null_markers.iter().any(Vec::is_empty);
        null_markers.retain(|marker| !marker.is_empty());
        let own_format = dialect.filter(|&dialect| dialect != Dialect::PostgresCsv);
        Self {
            separator: separator.into(),
            quote,
            quote_escape: escape.filter(|_| own_format.is_none()),
            escape: escape.zip(own_format).map(|(byte, dialect)| Escape { byte, dialect }),
            comment,
            line_end: if dialect.is_some_and(Dialect::is_mysql) {
                line_end.unwrap_or(LineEnd::Lf)
            } else {
                LineEnd::Any
            },
            trim_leading,
            trim_trailing,
            mode,
            dialect,
            null_markers,
            empty_is_null,
            has_quoted_nulls: options.has_quoted_nulls && dialect.is_none(),
            keeps_empty_rows: options.keeps_empty_rows || dialect.is_some(),
        }
    }

    /// Whether an unquoted field, still escaped, is NULL.
    pub fn is_null(&self, field: &[u8]) -> bool {
        if field.is_empty() { self.empty_is_null } else { self.null_markers.iter().any(|marker| marker == field) }
    }

    /// Whether the text of a quoted field is NULL.
    pub fn is_quoted_null(&self, text: &[u8]) -> bool {
        self.has_quoted_nulls && !text.is_empty() && self.is_null(text)
    }

    /// The length of the line end that `bytes` start with, or 0.
    pub fn line_end_length(&self, bytes: &[u8]) -> usize {
        match (self.line_end, bytes) {
            (LineEnd::Any | LineEnd::CrLf, [b'\r', b'\n', ..]) => 2,
            (LineEnd::Any | LineEnd::Lf, [b'\n', ..]) | (LineEnd::Any | LineEnd::Cr, [b'\r', ..]) => 1,
            _ => 0,
        }
    }

    /// Whether byte `at` is escaped, in text that starts where a record does.
    pub fn is_escaped(&self, bytes: &[u8], at: usize) -> bool {
        let run = |escape: Escape| bytes[..at].iter().rev().take_while(|&&byte| byte == escape.byte).count();
        self.escape.is_some_and(|escape| run(escape) % 2 == 1)
    }

    /// Finds the first line that holds only `\.`, which ends the rows in `pg_dump`'s data.
    pub fn closing_line(&self, bytes: &[u8]) -> Option<usize> {
        if self.dialect != Some(Dialect::PostgresText) {
            return None;
        }
        let starts_line =
            |at: usize| at == 0 || (matches!(bytes[at - 1], b'\n' | b'\r') && !self.is_escaped(bytes, at - 1));
        memchr::memmem::find_iter(bytes, br"\.")
            .find(|&at| matches!(bytes.get(at + 2), None | Some(b'\n' | b'\r')) && starts_line(at))
    }

    pub fn dialect_hint(&self) -> &'static str {
        if self.dialect.is_none() { DIALECT_HINT } else { "" }
    }
}

/// Appends the text of a field. It is given without its quotes; if it had some, `quote` is doubled inside.
pub(super) fn unescape(mut field: &[u8], escape: Option<Escape>, quote: Option<u8>, out: &mut Vec<u8>) {
    let escape_byte = escape.map(|escape| escape.byte);
    if let Some((one, other)) = escape_byte.or(quote).zip(quote.or(escape_byte)) {
        while let Some(at) = memchr::memchr2(one, other, field) {
            let after = &field[at + 1..];
            let (byte, length) = match escape.filter(|escape| escape.byte == field[at]) {
                Some(escape) => escape.dialect.escaped_byte(after).unwrap_or((escape.byte, 0)),
                None => (field[at], after.len().min(1)),
            };
            out.extend_from_slice(&field[..at]);
            out.push(byte);
            field = &after[length..];
        }
    }
    out.extend_from_slice(field);
}

/// Puts `RAW_MARK` before `out[start..]` if that is not UTF-8.
pub(super) fn mark_if_raw(out: &mut Vec<u8>, start: usize) {
    if simdutf8::basic::from_utf8(&out[start..]).is_err() {
        out.insert(start, RAW_MARK);
    }
}
