//! Finds out whether a table's keys ascend, which proves that equal ones are neighbours.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hint::select_unpredictable;

use crate::cell::{Cell, Cells, Layout, Vector};
use crate::plan::{Plan, SIDES};
use crate::value::Type;

/// An order on canonical keys.
///
/// Any total preorder gives a sound proof. This one tries to be that of the program that sorted the table.
pub(super) struct KeyOrder(Vec<Collation>);

#[derive(Clone, Copy)]
enum Collation {
    Integer,
    /// Shorter text comes first, as `9` does before `10`.
    Digits,
    Bytes,
}

impl KeyOrder {
    /// Goes by the keys' types and, for text, by what some of them look like.
    pub fn new(plan: &Plan, keys: &[Vec<u8>]) -> Self {
        let is_digits = |column: usize| {
            keys.iter().filter_map(|key| Cells(key).nth(column)).all(|cell| cell.bytes().iter().all(u8::is_ascii_digit))
        };
        let collation = |(column, canonical_type): (usize, &Option<Type>)| match canonical_type {
            Some(Type::Text) if is_digits(column) => Collation::Digits,
            Some(Type::Text | Type::Binary | Type::Uuid) | None => Collation::Bytes,
            Some(_) => Collation::Integer,
        };
        Self(plan.keys.iter().map(|key| &key.canonical_type).enumerate().map(collation).collect())
    }

    #[inline]
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let (mut a, mut b) = (Cells(a), Cells(b));
        for collation in &self.0 {
            let order = collation.compare(a.cell(), b.cell());
            if order.is_ne() {
                return order;
            }
        }
        // A foreign cell counts as two, so some may be left.
        a.0.cmp(b.0)
    }

    /// How each key of a batch but the last compares with the next. `None` if that must be asked of [`Self::compare`],
    /// which is several times as slow.
    pub fn of_neighbours<'a>(&self, column: impl Fn(usize) -> &'a Vector) -> Option<Vec<Ordering>> {
        let mut orders = vec![Ordering::Equal; column(0).len() - 1];
        for (index, collation) in self.0.iter().enumerate() {
            match (collation, column(index)) {
                (_, Vector { nulls: Some(_), .. }) => return None,
                (Collation::Integer, Vector { layout: Layout::Narrow(values), .. }) => refine(&mut orders, values),
                (Collation::Integer, Vector { layout: Layout::Wide(values), .. }) => refine(&mut orders, values),
                (Collation::Digits, Vector { layout: Layout::Views(texts), .. })
                    if texts.lengths().all(|length| length <= 12) =>
                {
                    // A view of up to 12 bytes is the length and then the text. Reversed, it sorts by those.
                    let rank = |&view: &u128| view.swap_bytes() >> (8 * (12 - view as u32));
                    refine(&mut orders, &texts.views().iter().map(rank).collect::<Vec<_>>());
                }
                _ => return None,
            }
        }
        Some(orders)
    }
}

/// Breaks the ties between neighbours by one more column.
fn refine<T: Ord>(orders: &mut [Ordering], values: &[T]) {
    for ((order, value), next) in orders.iter_mut().zip(values).zip(&values[1..]) {
        *order = select_unpredictable(order.is_eq(), value.cmp(next), *order);
    }
}

impl Collation {
    #[inline(always)]
    fn compare(self, a: Cell, b: Cell) -> Ordering {
        match self {
            Self::Integer if a.0.len().max(b.0.len()) <= 9 => a.int().cmp(&b.int()),
            Self::Integer => (a.0.len() > 9, a.int(), a.0).cmp(&(b.0.len() > 9, b.int(), b.0)),
            // The header comes first, and holds the length.
            Self::Digits => a.0.iter().cmp(b.0),
            Self::Bytes => a.bytes().cmp(b.bytes()),
        }
    }
}

/// The first and the last key of one side of a segment.
pub(super) type Ends = Option<[Vec<u8>; 2]>;

/// Checks the order from each segment to the next. Segments end in any order, so some wait here for their turn.
#[derive(Default)]
pub(super) struct Borders {
    waiting: BTreeMap<usize, ([Ends; 2], bool)>,
    checked: usize,
    /// Each with whether its row was settled.
    last_keys: [Option<(Vec<u8>, bool)>; 2],
}

impl Borders {
    /// Returns, by side, whether the keys ascend across all the borders that this segment completes.
    /// If the rows at its ends `are_settled`, and not left over, a key may not even be the same on both sides of a border.
    pub fn add(&mut self, segment: usize, ends: [Ends; 2], are_settled: bool, order: &KeyOrder) -> [bool; 2] {
        let mut ascend = [true; 2];
        self.waiting.insert(segment, (ends, are_settled));
        while let Some((ends, are_settled)) = self.waiting.remove(&self.checked) {
            for (side, [first, last]) in SIDES.into_iter().zip(ends).filter_map(|(side, ends)| Some((side, ends?))) {
                ascend[side] &=
                    self.last_keys[side].replace((last, are_settled)).is_none_or(|(before, was_settled)| {
                        let across = order.compare(&before, &first);
                        across.is_lt() || across.is_eq() && !was_settled && !are_settled
                    });
            }
            self.checked += 1;
        }
        ascend
    }

    /// Whether every segment that was added has been checked.
    pub fn is_complete(&self) -> bool {
        self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int32Array, Int64Array, StringViewArray};

    use super::*;
    use crate::cell::Rows;

    #[test]
    fn columns_are_ordered_as_their_cells_are() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut pick = |count: usize| (0..2000).map(|_| random.usize(..count)).collect::<Vec<_>>().into_iter();
        let columns = [
            Vector::new(&Int32Array::from_iter_values(pick(3).map(|at| [-200, 0, 200][at]))),
            Vector::new(&StringViewArray::from_iter_values(
                pick(6).map(|at| ["", "9", "10", "1\0", "é", "123456789012"][at]),
            )),
            Vector::new(&Int64Array::from_iter_values(pick(3).map(|at| [i64::MIN, 1, 1 << 40][at]))),
        ]
        .map(Result::unwrap);
        let (order, mut keys) =
            (KeyOrder(vec![Collation::Integer, Collation::Digits, Collation::Integer]), Rows::default());
        keys.encode(&columns.each_ref(), 2000);
        let expected: Vec<_> = (1..2000).map(|row| order.compare(keys.row(row - 1), keys.row(row))).collect();
        assert!(expected.contains(&Ordering::Equal));
        assert_eq!(order.of_neighbours(|column| &columns[column]), Some(expected));
    }
}
