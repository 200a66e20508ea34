//! Reports are written beside the earlier ones, and take their place only when they are complete.
//!
//! ```text
//! .rowdiff-staging/<run>/begun/        gone if a later run has cleared this one away
//!                        new/          the reports being written
//!                        old/          the earlier ones on their way out; while it exists, the swap is to be finished
//!                        old/cleared/  they are all out, so whatever is in their place is new
//! ```

use std::io;
use std::path::{Path, PathBuf};

use crate::input::{is_desktop_file, is_marker};

pub(super) const OVERALL: &str = "overall_test_report";
pub(super) const COLUMNS: &str = "col_lvl_test_report";
pub(super) const ROWS: &str = "row_lvl_test_report";
pub(super) const UNMATCHED: &str = "unmatched_rows";
pub(super) const ONLY_IN: [&str; 2] = ["only_in_source", "only_in_target"];
/// The overall report is moved out first and moved in last, so it is never seen beside another run's details.
pub(crate) const FOLDERS: [&str; 6] = [OVERALL, COLUMNS, ROWS, UNMATCHED, ONLY_IN[0], ONLY_IN[1]];
pub(crate) const STAGING: &str = ".rowdiff-staging";

/// The operations that a swap needs, on a local disk or on a file system that Spark reaches.
pub(crate) trait FileSystem {
    fn exists(&self, path: &Path) -> io::Result<bool>;
    /// The names in a folder, each with whether it is a folder.
    fn entries(&self, folder: &Path) -> io::Result<Vec<(PathBuf, bool)>>;
    /// Creates a folder with its parents.
    fn create(&self, folder: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a folder with its contents, if it exists.
    fn remove(&self, folder: &Path) -> io::Result<()>;
}

/// One run's replacement of the reports in a folder.
pub(crate) struct Swap<F> {
    files: F,
    root: PathBuf,
    run: PathBuf,
}

impl<F: FileSystem> Swap<F> {
    /// Finishes the swap that a killed run began, and clears whatever else it left.
    pub fn begin(files: F, root: &Path) -> io::Result<Self> {
        let staging = root.join(STAGING);
        let mut this = Self { files, root: root.into(), run: PathBuf::new() };
        this.check_own()?;
        this.files.create(&staging)?;
        for earlier in this.runs()? {
            this.run = staging.join(earlier);
            if this.is_under_way()? {
                this.finish()?;
            }
            this.files.remove(&this.run.join("begun"))?;
            this.files.remove(&this.run)?;
        }
        this.run =
            staging.join(format!("{:08x}", getrandom::u32().map_err(|cause| io::Error::other(cause.to_string()))?));
        this.files.create(&this.run.join("begun"))?;
        this.files.create(&this.folder())?;
        Ok(this)
    }

    /// The folder that the new reports are written to until they are committed.
    pub fn folder(&self) -> PathBuf {
        self.run.join("new")
    }

    pub fn has_earlier_reports(&self) -> io::Result<bool> {
        self.files.exists(&self.root.join(OVERALL))
    }

    /// Puts the new reports in place. If that fails, it puts the earlier ones back.
    pub fn commit(&self) -> io::Result<()> {
        if !self.files.exists(&self.run.join("begun"))? {
            return Err(io::Error::other("another run of rowdiff has begun to write its reports there"));
        }
        self.check_own()?;
        self.files.create(&self.run.join("old"))?;
        self.finish().inspect_err(|_| drop(self.undo()))
    }

    /// Removes the staging folder, unless a swap is left for the next run to finish or another run is using it.
    pub fn clear(&self) -> io::Result<()> {
        if !self.is_under_way()? {
            self.files.remove(&self.run)?;
        }
        if self.runs()?.is_empty() { self.files.remove(&self.root.join(STAGING)) } else { Ok(()) }
    }

    fn runs(&self) -> io::Result<Vec<PathBuf>> {
        let entries = self.files.entries(&self.root.join(STAGING))?;
        Ok(entries.into_iter().filter_map(|(name, is_folder)| is_folder.then_some(name)).collect())
    }

    /// Refuses to replace a folder with a file that no run has written.
    fn check_own(&self) -> io::Result<()> {
        let mut folders = FOLDERS.map(|name| self.root.join(name)).to_vec();
        while let Some(folder) = folders.pop() {
            for (name, is_folder) in if self.files.exists(&folder)? { self.files.entries(&folder)? } else { Vec::new() }
            {
                let (path, name) = (folder.join(&name), name.to_string_lossy());
                let number = name.strip_prefix("part-").and_then(|rest| rest.get(..5));
                let is_part = number.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
                if is_folder {
                    folders.push(path);
                } else if !is_part && !is_marker(&name) && !is_desktop_file(&name) {
                    let path = path.display();
                    return Err(io::Error::other(format!(
                        "{path} is no part of a report, and would be deleted; move it"
                    )));
                }
            }
        }
        Ok(())
    }

    fn is_under_way(&self) -> io::Result<bool> {
        self.files.exists(&self.run.join("old"))
    }

    /// Moves the old reports out and the new ones in. It can be repeated after it, or `undo`, was cut short at any
    /// point.
    fn finish(&self) -> io::Result<()> {
        let [old, cleared, done] = ["old", "old/cleared", "done"].map(|name| self.run.join(name));
        if !self.files.exists(&cleared)? {
            self.shift(FOLDERS, &self.root, &old)?;
            self.files.create(&cleared)?;
        }
        self.shift(FOLDERS.into_iter().rev(), &self.folder(), &self.root)?;
        self.files.rename(&old, &done)
    }

    fn undo(&self) -> io::Result<()> {
        let [old, cleared] = ["old", "old/cleared"].map(|name| self.run.join(name));
        if self.files.exists(&cleared)? {
            self.shift(FOLDERS, &self.root, &self.folder())?;
            self.files.remove(&cleared)?;
        }
        self.shift(FOLDERS.into_iter().rev(), &old, &self.root)?;
        self.files.remove(&old)
    }

    fn shift(&self, names: impl IntoIterator<Item = &'static str>, from: &Path, to: &Path) -> io::Result<()> {
        for name in names {
            if self.files.exists(&from.join(name))? {
                self.files.rename(&from.join(name), &to.join(name))?;
            }
        }
        Ok(())
    }
}
