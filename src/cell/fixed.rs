//! Numbers at fixed places at the start of a row that is only to be digested, which takes one store for each.
//!
//! ```text
//! | a slot of 4 or 8 bytes for each | a bit for each | the other columns' cells | the misfits |
//! ```
//!
//! A bit is set, and its slot is zero, unless the cell is an integer that fits. If that is not for being NULL, the row ends
//! with the column's number and the cell. So no two rows share an encoding, whatever the layouts that they came in.

use std::ops::Range;

use arrow::buffer::{BooleanBuffer, NullBuffer};

use super::{ByteList, Cell, Layout, Vector, push_int};

/// A column of integers that fit their slots, where they are not NULL.
#[derive(Clone, Copy)]
pub(crate) struct FixedColumn<'a> {
    pub vector: &'a Vector,
    pub width: usize,
}

/// If column `number` cannot go into slots of `width` as it is: the cells that can, and the ends of the rows for the others.
pub(crate) fn misfits(vector: &Vector, width: usize, number: usize) -> Option<[Vector; 2]> {
    let fits = |value: i64| width == 8 || i32::try_from(value).is_ok();
    match &vector.layout {
        Layout::Narrow(_) => return None,
        Layout::Wide(values) if width == 8 || values.iter().fold(true, |all, &value| all & fits(value)) => return None,
        _ => {}
    }
    let (mut values, mut ends, mut cell, mut again) =
        (Vec::with_capacity(vector.len()), ByteList::default(), Vec::new(), Vec::new());
    let are_in_slots = BooleanBuffer::collect_bool(vector.len(), |row| {
        cell.clear();
        again.clear();
        vector.push_cell(row, &mut cell);
        values.push(Cell(&cell).int());
        push_int(values[row], &mut again);
        let is_in_slot = again == cell && fits(values[row]);
        if !is_in_slot && Cell(&cell) != Cell::NULL {
            push_int(number as i64, &mut ends.bytes);
            ends.bytes.extend_from_slice(&cell);
        }
        ends.close();
        is_in_slot
    });
    Some([
        Vector { layout: Layout::Wide(values.into()), nulls: Some(NullBuffer::new(are_in_slots)) },
        Vector::from_cells(ends),
    ])
}

/// The bytes that the slots and their bits take.
pub(super) fn prefix_bytes(columns: &[FixedColumn]) -> usize {
    columns.iter().map(|column| column.width).sum::<usize>() + columns.len().div_ceil(8)
}

/// Writes up to 64 `rows`, each at its place in `starts`.
#[inline(always)]
pub(super) fn write_slots(columns: &[FixedColumn], rows: Range<usize>, buffer: &mut [u8], starts: &[u32]) {
    #[inline(always)]
    fn store<T: Copy, const WIDTH: usize>(
        values: &[T],
        bytes: impl Fn(T) -> [u8; WIDTH],
        buffer: &mut [u8],
        starts: &[u32],
    ) {
        values
            .iter()
            .zip(starts)
            .for_each(|(&value, &start)| buffer[start as usize..][..WIDTH].copy_from_slice(&bytes(value)));
    }
    let (bits, mut offset) = (prefix_bytes(columns) - columns.len().div_ceil(8), 0);
    for byte in bits..bits + columns.len().div_ceil(8) {
        starts.iter().for_each(|&start| buffer[start as usize + byte] = 0);
    }
    for (number, &FixedColumn { vector, width }) in columns.iter().enumerate() {
        let slots = &mut buffer[offset..];
        match (&vector.layout, width) {
            (Layout::Narrow(values), 4) => store(&values[rows.clone()], i32::to_le_bytes, slots, starts),
            (Layout::Narrow(values), _) => {
                store(&values[rows.clone()], |value| i64::from(value).to_le_bytes(), slots, starts)
            }
            (Layout::Wide(values), 4) => {
                store(&values[rows.clone()], |value| (value as i32).to_le_bytes(), slots, starts)
            }
            (Layout::Wide(values), _) => store(&values[rows.clone()], i64::to_le_bytes, slots, starts),
            _ => unreachable!("misfits have been taken out"),
        }
        if let Some(nulls) = &vector.nulls {
            let valid = nulls.inner().inner().bit_chunks(nulls.offset() + rows.start, rows.len()).iter_padded().next();
            let mut absent = !valid.unwrap_or(0) & u64::MAX >> (64 - rows.len());
            while absent != 0 {
                let row = &mut buffer[starts[absent.trailing_zeros() as usize] as usize..];
                if width == 4 {
                    row[offset..][..4].fill(0)
                } else {
                    row[offset..][..8].fill(0)
                }
                row[bits + number / 8] |= 1 << (number % 8);
                absent &= absent - 1;
            }
        }
        offset += width;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::cell::{Rows, push_bytes, push_null};

    #[test]
    fn rows_are_encoded_alike_only_if_their_cells_are() {
        let numbers = [None, Some(0), Some(1), Some(-1), Some(1 << 31), Some(i64::MIN)];
        let of_number = |number: &Option<i64>| {
            let mut cell = Vec::new();
            match number {
                Some(number) => push_int(*number, &mut cell),
                None => push_null(&mut cell),
            }
            cell
        };
        let of_bytes = |body: &[u8]| {
            let mut cell = Vec::new();
            push_bytes(body, &mut cell);
            cell
        };
        let cells: Vec<Vec<u8>> =
            numbers.iter().map(of_number).chain([&[][..], &[0, 0], &[1; 9]].map(of_bytes)).collect();
        let vector = |index: usize, is_encoded: bool| match numbers.get(index).filter(|_| !is_encoded) {
            Some(number) => Vector {
                layout: Layout::Wide(vec![number.unwrap_or(7)].into()),
                nulls: number.is_none().then(|| NullBuffer::new_null(1)),
            },
            None => {
                let mut list = ByteList::default();
                list.bytes.extend(&cells[index]);
                list.close();
                Vector::from_cells(list)
            }
        };
        let (mut seen, mut rows) = (HashMap::new(), Rows::default());
        for (pair, is_encoded) in (0..cells.len().pow(2)).flat_map(|pair| [(pair, false), (pair, true)]) {
            let vectors = [pair / cells.len(), pair % cells.len()].map(|index| vector(index, is_encoded));
            let splits = [0, 1].map(|number| misfits(&vectors[number], 4 << number, number));
            let fixed = [0, 1].map(|number| FixedColumn {
                vector: splits[number].as_ref().map_or(&vectors[number], |own| &own[0]),
                width: 4 << number,
            });
            rows.encode_range(&fixed, &splits.iter().flatten().map(|own| &own[1]).collect::<Vec<_>>(), 0..1);
            rows.pad();
            assert_eq!(*seen.entry(rows.row(0).to_vec()).or_insert(pair), pair);
        }
        assert_eq!(seen.len(), cells.len().pow(2));
    }
}
