//! Decides whether an output may be written. It goes by the identity of files, since a path has many spellings.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::streams::{is_stream, resolve};
use crate::error::{Error, Result};
use crate::input::{Input, glob_matches, redirected_file};

/// The file that makes a folder a store.
pub(crate) const STORE_MANIFEST: &str = "rowdiff-store.json";

/// What a command reads, and what it has said that it will write.
#[derive(Default)]
pub(crate) struct Guard {
    /// The files and the folders that are read. Whatever is in such a folder counts too.
    inputs: HashSet<Identity>,
    /// The folders that have an input somewhere below them.
    holders: HashSet<Identity>,
    /// Where the outputs go, each with its flag. They may not be there yet.
    outputs: HashMap<PathBuf, String>,
}

impl Guard {
    pub fn protect_input(&mut self, input: &Input) {
        for path in input.local_path().into_iter().flat_map(|path| glob_matches(&path).chain([path])) {
            self.protect(&path);
        }
    }

    /// Protects a file, or a folder with all that its links lead to.
    pub fn protect(&mut self, path: &Path) {
        let mut pending = Vec::from_iter(if path == "-" { redirected_file() } else { Some(path.into()) });
        while let Some(path) = pending.pop() {
            if !identity(&path).is_some_and(|own| self.inputs.insert(own)) {
                continue;
            }
            for folder in resolve(&path).ancestors().skip(1) {
                if identity(folder).is_some_and(|own| !self.holders.insert(own)) {
                    break;
                }
            }
            let entries = path.read_dir().into_iter().flatten().flatten();
            pending
                .extend(entries.filter(|own| own.file_type().is_ok_and(|kind| !kind.is_file())).map(|own| own.path()));
        }
    }

    /// Refuses a path at which writing would change an input, a store or another output.
    pub fn check(&self, path: &Path) -> Result<()> {
        check_local(path)?;
        let real = resolve(path);
        let is_input = |path: &Path| identity(path).is_some_and(|own| self.inputs.contains(&own));
        let folders = || real.ancestors().skip(1);
        let reason = match () {
            () if is_input(&real) => "it is one of the inputs, or a part of one",
            () if is_stream(path) && !real.is_dir() => return Ok(()),
            () if folders().any(is_input) => "it is in a folder that is one of the inputs",
            () if folders().any(|folder| folder.join(STORE_MANIFEST).exists()) => "it is inside a store",
            () if folders().any(|folder| self.outputs.contains_key(folder)) => {
                "it is inside a report folder and would be replaced"
            }
            () => return Ok(()),
        };
        Err(Error::output(path, reason))
    }

    /// Checks a file, and refuses it if it is another output's.
    pub fn claim_file(&mut self, path: &Path, flag: &str) -> Result<()> {
        self.check(path)?;
        match (!is_stream(path)).then(|| self.outputs.insert(resolve(path), flag.into())).flatten() {
            Some(other) if other == flag => {
                Err(Error::usage(format!("{flag} names one file for several tables; put {{table}} in its name")))
            }
            Some(other) => Err(Error::usage(format!("{flag} and {other} name the same file"))),
            None => Ok(()),
        }
    }

    /// Checks a folder that will be replaced with all that it holds.
    pub fn claim_folder(&mut self, path: &Path, flag: &str) -> Result<()> {
        let real = resolve(path);
        self.outputs.insert(real.clone(), flag.into());
        if identity(&real).is_some_and(|own| self.holders.contains(&own) || self.inputs.contains(&own)) {
            let reason = "an input is inside this report folder and would be replaced; choose another output folder";
            return Err(Error::output(path, reason));
        }
        self.check(path)
    }
}

/// Refuses a URL, which the system would take for a folder such as `s3:`.
pub(crate) fn check_local(path: &Path) -> Result<()> {
    let Some(Component::Normal(first)) = path.components().next() else { return Ok(()) };
    match first.to_str().filter(|first| first.len() > 2 && first.ends_with(':')) {
        // The rest may hold a password.
        Some(scheme) => Err(Error::usage(format!(
            "an output or a store must be on a local disk, and {scheme}//… is a URL; use a local path, and copy the files afterwards"
        ))),
        None => Ok(()),
    }
}

#[cfg(unix)]
type Identity = (u64, u64);
#[cfg(not(unix))]
type Identity = PathBuf;

/// That of a file or a folder. A terminal or a pipe has none, since it may well be both read and written.
fn identity(path: &Path) -> Option<Identity> {
    let _metadata = path.metadata().ok().filter(|own| own.is_file() || own.is_dir())?;
    #[cfg(unix)]
    return Some((std::os::unix::fs::MetadataExt::dev(&_metadata), std::os::unix::fs::MetadataExt::ino(&_metadata)));
    #[cfg(not(unix))]
    return path.canonicalize().ok();
}
