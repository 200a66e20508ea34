//! One engine's answers against another's: tolerances without a key, order, and columns by position.

use crate::lab::{Lab, column};

#[test]
fn a_tolerance_needs_no_key() {
    let lab = Lab::new();
    let exact = lab.parquet(&[("x", column("Decimal128(20, 4)", "1193053.2253"))]);
    let found = lab.same(&exact, &lab.csv("x\n1193053.2252999984\n"), "--rel-tolerance 1e-9");
    assert_eq!(found.exceptions(), "forgiven=1");
    // In order of value, each row would meet the other's partner.
    let (source, target) = (lab.csv("x,y\n1.00,5\n1.01,9\n"), lab.csv("x,y\n1.01,5\n1.00,9\n"));
    lab.same(&source, &target, "--tolerance 0.1");
    assert_eq!(lab.compare(&source, &target, "--tolerance 0.001").tally(), [0, 0, 2, 2]);
    let nested = |x: &str, at: &str| {
        lab.file("in#.jsonl", format!(r#"{{"v": {{"x": [{x}], "k": "a"}}, "at": "2026-01-02 03:04:{at}"}}"#))
    };
    let flags = "--tolerance 0.1 --time-tolerance 2s --type at=timestamp";
    lab.same(&nested("1.5", "05"), &nested("1.6", "07"), flags);
    assert!(!lab.compare(&nested("1.5", "05"), &nested("1.6", "08"), flags).passed());
}

#[test]
fn ties_may_fall_either_way() {
    let lab = Lab::new();
    let table = |names: &str| lab.parquet(&[("score", column("Int64", "9|7|7|1")), ("name", column("Utf8", names))]);
    let (ranked, retied) = (table("a|b|c|d"), table("a|c|b|d"));
    lab.same(&ranked, &retied, "--ordered=score");
    for flags in ["--ordered", "--ordered -k name", "--ordered=score,name"] {
        let found = lab.compare(&ranked, &retied, flags);
        assert_eq!(
            (found.passed(), found.tally(), &found.0["out_of_order"]),
            (false, [4, 0, 0, 0], &2.into()),
            "{flags}"
        );
    }
    let summary = lab.run(&format!("compare {ranked} {retied} --ordered")).stdout;
    assert!(summary.contains("row 2, with score, name (7, b) -> (7, c)"), "{summary}");
    assert!(!lab.run(&format!("compare {ranked} {retied} --ordered --mask name")).stdout.contains("(7, b)"));
    lab.refused(&format!("compare {ranked} {retied} --ordered=score --drop score"), &["left out"]);
}

#[test]
fn rules_apply_to_the_order_but_never_loosen_a_key() {
    let lab = Lab::new();
    let (source, target) = (lab.csv("id,x\n1,1.00\n2,1.01\n"), lab.csv("id,x\n2,1.01\n1,1.00\n"));
    lab.same(&source, &target, "--ordered=x --tolerance x=0.1");
    assert!(!lab.compare(&source, &target, "--ordered=x").passed());
    assert!(!lab.compare(&source, &target, "--ordered -k id --tolerance 5").passed());
    let repeated = |rows: &str| lab.csv(format!("id,x\n{rows}"));
    assert!(
        !lab.compare(&repeated("1,a\n1,b\n"), &repeated("1,b\n1,a\n"), "--ordered -k id --allow-duplicates").passed()
    );
}

#[test]
fn a_folder_is_in_the_order_of_its_names_and_a_pipe_in_its_own() {
    let lab = Lab::new();
    for (name, row) in [("b", 2), ("c", 3), ("a", 1)] {
        lab.file(&format!("t/{name}.csv"), format!("n\n{row}\n"));
    }
    assert_eq!(lab.pipe("compare t - --ordered", b"n\n1\n2\n3\n").status, 0);
    assert_eq!(lab.pipe("compare t - --ordered --json", b"n\n1\n3\n2\n").dataset().0["out_of_order"], 2);
    lab.run("fingerprint t --out t.rowdiff");
    lab.refused("compare t.rowdiff t --ordered", &["no order"]);
    lab.refused("compare sqlite:t.db t --ordered --source-option dbtable=t", &["no order"]);
}

#[test]
fn each_table_may_have_its_own_order() {
    let lab = Lab::new();
    for name in ["one", "two"] {
        lab.file(&format!("a/{name}.csv"), "n,v\n1,a\n1,b\n");
        lab.file(&format!("b/{name}.csv"), "n,v\n1,b\n1,a\n");
    }
    let run = |flags: &str| lab.run(&format!("compare a b --tables {flags}"));
    assert_eq!(
        ["--ordered=one:n", "--ordered=one:n,v", "--ordered=two:*", "--ordered=n"].map(|own| run(own).status),
        [0, 1, 1, 0]
    );
    run("--ordered=three:n").assert_refused(&["three:n"]);
    assert!(run("--ordered=one:w").status == 2);
    assert_eq!(run("").stderr.matches("no key").count(), 1);
}

#[test]
fn any_two_sides_pair_by_position() {
    let lab = Lab::new();
    let source = lab.parquet(&[("sum(x)", column("Int64", "1")), ("y", column("Int64", "2"))]);
    assert_eq!(lab.same(&source, &lab.csv("n,n\n1,2\n"), "--by-position").exceptions(), "");
    assert!(!lab.compare(&source, &lab.csv("y,sum(x)\n2,1\n"), "--by-position").passed());
    lab.same(&lab.csv("1|2\n"), &lab.csv("1|2\n"), "--by-position --option header=false");
    lab.refused(&format!("compare {source} {} --by-position", lab.csv("n\n1\n")), &["1 column"]);
    // These first lines may be rows.
    lab.refused(&format!("compare {} {} --by-position", lab.csv("1,2\n5,5\n"), lab.csv("1,3\n5,5\n")), &["header"]);
    assert_eq!(lab.same(&lab.csv("a,b\nc,d\n"), &lab.csv("a,x\nc,d\n"), "--by-position").exceptions(), "ambiguous=1");
}

#[test]
fn a_masked_column_is_not_shown_under_the_name_of_its_position() {
    let lab = Lab::new();
    let (source, target) = (lab.csv("id,ssn\n1,ZEBRA\n"), lab.csv("ssn,id\nZEBRA,1\n"));
    lab.refused(&format!("compare {source} {target} --by-position --mask ssn"), &["'ssn'", "not masked"]);
    let done = lab.run(&format!("compare {source} {target} --by-position --mask ssn,id"));
    assert!(done.status == 1 && !done.stdout.contains("ZEBRA"));
}
