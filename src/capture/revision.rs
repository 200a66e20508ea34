//! The next state of a store, while it is written. Every command that changes a store makes one, and commits it.
//!
//! No file is ever changed. A revision adds files and drops others, and those that it says nothing of stay.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::digest_cache;
use super::journal::Writing;
use super::manifest::{DIGESTS, FORMAT_VERSION, HISTORY, Manifest, SNAPSHOT, Settings, StoredFile, require_whole};
use super::tables::{RowSet, Stored, read_rows, writable};
use crate::error::{Error, Result};
use crate::input::Table;
use crate::output::{Destination, OutputFormat, RowWriter, TableFormat, TableWriter};
use crate::runtime::{Queue, Runtime};
use crate::value::{Column, Type};

/// A snapshot has about this many files, so that a load which changes few rows writes little.
const SNAPSHOT_FILES: u64 = 64;

pub(super) struct Revision<'a> {
    writing: Writing,
    /// Files are named after it, so that no reader mistakes one for a file that it has cached.
    number: u64,
    /// The data columns of its files.
    pub columns: &'a [Column],
    pub settings: &'a Settings,
    stored: Option<&'a Stored<'a>>,
    format: TableFormat,
    added: Mutex<Vec<PathBuf>>,
    dropped: Mutex<HashSet<String>>,
    pub runtime: &'a Runtime,
}

impl<'a> Revision<'a> {
    pub fn new(
        writing: Writing,
        stored: Option<&'a Stored<'a>>,
        columns: &'a [Column],
        settings: &'a Settings,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        let mut format = TableFormat::new(OutputFormat::Parquet, &[], &mut Vec::new())?;
        format.is_for_store = true;
        let number = writing.manifest.as_ref().map_or(0, Manifest::next_revision);
        let (added, dropped) = Default::default();
        Ok(Self { writing, number, columns, settings, stored, format, added, dropped, runtime })
    }

    /// Where the files of one of the store's folders are written.
    pub fn folder(&self, folder: &str) -> PathBuf {
        self.writing.pending().join(folder)
    }

    pub fn stem(&self) -> String {
        format!("part-{:05}", self.number)
    }

    /// Starts new files for a folder. Each thread's writer may take `1 / share` of that thread's memory.
    pub fn writer(&self, folder: &str, share: usize) -> Result<TableWriter<'_>> {
        let mut columns = writable(self.columns);
        columns.push(Column::new(&self.settings.operation_column, Type::Text));
        columns.extend((!folder.starts_with(HISTORY)).then(|| Column::new(&self.settings.date_column, Type::Date)));
        let destination = Destination::Parts { folder: self.folder(folder), stem: self.stem(), most_files: None };
        let mut writer =
            TableWriter::new(columns, &self.format, destination, self.runtime.budget.per_thread / share, self.runtime)?;
        if folder == SNAPSHOT {
            writer.least_files = Some(SNAPSHOT_FILES);
            writer.expected_rows = self.stored.map_or(0, |stored| stored.manifest.rows());
        }
        Ok(writer)
    }

    /// Makes a writer's files part of the folder. One that would have no file gets an empty one, for its columns.
    pub fn finish(&self, folder: &str, writer: &TableWriter) -> Result<()> {
        let has_files = self.stored_files(folder).iter().any(|file| !self.dropped.lock().contains(&file.path));
        self.add(writer.finish(!has_files)?);
        Ok(())
    }

    pub fn add(&self, paths: impl IntoIterator<Item = PathBuf>) {
        self.added.lock().extend(paths);
    }

    fn stored_files(&self, folder: &str) -> Vec<&'a StoredFile> {
        self.stored.map_or(Vec::new(), |stored| stored.manifest.files_in(folder))
    }

    pub fn drop_files<'f>(&self, files: impl IntoIterator<Item = &'f StoredFile>) {
        self.dropped.lock().extend(files.into_iter().map(|file| file.path.clone()));
    }

    pub fn drop_folder(&self, folder: &str) {
        self.drop_files(self.stored_files(folder));
    }

    /// Whether the stored files have other columns than its own. Most readers take one file's schema for all.
    fn changes_columns(&self) -> bool {
        let fields = |columns| writable(columns).iter().map(Column::to_arrow).collect::<Vec<_>>();
        self.stored.is_some_and(|stored| fields(&stored.columns) != fields(self.columns))
    }

    /// Drops the files of a folder in whose rows something changes. `table` is that folder. The rows of the files that
    /// stay are added to `settled`, so that the rest of it is what must be written again.
    pub fn drop_changed(&self, folder: &str, table: &Table, changes: impl Fn(Range<u64>) -> bool, settled: &RowSet) {
        let is_all = self.changes_columns();
        for (file, rows) in self.stored_files(folder).into_iter().zip(table.rows_by_file()) {
            match is_all || rows.is_empty() && !folder.starts_with(HISTORY) || changes(rows.clone()) {
                true => self.drop_files([file]),
                false => settled.insert_all(rows),
            }
        }
    }

    /// Takes the `gone` rows out of a folder, and gives all its files the revision's columns.
    pub fn rewrite(&self, folder: &str, table: &Table, gone: &RowSet) -> Result<()> {
        self.drop_changed(folder, table, |rows| gone.has_any(rows), gone);
        let writer = self.writer(folder, 4)?;
        read_rows(
            table,
            writer.columns.len(),
            |row| !gone.contains(row),
            self.runtime,
            || RowWriter::new(&writer, []),
        )?;
        self.finish(folder, &writer)
    }

    /// Gives the history of these dates the revision's columns, if it has others.
    pub fn conform_history(&self, dates: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let Some(stored) = self.stored.filter(|_| self.changes_columns()) else { return Ok(()) };
        dates.into_iter().try_for_each(|date| {
            let folder = self.settings.history_folder(date);
            require_whole(stored.root, stored.manifest.files_in(&folder), self.runtime)?;
            let table = stored.history(&[date], self.columns)?;
            self.rewrite(&folder, &table, &RowSet::new(&table, self.runtime)?)
        })
    }

    /// Makes `manifest`, with the revision's files, the store's state.
    pub fn commit(self, mut manifest: Manifest) -> Result<()> {
        self.runtime.progress.begin("committing", 1.0);
        let (pending, dropped) = (self.writing.pending(), self.dropped.into_inner());
        let (of_digests, added): (Vec<_>, Vec<_>) = self
            .added
            .into_inner()
            .iter()
            .map(|path| listed_path(path, &pending))
            .partition(|path| path.starts_with(DIGESTS));
        let earlier = self.writing.manifest.iter().flat_map(|earlier| &earlier.files);
        let mut files: Vec<_> =
            earlier.filter(|file| self.stored.is_some() && !dropped.contains(&file.path)).cloned().collect();
        // Digests go when their rows do.
        let of_snapshot = files.iter().map(|file| &file.path).chain(&added).filter(|path| path.starts_with(SNAPSHOT));
        let stems: HashSet<String> = of_snapshot.map(|path| digest_cache::stem(path).into()).collect();
        let is_needed = |path: &String| !path.starts_with(DIGESTS) || stems.contains(digest_cache::stem(path));
        files.retain(|file| is_needed(&file.path));
        let queue = Queue::new(added.into_iter().chain(of_digests).filter(is_needed));
        let measured = self.runtime.on_each_thread(|| {
            let paths = std::iter::from_fn(|| queue.next(self.runtime).transpose());
            let measure =
                |path: String| StoredFile::measure(&pending, path).map_err(|cause| Error::output(&pending, cause));
            paths.map(|path| measure(path?)).collect::<Result<Vec<_>>>()
        })?;
        files.extend(measured.concat());
        files.sort_by(|a, b| a.path.cmp(&b.path));
        (manifest.format_version, manifest.revision, manifest.files) = (FORMAT_VERSION, self.number, files);
        manifest.drop_unused_setups();
        self.writing.commit(&manifest, &self.runtime.progress)
    }
}

/// The path of a pending file as a manifest lists it.
fn listed_path(path: &Path, pending: &Path) -> String {
    let parts = path.strip_prefix(pending).unwrap_or(path).iter().map(|part| part.to_string_lossy());
    parts.collect::<Vec<_>>().join("/")
}
