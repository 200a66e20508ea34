//! From the fields of a piece straight to encoded rows, for columns that are wanted only for their digest.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray};
use arrow::buffer::OffsetBuffer;

use super::fields::{Kind, Quoting, SplitText};
use crate::cell::{BLOCK, Cell, push_bytes, push_null, push_with, short_header};
use crate::input::format::text::PADDING;

impl SplitText {
    /// Encodes these columns of some rows as one binary column, for
    /// [`Request::pre_encoded`](crate::input::format::part::Request::pre_encoded).
    pub fn pre_encode(&self, rows: Range<usize>, columns: &[usize]) -> ArrayRef {
        let (start, end) = (self.start_of(rows.start), self.start_of(rows.end));
        let neighbours: Vec<_> = columns.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect();
        let out = Vec::with_capacity(end - start + rows.len() * BLOCK);
        let mut encoder = RowEncoder { fields: self, columns, headers: headers(self.empty_is_null), out };
        let quote_from = |start: usize| {
            self.quote().and_then(|quote| memchr::memchr(quote, &self.text[start..end])).map_or(end, |at| start + at)
        };

        let (mut offsets, mut next_quote) = (Vec::with_capacity(rows.len() + 1), quote_from(start));
        offsets.push(0);
        for row in rows {
            let (before, row_end) = (encoder.out.len(), self.start_of(row + 1));
            if next_quote < row_end || !neighbours.iter().all(|run| encoder.copy_neighbours(row, run.clone())) {
                encoder.out.truncate(before);
                encoder.build_row(row);
                next_quote = if next_quote < row_end { quote_from(row_end) } else { next_quote };
            }
            let padded = encoder.out.len().next_multiple_of(BLOCK);
            encoder.out.extend_from_slice(&[0; BLOCK]);
            encoder.out.truncate(padded);
            offsets.push(padded as i32);
        }
        Arc::new(BinaryArray::new(OffsetBuffer::new(offsets.into()), encoder.out.into(), None))
    }
}

/// Stands for the header of a field that needs a closer look.
const UNUSUAL: u8 = u8::MAX;

/// A table of cell headers, indexed by an unquoted field's length plus one.
fn headers(empty_is_null: bool) -> [u8; 256] {
    std::array::from_fn(|step| match step.checked_sub(1) {
        Some(0) if empty_is_null => Cell::NULL.0[0],
        length => length.and_then(short_header).unwrap_or(UNUSUAL),
    })
}

struct RowEncoder<'a> {
    fields: &'a SplitText,
    columns: &'a [usize],
    headers: [u8; 256],
    out: Vec<u8>,
}

impl RowEncoder<'_> {
    /// Encodes columns that lie side by side in a row without quotes. Returns false if some field is unusual.
    #[inline(always)]
    fn copy_neighbours(&mut self, row: usize, mut run: Range<usize>) -> bool {
        let first = row * self.fields.width;
        while let Some(kinds) = self.fields.kinds.get(first + run.start..first + run.end)
            && let Some(plain) = kinds.iter().position(|&kind| kind != Kind::Plain)
        {
            if !self.copy(row, run.start..run.start + plain) {
                return false;
            }
            self.build_cell(row, run.start + plain);
            run.start += plain + 1;
        }
        self.copy(row, run)
    }

    /// Copies a run of plain fields at once. Overwriting the separator before each field with a header turns it into a
    /// cell.
    #[inline(always)]
    fn copy(&mut self, row: usize, run: Range<usize>) -> bool {
        if run.is_empty() {
            return true;
        }
        let SplitText { text, ends, width, .. } = self.fields;
        let (last_start, last_end) = self.fields.span(row, run.end - 1);
        let bounds = &ends[row * width + run.start..row * width + run.end];
        let (first, at) = (bounds[0], self.out.len());
        let Some(copied) = text.get(first as usize..last_end) else { return false };
        self.out.extend_from_slice(copied);
        let cells = &mut self.out[at..];
        let mut header = |before: u32, step: u32| {
            let header = *self.headers.get(step as usize).filter(|&&header| header != UNUSUAL)?;
            cells[(before - first) as usize] = header;
            Some(())
        };
        let all_but_last = bounds.windows(2).try_for_each(|pair| header(pair[0], pair[1] - pair[0]));
        all_but_last.and(header(last_start as u32 - 1, (last_end - last_start) as u32 + 1)).is_some()
    }

    #[inline(never)]
    fn build_row(&mut self, row: usize) {
        self.columns.iter().for_each(|&column| self.build_cell(row, column));
    }

    #[inline(always)]
    fn build_cell(&mut self, row: usize, column: usize) {
        let (fields, out) = (self.fields, &mut self.out);
        let (text, (start, end), kind) = (fields.text.as_slice(), fields.span(row, column), fields.kind(row, column));
        let quotes = usize::from(Some(text[start]) == fields.quote());
        let field = &text[start + quotes..end - quotes];
        let may_be_doubled = quotes == 1 && matches!(fields.quoting, Quoting::Doubled(_));
        match short_header(field.len()) {
            _ if kind == Kind::Null || (start == end && fields.empty_is_null) => push_null(out),
            _ if kind != Kind::Plain || may_be_doubled => {
                push_with(out, |out| fields.decode(field, quotes == 1, kind, out))
            }
            Some(header) if field.len() <= PADDING => {
                let length = out.len() + 1 + field.len();
                out.push(header);
                out.extend_from_slice(&text[start + quotes..][..PADDING]);
                out.truncate(length);
            }
            _ => push_bytes(field, out),
        }
    }
}
