//! Limits, least counts and changed types.

use std::sync::Arc;

use arrow::array::Int64Array;
use serde_json::json;

use crate::lab::{Lab, batch, column, parquet_bytes};

/// A thousand keys, of which one is changed and one is only in the source.
fn drifted(lab: &Lab) -> [String; 2] {
    [(0..1000).collect::<Vec<_>>(), [-1].into_iter().chain(1..999).collect()]
        .map(|values| lab.values(Arc::new(Int64Array::from(values))))
}

#[test]
fn a_limit_is_inclusive_and_exact() {
    let lab = Lab::new();
    let [source, target] = drifted(&lab);
    let just_under = "0.1999999999999999999999%";
    for (limit, passes) in
        [("2", true), ("0.2%", true), ("100%", true), ("1", false), (just_under, false), ("0", false)]
    {
        let dataset = lab.compare(&source, &target, &format!("-k id --max-different {limit}"));
        assert_eq!((dataset.passed(), &dataset.0["within_limit"]), (passes, &json!(passes)), "{limit}");
        assert_eq!((dataset.tally(), dataset.unmatched()), ([998, 1, 1, 0], "v=1".into()));
    }
    // Without a key, a changed row is two rows that have no partner.
    assert!(!lab.compare(&source, &target, "--max-different 2").passed());
    assert!(lab.compare(&source, &target, "--max-different 3").passed());
    assert_eq!(lab.same(&source, &source, "-k id --max-different 5").0["within_limit"], false);
    for limit in ["0.5", "-1", "101%", "few", "%"] {
        lab.refused(&format!("compare {source} {target} -k id --max-different {limit}"), &["--max-different", limit]);
    }
}

#[test]
fn a_pass_by_the_limit_says_so_and_reports_every_difference() {
    let lab = Lab::new();
    let [source, target] = drifted(&lab);
    let done = lab.run(&format!("compare {source} {target} -k id --max-different 1% --name t --out out"));
    let verdict = "PASSED  t: within the limit of --max-different 1%: 1 key changed, 1 key only in source";
    assert_eq!((done.status, done.stdout.lines().next()), (0, Some(verdict)));
    assert_eq!(lab.table("out/unmatched_rows/t/v")[1..], ["t|1|0|-1"]);
    assert_eq!(lab.table("out/only_in_source/t")[1..], ["1000|999"]);
}

#[test]
fn a_limit_hides_no_missing_column_duplicate_or_changed_type() {
    let lab = Lab::new();
    let table = lab.csv("id,v\n1,a\n");
    for other in ["id\n1\n", "id,v,w\n1,a,b\n", "id,v\n1,a\n1,a\n"] {
        let dataset = lab.compare(&table, &lab.csv(other), "-k id --max-different 100%");
        assert!(!dataset.passed() && dataset.0["within_limit"] == false, "{other}");
    }
    let [narrow, wide] = ["Int32", "Int64"].map(|kind| lab.values(column(kind, "1")));
    assert!(!lab.compare(&narrow, &wide, "-k id --max-different 100% --check-types").passed());
    let summary = lab.run(&format!("compare {narrow} {wide} -k id --check-types")).stdout;
    assert!(summary.contains(": 1 key matched; 1 column type changed, which --check-types forbids"), "{summary}");
}

#[test]
fn too_few_rows_on_either_side_fail() {
    let lab = Lab::new();
    let ([source, target], empty) = (drifted(&lab), lab.csv("id,v\n"));
    assert!(lab.compare(&source, &target, "-k id --max-different 2 --min-rows 999").passed());
    for (tables, side) in [(format!("{source} {target}"), "target"), (format!("{target} {source}"), "source")] {
        let done = lab.run(&format!("compare {tables} -k id --max-different 2 --min-rows 1000"));
        assert!(done.status == 1 && done.stdout.contains(&format!("the {side} has fewer than 1,000 rows")), "{done:?}");
    }
    assert!(!lab.compare(&empty, &empty, "-k id --min-rows 1").passed());
}

#[test]
fn a_change_of_type_width_scale_unit_or_zone_is_listed_and_an_encoding_is_not() {
    let lab = Lab::new();
    for (source, target, change) in [
        ("Decimal128(6, 2)", "Float64", Some(["decimal(6,2)", "float64"])),
        ("Decimal128(6, 2)", "Decimal128(6, 3)", Some(["decimal(6,2)", "decimal(6,3)"])),
        ("Int32", "Int64", Some(["int32", "int64"])),
        ("Int8", "Utf8", Some(["int8", "string"])),
        ("Timestamp(s)", "Timestamp(ms)", Some(["timestamp(s)", "timestamp(ms)"])),
        ("Timestamp(ms)", r#"Timestamp(ms, "UTC")"#, Some(["timestamp(ms)", "timestamp(ms,UTC)"])),
        (r#"Timestamp(ms, "+00:00")"#, r#"Timestamp(ms, "UTC")"#, None),
        ("Utf8", "LargeUtf8", None),
        ("Utf8View", "Dictionary(Int8, Utf8)", None),
    ] {
        let cell = if source.starts_with("Time") { "2026-01-01T00:00:00" } else { "1" };
        let [source, target] = [source, target].map(|kind| lab.arrow(column(kind, cell)));
        let listed = change.map(|[source, target]| json!({"column": "v", "source": source, "target": target}));
        assert_eq!(lab.same(&source, &target, "-k id").0["type_changes"], json!(listed.as_slice()));
        assert_eq!(lab.compare(&source, &target, "-k id --check-types").passed(), change.is_none());
    }
}

#[test]
fn the_summary_shows_changed_types_keys_too() {
    let lab = Lab::new();
    let [source, target] = ["Int32", "Int64"].map(|kind| lab.parquet(&[("id", column(kind, "1"))]));
    let done = lab.run(&format!("compare {source} {target} -k id"));
    assert!(done.status == 0 && done.stdout.contains("; 1 column type changed\n"), "{done:?}");
    assert!(done.stdout.contains("type of id: int32 -> int64"), "{done:?}");
}

#[test]
fn text_has_no_types_to_check() {
    let lab = Lab::new();
    let typed = lab.values(column("Int8", "1"));
    for text in [lab.texts(["1"]), lab.file("in.jsonl", r#"{"id": 1, "v": 1}"#)] {
        assert_eq!(lab.same(&typed, &text, "-k id --option inferSchema=true").0["type_changes"], json!([]));
        lab.refused(&format!("compare {typed} {text} -k id --check-types"), &["--check-types", "target is untyped"]);
    }
}

#[test]
fn one_file_of_a_narrower_type_is_a_change() {
    let lab = Lab::new();
    for (name, kind, cell) in [("parts/0.parquet", "Float64", "1"), ("parts/1.parquet", "Float32", "2")] {
        lab.file(name, parquet_bytes(&batch(&[("v", column(kind, cell))]), None));
    }
    let found = lab.compare(&lab.parquet(&[("v", column("Float64", "1|2"))]), "parts", "--check-types");
    assert!(!found.passed() && found.0["type_changes"][0]["target"] == "float32 and float64", "{found:?}");
}
