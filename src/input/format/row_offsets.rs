//! Where the rows of a piece of text lie, so that a second read can skip nearly all of it.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

const ROWS: usize = 8;
/// A read from a file costs about as much as reading and splitting this many more bytes.
const BYTES_PER_READ: usize = 2048;

/// The length in bytes of each run of `ROWS` rows. Any of these runs, joined end to end, are valid text again.
pub(in crate::input) struct RowOffsets(Box<[u16]>);

impl RowOffsets {
    /// `None` if the rows are too long to be worth it.
    pub fn new(rows: usize, end_of_row: impl Fn(usize) -> usize) -> Option<Self> {
        let mut start = 0;
        let lengths = (0..rows).step_by(ROWS).map(|first| {
            let end = end_of_row(rows.min(first + ROWS) - 1);
            u16::try_from(end - std::mem::replace(&mut start, end)).ok()
        });
        lengths.collect::<Option<_>>().map(Self)
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.0)
    }

    /// The ranges of bytes that hold the `wanted` rows, and which of their rows those are.
    /// `None` if it is cheaper to read the whole piece.
    pub fn around(&self, wanted: &BooleanBuffer) -> Option<(Vec<Range<usize>>, BooleanBuffer)> {
        let (mut ranges, mut rows) = (Vec::<Range<usize>>::new(), BooleanBufferBuilder::new(0));
        let (mut indices, mut end) = (wanted.set_indices().peekable(), 0);
        for (&length, first) in self.0.iter().zip((0..).step_by(ROWS)) {
            let start = end;
            end += usize::from(length);
            if indices.peek().is_some_and(|&row| row < first + ROWS) {
                let before = rows.len();
                rows.append_n(ROWS.min(wanted.len() - first), false);
                while let Some(row) = indices.next_if(|&row| row < first + ROWS) {
                    rows.set_bit(before + row - first, true);
                }
                match ranges.last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ => ranges.push(start..end),
                }
            }
        }
        (ranges.len() * BYTES_PER_READ < end).then(|| (ranges, rows.finish()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ranges_hold_the_wanted_rows() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..200 {
            let lines: Vec<String> =
                (0..random.usize(200..900)).map(|row| format!("{row:0$}\n", random.usize(..300))).collect();
            let row_offsets = RowOffsets::new(lines.len(), |row| lines[..=row].iter().map(String::len).sum()).unwrap();
            let wanted =
                BooleanBuffer::collect_bool(lines.len(), |row| random.u8(..100) == 0 || row + 1 == lines.len());
            let ((ranges, rows), text) = (row_offsets.around(&wanted).unwrap(), lines.concat());
            let read: Vec<&str> = ranges.into_iter().flat_map(|range| text[range].split_inclusive('\n')).collect();
            assert_eq!(read.len(), rows.len());
            assert!(rows.set_indices().map(|row| read[row]).eq(wanted.set_indices().map(|row| &lines[row])));
        }
    }
}
