//! `--accept`: the differences that a file of changed rows lists.
//!
//! Each difference, and each row of the file, gets a digest of its key, its kind, and its changed columns with both of
//! their values. These are spelled as a file shows them, so its format does not matter. The two are joined by key.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use parking_lot::Mutex;

use super::changed_rows::{CHANGED, DIFFS, OWN_COLUMNS, columns};
use super::model::{Accepted, DatasetReport};
use super::publisher::DatasetRows;
use crate::cell::{Cell, Cells, Rows, push_bytes, push_int, push_null};
use crate::engine::{Difference, KeyOutcome, MatchedKeys, Observer, Sink};
use crate::error::{Error, Result};
use crate::exception::{Exception, ExceptionKind};
use crate::input::{Input, OpenOptions, Scan, Table};
use crate::output::{told_apart, without_formula_escape};
use crate::plan::{Pair, SIDES, SOURCE, TARGET};
use crate::row::key_hash;
use crate::spill::{Fanout, KeyGroup, Partition, Partitioner, Run, Sorter, Visitor, gather, join};
use crate::value::{Column, Decimal, Type, Value, json};
use crate::wording::{column_names, quoted, shortened};

const DIGEST_BYTES: usize = 16;
const MOST_NAMED: usize = 5;

/// The sink that sorts differences into the accepted ones and the rest.
///
/// A record's body is a digest and a cell with its key's texts. That of a difference goes on with its kind, both rows
/// and its columns.
pub(crate) struct Acceptance<'a> {
    rows: DatasetRows<'a>,
    /// The sinks that hear only of the rest.
    sinks: &'a [&'a dyn Sink],
    /// Those of a file of changed rows.
    columns: Vec<Column>,
    is_workbook: bool,
    fanout: Fanout,
    entries: Vec<Partition>,
    differences: Mutex<Vec<Partition>>,
}

/// A value as any file of changed rows gives it back, if its column was of this type.
fn spelled(value: &Value, kind: &Type, is_workbook: bool) -> Option<String> {
    let text = match value {
        Value::Null => return None,
        Value::Binary(_) if kind.is_text() => format!("{value:#}"),
        Value::Text(text) if *kind == Type::Json => {
            json::parse(text).filter(|own| !own.is_null()).map_or(text.to_string(), |own| own.to_string())
        }
        _ => value.to_string(),
    };
    match kind {
        _ if is_workbook && text.is_empty() => None,
        Type::Int { .. } | Type::Decimal { .. } | Type::Float(_) | Type::Json
            if let Some(number) = Decimal::parse(&text) =>
        {
            Some(number.without_trailing_zeros().to_string())
        }
        Type::Bool => Some(text.to_lowercase()),
        _ => Some(text),
    }
}

fn digest(bytes: &[u8]) -> [u8; DIGEST_BYTES] {
    blake3::hash(bytes).as_bytes().as_chunks().0[0]
}

impl<'a> Acceptance<'a> {
    pub fn new(path: &Path, rows: DatasetRows<'a>, sinks: &'a [&'a dyn Sink]) -> Result<Self> {
        let open_options =
            OpenOptions { keys: vec![OWN_COLUMNS[0].into()], redact: rows.rules.redacts(), ..OpenOptions::default() };
        let read = |file: Table| {
            let partitions = file.size().map_or(8, |size| size.bytes >> 20).clamp(4, 256) as usize;
            let fanout = || Fanout::new(partitions, 8, &rows.runtime.budget);
            let is_workbook = file.format.is_some_and(|format| format.name == "excel");
            let (entries, differences) = Default::default();
            let this =
                Self { rows, sinks, columns: columns(rows.plan), is_workbook, fanout: fanout(), entries, differences };
            Ok(Self { entries: this.read(&file, &fanout()).map_err(|error| error.within(path.display()))?, ..this })
        };
        Table::open(Input::path(path), open_options, rows.runtime)
            .and_then(read)
            .map_err(|error| error.within("--accept"))
    }

    /// The index of one side of a compared column, among `columns`.
    fn place(&self, column: usize, side: usize) -> usize {
        OWN_COLUMNS.len() + self.rows.plan.keys.len() + 2 * column + side
    }

    /// Adds the record of a difference or an entry. `text` gives a cell by its index among `columns`.
    fn push(
        &self,
        kind: u8,
        changed: &[usize],
        text: impl Fn(usize) -> Option<String>,
        rest: &[u8],
        out: &mut Partitioner,
    ) -> Result<()> {
        let (plan, mut bytes) = (self.rows.plan, Vec::new());
        let push = |place: usize, bytes: &mut Vec<u8>| match text(place) {
            Some(text) => push_bytes(text.as_bytes(), bytes),
            None => push_null(bytes),
        };
        match plan.is_keyed() {
            true => (OWN_COLUMNS.len()..self.place(0, SOURCE)).for_each(|place| push(place, &mut bytes)),
            false => (0..plan.values.len())
                .for_each(|column| push(self.place(column, usize::from(kind).min(TARGET)), &mut bytes)),
        }
        let (group, mut key) = (digest(&bytes), Vec::new());
        push_bytes(&bytes, &mut key);
        bytes.push(kind);
        for &column in changed {
            push_int(column as i64, &mut bytes);
            SIDES.into_iter().for_each(|side| push(self.place(column, side), &mut bytes));
        }
        out.push(out.index_of(key_hash(&group)), &group, [&digest(&bytes), &key, rest])
    }

    fn read(&self, file: &Table, fanout: &Fanout) -> Result<Vec<Partition>> {
        let (DatasetRows { plan, runtime, .. }, is_csv) = (self.rows, file.text_traits().is_delimited);
        let bare = |text: &'_ str| if is_csv { without_formula_escape(text) } else { text }.to_string();
        let indices: HashMap<String, usize> = file.columns.iter().map(|column| bare(&column.name)).zip(0..).collect();
        let found: Vec<Option<usize>> = self.columns.iter().map(|column| indices.get(&column.name).copied()).collect();
        let needed = if plan.is_keyed() { self.place(0, SOURCE) } else { found.len() };
        if let Some(place) = found[..needed].iter().position(Option::is_none) {
            let name = quoted(&self.columns[place].name);
            return Err(Error::usage(format!(
                "it has no column {name}; it must be what --changed-rows wrote, under the same --key, also if that key was found"
            )));
        }
        let read: Vec<usize> = found.iter().flatten().copied().collect();
        let positions: Vec<_> =
            found.iter().scan(0, |count, own| Some(own.map(|_| std::mem::replace(count, *count + 1)))).collect();
        let by_name: HashMap<&str, usize> = plan.values.iter().map(|pair| &*pair.name).zip(0..).collect();
        file.prepare(&read, runtime)?;
        let scan = Scan::new(file, &read, None, runtime);
        let shares = runtime.on_each_thread(|| {
            let (mut entries, mut rows) = (fanout.partitioner(runtime), Rows::default());
            scan.read(|batch, _| {
                rows.encode(&batch.vectors()?.iter().collect::<Vec<_>>(), batch.rows);
                (0..batch.rows).try_for_each(|row| {
                    let cells: Vec<Cell> = Cells(rows.row(row)).collect();
                    let text = |place: usize| {
                        let value = positions[place].map(|own| cells[own].value(&file.columns[read[own]].kind))?;
                        let value = value.as_text().map(|text| Value::Text(bare(text).into())).unwrap_or(value);
                        spelled(&value, &self.columns[place].kind, self.is_workbook)
                    };
                    let kind = DIFFS.iter().position(|&own| text(0).as_deref() == Some(own));
                    let kind = kind
                        .ok_or_else(|| Error::input(format!("a row's diff is none of {}", DIFFS.join(", "))))?
                        as u8;
                    // An entry that names a column which is not compared, or that the file lacks, fits no difference.
                    let names = text(1).filter(|_| kind == CHANGED).map_or(Vec::new(), |list| column_names(&list));
                    let is_whole =
                        |&column: &usize| SIDES.iter().all(|&side| found[self.place(column, side)].is_some());
                    let changed: Option<BTreeSet<_>> =
                        names.iter().map(|name| by_name.get(&**name).copied().filter(is_whole)).collect();
                    self.push(kind, &Vec::from_iter(changed.unwrap_or_default()), text, &[], &mut entries)
                })
            })?;
            entries.finish()
        })?;
        Ok(gather(shares))
    }

    /// Tells the other sinks of the differences that are not accepted, and the `report` of all. Its counts must be in.
    pub fn conclude(self, report: &mut DatasetReport) -> Result<()> {
        let (runtime, sides) = (self.rows.runtime, [self.differences.into_inner(), self.entries]);
        let sorter = || {
            let observers = self.sinks.iter().map(|sink| sink.observer()).collect();
            Ok(Matcher {
                rows: self.rows,
                observers,
                sorter: Sorter::new(runtime),
                sorted: Default::default(),
                left: Default::default(),
            })
        };
        let mut left = <[Leftovers; 2]>::default();
        for share in join(sides, runtime, sorter)? {
            for (all, own) in left.iter_mut().zip(share) {
                all.count += own.count;
                own.keys.iter().for_each(|key| all.name(key));
            }
        }
        // Several groups may be one key, in other spellings. Counting the rest can then err only towards FAILED.
        let count = report.different().saturating_sub(left[0].count);
        report.accepted = Some(Accepted { count, stale: left[1].count });
        let texts = |key: &Vec<u8>| {
            Cells(key).take(6).map(|cell| Some(shortened(&String::from_utf8_lossy(cell.body()?), 80))).collect()
        };
        report.unaccepted_keys = left[0].keys.iter().filter(|_| count > 0).map(texts).collect();
        // The file may have been written without the mask.
        report.stale_keys = left[1].keys.iter().filter(|_| !self.rows.rules.redacts()).map(texts).collect();
        report.add([Exception::new(ExceptionKind::Accepted, count, "difference", "by --accept")].into_iter().collect());
        Ok(())
    }
}

impl Sink for Acceptance<'_> {
    fn observer(&self) -> Box<dyn Observer + '_> {
        let observers = self.sinks.iter().map(|sink| sink.observer()).collect();
        Box::new(Collector { sink: self, observers, records: self.fanout.partitioner(self.rows.runtime) })
    }
}

struct Collector<'a> {
    sink: &'a Acceptance<'a>,
    observers: Vec<Box<dyn Observer + 'a>>,
    records: Partitioner,
}

impl Collector<'_> {
    /// A row that a side lacks is empty.
    fn push(&mut self, kind: u8, rows: [&[u8]; 2], changed: &[usize]) -> Result<()> {
        let (sink, DatasetRows { plan, mask, .. }) = (self.sink, self.sink.rows);
        let cells = rows.map(|row| Cells(row).collect::<Vec<_>>());
        let shown = |pair: &'_ Pair, side: usize, position: usize| match cells[side]
            .get(position)
            .map(|cell| cell.value(&pair.kinds[side]))
        {
            None | Some(Value::Null) => Value::Null,
            Some(value) if pair.masked => Value::Text(mask.hide(&value).into()),
            Some(value) => value.into_owned(),
        };
        let text = |place: usize| {
            let value = match (place - OWN_COLUMNS.len(), place.checked_sub(sink.place(0, SOURCE))) {
                (key, None) => shown(&plan.keys[key], usize::from(usize::from(kind) == TARGET), key),
                (_, Some(offset)) => {
                    let (column, side) = (offset / 2, offset % 2);
                    let values = SIDES.map(|side| shown(&plan.values[column], side, plan.keys.len() + column));
                    let texts = (sink.is_workbook && kind == CHANGED).then(|| told_apart(values.each_ref())).flatten();
                    texts.map_or(values[side].clone(), |texts| Value::Text(texts[side].clone().into()))
                }
            };
            spelled(&value, &sink.columns[place].kind, sink.is_workbook)
        };
        let mut rest = Vec::new();
        if !sink.sinks.is_empty() {
            push_int(kind.into(), &mut rest);
            rows.iter().for_each(|row| push_bytes(row, &mut rest));
            changed.iter().for_each(|&column| push_int(column as i64, &mut rest));
        }
        sink.push(kind, changed, text, &rest, &mut self.records)
    }
}

impl Observer for Collector<'_> {
    fn key(&mut self, outcome: &KeyOutcome) -> Result<()> {
        self.observers.iter_mut().try_for_each(|observer| observer.key(outcome))
    }

    fn matched(&mut self, _: &MatchedKeys) -> Result<()> {
        Ok(())
    }

    fn changed(&mut self, rows: [&[u8]; 2], differences: &[Difference]) -> Result<()> {
        self.push(CHANGED, rows, &differences.iter().map(|own| own.column).collect::<Vec<_>>())
    }

    fn unpaired(&mut self, side: usize, row: &[u8], _surplus: bool) -> Result<()> {
        self.push(side as u8, SIDES.map(|own| if own == side { row } else { &[] }), &[])
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.observers.into_iter().try_for_each(Observer::finish)?;
        let (share, mut all) = (self.records.finish()?, self.sink.differences.lock());
        *all = gather([std::mem::take(&mut *all), share]);
        Ok(())
    }
}

/// The keys whose differences have no entry, or the entries that have no difference.
#[derive(Default)]
struct Leftovers {
    count: u64,
    /// The texts of the least few keys.
    keys: BTreeSet<Vec<u8>>,
}

impl Leftovers {
    fn name(&mut self, key: &[u8]) {
        self.keys.insert(key.into());
        if self.keys.len() > MOST_NAMED {
            self.keys.pop_last();
        }
    }
}

struct Matcher<'a> {
    rows: DatasetRows<'a>,
    observers: Vec<Box<dyn Observer + 'a>>,
    sorter: Sorter<'a>,
    sorted: [Run; 2],
    left: [Leftovers; 2],
}

/// Tells observers of the difference in the rest of a record.
fn replay(mut rest: Cells, keys: usize, observers: &mut [Box<dyn Observer + '_>]) -> Result<()> {
    let (kind, rows) = (rest.cell().int() as usize, [rest.cell().bytes(), rest.cell().bytes()]);
    let cells = |column: usize| rows.map(|row| Cells(row).nth(keys + column).unwrap_or(Cell::NULL));
    let differences: Vec<_> =
        rest.map(|own| own.int() as usize).map(|column| Difference { column, cells: cells(column) }).collect();
    observers.iter_mut().try_for_each(|observer| match rows.get(kind) {
        Some(row) => observer.unpaired(kind, row, false),
        None => observer.changed(rows, &differences),
    })
}

impl Visitor for Matcher<'_> {
    type Output = [Leftovers; 2];

    fn visit(&mut self, _: &[u8], group: KeyGroup) -> Result<()> {
        for list in 0..2 {
            group.for_each(list, |body| self.sorter.push(|out| out.extend_from_slice(body)))?;
            self.sorter.finish(&mut self.sorted[list])?;
        }
        let (mut cursors, mut unaccepted) = ([self.sorted[0].cursor()?, self.sorted[1].cursor()?], 0);
        loop {
            let list = match cursors.each_ref().map(|cursor| cursor.item().map(|body| &body[..DIGEST_BYTES])) {
                [None, None] => break,
                [difference, entry] if difference == entry => {
                    cursors.iter_mut().try_for_each(|cursor| cursor.advance())?;
                    continue;
                }
                [difference, entry] => usize::from(difference.is_none() || entry.is_some() && entry < difference),
            };
            let mut rest = Cells(&cursors[list].item().unwrap_or_default()[DIGEST_BYTES..]);
            self.left[list].name(rest.cell().bytes());
            if list == 0 {
                unaccepted += 1;
                replay(rest, self.rows.plan.keys.len(), &mut self.observers)?;
            } else {
                self.left[list].count += 1;
            }
            cursors[list].advance()?;
        }
        self.left[0].count += if self.rows.plan.is_keyed() { unaccepted.min(1) } else { unaccepted };
        Ok(())
    }

    fn finish(self) -> Result<Self::Output> {
        self.observers.into_iter().try_for_each(Observer::finish).map(|()| self.left)
    }
}
