//! From the fields of a piece to Arrow string views, which point into the piece.

use std::sync::Arc;

use arrow::array::builder::make_view;
use arrow::array::{ArrayRef, StringViewArray};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};

use crate::cell::Batch;

const INLINE: usize = 12;
/// No real view has this length.
const NULL_VIEW: u128 = u32::MAX as u128;

/// Rows of `width` fields. Each field is followed by one byte, and may be in quotes.
pub(super) struct Fields {
    /// Valid UTF-8, in which every field starts and ends at an ASCII byte.
    text: Buffer,
    ends: Vec<u32>,
    width: usize,
    quote: Option<u8>,
    doubled_quotes: bool,
}

impl Fields {
    pub fn new(text: Vec<u8>, ends: Vec<u32>, width: usize, quote: Option<u8>, doubled_quotes: bool) -> Self {
        Self { text: Buffer::from_vec(text), ends, width, quote, doubled_quotes }
    }

    pub fn rows(&self) -> usize {
        self.ends.len() / self.width
    }

    pub fn batch(&self, rows: &[usize], columns: &[usize], null_value: Option<&str>) -> Batch {
        let null_value = null_value.filter(|text| !text.is_empty()).map(str::as_bytes);
        Batch {
            columns: columns.iter().map(|&column| self.column(rows, column, null_value)).collect(),
            rows: rows.len(),
        }
    }

    fn column(&self, rows: &[usize], column: usize, null_value: Option<&[u8]>) -> ArrayRef {
        let (text, last) = (self.text.as_slice(), column + 1 == self.width);
        let (mut unescaped, mut has_nulls, mut longest) = (Vec::new(), false, 0);
        let view = |&row: &usize| {
            let index = row * self.width + column;
            let (mut start, mut end) =
                (index.checked_sub(1).map_or(0, |before| self.ends[before] as usize + 1), self.ends[index] as usize);
            if last && end > start && text[end - 1] == b'\r' {
                end -= 1;
            }
            let quote = self.quote.filter(|&quote| text[start] == quote);
            let empty = start == end;
            if quote.is_some() {
                (start, end) = (start + 1, end - 1);
            }
            longest = longest.max(end - start);
            if empty || null_value == Some(&text[start..end]) {
                has_nulls = true;
                return NULL_VIEW;
            }
            match (quote, text[start..].first_chunk::<16>()) {
                (Some(quote), _) if self.doubled_quotes && text[start..end].contains(&quote) => {
                    undouble(&text[start..end], quote, &mut unescaped)
                }
                (_, Some(&window)) => view_of(u128::from_le_bytes(window), end - start, start),
                _ => make_view(&text[start..end], 0, start as u32),
            }
        };
        let mut views: Vec<u128> = rows.iter().map(view).collect();
        let nulls =
            has_nulls.then(|| NullBuffer::new(BooleanBuffer::collect_bool(rows.len(), |row| views[row] != NULL_VIEW)));
        if has_nulls {
            views.iter_mut().for_each(|view| *view = if *view == NULL_VIEW { 0 } else { *view });
        }
        let buffers = if longest <= INLINE { vec![] } else { vec![self.text.clone(), Buffer::from_vec(unescaped)] };
        debug_assert!(StringViewArray::try_new(views.clone().into(), buffers.clone(), nulls.clone()).is_ok());
        // SAFETY: each view was made from a slice of the buffer that it names. The text was checked to be
        // UTF-8 as a whole, and fields are cut at ASCII bytes. Checking each view again doubles the cost.
        Arc::new(unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls) })
    }
}

/// The view of the `length` bytes at `offset` of buffer 0, of which `window` holds the first.
#[inline]
fn view_of(window: u128, length: usize, offset: usize) -> u128 {
    let body = match length {
        ..=INLINE => (window & ((1 << (8 * length)) - 1)) << 32,
        _ => u128::from(window as u32) << 32 | (offset as u128) << 96,
    };
    body | length as u128
}

/// Appends the field to buffer 1 with each pair of quotes as one, and returns its view.
#[cold]
fn undouble(field: &[u8], quote: u8, buffer: &mut Vec<u8>) -> u128 {
    let start = buffer.len();
    field.split_inclusive(|&byte| byte == quote).step_by(2).for_each(|stretch| buffer.extend_from_slice(stretch));
    make_view(&buffer[start..], 1, start as u32)
}
