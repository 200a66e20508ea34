//! What a table's log says: its schema, and its files.

use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::expressions::Scalar;
use delta_kernel::history_manager::{HistoryCommitType, latest_version_as_of};
use delta_kernel::scan::state::{DvInfo, ScanFile};
use delta_kernel::scan::{ScanMetadata, StatsOptions};
use delta_kernel::snapshot::SnapshotRef;
use delta_kernel::{Engine, KernelError, Snapshot};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use url::Url;

use super::schema::Schema;
use super::statistics;
use crate::error::{Error, Result};
use crate::filter::ColumnStatistics;
use crate::input::format::ReadOptions;
use crate::input::storage::{Blob, Bucket, Bytes, executor, file_bytes, in_words, shown_path, split_url};
use crate::runtime::Runtime;
use crate::value::{Moment, Unit, Zone, loose_name};
use crate::wording::quoted;

/// How many of the log's files are loaded at once, and how many of its entries make a batch.
const FILES_AT_ONCE: NonZero<usize> = NonZero::new(8).unwrap();
const ENTRIES_AT_ONCE: NonZero<usize> = NonZero::new(256).unwrap();

/// One version of a table.
pub(super) struct Log {
    pub name: String,
    pub schema: Arc<Schema>,
    snapshot: SnapshotRef,
    engine: Arc<dyn Engine>,
    /// `None` for a local table.
    bucket: Option<Bucket>,
    redact: bool,
    zone: Zone,
}

/// What the log says of one file.
pub(super) struct DataFile {
    path: String,
    pub bytes: u64,
    /// With the deleted ones, if the writer counted them.
    pub rows: Option<u64>,
    pub deletions: DvInfo,
    /// These two are by column.
    pub partition: Vec<(usize, Scalar)>,
    pub column_statistics: Vec<(usize, ColumnStatistics)>,
}

impl Log {
    pub fn open(path: &Path, options: &ReadOptions, runtime: &Runtime) -> Result<Self> {
        let (root, bucket) = locate(path, options, runtime)?;
        let store = bucket.as_ref().map_or_else(|| Arc::new(LocalFileSystem::new()) as _, Bucket::store);
        let engine = DefaultEngineBuilder::new(store).with_buffer_size(FILES_AT_ONCE).with_batch_size(ENTRIES_AT_ONCE);
        let engine: Arc<dyn Engine> =
            Arc::new(engine.with_task_executor(Arc::new(TokioMultiThreadExecutor::new(executor(runtime)?))).build());
        let (version, time, own) = (options.version, millis_of(options)?, engine.clone());
        let snapshot = runtime.progress.cancellable(move || snapshot(&root, version, time, &*own))?;
        // A copy that was cut off may leave one, which the kernel takes for a commit that changes nothing.
        let commits = &snapshot.log_segment().listed.ascending_commit_files;
        if let Some(empty) = commits.iter().find(|commit| commit.location.size == 0) {
            return Err(Error::input(format!(
                "its Delta log is damaged: the commit of version {} is empty",
                empty.version
            )));
        }
        let (name, schema) = (shown_path(path, options.redact), Schema::of(&snapshot).into());
        Ok(Self { name, schema, snapshot, engine, bucket, redact: options.redact, zone: options.conventions.zone() })
    }

    pub fn version(&self) -> u64 {
        self.snapshot.version()
    }

    /// At most `most` of the files, the oldest first, and how many there are.
    pub fn files(&self, filtered: &[String], most: usize, runtime: &Runtime) -> Result<(Vec<DataFile>, usize)> {
        let (snapshot, engine, schema) = (self.snapshot.clone(), self.engine.clone(), self.schema.clone());
        let is_filtered =
            |&column: &usize| filtered.iter().any(|name| loose_name(name) == loose_name(&schema.columns[column].name));
        let filtered: Vec<usize> = (0..schema.columns.len()).filter(is_filtered).collect();
        let zone = self.zone;
        runtime.progress.cancellable(move || {
            let scan = snapshot.scan_builder().with_stats(StatsOptions::json_only()).without_row_transforms();
            let (scan, mut files, mut count) = (scan.build().map_err(failure)?, Vec::new(), 0);
            for entries in scan.scan_metadata(&*engine).map_err(failure)? {
                let entries = entries.map_err(failure)?;
                let found = entries.visit_scan_files(Vec::new(), |found, file| found.push(file)).map_err(failure)?;
                count += found.len();
                let mut recorded = recorded_statistics(&entries).unwrap_or_default().into_iter();
                for file in found.into_iter().take(most.saturating_sub(files.len())) {
                    let recorded = recorded.next().filter(|(path, _)| *path == file.path).map_or("", |(_, json)| json);
                    files.push((file.modification_time, DataFile::new(file, recorded, &filtered, &schema, zone)?));
                }
            }
            files.sort_by(|a, b| (a.0, &a.1.path).cmp(&(b.0, &b.1.path)));
            Ok((files.into_iter().map(|(_, file)| file).collect(), count))
        })
    }

    /// A file's name in messages, and its bytes.
    pub fn blob(&self, file: &DataFile, runtime: &Runtime) -> Result<(String, Blob)> {
        let root = self.snapshot.table_root();
        // The log must not lead to a place that the user has not named.
        let url =
            root.join(&file.path).ok().filter(|url| family(url) == family(root) && url.authority() == root.authority());
        let url = url.ok_or_else(|| Error::input("its log names a file in other storage, which is not read"))?;
        let unreadable = || Error::input("its log names a file by a path that is not valid");
        if let Some(bucket) = &self.bucket {
            let key = Key::from_url_path(url.path()).map_err(|_| unreadable())?;
            return Ok((
                shown_path(format!("{}/{key}", bucket.url).as_ref(), self.redact),
                bucket.blob(key, file.bytes),
            ));
        }
        let path = url.to_file_path().map_err(|()| unreadable())?;
        let below =
            root.to_file_path().ok().and_then(|root| Some(Path::new(&self.name).join(path.strip_prefix(root).ok()?)));
        let name = shown_path(below.as_ref().unwrap_or(&path), self.redact);
        let missing =
            |cause| Error::input(format!("cannot open {name}: {cause}; VACUUM removes the files of old versions"));
        match file_bytes(&path, &path.metadata().map_err(missing)?, &runtime.progress)? {
            Bytes::Blob(blob) => Ok((name, blob)),
            Bytes::Stream(_) => Err(unreadable()),
        }
    }

    /// The numbers of a file's deleted rows.
    pub fn deleted_rows(&self, file: &DataFile, runtime: &Runtime) -> Result<Vec<u64>> {
        let (deletions, engine, root) =
            (file.deletions.clone(), self.engine.clone(), self.snapshot.table_root().clone());
        runtime
            .progress
            .cancellable(move || Ok(deletions.get_row_indexes(&*engine, &root).map_err(failure)?.unwrap_or_default()))
    }
}

impl DataFile {
    fn new(file: ScanFile, recorded: &str, filtered: &[usize], schema: &Schema, zone: Zone) -> Result<Self> {
        let partition = schema.partition_values(&file.partition_values, zone)?;
        let column_statistics = statistics::column_statistics(recorded, &partition, filtered, schema);
        let (bytes, rows) =
            (u64::try_from(file.size).map_err(Error::input)?, file.stats.map(|stats| stats.num_records));
        Ok(Self { path: file.path, bytes, rows, deletions: file.dv_info, partition, column_statistics })
    }
}

/// The path and the statistics of each of the files that the kernel visits, which passes on only their counts.
fn recorded_statistics(entries: &ScanMetadata) -> Option<Vec<(&str, &str)>> {
    let batch = entries.scan_files.data().any_ref().downcast_ref::<ArrowEngineData>()?.record_batch();
    let [paths, statistics] = ["path", "stats"].map(|name| batch.column_by_name(name)?.as_string_opt::<i32>());
    let (paths, statistics, selected) = (paths?, statistics?, entries.scan_files.selection_vector());
    let rows = (0..paths.len()).filter(|&row| paths.is_valid(row) && selected.get(row) != Some(&false));
    Some(
        rows.map(|row| (paths.value(row), if statistics.is_valid(row) { statistics.value(row) } else { "" })).collect(),
    )
}

fn locate(path: &Path, options: &ReadOptions, runtime: &Runtime) -> Result<(Url, Option<Bucket>)> {
    let invalid = || Error::input("its path cannot be written as a URL");
    let Some((scheme, rest)) = split_url(path) else {
        let folder = path.canonicalize().map_err(Error::input)?;
        return Ok((Url::from_directory_path(folder).map_err(|()| invalid())?, None));
    };
    let (bucket, key) = Bucket::of(&scheme, rest, &options.access, runtime)?;
    let mut url = Url::parse(&bucket.url).map_err(|_| invalid())?;
    let names = key.split('/').filter(|name| !name.is_empty());
    url.path_segments_mut().map_err(|()| invalid())?.extend(names).push("");
    Ok((url, Some(bucket)))
}

/// One name for the schemes of one cloud.
fn family(url: &Url) -> &str {
    match url.scheme() {
        "s3a" => "s3",
        "abfs" | "abfss" => "az",
        scheme => scheme,
    }
}

fn millis_of(options: &ReadOptions) -> Result<Option<i64>> {
    let Some(text) = &options.timestamp else { return Ok(None) };
    let zone = options.conventions.zone();
    let moment = crate::value::Conventions::default().moment(text).map(|moment| match moment {
        Moment::Date(_) | Moment::Local(_) => zone.resolve(moment.nanos()),
        other => other,
    });
    let millis = moment.and_then(|moment| i64::try_from(moment.nanos().div_euclid(Unit::Milli.nanos())).ok());
    let wrong =
        || Error::usage(format!("option timestampAsOf: {} is not a time such as 2026-03-01 12:00:00", quoted(text)));
    millis.map(Some).ok_or_else(wrong)
}

fn snapshot(root: &Url, version: Option<u64>, millis: Option<i64>, engine: &dyn Engine) -> Result<SnapshotRef> {
    let latest = || Snapshot::builder_for(root).build(engine).map_err(failure);
    let version = match (version, millis) {
        (Some(version), _) => version,
        (None, Some(millis)) => {
            let commit = latest_version_as_of(&*latest()?, engine, millis, HistoryCommitType::Recreatable);
            commit.map_err(|cause| failure(cause).within("option timestampAsOf"))?.version
        }
        (None, None) => return latest(),
    };
    Snapshot::builder_for(root).at_version(version).build(engine).map_err(|cause| match latest() {
        Ok(latest) if latest.version() < version => {
            Error::usage(format!("it has no version {version}; its latest is {}", latest.version()))
        }
        _ => failure(cause).within(format!("version {version}")),
    })
}

fn failure(cause: KernelError) -> Error {
    Error::input(format!("its Delta log cannot be read: {}", in_words(&cause)))
}
