//! Comparisons through fingerprint files, against direct ones.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use fastrand::Rng;

use super::tests::{input, random_tables};
use crate::{ColumnType, Comparison, DatasetReport, Fingerprinter, Input, Resources, Rules};

fn counts(report: &DatasetReport) -> impl PartialEq + std::fmt::Debug + use<> {
    let DatasetReport { count, matched_count, changed_count, missing_rows, .. } = *report;
    let duplicates = (report.duplicate_count, report.conflicting_duplicate_count);
    (report.test_status, count, matched_count, changed_count, missing_rows, duplicates)
}

#[test]
fn files_give_the_counts_that_their_tables_give() {
    for seed in 0..80 {
        let (mut random, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (tables, path) = (random_tables(&mut random), |name: &str| folder.path().join(name));
        let mut resources = Resources::default().threads(1 + seed as usize % 3).memory(128 << 20);
        resources.force_spill = seed % 2 == 0;
        let key = [&["id"][..], &["id"], &["word", "id"], &[]][random.usize(..4)].iter().copied();
        let (cells, secret) = (key.len() > 0 && random.bool(), random.bool().then(|| path("secret")));
        std::fs::write(path("secret"), [seed as u8 | 128; 32]).unwrap();
        let rules = Rules::default().column_type("id", ColumnType::Number).column_type("number", ColumnType::Number);
        let rules = rules.drop(["spare"]);
        let files = [[true, false], [false, true], [true, true]][random.usize(..3)];
        let mut table = |side: usize| input(&tables[side], &path(&side.to_string()), true, &mut random);

        let direct = Comparison::new(table(0), table(1)).key(key.clone()).rules(rules.clone()).run().unwrap();
        let mut fingerprints = Vec::new();
        let [source, target] = [0, 1].map(|side| {
            let (file, made) = (path(&format!("{side}.rowdiff")), Fingerprinter::new(table(side)).key(key.clone()));
            let made = secret.iter().fold(made.rules(rules.clone()).cells(cells), Fingerprinter::secret_file);
            fingerprints.push(made.resources(resources.clone()).out(&file).run().unwrap().fingerprint);
            if files[side] { Input::path(file) } else { table(side) }
        });
        let through = secret.iter().fold(Comparison::new(source, target), Comparison::secret_file);
        let (through, direct) = (&through.resources(resources).run().unwrap().datasets[0], &direct.datasets[0]);
        assert_eq!(counts(through), counts(direct), "seed {seed}");
        assert_eq!(fingerprints[0] == fingerprints[1], direct.different() == 0, "seed {seed}");
        for expected in &direct.columns {
            let own = through.columns.iter().find(|own| own.name == expected.name).unwrap();
            assert_eq!(own.is_counted, cells, "seed {seed}");
            // The rows of a duplicated key pair off in another order.
            let is_exact = cells && direct.duplicated() == 0;
            assert!(!is_exact || own.unmatched_rows_count == expected.unmatched_rows_count, "seed {seed}");
        }
    }
}

const TYPES: [&str; 16] = [
    "Utf8",
    "Binary",
    "Boolean",
    "Int8",
    "Int64",
    "Float32",
    "Float64",
    "Decimal128(30, 9)",
    "Date32",
    "Timestamp(ms)",
    "Timestamp(ns, \"+00:00\")",
    "Time64(us)",
    "Duration(s)",
    "Interval(MonthDayNano)",
    "List(Utf8)",
    "List(Float64)",
];
const TEXTS: [&str; 14] = [
    "",
    "0",
    "1",
    "1.0",
    "0.1",
    "0.100000001",
    "31",
    "true",
    "NaN",
    "1970-01-01",
    "1970-01-01T00:00:01",
    "00:00:01",
    "1 second",
    "[1]",
];

#[test]
fn whatever_the_types_a_file_passes_only_where_its_table_does() {
    let folder = tempfile::tempdir().unwrap();
    let cast =
        |text: &str, kind: &str| arrow::compute::cast(&StringArray::from(vec![text]), &kind.parse().unwrap()).ok();
    let by_type = TYPES.map(|kind| TEXTS.iter().filter_map(|text| cast(text, kind)).collect::<Vec<_>>());
    let table = |values: &[&ArrayRef]| {
        let values = arrow::compute::concat(&values.iter().map(|own| &***own).collect::<Vec<_>>()).unwrap();
        let ids = Arc::new(Int64Array::from_iter_values(0..values.len() as i64));
        let batch = RecordBatch::try_from_iter([("id", ids as ArrayRef), ("v", values)]).unwrap();
        Input::arrow(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
    };
    let matched = |source: Input, target: Input| {
        let out = folder.path().join("out");
        let output = crate::Output::new(&out).format(crate::OutputFormat::Csv);
        _ = Comparison::new(source, target).key(["id"]).name("t").output(output).run().unwrap();
        let files = out.join("row_lvl_test_report").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let text: String = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
        text.lines().filter(|line| line.ends_with("true")).map(String::from).collect::<std::collections::BTreeSet<_>>()
    };
    for (source, target) in (0..TYPES.len()).flat_map(|source| (0..TYPES.len()).map(move |target| (source, target))) {
        let pairs = by_type[source].iter().flat_map(|own| by_type[target].iter().map(move |other| (own, other)));
        let (values, files): ([Vec<_>; 2], _) = (
            pairs.unzip::<_, _, Vec<_>, Vec<_>>().into(),
            ["a.rowdiff", "b.rowdiff"].map(|name| folder.path().join(name)),
        );
        if values[0].is_empty() {
            continue;
        }
        (0..2)
            .for_each(|side| _ = Fingerprinter::new(table(&values[side])).key(["id"]).out(&files[side]).run().unwrap());
        let direct = matched(table(&values[0]), table(&values[1]));
        for other in [table(&values[1]), Input::path(&files[1])] {
            let (found, types) = (matched(Input::path(&files[0]), other), (TYPES[source], TYPES[target]));
            assert!(
                found.is_subset(&direct) && (source != target || found == direct && !found.is_empty()),
                "{types:?}"
            );
        }
    }
}
