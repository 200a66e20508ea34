//! Results for people and for programs: tables on disk, a terminal summary, JSON and a web page.

mod cells;
mod dataset;
mod folder;
mod html;
mod keys;
mod model;
mod phrases;
mod publisher;
mod settings;
mod staging;
mod summary;
mod swap;
mod tables;

pub use model::{ColumnReport, DatasetReport, Report, Sides, Stats, Status, TypeChange};
pub(crate) use publisher::{DatasetSink, Publisher, Render, RenderedFile};
pub use settings::Output;
pub(crate) use staging::check_outside;
#[cfg(feature = "python")]
pub(crate) use swap::{FOLDERS, FileSystem, STAGING, Swap};
pub(crate) use tables::ReportTables;
