//! `--changed-rows`: one table with both sides of every key that is not matched.
//!
//! A held record's key is its [`Outline`]. Its body is the paired cells of the first side that has the row, and then
//! the target's cells that the outline lists.

use std::sync::OnceLock;

use super::folder::text_cell;
use super::held_rows::{HeldRows, RowLayout};
use super::model::DatasetReport;
use super::publisher::{DatasetRows, DatasetSink};
use crate::cell::{Cell, Cells};
use crate::engine::{Difference, MatchedKeys, Observer, Sink};
use crate::error::Result;
use crate::output::{
    Mask, OutputFormat, PendingFile, Recoder, RowWriter, TableFormat, TableWriter, common_type, unique_name,
    write_workbook,
};
use crate::plan::{Pair, Plan, SIDES, SOURCE, TARGET};

use crate::spill::Partitioner;
use crate::value::{Column, Type};
use crate::wording::{column_list, counted};

/// The values of `diff`. The first two are in the order of the sides.
pub(super) const DIFFS: [&str; 3] = ["only_in_source", "only_in_target", "changed"];
pub(super) const CHANGED: u8 = 2;
/// The columns before the keys.
pub(super) const OWN_COLUMNS: [&str; 2] = ["diff", "changed_columns"];
/// The partitions. When most rows have one outline, they get row groups of their own, in which the columns that are
/// the same on both sides are encoded only once.
const MIXED: usize = 0;
const COMMON: usize = 1;
/// By how many rows an outline must outnumber all the others to become the common one.
const COMMON_LEAD: u32 = 2000;

/// An index into `DIFFS`. For a changed row, there follows each column whose target cell is not a copy of the source's,
/// as two bytes: twice its index, and one more if the cells differ.
#[derive(Clone, Copy)]
struct Outline<'a>(&'a [u8]);

impl Outline<'_> {
    /// The listed columns, each with whether it differs.
    fn listed(self) -> impl Iterator<Item = (usize, bool)> {
        let entries = self.0[1..].as_chunks().0.iter().map(|&entry| usize::from(u16::from_le_bytes(entry)));
        entries.map(|entry| (entry / 2, entry % 2 == 1))
    }

    fn differing(self) -> impl Iterator<Item = usize> {
        self.listed().filter_map(|(column, differs)| differs.then_some(column))
    }

    /// The cells of `diff` and `changed_columns`.
    fn own_cells(self, plan: &Plan) -> [Vec<u8>; 2] {
        let names =
            (self.0[0] == CHANGED).then(|| column_list(self.differing().map(|column| &plan.values[column].name)));
        [text_cell(DIFFS[usize::from(self.0[0])]), names.map_or(Cell::NULL.0.into(), |names| text_cell(&names))]
    }
}

pub(crate) struct ChangedRows<'a> {
    plan: &'a Plan,
    mask: &'a Mask,
    held: HeldRows<'a>,
    file: PendingFile,
    /// `None` for a workbook.
    format: Option<&'a TableFormat>,
    /// By compared column: whether it has one type, so that a cell can stand for both sides.
    has_one_type: Vec<bool>,
    /// The outline of the rows in the partition `COMMON`.
    common: OnceLock<Vec<u8>>,
}

impl<'a> ChangedRows<'a> {
    pub fn new(
        DatasetRows { plan, mask, runtime, .. }: DatasetRows<'a>,
        file: PendingFile,
        format: Option<&'a TableFormat>,
    ) -> Self {
        let has_one_type = plan.values.iter().map(|pair| pair.kinds[SOURCE] == pair.kinds[TARGET]).collect();
        Self { plan, mask, file, format, held: HeldRows::new(2, runtime), has_one_type, common: OnceLock::new() }
    }
}
pub(super) fn columns(plan: &Plan) -> Vec<Column> {
    let shown = |pair: &Pair, kinds: &[Type]| if pair.masked { Type::Text } else { common_type(kinds) };
    let both_sides = |pair: &Pair| {
        SIDES.map(|side| {
            Column::new(format!("{}_{}", pair.name, ["src", "target"][side]), shown(pair, &pair.kinds[side..=side]))
        })
    };
    let values: Vec<Column> = plan.values.iter().flat_map(both_sides).collect();
    let mut columns = OWN_COLUMNS.map(|name| Column::new(name, Type::Text)).to_vec();
    for key in &plan.keys {
        let name = unique_name(&key.name, columns.iter().chain(&values).map(|column| &*column.name));
        columns.push(Column::new(name, shown(key, &key.kinds)));
    }
    [columns, values].concat()
}

impl Sink for ChangedRows<'_> {
    fn observer(&self) -> Box<dyn Observer + '_> {
        let (outline, cells, leader) = Default::default();
        Box::new(Collector { sink: self, rows: self.held.partitioner(), outline, cells, leader, lead: 0 })
    }
}

struct Collector<'a> {
    sink: &'a ChangedRows<'a>,
    rows: Partitioner,
    outline: Vec<u8>,
    cells: Vec<u8>,
    /// The outline that most rows have, if any does, and by how many it leads.
    leader: Vec<u8>,
    lead: u32,
}

impl Collector<'_> {
    /// Whether the outline in hand is the common one, which a majority vote elects.
    fn is_common(&mut self) -> bool {
        if let Some(common) = self.sink.common.get() {
            return *common == self.outline;
        }
        if self.lead == 0 {
            self.leader.clone_from(&self.outline);
        }
        self.lead = if self.leader == self.outline { self.lead + 1 } else { self.lead - 1 };
        if self.lead == COMMON_LEAD {
            self.sink.common.get_or_init(|| self.leader.clone());
        }
        false
    }
}

impl Observer for Collector<'_> {
    fn matched(&mut self, _: &MatchedKeys) -> Result<()> {
        Ok(())
    }

    fn changed(&mut self, rows: [&[u8]; 2], differences: &[Difference]) -> Result<()> {
        let ([mut source, mut target], mut differences) = (rows.map(Cells), differences.iter().peekable());
        [&mut source, &mut target].into_iter().for_each(|cells| _ = cells.take_bytes(self.sink.plan.keys.len()));
        self.outline.clear();
        self.outline.push(CHANGED);
        self.cells.clear();
        for (column, &has_one_type) in self.sink.has_one_type.iter().enumerate() {
            let (own, other) = (source.cell(), target.cell());
            let differs = differences.next_if(|difference| difference.column == column).is_some();
            if differs || !has_one_type || own != other {
                self.outline.extend_from_slice(&(2 * column as u16 + u16::from(differs)).to_le_bytes());
                self.cells.extend_from_slice(other.0);
            }
        }
        let paired = &rows[SOURCE][..rows[SOURCE].len() - source.0.len()];
        let partition = if self.is_common() { COMMON } else { MIXED };
        self.rows.push(partition, &self.outline, [paired, &self.cells])
    }

    fn unpaired(&mut self, side: usize, row: &[u8], _surplus: bool) -> Result<()> {
        self.rows.push(MIXED, &[side as u8], [Cells(row).take_bytes(self.sink.plan.paired())])
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.held.absorb(self.rows)
    }
}

/// Turns held records into rows.
struct Layout<'a> {
    plan: &'a Plan,
    /// For the cells from the keys on, by the side that the key is from.
    recoders: [Recoder; 2],
    /// The common outline, if the format can copy columns, with the recoder for rows that lack the copies.
    common: Option<(Outline<'a>, Recoder)>,
}

#[derive(Default)]
struct Buffers {
    /// The last outline, and its own cells.
    outline: Vec<u8>,
    own_cells: Vec<u8>,
    spread: Vec<u8>,
    recoded: Vec<u8>,
}

impl<'a> Layout<'a> {
    fn new(sink: &'a ChangedRows, columns: &[Column], can_copy: bool) -> Self {
        let plan = sink.plan;
        let recoder = |key_side: usize, has_target: &dyn Fn(usize) -> bool| {
            let keys = plan.keys.iter().map(|key| Some((key, key_side)));
            let values = plan.values.iter().enumerate();
            let values =
                values.flat_map(|(column, pair)| [Some((pair, SOURCE)), has_target(column).then_some((pair, TARGET))]);
            let mut recoder = Recoder::default();
            for (cell, column) in keys.chain(values).zip(&columns[OWN_COLUMNS.len()..]) {
                cell.into_iter().for_each(|(pair, side)| {
                    recoder.add(&pair.kinds[side], &column.kind, pair.masked.then_some(sink.mask))
                });
            }
            recoder
        };
        let common = sink.common.get().filter(|_| can_copy).map(|outline| Outline(outline));
        let common =
            common.map(|outline| (outline, recoder(SOURCE, &|column| outline.listed().any(|own| own.0 == column))));
        Self { plan, recoders: SIDES.map(|side| recoder(side, &|_| true)), common }
    }

    /// The index of a compared column's `_src` in the table.
    fn place(&self, column: usize) -> usize {
        OWN_COLUMNS.len() + self.plan.keys.len() + 2 * column
    }

    /// Lays a record's cells out as the table has them from the keys on.
    fn spread(&self, outline: Outline, body: &[u8], with_copies: bool, out: &mut Vec<u8>) {
        let (mut cells, mut listed) = (Cells(body), outline.listed().peekable());
        out.clear();
        out.extend_from_slice(cells.take_bytes(self.plan.keys.len()));
        let mut targets = cells;
        targets.take_bytes(self.plan.values.len());
        for column in 0..self.plan.values.len() {
            let own = cells.cell().0;
            let [source, target] = match usize::from(outline.0[0]) {
                SOURCE => [own, Cell::NULL.0],
                TARGET => [Cell::NULL.0, own],
                _ if listed.next_if(|entry| entry.0 == column).is_some() => [own, targets.cell().0],
                _ => [own, if with_copies { own } else { &[] }],
            };
            out.extend_from_slice(source);
            out.extend_from_slice(target);
        }
    }

    /// A whole row, in two parts.
    fn row<'b>(&self, (outline, body): (&[u8], &[u8]), buffers: &'b mut Buffers) -> Result<[&'b [u8]; 2]> {
        if buffers.outline != outline {
            (buffers.outline, buffers.own_cells) = (outline.into(), Outline(outline).own_cells(self.plan).concat());
        }
        self.spread(Outline(outline), body, true, &mut buffers.spread);
        let recoder = &self.recoders[usize::from(usize::from(outline[0]) == TARGET)];
        Ok([&buffers.own_cells, recoder.apply(&buffers.spread, &mut buffers.recoded)?])
    }
}

impl RowLayout for Layout<'_> {
    type Buffers = Buffers;

    fn writer<'t>(&self, partition: usize, table: &'t TableWriter<'t>) -> RowWriter<'t> {
        let Some((outline, _)) = self.common.as_ref().filter(|_| partition == COMMON) else {
            return RowWriter::new(table, []);
        };
        let mut listed = outline.listed().peekable();
        let copied = (0..self.plan.values.len()).filter(|&column| listed.next_if(|entry| entry.0 == column).is_none());
        let copies = copied.map(|column| (self.place(column), self.place(column) + 1)).collect();
        RowWriter::with_copies(table, outline.own_cells(self.plan).into_iter().enumerate(), copies)
    }

    fn push(
        &self,
        partition: usize,
        record: (&[u8], &[u8]),
        buffers: &mut Buffers,
        writer: &mut RowWriter,
    ) -> Result<()> {
        match self.common.as_ref().filter(|_| partition == COMMON) {
            Some((outline, recoder)) => {
                self.spread(*outline, record.1, false, &mut buffers.spread);
                writer.push([recoder.apply(&buffers.spread, &mut buffers.recoded)?])
            }
            None => writer.push(self.row(record, buffers)?),
        }
    }
}

impl DatasetSink for ChangedRows<'_> {
    fn finish(self: Box<Self>, report: &mut DatasetReport) -> Result<()> {
        let (columns, runtime) = (columns(self.plan), self.held.runtime);
        let layout = Layout::new(&self, &columns, self.format.is_some_and(|own| own.format == OutputFormat::Parquet));
        if let Some(format) = self.format {
            return self.held.write(&layout, columns, &self.file, format).and_then(|()| self.file.commit());
        }
        let (partitions, mut buffers) = (self.held.partitions(), Buffers::default());
        let rows = partitions.iter().map(|partition| partition.records).sum();
        let shortened = write_workbook(&self.file.draft(), &columns, rows, runtime, |sheet| {
            partitions.iter().try_for_each(|partition| {
                partition.for_each(|outline, body| {
                    runtime.progress.check()?;
                    let places =
                        Outline(outline).differing().flat_map(|column| SIDES.map(|side| layout.place(column) + side));
                    sheet.push(&layout.row((outline, body), &mut buffers)?.concat(), &places.collect::<Vec<_>>())
                })
            })
        })?;
        report.notes.extend((shortened > 0).then(|| {
            format!("{} cut short in the workbook, to the length that Excel allows", counted(shortened, "cell"))
        }));
        self.file.commit()
    }
}
