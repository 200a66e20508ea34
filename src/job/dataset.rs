//! Compares one pair of tables.

use super::pass::{Pass, Passed, discard};
use super::record;
use super::sides::OpenSides;
use crate::capture::recognise_store;
use crate::engine::Timings;
use crate::error::{Error, Result};
use crate::explain::Remedy;
use crate::input::{Format, Input, Table};
use crate::output::Mask;
use crate::plan::{SIDES, SOURCE, TARGET};
use crate::report::{DatasetFiles, DatasetReport, DatasetRows, Publisher, RowFile, Sides};
use crate::rules::Rules;
use crate::runtime::Runtime;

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
    /// A page will show some of the rows.
    pub has_page: bool,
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
        inputs.iter_mut().for_each(recognise_store);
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
        fault.map_or(Ok(()), Err)?;
        let (shown_rows, runtime) = (files.shown_rows()?, context.runtime);
        let row_file = |(kind, path)| RowFile::new(kind, path, &files.patch_options, &inputs[TARGET]);
        let row_files = files.of_rows().into_iter().map(row_file).collect::<Result<Vec<_>>>()?;
        let row_files: Vec<&dyn Publisher> = row_files.iter().map(|own| own as _).collect();
        runtime.progress.begin("opening the inputs", 0.0);
        let sides = timings.measure("open", || OpenSides::open(inputs, &rules, &files, &mut report, runtime))?;
        if shown_rows > 0 && sides.tables().is_none() {
            return Err(Error::usage("--show needs both tables' values, which a fingerprint lacks"));
        }
        let rows = DatasetRows {
            name: &name,
            plan: &sides.plan,
            tables: sides.tables(),
            rules: &rules,
            mask: context.mask,
            runtime,
        };
        let pass = Pass { sides: &sides, rows, shown_rows, has_page: context.has_page, checksums: files.checksums };
        // A file of rows may still be refused, which fails the dataset. So the report tables are finished last.
        let publishers = [&row_files[..], context.publishers].concat();
        let mut conclude = || {
            let outline = report.clone();
            let Passed { mut outputs, mut remedies, key_candidates } = pass.run(&publishers, &mut report, timings)?;
            if let Some(keyed) = pass.by_found_key(&key_candidates, &row_files, outline, &mut report, timings)? {
                remedies = keyed;
                outputs.drain(..row_files.len());
            }
            runtime.progress.begin("writing reports", 0.99);
            outputs
                .into_iter()
                .try_for_each(|sink| timings.measure("report", || sink.finish(&mut report)))
                .map(|()| remedies)
        };
        let remedies = conclude().or_else(|error| discard(&publishers).and(Err(error)))?;
        Ok(Compared {
            report,
            remedies,
            readings: SIDES.map(|side| sides.table(side).map_or(Reading::default(), Reading::of)),
        })
    }
}
