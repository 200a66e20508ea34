//! The second read, of the rows that digests did not settle.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
use parking_lot::Mutex;

use super::Engine;
use crate::error::Result;
use crate::input::Scanned;
use crate::plan::SIDES;
use crate::row::{RowCoder, key_hash};
use crate::runtime::{Queue, Runtime};
use crate::spill::{Fanout, Partition, Partitioner, gather};

/// Requests are kept in this many lists for each side.
const LISTS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Compare,
    /// The other side lacks its key.
    Unpaired,
}

/// The positions of the wanted rows. A bitmap of a whole table would grow with it, so the pieces
/// are divided into rounds whose bitmaps fit in memory.
#[derive(Default)]
pub(super) struct Requests {
    rounds: [Vec<Range<usize>>; 2],
    lists: Vec<Partition>,
}

impl Requests {
    pub fn new(scanned: &[Scanned; 2], runtime: &Runtime) -> Self {
        let rounds_of = |scanned: &Scanned| {
            let (mut rounds, mut rows) = (Vec::<Range<usize>>::new(), 0);
            for (piece, count) in scanned.piece_rows().enumerate() {
                // Two bits a row, and a little for each piece.
                rows += count + 512;
                match rounds.last_mut() {
                    Some(round) if rows / 4 <= runtime.budget.per_task / 2 => round.end += 1,
                    _ => {
                        rounds.push(piece..piece + 1);
                        rows = count;
                    }
                }
            }
            rounds
        };
        Self { rounds: scanned.each_ref().map(rounds_of), lists: Vec::new() }
    }

    pub fn writer(&self, runtime: &Runtime) -> RequestWriter<'_> {
        RequestWriter { rounds: &self.rounds, lists: Partitioner::new(2 * LISTS, runtime) }
    }

    pub fn absorb(&mut self, share: Vec<Partition>) {
        self.lists = gather([std::mem::take(&mut self.lists), share]);
    }

    /// The rows that are wanted of each side.
    pub fn counts(&self) -> [u64; 2] {
        SIDES.map(|side| self.lists.iter().skip(side * LISTS).take(LISTS).map(|list| list.records).sum())
    }
}

pub(super) struct RequestWriter<'a> {
    rounds: &'a [Vec<Range<usize>>; 2],
    lists: Partitioner,
}

impl RequestWriter<'_> {
    pub fn push(&mut self, side: usize, position: u64, need: Need) -> Result<()> {
        let round = self.rounds[side].partition_point(|round| round.end <= (position >> 32) as usize);
        let request = position << 1 | u64::from(need == Need::Unpaired);
        self.lists.push(side * LISTS + round % LISTS, &[], [&request.to_le_bytes()])
    }

    pub fn finish(self) -> Result<Vec<Partition>> {
        self.lists.finish()
    }
}

/// A bit for each row of a piece.
struct Wanted {
    piece: usize,
    rows: BooleanBufferBuilder,
    unpaired: BooleanBufferBuilder,
}

impl Engine<'_> {
    /// Hands unpaired rows to the sinks, and returns the others, partitioned by key.
    pub(super) fn fetch(
        &self,
        side: usize,
        scanned: &Scanned,
        requests: &Requests,
        partitions: &Fanout,
    ) -> Result<Vec<Partition>> {
        // They outlast the rounds, since each holds a file open.
        let idle = Mutex::new(Vec::new());
        for (round, pieces) in requests.rounds[side].iter().enumerate() {
            let _memory = self
                .runtime
                .charge(scanned.piece_rows().skip(pieces.start).take(pieces.len()).sum::<usize>() / 4, || {
                    "a row group's bitmap".into()
                })?;
            let queue = Queue::new(wanted_in(pieces, scanned, &requests.lists[side * LISTS + round % LISTS])?);
            let fetched = self.runtime.on_each_thread(|| {
                let (mut coder, mut dispatcher) = (RowCoder::new(self.plan, side, self.runtime), self.dispatcher());
                let mut suspects = idle.lock().pop().unwrap_or_else(|| partitions.partitioner(self.runtime));
                while let Some(Wanted { piece, mut rows, unpaired }) = queue.next(self.runtime)? {
                    let rows = rows.finish();
                    let mut is_unpaired = rows.set_indices().map(|row| unpaired.get_bit(row));
                    scanned.read_again(piece, &rows, &mut |batch| {
                        coder.load(&batch)?;
                        coder.make_rows(batch.columns.len());
                        for (row, unpaired) in (0..batch.rows).zip(&mut is_unpaired) {
                            match unpaired {
                                true => dispatcher.unpaired(side, coder.row(row), false)?,
                                false => suspects.push(
                                    suspects.index_of(key_hash(coder.key(row))),
                                    coder.key(row),
                                    [coder.row(row)],
                                )?,
                            }
                        }
                        coder.unload();
                        Ok(())
                    })?;
                }
                idle.lock().push(suspects);
                dispatcher.finish()
            });
            fetched.map_err(|error| self.blame(side, error))?;
        }
        Ok(gather(idle.into_inner().into_iter().map(Partitioner::finish).collect::<Result<Vec<_>>>()?))
    }
}

/// The bitmaps of those `pieces` that have a wanted row. The list may also hold other rounds' requests.
fn wanted_in(pieces: &Range<usize>, scanned: &Scanned, list: &Partition) -> Result<Vec<Wanted>> {
    let counts: Vec<usize> = scanned.piece_rows().skip(pieces.start).take(pieces.len()).collect();
    let mut wanted: Vec<Option<Wanted>> = counts.iter().map(|_| None).collect();
    list.for_each(|_, body| {
        let request = u64::from_le_bytes(body.as_chunks().0[0]);
        let (piece, row) = ((request >> 33) as usize, (request >> 1) as u32 as usize);
        if pieces.contains(&piece) {
            let zeros = || {
                let mut bits = BooleanBufferBuilder::new(counts[piece - pieces.start]);
                bits.advance(counts[piece - pieces.start]);
                bits
            };
            let wanted =
                wanted[piece - pieces.start].get_or_insert_with(|| Wanted { piece, rows: zeros(), unpaired: zeros() });
            wanted.rows.set_bit(row, true);
            if request & 1 == 1 {
                wanted.unpaired.set_bit(row, true);
            }
        }
        Ok(())
    })?;
    Ok(wanted.into_iter().flatten().collect())
}
