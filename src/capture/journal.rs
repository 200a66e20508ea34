//! Locks, and the commit that takes a store from one whole state to the next.
//!
//! A load writes its folders under `.pending/`, syncs them, and then gives them their manifest. That rename is the
//! commit: before it, `.pending/` is thrown away; after it, whichever command comes next moves the folders into place.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::disk;
use super::manifest::{DIGESTS, HISTORY, MANIFEST, Manifest, REPLACED, SNAPSHOT};
use crate::error::{Error, Result};
use crate::runtime::Progress;
use crate::wording::quoted;

const PENDING: &str = ".pending";
/// Held by the one writer for the whole load.
const WRITER_LOCK: &str = ".writer.lock";
/// Shared by readers, and held alone while folders are moved.
const TABLES_LOCK: &str = ".tables.lock";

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
        if let Some(name) =
            names.find(|name| ![PENDING, WRITER_LOCK, TABLES_LOCK, "lost+found", ".DS_Store"].contains(&name.as_str()))
        {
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
        Some(_) => move_into_place(root).map_err(|cause| {
            Error::output(root, format!("its last load cannot be completed: {cause}")).caused_by(cause)
        }),
        None => Ok(()),
    }
}

/// Moves a committed load's folders into place. It can be repeated after it was cut short at any point.
fn move_into_place(root: &Path) -> io::Result<()> {
    let (pending, old) = (root.join(PENDING), root.join(PENDING).join("old"));
    let mut folders: Vec<PathBuf> = [SNAPSHOT, DIGESTS, REPLACED].map(PathBuf::from).into();
    for entry in fs::read_dir(pending.join(HISTORY)).into_iter().flatten() {
        folders.push(Path::new(HISTORY).join(entry?.file_name()));
    }
    disk::make_folder(&root.join(HISTORY))?;
    for folder in folders.iter().filter(|folder| pending.join(folder).exists()) {
        if root.join(folder).exists() {
            disk::remove_folder(&old.join(folder))?;
            disk::rename(&root.join(folder), &old.join(folder))?;
        }
        disk::rename(&pending.join(folder), &root.join(folder))?;
    }
    [&root.join(HISTORY), &pending.join(HISTORY), &pending, root].into_iter().try_for_each(disk::sync)?;
    disk::rename(&pending.join(MANIFEST), &root.join(MANIFEST))?;
    [&pending, root].into_iter().try_for_each(disk::sync)?;
    // The state is whole now, and the next load clears whatever is left.
    let _ = disk::remove_folder(&old);
    Ok(())
}

/// The writer's lock and its pending folder. Dropping this without a commit leaves the store as it was.
pub(super) struct Writing {
    root: PathBuf,
    pub manifest: Option<Manifest>,
    /// The folders that this load made, innermost first.
    created: Vec<PathBuf>,
    _lock: File,
}

impl Writing {
    pub fn begin(root: &Path, progress: &Progress) -> Result<Self> {
        let failure = |cause| Error::output(root, cause);
        // This refuses a folder that is not a store before a lock file is made in it.
        drop(ReadLock::begin(root, progress)?);
        let created = root
            .ancestors()
            .take_while(|folder| !folder.exists() && *folder != Path::new(""))
            .map(PathBuf::from)
            .collect();
        fs::create_dir_all(root).map_err(failure)?;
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
        let this = Self { root: root.into(), manifest, created, _lock: lock };
        disk::remove_folder(&this.pending()).map_err(failure)?;
        let folders = [SNAPSHOT, DIGESTS, REPLACED, HISTORY, "old/history"];
        folders.iter().try_for_each(|folder| disk::make_folder(&this.pending().join(folder))).map_err(failure)?;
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
        disk::write(&draft, text.as_bytes()).and_then(|()| disk::sync_tree(&pending)).map_err(failure)?;
        let parents =
            self.created.iter().filter_map(|folder| folder.parent()).map(|parent| Path::new(".").join(parent));
        parents.chain([self.root.clone()]).try_for_each(|folder| disk::sync(&folder)).map_err(failure)?;
        let _lock = lock_tables(&self.root, progress)?;
        progress.check()?;
        disk::rename(&draft, &pending.join(MANIFEST)).map_err(failure)?;
        let moved = disk::sync(&pending).and_then(|()| move_into_place(&self.root));
        moved.map_err(|cause| {
            Error::output(
                &self.root,
                format!("{cause}; the load is recorded, and the next command on the store completes it"),
            )
        })
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        if self.pending().join(MANIFEST).exists() {
            return;
        }
        let _ = disk::remove_folder(&self.pending());
        if !self.root.join(MANIFEST).exists() {
            let _ = [TABLES_LOCK, WRITER_LOCK].map(|name| fs::remove_file(self.root.join(name)));
            let _ = self.created.iter().try_for_each(fs::remove_dir);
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
    let listed: std::collections::HashSet<&str> = manifest.files.iter().map(|file| file.path.as_str()).collect();
    let (mut folders, mut strays) = (vec![SNAPSHOT.to_string(), HISTORY.to_string()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in root.join(&folder).read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = format!("{folder}/{name}");
            match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                true => folders.push(path),
                false if name.starts_with(['.', '_']) || listed.contains(path.as_str()) => {}
                false => strays.push(format!("{path} is not a file of this store")),
            }
        }
    }
    strays.sort();
    strays
}
