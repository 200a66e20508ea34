//! Lists the files of a folder or a glob, as Spark would, with the values of their `k=v` folders.

mod entries;
mod glob;
mod sink_log;
mod walk;

use std::ffi::OsStr;
use std::fs::Metadata;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

pub(in crate::input) use self::entries::entries;
use self::glob::{Glob, has_wildcard, is_glob};
use self::walk::{MOST_DEPTH, visible_names};
use super::listing::{ListOptions, Listed, PartitionValues, shown_path};
use super::local::file_bytes;
use crate::error::{Error, Reason, Result};
use crate::runtime::Progress;
use crate::wording::counted;

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
/// What Hadoop adds to the name of a file until it has copied all of it.
const COPYING: &str = "._COPYING_";

pub(super) fn list(
    path: &Path,
    options: ListOptions,
    notes: &mut Vec<String>,
    progress: &Progress,
) -> Result<Vec<Listed>> {
    let mut lister = Lister::new(options)?;
    match (path.metadata(), path.to_str().filter(|text| is_glob(text))) {
        (Ok(metadata), _) if !metadata.is_dir() => lister.files.push((path.into(), metadata, Vec::new())),
        (Ok(_), _) => {
            lister.refuse_inside_managed_table(path)?;
            lister.folder(path, &Vec::new(), 0)?;
        }
        (Err(_), Some(pattern)) => lister.glob(pattern)?,
        (Err(cause), None) => return Err(lister.unreadable(path, cause)),
    }
    for (count, noun, what) in [
        (lister.filtered, "file", "left out by pathGlobFilter"),
        (lister.unvisited, "folder", "left out by recursiveFileLookup=false"),
        (lister.copying, "file", "left out for ending in ._COPYING_"),
        (lister.committed, "file", "committed in _spark_metadata, and no others, read from that folder"),
    ] {
        if count > 0 {
            notes.push(format!("{} {what}", counted(count, noun)));
        }
    }
    if lister.files.is_empty() {
        return Err(Error::input("no data files there").within(lister.shown(path)));
    }
    let listed = |(path, metadata, partition): (PathBuf, Metadata, _)| {
        let (name, bytes) = (shown_path(&path, options.discreet), file_bytes(&path, &metadata, progress)?);
        Ok(Listed { name, path, bytes, partition })
    };
    lister.files.into_iter().map(listed).collect()
}

/// The files and folders that `path` matches, if it is a valid glob and not itself a name.
pub(crate) fn glob_matches(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let glob = path.to_str().filter(|text| is_glob(text) && !path.exists()).and_then(|text| Glob::parse(text).ok());
    glob.and_then(|glob| walk::matches(&glob).ok()).into_iter().flatten()
}

/// Spark's jobs often write a local path as a `file:` URL.
pub(crate) fn local_path(text: &str) -> PathBuf {
    text.strip_prefix("file://")
        .or_else(|| text.strip_prefix("file:").filter(|rest| rest.starts_with('/')))
        .unwrap_or(text)
        .into()
}

struct Lister<'a> {
    options: ListOptions<'a>,
    filter: Option<Glob>,
    files: Vec<(PathBuf, Metadata, PartitionValues)>,
    filtered: u64,
    unvisited: u64,
    copying: u64,
    committed: u64,
}

impl<'a> Lister<'a> {
    fn new(options: ListOptions<'a>) -> Result<Self> {
        let filter = options.file_filter.map(Glob::parse).transpose();
        let filter =
            filter.map_err(|cause| Error::usage(format!("option pathGlobFilter is not a valid glob: {cause}")))?;
        Ok(Self { options, filter, files: Vec::new(), filtered: 0, unvisited: 0, copying: 0, committed: 0 })
    }

    fn glob(&mut self, pattern: &str) -> Result<()> {
        let glob = Glob::parse(pattern)
            .map_err(|cause| Error::usage(format!("{} is not a valid glob: {cause}", self.shown(pattern.as_ref()))))?;
        // The folders before the first wildcard are not partitions.
        let names = Path::new(pattern).components().filter(|name| *name != Component::CurDir);
        let root = names.take_while(|name| !has_wildcard(&name.as_os_str().to_string_lossy())).count();
        let (mut last_folder, mut last_parent) = (None::<PathBuf>, PathBuf::new());
        for path in walk::matches(&glob).map_err(|(path, cause)| self.unreadable(&path, cause))? {
            // A glob may match a folder and also what is in it.
            if last_folder.as_ref().is_some_and(|folder| path.starts_with(folder)) || self.is_being_copied(&path) {
                continue;
            }
            let metadata = path.metadata().map_err(|cause| self.unreadable(&path, cause))?;
            let folder = if metadata.is_dir() { &path } else { path.parent().unwrap_or(&path) };
            let (partition, parent) = (self.partition(folder.iter().skip(root)), Path::new(".").join(folder));
            if parent != last_parent {
                self.refuse_inside_managed_table(&parent)?;
                last_parent = parent;
            }
            if metadata.is_dir() {
                self.folder(&path, &partition, 0)?;
                last_folder = Some(path);
            } else {
                self.file(path, metadata, &partition);
            }
        }
        Ok(())
    }

    fn folder(&mut self, folder: &Path, partition: &PartitionValues, depth: usize) -> Result<()> {
        self.refuse_managed_table(folder)?;
        if depth > MOST_DEPTH {
            return Err(self.unreadable(folder, "its links form a loop"));
        }
        if folder.join(sink_log::FOLDER).is_dir() {
            return self.sink(folder, partition);
        }
        for name in visible_names(folder).map_err(|cause| self.unreadable(folder, cause))? {
            let path = folder.join(&name);
            if self.is_being_copied(&path) {
                continue;
            }
            let metadata = path.metadata().map_err(|cause| self.unreadable(&path, cause))?;
            match (self.partition_value(&name.to_string_lossy()), self.options.recursive) {
                _ if !metadata.is_dir() => self.file(path, metadata, partition),
                (Some(value), _) => self.folder(&path, &[&partition[..], &[value]].concat(), depth + 1)?,
                (None, Some(true)) => self.folder(&path, partition, depth + 1)?,
                (None, Some(false)) => self.unvisited += 1,
                (None, None) => {
                    let advice = "this folder is not a k=v partition; set the option recursiveFileLookup to true to read it, or to false to leave it out";
                    return Err(Error::input(advice).within(self.shown(&path)));
                }
            }
        }
        Ok(())
    }

    /// Lists the files that a streaming query has committed. Its folder also holds what failed attempts left.
    fn sink(&mut self, folder: &Path, partition: &PartitionValues) -> Result<()> {
        let listed = self.files.len();
        for below in sink_log::committed(folder, &|path| self.shown(path))? {
            let path = folder.join(&below);
            let metadata = path.metadata().map_err(|cause| self.unreadable(&path, cause))?;
            let own = self.partition(below.parent().into_iter().flatten());
            self.file(path, metadata, &[&partition[..], &own].concat());
        }
        self.committed += (self.files.len() - listed) as u64;
        Ok(())
    }

    fn file(&mut self, path: PathBuf, metadata: Metadata, partition: &PartitionValues) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if self.filter.as_ref().is_some_and(|filter| !filter.matches_name(&name)) {
            self.filtered += 1;
        } else {
            self.files.push((path, metadata, partition.clone()));
        }
    }

    /// Whether Hadoop is still copying the file. Such files are counted for a note.
    fn is_being_copied(&mut self, path: &Path) -> bool {
        let is_unfinished = path.as_os_str().as_encoded_bytes().ends_with(COPYING.as_bytes());
        self.copying += u64::from(is_unfinished);
        is_unfinished
    }

    fn partition<'b>(&self, folder_names: impl Iterator<Item = &'b OsStr>) -> PartitionValues {
        folder_names.filter_map(|name| self.partition_value(&name.to_string_lossy())).collect()
    }

    /// Parses a `k=v` folder's name. As in Spark, a recursive lookup infers no partitions.
    fn partition_value(&self, folder_name: &str) -> Option<(String, Option<String>)> {
        let (key, value) =
            folder_name.split_once('=').filter(|(key, _)| !key.is_empty() && self.options.recursive != Some(true))?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_string(), Into::into);
        Some((decoded(key), (value != NULL_PARTITION).then(|| decoded(value))))
    }

    /// Refuses a partition of a Delta, Hudi or Iceberg table, or Iceberg's `data` folder, as well as the table itself.
    fn refuse_inside_managed_table(&self, folder: &Path) -> Result<()> {
        for ancestor in folder.canonicalize().unwrap_or_default().ancestors() {
            self.refuse_managed_table(ancestor)?;
            if !ancestor.file_name().is_some_and(|name| name == "data" || name.to_string_lossy().contains('=')) {
                break;
            }
        }
        Ok(())
    }

    /// Refuses a Delta, Hudi or Iceberg table, whose files still hold deleted and rewritten rows.
    fn refuse_managed_table(&self, folder: &Path) -> Result<()> {
        let mut metadata_files = folder.join("metadata").read_dir().into_iter().flatten().flatten();
        let format = match () {
            () if folder.join("_delta_log").is_dir() => "a Delta Lake table (it has a _delta_log)",
            () if folder.join(".hoodie").is_dir() => "a Hudi table",
            () if metadata_files.any(|entry| entry.file_name().to_string_lossy().contains(".metadata.json")) => {
                "an Iceberg table"
            }
            () => return Ok(()),
        };
        Err(Error::input(format!("it is {format}, whose files are not its rows; export it to plain Parquet first"))
            .within(self.shown(folder)))
    }

    fn shown(&self, path: &Path) -> String {
        shown_path(path, self.options.discreet)
    }

    fn unreadable(&self, path: &Path, cause: impl Reason) -> Error {
        Error::input(format!("cannot open it: {cause}")).caused_by(cause).within(self.shown(path))
    }
}
