//! Delimited text, read as untyped columns in which an empty field is NULL and `""` is the empty string.

mod columns;
mod fast;
mod fields;
mod header;
mod packed;
mod record;

use std::sync::Arc;

use self::fields::{BEFORE_START, Fields, Quoting};
use self::record::{Record, Syntax};
use super::blob::Blob;
use super::options::{Format, Mode, ReadOptions};
use super::part::{
    Cutter, Decoded, EachBatch, Irregular, Part, Piece, Request, Size, batch_rows, changed_while_read, wrong_piece,
};
use super::text::{Boundaries, Text, TextSource, check_utf8, error_at};
use crate::error::Result;
use crate::runtime::Runtime;
use crate::value::Column;

pub(super) struct CsvPart {
    source: TextSource,
    layout: Layout,
    columns: Arc<Vec<Column>>,
}

/// All that is needed to split a piece into rows.
#[derive(Clone)]
struct Layout {
    syntax: Syntax,
    /// The fields in a row.
    width: usize,
    /// The fields that have a column. The others, left by trailing separators, must be empty.
    named: usize,
    null_value: Option<String>,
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
        let mut source = TextSource::new(blob, text, options.encoding, &found.head, found.whole);
        source.preamble = found.preamble;
        let layout = Layout {
            syntax: found.syntax,
            width: found.width,
            named: found.columns.len(),
            null_value: options.null_value.clone(),
        };
        Ok(Some(Self { source, layout, columns: share(found.columns) }))
    }

    pub fn separator(&self) -> String {
        String::from_utf8_lossy(&self.layout.syntax.separator).into()
    }
}

impl Part for CsvPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn can_pack(&self) -> bool {
        true
    }

    fn size(&self) -> Option<Size> {
        self.source.size()
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        self.source.cutter(&self.layout.syntax, runtime)
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        let Piece::Text { bytes, line, .. } = piece else { return Err(wrong_piece()) };
        let null_value = self.layout.null_value.as_deref().filter(|text| !text.is_empty()).map(str::as_bytes);
        let at_once = batch_rows((request.columns.len() + request.packed.len()) * 32, &runtime.budget).min(1024);
        let mut seen = 0;
        let decoded = self.layout.split(bytes, line, &mut |fields| {
            let first = seen;
            seen += fields.rows();
            let rows: Vec<usize> = match request.rows {
                Some(wanted) if wanted.len() < seen => return Err(changed_while_read()),
                Some(wanted) => wanted.slice(first, fields.rows()).set_indices().collect(),
                None => (0..fields.rows()).collect(),
            };
            for rows in rows.chunks(at_once) {
                let mut batch = fields.batch(rows, request.columns, null_value);
                if !request.packed.is_empty() {
                    match fields.pack(rows[0]..rows[0] + rows.len(), request.packed, null_value) {
                        Some(packed) => batch.columns.push(packed),
                        None => batch.columns.extend(fields.batch(rows, request.packed, null_value).columns),
                    }
                }
                each(batch)?;
            }
            Ok(())
        })?;
        if request.rows.is_some_and(|wanted| wanted.len() != seen) { Err(changed_while_read()) } else { Ok(decoded) }
    }
}

type EachFields<'a> = &'a mut dyn FnMut(Fields) -> Result<()>;

impl Layout {
    fn split(&self, bytes: Vec<u8>, line: u64, each: EachFields) -> Result<Decoded> {
        check_utf8(&bytes, line)?;
        match fast::split(&bytes, &self.syntax, self.width).filter(|split| self.can_take(split.quoting)) {
            Some(split) => {
                let fields = Fields::new(bytes, split.ends, self.width, split.quoting);
                let stretches = fields.stretches();
                each(fields).map(|()| Decoded { stretches, ..Decoded::default() })
            }
            None => self.split_with_care(&bytes, line, each).map(|irregular| Decoded { irregular, stretches: None }),
        }
    }

    /// Whether a quick split will do. `Fields` looks for the spelling of NULL before it undoubles quotes.
    fn can_take(&self, quoting: Quoting) -> bool {
        let null_value = self.null_value.as_deref().unwrap_or_default().as_bytes();
        self.named == self.width && !matches!(quoting, Quoting::Doubled(quote) if null_value.contains(&quote))
    }

    /// Rewrites the records in the plain form that `Fields` reads, with every field but a NULL in quotes.
    fn split_with_care(&self, bytes: &[u8], line: u64, each: EachFields) -> Result<Irregular> {
        let (mut plain, mut ends, mut irregular) =
            (Vec::with_capacity(bytes.len() + bytes.len() / 2), vec![BEFORE_START], Irregular::default());
        let fields = |plain, ends| Fields::new(plain, ends, self.named, Quoting::Plain(b'"'));
        let (mut record, mut position) = (Record::default(), 0);
        while position < bytes.len() {
            let start = position;
            position = record.read(bytes, start, &self.syntax, self.width);
            let fault = record
                .fault
                .map(|(at, fault)| (at, fault.advice(&self.syntax)))
                .or_else(|| Some((start, self.misfit(&record)?)));
            if record.is_comment {
                irregular.comments += 1;
            } else if record.is_blank() && self.width > 1 {
            } else if record.is_separators_only() && self.width > 1 {
                irregular.separators_only += 1;
            } else {
                match (fault, self.syntax.mode) {
                    (Some((at, advice)), mode) if mode == Mode::FailFast || record.is_unclosed() => {
                        return Err(error_at(bytes, line, at, advice));
                    }
                    (Some(_), Mode::DropMalformed) => {
                        irregular.dropped += 1;
                        continue;
                    }
                    (fault, _) => irregular.repaired += u64::from(fault.is_some()),
                }
                for index in 0..self.named {
                    if let Some(field) = record.field(index) {
                        plain.push(b'"');
                        plain.extend_from_slice(field);
                        plain.push(b'"');
                    }
                    ends.push(plain.len() as u32);
                    plain.push(b',');
                }
                // Only the padding of short rows makes more fields than bytes, and it has no bound.
                if ends.len() > bytes.len() + 2 {
                    each(fields(std::mem::take(&mut plain), std::mem::replace(&mut ends, vec![BEFORE_START])))?;
                }
            }
        }
        each(fields(plain, ends)).map(|()| irregular)
    }

    fn misfit(&self, record: &Record) -> Option<String> {
        if record.count != self.width {
            return Some(format!(
                "{} where {} are expected; check the options sep, quote, escape and skipRows, or go on with mode=PERMISSIVE or mode=DROPMALFORMED",
                crate::wording::counted(record.count as u64, "field"),
                self.width
            ));
        }
        let filled =
            (self.named..self.width).find(|&index| record.field(index).is_some_and(|field| !field.is_empty()))?;
        Some(format!("field {} has a value but no name; name it in the header", filled + 1))
    }
}

impl Boundaries for &Syntax {
    const HINT: &'static str = ". If a quote there is not closed, mend it or set the option escape";

    fn last_end(&mut self, bytes: &[u8], line: u64, last: bool) -> Result<usize> {
        if last {
            return Ok(bytes.len());
        }
        // A carriage return at the very end may be half of a line end.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        if let Some(end) = fast::last_end(bytes, self) {
            return Ok(end);
        }
        let (mut record, mut end) = (Record::default(), 0);
        loop {
            let next = record.read(bytes, end, self, 0);
            match record.fault {
                Some((at, fault))
                    if end == 0 && self.mode == Mode::FailFast && !record.is_unclosed() && at + 64 < bytes.len() =>
                {
                    return Err(error_at(bytes, line, at, fault.advice(self)));
                }
                _ if record.has_line_end => end = next,
                _ => return Ok(end),
            }
        }
    }
}

#[cfg(test)]
mod tests;
