//! Stages reports on a local disk, under a lock that admits one run at a time.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::swap::{FOLDERS, FileSystem, STAGING, Swap};
use crate::error::{Error, Result};
use crate::output::Guard;
use crate::output::disk::{self, NewFolders};

pub(super) struct Local;

impl FileSystem for Local {
    fn exists(&self, path: &Path) -> io::Result<bool> {
        Ok(path.is_symlink() || path.try_exists()?)
    }

    fn entries(&self, folder: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
        folder
            .read_dir()?
            .map(|entry| entry.and_then(|own| Ok((own.file_name().into(), own.file_type()?.is_dir()))))
            .collect()
    }

    fn create(&self, folder: &Path) -> io::Result<()> {
        disk::make_folder(folder)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        disk::rename(from, to)
    }

    fn remove(&self, folder: &Path) -> io::Result<()> {
        disk::remove(folder)
    }
}

pub(super) struct Staging {
    root: PathBuf,
    swap: Swap<Local>,
    created: NewFolders,
    lock: Option<File>,
}

impl Staging {
    pub fn begin(root: &Path) -> Result<Self> {
        let (staging, failure) = (root.join(STAGING), |cause| Error::output(root, cause));
        let created = NewFolders::make(root).map_err(failure)?;
        fs::create_dir_all(&staging).map_err(failure)?;
        let lock = File::create(staging.join("lock")).map_err(failure)?;
        // A file system without locks is allowed. If two runs then overlap, the earlier one fails at its commit.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::output(root, "another run of rowdiff is writing its reports there"));
        }
        Ok(Self { root: root.into(), swap: Swap::begin(Local, root).map_err(failure)?, created, lock: Some(lock) })
    }

    /// The folder that the new reports are written to until they are committed.
    pub fn folder(&self) -> PathBuf {
        self.swap.folder()
    }

    pub fn has_earlier_reports(&self) -> bool {
        self.swap.has_earlier_reports().unwrap_or(true)
    }

    pub fn commit(&self) -> Result<()> {
        let mut folders = FOLDERS.iter().filter(|name| self.folder().join(name).exists());
        let ready = folders.try_for_each(|name| disk::ready(&self.folder().join(name), &self.root.join(name)));
        let moved = ready.and_then(|()| self.swap.commit());
        moved
            .and_then(|()| disk::sync(&Path::new(".").join(&self.root)))
            .and_then(|()| self.created.sync())
            .map_err(|cause| Error::output(&self.root, cause))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = self.swap.clear();
        // Some of Windows' file systems keep a removed file, and so its folder, until it is closed.
        self.lock = None;
        let _ = fs::remove_dir(self.root.join(STAGING));
        self.created.take_back();
    }
}

/// Claims the folders that a run writing to `root` replaces.
pub(crate) fn claim_folders(root: &Path, guard: &mut Guard) -> Result<()> {
    // All are claimed even if one is refused, so that nothing else is put in them.
    let claims: Vec<_> =
        FOLDERS.iter().chain([&STAGING]).map(|name| guard.claim_folder(&root.join(name), "--out")).collect();
    claims.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::super::swap::{COLUMNS, ONLY_IN, OVERALL, ROWS, UNMATCHED};
    use super::*;

    const OLD: [&str; 4] = [OVERALL, COLUMNS, ROWS, UNMATCHED];
    const NEW: [&str; 4] = [OVERALL, COLUMNS, ROWS, ONLY_IN[0]];

    /// Fails one change, and every change from a later one on, which is what a kill comes to.
    struct Faulty {
        changes: Cell<usize>,
        fails_at: usize,
        dies_at: usize,
    }

    impl Faulty {
        fn change(&self, change: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
            let number = self.changes.replace(self.changes.get() + 1);
            if number == self.fails_at || number >= self.dies_at { Err(io::Error::other("fault")) } else { change() }
        }
    }

    impl FileSystem for Faulty {
        fn exists(&self, path: &Path) -> io::Result<bool> {
            Local.exists(path)
        }

        fn entries(&self, folder: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
            Local.entries(folder)
        }

        fn create(&self, folder: &Path) -> io::Result<()> {
            self.change(|| Local.create(folder))
        }

        fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
            self.change(|| Local.rename(from, to))
        }

        fn remove(&self, folder: &Path) -> io::Result<()> {
            self.change(|| Local.remove(folder))
        }
    }

    fn write(folder: &Path, names: [&str; 4], run: &str) {
        for name in names {
            fs::create_dir(folder.join(name))
                .and_then(|()| fs::write(folder.join(name).join("part-00000"), run))
                .unwrap();
        }
    }

    /// The run whose verdict is in place. No other run's folder may be there, nor any of its own missing.
    fn standing(root: &Path) -> Option<String> {
        let found = FOLDERS
            .iter()
            .filter_map(|name| Some((*name, fs::read_to_string(root.join(name).join("part-00000")).ok()?)));
        let (names, runs): (Vec<_>, Vec<_>) = found.unzip();
        assert!(runs.iter().all(|run| *run == runs[0]));
        let run = runs.first().filter(|_| names.contains(&OVERALL))?;
        assert_eq!(names, if run == "old" { OLD } else { NEW });
        Some(run.clone())
    }

    #[test]
    fn a_swap_survives_a_failure_and_a_kill_at_any_step() {
        const NEVER: usize = 30;
        let mut gaps = 0;
        for (fails_at, dies_at) in (3..=NEVER).flat_map(|dies| (3..=dies.min(15)).map(move |fails| (fails, dies))) {
            let root = tempfile::tempdir().unwrap();
            let root = root.path();
            write(root, OLD, "old");
            let swap = Swap::begin(Faulty { changes: 0.into(), fails_at, dies_at }, root).unwrap();
            write(&swap.folder(), NEW, "new");
            let committed = swap.commit().is_ok();
            let _ = swap.clear();
            let left = standing(root);
            gaps += usize::from(left.is_none());
            if committed || dies_at == NEVER {
                assert_eq!(left.as_deref(), Some(if committed { "new" } else { "old" }));
            }
            drop(Staging::begin(root).unwrap());
            assert!(standing(root).is_some_and(|run| run == "new" || left.as_deref() == Some("old")));
            assert_eq!(root.read_dir().unwrap().count(), 4);
        }
        assert!(gaps > 0);
    }

    #[test]
    fn without_a_lock_the_run_that_is_overtaken_fails() {
        let root = tempfile::tempdir().unwrap();
        let [first, second] = [(); 2].map(|()| Swap::begin(Local, root.path()).unwrap());
        write(&second.folder(), NEW, "new");
        assert!(first.commit().is_err());
        first.clear().and_then(|()| second.commit()).unwrap();
        assert_eq!(standing(root.path()).unwrap(), "new");
    }
}
