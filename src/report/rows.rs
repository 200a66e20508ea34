//! `--show`: the rows that differ, for a terminal. They are a table if that fits, and else a few lines each.

use unicode_width::UnicodeWidthStr;

use super::model::Report;
use super::phrases::name;
use crate::error::Result;
use crate::explain::{ListedCell, ListedRow, Listing};
use crate::wording::counted;

/// The widths of a table's columns are those of its first rows, so that the rest can be printed as they are read.
const MEASURED_ROWS: u64 = 1000;
const LEGEND: &str = "~ changed, as [source -> target]   - only in source   + only in target";

#[derive(Clone, Copy)]
pub(crate) struct Screen {
    pub width: usize,
    pub has_colour: bool,
}

impl Default for Screen {
    fn default() -> Self {
        Self { width: 160, has_colour: false }
    }
}

const RED: &str = "31";
const GREEN: &str = "32";
const DIM: &str = "2";

impl Screen {
    fn painted(self, text: &str, colour: &str) -> String {
        if self.has_colour && !text.is_empty() { format!("\x1b[{colour}m{text}\x1b[0m") } else { text.into() }
    }

    /// A cell's text, and the width that it takes.
    fn cell(self, cell: &ListedCell, only_in: Option<usize>) -> (String, usize) {
        match cell {
            ListedCell::Same(text) => {
                let text = text.as_deref().unwrap_or("NULL");
                (only_in.map_or(text.into(), |side| self.painted(text, [RED, GREEN][side])), text.width())
            }
            ListedCell::Changed(values, _) => {
                let [source, target] =
                    [(&values[0], RED), (&values[1], GREEN)].map(|([start, middle, end], colour)| {
                        [
                            self.painted(start, colour),
                            self.painted(middle, &format!("1;4;{colour}")),
                            self.painted(end, colour),
                        ]
                        .concat()
                    });
                (format!("[{source} -> {target}]"), 6 + values.concat().concat().width())
            }
        }
    }

    fn sign(self, row: &ListedRow) -> String {
        row.only_in.map_or("~".into(), |side| self.painted(["-", "+"][side], [RED, GREEN][side]))
    }

    fn table_line(sign: &str, cells: impl Iterator<Item = (String, usize)>, widths: &[usize]) -> String {
        let padded =
            cells.zip(widths).map(|((text, own), width)| format!("  {text}{}", " ".repeat(width.saturating_sub(own))));
        format!("  {sign}{}", padded.collect::<String>()).trim_end().to_string() + "\n"
    }

    /// The keys on a line, then each changed cell on one of its own, and then the others.
    fn record(self, row: &ListedRow, listing: &Listing) -> String {
        let is_changed = |index: &usize| matches!(row.cells[*index], ListedCell::Changed(..));
        let (changed, same): (Vec<usize>, Vec<usize>) = (listing.keys..row.cells.len()).partition(is_changed);
        let groups =
            [(0..listing.keys).collect()].into_iter().chain(changed.into_iter().map(|own| vec![own])).chain([same]);
        let (mut text, mut start) = (String::new(), format!("  {}", self.sign(row)));
        for group in groups.filter(|group: &Vec<usize>| !group.is_empty()) {
            let mut used = 0;
            for index in group {
                let (label, (cell, width)) =
                    (format!("{}:", listing.columns[index]), self.cell(&row.cells[index], row.only_in));
                if used == 0 || used + 3 + label.width() + width > self.width {
                    text += &format!(
                        "{}{}",
                        if text.is_empty() { "" } else { "\n" },
                        std::mem::replace(&mut start, "     ".into())
                    );
                    used = 5;
                }
                text += &format!("  {} {cell}", self.painted(&label, DIM));
                used += 3 + label.width() + width;
            }
        }
        text + "\n"
    }

    fn write(self, listing: &Listing, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let mut widths: Vec<usize> = listing.columns.iter().map(|name| name.width()).collect();
        listing.for_each(listing.shown.min(MEASURED_ROWS), |row| {
            widths.iter_mut().zip(&row.cells).for_each(|(width, cell)| *width = self.cell(cell, None).1.max(*width));
            Ok(true)
        })?;
        let is_table = 3 + widths.iter().map(|width| 2 + width).sum::<usize>() <= self.width;
        if is_table {
            write(&Self::table_line(
                " ",
                listing.columns.iter().map(|name| (self.painted(name, "1"), name.width())),
                &widths,
            ))?;
        }
        listing.for_each(listing.shown, |row| {
            let cells = row.cells.iter().map(|cell| self.cell(cell, row.only_in));
            write(&if is_table { Self::table_line(&self.sign(row), cells, &widths) } else { self.record(row, listing) })
                .map(|()| true)
        })?;
        match listing.total.saturating_sub(listing.shown) {
            0 => Ok(()),
            more => write(&format!("  and {}; --show all prints every one\n", counted(more, "more row"))),
        }
    }
}

impl Report {
    /// Passes on the lines of the rows that are to be shown.
    pub(crate) fn write_rows(&self, screen: Screen, write: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let report = self.for_people();
        let listings = report
            .datasets
            .iter()
            .filter_map(|own| Some((own, own.listing.as_ref().filter(|own| own.shown > 0 && own.total > 0)?)));
        for (index, (dataset, listing)) in listings.enumerate() {
            write(&if index == 0 { format!("\n  {}\n\n", screen.painted(LEGEND, DIM)) } else { "\n".into() })?;
            if report.lone_dataset().is_none() {
                write(&format!("  {}\n", screen.painted(&name(&dataset.dataset_name, 80), "1")))?;
            }
            screen.write(listing, write)?;
        }
        Ok(())
    }
}
