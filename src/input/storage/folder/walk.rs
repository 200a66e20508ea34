//! Finds the paths that a glob matches.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use super::glob::{Glob, Segment};
use super::hidden::{is_desktop_file, is_hidden};
use crate::input::storage::tree::Tree;

/// Folders that are nested deeper than this are taken for a loop of links.
pub(super) const MOST_DEPTH: usize = 40;

/// On Windows, what comes before the name of a server.
const NETWORK: &str = r"\\";

/// A folder that could not be listed, and why.
type Failure = (PathBuf, io::Error);

/// Paths, each with its first hidden part that only a wildcard has matched. A folder comes just before its contents.
type Matches = BTreeMap<PathBuf, Option<PathBuf>>;

/// The names in a folder, in order.
pub(super) fn sorted_names(tree: &dyn Tree, folder: &Path) -> io::Result<Vec<OsString>> {
    let mut names = tree.names(&Path::new(".").join(folder))?;
    names.retain(|name| !is_desktop_file(&name.to_string_lossy()));
    names.sort();
    Ok(names)
}

pub(super) fn matches(tree: &dyn Tree, glob: &Glob) -> Result<Matches, Failure> {
    let mut found = Matches::new();
    for segments in &glob.alternatives {
        let mut paths = Matches::from([(PathBuf::new(), None)]);
        for (index, segment) in segments.iter().enumerate() {
            let (mut next, is_last) = (Matches::new(), index + 1 == segments.len());
            for (path, hidden) in paths {
                let named = match segment.literal().as_deref() {
                    // Only a folder that is listed need be looked at, so those above it may be closed to us.
                    literal if (literal.is_none() || is_last) && !has_folder(tree, &path)? => continue,
                    Some("") if index == 0 && !is_last => MAIN_SEPARATOR_STR.into(),
                    Some("") if cfg!(windows) && index == 1 && path.has_root() && path.is_relative() => NETWORK.into(),
                    Some("" | ".") => path,
                    // Without its separator, a drive stands for its current folder.
                    Some(drive) if cfg!(windows) && drive.ends_with(':') => format!("{drive}\\").into(),
                    Some(name) => path.join(name),
                    None if segment.is_any_depth() && !is_last => {
                        add_folders(tree, (path, hidden), 0, &mut next)?;
                        continue;
                    }
                    None => {
                        next.extend(children(tree, (&path, &hidden), segment)?);
                        continue;
                    }
                };
                next.insert(named, hidden);
            }
            paths = next;
        }
        for (path, hidden) in paths {
            if tree.has(&path).map_err(|cause| (path.clone(), cause))? && found.get(&path) != Some(&None) {
                found.insert(path, hidden);
            }
        }
    }
    Ok(found)
}

fn has_folder(tree: &dyn Tree, path: &Path) -> Result<bool, Failure> {
    tree.has_folder(&Path::new(".").join(path)).map_err(|cause| (path.into(), cause))
}

fn children(
    tree: &dyn Tree,
    (folder, hidden): (&Path, &Option<PathBuf>),
    segment: &Segment,
) -> Result<Matches, Failure> {
    let names = sorted_names(tree, folder).map_err(|cause| (folder.into(), cause))?;
    let child = |name: &OsString| {
        let (path, name) = (folder.join(name), name.to_string_lossy());
        let is_unasked = is_hidden(&name) && !segment.starts_hidden();
        segment.matches(&name).then(|| (path.clone(), hidden.clone().or(is_unasked.then_some(path))))
    };
    Ok(names.iter().filter_map(child).collect())
}

fn add_folders(
    tree: &dyn Tree,
    (folder, hidden): (PathBuf, Option<PathBuf>),
    depth: usize,
    found: &mut Matches,
) -> Result<(), Failure> {
    if found.contains_key(&folder) {
        return Ok(());
    }
    // The system may give up on a chain of links first, and they would then pass for files.
    if depth >= MOST_DEPTH {
        return Err((folder, io::Error::other("its links form a loop")));
    }
    for name in sorted_names(tree, &folder).map_err(|cause| (folder.clone(), cause))? {
        let path = folder.join(&name);
        if has_folder(tree, &path)? {
            let hidden = hidden.clone().or_else(|| is_hidden(&name.to_string_lossy()).then(|| path.clone()));
            add_folders(tree, (path, hidden), depth + 1, found)?;
        }
    }
    found.insert(folder, hidden);
    Ok(())
}
