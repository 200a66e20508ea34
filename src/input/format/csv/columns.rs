//! From the fields of a piece to Arrow views, which point into the piece.

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow::array::builder::make_view;
use arrow::array::{ArrayRef, BinaryViewArray};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};

use super::fields::{Kind, Quoting, SplitText};
use crate::cell::Batch;

const INLINE: usize = 12;

/// By a field's length: which of its first bytes go into its view.
const MASKS: [u128; INLINE + 2] = {
    let mut masks = [(u32::MAX as u128) << 32; INLINE + 2];
    let mut length = 0;
    while length <= INLINE {
        masks[length] = ((1 << (8 * length)) - 1) << 32;
        length += 1;
    }
    masks
};

impl SplitText {
    pub fn batch(&self, rows: &[usize], columns: &[usize]) -> Batch {
        Batch { columns: columns.iter().map(|&column| self.column(rows, column)).collect(), rows: rows.len() }
    }

    fn column(&self, rows: &[usize], column: usize) -> ArrayRef {
        let (text, mut views, mut unescaped) = (self.text.as_slice(), vec![0; rows.len()], Vec::new());
        let (mut shortest, mut longest) = (usize::MAX, 0);
        let mut view = |start: usize, end: usize| {
            (shortest, longest) = (shortest.min(end - start), longest.max(end - start));
            view_of(text, start, end - start)
        };
        match self.quoting {
            Quoting::None => views.iter_mut().zip(rows).for_each(|(slot, &row)| {
                let (start, end) = self.span(row, column);
                *slot = view(start, end);
            }),
            Quoting::Plain(quote) | Quoting::Doubled(quote) => views.iter_mut().zip(rows).for_each(|(slot, &row)| {
                let (start, end) = self.span(row, column);
                let quotes = usize::from(text[start] == quote);
                *slot = view(start + quotes, end - quotes);
            }),
        }

        let inner = |index: usize| {
            let (start, end) = self.span(rows[index], column);
            let quotes = (end - start - views[index] as u32 as usize) / 2;
            (&text[start + quotes..end - quotes], quotes > 0)
        };
        let kind = |index: usize| self.kind(rows[index], column);
        let is_filled = |index: usize| {
            let (field, quoted) = inner(index);
            (quoted || !field.is_empty() || !self.empty_is_null) && kind(index) != Kind::Null
        };
        let has_unusual = !self.kinds.is_empty() && (0..rows.len()).any(|index| kind(index) != Kind::Plain);
        let may_have_nulls = (shortest == 0 && self.empty_is_null) || has_unusual;
        let nulls = may_have_nulls.then(|| NullBuffer::new(BooleanBuffer::collect_bool(rows.len(), is_filled)));

        let doubled = if let Quoting::Doubled(quote) = self.quoting { Some(quote) } else { None };
        if has_unusual || doubled.is_some() {
            let mend = |index: usize| {
                let ((field, quoted), start) = (inner(index), unescaped.len());
                let differs = match kind(index) {
                    Kind::Null => false,
                    Kind::Plain => quoted && doubled.is_some_and(|quote| field.contains(&quote)),
                    Kind::Doubtful | Kind::Coded => true,
                };
                differs.then(|| {
                    self.decode(field, quoted, kind(index), &mut unescaped);
                    (index, make_view(&unescaped[start..], 1, start as u32))
                })
            };
            let mended: Vec<_> = (0..rows.len()).filter_map(mend).collect();
            mended.into_iter().for_each(|(index, view)| views[index] = view);
        }

        // A mark makes a cell one byte longer than its field.
        let is_inline = longest + usize::from(has_unusual) <= INLINE;
        let buffers = if is_inline { vec![] } else { vec![self.text.clone(), Buffer::from_vec(unescaped)] };
        debug_assert!(BinaryViewArray::try_new(views.clone().into(), buffers.clone(), nulls.clone()).is_ok());
        // SAFETY: each view was made from a slice of the buffer that it names. Checking again doubles the cost.
        Arc::new(unsafe { BinaryViewArray::new_unchecked(views.into(), buffers.into(), nulls) })
    }
}

/// The view of the `length` bytes at `offset` of buffer 0, made without a branch on the length.
#[inline(always)]
fn view_of(text: &[u8], offset: usize, length: usize) -> u128 {
    let window = &text[offset..offset + INLINE];
    let (first, rest) = (u32::from_le_bytes(window.as_chunks().0[0]), u64::from_le_bytes(window[4..].as_chunks().0[0]));
    let place = u128::from(select_unpredictable(length <= INLINE, 0, offset as u32)) << 96;
    (u128::from(first) << 32 | u128::from(rest) << 64) & MASKS[length.min(INLINE + 1)]
        | place
        | u128::from(length as u32)
}
