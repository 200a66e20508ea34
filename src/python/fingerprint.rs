//! Fingerprints a table.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde::Deserialize;

use super::{Limits, Source, from_json, raise, to_json};
use crate::options::Options;
use crate::{Fingerprinter, Rules};

#[derive(Deserialize)]
struct Settings {
    key: Vec<String>,
    out: Option<PathBuf>,
    like: Option<PathBuf>,
    cells: bool,
    secret_file: Option<PathBuf>,
    rules: serde_json::Map<String, serde_json::Value>,
}

#[pyfunction]
pub(super) fn fingerprint(py: Python, table: Source, settings: &str, limits: Limits) -> PyResult<String> {
    let Settings { key, out, like, cells, secret_file, mut rules } = from_json(settings)?;
    let mut request = Fingerprinter::new(table.into_input()?)
        .key(key)
        .cells(cells)
        .rules(Rules::take_from(&mut rules, "rules").map_err(raise)?);
    request = out.into_iter().fold(request, Fingerprinter::out);
    request = like.into_iter().fold(request, Fingerprinter::like);
    request = secret_file.into_iter().fold(request, Fingerprinter::secret_file);
    limits.run(py, |resources| to_json(&request.resources(resources).run()?))
}
