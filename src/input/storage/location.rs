//! Finds the storage that a path or a URL names.

use std::path::{Path, PathBuf};

use super::access::Access;
use super::address::{OBJECT_STORES, WEB, shown_path, split_url};
use super::blob::Blob;
use super::folder::{self, DELTA_LOG, Entry, unreadable};
use super::listing::{Bytes, ListOptions, Listed};
use super::local::LocalFiles;
use super::stream::Pipe;
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::exception::Remarks;
use crate::runtime::{Progress, Runtime};

/// What messages call standard input, whose path is `-`.
pub(in crate::input) const STANDARD_INPUT: &str = "standard input";

/// A file, a folder or a glob in some storage.
pub(in crate::input) struct Location {
    tree: Box<dyn Tree>,
    path: PathBuf,
    redact: bool,
}

impl Location {
    /// With `redact`, errors leave out the values of `k=v` folders.
    #[cfg_attr(not(feature = "object-stores"), expect(unused_variables))]
    pub fn new(given: &Path, access: &Access, redact: bool, runtime: &Runtime) -> Result<Self> {
        let found = match split_url(given) {
            None => Ok((Box::new(LocalFiles(runtime.progress.clone())) as _, given.into())),
            #[cfg(feature = "object-stores")]
            Some((scheme, rest)) if is_remote(&scheme) => super::remote::tree(&scheme, rest, access, runtime),
            Some((scheme, _)) if is_remote(&scheme) => Err(Error::missing_feature("object-stores")),
            Some(_) => Err(Error::input(format!(
                "cannot open it: files are read from {}:// and https://, and a database other than PostgreSQL, MySQL, SQLite or DuckDB needs the option driver",
                OBJECT_STORES.join("://, ")
            ))),
        };
        let (tree, path) = found.map_err(|error| error.within(shown_path(given, redact)))?;
        Ok(Self { tree, path, redact })
    }

    /// Its bytes, if it is one file that can be read again.
    pub fn blob(&self) -> Result<Option<Blob>> {
        let is_pipe = self.tree.address(&self.path).metadata().is_ok_and(|metadata| !metadata.is_file());
        match self.tree.is_folder(&self.path) {
            Ok(false) if !is_pipe => Ok(self.tree.bytes(&self.path)?.blob().cloned()),
            Err(cause) if cause.kind() == std::io::ErrorKind::Other => Err(unreadable(cause).within(self.shown())),
            _ => Ok(None),
        }
    }

    pub fn is_delta_table(&self) -> Result<bool> {
        let has = |path: &Path| self.tree.has_folder(path).map_err(|cause| unreadable(cause).within(self.shown()));
        Ok(has(&self.path)? && has(&self.path.join(DELTA_LOG))?)
    }

    /// The files of the table, in the order in which they are read.
    pub fn files(&self, options: ListOptions, remarks: &mut Remarks, progress: &Progress) -> Result<Vec<Listed>> {
        if self.path != Path::new("-") {
            return folder::list(&*self.tree, &self.path, options, remarks);
        }
        let bytes = Bytes::Stream(Box::new(Pipe::open(None, progress.clone())?));
        Ok(vec![Listed { name: STANDARD_INPUT.into(), path: self.path.clone(), bytes, partition: Vec::new() }])
    }

    /// The entries of a folder in which each is a table.
    pub fn entries(&self, options: ListOptions, remarks: &mut Remarks) -> Result<Vec<Entry>> {
        folder::entries(&*self.tree, &self.path, options, remarks)
    }

    fn shown(&self) -> String {
        shown_path(&self.tree.address(&self.path), self.redact)
    }
}

fn is_remote(scheme: &str) -> bool {
    OBJECT_STORES.contains(&scheme) || WEB.contains(&scheme)
}
