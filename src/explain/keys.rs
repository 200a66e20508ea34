//! A few of many keys, such as those that a side has more than once.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use super::context::Context;
use super::example::key_as_text;

const MOST_KEYS: usize = 5;

/// The keys with the least hashes, as text.
#[derive(Default)]
pub(super) struct FewKeys(BTreeMap<u64, Vec<Option<String>>>);

impl FewKeys {
    /// `cells` are the key as `side` has it.
    pub fn see(&mut self, side: usize, cells: &[u8], context: &Context) {
        self.offer(xxh3_64(cells), || key_as_text(side, cells, context));
    }

    fn offer(&mut self, hash: u64, key: impl FnOnce() -> Vec<Option<String>>) {
        if self.0.len() < MOST_KEYS || self.0.last_key_value().is_some_and(|(&last, _)| hash < last) {
            self.0.insert(hash, key());
        }
        if self.0.len() > MOST_KEYS {
            self.0.pop_last();
        }
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(hash, key)| self.offer(hash, || key));
    }

    /// The keys, sorted by the length of their first part and then as text, which puts numbers in order.
    pub fn keys(self) -> Vec<Vec<Option<String>>> {
        let mut keys: Vec<_> = self.0.into_values().collect();
        keys.sort_by_cached_key(|key| (key.iter().flatten().next().map(String::len), key.clone()));
        keys
    }
}
