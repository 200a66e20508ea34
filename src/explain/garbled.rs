//! Finds one-sided keys that are the same text in a wrong encoding.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_64;

use super::pairing::deciding;
use super::spelling::garbling;
use crate::cell::Cells;
use crate::plan::Plan;
use crate::wording::counted;

const MOST_KEYS: usize = 300;
const LONGEST_KEY: usize = 800;

/// A sample of one side's keys that have more than ASCII. It goes by a hash of the rest, which garbling leaves alone.
#[derive(Default)]
pub(super) struct Foreign(BTreeSet<(u64, String)>);

impl Foreign {
    pub fn see(&mut self, side: usize, row: &[u8], plan: &Plan) {
        let (pairs, is_plain) = (deciding(plan), |byte: &u8| byte.is_ascii() && !b"?\r".contains(byte));
        let cells = || pairs.iter().zip(Cells(row));
        let is_odd = cells().any(|(pair, cell)| pair.kinds[side].is_text() && !cell.bytes().iter().all(is_plain));
        if is_odd && Cells(row).take_bytes(pairs.len()).len() <= LONGEST_KEY {
            let text: String = cells().map(|(pair, cell)| format!("{}\t", pair.value(side, cell))).collect();
            self.add((xxh3_64(&text.bytes().filter(is_plain).collect::<Vec<_>>()), text));
        }
    }

    fn add(&mut self, key: (u64, String)) {
        self.0.insert(key);
        if self.0.len() > MOST_KEYS {
            self.0.pop_last();
        }
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|key| self.add(key));
    }
}

pub(super) fn garbling_hints([source, target]: [&Foreign; 2], plan: &Plan) -> Vec<String> {
    let mut counts = BTreeMap::<_, u64>::new();
    for (hash, own) in &source.0 {
        let mut alike = target.0.range((*hash, String::new())..).take_while(|other| other.0 == *hash);
        alike
            .find_map(|(_, other)| garbling(own, other))
            .into_iter()
            .for_each(|found| *counts.entry(found).or_default() += 1);
    }
    let at_least = if source.0.len().max(target.0.len()) == MOST_KEYS { "at least " } else { "" };
    let noun = if plan.is_keyed() { "one-sided key" } else { "one-sided row" };
    counts
        .into_iter()
        .map(|(found, count)| format!("{at_least}{} would pair but for the encoding: {found}", counted(count, noun)))
        .collect()
}
