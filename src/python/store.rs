//! Loads, reads and mends a store.

use std::path::PathBuf;

use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::json;

use super::{Limits, Source, from_json, raise, to_json};
use crate::options::Options;
use crate::{Capture, Rules, Store};

#[derive(Deserialize)]
struct LoadSettings {
    key: Vec<String>,
    ignore: Option<Vec<String>>,
    date: Option<String>,
    partial: bool,
    backfill: bool,
    retire: Vec<String>,
    max_deleted: f64,
    max_updated: f64,
    dry_run: bool,
    reset_rules: bool,
    operation_column: Option<String>,
    date_column: Option<String>,
    rules: serde_json::Map<String, serde_json::Value>,
}

#[pyfunction]
pub(super) fn capture(
    py: Python,
    store: PathBuf,
    incoming: Source,
    settings: &str,
    limits: Limits,
) -> PyResult<String> {
    let mut settings: LoadSettings = from_json(settings)?;
    let mut capture = Capture::new(store, incoming.into_input()?)
        .key(settings.key)
        .partial(settings.partial)
        .backfill(settings.backfill)
        .retire(settings.retire)
        .max_deleted(settings.max_deleted)
        .max_updated(settings.max_updated)
        .dry_run(settings.dry_run)
        .reset_rules(settings.reset_rules)
        .rules(Rules::take_from(&mut settings.rules, "rules").map_err(raise)?);
    capture = settings.ignore.into_iter().fold(capture, Capture::ignore);
    capture = settings.date.into_iter().fold(capture, Capture::date);
    capture = settings.operation_column.into_iter().fold(capture, Capture::operation_column);
    capture = settings.date_column.into_iter().fold(capture, Capture::date_column);
    limits.run(py, |resources| to_json(&capture.resources(resources).run()?))
}

type Pairs = Vec<(String, String)>;

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "lowercase")]
enum Request {
    Log,
    Versions { row: Pairs },
    Verify,
    Export { out: PathBuf, as_of: Option<String>, scd2: bool, options: Pairs },
    Undo { to: Option<String> },
    Forget { row: Pairs },
}

fn borrowed(pairs: &Pairs) -> Vec<(&str, &str)> {
    pairs.iter().map(|(name, value)| (&**name, &**value)).collect()
}

#[pyfunction]
#[pyo3(signature = (folder, request, limits, *, dry_run = false))]
pub(super) fn store(py: Python, folder: PathBuf, request: &str, limits: Limits, dry_run: bool) -> PyResult<String> {
    let request: Request = from_json(request)?;
    limits.run(py, |resources| {
        let mut store = Store::at(folder).resources(resources).dry_run(dry_run);
        match request {
            Request::Log => to_json(&json!({"loads": store.loads()?, "mendings": store.mendings()?})),
            Request::Versions { row } => to_json(&store.versions(&borrowed(&row))?),
            Request::Verify => to_json(&store.verify()?),
            Request::Export { out, as_of, scd2, options } => {
                store.export_options = options;
                let export = if scd2 { Store::export_scd2 } else { Store::export };
                to_json(&export(&store, out, as_of.as_deref())?)
            }
            Request::Undo { to } => to_json(&store.undo(to.as_deref())?),
            Request::Forget { row } => to_json(&store.forget(&borrowed(&row))?),
        }
    })
}
