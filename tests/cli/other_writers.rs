//! Sound files whose writers have habits of their own.

use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};

use crate::capture::load;
use crate::lab::{Lab, batch, column};

fn structs(fields: &[(&str, ArrayRef)]) -> ArrayRef {
    Arc::new(StructArray::from(batch(fields)))
}

#[test]
fn json_may_leave_out_a_column_only_if_it_is_all_null() {
    let lab = Lab::new();
    let json = lab.file("t.jsonl", "{\"id\":1,\"v\":\"a\"}\n{\"id\":2,\"v\":\"b\"}\n");
    let with = |cells| {
        lab.parquet(&[("id", column("Int64", "1|2")), ("v", column("Utf8", "a|b")), ("w", column("Utf8", cells))])
    };
    lab.same(&with("~|~"), &json, "-k id");
    lab.same(&json, &with("~|~"), "");
    assert!(!lab.compare(&with("~|x"), &json, "-k id").passed());
    assert_eq!(lab.compare(&json, &lab.file("none.json", "[]"), "-k id").tally(), [0, 0, 2, 0]);
}

#[test]
fn a_path_picks_exactly_one_array() {
    let lab = Lab::new();
    let (table, flags) = (lab.texts(["a"]), "-k id --target-option path=data");
    let row = r#"[{"id": 1, "v": "a"}]"#;
    lab.same(
        &table,
        &lab.file("in#.json", format!(r#"{{"note": "\"data\": [", "meta": {{"data": [1]}}, "data": {row}}}"#)),
        flags,
    );
    for text in
        [format!(r#"{{"data": {row}, "data": []}}"#), format!(r#"{{"data": {row}"#), format!(r#"{{"rows": {row}}}"#)]
    {
        lab.refused(&format!("compare {table} {} {flags}", lab.file("in#.json", text)), &[]);
    }
}

#[test]
fn an_inch_mark_is_text_and_joins_no_lines() {
    let lab = Lab::new();
    let cells = |inch: &str| {
        (0..40_000).map(|row| if row % 7 == 0 { inch.to_string() } else { "\"a\nb\"".into() }).collect::<Vec<_>>()
    };
    let dataset =
        lab.same(&lab.texts(cells("5\" pipe")), &lab.texts(cells("\"5\"\" pipe\"")), "-k id --threads 3 --memory 64MB");
    assert_eq!(dataset.tally()[0], 40_000);
}

#[test]
fn a_title_is_passed_over_without_a_key() {
    let lab = Lab::new();
    let dataset = lab.same(&lab.csv("id,v\n1,a\n2,b\n"), &lab.csv("Orders of May\n\nid,v\n1,a\n2,b\n"), "");
    assert!(dataset.exceptions().contains("skipped_lines"), "{dataset:?}");
}

#[test]
fn the_null_value_applies_to_folders() {
    let lab = Lab::new();
    lab.file("t/month=NA/part-0.csv", "id\n1\n");
    let table = lab.csv("id,month\n1,\n");
    assert!(!lab.compare(&table, "t", "-k id").passed());
    lab.same(&table, "t", "-k id --target-option nullValue=NA");
}

#[test]
fn a_struct_equals_its_other_spellings() {
    let lab = Lab::new();
    let table = lab.values(structs(&[("Size", column("Int64", "1")), ("memo", column("Utf8", "a, b"))]));
    lab.same(&table, &lab.texts(["\"{'Size': 1, 'memo': 'a, b'}\""]), "-k id");
    lab.same(&table, &lab.file("in#.jsonl", r#"{"id": 1, "v": {"size": 1, "MEMO": "a, b"}}"#), "-k id");
    assert!(!lab.compare(&table, &lab.texts(["\"{'Size': 2, 'memo': 'a, b'}\""]), "-k id").passed());
}

#[test]
fn a_stored_struct_may_lose_a_field() {
    let lab = Lab::new();
    load(&lab, &lab.values(structs(&[("size", column("Int64", "1|2")), ("memo", column("Utf8", "x|~"))])), 1, "");
    let smaller = lab.values(structs(&[("size", column("Int64", "1|2"))]));
    assert_eq!(load(&lab, &smaller, 2, ""), [0, 1, 0, 1]);
    assert_eq!(load(&lab, &smaller, 3, ""), [0, 0, 0, 2]);
}

#[test]
fn a_stored_number_may_become_text() {
    let lab = Lab::new();
    load(&lab, &lab.values(column("Int64", "10|20")), 1, "");
    assert_eq!(load(&lab, &lab.values(column("Utf8", "10|20-B")), 2, "--type v=text"), [0, 1, 0, 1]);
}

#[test]
fn a_store_keeps_a_unit_that_its_history_needs() {
    let lab = Lab::new();
    load(&lab, &lab.values(column("Timestamp(us)", "2026-01-01T00:00:00|9999-12-31T00:00:00")), 1, "");
    assert_eq!(load(&lab, &lab.values(column("Timestamp(ns)", "2026-02-02T00:00:00")), 2, "--partial")[..3], [0, 1, 0]);
    assert!(lab.table("store/history").iter().any(|row| row.contains("9999-12-31")));
}
