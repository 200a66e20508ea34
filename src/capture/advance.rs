//! Applies an input to the stored rows: the engine finds the changes, and a sink writes each row to its tables.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::BooleanArray;
use arrow::compute::{filter, not};
use parking_lot::Mutex;

use super::conversion::push_stored;
use super::digest_cache::{NewSnapshot, SnapshotWriter, StoredDigests};
use super::tables::{BatchSink, RowSet, read_rows};
use crate::cell::{Batch, Cell, Cells, Vector, push_bytes};
use crate::engine::{Difference, Engine, KeyOutcome, KnownDigests, Observer, Operand, Outcome, Sink, Timings};
use crate::error::{Error, Result};
use crate::input::Table;
use crate::output::{RowWriter, TableWriter};
use crate::plan::{Pair, Plan, SOURCE, TARGET};
use crate::runtime::Runtime;
use crate::value::Value;
use crate::wording::{counted, quoted, shortened};

const NAMED_DUPLICATES: usize = 5;

/// The tables that a load writes rows to.
pub(super) enum Route<'a> {
    /// A dry run.
    Nowhere,
    /// The first load of a date.
    Tables { snapshot: &'a NewSnapshot<'a>, history: &'a TableWriter<'a>, replaced: &'a TableWriter<'a> },
    /// A further load of the same date. The rows that the date has touched are written to two temporary tables, as they
    /// were `before` the date and as they are `after` it. Comparing those gives the date's net change.
    ///
    /// That comparison includes the operation. Only this load's rows are N on both sides, so new rules cannot undo an
    /// earlier load's update.
    Aside { snapshot: &'a NewSnapshot<'a>, before: &'a TableWriter<'a>, after: &'a TableWriter<'a> },
    /// A backfill, which writes only its changes, as history would have them.
    Changes(&'a TableWriter<'a>),
}

/// One comparison of stored rows with incoming ones, and where its results go.
pub(super) struct Advance<'a> {
    pub stored: &'a Table,
    pub digests: Option<&'a StoredDigests<'a>>,
    pub incoming: &'a Table,
    pub plan: &'a Plan,
    /// A plan that also pairs the ignored columns.
    pub storage: &'a Plan,
    pub partial: bool,
    /// The cell of the load's date.
    pub date: &'a [u8],
    pub route: Route<'a>,
    pub runtime: &'a Runtime,
}

struct ChangeSink<'a> {
    advance: &'a Advance<'a>,
    /// For each data column: its position in each side's rows, and its pair.
    columns: Vec<([usize; 2], &'a Pair)>,
    gone: RowSet,
    duplicates: Mutex<BTreeSet<String>>,
    /// Counts the empty strings that are stored, if the input quotes everything and may have meant NULL.
    empty_strings: Option<AtomicU64>,
}

fn operation(letter: &str) -> Vec<u8> {
    let mut cell = Vec::new();
    push_bytes(letter.as_bytes(), &mut cell);
    cell
}

impl Advance<'_> {
    /// Writes the rows that change, and returns the set of stored rows that are updated or deleted.
    pub fn find_changes(&self, timings: &mut Timings) -> Result<(Outcome, RowSet)> {
        let mut columns: Vec<_> = self.storage.pairs().enumerate().collect();
        columns.sort_by_key(|&(position, _)| self.storage.sides[SOURCE].read[position]);
        let positions = self
            .plan
            .sides
            .each_ref()
            .map(|side| side.read.iter().zip(0..).collect::<std::collections::HashMap<_, _>>());
        let place = |(position, pair): (usize, _)| {
            ([SOURCE, TARGET].map(|side| positions[side][&self.storage.sides[side].read[position]]), pair)
        };
        let columns = columns.into_iter().map(place).collect();
        let router = ChangeSink {
            advance: self,
            columns,
            gone: RowSet::new(self.stored, self.runtime)?,
            duplicates: Mutex::default(),
            empty_strings: self.incoming.quotes_everything().then(AtomicU64::default),
        };
        let known_digests = self.digests.map(|digests| digests as _);
        let stored = Operand { has_unique_keys: true, known_digests, ..Operand::new(self.stored) };
        let sides = [stored, Operand::new(self.incoming)];
        let mut outcome = Engine { sides, plan: self.plan, sinks: &[&router], runtime: self.runtime }.run(timings)?;
        if let Some(count @ 1..) = router.empty_strings.map(AtomicU64::into_inner) {
            outcome.remarks[TARGET].advise(format!(
                "{} stored as the empty string, though the file quotes everything; if \"\" means NULL, set the option nullValue to nothing (nullValue=)",
                counted(count, "quoted cell")
            ));
        }

        let named = router.duplicates.into_inner().into_iter().collect::<Vec<_>>().join("; ");
        match outcome.tally.duplicated {
            [0, 0] => Ok((outcome, router.gone)),
            [_, 0] => Err(Error::input(format!(
                "stored keys become duplicates when read as the input's key type, such as {named}; export the key as text"
            ))),
            [_, count] => Err(Error::input(format!(
                "the input has {}, such as {named}; a store holds one row for each key",
                counted(count, "duplicate key")
            ))),
        }
    }

    /// Copies the stored rows that did not change to the new snapshot.
    pub fn keep_the_rest(&self, gone: &RowSet) -> Result<()> {
        let (snapshot, after) = match self.route {
            Route::Nowhere | Route::Changes(_) => return Ok(()),
            Route::Tables { snapshot, .. } => (snapshot, None),
            Route::Aside { snapshot, after, .. } => (snapshot, Some(after)),
        };
        let keeper = || {
            let snapshot = SnapshotWriter::new(snapshot, (self.stored.columns.len() - 3, operation("N")));
            Keeper { digests: self.digests, snapshot, after: after.map(|table| RowWriter::new(table, [])) }
        };
        read_rows(self.stored, self.stored.columns.len(), |row| !gone.contains(row), self.runtime, keeper)
    }
}

struct Keeper<'a> {
    digests: Option<&'a StoredDigests<'a>>,
    snapshot: SnapshotWriter<'a>,
    after: Option<RowWriter<'a>>,
}

impl BatchSink for Keeper<'_> {
    fn take(&mut self, mut batch: Batch) -> Result<()> {
        let operation = batch.columns.len() - 3;
        if let Some(after) = &mut self.after {
            let letters = Vector::new(&batch.columns[operation])?;
            let is_touched: BooleanArray = (0..batch.rows).map(|row| Some(letters.text(row) != Some("N"))).collect();
            let only = |mask: &BooleanArray| {
                let columns = batch.columns.iter().map(|column| filter(column, mask).map_err(Error::internal));
                Ok::<_, Error>(Batch { columns: columns.collect::<Result<_>>()?, rows: mask.true_count() })
            };
            if is_touched.true_count() > 0 {
                after.push_batch(&only(&is_touched)?)?;
                batch = only(&not(&is_touched).map_err(Error::internal)?)?;
            }
        }
        let mut known = Vec::new();
        self.digests.iter().try_for_each(|digests| digests.append(&batch, &mut known))?;
        batch.columns.remove(operation);
        if batch.rows == 0 { Ok(()) } else { self.snapshot.push_batch(&batch, self.digests.map(|_| &known[..])) }
    }

    fn finish(mut self) -> Result<()> {
        self.after.iter_mut().try_for_each(RowWriter::flush)?;
        self.snapshot.flush()
    }
}

impl Sink for ChangeSink<'_> {
    fn observer(&self) -> Box<dyn Observer + '_> {
        let (date, writer) =
            ((self.columns.len() + 1, self.advance.date.to_vec()), |table| Some(RowWriter::new(table, [])));
        let (snapshot, new, old) = match self.advance.route {
            Route::Nowhere => (None, None, None),
            Route::Tables { snapshot, history, replaced } => {
                (Some(SnapshotWriter::new(snapshot, date)), writer(history), writer(replaced))
            }
            Route::Changes(history) => (None, writer(history), None),
            Route::Aside { before, after, .. } => (None, Some(RowWriter::new(after, [date])), writer(before)),
        };
        Box::new(ChangeWriter { router: self, snapshot, new, old, row: Vec::new() })
    }
}

struct ChangeWriter<'a> {
    router: &'a ChangeSink<'a>,
    snapshot: Option<SnapshotWriter<'a>>,
    /// Writes to the history or, for [`Route::Aside`], to `after`.
    new: Option<RowWriter<'a>>,
    /// Writes the rows as they were before the date.
    old: Option<RowWriter<'a>>,
    row: Vec<u8>,
}

impl ChangeWriter<'_> {
    /// Writes an inserted or updated row. An updated one keeps its stored key, so that a key is spelled alike
    /// throughout its history.
    fn arrive(&mut self, incoming: &[u8], stored: Option<&[u8]>) -> Result<()> {
        let cells: Vec<Cell> = Cells(incoming).collect();
        self.row.clear();
        for &([own, given], pair) in &self.router.columns {
            match stored.filter(|_| own < self.router.advance.plan.keys.len()).and_then(|row| Cells(row).nth(own)) {
                Some(key) => self.row.extend_from_slice(key.0),
                None => {
                    let start = self.row.len();
                    push_stored(pair, cells[given], &mut self.row)?;
                    if let Some(count) = &self.router.empty_strings
                        && Cell(&self.row[start..]).body().is_some_and(<[u8]>::is_empty)
                        && !pair.equality.interpreters[TARGET].quoted_empty_is_null
                    {
                        count.fetch_add(1, Ordering::Relaxed);
                    }
                }
            }
        }
        let letter = match (&self.router.advance.route, stored) {
            (Route::Aside { .. }, _) => b"N",
            (_, Some(_)) => b"U",
            (_, None) => b"I",
        };
        push_bytes(letter, &mut self.row);
        self.snapshot.iter_mut().try_for_each(|snapshot| snapshot.push(&self.row))?;
        self.new.iter_mut().try_for_each(|new| new.push([&self.row]))
    }

    fn leave(&mut self, stored: &[u8], is_deleted: bool) -> Result<()> {
        let cells: Vec<Cell> = Cells(stored).collect();
        let &[.., was, date, number] = &cells[..] else {
            return Err(Error::internal("a stored row lacks its audit columns"));
        };
        self.router.gone.insert(number.int());
        self.row.clear();
        self.router.columns.iter().for_each(|([own, _], _)| self.row.extend_from_slice(cells[*own].0));
        let is_first_of_date = !matches!(self.router.advance.route, Route::Aside { .. });
        if is_first_of_date || was.bytes() == b"N" {
            self.old.iter_mut().try_for_each(|old| old.push([&self.row, &operation("N"), date.0]))?;
        }
        self.new
            .iter_mut()
            .filter(|_| is_first_of_date && is_deleted)
            .try_for_each(|history| history.push([&self.row, &operation("D")]))
    }
}

impl Observer for ChangeWriter<'_> {
    fn key(&mut self, outcome: &KeyOutcome) -> Result<()> {
        if outcome.rows.iter().any(|&rows| rows > 1) {
            let parts = self.router.advance.plan.keys.iter().zip(Cells(outcome.cells)).map(|(pair, cell)| {
                match cell.value(&pair.kinds[outcome.side]) {
                    value if value.is_null() => format!("{} NULL", pair.name),
                    bytes @ Value::Binary(_) => format!("{} {}", pair.name, shortened(&format!("{bytes:#}"), 80)),
                    value => format!("{} {}", pair.name, quoted(&value.to_string())),
                }
            });
            let mut duplicates = self.router.duplicates.lock();
            duplicates.insert(parts.collect::<Vec<_>>().join(", "));
            if duplicates.len() > NAMED_DUPLICATES {
                duplicates.pop_last();
            }
        }
        Ok(())
    }

    fn changed(&mut self, rows: [&[u8]; 2], _: &[Difference]) -> Result<()> {
        self.leave(rows[SOURCE], false)?;
        self.arrive(rows[TARGET], Some(rows[SOURCE]))
    }

    fn unpaired(&mut self, side: usize, row: &[u8], surplus: bool) -> Result<()> {
        match side {
            _ if surplus => Ok(()),
            TARGET => self.arrive(row, None),
            _ if self.router.advance.partial => Ok(()),
            _ => self.leave(row, true),
        }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.snapshot.iter_mut().try_for_each(SnapshotWriter::flush)?;
        self.new.iter_mut().chain(&mut self.old).try_for_each(RowWriter::flush)
    }
}
