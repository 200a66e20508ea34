use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};

use super::disk::FAULTS;
use super::{Capture, Load, Store};
use crate::error::Result;
use crate::{Comparison, Input, Resources};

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

/// Each key's values, without the NULLs of columns that it has not had yet.
type Model = BTreeMap<u32, Vec<u8>>;

fn as_csv(rows: &Model, width: usize) -> Vec<String> {
    let line = |(key, values): (&u32, &Vec<u8>)| {
        let cells = (0..width).map(|column| values.get(column).map_or(",".into(), |value| format!(",{value}")));
        format!("{key}{}", cells.collect::<String>())
    };
    let header = format!("id{}", (0..width).map(|column| format!(",c{column}")).collect::<String>());
    std::iter::once(header).chain(rows.iter().map(line)).collect()
}

/// Inserted, updated and deleted.
fn changes(old: &Model, new: &Model) -> [u64; 3] {
    let inserted = new.keys().filter(|key| !old.contains_key(key)).count();
    let updated = new.iter().filter(|(key, values)| old.get(key).is_some_and(|known| known != *values)).count();
    [inserted, updated, old.len() + inserted - new.len()].map(|count| count as u64)
}

#[test]
fn after_random_loads_every_date_exports_what_the_model_holds() {
    for seed in 0..24 {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (root, file) = (folder.path().join("store"), folder.path().join("rows.csv"));
        let mut resources = Resources::default().threads(1 + seed as usize % 3).memory(128 << 20);
        resources.force_spill = seed % 2 == 0;
        let (keys, mut width, mut day) = ([6, 500][random.usize(..2)], 1, 1);
        let mut by_date = BTreeMap::<String, Model>::new();
        for _ in 0..7 {
            (day, width) = (day + random.u32(..2) * 2, width + usize::from(random.u8(..5) == 0));
            let (date, partial) = (format!("2026-01-{day:02}"), random.u8(..3) == 0);
            let old = by_date.values().last().cloned().unwrap_or_default();
            let mut incoming = Model::new();
            for key in 0..keys {
                match (random.u8(..8), old.get(&key)) {
                    _ if partial && random.u8(..20) > 0 => {}
                    (0, _) => {}
                    (3.., Some(values)) => drop(incoming.insert(key, values.clone())),
                    _ => drop(incoming.insert(key, (0..random.usize(..=width)).map(|_| random.u8(..2)).collect())),
                }
            }
            std::fs::write(&file, as_csv(&incoming, width).join("\n")).unwrap();
            let capture = Capture::new(&root, Input::path(&file)).key(["id"]).date(&date).partial(partial);
            let load = capture.max_deleted(100.0).resources(resources.clone()).run().unwrap();
            let new = old.clone().into_iter().filter(|_| partial).chain(incoming).collect();
            assert_eq!([load.inserted, load.updated, load.deleted], changes(&old, &new), "seed {seed}");
            by_date.insert(date, new);
        }
        let (store, mut before) = (Store::at(&root).resources(resources), &Model::new());
        assert_eq!(store.verify().unwrap(), [""; 0], "seed {seed}");
        for (date, rows) in &by_date {
            store.export(&file, Some(date)).unwrap();
            let exported = std::fs::read_to_string(&file).unwrap();
            let (mut found, mut expected) = (exported.lines().collect::<Vec<_>>(), as_csv(rows, width));
            found.sort_unstable();
            expected.sort_unstable();
            assert_eq!(found, expected, "seed {seed}, {date}");
            let history = || Input::path(root.join(format!("history/rec_eff_dt={date}")));
            let recorded = Comparison::new(history(), history()).run().unwrap().datasets[0].matched_count;
            assert_eq!(recorded, Some(changes(before, rows).iter().sum()), "seed {seed}, {date}");
            before = rows;
        }
    }
}
