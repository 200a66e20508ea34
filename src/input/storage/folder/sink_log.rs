//! The log in which a Spark streaming query commits the files that it writes.
//!
//! Each batch has a file, named by its number, with a version line and then a JSON entry a line.
//! Every few batches the file is `N.compact` instead, and holds all the entries so far.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::unreadable;
use super::walk::sorted_names;
use crate::error::{Error, Result};
use crate::input::storage::listing::Bytes;
use crate::input::storage::tree::Tree;

pub(super) const FOLDER: &str = "_spark_metadata";

#[derive(serde::Deserialize)]
struct LogEntry {
    path: String,
    #[serde(default, rename = "isDir")]
    is_folder: bool,
    #[serde(default)]
    action: String,
}

/// The committed files, by their paths below `folder`. `shown` is how an error names a path.
pub(super) fn committed(tree: &dyn Tree, folder: &Path, shown: &dyn Fn(&Path) -> String) -> Result<BTreeSet<PathBuf>> {
    let (log, mut written) = (folder.join(FOLDER), BTreeSet::new());
    for batch in batches(tree, &log).map_err(|error| error.within(shown(&log)))? {
        replay(tree, &batch, &mut written).map_err(|error| error.within(shown(&batch)))?;
    }
    let find = |url: &String| {
        below(tree, folder, url).map_err(|error| error.within(shown(folder)))?.ok_or_else(|| {
            let name = shown(Path::new(&*percent_decode_str(url).decode_utf8_lossy()));
            Error::input(format!("it lacks {name}, which its {FOLDER} commits; copy it again")).within(shown(folder))
        })
    };
    written.iter().map(find).collect()
}

/// The latest compacted batch, and those after it.
fn batches(tree: &dyn Tree, log: &Path) -> Result<Vec<PathBuf>> {
    let mut numbered = BTreeMap::new();
    // `N.compact` sorts after `N`, and so replaces it.
    for name in sorted_names(tree, log).map_err(unreadable)? {
        let text = name.to_string_lossy();
        let compacted = text.strip_suffix(".compact");
        if let Ok(number) = compacted.unwrap_or(&text).parse::<u64>() {
            numbered.insert(number, (compacted.is_some(), log.join(&name)));
        }
    }
    let first = numbered.iter().rfind(|(_, (is_compacted, _))| *is_compacted).map_or(0, |(&number, _)| number);
    let check = |((number, (_, path)), expected)| match number == expected {
        true => Ok(path),
        false => {
            Err(Error::input(format!("it lacks batch {expected}, so the committed files are unknown; copy it again")))
        }
    };
    numbered.split_off(&first).into_iter().zip(first..=u64::MAX).map(check).collect()
}

fn replay(tree: &dyn Tree, batch: &Path, written: &mut BTreeSet<String>) -> Result<()> {
    let Bytes::Blob(blob) = tree.bytes(batch)? else { return Err(Error::input("it is not a file")) };
    let mut lines = BufReader::new(blob.open()?).lines();
    if lines.next().transpose().map_err(Error::input)?.is_none_or(|version| version.trim() != "v1") {
        return Err(Error::input("it is not version 1 of Spark's log of files"));
    }
    for (line, number) in lines.zip(2u64..) {
        let line = line.map_err(Error::input)?;
        match serde_json::from_str::<LogEntry>(&line) {
            Ok(entry) if entry.is_folder => {}
            Ok(entry) if entry.action == "delete" => drop(written.remove(&entry.path)),
            Ok(entry) => drop(written.insert(entry.path)),
            Err(_) if line.trim().is_empty() => {}
            Err(_) => return Err(Error::input(format!("line {number} is damaged; copy it again"))),
        }
    }
    Ok(())
}

/// Finds a logged file below `folder`. The folder may have moved since, so this takes the longest end of the URL that
/// names a file there.
fn below(tree: &dyn Tree, folder: &Path, url: &str) -> Result<Option<PathBuf>> {
    let ends = std::iter::once(url).chain(url.match_indices('/').map(|(at, _)| &url[at + 1..]));
    let ends = ends.flat_map(|end| [&*percent_decode_str(end).decode_utf8_lossy(), end].map(PathBuf::from));
    for end in ends.filter(|end| end.components().all(|part| matches!(part, Component::Normal(_)))) {
        // The folder has been listed, so looking at the first name costs no request.
        let first = folder.join(end.iter().next().unwrap_or_default());
        match tree.is_folder(&first).and_then(|_| tree.is_folder(&folder.join(&end))) {
            Ok(false) => return Ok(Some(end)),
            Err(cause) if cause.kind() == std::io::ErrorKind::Other => return Err(unreadable(cause)),
            _ => {}
        }
    }
    Ok(None)
}
