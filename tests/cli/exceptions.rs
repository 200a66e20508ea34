//! What keeps PASSED from meaning that everything was compared: it is on the verdict's line, or it is an error.

use serde_json::json;

use crate::lab::{Lab, batch, column, parquet_bytes};

#[test]
fn every_summary_names_what_was_forgiven() {
    let lab = Lab::new();
    let [source, target] = ["1|2|3", "1|2.01|3.01"].map(|cells| lab.values(column("Float64", cells)));
    assert_eq!(lab.same(&source, &target, "-k id --tolerance 0.1").exceptions(), "forgiven=2");
    let done = lab.run(&format!(
        "compare {source} {target} -k id --tolerance 0.1 --name t --markdown s.md --html p.html --junit j.xml"
    ));
    assert_eq!(done.stdout.lines().next(), Some("PASSED  t: 3 keys matched; 2 cells forgiven"));
    for output in ["s.md", "p.html", "j.xml"].map(|name| lab.read(name)) {
        assert!(output.contains("2 cells forgiven") && !output.contains("no difference"), "{output}");
    }
    assert_eq!(lab.same(&source, &lab.texts(["1", "2", "3"]), "-k id --tolerance 0.1").exceptions(), "");
}

#[test]
fn each_way_of_falling_short_has_its_kind() {
    let lab = Lab::new();
    let (plain, typed) = (lab.texts(["a"]), |kind, cell| lab.values(column(kind, cell)));
    let dump = |cell: &str| lab.csv(format!("id\tv\n1\t{cell}\n"));
    let (mysql, new_york) = ("--target-option dialect=mysql-batch", "--target-option timeZone=America/New_York");
    for (source, target, flags, expected) in [
        (plain.clone(), format!("./{plain}"), "", "same_table=?"),
        (plain.clone(), lab.texts(["b"]), "--drop v", "left_out=1"),
        (plain.clone(), lab.texts(["a", "b"]), "--target-where id=1", "left_out=?"),
        (plain.clone(), lab.texts(["a "]), "--trim=v", "forgiven=?"),
        (plain.clone(), lab.texts([" a"]), "--target-option ignoreLeadingWhiteSpace=true", "forgiven=?"),
        (plain.clone(), lab.csv("Closing balance 1200\nid,v\n1,a\n"), "", "skipped_lines=1"),
        (typed("Utf8", "~"), dump("NULL"), mysql, "ambiguous=1"),
        (typed("Int8", "~"), dump("NULL"), mysql, ""),
        (typed("Float32", "1.5"), dump("1.5"), mysql, "ambiguous=1"),
        (typed("Binary", "dead"), lab.texts(["dead"]), "", "ambiguous=1"),
        (typed("Float32", "123456792"), lab.texts(["123456790"]), "", "ambiguous=1"),
        (typed("Float32", "123456792"), lab.file("#.jsonl", r#"{"id":1,"v":123456790}"#), "", "ambiguous=1"),
        (typed("Float32", "123456792"), lab.texts(["123456792"]), "", ""),
        (typed("Utf8", "2026-01-01 14:00"), typed("Utf8", "2026-01-01 14:00"), new_york, "ambiguous=1"),
        (lab.texts(["1.1"]), lab.texts(["1.10"]), "--option inferSchema=true", "forgiven=?"),
        (
            plain.clone(),
            lab.csv("0,z\n1,a\n"),
            "--target-option columns=id,v --target-option header=true",
            "skipped_lines=1",
        ),
        (typed("Binary", "alive"), lab.texts(["alive"]), "", ""),
        (
            typed("Timestamp(s, \"UTC\")", "2026-11-01T06:30:00Z"),
            lab.texts(["2026-11-01 01:30"]),
            new_york,
            "ambiguous=1",
        ),
        (typed("Timestamp(s, \"UTC\")", "2026-11-01T07:30:00Z"), lab.texts(["2026-11-01 02:30"]), new_york, ""),
        (
            lab.texts(["2026-01-01 14:00", "2026-01-01"]),
            lab.texts(["2026-01-01 14:00", "2026-01-01"]),
            new_york,
            "ambiguous=1",
        ),
    ] {
        assert_eq!(
            lab.same(&source, &target, &format!("-k id {flags}")).exceptions(),
            expected,
            "{source} {target} {flags}"
        );
    }
}

#[test]
fn a_run_must_compare_some_row() {
    let lab = Lab::new();
    for name in ["old/a.csv", "new/a.csv"] {
        lab.file(name, "ERROR: permission denied\n");
    }
    let done = lab.run("compare old/a.csv new/a.csv");
    assert!(done.status == 1 && done.stdout.contains("--min-rows 0"), "{done:?}");
    assert_eq!(lab.run("compare old new --tables").status, 1);
    assert!(lab.compare("old/a.csv", "new/a.csv", "--min-rows 0").passed());
    for name in ["old/b.csv", "new/b.csv"] {
        lab.file(name, "id\n1\n");
    }
    let done = lab.run("compare old new --tables");
    assert!(done.status == 0 && done.stdout.lines().next().unwrap().ends_with("; 1 table empty"), "{done:?}");
    lab.refused("fingerprint old/b.csv --where id=2", &["leaves no row"]);
}

#[test]
fn a_row_is_not_taken_for_a_title_or_a_header() {
    let lab = Lab::new();
    for (source, target, flags, option) in [
        ("id\nz\n", "777\nid\nz\n", "-k id", "skipRows=1"),
        ("id,v\n1,a\n", "7,b,c\nid,v\n1,a\n", "-k id", "skipRows=1"),
        ("64|93\n7|7\n", "93|64\n7|7\n", "", "header"),
        ("1,Quay\n2,a\n", "1,QUAY\n2,a\n", "", "header"),
        ("03/04/2026,a\n", "03/04/2026,a\n", "", "header"),
    ] {
        lab.refused(&format!("compare {} {} {flags}", lab.csv(source), lab.csv(target)), &[option]);
    }
    let years = lab.csv("land,2019,2020\nFI,1,2\n");
    lab.same(&years, &lab.csv(lab.read(&years)), "");
    lab.same(&years, &lab.csv("2020,land,2019\n2,FI,1\n"), "--option header=true");
    lab.same(&years, &lab.csv("2020,land,2019\n2,FI,1\n"), "-k land");
    lab.refused(&format!("fingerprint {years}"), &["header"]);
    let [tokens, others] = ["aB3xK\nq9ZpL\n", "Ab3Xk\nq9ZpL\n"].map(|text| lab.csv(text));
    assert_eq!(lab.same(&tokens, &others, "").exceptions(), "ambiguous=1");
    assert_eq!(lab.same(&tokens, &others, "--option header=true").exceptions(), "");
}

#[test]
fn an_unquoted_empty_field_anywhere_makes_the_quoted_ones_text() {
    let lab = Lab::new();
    let rows = |first: &str, quote: &str| {
        let rest = (2..9000).map(|id| format!("{quote}{id}{quote},{quote}word{quote}\n")).collect::<String>();
        format!("{quote}id{quote},{quote}v{quote}\n{quote}1{quote},{first}\n{rest}{quote}0{quote},\n")
    };
    let (quoted, plain) = (rows("\"\"", "\""), lab.csv(rows("", "")));
    assert_eq!(lab.compare(&lab.csv(&quoted), &plain, "-k id").unmatched(), "v=1");
    assert_eq!(lab.pipe(&format!("compare - {plain} -k id --json"), quoted.as_bytes()).dataset().unmatched(), "v=1");
}

#[test]
fn a_hidden_file_is_read_or_left_out_only_as_an_option_asks() {
    let lab = Lab::new();
    let (one, both) = (lab.csv("id\n1\n"), lab.csv("id\n1\n2\n"));
    for (name, text) in [("0.csv", "id\n1\n"), ("_SUCCESS", ""), (".0.csv.crc", "x"), ("._0.csv", "x")] {
        lab.file(&format!("t/{name}"), text);
    }
    assert_eq!(lab.same(&one, "t", "").exceptions(), "");
    lab.file("t/_late.csv", "id\n2\n");
    for path in ["t", "'t/*.csv'"] {
        lab.refused(&format!("compare {one} {path}"), &["_late.csv", "pathGlobFilter"]);
        assert_eq!(lab.same(&both, path, "--target-option 'pathGlobFilter=*'").exceptions(), "");
        assert_eq!(lab.same(&one, path, "--target-option 'pathGlobFilter=[!_.]*'").exceptions(), "left_out=1");
    }
    for name in ["u/0.csv", "u/_temporary/0/1.csv", "v/0.csv", "v/.old/1.csv"] {
        lab.file(name, "id\n1\n");
    }
    assert_eq!(lab.same(&one, "u", "").exceptions(), "left_out=1");
    for name in ["w/000000_0", "w/_000001_0", "x/t.csv", "y/t.csv", "y/_metadata/0.csv"] {
        lab.file(name, "id\n1\n");
    }
    assert_eq!(lab.same(&one, "w", "").exceptions(), "left_out=1");
    assert_eq!(lab.run("compare x y --tables").status, 1);
    lab.refused(&format!("compare {one} v"), &[".old", "recursiveFileLookup"]);
    assert_eq!(lab.same(&one, "v", "--target-option recursiveFileLookup=false").exceptions(), "left_out=1");
}

#[test]
fn a_folder_is_a_column_and_must_agree_with_its_files() {
    let lab = Lab::new();
    let table = parquet_bytes(&batch(&[("id", column("Int8", "1")), ("v", column("Int8", "3"))]), None);
    for name in ["good/v=03/0.parquet", "bad/v=04/0.parquet"] {
        lab.file(name, &table);
    }
    lab.same(&lab.texts(["3"]), "good", "-k id");
    lab.refused("compare good bad -k id", &["bad/v=04/0.parquet", "--drop"]);
    lab.same("good", "bad", "-k id --drop v");
    lab.file("deep/v=03/part/0.csv", "id\n1\n");
    lab.same("good", "deep", "-k id --option recursiveFileLookup=true");
}

#[test]
fn what_cannot_apply_is_refused() {
    let lab = Lab::new();
    let (text, typed) =
        (lab.csv("id,ssn\n1,2\n"), lab.parquet(&[("id", column("Int8", "1")), ("ssn", column("Int8", "2"))]));
    lab.same(&text, &typed, "-k id --option nullValue=NA --drop loaded_at");
    for (flags, name) in
        [("--target-option nullValue=NA", "nullValue"), ("--option sheet=A", "sheet"), ("--drop sssn", "'ssn'")]
    {
        lab.refused(&format!("compare {text} {typed} -k id {flags}"), &[name]);
    }
    lab.refused(&format!("compare {typed} {typed} -k id --option skipRows=1"), &["skipRows", "either side"]);
    lab.file("mixed/typed.parquet", std::fs::read(lab.path(&typed)).unwrap());
    lab.file("mixed/text.csv", "id;ssn\n1;2\n");
    assert_eq!(lab.run("compare mixed mixed --tables -k id --option sep=;").status, 0);
    lab.refused(&format!("capture store {text} -k id --drop sssn"), &["'ssn'"]);
    lab.file("new/t.csv", "id,code\n1,x\n1,y\n");
    assert_eq!(lab.run("fingerprint new/t.csv -k code --out old/t.rowdiff").status, 0);
    lab.refused("compare old new --tables -k id", &["key 'code'"]);
    lab.refused("compare new new --tables --drop cod", &["'code'"]);
    lab.refused("compare old/t.rowdiff new/t.csv --option timeZone=Asia/Tokyo", &["other side alone"]);
}

#[test]
fn a_string_is_a_number_only_as_a_cast_spells_it() {
    let lab = Lab::new();
    for (string, kind, value) in [
        ("+1415", "Int64", "1415"),
        ("12E3", "Int64", "12000"),
        ("45-", "Int8", "-45"),
        ("1.10", "Float64", "1.1"),
        ("NO", "Boolean", "false"),
    ] {
        let (strings, values) = (lab.values(column("Utf8", string)), lab.values(column(kind, value)));
        assert_eq!(
            lab.compare(&strings, &values, "-k id").0["columns"][0]["causes"][0]["kind"],
            "spelling",
            "{string}"
        );
        assert_eq!(lab.compare(&strings, &values, "-k v").tally()[0], 0);
        lab.same(
            &strings,
            &values,
            &format!("-k id --type v={}", if kind == "Boolean" { "boolean" } else { "number" }),
        );
        lab.same(&lab.texts([string]), &values, "-k id");
        assert_eq!(lab.run(&format!("capture {string} {values} -k id --date 2026-01-01")).status, 0);
        let later = lab.parquet(&[("id", column("Int64", "2")), ("v", column("Utf8", string))]);
        lab.refused(&format!("capture {string} {later} --date 2026-01-02 --partial"), &["cast", "--type"]);
    }
}

#[test]
fn a_fingerprint_brings_the_exceptions_of_its_making() {
    let lab = Lab::new();
    let table = lab.csv("Title\nid,v,w\n1,a,b\n");
    for name in ["a", "b"] {
        assert_eq!(lab.run(&format!("fingerprint {table} -k id --drop w --trim=v --out {name}.rowdiff")).status, 0);
    }
    assert_eq!(
        lab.same("a.rowdiff", "b.rowdiff", "").exceptions(),
        "forgiven=? forgiven=? skipped_lines=1 skipped_lines=1 left_out=1 left_out=1"
    );
    assert_eq!(lab.run("fingerprint a.rowdiff --json").json()["exceptions"].as_array().unwrap().len(), 3);
}

#[test]
fn a_suggested_job_forgives_no_fault() {
    let lab = Lab::new();
    let times = |shift: usize| {
        lab.texts((0..40).map(|row| format!("2026-01-01 {:02}:{row:02}:00", 3 + shift * usize::from(row % 4 == 0))))
    };
    let found = lab.compare(&times(0), &times(5), "-k id --suggest job.json");
    assert_eq!(
        (&found.0["columns"][0]["causes"][0]["kind"], &found.0["suggested_flags"]),
        (&json!("time_shift"), &json!([]))
    );
    assert_eq!(lab.run("run job.json").status, 1);

    for name in ["old/a.csv", "new/a.csv"] {
        lab.file(name, "id\n1\n");
    }
    lab.run("compare old new --tables -k id --suggest all.json");
    assert_eq!(lab.run("run all.json --json").json()["datasets"].as_array().unwrap().len(), 1);
    lab.file("old/added.csv", "id\n1\n");
    assert_eq!(lab.run("run all.json --json").json()["tables_only_in"]["source"], json!(["old.added"]));
    lab.file("new/added.csv", "id\n1\n");
    assert_eq!(lab.run("run all.json").status, 0);
}

#[test]
fn a_fingerprint_passes_nothing_that_its_table_would_not() {
    let lab = Lab::new();
    let against = |table: &str, options: &str, other: &str| {
        assert_eq!(lab.run(&format!("fingerprint {table} -k id --out t.rowdiff {options}")).status, 0);
        lab.compare("t.rowdiff", other, "")
    };
    for cells in [["1", "\"1\""], ["true", "\"true\""], ["[1]", "\"[1]\""]] {
        let [value, string] = cells.map(|cell| lab.file("#.jsonl", format!("{{\"id\":1,\"v\":{cell}}}")));
        assert!(!against(&value, "", &string).passed() && !against(&string, "", &value).passed(), "{cells:?}");
        assert!(against(&value, "", &value).passed());
    }
    let (text, zone) = (lab.texts(["2026-11-01 01:30"]), "--option timeZone=America/New_York");
    assert_eq!(against(&text, zone, &text).exceptions(), "ambiguous=?");
    let local = lab.values(column("Timestamp(s)", "2026-11-01T01:30:00"));
    let instant = lab.values(column("Timestamp(s, \"UTC\")", "2026-11-01T05:30:00Z"));
    assert_eq!(against(&local, zone, &instant).exceptions(), "ambiguous=1");
}
