//! A store that exists: reading it, checking it and mending it.

use std::path::{Path, PathBuf};

use super::export::Export;
use super::journal::{Access, strays};
use super::manifest::{Day, HISTORY, Load, Manifest, Mending, SNAPSHOT, damage, parse_date, require_whole};
use super::mend::{self, open_for_change};
use super::tables::Stored;
use super::versions::Version;
use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::output::TableFormat;
use crate::runtime::{Resources, Runtime};

/// A snapshot table and a history table that [`Capture`](super::Capture) keeps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Store {
    root: PathBuf,
    resources: Resources,
    dry_run: bool,
    pub(crate) export_options: Vec<(String, String)>,
}

impl Store {
    /// The store in this folder. Nothing is read until it is asked for.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { root: folder.into(), resources: Resources::default(), dry_run: false, export_options: Vec::new() }
    }

    /// The memory, threads and scratch space to use.
    pub fn resources(mut self, resources: Resources) -> Self {
        self.resources = resources;
        self
    }

    /// Makes [`undo`](Self::undo) and [`forget`](Self::forget) say what they would do, and the exports check what they
    /// would read. Nothing is written.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    fn open<T>(&self, only_reads: bool, work: impl FnOnce(&Manifest, Access, &Runtime) -> Result<T>) -> Result<T> {
        catch_panic(Error::internal, || {
            let runtime = Runtime::new(&self.resources)?;
            let access = Access::begin(&self.root, only_reads || !self.root.exists(), &runtime.progress)?;
            let absent = || Error::usage(format!("there is no store at {}", self.root.display()));
            work(&access.manifest().ok_or_else(absent)?.clone(), access, &runtime)
        })
    }

    fn read<T>(&self, work: impl FnOnce(&Manifest, &Runtime) -> Result<T>) -> Result<T> {
        self.open(true, |manifest, _lock, runtime| work(manifest, runtime))
    }

    /// Each date's load, oldest first. Several loads of one date are one, with the date's net change.
    pub fn loads(&self) -> Result<Vec<Load>> {
        self.read(|manifest, runtime| {
            let days = match manifest.dates().len() < manifest.loads.len() {
                true => Stored::open(&self.root, manifest, runtime)?.upgraded()?.loads,
                false => manifest.loads.clone(),
            };
            Ok(days.into_iter().map(|day| day.load).collect())
        })
    }

    /// Every undo, backfill, retirement and erasure, oldest first.
    pub fn mendings(&self) -> Result<Vec<Mending>> {
        self.read(|manifest, _| Ok(manifest.mendings.clone()))
    }

    /// One key's versions, oldest first. `key` has each key column's name with its value as text.
    pub fn versions(&self, key: &[(&str, &str)]) -> Result<Vec<Version>> {
        self.read(|manifest, runtime| {
            require_whole(&self.root, manifest.files_in(HISTORY), runtime)?;
            Stored::open(&self.root, manifest, runtime)?.versions(key, None)
        })
    }

    /// Writes the data columns as they were at the end of a date, `YYYY-MM-DD`, or as they are now.
    /// The file's name gives its format: `.parquet`, or `.csv`, `.tsv` or `.jsonl` with or without `.gz` or `.zst`.
    pub fn export(&self, file: impl AsRef<Path>, as_of: Option<&str>) -> Result<()> {
        self.write(file.as_ref(), as_of, false)
    }

    /// Like [`export`](Self::export), but writes each version of each key up to that date, with `valid_from` and
    /// `valid_to`. That one is the first date on which the version no longer held, or NULL while it does.
    pub fn export_scd2(&self, file: impl AsRef<Path>, as_of: Option<&str>) -> Result<()> {
        self.write(file.as_ref(), as_of, true)
    }

    fn write(&self, file: &Path, as_of: Option<&str>, has_every_version: bool) -> Result<()> {
        as_of.map(parse_date).transpose()?;
        let format = &TableFormat::for_file(file, &self.export_options)?;
        let export = Export { file, format, as_of, has_every_version, dry_run: self.dry_run };
        self.read(|manifest, runtime| Stored::open(&self.root, manifest, runtime)?.export(export))
    }

    /// Takes back every date after `to`, `YYYY-MM-DD`, or else the latest. The tables, the columns and the rules are then
    /// as they were. A `to` before the first date is refused.
    pub fn undo(&self, to: Option<&str>) -> Result<Mending> {
        self.open(self.dry_run, |manifest, access, runtime| {
            mend::undo(&open_for_change(&self.root, manifest, runtime)?, to, access)
        })
    }

    /// Removes every version of a key from every file. `key` is as for [`versions`](Self::versions). It is an error if
    /// the store has none.
    pub fn forget(&self, key: &[(&str, &str)]) -> Result<Mending> {
        self.open(self.dry_run, |manifest, access, runtime| {
            mend::forget(&open_for_change(&self.root, manifest, runtime)?, key, access)
        })
    }

    /// What is wrong with the store: nothing, if its files are whole and its history replays to its snapshot.
    pub fn verify(&self) -> Result<Vec<String>> {
        let problems = self.read(|manifest, runtime| {
            runtime.progress.begin("checking the files", 0.1);
            let problems =
                [damage(&self.root, manifest.files.iter().collect(), runtime)?, strays(&self.root, manifest)].concat();
            if !problems.is_empty() {
                return Ok(problems);
            }
            let stored = Stored::open(&self.root, manifest, runtime)?;
            manifest.setups.iter().try_for_each(|setup| setup.columns().map(drop))?;
            let history = stored.history(&manifest.dates(), &stored.columns)?;
            let mut problems = stored.disagreements(&history, &stored.table(SNAPSHOT, &stored.columns)?)?;
            for Day { load, .. } in stored.upgraded()?.loads {
                if stored.counts_in_history(&load)? != [load.inserted, load.updated, load.deleted] {
                    problems.push(format!("the log's counts of {} are not those of its history", load.date));
                }
            }
            Ok(problems)
        });
        problems
            .or_else(|error| if error.kind() == ErrorKind::Input { Ok(vec![error.to_string()]) } else { Err(error) })
    }
}
