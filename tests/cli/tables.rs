//! `--tables`: two folders of tables.

use serde_json::{Value, json};

use crate::lab::{Done, Lab, batch, column, parquet_bytes};

/// Each dataset as its name, its verdict and its key.
fn outcomes(done: &Done) -> Vec<String> {
    let line = |dataset: &Value| {
        let keys: Vec<_> = dataset["keys"].as_array().unwrap().iter().map(|key| key.as_str().unwrap()).collect();
        let [name, status] = ["dataset_name", "test_status"].map(|field| dataset[field].as_str().unwrap());
        format!("{name} {status} {}", keys.join(",")).trim().to_string()
    };
    done.json()["datasets"].as_array().unwrap().iter().map(line).collect()
}

/// Writes each table to both sides.
fn lab_with(tables: &[(&str, &str)]) -> Lab {
    let lab = Lab::new();
    for (side, (name, text)) in ["old", "new"].iter().flat_map(|side| tables.iter().map(move |table| (side, table))) {
        lab.file(&format!("{side}/{name}"), text);
    }
    lab
}

#[test]
fn tables_pair_by_name_and_take_the_key_that_fits() {
    // Windows allows no colon in a file's name.
    let odd = if cfg!(windows) { "a-b" } else { "a:b" };
    let lab = lab_with(&[("plain.csv", "x\n1\n"), ("_audit.csv", "id\n1\n"), (&format!("{odd}.csv"), "id,c:d\n1,2\n")]);
    let orders = batch(&[("id", column("Int64", "1|2")), ("v", column("Utf8", "a|b"))]);
    lab.file("old/Orders.snappy.parquet", parquet_bytes(&orders, None));
    lab.file("new/orders.csv", "id,v\n2,b\n1,a\n");
    lab.file("old/lines/day=1/part-0.csv", "id,n\n1,1\n1,2\n");
    lab.file("new/lines.jsonl", "{\"id\":1,\"n\":2,\"day\":1}\n{\"id\":1,\"n\":1,\"day\":1}\n");
    for name in ["old/_SUCCESS", "old/.plain.csv.crc"] {
        lab.file(name, "");
    }
    let done = lab.run(&format!("compare old new --tables -k id -k LINES:id,n -k {odd}:c:d --json"));
    let expected =
        ["Orders PASSED id", "_audit PASSED id", &format!("{odd} PASSED c:d"), "lines PASSED id,n", "plain PASSED"];
    assert_eq!((done.status, outcomes(&done)), (0, expected.map(String::from).into()));
    lab.file("new/.draft.csv", "id\n1\n");
    lab.refused("compare old new --tables", &[".draft.csv", "glob"]);
    assert!(done.stderr.contains("plain: no key"), "{done:?}");
    assert_eq!(outcomes(&lab.run("compare 'old/_*' 'new/_*.csv' --tables --json")), ["_audit PASSED"]);
}

#[test]
fn a_table_that_one_side_lacks_fails_every_output() {
    let lab = lab_with(&[("a.csv", "id\n1\n")]);
    lab.file("old/_lost.csv", "id\n1\n");
    lab.file("new/extra/part-0.csv", "id\n1\n");
    let files = "--html p.html --markdown s.md --junit j.xml --out out --suggest job.json";
    let done = lab.run(&format!("compare old new --tables -k id --max-different 100% {files} --json"));
    assert_eq!((done.status, outcomes(&done)), (1, vec!["a PASSED id".into()]));
    assert_eq!(done.json()["tables_only_in"], json!({"source": ["_lost"], "target": ["extra"]}));
    for text in [lab.read("p.html"), lab.read("s.md"), lab.run("compare old new --tables").stdout] {
        assert!(text.contains("2 datasets failed") && text.contains("the table is only in the target"), "{text}");
    }
    assert_eq!(lab.read("j.xml").matches("<failure").count(), 2);
    assert_eq!(lab.table("out/overall_test_report")[1], "_lost|~|~|~|~|FAILED");
    assert_eq!(outcomes(&lab.run("run job.json --json")), ["a PASSED id", "_lost ERROR id", "extra ERROR id"]);

    std::fs::create_dir(lab.path("none")).unwrap();
    assert_eq!(lab.run("compare old none --tables --out out").status, 1);
    lab.refused("compare none none --tables", &["neither side has a table"]);
}

#[test]
fn a_broken_table_does_not_stop_the_others() {
    let lab = lab_with(&[("a.parquet", "PAR1"), ("b.csv", "id,v\n1,2\n"), ("c.csv", "id\n1\n"), ("d.csv", "id\n1\n")]);
    lab.file("old/c.jsonl", "{\"id\":1}\n");
    let done = lab.run("compare old new --tables -k id -k d:nope --trim=only_in_a --out out --json");
    assert_eq!(outcomes(&done), ["a ERROR id", "b PASSED id", "c ERROR id", "d ERROR nope"]);
    for words in ["cut short", "one table's name", "no table that can be read has a column 'only_in_a'"] {
        assert!(done.status == 2 && done.stderr.contains(words), "{done:?}");
    }
    lab.refused("compare old new --tables --mask w", &["--mask", "'w'"]);
}

#[test]
fn a_rule_applies_where_its_columns_are() {
    let lab = lab_with(&[("c.csv", "x\n1.0\n")]);
    lab.file("old/a.csv", "id,name,day,mail\n1,Ann ,1,secret\n2,x,2,y\n");
    lab.file("new/a.csv", "id,name,day,email\n1,Ann,1,hidden\n");
    lab.file("old/b.csv", "id,price,week\n1,1.00,1\n2,5,2\n");
    lab.file("new/b.csv", "id,price,week\n1,1.01,1\n");
    let rules = "--trim=name --tolerance 0.01 --rename mail=email --mask mail --where 'day = 1' --where 'week = 1'";
    let done = lab.run(&format!("compare old new --tables -k id {rules} --suggest job.json --json"));
    assert_eq!(outcomes(&done), ["a FAILED id", "b PASSED id", "c PASSED"]);
    assert_eq!(done.json()["datasets"][0]["changed_count"], 1);
    assert!(!done.stdout.contains("secret") && !done.stdout.contains("hidden"));
    assert!(done.stderr.contains("'c': a --where does not apply"));
    assert_eq!(outcomes(&lab.run("run job.json --json")), outcomes(&done));
    // A table that has none of the selected columns must not pass unseen.
    let selected = lab.run("compare old new --tables -k id --select id,day --where 'id = 1' --json");
    assert_eq!(outcomes(&selected), ["a PASSED id", "b FAILED id", "c PASSED"]);

    for flag in ["-k nope", "-k nope:id", "--trim=nope", "--select nope", "--where 'nope = 1'", "--rename id=nope"] {
        lab.refused(&format!("compare old new --tables {flag}"), &["no table has", "nope"]);
    }
}

#[test]
fn a_row_that_holds_the_name_of_the_key_is_not_taken_for_a_header() {
    let lab = lab_with(&[("a.csv", "id\n1\n")]);
    lab.file("old/columns.csv", "name\nfirst\nid\nlast\n");
    lab.file("new/columns.csv", "name\nother\nid\nlast\n");
    assert_eq!(outcomes(&lab.run("compare old new --tables -k id --json")), ["a PASSED id", "columns FAILED"]);
}

#[test]
fn what_is_not_a_folder_of_tables_is_refused() {
    let lab = lab_with(&[("a/day=1/part-0.csv", "id\n1\n"), ("b.csv", "id\n1\n")]);
    lab.refused("compare old/b.csv new --tables", &["source", "a folder of tables"]);
    lab.refused("compare old missing --tables", &["target", "missing"]);
    lab.refused("compare old/a new/a --tables", &["it is one table"]);
    lab.refused("compare old new --tables -k id --patch p.csv", &["{table}"]);
    lab.refused("compare old new --tables --html old/b.csv", &["one of the inputs"]);
}

#[test]
fn a_job_takes_sets_and_suggests_a_job_that_reads_as_it_did() {
    let lab = lab_with(&[("b.csv", "2,y\n")]);
    lab.file("old/a.csv", "1,x \n");
    lab.file("new/a.csv", "1,x\n");
    let dataset = |name: &str, tables: bool, [source, target]: [&str; 2]| {
        let params = json!({"dataset_name": name, "primary_keys": ["_c0"], "tables": tables, "min_rows": 1});
        let side = |path: &str| json!({"path": path, "file_format": (!tables).then_some("csv")});
        json!({"params": params, "source_config": side(source), "target_config": side(target)})
    };
    let datasets = [dataset("shop", true, ["old", "new"]), dataset("one", false, ["old/b.csv", "new/b.csv"])];
    let output = json!({"output_dir": "out", "only_differences": true, "junit": "j.xml"});
    lab.file("job.json", json!({"job_name": "n", "dataset_configs": datasets, "output_config": output}).to_string());
    let first = lab.run("run job.json --suggest next.json --json");
    assert_eq!(outcomes(&first), ["shop.a FAILED _c0", "shop.b PASSED _c0", "one PASSED _c0"]);
    assert_eq!(serde_json::from_str::<Value>(&lab.read("next.json")).unwrap()["output_config"], output);
    assert_eq!(lab.run("run next.json").status, 0);
}

#[test]
fn a_suggested_job_has_the_key_and_the_rules_for_a_table_that_is_yet_to_come() {
    let lab = lab_with(&[("a.csv", "id,v,w\n1,1,x\n")]);
    for side in ["old", "new"] {
        lab.file(&format!("{side}/twice.csv"), "id,v\n1,1\n1,2\n");
        lab.file(&format!("{side}/whole.csv"), "v\n1\n");
        if side == "old" {
            assert_eq!(lab.run("compare old new --tables -k id --tolerance 1 --mask w --suggest job.json").status, 1);
        }
    }
    assert_eq!(outcomes(&lab.run("run job.json --json")), ["a PASSED id", "twice FAILED id", "whole PASSED"]);
}

#[test]
fn the_patch_of_an_earlier_run_is_gone_when_its_table_breaks() {
    let (lab, command) = (lab_with(&[("a.csv", "id\n1\n")]), "compare old new --tables -k id --patch '{table}.csv'");
    assert_eq!(lab.run(command).status, 0);
    lab.file("new/a.csv", "id\n1\n1\n");
    lab.refused(command, &["duplicates"]);
    assert!(!lab.path("a.csv").exists());
}

#[test]
fn a_list_picks_and_pairs_the_tables() {
    let lab = Lab::new();
    for name in ["old/orders", "old/clients", "old/tmp_1", "new/Orders", "new/customers"] {
        lab.file(&format!("{name}.csv"), "id\n1\n");
    }
    let run = |list: &str| lab.run(&format!("compare old new -k id --tables={list}"));
    assert!(run("ord*").stdout.starts_with("PASSED  old: 1 dataset passed; 3 tables left out"));
    assert!(
        run("'!tmp_*,clients=customers' --suggest job.json")
            .stdout
            .starts_with("PASSED  old: 2 datasets passed; 1 table left out")
    );
    assert_eq!((run("clients=customers").status, lab.run("run job.json").status), (1, 0));
    lab.file("old/later.csv", "id\n1\n");
    assert_eq!(lab.run("run job.json").status, 1);
    run("orders,ordres").assert_refused(&["'ordres'", "'orders'"]);
    run("clients=users").assert_refused(&["the target has no table 'users'"]);
    run("'!*'").assert_refused(&["no table"]);
}
