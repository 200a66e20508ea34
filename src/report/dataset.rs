//! The sink that writes one dataset's tables.

use std::path::Path;

use parking_lot::Mutex;

use super::cells::{CellReport, CellWriter};
use super::folder::ReportFolder;
use super::keys::{Deferral, DeferredKeys, KeyLayout, KeyReport, KeyWriter};
use super::model::DatasetReport;
use super::publisher::DatasetSink;
use super::swap::ONLY_IN;
use crate::cell::Cells;
use crate::engine::{Difference, KeyOutcome, MatchedKeys, Observer, Sink};
use crate::error::Result;
use crate::output::{Recoder, Reorder, RowWriter, TableWriter, common_type};
use crate::plan::{Plan, SOURCE, Side, TARGET};
use crate::runtime::Block;
use crate::value::{Column, Type};

const DEFERRED_BLOCK_BYTES: usize = 256 << 10;

pub(super) struct DatasetTables<'a> {
    reports: &'a ReportFolder<'a>,
    deferral: Option<&'a Deferral>,
    layout: KeyLayout,
    /// Absent if the row report is deferred.
    keys: Option<KeyReport<'a>>,
    deferred: Mutex<Vec<Block>>,
    only_in: [UnpairedReport<'a>; 2],
    cells: CellReport<'a>,
}

/// The rows that only one side has, with their columns in that side's order and spelling.
struct UnpairedReport<'a> {
    table: TableWriter<'a>,
    recoder: Recoder,
    reorder: Reorder,
    /// The cells to keep, if rows have more.
    width: Option<usize>,
}

impl<'a> UnpairedReport<'a> {
    fn new(reports: &'a ReportFolder, folder: &Path, side: &Side, width: usize) -> Result<Self> {
        let order = side.table_order(width);
        let (mut recoder, mut columns) = (Recoder::default(), Vec::new());
        for &position in &order {
            let (Column { name, kind }, is_masked) = (&side.columns[position], side.masked[position]);
            let shown = if is_masked { Type::Text } else { common_type([kind]) };
            recoder.add(kind, &shown, is_masked.then_some(reports.mask));
            columns.push(Column::new(name, shown));
        }
        let width = (width < side.read.len()).then_some(width);
        Ok(Self { table: reports.table(folder, columns)?, width, recoder, reorder: Reorder::new(&order) })
    }
}

impl<'a> DatasetTables<'a> {
    pub(super) fn new(
        reports: &'a ReportFolder<'a>,
        deferral: Option<&'a Deferral>,
        name: &'a str,
        folder: &str,
        plan: &'a Plan,
    ) -> Result<Self> {
        let layout = KeyLayout { dataset: name.into(), keys: plan.keys.clone() };
        let keys = deferral.is_none().then(|| KeyReport::new(reports, &[&layout])).transpose()?;
        let only_in = |side: usize| {
            UnpairedReport::new(reports, &Path::new(ONLY_IN[side]).join(folder), &plan.sides[side], plan.width(side))
        };
        let cells = CellReport::new(reports, name, folder, plan);
        Ok(Self {
            reports,
            deferral,
            layout,
            keys,
            deferred: Mutex::default(),
            only_in: [only_in(SOURCE)?, only_in(TARGET)?],
            cells,
        })
    }
}
impl DatasetSink for DatasetTables<'_> {
    fn finish(self: Box<Self>, _: &mut DatasetReport) -> Result<()> {
        self.only_in.iter().try_for_each(|report| self.reports.seal(&report.table, false))?;
        self.keys.iter().try_for_each(|report| self.reports.seal(&report.table, true))?;
        self.cells.write()?;
        if let Some(deferral) = self.deferral {
            deferral.datasets.lock().push(DeferredKeys { layout: self.layout, blocks: self.deferred.into_inner() });
        }
        Ok(())
    }
}

impl Sink for DatasetTables<'_> {
    fn wants_matches(&self) -> bool {
        !self.reports.output.only_differences
    }

    fn observer(&self) -> Box<dyn Observer + '_> {
        let (keys, cells) = (self.keys.as_ref().map(|report| report.writer(0)), self.cells.writer());
        Box::new(Writer {
            dataset: self,
            keys,
            deferred: Vec::new(),
            only_in: [None, None],
            cells,
            buffers: Default::default(),
        })
    }
}

struct Writer<'a> {
    dataset: &'a DatasetTables<'a>,
    keys: Option<KeyWriter<'a>>,
    deferred: Vec<u8>,
    only_in: [Option<RowWriter<'a>>; 2],
    cells: CellWriter<'a>,
    buffers: ((Vec<usize>, Vec<u8>), Vec<u8>),
}

impl Writer<'_> {
    /// Puts the buffered outcomes in scratch space. Full blocks go straight to disk, which leaves the memory to later
    /// datasets.
    fn defer(&mut self) -> Result<()> {
        if let Some(deferral) = self.dataset.deferral.filter(|_| !self.deferred.is_empty()) {
            let mut spill_writer = deferral.spill_writer.lock();
            let is_full = self.deferred.len() >= DEFERRED_BLOCK_BYTES;
            self.dataset.deferred.lock().push(if is_full {
                spill_writer.store_on_disk(&self.deferred)?
            } else {
                spill_writer.store(&self.deferred)?
            });
            self.deferred.clear();
        }
        Ok(())
    }
}

impl Observer for Writer<'_> {
    fn key(&mut self, outcome: &KeyOutcome) -> Result<()> {
        if self.dataset.reports.output.only_differences && outcome.matched && outcome.rows == [1, 1] {
            return Ok(());
        }
        if let Some(writer) = &mut self.keys {
            return writer.push(outcome);
        }
        DeferredKeys::encode(outcome, &mut self.deferred);
        if self.deferred.len() >= DEFERRED_BLOCK_BYTES { self.defer() } else { Ok(()) }
    }

    fn matched(&mut self, keys: &MatchedKeys) -> Result<()> {
        match &mut self.keys {
            _ if self.dataset.reports.output.only_differences => Ok(()),
            Some(writer) => writer.push_matched(keys),
            None => keys.outcomes().try_for_each(|outcome| self.key(&outcome)),
        }
    }

    fn changed(&mut self, rows: [&[u8]; 2], differences: &[Difference]) -> Result<()> {
        self.cells.push(rows[SOURCE], differences)
    }

    fn unpaired(&mut self, side: usize, row: &[u8], _surplus: bool) -> Result<()> {
        let (report, (ordered, recoded)) = (&self.dataset.only_in[side], &mut self.buffers);
        let row = report.reorder.apply(report.width.map_or(row, |width| Cells(row).take_bytes(width)), ordered);
        self.only_in[side]
            .get_or_insert_with(|| RowWriter::new(&report.table, []))
            .push([report.recoder.apply(row, recoded)?])
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.keys.iter_mut().try_for_each(KeyWriter::flush)?;
        self.only_in.iter_mut().flatten().try_for_each(RowWriter::flush)?;
        self.defer()?;
        self.cells.finish()
    }
}
