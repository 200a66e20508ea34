//! Chooses a sheet, and finds its header as in CSV: past titles, but never past what could be data.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::workbook::Workbook;
use crate::error::{Error, Result};
use crate::exception::Exception;
use crate::input::format::mixed::MixedRows;
use crate::input::format::options::ReadOptions;
use crate::input::format::part::{MOST_COLUMNS, MOST_TITLE_LINES, Part, too_many_columns};
use crate::input::format::reader::Opening;
use crate::input::storage::{Blob, damaged};
use crate::runtime::Runtime;
use crate::value::{Value, loose_name};
use crate::wording::{listed, quoted};

pub(super) fn sheets_with_data(blob: &Blob, runtime: &Runtime) -> Result<Vec<String>> {
    Workbook::with(blob, true, runtime, with_data)
}

fn with_data(book: &mut Workbook) -> Result<Vec<String>> {
    let names: Vec<String> = book.names().into_iter().map(String::from).collect();
    names.into_iter().filter_map(|name| book.has_data(&name).map(|has| has.then_some(name)).transpose()).collect()
}

fn choose(book: &mut Workbook, wanted: Option<&str>) -> Result<String> {
    let Some(wanted) = wanted else {
        return match &with_data(book)?[..] {
            [] => Err(Error::input("it is empty, so it has no columns")),
            [only] => Ok(only.clone()),
            several => Err(Error::usage(format!(
                "the sheets {} have data; name one with the option sheet, or compare all with --tables",
                listed(several, 12)
            ))),
        };
    };
    let names = book.names();
    let found = names.iter().find(|name| **name == wanted);
    let found = found.or_else(|| names.iter().find(|name| loose_name(name) == loose_name(wanted)));
    found
        .map(ToString::to_string)
        .ok_or_else(|| Error::usage(format!("it has no sheet {}, only {}", quoted(wanted), listed(&names, 12))))
}

pub(super) fn open(blob: Blob, opening: &mut Opening) -> Result<Arc<dyn Part>> {
    Workbook::with(&blob, opening.options.sheet.is_some(), opening.runtime, |book| read(book, opening))
}

fn read(book: &mut Workbook, opening: &mut Opening) -> Result<Arc<dyn Part>> {
    let Opening { options, keys, runtime, .. } = *opening;
    let name = choose(book, options.sheet.as_deref())?;
    let mut sheet = Sheet { options, keys, top: Vec::new(), header: None, titles: 0, rows: MixedRows::new(runtime) };
    let (mut row, mut blank_rows) = (Row::default(), 0);
    book.read(&name, &mut |number, column, value| {
        if column >= MOST_COLUMNS {
            return Err(too_many_columns());
        }
        if number != row.number {
            let gap = number.checked_sub(row.number).ok_or_else(|| damaged("its rows are out of order".into()))?;
            sheet.add(std::mem::replace(&mut row, Row { number, cells: Vec::new() }))?;
            blank_rows += if sheet.header.is_some() { u64::from(gap - 1) } else { 0 };
        }
        row.cells.resize(row.cells.len().max(column + 1), Value::Null);
        row.cells[column] = value;
        Ok(true)
    })?;
    sheet.add(row)?;
    sheet.settle_header(0)?;
    opening.remarks.extend([
        Exception::skipped_lines(options.skip_rows, "as the option skipRows asks"),
        Exception::skipped_lines(sheet.titles, "titles above the header"),
        Exception::skipped_lines(blank_rows, "blank rows"),
    ]);
    let names = sheet.names()?;
    Ok(Arc::new(sheet.rows.finish(names.into_iter())?))
}

#[derive(Default)]
struct Row {
    /// From 0.
    number: u32,
    cells: Vec<Value<'static>>,
}

impl Row {
    /// The texts of the cells that are not blank, by their columns.
    fn names(&self) -> BTreeMap<usize, String> {
        self.cells.iter().map(Value::to_string).enumerate().filter(|(_, name)| !name.trim().is_empty()).collect()
    }
}

struct Sheet<'a> {
    options: &'a ReadOptions,
    keys: &'a [String],
    /// The rows that have been read while the header is not known.
    top: Vec<Row>,
    header: Option<BTreeMap<usize, String>>,
    titles: u64,
    rows: MixedRows<'a>,
}

impl Sheet<'_> {
    fn add(&mut self, row: Row) -> Result<()> {
        if row.cells.is_empty() || u64::from(row.number) < self.options.skip_rows {
            return Ok(());
        }
        if self.header.is_some() || self.options.denies_header {
            self.header.get_or_insert_default();
            let is_null = |value: &Value| self.options.null_values.iter().any(|null| value.as_text() == Some(null));
            return self
                .rows
                .push(row.cells.into_iter().map(|value| if is_null(&value) { Value::Null } else { value }));
        }
        let names = row.names();
        let has_keys = self.keys.iter().all(|key| names.values().any(|name| loose_name(name) == loose_name(key)));

        self.top.extend((!names.is_empty() || !self.top.is_empty()).then_some(row));
        match self.top.len() {
            1.. if self.keys.is_empty()
                && let Some(place) = self.row_below_titles() =>
            {
                self.settle_header(place)
            }
            count @ 1.. if has_keys && !self.keys.is_empty() => self.settle_header(count - 1),
            MOST_TITLE_LINES => self.settle_header(0),
            _ => Ok(()),
        }
    }

    /// The header's place if there is no key to look for, or `None` until more rows tell. Rows of one cell are titles
    /// only above a row of several texts, which a row of several cells follows.
    fn row_below_titles(&self) -> Option<usize> {
        let place = self.top.iter().position(|row| row.names().len() > 1)?;
        let is_text = |row: &Row| row.cells.iter().all(|cell| matches!(cell, Value::Null) || cell.as_text().is_some());
        let is_header =
            place > 0 && self.top[..=place].iter().all(is_text) && self.top.get(place + 1)?.names().len() > 1;
        Some(if is_header { place } else { 0 })
    }

    /// Takes one of the top rows for the header, unless that is known already.
    fn settle_header(&mut self, place: usize) -> Result<()> {
        let top = std::mem::take(&mut self.top);
        let Some(header) = top.get(place) else { return Ok(()) };
        if let Some(row) = top[..place].iter().find(|row| row.names().len() >= header.names().len().clamp(1, 2)) {
            return Err(Error::input(format!(
                "row {} could be data, yet the header is in row {}; if it is a title, set the option skipRows={}",
                row.number + 1,
                u64::from(header.number) + 1,
                header.number
            )));
        }
        (self.header, self.titles) = (Some(header.names()), place as u64);
        top.into_iter().skip(place + 1).try_for_each(|row| self.add(row))
    }

    /// The columns that have a name or a value, by their places. One without a name is `_c0` and so on, as in CSV.
    fn names(&mut self) -> Result<BTreeMap<usize, String>> {
        let mut names = self.header.take().unwrap_or_default();
        if let Some(given) = &self.options.columns {
            let first = names.keys().copied().chain(self.rows.filled()).min().filter(|_| !self.options.denies_header);
            names = (first.unwrap_or(0)..).zip(given.iter().cloned()).collect();
            if self.rows.filled().any(|place| !names.contains_key(&place)) {
                return Err(Error::input(format!(
                    "it has more columns than the {} of the option columns",
                    given.len()
                )));
            }
        }
        self.rows.filled().for_each(|place| _ = names.entry(place).or_insert_with(|| format!("_c{place}")));
        Ok(names)
    }
}
