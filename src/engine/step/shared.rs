//! What the threads of a walk have in common.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use super::alignment::Alignment;
use super::census::Hashes;
use super::probe::Walk;
use crate::engine::Engine;
use crate::engine::sample::Sampler;
use crate::error::{Error, Result};
use crate::input::LineFormat;
use crate::plan::SIDES;
use crate::value::Type;

pub(super) struct Shared<'a> {
    pub engine: &'a Engine<'a>,
    pub walk: &'a Walk,
    pub alignment: Mutex<Alignment>,
    pub samplers: [Sampler; 2],
    pub hashes: Hashes,
    /// Whether both sides are asked for their compared columns as one.
    pub is_pre_encoded: bool,
    /// How both sides' lines are read, if equal lines are sure to be equal rows.
    pub line_format: Option<Box<dyn LineFormat>>,
    /// How all that is read of both sides is written, if equal text is sure to be decoded alike.
    pub text_format: Option<Box<dyn LineFormat>>,
    pub shared_bytes: AtomicU64,
    /// By side: no key has been seen after a greater one.
    ascending: [AtomicBool; 2],
    settled_keys: AtomicU64,
    leftover_rows: AtomicU64,
    /// The settled keys whose rows had to be compared cell by cell.
    pub closer_looks: AtomicU64,
    /// So many leftovers are never a reason to give up.
    allowance: u64,
}

impl<'a> Shared<'a> {
    pub fn new(engine: &'a Engine<'a>, walk: &'a Walk) -> Self {
        let plan = engine.plan;
        let can_pre_encode = |side: usize| {
            engine.sides[side].table.text_traits().is_delimited
                && plan.sides[side].read.len() == plan.paired()
                && plan.values.iter().all(|pair| pair.keeps_cells(side))
        };
        let is_pre_encoded = SIDES.into_iter().all(can_pre_encode);
        let [source, target] =
            SIDES.map(|side| engine.sides[side].table.line_format(&plan.sides[side].read[plan.keys.len()..]));
        let alike = source.zip(target).filter(|(source, target)| is_pre_encoded && source.is_like(&**target));
        let [source, target] = SIDES.map(|side| engine.sides[side].table.line_format(&plan.sides[side].read));
        let is_raw = !engine.is_filtered()
            && plan.sides.iter().flat_map(|side| &side.columns).all(|column| column.kind == Type::Untyped);
        let text_format =
            source.zip(target).filter(|(source, target)| is_raw && source.is_like(&**target)).map(|(format, _)| format);
        Self {
            engine,
            walk,
            text_format,
            shared_bytes: 0.into(),
            alignment: Alignment::new(walk.positions_per_row).into(),
            samplers: SIDES.map(|side| Sampler::new(side, engine.sample_size())),
            hashes: Hashes::default(),
            is_pre_encoded,
            line_format: alike.map(|(format, _)| format),
            closer_looks: 0.into(),
            ascending: [true.into(), true.into()],
            settled_keys: 0.into(),
            leftover_rows: 0.into(),
            allowance: (engine.expected_rows() / 16).max(4096),
        }
    }

    pub fn ascends(&self, side: usize) -> bool {
        self.ascending[side].load(Relaxed)
    }

    pub fn descends(&self, side: usize) {
        self.ascending[side].store(false, Relaxed);
    }

    pub fn count(&self, settled_keys: usize, leftover_rows: usize) {
        self.settled_keys.fetch_add(settled_keys as u64, Relaxed);
        self.leftover_rows.fetch_add(leftover_rows as u64, Relaxed);
    }

    /// The keys that were settled, and the rows that were left over.
    pub fn counts(&self) -> [u64; 2] {
        [&self.settled_keys, &self.leftover_rows].map(|count| count.load(Relaxed))
    }

    /// Lines pay while most are equal. They are not if only one writer quotes, say.
    pub fn compares_lines(&self) -> bool {
        self.line_format.is_some() && self.are_most_equal()
    }

    pub fn are_most_equal(&self) -> bool {
        self.closer_looks.load(Relaxed) <= self.settled_keys.load(Relaxed) / 8
    }

    /// Fails if the walk should be given up. Leftovers are spilled whole, so where most rows are left over,
    /// digests do better. Sorted tables go on, since what they leave over is what really differs, unless a filter
    /// hides the place from the threads.
    pub fn check(&self) -> Result<()> {
        let [settled, leftover] = self.counts();
        let goes_on = SIDES.iter().all(|&side| self.ascends(side)) && !self.engine.is_filtered();
        let has_strayed = leftover > 2 * settled + self.allowance && !goes_on;
        match has_strayed || !self.engine.runtime.should_continue()? {
            true => Err(Error::resource("the tables are no longer in step")),
            false => Ok(()),
        }
    }
}
