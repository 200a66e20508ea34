use std::sync::Arc;

use arrow::array::{MapArray, StructArray};

use crate::lab::{Lab, batch, column};

const SECRET: &str = "0123456789abcdef0123456789abcdef";

#[track_caller]
fn fingerprint(lab: &Lab, arguments: &str) -> String {
    let done = lab.run(&format!("fingerprint {arguments}"));
    assert_eq!(done.status, 0, "{}", done.stderr);
    done.stdout.trim().into()
}

#[test]
fn columns_rows_and_rules_are_chosen_as_in_a_comparison() {
    let lab = Lab::new();
    let golden = fingerprint(&lab, &lab.csv("id,v\n1,a\n2,\n"));
    for (table, flags) in [
        ("V,id\n,2\na,1\n", "-k v"),
        ("id,v,w\n1,a,x\n2,,y\n", "--drop w"),
        ("id,v,w\n1,a,x\n2,,y\n", "-k id --select v"),
        ("id,w\n1,a\n2,\n", "--rename v=w"),
        ("id,w\n1,a\n2,\n", "--rename w=v"),
        ("id,v,w\n1,a,x\n2,,x\n3,c,y\n", "--where \"w = 'x'\" --drop w"),
        ("id;v\n1; A \n2;\"\"\n", "--option sep=; --trim --ignore-case --empty-is-null"),
    ] {
        assert_eq!(
            fingerprint(&lab, &format!("{} {flags} --expect {}", lab.csv(table), golden.to_uppercase())),
            golden
        );
    }
    let other = lab.run(&format!("fingerprint {} --expect {golden} --json", lab.csv("id,v\n1,a\n2,\"\"\n")));
    assert!(other.status == 1 && other.json()["rows"] == 2 && other.stderr.contains(&golden));
    assert_ne!(fingerprint(&lab, &lab.csv("a,A\n1,2\n")), fingerprint(&lab, &lab.csv("A,a\n1,2\n")));
}

#[test]
fn a_table_is_read_like_the_file() {
    let lab = Lab::new();
    let source =
        lab.parquet(&[("id", column("Int32", "1|2")), ("v", column("Utf8", "A|b")), ("at", column("Int8", "1|2"))]);
    let golden = fingerprint(&lab, &format!("{source} -k id --drop at --ignore-case=v --out a.rowdiff"));
    assert_eq!(fingerprint(&lab, "a.rowdiff"), golden);
    for (table, flags) in [
        ("id,v,at\n1.0,a,7\n2,B,7\n", ""),
        ("id,w,x\n1,a,7\n2,b,7\n", "--rename v=w --drop x -k id"),
        ("1,a\n2,b\n", "--by-position --target-option header=false"),
        ("id,v\n1,a\n2,b\n3,c\n", "--target-where id<3"),
    ] {
        let result = lab.same("a.rowdiff", &lab.csv(table), flags);
        assert!(result.0["rules"].to_string().contains("--ignore-case=v") && result.tally()[0] == 2, "{flags}");
    }
    lab.same(&lab.csv("key,v\n1,a\n2,b\n3,c\n"), "a.rowdiff", "--rename key=id --source-where key<3");
    assert_eq!(fingerprint(&lab, &format!("{} --like a.rowdiff", lab.csv("at,v,id\n0,B,2\n0,a,1\n"))), golden);

    lab.compare("a.rowdiff", &lab.csv("id,v\n1st,a\n"), "")
        .assert_noted("1 cell of 'id' could not be read as a number");

    fingerprint(&lab, &format!("{} -k id --out text.rowdiff", lab.csv("id,v\n1,1.5\n2,2.50\n")));
    let spelled = lab.compare("text.rowdiff", &lab.values(column("Float64", "1.5|2.5")), "");
    assert_eq!(spelled.tally(), [1, 1, 0, 0]);
    spelled.assert_noted("as text");
    let (swapped, format) = (lab.texts(["2024-03-04"]), "--option dateFormat=yyyy-dd-MM");
    fingerprint(&lab, &format!("{swapped} -k id --type id=number --out text.rowdiff {format}"));
    let dated = lab.compare("text.rowdiff", &lab.values(column("Date32", "2024-03-04")), "");
    assert_eq!(dated.tally(), [0, 1, 0, 0]);
    lab.refused(&format!("compare text.rowdiff {swapped} --source-option sep=,"), &["'sep'", "a fingerprint"]);
}

#[test]
fn reading_like_a_file_loses_no_column_and_no_digit() {
    let lab = Lab::new();
    let (wide, narrow) = (lab.csv("id,a,b\n1,x,y\n"), lab.csv("id,a\n1,x\n"));
    fingerprint(&lab, &format!("{wide} -k id --select a,b --out a.rowdiff"));
    fingerprint(&lab, &format!("{narrow} --like a.rowdiff --out b.rowdiff"));
    assert!(!lab.compare("b.rowdiff", &wide, "").passed());
    lab.same("a.rowdiff", &lab.csv("id,a,b,c\n1,x,y,z\n"), "").assert_excepted("'c'");
    fingerprint(&lab, &format!("{wide} -k id --drop b --out a.rowdiff"));
    lab.same("a.rowdiff", &lab.csv("id,a,c\n1,x,z\n"), "--rename b=c").assert_excepted("'c'");

    lab.refused(&format!("compare a.rowdiff {wide} --select a,b"), &["--drop", "'b'"]);

    fingerprint(&lab, &format!("{} -k id --out a.rowdiff", lab.values(column("Float64", "0.1"))));
    lab.same("a.rowdiff", &lab.values(column("Float32", "0.1")), "");
    let like = |whole| fingerprint(&lab, &format!("{} --like a.rowdiff", lab.values(column("Int64", whole))));
    assert_ne!(like("1152921504606846976"), like("1152921504606847000"));
}

#[test]
fn a_field_that_json_leaves_out_is_null_only_to_a_file_of_structs() {
    let lab = Lab::new();
    let fields = [("a", column("Int8", "1")), ("b", column("Utf8", "~"))];
    let structs = |count: usize| lab.values(Arc::new(StructArray::from(batch(&fields[..count]))));
    fingerprint(&lab, &format!("{} -k id --out a.rowdiff", structs(2)));
    lab.same("a.rowdiff", &lab.file("t.jsonl", r#"{"id": 1, "v": {"a": 1}}"#), "");
    assert!(!lab.compare("a.rowdiff", &structs(1), "").passed());

    let map = MapArray::new_from_strings(["a"].into_iter(), &fields[0].1, &[0, 1]).unwrap();
    let (map, json) = (lab.values(Arc::new(map)), lab.file("t.jsonl", r#"{"id": 1, "v": {"a": 1, "b": null}}"#));
    assert_ne!(fingerprint(&lab, &map), fingerprint(&lab, &json));
    fingerprint(&lab, &format!("{} -k id --out a.rowdiff", structs(1)));
    lab.same("a.rowdiff", &map, "");
}

#[test]
fn a_file_remembers_how_many_rows_were_malformed() {
    let lab = Lab::new();
    let (damaged, clean) = (lab.csv("id,v\n1,a\n2,b,c\n"), lab.csv("id,v\n1,a\n"));
    fingerprint(&lab, &format!("{damaged} -k id --option mode=DROPMALFORMED --out a.rowdiff"));
    let done = lab.run(&format!("compare a.rowdiff {clean}"));
    assert!(done.stdout.lines().next().unwrap().ends_with("1 malformed row dropped or padded"), "{}", done.stdout);
}

#[test]
fn a_column_on_one_side_fails() {
    let lab = Lab::new();
    let (narrow, wide) = (lab.csv("id,v\n1,a\n"), lab.csv("id,v,w\n1,a,\n"));
    fingerprint(&lab, &format!("{narrow} -k id --out narrow.rowdiff"));
    fingerprint(&lab, &format!("{wide} --like narrow.rowdiff --out wide.rowdiff"));
    fingerprint(&lab, &format!("{wide} -k id --cells --out cells.rowdiff"));
    for (source, target) in [("narrow.rowdiff", &*wide), ("narrow.rowdiff", "wide.rowdiff"), (&narrow, "cells.rowdiff")]
    {
        let result = lab.compare(source, target, "");
        assert!(!result.passed() && result.0["columns_only_in"]["target"][0] == "w", "{source} {target}");
        assert!(target == "wide.rowdiff" || result.tally() == [1, 0, 0, 0], "{source} {target}");
    }
    lab.compare(&narrow, "wide.rowdiff", "").assert_noted("no row can match");
}

#[test]
fn the_row_report_is_that_of_the_tables() {
    let lab = Lab::new();
    for (kind, keys) in [
        ("Int16", "1|2|~|3"),
        ("Decimal128(9, 2)", "1.5|-2|0|3"),
        ("Float32", "0.1|NaN|-inf|3"),
        ("Utf8", "a||é|d"),
        ("Binary", "a|b|c|d"),
        ("Date32", "2026-01-01|1900-01-01|~|2026-01-04"),
        ("Timestamp(ms)", "2026-01-01T00:00:00.5|1900-01-01|~|2026-01-04"),
        ("Time64(us)", "01:00:00|02:00:00.25|~|04:00:00"),
    ] {
        let table = |rows: std::ops::Range<usize>, values| {
            lab.parquet(&[("id", column(kind, keys).slice(rows.start, rows.len())), ("v", column("Int8", values))])
        };
        let (source, target) = (table(0..3, "1|2|3"), table(1..4, "2|9|4"));
        fingerprint(&lab, &format!("{source} -k id --out a.rowdiff"));
        lab.compare(&source, &target, "-k id --out direct --name t");
        let result = lab.compare("a.rowdiff", &target, "--out through --name t");
        for table in ["row_lvl_test_report", "overall_test_report"] {
            assert_eq!(lab.table(&format!("through/{table}")), lab.table(&format!("direct/{table}")), "{kind}");
        }
        assert_eq!(lab.table("through/col_lvl_test_report")[1..], ["t|v|~"]);
        assert!(result.0["columns"][0]["unmatched_rows_count"].is_null());
    }
}

#[test]
fn any_column_may_be_the_key() {
    let lab = Lab::with_fixtures();
    let table = "fixtures/every-type.parquet";
    for column in lab.compare(table, table, "-k id").0["columns"].as_array().unwrap() {
        fingerprint(&lab, &format!("{table} -k id,{} --out a.rowdiff", column["name"].as_str().unwrap()));
        assert_eq!(lab.same("a.rowdiff", table, "--out out").tally()[0], 2, "{column}");
    }
}

#[test]
fn a_secret_and_a_mask_hide_the_values() {
    let lab = Lab::new();
    let (here, there) = (lab.csv("id,v\nana,1\nbob,2\n"), lab.csv("id,v\nana,7\nzq7x,2\nzq7x,2\n"));
    let secret = format!("--secret-file {}", lab.file("secret", SECRET));
    let hidden = fingerprint(&lab, &format!("{there} -k id --cells --out a.rowdiff {secret}"));
    assert_ne!(hidden, fingerprint(&lab, &there));
    let marked: Vec<u8> = format!("\u{feff}{SECRET}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(hidden, fingerprint(&lab, &format!("{there} --secret-file {}", lab.file("saved", marked))));
    for (source, target) in [("a.rowdiff", &*here), (&here, "a.rowdiff")] {
        let compare = |flags: &str| {
            let done = lab
                .run(&format!("compare {source} {target} {secret} --out out --out-format csv --html out.html {flags}"));
            let reports = lab.files("out").into_values().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            reports.fold(done.stdout + &done.stderr + &lab.read("out.html"), |all, report| all + &report)
        };
        let shown = compare("");
        assert!(shown.contains("1 key changed: ana") && shown.contains("bob") && !shown.contains("zq7x"), "{shown}");
        assert!(!compare("--mask id").contains("bob") && !shown.contains(SECRET));
    }
}

#[test]
fn what_would_not_be_comparable_is_refused_by_name() {
    let lab = Lab::new();
    let table = lab.texts(["a"]);
    lab.file("secret", SECRET);
    lab.file("other", SECRET.to_uppercase());
    for (name, flags) in [
        ("a", "-k id"),
        ("keyless", ""),
        ("trimmed", "-k id --trim"),
        ("hidden", "-k id --secret-file secret"),
        ("other", "-k id --secret-file other"),
    ] {
        fingerprint(&lab, &format!("{table} --out {name}.rowdiff {flags}"));
    }
    lab.file("short", "hunter2");
    for (arguments, words) in [
        ("compare a.rowdiff keyless.rowdiff", "no key"),
        ("compare a.rowdiff TABLE -k v", "the key 'id'"),
        ("compare a.rowdiff trimmed.rowdiff", "--trim"),
        ("compare a.rowdiff TABLE --ignore-case", "--ignore-case"),
        ("compare a.rowdiff TABLE --type v=number", "--type"),
        ("fingerprint hidden.rowdiff --secret-file other", "another secret"),
        ("compare a.rowdiff a.rowdiff --drop v", "--drop"),
        ("compare a.rowdiff TABLE --drop v", "--drop"),
        ("compare a.rowdiff hidden.rowdiff", "secret"),
        ("compare hidden.rowdiff other.rowdiff", "another secret"),
        ("compare hidden.rowdiff TABLE", "--secret-file"),
        ("compare TABLE a.rowdiff --secret-file secret", "without a secret"),
        ("compare a.rowdiff TABLE --tolerance 1", "tolerance"),
        ("compare a.rowdiff TABLE --where id=1", "--target-where"),
        ("compare a.rowdiff TABLE --patch p.csv", "--patch"),
        ("compare a.rowdiff TABLE --check-types", "--check-types"),
        ("compare gone.rowdiff TABLE", "gone.rowdiff"),
        ("capture store a.rowdiff -k id", "a fingerprint"),
        ("fingerprint TABLE --rel-tolerance 0.1", "tolerance"),
        ("fingerprint TABLE --secret-file short", "too short"),
        ("fingerprint TABLE --like hidden.rowdiff", "--secret-file"),
        ("fingerprint TABLE --out t.csv", ".rowdiff"),
        ("fingerprint TABLE --out b.rowdiff --cells", "--key"),
        ("fingerprint a.rowdiff --trim", "no values"),
    ] {
        lab.refused(&arguments.replace("TABLE", &table), &[words]);
    }
}

#[test]
fn a_damaged_cut_or_newer_file_is_refused() {
    let lab = Lab::new();
    let table = lab.texts(["a", "b"]);
    fingerprint(&lab, &format!("{table} -k id --out a.rowdiff"));
    let whole = std::fs::read(lab.path("a.rowdiff")).unwrap();
    let flipped = |place: usize| [&whole[..place], &[whole[place] ^ 2], &whole[place + 1..]].concat();
    let changes = (12..whole.len()).step_by(13).flat_map(|place| [whole[..place].to_vec(), flipped(place)]);
    for bytes in changes.chain([Vec::new(), whole.repeat(2)]) {
        lab.refused(&format!("compare {} {table} --out out", lab.file("b.rowdiff", bytes)), &["b.rowdiff", "damaged"]);
    }
    assert!(!lab.path("out").exists());
    lab.refused(&format!("fingerprint {table} --like b.rowdiff"), &["b.rowdiff", "damaged"]);
    lab.refused(&format!("compare {table} {}", lab.file("b.rowdiff", flipped(8))), &["format 3", "newer"]);
    lab.refused(&format!("compare {table} {}", lab.file("b.rowdiff", "id,v\n1,a\n2,b\n")), &["not a fingerprint"]);
}

#[test]
fn jobs_and_sets_of_tables_take_files() {
    let lab = Lab::new();
    lab.file("secret", SECRET);
    fingerprint(
        &lab,
        &format!("{} -k id --secret-file secret --out golden/t.rowdiff", lab.file("new/t.csv", "id,v\n1,a\n")),
    );
    let set =
        lab.run("compare golden new --tables --secret-file secret --checksums --suggest job.json --json").dataset();
    let checksum = blake3::hash(&std::fs::read(lab.path("golden/t.rowdiff")).unwrap()).to_string();
    assert!(set.passed() && set.0["keys"][0] == "id" && set.0["sides"]["source"]["checksums"][0]["blake3"] == checksum);
    assert_eq!(lab.run("run job.json").status, 0);
    lab.file("new/t.csv", "id,v\n1,b\n");
    assert_eq!(lab.run("run job.json").status, 1);
}

/// The fixtures are never made again: every release must read them, and come to the same digests.
#[test]
fn files_of_format_1_match_their_table() {
    let lab = Lab::with_fixtures();
    let table = "fixtures/every-type.parquet";
    for (name, flags) in [("plain", ""), ("secret", &format!("--secret-file {}", lab.file("secret", SECRET)))] {
        let file = format!("fixtures/fingerprints/{name}.rowdiff");
        let result = lab.same(&file, table, flags);
        assert!(result.tally()[0] == 2 && result.0["columns"][0]["unmatched_rows_count"] == 0);
        assert_eq!(fingerprint(&lab, &file), fingerprint(&lab, &format!("{table} {flags}")));
    }
}
