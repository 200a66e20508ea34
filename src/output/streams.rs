//! Paths that name an open file, a pipe or a device. They are appended to, and never replaced.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

const MOST_LINKS: usize = 40;

/// Where `path` leads, even if nothing is there yet. A descriptor's own link is not followed.
pub(super) fn resolve(path: &Path) -> PathBuf {
    fn follow(path: &Path, links_left: &mut usize) -> PathBuf {
        let mut real = PathBuf::new();
        for part in path.components() {
            match part {
                // A folder that is not there yet will be made, so this leads back to its parent.
                Component::ParentDir => _ = real.pop(),
                part => real.push(part),
            }
            if let Some(target) = fs::read_link(&real).ok().filter(|_| *links_left > 0 && !is_descriptor(&real)) {
                *links_left -= 1;
                real.pop();
                real = follow(&real.join(target), links_left);
            }
        }
        real
    }
    follow(&std::path::absolute(path).unwrap_or_else(|_| path.into()), &mut { MOST_LINKS })
}

fn is_descriptor(resolved: &Path) -> bool {
    let folder = resolved.parent().unwrap_or(resolved);
    folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
}

pub(crate) fn is_stream(path: &Path) -> bool {
    (path.exists() && !path.is_file()) || is_descriptor(&resolve(path)) || standard_stream(path).is_some()
}

/// Checks that a stream can be written, without opening it, since opening a pipe waits for its reader.
pub(super) fn check(path: &Path) -> io::Result<()> {
    // Linux would let an input's descriptor be opened again for writing. Its link's mode tells how it was first opened.
    let resolved = resolve(path);
    match resolved.symlink_metadata()?.permissions().readonly() && is_descriptor(&resolved) {
        true => Err(io::Error::other("it is not open for writing")),
        false => Ok(()),
    }
}

pub(super) fn open(path: &Path) -> io::Result<File> {
    standard_stream(path).map_or_else(|| File::options().append(true).open(path), Ok)
}

/// Standard output or error, if `path` is the same file. Opening that again would give it a second position, and the
/// writes would overlap.
#[cfg(unix)]
fn standard_stream(path: &Path) -> Option<File> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let wanted = path.metadata().ok()?;
    let streams = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    let is_same = |file: &File| file.metadata().is_ok_and(|own| (own.dev(), own.ino()) == (wanted.dev(), wanted.ino()));
    streams.into_iter().flatten().map(File::from).find(is_same)
}

#[cfg(not(unix))]
fn standard_stream(_: &Path) -> Option<File> {
    None
}
