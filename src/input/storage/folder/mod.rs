//! Lists the files of a folder or a glob, as Spark would, with the values of their `k=v` folders.

mod entries;
mod glob;
mod hidden;
mod sink_log;
mod walk;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

pub(in crate::input) use self::entries::Entry;
pub(super) use self::entries::entries;
use self::glob::{Glob, has_wildcard, is_glob};
use self::hidden::{TEMPORARY, is_hidden, is_unfinished};
pub(crate) use self::hidden::{is_desktop_file, is_marker};
use self::walk::{MOST_DEPTH, sorted_names};
use super::address::shown_path;
use super::faults::read_in_python;
use super::listing::{ListOptions, Listed, PartitionValues};
use super::local::LocalFiles;
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::exception::{Exception, Remarks};

pub(super) const DELTA_LOG: &str = "_delta_log";
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) fn list(tree: &dyn Tree, path: &Path, options: ListOptions, remarks: &mut Remarks) -> Result<Vec<Listed>> {
    let mut lister = Lister::new(tree, options)?;
    match (tree.is_folder(path), path.to_str().filter(|text| is_glob(text))) {
        (Ok(false), _) => lister.files.push((path.into(), Vec::new())),
        (Ok(true), _) => {
            lister.names(path)?;
            lister.refuse_inside_managed_table(path)?;
            lister.folder(path, &Vec::new(), 0)?;
        }
        (Err(cause), Some(pattern)) if cause.kind() != io::ErrorKind::Other => lister.glob(pattern)?,
        (Err(cause), _) => return Err(lister.unreadable(path, cause)),
    }
    remarks.add(std::mem::take(&mut lister.remarks));
    if lister.files.is_empty() {
        return Err(Error::input("no data files there").within(lister.shown(path)));
    }
    let listed = |(path, partition): (PathBuf, _)| {
        let name = lister.shown(&path);
        let bytes = tree.bytes(&path).map_err(|error| error.within(&name))?;
        Ok(Listed { name, path, bytes, partition })
    };
    lister.files.iter().cloned().map(listed).collect()
}

/// The local files and folders that `path` matches, if it is a valid glob and not itself a name.
pub(crate) fn glob_matches(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let glob = path.to_str().filter(|text| is_glob(text) && !path.exists()).and_then(|text| Glob::parse(text).ok());
    glob.and_then(|glob| walk::matches(&LocalFiles(Default::default()), &glob).ok()).unwrap_or_default().into_keys()
}

/// Whether a name matches a glob. One that is not valid matches nothing.
pub(crate) fn name_matches(glob: &str, name: &str) -> bool {
    Glob::parse(glob).is_ok_and(|glob| glob.matches_name(name))
}

/// Words the failure to list a folder or to find a file. An error of ours is unwrapped unchanged.
pub(super) fn unreadable(cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| Error::input(format!("cannot open it: {cause}")).caused_by(cause))
}

struct Lister<'a> {
    tree: &'a dyn Tree,
    options: ListOptions<'a>,
    filter: Option<Glob>,
    files: Vec<(PathBuf, PartitionValues)>,
    remarks: Remarks,
}

impl<'a> Lister<'a> {
    fn new(tree: &'a dyn Tree, options: ListOptions<'a>) -> Result<Self> {
        let filter = options.file_filter.map(Glob::parse).transpose();
        let filter =
            filter.map_err(|cause| Error::usage(format!("option pathGlobFilter is not a valid glob: {cause}")))?;
        Ok(Self { tree, options, filter, files: Vec::new(), remarks: Remarks::default() })
    }

    fn glob(&mut self, pattern: &str) -> Result<()> {
        let glob = Glob::parse(pattern)
            .map_err(|cause| Error::usage(format!("{} is not a valid glob: {cause}", self.shown(pattern.as_ref()))))?;
        // The folders before the first wildcard are not partitions.
        let names = Path::new(pattern).components().filter(|name| *name != Component::CurDir);
        let root = names.take_while(|name| !has_wildcard(&name.as_os_str().to_string_lossy())).count();
        let (mut last_folder, mut last_parent) = (None::<PathBuf>, PathBuf::new());
        for (path, hidden) in walk::matches(self.tree, &glob).map_err(|(path, cause)| self.unreadable(&path, cause))? {
            // A glob may match a folder and also what is in it.
            if last_folder.as_ref().is_some_and(|folder| path.starts_with(folder)) {
                continue;
            }
            let is_folder = self.is_folder(&path)?;
            if let Some(hidden) = hidden
                && !self.reads_hidden(&path, &hidden)?
            {
                last_folder = is_folder.then_some(path).or(last_folder);
                continue;
            }
            let folder = if is_folder { &path } else { path.parent().unwrap_or(&path) };
            let (partition, parent) = (self.partition(folder.iter().skip(root)), Path::new(".").join(folder));
            if parent != last_parent {
                self.refuse_inside_managed_table(&parent)?;
                last_parent = parent;
            }
            if is_folder {
                self.folder(&path, &partition, 0)?;
                last_folder = Some(path);
            } else {
                self.file(path, &partition);
            }
        }
        Ok(())
    }

    fn folder(&mut self, folder: &Path, partition: &PartitionValues, depth: usize) -> Result<()> {
        if depth > MOST_DEPTH {
            return Err(self.unreadable(folder, io::Error::other("its links form a loop")));
        }
        let names = self.names(folder)?;
        self.refuse_managed_table(folder)?;
        if self.has_folder(&folder.join(sink_log::FOLDER))? {
            return self.sink(folder, partition);
        }
        for name in names {
            let path = folder.join(&name);
            if is_hidden(&name.to_string_lossy()) && !self.reads_hidden(&path, &path)? {
                continue;
            }
            let is_folder = self.is_folder(&path)?;
            match (self.partition_value(&name.to_string_lossy()), self.options.recursive) {
                _ if !is_folder => self.file(path, partition),
                (Some(value), _) => self.folder(&path, &[&partition[..], &[value]].concat(), depth + 1)?,
                (None, Some(true)) => self.folder(&path, partition, depth + 1)?,
                (None, Some(false)) => self.leave_out(1, "folder", "as the option recursiveFileLookup asks"),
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
        let committed = sink_log::committed(self.tree, folder, &|path| self.shown(path))?;
        let others = self.data_files(folder, 0)?.saturating_sub(committed.len());
        self.leave_out(others, "file", "not committed in _spark_metadata");
        for below in committed {
            let own = self.partition(below.parent().into_iter().flatten());
            self.file(folder.join(&below), &[&partition[..], &own].concat());
        }

        Ok(())
    }

    fn file(&mut self, path: PathBuf, partition: &PartitionValues) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if self.filter.as_ref().is_some_and(|filter| !filter.matches_name(&name)) {
            self.leave_out(1, "file", "as the option pathGlobFilter asks");
        } else {
            self.files.push((path, partition.clone()));
        }
    }

    fn leave_out(&mut self, count: usize, noun: &str, why: &str) {
        self.remarks.except(Exception::left_out(count, noun, why));
    }

    /// Whether to read `path`, which is `hidden` or lies below it. Unless an option says, data there is an error.
    fn reads_hidden(&mut self, path: &Path, hidden: &Path) -> Result<bool> {
        let (files, name) = (self.data_files(path, 0)?, hidden.file_name().unwrap_or_default().to_string_lossy());
        let is_file = path == hidden && !self.has_folder(path)?;
        let advice = match () {
            () if files == 0 => {
                // Many programs write their data with no suffix.
                let is_known =
                    is_marker(&name) || name.starts_with('.') || [TEMPORARY, sink_log::FOLDER].contains(&&*name);
                self.leave_out((!is_known).into(), "file", "its name starts with _");
                return Ok(false);
            }
            () if is_file && self.filter.is_some() && !is_unfinished(&name) => return Ok(true),
            () if name == TEMPORARY
                || if is_file { self.filter.is_some() } else { self.options.recursive.is_some() } =>
            {
                self.leave_out(files, "file", "unfinished, or in a hidden folder");
                return Ok(false);
            }
            () if is_unfinished(&name) => {
                "it is still being copied; wait for it, or set the option pathGlobFilter to leave it out"
            }
            () if is_file => {
                "its name hides it, yet it could be data; set the option pathGlobFilter to * to read it, or to [!_.]* to leave it out"
            }
            () => {
                "this hidden folder could hold data; rename it to read it, or set the option recursiveFileLookup to false to leave it out"
            }
        };
        Err(Error::input(advice).within(self.shown(hidden)))
    }

    /// How many files at or below `path` could be data.
    fn data_files(&self, path: &Path, depth: usize) -> Result<usize> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match self.has_folder(path)? {
            false => Ok(usize::from(is_unfinished(&name) || (self.options.has_table_suffix)(&name))),
            true if depth > MOST_DEPTH || name == sink_log::FOLDER => Ok(0),
            true => self.names(path)?.iter().map(|name| self.data_files(&path.join(name), depth + 1)).sum(),
        }
    }

    fn partition<'b>(&self, folder_names: impl Iterator<Item = &'b OsStr>) -> PartitionValues {
        folder_names.filter_map(|name| self.partition_value(&name.to_string_lossy())).collect()
    }

    /// Parses a `k=v` folder's name.
    fn partition_value(&self, folder_name: &str) -> Option<(String, Option<String>)> {
        let (key, value) = folder_name.split_once('=').filter(|(key, _)| !key.is_empty())?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_string(), Into::into);
        Some((decoded(key), (value != NULL_PARTITION).then(|| decoded(value))))
    }

    /// Refuses a partition of a Delta, Hudi or Iceberg table, or Iceberg's `data` folder, as well as the table itself.
    fn refuse_inside_managed_table(&self, folder: &Path) -> Result<()> {
        for ancestor in self.tree.real_path(folder).ancestors() {
            // One may be allowed into a table's folder, and into none above it.
            if self
                .tree
                .has_folder(&ancestor.join(DELTA_LOG))
                .is_err_and(|cause| cause.kind() == io::ErrorKind::PermissionDenied)
            {
                break;
            }
            self.refuse_managed_table(ancestor)?;
            if !ancestor.file_name().is_some_and(|name| name == "data" || name.to_string_lossy().contains('=')) {
                break;
            }
        }
        Ok(())
    }

    /// Refuses the files of a Delta, Hudi or Iceberg table, which still hold deleted and rewritten rows.
    fn refuse_managed_table(&self, folder: &Path) -> Result<()> {
        let has = |name: &str| self.has_folder(&folder.join(name));
        let is_iceberg =
            |names: Vec<OsString>| names.iter().any(|name| name.to_string_lossy().contains(".metadata.json"));
        let refusal = match () {
            () if has(DELTA_LOG)? => Some(Error::input(
                "it is a Delta Lake table, whose files are not its rows; name this folder itself, and choose rows with --where",
            )),
            () if has(".hoodie")? => read_in_python("hudi"),
            () if has("metadata")? && is_iceberg(self.names(&folder.join("metadata"))?) => read_in_python("iceberg"),
            () => None,
        };
        refusal.map_or(Ok(()), |error| Err(error.within(self.shown(folder))))
    }

    fn is_folder(&self, path: &Path) -> Result<bool> {
        self.tree.is_folder(path).map_err(|cause| self.unreadable(path, cause))
    }

    fn has_folder(&self, path: &Path) -> Result<bool> {
        self.tree.has_folder(path).map_err(|cause| self.unreadable(path, cause))
    }

    fn names(&self, folder: &Path) -> Result<Vec<OsString>> {
        sorted_names(self.tree, folder).map_err(|cause| self.unreadable(folder, cause))
    }

    fn shown(&self, path: &Path) -> String {
        shown_path(&self.tree.address(path), self.options.redact)
    }

    fn unreadable(&self, path: &Path, cause: io::Error) -> Error {
        unreadable(cause).within(self.shown(path))
    }
}
