//! Every file operation by which an output or a store's revision is put in place. Tests fail each one in turn.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub(crate) fn make_folder(path: &Path) -> io::Result<()> {
    advance().and_then(|()| fs::create_dir_all(path))
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    advance().and_then(|()| fs::write(path, bytes))
}

pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    advance().and_then(|()| fs::rename(from, to)).map_err(perhaps_in_use)
}

/// Removes a file, or a folder with its contents, if it is there.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    let remove = if path.is_dir() { fs::remove_dir_all::<&Path> } else { fs::remove_file };
    if path.exists() { advance().and_then(|()| remove(path)).map_err(perhaps_in_use) } else { Ok(()) }
}

/// Makes a file's bytes, or a folder's entries, survive a loss of power. Some network shares cannot.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    advance()?;
    if cfg!(windows) && path.is_dir() {
        return Ok(());
    }
    match File::options().read(true).write(cfg!(windows)).open(path)?.sync_all() {
        Err(cause) if matches!(cause.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput) => Ok(()),
        result => result,
    }
}

/// Readies a file or a folder to take an earlier one's place. It is synced with all that it holds, and gets the earlier
/// permissions, so that what was private stays so.
pub(crate) fn ready(new: &Path, earlier: &Path) -> io::Result<()> {
    if new.is_dir() {
        new.read_dir()?
            .try_for_each(|entry| entry.and_then(|own| ready(&own.path(), &earlier.join(own.file_name()))))?;
    }
    sync(new).map(|()| keep_permissions(new, earlier))
}

pub(crate) fn keep_permissions(new: &Path, earlier: &Path) {
    // Not every file system has permissions.
    let _ = earlier.metadata().and_then(|own| fs::set_permissions(new, own.permissions()));
}

/// A folder that is made with its parents, and can be taken back.
pub(crate) struct NewFolders(Vec<PathBuf>);

impl NewFolders {
    pub fn make(folder: &Path) -> io::Result<Self> {
        let absent = folder.ancestors().take_while(|own| !own.exists() && *own != Path::new(""));
        let this = Self(absent.map(PathBuf::from).collect());
        fs::create_dir_all(folder).map(|()| this)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.0.iter().filter_map(|folder| folder.parent()).try_for_each(|parent| sync(&Path::new(".").join(parent)))
    }

    /// Removes those that are still empty.
    pub fn take_back(&self) {
        let _ = self.0.iter().try_for_each(fs::remove_dir);
    }
}

/// Windows does not replace or move a file that another program has open, and says only that access is denied.
fn perhaps_in_use(cause: io::Error) -> io::Error {
    const SHARING_VIOLATION: i32 = 32;
    match cause.kind() == ErrorKind::PermissionDenied || cause.raw_os_error() == Some(SHARING_VIOLATION) {
        true if cfg!(windows) => io::Error::new(cause.kind(), format!("{cause}; close any program that has it open")),
        _ => cause,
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
        if failing.contains(&(*count - 1)) { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    })
}
