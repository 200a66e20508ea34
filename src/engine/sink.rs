//! How results leave the engine.

use std::ops::Range;

use arrow::array::ArrayRef;

use crate::cell::{Cell, Rows};
use crate::error::Result;
use crate::plan::{Plan, SIDES, SOURCE};
use crate::runtime::Runtime;

/// Something that wants the results. Each thread gets its own observer in each phase.
pub(crate) trait Sink: Sync {
    fn observer(&self) -> Box<dyn Observer + '_>;

    /// How many rows of each table it would like to see as a sample.
    fn sample_size(&self) -> u64 {
        0
    }

    /// Whether it has a use for the keys that match and occur once on each side. If none has, they may only be counted.
    fn wants_matches(&self) -> bool {
        false
    }

    /// Whether duplicated keys must be told apart into identical and conflicting ones, which can cost a digest.
    fn wants_conflicts(&self) -> bool {
        false
    }
}

/// Rows are cells as they were read, laid out as the plan says. Calls come in no particular order.
pub(crate) trait Observer {
    /// Called once for each key. A comparison without a key has none.
    fn key(&mut self, _outcome: &KeyOutcome) -> Result<()> {
        Ok(())
    }

    /// Stands for a call of `key` for each of many keys that match, and that each side has once.
    fn matched(&mut self, keys: &MatchedKeys) -> Result<()> {
        keys.outcomes().try_for_each(|outcome| self.key(&outcome))
    }

    /// Two rows of one key that differ.
    fn changed(&mut self, _rows: [&[u8]; 2], _differences: &[Difference]) -> Result<()> {
        Ok(())
    }

    /// A row that has no partner. It is a `surplus` duplicate if the other side has its key.
    fn unpaired(&mut self, _side: usize, _row: &[u8], _surplus: bool) -> Result<()> {
        Ok(())
    }

    /// A row that may be in the sample. Those are sure to come whose `hash` is below the share that
    /// the sample has of the table, so the sample does not depend on the order of the rows.
    fn sampled(&mut self, _side: usize, _hash: u64, _row: &[u8]) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()>;
}

pub(crate) struct KeyOutcome<'a> {
    /// The key as `side` has it, which is the source unless that lacks the key or hides it.
    pub cells: &'a [u8],
    pub side: usize,
    pub rows: [u64; 2],
    pub matched: bool,
}

/// Some rows of a batch of the source.
pub(crate) struct MatchedKeys<'a> {
    /// The batch's key columns as they were read, if they are at hand, and the same keys as cells.
    pub columns: &'a [ArrayRef],
    pub cells: &'a Rows,
    pub runs: &'a [Range<usize>],
}

impl<'a> MatchedKeys<'a> {
    pub fn count(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    pub fn outcomes(&self) -> impl Iterator<Item = KeyOutcome<'a>> + use<'a> {
        let (cells, rows) = (self.cells, self.runs.iter().flat_map(Range::clone));
        rows.map(|row| KeyOutcome { cells: cells.row(row), side: SOURCE, rows: [1, 1], matched: true })
    }
}

pub(crate) struct Difference<'a> {
    /// An index into the plan's values.
    pub column: usize,
    pub cells: [Cell<'a>; 2],
}

/// Counts of keys or, where there is no key, of rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub matched: u64,
    pub changed: u64,
    pub only_in: [u64; 2],
    pub duplicated: [u64; 2],
    /// Duplicated keys whose rows are not all alike.
    pub conflicting: [u64; 2],
    /// By compared column: the cells that differ, and those that only a tolerance makes equal.
    pub different: Vec<u64>,
    pub tolerated: Vec<u64>,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.matched += other.matched;
        self.changed += other.changed;
        for side in SIDES {
            self.only_in[side] += other.only_in[side];
            self.duplicated[side] += other.duplicated[side];
            self.conflicting[side] += other.conflicting[side];
        }
        for (totals, counts) in [(&mut self.different, other.different), (&mut self.tolerated, other.tolerated)] {
            totals.resize(counts.len().max(totals.len()), 0);
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
    }
}

/// One thread's observers, and its counts.
pub(super) struct Dispatcher<'a> {
    pub observers: Vec<Box<dyn Observer + 'a>>,
    pub tally: Tally,
    pub runtime: &'a Runtime,
    /// The side whose spelling of a key is told, if it has that key.
    pub shown: usize,
    plan: &'a Plan,
}

impl<'a> Dispatcher<'a> {
    pub fn new(sinks: &[&'a dyn Sink], plan: &'a Plan, runtime: &'a Runtime) -> Self {
        let zeros = vec![0; plan.values.len()];
        let tally = Tally { different: zeros.clone(), tolerated: zeros, ..Tally::default() };
        Self { observers: sinks.iter().map(|sink| sink.observer()).collect(), tally, runtime, shown: SOURCE, plan }
    }

    #[inline]
    pub fn side_of_key(&self, rows: [u64; 2]) -> usize {
        self.shown ^ usize::from(rows[self.shown] == 0)
    }

    /// Settles a key. `cells` is the key as it was read, on the side that [`Self::side_of_key`] gives.
    #[inline]
    pub fn key(&mut self, cells: &[u8], rows: [u64; 2], matched: bool) -> Result<()> {
        let tally = &mut self.tally;
        if !self.plan.is_keyed() {
            let common = rows[0].min(rows[1]);
            tally.matched += common;
            SIDES.into_iter().for_each(|side| tally.only_in[side] += rows[side] - common);
            return Ok(());
        }
        match rows {
            [_, 0] => tally.only_in[0] += 1,
            [0, _] => tally.only_in[1] += 1,
            _ if matched => tally.matched += 1,
            _ => tally.changed += 1,
        }
        SIDES.into_iter().for_each(|side| tally.duplicated[side] += u64::from(rows[side] > 1));
        let outcome = KeyOutcome { cells, side: self.side_of_key(rows), rows, matched };
        self.observers.iter_mut().try_for_each(|observer| observer.key(&outcome))
    }

    pub fn matched(&mut self, keys: &MatchedKeys) -> Result<()> {
        self.tally.matched += keys.count() as u64;
        self.observers.iter_mut().try_for_each(|observer| observer.matched(keys))
    }

    pub fn unpaired(&mut self, side: usize, row: &[u8], surplus: bool) -> Result<()> {
        let _room = self.runtime.room_for_items(self.plan.sides[side].items(row, &[]))?;
        self.observers.iter_mut().try_for_each(|observer| observer.unpaired(side, row, surplus))
    }

    pub fn sampled(&mut self, side: usize, hash: u64, row: &[u8]) -> Result<()> {
        self.observers.iter_mut().try_for_each(|observer| observer.sampled(side, hash, row))
    }

    pub fn finish(self) -> Result<Tally> {
        self.observers.into_iter().try_for_each(Observer::finish)?;
        Ok(self.tally)
    }
}
