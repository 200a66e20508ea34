//! The web page. It loads nothing, may run no script but its own, and escapes every text.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::exceptions;
use super::html_rows::{SCRIPT, marked, rows};
use super::model::{ColumnReport, DatasetReport, Report, Status};
use super::phrases::{key_text, name, particulars};
use crate::explain::{Cause, Example};
use crate::plan::{SIDE_NAMES, SIDES};
use crate::wording::{counted, grouped};

const MOST_LISTED_DATASETS: usize = 1000;
const MOST_DETAILED_DATASETS: usize = 30;
/// Across the whole page.
const MOST_COLUMNS: usize = 120;
const MOST_EXAMPLES: usize = 500;
const MOST_ITEMS: usize = 40;
const MOST_FLAGS: usize = 200;
/// For each side of a dataset.
const MOST_CHECKSUMS: usize = 100;
const VALUE_CHARS: usize = 200;

impl Report {
    /// One self-contained web page.
    pub fn html(&self) -> String {
        render(&self.for_people())
    }
}

fn render(report: &Report) -> String {
    let datasets = report.worst_first();
    let detailed = &datasets[..datasets.len().min(MOST_DETAILED_DATASETS)];
    let (title, lone) = (report.title(), report.lone_dataset());
    let columns_each = (MOST_COLUMNS / detailed.len().max(1)).min(60);
    let listings =
        detailed.iter().filter(|own| own.listing.as_ref().is_some_and(|listing| !listing.columns.is_empty())).count();
    let script = BASE64_STANDARD.encode(Sha256::digest(SCRIPT.replace('\r', "")));
    let policy = format!("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}'");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
                title { (report.test_status) ": " (title) " - rowdiff" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { (badge(report.test_status)) " " (title) }
                    p.lead { @if let Some(dataset) = lone { (dataset.headline(600)) } @else { (report.headline()) } }
                }
                @if lone.is_none() {
                    (overview(&datasets))
                    (list("Exceptions", &exceptions::in_full(&report.exceptions)))
                }
                @for (index, dataset) in detailed.iter().enumerate() {
                    article id={ "dataset-" (index) } {
                        @if lone.is_none() {
                            h2 { (badge(dataset.test_status)) " " (name(&dataset.dataset_name, 80)) }
                            p.lead { (dataset.headline(600)) }
                        }
                        @if dataset.error.is_none() { (details(dataset, columns_each, MOST_EXAMPLES / detailed.len(), listings.max(1))) }
                    }
                }
                (list("Notes on the job", &report.notes))
                footer { (report.provenance()) }
                @if listings > 0 { script { (PreEscaped(SCRIPT)) } }
            }
        }
    };
    page.into_string()
}

fn badge(status: Status) -> Markup {
    html! { span.badge.(status.to_string().to_lowercase()) { (status) } }
}

fn overview(datasets: &[&DatasetReport]) -> Markup {
    html! {
        section {
            table.overview {
                @for (index, dataset) in datasets.iter().enumerate().take(MOST_LISTED_DATASETS) {
                    @let label = name(&dataset.dataset_name, 60);
                    tr {
                        td { (badge(dataset.test_status)) }
                        th { @if index < MOST_DETAILED_DATASETS { a href={ "#dataset-" (index) } { (label) } } @else { (label) } }
                        td {
                            @if index < MOST_DETAILED_DATASETS || dataset.count.is_none() { (dataset.headline(200)) } @else {
                                details { summary { (dataset.headline(200)) } (inputs(dataset, 1)) (flags(&dataset.settings())) }
                            }
                        }
                    }
                }
            }
            (more(datasets.len(), MOST_LISTED_DATASETS, "more dataset"))
        }
    }
}

fn more(count: usize, shown: usize, noun: &str) -> Markup {
    html! { @if count > shown { p.quiet { "and " (counted((count - shown) as u64, noun)) } } }
}

fn list(title: &str, items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            section {
                h3 { (title) }
                ul { @for item in items.iter().take(MOST_ITEMS) { li { (name(item, 400)) } } }
                (more(items.len(), MOST_ITEMS, "other"))
            }
        }
    }
}

fn flags(flags: &[String]) -> Markup {
    html! {
        p.flags { @for flag in flags.iter().take(MOST_FLAGS) { code { (name(flag, 1000)) } " " } }
        (more(flags.len(), MOST_FLAGS, "more flag"))
    }
}

/// `parts` are a class, a label and a count.
fn bar(parts: &[(String, String, u64)], whole: u64) -> Markup {
    html! {
        div.bar role="img" aria-label=(parts.iter().map(|(_, label, count)| format!("{count} {label}")).collect::<Vec<_>>().join(", ")) {
            @for (class, label, count) in parts.iter().filter(|part| part.2 > 0) {
                span.(class) style=(format!("width:{:.3}%", *count as f64 * 100.0 / whole.max(1) as f64)) title={ (grouped(*count)) " " (label) } {}
            }
        }
    }
}

/// What was compared.
fn inputs(dataset: &DatasetReport, most_checksums: usize) -> Markup {
    html! {
        table.inputs {
            @for (side, own) in dataset.sides.both().into_iter().enumerate() {
                tr {
                    th { (SIDE_NAMES[side]) }
                    td.number { @if let Some(count) = dataset.count { (counted(*count.both()[side], "row")) } }
                    td {
                        code { (own.place(200)) } " " span.quiet { (own.storage()) }
                        @if let Some(filter) = &own.filter { p { "where " code { (name(filter, 1000)) } } }
                        @for file in own.checksums.iter().take(most_checksums) {
                            p.checksum { "BLAKE3 " code { (file.blake3) @if file.path != own.path { " " (name(&file.path, 200)) } } }
                        }
                        (more(own.checksums.len(), most_checksums, "more checksum"))
                    }
                }
            }
        }
    }
}

fn details(dataset: &DatasetReport, most_columns: usize, most_examples: usize, listings: usize) -> Markup {
    let parts = [
        ("matched", "matched", dataset.matched_count.unwrap_or(0)),
        ("changed", "changed", dataset.changed_count.unwrap_or(0)),
        ("source", "only in source", dataset.only_in()[0]),
        ("target", "only in target", dataset.only_in()[1]),
    ];
    let parts = parts.map(|(class, label, count)| (class.to_string(), label.to_string(), count));
    let differing = dataset.differing();
    let shown = &dataset.most_urgent_columns(most_columns);
    let examples_each = (most_examples / shown.iter().map(|column| column.causes.len()).sum::<usize>().max(1)).min(3);
    html! {
        section {
            h3 { @if dataset.keys.is_empty() { "Rows, compared whole" } @else { "Rows, paired by " (name(&dataset.keys.join(", "), 200)) @if dataset.found_key.is_some() { ", a key that was found" } } }
            (bar(&parts, parts.iter().map(|part| part.2).sum()))
            div.counts { @for (class, label, count) in &parts { div { b { (grouped(*count)) } span { i.dot.(class) {} (label) } } } }
            (inputs(dataset, MOST_CHECKSUMS))
        }
        (list("Exceptions", &exceptions::in_full(&dataset.exceptions)))
        (list("Findings", &dataset.findings()))
        (list("Changed types", &dataset.changed_types(MOST_ITEMS)))
        @if !shown.is_empty() {
            section {
                h3 { (grouped(differing.len() as u64)) " of " (counted(dataset.columns.len() as u64, "column")) @if differing.len() == 1 { " differs" } @else { " differ" } }
                @for own in shown { (column(own, shown[0].unmatched_rows_count, examples_each)) }
                (more(differing.len(), shown.len(), "more column"))
            }
        }
        @if let Some(listing) = &dataset.listing { (rows(listing, listings)) }
        @if !dataset.suggested_flags.is_empty() {
            section { h3 { "To forgive the harmless differences" } (flags(&dataset.suggested_flags)) }
        }
        section {
            h3 { "Rules and reading options in force" }
            @let settings = dataset.settings();
            @if settings.is_empty() { p.quiet { "None: every column is compared exactly." } } @else { (flags(&settings)) }
        }
        (list("Notes", &dataset.notes))
    }
}

/// Real faults are in warm colours, and forgivable ones in cool.
fn colour(cause: &Cause, causes: &[Cause]) -> String {
    let is_forgivable = cause.kind.is_forgivable();
    let rank = causes
        .iter()
        .take_while(|other| other.kind != cause.kind)
        .filter(|other| other.kind.is_forgivable() == is_forgivable)
        .count();
    format!("{}{}", if is_forgivable { "mild" } else { "real" }, rank % 3)
}

fn column(column: &ColumnReport, worst: u64, most_examples: usize) -> Markup {
    let parts: Vec<_> = column
        .causes
        .iter()
        .map(|cause| (colour(cause, &column.causes), cause.kind.words().to_string(), cause.count))
        .collect();
    let types = column.types.both().map(|kind| name(kind, 40));
    html! {
        div.column {
            div.title {
                h4 { (name(&column.name, 80)) }
                span.quiet { (types[0]) @if types[0] != types[1] { " → " (types[1]) } }
                b { (counted(column.unmatched_rows_count, "cell")) }
            }
            (bar(&parts, worst))
            @for (cause, (class, label, count)) in column.causes.iter().zip(&parts) {
                p.cause {
                    i.dot.(class) {} b { (grouped(*count)) " " (label) }
                    @if let Some(text) = particulars(cause) { ": " (text) }
                    @if cause.kind.is_forgivable() { " " span.tag { "forgivable" } }
                }
                @let most_examples = most_examples.max(usize::from(!cause.kind.is_forgivable()));
                @if most_examples > 0 && !cause.examples.is_empty() {
                    table.examples {
                        tr { th { "key" } th { "source" } th { "target" } }
                        @for own in cause.examples.iter().take(most_examples) { (example(own, column)) }
                    }
                }
            }
        }
    }
}

fn example(example: &Example, column: &ColumnReport) -> Markup {
    html! {
        tr {
            td { (key_text(&example.key)) }
            @for (side, parts) in SIDES.into_iter().zip(column.contrast(example, VALUE_CHARS)) {
                td.(SIDE_NAMES[side].to_string() + "-value") {
                    @if [&example.source, &example.target][side].is_none() { em { (parts[1]) } } @else { (marked(&parts)) }
                }
            }
        }
    }
}
