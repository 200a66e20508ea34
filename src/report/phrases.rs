//! The wording that the terminal summary and the web page share.

use super::model::{ColumnReport, DatasetReport, Report, Status};
use crate::explain::{Cause, Location};
use crate::plan::{SIDE_NAMES, SIDES};
use crate::wording::{column_list, counted, grouped, listed, printable, quoted, shell_word, shortened};

pub(super) fn name(text: &str, most: usize) -> String {
    shortened(&printable(&shortened(text, most)), most)
}

impl Report {
    pub(super) fn headline(&self) -> String {
        let count =
            |status: Status| self.datasets.iter().filter(|dataset| dataset.test_status == status).count() as u64;
        let parts = [(Status::Error, "could not be compared"), (Status::Failed, "failed"), (Status::Passed, "passed")];
        let parts = parts
            .iter()
            .filter(|part| count(part.0) > 0)
            .map(|&(status, verb)| format!("{} {verb}", counted(count(status), "dataset")));
        parts.collect::<Vec<_>>().join(", ")
    }

    /// Errors first, then failures.
    pub(super) fn worst_first(&self) -> Vec<&DatasetReport> {
        let mut datasets: Vec<_> = self.datasets.iter().collect();
        datasets.sort_by_key(|dataset| std::cmp::Reverse(dataset.test_status as u8));
        datasets
    }
}

impl DatasetReport {
    /// What its counts count.
    pub(super) fn unit(&self) -> &'static str {
        if self.keys.is_empty() { "row" } else { "key" }
    }

    /// Every reason for the verdict, in one line.
    pub(super) fn headline(&self) -> String {
        if let Some(error) = &self.error {
            return printable(error);
        }
        let duplicated = self.duplicate_count.map_or(0, |count| count.source.max(count.target));
        let one_sided = self.columns_only_in.both().map(|names| names.len() as u64);
        let reasons = [
            (self.changed_count.unwrap_or(0), self.unit(), "changed"),
            (self.only_in()[0], self.unit(), "only in source"),
            (self.only_in()[1], self.unit(), "only in target"),
            (duplicated, "key", "duplicated"),
            (one_sided[0] + one_sided[1], "column", "on one side only"),
        ];
        let reasons: Vec<_> = reasons
            .iter()
            .filter(|reason| reason.0 > 0)
            .map(|&(count, noun, what)| format!("{} {what}", counted(count, noun)))
            .collect();
        match (self.test_status, self.matched_count.unwrap_or(0)) {
            (Status::Passed, 0) => "both tables are empty".into(),
            (Status::Passed, matched) => format!("{} matched, with no difference", counted(matched, self.unit())),
            _ => reasons.join(", "),
        }
    }

    /// Sentences on everything but the differing cells.
    pub(super) fn findings(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for side in SIDES.into_iter().filter(|&side| self.only_in()[side] > 0) {
            let (rows, count) = (self.rows_only_in.both()[side], self.only_in()[side]);
            let which = match &rows.key_range {
                Some(range) => {
                    format!("{} {} to {}", name(&range.column, 30), name(&range.first, 30), name(&range.last, 30))
                }
                None => {
                    let mut keys: Vec<String> = rows.examples.iter().map(|key| key_text(key)).collect();
                    while keys.len() > 1 && keys.iter().map(|key| key.chars().count() + 2).sum::<usize>() > 60 {
                        keys.pop();
                    }
                    let such_as = if (1..count).contains(&(keys.len() as u64)) { "such as " } else { "" };
                    format!("{such_as}{}", keys.join(", "))
                }
            };
            let parts = [Some(which).filter(|which| !which.is_empty()), rows.location.as_ref().map(location)];
            let parts: Vec<_> = parts.into_iter().flatten().collect();
            let colon = if parts.is_empty() { "" } else { ": " };
            lines.push(format!(
                "{} only in {}{colon}{}",
                counted(count, self.unit()),
                SIDE_NAMES[side],
                parts.join("; ")
            ));
        }
        lines.extend(self.hints.iter().map(|hint| printable(hint)));
        for side in SIDES {
            let [all, conflicting] = [self.duplicate_count, self.conflicting_duplicate_count]
                .map(|count| count.map_or(0, |count| *count.both()[side]));
            let split = format!(
                "{} with identical rows, {} conflicting",
                grouped(all.saturating_sub(conflicting)),
                grouped(conflicting)
            );
            lines.extend(
                (all > 0).then(|| format!("{} duplicated in {}: {split}", counted(all, "key"), SIDE_NAMES[side])),
            );
        }
        for (side, names) in SIDE_NAMES.iter().zip(self.columns_only_in.both()).filter(|(_, names)| !names.is_empty()) {
            lines.push(format!("{} only in {side}: {}", counted(names.len() as u64, "column"), listed(names, 5)));
        }
        let renames: Vec<_> = self
            .likely_renames
            .iter()
            .take(3)
            .map(|rename| format!("{} -> {}", quoted(&rename.source), quoted(&rename.target)))
            .collect();
        let more = if self.likely_renames.len() > renames.len() { " and more" } else { "" };
        lines.extend((!renames.is_empty()).then(|| format!("likely renamed: {}{more}", renames.join(", "))));
        if self.test_status == Status::Failed && !self.likely_keys.is_empty() {
            let flags: Vec<_> = self
                .likely_keys
                .iter()
                .map(|key| format!("--key {}", name(&shell_word(&column_list(key)), 60)))
                .collect();
            lines.push(format!("to see which cells changed, try {}", flags.join(" or ")));
        }
        let tolerated: Vec<_> = self.columns.iter().filter(|column| column.tolerated_count > 0).collect();
        if !tolerated.is_empty() {
            let cells = counted(tolerated.iter().map(|column| column.tolerated_count).sum(), "cell");
            lines.push(format!(
                "tolerances forgave {cells} of {}",
                listed(&tolerated.iter().map(|column| &column.name).collect::<Vec<_>>(), 4)
            ));
        }
        lines
    }
}

impl ColumnReport {
    pub(super) fn holds_text(&self, side: usize) -> bool {
        matches!(self.types.both()[side].as_str(), "string" | "text")
    }
}

pub(super) fn key_text(key: &[Option<String>]) -> String {
    let is_plain = |text: &str| {
        !text.is_empty() && text != "NULL" && text.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c))
    };
    let part = |part: &Option<String>| match part {
        None => "NULL".into(),
        Some(text) if is_plain(text) => shortened(text, 36),
        Some(text) => quoted(&shortened(text, 36)),
    };
    let parts = shortened(&key.iter().map(part).collect::<Vec<_>>().join(", "), 90);
    if key.len() == 1 { parts } else { format!("({parts})") }
}

fn location(location: &Location) -> String {
    let value =
        location.value.as_ref().map_or("is NULL".into(), |value| format!("= {}", quoted(&shortened(value, 40))));
    format!("where {} {value}", name(&location.column, 40))
}

/// What there is to say beyond the kind.
pub(super) fn particulars(cause: &Cause) -> Option<String> {
    let parts: Vec<_> = [cause.detail.clone(), cause.location.as_ref().map(location)].into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// Splits both texts into what they start with, where they differ, and what they end with.
pub(super) fn split_at_difference(texts: [&str; 2]) -> [[&str; 3]; 2] {
    let alike = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        pairs.take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum::<usize>()
    };
    let start = alike(&mut texts[0].chars().zip(texts[1].chars()));
    let end = alike(&mut texts[0][start..].chars().rev().zip(texts[1][start..].chars().rev()));
    texts.map(|text| [&text[..start], &text[start..text.len() - end], &text[text.len() - end..]])
}
