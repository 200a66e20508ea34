//! Reports are written beside the earlier ones, and take their place only when they are complete.
//!
//! ```text
//! .rowdiff-staging/lock     held for the whole run
//!                  new/     the reports being written
//!                  old/     the earlier ones on their way out; while it exists, the swap is to be finished
//! ```

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

pub(super) const OVERALL: &str = "overall_test_report";
pub(super) const COLUMNS: &str = "col_lvl_test_report";
pub(super) const ROWS: &str = "row_lvl_test_report";
pub(super) const UNMATCHED: &str = "unmatched_rows";
pub(super) const ONLY_IN: [&str; 2] = ["only_in_source", "only_in_target"];
/// The verdict leaves first and arrives last, so it never stands beside another run's details.
const FOLDERS: [&str; 6] = [OVERALL, COLUMNS, ROWS, UNMATCHED, ONLY_IN[0], ONLY_IN[1]];
const STAGING: &str = ".rowdiff-staging";

pub(super) struct Staging {
    root: PathBuf,
    /// The folders that this run made, innermost first.
    created: Vec<PathBuf>,
    _lock: File,
}

impl Staging {
    pub fn begin(root: &Path) -> Result<Self> {
        let (staging, failure) = (root.join(STAGING), |cause| Error::output(root, cause));
        let created = root.ancestors().take_while(|folder| !folder.exists()).map(PathBuf::from).collect();
        fs::create_dir_all(&staging).map_err(failure)?;
        let lock = File::create(staging.join("lock")).map_err(failure)?;
        // A file system without locks is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::output(root, "another run of rowdiff is writing its reports there"));
        }
        let this = Self { root: root.into(), created, _lock: lock };
        if staging.join("old").exists() {
            this.swap().map_err(failure)?;
        }
        remove(&this.folder()).and_then(|()| fs::create_dir(this.folder())).map_err(failure)?;
        Ok(this)
    }

    /// Where the new reports go for now.
    pub fn folder(&self) -> PathBuf {
        self.root.join(STAGING).join("new")
    }

    pub fn has_earlier_reports(&self) -> bool {
        self.root.join(OVERALL).exists()
    }

    pub fn commit(&self) -> Result<()> {
        let swapped = fs::create_dir(self.root.join(STAGING).join("old")).and_then(|()| self.swap());
        swapped.map_err(|cause| Error::output(&self.root, cause))
    }

    /// Can be repeated after it was cut short at any point.
    fn swap(&self) -> io::Result<()> {
        let [old, cleared, done] = ["old", "old/cleared", "done"].map(|name| self.root.join(STAGING).join(name));
        if !cleared.exists() {
            FOLDERS.iter().try_for_each(|name| rename_if_present(&self.root.join(name), &old.join(name)))?;
            fs::create_dir(cleared)?;
        }
        FOLDERS
            .iter()
            .rev()
            .try_for_each(|name| rename_if_present(&self.folder().join(name), &self.root.join(name)))?;
        remove(&done)?;
        fs::rename(old, done)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let staging = self.root.join(STAGING);
        if !staging.join("old").exists() {
            let _ = fs::remove_dir_all(staging);
            let _ = self.created.iter().try_for_each(fs::remove_dir);
        }
    }
}

fn rename_if_present(from: &Path, to: &Path) -> io::Result<()> {
    if from.symlink_metadata().is_ok() { fs::rename(from, to) } else { Ok(()) }
}

pub(super) fn remove(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

/// Refuses a path that a run writing to `root` would replace.
pub(crate) fn check_outside(root: &Path, path: &Path) -> Result<()> {
    let (Ok(root), Some(real)) = (root.canonicalize(), path.ancestors().find_map(|part| part.canonicalize().ok()))
    else {
        return Ok(());
    };
    match FOLDERS.iter().chain([&STAGING]).map(|name| root.join(name)).find(|folder| real.starts_with(folder)) {
        Some(folder) => Err(Error::output(
            &folder,
            format!(
                "{} is inside this report folder and would be replaced; choose another output folder",
                path.display()
            ),
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swap_that_was_cut_short_is_finished_by_the_next_run() {
        for cleared in [false, true] {
            let root = tempfile::tempdir().unwrap();
            let (root, staging) = (root.path(), root.path().join(STAGING));
            let write = |folder: PathBuf, text: &str| {
                fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("part"), text)).unwrap()
            };
            write(staging.join("old").join(OVERALL), "old");
            write(staging.join("new").join(OVERALL), "new");
            if cleared {
                write(staging.join("old/cleared"), "");
                write(root.join(ROWS), "new");
            } else {
                write(root.join(ROWS), "old");
                write(root.join(UNMATCHED), "old");
                write(staging.join("new").join(ROWS), "new");
            }
            drop(Staging::begin(root).unwrap());
            assert!(
                [OVERALL, ROWS].iter().all(|name| fs::read_to_string(root.join(name).join("part")).unwrap() == "new")
            );
            assert_eq!(fs::read_dir(root).unwrap().count(), 2);
        }
    }
}
