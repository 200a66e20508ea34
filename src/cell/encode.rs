//! Turns columns into rows, a column at a time, in a buffer that is used again and again.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::array::BinaryViewArray;
use fearless_simd::{Level, dispatch};

use super::fixed::{FixedColumn, prefix_bytes, write_slots};
use super::{BLOCK, Batch, LONG, Layout, MOST_SHORT, NULL, SHORT, Vector, int_length};
use crate::error::Result;

/// Each row is followed by this much room, so that cells can be written by copies of a fixed size
/// and the row can be padded to a whole block of the digest.
const SLACK: usize = BLOCK;
/// Rows are filled this many at a time, so that they stay in the first-level cache.
const TILE: usize = 64;
const INLINE_VIEW: usize = 12;

/// A batch's rows in the cell encoding, each as one slice of bytes.
#[derive(Default)]
pub(crate) struct Rows {
    buffer: Vec<u8>,
    sizes: Vec<usize>,
    starts: Vec<u32>,
    ends: Vec<u32>,
}

impl Rows {
    pub fn encode(&mut self, columns: &[&Vector], rows: usize) {
        self.encode_range(&[], columns, 0..rows);
    }

    /// Encodes some rows, with the `fixed` columns in slots before the cells of the others. It is compiled for each
    /// generation of CPU, since newer ones find an integer's length in one instruction.
    pub fn encode_range(&mut self, fixed: &[FixedColumn], columns: &[&Vector], rows: Range<usize>) {
        dispatch!(Level::new(), _ => self.fill(fixed, columns, rows));
    }

    #[inline(always)]
    fn fill(&mut self, fixed: &[FixedColumn], columns: &[&Vector], rows: Range<usize>) {
        let prefix = prefix_bytes(fixed);
        self.lay_out(prefix, columns, rows.clone());
        for (first, ends) in rows.step_by(TILE).zip(self.ends.chunks_mut(TILE)) {
            let rows = first..first + ends.len();
            if prefix > 0 {
                write_slots(fixed, rows.clone(), &mut self.buffer, ends);
                ends.iter_mut().for_each(|end| *end += prefix as u32);
            }
            for column in columns {
                match &column.nulls {
                    None => write_column(&column.layout, rows.clone(), |_| true, &mut self.buffer, ends),
                    Some(nulls) => {
                        let valid = nulls.inner().inner().bit_chunks(nulls.offset() + rows.start, rows.len());
                        let valid = valid.iter_padded().next().unwrap_or(0);
                        write_column(&column.layout, rows.clone(), |row| valid >> row & 1 == 1, &mut self.buffer, ends);
                    }
                }
            }
        }
    }

    /// Gives each row room for the most that it could need.
    #[inline(always)]
    fn lay_out(&mut self, prefix: usize, columns: &[&Vector], rows: Range<usize>) {
        let sizes = &mut self.sizes;
        sizes.clear();
        sizes.resize(rows.len(), 0);
        let mut fixed = prefix + SLACK;
        for column in columns {
            fixed += match &column.layout {
                Layout::Narrow(_) => 5,
                Layout::Wide(_) => 9,
                Layout::Views(views) if views.data_buffers().is_empty() => 1 + INLINE_VIEW,
                Layout::Views(views) => {
                    for (size, &view) in sizes.iter_mut().zip(&views.views()[rows.clone()]) {
                        *size += view as u32 as usize;
                    }
                    5
                }
                Layout::Offsets(values) => {
                    for (size, span) in sizes.iter_mut().zip(values.value_offsets()[rows.start..].windows(2)) {
                        *size += (span[1] - span[0]) as usize;
                    }
                    5
                }
                Layout::Encoded(cells) => {
                    sizes.iter_mut().zip(rows.clone()).for_each(|(size, row)| *size += cells.get(row).len());
                    0
                }
            };
        }
        let mut total = 0;
        self.starts.clear();
        self.starts.extend(sizes.iter().map(|size| {
            let start = total;
            total += size + fixed;
            start as u32
        }));
        assert!(u32::try_from(total).is_ok(), "batches are cut to fit the budget");
        self.ends.clone_from(&self.starts);
        if self.buffer.len() < total {
            self.buffer = vec![0; total + total / 8];
        }
    }

    /// Frees a buffer that a huge row left behind.
    pub fn shrink(&mut self) {
        if self.ends.len() == 1 && self.buffer.len() > 1 << 20 {
            *self = Self::default();
        }
    }

    /// Appends the rows of a batch to `out`, end to end.
    pub fn append(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        self.encode(&batch.vectors()?.iter().collect::<Vec<_>>(), batch.rows);
        (0..batch.rows).for_each(|row| out.extend_from_slice(self.row(row)));
        Ok(())
    }

    pub fn clear(&mut self) {
        self.buffer.clear();
        self.starts.clear();
        self.ends.clear();
    }

    /// Adds a row whose cells `fill` appends. The rows must have been cleared since they were last encoded.
    #[inline]
    pub fn push_with(&mut self, fill: impl FnOnce(&mut Vec<u8>)) {
        self.starts.push(self.buffer.len() as u32);
        fill(&mut self.buffer);
        self.ends.push(self.buffer.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn row(&self, index: usize) -> &[u8] {
        &self.buffer[self.starts[index] as usize..self.ends[index] as usize]
    }

    /// Extends every row with zeros to a multiple of 64 bytes. An empty row takes 64.
    pub fn pad(&mut self) {
        for (start, end) in self.starts.iter().zip(&mut self.ends) {
            self.buffer[*end as usize..*end as usize + SLACK].fill(0);
            *end = start + (*end - start).max(1).next_multiple_of(SLACK as u32);
        }
    }
}

/// Appends the cells of `rows` at `ends`. `is_valid` counts from the first of those rows.
#[inline(always)]
fn write_column(
    layout: &Layout,
    rows: Range<usize>,
    is_valid: impl Fn(usize) -> bool,
    buffer: &mut [u8],
    ends: &mut [u32],
) {
    match layout {
        Layout::Narrow(values) => {
            for (row, (&value, end)) in values[rows].iter().zip(ends).enumerate() {
                write_short(&value.to_le_bytes(), int_length(value.into()), is_valid(row), buffer, end);
            }
        }
        Layout::Wide(values) => {
            for (row, (&value, end)) in values[rows].iter().zip(ends).enumerate() {
                write_short(&value.to_le_bytes(), int_length(value), is_valid(row), buffer, end);
            }
        }
        Layout::Views(values) => write_views(values, rows, is_valid, buffer, ends),
        Layout::Offsets(values) => {
            let offsets = values.value_offsets()[rows.start..].windows(2);
            for (row, (span, end)) in offsets.zip(ends).enumerate() {
                let length = select_unpredictable(is_valid(row), (span[1] - span[0]) as usize, 0);
                write_bytes(values.value_data(), span[0] as u32 as usize, length, is_valid(row), buffer, end);
            }
        }
        Layout::Encoded(cells) => {
            for (cell, end) in rows.map(|row| cells.get(row)).zip(ends) {
                buffer[*end as usize..][..cell.len()].copy_from_slice(cell);
                *end += cell.len() as u32;
            }
        }
    }
}

#[inline(always)]
fn write_views(
    values: &BinaryViewArray,
    rows: Range<usize>,
    is_valid: impl Fn(usize) -> bool,
    buffer: &mut [u8],
    ends: &mut [u32],
) {
    let (views, pages) = (&values.views()[rows.clone()], values.data_buffers());
    let inline = &values.views().inner()[rows.start * 16..];
    if pages.is_empty() || views.iter().fold(0, |longest, &view| (view as u32).max(longest)) <= INLINE_VIEW as u32 {
        for (row, (view, end)) in inline.as_chunks::<16>().0.iter().zip(ends).enumerate() {
            write_short(&view[4..], view[0].into(), is_valid(row), buffer, end);
        }
        return;
    }
    // Short and long texts come in no order, so the choice between a view and its page must not be a branch.
    for (row, (&view, end)) in views.iter().zip(ends).enumerate() {
        let length = select_unpredictable(is_valid(row), view as u32 as usize, 0);
        let is_inline = length <= INLINE_VIEW;
        let page = pages[select_unpredictable(is_inline, 0, (view >> 64) as u32 as usize)].as_slice();
        let offset = select_unpredictable(is_inline, row * 16 + 4, (view >> 96) as usize);
        write_bytes(select_unpredictable(is_inline, inline, page), offset, length, is_valid(row), buffer, end);
    }
}

/// The header of a short cell, and the cell's length.
#[inline(always)]
fn header(body: usize, valid: bool) -> (u8, usize) {
    select_unpredictable(valid, ((body + SHORT) as u8, 1 + body), (NULL, 1))
}

/// Writes the whole `window` but keeps only `length` bytes of it. A copy of a fixed size needs no branch and no call.
#[inline(always)]
fn write_short(window: &[u8], length: usize, valid: bool, buffer: &mut [u8], end: &mut u32) {
    let (start, (header, length)) = (*end as usize, header(length, valid));
    let slot = &mut buffer[start..start + 1 + window.len()];
    slot[0] = header;
    slot[1..].copy_from_slice(window);
    *end = (start + length) as u32;
}

/// Writes the `length` bytes at `offset` of `source`. The length of a NULL is 0.
#[inline(always)]
fn write_bytes(source: &[u8], offset: usize, length: usize, valid: bool, buffer: &mut [u8], end: &mut u32) {
    if let (..=SLACK, Some(window)) = (length, source.get(offset..offset + SLACK)) {
        return write_short(window, length, valid, buffer, end);
    }
    let mut start = *end as usize + 1;
    buffer[start - 1] = if length <= MOST_SHORT { header(length, valid).0 } else { LONG };
    if length > MOST_SHORT {
        buffer[start..start + 4].copy_from_slice(&(length as u32).to_le_bytes());
        start += 4;
    }
    buffer[start..start + length].copy_from_slice(&source[offset..offset + length]);
    *end = (start + length) as u32;
}
