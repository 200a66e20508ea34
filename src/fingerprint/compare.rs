//! Compares two sides by their digests. The engine pairs the rows, in which a digest and checks stand for the values.

use super::digests::{EntrySink, Wanted};
use super::encoding::next_value;
use super::file::{CHECK_BYTES, Entry, Trailer};
use super::sides::{Digests, Side};
use crate::cell::{Cells, push_bytes, push_text, store};
use crate::engine::{KeyOutcome, Observer, Outcome, Sink, Timings, compare_rows};
use crate::error::{Error, Result};
use crate::exception::Remarks;
use crate::plan::{Plan, SIDE_NAMES, SIDES, SOURCE, Shape, TARGET};
use crate::row::key_hash;
use crate::rules::Rules;
use crate::runtime::Runtime;
use crate::spill::{Fanout, Partition, Partitioner, gather};
use crate::value::{Column, Moment, Type, Value};
use crate::wording::listed;

/// A file's rows take about twice its bytes once they are partitioned, and there are two sides.
const FILE_BYTES_PER_PARTITION: u64 = 1 << 20;

/// The size and the BLAKE3 of a side that is a fingerprint file.
type FileFacts = Option<(u64, String)>;

/// What reading a side has shown.
struct Read {
    rows: u64,
    malformed: u64,
    remarks: Remarks,
    records: Vec<Partition>,
    file: FileFacts,
}

impl Digests {
    /// The sinks get rows of the keys alone, as [`Plan::keys_alone`] has them, and no changed rows. The outcome has the
    /// counts of the cells if both sides have checks.
    pub fn compare(
        &self,
        sinks: &[&dyn Sink],
        timings: &mut Timings,
        runtime: &Runtime,
    ) -> Result<(Outcome, [FileFacts; 2])> {
        let (plan, keys) = (&self.plan, self.plan.keys.len());
        let undigested = |side: usize| self.sides[side].header().columns.len() > plan.paired();
        let are_unlike = SIDES.into_iter().any(undigested);
        // Digests of other columns never agree. The verdict is then settled, so the checks alone may give the counts.
        let has_digest = !(are_unlike && self.has_cells());
        let checked = if self.has_cells() { plan.values.len() } else { 0 };
        let shape = |side: usize| {
            let stand_ins =
                (0..usize::from(has_digest) + checked).map(|place| Column::new(format!("\0{place}"), Type::Binary));
            Shape::of_columns(plan.sides[side].columns[..keys].iter().cloned().chain(stand_ins).collect())
        };
        let key_names: Vec<_> = plan.keys.iter().map(|key| key.name.clone()).collect();
        let rows_plan = Plan::new(&SIDES.map(shape), &key_names, &Rules::default())?;

        let bytes = self.sides.iter().map(|side| match side {
            Side::File(file) => file.bytes,
            Side::Table(table) => table.table.size().map_or(0, |size| size.rows.saturating_mul(20)),
        });
        let wanted = usize::try_from(bytes.max().unwrap_or(0) / FILE_BYTES_PER_PARTITION).unwrap_or(usize::MAX);
        let fanout = Fanout::new(wanted, 2, &runtime.budget);
        let mut read = |side: usize, step, until| {
            runtime.progress.begin(step, until);
            let checks: Vec<_> =
                plan.sides[side].read[keys..keys + checked].iter().map(|column| column - keys).collect();
            let writer = || RecordWriter {
                side: &self.sides[side],
                keys: &plan.sides[side].columns[..keys],
                has_digest,
                checks: &checks,
                row: Vec::new(),
                records: fanout.partitioner(runtime),
            };
            timings.measure("scan", || self.read(side, writer, runtime)).map_err(|error| error.within(SIDE_NAMES[side]))
        };
        let mut sides = [read(SOURCE, "reading the source", 0.35)?, read(TARGET, "reading the target", 0.7)?];

        runtime.progress.begin("matching keys", 0.95);
        let records = sides.each_mut().map(|side| std::mem::take(&mut side.records));
        let shown = usize::from(self.sides[SOURCE].is_hidden());
        let sink = KeysAlone { sinks, keys };
        let mut tally = timings.measure("match", || compare_rows(records, &rows_plan, &[&sink], shown, runtime))?;
        tally.different.truncate(checked);

        for side in SIDES {
            let remarks = &mut sides[side].remarks;
            if undigested(side) && has_digest {
                let alone: Vec<_> = plan.only_in(side).iter().map(|column| &column.name).collect();
                remarks.advise(format!("its digests take in {}, so no row can match", listed(&alone, 5)));
            }
        }
        let [rows, malformed] = [sides.each_ref().map(|side| side.rows), sides.each_ref().map(|side| side.malformed)];
        let files = sides.each_mut().map(|side| side.file.take());
        Ok((
            Outcome {
                disorder: None,
                in_flight: 0,
                rows,
                malformed,
                empty_rows: [0; 2],
                tally,
                remarks: sides.map(|side| side.remarks),
            },
            files,
        ))
    }

    fn read<'a>(&self, side: usize, writer: impl Fn() -> RecordWriter<'a> + Sync, runtime: &Runtime) -> Result<Read> {
        match &self.sides[side] {
            Side::Table(table) => {
                let read = table.digest(Wanted::KeysAsRead, &self.secret, runtime, writer)?;
                let Trailer { rows, malformed_rows: malformed, .. } = read.trailer;
                Ok(Read { rows, malformed, remarks: read.remarks, records: gather(read.shares), file: None })
            }
            Side::File(file) => {
                let shares = runtime.on_each_thread(|| {
                    let mut writer = writer();
                    Ok((file.read(runtime, |entry| writer.take(entry, &[]))?, writer.finish()?))
                })?;
                let (counts, records): (Vec<u64>, Vec<_>) = shares.into_iter().unzip();
                let (trailer, checksum) = file.finish(counts.iter().sum())?;
                let (remarks, file) = (file.header.exceptions(&trailer), Some((file.bytes, checksum)));
                Ok(Read {
                    rows: trailer.rows,
                    malformed: trailer.malformed_rows,
                    remarks,
                    records: gather(records),
                    file,
                })
            }
        }
    }
}

/// Partitions rows of the key as it is shown, the checks and the digest.
struct RecordWriter<'a> {
    side: &'a Side,
    keys: &'a [Column],
    has_digest: bool,
    /// The places of the checks of the paired columns.
    checks: &'a [usize],
    row: Vec<u8>,
    records: Partitioner,
}

impl EntrySink for RecordWriter<'_> {
    type Output = Vec<Partition>;

    fn take(&mut self, Entry { key, digest, checks }: Entry, as_read: &[u8]) -> Result<()> {
        let row = &mut self.row;
        row.clear();
        match self.side {
            Side::Table(_) => row.extend_from_slice(as_read),
            side if side.is_hidden() => {
                let hex = key.first_chunk().map_or(0, |&digest| u128::from_be_bytes(digest));
                self.keys.iter().for_each(|_| push_text(format_args!("{hex:032x}"), row));
            }
            Side::File(_) => {
                let mut values = Cells(key);
                let shown =
                    self.keys.iter().try_for_each(|column| push_shown(next_value(&mut values)?, &column.kind, row));
                shown.ok_or_else(|| Error::input("a key in the fingerprint file does not fit its type"))?;
            }
        }
        self.checks.iter().for_each(|place| push_bytes(&checks[CHECK_BYTES * place..][..CHECK_BYTES], row));
        // It comes last, so that the rows of a duplicated key pair off by the columns that they share.
        if self.has_digest {
            push_bytes(digest, row);
        }
        let key = if self.keys.is_empty() { digest } else { key };
        self.records.push(self.records.index_of(key_hash(key)), key, [row])
    }

    fn finish(self) -> Result<Self::Output> {
        self.records.finish()
    }
}

/// Appends a key's cell. The encoding does not tell a date from a timestamp, or a UUID from bytes.
fn push_shown(value: Value, kind: &Type, out: &mut Vec<u8>) -> Option<()> {
    let value = match (value, kind) {
        (Value::Moment(Moment::Instant(nanos)), Type::Date | Type::Timestamp(_, None)) => {
            Value::Moment(Moment::Local(nanos))
        }
        (Value::Binary(bytes), Type::Uuid) => Value::Uuid((*bytes).try_into().ok()?),
        (value @ (Value::Null | Value::Text(_)), _) => value,
        (value, Type::Text | Type::Untyped) => Value::Text(value.to_string().into()),
        (value, _) => value,
    };
    store(&value, kind, out).then_some(())
}

/// Passes on what became of each key, and nothing of the digests.
struct KeysAlone<'a> {
    sinks: &'a [&'a dyn Sink],
    keys: usize,
}

struct KeyObservers<'a> {
    observers: Vec<Box<dyn Observer + 'a>>,
    keys: usize,
}

impl Sink for KeysAlone<'_> {
    fn observer(&self) -> Box<dyn Observer + '_> {
        Box::new(KeyObservers { observers: self.sinks.iter().map(|sink| sink.observer()).collect(), keys: self.keys })
    }
}

impl Observer for KeyObservers<'_> {
    fn key(&mut self, outcome: &KeyOutcome) -> Result<()> {
        self.observers.iter_mut().try_for_each(|observer| observer.key(outcome))
    }

    fn unpaired(&mut self, side: usize, row: &[u8], surplus: bool) -> Result<()> {
        let (key, observers) = (Cells(row).take_bytes(self.keys), self.observers.iter_mut());
        observers.filter(|_| !key.is_empty()).try_for_each(|observer| observer.unpaired(side, key, surplus))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.observers.into_iter().try_for_each(Observer::finish)
    }
}
