//! Finds the paths that a glob matches.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use super::glob::{Glob, Segment};

/// Folders that are nested deeper than this are taken for a loop of links.
pub(super) const MOST_DEPTH: usize = 40;

/// A folder that could not be listed, and why.
type Failure = (PathBuf, io::Error);

/// Whether to skip a name, such as `_SUCCESS` or a `.crc` file. A partition such as `_c0=1` is not skipped.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || (name.starts_with('_') && !name.contains('='))
}

/// The names in a folder that are not hidden, in order.
pub(super) fn visible_names(folder: &Path) -> io::Result<Vec<OsString>> {
    let entries = Path::new(".").join(folder).read_dir()?;
    let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !is_hidden(&name.to_string_lossy()));
    names.sort();
    Ok(names)
}

/// The matching paths, sorted so that a folder comes just before its contents. A wildcard matches no hidden name.
pub(super) fn matches(glob: &Glob) -> Result<BTreeSet<PathBuf>, Failure> {
    let mut found = BTreeSet::new();
    for segments in &glob.alternatives {
        let mut paths = BTreeSet::from([PathBuf::new()]);
        for (index, segment) in segments.iter().enumerate() {
            let (mut next, is_last) = (BTreeSet::new(), index + 1 == segments.len());
            for path in paths.into_iter().filter(|path| Path::new(".").join(path).is_dir()) {
                match segment.literal().as_deref() {
                    Some("") if index == 0 && !is_last => next.extend([MAIN_SEPARATOR_STR.into()]),
                    Some("" | ".") => next.extend([path]),
                    Some(name) if is_last && is_hidden(name) => {}
                    // Without its separator, a drive stands for its current folder.
                    Some(drive) if cfg!(windows) && drive.ends_with(':') => next.extend([format!("{drive}\\").into()]),
                    Some(name) => next.extend([path.join(name)]),
                    None if segment.is_any_depth() && !is_last => add_folders(path, 0, &mut next)?,
                    None => next.extend(children(&path, segment)?),
                }
            }
            paths = next;
        }
        for path in paths {
            match path.symlink_metadata() {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                _ => drop(found.insert(path)),
            }
        }
    }
    Ok(found)
}

fn children(folder: &Path, segment: &Segment) -> Result<Vec<PathBuf>, Failure> {
    let names = visible_names(folder).map_err(|cause| (folder.into(), cause))?;
    Ok(names.iter().filter(|name| segment.matches(&name.to_string_lossy())).map(|name| folder.join(name)).collect())
}

fn add_folders(folder: PathBuf, depth: usize, found: &mut BTreeSet<PathBuf>) -> Result<(), Failure> {
    if found.contains(&folder) {
        return Ok(());
    }
    // The system may give up on a chain of links first, and they would then pass for files.
    if depth >= MOST_DEPTH {
        return Err((folder, io::Error::other("its links form a loop")));
    }
    let names = visible_names(&folder).map_err(|cause| (folder.clone(), cause))?;
    for path in names.iter().map(|name| folder.join(name)).filter(|path| path.is_dir()) {
        add_folders(path, depth + 1, found)?;
    }
    found.insert(folder);
    Ok(())
}
