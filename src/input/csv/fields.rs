//! A piece of CSV that has been split.

use arrow::buffer::Buffer;

use crate::input::stretches::Stretches;
use crate::input::text::PADDING;

/// Stands for the end of a field just before the text.
pub(super) const BEFORE_START: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) enum Quoting {
    None,
    /// A field that starts with this byte ends with it too.
    Plain(u8),
    /// It may also hold the byte, twice for once.
    Doubled(u8),
}

/// Rows of `width` fields. Each field is followed by one byte, and may be in quotes.
pub(super) struct Fields {
    /// Valid UTF-8, in which every field starts and ends at an ASCII byte.
    pub text: Buffer,
    /// `BEFORE_START`, and then the position of the byte after each field.
    pub ends: Vec<u32>,
    pub width: usize,
    pub quoting: Quoting,
}

impl Fields {
    pub fn new(mut text: Vec<u8>, ends: Vec<u32>, width: usize, quoting: Quoting) -> Self {
        text.reserve_exact(PADDING);
        text.extend_from_slice(&[0; PADDING]);
        Self { text: Buffer::from_vec(text), ends, width, quoting }
    }

    pub fn rows(&self) -> usize {
        (self.ends.len() - 1) / self.width
    }

    pub fn quote(&self) -> Option<u8> {
        match self.quoting {
            Quoting::None => None,
            Quoting::Plain(quote) | Quoting::Doubled(quote) => Some(quote),
        }
    }

    pub fn start_of(&self, row: usize) -> usize {
        self.ends[row * self.width].wrapping_add(1) as usize
    }

    pub fn stretches(&self) -> Option<Stretches> {
        Stretches::new(self.rows(), |row| self.start_of(row + 1))
    }

    /// A field's range, with its quotes.
    #[inline(always)]
    pub fn span(&self, row: usize, column: usize) -> (usize, usize) {
        let bounds = &self.ends[row * self.width + column..][..2];
        let (start, end) = (bounds[0].wrapping_add(1) as usize, bounds[1] as usize);
        let has_return = column + 1 == self.width && end > start && self.text[end - 1] == b'\r';
        (start, end - usize::from(has_return))
    }
}

/// The stretches of a field that are left when each pair of quotes counts as one.
pub(super) fn undoubled(field: &[u8], quote: u8) -> impl Iterator<Item = &[u8]> {
    field.split_inclusive(move |&byte| byte == quote).step_by(2)
}
