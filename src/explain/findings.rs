//! What an explanation consists of.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;

/// One of something for each of the two tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Sides<T> {
    /// The source's.
    pub source: T,
    /// The target's.
    pub target: T,
}

impl<T> Sides<T> {
    pub(crate) fn of([source, target]: [T; 2]) -> Self {
        Self { source, target }
    }

    pub(crate) fn both(&self) -> [&T; 2] {
        [&self.source, &self.target]
    }
}

/// Why two cells differ. Each cell gets the first kind that fits, in this order, except that
/// [`DateShift`](Self::DateShift) and [`Affix`](Self::Affix) come before [`Truncated`](Self::Truncated).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CauseKind {
    /// NULL and the empty string.
    NullVsEmpty,
    /// NULL and anything else.
    NullVsValue,
    /// Equal once trimmed.
    Whitespace,
    /// Equal but for letter case.
    LetterCase,
    /// The same digits, padded and not.
    LeadingZeros,
    /// The same value, such as a number, a date or a JSON document, written another way.
    Spelling,
    /// The same text in another Unicode form, or garbled by a wrong encoding.
    Encoding,
    /// Apart by no more than 1e-12 of their size, and not both whole numbers.
    FloatNoise,
    /// The same instant, cut or rounded to a coarser unit, a second at most.
    TimePrecision,
    /// Apart by a time zone's offset that recurs in the column, perhaps also cut.
    TimeShift,
    /// One is the other rounded or cut to fewer decimals, as recurs in the column.
    Rounded,
    /// Apart by a factor of -1 or a power of ten.
    Scaled,
    /// One is the start of the other, cut at a length that recurs.
    Truncated,
    /// A pair of an old and a new value that recurs.
    ValueMapping,
    /// None of these.
    Other,
    /// Apart by a whole number of days that recurs in the column.
    DateShift,
    /// The same prefix or suffix, added to or lost from values of varied lengths.
    Affix,
}

impl CauseKind {
    /// Whether the two values may well mean the same, so that a rule is suggested for them.
    pub fn is_forgivable(self) -> bool {
        use CauseKind::*;
        matches!(self, NullVsEmpty | Whitespace | LetterCase | Spelling | FloatNoise | TimePrecision | TimeShift)
    }

    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::NullVsEmpty => "NULL vs empty",
            Self::NullVsValue => "NULL vs value",
            Self::Whitespace => "whitespace",
            Self::LetterCase => "letter case",
            Self::LeadingZeros => "leading zeros",
            Self::Spelling => "spelling",
            Self::Encoding => "encoding",
            Self::FloatNoise => "float noise",
            Self::TimePrecision => "time precision",
            Self::TimeShift => "time shift",
            Self::Rounded => "rounded",
            Self::Scaled => "scaled",
            Self::Truncated => "truncated",
            Self::ValueMapping => "value mapping",
            Self::Other => "other",
            Self::DateShift => "date shift",
            Self::Affix => "affix",
        }
    }
}

/// Orders a dataset's causes, each a kind and a count, by how much they need to be shown. Returns their indices.
///
/// Real faults come before forgivable causes. The largest fault and those that are easiest to overlook lead: a kind
/// that few columns have, in few cells.
pub(crate) fn by_urgency(causes: &[(CauseKind, u64)]) -> Vec<usize> {
    let mut columns = HashMap::<CauseKind, usize>::new();
    causes.iter().for_each(|&(kind, _)| *columns.entry(kind).or_default() += 1);
    let mut order: Vec<usize> = (0..causes.len()).collect();
    order.sort_by_key(|&index| (causes[index].0.is_forgivable(), Reverse(causes[index].1), causes[index].0));
    let faults = order.partition_point(|&index| !causes[index].0.is_forgivable());
    order[faults.min(1)..faults].sort_by_key(|&index| (columns[&causes[index].0], causes[index].1));
    order[..faults.min(2)].reverse();
    order
}

/// The cells of one column that differ for one reason.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Cause {
    /// The reason.
    pub kind: CauseKind,
    /// The exact number of cells.
    pub count: u64,
    /// A phrase for people, such as `x100`.
    pub detail: Option<String>,
    /// A value that nearly all of these rows share, and that is much rarer in the table at large.
    #[serde(rename = "where")]
    pub location: Option<Location>,
    /// A range that nearly all of these rows lie in, and much less of the table at large.
    pub where_range: Option<ValueRange>,
    /// For [`CauseKind::NullVsEmpty`]: how many of the cells are NULL on each side.
    pub by_side: Option<Sides<u64>>,
    /// A few of the cells.
    pub examples: Vec<Example>,
}

impl Cause {
    pub(crate) fn unexplained(count: u64, why: &str) -> Self {
        let (location, where_range, by_side, examples) = Default::default();
        Self { kind: CauseKind::Other, count, detail: Some(why.into()), location, where_range, by_side, examples }
    }
}

/// A value of a column.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Location {
    /// The column's name.
    pub column: String,
    /// The value as text, or `None` for NULL.
    pub value: Option<String>,
}

/// A stretch of a number, date or time column, both ends included.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct ValueRange {
    /// The column's name.
    pub column: String,
    /// The least value, as text.
    pub from: String,
    /// The greatest value, as text.
    pub to: String,
    /// An end comes from a sample of the rows, so some may lie a little beyond it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_approximate: bool,
}

/// How an example's value is shown: in quotes, after `0x`, or bare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    Text,
    Binary,
    Bare,
}

impl Form {
    /// The form of most values in a column whose type has this name.
    pub fn of_type(name: &str) -> Self {
        match name {
            "string" | "text" | "json document" => Self::Text,
            "binary" => Self::Binary,
            _ => Self::Bare,
        }
    }
}

/// Two cells that differ, as text. A long one is cut down to the stretch around the first difference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Example {
    /// The row's key, part by part. `None` is NULL.
    pub key: Vec<Option<String>>,
    /// The source's value.
    pub source: Option<String>,
    /// The target's value.
    pub target: Option<String>,
    /// Absent if the columns' types imply them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) forms: Option<Sides<Form>>,
    /// What tells two values apart that are written alike.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) read_as: Option<Sides<String>>,
}

/// What is known of the rows that only one side has.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct UnpairedRows {
    /// A value that nearly all of them share, and that is much rarer in the table at large.
    #[serde(rename = "where")]
    pub location: Option<Location>,
    /// A range that nearly all of them lie in, and much less of the table at large.
    pub where_range: Option<ValueRange>,
    /// Their first key column's range, if they lie together in it.
    pub key_range: Option<KeyRange>,
    /// A few of their keys or, where there is no key, some cells of a few rows.
    pub examples: Vec<Vec<Option<String>>>,
}

/// A stretch of a key column, both ends included.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct KeyRange {
    /// The column's name.
    pub column: String,
    /// The least value.
    pub first: String,
    /// The greatest value.
    pub last: String,
}

/// Two one-sided columns that look like one column under two names.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Rename {
    /// The name in the source.
    pub source: String,
    /// The name in the target.
    pub target: String,
}

/// The first position at which the ordered columns differ.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Misplaced {
    /// Counted from 1.
    pub row: u64,
    /// The names of a few of those columns, among them the first that differs.
    pub columns: Vec<String>,
    /// Each side's values in them. `None` is NULL.
    pub values: Sides<Vec<Option<String>>>,
}

/// The cells of a nested column that differ in one of its fields.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct FieldDifference {
    /// Such as `parcel.weight`. It passes through lists.
    pub path: String,
    /// The exact number of cells.
    pub count: u64,
    /// `source` or `target`, if the other side lacks the field.
    pub only_in: Option<String>,
    /// The field's values in one of them.
    pub example: Example,
}
