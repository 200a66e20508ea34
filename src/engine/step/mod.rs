//! Compares tables whose rows are in the same order, by walking both in step and reading each once.
//!
//! 1. The **probe** looks at the first keys of both tables. Unless they go together, no walk starts.
//! 2. Row groups that are the same bytes go first, as [`twins`]. Of the rest, the **dealer** gives each thread a segment of
//!    one table, and the segment of the other that should have the same keys. Text that both have is decoded once.
//! 3. The thread's **walker** finds runs of equal keys, and compares them a column at a time. After a row that only
//!    one side has, it finds the place again by looking keys up in a window. What it cannot pair is left over,
//!    and so is a row whose neighbour has, or may have, the same key.
//! 4. The sinks hear of a settled key at once, on the assumption that it occurs nowhere else. That is proved if the
//!    keys of both tables ascend throughout, and is otherwise checked by a **census**.
//! 5. The leftovers are partitioned and compared like any rows that differ.
//!
//! If the census fails, or the tables drift too far apart, the walk is abandoned and the comparison starts again
//! without it. A bad guess in steps 1 and 2 just leaves more rows over.

mod alignment;
mod bloom;
mod census;
mod dealer;
mod order;
mod probe;
mod shared;
mod twins;
mod walker;
mod window;

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use self::alignment::Alignment;
use self::dealer::Dealer;
use self::order::{Borders, Ends};
use self::probe::{Walk, unless_unreadable};
use self::shared::Shared;
use self::walker::Walker;
use super::{Engine, Outcome, Tally, Timings};
use crate::error::{Error, Result};
use crate::input::{Scan, Segment};
use crate::plan::{SIDES, SOURCE};
use crate::runtime::{Queue, pull};
use crate::spill::{Partition, gather};

impl Engine<'_> {
    /// `None` if the walk was abandoned.
    pub(super) fn walk(&self, walk: &Walk, timings: &mut Timings) -> Result<Option<Outcome>> {
        log::debug!("walking both tables in step");
        self.runtime.progress.begin("reading both tables", 0.85);
        let mut shared = Shared::new(self, walk);
        let scans = SIDES.map(|side| {
            let scan = Scan::new(self.sides[side].table, &self.plan.sides[side].read, None, self.runtime);
            scan.watching(self.plan.watches(side)).pre_encoding(if shared.is_pre_encoded {
                self.plan.values.len()
            } else {
                0
            })
        });
        let Some((mut tally, leftovers)) =
            unless_unreadable(timings.measure("walk", || self.walk_segments(&shared, &scans)))?
        else {
            return Ok(self.abandon("the tables drift apart, or cannot be read side by side"));
        };
        let ([settled, left_over], ascend) = (shared.counts(), SIDES.map(|side| shared.ascends(side)));
        log::debug!("{settled} keys settled in step, and {left_over} rows left over; keys ascend: {ascend:?}");

        let (rows, bytes) = (walk.twins.walked_rows(), shared.shared_bytes.load(Relaxed));
        log::debug!("{rows} rows and {bytes} bytes of text were stored alike on both sides");
        self.runtime.progress.begin("looking for duplicate keys", 0.9);
        if ascend != [true; 2] {
            let hashes = std::mem::take(&mut shared.hashes);
            let census = || self.settled_keys_are_unique(hashes, &leftovers, ascend[SOURCE]);
            if unless_unreadable(timings.measure("match", census))? != Some(true) {
                return Ok(self.abandon("a settled key occurs again"));
            }
        }

        self.runtime.progress.begin("comparing cells", 0.95);
        tally.add(timings.measure("compare", || self.compare_cells(leftovers))?);
        let differences =
            tally.changed + SIDES.iter().map(|&side| tally.only_in[side] + tally.duplicated[side]).sum::<u64>();
        if rows > 0 && (differences > 0 || SIDES.iter().any(|&side| !self.plan.only_in(side).is_empty())) {
            timings.measure("fetch", || walk.twins.offer_sample(&shared))?;
        }
        Ok(Some(Outcome::new(scans.map(Scan::finish), tally)))
    }

    /// Returns the counts of what was settled, and each side's leftovers.
    fn walk_segments(&self, shared: &Shared, scans: &[Scan; 2]) -> Result<(Tally, [Vec<Partition>; 2])> {
        let (budget, walk) = (&self.runtime.budget, shared.walk);
        let (borders, partitions) =
            (Mutex::new(Borders::default()), SIDES.map(|_| self.fanout(self.expected_rows() * 4, 8)));
        let check_border = |number: usize, ends: [Ends; 2], are_settled: bool| {
            let ascend = borders.lock().add(number, ends, are_settled, &walk.order);
            SIDES.into_iter().filter(|&side| !ascend[side]).for_each(|side| shared.descends(side));
        };
        let queue = Queue::new(0..walk.twins.all.len());
        let walk_twins = || {
            let mut walker = Walker::new(shared, &partitions);
            while let Some(index) = shared.check().and_then(|()| queue.take(self.runtime))? {
                check_border(index, walk.twins.walk(index, &mut walker, shared, scans)?, true);
            }
            walker.finish()
        };
        let of_twins = if walk.twins.all.is_empty() { Vec::new() } else { self.runtime.on_each_thread(walk_twins)? };
        if !walk.is_in_step && walk.twins.walked_rows() < self.expected_rows() / 4 {
            return Err(Error::resource("too few row groups are the same bytes"));
        }
        *shared.alignment.lock() = Alignment::new(walk.positions_per_row);
        let dealer = Dealer::new(self, walk, scans, &shared.alignment);
        let shares = self.runtime.on_each_thread(|| {
            let mut walker = Walker::new(shared, &partitions);
            while let Some((number, [source, target])) = shared.check().and_then(|()| dealer.deal())? {
                let (mut source, mut target) = (scans[0].load(source)?, scans[1].load(target)?);
                if let Some(format) = &shared.text_format {
                    shared
                        .shared_bytes
                        .fetch_add(Segment::share_text([&mut source, &mut target], &**format) as u64, Relaxed);
                }
                scans.iter().for_each(|scan| scan.allow_lines(shared.compares_lines()));
                let positions = [source.positions.clone(), target.positions.clone()];
                let ends = budget.with_permit(walk.permit, || {
                    pull(
                        |each| scans[0].read_segment(source, each),
                        |source| {
                            pull(
                                |each| scans[1].read_segment(target, each),
                                |target| walker.walk([&mut || source(), &mut || target()], positions),
                            )
                        },
                    )
                })?;
                check_border(number, ends, false);
            }
            walker.finish()
        })?;
        let (mut total, mut leftovers) = (Tally::default(), [Vec::new(), Vec::new()]);
        for (tally, shares) in of_twins.into_iter().chain(shares) {
            total.add(tally);
            leftovers.iter_mut().zip(shares).for_each(|(all, share)| all.push(share));
        }
        if !borders.into_inner().is_complete() {
            SIDES.into_iter().for_each(|side| shared.descends(side));
        }
        Ok((total, leftovers.map(gather)))
    }

    fn abandon(&self, why: &str) -> Option<Outcome> {
        log::debug!("the walk is abandoned: {why}");
        self.runtime.progress.start_over();
        None
    }
}
