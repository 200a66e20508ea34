//! Compares one pair of tables.

use super::record;
use super::sides::OpenSides;
use crate::engine::{Outcome, Sink, Timings};
use crate::error::{Error, Result};
use crate::exception::{Exception, ExceptionKind};
use crate::explain::{Explainer, Explanation, Remedy};
use crate::input::{Format, Input, Table};
use crate::output::Mask;
use crate::plan::{Pair, SIDE_NAMES, SIDES, SOURCE, TARGET};
use crate::report::{Acceptance, ColumnReport, DatasetFiles, DatasetReport, DatasetRows, Publisher, RowFile, Sides};
use crate::rules::Rules;
use crate::runtime::Runtime;
use crate::wording::{printable, quoted, shortened, with_value};

/// One pair of tables to compare, with its keys and rules.
#[derive(Debug)]
pub(crate) struct Dataset {
    pub name: String,
    pub inputs: [Input; 2],
    pub keys: Vec<String>,
    pub rules: Rules,
    pub files: DatasetFiles,
    /// Each side holds many tables. A run replaces it with a dataset for each pair of them.
    pub is_set: bool,
    /// The list that picks and pairs them.
    pub picks: Vec<String>,
    /// The set stands only for the tables that no other dataset of its job compares.
    pub is_for_others: bool,
    /// What was found while the tables of a set were paired: remarks, and why this pair cannot be compared.
    pub notes: Vec<String>,
    pub fault: Option<Error>,
}

/// What the datasets of one run share.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub runtime: &'a Runtime,
    pub mask: &'a Mask,

    pub publishers: &'a [&'a dyn Publisher],
}

pub(super) struct Compared {
    pub report: DatasetReport,
    pub remedies: Vec<Remedy>,
    pub readings: [Reading; 2],
}

/// How an input turned out to be read.
#[derive(Default)]
pub(super) struct Reading {
    pub format: Option<&'static Format>,
    pub separator: Option<String>,
    pub can_be_repeated: bool,
}

impl Reading {
    pub fn of(table: &Table) -> Self {
        Self { format: table.format, separator: table.separator(), can_be_repeated: !table.is_stream() }
    }
}

impl Dataset {
    pub fn new(name: String, mut inputs: [Input; 2], keys: Vec<String>, rules: Rules) -> Self {
        Input::share_options(&mut inputs);
        let (files, is_set, picks, is_for_others, notes, fault) = Default::default();
        Self { name, inputs, keys, rules, files, is_set, picks, is_for_others, notes, fault }
    }

    /// The same comparison once more, if its inputs have paths.
    pub(super) fn repeated(&self) -> Option<Self> {
        let inputs = [self.inputs[SOURCE].repeated()?, self.inputs[TARGET].repeated()?];
        let copy = Self::new(self.name.clone(), inputs, self.keys.clone(), self.rules.clone());
        Some(Self { is_set: self.is_set, picks: self.picks.clone(), files: self.files.clone(), ..copy })
    }

    /// The files that it reads beside its tables.
    pub(super) fn other_inputs(&self) -> impl Iterator<Item = std::path::PathBuf> {
        [self.files.secret(), self.rules.accept.clone(), self.rules.only_keys.clone()].into_iter().flatten()
    }

    /// The dataset's report as far as it is known before anything is read.
    pub fn outline(&self) -> DatasetReport {
        let sides = SIDES.map(|side| record::outline(&self.inputs[side], &self.rules, side));
        DatasetReport {
            dataset_name: self.name.clone(),
            inputs: Sides::of(sides.each_ref().map(|side| side.path.clone())),
            sides: Sides::of(sides),
            keys: self.keys.clone(),
            rules: self.rules.flags(),
            criteria: self.rules.criteria(),
            notes: self.notes.clone(),
            ..DatasetReport::default()
        }
    }

    pub(super) fn compare(self, context: Context, timings: &mut Timings) -> Result<Compared> {
        let (mut report, Self { name, inputs, rules, files, fault, .. }) = (self.outline(), self);
        let Context { runtime, mask, publishers } = context;
        fault.map_or(Ok(()), Err)?;
        let row_file = |(kind, path)| RowFile::new(kind, path, &files.patch_options, &inputs[TARGET]);
        let row_files = files.of_rows().into_iter().map(row_file).collect::<Result<Vec<_>>>()?;
        // A file of rows may still be refused, which fails the dataset. So the report tables are finished last.
        let publishers: Vec<&dyn Publisher> =
            row_files.iter().map(|own| own as _).chain(publishers.iter().copied()).collect();
        runtime.progress.begin("opening the inputs", 0.0);
        let sides = timings.measure("open", || OpenSides::open(inputs, &rules, &files, &mut report, runtime))?;
        let rows = DatasetRows { name: &name, plan: &sides.plan, tables: sides.tables(), rules: &rules, mask, runtime };

        let rules_accept = rules.accept.is_some();
        let mut attempt = |may_walk: bool| {
            let explainer = Explainer::new(&sides.plan, mask, runtime);
            let outputs = publishers.iter().filter_map(|own| own.sink(rows).transpose()).collect::<Result<Vec<_>>>()?;
            let of_rest = |is_of_rest: bool| {
                let own = outputs.iter().filter(move |sink| is_of_rest == (sink.skips_accepted() && rules_accept));
                own.map(|sink| &**sink as &dyn Sink)
            };
            let after_acceptance: Vec<_> = of_rest(true).collect();
            let acceptance =
                rules.accept.as_ref().map(|file| Acceptance::new(file, rows, &after_acceptance)).transpose()?;
            let sinks: Vec<&dyn Sink> = [&explainer as _]
                .into_iter()
                .chain(acceptance.iter().map(|own| own as _))
                .chain(of_rest(false).map(|own| own as _))
                .collect();
            let Some(outcome) = sides.compare(&sinks, may_walk, files.checksums, &mut report, timings, runtime)? else {
                return Ok(None);
            };
            if outcome.rows == [0, 0] && rules.has_filter() && rules.only_keys.is_none() {
                let filters = printable(&shortened(&report.filters().join("; "), 300));
                return Err(Error::usage(format!(
                    "the filter leaves no row on either side ({filters}); check its values"
                )));
            }
            runtime.progress.begin("finding causes", 0.97);
            let mut explanation = timings.measure("explain", || explainer.conclude(outcome.rows))?;
            report.out_of_order = outcome.disorder.as_ref().map(|disorder| disorder.count);
            report.first_out_of_order =
                outcome.disorder.as_ref().and_then(|own| Some(explainer.misplaced(own.first.as_ref()?)));
            drop(explainer);
            sides.qualify(&mut explanation, &outcome);
            let mut remedies = std::mem::take(&mut explanation.remedies);
            let lacks_empty_rows = |&side: &usize| {
                outcome.empty_rows[side] > 0 && outcome.rows[side] + outcome.empty_rows[side] == outcome.rows[1 - side]
            };
            remedies.extend(SIDES.into_iter().filter(lacks_empty_rows).map(Remedy::keeping_empty_rows));
            fill(&mut report, &sides, &outcome, explanation);
            report.suggested_flags.extend(remedies.iter().map(Remedy::flag));
            acceptance.map_or(Ok(()), |own| timings.measure("accept", || own.conclude(&mut report)))?;
            report.judge();
            runtime.progress.begin("writing reports", 0.99);
            outputs
                .into_iter()
                .try_for_each(|sink| timings.measure("report", || sink.finish(&mut report)))
                .map(|()| Some(remedies))
        };
        let (discard, mut may_walk) =
            (|| publishers.iter().try_for_each(|publisher| publisher.discard_dataset()), true);
        let remedies = loop {
            match attempt(std::mem::take(&mut may_walk)).or_else(|error| discard().and(Err(error)))? {
                Some(remedies) => break remedies,
                None => discard()?,
            }
        };
        Ok(Compared {
            report,
            remedies,
            readings: SIDES.map(|side| sides.table(side).map_or(Reading::default(), Reading::of)),
        })
    }
}

fn fill(report: &mut DatasetReport, sides: &OpenSides, outcome: &Outcome, explanation: Explanation) {
    let (plan, tally) = (sides.whole_plan(), &outcome.tally);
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
        report.columns.push(ColumnReport {
            name: pair.name.clone(),
            is_counted: sides.counts_cells(),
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
