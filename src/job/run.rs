//! Runs a job's datasets in turn, and puts their reports in place.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Job;
use super::dataset::Context;
use super::suggest::Suggestion;
use crate::engine::Timings;
use crate::error::{Error, ErrorKind, Result};
use crate::input::glob_matches;
use crate::output::{FolderNames, Mask, PendingFile};
use crate::report::{Publisher, RenderedFile, Report, ReportTables, Start, Stats, check_outside};
use crate::runtime::Runtime;

/// In the path of a dataset's file, this stands for the dataset's name.
const PLACEHOLDER: &str = "{table}";

impl Job {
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
    fn check_writable(&self) -> Result<()> {
        if let Some(output) = &self.output {
            self.input_paths().try_for_each(|path| check_outside(&output.folder, &path))?;
        }
        let files = self.renderings.iter().chain(self.datasets.iter().flat_map(|dataset| &dataset.row_files));
        let files = files.map(|(kind, path)| (kind.flag(), &**path));
        let files: Vec<(String, &Path)> =
            files.chain(self.suggestion.as_deref().map(|path| ("--suggest".into(), path))).collect();
        let inputs = self.input_paths().take_while(|_| !files.is_empty()).filter_map(|input| input.canonicalize().ok());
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

    /// The inputs' paths, and what their globs match.
    fn input_paths(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.datasets.iter().flat_map(|dataset| &dataset.inputs).filter_map(|input| input.as_path());
        paths.flat_map(|path| glob_matches(path).chain([path.to_path_buf()]))
    }
}

pub(super) fn run(mut job: Job) -> Result<Report> {
    let (start, mut timings) = (Start::now(), Timings::default());
    let (runtime, mask) = (Runtime::new(&job.resources)?, Mask::new(job.salt.clone())?);
    job.name_row_files();
    job.check_writable()?;
    let Job { name, datasets, output, mut notes, suggestion, renderings, .. } = job;
    let (count, mut reports) = (datasets.len(), Vec::new());

    // They are published in this order, so a rendering shows the notes of those before it.
    let mut publishers: Vec<Box<dyn Publisher>> = Vec::new();
    if let Some(output) = &output {
        publishers.push(Box::new(ReportTables::begin(output, count, &mask, &runtime, &mut notes)?));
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
        match dataset.compare(context, &mut timings) {
            Ok(mut compared) => {
                if let Some((draft, file)) = draft.zip(suggestion.as_mut()) {
                    file.write(draft.complete(&mut compared, context, &mut timings)?.as_bytes())?;
                }
                report = compared.report;
            }
            Err(error) if name.is_none() || matches!(error.kind(), ErrorKind::Output | ErrorKind::Interrupted) => {
                return Err(error);
            }
            Err(error) => report.error = Some(error.to_string()),
        }
        reports.push(report);
    }

    let mut report = Report::new(name, reports, notes, Stats::new(start, &timings, &runtime));
    for publisher in publishers {
        publisher.publish(&mut report, &mut timings)?;
        report.stats = Stats::new(start, &timings, &runtime);
    }
    suggestion.map(PendingFile::commit).transpose()?;
    Ok(report)
}
