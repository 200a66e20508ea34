//! Under random options and rules, every shortcut gives the result of comparing each pair of cells by value.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use fastrand::Rng;

use super::tests::write_parquet;
use crate::cell::Vector;
use crate::plan::{Plan, Shape, open_sides};
use crate::runtime::Runtime;
use crate::value::{CellMatch, Value};
use crate::{Capture, ColumnType, Comparison, DatasetReport, Fingerprinter, Input, Resources, Rules};

/// The types of one family, and texts that some of them can hold.
const FAMILIES: [(&[&str], &[&str]); 3] = [
    (
        &["csv", "csv", "Utf8", "Int64", "Float32", "Float64", "Decimal128(18, 3)"],
        &[
            "1.234",
            "1,234",
            "1234",
            "1234.0",
            "+7",
            "7",
            " 7",
            "007",
            "0.1",
            "0.10",
            "123456790",
            "123456792",
            "1e20",
            "x",
        ],
    ),
    (
        &["csv", "csv", "Utf8", "Date32", "Timestamp(ms)", "Timestamp(us, \"+00:00\")"],
        &[
            "2026-01-05",
            "2026-01-05T00:00:00",
            "2026-01-05T05:00:00Z",
            "2026-01-04T15:00:00",
            "2026-11-01T01:30:00",
            "2026-11-01T06:30:00Z",
            "03/04/2026",
            "2026-04-03",
            "x",
        ],
    ),
    (&["csv", "Utf8", "Binary", "Boolean"], &["a", "A", "a ", "", "61", "0x61", r"\x61", "true", "NO", "0"]),
];

const OPTIONS: [&[(&str, &str)]; 9] = [
    &[],
    &[],
    &[],
    &[("timeZone", "America/New_York")],
    &[("timeZone", "Asia/Tokyo")],
    &[("decimalSeparator", ","), ("thousandsSeparator", ".")],
    &[("dateFormat", "dd/MM/yyyy")],
    &[("dateFormat", "MM/dd/yyyy")],
    &[("binaryFormat", "hex")],
];

struct Side {
    kind: &'static str,
    options: &'static [(&'static str, &'static str)],
    values: ArrayRef,
}

impl Side {
    fn batch(&self, order: &[usize]) -> RecordBatch {
        let ids = Int64Array::from_iter_values(order.iter().map(|&row| row as i64));
        let values = arrow::compute::take(&self.values, &ids, None).unwrap();
        RecordBatch::try_from_iter([("id", Arc::new(ids) as ArrayRef), ("v", values)]).unwrap()
    }

    fn with_options(&self, input: Input) -> Input {
        self.options.iter().fold(input, |input, (name, value)| input.option(name, value))
    }

    fn file(&self, order: &[usize], path: &Path) -> Input {
        if self.kind == "csv" {
            let texts: &StringArray = self.values.as_any().downcast_ref().unwrap();
            let lines = order.iter().map(|&row| format!("{row},\"{}\"\n", texts.value(row)));
            std::fs::write(path, format!("id,v\n{}", lines.collect::<String>())).unwrap();
        } else {
            write_parquet(&self.batch(order), std::fs::File::create(path).unwrap(), 7);
        }
        self.with_options(Input::path(path))
    }

    /// The same rows with no statistics to skip by.
    fn stream(&self, order: &[usize]) -> Input {
        let batch = self.batch(order);
        self.with_options(Input::arrow(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())))
    }
}

fn rules(random: &mut Rng) -> (Rules, bool) {
    let (rules, choice) = (Rules::default(), random.u8(..12));
    let rules = match choice {
        0 => rules.tolerance(None, "0.01"),
        1 | 2 => rules.time_tolerance(None, "1s").rel_tolerance(None, "0"),
        3 => rules.trim(None).ignore_case(None),
        4 => rules.empty_is_null(None),
        5 => rules.column_type("v", [ColumnType::Number, ColumnType::Timestamp, ColumnType::Text][random.usize(..3)]),
        _ => rules,
    };
    (rules, choice < 3)
}

#[test]
fn every_shortcut_gives_the_result_of_the_plain_path() {
    let seeds = std::env::var("ROWDIFF_SEEDS").map_or(50, |count| count.parse().unwrap());
    let (mut fingerprints, mut filters, mut stores) = (0, 0, 0);
    for seed in 0..seeds {
        let (mut random, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let ((kinds, texts), path) = (FAMILIES[random.usize(..3)], |name: &str| folder.path().join(name));
        let rows = texts.len() * texts.len();
        let mut sides = [0, 1].map(|side| {
            let (kind, options) = (kinds[random.usize(..kinds.len())], OPTIONS[random.usize(..OPTIONS.len())]);
            let cells =
                StringArray::from_iter_values((0..rows).map(|row| texts[[row / texts.len(), row % texts.len()][side]]));
            let values = arrow::compute::cast(&cells, &kind.replace("csv", "Utf8").parse().unwrap()).unwrap();
            Side { kind, options, values }
        });
        // The same bytes need not be the same values, under other options.
        if seed % 4 == 0 {
            (sides[1].kind, sides[1].values) = (sides[0].kind, sides[0].values.clone());
        }
        let ((rules, has_tolerance), in_order) = (rules(&mut random), Vec::from_iter(0..rows));
        let case =
            format!("seed {seed}: {:?} {:?}", sides.each_ref().map(|side| (side.kind, side.options)), rules.flags());
        let mut resources = Resources::default().threads(1 + seed as usize % 3).memory(128 << 20);
        resources.force_spill = seed % 2 == 0;
        let file = |side: usize| sides[side].file(&in_order, &path(&side.to_string()));
        let compare = |source, target, rules: &Rules| {
            let comparison = Comparison::new(source, target).key(["id"]).rules(rules.clone());
            comparison.resources(resources.clone()).run().map(|mut report| report.datasets.remove(0))
        };

        let runtime = Runtime::new(&resources).unwrap();
        let tables = open_sides([file(0), file(1)], &["id".into()], &rules, &runtime).unwrap();
        let pair = Plan::new(&tables.each_ref().map(Shape::of), &["id".into()], &rules).unwrap().values.remove(0);
        let cells = sides.each_ref().map(|side| Vector::new(&side.values).unwrap().into_cells());
        let values =
            |side: usize| -> Vec<Value> { cells[side].cells().map(|cell| cell.value(&pair.kinds[side])).collect() };
        let verdicts =
            values(0).into_iter().zip(values(1)).map(|(source, target)| pair.equality.match_cells(source, target));
        let differing: Vec<usize> =
            verdicts.zip(0..).filter(|own| own.0 == CellMatch::Different).map(|own| own.1).collect();
        let matched = Some((rows - differing.len()) as u64);

        let mut shuffled = in_order.clone();
        random.shuffle(&mut shuffled);
        for order in [&in_order, &shuffled] {
            let found = compare(file(0), sides[1].file(order, &path("other")), &rules).unwrap();
            assert_eq!(found.matched_count, matched, "{case}");
        }

        if sides.iter().all(|side| side.kind != "csv") {
            let filtered = rules.clone().filter(&format!("v >= '{}'", texts[random.usize(..texts.len())]));
            let counts = |found: DatasetReport| (found.count, found.matched_count, found.missing_rows);
            let streamed = compare(sides[0].stream(&in_order), sides[1].stream(&in_order), &filtered).map(counts).ok();
            assert_eq!(
                compare(file(0), file(1), &filtered).map(counts).ok(),
                streamed,
                "{case} {:?}",
                filtered.filters()
            );
            filters += u64::from(streamed.is_some());
        }

        // A fingerprint has no values, so it may miss a match. It must not make one up unsaid.
        if !has_tolerance {
            let made =
                Fingerprinter::new(file(0)).key(["id"]).rules(rules.clone().column_type("id", ColumnType::Number));
            _ = made.out(path("0.rowdiff")).run().unwrap();

            if let Ok(found) =
                compare(Input::path(path("0.rowdiff")), sides[1].file(&differing, &path("other")), &Rules::default())
            {
                assert_eq!(found.matched_count, Some(0), "{case}");
                fingerprints += 1;
            }
        }

        let load = |store: &str, side: usize, date: &str| {
            let capture =
                Capture::new(path(store), file(side)).key(["id"]).rules(rules.clone()).resources(resources.clone());
            capture.date(date).run().map(|load| (load.updated, load.unchanged)).ok()
        };
        // The second load leaves digests that were made for the target's options, and the third finds them.
        if load("store", 0, "2026-01-01").and(load("store", 1, "2026-01-02")).is_some() {
            assert_eq!(load("store", 1, "2026-01-03"), Some((0, rows as u64)), "{case}");
            _ = load("bare", 0, "2026-01-01").and(load("bare", 1, "2026-01-02")).and(load("bare", 1, "2026-01-03"));
            _ = std::fs::remove_dir_all(path("bare/_digests"));
            assert_eq!(load("store", 0, "2026-01-04"), load("bare", 0, "2026-01-04"), "{case}");
            stores += 1;
        }
    }
    assert!(
        [fingerprints, filters, stores].iter().all(|&count| count > seeds / 20),
        "{fingerprints} {filters} {stores}"
    );
}
