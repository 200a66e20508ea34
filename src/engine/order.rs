//! Compares the order of two tables' rows, position by position.
//!
//! Each row leaves a record: a digest of the ordered columns that must be equal, and then the cells of those that have
//! a tolerance. The records of a batch are one block of scratch space.

use arrow::buffer::BooleanBuffer;
use parking_lot::Mutex;

use super::{Engine, Timings};
use crate::cell::{Batch, Cells, Rows};
use crate::error::Result;
use crate::input::{Position, Scan, Scanned};
use crate::plan::{Pair, Plan, SIDES, SOURCE, TARGET};
use crate::row::{Digest, RowCoder};
use crate::runtime::{Block, Queue, Reservation, Runtime, SpillWriter};
use crate::value::CellMatch;

/// The positions at which the ordered columns differ, among those that both sides have.
#[derive(Default)]
pub(crate) struct Disorder {
    pub count: u64,
    /// The first, from 0, with each side's cells of those columns.
    pub first: Option<(u64, [Vec<u8>; 2])>,
}

pub(super) struct OrderLog<'a> {
    runtime: &'a Runtime,
    /// The positions in a row of all the ordered columns, and of those that are digested.
    ordered: Vec<usize>,
    digested: Vec<usize>,
    of_digests: Plan,
    /// The others, each with its position.
    tolerant: Vec<&'a (usize, Pair)>,
    /// The digests are those that the comparison makes anyway.
    pub shares_digests: bool,
    batches: Mutex<([Vec<LoggedBatch>; 2], Reservation)>,
}

struct LoggedBatch {
    start: Position,
    rows: usize,
    records: Block,
}

/// One thread's pen for one side of an [`OrderLog`].
pub(super) struct OrderWriter<'a> {
    log: &'a OrderLog<'a>,
    side: usize,
    coder: RowCoder<'a>,
    cells: Rows,
    records: Vec<u8>,
    spill_writer: SpillWriter,
}

impl OrderWriter<'_> {
    /// Logs a batch whose columns are the first of the plan's row. `loaded` is the comparison's own coder.
    pub fn log(&mut self, batch: &Batch, start: Position, loaded: Option<&RowCoder>) -> Result<()> {
        let (log, rows) = (self.log, batch.rows);
        let only = |positions: &mut dyn Iterator<Item = usize>| Batch {
            columns: positions.map(|own| batch.columns[own].clone()).collect(),
            rows,
        };
        let loaded = loaded.filter(|_| log.shares_digests);
        if loaded.is_none() && !log.digested.is_empty() {
            self.coder.load(&only(&mut log.digested.iter().copied()))?;
        }
        if !log.tolerant.is_empty() {
            let vectors = only(&mut log.tolerant.iter().map(|own| own.0)).vectors()?;
            self.cells.encode(&vectors.iter().collect::<Vec<_>>(), rows);
        }
        self.records.clear();
        for row in 0..rows {
            let digest =
                if log.digested.is_empty() { &Digest::default() } else { loaded.unwrap_or(&self.coder).digest(row) };
            self.records.extend_from_slice(digest);
            self.records.extend_from_slice(if log.tolerant.is_empty() { &[] } else { self.cells.row(row) });
        }
        self.coder.unload();
        let logged = LoggedBatch { start, rows, records: self.spill_writer.store(&self.records)? };
        let (batches, memory) = &mut *log.batches.lock();
        batches[self.side].push(logged);
        memory.grow_to(batches.iter().map(Vec::capacity).sum::<usize>() * 2 * size_of::<LoggedBatch>());
        Ok(())
    }
}

impl<'a> OrderLog<'a> {
    /// `None` if the order does not matter.
    pub fn new(plan: &'a Plan, runtime: &'a Runtime) -> Option<Self> {
        let (tolerant, exact): (Vec<_>, Vec<_>) = plan.order.iter().partition(|(_, pair)| pair.has_tolerance());
        (!plan.order.is_empty()).then(|| Self {
            runtime,
            ordered: plan.order.iter().map(|own| own.0).collect(),
            digested: exact.iter().map(|own| own.0).collect(),
            of_digests: Plan::of_whole_rows(exact.iter().map(|own| own.1.clone()).collect()),
            shares_digests: !plan.is_keyed() && exact.len() == plan.paired(),
            tolerant,
            batches: Mutex::new((Default::default(), runtime.scratch.charge(0))),
        })
    }

    pub fn writer(&'a self, side: usize) -> OrderWriter<'a> {
        let (coder, spill_writer) = (RowCoder::new(&self.of_digests, side, self.runtime), self.runtime.spill_writer());
        OrderWriter { log: self, side, coder, cells: Rows::default(), records: Vec::new(), spill_writer }
    }

    /// Takes the next record off `bytes`.
    fn take_record<'b>(&self, bytes: &mut &'b [u8]) -> (&'b [u8], Cells<'b>) {
        let (digest, mut rest) = (&bytes[..size_of::<Digest>()], Cells(&bytes[size_of::<Digest>()..]));
        let cells = rest.take_bytes(self.tolerant.len());
        *bytes = rest.0;
        (digest, Cells(cells))
    }

    /// Compares what was logged. `cells_at` reads the ordered columns of one row again.
    fn compare(&self, cells_at: impl Fn(usize, Position) -> Result<Vec<u8>>) -> Result<Disorder> {
        let mut batches = std::mem::take(&mut self.batches.lock().0);
        batches.iter_mut().for_each(|own| own.sort_unstable_by_key(|batch| batch.start.of(0)));
        let firsts = batches.each_ref().map(|own| {
            own.iter()
                .scan(0, |rows, batch| Some(std::mem::replace(rows, *rows + batch.rows as u64)))
                .collect::<Vec<u64>>()
        });
        let batch_at =
            |side: usize, position: u64| firsts[side].partition_point(|&first| first <= position).saturating_sub(1);
        let queue = Queue::new(batches[SOURCE].iter().zip(&firsts[SOURCE]));
        let shares = self.runtime.on_each_thread(|| {
            let (mut count, mut least, mut own, mut other) = (0, u64::MAX, Vec::new(), Vec::new());
            while let Some((batch, &first)) = queue.next(self.runtime)? {
                own.clear();
                batch.records.read(&mut own)?;
                let (mut sources, mut position) = (&own[..], first);
                for (batch, &first) in batches[TARGET].iter().zip(&firsts[TARGET]).skip(batch_at(TARGET, first)) {
                    other.clear();
                    batch.records.read(&mut other)?;
                    let mut targets = &other[..];
                    (first..position.min(first + batch.rows as u64)).for_each(|_| _ = self.take_record(&mut targets));
                    while !sources.is_empty() && !targets.is_empty() {
                        let (source, target) = (self.take_record(&mut sources), self.take_record(&mut targets));
                        let mut cells = self.tolerant.iter().zip(source.1.zip(target.1));
                        if source.0 != target.0
                            || cells.any(|((_, pair), (a, b))| pair.match_cells(a, b) == CellMatch::Different)
                        {
                            (count, least) = (count + 1, least.min(position));
                        }
                        position += 1;
                    }
                    if sources.is_empty() {
                        break;
                    }
                }
            }
            Ok((count, least))
        })?;
        let Some(least) = shares.iter().filter(|share| share.0 > 0).map(|share| share.1).min() else {
            return Ok(Disorder::default());
        };
        let cells = |side: usize| {
            let index = batch_at(side, least);
            let Position { piece, row } = batches[side][index].start;
            cells_at(side, Position { piece, row: row + (least - firsts[side][index]) as usize })
        };
        Ok(Disorder {
            count: shares.iter().map(|share| share.0).sum(),
            first: Some((least, [cells(SOURCE)?, cells(TARGET)?])),
        })
    }

    /// Compares what was logged during the first read of both sides.
    pub fn conclude(&self, scanned: &[Scanned; 2]) -> Result<Disorder> {
        self.compare(|side, Position { piece, row }| {
            let rows = scanned[side].piece_rows().nth(piece).unwrap_or(0);
            let mut cells = Vec::new();
            scanned[side].read_again(piece, &BooleanBuffer::collect_bool(rows, |own| own == row), &mut |batch| {
                let vectors = batch.vectors()?;
                self.ordered.iter().for_each(|&position| vectors[position].push_cell(0, &mut cells));
                Ok(())
            })?;
            Ok(cells)
        })
    }
}

impl Engine<'_> {
    /// Compares the order by a read of its own, after a walk.
    pub(super) fn read_order(&self, timings: &mut Timings) -> Result<Option<Disorder>> {
        let Some(log) = OrderLog::new(self.plan, self.runtime) else { return Ok(None) };
        let width = log.ordered.iter().max().map_or(0, |last| last + 1);
        self.runtime.progress.begin("comparing the order", 0.96);
        let read = |side: usize| {
            let columns = &self.plan.sides[side].read[..width];
            let scan = Scan::new(self.sides[side].table, columns, Some(columns), self.runtime);
            let share = || {
                let mut writer = log.writer(side);
                scan.read(|batch, start| writer.log(&batch, start, None))
            };
            self.runtime.on_each_thread(share).map_err(|error| self.blame(side, error))?;
            Ok(scan.finish())
        };
        timings.measure("order", || {
            let [source, target]: [Result<Scanned>; 2] = SIDES.map(read);
            log.conclude(&[source?, target?]).map(Some)
        })
    }
}
