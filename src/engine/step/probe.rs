//! A look at the first keys of both tables, to see whether a walk is worth starting.

use std::collections::HashMap;

use super::order::KeyOrder;
use super::twins::Twins;
use crate::engine::Engine;
use crate::error::{ErrorKind, Result};
use crate::input::{PIECES_IN_MEMORY, Scan, Segmenter, Size};
use crate::plan::{SIDES, SOURCE, TARGET};
use crate::row::RowCoder;
use crate::runtime::{Queue, pull};

const MOST_KEYS: usize = 8192;

/// What a walk goes by.
pub(in crate::engine) struct Walk {
    pub(super) order: KeyOrder,
    pub(super) twins: Twins,
    /// The tables start in the same order. Otherwise only their twins make the walk worth it.
    pub(super) is_in_step: bool,
    pub(super) positions_per_row: [f64; 2],
    /// The side whose row groups are kept whole. The other is cut to fit.
    pub(super) leader: usize,
    /// The bytes of one side's batches that a thread may hold while it looks for the place.
    pub(super) window_bytes: usize,
    /// All that a thread needs for a pair of segments.
    pub(super) permit: usize,
}

/// The start of one table.
struct Head {
    side: usize,
    keys: Vec<Vec<u8>>,
    positions_per_row: f64,
    /// The rows of its first row group. Text has none.
    group_rows: u64,
}

impl Engine<'_> {
    /// `None` if the tables cannot be walked in step, or do not start in the same order.
    /// `permits` are the largest that a piece of each side needs.
    pub(in crate::engine) fn plan_walk(&self, permits: [usize; 2]) -> Result<Option<Walk>> {
        let budget = &self.runtime.budget;
        let window_bytes = budget.per_task / 4;
        let text_bytes = (PIECES_IN_MEMORY + 1) * budget.per_piece;
        let permit = permits
            .iter()
            .fold(0usize, |all, own| all.saturating_add(own.max(&text_bytes).saturating_add(window_bytes)));
        // With fewer than half of the threads at work, reading one table at a time is faster.
        let fits = permit.saturating_mul(budget.threads.div_ceil(2).max(budget.threads.min(2)))
            <= budget.largest_permit() / 8 * 7;
        if !fits || !self.plan.is_keyed() || !self.sides.iter().all(|side| side.table.can_be_read_again()) {
            return Ok(None);
        }
        let sides = Queue::new(SIDES);
        let read =
            || std::iter::from_fn(|| sides.next(self.runtime).transpose()).map(|side| self.head(side?)).collect();
        let heads = unless_unreadable(
            self.runtime.progress.without_advancing(|| self.runtime.on_each_thread::<Vec<Head>>(read)),
        )?;
        let mut heads: Vec<Head> = heads.into_iter().flatten().flatten().collect();
        heads.sort_by_key(|head| head.side);
        let [source, target] = &heads[..] else { return Ok(None) };

        // A filter that drops the start of a table leaves nothing to go by.
        if self.is_filtered() && heads.iter().any(|head| head.keys.is_empty()) {
            return Ok(None);
        }
        let order = KeyOrder::new(self.plan, &source.keys);
        let ascends = |head: &Head| head.keys.is_sorted_by(|a, b| order.compare(a, b).is_le());
        let rows: HashMap<&[u8], usize> = source.keys.iter().map(Vec::as_slice).zip(0..).collect();
        let rows: Vec<Option<usize>> = target.keys.iter().map(|key| rows.get(&key[..]).copied()).collect();
        let in_step = rows.windows(2).filter(|pair| pair[0].is_some_and(|row| pair[1] == Some(row + 1))).count();
        let is_in_step = ascends(source) && ascends(target) || in_step * 8 >= source.keys.len().min(target.keys.len());
        let Some(twins) = unless_unreadable(Twins::find(self))? else { return Ok(None) };
        if !is_in_step && twins.likely_rows() < self.expected_rows().div_ceil(4) {
            return Ok(None);
        }
        self.runtime.make_room(permit, String::new)?;
        let leader = if target.group_rows > source.group_rows { TARGET } else { SOURCE };
        let positions_per_row = [source.positions_per_row, target.positions_per_row];
        Ok(Some(Walk { order, twins, is_in_step, positions_per_row, leader, window_bytes, permit }))
    }

    fn head(&self, side: usize) -> Result<Head> {
        let (table, budget) = (self.sides[side].table, &self.runtime.budget);
        let scan = Scan::new(table, &self.plan.sides[side].read[..self.plan.keys.len()], None, self.runtime);
        let is_text = table.text_traits().is_text_format;
        let segment =
            Segmenter::new(&scan).take(if is_text { 2 * budget.per_piece } else { MOST_KEYS } as u64, 0, true)?;
        let segment = scan.load(segment)?;
        let (positions, mut coder) = (segment.positions.end, RowCoder::new(self.plan, side, self.runtime));
        let (mut keys, mut bytes, mut rows) = (Vec::new(), 0, 0);
        pull(
            |each| scan.read_segment(segment, each),
            |next| {
                // Text is read to the end of the segment, to learn how long its rows are.
                while let Some(batch) = next()? {
                    coder.load(&batch)?;
                    rows += batch.rows;
                    for key in (0..batch.rows).map(|row| coder.key(row)) {
                        if keys.len() < MOST_KEYS && bytes < budget.per_thread / 8 {
                            bytes += key.len() + 32;
                            keys.push(key.to_vec());
                        }
                    }
                    if !is_text && keys.len() < rows {
                        break;
                    }
                }
                Ok(())
            },
        )?;
        // Under a filter, `rows` are only those that it kept.
        let size = table.size().filter(|_| self.is_filtered()).unwrap_or(Size { bytes: positions, rows: rows as u64 });
        let (positions_per_row, group_rows) =
            if is_text { (size.bytes.max(1) as f64 / size.rows.max(1) as f64, 0) } else { (1.0, positions) };
        Ok(Head { side, keys, positions_per_row, group_rows })
    }

    pub(super) fn is_filtered(&self) -> bool {
        self.sides.iter().any(|side| !side.table.filtered_columns().is_empty())
    }
}

/// `None` for a fault in an input or a lack of memory. Reading one table at a time may not meet it, and
/// otherwise reports it in its proper order.
pub(super) fn unless_unreadable<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::Input | ErrorKind::Resource) => Ok(None),
        result => result.map(Some),
    }
}
