//! The rows that differ, whole and in the order of their keys, as a terminal or a page shows them.

use std::collections::{BTreeMap, BinaryHeap};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::edit::Edits;
use super::example::{push_values, read_example};
use super::findings::{CauseKind, Form};
use super::pairing::deciding;
use super::pairs::pair_hash;
use super::recurrence::Recurring;
use super::samples::Subject;
use super::signature::{Seen, as_spelled, classify};
use crate::cell::{Cell, Cells, push_bytes, push_int};
use crate::engine::Difference;
use crate::error::{Error, Result};
use crate::plan::{SIDES, SOURCE, TARGET};
use crate::spill::{Partition, Partitioner, Run, Sorter};
use crate::value::Value;
use crate::wording::{literal, printable, shortened};

const VALUE_CHARS: usize = 500;
/// A thread that is to list no more rows than this remembers their places, and lets the other rows go.
const MOST_RANKED: u64 = 5000;
/// Rows whose keys start with so many equal bytes are in the order of their cells.
const RANK_BYTES: usize = 100;
const CHANGED: i64 = 2;

/// The rows wait in scratch space, each as JSON.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Listing {
    /// The keys come first.
    pub columns: Vec<String>,
    pub keys: usize,
    /// All the rows that differ, listed or not.
    pub total: u64,
    /// How many the summary is to show.
    pub shown: u64,
    #[serde(skip)]
    spilled: Option<Arc<AssertUnwindSafe<Run>>>,
    /// In their place, once a result has been through Python.
    rows: Vec<ListedRow>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ListedRow {
    pub only_in: Option<usize>,
    pub cells: Vec<ListedCell>,
}

/// No text of it could drive a terminal.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum ListedCell {
    /// `None` is NULL.
    Same(Option<String>),
    /// Each value in three parts of which the second differs, and the cause.
    Changed([[String; 3]; 2], String),
}

impl std::fmt::Debug for Listing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Listing").field("total", &self.total).finish_non_exhaustive()
    }
}

impl PartialEq for Listing {
    fn eq(&self, other: &Self) -> bool {
        (&self.columns, self.total) == (&other.columns, other.total)
    }
}

impl Listing {
    /// Passes on the first rows, for as long as `each` returns true.
    pub fn for_each(&self, most: u64, mut each: impl FnMut(&ListedRow) -> Result<bool>) -> Result<()> {
        let mut cursor = self.spilled.as_ref().map(|run| run.cursor()).transpose()?;
        for place in 0..most {
            let goes_on = match &mut cursor {
                Some(cursor) if let Some(json) = cursor.item() => {
                    each(&serde_json::from_slice(json).map_err(Error::internal)?)? && cursor.advance().map(|()| true)?
                }
                _ => self.rows.get(place as usize).map_or(Ok(false), &mut each)?,
            };
            if !goes_on {
                break;
            }
        }
        Ok(())
    }

    /// What it is read back from.
    #[cfg(feature = "python")]
    pub fn to_json(&self) -> Result<serde_json::Value> {
        let mut rows = Vec::new();
        self.for_each(u64::MAX, |row| Ok((rows.push(row.clone()), true).1))?;
        Ok(
            serde_json::json!({"columns": self.columns, "keys": self.keys, "total": self.total, "shown": self.shown, "rows": rows}),
        )
    }
}

/// One thread's share of the rows. A record's key is the row's rank, and its body has its kind, both rows and the columns
/// that differ.
pub(super) struct Lister {
    pub total: u64,
    pub records: Partitioner,
    least: BinaryHeap<Vec<u8>>,
}

impl Lister {
    pub fn new(context: &Context) -> Self {
        Self { total: 0, records: Partitioner::new(1, context.runtime), least: BinaryHeap::new() }
    }

    /// A row that a side lacks is empty.
    pub fn see(&mut self, rows: [&[u8]; 2], differences: &[Difference], context: &Context) -> Result<()> {
        self.total += 1;
        if context.listed_rows == 0 {
            return Ok(());
        }
        let (side, mut rank) = (usize::from(rows[SOURCE].is_empty()), Vec::new());
        for (position, (pair, cell)) in deciding(context.plan).iter().zip(Cells(rows[side])).enumerate() {
            match pair.value(side, cell) {
                _ if rank.len() >= RANK_BYTES => break,
                _ if pair.masked => Value::Text(context.show(side, position, cell).unwrap_or_default().into()),
                value => as_spelled(pair, side, &value).filter(|own| matches!(own, Value::Number(_))).unwrap_or(value),
            }
            .write_ordered(&mut rank);
        }
        rank.resize(RANK_BYTES, 0);
        if context.listed_rows <= MOST_RANKED {
            let is_full = self.least.len() as u64 == context.listed_rows;
            if is_full && self.least.peek().is_some_and(|last| rank > *last) {
                return Ok(());
            }
            self.least.push(rank.clone());
            is_full.then(|| self.least.pop());
        }
        let mut body = Vec::new();
        push_int(if differences.is_empty() { side as i64 } else { CHANGED }, &mut body);
        rows.iter().for_each(|row| push_bytes(row, &mut body));
        differences.iter().for_each(|difference| push_int(difference.column as i64, &mut body));
        self.records.push(0, &rank, [&body])
    }
}

/// Sorts the records, and turns the first into rows. `columns` have the causes.
pub(super) fn list(
    records: &Partition,
    total: u64,
    columns: &BTreeMap<usize, Recurring>,
    context: &Context,
) -> Result<Listing> {
    let (plan, runtime) = (context.plan, context.runtime);
    let alone = |side: usize| (plan.paired()..plan.width(side)).map(move |position| (Some(side), position));
    let places: Vec<_> =
        (0..plan.paired()).map(|position| (None, position)).chain(alone(SOURCE)).chain(alone(TARGET)).collect();
    let name = |&(side, position): &(Option<usize>, usize)| {
        printable(&plan.sides[side.unwrap_or(SOURCE)].columns[position].name)
    };
    let mut listing = Listing { total, keys: plan.keys.len(), ..Listing::default() };
    if records.records == 0 {
        return Ok(listing);
    }
    let _permit = runtime.budget.acquire(runtime.budget.per_task);
    let (mut sorter, mut sorted, mut listed, mut spill_writer) =
        (Sorter::new(runtime), Run::default(), Run::default(), runtime.spill_writer());
    records
        .for_each(|rank, body| sorter.push(|out| [rank, body].iter().for_each(|part| out.extend_from_slice(part))))?;
    sorter.finish(&mut sorted)?;
    let mut cursor = sorted.cursor()?;
    while let Some(item) = cursor.item().filter(|_| listed.len < context.listed_rows) {
        runtime.progress.check()?;
        let mut body = Cells(&item[RANK_BYTES..]);
        let only_in = Some(body.cell().int()).filter(|&kind| kind != CHANGED).map(|side| side as usize);
        let rows = [body.cell(), body.cell()].map(|row| Cells(row.bytes()).collect::<Vec<_>>());
        let mut changed = body.map(|column| plan.keys.len() + column.int() as usize).peekable();
        let cell = |&(own, position): &(Option<usize>, usize)| {
            let side = own.or(only_in).unwrap_or(SOURCE);
            match rows[side].get(position) {
                Some(_) if own.is_none() && changed.next_if_eq(&position).is_some() => {
                    changed_cell(position - plan.keys.len(), SIDES.map(|side| rows[side][position]), columns, context)
                }
                Some(&cell) => ListedCell::Same(
                    context.show_marked(side, position, cell).map(|text| plain(&shortened(&text, VALUE_CHARS))),
                ),
                None => ListedCell::Same(Some(String::new())),
            }
        };
        let row = ListedRow { only_in, cells: places.iter().map(cell).collect() };
        listed.push([&serde_json::to_vec(&row).map_err(Error::internal)?], &mut spill_writer)?;
        cursor.advance()?;
    }
    listed.close(&mut spill_writer)?;
    (listing.columns, listing.spilled) = (places.iter().map(name).collect(), Some(AssertUnwindSafe(listed).into()));
    Ok(listing)
}

/// Text is bare unless it could be taken for something else.
fn plain(text: &str) -> String {
    if text.is_empty() || text == "NULL" || text.trim() != text { literal(text) } else { printable(text) }
}

fn changed_cell(
    column: usize,
    cells: [Cell; 2],
    columns: &BTreeMap<usize, Recurring>,
    context: &Context,
) -> ListedCell {
    let (pair, mut edits, mut values) = (&context.plan.values[column], Vec::new(), Vec::new());
    let seen = Seen { column, signature: classify(pair, cells, &mut edits), index: 0, count: 1 };
    let kind = match Subject::of(&seen, Edits(&edits), pair_hash(column, cells), columns) {
        Some(Subject::Cause(_, kind)) => kind,
        _ => CauseKind::Other,
    };
    push_values(column, cells, context, &mut values);
    let forms = pair.kinds.each_ref().map(|kind| Form::of_type(&kind.to_string()));
    ListedCell::Changed(read_example(&[], &values).contrast(forms, VALUE_CHARS), kind.words().into())
}
