//! Delimited text, read as untyped columns. An unquoted field may spell NULL; a quoted one is text.

mod columns;
mod cut;
mod fast;
mod fields;
mod header;
mod lines;
mod pre_encoded;
mod record;
mod row_format;
mod syntax;

use std::sync::Arc;

use super::dialect::Dialect;
use super::part::{Cutter, Decoded, EachBatch, LineFormat, Part, Piece, Request, Size, batch_rows, wrong_piece};
use super::reader::{Format, Open, OpenText, Opening, TextFile};
use super::text::TextSource;
use crate::error::Result;
use crate::exception::{Exception, ExceptionKind};
use crate::input::storage::changed_while_read;
use crate::runtime::Runtime;
use crate::value::Column;
use lines::CsvLines;
use record::Record;
use row_format::RowFormat;

pub(super) const CSV: Format = Format {
    name: "csv",
    extensions: &["csv"],
    recognises: |_| false,
    open: delimited(|file, opening| CsvPart::open(file, false, opening)),
};

pub(super) const TSV: Format =
    Format { extensions: &["tsv", "tab"], open: delimited(|file, opening| CsvPart::open(file, true, opening)), ..CSV };

const fn delimited(open: OpenText) -> Open {
    Open::Text { open, is_read_twice: false, is_delimited: true }
}

struct CsvPart {
    source: TextSource,
    row_format: RowFormat,
    columns: Arc<Vec<Column>>,
    has_quoted_header: bool,
    quotes_everything: bool,
    /// The values of `nullValue`, if the file quotes every field. A quoted one may then mean NULL too.
    doubted: Vec<String>,
}

impl CsvPart {
    /// `None` if the file has no line that could be a header.
    fn open(file: TextFile, is_tsv: bool, opening: &mut Opening) -> Result<Option<Arc<dyn Part>>> {
        let (TextFile { blob, mut text, .. }, options) = (file, opening.options);
        let Some(found) = header::find(&mut text, is_tsv, opening.keys, options, opening.remarks)? else {
            return Ok(None);
        };

        let row_format = RowFormat {
            syntax: found.syntax,
            width: found.width,
            named: found.columns.len(),
            is_raw: options.dialect.is_some_and(Dialect::is_mysql) && !text.is_transcoded,
        };
        if text.has_mark && !text.is_transcoded && options.dialect.is_some() && !options.header && !options.expects_mark
        {
            let detail = "a byte order mark, or the start of the first cell, unless the option encoding is utf-8-sig";
            opening.remarks.except(Exception::new(ExceptionKind::Ambiguous, 1, "cell", detail));
        }
        let can_be_surveyed = blob.is_some();
        let mut source = TextSource::new(blob, text, &found.head, found.whole);
        source.preamble = found.preamble;
        let quotes_everything =
            found.is_all_quoted && can_be_surveyed && !has_bare_empty(&source, &row_format, opening.runtime)?;
        let doubted = if quotes_everything { options.null_values.clone() } else { Vec::new() };
        let columns = opening.shared.columns(found.columns);
        Ok(Some(Arc::new(Self {
            source,
            row_format,
            columns,
            has_quoted_header: found.is_all_quoted,
            quotes_everything,
            doubted,
        })))
    }

    /// The quoted texts that may mean NULL.
    fn doubted(&self, request: Request) -> Vec<&[u8]> {
        let empty = (request.doubts_empty_strings && self.quotes_everything).then_some(&b""[..]);
        self.doubted.iter().map(String::as_bytes).chain(empty).collect()
    }
}

/// Whether some field of the file is empty without quotes. Its writer then tells NULL from the empty string.
fn has_bare_empty(source: &TextSource, format: &RowFormat, runtime: &Runtime) -> Result<bool> {
    let (mut cutter, mut record, syntax) = (source.cutter(&format.syntax, runtime)?, Record::default(), &format.syntax);
    let separator = &syntax.separator[..];
    let signs =
        [[separator, separator], [separator, b"\n"], [separator, b"\r"], [b"\n", separator], [b"\r", separator]];
    let signs = signs.map(|sign| sign.concat());
    while let Some(claim) = cutter.next(runtime.budget.per_piece)? {
        let (Piece::Text { bytes, .. }, _permit) = claim.into_piece()? else { return Err(wrong_piece()) };
        runtime.progress.check()?;
        let may_have_one = format.named == 1
            || bytes.starts_with(separator)
            || bytes.ends_with(separator)
            || signs.iter().any(|sign| memchr::memmem::find(&bytes, sign).is_some());
        let mut at = 0;
        while may_have_one && at < bytes.len() {
            at = record.read(&bytes, at, syntax, format.named);
            if record.has_bare_empty(format.named)
                && (format.named == 1 || !record.is_blank() && !record.is_separators_only())
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

impl Part for CsvPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn is_read_by_range(&self) -> bool {
        self.source.is_read_by_range()
    }

    fn can_pre_encode(&self) -> bool {
        true
    }

    fn line_format(&self, request: Request) -> Option<Box<dyn LineFormat>> {
        let lines = CsvLines { row_format: self.row_format.clone(), columns: request.pre_encoded.to_vec() };
        self.doubted(request).is_empty().then(|| Box::new(lines) as _)
    }

    fn quotes_everything(&self) -> bool {
        self.quotes_everything
    }

    fn has_quoted_header(&self) -> bool {
        self.has_quoted_header
    }

    fn separator(&self) -> Option<String> {
        Some(String::from_utf8_lossy(&self.row_format.syntax.separator).into())
    }

    fn size(&self) -> Option<Size> {
        self.source.size()
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        self.source.cutter(&self.row_format.syntax, runtime)
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        let Piece::Text { bytes, line, .. } = piece else { return Err(wrong_piece()) };
        if bytes.is_empty() {
            return Ok(Decoded::default());
        }
        let doubted = self.doubted(request);
        let row_bytes = (request.columns.len() + request.pre_encoded.len()) * 16;
        let at_once = batch_rows(row_bytes, request.columns.len(), &runtime.budget).min(1024);
        let mut seen = 0;
        let decoded = self.row_format.split(bytes, line, &doubted, &mut |fields| {
            let first = seen;
            seen += fields.rows();
            let rows: Vec<usize> = match request.rows {
                Some(wanted) if wanted.len() < seen => return Err(changed_while_read()),
                Some(wanted) => wanted.slice(first, fields.rows()).set_indices().collect(),
                None => (0..fields.rows()).collect(),
            };
            for rows in rows.chunks(at_once) {
                let mut batch = fields.batch(rows, request.columns);
                if !request.pre_encoded.is_empty() {
                    let rows = rows[0]..rows[0] + rows.len();
                    batch.columns.push(match request.as_lines && fields.is_verbatim {
                        true => fields.lines(rows),
                        false => fields.pre_encode(rows, request.pre_encoded),
                    });
                }
                each(batch)?;
            }
            Ok(())
        })?;
        if request.rows.is_some_and(|wanted| wanted.len() != seen) { Err(changed_while_read()) } else { Ok(decoded) }
    }
}

#[cfg(test)]
mod tests;
