//! Compares one pair of tables.

use super::record;
use crate::engine::{Engine, Operand, Outcome, Sink, Timings};
use crate::error::{Error, Result};
use crate::exception::{Exception, ExceptionKind};
use crate::explain::{Explainer, Explanation, Remedy};
use crate::input::{Format, Input, Table, doubtful_header};
use crate::output::Mask;
use crate::plan::{Pair, Plan, SIDE_NAMES, SIDES, SOURCE, Shape, TARGET, has_key, open_sides, primary_key};
use crate::report::{
    ChangedRows, ColumnReport, DatasetFiles, DatasetReport, DatasetSink, OutputFile, Patch, Publisher, RowFile,
    RowSink, Sides, TypeChange,
};
use crate::rules::Rules;
use crate::runtime::Runtime;
use crate::wording::{listed, printable, quoted, shell_word, shortened};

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
        let (files, is_set, is_for_others, notes, fault) = Default::default();
        Self { name, inputs, keys, rules, files, is_set, is_for_others, notes, fault }
    }

    /// The same comparison once more, if its inputs have paths.
    pub(super) fn repeated(&self) -> Option<Self> {
        let inputs = [self.inputs[SOURCE].repeated()?, self.inputs[TARGET].repeated()?];
        let copy = Self::new(self.name.clone(), inputs, self.keys.clone(), self.rules.clone());
        Some(Self { is_set: self.is_set, files: self.files.clone(), ..copy })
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
        if self.fault.is_none() && self.inputs.iter().any(Input::is_fingerprint) {
            return self.compare_digests(context, timings);
        }
        let (mut report, Self { name, inputs, mut keys, rules, files, fault, .. }) = (self.outline(), self);
        let (row_files, DatasetFiles { checksums, secret_file, patch_options, .. }) = (files.of_rows(), files);
        let Context { runtime, mask, publishers } = context;
        fault.map_or(Ok(()), Err)?;
        report
            .notes
            .extend(secret_file.map(|_| "the secret has no effect, since neither side is a fingerprint".into()));
        let primary = if keys.is_empty() { primary_key(inputs.each_ref(), &rules, runtime)? } else { None };
        keys.extend(primary.iter().flat_map(|(_, key)| key.clone()));
        rules.check(!keys.is_empty())?;
        let row_files = row_files
            .iter()
            .map(|(kind, path)| RowFile::create(*kind, path, &patch_options, &inputs[TARGET]))
            .collect::<Result<Vec<_>>>()?;
        runtime.progress.begin("opening the inputs", 0.0);
        let tables = timings.measure("open", || open_sides(inputs, &keys, &rules, runtime))?;

        let shapes = tables.each_ref().map(Shape::of);
        if let Some((side, key)) = primary {
            let (side, key, is_shared) = (SIDE_NAMES[side], listed(&key, 8), has_key(&shapes, &key, &rules)?);
            keys.retain(|_| is_shared);
            rules.check(is_shared)?;
            report.notes.push(match is_shared {
                true => format!("rows are paired by the {side}'s primary key, {key}"),
                false => format!("the other table lacks the {side}'s primary key, {key}, so whole rows are compared"),
            });
        }
        let mut plan = Plan::new(&shapes, &keys, &rules)?;
        if row_files.iter().any(|file| file.kind == OutputFile::Patch) {
            plan.read_left_out(&shapes, &rules)?;
        } else if !patch_options.is_empty() {
            return Err(Error::usage("--out-option needs --out or --patch"));
        }
        find_type_changes(&mut report, &tables, &plan)?;
        for (side, own) in [&mut report.sides.source, &mut report.sides.target].into_iter().enumerate() {
            let recorded = timings.measure("open", || record::complete(own, &tables[side], checksums, runtime));
            recorded.map_err(|error| error.within(SIDE_NAMES[side]))?;
        }

        let sides = SIDES.map(|side| Operand { name: Some(SIDE_NAMES[side]), ..Operand::new(&tables[side]) });
        let mut run = |in_step: bool| {
            let explainer = Explainer::new(&plan, mask, runtime);
            let outputs = publishers.iter().filter_map(|publisher| publisher.sink(&name, &plan).transpose());
            let outputs: Vec<Box<dyn DatasetSink>> = outputs.collect::<Result<_>>()?;
            let row_sink = |file: &RowFile| -> Result<Box<dyn RowSink>> {
                Ok(match file.kind {
                    OutputFile::Patch => Box::new(Patch::new(&plan, &tables, &rules, runtime)?),
                    _ => Box::new(ChangedRows::new(&plan, mask, runtime)),
                })
            };
            let row_sinks = row_files.iter().map(row_sink).collect::<Result<Vec<_>>>()?;
            let mut sinks: Vec<&dyn Sink> = vec![&explainer];
            sinks.extend(outputs.iter().map(|sink| &**sink as &dyn Sink));
            sinks.extend(row_sinks.iter().map(|sink| &**sink as &dyn Sink));
            let engine = Engine { sides, plan: &plan, sinks: &sinks, runtime };
            let Some(outcome) = (if in_step { engine.try_in_step(timings)? } else { Some(engine.run(timings)?) })
            else {
                return Ok(None);
            };
            if outcome.rows == [0, 0] && rules.has_filter() {
                let filters = printable(&shortened(&report.filters().join("; "), 300));
                return Err(Error::usage(format!(
                    "the filter leaves no row on either side ({filters}); check its values"
                )));
            }
            if outcome.rows == [0, 0] && keys.is_empty() && tables.iter().all(Table::has_doubtful_header) {
                return Err(doubtful_header().within(SIDE_NAMES[SOURCE]));
            }
            runtime.progress.begin("finding causes", 0.97);
            let explanation = timings.measure("explain", || explainer.conclude(outcome.rows))?;
            Ok(Some((outcome, explanation, outputs, row_sinks)))
        };
        let discard = || publishers.iter().try_for_each(|publisher| publisher.discard_dataset());
        let mut in_step = true;
        let (outcome, mut explanation, outputs, row_sinks) = loop {
            match run(std::mem::take(&mut in_step)).or_else(|error| discard().and(Err(error)))? {
                Some(result) => break result,
                None => discard()?,
            }
        };

        for side in SIDES {
            let has_no_file = checksums && tables[side].file_sizes().next().is_none();
            let mut remarks = tables[side].remarks.clone();
            remarks.advice.extend(has_no_file.then(|| "it is a stream, so it has no checksum".into()));
            report.add(remarks.within(SIDE_NAMES[side]));
        }
        report.add(plan.remarks.clone());
        report.add(tables[SOURCE].is_same_as(&tables[TARGET]).then(Exception::same_table).into_iter().collect());
        let remedies = std::mem::take(&mut explanation.remedies);
        fill(&mut report, &plan, &outcome, explanation);
        report.judge();
        report.suggested_flags.extend(remedies.iter().map(Remedy::flag));
        // A file of rows may still be refused, which fails the dataset. So its report tables are finished last.
        runtime.progress.begin("writing reports", 0.99);
        let mut files = row_sinks.into_iter().zip(row_files);
        let written = files.try_for_each(|(sink, file)| timings.measure("report", || sink.publish(file, &mut report)));
        let written = written.and_then(|()| outputs.into_iter().try_for_each(|sink| sink.finish(timings)));
        written.or_else(|error| discard().and(Err(error)))?;
        Ok(Compared { report, remedies, readings: tables.each_ref().map(Reading::of) })
    }
}

fn find_type_changes(report: &mut DatasetReport, tables: &[Table; 2], plan: &Plan) -> Result<()> {
    let is_checked = report.criteria.check_types;
    match tables.iter().position(|table| !table.is_typed()) {
        Some(side) if is_checked => {
            let side = SIDE_NAMES[side];
            return Err(Error::usage(format!(
                "--check-types: the {side} is untyped, as CSV, JSON, workbooks and SQLite are; leave the flag out"
            )));
        }
        Some(_) => return Ok(()),
        None => {}
    }
    for (position, pair) in plan.pairs().enumerate() {
        match SIDES.map(|side| tables[side].declared_type(plan.sides[side].read[position])) {
            [Some(source), Some(target)] if source != target => {
                report.type_changes.push(TypeChange { column: pair.name.clone(), source, target });
            }
            [Some(_), None] | [None, Some(_)] if is_checked => {
                let detail =
                    format!("{} comes from the names of folders, so it has no type to check", quoted(&pair.name));
                report.add([Exception::left_out(1, "column type", detail)].into_iter().collect());
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn fill(report: &mut DatasetReport, plan: &Plan, outcome: &Outcome, explanation: Explanation) {
    let tally = &outcome.tally;
    SIDES.into_iter().for_each(|side| report.add(outcome.remarks[side].within(SIDE_NAMES[side])));
    let forgiven = |(pair, &cells): (&Pair, _)| {
        Exception::new(ExceptionKind::Forgiven, cells, "cell", format!("by a tolerance, in {}", quoted(&pair.name)))
    };
    report.add(plan.values.iter().zip(&tally.tolerated).map(forgiven).collect());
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
            is_counted: true,
            unmatched_rows_count,
            tolerated_count,
            types,
            causes,
        });
    }
    let renames = explanation
        .renames
        .iter()
        .map(|rename| format!("--rename {}", shell_word(&format!("{}={}", rename.source, rename.target))));
    report.suggested_flags = renames.collect();
    (report.likely_renames, report.likely_keys, report.hints) =
        (explanation.renames, explanation.likely_keys, explanation.hints);
    report.notes.extend(explanation.notes);
}
