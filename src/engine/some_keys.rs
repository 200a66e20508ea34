//! Compares the rows of some keys alone.
//!
//! The keys are taken a chunk at a time, and a row is kept only if its own canonical key is in the chunk. So a database's
//! collation can add no row, and none comes twice. A file is read once for each chunk.

use std::collections::HashSet;

use super::{Engine, Outcome, Timings};
use crate::cell::{ByteList, Cells, store};
use crate::error::{Error, Result};
use crate::input::{Scan, Table};
use crate::plan::{Conversion, Plan, SIDES};
use crate::row::{RowCoder, key_hash};
use crate::runtime::Runtime;
use crate::spill::{Fanout, Partition, Run, Sorter, gather};
use crate::value::{Moment, Type, Value};

/// What one statement asks for at most. Servers parse a list of tuples by recursion.
const KEYS_PER_QUERY: usize = 10_000;
const TUPLES_PER_QUERY: usize = 1000;
const BYTES_PER_QUERY: usize = 256 << 10;
/// What a key takes in a chunk's list and in its hash table, beside its own bytes.
const BYTES_PER_KEY: usize = 48;

/// Canonical keys in order, each once.
pub(crate) struct KeyList(Run);

impl KeyList {
    /// Takes keys in any order from the partitions' records.
    pub fn new(records: &[Partition], runtime: &Runtime) -> Result<Self> {
        let _permit = runtime.budget.acquire(runtime.budget.per_task);
        let (mut sorter, mut sorted, mut distinct, mut last) =
            (Sorter::new(runtime), Run::default(), Run::default(), None);
        records
            .iter()
            .try_for_each(|partition| partition.for_each(|key, _| sorter.push(|out| out.extend_from_slice(key))))?;
        sorter.finish(&mut sorted)?;
        let mut spill_writer = runtime.spill_writer();
        sorted.for_each(|key| match last.replace(key.to_vec()).as_deref() == Some(key) {
            true => Ok(()),
            false => distinct.push([key], &mut spill_writer),
        })?;
        Ok(Self(distinct))
    }

    pub fn len(&self) -> u64 {
        self.0.len
    }
}

/// A key's values in the columns at these `positions`, as a side stores them. It is `Some(None)` if no row there can
/// have the key, and `None` if the key cannot be put into SQL.
fn as_stored<'a>(plan: &'a Plan, side: usize, positions: &[usize], key: &'a [u8]) -> Option<Option<Vec<Value<'a>>>> {
    let (mut cells, mut values) = (Cells(key), Vec::new());
    for (position, pair) in plan.keys.iter().enumerate() {
        let (cell, kind) = (cells.native_cell(), &pair.kinds[side]);
        if !positions.contains(&position) {
            continue;
        }
        let value = match (cell.zip(pair.canonical_type.as_ref()).map(|(cell, common)| cell.value(common)), kind) {
            // A time that the other side's finer unit cannot hold.
            (None, Type::Timestamp(..)) => return None,
            (Some(Value::Moment(moment)), _)
                if !moment.to_string().starts_with(['1', '2', '9']) || moment.to_string().contains('d') =>
            {
                return None;
            }
            (Some(Value::Moment(Moment::Instant(nanos))), Type::Timestamp(_, None)) => {
                Some(Value::Moment(Moment::Local(nanos)))
            }
            (value, _) => value,
        };
        let Some(value) = value.filter(|value| store(value, kind, &mut Vec::new())) else { return Some(None) };
        values.push(value);
    }
    Some(Some(values))
}

impl Engine<'_> {
    pub fn run_on_keys(&self, keys: &KeyList, timings: &mut Timings) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        let [source, target] = SIDES.map(|side| {
            self.runtime.progress.begin(["reading the source", "reading the target"][side], [0.4, 0.8][side]);
            timings.measure("scan", || {
                self.read_keys(side, self.sides[side].table, keys, &[], &self.fanout_for(keys), &mut outcome)
            })
        });
        self.runtime.progress.begin("comparing cells", 0.95);
        outcome.tally = timings.measure("compare", || self.compare_cells([source?, target?]))?;
        Ok(outcome)
    }

    pub(super) fn fanout_for(&self, keys: &KeyList) -> Fanout {
        self.fanout(keys.len().saturating_mul(24 * self.plan.paired() as u64), 8)
    }

    /// The rows of a side's `table` that have these keys, each after the `tag`. What else is learnt goes to `outcome`.
    pub(super) fn read_keys(
        &self,
        side: usize,
        table: &Table,
        keys: &KeyList,
        tag: &[u8],
        fanout: &Fanout,
        outcome: &mut Outcome,
    ) -> Result<Vec<Partition>> {
        let (plan, runtime, read) = (self.plan, self.runtime, &self.plan.sides[side].read);
        // Any other conversion gives one key several spellings, and a database would miss some of them.
        let is_searched = |&key: &usize| {
            matches!(plan.keys[key].conversions[side], Conversion::AsIs | Conversion::Multiply(_))
                && table.can_be_searched(read[key])
        };
        let searched: Vec<usize> = (0..plan.keys.len()).filter(is_searched).collect();
        let (most_keys, most_bytes) = match searched.len() {
            0 => (usize::MAX, runtime.budget.largest_permit() / 5),
            1 => (KEYS_PER_QUERY, BYTES_PER_QUERY + KEYS_PER_QUERY * BYTES_PER_KEY),
            _ => (TUPLES_PER_QUERY, BYTES_PER_QUERY),
        };
        let most_keys = if runtime.budget.force_spill && !table.is_stream() { 200 } else { most_keys };
        let (mut cursor, mut rows, mut is_first) = (keys.0.cursor()?, Vec::new(), true);
        while is_first || cursor.item().is_some() {
            let (mut chunk, bytes) =
                (ByteList::default(), |chunk: &ByteList| 2 * chunk.bytes.len() + chunk.len() * BYTES_PER_KEY);
            while let Some(key) = cursor.item().filter(|_| chunk.len() < most_keys && bytes(&chunk) < most_bytes) {
                chunk.bytes.extend_from_slice(key);
                chunk.close();
                cursor.advance()?;
            }
            if table.is_stream() && cursor.item().is_some() {
                return Err(self.blame(side, Error::resource("a stream can be read only once, which is too little for so many keys; raise --memory, or save it to a file")));
            }
            let _memory = runtime.scratch.charge(bytes(&chunk));
            let chunk: HashSet<&[u8]> = (0..chunk.len()).map(|key| chunk.get(key)).collect();
            let mut read_chunk = || {
                let values =
                    chunk.iter().filter(|_| !searched.is_empty()).map(|key| as_stored(plan, side, &searched, key));
                let values: Option<Vec<_>> = values.collect();
                let columns: Vec<usize> = searched.iter().filter(|_| values.is_some()).map(|&key| read[key]).collect();
                let values: Vec<_> = values.into_iter().flatten().flatten().collect();
                let asked = table.is_query().then(|| table.asked_for(&columns, &values, runtime)).transpose()?;
                let table = asked.as_ref().unwrap_or(table);
                table.prepare(read, runtime)?;
                let scan = Scan::new(table, read, None, runtime).watching(plan.watches(side));
                let shares = runtime.on_each_thread(|| {
                    let (mut coder, mut kept) = (RowCoder::new(plan, side, runtime), fanout.partitioner(runtime));
                    scan.read(|batch, _| {
                        coder.load(&batch)?;
                        let wanted: Vec<usize> =
                            (0..batch.rows).filter(|&row| chunk.contains(coder.key(row))).collect();
                        coder.for_each_row(&wanted, |coder, row, cells| {
                            kept.push(kept.index_of(key_hash(coder.key(row))), coder.key(row), [tag, cells])
                        })?;
                        coder.unload();
                        Ok(())
                    })?;
                    kept.finish()
                })?;
                let scanned = scan.finish();
                // Every pass over a file meets the same lines.
                if is_first || !columns.is_empty() {
                    outcome.malformed[side] += scanned.malformed;
                    outcome.remarks[side].add(scanned.remarks);
                }
                table.check_unchanged().map(|()| gather(shares))
            };
            rows = gather([rows, read_chunk().map_err(|error| self.blame(side, error))?]);
            is_first = false;
        }
        outcome.rows[side] = rows.iter().map(|partition| partition.records).sum();
        Ok(rows)
    }
}
