//! Finds the rows in which two columns have different cells, without encoding them.

use std::ops::Range;

use arrow::array::BinaryViewArray;

use super::{Layout, Vector};

const INLINE_VIEW: u32 = 12;

/// Sets a bit of `marks` for each row of `a` in `rows` whose cell is not that of its partner in `b`.
/// The partners start at `first`. Bit 0 of the first word is the first of the rows.
pub(crate) fn mark_differences(a: &Vector, rows: Range<usize>, b: &Vector, first: usize, marks: &mut [u64]) {
    for (word, offset) in marks.iter_mut().zip((0..rows.len()).step_by(64)) {
        let (i, j, count) = (rows.start + offset, first + offset, (rows.len() - offset).min(64));
        let [valid_a, valid_b] = [validity(a, i, count), validity(b, j, count)];
        let unequal = match (&a.layout, &b.layout) {
            (Layout::Narrow(a), Layout::Narrow(b)) => unequal_values(&a[i..i + count], &b[j..j + count]),
            (Layout::Wide(a), Layout::Wide(b)) => unequal_values(&a[i..i + count], &b[j..j + count]),
            (Layout::Narrow(a), Layout::Wide(b)) => bits(count, |row| i64::from(a[i + row]) != b[j + row]),
            (Layout::Wide(a), Layout::Narrow(b)) => bits(count, |row| a[i + row] != i64::from(b[j + row])),
            (Layout::Views(a), Layout::Views(b)) => unequal_views(a, i, b, j, count, valid_a & valid_b),
            (Layout::Offsets(a), Layout::Offsets(b)) => bits(count, |row| a.value(i + row) != b.value(j + row)),
            // An encoded cell may be NULL by its bytes, so the whole cells decide.
            _ => {
                let (mut cell_a, mut cell_b) = (Vec::new(), Vec::new());
                *word |= bits(count, |row| {
                    cell_a.clear();
                    cell_b.clear();
                    a.push_cell(i + row, &mut cell_a);
                    b.push_cell(j + row, &mut cell_b);
                    cell_a != cell_b
                });
                continue;
            }
        };
        *word |= (unequal & valid_a & valid_b) | (valid_a ^ valid_b);
    }
}

#[inline(always)]
fn bits(count: usize, mut is_set: impl FnMut(usize) -> bool) -> u64 {
    (0..count).fold(0, |bits, row| bits | u64::from(is_set(row)) << row)
}

/// A bit for each of `count` rows, set unless the row is NULL.
#[inline]
fn validity(vector: &Vector, first: usize, count: usize) -> u64 {
    match &vector.nulls {
        None => u64::MAX >> (64 - count),
        Some(nulls) => nulls.buffer().bit_chunks(nulls.offset() + first, count).iter_padded().next().unwrap_or(0),
    }
}

#[inline]
fn unequal_values<T: PartialEq>(a: &[T], b: &[T]) -> u64 {
    if a == b { 0 } else { bits(a.len(), |row| a[row] != b[row]) }
}

/// The view under a NULL may point anywhere, so only `valid` ones are followed.
fn unequal_views(a: &BinaryViewArray, i: usize, b: &BinaryViewArray, j: usize, count: usize, valid: u64) -> u64 {
    let (views_a, views_b) = (&a.views()[i..i + count], &b.views()[j..j + count]);
    if a.data_buffers().is_empty() {
        return unequal_values(views_a, views_b);
    }
    let (pages_a, pages_b) = (a.data_buffers(), b.data_buffers());
    bits(count, |row| {
        let (view_a, view_b) = (views_a[row], views_b[row]);
        if view_a as u32 <= INLINE_VIEW || view_a as u64 != view_b as u64 || valid >> row & 1 == 0 {
            return view_a != view_b;
        }
        let span = |view: u128| (view >> 96) as usize..(view >> 96) as usize + view as u32 as usize;
        let page = |view: u128| (view >> 64) as u32 as usize;
        pages_a[page(view_a)][span(view_a)] != pages_b[page(view_b)][span(view_b)]
    })
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int32Array, StringArray, make_array};
    use arrow::buffer::NullBuffer;
    use arrow::compute::cast;
    use arrow::datatypes::DataType::{self, *};

    use super::*;

    /// Few distinct values, with others left under the NULLs.
    fn column(kind: &DataType, random: &mut fastrand::Rng) -> ArrayRef {
        let words = ["", "a", "twelve bytes", "a long text, one", "a long text, two"];
        let (values, rarity) = (random.usize(1..=5), [1, 3, 1000][random.usize(..3)]);
        let values = match kind.is_numeric() {
            true => cast(&(0..200).map(|_| random.usize(..values) as i32).collect::<Int32Array>(), kind),
            false => cast(&StringArray::from_iter_values((0..200).map(|_| words[4 - random.usize(..values)])), kind),
        };
        let nulls = NullBuffer::from_iter((0..200).map(|_| random.usize(..=rarity) > 0));
        make_array(values.unwrap().to_data().into_builder().nulls(Some(nulls)).build().unwrap()).slice(3, 197)
    }

    #[test]
    fn rows_are_marked_exactly_where_their_cells_differ() {
        let mut random = fastrand::Rng::with_seed(5);
        for round in 0..600 {
            let kinds = [[Int32, Int64, Decimal256(9, 0)], [Utf8, Utf8View, LargeUtf8]][round % 2].clone();
            let [a, b] = [0; 2].map(|_| Vector::new(&column(&kinds[random.usize(..3)], &mut random)).unwrap());
            let ([i, j], count, mut marks) = ([0; 2].map(|_| random.usize(..40)), random.usize(..=150), [0; 3]);
            mark_differences(&a, i..i + count, &b, j, &mut marks);
            let [a, b] = [a, b].map(Vector::into_cells);
            for row in 0..192 {
                let differs = row < count && a.get(i + row) != b.get(j + row);
                assert_eq!(marks[row / 64] >> (row % 64) & 1 == 1, differs, "round {round}, row {row}");
            }
        }
    }
}
