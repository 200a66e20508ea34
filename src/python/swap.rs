//! The swap of reports, on a file system that only Spark reaches.

use std::io;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;

use crate::report::{FileSystem, Swap};

/// `rowdiff._spark.reports.Folders`, which takes paths below the reports' root. Its exceptions pass through whole.
struct Folders(Py<PyAny>);

impl Folders {
    fn call<T>(&self, method: &str, paths: &[&Path], read: impl Fn(Bound<PyAny>) -> PyResult<T>) -> io::Result<T> {
        let result = Python::attach(|py| {
            let paths = pyo3::types::PyTuple::new(py, paths.iter().map(|path| path.to_string_lossy()))?;
            read(self.0.bind(py).call_method1(method, paths)?)
        });
        Ok(result?)
    }
}

impl FileSystem for Folders {
    fn exists(&self, path: &Path) -> io::Result<bool> {
        self.call("exists", &[path], |answer| answer.extract())
    }

    fn entries(&self, folder: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
        self.call("entries", &[folder], |answer| answer.extract())
    }

    fn create(&self, folder: &Path) -> io::Result<()> {
        self.call("create", &[folder], |_| Ok(()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call("rename", &[from, to], |_| Ok(()))
    }

    fn remove(&self, folder: &Path) -> io::Result<()> {
        self.call("remove", &[folder], |_| Ok(()))
    }
}

/// Where new reports are written, and how they take the earlier ones' place.
#[pyclass(frozen)]
pub(super) struct Staging(Swap<Folders>);

#[pymethods]
impl Staging {
    #[new]
    fn new(folders: Py<PyAny>) -> PyResult<Self> {
        Ok(Self(Swap::begin(Folders(folders), Path::new(""))?))
    }

    fn folder(&self) -> String {
        self.0.folder().to_string_lossy().into()
    }

    fn has_earlier_reports(&self) -> PyResult<bool> {
        Ok(self.0.has_earlier_reports()?)
    }

    fn commit(&self) -> PyResult<()> {
        Ok(self.0.commit()?)
    }

    fn clear(&self) -> PyResult<()> {
        Ok(self.0.clear()?)
    }
}

/// The folders that a swap replaces.
#[pyfunction]
pub(super) fn replaced_folders() -> Vec<&'static str> {
    crate::report::FOLDERS.into_iter().chain([crate::report::STAGING]).collect()
}
