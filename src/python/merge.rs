//! One dataset's result from its partitions' results. Each key is in one partition, so counts add up.

use std::cmp::Reverse;

use crate::exception::{Exception, ExceptionKind, Remarks};
use crate::explain::{Cause, UnpairedRows};
use crate::report::{ColumnReport, DatasetReport, Sides};

const MOST_EXAMPLES: usize = 5;

pub(super) fn failed(outline: DatasetReport, error: String) -> DatasetReport {
    let DatasetReport { dataset_name, inputs, sides, keys, rules, notes, .. } = outline;
    DatasetReport { dataset_name, inputs, sides, keys, rules, notes, error: Some(error), ..DatasetReport::default() }
}

/// Merges the results of the partitions. `outline` is the result for empty tables. No rule is suggested, since none was
/// tried on all the rows.
pub(super) fn merged(outline: DatasetReport, parts: &[DatasetReport]) -> DatasetReport {
    if let Some(error) = parts.iter().find_map(|part| part.error.clone()) {
        return failed(outline, error);
    }
    let all: Vec<&DatasetReport> = [&outline].into_iter().chain(parts).collect();
    let total = |count: fn(&DatasetReport) -> Option<u64>| all.iter().map(|part| count(part)).sum();
    let totals = |counts: fn(&DatasetReport) -> Option<Sides<u64>>| added(all.iter().map(|part| counts(part)));
    let remarks = |lines: fn(&DatasetReport) -> &Vec<String>| {
        let fullest = parts.iter().map(lines).max_by_key(|lines| lines.len()).into_iter().flatten();
        let own =
            fullest.filter(|line| !lines(&outline).contains(line)).map(|line| format!("in one partition: {line}"));
        lines(&outline).iter().cloned().chain(own).collect()
    };
    let column = |(index, blank): (usize, &ColumnReport)| {
        merged_column(blank, &parts.iter().filter_map(|part| part.columns.get(index)).collect::<Vec<_>>())
    };
    let largest = all.iter().max_by_key(|part| part.count.map(|count| count.source + count.target));
    // Every field is named, so that a new one has to be given its rule.
    let mut merged = DatasetReport {
        dataset_name: outline.dataset_name.clone(),
        test_status: Default::default(),
        within_limit: false,
        error: None,
        inputs: outline.inputs.clone(),
        sides: outline.sides.clone(),
        keys: outline.keys.clone(),
        count: totals(|part| part.count),
        matched_count: total(|part| part.matched_count),
        changed_count: total(|part| part.changed_count),
        duplicate_count: totals(|part| part.duplicate_count),
        conflicting_duplicate_count: totals(|part| part.conflicting_duplicate_count),
        changed_keys: a_few(all.iter().map(|part| &part.changed_keys)),
        duplicated_keys: by_side(|side| a_few(all.iter().map(|part| part.duplicated_keys.both()[side]))),
        malformed_rows: totals(|part| Some(part.malformed_rows)).unwrap_or_default(),
        missing_rows: totals(|part| part.missing_rows),
        rows_only_in: by_side(|side| unpaired(all.iter().map(|part| part.rows_only_in.both()[side]))),
        columns: outline.columns.iter().enumerate().map(column).collect(),
        columns_only_in: outline.columns_only_in.clone(),
        likely_renames: largest.map(|part| part.likely_renames.clone()).unwrap_or_default(),
        type_changes: outline.type_changes.clone(),
        likely_keys: Vec::new(),
        found_key: None,
        by_found_key: None,
        listing: None,
        accepted: None,
        unaccepted_keys: Vec::new(),
        stale_keys: Vec::new(),
        out_of_order: None,
        first_out_of_order: None,
        hints: remarks(|part| &part.hints),
        rules: outline.rules.clone(),
        criteria: outline.criteria.clone(),
        suggested_flags: outline.suggested_flags.clone(),
        exceptions: merged_exceptions(&outline, parts),
        notes: remarks(|part| &part.notes),
    };
    merged.judge();
    merged
}

/// Every partition repeats those of the plan, which the outline has. Those that are found in rows add up.
fn merged_exceptions(outline: &DatasetReport, parts: &[DatasetReport]) -> Vec<Exception> {
    let found = parts.iter().flat_map(|part| &part.exceptions).filter(|own| !outline.exceptions.contains(own));
    let all = outline.exceptions.iter().chain(found).filter(|own| own.kind != ExceptionKind::Empty);
    all.cloned().collect::<Remarks>().exceptions().collect()
}

fn merged_column(blank: &ColumnReport, shares: &[&ColumnReport]) -> ColumnReport {
    let mut found: Vec<&Cause> = shares.iter().flat_map(|share| &share.causes).collect();
    found.sort_by_key(|cause| (cause.kind, Reverse(cause.count)));
    let mut causes: Vec<Cause> = found.chunk_by(|a, b| a.kind == b.kind).map(merged_cause).collect();
    causes.sort_by_key(|cause| Reverse(cause.count));
    ColumnReport {
        unmatched_rows_count: shares.iter().map(|share| share.unmatched_rows_count).sum(),
        tolerated_count: shares.iter().map(|share| share.tolerated_count).sum(),
        causes,
        ..blank.clone()
    }
}

/// Merges the partitions' causes of one kind, which come largest first.
fn merged_cause(shares: &[&Cause]) -> Cause {
    Cause {
        kind: shares[0].kind,
        count: shares.iter().map(|share| share.count).sum(),
        detail: shares[0].detail.clone(),
        location: agreed(shares.iter().map(|share| &share.location)),
        where_range: agreed(shares.iter().map(|share| &share.where_range)),
        by_side: added(shares.iter().map(|share| share.by_side)),
        examples: a_few(shares.iter().map(|share| &share.examples)),
    }
}

fn unpaired<'a>(shares: impl Iterator<Item = &'a UnpairedRows> + Clone) -> UnpairedRows {
    let shares = shares.filter(|share| !share.examples.is_empty());
    UnpairedRows {
        location: agreed(shares.clone().map(|share| &share.location)),
        where_range: agreed(shares.clone().map(|share| &share.where_range)),
        key_range: None,
        examples: a_few(shares.map(|share| &share.examples)),
    }
}

fn by_side<T>(each: impl FnMut(usize) -> T) -> Sides<T> {
    Sides::of([0, 1].map(each))
}

fn added(mut counts: impl Iterator<Item = Option<Sides<u64>>>) -> Option<Sides<u64>> {
    counts.try_fold(Sides::default(), |sum: Sides<u64>, own| {
        own.map(|own| Sides::of([sum.source + own.source, sum.target + own.target]))
    })
}

/// The location or range that every partition found, if they all found the same.
fn agreed<'a, T: Clone + PartialEq + 'a>(mut places: impl Iterator<Item = &'a Option<T>>) -> Option<T> {
    let first = places.next()?;
    places.all(|place| place == first).then(|| first.clone())?
}

fn a_few<'a, T: Clone + 'a>(examples: impl Iterator<Item = &'a Vec<T>>) -> Vec<T> {
    examples.flatten().take(MOST_EXAMPLES).cloned().collect()
}
