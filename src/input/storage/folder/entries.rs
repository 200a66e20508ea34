//! Lists a folder in which each entry is a table.

use std::path::{Path, PathBuf};

use super::glob::{Glob, is_glob};
use super::hidden::{TEMPORARY, is_desktop_file, is_marker, is_unfinished};
use super::{ListOptions, Lister};
use crate::error::{Error, Result};
use crate::exception::{Exception, Remarks};
use crate::input::storage::tree::Tree;
use crate::wording::listed;

pub(in crate::input) struct Entry {
    /// Its path or its URL.
    pub address: PathBuf,
    pub is_folder: bool,
}

/// The entries of a folder, or those that the last part of a glob matches, in order.
pub(in crate::input::storage) fn entries(
    tree: &dyn Tree,
    path: &Path,
    options: ListOptions,
    remarks: &mut Remarks,
) -> Result<Vec<Entry>> {
    let lister = Lister::new(tree, options)?;
    let is_there = tree.has(path).map_err(|cause| lister.unreadable(path, cause))?;
    let last = path.file_name().and_then(|name| name.to_str()).filter(|name| is_glob(name) && !is_there);
    let glob = last.map(Glob::parse).transpose();
    let glob = glob.map_err(|cause| Error::usage(format!("{} is not a valid glob: {cause}", lister.shown(path))))?;
    let folder = path.parent().filter(|_| glob.is_some()).unwrap_or(path);
    let place = Path::new(".").join(folder);
    if path == Path::new("-") || !tree.is_folder(&place).map_err(|cause| lister.unreadable(folder, cause))? {
        return Err(
            Error::usage("--tables needs a folder of tables, a workbook or a database").within(lister.shown(path))
        );
    }
    let mut names = tree.names(&place).map_err(|cause| lister.unreadable(folder, cause))?;
    lister.refuse_inside_managed_table(&place)?;
    names.sort();

    let (mut entries, mut left_out) = (Vec::new(), Vec::new());
    for name in &names {
        let (entry, name) = (folder.join(name), name.to_string_lossy());
        let (is_folder, is_hidden) =
            (lister.has_folder(&entry)?, name.starts_with('.') || name == TEMPORARY || is_unfinished(&name));
        let is_filtered = lister.filter.as_ref().is_some_and(|filter| !is_folder && !filter.matches_name(&name));
        match () {
            () if is_desktop_file(&name) || is_marker(&name) && !is_folder => {}
            () if is_hidden && lister.data_files(&entry, 0)? == 0 => {}
            () if is_filtered || name == TEMPORARY || glob.as_ref().is_some_and(|glob| !glob.matches_name(&name)) => {
                left_out.push(name)
            }
            () if is_hidden => {
                let advice = "its name hides it, yet it could be a table; choose the tables with a glob such as [!.]*, or with the option pathGlobFilter";
                return Err(Error::input(advice).within(lister.shown(&entry)));
            }
            () => entries.push(Entry { address: tree.address(&entry), is_folder }),
        }
    }
    remarks.except(Exception::left_out(left_out.len(), "table", listed(&left_out, 5)));
    Ok(entries)
}
