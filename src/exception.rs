//! What keeps PASSED from meaning that every cell of both sides was compared and found equal.
//!
//! Code that leaves anything out, or lets a cell match in a second way, returns an error or records an [`Exception`].
//! The verdict's line names them. A note is only advice: the verdict must be true for someone who never reads it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::wording::counted;

/// The way in which a comparison fell short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExceptionKind {
    /// Cells that only a tolerance or another rule made equal.
    Forgiven,
    /// Cells that could be either of two values.
    Ambiguous,
    /// Lines that were not read as rows, and rows that a lenient mode dropped or padded.
    SkippedLines,
    /// Tables, files, columns or rows that were not compared.
    LeftOut,
    /// Neither side has a row.
    Empty,
    /// Both sides name one table.
    SameTable,
    /// Differences that [`Rules::accept`](crate::Rules::accept) lists.
    Accepted,
    /// Keys that differed, and agreed under [`Rules::recheck`](crate::Rules::recheck).
    InFlight,
}

/// Something that was left out, forgiven or ambiguous. It does not fail a comparison, but every summary names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use = "the verdict must hear of it"]
pub struct Exception {
    /// Its class.
    pub kind: ExceptionKind,
    /// How many there are of its subject. `None` if the engine never sees the cases, as under `--trim`.
    pub count: Option<u64>,
    /// What it is of, such as `cell`, `column` or `white space`.
    pub subject: String,
    /// Where, and why.
    pub detail: String,
}

const MALFORMED_ROW: &str = "malformed row";

impl Exception {
    pub(crate) fn new(kind: ExceptionKind, count: u64, noun: &str, detail: impl Into<String>) -> Self {
        Self { kind, count: Some(count), subject: noun.into(), detail: detail.into() }
    }

    pub(crate) fn uncounted(kind: ExceptionKind, subject: &str, detail: impl Into<String>) -> Self {
        Self { kind, count: None, subject: subject.into(), detail: detail.into() }
    }

    pub(crate) fn left_out(count: usize, noun: &str, detail: impl Into<String>) -> Self {
        Self::new(ExceptionKind::LeftOut, count as u64, noun, detail)
    }

    pub(crate) fn skipped_lines(count: u64, detail: impl Into<String>) -> Self {
        Self::new(ExceptionKind::SkippedLines, count, "line", detail)
    }

    pub(crate) fn malformed_rows(count: u64) -> Self {
        Self::new(ExceptionKind::SkippedLines, count, MALFORMED_ROW, "as the option mode asks")
    }

    pub(crate) fn same_table() -> Self {
        Self::uncounted(ExceptionKind::SameTable, "table", "the source and the target name one table")
    }

    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        self.detail = format!("{place}: {}", self.detail);
        self
    }

    /// Such as `1,000 cells forgiven`.
    pub(crate) fn phrase(&self) -> String {
        let fate = match self.kind {
            ExceptionKind::Forgiven => "forgiven",
            ExceptionKind::Ambiguous => "ambiguous",
            ExceptionKind::SkippedLines if self.subject == MALFORMED_ROW => "dropped or padded",
            ExceptionKind::SkippedLines => "skipped",
            ExceptionKind::LeftOut => "left out",
            ExceptionKind::Empty => "empty",
            ExceptionKind::Accepted => "accepted",
            ExceptionKind::InFlight => "in flight",
            ExceptionKind::SameTable => "compared with itself",
        };
        format!("{} {fate}", self.count.map_or(self.subject.clone(), |count| counted(count, &self.subject)))
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.phrase(), self.detail)
    }
}

/// What opening, planning or reading has to tell beside the rows.
#[derive(Clone, Debug, Default)]
#[must_use = "the verdict must hear of its exceptions"]
pub(crate) struct Remarks {
    /// The counts by kind, subject and detail, so that thousands of files with one exception take one entry.
    exceptions: BTreeMap<(ExceptionKind, String, String), Option<u64>>,
    pub advice: Vec<String>,
}

impl Remarks {
    /// Records an exception, unless its count is 0.
    pub fn except(&mut self, Exception { kind, count, subject, detail }: Exception) {
        if count != Some(0) {
            let total = self.exceptions.entry((kind, subject, detail)).or_insert(Some(0));
            *total = total.zip(count).map(|(total, count)| total.saturating_add(count));
        }
    }

    pub fn advise(&mut self, note: impl Into<String>) {
        self.advice.push(note.into());
    }

    pub fn add(&mut self, other: Self) {
        self.extend(other.exceptions());
        self.advice.extend(other.advice);
    }

    /// The same remarks, each with the place that it is about.
    pub fn within(&self, place: &str) -> Self {
        let advice = self.advice.iter().map(|note| format!("{place}: {note}")).collect();
        Self { advice, ..self.exceptions().map(|exception| exception.within(place)).collect() }
    }

    /// In the order of their kinds.
    pub fn exceptions(&self) -> impl Iterator<Item = Exception> {
        self.exceptions.clone().into_iter().map(|((kind, subject, detail), count)| Exception {
            kind,
            count,
            subject,
            detail,
        })
    }

    /// Everything as sentences, for a command that gives no verdict.
    pub fn into_notes(self) -> Vec<String> {
        let exceptions: Vec<_> = self.exceptions().map(|exception| exception.to_string()).collect();
        [exceptions, self.advice].concat()
    }
}

impl Extend<Exception> for Remarks {
    fn extend<I: IntoIterator<Item = Exception>>(&mut self, exceptions: I) {
        exceptions.into_iter().for_each(|exception| self.except(exception));
    }
}

impl FromIterator<Exception> for Remarks {
    fn from_iter<I: IntoIterator<Item = Exception>>(exceptions: I) -> Self {
        let mut remarks = Self::default();
        remarks.extend(exceptions);
        remarks
    }
}
