//! A value is the same as a value, as a key, with no key and in a store.
//!
//! Each test writes the same few values in several types and formats, and tries every pair of those.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Date32Array, ListArray, TimestampMicrosecondArray};
use arrow::compute::cast;
use arrow::datatypes::Float64Type;

use crate::lab::{Lab, column};

/// The same values, in order, and whether they are text that only `--type` would read.
struct Written {
    file: String,
    /// The same file with each value moved to the next row.
    rotated: String,
    is_text: bool,
}

fn typed(lab: &Lab, values: ArrayRef) -> Written {
    let rotated = arrow::compute::concat(&[&values.slice(1, values.len() - 1), &values.slice(0, 1)]).unwrap();
    let is_text = values.data_type().is_string();
    Written { file: lab.arrow(values), rotated: lab.arrow(rotated), is_text }
}

/// `csv`, `json` or an Arrow type, a colon, and cells with `|` between them.
fn written(lab: &Lab, spelling: &str) -> Written {
    let (kind, cells) = spelling.split_once(": ").unwrap();
    let write = |cells: &[&str]| match kind {
        "csv" => lab.texts(cells.iter().map(|cell| format!("\"{}\"", cell.replace('"', "\"\"")))),
        _ => {
            let lines = cells.iter().zip(1..).map(|(cell, id)| format!("{{\"id\":{id},\"v\":{cell}}}\n"));
            lab.file("in#.jsonl", lines.collect::<String>())
        }
    };
    if !["csv", "json"].contains(&kind) {
        return typed(lab, column(kind, cells));
    }
    let cells: Vec<&str> = cells.split('|').collect();
    let is_text = kind == "csv" || cells.iter().all(|cell| cell.starts_with('"'));
    Written { file: write(&cells), rotated: write(&[&cells[1..], &cells[..1]].concat()), is_text }
}

/// Two texts are read as `kind`, if there is one; without it they are not tried.
fn sweep(lab: &Lab, all: &[Written], kind: Option<&str>, rules: &str) {
    for (index, source) in all.iter().enumerate() {
        for (other, target) in all.iter().enumerate().filter(|&(other, _)| other != index) {
            let flags = match (source.is_text && target.is_text, kind) {
                (false, _) => rules.to_string(),
                (true, Some(kind)) => format!("{rules} --type v={kind}"),
                (true, None) => continue,
            };
            let (case, a, b) = (format!("{index} against {other}"), &source.file, &target.file);
            if index < other {
                for usage in ["-k id", "-k v", ""] {
                    assert!(lab.compare(a, b, &format!("{usage} {flags}")).passed(), "{case}, with {usage:?}");
                    assert_eq!(lab.compare(&target.rotated, a, &format!("{usage} {flags}")).tally()[0], 0, "{case}");
                }
            }
            for key in ["id", "v"] {
                // A store does not know that its JSON has no strings that look like lists.
                if key == "v"
                    && target.is_text
                    && lab.path(a).extension().unwrap() == "jsonl"
                    && lab.read(a).contains('[')
                {
                    continue;
                }
                let capture = format!("capture store-{index}-{other}-{key} -k {key} {flags} --json --date");
                let rows = lab.run(&format!("{capture} 2026-01-01 {a}")).json()["inserted"].clone();
                let load = lab.run(&format!("{capture} 2026-01-02 {b} --dry-run --max-deleted 100%")).json();
                // A float32 is either of two doubles, and a store that widens it must choose.
                if ["from float32", "from list<float32>"].iter().any(|words| load["notes"].to_string().contains(words))
                {
                    continue;
                }
                assert_eq!((&load["unchanged"], &load["inserted"]), (&rows, &0.into()), "{case}, stored by {key}");
            }
        }
    }
}

fn sweep_spellings(spellings: &[&str], kind: Option<&str>) {
    let lab = Lab::new();
    sweep(&lab, &spellings.iter().map(|spelling| written(&lab, spelling)).collect::<Vec<_>>(), kind, "");
}

#[test]
fn numbers() {
    let spellings = [
        "Decimal128(9, 3): 0.1|-12.5|7",
        "Float32: 0.1|-12.5|7",
        "Float64: 0.1|-12.5|7",
        "csv: .10|12.50-|7.0",
        "Utf8: 0.1|-12.5|7.0",
        "json: 0.1|-12.50|7",
    ];
    sweep_spellings(&spellings, Some("number"));
    sweep_spellings(&[spellings[0], r#"json: "0.10"|-12.5|7"#], None);
}

#[test]
fn floats_with_more_digits_than_they_need() {
    sweep_spellings(&["Float64: 0.1|1152921504606846976", "csv: 0.10000000000000001|1.152921504606847e+18"], None);
    sweep_spellings(&["Float64: 0.1|1152921504606846976", "json: 0.1|1152921504606846976"], None);
    sweep_spellings(&["Float32: 0.1|1073741824", "Float64: 0.10000000149011612|1073741824"], None);
}

#[test]
fn booleans() {
    sweep_spellings(&["Boolean: true|false", "csv: Y|off", "Utf8: 1|FALSE", "json: true|false"], Some("boolean"));
}

#[test]
fn times() {
    let spellings = [
        "Date32: 2024-04-13|1969-12-31",
        "Timestamp(ms): 2024-04-13T00:00:00|1969-12-31T00:00:00",
        r#"Timestamp(ns, "+02:00"): 2024-04-13T00:00:00Z|1969-12-31T00:00:00Z"#,
        "csv: 13 Apr 2024|1969-12-30 16:00 PST",
        r#"json: "2024-04-13T02:00+02"|"1969-12-31""#,
    ];
    sweep_spellings(&spellings, Some("timestamp"));
}

#[test]
fn infinite_times() {
    let lab = Lab::new();
    let dates = typed(&lab, Arc::new(Date32Array::from(vec![i32::MAX, -i32::MAX, 0])));
    let times = typed(&lab, Arc::new(TimestampMicrosecondArray::from(vec![i64::MAX, -i64::MAX, 0])));
    sweep(&lab, &[dates, times, written(&lab, "csv: infinity|-Infinity|1970-01-01")], None, "");
}

#[test]
fn intervals() {
    let spellings = [
        "Interval(MonthDayNano): 14 months|-1 day 2 hours",
        "csv: 1 year 2 mons|-1 days +02:00:00",
        "Utf8: P14M|P-1DT2H",
    ];
    sweep_spellings(&spellings, None);
}

#[test]
fn bytes() {
    let lab = Lab::new();
    let bytes = || typed(&lab, Arc::new(BinaryArray::from_vec(vec![&[0xde; 16], &[0xad; 16]])));
    let spelled =
        |prefix: &str| written(&lab, &format!("csv: {prefix}{}|{prefix}{}", "de".repeat(16), "AD".repeat(16)));
    sweep(&lab, &[bytes(), spelled("\\x"), spelled("0x")], Some("binary"), "");
    for kind in ["binary", "uuid"] {
        let lab = Lab::new();
        let bytes = typed(&lab, Arc::new(BinaryArray::from_vec(vec![&[0xde; 16], &[0xad; 16]])));
        let bare = written(&lab, &format!("csv: {}|{}", "de".repeat(16), "AD".repeat(16)));
        sweep(&lab, &[bytes, bare], None, &format!("--type v={kind}"));
    }
}

#[test]
fn lists() {
    for (rules, items) in [("", "0.1,2"), ("--ignore-order", "2,0.1")] {
        let rows = [vec![Some(0.1), Some(2.0)], vec![None], vec![]];
        let doubles: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(rows.map(Some)));
        let singles = cast(&doubles, &"LargeList(Float32)".parse().unwrap()).unwrap();
        let lab = Lab::new();
        let [json, csv] = ["json", "csv"].map(|kind| written(&lab, &format!("{kind}: [{items}]|[null]|[ ]")));
        sweep(&lab, &[typed(&lab, doubles.clone()), typed(&lab, singles), json, csv], None, rules);
        let (lab, items) = (Lab::new(), items.replace("0.1", "0.10000000000000001"));
        sweep(&lab, &[typed(&lab, doubles), written(&lab, &format!("csv: {{{items}}}|{{NULL}}|{{}}"))], None, rules);
    }
}

#[test]
fn json_of_mixed_kinds() {
    let spellings = [r#"json: "Harbour"|1984|true"#, "csv: Harbour|1984|true", r#"json: "Harbour"|"1984"|true"#];
    sweep_spellings(&spellings[..2], None);
    sweep_spellings(&spellings[1..], None);
    let lab = Lab::new();
    let [number, string] = [0, 2].map(|place| written(&lab, spellings[place]).file);
    ["-k id", "-k v", ""].into_iter().for_each(|usage| assert_eq!(lab.compare(&number, &string, usage).tally()[0], 2));
    let [json, csv] = [r#"json: "Harbour"|12.50|true|{"a":[1]}"#, r#"csv: Harbour|12.5|True|{"a": [1.0]}"#]
        .map(|spelling| written(&lab, spelling));
    ["-k id", "-k v", ""].into_iter().for_each(|usage| drop(lab.same(&json.file, &csv.file, usage)));
}

#[test]
fn json_documents() {
    let spellings = [r#"csv: {"a":1,"b":[null]}|"x"|null"#, r#"Utf8: { "b": [null], "a": 1.0 }|"\u0078"| null"#];
    sweep_spellings(&spellings, Some("json"));
}

#[test]
fn texts_that_spell_one_number_stay_apart_in_mixed_json() {
    let lab = Lab::new();
    for (json, csv) in [(r#""1984"|true"#, "1984.0|true"), (r#""1984.0"|true"#, "1984|true")] {
        let [source, target] =
            [format!("json: {json}"), format!("csv: {csv}")].map(|spelling| written(&lab, &spelling).file);
        for usage in ["-k id", "-k v", ""] {
            assert_eq!(lab.compare(&source, &target, usage).tally()[0], 1, "{json} {usage}");
        }
    }
}

#[test]
fn bytes_that_look_like_hex_get_a_hint_as_a_key() {
    let lab = Lab::new();
    let (bytes, text) = (lab.values(column("Binary", r"0x41|\x42")), lab.texts(["0x41", r"\x42"]));
    assert_eq!(lab.compare(&bytes, &text, "-k id").tally()[0], 0);
    for usage in ["-k v", ""] {
        let hints = lab.compare(&bytes, &text, usage).0["hints"].to_string();
        assert!(hints.contains("would pair with --target-option binaryFormat=raw"), "{hints}");
        lab.same(&bytes, &text, &format!("{usage} --target-option binaryFormat=raw"));
    }
}
