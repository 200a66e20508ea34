//! Locks, and the commit that takes a store from one whole state to the next.
//!
//! A revision writes its files under `.pending/`, syncs them, and then gives them their manifest. That rename is the
//! commit: before it, `.pending/` is thrown away; after it, whichever command comes next moves the files into place.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::manifest::{DIGESTS, HISTORY, MANIFEST, Manifest, SNAPSHOT};
use crate::error::{Error, Result};
use crate::input::is_desktop_file;

use crate::output::check_local;
use crate::output::disk::{self, NewFolders};
use crate::runtime::Progress;
use crate::wording::quoted;

const PENDING: &str = ".pending";
/// Held by the one writer for the whole load.
const WRITER_LOCK: &str = ".writer.lock";
/// Shared by readers, and held alone while files are moved.
const TABLES_LOCK: &str = ".tables.lock";

/// The lock under which a command works.
pub(super) enum Access {
    Read(ReadLock),
    Write(Writing),
}

impl Access {
    pub fn begin(root: &Path, only_reads: bool, progress: &Progress) -> Result<Self> {
        check_local(root)?;
        if only_reads {
            ReadLock::begin(root, progress).map(Self::Read)
        } else {
            Writing::begin(root, progress).map(Self::Write)
        }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        match self {
            Self::Read(lock) => lock.manifest.as_ref(),
            Self::Write(writing) => writing.manifest.as_ref(),
        }
    }
}

/// A shared lock, which keeps the tables from being replaced while they are read.
pub(super) struct ReadLock {
    _lock: Option<File>,
    pub manifest: Option<Manifest>,
}

impl ReadLock {
    pub fn begin(root: &Path, progress: &Progress) -> Result<Self> {
        loop {
            let lock = File::open(root.join(TABLES_LOCK)).ok();
            lock.iter().try_for_each(|lock| wait(|| lock.try_lock_shared(), root, progress))?;
            if !root.join(PENDING).join(MANIFEST).exists() {
                return Ok(Self { _lock: lock, manifest: read_manifest(root)? });
            }
            drop(lock);
            finish_commit(root, progress)?;
        }
    }
}

/// Reads the manifest. `None` if the folder is absent or empty, so that a store can start there.
fn read_manifest(root: &Path) -> Result<Option<Manifest>> {
    let manifest = Manifest::read(root)?;
    if manifest.is_none() && root.exists() {
        let entries = root
            .read_dir()
            .map_err(|cause| Error::usage(format!("{} is not a store: {cause}", root.display())).caused_by(cause))?;
        let mut names = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
        let is_expected = |name: &str| [PENDING, WRITER_LOCK, TABLES_LOCK, "lost+found"].contains(&name);
        if let Some(name) = names.find(|name| !is_expected(name) && !is_desktop_file(name)) {
            return Err(Error::usage(format!(
                "{} is not a store: it has no {MANIFEST}, but holds {}",
                root.display(),
                quoted(&name)
            )));
        }
    }
    Ok(manifest)
}

fn wait(try_lock: impl Fn() -> std::result::Result<(), TryLockError>, root: &Path, progress: &Progress) -> Result<()> {
    loop {
        match try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::WouldBlock) => {
                progress.check().map(|()| std::thread::sleep(Duration::from_millis(20)))?
            }
            Err(TryLockError::Error(cause)) => {
                return Err(Error::output(root, format!("it cannot be locked: {cause}")).caused_by(cause));
            }
        }
    }
}

fn open_lock(root: &Path, name: &str) -> Result<File> {
    File::options()
        .append(true)
        .read(true)
        .create(true)
        .open(root.join(name))
        .map_err(|cause| Error::output(root, cause))
}

fn lock_tables(root: &Path, progress: &Progress) -> Result<File> {
    let lock = open_lock(root, TABLES_LOCK)?;
    wait(|| lock.try_lock(), root, progress).map(|()| lock)
}

fn finish_commit(root: &Path, progress: &Progress) -> Result<()> {
    let _lock = lock_tables(root, progress)?;
    match Manifest::read(&root.join(PENDING))? {
        Some(new) => move_into_place(root, Manifest::read(root)?.as_ref(), &new).map_err(|cause| {
            Error::output(root, format!("its last change cannot be completed: {cause}")).caused_by(cause)
        }),
        None => Ok(()),
    }
}

/// Moves a committed revision's files into place, and deletes those that it drops. It can be repeated after it was cut
/// short at any point.
fn move_into_place(root: &Path, old: Option<&Manifest>, new: &Manifest) -> io::Result<()> {
    let (pending, mut folders) = (root.join(PENDING), BTreeSet::from([root.join(HISTORY), root.into()]));
    disk::make_folder(&root.join(HISTORY))?;
    for path in new.files.iter().map(|file| Path::new(&file.path)).filter(|path| pending.join(path).exists()) {
        let folder = root.join(path.parent().unwrap_or(path));
        if !folder.exists() {
            disk::make_folder(&folder)?;
        }
        // A new file takes the permissions of its table's earlier ones.
        let earlier =
            old.and_then(|old| old.files.iter().find(|file| Path::new(&file.path).iter().next() == path.iter().next()));
        earlier.iter().for_each(|file| disk::keep_permissions(&pending.join(path), &root.join(&file.path)));
        disk::rename(&pending.join(path), &root.join(path))?;
    }
    let listed: HashSet<&str> = new.files.iter().map(|file| &*file.path).collect();
    let earlier: HashSet<&str> = old.iter().flat_map(|old| &old.files).map(|file| &*file.path).collect();
    for path in earlier.symmetric_difference(&listed) {
        if !listed.contains(path) {
            disk::remove(&root.join(path))?;
        }
        folders.extend(root.join(path).parent().map(PathBuf::from));
    }
    // The innermost come first, so that a date's folder is gone before that of the history is synced.
    for folder in folders.iter().rev().filter(|folder| folder.exists()) {
        let is_of_date = folder.parent() == Some(&root.join(HISTORY));
        let is_left_over = |entry: fs::DirEntry| is_desktop_file(&entry.file_name().to_string_lossy());
        let is_empty = is_of_date && fs::read_dir(folder)?.all(|entry| entry.is_ok_and(is_left_over));
        if is_empty { disk::remove(folder) } else { disk::sync(folder) }?;
    }
    // Rows that were only on their way must not outlive an erasure.
    for entry in fs::read_dir(&pending)?.collect::<io::Result<Vec<_>>>()?.iter().filter(|entry| entry.path().is_dir()) {
        disk::remove(&entry.path())?;
    }

    disk::rename(&pending.join(MANIFEST), &root.join(MANIFEST))?;
    [&pending, root].into_iter().try_for_each(disk::sync)
}

/// The writer's lock and its pending folder. Dropping this without a commit leaves the store as it was.
pub(super) struct Writing {
    root: PathBuf,
    pub manifest: Option<Manifest>,
    created: NewFolders,
    lock: Option<File>,
}

impl Writing {
    pub fn begin(root: &Path, progress: &Progress) -> Result<Self> {
        let failure = |cause| Error::output(root, cause);
        // This refuses a folder that is not a store before a lock file is made in it.
        drop(ReadLock::begin(root, progress)?);
        let created = NewFolders::make(root).map_err(failure)?;
        let lock = open_lock(root, WRITER_LOCK)?;
        let busy = || Error::output(root, "another load is writing to this store; wait until it ends");
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(busy()),
            Err(TryLockError::Error(cause)) => {
                return Err(Error::output(root, format!("it cannot be locked: {cause}")).caused_by(cause));
            }
            // A first load that failed has removed the lock file since it was opened here.
            Ok(()) if !is_same_file(&lock, &root.join(WRITER_LOCK)) => return Err(busy()),
            Ok(()) => {}
        }
        let manifest = ReadLock::begin(root, progress)?.manifest;
        let this = Self { root: root.into(), manifest, created, lock: Some(lock) };
        disk::remove(&this.pending()).map_err(failure)?;
        disk::make_folder(&this.pending().join(DIGESTS)).map_err(failure)?;
        Ok(this)
    }

    /// The folder that the load writes to until it is committed.
    pub fn pending(&self) -> PathBuf {
        self.root.join(PENDING)
    }

    pub fn commit(self, manifest: &Manifest, progress: &Progress) -> Result<()> {
        let (pending, failure) = (self.pending(), |cause| Error::output(&self.root, cause));
        let (draft, text) =
            (pending.join("draft.json"), serde_json::to_string_pretty(manifest).map_err(Error::internal)? + "\n");
        disk::write(&draft, text.as_bytes())
            .and_then(|()| disk::ready(&draft, &self.root.join(MANIFEST)))
            .map_err(failure)?;
        // Temporary tables need no syncing.
        let added = manifest.files.iter().map(|file| pending.join(&file.path)).filter(|path| path.exists());
        let with_folders = added.flat_map(|path| {
            path.ancestors().take_while(|own| own.starts_with(&pending)).map(PathBuf::from).collect::<Vec<_>>()
        });
        let paths: BTreeSet<PathBuf> = with_folders.chain([pending.clone()]).collect();
        paths.iter().rev().try_for_each(|path| disk::sync(path)).map_err(failure)?;
        self.created.sync().and_then(|()| disk::sync(&self.root)).map_err(failure)?;
        let _lock = lock_tables(&self.root, progress)?;
        progress.check()?;
        disk::rename(&draft, &pending.join(MANIFEST)).map_err(failure)?;
        let moved = disk::sync(&pending).and_then(|()| move_into_place(&self.root, self.manifest.as_ref(), manifest));
        moved.map_err(|cause| {
            Error::output(
                &self.root,
                format!("{cause}; the change is recorded, and the next command on the store completes it"),
            )
        })
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        if self.pending().join(MANIFEST).exists() {
            return;
        }
        let _ = disk::remove(&self.pending());
        if !self.root.join(MANIFEST).exists() {
            let _ = [TABLES_LOCK, WRITER_LOCK].map(|name| fs::remove_file(self.root.join(name)));
            // Some of Windows' file systems keep a removed file, and so its folder, until it is closed.
            self.lock = None;
            self.created.take_back();
        }
    }
}

#[cfg(unix)]
fn is_same_file(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().is_ok_and(|open| path.metadata().is_ok_and(|named| open.ino() == named.ino()))
}

#[cfg(not(unix))]
fn is_same_file(_: &File, path: &Path) -> bool {
    path.exists()
}

/// The files in the two tables' folders that a query would read, but that the manifest does not list.
pub(super) fn strays(root: &Path, manifest: &Manifest) -> Vec<String> {
    let listed: HashSet<&str> = manifest.files.iter().map(|file| file.path.as_str()).collect();
    let (mut folders, mut strays) = (vec![SNAPSHOT.to_string(), HISTORY.to_string()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in root.join(&folder).read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = format!("{folder}/{name}");
            match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                true => folders.push(path),
                false if name.starts_with(['.', '_']) || is_desktop_file(&name) || listed.contains(path.as_str()) => {}
                false => strays.push(format!("{path} is not a file of this store")),
            }
        }
    }
    strays.sort();
    strays
}
