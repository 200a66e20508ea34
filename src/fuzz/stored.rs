//! The formats that rowdiff itself stores.

use std::fs;
use std::path::{Path, PathBuf};

use super::{accepted, resources};
use crate::input::FINGERPRINT_MAGIC;
use crate::{Capture, Comparison, Fingerprinter, Input, Store};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// The frames of a fingerprint file, with `<frame>` between them. They get the right lengths and checksums, which no
/// fuzzer would find.
pub fn fingerprint(input: &[u8]) -> bool {
    const MARK: &[u8] = b"<frame>";
    let (mut bytes, mut start) = ([FINGERPRINT_MAGIC, &1u32.to_le_bytes()].concat(), 0);
    for end in memchr::memmem::find_iter(input, MARK).chain([input.len()]) {
        bytes.extend(((end - start) as u32).to_le_bytes().iter().chain(&input[start..end]));
        bytes.extend_from_slice(&blake3::hash(&bytes).as_bytes()[..16]);
        start = end + MARK.len();
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("table.rowdiff");
    fs::write(&file, bytes).unwrap();
    let against =
        |other: &Path| accepted(Comparison::new(Input::path(&file), Input::path(other)).resources(resources()).run());
    against(&fixture("every-type.parquet"));
    accepted(Fingerprinter::new(Input::path(&file)).resources(resources()).run());
    against(&file).is_some()
}

/// The manifest of a copy of a store, which is then read, loaded and mended. Nothing may be written outside it.
pub fn manifest(input: &[u8]) -> bool {
    let stores = [("\"format_version\":1", "store-v1-twice"), ("\"format_version\": 3", "store-v3")];
    let named = stores.iter().find(|(version, _)| memchr::memmem::find(input, version.as_bytes()).is_some());
    let folder = tempfile::tempdir().unwrap();
    let (root, export) = (folder.path().join("store"), folder.path().join("export.csv"));
    copy(&fixture(named.map_or("store-v2", |(_, store)| store)), &root);
    fs::write(root.join("rowdiff-store.json"), input).unwrap();
    let store = Store::at(&root).resources(resources());
    let problems = accepted(store.verify());
    if accepted(store.loads()).is_some() {
        accepted(store.export_scd2(&export, None));
        let incoming = Input::path(fixture("customers/2026-03-03.csv"));
        accepted(Capture::new(&root, incoming).date("2026-04-01").resources(resources()).run());
        accepted(store.undo(None));
    }
    let mut beside = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert!(beside.all(|path| path == root || path == export));
    problems.is_some_and(|problems| problems.is_empty())
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}
