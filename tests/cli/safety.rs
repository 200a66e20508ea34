//! No input, store or earlier file is lost, no stale result stands, and no secret is shown.

use crate::capture::load;
use crate::lab::{Lab, column};

#[test]
#[cfg(unix)]
fn no_output_lands_on_an_input_or_in_a_store_however_it_is_spelled() {
    let lab = Lab::new();
    let (a, _) = (lab.file("a.csv", "id,v\n1,a\n"), lab.file("b.csv", "id,v\n1,b\n"));
    lab.shell("mkdir links; ln -s ../a.csv links/p.csv; ln a.csv hard.csv; ln -s links alias; ln -s loop/loop loop");
    load(&lab, &a, 1, "");
    let (part, before) = (lab.files("store/snapshot").into_keys().next().unwrap(), lab.files("store"));
    for (command, words) in [
        ("compare a.csv b.csv -k id --patch nowhere/../a.csv", "one of the inputs"),
        ("compare a.csv b.csv --html hard.csv", "one of the inputs"),
        ("compare links b.csv -k id --patch a.csv", "one of the inputs"),
        ("compare links b.csv -k id --patch alias/new.csv", "folder that is one of the inputs"),
        ("compare links b.csv --out links/reports", "folder that is one of the inputs"),
        ("compare a.csv b.csv --html loop", "loop"),
        ("fingerprint links --out gone/../links/t.rowdiff", "folder that is one of the inputs"),
        ("capture links/history links -k id", "folder that is one of the inputs"),
        (&format!("export store --out gone/../store/snapshot/{part}"), "inside a store"),
        (&format!("compare a.csv b.csv -k id --patch store/snapshot/{part}"), "inside a store"),
        ("compare a.csv b.csv --out s3://lake/reports", "URL"),
        ("compare a.csv b.csv --junit s3:/lake/j.xml", "URL"),
        ("capture s3://lake/history a.csv -k id", "URL"),
    ] {
        lab.refused(command, &[words]);
    }
    assert!(lab.read(&a) == "id,v\n1,a\n" && lab.files("store") == before && !lab.path("s3:").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_on_standard_input_is_known_as_that_file() {
    let lab = Lab::new();
    let (a, b) = (lab.csv("id,v\n1,a\n"), lab.csv("id,v\n1,b\n"));
    for output in ["--patch", "--changed-rows", "--html"] {
        lab.shell(&format!("rowdiff compare {a} - -k id {output} {b} <{b}")).assert_refused(&["one of the inputs"]);
    }
    assert_eq!(lab.read(&b), "id,v\n1,b\n");
    let exceptions = |script: String| lab.shell(&script).dataset().exceptions();
    assert_eq!(exceptions(format!("rowdiff compare {a} - -k id --json <{a}")), "same_table=?");
    assert_eq!(exceptions(format!("cat {a} | rowdiff compare {a} - -k id --json")), "");
}

#[test]
fn a_report_folder_with_a_strangers_file_is_refused() {
    let (lab, notes) = (Lab::new(), "out/unmatched_rows/t/notes.txt");
    lab.file(notes, "mine");
    lab.refused(&format!("compare {} {} --out out", lab.texts(["a"]), lab.texts(["a"])), &["notes.txt"]);
    assert_eq!(lab.read(notes), "mine");
}

#[test]
#[cfg(target_os = "linux")]
fn what_is_replaced_keeps_its_permissions() {
    let lab = Lab::new();
    let (a, b) = (lab.texts(["a"]), lab.texts(["b"]));
    let write = |day: u32, table: &str| {
        load(&lab, table, day, "");
        lab.compare(&a, &b, "-k id --out out --html p.html");
    };
    let files = "store/*.json store/snapshot/* p.html out/row_lvl_test_report out/row_lvl_test_report/*";
    write(1, &a);
    lab.shell(&format!("chmod go= {files}"));
    write(2, &b);
    assert_eq!(lab.shell(&format!("stat -c %a {files} | sort -u")).stdout, "600\n700\n");
}

#[test]
fn an_error_takes_back_the_earlier_result() {
    let lab = Lab::new();
    let (good, bad) = (lab.texts(["a"]), lab.texts(["a,oops"]));
    let outputs = "--junit j.xml --markdown s.md --html p.html --patch p.csv --changed-rows c.csv";
    lab.file("job.json", "{");
    for (command, removes_rows) in [
        (format!("compare {good} {bad} -k id"), true),
        (format!("compare {good} {good} --type v=nope"), true),
        ("run job.json".into(), true),
        (format!("compare {good} {good} --no-such-flag"), false),
    ] {
        lab.same(&good, &good, &format!("-k id {outputs}"));
        assert_eq!(lab.run(&format!("{command} {outputs}")).status, 2);
        assert!(
            ["s.md", "p.html"]
                .map(|name| lab.read(name))
                .iter()
                .all(|text| text.contains("ERROR") && !text.contains("PASSED"))
        );
        assert!(lab.read("j.xml").contains("<error"), "{command}");
        assert_eq!(["p.csv", "c.csv"].map(|name| lab.path(name).exists()), [!removes_rows; 2], "{command}");
    }
    // The target is missing here, and has taken an output's place.
    assert_eq!(lab.run(&format!("compare {good} --html {bad}")).status, 2);
    assert_eq!(lab.read(&bad), "id,v\n1,a,oops\n");
}

#[test]
fn a_patch_has_times_as_the_target_holds_them_and_whole_inserts() {
    let lab = Lab::new();
    let source = lab.csv("id,at,note,own\n1,2026-01-01 12:00:00,kept,x\n");
    for (kind, zone, expected) in [
        ("Timestamp(s, \"UTC\")", "UTC", "2026-01-01T17:00:00Z"),
        ("Timestamp(s)", "Asia/Tokyo", "2026-01-02T02:00:00"),
    ] {
        let target =
            lab.parquet(&[("id", column("Int8", "2")), ("at", column(kind, "~")), ("note", column("Utf8", "x"))]);
        let zones = format!("--source-option timeZone=America/New_York --target-option timeZone={zone}");
        lab.compare(&source, &target, &format!("-k id --drop note,own {zones} --patch p.csv --out out --name t"));
        assert_eq!(lab.read("p.csv"), format!("row_opern,id,at,note\nI,1,{expected},kept\nD,2,,\n"));
        assert_eq!(lab.table("out/only_in_source/t")[0], "id|at");
    }
}

#[test]
fn a_patch_for_copy_has_its_spelling_of_bytes_and_arrays() {
    let lab = Lab::new();
    let lists = arrow::array::new_null_array(&"List(Utf8)".parse().unwrap(), 1);
    let target = lab.parquet(&[("id", column("Int8", "1")), ("raw", column("Binary", "a")), ("tags", lists)]);
    let source = lab.csv("id,raw,tags\n1,0xbeef,\"[\"\"a\\\\\"\",null]\"\n");
    lab.compare(&source, &target, "-k id --patch p.csv --out-option dialect=postgres-csv");
    assert_eq!(lab.read("p.csv").lines().nth(1), Some(r#"U,1,\xbeef,"{""a\\"",NULL}""#));
    lab.refused(&format!("compare {source} {target} -k id --out-option dialect=postgres-csv"), &["--patch"]);
}

#[test]
fn cells_that_differ_never_look_alike() {
    let lab = Lab::new();
    let [source, target] = ["~|=x|a", "|'=x|a "].map(|cells| lab.values(column("Utf8", cells)));
    lab.compare(&source, &target, "-k id --changed-rows c.csv");
    assert!(lab.read("c.csv").contains("'=x,''=x"));
    if cfg!(feature = "excel") {
        lab.compare(&source, &target, "-k id --changed-rows c.xlsx");
        let shown = lab.csv("id,v_src,v_target\n1,NULL,''\n2,=x,'=x\n3,'a','a '\n");
        lab.same("c.xlsx", &shown, "-k id --drop diff,changed_columns");
    }
    let long = "y".repeat(90);
    for start in ["1,1,1,1,1,1,".into(), format!("1,1,1,1,1,{long},"), format!("1,1,1,1,1,1,{long}")] {
        let [source, target] =
            ["elm", "oak"].map(|last| lab.csv(format!("a,b,c,d,e,f,g\n{start}{last}\n{start}{last}\n")));
        let summary = lab.run(&format!("compare {source} {target}")).stdout;
        assert!(summary.contains("elm") && summary.contains("oak"), "{summary}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_change_to_a_store_is_no_error_if_it_cannot_be_told() {
    let lab = Lab::new();
    load(&lab, &lab.texts(["a", "b"]), 1, "");
    let second = format!("capture store {} --date 2026-01-02", lab.texts(["c", "b"]));
    for (command, status) in
        [(&*second, 0), ("undo store --dry-run", 2), ("undo store", 0), ("forget store --row id=2", 0)]
    {
        assert_eq!(lab.shell(&format!("rowdiff {command} > /dev/full")).status, status, "{command}");
    }
    assert_eq!(lab.table("store/snapshot")[1..], ["1|a|I|2026-01-01"]);
}

#[test]
fn forget_erases_one_key() {
    let lab = Lab::new();
    let keys = [r#""1E5""#, "100000", r#""A7""#, r#""""#, "null"].map(|key| format!("{{\"id\":{key}}}\n"));
    load(&lab, &lab.file("t.jsonl", keys.concat()), 1, "");
    for row in ["id=1E5", "id="] {
        lab.refused(&format!("forget store --row {row}"), &["2 keys"]);
    }
    for (row, left) in [(r#"'id="1E5"'"#, 4), ("id=1E5", 3), (r#"'id=""'"#, 2), ("id=", 1)] {
        assert_eq!(
            (lab.run(&format!("forget store --row {row}")).status, lab.table("store/snapshot").len() - 1),
            (0, left)
        );
    }
}

#[test]
fn a_second_whole_load_of_today_needs_its_date() {
    let lab = Lab::new();
    let (a, b) = (lab.texts(["a"]), lab.texts(["b"]));
    let today = lab.run(&format!("capture store {a} -k id --json")).json()["date"].as_str().unwrap().to_string();
    lab.refused(&format!("capture store {b}"), &["--date", &today]);
    for flags in [a.clone(), format!("{b} --partial"), format!("{a} --date {today}")] {
        assert_eq!(lab.run(&format!("capture store {flags}")).status, 0, "{flags}");
    }
}

#[test]
fn a_store_remembers_how_to_read() {
    let lab = Lab::new();
    let export = lab.texts(["2026-01-01 12:00:00", "NA"]);
    load(&lab, &export, 1, "--type v=timestamp --option timeZone=America/New_York --option nullValue=NA");
    assert_eq!(load(&lab, &export, 2, ""), [0, 0, 0, 2]);
    assert_eq!(load(&lab, &lab.values(column("Timestamp(s)", "2026-01-01T12:00:00|~")), 3, ""), [0, 0, 0, 2]);
    assert_eq!(load(&lab, &export, 4, "--option timeZone=UTC"), [0, 1, 0, 1]);
    assert_eq!(lab.run("undo store").status, 0);
    assert_eq!(load(&lab, &export, 4, ""), [0, 0, 0, 2]);
    lab.refused(&format!("capture store {export} --date 2026-01-05 --reset-rules"), &["'NA'"]);
}

#[test]
fn renames_add_up_and_widening_changes_no_row() {
    let lab = Lab::new();
    let table = |a: &str, b: &str, kind: &str, cells: &str| {
        lab.parquet(&[("id", column("Int8", "1|2")), (a, column("Utf8", "x|y")), (b, column(kind, cells))])
    };
    load(&lab, &table("a", "b", "Float32", "0.1|0.5"), 1, "");
    assert_eq!(load(&lab, &table("a2", "b", "Float64", "0.1|0.500000001"), 2, "--rename a=a2"), [0, 1, 0, 1]);
    assert_eq!(load(&lab, &table("a2", "b2", "Float64", "0.1|0.500000001"), 3, "--rename b=b2"), [0, 0, 0, 2]);
    assert_eq!(load(&lab, &table("a3", "b2", "Float64", "0.100000001|0.5"), 4, "--rename a2=a3"), [0, 2, 0, 0]);
}

#[test]
fn no_masked_value_and_no_password_is_shown() {
    let lab = Lab::new();
    for (side, x) in [("s", "a"), ("t", "a ")] {
        lab.file(&format!("{side}/ssn=078-05-1120/p.csv"), format!("id,ssn,x\n1,078-05-1120,{x}\n"));
    }
    let flags = "-k id --mask ssn --where \"ssn = '078-05-1120'\" --suggest j.json --html p.html --json";
    let done = lab.run(&format!("compare s/ssn=078-05-1120 t/ssn=078-05-1120 {flags}"));
    assert_eq!(done.status, 1);
    assert!(
        [done.stdout, done.stderr, lab.read("j.json"), lab.read("p.html")].iter().all(|text| !text.contains("078-05"))
    );
    assert_eq!(lab.run("run j.json").status, 2);
    for login in
        ["jdbc:oracle:thin:ann/hunter2@127.0.0.1:1:db", "ann/hunter2@db", "'host=127.0.0.1 password = hunter2'"]
    {
        for others in ["s", "s t"] {
            let done = lab.run(&format!("compare {others} {login}"));
            assert!(done.status == 2 && !done.stderr.contains("hunter2"), "{done:?}");
        }
    }
}
