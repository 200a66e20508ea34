//! Opens a workbook with `calamine`, once it is known to fit in memory.

use std::io::BufReader;

use calamine::{Data, DataRef, Ods, Reader, SheetType, Sheets, Xls, Xlsx};
use parking_lot::Mutex;

use super::ZIP_MAGIC;
use super::cells::value;
use super::weight::{self, Archive, ODS_CONTENT, XLSX_BOOK, attribute, each_element};
use crate::error::{Error, Result};
use crate::input::storage::{Blob, OpenBlob, read_error};
use crate::runtime::{Permit, Reservation, Runtime};
use crate::value::Value;
use crate::wording::{mebibytes, quoted, shortened};

pub(super) struct Workbook {
    sheets: Sheets<BufReader<OpenBlob>>,
    /// Its writer left the formulas for a spreadsheet program to calculate.
    awaits_calculation: bool,
    /// Its writer is Apache POI, which calculates formulas only if it is asked to, and does not say whether it was.
    is_from_poi: bool,
    /// About the memory that it takes.
    bytes: usize,
}

/// The last workbooks that were opened for one of their sheets, one for each side.
#[derive(Default)]
struct Recent(Mutex<Vec<(Blob, Workbook, Reservation)>>);

/// Takes a cell's row, column and value, and says whether to go on.
pub(super) type EachCell<'a> = &'a mut dyn FnMut(u32, usize, Value<'static>) -> Result<bool>;

impl Workbook {
    /// Lends out a workbook. If it `may_recur`, it stays open for its other sheets, as long as memory allows.
    pub fn with<T>(
        blob: &Blob,
        may_recur: bool,
        runtime: &Runtime,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let recent = runtime.shared(|| Ok(Recent::default()))?;
        let is_same =
            |(own, ..): &mut (Blob, _, _)| own.path().is_some() && own.path() == blob.path() && own.confirm()().is_ok();
        let known = recent.0.lock().extract_if(.., is_same).next();
        let (mut book, _permit) = match known {
            Some((_, book, _)) => {
                let permit = runtime.budget.acquire(book.bytes);
                (book, permit)
            }
            None => Self::open(blob, runtime)?,
        };
        let result = work(&mut book)?;
        if let Some(memory) = may_recur.then(|| runtime.charge(book.bytes, String::new).ok()).flatten() {
            let mut recent = recent.0.lock();
            recent.insert(0, (blob.clone(), book, memory));
            recent.truncate(2);
        }
        Ok(result)
    }

    fn open<'a>(blob: &Blob, runtime: &'a Runtime) -> Result<(Self, Permit<'a>)> {
        let file = blob.open()?;
        let is_zip = file.bytes(0, blob.len().min(4) as usize).map_err(read_error)? == ZIP_MAGIC;
        let make_room = |bytes: u64| {
            let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
            runtime.make_room(bytes, || format!("a workbook that takes about {}", mebibytes(bytes))).map(|()| bytes)
        };
        let mut zipped = is_zip.then(|| open_archive(&file)).transpose()?;
        let least = match &mut zipped {
            Some((archive, _)) => weight::of_parts(archive).map_err(invalid)?,
            None => weight::of_records(&file),
        };
        make_room(least)?;
        blob.read_ahead(0..blob.len());
        let (is_ods, mut awaits_calculation) = (zipped.as_ref().is_some_and(|(_, main)| main == ODS_CONTENT), false);
        let is_from_poi = zipped.as_mut().is_some_and(|(archive, _)| {
            let mut properties = Vec::new();
            let read = archive
                .by_name("docProps/app.xml")
                .map(|file| std::io::copy(&mut std::io::Read::take(file, 1 << 16), &mut properties));
            read.is_ok() && memchr::memmem::find(&properties, b"Apache POI").is_some()
        });
        let grids = match zipped {
            None => weight::of_xls_grids(&file),
            Some((mut archive, main)) => match BufReader::new(archive.by_name(&main).map_err(invalid)?) {
                content if is_ods => weight::of_ods_grids(content),
                book => each_element(book, |own, _, _| {
                    let is =
                        |name, words: [&str; 2]| attribute(own, name).is_some_and(|value| words.contains(&&*value));
                    awaits_calculation |= is("fullCalcOnLoad", ["1", "true"]) || is("calcOnSave", ["0", "false"]);
                    Ok(())
                })
                .map(|()| 0),
            },
        };
        let bytes = make_room(least.saturating_add(grids.map_err(invalid)?))?;
        let permit = runtime.budget.acquire(bytes);
        let reader = BufReader::new(file);
        let sheets = match (is_zip, is_ods) {
            (true, false) => Xlsx::new(reader).map(Sheets::Xlsx).map_err(invalid),
            (true, true) => Ods::new(reader).map(Sheets::Ods).map_err(invalid),
            (false, _) => Xls::new(reader).map(Sheets::Xls).map_err(invalid),
        };
        Ok((Self { sheets: sheets?, awaits_calculation, is_from_poi, bytes }, permit))
    }

    /// The sheets that hold cells, hidden ones too.
    pub fn names(&self) -> Vec<&str> {
        let sheets = self.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets.map(|sheet| &*sheet.name).collect()
    }

    pub fn has_data(&mut self, sheet: &str) -> Result<bool> {
        let mut found = false;
        self.read(sheet, &mut |_, _, _| {
            found = true;
            Ok(false)
        })?;
        Ok(found)
    }

    /// Passes on the cells that have a value, row by row.
    pub fn read(&mut self, sheet: &str, each: EachCell) -> Result<()> {
        let Sheets::Xlsx(book) = &mut self.sheets else {
            let range = self.sheets.worksheet_range(sheet).map_err(invalid)?;
            let formulas = self.sheets.worksheet_formula(sheet).map_err(invalid)?;
            let (top, left) = formulas.start().unwrap_or_default();
            let mut places = formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32));
            // In these formats, one that gives "" looks the same, and so in `.xls` does one that gives 0.
            let is_xls = matches!(self.sheets, Sheets::Xls(_));
            let is_blank = |place| {
                range.get_value(place).is_none_or(|cell| *cell == Data::Empty || *cell == "" || is_xls && *cell == 0.0)
            };
            if let Some((row, _)) = places.next().filter(|&first| is_blank(first) && places.all(is_blank)) {
                return Err(uncalculated(row, sheet));
            }
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, cell) in range.used_cells() {
                if !each(top + row as u32, left as usize + column, value(cell.clone()))? {
                    break;
                }
            }
            return Ok(());
        };
        let mut cells = book.worksheet_cells_reader(sheet).map_err(invalid)?;
        // The row of the first formula, and whether all so far give 0.
        let mut formulas = None;
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(invalid)? {
            let (row, column) = cell.pos;
            if cell.formula.is_some() {
                formulas.get_or_insert((row, true)).1 &= matches!(cell.value, DataRef::Float(0.0) | DataRef::Int(0));
            }
            match cell.value {
                DataRef::Empty if cell.formula.is_some() => return Err(uncalculated(row, sheet)),
                // XlsxWriter saves 0 in place of a result.
                DataRef::Float(0.0) | DataRef::Int(0) if cell.formula.is_some() && self.awaits_calculation => {
                    return Err(uncalculated(row, sheet));
                }
                DataRef::Empty => {}
                filled => {
                    if !each(row, column as usize, value(filled.into()))? {
                        return Ok(());
                    }
                }
            }
        }
        match formulas {
            Some((row, true)) if self.is_from_poi => Err(uncalculated(row, sheet)),
            _ => Ok(()),
        }
    }
}

/// A zipped workbook, and the name of its main part.
fn open_archive(file: &OpenBlob) -> Result<(Archive, String)> {
    let found = zip::ZipArchive::new(BufReader::new(file.clone())).ok().and_then(|archive| {
        let is_main = |name: &String| name == ODS_CONTENT || name.to_lowercase().ends_with(XLSX_BOOK);
        let main = archive.file_names().flatten().map(String::from).find(is_main)?;
        Some((archive, main))
    });
    found.ok_or_else(|| {
        Error::input("it is a zip archive, but no whole Excel or OpenDocument workbook; unpack it, or save it again")
    })
}

/// Read as it is saved, it would equal any other such formula.
fn uncalculated(row: u32, sheet: &str) -> Error {
    Error::input(format!(
        "row {} of sheet {} has a formula that was never calculated; open the workbook in a spreadsheet program, recalculate it, and save it as .xlsx",
        u64::from(row) + 1,
        quoted(sheet)
    ))
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    // The library may go on to quote the cell that it stopped at.
    let cause = cause.to_string();
    let cause = shortened(cause.split(['"', '\'']).next().unwrap_or("").trim_end(), 120);
    Error::input(format!("it is not a workbook that can be read ({cause}); save it again as .xlsx, with no password"))
}
