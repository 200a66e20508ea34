//! Every file operation of a commit. They are all here so that tests can fail each one in turn.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::pending::perhaps_in_use;

pub(crate) fn make_folder(path: &Path) -> io::Result<()> {
    advance().and_then(|()| fs::create_dir_all(path))
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    advance().and_then(|()| fs::write(path, bytes))
}

pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    advance().and_then(|()| fs::rename(from, to)).map_err(perhaps_in_use)
}

pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    if path.exists() { advance().and_then(|()| fs::remove_file(path)).map_err(perhaps_in_use) } else { Ok(()) }
}

pub(crate) fn remove_folder(path: &Path) -> io::Result<()> {
    if path.exists() { advance().and_then(|()| fs::remove_dir_all(path)) } else { Ok(()) }
}

/// Makes a file's bytes, or a folder's entries, survive a loss of power.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    advance()?;
    match path.is_dir() {
        true if cfg!(windows) => Ok(()),
        true => File::open(path)?.sync_all(),
        false => File::options().write(true).open(path)?.sync_all(),
    }
}

#[cfg(not(test))]
fn advance() -> io::Result<()> {
    Ok(())
}

#[cfg(test)]
thread_local! {
    /// The operations so far, and the range of those that fail.
    pub(crate) static FAULTS: std::cell::RefCell<(usize, std::ops::Range<usize>)> = Default::default();
}

#[cfg(test)]
fn advance() -> io::Result<()> {
    FAULTS.with_borrow_mut(|(count, failing)| {
        *count += 1;
        if failing.contains(&(*count - 1)) { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    })
}
