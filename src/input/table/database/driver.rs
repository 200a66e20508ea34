//! Finds and loads an ADBC driver.

use std::collections::HashMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use adbc_core::LOAD_FLAG_DEFAULT;
use adbc_core::options::AdbcVersion;
use adbc_driver_manager::ManagedDriver;
use parking_lot::Mutex;

use super::PYTHON;
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::wording::quoted;

/// Prints a package's folder without importing it, or anything from the current folder.
const FIND_PACKAGE: &str = "import sys; sys.path[:] = filter(None, sys.path); from importlib.util import find_spec; \
    sys.stdout.buffer.write(find_spec(sys.argv[1]).submodule_search_locations[0].encode())";

/// The drivers that a run has loaded, by the names that it was given.
#[derive(Default)]
struct Drivers(Mutex<HashMap<String, ManagedDriver>>);

/// `given` is a driver's name, or the path of its library or manifest.
pub(super) fn load(given: &str, runtime: &Runtime) -> Result<ManagedDriver> {
    let drivers = runtime.shared(|| Ok(Drivers::default()))?;
    let mut drivers = drivers.0.lock();
    if let Some(driver) = drivers.get(given) {
        return Ok(driver.clone());
    }
    let is_name = given.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let driver = if is_name { by_name(given)? } else { by_path(Path::new(given))? };
    Ok(drivers.entry(given.into()).or_insert(driver).clone())
}

fn search(name: &Path, folders: Vec<PathBuf>) -> adbc_core::error::Result<ManagedDriver> {
    let load =
        |entry, version| ManagedDriver::load_from_name(name, entry, version, LOAD_FLAG_DEFAULT, Some(folders.clone()));
    // DuckDB's library starts by a name of its own.
    let others = [(None, AdbcVersion::V100), (Some(&b"duckdb_adbc_init"[..]), AdbcVersion::V110)];
    let any_other = || others.into_iter().find_map(|(entry, version)| load(entry, version).ok());
    load(None, AdbcVersion::V110).or_else(|cause| any_other().ok_or(cause))
}

fn by_path(path: &Path) -> Result<ManagedDriver> {
    let failure = |cause: &str| Error::usage(format!("option driver: cannot load {}: {cause}", path.display()));
    let library = path
        .canonicalize()
        .map_err(|cause| failure(&format!("{cause}; give an ADBC driver's name or its library's path")))?;
    search(&library, Vec::new()).map_err(|cause| failure(&cause.message))
}

/// Looks where pip, conda and `dbc` install drivers.
fn by_name(given: &str) -> Result<ManagedDriver> {
    let name = given.replace('-', "_");
    let name = match name.trim_start_matches("adbc_driver_") {
        "postgres" => "postgresql",
        name => name,
    };
    let package = format!("adbc_driver_{name}");
    let [virtual_env, conda] = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(|name| std::env::var_os(name).map(PathBuf::from));
    let activated = virtual_env.iter().map(|env| env.join(if cfg!(windows) { "Scripts/python" } else { "bin/python" }));
    let library = format!("{DLL_PREFIX}{}{DLL_SUFFIX}", if name == "duckdb" { name } else { &package });
    let in_conda = conda.iter().map(|env| env.join(if cfg!(windows) { "Library/bin" } else { "lib" }).join(&library));
    let own = PYTHON.get().cloned().into_iter().chain(activated).filter_map(|python| in_package(&python, &package));
    if let Some(library) = own.chain(in_conda).find(|library| library.is_file()) {
        return by_path(&library);
    }
    let manifests: Vec<_> = virtual_env.iter().chain(&conda).map(|env| env.join("etc/adbc/drivers")).collect();
    if let Some(driver) = [given, name, &package].iter().find_map(|name| search(name.as_ref(), manifests.clone()).ok())
    {
        return Ok(driver);
    }
    let library = ["python3", "python"].iter().find_map(|python| in_package(python.as_ref(), &package));
    by_path(&library.ok_or_else(|| {
        let command = match name {
            "postgresql" | "sqlite" | "snowflake" | "bigquery" | "flightsql" => {
                format!("pip install adbc-driver-{name}")
            }
            "duckdb" => "conda install -c conda-forge libduckdb".into(),
            _ => format!("dbc install {name}"),
        };
        Error::usage(format!(
            "the ADBC driver {} is not installed; run `{command}`, or give its path as the option driver",
            quoted(name)
        ))
    })?)
}

/// The library in a package that pip installed for this Python. It has one name on every system.
fn in_package(python: &Path, package: &str) -> Option<PathBuf> {
    let output = Command::new(python).args(["-c", FIND_PACKAGE, package]).stdin(Stdio::null()).output().ok()?;
    let folder = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    Some(Path::new(&folder).join(format!("lib{package}.so"))).filter(|library| library.is_file())
}
