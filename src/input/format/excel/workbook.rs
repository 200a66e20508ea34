//! Opens a workbook with `calamine`, once it is known to fit in memory.

use std::io::BufReader;

use calamine::{DataRef, Ods, Reader, SheetType, Sheets, Xls, Xlsx};

use super::ZIP_MAGIC;
use super::cells::value;
use crate::error::{Error, Result};
use crate::input::storage::{Blob, OpenBlob, read_error};
use crate::runtime::{Permit, Runtime};
use crate::value::Value;
use crate::wording::{mebibytes, quoted, shortened};

/// How much larger each part that is loaded whole is in memory. The sheets of `.xlsx` are read as a stream.
const EXPANSIONS: [(&str, u64); 4] =
    [("sharedstrings.xml", 3), ("styles.xml", 8), ("workbook.xml", 4), (ODS_CONTENT, 3)];
const XLS_EXPANSION: u64 = 24;
const ODS_CONTENT: &str = "content.xml";

pub(super) struct Workbook<'a> {
    sheets: Sheets<BufReader<OpenBlob>>,
    _permit: Permit<'a>,
}

/// Takes a cell's row, column and value, and says whether to go on.
pub(super) type EachCell<'a> = &'a mut dyn FnMut(u32, usize, Value<'static>) -> Result<bool>;

impl<'a> Workbook<'a> {
    pub fn open(blob: &Blob, runtime: &'a Runtime) -> Result<Self> {
        let file = blob.open()?;
        let is_zip = file.bytes(0, blob.len().min(4) as usize).map_err(read_error)? == ZIP_MAGIC;
        let (bytes, is_ods) = if is_zip { weigh(&file)? } else { (file.length.saturating_mul(XLS_EXPANSION), false) };
        let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
        runtime.make_room(bytes, || format!("a workbook that takes about {}", mebibytes(bytes)))?;
        let (_permit, reader) = (runtime.budget.acquire(bytes), BufReader::new(file));
        blob.read_ahead(0..blob.len());
        let sheets = match (is_zip, is_ods) {
            (true, false) => Xlsx::new(reader).map(Sheets::Xlsx).map_err(invalid),
            (true, true) => Ods::new(reader).map(Sheets::Ods).map_err(invalid),
            (false, _) => Xls::new(reader).map(Sheets::Xls).map_err(invalid),
        };
        Ok(Self { sheets: sheets?, _permit })
    }

    /// The sheets that hold cells, hidden ones too.
    pub fn names(&self) -> Vec<String> {
        let sheets = self.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets.map(|sheet| sheet.name.clone()).collect()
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
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, cell) in range.used_cells() {
                if !each(top + row as u32, left as usize + column, value(cell.clone()))? {
                    break;
                }
            }
            return Ok(());
        };
        let mut cells = book.worksheet_cells_reader(sheet).map_err(invalid)?;
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(invalid)? {
            let (row, column) = cell.pos;
            match cell.value {
                // As NULL, it would equal any other such formula.
                DataRef::Empty if cell.formula.is_some() => {
                    return Err(Error::input(format!(
                        "row {} of sheet {} has a formula that was never calculated; open the workbook in a spreadsheet program, and save it",
                        u64::from(row) + 1,
                        quoted(sheet)
                    )));
                }
                DataRef::Empty => {}
                filled => {
                    if !each(row, column as usize, value(filled.into()))? {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

/// The memory that a zipped workbook takes, by its list of files, and whether it is OpenDocument.
fn weigh(file: &OpenBlob) -> Result<(u64, bool)> {
    let other = || {
        Error::input("it is a zip archive, but no whole Excel or OpenDocument workbook; unpack it, or save it again")
    };
    let mut archive = zip::ZipArchive::new(BufReader::new(file.clone())).map_err(|_| other())?;
    let (mut bytes, mut is_ods, mut is_xlsx) = (0u64, false, false);
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(invalid)?;
        let name = String::from_utf8_lossy(entry.name_raw()).to_lowercase();
        let expansion = EXPANSIONS.iter().find(|(end, _)| name.ends_with(end)).map_or(0, |&(_, expansion)| expansion);
        bytes = bytes.saturating_add(entry.size().saturating_mul(expansion));
        (is_ods, is_xlsx) = (is_ods || name == ODS_CONTENT, is_xlsx || name.ends_with("workbook.xml"));
    }
    if is_ods || is_xlsx { Ok((bytes, is_ods)) } else { Err(other()) }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    // The library may go on to quote the cell that it stopped at.
    let cause = cause.to_string();
    let cause = shortened(cause.split(['"', '\'']).next().unwrap_or("").trim_end(), 120);
    Error::input(format!("it is not a workbook that can be read ({cause}); save it again as .xlsx, with no password"))
}
