//! From the fields of a piece straight to encoded rows, for columns that are wanted only for their digest.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray};
use arrow::buffer::OffsetBuffer;

use super::fields::{Fields, Quoting, undoubled};
use crate::cell::{BLOCK, Cell, push_bytes, push_null, push_with, short_header};
use crate::input::text::PADDING;

impl Fields {
    /// As [`Request::packed`](crate::input::part::Request::packed) describes it. `None` if a cell is the empty string.
    pub fn pack(&self, rows: Range<usize>, columns: &[usize], null_value: Option<&[u8]>) -> Option<ArrayRef> {
        let (start, end) = (self.start_of(rows.start), self.start_of(rows.end));
        let neighbours = columns.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect();
        let out = Vec::with_capacity(end - start + rows.len() * BLOCK);
        let mut packer = Packer { fields: self, columns, neighbours, headers: headers(null_value), null_value, out };
        let quote_from = |start: usize| {
            self.quote().and_then(|quote| memchr::memchr(quote, &self.text[start..end])).map_or(end, |at| start + at)
        };

        let (mut offsets, mut next_quote) = (Vec::with_capacity(rows.len() + 1), quote_from(start));
        offsets.push(0);
        for row in rows {
            let (before, row_end) = (packer.out.len(), self.start_of(row + 1));
            if next_quote < row_end || !packer.copy_row(row) {
                packer.out.truncate(before);
                packer.build_row(row)?;
                next_quote = if next_quote < row_end { quote_from(row_end) } else { next_quote };
            }
            let padded = packer.out.len().next_multiple_of(BLOCK);
            packer.out.extend_from_slice(&[0; BLOCK]);
            packer.out.truncate(padded);
            offsets.push(padded as i32);
        }
        Some(Arc::new(BinaryArray::new(OffsetBuffer::new(offsets.into()), packer.out.into(), None)))
    }
}

/// Stands for the header of a field that needs a closer look.
const UNUSUAL: u8 = u8::MAX;

/// By an unquoted field's length plus one, up to 255.
fn headers(null_value: Option<&[u8]>) -> [u8; 256] {
    std::array::from_fn(|step| match step.checked_sub(1) {
        Some(0) => Cell::NULL.0[0],
        length if length == null_value.map(<[u8]>::len) => UNUSUAL,
        length => length.and_then(short_header).unwrap_or(UNUSUAL),
    })
}

struct Packer<'a> {
    fields: &'a Fields,
    columns: &'a [usize],
    /// The same columns, as runs that lie side by side in the text.
    neighbours: Vec<Range<usize>>,
    headers: [u8; 256],
    null_value: Option<&'a [u8]>,
    out: Vec<u8>,
}

impl Packer<'_> {
    /// A row without quotes is its own encoding, once each field's header has taken the place of the byte before it.
    /// Returns false if some field is unusual.
    #[inline(always)]
    fn copy_row(&mut self, row: usize) -> bool {
        let Fields { text, ends, width, .. } = self.fields;
        for run in &self.neighbours {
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
            if all_but_last.and(header(last_start as u32 - 1, (last_end - last_start) as u32 + 1)).is_none() {
                return false;
            }
        }
        true
    }

    #[inline(never)]
    fn build_row(&mut self, row: usize) -> Option<()> {
        let (fields, out) = (self.fields, &mut self.out);
        let (text, quote) = (fields.text.as_slice(), fields.quote());
        for &column in self.columns {
            let (start, end) = fields.span(row, column);
            let quotes = usize::from(Some(text[start]) == quote);
            let field = &text[start + quotes..end - quotes];
            match (fields.quoting, short_header(field.len())) {
                _ if start == end || self.null_value == Some(field) => push_null(out),
                _ if field.is_empty() => return None,
                (Quoting::Doubled(quote), _) if quotes == 1 => {
                    push_with(out, |out| undoubled(field, quote).for_each(|stretch| out.extend_from_slice(stretch)));
                }
                (_, Some(header)) if field.len() <= PADDING => {
                    let length = out.len() + 1 + field.len();
                    out.push(header);
                    out.extend_from_slice(&text[start + quotes..][..PADDING]);
                    out.truncate(length);
                }
                _ => push_bytes(field, out),
            }
        }
        Some(())
    }
}
