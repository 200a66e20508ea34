//! `--patch`: the rows that make the target equal the source.

use super::folder::text_cell;
use super::held_rows::{HeldRows, RowLayout};
use super::model::DatasetReport;
use super::patch_values::PatchColumn;
use super::publisher::{DatasetRows, DatasetSink};
use crate::cell::{Cell, Cells};
use crate::engine::{Difference, KeyOutcome, MatchedKeys, Observer, Sink};
use crate::error::{Error, Result};
use crate::input::Table;
use crate::output::{PendingFile, Recoder, Reorder, RowWriter, TableFormat, TableWriter, common_type, unique_name};
use crate::plan::{Plan, SIDE_NAMES, SIDES, SOURCE, TARGET};

use crate::spill::Partitioner;
use crate::value::{Column, TextRules, Type};
use crate::wording::{listed, quoted};

const OPERATION_COLUMN: &str = "row_opern";
/// One for each partition of the held rows. An insert or an update holds the source's row, and a delete the target's key.
const OPERATIONS: [&str; 3] = ["I", "U", "D"];
const INSERT: usize = 0;
const UPDATE: usize = 1;
const DELETE: usize = 2;

pub(crate) struct Patch<'a> {
    plan: &'a Plan,
    held: HeldRows<'a>,
    file: PendingFile,
    format: &'a TableFormat,
    notes: Vec<String>,
}

pub(super) fn refusal(need: impl std::fmt::Display) -> Error {
    Error::usage(format!("--patch {need}"))
}

/// Refuses what would make a patch do harm.
pub(super) fn check_rules(DatasetRows { plan, rules, .. }: DatasetRows, tables: &[Table; 2]) -> Result<()> {
    if !plan.is_keyed() {
        return Err(refusal("needs a key to find the rows by; give one with --key"));
    }
    if rules.redacts() {
        return Err(refusal("holds real values, so it cannot go with --mask"));
    }
    for side in SIDES {
        let keys = &plan.sides[side].read[..plan.keys.len()];
        if let Some(&column) = tables[side].filtered_columns().iter().find(|column| !keys.contains(column)) {
            let name = quoted(&tables[side].columns[column].name);
            return Err(refusal(format!(
                "takes no filter on {name}, which is not in the key: a row that it hides would be deleted"
            )));
        }
    }
    if rules.source_filter != rules.target_filter {
        return Err(refusal(
            "takes no filter of one side: a row that it hides would be deleted or inserted again; use --where",
        ));
    }
    Ok(())
}

pub(super) fn check_unique(outcome: &KeyOutcome) -> Result<()> {
    match outcome.rows.iter().position(|&rows| rows > 1) {
        Some(side) => Err(refusal(format!(
            "needs unique keys, but the {} has duplicates; leave it out to see them",
            SIDE_NAMES[side]
        ))),
        None => Ok(()),
    }
}

pub(super) fn check_well_formed(report: &DatasetReport) -> Result<()> {
    match report.malformed_rows == Default::default() {
        true => Ok(()),
        false => Err(refusal(
            "takes no malformed rows: one that was dropped would be deleted or inserted again; leave out the option mode",
        )),
    }
}

impl<'a> Patch<'a> {
    pub fn new(rows: DatasetRows<'a>, tables: &[Table; 2], file: PendingFile, format: &'a TableFormat) -> Result<Self> {
        let DatasetRows { plan, runtime, .. } = rows;
        check_rules(rows, tables)?;
        Ok(Self {
            plan,
            file,
            format,
            held: HeldRows::new(OPERATIONS.len(), runtime),
            notes: caveats(plan, &tables[SOURCE]),
        })
    }

    /// The type of a key column: the source's if that holds every key to be deleted, or else one that holds both sides'.
    fn key_type(&self, position: usize, column: &PatchColumn) -> Result<Type> {
        let pair = column.pair;
        let (own, mut fits, mut buffer) = (column.written_type(), true, Vec::new());
        if !own.is_text() && pair.kinds[SOURCE] != pair.kinds[TARGET] {
            self.held.partitions()[DELETE].for_each(|_, key| {
                buffer.clear();
                fits &= column.push_target_key(Cells(key).nth(position).unwrap_or(Cell::NULL), &own, &mut buffer);
                Ok(())
            })?;
        }
        Ok(if fits { own } else { common_type([&column.kind, &pair.kinds[TARGET]]) })
    }
}

/// Notes on what the patch cannot mend.
pub(super) fn caveats(plan: &Plan, source: &Table) -> Vec<String> {
    let mut is_read = vec![false; source.columns.len()];
    plan.sides[SOURCE].read.iter().for_each(|&column| is_read[column] = true);
    let dropped = source.columns.iter().zip(is_read).filter(|(_, is_read)| !is_read).map(|(column, _)| &column.name);
    let one_sided = SIDES.into_iter().flat_map(|side| plan.only_in(side)).map(|column| &column.name);
    let loose = plan
        .keys
        .iter()
        .filter(|key| key.equality.interpreters[SOURCE].rules != TextRules::default())
        .map(|key| &key.name);
    let notes: [(Vec<_>, _); 3] = [
        (dropped.collect(), "the patch lacks the dropped columns that the target lacks, or that cannot be read"),
        (one_sided.collect(), "the patch does not mend the columns that are on one side only"),
        (loose.collect(), "an update in the patch has the source's key, so apply it under the same rules for"),
    ];
    notes
        .into_iter()
        .filter(|(names, _)| !names.is_empty())
        .map(|(names, note)| format!("{note}: {}", listed(&names, 5)))
        .collect()
}

impl Sink for Patch<'_> {
    fn observer(&self) -> Box<dyn Observer + '_> {
        Box::new(Collector { patch: self, rows: self.held.partitioner() })
    }
}

struct Collector<'a> {
    patch: &'a Patch<'a>,
    rows: Partitioner,
}

impl Observer for Collector<'_> {
    fn key(&mut self, outcome: &KeyOutcome) -> Result<()> {
        check_unique(outcome)
    }

    fn matched(&mut self, _: &MatchedKeys) -> Result<()> {
        Ok(())
    }

    fn changed(&mut self, rows: [&[u8]; 2], _: &[Difference]) -> Result<()> {
        self.rows.push(UPDATE, &[], [rows[SOURCE]])
    }

    fn unpaired(&mut self, side: usize, row: &[u8], _surplus: bool) -> Result<()> {
        match side {
            SOURCE => self.rows.push(INSERT, &[], [row]),
            _ => self.rows.push(DELETE, &[], [Cells(row).take_bytes(self.patch.plan.keys.len())]),
        }
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.patch.held.absorb(self.rows)
    }
}

/// Turns held records into rows.
struct Layout<'a> {
    plan: &'a Plan,
    /// The position in a row of each of the source's columns.
    order: Vec<usize>,
    reorder: Reorder,
    recoder: Recoder,
    /// The position and the type of each key column, in the table's order.
    keys: Vec<(usize, Type)>,
    /// By position in a row. A column on one side only has none.
    columns: Vec<Option<PatchColumn<'a>>>,
    respells: bool,
}

impl Layout<'_> {
    fn respell<'b>(&self, row: &[u8], out: &'b mut Vec<u8>) -> &'b [u8] {
        out.clear();
        for (cell, column) in Cells(row).zip(&self.columns) {
            match column {
                Some(column) => column.push(SOURCE, cell, out),
                None => out.extend_from_slice(cell.0),
            }
        }
        out
    }
}

impl RowLayout for Layout<'_> {
    type Buffers = (Vec<u8>, (Vec<usize>, Vec<u8>), Vec<u8>);

    fn writer<'t>(&self, partition: usize, table: &'t TableWriter<'t>) -> RowWriter<'t> {
        let blank =
            (1..).zip(&self.order).filter(|&(_, &position)| partition == DELETE && position >= self.plan.keys.len());
        let nulls = blank.map(|(column, _)| (column, Cell::NULL.0.to_vec()));
        RowWriter::new(table, nulls.chain([(0, text_cell(OPERATIONS[partition]))]))
    }

    fn push(
        &self,
        partition: usize,
        (_, row): (&[u8], &[u8]),
        (respelled, ordered, recoded): &mut Self::Buffers,
        writer: &mut RowWriter,
    ) -> Result<()> {
        if partition != DELETE {
            let row = if self.respells { self.respell(row, respelled) } else { row };
            return writer.push([self.recoder.apply(self.reorder.apply(row, ordered), recoded)?]);
        }
        recoded.clear();
        for (position, kind) in &self.keys {
            let (pair, cell) = (&self.plan.keys[*position], Cells(row).nth(*position).unwrap_or(Cell::NULL));
            if !self.columns[*position].as_ref().is_some_and(|column| column.push_target_key(cell, kind, recoded)) {
                return Err(Error::input(format!("a value of {} does not fit the type {kind}", quoted(&pair.name))));
            }
        }
        writer.push([recoded])
    }
}

impl DatasetSink for Patch<'_> {
    fn skips_accepted(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>, report: &mut DatasetReport) -> Result<()> {
        check_well_formed(report)?;
        let (plan, source) = (self.plan, &self.plan.sides[SOURCE]);

        let of_pair = |pair| Some(PatchColumn::new(pair, self.format.is_for_postgres == Some(true)));
        let alone = plan.only_in(SOURCE).iter().map(|_| None);
        let paired: Vec<_> =
            plan.pairs().map(of_pair).chain(alone).chain(plan.left_out.iter().map(|(pair, _)| of_pair(pair))).collect();
        let (order, mut recoder, mut keys) = (source.table_order(paired.len()), Recoder::default(), Vec::new());
        let mut columns = vec![Column::new(OPERATION_COLUMN, Type::Text)];
        for &position in &order {
            let Column { name, kind } = &source.columns[position];
            let kind = paired[position].as_ref().map_or(kind, |column| &column.kind);
            let written = match &paired[position] {
                Some(column) if position < plan.keys.len() => self.key_type(position, column)?,
                _ => common_type([kind]),
            };
            keys.extend((position < plan.keys.len()).then(|| (position, written.clone())));
            recoder.add(kind, &written, None);
            let taken = source.columns.iter().map(|column| &*column.name);
            let is_own = name.eq_ignore_ascii_case(OPERATION_COLUMN);
            columns.push(Column::new(if is_own { unique_name(name, taken) } else { name.clone() }, written));
        }
        let respells = paired.iter().flatten().any(|column| column.changes(SOURCE));
        let layout = Layout { plan, reorder: Reorder::new(&order), order, recoder, keys, columns: paired, respells };
        self.held.write(&layout, columns, &self.file, self.format)?;
        report.notes.extend(self.notes);
        self.file.commit()
    }
}
