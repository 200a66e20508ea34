//! Delimited text, read as untyped columns. An unquoted field may spell NULL; a quoted one is text.

mod columns;
mod cut;
mod fast;
mod fields;
mod header;
mod pre_encoded;
mod record;
mod row_format;
mod syntax;

use std::sync::Arc;

use self::row_format::RowFormat;
use super::dialect::Dialect;
use super::options::{Format, ReadOptions};
use super::part::{
    Cutter, Decoded, EachBatch, Part, Piece, Request, Size, batch_rows, changed_while_read, wrong_piece,
};
use super::text::{Text, TextSource};
use crate::error::Result;
use crate::input::storage::blob::Blob;
use crate::runtime::Runtime;
use crate::value::Column;

pub(in crate::input) struct CsvPart {
    source: TextSource,
    row_format: RowFormat,
    columns: Arc<Vec<Column>>,
    quotes_everything: bool,
    /// The values of `nullValue`, if it quotes everything and so may have quoted those.
    doubted: Vec<String>,
}

impl CsvPart {
    /// `None` if the file has no line that could be a header. `share` may swap the columns for an equal list.
    pub fn open(
        blob: Option<Blob>,
        mut text: Text,
        format: Format,
        keys: &[String],
        options: &ReadOptions,
        notes: &mut Vec<String>,
        share: &mut dyn FnMut(Vec<Column>) -> Arc<Vec<Column>>,
    ) -> Result<Option<Self>> {
        let Some(found) = header::find(&mut text, format, keys, options, notes)? else { return Ok(None) };
        let row_format = RowFormat {
            syntax: found.syntax,
            width: found.width,
            named: found.columns.len(),
            is_raw: options.dialect.is_some_and(Dialect::is_mysql) && !text.is_transcoded,
        };
        let mut source = TextSource::new(blob, text, &found.head, found.whole);
        source.preamble = found.preamble;
        let quotes_everything = found.is_all_quoted;
        let doubted = if quotes_everything { options.null_values.clone() } else { Vec::new() };
        Ok(Some(Self { source, row_format, columns: share(found.columns), quotes_everything, doubted }))
    }

    pub fn separator(&self) -> String {
        String::from_utf8_lossy(&self.row_format.syntax.separator).into()
    }
}

impl Part for CsvPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn can_pre_encode(&self) -> bool {
        true
    }

    fn quotes_everything(&self) -> bool {
        self.quotes_everything
    }

    fn size(&self) -> Option<Size> {
        self.source.size()
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        self.source.cutter(&self.row_format.syntax, runtime)
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        let Piece::Text { bytes, line, .. } = piece else { return Err(wrong_piece()) };
        let empty = (request.doubts_empty_strings && self.quotes_everything).then_some(&b""[..]);
        let doubted: Vec<&[u8]> = self.doubted.iter().map(String::as_bytes).chain(empty).collect();
        let at_once = batch_rows((request.columns.len() + request.pre_encoded.len()) * 32, &runtime.budget).min(1024);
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
                    batch.columns.push(fields.pre_encode(rows[0]..rows[0] + rows.len(), request.pre_encoded));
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
