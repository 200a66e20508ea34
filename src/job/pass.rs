//! Takes two open sides through the engine and the sinks, to a report.

use super::sides::OpenSides;
use crate::engine::{Outcome, Sink, Timings};
use crate::error::{Error, Result};
use crate::exception::{Exception, ExceptionKind};
use crate::explain::{Explainer, Explanation, Listing, MOST_SEARCHED_ROWS, Remedy, search_keys};
use crate::input::Table;
use crate::plan::{Pair, Plan, SIDE_NAMES, SIDES, SOURCE, Shape, TARGET};
use crate::report::{
    Acceptance, ColumnReport, DatasetReport, DatasetRows, DatasetSink, FoundKey, PAGE_ROWS, Publisher, Sides, Status,
};
use crate::rules::Rules;
use crate::wording::{printable, quoted, shortened, with_value};

/// Each costs a comparison.
const MOST_TRIED_KEYS: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub sides: &'a OpenSides,
    pub rows: DatasetRows<'a>,
    pub shown_rows: u64,
    pub has_page: bool,
    pub checksums: bool,
}

pub(super) struct Passed<'a> {
    /// The publishers' sinks, in their order. They have had every row, and are still to be finished.
    pub outputs: Vec<Box<dyn DatasetSink + 'a>>,
    pub remedies: Vec<Remedy>,
    pub key_candidates: Vec<Vec<usize>>,
}

pub(super) fn discard(publishers: &[&dyn Publisher]) -> Result<()> {
    publishers.iter().try_for_each(|publisher| publisher.discard_dataset())
}

impl<'a> Pass<'a> {
    pub fn run(
        self,
        publishers: &[&'a dyn Publisher],
        report: &mut DatasetReport,
        timings: &mut Timings,
    ) -> Result<Passed<'a>> {
        let mut may_walk = true;
        loop {
            match self.attempt(std::mem::take(&mut may_walk), publishers, report, timings)? {
                Some(passed) => return Ok(passed),
                None => discard(publishers)?,
            }
        }
    }

    /// `None` if a walk was abandoned.
    fn attempt(
        self,
        may_walk: bool,
        publishers: &[&'a dyn Publisher],
        report: &mut DatasetReport,
        timings: &mut Timings,
    ) -> Result<Option<Passed<'a>>> {
        let (sides, DatasetRows { plan, rules, mask, runtime, tables, .. }) = (self.sides, self.rows);
        let listed_rows =
            if tables.is_some() { self.shown_rows.max(if self.has_page { PAGE_ROWS } else { 0 }) } else { 0 };
        let explainer = Explainer::new(plan, mask, listed_rows, runtime);
        let outputs =
            publishers.iter().filter_map(|own| own.sink(self.rows).transpose()).collect::<Result<Vec<_>>>()?;
        let waits = |sink: &dyn DatasetSink| sink.skips_accepted() && rules.accept.is_some();
        let of_the_rest: Vec<&dyn Sink> =
            outputs.iter().filter(|sink| waits(&***sink)).map(|sink| &**sink as _).collect();
        let acceptance =
            rules.accept.as_ref().map(|file| Acceptance::new(file, self.rows, &of_the_rest)).transpose()?;
        let mut sinks: Vec<&dyn Sink> = vec![&explainer];
        sinks.extend(acceptance.iter().map(|own| own as &dyn Sink));
        sinks.extend(outputs.iter().filter(|sink| !waits(&***sink)).map(|sink| &**sink as &dyn Sink));
        let Some(outcome) = sides.compare(plan, &sinks, may_walk, self.checksums, report, timings, runtime)? else {
            return Ok(None);
        };
        if outcome.rows == [0, 0] && rules.has_filter() && rules.only_keys.is_none() {
            let filters = printable(&shortened(&report.filters().join("; "), 300));
            return Err(Error::usage(format!("the filter leaves no row on either side ({filters}); check its values")));
        }
        runtime.progress.begin("finding causes", 0.97);
        let mut explanation = timings.measure("explain", || explainer.conclude(outcome.rows))?;
        report.out_of_order = outcome.disorder.as_ref().map(|disorder| disorder.count);
        report.first_out_of_order =
            outcome.disorder.as_ref().and_then(|own| Some(explainer.misplaced(own.first.as_ref()?)));
        drop(explainer);
        sides.qualify(&mut explanation, &outcome);
        let (mut remedies, key_candidates) =
            (std::mem::take(&mut explanation.remedies), std::mem::take(&mut explanation.key_candidates));
        let lacks_empty_rows = |&side: &usize| {
            outcome.empty_rows[side] > 0 && outcome.rows[side] + outcome.empty_rows[side] == outcome.rows[1 - side]
        };
        remedies.extend(SIDES.into_iter().filter(lacks_empty_rows).map(Remedy::keeping_empty_rows));
        let mut listing: Listing = std::mem::take(&mut explanation.listing);
        listing.shown = self.shown_rows;
        report.listing = tables.map(|_| listing);
        fill(
            report,
            if tables.is_some() { plan } else { sides.whole_plan() },
            sides.counts_cells(),
            &outcome,
            explanation,
        );
        report.suggested_flags.extend(remedies.iter().map(Remedy::flag));
        acceptance.map_or(Ok(()), |own| timings.measure("accept", || own.conclude(report)))?;
        report.judge();
        Ok(Some(Passed { outputs, remedies, key_candidates }))
    }

    /// If whole rows have failed and a key can be found, compares the sides again by that, and writes the `row_files`.
    /// Returns the remedies. `outline` is the `report` as it was before any row was read.
    pub fn by_found_key(
        self,
        candidates: &[Vec<usize>],
        row_files: &[&dyn Publisher],
        outline: DatasetReport,
        report: &mut DatasetReport,
        timings: &mut Timings,
    ) -> Result<Option<Vec<Remedy>>> {
        let (DatasetRows { plan, rules, runtime, tables, .. }, rows) =
            (self.rows, report.count.unwrap_or_default().both().map(|&rows| rows));
        // A limit and a file of accepted differences count rows, so a summary by key would not explain the verdict.
        let counts_rows = rules.accept.is_some() || report.criteria.max_different.is_some();
        let is_wanted = !candidates.is_empty() && report.test_status == Status::Failed && !counts_rows;
        let can_search = |tables: &&[Table; 2]| {
            !tables.iter().any(Table::is_stream) && rows[SOURCE].max(rows[TARGET]) <= MOST_SEARCHED_ROWS
        };
        let Some(tables) = tables.filter(can_search).filter(|_| is_wanted) else { return Ok(None) };
        runtime.progress.begin("looking for a key", 0.98);
        let keys = timings.measure("key", || search_keys(candidates, plan, tables, rows, runtime))?;
        report.likely_keys.retain(|key| keys.contains(key));
        for columns in keys.into_iter().take(MOST_TRIED_KEYS) {
            let plan = Plan::new(
                &tables.each_ref().map(Shape::of),
                &columns,
                &Rules { ordered: Default::default(), ..rules.clone() },
            )?;
            let (pass, mut keyed) = (Pass { rows: DatasetRows { plan: &plan, ..self.rows }, ..self }, outline.clone());
            let Passed { outputs, remedies, .. } = pass.run(row_files, &mut keyed, timings)?;
            let (matched_count, changed_count) = (keyed.matched_count.unwrap_or(0), keyed.changed_count.unwrap_or(0));
            // A database may have changed since its rows were found to differ.
            if keyed.duplicated() > 0
                || keyed.different() == 0
                || 2 * (matched_count + changed_count) <= rows[SOURCE].min(rows[TARGET])
            {
                continue;
            }
            outputs.into_iter().try_for_each(|sink| timings.measure("report", || sink.finish(&mut keyed)))?;
            let news: Vec<_> = keyed.notes.drain(..).filter(|note| !report.notes.contains(note)).collect();
            report.notes.extend(news);
            report.found_key = Some(FoundKey {
                columns,
                matched_count,
                changed_count,
                missing_rows: keyed.missing_rows.unwrap_or_default(),
            });
            (report.listing, report.by_found_key) = (None, Some(keyed.into()));
            return Ok(Some(remedies));
        }
        Ok(None)
    }
}

fn fill(report: &mut DatasetReport, plan: &Plan, counts_cells: bool, outcome: &Outcome, mut explanation: Explanation) {
    let tally = &outcome.tally;
    SIDES.into_iter().for_each(|side| report.add(outcome.remarks[side].within(SIDE_NAMES[side])));
    let forgiven = |(pair, &cells): (&Pair, _)| {
        Exception::new(ExceptionKind::Forgiven, cells, "cell", format!("by a tolerance, in {}", quoted(&pair.name)))
    };
    report.add(plan.values.iter().zip(&tally.tolerated).map(forgiven).collect());
    let in_flight =
        Exception::new(ExceptionKind::InFlight, outcome.in_flight, "key", "they agreed when they were read again");
    report.add([in_flight].into_iter().collect());
    report.keys = plan.keys.iter().map(|key| key.name.clone()).collect();
    report.count = Some(Sides::of(outcome.rows));
    report.malformed_rows = Sides::of(outcome.malformed);
    (report.matched_count, report.changed_count) = (Some(tally.matched), Some(tally.changed));
    report.duplicate_count = Some(Sides::of(tally.duplicated));
    report.conflicting_duplicate_count = Some(Sides::of(tally.conflicting));
    report.missing_rows = Some(Sides::of([tally.only_in[TARGET], tally.only_in[SOURCE]]));
    report.rows_only_in = Sides::of(explanation.unpaired);
    report.changed_keys = explanation.changed_keys;
    report.duplicated_keys = Sides::of(explanation.duplicated_keys);
    report.columns_only_in =
        Sides::of(SIDES.map(|side| plan.only_in(side).iter().map(|column| column.name.clone()).collect()));
    for (column, (pair, causes)) in plan.values.iter().zip(explanation.causes).enumerate() {
        let [unmatched_rows_count, tolerated_count] =
            [&tally.different, &tally.tolerated].map(|counts| counts.get(column).copied().unwrap_or(0));
        let types = Sides::of(pair.kinds.each_ref().map(ToString::to_string));
        let [largest_difference, total_difference] =
            explanation.sizes.remove(&column).map_or([None, None], |own| own.map(Some));
        report.columns.push(ColumnReport {
            largest_difference,
            total_difference,
            fields: explanation.fields.remove(&column).unwrap_or_default(),
            name: pair.name.clone(),
            is_counted: counts_cells,
            unmatched_rows_count,
            tolerated_count,
            types,
            causes,
        });
    }
    let renames = explanation
        .renames
        .iter()
        .map(|rename| with_value("--rename", &format!("{}={}", rename.source, rename.target)));
    report.suggested_flags = renames.collect();
    (report.likely_renames, report.likely_keys, report.hints) =
        (explanation.renames, explanation.likely_keys, explanation.hints);
    report.notes.extend(explanation.notes);
}
