use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};

use super::disk::FAULTS;
use super::{Capture, Load, Store};
use crate::error::Result;
use crate::input::Input;

/// Keys 0 and up. With `wide`, there is a new column, so that all of history is written again.
fn load(store: &Path, date: &str, values: &[i64], wide: bool) -> Result<Load> {
    let column = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
    let columns = [
        ("id", column((0..values.len() as i64).collect())),
        ("v", column(values.into())),
        ("w", column(values.into())),
    ];
    let batch = RecordBatch::try_from_iter(columns.into_iter().take(2 + usize::from(wide))).unwrap();
    Capture::new(store, Input::arrow(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())))
        .key(["id"])
        .date(date)
        .run()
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

#[test]
fn a_fault_at_any_file_operation_leaves_the_old_state_or_the_new() {
    let loads: [(&str, &[i64], bool); 4] = [
        ("2026-01-01", &[1, 2, 3], false),
        ("2026-01-02", &[1, 9], false),
        ("2026-01-02", &[1, 2, 7, 8], false),
        ("2026-01-03", &[5, 2, 7], true),
    ];
    for (count, &(date, values, wide)) in loads.iter().enumerate() {
        let attempt = |failing: std::ops::Range<usize>| {
            let folder = tempfile::tempdir().unwrap();
            let store = folder.path().join("store");
            loads[..count].iter().for_each(|&(date, values, wide)| drop(load(&store, date, values, wide).unwrap()));
            FAULTS.set((0, failing));
            let succeeded = load(&store, date, values, wide).is_ok();
            let operations = FAULTS.take().0;
            (folder, store, succeeded, operations)
        };
        let (_folder, store, _, operations) = attempt(0..0);
        let new = state(&store);
        let (_folder, store, ..) = attempt(0..usize::MAX);
        let old = state(&store);
        assert!(operations > 20 && old != new);
        // When everything after an operation fails too, so does the cleaning up, as after a kill.
        for failing in (0..operations).flat_map(|first| [first..first + 1, first..usize::MAX]) {
            let (_folder, store, succeeded, _) = attempt(failing.clone());
            let found = state(&store);
            assert!(found == new || (found == old && !succeeded), "load {count}, operations {failing:?}");
            load(&store, date, values, wide).unwrap();
            assert!(state(&store) == new && !store.join(".pending").exists(), "load {count}, operations {failing:?}");
        }
    }
}
