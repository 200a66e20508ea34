//! Splits a piece into rows: with the SIMD tokenizer if the text is regular, and else record by record.

use super::fast;
use super::fields::{BEFORE_START, Quoting, SplitText};
use super::record::Record;
use super::syntax::{Syntax, mark_if_raw};
use crate::cell::DOUBT_MARK;
use crate::error::Result;
use crate::input::format::options::{LineEnd, Mode};
use crate::input::format::part::{Decoded, Irregular};
use crate::input::format::text::{check_utf8, error_at};
use crate::wording::counted;

/// All that is needed to split any piece of one file.
#[derive(Clone, PartialEq)]
pub(super) struct RowFormat {
    pub syntax: Syntax,
    /// The fields in a row.
    pub width: usize,
    /// The fields that have a column. The others, left by trailing separators, must be empty.
    pub named: usize,
    /// Cells may hold bytes that are not UTF-8.
    pub is_raw: bool,
}

type EachFields<'a> = &'a mut dyn FnMut(SplitText) -> Result<()>;

impl RowFormat {
    /// Splits a piece, and passes its fields to `each`. In a record whose fields are all quoted, the `doubted` texts
    /// may stand for NULL.
    pub fn split(&self, bytes: Vec<u8>, line: u64, doubted: &[&[u8]], each: EachFields) -> Result<Decoded> {
        if !self.is_raw {
            check_utf8(&bytes, line, self.syntax.dialect_hint())?;
        }
        match fast::split(&bytes, &self.syntax, self.width).filter(|split| self.can_take(split.quoting, doubted)) {
            Some(split) => {
                let is_utf8 = !self.is_raw || simdutf8::basic::from_utf8(&bytes).is_ok();
                let mut fields = SplitText::new(bytes, split.ends, self.width, split.quoting);
                fields.is_verbatim = true;
                let doubtful = fields.classify(&self.syntax, doubted, is_utf8);
                let (irregular, row_offsets) = (Irregular { doubtful, ..Irregular::default() }, fields.row_offsets());
                each(fields).map(|()| Decoded { irregular, row_offsets })
            }
            None => self
                .split_with_care(&bytes, line, doubted, each)
                .map(|irregular| Decoded { irregular, row_offsets: None }),
        }
    }

    /// Whether the SIMD tokenizer's result can be used. It cannot if a text that may mean NULL in quotes has a quote,
    /// since `SplitText` looks for those texts before it undoubles quotes.
    fn can_take(&self, quoting: Quoting, doubted: &[&[u8]]) -> bool {
        let markers = self.syntax.null_markers.iter().filter(|_| self.syntax.has_quoted_nulls).map(Vec::as_slice);
        let mut texts = doubted.iter().copied().chain(markers);
        self.named == self.width
            && !matches!(quoting, Quoting::Doubled(quote) if texts.any(|text| text.contains(&quote)))
    }

    /// Rewrites the records in the plain form that `SplitText` reads, with every cell but a NULL in quotes.
    pub fn split_with_care(&self, bytes: &[u8], line: u64, doubted: &[&[u8]], each: EachFields) -> Result<Irregular> {
        let (mut plain, mut ends, mut irregular) =
            (Vec::with_capacity(bytes.len() + bytes.len() / 2), vec![BEFORE_START], Irregular::default());
        let fields = |plain, ends| SplitText::new(plain, ends, self.named, Quoting::Plain(b'"'));
        let (mut record, mut position) = (Record::default(), 0);
        while position < bytes.len() {
            let start = position;
            position = record.read(bytes, start, &self.syntax, self.width);
            if let Some((at, fault)) = record.refusal(&self.syntax) {
                return Err(error_at(bytes, line, at, fault.advice(&self.syntax)));
            }
            if !self.admit(&record, &mut irregular).map_err(|advice| error_at(bytes, line, start, advice))? {
                continue;
            }
            let doubted = if !doubted.is_empty() && record.is_all_quoted(self.named) { doubted } else { &[] };
            for index in 0..self.named {
                if let Some(cell) = record.cell(index) {
                    plain.push(b'"');
                    if doubted.contains(&cell) {
                        plain.push(DOUBT_MARK);
                        plain.extend_from_slice(cell);
                        irregular.doubtful += 1;
                    } else {
                        self.push_text(cell, &mut plain);
                    }
                    plain.push(b'"');
                }
                ends.push(plain.len() as u32);
                plain.push(b',');
            }
            // Padding short rows can make any number of fields from few bytes, so they are passed on before they
            // outgrow the piece.
            if ends.len() > bytes.len() + 2 {
                each(fields(std::mem::take(&mut plain), std::mem::replace(&mut ends, vec![BEFORE_START])))?;
            }
        }
        each(fields(plain, ends)).map(|()| irregular)
    }

    /// Appends the text of a record's cell.
    pub fn push_text(&self, cell: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(cell);
        if self.is_raw || self.syntax.escape.is_some() {
            mark_if_raw(out, start);
        }
    }

    /// Whether to keep a record as a row. An irregular one is counted, or refused with advice.
    fn admit(&self, record: &Record, irregular: &mut Irregular) -> std::result::Result<bool, String> {
        let skips_empty = self.width > 1 && self.syntax.dialect.is_none();
        let (count, is_row) = match self.syntax.mode {
            _ if record.is_comment => (Some(&mut irregular.comments), false),
            _ if skips_empty && record.is_blank() => (None, false),
            _ if skips_empty && !self.syntax.keeps_empty_rows && record.is_separators_only() => {
                (Some(&mut irregular.separators_only), false)
            }
            _ if record.count == self.width => (None, true),
            Mode::FailFast => return Err(self.misfit(record.count)),
            Mode::DropMalformed => (Some(&mut irregular.dropped), false),
            Mode::Permissive => (Some(&mut irregular.repaired), true),
        };
        count.into_iter().for_each(|count| *count += 1);
        match record.fields().skip(self.named).position(|field| !field.is_empty()).filter(|_| is_row) {
            Some(index) => {
                Err(format!("field {} has a value but no name; name it in the header", self.named + index + 1))
            }
            None => Ok(is_row),
        }
    }

    fn misfit(&self, count: usize) -> String {
        let options = match (self.syntax.dialect, self.syntax.line_end) {
            (None, _) => "sep, quote, escape and skipRows",
            (_, LineEnd::Any) => "dialect, sep, quote and escape",
            _ => "dialect, sep, quote, escape and lineSep",
        };
        format!(
            "{} where {} are expected; check the options {options}, or go on with mode=PERMISSIVE or mode=DROPMALFORMED{}",
            counted(count as u64, "field"),
            self.width,
            self.syntax.dialect_hint()
        )
    }
}
