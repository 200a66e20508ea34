use crate::lab::{Lab, column};

#[test]
fn the_tables_have_spark_data_tests_columns() {
    let lab = Lab::new();
    let table =
        |id, a, b| lab.parquet(&[("id", column("Int32", id)), ("a", column("Utf8", a)), ("b", column("Float64", b))]);
    let (source, target) = (table("1|3|3|3|7", "p|~|~|x|r", "1|3|3|3|7.1"), table("3|3|7|9", "~|~|s|t", "3|3|7|9"));
    lab.compare(&source, &target, "-k id --tolerance 0.1 --out out --name t");
    let expected: [(&str, &[&str]); 6] = [
        (
            "overall_test_report",
            &[
                "dataset_name|count|matched_count|duplicate_count|missing_rows|test_status",
                "t|{source: 5, target: 4}|0|{source: 1, target: 1}|{source: 1, target: 1}|FAILED",
            ],
        ),
        ("col_lvl_test_report", &["dataset_name|column_name|unmatched_rows_count", "t|a|1", "t|b|0"]),
        (
            "row_lvl_test_report",
            &[
                "dataset_name|id|duplicate_count|missing_row_status|all_rows_matched",
                "t|1|0|MISSING_AT_TARGET|false",
                "t|3|5|PRESENT_IN_BOTH|false",
                "t|7|0|PRESENT_IN_BOTH|false",
                "t|9|0|MISSING_AT_SOURCE|false",
            ],
        ),
        ("unmatched_rows/t/a", &["dataset_name|id|a_src|a_target", "t|7|r|s"]),
        ("only_in_source/t", &["id|a|b", "1|p|1.0", "3|x|3.0"]),
        ("only_in_target/t", &["id|a|b", "9|t|9.0"]),
    ];
    for (folder, lines) in expected {
        assert_eq!(lab.table(&format!("out/{folder}")), lines);
        assert!(lab.path(&format!("out/{folder}/_SUCCESS")).exists());
    }
    assert!(!lab.path("out/unmatched_rows/t/b").exists());
}

#[test]
fn rows_of_every_type_read_back_from_every_format() {
    let lab = Lab::with_fixtures();
    let (source, none) = ("fixtures/every-type.parquet", lab.csv("id\n"));
    for (format, option) in [("parquet", "zstd"), ("csv", "gzip"), ("json", "none")] {
        lab.compare(
            source,
            &none,
            &format!("-k id --out {format} --name t --out-format {format} --out-option compression={option}"),
        );
        lab.same(source, &format!("{format}/only_in_source/t"), "-k id");
    }
}

#[test]
fn nothing_is_written_unless_asked_for() {
    let lab = Lab::new();
    let (source, target) = (lab.texts(["a"]), lab.texts(["b"]));
    assert_eq!(lab.compare(&source, &target, "-k id").0["dataset_name"], "in0");
    assert_eq!(lab.files("").len(), 2);
}

#[test]
fn a_rerun_leaves_nothing_stale_and_touches_nothing_else() {
    let lab = Lab::new();
    let (a, b, mine) = (lab.texts(["a", "x"]), lab.texts(["b", "x"]), lab.file("out/notes.txt", "keep"));
    lab.compare(&a, &b, "-k id --out out --name t --only-differences");
    assert_eq!(lab.table("out/row_lvl_test_report")[1..], ["t|1|0|PRESENT_IN_BOTH|false"]);
    let before = lab.files("out");
    lab.refused(&format!("compare {a} {} -k id --out out", lab.csv("id,v\n1\n")), &["line 2"]);
    lab.refused(&format!("compare {a} out/unmatched_rows/t/v -k id --out out"), &["would be replaced"]);
    assert!(lab.files("out") == before);
    lab.same(&a, &a, "-k id --out out");
    assert!(!lab.path("out/unmatched_rows").exists() && lab.read(&mine) == "keep");
}

#[test]
fn no_output_file_replaces_an_input() {
    let lab = Lab::new();
    let (a, part) = (lab.texts(["a"]), lab.file("parts/0.csv", "id,v\n1,b\n"));
    for flags in [format!("--html {a}"), format!("--suggest {part}"), "--html x --suggest ./x".into()] {
        lab.refused(&format!("compare {a} parts -k id {flags}"), &[]);
    }
    assert_eq!([lab.read(&a), lab.read(&part)], ["id,v\n1,a\n", "id,v\n1,b\n"]);
}

#[test]
fn users_names_and_text_stay_text() {
    let lab = Lab::new();
    let table = |cells: [&str; 3]| {
        lab.csv(format!("dataset_name,../../../x\n1,{}\n2,{}\n3,{}\n", cells[0], cells[1], cells[2]))
    };
    let (source, target) = (table(["=1+1", "-5", "\u{1b}[2J"]), table(["\"a,\"\"b\"\"\"", "-x", ""]));
    let done = lab.run(&format!("compare {source} {target} -k dataset_name --out out --name _t --out-format csv"));
    assert!(done.status == 1 && !done.stdout.contains('\u{1b}') && done.stdout.contains("\\u{1b}[2J"));
    let text = lab.read("out/unmatched_rows/%5Ft/%2E.%2F..%2F..%2Fx/part-00000.csv");
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort();
    let header = "dataset_name,dataset_name_1,../../../x_src,../../../x_target";
    assert_eq!(lines, ["_t,1,'=1+1,\"a,\"\"b\"\"\"", "_t,2,-5,'-x", "_t,3,\u{1b}[2J,", header]);
    assert!(lab.read("out/overall_test_report/part-00000.csv").starts_with("dataset_name,count_source,count_target,"));
    lab.compare(&source, &target, "-k dataset_name --out out --out-format csv --out-option escapeFormulas=false");
    assert!(lab.files("out").values().any(|bytes| String::from_utf8_lossy(bytes).contains(",=1+1,")));
}

#[test]
fn masked_values_appear_nowhere() {
    use sha2::Digest;
    let lab = Lab::new();
    let table = |name: &str, word: &str, keys: std::ops::Range<u32>| {
        lab.csv(format!(
            "id,v,{name}\n{}",
            keys.map(|key| format!("secret{key},secret-{word},secret\n")).collect::<String>()
        ))
    };
    let (source, target) = (table("old", "one", 0..20), table("new", "two", 9..30));
    let command =
        format!("compare {source} {target} -k id --mask id,v,old --out out --out-format csv --html out/r.html");
    let shown = format!("{:?}", [lab.run(&command), lab.run(&format!("{command} --json"))]);
    let written = String::from_utf8(lab.files("out").into_values().flatten().collect()).unwrap();
    let hash: String = sha2::Sha256::digest("peppersecret-one").iter().map(|byte| format!("{byte:02x}")).collect();
    assert!(!shown.contains("secret") && !written.contains("secret") && written.contains(&hash));

    lab.file("parts/v=secret/0.csv", "id\n\"");
    for other in ["parts", &lab.csv("secret1,secret\n")] {
        let done = lab.run(&format!("compare {source} {other} -k id --mask v"));
        assert!(done.status == 2 && !done.stderr.contains("secret"), "{done:?}");
    }
}

#[test]
fn keys_are_reported_as_they_were_read() {
    let lab = Lab::new();
    let table = lab.parquet(&[("k", column("Utf8", "|a")), ("v", column("Int32", "1|2"))]);
    lab.same(&table, &table, "-k k --empty-is-null --out out --name t");
    assert!(lab.table("out/row_lvl_test_report").contains(&"t||0|PRESENT_IN_BOTH|true".into()));
}
