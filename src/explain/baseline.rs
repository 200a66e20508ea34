//! A sample of all the rows of each table, which tells what is unusual about the rows that differ.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use crate::cell::{Cell, Cells, push_bytes};
use crate::engine::sample_threshold;
use crate::plan::{Plan, SIDES};

const MOST_PAIRED: usize = 400;
const MOST_ONE_SIDED: usize = 100;
const LONGEST_CELL: usize = 64;

/// Cuts a row down to a sketch of bounded size: its first paired cells, then its first one-sided ones.
pub(super) struct Sketcher {
    pub paired: usize,
    pub one_sided: [usize; 2],
    skipped: usize,
    pub sample_size: u64,
}

impl Sketcher {
    pub fn new(plan: &Plan) -> Self {
        let paired = plan.paired().min(MOST_PAIRED);
        let one_sided = SIDES.map(|side| plan.only_in(side).len().min(MOST_ONE_SIDED));
        let sample_size = (30_000 / (paired + one_sided[0].max(one_sided[1])).max(1)).clamp(60, 1500) as u64;
        Self { paired, one_sided, skipped: plan.paired() - paired, sample_size }
    }

    pub fn sketch(&self, side: usize, row: &[u8], out: &mut Vec<u8>) {
        let mut cells = Cells(row);
        for position in 0..self.paired + self.one_sided[side] {
            if position == self.paired {
                cells.take_bytes(self.skipped);
            }
            match cells.cell() {
                cell if is_whole(cell) => out.extend_from_slice(cell.0),
                cell => {
                    let mut stand_in = [0; LONGEST_CELL + 1];
                    stand_in[..8].copy_from_slice(&xxh3_64(cell.bytes().trim_ascii()).to_le_bytes());
                    push_bytes(&stand_in, out);
                }
            }
        }
    }
}

/// Whether a sketch's cell is the row's own. A long one is replaced by its hash.
pub(super) fn is_whole(cell: Cell) -> bool {
    cell.bytes().len() <= LONGEST_CELL
}

/// Each side's sampled sketches, by the hash of their key. Both sides therefore sample the same keys.
#[derive(Default)]
pub(super) struct Baseline(pub [BTreeMap<u64, Vec<u8>>; 2]);

impl Baseline {
    pub fn offer(&mut self, side: usize, hash: u64, sketch: Vec<u8>, size: u64) {
        let rows = &mut self.0[side];
        if rows.get(&hash).is_none_or(|known| sketch < *known) {
            rows.insert(hash, sketch);
        }
        if rows.len() as u64 > size {
            rows.pop_last();
        }
    }

    /// Drops the rows above the final threshold. They were offered while the table's size was still unknown.
    pub fn settle(&mut self, side: usize, size: u64, rows: u64) {
        self.0[side].retain(|&hash, _| hash <= sample_threshold(size, rows));
    }

    pub fn rows(&self, side: usize) -> impl Iterator<Item = Cells<'_>> {
        self.0[side].values().map(|sketch| Cells(sketch))
    }

    /// The sampled rows whose key is in both samples.
    pub fn pairs(&self) -> impl Iterator<Item = [Cells<'_>; 2]> {
        self.0[0].iter().filter_map(|(hash, source)| Some([Cells(source), Cells(self.0[1].get(hash)?)]))
    }

    /// One paired column of `pairs`, without the long cells.
    pub fn paired_cells(&self, position: usize) -> impl Iterator<Item = [Cell<'_>; 2]> {
        let cells = self
            .pairs()
            .filter_map(move |[mut source, mut target]| Some([source.nth(position)?, target.nth(position)?]));
        cells.filter(|cells| cells.iter().all(|&cell| is_whole(cell)))
    }
}
