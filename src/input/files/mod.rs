//! Lists the files of a folder or a glob, as Spark would, with the values of their `k=v` folders.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::options::ReadOptions;
use crate::error::{Error, Result};
use crate::wording::counted;

const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
/// Only links that form a loop go deeper.
const MOST_DEPTH: usize = 40;

pub(super) type Partition = Vec<(String, Option<String>)>;

pub(super) struct Listed {
    pub path: PathBuf,
    pub metadata: Metadata,
    pub partition: Partition,
}

pub(super) fn list(path: &Path, options: &ReadOptions, notes: &mut Vec<String>) -> Result<Vec<Listed>> {
    let filter = options.file_filter.as_deref().map(glob::Pattern::new).transpose();
    let filter = filter.map_err(|cause| Error::usage(format!("option pathGlobFilter: {cause}")))?;
    let mut lister = Lister { options, filter, files: Vec::new(), filtered: 0, unvisited: 0 };
    let pattern = path.to_str().filter(|text| text.contains(['*', '?', '[']));
    match (path.metadata(), pattern) {
        (Ok(metadata), _) if !metadata.is_dir() => {
            lister.files.push(Listed { path: path.into(), metadata, partition: Vec::new() })
        }
        (Ok(_), _) => {
            refuse_inside_managed_table(path)?;
            lister.folder(path, &Vec::new(), 0)?;
        }
        (Err(_), _) if path.to_string_lossy().contains("://") => {
            return Err(unreadable(path, "only local files are read; copy it here, or pipe it in"));
        }
        (Err(_), Some(pattern)) => lister.glob(pattern)?,
        (Err(cause), None) => return Err(unreadable(path, cause)),
    }
    for (count, noun, option) in
        [(lister.filtered, "file", "pathGlobFilter"), (lister.unvisited, "folder", "recursiveFileLookup=false")]
    {
        if count > 0 {
            notes.push(format!("{} left out by {option}", counted(count, noun)));
        }
    }
    if lister.files.is_empty() {
        return Err(Error::input("no data files there").within(path.display()));
    }
    Ok(lister.files)
}

/// Spark's jobs often write a local path as a `file:` URL.
pub(crate) fn local_path(text: &str) -> PathBuf {
    text.strip_prefix("file://")
        .or_else(|| text.strip_prefix("file:").filter(|rest| rest.starts_with('/')))
        .unwrap_or(text)
        .into()
}

/// A path as an error names it. Under a mask, the values of its `k=v` folders are left out.
pub(crate) fn shown_path(path: &Path, discreet: bool) -> String {
    let hide = |part: &std::ffi::OsStr| match part.to_string_lossy().split_once('=') {
        Some((name, _)) => format!("{name}=…").into(),
        None => part.to_os_string(),
    };
    if discreet { path.iter().map(hide).collect::<PathBuf>().display().to_string() } else { path.display().to_string() }
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot open it: {cause}")).within(path.display())
}

struct Lister<'a> {
    options: &'a ReadOptions,
    filter: Option<glob::Pattern>,
    files: Vec<Listed>,
    filtered: u64,
    unvisited: u64,
}

impl Lister<'_> {
    fn glob(&mut self, pattern: &str) -> Result<()> {
        let is_literal = |part: &std::path::Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']);
        let root: PathBuf = Path::new(pattern).components().take_while(is_literal).collect();

        let matches =
            glob::glob(pattern).map_err(|cause| Error::usage(format!("{pattern} is not a valid glob: {cause}")))?;
        let (mut last_folder, mut last_parent) = (None::<PathBuf>, PathBuf::new());
        for path in matches {
            let path = path.map_err(|cause| unreadable(cause.path(), cause.error()))?;
            let below = path
                .strip_prefix(&root)
                .or_else(|_| path.strip_prefix(root.strip_prefix(".").unwrap_or(&root)))
                .unwrap_or(&path);
            let names: Vec<_> = below.iter().map(|name| name.to_string_lossy()).collect();
            // `**` matches a folder and also what is in it.
            if names.iter().any(|name| is_hidden(name))
                || last_folder.as_ref().is_some_and(|folder| path.starts_with(folder))
            {
                continue;
            }
            let metadata = path.metadata().map_err(|cause| unreadable(&path, cause))?;
            let parent = Path::new(".").join(if metadata.is_dir() { &path } else { path.parent().unwrap_or(&path) });
            if parent != last_parent {
                refuse_inside_managed_table(&parent)?;
                last_parent = parent;
            }
            let folders = &names[..names.len().saturating_sub(usize::from(!metadata.is_dir()))];
            let partition = folders.iter().filter_map(|name| self.partition_value(name)).collect();
            if metadata.is_dir() {
                self.folder(&path, &partition, 0)?;
                last_folder = Some(path);
            } else {
                self.file(path, metadata, &partition);
            }
        }
        Ok(())
    }

    fn folder(&mut self, folder: &Path, partition: &Partition, depth: usize) -> Result<()> {
        refuse_managed_table(folder)?;
        if depth > MOST_DEPTH {
            return Err(unreadable(folder, "its links form a loop"));
        }
        let entries = folder
            .read_dir()
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<Vec<_>>>());
        let mut names = entries.map_err(|cause| unreadable(folder, cause))?;
        names.sort();
        for name in names.iter().filter(|name| !is_hidden(&name.to_string_lossy())) {
            let path = folder.join(name);
            let metadata = path.metadata().map_err(|cause| unreadable(&path, cause))?;
            match (self.partition_value(&name.to_string_lossy()), self.options.recursive) {
                _ if !metadata.is_dir() => self.file(path, metadata, partition),
                (Some(value), _) => self.folder(&path, &[&partition[..], &[value]].concat(), depth + 1)?,
                (None, Some(true)) => self.folder(&path, partition, depth + 1)?,
                (None, Some(false)) => self.unvisited += 1,
                (None, None) => {
                    let advice = "this folder is not a k=v partition; set the option recursiveFileLookup to true to read it, or to false to leave it out";
                    return Err(Error::input(advice).within(path.display()));
                }
            }
        }
        Ok(())
    }

    fn file(&mut self, path: PathBuf, metadata: Metadata, partition: &Partition) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if self.filter.as_ref().is_some_and(|filter| !filter.matches(&name)) {
            self.filtered += 1;
        } else {
            self.files.push(Listed { path, metadata, partition: partition.clone() });
        }
    }

    /// As in Spark, a recursive lookup infers no partitions.
    fn partition_value(&self, folder_name: &str) -> Option<(String, Option<String>)> {
        let (key, value) =
            folder_name.split_once('=').filter(|(key, _)| !key.is_empty() && self.options.recursive != Some(true))?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_string(), Into::into);
        Some((decoded(key), (value != NULL_PARTITION).then(|| decoded(value))))
    }
}

/// `_SUCCESS` and `.crc` files, but not the partitions of a column such as `_c0`.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

/// A partition of such a table, or Iceberg's `data` folder, is no safer than the whole.
fn refuse_inside_managed_table(folder: &Path) -> Result<()> {
    for ancestor in folder.canonicalize().unwrap_or_default().ancestors() {
        refuse_managed_table(ancestor)?;
        if !ancestor.file_name().is_some_and(|name| name == "data" || name.to_string_lossy().contains('=')) {
            break;
        }
    }
    Ok(())
}

/// These formats keep deleted and rewritten rows in their files.
fn refuse_managed_table(folder: &Path) -> Result<()> {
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
        .within(folder.display()))
}
