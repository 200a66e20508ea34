//! The result of a run. It serializes to what `--json` prints.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use super::stats::{Start, Stats};
use crate::exception::{Exception, ExceptionKind, Remarks};
pub use crate::explain::Sides;
use crate::explain::{Cause, FieldDifference, Listing, Misplaced, Rename, UnpairedRows};
use crate::plan::SIDE_NAMES;
use crate::rules::Criteria;

/// The verdict on a dataset or a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Status {
    /// Every key is matched, none is duplicated, and no column is on one side only, or as the [`Criteria`] say.
    Passed,
    /// The tables differ.
    Failed,
    /// A dataset could not be compared.
    #[default]
    Error,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["PASSED", "FAILED", "ERROR"][*self as usize])
    }
}

/// The result of a comparison or a job.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
#[must_use = "a comparison that finds differences is not an error; look at `passed`"]
pub struct Report {
    format_version: u32,
    /// The version of rowdiff that made it.
    pub version: String,
    /// The job's name. A single comparison has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_name: Option<String>,
    /// The worst of the datasets' verdicts. It is not PASSED if a table is on one side only.
    pub test_status: Status,
    /// It passed, and some dataset did so only by its limit.
    pub within_limit: bool,
    /// In the job's order.
    pub datasets: Vec<DatasetReport>,
    /// The tables that have no partner, where the sides are [sets of tables](crate::Comparison::tables).
    pub tables_only_in: Sides<Vec<String>>,
    /// Those of the job as a whole, and then those of each dataset.
    pub exceptions: Vec<Exception>,
    /// Advice on the job as a whole.
    pub notes: Vec<String>,
    /// What the run cost.
    pub stats: Stats,
    /// Whether its web page has been written.
    #[serde(skip)]
    pub(super) has_page: bool,
}

impl Report {
    pub(crate) fn new(
        job_name: Option<String>,
        mut datasets: Vec<DatasetReport>,
        remarks: Remarks,
        stats: Stats,
    ) -> Self {
        // Two exports that failed are alike too. So a table may be empty only among others that are not.
        if datasets.iter().all(|dataset| dataset.count.is_none() || dataset.has_no_rows()) {
            let unasked = datasets.iter_mut().filter(|own| own.has_no_rows() && own.criteria.min_rows.is_none());
            unasked.for_each(|dataset| dataset.test_status = Status::Failed);
        }
        let of_dataset = |dataset: &DatasetReport| {
            let named = |own: &Exception| job_name.iter().fold(own.clone(), |own, _| own.within(&dataset.dataset_name));
            dataset.exceptions.iter().map(named).collect::<Vec<_>>()
        };
        let exceptions = remarks.exceptions().chain(datasets.iter().flat_map(of_dataset)).collect();
        let worst = datasets.iter().map(|dataset| dataset.test_status).max_by_key(|&status| status as u8);
        let within_limit = worst == Some(Status::Passed) && datasets.iter().any(|dataset| dataset.within_limit);
        Self {
            format_version: 1,
            version: env!("CARGO_PKG_VERSION").into(),
            job_name,
            test_status: worst.unwrap_or_default(),
            within_limit,
            datasets,
            tables_only_in: Sides::default(),
            exceptions,
            notes: remarks.advice,
            stats,
            has_page: false,
        }
    }

    /// That of a run which has no result.
    pub(crate) fn of_error(name: &str, error: &str) -> Self {
        let dataset =
            DatasetReport { dataset_name: name.into(), error: Some(error.into()), ..DatasetReport::default() };
        let stats = Stats { started_at: Start::now().to_string(), ..Stats::default() };
        Self::new(None, vec![dataset], Remarks::default(), stats)
    }

    pub(crate) fn with_unpaired_tables(mut self, tables_only_in: Sides<Vec<String>>) -> Self {
        if tables_only_in != Sides::default() && (self.passed() || self.datasets.is_empty()) {
            (self.test_status, self.within_limit) = (Status::Failed, false);
        }
        Self { tables_only_in, ..self }
    }

    /// The report as every output but the JSON shows it: by the keys that were found, and with a failed dataset for each
    /// table that has no partner.
    pub(super) fn for_people(&self) -> Cow<'_, Self> {
        let mut report = Cow::Borrowed(self);
        for (index, own) in self.datasets.iter().enumerate() {
            if let Some(keyed) = own.by_found_key.as_deref().cloned() {
                let DatasetReport {
                    test_status, found_key, exceptions, notes, out_of_order, first_out_of_order, ..
                } = own.clone();
                let criteria = Criteria { max_different: None, ..keyed.criteria };
                report.to_mut().datasets[index] = DatasetReport {
                    test_status,
                    within_limit: false,
                    found_key,
                    exceptions,
                    notes,
                    out_of_order,
                    first_out_of_order,
                    criteria,
                    ..keyed
                };
            }
        }
        for (side, names) in SIDE_NAMES.iter().zip(self.tables_only_in.both()) {
            for name in names {
                report.to_mut().datasets.push(DatasetReport {
                    dataset_name: name.clone(),
                    test_status: Status::Failed,
                    error: Some(format!("the table is only in the {side}")),
                    ..DatasetReport::default()
                });
            }
        }
        report
    }

    /// Whether every dataset passed, and no table is on one side only.
    pub fn passed(&self) -> bool {
        self.test_status == Status::Passed
    }
}

/// The result for one pair of tables. The counts are `None` if its status is [`Status::Error`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct DatasetReport {
    /// Its name in the job.
    pub dataset_name: String,
    /// The verdict.
    pub test_status: Status,
    /// Some keys differ, and it passed only by [`Rules::max_different`](crate::Rules::max_different).
    pub within_limit: bool,
    /// Why it could not be compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The paths, as they were given.
    pub inputs: Sides<String>,
    /// What each side was, and how it was read.
    pub sides: Sides<SideReport>,
    /// The key columns, in the source's spelling.
    pub keys: Vec<String>,
    /// Rows.
    pub count: Option<Sides<u64>>,
    /// Keys whose rows pair off with no difference. Without a key, such rows.
    pub matched_count: Option<u64>,
    /// The other keys that both sides have.
    pub changed_count: Option<u64>,
    /// A few of those, part by part, where a side is a fingerprint and so no cause has examples.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_keys: Vec<Vec<Option<String>>>,
    /// Keys that a side has more than once.
    pub duplicate_count: Option<Sides<u64>>,
    /// The duplicated keys whose rows are not all alike.
    pub conflicting_duplicate_count: Option<Sides<u64>>,
    /// A few of the duplicated keys, part by part. `None` is NULL.
    pub duplicated_keys: Sides<Vec<Vec<Option<String>>>>,
    /// Rows that did not parse, and that the option `mode` let it drop, pad or cut.
    pub malformed_rows: Sides<u64>,
    /// Keys that are absent **from** a side. Without a key, such rows.
    pub missing_rows: Option<Sides<u64>>,
    /// Under [`Rules::ordered`](crate::Rules::ordered), the positions at which the sides differ, of those that both have.
    pub out_of_order: Option<u64>,
    /// The first of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_out_of_order: Option<Misplaced>,
    /// What became of the file of [`Rules::accept`](crate::Rules::accept). The other counts include what it accepts.
    pub accepted: Option<Accepted>,
    /// A few of the keys whose differences are not accepted, if others are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unaccepted_keys: Vec<Vec<Option<String>>>,
    /// A few of the keys of the stale entries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stale_keys: Vec<Vec<Option<String>>>,
    /// What is known of the rows that **only** a side has.
    pub rows_only_in: Sides<UnpairedRows>,
    /// Every compared column that is not a key.
    pub columns: Vec<ColumnReport>,
    /// The columns that have no partner.
    pub columns_only_in: Sides<Vec<String>>,
    /// Those of them that look renamed.
    pub likely_renames: Vec<Rename>,
    /// The paired columns whose type changed, keys too. It is empty unless both sides are typed.
    pub type_changes: Vec<TypeChange>,
    /// If no key was given, sets of columns that look like one.
    pub likely_keys: Vec<Vec<String>>,
    /// If no key was given and whole rows differ, the key that the summary and the changed rows go by.
    pub found_key: Option<FoundKey>,
    /// The comparison by that key.
    #[serde(default, skip_serializing)]
    pub(crate) by_found_key: Option<Box<DatasetReport>>,
    /// The rows that differ. `None` if they could not be shown.
    #[serde(default, skip_serializing)]
    pub(crate) listing: Option<Listing>,
    /// Remarks on one-sided keys that would pair under a rule.
    pub hints: Vec<String>,
    /// The rules in force, as command-line flags.
    pub rules: Vec<String>,
    /// Those of them that bear on the verdict alone.
    pub criteria: Criteria,
    /// Flags that would pair the renamed columns and forgive the forgivable causes.
    pub suggested_flags: Vec<String>,
    /// Whatever was left out, forgiven or ambiguous. If it passed and has none, every cell was compared and is equal.
    pub exceptions: Vec<Exception>,
    /// Advice. The verdict holds without it.
    pub notes: Vec<String>,
}

impl DatasetReport {
    pub(crate) fn add(&mut self, mut remarks: Remarks) {
        remarks.extend(std::mem::take(&mut self.exceptions));
        self.exceptions = remarks.exceptions().collect();
        self.notes.extend(remarks.advice);
    }

    /// Gives the verdict that the counts and the criteria call for, and the exceptions that the counts show.
    pub(crate) fn judge(&mut self) {
        let malformed = SIDE_NAMES.iter().zip(self.malformed_rows.both());
        let mut remarks: Remarks =
            malformed.map(|(side, &rows)| Exception::malformed_rows(rows).within(side)).collect();
        remarks.except(Exception::new(
            ExceptionKind::Empty,
            self.has_no_rows().into(),
            "table",
            "neither side has a row",
        ));
        self.add(remarks);
        let passed = self.criteria.allows(self.unaccepted(), self.all_keys())
            && (self.duplicated() == 0 || self.criteria.allow_duplicates)
            && self.columns_only_in.both().iter().all(|names| names.is_empty())
            && self.short_of_rows() == [false; 2]
            && self.out_of_order.unwrap_or(0) == 0
            && (self.type_changes.is_empty() || !self.criteria.check_types);
        self.test_status = if passed { Status::Passed } else { Status::Failed };
        self.within_limit = passed && self.unaccepted() > 0;
    }

    /// About the memory that it takes. Every value has an allocation or a place in one, so this goes by its JSON.
    pub(crate) fn memory(&self) -> usize {
        let json = serde_json::to_vec(self).unwrap_or_default();
        let names = self.listing.iter().flat_map(|listing| &listing.columns).map(|name| 32 + name.len()).sum::<usize>();
        json.len()
            + 48 * memchr::memchr3_iter(b',', b'[', b'{', &json).count()
            + names
            + self.by_found_key.as_ref().map_or(0, |own| own.memory())
    }

    pub(crate) fn has_no_rows(&self) -> bool {
        self.count == Some(Sides::default())
    }

    /// The keys that are changed or on one side only.
    pub(crate) fn different(&self) -> u64 {
        self.changed_count.unwrap_or(0) + self.only_in().iter().sum::<u64>()
    }

    pub(crate) fn unaccepted(&self) -> u64 {
        self.different().saturating_sub(self.accepted.map_or(0, |accepted| accepted.count))
    }

    pub(crate) fn all_keys(&self) -> u64 {
        self.matched_count.unwrap_or(0) + self.different()
    }

    /// The duplicated keys of the side that has more of them.
    pub(crate) fn duplicated(&self) -> u64 {
        self.duplicate_count.map_or(0, |count| count.source.max(count.target))
    }

    /// Whether each side has fewer rows than the criteria ask for.
    pub(crate) fn short_of_rows(&self) -> [bool; 2] {
        self.count.unwrap_or_default().both().map(|&rows| rows < self.criteria.min_rows.unwrap_or(0))
    }

    /// The keys that only each side has.
    pub(crate) fn only_in(&self) -> [u64; 2] {
        self.missing_rows.map_or([0; 2], |missing| [missing.target, missing.source])
    }

    /// The columns that differ, worst first.
    pub(crate) fn differing(&self) -> Vec<&ColumnReport> {
        let mut columns: Vec<_> = self.columns.iter().filter(|column| column.unmatched_rows_count > 0).collect();
        columns.sort_by_key(|column| std::cmp::Reverse(column.unmatched_rows_count));
        columns
    }
}

/// A key that is unique on both sides and pairs most rows, with the counts that it gives.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct FoundKey {
    /// In the source's spelling.
    pub columns: Vec<String>,
    /// Keys whose rows have no difference.
    pub matched_count: u64,
    /// The other keys that both sides have.
    pub changed_count: u64,
    /// Keys that are absent **from** a side.
    pub missing_rows: Sides<u64>,
}

/// How a file of accepted differences fits those that were found.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Accepted {
    /// The keys whose differences it lists. Without a key, such rows.
    pub count: u64,
    /// Its entries that fit no difference.
    pub stale: u64,
}

/// What one side was, and how it was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct SideReport {
    /// As it was given.
    pub path: String,
    /// The format of its files.
    pub format: Option<String>,
    /// The files that were read. `None` for a stream, and on Spark.
    pub files: Option<u64>,
    /// The size of those files.
    pub bytes: Option<u64>,
    /// The reading options that were given.
    pub options: BTreeMap<String, String>,
    /// The condition that its rows were kept by. If that names a masked column, it lacks its values.
    pub filter: Option<String>,
    /// Each of those files, if checksums were asked for.
    pub checksums: Vec<Checksum>,
}

/// The checksum of one input file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct Checksum {
    /// Under a mask, it lacks the values of `k=v` folders.
    pub path: String,
    /// The file's size.
    pub bytes: u64,
    /// In hex, as `b3sum` prints it.
    pub blake3: String,
}

/// The result for one pair of columns.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnReport {
    /// In the source's spelling.
    pub name: String,
    /// False if a side is a fingerprint without cells. The count of the cells that differ is then 0 here, and NULL in
    /// the outputs.
    pub is_counted: bool,
    /// The cells that differ.
    pub unmatched_rows_count: u64,
    /// The cells that are equal only under a tolerance.
    pub tolerated_count: u64,
    /// The types as they were read, for people.
    pub types: Sides<String>,
    /// Largest first. They add up to `unmatched_rows_count`.
    pub causes: Vec<Cause>,
    /// The largest gap between two numbers that differ, exactly. `None` if there are none, and under a mask.
    pub largest_difference: Option<String>,
    /// The sum of those numbers in the target, less that in the source.
    pub total_difference: Option<String>,
    /// The fields that differ within nested values, commonest first.
    pub fields: Vec<FieldDifference>,
}

#[derive(Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
struct ColumnJson {
    name: String,
    unmatched_rows_count: Option<u64>,
    tolerated_count: u64,
    types: Sides<String>,
    causes: Vec<Cause>,
    largest_difference: Option<String>,
    total_difference: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fields: Vec<FieldDifference>,
}

impl Serialize for ColumnReport {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            name,
            is_counted,
            unmatched_rows_count: count,
            tolerated_count,
            types,
            causes,
            largest_difference,
            total_difference,
            fields,
        } = self.clone();
        let unmatched_rows_count = is_counted.then_some(count);
        ColumnJson {
            name,
            unmatched_rows_count,
            tolerated_count,
            types,
            causes,
            largest_difference,
            total_difference,
            fields,
        }
        .serialize(serializer)
    }
}

#[cfg(feature = "python")]
impl<'de> serde::Deserialize<'de> for ColumnReport {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ColumnJson {
            name,
            unmatched_rows_count: count,
            tolerated_count,
            types,
            causes,
            largest_difference,
            total_difference,
            fields,
        } = ColumnJson::deserialize(deserializer)?;
        let (is_counted, unmatched_rows_count) = (count.is_some(), count.unwrap_or(0));
        Ok(Self {
            name,
            is_counted,
            unmatched_rows_count,
            tolerated_count,
            types,
            causes,
            largest_difference,
            total_difference,
            fields,
        })
    }
}

/// A column whose type differs between the sides.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(serde::Deserialize))]
#[non_exhaustive]
pub struct TypeChange {
    /// In the source's spelling.
    pub column: String,
    /// Its type in the source.
    pub source: String,
    /// Its type in the target.
    pub target: String,
}
