//! A piece of CSV with the positions of its fields.

use arrow::buffer::Buffer;

use super::syntax::{Escape, Syntax, mark_if_raw, unescape};
use crate::cell::DOUBT_MARK;
use crate::input::format::options::LineEnd;
use crate::input::format::row_offsets::RowOffsets;
use crate::input::format::text::PADDING;

/// Stands for the end of a field just before the text.
pub(super) const BEFORE_START: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) enum Quoting {
    None,
    /// A field that starts with this quote ends with it too, and has none inside.
    Plain(u8),
    /// Like `Plain`, but a field may also hold the quote, written twice.
    Doubled(u8),
}

/// What a field is, beyond what its quotes tell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plain,
    Null,
    Doubtful,
    /// The field has escapes, or may not be UTF-8.
    Coded,
}

/// Rows of `width` fields. Each field is followed by one byte, and may be in quotes.
pub(super) struct SplitText {
    pub text: Buffer,
    /// `BEFORE_START`, and then the position of the byte after each field.
    pub ends: Vec<u32>,
    pub width: usize,
    pub quoting: Quoting,
    /// One for each field, or none if all are plain.
    pub kinds: Vec<Kind>,
    pub empty_is_null: bool,
    /// The text is the file's own, and was not rewritten.
    pub is_verbatim: bool,
    escape: Option<Escape>,
    /// A carriage return that ends a row's last field belongs to the line end.
    trims_return: bool,
}

impl SplitText {
    pub fn new(mut text: Vec<u8>, ends: Vec<u32>, width: usize, quoting: Quoting) -> Self {
        text.reserve_exact(PADDING);
        text.extend_from_slice(&[0; PADDING]);
        let (text, kinds) = (Buffer::from_vec(text), Vec::new());
        Self {
            text,
            ends,
            width,
            quoting,
            kinds,
            empty_is_null: true,
            is_verbatim: false,
            escape: None,
            trims_return: true,
        }
    }

    /// Finds the fields that are NULL, doubtful or in need of decoding, and returns the number of doubtful ones.
    pub fn classify(&mut self, syntax: &Syntax, doubted: &[&[u8]], is_utf8: bool) -> u64 {
        (self.empty_is_null, self.escape, self.trims_return) =
            (syntax.empty_is_null, syntax.escape, syntax.line_end != LineEnd::Lf);
        if syntax.null_markers.is_empty() && syntax.escape.is_none() && doubted.is_empty() && is_utf8 {
            return 0;
        }
        let (text, quote) = (self.text.as_slice(), self.quote());
        let escape_from = |start: usize| {
            syntax
                .escape
                .and_then(|escape| memchr::memchr(escape.byte, &text[start..]))
                .map_or(text.len(), |at| start + at)
        };
        let length_bit = |field: &[u8]| 1u64 << field.len().min(63);
        let marker_lengths = syntax.null_markers.iter().fold(0, |lengths, marker| lengths | length_bit(marker));
        let (mut kinds, mut next_escape, mut doubtful) = (vec![Kind::Plain; self.ends.len() - 1], escape_from(0), 0);
        for (row, kinds) in kinds.chunks_exact_mut(self.width).enumerate() {
            let is_quoted = |column: usize| Some(text[self.span(row, column).0]) == quote;
            let has_doubts = !doubted.is_empty() && (0..self.width).all(is_quoted);
            for (column, kind) in kinds.iter_mut().enumerate() {
                let (start, end) = self.span(row, column);
                let field = &text[start..end];
                if next_escape < end {
                    (*kind, next_escape) = (Kind::Coded, escape_from(end));
                } else if !is_utf8 && !field.is_ascii() {
                    *kind = Kind::Coded;
                }
                let is_bare_null =
                    marker_lengths & length_bit(field) != 0 && !is_quoted(column) && syntax.is_null(field);
                let is_quoted_null = || is_quoted(column) && syntax.is_quoted_null(&field[1..field.len() - 1]);
                if is_bare_null || (syntax.has_quoted_nulls && is_quoted_null()) {
                    *kind = Kind::Null;
                } else if has_doubts && doubted.contains(&&field[1..field.len() - 1]) {
                    (*kind, doubtful) = (Kind::Doubtful, doubtful + 1);
                }
            }
        }
        self.kinds = kinds;
        doubtful
    }

    #[inline(always)]
    pub fn kind(&self, row: usize, column: usize) -> Kind {
        self.kinds.get(row * self.width + column).copied().unwrap_or(Kind::Plain)
    }

    /// Appends the cell of a field that is not NULL, given without its quotes.
    pub fn decode(&self, field: &[u8], is_quoted: bool, kind: Kind, out: &mut Vec<u8>) {
        let start = out.len();
        if kind == Kind::Doubtful {
            out.push(DOUBT_MARK);
        }
        unescape(field, self.escape, self.quote().filter(|_| is_quoted), out);
        if kind == Kind::Coded {
            mark_if_raw(out, start);
        }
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

    pub fn row_offsets(&self) -> Option<RowOffsets> {
        RowOffsets::new(self.rows(), |row| self.start_of(row + 1))
    }

    /// A field's range, with its quotes.
    #[inline(always)]
    pub fn span(&self, row: usize, column: usize) -> (usize, usize) {
        let bounds = &self.ends[row * self.width + column..][..2];
        let (start, end) = (bounds[0].wrapping_add(1) as usize, bounds[1] as usize);
        let has_return = column + 1 == self.width && self.trims_return && end > start && self.text[end - 1] == b'\r';
        (start, end - usize::from(has_return))
    }
}
