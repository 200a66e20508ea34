//! Runs a job's datasets in turn, and puts their reports in place.

use std::path::Path;
use std::time::Instant;

use super::Job;
use super::dataset::Context;
use super::suggest::Suggestion;
use crate::engine::Timings;
use crate::error::{Error, ErrorKind, Result};
use crate::input::glob_matches;
use crate::output::{Mask, PendingFile};
use crate::report::{Publisher, RenderedFile, Report, ReportTables, Stats, check_outside};
use crate::runtime::Runtime;

impl Job {
    /// Refuses to write `path` if that would destroy an input, or if the reports would destroy it.
    fn check_writable(&self, path: &Path) -> Result<()> {
        let mut inputs = self.input_paths().filter_map(|input| input.canonicalize().ok());
        if path.canonicalize().is_ok_and(|real| inputs.any(|input| real.starts_with(input))) {
            return Err(Error::output(path, "it is one of the inputs, or a part of one"));
        }
        self.output.iter().try_for_each(|output| check_outside(&output.folder, path))
    }

    /// The inputs' paths, and what their globs match.
    fn input_paths(&self) -> impl Iterator<Item = std::path::PathBuf> {
        let paths = self.datasets.iter().flat_map(|dataset| &dataset.inputs).filter_map(|input| input.as_path());
        paths.flat_map(|path| glob_matches(path).chain([path.to_path_buf()]))
    }
}

pub(super) fn run(job: Job) -> Result<Report> {
    let (start, mut timings) = (Instant::now(), Timings::default());
    let (runtime, mask) = (Runtime::new(&job.resources)?, Mask::new(job.salt.clone())?);
    if let Some(output) = &job.output {
        job.input_paths().try_for_each(|path| check_outside(&output.folder, &path))?;
    }
    job.renderings.iter().map(|(path, _)| path).chain(&job.suggestion).try_for_each(|path| job.check_writable(path))?;
    let Job { name, datasets, output, mut notes, suggestion, renderings, .. } = job;
    let (count, mut reports) = (datasets.len(), Vec::new());

    // They are published in this order, so a rendering shows the notes of those before it.
    let mut publishers: Vec<Box<dyn Publisher>> = Vec::new();
    if let Some(output) = &output {
        publishers.push(Box::new(ReportTables::begin(output, count, &mask, &runtime, &mut notes)?));
    }
    for (path, render) in renderings {
        publishers.push(Box::new(RenderedFile::create(&path, render)?));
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
