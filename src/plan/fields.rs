//! Resolves the paths that `--drop`, `--select` and `--ignore` take in place of columns.

use super::{Names, SIDES, Shape};
use crate::error::{Error, Result};
use crate::value::Type;
use crate::wording::quoted;

/// The column that a name starts with, and the path within it, if no column has the whole name.
pub(super) fn field_path<'a>(
    name: &'a str,
    flag: &str,
    names: &Names,
    shapes: &[Shape; 2],
    keys: &[usize],
) -> Result<Option<(usize, &'a str)>> {
    if names.lookup(name, flag)?.is_some() {
        return Ok(None);
    }
    for (at, _) in name.rmatch_indices('.').filter(|&(at, _)| at + 1 < name.len()) {
        let (Some(entry), path) = (names.lookup(&name[..at], flag)?, &name[at + 1..]) else { continue };
        let kinds = SIDES.into_iter().filter_map(|side| Some(&shapes[side].columns[names.entries[entry][side]?].kind));
        let column = quoted(names.name(entry));
        return match () {
            () if keys.contains(&entry) => {
                Err(Error::usage(format!("{flag}: {column} is a key, so all its fields count")))
            }
            () if kinds.clone().all(|kind: &Type| kind.has_field(path) == Some(false)) => {
                Err(Error::usage(format!("{flag}: {column} has no field {}", quoted(path))))
            }
            () => Ok(Some((entry, path))),
        };
    }
    Ok(None)
}
