//! The wording that the summary, the web page, Markdown and JUnit share.

use unicode_normalization::is_nfc;

use super::exceptions;
use super::model::{ColumnReport, DatasetReport, Report, SideReport, Status, TypeChange};
use super::summary::example_line;
use crate::explain::{Cause, Example, FieldDifference, Form, Location, Misplaced, ValueRange, by_urgency};
use crate::plan::{SIDE_NAMES, SIDES};
use crate::wording::{column_list, counted, grouped, listed, literal, printable, quoted, shell_word, shortened};

const MOST_FIELDS: usize = 9;
const MOST_SIZES: usize = 3;

pub(super) fn name(text: &str, most: usize) -> String {
    shortened(&printable(&shortened(text, most)), most)
}

impl Report {
    /// The name of the job, or of its only dataset.
    pub(super) fn title(&self) -> String {
        name(self.job_name.as_deref().or(self.datasets.first().map(|own| &*own.dataset_name)).unwrap_or_default(), 80)
    }

    /// The dataset whose result is all that there is to tell, if there is just one.
    pub(super) fn lone_dataset(&self) -> Option<&DatasetReport> {
        self.datasets.first().filter(|only| self.datasets.len() == 1 && only.exceptions.len() == self.exceptions.len())
    }

    /// Each note on the datasets once, with the names of those that have it.
    pub(crate) fn notes_by_text(&self) -> Vec<(&str, Vec<&str>)> {
        let (mut notes, mut places) = (Vec::new(), std::collections::HashMap::new());
        for (note, dataset) in self.datasets.iter().flat_map(|own| own.notes.iter().map(move |note| (&**note, own))) {
            let place = *places.entry(note).or_insert(notes.len());
            notes.resize(notes.len().max(place + 1), (note, Vec::new()));
            if notes[place].1.last() != Some(&&*dataset.dataset_name) {
                notes[place].1.push(&*dataset.dataset_name);
            }
        }
        notes
    }

    /// Which rowdiff made it, and when.
    pub(super) fn provenance(&self) -> String {
        format!("rowdiff {}, started {}, took {:.2} s", self.version, self.stats.started_at, self.stats.seconds)
    }

    pub(super) fn headline(&self) -> String {
        let count = |status: Status, within_limit: bool| {
            self.datasets.iter().filter(|own| (own.test_status, own.within_limit) == (status, within_limit)).count()
        };
        let parts = [
            (count(Status::Error, false), "could not be compared"),
            (count(Status::Failed, false), "failed"),
            (count(Status::Passed, true), "passed only within the limit of --max-different"),
            (count(Status::Passed, false), "passed"),
        ];
        let parts = parts.iter().filter(|part| part.0 > 0);
        let parts = parts.map(|&(count, verb)| format!("{} {verb}", counted(count as u64, "dataset")));
        parts.collect::<Vec<_>>().join(", ") + &exceptions::ending(&self.exceptions)
    }

    /// Errors first, then the tables that a side lacks, and then those with the most keys that differ.
    pub(super) fn worst_first(&self) -> Vec<&DatasetReport> {
        let mut datasets: Vec<_> = self.datasets.iter().collect();
        datasets.sort_by_key(|dataset| {
            let DatasetReport { test_status, count, type_changes, .. } = dataset;
            std::cmp::Reverse((*test_status as u8, count.is_none(), dataset.different(), !type_changes.is_empty()))
        });
        datasets
    }
}

impl DatasetReport {
    /// What the dataset's counts are of: keys or rows.
    pub(super) fn unit(&self) -> &'static str {
        if self.keys.is_empty() { "row" } else { "key" }
    }

    /// The reasons for the verdict in at most `most` characters, and then the exceptions.
    pub(super) fn headline(&self, most: usize) -> String {
        shortened(&self.reasons(), most) + &exceptions::ending(&self.exceptions)
    }

    /// A line for each filter.
    pub(crate) fn filters(&self) -> Vec<String> {
        match self.sides.both().map(|side| side.filter.as_deref()) {
            [Some(source), Some(target)] if source == target => vec![format!("where {source}")],
            own => SIDES
                .into_iter()
                .filter_map(|side| Some(format!("{} where {}", SIDE_NAMES[side], own[side]?)))
                .collect(),
        }
    }

    /// Whatever bears on the result, as flags: the rules, and each side's reading options.
    pub(super) fn settings(&self) -> Vec<String> {
        let options = SIDES.into_iter().flat_map(|side| {
            let flag = move |(name, value)| {
                format!("--{}-option {}", SIDE_NAMES[side], shell_word(&format!("{name}={value}")))
            };
            self.sides.both()[side].options.iter().map(flag)
        });
        self.rules.iter().cloned().chain(options).collect()
    }

    /// Every cause, with its column.
    pub(super) fn most_urgent_first(&self) -> Vec<(&ColumnReport, &Cause)> {
        let all: Vec<_> =
            self.columns.iter().flat_map(|own| own.causes.iter().map(move |cause| (own, cause))).collect();
        let sizes: Vec<_> = all.iter().map(|(_, cause)| (cause.kind, cause.count)).collect();
        by_urgency(&sizes).into_iter().map(|index| all[index]).collect()
    }

    /// The `most` columns that have the most urgent causes, worst first.
    pub(super) fn most_urgent_columns(&self, most: usize) -> Vec<&ColumnReport> {
        let mut chosen: Vec<&str> = Vec::new();
        for (column, _) in self.most_urgent_first() {
            if chosen.len() < most && !chosen.contains(&&*column.name) {
                chosen.push(&column.name);
            }
        }
        self.differing().into_iter().filter(|column| chosen.contains(&&*column.name)).collect()
    }

    fn reasons(&self) -> String {
        if let Some(error) = &self.error {
            return printable(error);
        }
        let (criteria, has_failed) = (&self.criteria, self.test_status == Status::Failed);
        let one_sided = self.columns_only_in.both().map(|names| names.len() as u64);
        let reasons = [
            (self.changed_count.unwrap_or(0), self.unit(), "changed"),
            (self.only_in()[0], self.unit(), "only in source"),
            (self.only_in()[1], self.unit(), "only in target"),
            (if has_failed { self.duplicated() } else { 0 }, "key", "duplicated"),
            (one_sided[0] + one_sided[1], "column", "on one side only"),
            (self.out_of_order.unwrap_or(0), "row", "out of order"),
        ];
        let mut reasons: Vec<_> = reasons
            .iter()
            .filter(|reason| reason.0 > 0)
            .map(|&(count, noun, what)| format!("{} {what}", counted(count, noun)))
            .collect();
        for side in SIDES.into_iter().filter(|&side| self.short_of_rows()[side]) {
            let least = counted(criteria.min_rows.unwrap_or(0), "row");
            reasons.push(format!("the {} has fewer than {least}", SIDE_NAMES[side]));
        }
        if has_failed && self.has_no_rows() && criteria.min_rows.is_none() {
            reasons.push("no row was compared, which only --min-rows 0 allows".into());
        }
        let (reasons, limit) = (reasons.join(", "), criteria.max_different.as_deref().unwrap_or_default());
        let reasons = match self.matched_count.unwrap_or(0) {
            _ if self.within_limit => format!("within the limit of --max-different {limit}: {reasons}"),
            _ if !limit.is_empty() && !criteria.allows(self.unaccepted(), self.all_keys()) => {
                format!("over the limit of --max-different {limit}: {reasons}")
            }
            _ if !reasons.is_empty() => reasons,
            matched if self.exceptions.is_empty() && !has_failed => {
                format!("{} matched, with no difference", counted(matched, self.unit()))
            }
            matched => format!("{} matched", counted(matched, self.unit())),
        };
        match self.type_changes.len() as u64 {
            0 => reasons,
            changes if criteria.check_types => {
                format!("{reasons}; {} changed, which --check-types forbids", counted(changes, "column type"))
            }
            changes => format!("{reasons}; {} changed", counted(changes, "column type")),
        }
    }

    /// At most `most` lines, each on a column whose type changed.
    pub(super) fn changed_types(&self, most: usize) -> Vec<String> {
        let line = |TypeChange { column, source, target }: &TypeChange| {
            format!("type of {}: {} -> {}", name(column, 40), name(source, 70), name(target, 70))
        };
        let mut lines: Vec<String> = self.type_changes.iter().take(most).map(line).collect();
        if let Some(last) = lines.last_mut().filter(|_| self.type_changes.len() > most) {
            *last += &format!("; and {}", counted((self.type_changes.len() - most) as u64, "more type"));
        }
        lines
    }

    /// A line for each side that has keys of its own.
    pub(super) fn lone_keys(&self) -> Vec<String> {
        let line = |side: usize| {
            let (rows, count) = (self.rows_only_in.both()[side], self.only_in()[side]);
            let which = match &rows.key_range {
                Some(range) => {
                    format!("{} {} to {}", name(&range.column, 30), name(&range.first, 30), name(&range.last, 30))
                }
                None => some_keys(&rows.examples, count),
            };
            let range = rows.where_range.as_ref().filter(|_| rows.key_range.is_none());
            let parts = [Some(which).filter(|which| !which.is_empty()), place(rows.location.as_ref(), range)];
            let parts: Vec<_> = parts.into_iter().flatten().collect();
            let colon = if parts.is_empty() { "" } else { ": " };
            format!("{} only in {}{colon}{}", counted(count, self.unit()), SIDE_NAMES[side], parts.join("; "))
        };
        SIDES.into_iter().filter(|&side| self.only_in()[side] > 0).map(line).collect()
    }

    /// The fields that differ within nested values, and the sizes of the differences between numbers.
    fn within_columns(&self) -> Vec<String> {
        let columns = self.differing();
        let mut fields: Vec<_> =
            columns.iter().flat_map(|&column| column.fields.iter().map(move |field| (column, field))).collect();
        // A field that every row gained must not hide the few that were edited.
        fields.sort_by_key(|(_, field)| std::cmp::Reverse(field.count));
        let hidden = fields
            .drain(
                fields.len().min(MOST_FIELDS / 3)
                    ..fields.len().saturating_sub(MOST_FIELDS / 3 * 2).max(fields.len().min(MOST_FIELDS / 3)),
            )
            .count();
        let field = |(column, FieldDifference { path, count, only_in, example }): (&ColumnReport, &FieldDifference)| {
            let how = only_in.as_ref().map_or("differs".into(), |side| format!("is only in the {side}"));
            format!("{} {how} in {}; {}", name(path, 60), counted(*count, "row"), example_line(example, column))
        };
        let more = (hidden > 0).then(|| format!("and {}; --json lists them", counted(hidden as u64, "more field")));
        let size = |column: &&ColumnReport| {
            let (largest, total) = column.largest_difference.as_ref().zip(column.total_difference.as_ref())?;
            let sign = if total.starts_with('-') || total == "0" { "" } else { "+" };
            Some(format!(
                "{} differs by up to {}, and by {sign}{} in total",
                name(&column.name, 40),
                shortened(largest, 30),
                shortened(total, 30)
            ))
        };
        fields.into_iter().map(field).chain(more).chain(columns.iter().filter_map(size).take(MOST_SIZES)).collect()
    }

    pub(super) fn acceptance(&self) -> Vec<String> {
        let stale = self.accepted.map_or(0, |accepted| accepted.stale);
        let lines = [
            (
                if self.unaccepted_keys.is_empty() { 0 } else { self.unaccepted() },
                "difference",
                "not accepted",
                &self.unaccepted_keys,
            ),
            (stale, "stale row", "in the file of --accept", &self.stale_keys),
        ];
        let line = |(count, noun, what, keys): (u64, &str, &str, &Vec<_>)| {
            format!(
                "{} {what}{}{}",
                counted(count, noun),
                if keys.is_empty() { "" } else { ": " },
                some_keys(keys, count)
            )
        };
        lines.into_iter().filter(|own| own.0 > 0).map(line).collect()
    }

    pub(super) fn disorder(&self) -> Option<String> {
        let Misplaced { row, columns, values } = self.first_out_of_order.as_ref()?;
        let ([source, target], columns) = (values.both().map(|own| key_text(own)), name(&columns.join(", "), 60));
        Some(format!("first out of order: row {}, with {columns} {source} -> {target}", grouped(*row)))
    }

    /// Sentences on everything but the differing cells and the changed types.
    pub(super) fn findings(&self) -> Vec<String> {
        let changed = self.changed_count.filter(|_| !self.changed_keys.is_empty());
        let changed =
            changed.map(|count| format!("{} changed: {}", counted(count, "key"), some_keys(&self.changed_keys, count)));
        let mut lines = [self.acceptance(), self.within_columns(), Vec::from_iter(changed), self.lone_keys()].concat();
        lines.extend(self.hints.iter().map(|hint| printable(hint)));
        lines.extend(self.disorder());
        for side in SIDES {
            let [all, conflicting] = [self.duplicate_count, self.conflicting_duplicate_count]
                .map(|count| count.map_or(0, |count| *count.both()[side]));
            let split = format!(
                "{} with identical rows, {} conflicting",
                grouped(all.saturating_sub(conflicting)),
                grouped(conflicting)
            );
            let keys = some_keys(self.duplicated_keys.both()[side], all);
            let keys = if keys.is_empty() { keys } else { format!(" ({keys})") };
            lines.extend(
                (all > 0).then(|| format!("{} duplicated in {}{keys}: {split}", counted(all, "key"), SIDE_NAMES[side])),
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
        if let Some(found) = &self.found_key {
            let flag = name(&shell_word(&column_list(&found.columns)), 100);
            lines.push(format!("no key was given, so this one was found; add --key {flag} to always use it"));
        } else if self.test_status == Status::Failed && !self.likely_keys.is_empty() {
            let flags: Vec<_> = self
                .likely_keys
                .iter()
                .map(|key| format!("--key {}", name(&shell_word(&column_list(key)), 60)))
                .collect();
            lines.push(format!("to see which cells changed, try {}", flags.join(" or ")));
        }
        lines
    }
}

impl SideReport {
    /// Its path in about `most` characters, and which of the tables there it is.
    pub(super) fn place(&self, most: usize) -> String {
        let choices =
            [("dbtable", "table"), ("query", "query"), ("sheet", "sheet"), ("entry", "entry"), ("asOf", "as of")];
        let chosen = choices
            .iter()
            .filter_map(|(option, noun)| Some(format!(", {noun} {}", name(self.options.get(*option)?, 60))));
        name(&self.path, most) + &chosen.collect::<String>()
    }

    /// Such as `parquet, 2 files, 1,024 bytes`.
    pub(super) fn storage(&self) -> String {
        let parts = [
            self.format.clone(),
            self.files.map(|files| counted(files, "file")),
            self.bytes.map(|bytes| counted(bytes, "byte")),
        ];
        name(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "), 100)
    }
}

impl ColumnReport {
    /// The two values of an example, each in three parts of which the second differs.
    pub(super) fn contrast(&self, example: &Example, most: usize) -> [[String; 3]; 2] {
        example.contrast(self.types.both().map(|name| Form::of_type(name)), most)
    }
}

/// As many of the `keys` as fit in half a line. There are `count` in all.
fn some_keys(keys: &[Vec<Option<String>>], count: u64) -> String {
    let mut keys: Vec<String> = keys.iter().map(|key| key_text(key)).collect();
    while keys.len() > 1 && keys.iter().map(|key| key.chars().count() + 2).sum::<usize>() > 60 {
        keys.pop();
    }
    let such_as = if (1..count).contains(&(keys.len() as u64)) { "such as " } else { "" };
    format!("{such_as}{}", keys.join(", "))
}

pub(super) fn key_text(key: &[Option<String>]) -> String {
    let is_plain = |text: &str| {
        !text.is_empty()
            && text != "NULL"
            && is_nfc(text)
            && text.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c))
    };
    let part = |part: &Option<String>| match part {
        None => "NULL".into(),
        Some(text) if is_plain(text) || text == "…" => shortened(text, 36),
        Some(text) => literal(&shortened(text, 36)),
    };
    let parts = shortened(&key.iter().map(part).collect::<Vec<_>>().join(", "), 90);
    if key.len() == 1 { parts } else { format!("({parts})") }
}

fn place(location: Option<&Location>, range: Option<&ValueRange>) -> Option<String> {
    let value = location.map(|Location { column, value }| {
        let value = value.as_ref().map_or("is NULL".into(), |value| format!("= {}", literal(&shortened(value, 40))));
        format!("{} {value}", name(column, 40))
    });
    let range = range.map(|range| {
        let about = if range.is_approximate { "about " } else { "" };
        format!("{} is {about}{} to {}", name(&range.column, 40), name(&range.from, 40), name(&range.to, 40))
    });
    let parts: Vec<_> = [value, range].into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("where {}", parts.join(" and ")))
}

/// What there is to say beyond the kind.
pub(super) fn particulars(cause: &Cause) -> Option<String> {
    let directions = cause
        .by_side
        .filter(|nulls| nulls.source > 0 && nulls.target > 0)
        .map(|nulls| format!("{} NULL in the source, {} in the target", grouped(nulls.source), grouped(nulls.target)));
    let parts = [directions.or(cause.detail.clone()), place(cause.location.as_ref(), cause.where_range.as_ref())];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}
