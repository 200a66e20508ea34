//! `rowdiff-store.json`: the settings, the loads, and every file with its checksum.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Component, Path};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::report::Stats;
use crate::rules::ColumnType;
use crate::runtime::{Queue, Runtime};
use crate::wording::quoted;

pub(super) const FORMAT_VERSION: u64 = 1;
pub(super) const MANIFEST: &str = "rowdiff-store.json";
pub(super) const SNAPSHOT: &str = "snapshot";
pub(super) const HISTORY: &str = "history";
pub(super) const DIGESTS: &str = "_digests";
/// The rows that the latest date updated or deleted, as they were before it.
pub(super) const REPLACED: &str = "_replaced";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub format_version: u64,
    #[serde(flatten)]
    pub settings: Settings,
    pub columns: Vec<StoredColumn>,
    pub digests: DigestBasis,
    pub loads: Vec<Load>,
    pub files: Vec<StoredFile>,
}

/// What a store remembers from one load to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Settings {
    pub key: Vec<KeyColumn>,
    pub ignore: Vec<String>,
    /// In the form of a job's `params`.
    pub rules: serde_json::Map<String, serde_json::Value>,
    pub operation_column: String,
    pub date_column: String,
    /// Whether inputs are read with their quotes and annotations. Older stores were made without, and must go on so, or
    /// a load would update rows that have not changed.
    #[serde(default)]
    pub reads_as_written: bool,
    /// Whether the first load's text was its own bytes and never hex, as in MySQL's dumps.
    #[serde(default)]
    pub text_is_raw: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct KeyColumn {
    pub name: String,
    pub trim: bool,
    pub ignore_case: bool,
    pub empty_is_null: bool,
    #[serde(default)]
    pub ignore_order: bool,
    pub read_as: Option<ColumnType>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredColumn {
    pub name: String,
    /// The logical type's name. It tells apart the types that Parquet stores alike, as strings.
    #[serde(rename = "type")]
    pub kind: String,
}

/// What the stored digests were computed from. A load that would compute them otherwise does not use them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DigestBasis {
    pub encoding: u32,
    pub columns: Vec<String>,
    pub rules_hash: String,
}

/// One load, with its counts against the snapshot that it found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Load {
    /// `YYYY-MM-DD`.
    pub date: String,
    /// Rows with a key that the snapshot lacked.
    pub inserted: u64,
    /// Rows that differ from the snapshot's.
    pub updated: u64,
    /// The snapshot's rows that the input lacks.
    pub deleted: u64,
    /// The snapshot's other rows.
    pub unchanged: u64,
    /// Whether the input held only some of the rows.
    pub partial: bool,
    /// The input's path, as it was given.
    pub input: String,
    /// When it ran, in UTC.
    pub loaded_at: String,
    /// Whatever was skipped, assumed or changed in the schema.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What it cost. The store does not keep this.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredFile {
    /// The path relative to the store's folder, with `/` as its separator.
    pub path: String,
    pub bytes: u64,
    pub blake3: String,
}

impl Manifest {
    /// Reads a folder's manifest, if it has one. One that cannot be parsed is an error of the kind `Input`.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(MANIFEST);
        let damaged = |cause: &dyn std::fmt::Display| Error::input(format!("{} is damaged: {cause}", path.display()));
        let value: serde_json::Value = match File::open(&path) {
            Ok(file) => {
                serde_json::from_reader(BufReader::new(file)).map_err(|cause| damaged(&cause).caused_by(cause))?
            }
            Err(_) if !path.exists() => return Ok(None),
            Err(cause) => return Err(Error::usage(format!("cannot open {}: {cause}", path.display())).caused_by(cause)),
        };
        if let Some(version) = value["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION) {
            let folder = folder.display();
            return Err(Error::usage(format!(
                "{folder} is a store of format {version}, which is newer than this rowdiff knows; upgrade rowdiff"
            )));
        }
        let manifest: Self = serde_json::from_value(value).map_err(|cause| damaged(&cause).caused_by(cause))?;
        let stays_inside =
            |file: &StoredFile| Path::new(&file.path).components().all(|part| matches!(part, Component::Normal(_)));
        let is_sound = manifest.files.iter().all(stays_inside)
            && manifest.loads.iter().all(|load| parse_date(&load.date).is_ok())
            && !manifest.loads.is_empty()
            && !manifest.settings.key.is_empty();
        if is_sound { Ok(Some(manifest)) } else { Err(damaged(&"its key, its loads or its files make no sense")) }
    }

    pub fn latest_date(&self) -> &str {
        self.loads.last().map_or("", |load| &load.date)
    }

    pub fn dates(&self) -> Vec<&str> {
        let mut dates: Vec<&str> = self.loads.iter().map(|load| load.date.as_str()).collect();
        dates.dedup();
        dates
    }

    /// The files below a folder of the store, in the order of their rows.
    pub fn files_in<'a>(&'a self, folder: &str) -> Vec<&'a StoredFile> {
        self.files
            .iter()
            .filter(|file| file.path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/')))
            .collect()
    }
}

impl Settings {
    pub fn history_folder(&self, date: &str) -> String {
        format!("{HISTORY}/{}={date}", self.date_column)
    }
}

impl StoredFile {
    pub fn measure(root: &Path, path: String) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(File::open(root.join(&path))?)?;
        Ok(Self { path, bytes: hasher.count(), blake3: hasher.finalize().to_string() })
    }
}

/// Checks the files against their sizes and checksums, and returns the problems.
pub(super) fn damage(root: &Path, files: Vec<&StoredFile>, runtime: &Runtime) -> Result<Vec<String>> {
    let queue = Queue::new(files);
    let shares = runtime.on_each_thread(|| {
        let mut problems = Vec::new();
        while let Some(file) = queue.next(runtime)? {
            match StoredFile::measure(root, file.path.clone()) {
                Ok(found) if found == *file => {}
                Ok(_) => problems.push(format!("{} is not as it was written", file.path)),
                Err(cause) => problems.push(format!("{} cannot be read: {cause}", file.path)),
            }
        }
        Ok(problems)
    })?;
    let mut problems = shares.concat();
    problems.sort();
    Ok(problems)
}

pub(super) fn require_whole(root: &Path, files: Vec<&StoredFile>, runtime: &Runtime) -> Result<()> {
    match damage(root, files, runtime)?.first() {
        Some(problem) => Err(Error::input(format!("the store is damaged: {problem}; restore it from a backup"))),
        None => Ok(()),
    }
}

/// Only `YYYY-MM-DD`, so that dates sort as text.
pub(super) fn parse_date(text: &str) -> Result<NaiveDate> {
    let date = text.parse::<NaiveDate>().ok().filter(|date| text.len() == 10 && date.to_string() == text);
    date.ok_or_else(|| Error::usage(format!("{} is not a date; write it as YYYY-MM-DD", quoted(text))))
}
