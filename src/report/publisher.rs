//! What a run writes. Each output is a publisher, and the run knows nothing else of it.

use std::path::Path;

use super::model::{DatasetReport, Report};
use super::settings::OutputFile;
use crate::engine::{Sink, Timings};
use crate::error::{Error, Result};
use crate::input::Table;
use crate::output::{Mask, PendingFile};
use crate::plan::Plan;
use crate::rules::Rules;
use crate::runtime::Runtime;

/// What is known of the rows that a sink will get.
#[derive(Clone, Copy)]
pub(crate) struct DatasetRows<'a> {
    pub name: &'a str,
    pub plan: &'a Plan,
    /// `None` if a side is a fingerprint. The rows then have only their keys.
    pub tables: Option<&'a [Table; 2]>,
    pub rules: &'a Rules,
    pub mask: &'a Mask,
    pub runtime: &'a Runtime,
}

/// One output of a run. Nothing of it is in place until it is published.
pub(crate) trait Publisher: Sync {
    /// The sink for one dataset, if this output needs its rows.
    fn sink<'a>(&'a self, _rows: DatasetRows<'a>) -> Result<Option<Box<dyn DatasetSink + 'a>>> {
        Ok(None)
    }

    /// Removes what the last sink wrote, since its dataset has failed.
    fn discard_dataset(&self) -> Result<()> {
        Ok(())
    }

    /// Puts the output in place, once every dataset has been compared. It may add notes.
    fn publish(self: Box<Self>, _report: &mut Report, _timings: &mut Timings) -> Result<()> {
        Ok(())
    }
}

/// A publisher's sink for the rows of one dataset.
pub(crate) trait DatasetSink: Sink {
    /// Whether it is to hear only of the differences that are not accepted.
    fn skips_accepted(&self) -> bool {
        false
    }

    /// Called once every row has been seen. It may add notes. Dropping the sink instead discards its rows.
    fn finish(self: Box<Self>, report: &mut DatasetReport) -> Result<()>;
}

/// A file that is made from the result alone, such as the web page.
pub(crate) struct RenderedFile {
    kind: OutputFile,
    file: PendingFile,
    render: fn(&Report) -> String,
}

impl RenderedFile {
    pub fn create(kind: OutputFile, path: &Path) -> Result<Self> {
        let render = match kind {
            OutputFile::Html => Report::html,
            OutputFile::Markdown => Report::markdown,
            OutputFile::Junit => Report::junit,
            OutputFile::ChangedRows | OutputFile::Patch => return Err(Error::internal("rows cannot be rendered")),
        };
        Ok(Self { kind, file: PendingFile::create(path)?, render })
    }

    pub fn write(mut self, report: &Report) -> Result<()> {
        self.file.write((self.render)(report).as_bytes())?;
        self.file.commit()
    }
}

impl Publisher for RenderedFile {
    fn publish(self: Box<Self>, report: &mut Report, _: &mut Timings) -> Result<()> {
        report.has_page |= self.kind == OutputFile::Html;
        self.write(report)
    }
}
