//! The summary for a terminal. It fits one screen, or a tall one if the real faults are many.

use std::collections::BTreeMap;

use unicode_width::UnicodeWidthStr;

use super::exceptions;
use super::model::{ColumnReport, DatasetReport, Report, Status};
use super::phrases::{key_text, name, particulars};
use crate::explain::{Cause, CauseKind, Example};
use crate::plan::{SIDE_NAMES, SIDES};
use crate::wording::{counted, grouped, listed, printable, shortened};

const MOST_LINES: usize = 36;
/// The summary may grow to this many lines if every real fault can then be shown.
const MOST_LINES_FOR_FAULTS: usize = 48;
const WIDTH: usize = 100;
const MOST_FLAG_LINES: usize = 4;
const MOST_FILTER_LINES: usize = 3;
const MOST_TYPE_LINES: usize = 6;
const VALUE_CHARS: usize = 34;

impl Report {
    /// The one-screen summary that the command prints.
    pub fn summary(&self) -> String {
        let report = self.for_people();
        let mut lines = report.lone_dataset().map_or_else(|| many_datasets(&report), one_dataset);
        let mut listings = report
            .datasets
            .iter()
            .filter(|own| own.test_status == Status::Failed)
            .filter_map(|own| own.listing.as_ref());
        if !self.has_page && listings.any(|listing| listing.total > 0 && listing.shown == 0) {
            lines.extend(["", "  To see the rows, add --show 20 or --html FILE."].map(String::from));
        }
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

pub(super) fn one_dataset(dataset: &DatasetReport) -> Vec<String> {
    let mut lines =
        vec![format!("{}  {}: {}", dataset.test_status, name(&dataset.dataset_name, 40), dataset.headline(usize::MAX))];
    let Some(count) = dataset.count else { return lines };
    lines.push(String::new());
    let rows = count.both().map(|&rows| counted(rows, "row"));
    let width = rows[0].len().max(rows[1].len());
    lines.extend(SIDES.map(|side| {
        format!("  {}  {:>width$}  {}", SIDE_NAMES[side], rows[side], dataset.sides.both()[side].place(80))
    }));
    lines.extend(dataset.filters().iter().map(|filter| format!("  {}", name(filter, 2 * WIDTH))));
    let [matched, changed, source, target] = [
        dataset.matched_count.unwrap_or(0),
        dataset.changed_count.unwrap_or(0),
        dataset.only_in()[0],
        dataset.only_in()[1],
    ]
    .map(grouped);
    lines.push(match &dataset.keys[..] {
        [] => format!("  as whole rows: {matched} matched, {source} only in source, {target} only in target"),
        keys => format!(
            "  by {}: {matched} matched, {changed} changed, {source} only in source, {target} only in target",
            name(&keys.join(", "), 40)
        ),
    });
    let findings =
        [dataset.findings(), dataset.changed_types(MOST_TYPE_LINES), exceptions::briefly(&dataset.exceptions)].concat();
    let findings: Vec<_> = findings.iter().map(|finding| format!("  {}", shortened(finding, 2 * WIDTH))).collect();
    let flags = suggestion(dataset);
    let room = MOST_LINES.saturating_sub(lines.len() + findings.len() + flags.len() + 3).max(8);
    for section in [columns(dataset, room), findings, flags].into_iter().filter(|section| !section.is_empty()) {
        lines.push(String::new());
        lines.extend(section);
    }
    lines
}

/// The table of causes, in about `room` lines. Real faults get their lines and examples before anything else does.
fn columns(dataset: &DatasetReport, room: usize) -> Vec<String> {
    let causes = dataset.most_urgent_first();
    let faults = causes.iter().filter(|(_, cause)| !cause.kind.is_forgivable()).count();
    let rows = match causes.len() {
        0 => return Vec::new(),
        all if all + faults < room => spacious_rows(dataset, &causes, room - 1 - all),
        _ => compact_rows(dataset, causes.split_at(faults), room - 1),
    };
    let name_width = rows.iter().map(|row| row.column.width()).fold(6, usize::max);
    let count_width = rows.iter().map(|row| row.cells.len()).fold(5, usize::max);
    let header = Row { column: "column".into(), cells: "cells".into(), text: "cause".into() };
    let line =
        |Row { column, cells, text }| format!("  {}  {cells:>count_width$}  {text}", padded(&column, name_width));
    [header].into_iter().chain(rows).map(line).collect()
}

#[derive(Default)]
struct Row {
    column: String,
    cells: String,
    text: String,
}

type ColumnCause<'a> = (&'a ColumnReport, &'a Cause);

/// A row for each of the `shown` causes, column by column, with the examples that `examples` gives it.
fn cause_rows(dataset: &DatasetReport, shown: &[ColumnCause], examples: impl Fn(usize, Row) -> Vec<Row>) -> Vec<Row> {
    let mut rows = Vec::new();
    for column in dataset.differing() {
        let own = column.causes.iter().filter_map(|cause| shown.iter().position(|found| std::ptr::eq(found.1, cause)));
        for (rank, index) in own.enumerate() {
            let (cause, kind) = (shown[index].1, shown[index].1.kind.words());
            let text = particulars(cause).map_or(kind.into(), |more| format!("{kind}: {more}"));
            let column = if rank == 0 { name(&column.name, 28) } else { String::new() };
            rows.extend(examples(index, Row { column, cells: grouped(cause.count), text }));
        }
    }
    rows
}

/// The lines on its fields show more than the whole values would.
fn is_told_by_fields((column, cause): ColumnCause) -> bool {
    cause.kind == CauseKind::Other && !column.fields.is_empty()
}

/// Every cause, with examples on the `spare` lines.
fn spacious_rows(dataset: &DatasetReport, causes: &[ColumnCause], spare: usize) -> Vec<Row> {
    let turns =
        (0..if causes.len() > 4 { 1 } else { 3 }).flat_map(|turn| (0..causes.len()).map(move |index| (index, turn)));
    let chosen: Vec<_> = turns
        .filter(|&(index, turn)| turn < causes[index].1.examples.len() && !is_told_by_fields(causes[index]))
        .take(spare)
        .collect();
    cause_rows(dataset, causes, |index, row| {
        let (column, cause) = causes[index];
        let examples = chosen.iter().filter(|own| own.0 == index).map(|&(_, turn)| &cause.examples[turn]);
        let rows = examples.map(|own| Row { text: format!("  {}", example_line(own, column)), ..Row::default() });
        [row].into_iter().chain(rows).collect()
    })
}

/// One line for each real fault with its example, and one for each kind of harmless difference.
fn compact_rows(
    dataset: &DatasetReport,
    (faults, harmless): (&[ColumnCause], &[ColumnCause]),
    room: usize,
) -> Vec<Row> {
    let mut kinds: Vec<CauseKind> = Vec::new();
    for (_, cause) in harmless {
        kinds.extend((!kinds.contains(&cause.kind)).then_some(cause.kind));
    }
    let fits = faults.len() + kinds.len() <= room + MOST_LINES_FOR_FAULTS - MOST_LINES;
    let shown = if fits { faults.len() } else { room.saturating_sub(kinds.len() + 1).max(room / 2).min(faults.len()) };
    let with_example = |text: String, (column, cause): ColumnCause| match cause
        .examples
        .first()
        .filter(|_| !is_told_by_fields((column, cause)))
    {
        Some(example) => format!("{text}; {}", example_line(example, column)),
        None => text,
    };
    let mut rows = cause_rows(dataset, &faults[..shown], |index, row| {
        vec![Row { text: with_example(row.text, faults[index]), ..row }]
    });
    let cells = |causes: &[ColumnCause]| grouped(causes.iter().map(|(_, cause)| cause.count).sum());
    if shown < faults.len() {
        let text = format!("{}; --json lists them all", counted((faults.len() - shown) as u64, "more real fault"));
        rows.push(Row { column: "…".into(), cells: cells(&faults[shown..]), text });
    }
    for kind in kinds {
        let own: Vec<ColumnCause> = harmless.iter().copied().filter(|(_, cause)| cause.kind == kind).collect();
        if own.len() == 1 {
            rows.extend(cause_rows(dataset, &own, |_, row| vec![Row { text: with_example(row.text, own[0]), ..row }]));
        } else {
            let names: Vec<_> = own.iter().map(|(column, _)| shortened(&column.name, 20)).collect();
            let text = with_example(format!("{} in {}", kind.words(), listed(&names, 2)), own[0]);
            rows.push(Row { column: counted(own.len() as u64, "column"), cells: cells(&own), text });
        }
    }
    rows
}

pub(super) fn example_line(example: &Example, column: &ColumnReport) -> String {
    let [source, target] = column.contrast(example, VALUE_CHARS).map(|parts| parts.concat());
    format!("{}: {source} -> {target}", shortened(&key_text(&example.key), 38))
}

/// The suggested flags, on lines that can be pasted into a shell.
fn suggestion(dataset: &DatasetReport) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for flag in dataset.suggested_flags.iter().map(|flag| printable(flag)) {
        match lines.last_mut() {
            Some(line) if line.width() + flag.width() < WIDTH - 3 => *line += &format!(" {flag}"),
            _ => lines.push(format!("    {}", shortened(&flag, 2 * WIDTH))),
        }
    }
    let is_cut = lines.len() > MOST_FLAG_LINES;
    lines.truncate(MOST_FLAG_LINES);
    lines.iter_mut().rev().skip(1).for_each(|line| *line += " \\");
    if !lines.is_empty() {
        let rest = if is_cut { " (the first few; --suggest FILE writes them all)" } else { "" };
        lines.insert(0, format!("  To forgive the harmless differences, add{rest}:"));
    }
    lines
}

fn many_datasets(report: &Report) -> Vec<String> {
    let mut lines = vec![format!(
        "{}  {}: {}",
        report.test_status,
        name(report.job_name.as_deref().unwrap_or("job"), 40),
        report.headline()
    )];
    lines.extend(filters(report));
    lines
        .extend(exceptions::briefly(&report.exceptions).iter().map(|line| format!("  {}", shortened(line, 2 * WIDTH))));
    lines.push(String::new());
    let has_remedies = report.datasets.iter().any(|dataset| !dataset.suggested_flags.is_empty());
    let advice = ["", "  --suggest FILE writes a job that forgives the harmless differences."];
    let advice = if has_remedies { &advice[..] } else { &[] };
    let other_lines = (lines.len() + advice.len() + 1).min(MOST_LINES / 2);
    let datasets = &report.worst_first()[..report.datasets.len().min(MOST_LINES - other_lines)];
    let failing = datasets.iter().filter(|own| !briefly(own, 1).is_empty()).count();
    let share = |lines: usize| (lines - other_lines - datasets.len()) / failing.max(1);
    let lines_each = share(MOST_LINES).max(share(MOST_LINES_FOR_FAULTS).min(1)).min(12);
    let width = datasets.iter().map(|dataset| name(&dataset.dataset_name, 30).width()).max().unwrap_or(0);
    for dataset in datasets {
        let label = padded(&name(&dataset.dataset_name, 30), width);
        lines.push(format!("  {:6}  {label}  {}", dataset.test_status, dataset.headline(WIDTH)));
        lines.extend(briefly(dataset, lines_each).iter().map(|line| format!("  {:6}  {:width$}    {line}", "", "")));
    }
    let left_out = (report.datasets.len() - datasets.len()) as u64;
    lines.extend((left_out > 0).then(|| format!("  and {}; --json lists them all", counted(left_out, "more dataset"))));
    lines.extend(advice.iter().map(ToString::to_string));
    lines
}

/// A line for each of the first few filters, with the datasets that have it.
fn filters(report: &Report) -> Vec<String> {
    let mut users = BTreeMap::<String, Vec<&str>>::new();
    for dataset in &report.datasets {
        dataset.filters().into_iter().for_each(|filter| users.entry(filter).or_default().push(&dataset.dataset_name));
    }
    let line = |(filter, names): (&String, &Vec<&str>)| format!("  {}, in {}", name(filter, WIDTH), listed(names, 3));
    let more = users
        .len()
        .checked_sub(MOST_FILTER_LINES + 1)
        .map(|more| format!("  and {}", counted(more as u64 + 1, "more filter")));
    users.iter().take(MOST_FILTER_LINES).map(line).chain(more).collect()
}

/// At most `room` lines: for a column each, its causes with their counts, and an example of its rarest real fault.
/// The order, the keys that a side lacks, and changed types get the lines that are left.
fn briefly(dataset: &DatasetReport, room: usize) -> Vec<String> {
    let differing = dataset.differing().len();
    let shown = dataset.most_urgent_columns(room);
    let line = |column: &&ColumnReport| {
        let count = |cause: &Cause| format!("{} {}", grouped(cause.count), cause.kind.words());
        let counts: Vec<_> = column.causes.iter().map(count).collect();
        let fault = column.causes.iter().rfind(|cause| !cause.kind.is_forgivable());
        let example = fault.and_then(|cause| {
            let kind = if counts.len() > 1 { format!("{} at ", cause.kind.words()) } else { String::new() };
            Some(format!("; {kind}{}", example_line(cause.examples.first()?, column)))
        });
        let cells = counted(column.unmatched_rows_count, "cell");
        format!("{}: {cells} ({}){}", name(&column.name, 28), counts.join(", "), example.unwrap_or_default())
    };
    let mut lines: Vec<String> = shown.iter().map(line).collect();
    if let Some(last) = lines.last_mut().filter(|_| differing > shown.len()) {
        *last += &format!("; and {}", counted((differing - shown.len()) as u64, "more column"));
    }
    let found = dataset
        .found_key
        .iter()
        .map(|found| format!("by {}, a key that was found", name(&found.columns.join(", "), 60)));
    let others = dataset
        .acceptance()
        .into_iter()
        .chain(dataset.disorder())
        .chain(dataset.lone_keys())
        .chain(found)
        .map(|line| shortened(&line, WIDTH));
    lines.extend(others.take(room.saturating_sub(lines.len())));
    lines.extend(dataset.changed_types(room.saturating_sub(lines.len())));
    lines
}
