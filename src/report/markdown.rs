//! The summary as Markdown, for a comment on a pull request.

use std::fmt::Write;

use super::exceptions;
use super::model::{DatasetReport, Report, Status};
use super::phrases::{name, particulars};
use super::summary::example_line;
use crate::plan::{SIDE_NAMES, SIDES};
use crate::wording::{counted, grouped, listed, printable, shortened};

/// GitHub takes 65,536 characters. The rest is for the closing lines, and for whatever the user puts around it.
const MOST_BYTES: usize = 60_000;
const MOST_CAUSES: usize = 20;
const MOST_ITEMS: usize = 20;

impl Report {
    /// The summary as Markdown that fits a GitHub comment.
    pub fn markdown(&self) -> String {
        self.for_people().render_markdown()
    }

    fn render_markdown(&self) -> String {
        let headline = self.lone_dataset().map_or_else(|| self.headline(), |dataset| dataset.headline(600));
        let mut text = format!("## {}: {}\n\n{}\n", self.test_status, inert(&self.title()), inert(&headline));
        let (datasets, mut left_out) = (self.worst_first(), 0);
        if self.lone_dataset().is_none() {
            text += "\n| result | table | source rows | target rows | |\n|---|---|--:|--:|---|\n";
            let line = |dataset: &&DatasetReport| {
                let [source, target] =
                    dataset.count.map(|count| count.both().map(|&rows| grouped(rows))).unwrap_or_default();
                row([
                    dataset.test_status.to_string(),
                    name(&dataset.dataset_name, 60),
                    source,
                    target,
                    dataset.headline(200),
                ])
            };
            left_out += push_fitting(datasets.iter().map(line), MOST_BYTES / 2, &mut text);
        }
        let mut lines = list("Exceptions", &exceptions::in_full(&self.exceptions));
        let shared = self.notes_by_text().into_iter().filter(|_| self.lone_dataset().is_none());
        let shared: Vec<_> = shared.map(|(note, names)| format!("{}: {note}", listed(&names, 3))).collect();
        lines.extend(list("Notes", &[&self.notes[..], &shared].concat()));
        for dataset in datasets.into_iter().filter(|dataset| dataset.error.is_none()) {
            match self.lone_dataset() {
                Some(_) => {}
                None if dataset.test_status == Status::Passed => continue,
                None => {
                    lines.push(format!("\n### {}: {}\n", dataset.test_status, inert(&name(&dataset.dataset_name, 80))))
                }
            }
            lines.extend(details(dataset));
        }
        lines.extend(self.lone_dataset().map_or(Vec::new(), |dataset| list("Notes", &dataset.notes)));
        left_out += push_fitting(lines.into_iter(), MOST_BYTES, &mut text);
        let cut = if left_out > 0 { "Some of the result does not fit here; the JSON has all of it. " } else { "" };
        text + &format!("\n{cut}{}\n", self.provenance())
    }
}

/// Appends lines for as long as the text stays within `most` bytes, and returns how many are left.
fn push_fitting(mut lines: impl ExactSizeIterator<Item = String>, most: usize, text: &mut String) -> usize {
    match lines.find(|line| (text.len() + line.len() <= most).then(|| text.push_str(line)).is_none()) {
        Some(_) => lines.len() + 1,
        None => 0,
    }
}

fn details(dataset: &DatasetReport) -> Vec<String> {
    let mut lines = vec!["\n| | rows | path | |\n|---|--:|---|---|\n".to_string()];
    lines.extend(SIDES.map(|side| {
        let (own, rows) = (dataset.sides.both()[side], dataset.count.map_or(0, |count| *count.both()[side]));
        row([SIDE_NAMES[side].into(), grouped(rows), own.place(200), own.storage()])
    }));
    let causes = dataset.most_urgent_first();
    if !causes.is_empty() {
        lines.push("\n| column | cells | cause | example |\n|---|--:|---|---|\n".into());
    }
    lines.extend(causes.iter().take(MOST_CAUSES).map(|(column, cause)| {
        let kind = cause.kind.words();
        let why = particulars(cause).map_or(kind.into(), |more| format!("{kind}: {}", shortened(&more, 200)));
        let example = cause.examples.first().map(|example| example_line(example, column)).unwrap_or_default();
        row([name(&column.name, 60), grouped(cause.count), why, example])
    }));
    lines.extend(more(causes.len(), MOST_CAUSES, "more cause"));
    lines.extend(list("Findings", &[dataset.findings(), dataset.changed_types(MOST_ITEMS / 2)].concat()));
    lines.extend(list("To forgive the harmless differences", &dataset.suggested_flags));
    lines.extend(list("Rules and reading options in force", &dataset.settings()));
    lines
}

fn row<const N: usize>(cells: [String; N]) -> String {
    format!("| {} |\n", cells.map(|cell| inert(&cell)).join(" | "))
}

fn list(title: &str, items: &[String]) -> Vec<String> {
    let title = (!items.is_empty()).then(|| format!("\n**{title}**\n\n"));
    let lines = items.iter().take(MOST_ITEMS).map(|item| format!("- {}\n", inert(&shortened(item.trim(), 300))));
    title.into_iter().chain(lines).chain(more(items.len(), MOST_ITEMS, "other")).collect()
}

fn more(count: usize, shown: usize, noun: &str) -> Option<String> {
    (count > shown).then(|| format!("\nand {}\n", counted((count - shown) as u64, noun)))
}

/// Text that shows as itself on one line, and that GitHub turns into no link, mention or emoji.
fn inert(text: &str) -> String {
    /// It shows as nothing, and parts the characters that GitHub looks for.
    const WORD_JOINER: &str = "&#8288;";
    let (text, mut out) = (printable(text), String::new());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let (follows_word, starts_word) =
            (before.ends_with(char::is_alphanumeric), after.starts_with(char::is_alphanumeric));
        match c {
            '<' => out += "&lt;",
            '&' => out += "&amp;",
            '>' if before.ends_with('-') => out.push(c),
            '_' if follows_word && starts_word => out.push(c),
            '>' | '_' | '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' | '#' => _ = write!(out, "&#{};", u32::from(c)),
            _ => out.push(c),
        }
        let starts_link = match c {
            '@' | '#' => true,
            ':' => after.starts_with(['/', '+']) || after.starts_with(char::is_alphabetic),
            '.' => before.get(at.saturating_sub(3)..).is_some_and(|end| end.eq_ignore_ascii_case("www")),
            _ => false,
        };
        if starts_link {
            out.insert_str(if c == '.' { out.len() - 1 } else { out.len() }, WORD_JOINER);
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn markup_links_and_mentions_are_defused_and_plain_text_is_kept() {
        assert_eq!(inert("order_id: 1.5 -> 'a b' at 10:30"), "order_id: 1.5 -> 'a b' at 10:30");
        assert_eq!(inert("<b>_a_|`\n"), "&lt;b&#62;&#95;a&#95;&#124;&#96;&#92;n");
        assert_eq!(inert("@ann #1 :x: a://b www.c"), "@&#8288;ann &#35;&#8288;1 :&#8288;x: a:&#8288;//b www&#8288;.c");
    }
}
