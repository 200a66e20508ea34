//! The byte encoding of cells and rows, and the ways into and out of it.
//!
//! A row is its cells, one after another. A cell is a header and a body:
//!
//! ```text
//! 0                       NULL
//! 1 cell                  foreign: a value that the column's type cannot hold (canonical rows only)
//! 2..=254 body            a body of header - 2 bytes
//! 255 length:u32le body   a longer body
//! ```
//!
//! | type | body |
//! |---|---|
//! | boolean, integer, decimal, date, time | the integer in its fewest two's-complement bytes, lowest first |
//! | float | its bits, as such an integer |
//! | text, JSON, binary, UUID | its bytes |
//! | list, struct | the cells of its items or fields |
//! | map | the cells of key, value, key, value... |
//!
//! Integer width and Arrow layout therefore leave no trace, and no two rows share an encoding. Fingerprints are made of
//! such cells, so the headers and the integers can never change.

mod batch;
mod build;
mod differ;
mod encode;
mod fixed;
mod parse;
mod values;
mod vector;

use std::io::Write;

pub(crate) use batch::Batch;
pub(crate) use build::{BatchBuilder, convert, convert_with};
pub(crate) use differ::mark_differences;
pub(crate) use encode::Rows;
pub(crate) use fixed::{FixedColumn, misfits};
pub(crate) use values::{LEAST_COUNTED_BYTES, float_bits, store};
pub(crate) use vector::{Layout, Vector, weight};

/// Rows are padded to a multiple of this, BLAKE3's block, before they are digested.
pub(crate) const BLOCK: usize = 64;

/// In untyped text, this byte comes before bytes that are not UTF-8. No UTF-8 text starts with it.
pub(crate) const RAW_MARK: u8 = 0xff;
/// In untyped text, this byte marks a doubtful cell: quoted text that its writer may have meant as NULL.
pub(crate) const DOUBT_MARK: u8 = 0xfe;

const NULL: u8 = 0;
const FOREIGN: u8 = 1;
const SHORT: usize = 2;
const LONG: u8 = 255;
const MOST_SHORT: usize = LONG as usize - 1 - SHORT;

/// One encoded cell, header included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cell<'a>(pub &'a [u8]);

impl<'a> Cell<'a> {
    pub const NULL: Self = Self(&[NULL]);

    #[inline]
    pub fn body(self) -> Option<&'a [u8]> {
        match self.0[0] {
            NULL => None,
            LONG => Some(&self.0[5..]),
            _ => Some(&self.0[1..]),
        }
    }

    /// The body, or nothing for NULL.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.body().unwrap_or_default()
    }

    /// The body as an integer, wrapped to 64 bits.
    #[inline]
    pub fn int(self) -> i64 {
        // Two or three overlapping reads are faster than a loop over the bytes.
        let body = &self.0[1..self.0.len().min(9)];
        let length = body.len();
        let bits = match (body.first_chunk(), body.last_chunk()) {
            (Some(&low), Some(&high)) => {
                u64::from(u32::from_le_bytes(low)) | u64::from(u32::from_le_bytes(high)) << (8 * (length - 4))
            }
            _ if length == 0 => return 0,
            _ => {
                [0, length / 2, length - 1].iter().fold(0, |bits, &index| bits | u64::from(body[index]) << (8 * index))
            }
        };
        (bits << (64 - 8 * length)) as i64 >> (64 - 8 * length)
    }
}

/// The cells of a row that are still unread.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a>(pub &'a [u8]);

impl<'a> Cells<'a> {
    /// The next cell. A row that has ended goes on with NULLs.
    #[inline]
    pub fn cell(&mut self) -> Cell<'a> {
        self.next().unwrap_or(Cell::NULL)
    }

    /// The bytes of the next `count` cells.
    #[inline]
    pub fn take_bytes(&mut self, count: usize) -> &'a [u8] {
        let all = self.0;
        for _ in 0..count {
            self.next();
        }
        &all[..all.len() - self.0.len()]
    }

    /// The next cell of a canonical row, or `None` if that is foreign.
    pub fn native_cell(&mut self) -> Option<Cell<'a>> {
        let cell = self.cell();
        if cell.0 == [FOREIGN] { self.next().and(None) } else { Some(cell) }
    }

    /// The next cell, if it is whole. This is for bytes that may be damaged.
    pub fn next_whole(&mut self) -> Option<Cell<'a>> {
        self.0.split_off(..self.next_length()?).map(Cell)
    }

    #[inline(always)]
    fn next_length(self) -> Option<usize> {
        match *self.0 {
            [] => None,
            [LONG, a, b, c, d, ..] => Some(5 + u32::from_le_bytes([a, b, c, d]) as usize),
            [header, ..] => Some(usize::from(header).max(SHORT) - 1),
        }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Cell<'a>> {
        let (cell, rest) = self.0.split_at(self.next_length()?);
        self.0 = rest;
        Some(Cell(cell))
    }
}

/// The body of the first cell and the bytes after it, if it is a short one.
#[inline(always)]
pub(crate) fn split_short(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&header, rest) = bytes.split_first()?;
    let length = usize::from(header).wrapping_sub(SHORT);
    if length <= MOST_SHORT { rest.split_at_checked(length) } else { None }
}

pub(crate) fn push_null(out: &mut Vec<u8>) {
    out.push(NULL);
}

/// The header of a cell whose body is this long, if that is a single byte.
#[inline]
pub(crate) fn short_header(length: usize) -> Option<u8> {
    (length <= MOST_SHORT).then_some((length + SHORT) as u8)
}

#[inline]
pub(crate) fn push_header(length: usize, out: &mut Vec<u8>) {
    if length <= MOST_SHORT {
        out.push((length + SHORT) as u8);
    } else {
        out.push(LONG);
        out.extend_from_slice(&(length as u32).to_le_bytes());
    }
}

#[inline]
pub(crate) fn push_bytes(body: &[u8], out: &mut Vec<u8>) {
    push_header(body.len(), out);
    out.extend_from_slice(body);
}

pub(crate) fn push_text(text: impl std::fmt::Display, out: &mut Vec<u8>) {
    push_with(out, |out| drop(write!(out, "{text}")));
}

#[inline]
pub(crate) fn push_int(value: i64, out: &mut Vec<u8>) {
    let length = int_length(value);
    let end = out.len() + 1 + length;
    out.push((length + SHORT) as u8);
    out.extend_from_slice(&value.to_le_bytes());
    out.truncate(end);
}

/// Appends an integer of any width, given as two's-complement bytes with the lowest first.
pub(crate) fn push_wide_int(mut bytes: &[u8], out: &mut Vec<u8>) {
    while let [.., next, top] = *bytes
        && top as i8 == next as i8 >> 7
    {
        bytes = &bytes[..bytes.len() - 1];
    }
    push_bytes(bytes, out);
}

/// Appends a cell whose body `fill` appends.
pub(crate) fn push_with<T>(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let header = out.len();
    out.push(LONG);
    let result = fill(out);
    match out.len() - header - 1 {
        length @ ..=MOST_SHORT => out[header] = (length + SHORT) as u8,
        length => drop(out.splice(header + 1..header + 1, (length as u32).to_le_bytes())),
    }
    result
}

pub(crate) fn push_foreign(value: &crate::value::Value, out: &mut Vec<u8>) {
    out.push(FOREIGN);
    push_with(out, |out| value.write_ordered(out));
}

#[inline(always)]
fn int_length(value: i64) -> usize {
    // The highest bit that differs from the one below it is the sign.
    ((value ^ value << 1) as u64 | 1).ilog2() as usize / 8 + 1
}

/// Byte strings, end to end in one buffer.
#[derive(Default)]
pub(crate) struct ByteList {
    pub bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl ByteList {
    /// Ends the item that has been appended to `bytes` since the last call.
    #[inline]
    pub fn close(&mut self) {
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        self.span(index..index + 1)
    }

    #[inline]
    fn span(&self, items: std::ops::Range<usize>) -> &[u8] {
        let start = |index: usize| index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start(items.start)..start(items.end)]
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.len()).map(|index| Cell(self.get(index)))
    }
}

#[cfg(test)]
mod tests;
