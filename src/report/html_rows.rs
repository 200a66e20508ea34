//! The page's table of the rows that differ. Its script only hides rows, so the table reads as well without it.

use std::collections::BTreeSet;

use maud::{Markup, PreEscaped, html};

use crate::explain::{ListedCell, ListedRow, Listing};
use crate::plan::SIDE_NAMES;
use crate::wording::{counted, grouped, shortened};

/// Across the whole page.
pub(crate) const PAGE_ROWS: u64 = 1000;
const MOST_BYTES: usize = 1_850_000;
/// What a cell's tags take, on average.
const TAG_BYTES: usize = 30;
const MOST_COLUMNS: usize = 100;
pub(super) const SCRIPT: &str = include_str!("page.js");

/// A value in three parts, of which the second differs.
pub(super) fn marked([start, middle, end]: &[String; 3]) -> Markup {
    html! { (start) @if !middle.is_empty() { mark { (with_visible_spaces(middle)) } } (end) }
}

fn with_visible_spaces(text: &str) -> String {
    text.replace('␣', r"\u{2423}").replace(' ', "␣")
}

fn causes(row: &ListedRow) -> impl Iterator<Item = (usize, &str)> {
    row.cells.iter().enumerate().filter_map(|(index, cell)| {
        if let ListedCell::Changed(_, cause) = cell { Some((index, &**cause)) } else { None }
    })
}

fn kind(row: &ListedRow) -> String {
    row.only_in.map_or("changed".into(), |side| format!("only in {}", SIDE_NAMES[side]))
}

fn line(row: &ListedRow, columns: &[usize], chars: usize) -> Markup {
    let cut = |[start, middle, end]: &[String; 3]| {
        let skipped = start.chars().count().saturating_sub(chars / 2);
        let start = if skipped > 1 {
            std::iter::once('…').chain(start.chars().skip(skipped)).collect()
        } else {
            start.clone()
        };
        // A short tag, since a page may have 40,000 of them.
        html! { (start) @if !middle.is_empty() { b { (with_visible_spaces(&shortened(middle, chars))) } } (shortened(end, chars / 2)) }
    };
    html! {
        tr class=[row.only_in.map(|side| ["gone", "come"][side])] {
            th { (kind(row)) }
            @for &index in columns {
                @match &row.cells[index] {
                    ListedCell::Same(None) => td { em { "NULL" } },
                    ListedCell::Same(Some(text)) => td { (shortened(text, chars)) },
                    ListedCell::Changed([source, target], cause) => td title=(cause) { del { (cut(source)) } ins { (cut(target)) } },
                }
            }
        }
    }
}

/// One of so many `tables` of the page.
pub(super) fn rows(listing: &Listing, tables: usize) -> Markup {
    let (mut rows, most) = (Vec::new(), (PAGE_ROWS / tables as u64).min(50_000 / listing.columns.len().max(1) as u64));
    // Rows that cannot be read back are counted among those that the page lacks.
    let _ = listing.for_each(most, |row| Ok((rows.push(row.clone()), true).1));
    let changed: BTreeSet<usize> = rows.iter().flat_map(causes).map(|(index, _)| index).collect();
    let mut columns: Vec<usize> = (0..listing.columns.len()).collect();
    columns.sort_by_key(|index| *index >= listing.keys && !changed.contains(index));
    columns.truncate(MOST_COLUMNS);
    columns.sort_unstable();
    let room = MOST_BYTES / tables;
    let lines_of = |chars: usize| rows.iter().map(|row| line(row, &columns, chars).into_string()).collect::<Vec<_>>();
    let fitting = (room / (rows.len() * columns.len()).max(1)).saturating_sub(TAG_BYTES);
    let mut lines = Vec::new();
    for chars in [200, fitting.clamp(12, 200), 12, 4] {
        lines = lines_of(chars);
        if lines.iter().map(String::len).sum::<usize>() <= room {
            break;
        }
    }
    let count = lines.iter().scan(0, |bytes, line| (*bytes += line.len(), (*bytes <= room).then_some(())).1).count();
    let kinds: BTreeSet<String> = rows[..count]
        .iter()
        .flat_map(|row| causes(row).map(|(_, cause)| cause.into()).chain(row.only_in.map(|_| kind(row))))
        .collect();
    html! {
        @if count > 0 {
            section.rows {
                h3 { "The rows that differ" }
                p.filters hidden {
                    input type="search" placeholder="Search" aria-label="Search the rows";
                    select aria-label="Column" {
                        option value="" { "Any column" }
                        @for (place, index) in columns.iter().enumerate().filter(|(_, index)| changed.contains(index)) {
                            option value=(place + 1) { (shortened(&listing.columns[*index], 60)) }
                        }
                    }
                    select aria-label="Cause" { option value="" { "Any cause" } @for kind in &kinds { option { (kind) } } }
                    output.quiet {}
                }
                div.scroll tabindex="0" {
                    table {
                        thead { tr { th {} @for &index in &columns { th { (shortened(&listing.columns[index], 60)) } } } }
                        tbody { @for line in &lines[..count] { (PreEscaped(line)) } }
                    }
                }
                @if listing.total > count as u64 || columns.len() < listing.columns.len() {
                    p.quiet {
                        "These are the first " (grouped(count as u64)) " of " (counted(listing.total, "row"))
                        @if columns.len() < listing.columns.len() { ", in " (columns.len()) " of their columns" }
                        ". The page lacks " (grouped(listing.total - count as u64)) "; --changed-rows FILE writes them all."
                    }
                }
            }
        }
    }
}
