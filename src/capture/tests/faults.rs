use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};

use crate::error::Result;
use crate::output::disk::FAULTS;
use crate::{Capture, Input, Load, Store};

/// Keys 0 and up. With `wide`, there is a new column, so that all of history is written again.
fn load(store: &Path, day: u8, values: &[i64], wide: bool) -> Capture {
    let column = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
    let columns = [
        ("id", column((0..values.len() as i64).collect())),
        ("v", column(values.into())),
        ("w", column(values.into())),
    ];
    let batch = RecordBatch::try_from_iter(columns.into_iter().take(2 + usize::from(wide))).unwrap();
    Capture::new(store, Input::arrow(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())))
        .key(["id"])
        .date(format!("2026-01-{day:02}"))
}

/// Every date's rows, or `None` if there is no store.
fn state(store: &Path) -> Option<Vec<Vec<String>>> {
    let (loads, file) = (Store::at(store).loads().ok()?, store.with_extension("csv"));
    assert_eq!(Store::at(store).verify().unwrap(), [""; 0]);
    let rows = |load: &Load| {
        Store::at(store).export(&file, Some(&load.date)).unwrap();
        let mut lines: Vec<String> = std::fs::read_to_string(&file).unwrap().lines().map(String::from).collect();
        lines.sort();
        lines
    };
    Some(loads.iter().map(rows).collect())
}

fn copy(from: &Path, to: &Path) {
    for entry in std::fs::read_dir(from).into_iter().flatten().map(|entry| entry.unwrap()) {
        std::fs::create_dir_all(to).unwrap();
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

type Change = fn(&Path) -> Result<()>;

/// Makes each change in turn, first with a fault at each of its file operations.
fn survives_faults(start: &Path, changes: &[Change]) {
    let folder = tempfile::tempdir().unwrap();
    let (before, store) = (folder.path().join("before"), folder.path().join("store"));
    copy(start, &before);
    for (count, change) in changes.iter().enumerate() {
        let attempt = |failing: std::ops::Range<usize>| {
            _ = std::fs::remove_dir_all(&store);
            copy(&before, &store);
            FAULTS.set((0, failing));
            (change(&store).is_ok(), FAULTS.take().0)
        };
        let (old, (succeeded, operations), new) = (state(&before), attempt(0..0), state(&store));
        assert!(succeeded && operations > 10 && old != new, "change {count}");
        // When everything after an operation fails too, so does the cleaning up, as after a kill.
        for failing in (0..operations).flat_map(|first| [first..first + 1, first..usize::MAX]) {
            let ((succeeded, _), found) = (attempt(failing.clone()), state(&store));
            assert!(found == new || (found == old && !succeeded), "change {count}, operations {failing:?}");
            if found == old {
                change(&store).unwrap();
                assert!(state(&store) == new && !store.join(".pending").exists(), "change {count}, {failing:?}");
            }
        }
        change(&before).unwrap();
    }
}

#[test]
fn a_fault_at_any_file_operation_leaves_the_old_state_or_the_new() {
    let changes: [Change; 10] = [
        |store| load(store, 1, &[1, 2, 3], false).run().map(drop),
        |store| load(store, 2, &[1, 9], false).run().map(drop),
        |store| load(store, 2, &[1, 2, 7, 8], false).run().map(drop),
        |store| load(store, 4, &[5, 2, 7], true).run().map(drop),
        |store| load(store, 3, &[6, 2, 7], false).backfill(true).run().map(drop),
        |store| Store::at(store).forget(&[("id", "0")]).map(drop),
        |store| load(store, 5, &[5, 2, 7], false).retire(["w"]).run().map(drop),
        |store| Store::at(store).undo(Some("2026-01-02")).map(drop),
        |store| Store::at(store).undo(None).map(drop),
        |store| Store::at(store).undo(None).map(drop),
    ];
    survives_faults(Path::new(""), &changes);
}

#[test]
fn a_fault_while_format_1_is_upgraded_leaves_the_old_state_or_the_new() {
    survives_faults(Path::new("fixtures/store-v1"), &[|store| Store::at(store).undo(None).map(drop)]);
}
