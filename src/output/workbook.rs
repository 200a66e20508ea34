//! A table as an Excel workbook of one sheet. Text is always written as text, so no cell is a formula.

use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::pending::Draft;
use crate::cell::Cells;
use crate::error::{Error, Result, catch_panic};
use crate::plan::SIDE_NAMES;
use crate::runtime::Runtime;
use crate::value::{Column, Moment, Value};
use crate::wording::{counted, grouped, is_invisible, literal};

/// Below the header.
const MOST_ROWS: u64 = (1 << 20) - 1;
const MOST_COLUMNS: usize = 1 << 14;
const MOST_UTF16_UNITS: usize = 32_767;
/// Excel keeps no more digits of a number.
const MOST_DIGITS: usize = 15;
/// 1970-01-01 in Excel's count of days, and the days that it counts rightly.
const EPOCH: i64 = 25_569;
const DAYS: std::ops::RangeInclusive<i64> = 61..=2_958_465;

/// Writes rows to a temporary file as they come.
pub(crate) struct SheetWriter<'a> {
    sheet: &'a mut Worksheet,
    columns: &'a [Column],
    /// Plain and highlighted, for dates and for all else.
    formats: [[Format; 2]; 2],
    rows: u32,
    shortened_cells: u64,
}

/// Writes the `rows` that `fill` gives, and returns how many texts were too long for a cell and were cut.
pub(crate) fn write_workbook(
    draft: &Draft,
    columns: &[Column],
    rows: u64,
    runtime: &Runtime,
    fill: impl FnOnce(&mut SheetWriter) -> Result<()>,
) -> Result<u64> {
    for (count, most, noun) in [(rows, MOST_ROWS, "row"), (columns.len() as u64, MOST_COLUMNS as u64, "column")] {
        if count > most {
            let (path, count, most) = (draft.path.display(), counted(count, noun), grouped(most));
            return Err(Error::usage(format!(
                "{path} would have {count}, and a sheet holds {most}; name a .parquet or .csv file"
            )));
        }
    }
    let write = || {
        let mut book = Workbook::new();
        let sheet = book
            .use_zip_large_file(true)
            .set_tempdir(runtime.scratch.folder())
            .and_then(|book| book.add_worksheet_with_constant_memory());
        let formats = [Format::new(), Format::new().set_num_format("yyyy-mm-dd")]
            .map(|own| [own.clone(), own.set_background_color(0xffe699)]);
        let mut writer = SheetWriter { sheet: sheet.map_err(failure)?, columns, formats, rows: 0, shortened_cells: 0 };
        writer.start(rows as u32).map_err(failure)?;
        fill(&mut writer)?;
        let shortened_cells = writer.shortened_cells;
        book.save_to_writer(draft.open().map_err(failure)?).map(|()| shortened_cells).map_err(failure)
    };
    // The library panics if its temporary file cannot be written.
    catch_panic(failure, write).map_err(|error| error.within(format!("cannot write {}", draft.path.display())))
}

/// Two values that a sheet would show alike, as the summary writes them: text in quotes, and NULL by name.
pub(crate) fn told_apart(values: [&Value; 2]) -> Option<[String; 2]> {
    let texts = values.map(Value::to_string);
    let [source, target] =
        texts.each_ref().map(|text| text.trim().chars().filter(|&c| !is_invisible(c)).take(MOST_UTF16_UNITS / 2));
    source.eq(target).then_some(())?;
    // Long texts start a little before their first difference.
    let common = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    let skipped = if common > 1000 { common - 100 } else { 0 };
    let mut shown = [0, 1].map(|side| match values[side] {
        Value::Null => "NULL".into(),
        _ if skipped > 0 => literal(&format!("…{}", texts[side].chars().skip(skipped).collect::<String>())),
        Value::Text(text) => literal(text),
        value => format!("{value:#}"),
    });
    if shown[0] == shown[1] {
        shown = [0, 1].map(|side| format!("{} as the {} means it", shown[side], SIDE_NAMES[side]));
    }
    Some(shown)
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(crate::ErrorKind::Output, cause.to_string())
}

impl SheetWriter<'_> {
    fn start(&mut self, rows: u32) -> std::result::Result<(), XlsxError> {
        let (bold, last) = (Format::new().set_bold(), self.columns.len() as u16 - 1);
        self.sheet.set_freeze_panes(1, 0)?.autofilter(0, 0, rows, last)?;
        for (index, column) in (0..).zip(self.columns) {
            let name = self.fitted(column.name.clone());
            self.sheet.set_column_width(index, (name.chars().count() + 4).clamp(14, 40) as f64)?;
            self.sheet.write_string_with_format(0, index, name, &bold)?;
        }
        Ok(())
    }

    /// Adds a row of cells. `highlighted` are the indices of the pairs that differ, in ascending order.
    pub fn push(&mut self, row: &[u8], highlighted: &[usize]) -> Result<()> {
        self.rows += 1;
        let mut values: Vec<_> = Cells(row).zip(self.columns).map(|(cell, column)| cell.value(&column.kind)).collect();
        for &[source, target] in highlighted.as_chunks().0 {
            if let Some(texts) = told_apart([&values[source], &values[target]]) {
                [values[source], values[target]] = texts.map(|text| Value::Text(text.into()));
            }
        }
        for (index, value) in values.into_iter().enumerate() {
            self.write(index as u16, value, highlighted.binary_search(&index).is_ok()).map_err(failure)?;
        }
        Ok(())
    }

    /// A value that Excel could not hold exactly is written as its text.
    fn write(&mut self, column: u16, value: Value, is_highlighted: bool) -> std::result::Result<(), XlsxError> {
        let (row, look) = (self.rows, usize::from(is_highlighted));
        let number = match &value {
            Value::Number(number) => number.spelled().filter(|own| {
                own.is_zero() || (own.significant().0.len() <= MOST_DIGITS && own.magnitude().abs() < 300)
            }),
            _ => None,
        };
        match (&value, number) {
            (Value::Null, _) if !is_highlighted => return Ok(()),
            (_, Some(number)) => {
                self.sheet.write_number_with_format(row, column, number.to_f64(), &self.formats[0][look])
            }
            (&Value::Bool(flag), _) => self.sheet.write_boolean_with_format(row, column, flag, &self.formats[0][look]),
            (&Value::Moment(Moment::Date(days)), _) if DAYS.contains(&(i64::from(days) + EPOCH)) => self
                .sheet
                .write_number_with_format(row, column, (i64::from(days) + EPOCH) as f64, &self.formats[1][look]),
            _ => {
                let text = self.fitted(value.to_string());
                self.sheet.write_string_with_format(row, column, text, &self.formats[0][look])
            }
        }
        .map(drop)
    }

    fn fitted(&mut self, mut text: String) -> String {
        if text.len() > MOST_UTF16_UNITS && text.encode_utf16().count() > MOST_UTF16_UNITS {
            let mut units = 0;
            text.retain(|c| {
                units += c.len_utf16();
                units < MOST_UTF16_UNITS
            });
            text.push('…');
            self.shortened_cells += 1;
        }
        text
    }
}
