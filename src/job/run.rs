//! Runs a job's datasets, and puts their reports in place.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::dataset::{Context, Dataset};
use super::schedule::{compare_round, next_round};
use super::suggest::{Suggestion, job_file};
use super::tables::expand;
use super::{Job, StaleFiles};
use crate::engine::Timings;
use crate::error::{Error, ErrorKind, Result, catch_panic};

use crate::exception::Remarks;
use crate::input::Input;
use crate::options::Options;
use crate::output::{FolderNames, Guard, Mask, PendingFile};
use crate::plan::SIDES;
use crate::report::{
    NamedFile, Publisher, RenderedFile, Report, ReportTables, RowFile, Sides, Start, Stats, claim_folders,
};
use crate::runtime::Runtime;
use crate::wording::{counted, quoted};

/// In the path of a dataset's file, this stands for the dataset's name.
const PLACEHOLDER: &str = "{table}";

/// What a dataset takes beside its result: its settings, and its part of a rendering.
const BYTES_PER_DATASET: usize = 2048;

impl Job {
    /// Replaces each set with its pairs of tables, and returns the tables that only one side has, with that side.
    fn expand_sets(&mut self, runtime: &Runtime) -> Result<Vec<(usize, Dataset)>> {
        let (is_alone, mut unpaired) = (self.datasets.len() == 1, Vec::new());
        let paths = |own: &Dataset| own.inputs.each_ref().map(|input| (own.name.clone(), input.shown(false)));
        let (listed, none): (HashSet<_>, _) =
            (self.datasets.iter().filter(|own| !own.is_set).flat_map(paths).collect(), HashSet::new());
        for dataset in std::mem::take(&mut self.datasets) {
            if !dataset.is_set {
                self.datasets.push(dataset);
                continue;
            }
            self.name.get_or_insert_with(|| dataset.name.clone());
            let prefix = if is_alone { String::new() } else { format!("{}.", dataset.name) };
            match expand(
                &dataset,
                &prefix,
                if dataset.is_for_others { &listed } else { &none },
                runtime,
                &mut self.remarks,
            ) {
                Ok(expansion) => {
                    self.datasets.extend(expansion.pairs);
                    unpaired.extend(expansion.unpaired);
                }
                Err(error) if is_alone || error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => self.datasets.push(Dataset { fault: Some(error), ..dataset }),
            }
        }
        let mut seen = HashSet::new();
        match self.datasets.iter().find(|dataset| !seen.insert(&dataset.name)) {
            Some(dataset) => Err(Error::usage(format!("two datasets have the name {}", quoted(&dataset.name)))),
            None => Ok(unpaired),
        }
    }

    /// What the job reads. A set's tables are all within its inputs.
    fn guard(&self) -> Guard {
        let mut guard = Guard::default();
        if self.files().next().is_some() || self.output.is_some() || self.suggestion.is_some() {
            self.datasets.iter().flat_map(|own| &own.inputs).for_each(|input| guard.protect_input(input));
            self.datasets
                .iter()
                .flat_map(Dataset::other_inputs)
                .chain(self.file.clone())
                .for_each(|file| guard.protect(&file));
        }
        guard
    }

    fn files(&self) -> impl Iterator<Item = NamedFile> {
        self.renderings.files().into_iter().chain(self.datasets.iter().flat_map(|dataset| dataset.files.of_rows()))
    }

    fn claim_files(&self, guard: &mut Guard) -> Result<()> {
        self.files().try_for_each(|(kind, path)| guard.claim_file(&path, &kind.flag()))?;
        self.suggestion.iter().try_for_each(|path| guard.claim_file(path, "--suggest"))
    }
}

/// The files that a path may stand for, before the tables' names are known.
pub(crate) fn for_any_table(path: &Path) -> Input {
    Input::path(path.to_string_lossy().replace(PLACEHOLDER, "*"))
}

fn name_row_files<'a>(datasets: impl Iterator<Item = &'a mut Dataset>, remarks: &mut Remarks) {
    let (mut names, mut is_found) = (FolderNames::default(), BTreeMap::<PathBuf, bool>::new());
    for dataset in datasets {
        let name = names.claim(&dataset.name);
        let named = |path: &PathBuf| path.to_str().map_or(path.clone(), |text| text.replace(PLACEHOLDER, &name).into());
        [&mut dataset.files.changed_rows, &mut dataset.files.patch]
            .into_iter()
            .flatten()
            .for_each(|path| *path = named(path));
        dataset
            .files
            .patch_options
            .iter_mut()
            .for_each(|(_, value)| *value = value.replace(PLACEHOLDER, &dataset.name));
        // A table that has no file of its own is compared in full.
        for file in [&mut dataset.rules.accept, &mut dataset.rules.only_keys] {
            let is_lacking = |path: &PathBuf| named(path) != *path && matches!(named(path).try_exists(), Ok(false));
            file.iter().for_each(|path| *is_found.entry(path.clone()).or_default() |= !is_lacking(path));
            *file = file.as_ref().filter(|path| !is_lacking(path)).map(named);
        }
    }
    let unused = is_found.iter().filter(|(_, is_found)| !**is_found);
    unused
        .for_each(|(path, _)| remarks.advise(format!("no table has a file {}, so it does not apply", path.display())));
}

pub(super) fn run(mut job: Job) -> Result<Report> {
    job.datasets.iter_mut().for_each(|dataset| dataset.name = dataset.rules.masked_path(&dataset.name));
    let mut guard = job.guard();
    let claimed = job.output.iter().try_for_each(|output| claim_folders(&output.root(), &mut guard));
    let mut stale = StaleFiles::new(job.name.as_ref().unwrap_or(&job.datasets[0].name));
    let mut perhaps_read = Guard::default();
    job.datasets
        .iter()
        .flat_map(Dataset::other_inputs)
        .for_each(|path| perhaps_read.protect_input(&for_any_table(&path)));
    stale.add(job.files().filter(|(_, path)| perhaps_read.check(path).is_ok()), &guard);
    let result = claimed.and_then(|()| catch_panic(Error::internal, || compare_all(job, guard, &mut stale)));
    result.inspect_err(|error| stale.retract(&error.to_string()))
}

fn compare_all(mut job: Job, mut guard: Guard, stale: &mut StaleFiles) -> Result<Report> {
    stale.mark_unfinished()?;
    let (start, mut timings) = (Start::now(), Timings::default());
    let (runtime, mask) = (Runtime::new(&job.resources)?, Mask::new(job.salt.clone())?);

    let sets = job.datasets.iter().filter(|dataset| dataset.is_set && job.suggestion.is_some());
    let sets = sets.map(Suggestion::of).collect::<Result<Vec<_>>>()?;
    let mut unpaired = timings.measure("open", || job.expand_sets(&runtime))?;
    name_row_files(job.datasets.iter_mut().chain(unpaired.iter_mut().map(|(_, table)| table)), &mut job.remarks);
    job.datasets
        .iter()
        .chain(unpaired.iter().map(|(_, table)| table))
        .flat_map(Dataset::other_inputs)
        .for_each(|file| guard.protect(&file));
    stale.add(job.datasets.iter().flat_map(|dataset| dataset.files.of_rows()), &guard);
    job.claim_files(&mut guard)?;
    // A table that has lost its partner gets no file of rows.
    let orphans = unpaired.iter().flat_map(|(_, table)| table.files.of_rows());
    orphans.filter(|(_, path)| guard.claim_file(path, "").is_ok()).for_each(|(_, path)| RowFile::remove_earlier(&path));
    let Job { name, datasets, output, output_config, mut remarks, suggestion, renderings, keeps_rows, .. } = job;
    let (count, mut reports, mut suggested) = (datasets.len(), Vec::new(), Vec::new());

    // They are published in this order, so a rendering shows the notes of those before it.
    let mut publishers: Vec<Box<dyn Publisher>> = Vec::new();
    if let Some(output) = &output {
        publishers.push(Box::new(ReportTables::begin(output, count, &mask, &runtime, &mut remarks.advice)?));
    }
    for (kind, path) in renderings.files() {
        publishers.push(Box::new(RenderedFile::create(kind, &path)?));
    }
    let mut suggestion = suggestion.as_deref().map(PendingFile::create).transpose()?;
    let borrowed: Vec<&dyn Publisher> = publishers.iter().map(|publisher| &**publisher as _).collect();
    let context = Context {
        runtime: &runtime,
        mask: &mask,
        publishers: &borrowed,
        has_page: keeps_rows || renderings.html.is_some(),
    };

    let (mut findings, mut largest, mut _memory) = (0, 0, None);
    let (mut datasets, mut compared) = (VecDeque::from(datasets), VecDeque::new());
    for index in 0..count {
        if compared.is_empty() {
            runtime.progress.begin_dataset(index, count);
            // The report tables take one dataset at a time.
            let round = next_round(&mut datasets, output.is_none());
            let outline = |dataset: &Dataset| {
                let draft = suggestion.is_some().then(|| Suggestion::of(dataset)).transpose()?;
                Ok((dataset.outline(), draft, dataset.files.of_rows()))
            };
            let outlines = round.iter().map(outline).collect::<Result<Vec<_>>>()?;
            compared.extend(outlines.into_iter().zip(compare_round(round, context, &mut timings)?));
        }
        let ((mut report, draft, row_files), result) =
            compared.pop_front().ok_or_else(|| Error::internal("a dataset was lost"))?;
        match result {
            Ok(mut compared) => {
                suggested.extend(draft.map(|draft| draft.complete(&mut compared, context, &mut timings)).transpose()?);
                report = compared.report;
                stale.spare(&row_files);
            }
            Err(error) if name.is_none() || matches!(error.kind(), ErrorKind::Output | ErrorKind::Interrupted) => {
                return Err(error);
            }
            Err(error) => {
                suggested.extend(draft.map(Suggestion::unchanged));
                report.error = Some(error.to_string());
                row_files.iter().for_each(|(_, path)| RowFile::remove_earlier(path));
            }
        }
        if count > 1 {
            let own = report.memory() + BYTES_PER_DATASET;
            (findings, largest) = (findings + own, own.max(largest));
            // An error names enough memory for the tables that are still to come.
            let charge = |bytes| runtime.charge(bytes, || format!("the result of {}", counted(count as u64, "table")));
            let whole = |error| charge(findings + (count - index) * largest).err().unwrap_or(error);
            _memory = Some(charge(findings).map_err(whole)?);
        }
        reports.push(report);
    }
    if let Some(file) = &mut suggestion {
        for (_, dataset) in &unpaired {
            suggested.push(Suggestion::of(dataset)?.unchanged());
        }
        let taken: HashSet<&str> =
            reports.iter().map(|own| &*own.dataset_name).chain(unpaired.iter().map(|(_, own)| &*own.name)).collect();
        suggested.extend(sets.into_iter().map(|set| set.for_other_tables(&taken)));
        let name = name.as_ref().or(reports.first().map(|report| &report.dataset_name));
        file.write(
            job_file(
                name.map_or("", String::as_str),
                suggested,
                output_config.or(output.as_ref().map(Options::to_json)),
            )
            .as_bytes(),
        )?;
    }

    let only_in = |side| unpaired.iter().filter(|(own, _)| *own == side).map(|(_, table)| table.name.clone()).collect();
    let mut report = Report::new(name, reports, remarks, Stats::new(start, &timings, &runtime))
        .with_unpaired_tables(Sides::of(SIDES.map(only_in)));
    for publisher in publishers {
        publisher.publish(&mut report, &mut timings)?;
        report.stats = Stats::new(start, &timings, &runtime);
    }
    suggestion.map(PendingFile::commit).transpose()?;
    Ok(report)
}
