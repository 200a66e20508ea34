//! Runs a job's datasets in turn, and puts their reports in place.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Job;
use super::dataset::{Context, Dataset};
use super::suggest::{Suggestion, job_file};
use super::tables::expand;
use crate::engine::Timings;
use crate::error::{Error, ErrorKind, Result};
use crate::input::glob_matches;
use crate::output::{FolderNames, Mask, PendingFile};
use crate::plan::SIDES;
use crate::report::{Publisher, RenderedFile, Report, ReportTables, Sides, Start, Stats, check_outside};
use crate::runtime::Runtime;
use crate::wording::quoted;

/// In the path of a dataset's file, this stands for the dataset's name.
const PLACEHOLDER: &str = "{table}";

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

    fn name_row_files(&mut self) {
        let mut names = FolderNames::default();
        for dataset in &mut self.datasets {
            let name = names.claim(&dataset.name);
            for (_, path) in &mut dataset.row_files {
                *path = path.to_str().map_or(path.clone(), |text| text.replace(PLACEHOLDER, &name).into());
            }
        }
    }

    /// Refuses to write a file that would destroy an input or another output, or that the reports would destroy.
    fn check_writable(&self, unpaired: &[(usize, Dataset)]) -> Result<()> {
        let all_inputs = || input_paths(self.datasets.iter().chain(unpaired.iter().map(|(_, table)| table)));
        if let Some(output) = &self.output {
            all_inputs().try_for_each(|path| check_outside(&output.folder, &path))?;
        }
        let files = self.renderings.iter().chain(self.datasets.iter().flat_map(|dataset| &dataset.row_files));
        let files = files.map(|(kind, path)| (kind.flag(), &**path));
        let files: Vec<(String, &Path)> =
            files.chain(self.suggestion.as_deref().map(|path| ("--suggest".into(), path))).collect();
        let inputs = all_inputs().take_while(|_| !files.is_empty()).filter_map(|input| input.canonicalize().ok());
        let (inputs, mut taken): (HashSet<_>, _) = (inputs.collect(), HashMap::new());
        for (flag, path) in &files {
            if let Ok(real) = path.canonicalize() {
                if real.ancestors().any(|folder| inputs.contains(folder)) {
                    return Err(Error::output(path, "it is one of the inputs, or a part of one"));
                }
                if self.file.as_ref() == Some(&real) {
                    return Err(Error::output(path, "it is the job file"));
                }
            }
            if let Some(other) = PendingFile::replaced_by(path).and_then(|real| taken.insert(real, flag)) {
                return Err(Error::usage(match flag == other {
                    true => format!("{flag} names one file for several tables; put {PLACEHOLDER} in its name"),
                    false => format!("{flag} and {other} name the same file"),
                }));
            }
            self.output.iter().try_for_each(|output| check_outside(&output.folder, path))?;
        }
        Ok(())
    }
}

/// The inputs' paths, and what their globs match.
fn input_paths<'a>(datasets: impl Iterator<Item = &'a Dataset>) -> impl Iterator<Item = PathBuf> {
    let paths = datasets
        .flat_map(|own| own.inputs.iter().filter_map(|input| input.local_path()).chain(own.secret_file.clone()));
    paths.flat_map(|path| glob_matches(&path).chain([path]))
}

pub(super) fn run(mut job: Job) -> Result<Report> {
    let (start, mut timings) = (Start::now(), Timings::default());
    let (runtime, mask) = (Runtime::new(&job.resources)?, Mask::new(job.salt.clone())?);
    let sets = job.datasets.iter().filter(|dataset| dataset.is_set && job.suggestion.is_some());
    let sets = sets.map(Suggestion::of).collect::<Result<Vec<_>>>()?;
    let unpaired = timings.measure("open", || job.expand_sets(&runtime))?;
    job.name_row_files();
    job.check_writable(&unpaired)?;
    let Job { name, datasets, output, output_config, mut remarks, suggestion, renderings, .. } = job;
    let (count, mut reports, mut suggested) = (datasets.len(), Vec::new(), Vec::new());

    // They are published in this order, so a rendering shows the notes of those before it.
    let mut publishers: Vec<Box<dyn Publisher>> = Vec::new();
    if let Some(output) = &output {
        publishers.push(Box::new(ReportTables::begin(output, count, &mask, &runtime, &mut remarks.advice)?));
    }
    for (kind, path) in renderings {
        publishers.push(Box::new(RenderedFile::create(kind, &path)?));
    }
    let mut suggestion = suggestion.as_deref().map(PendingFile::create).transpose()?;
    let borrowed: Vec<&dyn Publisher> = publishers.iter().map(|publisher| &**publisher as _).collect();
    let context = Context { runtime: &runtime, mask: &mask, output: output.as_ref(), publishers: &borrowed };

    for (index, dataset) in datasets.into_iter().enumerate() {
        runtime.progress.begin_dataset(index, count);
        let (mut report, draft) =
            (dataset.outline(), suggestion.is_some().then(|| Suggestion::of(&dataset)).transpose()?);
        let row_files = dataset.row_files.clone();
        match dataset.compare(context, &mut timings) {
            Ok(mut compared) => {
                suggested.extend(draft.map(|draft| draft.complete(&mut compared, context, &mut timings)).transpose()?);
                report = compared.report;
            }
            Err(error) if name.is_none() || matches!(error.kind(), ErrorKind::Output | ErrorKind::Interrupted) => {
                return Err(error);
            }
            Err(error) => {
                suggested.extend(draft.map(Suggestion::unchanged));
                report.error = Some(error.to_string());
                let stale = row_files.iter().filter(|(_, path)| path.is_file());
                report.notes.extend(stale.map(|(_, path)| format!("{} is from an earlier run", path.display())));
            }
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
        file.write(job_file(name.map_or("", String::as_str), suggested, output_config, output.as_ref()).as_bytes())?;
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
