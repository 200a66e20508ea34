//! Reading a store: its loads, its rows on any date, and its soundness.

use std::path::{Path, PathBuf};

use super::journal::{ReadLock, strays};
use super::manifest::{HISTORY, Load, Manifest, SNAPSHOT, damage, parse_date, require_whole};
use super::tables::{Stored, read_rows, writable};
use super::versions::Version;
use crate::error::{Error, ErrorKind, Result, catch_panic};
use crate::output::{Destination, PendingFile, RowWriter, TableFormat, TableWriter};
use crate::runtime::{Resources, Runtime};
use crate::value::Type;

/// A snapshot table and a history table that [`Capture`](super::Capture) keeps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Store {
    root: PathBuf,
    resources: Resources,
    pub(crate) export_options: Vec<(String, String)>,
}

impl Store {
    /// The store in this folder. Nothing is read until it is asked for.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { root: folder.into(), resources: Resources::default(), export_options: Vec::new() }
    }

    /// The memory, threads and scratch space to use.
    pub fn resources(mut self, resources: Resources) -> Self {
        self.resources = resources;
        self
    }

    fn read<T>(&self, work: impl FnOnce(&Manifest, &Runtime) -> Result<T>) -> Result<T> {
        catch_panic(Error::internal, || {
            let runtime = Runtime::new(&self.resources)?;
            let reading = ReadLock::begin(&self.root, &runtime.progress)?;
            let manifest = reading
                .manifest
                .as_ref()
                .ok_or_else(|| Error::usage(format!("there is no store at {}", self.root.display())))?;
            work(manifest, &runtime)
        })
    }

    /// Every load, oldest first.
    pub fn loads(&self) -> Result<Vec<Load>> {
        self.read(|manifest, _| Ok(manifest.loads.clone()))
    }

    /// One key's versions, oldest first. `key` has each key column's name with its value as text.
    pub fn versions(&self, key: &[(&str, &str)]) -> Result<Vec<Version>> {
        self.read(|manifest, runtime| {
            require_whole(&self.root, manifest.files_in(HISTORY), runtime)?;
            Stored::open(&self.root, manifest, runtime)?.versions(key)
        })
    }

    /// Writes the data columns as they were at the end of a date, `YYYY-MM-DD`, or as they are now.
    /// The file's name gives its format: `.parquet`, or `.csv`, `.tsv` or `.jsonl` with or without `.gz` or `.zst`.
    pub fn export(&self, file: impl AsRef<Path>, as_of: Option<&str>) -> Result<()> {
        let file = file.as_ref();
        as_of.map(parse_date).transpose()?;
        let format = TableFormat::for_file(file, &self.export_options)?;
        self.read(|manifest, runtime| {
            let folder = Path::new(".").join(file).ancestors().find_map(|part| part.canonicalize().ok());
            if self.root.canonicalize().is_ok_and(|root| folder.is_some_and(|folder| folder.starts_with(root))) {
                return Err(Error::output(file, "it is inside the store"));
            }
            let dates: Vec<&str> =
                manifest.dates().into_iter().filter(|date| as_of.is_none_or(|as_of| *date <= as_of)).collect();
            let latest = *dates.last().ok_or_else(|| {
                Error::usage(format!("--as-of: the store's first load is of {}", manifest.loads[0].date))
            })?;
            let is_current = latest == manifest.latest_date();
            let folders = if is_current {
                vec![SNAPSHOT.into()]
            } else {
                dates.iter().map(|date| manifest.settings.history_folder(date)).collect()
            };
            require_whole(
                &self.root,
                folders.iter().flat_map(|folder: &String| manifest.files_in(folder)).collect(),
                runtime,
            )?;

            let (stored, pending) = (Stored::open(&self.root, manifest, runtime)?, PendingFile::create(file)?);
            let table = if is_current {
                stored.table(SNAPSHOT, &stored.columns)?
            } else {
                stored.history(&dates, &stored.columns)?
            };
            let alive = (!is_current).then(|| stored.alive(&table)).transpose()?;
            runtime.progress.begin("writing the export", 1.0);
            let destination = Destination::File(pending.draft().into());
            let mut columns = writable(&stored.columns);
            // In JSON, a document that was written as a string would read back as that string.
            for column in columns.iter_mut().filter(|column| column.kind == Type::Document && format.is_json()) {
                column.kind = Type::Json;
            }
            let mut out = TableWriter::new(columns, &format, destination, runtime.budget.per_thread / 2, runtime)?;
            out.expected_rows = table.size().map_or(0, |size| size.rows);
            let is_wanted = |row| alive.as_ref().is_none_or(|alive| alive.contains(row));
            read_rows(&table, stored.columns.len(), is_wanted, runtime, || RowWriter::new(&out, []))?;
            out.finish(true)?;
            pending.commit()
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
            stored.disagreements(
                &stored.history(&manifest.dates(), &stored.columns)?,
                &stored.table(SNAPSHOT, &stored.columns)?,
            )
        });
        problems
            .or_else(|error| if error.kind() == ErrorKind::Input { Ok(vec![error.to_string()]) } else { Err(error) })
    }
}
