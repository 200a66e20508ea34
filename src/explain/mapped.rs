//! The pairs of an old and a new value that recur in a column.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::wording::counted;

/// The recurring pairs of one column.
#[derive(Default)]
pub(super) struct Mapping {
    pub cells: u64,
    pub pairs: u64,
    /// The most frequent pairs, with their wording and their hashes.
    pub largest: BTreeSet<(Reverse<u64>, String, u64)>,
    /// The least hash among the pairs that do not recur. It provides an example of those, however many pairs do recur.
    pub outsider: Option<u64>,
}

impl Mapping {
    /// Whether the pair with this hash recurs. `None` if too many do to tell.
    pub fn contains(&self, hash: u64) -> Option<bool> {
        let is_listed = self.largest.iter().any(|pair| pair.2 == hash);
        (is_listed || self.largest.len() as u64 == self.pairs || self.outsider == Some(hash)).then_some(is_listed)
    }

    pub fn phrase(&self) -> String {
        let shown: Vec<_> = self.largest.iter().take(2).map(|pair| pair.1.as_str()).collect();
        match self.pairs - shown.len() as u64 {
            0 => shown.join(", "),
            more => format!("{} and {}", shown.join(", "), counted(more, "more pair")),
        }
    }

    pub fn absorb(&mut self, other: Self, most: usize) {
        self.outsider = self.outsider.into_iter().chain(other.outsider).min();
        self.cells += other.cells;
        self.pairs += other.pairs;
        self.largest.extend(other.largest);
        while self.largest.len() > most {
            self.largest.pop_last();
        }
    }
}
