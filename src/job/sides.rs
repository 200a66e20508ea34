//! The two sides of a dataset, once they are open: two tables, or the digests that stand in for them.

use std::time::Duration;

use super::{key_file, record};
use crate::engine::{Engine, KeyList, Operand, Outcome, Recheck, Sink, Timings};
use crate::error::{Error, Result};
use crate::exception::{Exception, ExceptionKind};
use crate::explain::{Cause, Explanation};
use crate::fingerprint::Digests;
use crate::input::{Input, Table, doubtful_header};
use crate::plan::{Plan, SIDE_NAMES, SIDES, SOURCE, Shape, TARGET, has_key, open_sides, primary_key};
use crate::report::{Checksum, DatasetFiles, DatasetReport, TypeChange};
use crate::rules::Rules;
use crate::runtime::Runtime;
use crate::wording::{counted, listed, quoted};

pub(super) struct OpenSides {
    /// That of the rows which the sinks get. Those of a fingerprint have nothing but their keys.
    pub plan: Plan,
    content: Content,
    /// With how many of them are only a further reading of a listed key.
    only_keys: Option<(KeyList, u64)>,
    /// How long to read the keys that differ again, and from where.
    recheck: Option<(Duration, [Input; 2])>,
}

enum Content {
    Tables(Box<[Table; 2]>),
    Digests(Box<Digests>),
}

impl OpenSides {
    /// Opens the inputs, and records in the `report` what that shows.
    pub fn open(
        inputs: [Input; 2],
        rules: &Rules,
        files: &DatasetFiles,
        report: &mut DatasetReport,
        runtime: &Runtime,
    ) -> Result<Self> {
        rules.check()?;
        let refuse_order = |side: usize, kind: Option<&str>| match kind.filter(|_| !rules.ordered.0.is_empty()) {
            Some(kind) => {
                Err(Error::usage(format!("--ordered: the {} is {kind}, so its rows have no order", SIDE_NAMES[side])))
            }
            None => Ok(()),
        };
        SIDES.into_iter().try_for_each(|side| refuse_order(side, inputs[side].unordered_kind()))?;
        let this = if inputs.iter().any(Input::is_fingerprint) {
            if let Some(flag) = rules.reads_by_key().or(rules.accept.as_ref().map(|_| "--accept")) {
                return Err(Error::usage(format!("{flag} needs both tables' values, which a fingerprint lacks")));
            }
            let [source, target] =
                inputs.each_ref().map(|input| input.local_path().map(|path| path.canonicalize().unwrap_or(path)));
            report.add((source == target).then(Exception::same_table).into_iter().collect());
            let digests = Digests::open(inputs, &report.keys, rules, files.secret().as_deref(), runtime)?;
            report.rules = digests.rules.flags();
            Self {
                plan: digests.plan.keys_alone(),
                content: Content::Digests(digests.into()),
                only_keys: None,
                recheck: None,
            }
        } else {
            Self::of_tables(inputs, rules, files, report, runtime)?
        };
        for (side, own) in [&mut report.sides.source, &mut report.sides.target].into_iter().enumerate() {
            let is_delta = this.table(side).and_then(|table| table.format).is_some_and(|format| format.name == "delta");
            refuse_order(side, is_delta.then_some("a Delta Lake table"))?;
            let recorded = this.table(side).map(|table| record::complete(own, table, files.checksums, runtime));
            recorded.transpose().map_err(|error| error.within(SIDE_NAMES[side]))?;
        }
        report.add(this.whole_plan().remarks.clone());
        Ok(this)
    }

    fn of_tables(
        inputs: [Input; 2],
        rules: &Rules,
        files: &DatasetFiles,
        report: &mut DatasetReport,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut keys = report.keys.clone();
        let primary = if keys.is_empty() { primary_key(inputs.each_ref(), rules, runtime)? } else { None };
        keys.extend(primary.iter().flat_map(|(_, key)| key.clone()));

        let unrepeatable = |side: usize| {
            Error::usage(format!("--recheck: the {} is a stream, so it cannot be read again", SIDE_NAMES[side]))
        };
        let again =
            |side: usize| inputs[side].repeated().filter(|own| !own.is_pipe()).ok_or_else(|| unrepeatable(side));
        let recheck = rules.patience()?.map(|patience| Ok((patience, [again(SOURCE)?, again(TARGET)?]))).transpose()?;
        let tables = open_sides(inputs, &keys, rules, runtime)?;
        let shapes = tables.each_ref().map(Shape::of);
        if let Some((side, key)) = primary {
            let (side, key, is_shared) = (SIDE_NAMES[side], listed(&key, 8), has_key(&shapes, &key, rules)?);
            keys.retain(|_| is_shared);

            report.notes.push(match is_shared {
                true => format!("rows are paired by the {side}'s primary key, {key}"),
                false => format!("the other table lacks the {side}'s primary key, {key}, so whole rows are compared"),
            });
        }
        let mut plan = Plan::new(&shapes, &keys, rules)?;
        check_selected_fields(&plan, &tables, runtime)?;
        if files.patch.is_some() {
            plan.read_left_out(&shapes, rules)?;
        }
        find_type_changes(report, &tables, &plan)?;
        for (table, side) in tables.iter().zip(SIDE_NAMES) {
            let mut remarks = table.remarks.clone();
            let has_no_file = files.checksums && table.file_sizes().next().is_none();
            remarks.advice.extend(has_no_file.then(|| "it is a stream, so it has no checksum".into()));
            report.add(remarks.within(side));
        }
        report.add(tables[SOURCE].is_same_as(&tables[TARGET]).then(Exception::same_table).into_iter().collect());
        if let Some(flag) = rules.reads_by_key().filter(|_| !plan.is_keyed()) {
            return Err(Error::usage(format!("{flag} needs a key to find the rows by; give one with --key")));
        }
        let read = |path: &std::path::PathBuf| key_file::read(path, &plan, &tables, rules.redacts(), runtime);
        let only_keys = rules.only_keys.as_ref().map(read).transpose().map_err(|error| error.within("--only-keys"))?;
        report.add(
            only_keys.iter().map(|_| Exception::uncounted(ExceptionKind::LeftOut, "rows", "by --only-keys")).collect(),
        );
        Ok(Self { plan, content: Content::Tables(tables.into()), only_keys, recheck })
    }

    /// The plan that pairs all the columns.
    pub fn whole_plan(&self) -> &Plan {
        if let Content::Digests(digests) = &self.content { &digests.plan } else { &self.plan }
    }

    /// `None` for a fingerprint.
    pub fn table(&self, side: usize) -> Option<&Table> {
        match &self.content {
            Content::Tables(tables) => Some(&tables[side]),
            Content::Digests(digests) => digests.table(side),
        }
    }

    /// Both tables, unless a side is a fingerprint.
    pub fn tables(&self) -> Option<&[Table; 2]> {
        if let Content::Tables(tables) = &self.content { Some(tables) } else { None }
    }

    /// `None` if it `may_walk`, and the walk was abandoned. It must then be called again, with new sinks.
    #[expect(clippy::too_many_arguments)]
    pub fn compare(
        &self,
        plan: &Plan,
        sinks: &[&dyn Sink],
        may_walk: bool,
        checksums: bool,
        report: &mut DatasetReport,
        timings: &mut Timings,
        runtime: &Runtime,
    ) -> Result<Option<Outcome>> {
        let tables = match &self.content {
            Content::Tables(tables) => tables,
            Content::Digests(digests) => {
                let (outcome, files) = digests.compare(sinks, timings, runtime)?;
                for (own, file) in [&mut report.sides.source, &mut report.sides.target].into_iter().zip(files) {
                    let Some((bytes, blake3)) = file else { continue };
                    (own.format, own.files, own.bytes) = (Some("fingerprint".into()), Some(1), Some(bytes));
                    own.checksums.extend(checksums.then(|| Checksum { path: own.path.clone(), bytes, blake3 }));
                }
                return Ok(Some(outcome));
            }
        };
        let sides = SIDES.map(|side| Operand { name: Some(SIDE_NAMES[side]), ..Operand::new(&tables[side]) });
        let engine = Engine { sides, plan, sinks, runtime };
        let first = |engine: &Engine, timings: &mut Timings| match &self.only_keys {
            Some((keys, _)) => engine.run_on_keys(keys, timings).map(Some),
            None if may_walk => engine.try_in_step(timings),
            None => engine.run(timings).map(Some),
        };
        let outcome = match &self.recheck {
            None => first(&engine, timings)?,
            Some((patience, inputs)) => {
                let recheck = Recheck::new(&engine);
                let reopen = |side: usize| {
                    let input =
                        inputs[side].repeated().ok_or_else(|| Error::internal("a stream would be read twice"))?;
                    tables[side].reopened(input, &self.plan.sides[side].read[..self.plan.keys.len()], runtime)
                };
                let outcome = first(&Engine { sinks: &[&recheck], ..engine }, timings)?;
                outcome.map(|first| recheck.conclude(first, *patience, reopen, timings)).transpose()?
            }
        };
        if let Some(((keys, further), Outcome { tally, .. })) = self.only_keys.as_ref().zip(outcome.as_ref()) {
            let lacking = keys.len().saturating_sub(
                further + tally.matched + tally.changed + tally.only_in[SOURCE] + tally.only_in[TARGET],
            );
            report
                .notes
                .extend((lacking > 0).then(|| format!("neither side has {} of --only-keys", counted(lacking, "key"))));
        }
        let has_no_rows = outcome.as_ref().is_some_and(|outcome| outcome.rows == [0, 0]);
        if has_no_rows && !plan.is_keyed() && tables.iter().all(Table::has_doubtful_header) {
            return Err(doubtful_header().within(SIDE_NAMES[SOURCE]));
        }
        Ok(outcome)
    }

    /// Whether it is known which cells differ.
    pub fn counts_cells(&self) -> bool {
        if let Content::Digests(digests) = &self.content { digests.has_cells() } else { true }
    }

    /// Takes out of an explanation what digests cannot show.
    pub fn qualify(&self, explanation: &mut Explanation, outcome: &Outcome) {
        let Content::Digests(digests) = &self.content else { return };
        // What is said of keys would be said of their digests.
        if digests.has_secret() {
            (explanation.hints, explanation.notes) = Default::default();
            explanation
                .unpaired
                .iter_mut()
                .for_each(|rows| (rows.key_range, rows.where_range, rows.location) = (None, None, None));
        }
        let causes = |&count: &u64| {
            Vec::from_iter((count > 0).then(|| Cause::unexplained(count, "a fingerprint has no values")))
        };
        explanation.causes = outcome.tally.different.iter().map(causes).collect();
        explanation.causes.resize(digests.plan.values.len(), Vec::new());
        explanation.remedies.clear();
        if outcome.tally.changed > 0 && !digests.has_cells() {
            explanation.hints.push("to see which columns changed, make the fingerprint with --cells".into());
        }
    }
}

/// A misspelt path in `--select` would leave nothing to compare.
fn check_selected_fields(plan: &Plan, tables: &[Table; 2], runtime: &Runtime) -> Result<()> {
    for (position, pair) in plan.pairs().enumerate() {
        for path in &pair.equality.fields.selected {
            let has = |side: usize| tables[side].has_field(plan.sides[side].read[position], path, runtime);
            if has(SOURCE)? != Some(true) && has(TARGET)? != Some(true) {
                let (name, path) = (quoted(&pair.name), quoted(path));
                return Err(Error::usage(format!(
                    "--select: no row that can be read twice has the field {path} in {name}"
                )));
            }
        }
    }
    Ok(())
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
