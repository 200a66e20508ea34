//! Results for people and for programs: tables on disk, a terminal summary, JSON, a web page, Markdown and JUnit.

mod accepted;
mod cells;
mod changed_rows;
mod dataset;
mod exceptions;
mod folder;
mod held_rows;
mod html;
mod html_rows;
mod junit;
mod keys;
mod markdown;
mod model;
mod patch;
mod patch_values;
mod phrases;
mod publisher;
mod row_file;
mod rows;
mod settings;
mod sql_patch;
mod staging;
mod stats;
mod summary;
mod swap;
mod tables;

pub(crate) use accepted::Acceptance;
pub use model::{
    Accepted, Checksum, ColumnReport, DatasetReport, FoundKey, Report, SideReport, Sides, Status, TypeChange,
};

pub(crate) use html_rows::PAGE_ROWS;
pub(crate) use publisher::{DatasetRows, DatasetSink, Publisher, RenderedFile};
pub(crate) use row_file::RowFile;
pub(crate) use rows::Screen;
pub(crate) use settings::{DatasetFiles, NamedFile, Renderings};
pub use settings::{Output, OutputFile};
pub(crate) use staging::claim_folders;
pub(crate) use stats::Start;
pub use stats::Stats;
#[cfg(feature = "python")]
pub(crate) use swap::{FOLDERS, FileSystem, STAGING, Swap};
pub(crate) use tables::ReportTables;
