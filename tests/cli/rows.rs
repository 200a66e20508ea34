//! How rows and columns pair.

use serde_json::json;

use crate::lab::{Lab, column};

#[test]
fn parts_of_keys_and_of_rows_do_not_slide() {
    let lab = Lab::new();
    assert_eq!(
        lab.compare(&lab.csv("a,b\nx-,y\n1,23\n"), &lab.csv("a,b\nx,-y\n12,3\n"), "-k a,b").tally(),
        [0, 0, 2, 2]
    );
    let (source, target) = (lab.csv("id,a,b\n1,ab,c\n2,x,\n"), lab.csv("id,a,b\n1,a,bc\n2,,x\n"));
    assert_eq!(lab.compare(&source, &target, "-k id").unmatched(), "a=2 b=2");
}

#[test]
fn keys_pair_by_value_across_types() {
    let lab = Lab::new();
    let keys = |kind: &str, cells: &str| lab.parquet(&[("id", column(kind, cells))]);
    let sides = [
        keys("Int8", "1|~|20"),
        keys("Float32", "20|1|~"),
        keys("Decimal128(30, 3)", "~|1|20"),
        lab.csv("id\n1.0\n\n2e1\n"),
    ];
    for pair in sides.windows(2) {
        assert_eq!(lab.same(&pair[0], &pair[1], "-k id").tally()[0], 3);
    }
    lab.same(&keys("Float32", "0.1"), &keys("Float64", "0.1"), "-k id");
    assert_eq!(lab.compare(&keys("Int8", "7"), &lab.csv("id\n007\n"), "-k id").tally(), [0, 0, 1, 1]);
    assert_eq!(lab.compare(&keys("Int8", "7"), &keys("Int8", "8"), "-k id --tolerance 5").tally(), [0, 0, 1, 1]);
    lab.same(&keys("Utf8", "k |"), &keys("Utf8", "K|~"), "-k id --trim --ignore-case --empty-is-null");
}

#[test]
fn duplicate_keys_are_multisets() {
    let lab = Lab::new();
    let table =
        |cells: &str| lab.csv(format!("id,v\n{}", cells.chars().map(|cell| format!("7,{cell}\n")).collect::<String>()));
    for (source, target, matched, cells) in [
        ("ab", "ba", 1, ""),
        ("aaa", "aa", 0, ""),
        ("ab", "a", 0, ""),
        ("aa", "bb", 0, "v=2"),
        ("abc", "cad", 0, "v=1"),
    ] {
        let (source, target) = (table(source), table(target));
        let dataset = lab.compare(&source, &target, "-k id");
        assert_eq!(
            (dataset.tally(), &*dataset.unmatched(), dataset.passed()),
            ([matched, 1 - matched, 0, 0], cells, false)
        );
        assert_eq!(dataset.0["duplicate_count"]["source"], 1);
        assert_eq!(lab.compare(&source, &target, "-k id --allow-duplicates").passed(), matched == 1);
    }
}

#[test]
fn some_duplicated_keys_are_named_whatever_the_order() {
    let lab = Lab::new();
    let table =
        |keys: &[u32]| lab.csv(format!("id\n{}", keys.iter().map(|key| format!("k{key}\n")).collect::<String>()));
    let mut keys: Vec<u32> = (0..100).chain(50..100).collect();
    let (forwards, target) = (table(&keys), table(&[1, 1]));
    keys.reverse();
    let named = |source: &str, flags: &str| lab.compare(source, &target, flags).0["duplicated_keys"].clone();
    let found = named(&forwards, "-k id");
    assert_eq!(found, named(&table(&keys), "-k id --threads 1"));
    assert_eq!((found["source"].as_array().unwrap().len(), &found["target"]), (5, &json!([["k1"]])));
    assert!(found["source"].as_array().unwrap().iter().all(|key| key[0].as_str().unwrap() >= "k50"), "{found}");
    assert_eq!(named(&forwards, "-k id --mask id")["target"][0][0].as_str().unwrap().len(), 64);
}

#[test]
fn without_a_key_whole_rows_are_counted() {
    let lab = Lab::new();
    let (source, target) = (lab.csv("a,b\n1,x\n1,x\n2,y\n"), lab.csv("a,b\n2,y\n1,x\n3,z\n"));
    assert_eq!(lab.compare(&source, &target, "--out out --name t").tally(), [2, 0, 1, 1]);
    assert_eq!(lab.table("out/only_in_source/t"), ["a|b", "1|x"]);
    assert_eq!(lab.table("out/row_lvl_test_report").len(), 1);
    lab.same(&source, &source, "");
    lab.refused(&format!("compare {source} {}", lab.csv("c\n1\n")), &["no column in common"]);
}

#[test]
fn empty_tables_are_input_but_empty_files_are_not() {
    let lab = Lab::new();
    let empty = lab.csv("id,v\n");
    assert!(lab.compare(&empty, &empty, "-k id --min-rows 0").passed());
    assert_eq!(lab.compare(&lab.texts(["a"]), &empty, "-k id").tally(), [0, 0, 1, 0]);
    for nothing in [&*lab.csv(""), &lab.file("zero.parquet", ""), "none*.csv", &lab.file("folder/_SUCCESS", "")[..6]] {
        lab.refused(&format!("compare {nothing} {nothing} -k id"), &["source", nothing]);
    }
}

#[test]
fn columns_pair_by_name_and_a_lone_one_fails() {
    let lab = Lab::new();
    lab.same(&lab.csv("id,unit.cost,b\n1,3,x\n"), &lab.csv("B,ID, Unit.Cost\nx,1,3\n"), "-k Id");
    lab.same(&lab.csv("id,a,A\n1,2,3\n"), &lab.csv("id,A,a\n1,3,2\n"), "-k id");
    lab.same(&lab.csv("id,\"a,b\",c\n1,2,3\n"), &lab.csv("id,\"a,b\",c\n1,2,4\n"), "-k id --select '\"a,b\"'");
    let (source, target) = (lab.csv("id,a,c\n1,5,0\n"), lab.csv("id,b,c\n1,5,0\n"));
    let dataset = lab.compare(&source, &target, "-k id");
    assert!(!dataset.passed() && dataset.0["columns_only_in"] == json!({"source": ["a"], "target": ["b"]}));
    for flags in ["--drop a,b", "--select c", "--rename a=b"] {
        lab.same(&source, &target, &format!("-k id {flags}"));
    }
    lab.same(&source, &source, "-k id --drop id,nothing").assert_noted("'nothing'");
}

#[test]
fn mistaken_flags_are_named() {
    let lab = Lab::new();
    let table = lab.csv("order_id,amount\n1,2\n");
    for (flags, words) in [
        ("-k order_di", "did you mean 'order_id'"),
        ("-k order_id --select amonut", "did you mean 'amount'"),
        ("-k order_id --tolerance amonut=1", "did you mean 'amount'"),
        ("-k order_id --tolerance -1", "0 or more"),
        ("-k order_id --time-tolerance 5", "1ms"),
        ("--type amount=money", "number"),
        ("--rename amount", "SOURCE=TARGET"),
        ("--option nulValue=x", "did you mean nullValue"),
        ("--option timeZone=Mars", "Europe/Paris"),
        ("--option dateFormat=%Y", "dd/MM/yyyy"),
        ("--memory 1MB", "64MB"),
        ("--threads 0", "--threads"),
        ("--temp-dir absent", "absent"),
    ] {
        lab.refused(&format!("compare {table} {table} {flags}"), &[words]);
    }
    lab.refused(&format!("compare {table} {}", lab.csv("order_id,qty,qty\n1,4,5\n")), &["two columns named 'qty'"]);
}

#[test]
fn duplicates_conflict_whichever_way_the_engine_takes() {
    let lab = Lab::new();
    let rows: Vec<_> = (0..100).map(|row| format!("{row},1\n")).collect();
    let source = lab.csv(format!("id,v\n{}500,1.0\n500,1.00\n", rows.concat()));
    for others in [rows.concat(), rows.iter().rev().cloned().collect(), rows[0].clone()] {
        let found = lab.compare(&source, &lab.csv(format!("id,v\n{others}")), "-k id --tolerance 0");
        assert_eq!(found.0["conflicting_duplicate_count"]["source"], 1);
    }
}
