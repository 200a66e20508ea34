//! The row report: one row for each key of each dataset.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder};
use arrow::compute::FilterBuilder;
use arrow::datatypes::DataType;
use parking_lot::Mutex;

use super::folder::{ReportFolder, text_cell};
use super::swap::ROWS;
use crate::cell::{Batch, Cell, Cells, push_bytes, push_int};
use crate::engine::{KeyOutcome, MatchedKeys};
use crate::error::{Error, Result};
use crate::output::{Recoder, RowWriter, TableWriter, common_type, unique_name};
use crate::plan::{Pair, SIDES, SOURCE};
use crate::runtime::{Block, Queue, Runtime, SpillWriter};
use crate::value::{Column, Type, loose_name};

const OWN_COLUMNS: [&str; 4] = ["dataset_name", "duplicate_count", "missing_row_status", "all_rows_matched"];
/// After this many unique keys with one outcome, they get row groups of their own, in which only the keys vary.
const COMMON: u32 = 2000;

/// One dataset's keys.
pub(super) struct KeyLayout {
    pub dataset: String,
    pub keys: Vec<Pair>,
}

pub(super) struct KeyReport<'a> {
    pub table: TableWriter<'a>,
    datasets: Vec<Placed>,
}

/// How one dataset's keys go into the report.
struct Placed {
    /// The dataset's name, and NULL for the keys of others.
    fixed: Vec<(usize, Vec<u8>)>,
    recoders: [Recoder; 2],
    /// Its keys in the report's order, if that is not their own.
    order: Option<Vec<usize>>,
}

impl<'a> KeyReport<'a> {
    pub fn new(reports: &'a ReportFolder, layouts: &[&KeyLayout]) -> Result<Self> {
        let mut united: Vec<Vec<&Pair>> = Vec::new();
        let mut places: Vec<Vec<usize>> = Vec::new();
        for layout in layouts {
            let mut own = Vec::new();
            for key in &layout.keys {
                let is_alike = |place: &usize| {
                    !own.contains(place) && loose_name(&united[*place][0].name) == loose_name(&key.name)
                };
                let place = (0..united.len()).find(is_alike).unwrap_or(united.len());
                united.resize_with(united.len().max(place + 1), Vec::new);
                united[place].push(key);
                own.push(place);
            }
            places.push(own);
        }
        let mut columns = vec![Column::new(OWN_COLUMNS[0], Type::Text)];
        for keys in &united {
            let name = unique_name(&keys[0].name, columns.iter().map(|column| column.name.as_str()).chain(OWN_COLUMNS));
            let is_masked = keys.iter().any(|key| key.masked);
            columns.push(Column::new(
                name,
                if is_masked { Type::Text } else { common_type(keys.iter().flat_map(|key| &key.kinds)) },
            ));
        }
        let place = |(layout, own): (&&KeyLayout, Vec<usize>)| {
            let nulls =
                (0..united.len()).filter(|place| !own.contains(place)).map(|place| (1 + place, Cell::NULL.0.to_vec()));
            let recoders = SIDES.map(|side| {
                let mut recoder = Recoder::default();
                for (key, place) in layout.keys.iter().zip(&own) {
                    recoder.add(&key.kinds[side], &columns[1 + place].kind, key.masked.then_some(reports.mask));
                }
                recoder
            });
            let mut order: Vec<usize> = (0..own.len()).collect();
            order.sort_by_key(|&key| own[key]);
            Placed {
                fixed: nulls.chain([(0, text_cell(&layout.dataset))]).collect(),
                recoders,
                order: (!own.is_sorted()).then_some(order),
            }
        };
        let datasets = layouts.iter().zip(places).map(place).collect();
        columns.extend(
            OWN_COLUMNS[1..]
                .iter()
                .zip([Type::INT64, Type::Text, Type::Bool])
                .map(|(name, kind)| Column::new(*name, kind)),
        );
        Ok(Self { table: reports.table(ROWS, columns)?, datasets })
    }

    pub fn writer(&'a self, dataset: usize) -> KeyWriter<'a> {
        let (common, counts, mixed, buffers) = Default::default();
        KeyWriter { table: &self.table, placed: &self.datasets[dataset], common, counts, mixed, buffers }
    }
}

pub(super) struct KeyWriter<'a> {
    table: &'a TableWriter<'a>,
    placed: &'a Placed,
    /// A writer for each common outcome: unique keys that are matched, changed, only in the source and only in the
    /// target.
    common: [Option<RowWriter<'a>>; 4],
    counts: [u32; 4],
    mixed: Option<RowWriter<'a>>,
    buffers: [Vec<u8>; 3],
}

impl KeyWriter<'_> {
    #[inline]
    pub fn push(&mut self, outcome: &KeyOutcome) -> Result<()> {
        let [recoded, ordered, ending] = &mut self.buffers;
        let mut key = self.placed.recoders[outcome.side].apply(outcome.cells, recoded)?;
        if let Some(order) = &self.placed.order {
            ordered.clear();
            ordered.extend(order.iter().flat_map(|&index| Cells(key).nth(index)).flat_map(|cell| cell.0));
            key = ordered;
        }
        let class = match outcome.rows {
            [1, 1] => Some(usize::from(!outcome.matched)),
            [1, 0] => Some(2),
            [0, 1] => Some(3),
            _ => None,
        };
        if let Some(writer) = class.and_then(|class| self.common[class].as_mut()) {
            return writer.push([key]);
        }
        ending.clear();
        push_outcome(outcome, ending);
        if let Some(class) = class {
            self.counts[class] += 1;
            if self.counts[class] == COMMON {
                let outcome = (self.table.columns.len() - 3..).zip(Cells(ending).map(|cell| cell.0.to_vec()));
                self.common[class] = Some(RowWriter::new(self.table, self.placed.fixed.iter().cloned().chain(outcome)));
            }
        }
        self.mixed.get_or_insert_with(|| RowWriter::new(self.table, self.placed.fixed.clone())).push([key, ending])
    }

    /// Writes the keys' own arrays, where those are what their cells would be turned back into.
    pub fn push_matched(&mut self, keys: &MatchedKeys) -> Result<()> {
        let is_as_read = self.placed.order.is_none() && self.placed.recoders[SOURCE].keeps_cells();
        let Some(writer) = self.common[0].as_mut().filter(|_| is_as_read) else {
            return keys.outcomes().try_for_each(|outcome| self.push(&outcome));
        };
        if self.table.is_parquet()
            && !keys.columns.is_empty()
            && let Some(columns) =
                keys.columns.iter().zip(&self.table.columns[1..]).map(plain_array).collect::<Option<Vec<_>>>()
        {
            let mut wanted = BooleanBufferBuilder::new(keys.cells.len());
            for run in keys.runs {
                wanted.append_n(run.start - wanted.len(), false);
                wanted.append_n(run.len(), true);
            }
            let filter = FilterBuilder::new(&BooleanArray::new(wanted.finish(), None)).optimize().build();
            let columns = columns.iter().map(|column| filter.filter(column).map_err(Error::internal));
            return writer.push_batch(&Batch { columns: columns.collect::<Result<_>>()?, rows: filter.count() });
        }
        keys.outcomes().try_for_each(|outcome| writer.push([outcome.cells]))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.common.iter_mut().chain([&mut self.mixed]).flatten().try_for_each(RowWriter::flush)
    }
}

/// A key column as the report's `column` takes it, if it holds integers, dates or valid text.
fn plain_array((array, column): (&ArrayRef, &Column)) -> Option<ArrayRef> {
    match (array.data_type(), &column.kind) {
        (kind, Type::Int { .. }) if kind.is_integer() => Some(array.clone()),
        (DataType::Date32, Type::Date) | (DataType::Utf8View, Type::Text) => Some(array.clone()),
        (DataType::BinaryView, Type::Text | Type::Untyped) => {
            const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);
            let texts = array.as_binary_view().clone();
            let is_ascii = texts.data_buffers().is_empty()
                && texts.views().iter().fold(0, |all, view| all | view) & HIGH_BITS == 0;
            // SAFETY: the views hold all the text, which is ASCII. Checking each value is 3% of a walk through CSV.
            Some(Arc::new(if is_ascii {
                unsafe { texts.to_string_view_unchecked() }
            } else {
                texts.to_string_view().ok()?
            }))
        }
        _ => None,
    }
}

fn push_outcome(outcome: &KeyOutcome, out: &mut Vec<u8>) {
    let [source, target] = outcome.rows.map(|rows| rows.max(1) as i64);
    push_int(source.saturating_mul(target) - 1, out);
    let status = match outcome.rows {
        [0, _] => "MISSING_AT_SOURCE",
        [_, 0] => "MISSING_AT_TARGET",
        _ => "PRESENT_IN_BOTH",
    };
    push_bytes(status.as_bytes(), out);
    push_int(outcome.matched.into(), out);
}

/// With several datasets, the row report's columns are known only at the end, so its rows wait in scratch space.
pub(super) struct Deferral {
    pub datasets: Mutex<Vec<DeferredKeys>>,
    pub spill_writer: Mutex<SpillWriter>,
}

/// A dataset's outcomes, put aside until the report's columns are known.
pub(super) struct DeferredKeys {
    pub layout: KeyLayout,
    pub blocks: Vec<Block>,
}

impl DeferredKeys {
    pub fn encode(outcome: &KeyOutcome, out: &mut Vec<u8>) {
        push_int((outcome.rows[0] << 1 | u64::from(outcome.matched)) as i64, out);
        push_int(outcome.rows[1] as i64, out);
        push_bytes(outcome.cells, out);
    }

    pub fn replay(&self, report: &KeyReport, dataset: usize, runtime: &Runtime) -> Result<()> {
        let queue = Queue::new(&self.blocks);
        let replay_share = || {
            let (mut writer, mut bytes) = (report.writer(dataset), Vec::new());
            while let Some(block) = queue.next(runtime)? {
                bytes.clear();
                block.read(&mut bytes)?;
                let mut cells = Cells(&bytes);
                while let Some(first) = cells.next().map(|cell| cell.int() as u64) {
                    let rows = [first >> 1, cells.cell().int() as u64];
                    writer.push(&KeyOutcome {
                        cells: cells.cell().bytes(),
                        side: usize::from(rows[0] == 0),
                        rows,
                        matched: first & 1 == 1,
                    })?;
                }
            }
            writer.flush()
        };
        runtime.on_each_thread(replay_share).map(drop)
    }
}
