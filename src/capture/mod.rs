//! Keeps a snapshot table and a history table from repeated exports. The format is in `docs/store-format.md`.

mod absent;
mod advance;
mod as_table;
mod conversion;
mod digest_cache;
mod export;
mod fields;
mod journal;
mod load;
mod loader;
mod manifest;
mod mend;
mod rebuild;
mod replay;
mod request;
mod revision;
mod schema;
mod settings;
mod store;
mod tables;
mod timeline;
mod upgrade;
mod versions;

use std::path::PathBuf;

pub(crate) use as_table::recognise_store;
pub use manifest::{Load, Mending};
pub use store::Store;
pub use versions::Version;

use self::request::LoadRequest;
use crate::error::{Error, Result, catch_panic};
use crate::input::Input;
use crate::rules::Rules;
use crate::runtime::Resources;

/// One load of an export into a [`Store`], which the first load creates.
///
/// The key, the ignore list and the rules are remembered, so later loads need only the input.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "nothing is loaded until `run`"]
pub struct Capture {
    input: Input,
    request: LoadRequest,
}

impl Capture {
    /// Loads `incoming` into the store at this folder.
    pub fn new(store: impl Into<PathBuf>, incoming: Input) -> Self {
        Self {
            input: incoming,
            request: LoadRequest {
                store: store.into(),
                max_deleted: 50.0,
                max_updated: 100.0,
                ..LoadRequest::default()
            },
        }
    }

    /// The key columns. The first load needs them, and they cannot change.
    pub fn key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.keys.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Columns that are stored but never make a row updated. Replaces the remembered list.
    pub fn ignore(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.ignore.get_or_insert_default().extend(columns.into_iter().map(Into::into));
        self
    }

    /// The load's date as `YYYY-MM-DD`. The default is today in UTC.
    pub fn date(mut self, date: impl Into<String>) -> Self {
        self.request.date = Some(date.into());
        self
    }

    /// The input holds only some of the rows, so none is deleted.
    pub fn partial(mut self, partial: bool) -> Self {
        self.request.partial = partial;
        self
    }

    /// Refuses a load that deletes more than this percentage of the rows. The default is 50.
    pub fn max_deleted(mut self, percent: f64) -> Self {
        self.request.max_deleted = percent;
        self
    }

    /// Refuses a load that updates more than this percentage of the rows. By default there is no limit.
    pub fn max_updated(mut self, percent: f64) -> Self {
        self.request.max_updated = percent;
        self
    }

    /// Lets the [`date`](Self::date) be before the store's latest. Every other date still exports as it did.
    pub fn backfill(mut self, backfill: bool) -> Self {
        self.request.backfill = backfill;
        self
    }

    /// Stored columns that the input no longer has. That updates no row, and exports from this date on lack them.
    pub fn retire(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.retire.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Counts and checks everything, but writes nothing.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.request.dry_run = dry_run;
        self
    }

    /// What does not count as a change. Each kind of rule that is given replaces the remembered ones of its kind.
    pub fn rules(mut self, rules: Rules) -> Self {
        self.request.rules = rules;
        self
    }

    /// Forgets the remembered ignore list and rules, but for those that normalise the key.
    pub fn reset_rules(mut self, reset: bool) -> Self {
        self.request.reset_rules = reset;
        self
    }

    /// On the first load, names the audit column of I, U, D and N. The default is `row_opern`.
    pub fn operation_column(mut self, name: impl Into<String>) -> Self {
        self.request.operation_column = Some(name.into());
        self
    }

    /// On the first load, names the audit column of dates. The default is `rec_eff_dt`.
    pub fn date_column(mut self, name: impl Into<String>) -> Self {
        self.request.date_column = Some(name.into());
        self
    }

    /// The memory, threads and scratch space to use.
    pub fn resources(mut self, resources: Resources) -> Self {
        self.request.resources = resources;
        self
    }

    /// Loads the input, wholly or not at all.
    pub fn run(self) -> Result<Load> {
        catch_panic(Error::internal, || load::load(self.input, &self.request))
    }
}

#[cfg(test)]
mod tests;
