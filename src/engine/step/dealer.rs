//! Hands each thread a segment of one table, and the segment of the other that should hold the same keys.

use parking_lot::Mutex;

use super::alignment::Alignment;
use super::probe::Walk;
use crate::engine::Engine;
use crate::error::Result;
use crate::input::{PIECES_IN_MEMORY, Scan, Segment, Segmenter};
use crate::plan::{SIDES, SOURCE};

/// A thread that loses its place may not find it again before its segment ends.
const MOST_SEGMENT_ROWS: f64 = (1 << 20) as f64;

pub(super) struct Dealer<'s, 'a> {
    walk: &'s Walk,
    alignment: &'s Mutex<Alignment>,
    /// They are locked hand over hand, so one thread can cut the leader while another cuts the follower.
    leader: Mutex<Leader<'s, 'a>>,
    follower: Mutex<Segmenter<'s, 'a>>,
    /// The most rows of a segment, unless a row group has more.
    most_rows: f64,
    leader_rows: f64,
    threads: f64,
}

struct Leader<'s, 'a> {
    segmenter: Segmenter<'s, 'a>,
    dealt: usize,
    /// The position up to which the follower has been dealt.
    follower_end: f64,
}

impl<'s, 'a> Dealer<'s, 'a> {
    pub fn new(engine: &Engine, walk: &'s Walk, scans: &'s [Scan<'a>; 2], alignment: &'s Mutex<Alignment>) -> Self {
        let budget = &engine.runtime.budget;
        let is_text = |side: &usize| engine.sides[*side].table.text_traits().is_text_format;
        let text_rows = |side: usize| ((PIECES_IN_MEMORY - 1) * budget.per_piece) as f64 / walk.positions_per_row[side];
        let segmenter = |side: usize| {
            let mut segmenter = Segmenter::new(&scans[side]);
            segmenter.skipped = walk.twins.walked_groups(side);
            segmenter
        };
        let leader_rows =
            engine.sides[walk.leader].table.size().map_or(0, |size| size.rows.saturating_sub(walk.twins.walked_rows()));
        Self {
            walk,
            alignment,
            leader: Leader { segmenter: segmenter(walk.leader), dealt: walk.twins.all.len(), follower_end: 0.0 }.into(),
            follower: segmenter(1 - walk.leader).into(),
            most_rows: SIDES.into_iter().filter(is_text).map(text_rows).fold(MOST_SEGMENT_ROWS, f64::min),
            leader_rows: leader_rows as f64,
            threads: budget.threads as f64,
        }
    }

    /// The number of the next pair of segments, and the pair. `None` once both tables have ended.
    pub fn deal(&self) -> Result<Option<(usize, [Segment<'a>; 2])>> {
        let (side, mut leader) = (self.walk.leader, self.leader.lock());
        let [own_step, other_step] = [side, 1 - side].map(|side| self.walk.positions_per_row[side]);
        let start = leader.segmenter.position as f64;
        // Each border costs a little, so segments start long. They get shorter so that the threads end together.
        let rows = ((self.leader_rows - start / own_step) / (2.0 * self.threads))
            .max(self.most_rows / 64.0)
            .min(self.most_rows)
            .max(2.0);

        let across = |position: f64| self.alignment.lock().across(side, position);
        let (mut own, mut end) = (Segment::default(), leader.follower_end + rows * other_step);
        // Otherwise the follower has a block that the leader lacks, and goes on alone.
        if !leader.segmenter.has_ended && across(start) < end {
            own = leader.segmenter.take((start + rows * own_step) as u64, (rows * own_step / 64.0) as u64, true)?;
            end = across(own.positions.end as f64).max(leader.follower_end);
        }
        let (number, has_ended) = (leader.dealt, leader.segmenter.has_ended);
        (leader.dealt, leader.follower_end) = (number + 1, end);

        let mut follower = self.follower.lock();
        drop(leader);
        // A sliver of a row group is not worth opening it for, and a sliver of text holds no row.
        let slack = if other_step > 1.0 { other_step * 2.0 } else { rows / 256.0 };
        let other = follower.take(end as u64, slack as u64, false)?;
        if has_ended && follower.has_ended && own.is_empty() && other.is_empty() {
            return Ok(None);
        }
        Ok(Some((number, if side == SOURCE { [own, other] } else { [other, own] })))
    }
}
