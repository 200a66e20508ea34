//! The memory that a workbook will take, found before it is loaded.

use std::io::{self, BufRead, BufReader, Read};

use quick_xml::events::{BytesStart, Event};

use crate::input::storage::OpenBlob;

/// How much larger each part that is loaded whole is in memory. The sheets of `.xlsx` are read as a stream.
const EXPANSIONS: [(&str, u64); 4] = [("sharedstrings.xml", 3), ("styles.xml", 8), (XLSX_BOOK, 4), (ODS_CONTENT, 3)];
const XLS_EXPANSION: u64 = 12;
pub(super) const XLSX_BOOK: &str = "workbook.xml";
pub(super) const ODS_CONTENT: &str = "content.xml";
/// The library keeps a sheet of `.xls` or `.ods` as a full grid, and hands out a copy. So it does with its formulas.
const BYTES_PER_VALUE: u64 = 64;
const BYTES_PER_FORMULA: u64 = 48;

/// The library reads no further in a sheet of `.ods`.
const MOST_ODS_ROWS: u64 = 1 << 20;
const MOST_ODS_COLUMNS: u64 = 1 << 14;

pub(super) type Archive = zip::ZipArchive<BufReader<OpenBlob>>;

/// That of a zipped workbook's parts, by its list of files.
pub(super) fn of_parts(archive: &mut Archive) -> io::Result<u64> {
    (0..archive.len()).try_fold(0u64, |bytes, index| {
        let entry = archive.by_index_raw(index)?;
        let name = String::from_utf8_lossy(entry.name_raw()).to_lowercase();
        let expansion = EXPANSIONS.iter().find(|(end, _)| name.ends_with(end)).map_or(0, |&(_, expansion)| expansion);
        Ok(bytes.saturating_add(entry.size().saturating_mul(expansion)))
    })
}

pub(super) fn of_records(file: &OpenBlob) -> u64 {
    file.length.saturating_mul(XLS_EXPANSION)
}

#[derive(Default)]
struct Grids {
    bytes: u64,
    /// These are of the current sheet.
    rows: u64,
    columns: u64,
    has_formula: bool,
}

impl Grids {
    fn reach(&mut self, rows: u64, columns: u64, is_formula: bool) {
        (self.rows, self.columns) = (self.rows.max(rows), self.columns.max(columns));
        self.has_formula |= is_formula;
    }

    fn end_sheet(&mut self) -> u64 {
        let each = BYTES_PER_VALUE + if self.has_formula { BYTES_PER_FORMULA } else { 0 };
        let bytes = self.bytes.saturating_add(self.rows.saturating_mul(self.columns).saturating_mul(each));
        *self = Self { bytes, ..Self::default() };
        bytes
    }
}

/// That of the grids of `.xls`. Each record of a cell starts with its row and its column.
pub(super) fn of_xls_grids(file: &OpenBlob) -> io::Result<u64> {
    const START_OF_SHEET: u16 = 0x809;
    const FORMULA: u16 = 0x06;
    const RUN_OF_NUMBERS: u16 = 0xbd;
    const VALUES: [u16; 6] = [0xd6, 0xfd, 0x203, 0x204, 0x205, 0x27e];
    let mut compound = cfb::CompoundFile::open(BufReader::new(file.clone()))?;
    let name = if compound.is_stream("Workbook") { "Workbook" } else { "Book" };
    let (mut records, mut grids, mut head, mut body) =
        (BufReader::new(compound.open_stream(name)?), Grids::default(), [0; 4], Vec::new());
    let word = |bytes: &[u8], at: usize| bytes.get(at..at + 2).map_or(0, |two| u16::from_le_bytes([two[0], two[1]]));
    while records.read_exact(&mut head).is_ok() {
        body.clear();
        records.by_ref().take(word(&head, 2).into()).read_to_end(&mut body)?;
        let (kind, count) = (word(&head, 0), |at: usize| u64::from(word(&body, at)) + 1);
        match kind {
            START_OF_SHEET => _ = grids.end_sheet(),
            RUN_OF_NUMBERS => grids.reach(count(0), count(body.len().saturating_sub(2)), false),
            _ if kind == FORMULA || VALUES.contains(&kind) => grids.reach(count(0), count(2), kind == FORMULA),
            _ => {}
        }
    }
    Ok(grids.end_sheet())
}

/// That of the grids of `.ods`, in which a row or a cell may stand for many. It is an error if there is a cell that the
/// library would drop.
pub(super) fn of_ods_grids(content: impl BufRead) -> io::Result<u64> {
    const VALUES: [&str; 5] =
        ["office:value", "office:string-value", "office:date-value", "office:time-value", "office:boolean-value"];
    let (mut grids, mut rows, mut columns, mut blank_cell) = (Grids::default(), 0u64, 0u64, None);
    each_element(content, |element, depth, is_empty| {
        let count = |name| attribute(element, name).and_then(|count| count.parse().ok()).unwrap_or(1);
        blank_cell = blank_cell.filter(|&own| depth > own);
        match element.name().0 {
            "table:table" => (_, rows) = (grids.end_sheet(), 0),
            "table:table-row" => (rows, columns) = (rows.saturating_add(count("table:number-rows-repeated")), 0),
            "table:table-cell" | "table:covered-table-cell" => {
                columns = columns.saturating_add(count("table:number-columns-repeated"));
                let is_formula = attribute(element, "table:formula").is_some();
                let has_value = attribute(element, "office:value-type")
                    .is_some_and(|kind| kind == "string" || kind == "error")
                    || VALUES.iter().any(|name| attribute(element, name).is_some());
                blank_cell = (!has_value).then_some(depth);
                if is_formula || has_value {
                    grids.reach(rows, columns, is_formula);
                }
            }
            "text:p" if !is_empty && blank_cell.is_some_and(|own| own + 1 == depth) => {
                return Err(io::Error::other(format!("a cell in row {rows} has text but no value")));
            }
            _ => {}
        }
        match grids.rows > MOST_ODS_ROWS || grids.columns > MOST_ODS_COLUMNS {
            true => Err(io::Error::other("a sheet is larger than spreadsheets allow")),
            false => Ok(()),
        }
    })?;
    Ok(grids.end_sheet())
}

/// Passes on each element with its depth, and whether it has nothing inside.
pub(super) fn each_element(
    xml: impl BufRead,
    mut each: impl FnMut(&BytesStart, usize, bool) -> io::Result<()>,
) -> io::Result<()> {
    let (mut reader, mut buffer, mut depth) = (quick_xml::Reader::from_reader(xml), Vec::new(), 0usize);
    loop {
        match reader.read_event_into(&mut buffer).map_err(io::Error::other)? {
            Event::Start(element) => each(&element, depth, false).map(|()| depth += 1)?,
            Event::Empty(element) => each(&element, depth, true)?,
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

pub(super) fn attribute<'a>(element: &'a BytesStart, name: &str) -> Option<std::borrow::Cow<'a, str>> {
    Some(element.try_get_attribute(name).ok()??.value)
}
