//! The summary for a terminal. It fits one screen whatever the result.

use unicode_width::UnicodeWidthStr;

use super::model::{ColumnReport, DatasetReport, Report};
use super::phrases::{key_text, name, particulars, split_at_difference};
use crate::explain::{Cause, Example};
use crate::plan::{SIDE_NAMES, SIDES};
use crate::wording::{counted, grouped, printable, shortened};

const MOST_LINES: usize = 38;
const WIDTH: usize = 100;
const MOST_FLAG_LINES: usize = 4;
const VALUE_CHARS: usize = 34;

impl Report {
    /// The one-screen summary that the command prints.
    pub fn summary(&self) -> String {
        let lines = match &self.datasets[..] {
            [dataset] => one_dataset(dataset),
            _ => many_datasets(self),
        };
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }
}

fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

fn one_dataset(dataset: &DatasetReport) -> Vec<String> {
    let mut lines =
        vec![format!("{}  {}: {}", dataset.test_status, name(&dataset.dataset_name, 40), dataset.headline())];
    let Some(count) = dataset.count else { return lines };
    lines.push(String::new());
    let rows = count.both().map(|&rows| counted(rows, "row"));
    let width = rows[0].len().max(rows[1].len());
    lines.extend(SIDES.map(|side| {
        format!("  {}  {:>width$}  {}", SIDE_NAMES[side], rows[side], name(dataset.inputs.both()[side], 80))
    }));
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
    let findings: Vec<_> =
        dataset.findings().iter().map(|finding| format!("  {}", shortened(finding, 2 * WIDTH))).collect();
    let flags = suggestion(dataset);
    let room = MOST_LINES.saturating_sub(lines.len() + findings.len() + flags.len() + 3).max(8);
    for section in [columns(dataset, room), findings, flags].into_iter().filter(|section| !section.is_empty()) {
        lines.push(String::new());
        lines.extend(section);
    }
    lines
}

/// A line for each cause while there is room, and examples in what room is left, real faults first.
fn columns(dataset: &DatasetReport, room: usize) -> Vec<String> {
    let differing = dataset.differing();
    let causes_each =
        if differing.iter().map(|column| column.causes.len()).sum::<usize>() < room { usize::MAX } else { 3 };
    let mut shown: Vec<(&ColumnReport, usize, &Cause)> = Vec::new();
    let mut left_out = differing.len();
    for column in &differing {
        let causes = column.causes.iter().enumerate().take(causes_each.min(room - 2));
        if shown.len() + causes.len() + 1 + usize::from(left_out > 1) > room {
            break;
        }
        shown.extend(causes.map(|(rank, cause)| (*column, rank, cause)));
        left_out -= 1;
    }
    if shown.is_empty() {
        return Vec::new();
    }
    let mut by_urgency: Vec<usize> = (0..shown.len()).collect();
    by_urgency.sort_by_key(|&index| shown[index].2.kind.is_forgivable());
    let turns =
        (0..if shown.len() > 4 { 1 } else { 3 }).flat_map(|turn| by_urgency.iter().map(move |&index| (index, turn)));
    let spare = room.saturating_sub(shown.len() + 1 + usize::from(left_out > 0));
    let examples: Vec<(usize, usize)> =
        turns.filter(|&(index, turn)| turn < shown[index].2.examples.len()).take(spare).collect();

    let name_width = shown.iter().map(|(column, ..)| name(&column.name, 28).width()).fold(6, usize::max);
    let count_width = shown.iter().map(|(.., cause)| grouped(cause.count).len()).fold(5, usize::max);
    let line = |column: &str, count: &str, text: &str| {
        format!("  {}  {count:>count_width$}  {text}", padded(column, name_width))
    };
    let mut lines = vec![line("column", "cells", "cause")];
    for (index, &(column, rank, cause)) in shown.iter().enumerate() {
        let mut text =
            particulars(cause).map_or(cause.kind.words().into(), |more| format!("{}: {more}", cause.kind.words()));
        if rank + 1 == causes_each && column.causes.len() > causes_each {
            text += &format!(
                " (and {} of other causes)",
                counted(column.causes[causes_each..].iter().map(|cause| cause.count).sum(), "cell")
            );
        }
        lines.push(line(&if rank == 0 { name(&column.name, 28) } else { String::new() }, &grouped(cause.count), &text));
        let own = examples.iter().filter(|example| example.0 == index);
        lines.extend(own.map(|&(_, turn)| line("", "", &format!("  {}", example_line(&cause.examples[turn], column)))));
    }
    lines.extend(
        (left_out > 0)
            .then(|| format!("  and {}; --json and --out list them all", counted(left_out as u64, "more column"))),
    );
    lines
}

fn example_line(example: &Example, column: &ColumnReport) -> String {
    let values = [&example.source, &example.target];
    let parts = split_at_difference(values.map(|value| value.as_deref().unwrap_or_default()));
    let alike = parts[0][0].chars().count();
    let is_long = values.iter().any(|value| value.as_ref().is_some_and(|text| text.chars().count() > VALUE_CHARS));
    let skipped = if is_long && alike > VALUE_CHARS / 2 { alike - VALUE_CHARS / 3 } else { 0 };
    let [source, target] = SIDES.map(|side| {
        let Some(text) = values[side] else { return "NULL".to_string() };
        let rest = printable(&shortened(&text.chars().skip(skipped).collect::<String>(), VALUE_CHARS));
        let (quote, dots) = (if column.holds_text(side) { "'" } else { "" }, if skipped > 0 { "…" } else { "" });
        format!("{quote}{dots}{rest}{quote}")
    });
    format!("{}: {source} -> {target}", shortened(&key_text(&example.key), 38))
}

/// Broken so that it can be pasted into a shell.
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
    lines.push(String::new());
    let datasets = &report.worst_first()[..report.datasets.len().min(MOST_LINES - 3)];
    let failing = datasets.iter().filter(|dataset| !dataset.differing().is_empty()).count();
    let columns_each = ((MOST_LINES - 3 - datasets.len()) / failing.max(1)).min(5);
    let width = datasets.iter().map(|dataset| name(&dataset.dataset_name, 30).width()).max().unwrap_or(0);
    for dataset in datasets {
        let label = padded(&name(&dataset.dataset_name, 30), width);
        lines.push(format!("  {:6}  {label}  {}", dataset.test_status, shortened(&dataset.headline(), WIDTH)));
        for column in dataset.differing().into_iter().take(columns_each) {
            let kinds: Vec<_> = column.causes.iter().take(3).map(|cause| cause.kind.words()).collect();
            let cells = counted(column.unmatched_rows_count, "cell");
            lines.push(format!(
                "  {:6}  {:width$}    {}: {cells} ({})",
                "",
                "",
                name(&column.name, 28),
                kinds.join(", ")
            ));
        }
    }
    let left_out = (report.datasets.len() - datasets.len()) as u64;
    lines.extend((left_out > 0).then(|| format!("  and {}; --json lists them all", counted(left_out, "more dataset"))));
    lines
}
