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
use crate::value::TextRules;
use crate::wording::quoted;

pub(super) const FORMAT_VERSION: u64 = 3;
pub(super) const MANIFEST: &str = crate::output::STORE_MANIFEST;
pub(super) const SNAPSHOT: &str = "snapshot";
pub(super) const HISTORY: &str = "history";
pub(super) const DIGESTS: &str = "_digests";
/// The rows that the latest date updated or deleted, as they were before it.
pub(super) const REPLACED: &str = "_replaced";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub format_version: u64,
    /// Counts the commits, from 0.
    #[serde(default)]
    pub revision: u64,
    #[serde(flatten)]
    pub settings: Settings,
    pub columns: Vec<StoredColumn>,
    /// In the order of their dates. Format 1 may have several of one date.
    pub loads: Vec<Day>,
    /// In the order in which they were made.
    #[serde(default)]
    pub setups: Vec<Setup>,
    #[serde(default)]
    pub mendings: Vec<Mending>,
    pub files: Vec<StoredFile>,
}

/// One date of the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Day {
    #[serde(flatten)]
    pub load: Load,
    /// An index into the setups.
    #[serde(default)]
    pub setup: usize,
    /// The date's own was not recorded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_later_setup: bool,
}

/// The settings and the columns of one or more dates, which an undo goes back to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Setup {
    #[serde(flatten)]
    pub settings: Settings,
    pub columns: Vec<StoredColumn>,
    /// The schema that the files had, as Parquet's `ARROW:schema` would hold it.
    pub arrow_schema: String,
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
    /// The reading options, each as a name and a value.
    pub options: Vec<(String, String)>,
    /// Whether the first load's text was its own bytes and never hex, as in MySQL's dumps.
    #[serde(default)]
    pub text_is_raw: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct KeyColumn {
    pub name: String,
    #[serde(flatten)]
    pub rules: TextRules,
    pub read_as: Option<ColumnType>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredColumn {
    pub name: String,
    /// The logical type's name. It tells apart the types that Parquet stores alike, as strings.
    #[serde(rename = "type")]
    pub kind: String,
}

/// One load, with its counts against the snapshot that it found. In a store's log, it is all the loads of one date.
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
    /// The stored columns that its date lacks, since they are retired.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired: Vec<String>,
    /// The inputs of the date's earlier loads, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_inputs: Vec<String>,
    /// What it cost. The store does not keep this.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
}

/// A change to a store, other than the load of its next date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mending {
    /// `undo`, `backfill`, `retire` or `forget`.
    pub action: String,
    /// What it did, for people. It never names a key.
    pub detail: String,
    /// When it ran, in UTC.
    pub mended_at: String,
    /// Whatever could not be as it was.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Mending {
    pub(super) fn new(action: &str, detail: String) -> Self {
        Self { action: action.into(), detail, mended_at: now(), notes: Vec::new() }
    }
}

impl Load {
    /// Inserted, updated and deleted.
    pub(super) fn set_counts(&mut self, counts: [u64; 3]) {
        [self.inserted, self.updated, self.deleted] = counts;
    }

    /// This load together with the `earlier` ones of its date. The counts are still its own.
    pub(super) fn after(self, earlier: &Self) -> Self {
        let inputs = earlier.earlier_inputs.iter().chain([&earlier.input]);
        let notes = earlier
            .notes
            .iter()
            .chain(self.notes.iter().filter(|note| !earlier.notes.contains(note)))
            .cloned()
            .collect();
        Self { partial: self.partial && earlier.partial, earlier_inputs: inputs.cloned().collect(), notes, ..self }
    }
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
        let mut value: serde_json::Value = match File::open(&path) {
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
        if value["format_version"].as_u64().is_some_and(|version| version < 3) {
            add_options(&mut value);
            value.get_mut("setups").and_then(|own| own.as_array_mut()).into_iter().flatten().for_each(add_options);
        }
        let manifest: Self = serde_json::from_value(value).map_err(|cause| damaged(&cause).caused_by(cause))?;
        let stays_inside =
            |file: &StoredFile| Path::new(&file.path).components().all(|part| matches!(part, Component::Normal(_)));
        let is_sound = manifest.files.iter().all(stays_inside)
            && manifest.loads.iter().all(|day| parse_date(&day.load.date).is_ok())
            && manifest.loads.is_sorted_by_key(|day| &day.load.date)
            && match manifest.format_version {
                ..=1 => !manifest.loads.is_empty(),
                _ => manifest.loads.iter().all(|day| day.setup < manifest.setups.len()),
            }
            && (manifest.setups.iter().map(|setup| &setup.settings).chain([&manifest.settings]))
                .all(|settings| !settings.key.is_empty() && can_name_folders(&settings.date_column));
        if is_sound { Ok(Some(manifest)) } else { Err(damaged(&"its key, its loads or its files make no sense")) }
    }

    pub fn latest_date(&self) -> &str {
        self.loads.last().map_or("", |day| &day.load.date)
    }

    pub fn dates(&self) -> Vec<&str> {
        let mut dates: Vec<&str> = self.loads.iter().map(|day| day.load.date.as_str()).collect();
        dates.dedup();
        dates
    }

    /// The dates up to `last`, and that one too.
    pub fn dates_until(&self, last: &str) -> Vec<&str> {
        self.dates().into_iter().take_while(|date| *date <= last).collect()
    }

    /// The rows of the snapshot.
    pub fn rows(&self) -> u64 {
        self.loads
            .last()
            .map_or(0, |Day { load, .. }| load.inserted.saturating_add(load.updated).saturating_add(load.unchanged))
    }

    /// Format 1 numbered its files by their loads.
    pub fn next_revision(&self) -> u64 {
        if self.format_version > 1 { self.revision.saturating_add(1) } else { self.loads.len() as u64 }
    }

    /// Works out each date's unchanged rows from the other counts.
    pub fn count_unchanged(&mut self) {
        let mut rows = 0u64;
        for Day { load, .. } in &mut self.loads {
            load.unchanged = rows.saturating_sub(load.updated).saturating_sub(load.deleted);
            rows = rows.saturating_add(load.inserted).saturating_sub(load.deleted);
        }
    }

    pub fn drop_unused_setups(&mut self) {
        for setup in (0..self.setups.len()).rev() {
            if self.loads.iter().all(|day| day.setup != setup) {
                self.setups.remove(setup);
                self.loads.iter_mut().for_each(|day| day.setup -= usize::from(day.setup > setup));
            }
        }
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

/// The options under which inputs are read as they were by the release that wrote format 1.
pub(super) const FIRST_OPTIONS: [(&str, &str); 2] = [("quotedNulls", "true"), ("ignoreAnnotations", "true")];

/// Gives settings of an earlier format their options, so that the upgrade updates no row.
fn add_options(settings: &mut serde_json::Value) {
    if let Some(settings) = settings.as_object_mut() {
        let began_as_format_1 = settings.remove("reads_as_written") != Some(true.into());
        settings.insert("options".into(), serde_json::json!(if began_as_format_1 { &FIRST_OPTIONS[..] } else { &[] }));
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

/// The date column's name goes into the names of folders, which readers must neither skip nor unescape.
pub(super) fn can_name_folders(column: &str) -> bool {
    column.starts_with(char::is_alphanumeric)
        && column.len() <= 100
        && column.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// Only `YYYY-MM-DD`, so that dates sort as text.
pub(super) fn parse_date(text: &str) -> Result<NaiveDate> {
    let date = text.parse::<NaiveDate>().ok().filter(|date| text.len() == 10 && date.to_string() == text);
    date.ok_or_else(|| Error::usage(format!("{} is not a date; write it as YYYY-MM-DD", quoted(text))))
}

/// The days from 1970 to a date.
pub(super) fn day_number(date: &str) -> Result<i32> {
    parse_date(date).map(|date| date.to_epoch_days())
}

/// The time in UTC, which starts with the date.
pub(super) fn now() -> String {
    chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}
