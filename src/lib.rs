//! Compares two tables by key, however large, in a fixed amount of memory, and says why they differ.
//!
//! ```
//! use rowdiff::{Comparison, Input, Rules};
//!
//! let report = Comparison::new(Input::path("fixtures/orders.parquet"), Input::path("fixtures/orders.csv"))
//!     .key(["id"])
//!     .rules(Rules::default().tolerance(Some("amount"), "0.01"))
//!     .run()?;
//! assert!(!report.passed());
//! println!("{}", report.summary());
//! # Ok::<(), rowdiff::Error>(())
//! ```
//!
//! [`Input::arrow`] takes any Arrow `RecordBatchReader`, [`Job`] runs a job file, a [`Fingerprinter`] hashes a table, and
//! [`Capture`] keeps its history in a [`Store`]. The plan, the path taken, partitions and spills are logged through the
//! `log` crate, at the debug level. No cell's value is.

#![warn(missing_docs)]
// What the optional readers share is of no use in a build without them.
#![cfg_attr(
    not(all(feature = "avro", feature = "cli", feature = "databases", feature = "delta", feature = "excel")),
    allow(dead_code, unused)
)]

// In the order in which data flows. Each module imports only from those above it.
mod error;

mod wording;

mod exception;

mod runtime;

mod value;

mod sql;

mod cell;

mod filter;

mod options;

mod rules;

mod input;

mod plan;

mod row;

mod spill;

mod engine;

mod output;

mod fingerprint;

mod explain;

mod report;

mod capture;

mod job;

#[cfg(feature = "cli")]
mod cli;

#[cfg(feature = "python")]
mod python;

#[cfg(feature = "python")]
mod allocator;

#[cfg(any(test, fuzzing))]
pub mod fuzz;

/// The version of Arrow whose batches [`Input::arrow`] takes.
pub use arrow;
pub use capture::{Capture, Load, Mending, Store, Version};
#[cfg(feature = "cli")]
pub use cli::run_command;
pub use error::{Error, ErrorKind, Result};
pub use exception::{Exception, ExceptionKind};
pub use explain::{
    Cause, CauseKind, Example, FieldDifference, KeyRange, Location, Misplaced, Rename, UnpairedRows, ValueRange,
};
pub use fingerprint::{Fingerprint, Fingerprinter};
pub use input::Input;
pub use job::{Comparison, Job};
pub use output::OutputFormat;
pub use report::{
    Accepted, Checksum, ColumnReport, DatasetReport, FoundKey, Output, OutputFile, Report, SideReport, Sides, Stats,
    Status, TypeChange,
};
pub use rules::{ColumnType, Criteria, Rules};
pub use runtime::{Progress, Resources};
