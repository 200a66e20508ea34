//! The public description of a table to read: a path or an Arrow reader, with options.

use std::io::Read;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatchReader;

use super::database::{self, Vendor, database_file, is_subquery};
use super::opened::Table;
use crate::error::{Error, Result};
use crate::exception::Remarks;
use crate::input::format::{FINGERPRINT_EXTENSION, ReadOptions};
use crate::input::storage::{Address, Location, local_path, shown_path};
use crate::runtime::Runtime;
use crate::value::Type;

/// One of the two tables to compare.
#[non_exhaustive]
pub struct Input {
    pub(super) origin: Origin,
    pub(crate) options: Vec<(String, String)>,
    /// The input comes from a job file, so Spark's defaults hold.
    pub(crate) in_job: bool,
    /// Only its columns count, since it stands for a table that does not exist.
    pub(crate) has_no_rows: bool,
    /// It is a store, which only a later module can read.
    pub(crate) store: Option<StoreReader>,
    /// It is one of many tables, perhaps of several formats, that all got these options.
    pub(crate) is_one_of_many: bool,
    /// Those of its options that were given for the other side too, and so need not apply to this one.
    pub(crate) shared: Vec<(String, String)>,
    /// What its caller has to tell of it.
    pub(crate) remarks: Remarks,
    /// The types that `inferSchema` gives, if they are known already. Spark infers them once for all of a table's
    /// partitions.
    pub(crate) inferred_types: Option<Vec<Option<Type>>>,
}

#[derive(Clone, Copy)]
pub(crate) struct StoreReader {
    pub table: fn(&Path, &ReadOptions, &Runtime) -> Result<Table>,
    pub key: fn(&Path) -> Result<Vec<String>>,
}

pub(super) enum Origin {
    Path(PathBuf),
    Batches(Box<dyn RecordBatchReader + Send>),
}

impl Input {
    /// A file, a folder, a glob or a pipe; `-` is standard input. It may also be the URL of an object store or a web
    /// server, or a database's URI. See `docs/sources.md`.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::of(Origin::Path(local_path(path.into())))
    }

    /// Arrow batches, which are read once.
    pub fn arrow(reader: impl RecordBatchReader + Send + 'static) -> Self {
        Self::of(Origin::Batches(Box::new(reader)))
    }

    fn of(origin: Origin) -> Self {
        let (options, in_job, has_no_rows, is_one_of_many, shared, remarks) = Default::default();
        Self {
            origin,
            options,
            in_job,
            has_no_rows,
            store: None,
            is_one_of_many,
            shared,
            remarks,
            inferred_types: None,
        }
    }

    /// Sets a reading option, such as `sep`, `nullValue` or `timeZone`. They are listed in `docs/inputs.md`.
    /// Each `nullValue` adds to the earlier ones.
    pub fn option(mut self, name: &str, value: &str) -> Self {
        self.options.push((name.into(), value.into()));
        self
    }

    /// Another input with these options, at this path.
    pub(crate) fn at(&self, path: impl Into<PathBuf>) -> Self {
        let path: PathBuf = path.into();
        Self {
            options: self.options.clone(),
            in_job: self.in_job,
            has_no_rows: self.has_no_rows,
            store: self.store.filter(|_| self.as_path() == Some(&path)),
            is_one_of_many: self.is_one_of_many,
            shared: self.shared.clone(),
            ..Self::path(path)
        }
    }

    /// Marks the options that both sides have. A fingerprint has no use for one that chooses a table.
    pub(crate) fn share_options([source, target]: &mut [Self; 2]) {
        let has_fingerprint = source.is_fingerprint() || target.is_fingerprint();
        let may_be_idle = |name: &str| !has_fingerprint || !ReadOptions::chooses_table(name);
        let both = source.options.iter().filter(|own| target.options.contains(own) && may_be_idle(&own.0));
        let both: Vec<_> = both.cloned().collect();
        source.shared.extend(both.clone());
        target.shared.extend(both);
    }

    /// The same input once more, if it has a path.
    pub(crate) fn repeated(&self) -> Option<Self> {
        self.as_path().map(|path| self.at(path))
    }

    pub(crate) fn as_path(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Path(path) => Some(path),
            Origin::Batches(_) => None,
        }
    }

    /// The last value that was given for an option.
    pub(crate) fn given(&self, option: &str) -> Option<&str> {
        self.options.iter().rfind(|(name, _)| name.trim().eq_ignore_ascii_case(option)).map(|(_, value)| &**value)
    }

    /// Its options, checked.
    pub(crate) fn read_options(&self, redact: bool) -> Result<ReadOptions> {
        Ok(ReadOptions { redact, ..ReadOptions::parse(&self.options, self.in_job)? })
    }

    pub(super) fn vendor(&self) -> Option<Vendor> {
        Vendor::of(self.as_path()?, self.given("driver"))
    }

    pub(crate) fn is_database(&self) -> bool {
        self.vendor().is_some()
    }

    pub(crate) fn is_postgres(&self) -> bool {
        self.vendor() == Some(Vendor::Postgres)
    }

    /// What it is, if the path alone shows that its rows have no order.
    pub(crate) fn unordered_kind(&self) -> Option<&'static str> {
        let is_table = self.is_database() && self.given("query").is_none();
        self.is_fingerprint()
            .then_some("a fingerprint")
            .or(self.store.map(|_| "a store"))
            .or(is_table.then_some("a database's table without the option query"))
    }

    /// Whether it is standard input, a pipe or a device.
    pub(crate) fn is_pipe(&self) -> bool {
        self.as_path()
            .is_some_and(|path| path == "-" || path.metadata().is_ok_and(|own| !own.is_file() && !own.is_dir()))
    }

    pub(crate) fn is_fingerprint(&self) -> bool {
        let is_named = |name: &std::ffi::OsStr| name.eq_ignore_ascii_case(FINGERPRINT_EXTENSION);
        Path::new(&self.shown(false)).extension().is_some_and(is_named) && !self.is_database()
    }

    /// Its bytes and their number, if it is one file.
    pub(crate) fn whole_file(&self, redact: bool, runtime: &Runtime) -> Result<(Box<dyn Read + Send>, u64)> {
        let access = self.read_options(redact)?.access;
        let blob = Location::new(self.as_path().unwrap_or("".as_ref()), &access, redact, runtime)?.blob()?;
        let blob =
            blob.ok_or_else(|| Error::input(format!("cannot open {}: there is no such file", self.shown(redact))))?;
        blob.read_ahead(0..blob.len());
        Ok((Box::new(blob.open().map_err(|error| error.within(self.shown(redact)))?), blob.len()))
    }

    /// The path by which it may be found on this machine, so that no output replaces it.
    pub(crate) fn local_path(&self) -> Option<PathBuf> {
        self.as_path().map(database_file)
    }

    /// Its path or URL as outputs name it, with no password or token. Under a mask, it has no values of `k=v` folders.
    pub(crate) fn shown(&self, redact: bool) -> String {
        match (self.as_path(), self.vendor()) {
            (None, _) => "an Arrow stream".into(),
            (Some(path), None | Some(Vendor::Sqlite | Vendor::Duckdb)) => shown_path(path, redact),
            (Some(uri), Some(_)) => Address::new(&uri.to_string_lossy()).shown,
        }
    }

    /// `orders` for `old/orders.csv.gz` or a table of that name, and `old` for `old/*.csv`.
    pub(crate) fn stem(&self) -> Option<String> {
        if let Some(table) = self.given("dbtable").filter(|table| self.is_database() && !is_subquery(table)) {
            return Some(table.trim_end_matches(".*").replace('"', ""));
        }
        let shown = self.as_path().map(|_| self.shown(false))?;
        let shown = shown.split_once('?').filter(|_| self.is_database()).map_or(&*shown, |(start, _)| start);
        let mut parts = Path::new(shown.trim_start_matches("sqlite:").trim_start_matches("duckdb:"))
            .iter()
            .rev()
            .map(|part| part.to_string_lossy());
        let plain = parts.find(|part| !part.contains(['*', '?']))?;
        let uncompressed =
            [".gz", ".zst", ".bz2", ".xz"].iter().find_map(|suffix| plain.strip_suffix(suffix)).unwrap_or(&plain);
        Some(Path::new(uncompressed).file_stem()?.to_string_lossy().into_owned()).filter(|stem| stem != "-")
    }

    /// The columns of its primary key, if it is a database's table and has one.
    pub(crate) fn primary_key(&self, redact: bool, runtime: &Runtime) -> Result<Vec<String>> {
        if let Some((store, path)) = self.store.zip(self.as_path()) {
            return (store.key)(path);
        }
        let table = self.given("dbtable").filter(|table| !is_subquery(table));
        let (Some(uri), Some(vendor), Some(table)) = (self.as_path(), self.vendor(), table) else {
            return Ok(Vec::new());
        };
        let key =
            database::connect(uri, vendor, &self.read_options(redact)?, runtime).and_then(|own| own.primary_key(table));
        key.map_err(|error| error.within(self.shown(redact)))
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // An option that is not ours may be a secret.
        let options: Vec<_> = self.options.iter().filter(|(name, _)| ReadOptions::known_name(name).is_some()).collect();
        let path = self.as_path().map(|_| self.shown(false));
        f.debug_struct("Input").field("path", &path).field("options", &options).finish_non_exhaustive()
    }
}
