//! Finds the paths that a glob matches.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use super::glob::{Glob, Segment};
use crate::input::storage::tree::Tree;

/// Folders that are nested deeper than this are taken for a loop of links.
pub(super) const MOST_DEPTH: usize = 40;
/// On Windows, what comes before the name of a server.
const NETWORK: &str = r"\\";

/// A folder that could not be listed, and why.
type Failure = (PathBuf, io::Error);

/// Whether to skip a name, such as `_SUCCESS` or a `.crc` file. A partition such as `_c0=1` is not skipped.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('=')) || is_desktop_file(name)
}

/// Whether Finder, Explorer or Excel has left this file, just because someone looked at a folder or a workbook.
pub(crate) fn is_desktop_file(name: &str) -> bool {
    [".DS_Store", "desktop.ini", "Thumbs.db"].contains(&name)
        || name.starts_with("~$") && [".xlsx", ".xlsm"].iter().any(|extension| name.ends_with(extension))
}

/// The names in a folder that are not hidden, in order.
pub(super) fn visible_names(tree: &dyn Tree, folder: &Path) -> io::Result<Vec<OsString>> {
    let mut names = tree.names(&Path::new(".").join(folder))?;
    names.retain(|name| !is_hidden(&name.to_string_lossy()));
    names.sort();
    Ok(names)
}

/// The matching paths, sorted so that a folder comes just before its contents. A wildcard matches no hidden name.
pub(super) fn matches(tree: &dyn Tree, glob: &Glob) -> Result<BTreeSet<PathBuf>, Failure> {
    let mut found = BTreeSet::new();
    for segments in &glob.alternatives {
        let mut paths = BTreeSet::from([PathBuf::new()]);
        for (index, segment) in segments.iter().enumerate() {
            let (mut next, is_last) = (BTreeSet::new(), index + 1 == segments.len());
            for path in paths {
                match segment.literal().as_deref() {
                    // Only a folder that is listed need be looked at, so those above it may be closed to us.
                    literal if (literal.is_none() || is_last) && !has_folder(tree, &path)? => {}
                    Some("") if index == 0 && !is_last => next.extend([MAIN_SEPARATOR_STR.into()]),
                    Some("") if cfg!(windows) && index == 1 && path.has_root() && path.is_relative() => {
                        next.extend([NETWORK.into()])
                    }
                    Some("" | ".") => next.extend([path]),
                    Some(name) if is_last && is_hidden(name) => {}
                    // Without its separator, a drive stands for its current folder.
                    Some(drive) if cfg!(windows) && drive.ends_with(':') => next.extend([format!("{drive}\\").into()]),
                    Some(name) => next.extend([path.join(name)]),
                    None if segment.is_any_depth() && !is_last => add_folders(tree, path, 0, &mut next)?,
                    None => next.extend(children(tree, &path, segment)?),
                }
            }
            paths = next;
        }
        for path in paths {
            if tree.has(&path).map_err(|cause| (path.clone(), cause))? {
                found.insert(path);
            }
        }
    }
    Ok(found)
}

fn has_folder(tree: &dyn Tree, path: &Path) -> Result<bool, Failure> {
    tree.has_folder(&Path::new(".").join(path)).map_err(|cause| (path.into(), cause))
}

fn children(tree: &dyn Tree, folder: &Path, segment: &Segment) -> Result<Vec<PathBuf>, Failure> {
    let names = visible_names(tree, folder).map_err(|cause| (folder.into(), cause))?;
    Ok(names.iter().filter(|name| segment.matches(&name.to_string_lossy())).map(|name| folder.join(name)).collect())
}

fn add_folders(tree: &dyn Tree, folder: PathBuf, depth: usize, found: &mut BTreeSet<PathBuf>) -> Result<(), Failure> {
    if found.contains(&folder) {
        return Ok(());
    }
    // The system may give up on a chain of links first, and they would then pass for files.
    if depth >= MOST_DEPTH {
        return Err((folder, io::Error::other("its links form a loop")));
    }
    let names = visible_names(tree, &folder).map_err(|cause| (folder.clone(), cause))?;
    for path in names.iter().map(|name| folder.join(name)) {
        if has_folder(tree, &path)? {
            add_folders(tree, path, depth + 1, found)?;
        }
    }
    found.insert(folder);
    Ok(())
}
