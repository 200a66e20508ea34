//! The first read of a table.

use super::Engine;
use super::key_table::{Found, KeyTable, Packed};
use super::order::{OrderLog, OrderWriter};
use super::sample::Sampler;
use super::sink::{Dispatcher, Tally};
use crate::cell::{Batch, Cells};
use crate::error::Result;
use crate::input::{Position, Scan, Scanned};
use crate::plan::{SIDES, SOURCE};
use crate::row::{Digest, RowCoder, key_hash};
use crate::spill::{Fanout, Partition, Partitioner, gather};

/// The bytes of a digest that tell identical duplicates from conflicting ones. No verdict rests on that.
pub(super) const SHORT_DIGEST: usize = 8;

/// Where a side's rows go.
#[derive(Clone, Copy)]
pub(super) enum Route<'t> {
    /// Into partitions, as records.
    Partition,
    /// Into the table while it has room, and then into partitions.
    Fill(&'t KeyTable<'t>),
    /// They are looked up in the other side's table. Those that will be wanted whole are kept, in these partitions.
    Probe(&'t KeyTable<'t>, &'t Fanout),
    /// The same for the whole table of a much smaller side. Every row with a partner is kept and the others are unpaired
    /// at once, so this side is never read again.
    StreamPast(&'t KeyTable<'t>, &'t Fanout),
}

/// What the threads share while they read one side.
pub(super) struct FirstRead<'t, 'a> {
    engine: &'t Engine<'a>,
    side: usize,
    route: Route<'t>,
    partitions: &'t Fanout,
    scan: Scan<'a>,
    sampler: Sampler,
    takes_pre_encoded: bool,
    makes_digests: bool,
    order: Option<&'t OrderLog<'a>>,
}

/// What one thread, or all of them, made of a side.
#[derive(Default)]
pub(super) struct Share {
    /// Key, then a body of position, digest and, if the key is not as it was read, that too. For
    /// [`Route::StreamPast`] there is no position and the digest is short, which is enough to count duplicates.
    pub records: Vec<Partition>,
    /// Key and whole row.
    pub kept: Vec<Partition>,
    pub tally: Tally,
    pub row_bytes: u64,
}

impl<'t, 'a> FirstRead<'t, 'a> {
    pub fn new(
        engine: &'t Engine<'a>,
        side: usize,
        route: Route<'t>,
        partitions: &'t Fanout,
        order: Option<&'t OrderLog<'a>>,
    ) -> Self {
        let (plan, operand) = (engine.plan, engine.sides[side]);
        let (read, sampler) = (&plan.sides[side].read[..], Sampler::new(side, engine.sample_size()));
        let keeps_rows = matches!(route, Route::Probe(..) | Route::StreamPast(..));
        let is_known = operand.known_digests.is_some() && !keeps_rows;
        // Columns without a partner matter here only to a sample, and only if they might be renames of each other.
        let might_be_renamed = sampler.size > 0 && SIDES.iter().all(|&side| !plan.only_in(side).is_empty());
        let first = match is_known {
            true => [&read[..plan.keys.len()], &read[read.len() - 1..]].concat(),
            false => read[..if keeps_rows || might_be_renamed { read.len() } else { plan.paired() }].to_vec(),
        };
        let streams_past = matches!(route, Route::StreamPast(..));
        let takes_pre_encoded = first.len() == plan.paired()
            && !is_known
            && !streams_past
            && order.is_none_or(|log| log.shares_digests)
            && operand.table.text_traits().is_delimited
            && plan.values.iter().all(|pair| pair.keeps_cells(side));
        let scan = Scan::new(operand.table, &first, (!streams_past).then_some(read), engine.runtime)
            .watching(if is_known { Vec::new() } else { plan.watches(side) })
            .pre_encoding(if takes_pre_encoded { plan.values.len() } else { 0 });
        let scan = match route {
            Route::Probe(table, _) if !table.has_overflow && !table.has_repeats && order.is_none() => scan.unrecorded(),
            _ => scan,
        };
        let makes_digests = !streams_past || engine.sinks.iter().any(|sink| sink.wants_conflicts());
        Self { engine, side, route, partitions, scan, sampler, takes_pre_encoded, makes_digests, order }
    }

    /// Reads the side on all threads.
    pub fn run(self) -> Result<(Scanned<'a>, Share)> {
        let shares = self.engine.runtime.on_each_thread(|| self.work())?;
        Ok(self.finish(shares))
    }

    /// Reads pieces on this thread until none is left.
    pub fn work(&self) -> Result<Share> {
        let Self { engine, side, .. } = *self;
        let kept = match self.route {
            Route::Probe(_, kept) | Route::StreamPast(_, kept) => Some(kept.partitioner(engine.runtime)),
            Route::Partition | Route::Fill(_) => None,
        };
        let (coder, records) =
            (RowCoder::new(engine.plan, side, engine.runtime), self.partitions.partitioner(engine.runtime));
        let (packed, found, row_bytes) = Default::default();
        let order = self.order.map(|log| log.writer(side));
        let mut reader = Reader {
            read: self,
            order,
            coder,
            dispatcher: engine.dispatcher(),
            records,
            kept,
            packed,
            found,
            row_bytes,
        };
        self.scan.read(|batch, start| reader.take(&batch, start)).map_err(|error| engine.blame(side, error))?;
        let kept = reader.kept.map_or(Ok(Vec::new()), Partitioner::finish)?;
        Ok(Share {
            records: reader.records.finish()?,
            kept,
            tally: reader.dispatcher.finish()?,
            row_bytes: reader.row_bytes,
        })
    }

    pub fn finish(self, shares: impl IntoIterator<Item = Share>) -> (Scanned<'a>, Share) {
        let add = |mut all: Share, share: Share| {
            all.tally.add(share.tally);
            let (records, kept) = (gather([all.records, share.records]), gather([all.kept, share.kept]));
            Share { records, kept, tally: all.tally, row_bytes: all.row_bytes.max(share.row_bytes) }
        };
        (self.scan.finish(), shares.into_iter().fold(Share::default(), add))
    }
}

/// One thread's part in a [`FirstRead`].
struct Reader<'t, 'a> {
    read: &'t FirstRead<'t, 'a>,
    order: Option<OrderWriter<'t>>,
    coder: RowCoder<'a>,
    dispatcher: Dispatcher<'a>,
    records: Partitioner,
    kept: Option<Partitioner>,
    packed: Packed,
    found: Vec<(usize, Found)>,
    row_bytes: u64,
}

impl Reader<'_, '_> {
    fn take(&mut self, batch: &Batch, start: Position) -> Result<()> {
        let FirstRead { engine, side, route, .. } = *self.read;
        if start.row == 0 {
            self.row_bytes = self.row_bytes.max((batch.weight() / batch.rows) as u64);
        }
        if self.read.takes_pre_encoded {
            self.coder.load_maybe_pre_encoded(batch)?
        } else {
            self.coder.load(batch)?
        }
        match engine.sides[side].known_digests.filter(|_| self.kept.is_none()) {
            Some(known) => self.coder.set_digests(|out| known.append(batch, out))?,
            None if self.read.makes_digests => self.coder.make_digests(),
            None => {}
        }
        self.order.iter_mut().try_for_each(|order| order.log(batch, start, Some(&self.coder)))?;
        let threshold = self.read.sampler.threshold(batch.rows);
        for row in 0..if self.read.sampler.size > 0 { batch.rows } else { 0 } {
            let hash = key_hash(self.coder.key(row));
            if hash <= threshold {
                self.read.sampler.offer(&self.coder, row, hash, &mut self.dispatcher)?;
            }
        }
        if self.coder.keys_are_converted {
            self.coder.make_rows(engine.plan.keys.len());
        }
        match route {
            Route::Fill(table) if table.add(&self.coder, start, &mut self.packed) => {}
            Route::Fill(_) | Route::Partition => (0..batch.rows).try_for_each(|row| self.push_record(row, start))?,
            Route::Probe(table, _) | Route::StreamPast(table, _) => self.probe(table, start)?,
        }
        self.coder.unload();
        Ok(())
    }

    #[inline(always)]
    fn push_record(&mut self, row: usize, start: Position) -> Result<()> {
        let (coder, position) = (&self.coder, start.of(row).to_le_bytes());
        let (key, index) = (coder.key(row), self.records.index_of(key_hash(coder.key(row))));
        match (self.read.engine.plan.is_keyed(), coder.keys_are_converted) {
            (true, false) => self.records.push(index, key, [&position, coder.digest(row)]),
            (true, true) => self.records.push(index, key, [&position, coder.digest(row), coder.row(row)]),
            (false, _) => self.records.push(index, key, [&position]),
        }
    }

    fn probe(&mut self, table: &KeyTable, start: Position) -> Result<()> {
        let FirstRead { engine, side, route, makes_digests, .. } = *self.read;
        let (mut found, streams_past) = (std::mem::take(&mut self.found), matches!(route, Route::StreamPast(..)));
        found.clear();
        // A key is told as the source has it, so no row of the source may match in a table of the target's keys.
        table.probe(&self.coder, start, !streams_past && side != SOURCE, &mut self.packed, &mut found);
        let mut whole = Vec::new();
        for &(row, outcome) in &found {
            match outcome {
                Found::Repeated if !streams_past => self.push_record(row, start)?,
                Found::Absent if table.has_overflow => self.push_record(row, start)?,
                _ => whole.push(row),
            }
        }
        let Self { coder, dispatcher, records, kept: Some(kept), .. } = self else { return Ok(()) };
        let key_cells = if coder.keys_are_converted { engine.plan.keys.len() } else { 0 };
        coder.for_each_row(&whole, |coder, row, cells| {
            let (key, hash) = (coder.key(row), key_hash(coder.key(row)));
            // When it streams past, no row matches, so each has an outcome.
            if !streams_past || found[row].1 != Found::Absent {
                return kept.push(kept.index_of(hash), key, [cells]);
            }
            if engine.sides[side].has_unique_keys {
                dispatcher.tally.only_in[side] += 1;
            } else {
                let digest = if makes_digests { coder.digest(row) } else { &Digest::default() };
                let digest = &digest[..if engine.plan.is_keyed() { SHORT_DIGEST } else { 0 }];
                records.push(records.index_of(hash), key, [digest, Cells(cells).take_bytes(key_cells)])?;
            }
            dispatcher.unpaired(side, cells, false)
        })?;
        self.found = found;
        Ok(())
    }
}
