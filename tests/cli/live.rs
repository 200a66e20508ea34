//! Accepted differences, some keys alone, reading again, and patches in SQL. Servers are tried by the Python tests.

use crate::lab::{Lab, column};

#[test]
fn a_difference_is_accepted_only_as_it_was_written() {
    let lab = Lab::new();
    let source = lab.csv("id,v,w\n1,=z,0\n2,b,0\n3,c,0\n4,d,0\n");
    let target = |rows: &str| lab.csv(format!("id,v,w\n1,=a,0\n{rows}"));
    let known = target("2,x,0\n3,c,0\n");
    lab.compare(&source, &known, "-k id --changed-rows known.csv");
    lab.file("known.csv", lab.read("known.csv").replace('\n', ",reason\n"));
    let found = lab.same(&source, &known, "-k id --accept known.csv --patch p.csv");
    assert_eq!(
        (found.tally(), &*found.exceptions(), lab.read("p.csv").lines().count()),
        ([1, 2, 1, 0], "accepted=3", 1)
    );
    let mended = lab.run(&format!("compare {source} {} -k id --accept known.csv", target("2,b,0\n3,c,0\n")));
    assert!(mended.status == 0 && mended.stdout.contains("1 stale row in the file of --accept: 2\n"), "{mended:?}");
    for drift in
        ["2,y,0\n3,c,0\n", "2,x,1\n3,c,0\n", "2,x,0\n", "3,c,0\n", "2,x,0\n2,x,0\n3,c,0\n", "2,x,0\n3,c,0\n4,e,0\n"]
    {
        let done = lab.run(&format!("compare {source} {} -k id --accept known.csv --allow-duplicates", target(drift)));
        assert!(done.status == 1 && done.stdout.contains("1 difference not accepted: "), "{done:?}");
    }
    for (flags, words) in [
        ("--accept none.csv", "none.csv"),
        (&*format!("--accept {known}"), "'diff'"),
        ("--accept known.csv --changed-rows known.csv", "known.csv"),
    ] {
        lab.refused(&format!("compare {source} {known} -k id {flags}"), &[words]);
    }
    assert!(lab.path("known.csv").exists());
}

#[test]
fn every_format_of_changed_rows_can_be_accepted() {
    let lab = Lab::new();
    let cases = [
        ("Utf8", "a|a|~|'=x|1", "a |~||=x|01"),
        ("Float32", "0.1|NaN|1e20|2|3", "0.2|1|~|inf|4"),
        ("Decimal128(30, 2)", "1.10|1234567890123456789.01|0|1|2", "1.20|1234567890123456789.02|~|2|3"),
        ("Timestamp(ms, \"UTC\")", "2026-01-02T03:04:05Z|~|~|~|~", "2026-01-02T03:04:05.001Z|~|~|~|~"),
        ("Date32", "2026-01-02|1800-01-01|~|~|~", "2026-01-03|1800-01-02|~|~|~"),
        ("Boolean", "true|false|~|~|~", "false|~|true|~|~"),
        ("Binary", "a|1|~|~|~", "b|2||~|~"),
    ];
    let names = ["a", "b", "c", "d", "e", "f", "g"];
    let table = |side: usize| {
        let columns = cases.iter().zip(names).map(|(case, name)| (name, column(case.0, [case.1, case.2][side])));
        lab.parquet(&columns.chain([("id", column("Int64", "1|2|3|4|5"))]).collect::<Vec<_>>())
    };
    let json = |a: &str| {
        lab.file(
            "in#.jsonl",
            format!(
                "{{\"id\": 1, \"m\": {a}, \"s\": {{\"x\": [{a}], \"y\": null}}}}\n{{\"id\": 2, \"m\": \"t{}\"}}\n",
                a.len()
            ),
        )
    };
    for (source, target) in [(table(0), table(1)), (json("1.0"), json("2.25"))] {
        for (file, flags) in [
            ("k.csv", "-k id"),
            ("k.parquet", "-k id"),
            ("k.jsonl", "-k id"),
            ("k.xlsx", "-k id"),
            ("k.csv", "-k id --mask id"),
        ] {
            let differing = lab.compare(&source, &target, &format!("{flags} --changed-rows {file}")).tally()[1];
            let found = lab.compare(&source, &target, &format!("{flags} --accept {file}"));
            assert_eq!(
                found.0["accepted"],
                serde_json::json!({"count": differing, "stale": 0}),
                "{file} {}",
                found.0["stale_keys"]
            );
        }
    }
}

#[test]
fn rows_without_a_key_and_tables_of_a_set_are_accepted() {
    let lab = Lab::new();
    for (name, rows) in [("old/a", "1\n1\n1\n"), ("new/a", "1\n"), ("old/b", "1\n"), ("new/b", "1\n")] {
        lab.file(&format!("{name}.csv"), format!("n\n{rows}"));
    }
    lab.run("compare old/a.csv new/a.csv --changed-rows known/a.csv");
    assert_eq!(lab.run("compare old new --tables --accept known/{table}.csv").status, 0);
    lab.file("old/a.csv", "n\n1\n1\n1\n1\n");
    assert_eq!(lab.run("compare old new --tables --accept known/{table}.csv").status, 1);
}

#[test]
fn only_the_listed_keys_are_compared() {
    let lab = Lab::new();
    let (source, target) = (lab.values(column("Utf8", "a|b|c")), lab.texts(["a", "x", "y", "z"]));
    let keys = lab.csv("why,ID\nx,1\nx,04\nx,1\nx,9\n");
    let found = lab.compare(&source, &target, &format!("-k id --only-keys {keys}"));
    assert_eq!((found.tally(), &*found.exceptions()), ([1, 0, 0, 1], "left_out=?"));
    found.assert_noted("neither side has 1 key");
    assert!(!lab.compare(&source, &target, &format!("-k id --only-keys {}", lab.csv("id\n"))).passed());
    lab.refused(&format!("compare {source} {target} --only-keys {keys}"), &["--key"]);
    lab.refused(&format!("compare {source} {target} -k v --only-keys {keys}"), &["no column 'v'"]);
}

#[test]
#[cfg(unix)]
fn a_key_agrees_once_the_target_has_a_version_that_the_source_had() {
    use std::io::{BufRead, BufReader};
    let lab = Lab::new();
    let replace =
        |name: &str, rows: &str| std::fs::rename(lab.path(&lab.csv(format!("id,v\n{rows}"))), lab.path(name)).unwrap();
    replace("main.csv", "1,new\n2,same\n4,added\n");
    replace("replica.csv", "1,old\n2,same\n3,deleted\n");
    let mut child = lab
        .command("compare main.csv replica.csv -k id --recheck 15s --json -v --changed-rows rest.csv")
        .spawn()
        .unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    // The second round shows that the first has ended.
    assert!(log.by_ref().filter(|line| line.contains("reading 3 keys again")).nth(1).is_some());
    replace("main.csv", "1,newer\n2,same\n4,added\n");
    replace("replica.csv", "1,new\n2,same\n4,added\n");
    log.for_each(drop);
    let found = crate::lab::Done::of(child.wait_with_output().unwrap()).dataset();
    assert_eq!((found.passed(), found.tally(), &*found.exceptions()), (true, [4, 0, 0, 0], "in_flight=3"));
    assert_eq!(lab.read("rest.csv").lines().count(), 1);
    assert_eq!(lab.compare("main.csv", "replica.csv", "-k id --recheck 200ms").tally(), [2, 1, 0, 0]);
    lab.refused("compare - main.csv -k id --recheck 1s", &["--recheck", "stream"]);
    lab.refused("compare main.csv main.csv -k id --recheck soon", &["duration"]);
}

#[test]
#[cfg(unix)]
fn a_file_that_is_being_rewritten_is_rechecked_once_it_is_whole() {
    use std::io::{BufRead, BufReader};
    let lab = Lab::new();
    let (source, whole) = (lab.csv("id,v\n1,new\n"), lab.csv("id,v\n1,new\n"));
    for (patience, is_restored) in [("60s", true), ("5s", false)] {
        lab.file("replica.csv", "id,v\n1,old\n");
        let arguments = format!("compare {source} replica.csv -k id --recheck {patience} --json -v");
        let mut child = lab.command(&arguments).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(log.any(|line| line.contains("reading 1 keys again")));
        std::fs::remove_file(lab.path("replica.csv")).unwrap();
        assert!(log.any(|line| line.contains("the target cannot be read just now")));
        if is_restored {
            std::fs::rename(lab.path(&whole), lab.path("replica.csv")).unwrap();
        }
        let last_line = log.last().unwrap_or_default();
        let done = crate::lab::Done::of(child.wait_with_output().unwrap());
        match is_restored {
            true => assert_eq!((done.status, &*done.dataset().exceptions()), (0, "in_flight=1")),
            false => assert!(done.status == 2 && last_line.contains("replica.csv"), "{last_line}"),
        }
    }
}

#[test]
fn a_half_written_file_settles_no_key() {
    use std::io::{BufRead, BufReader, Write};
    // The first part of one side, which equals the other side, and then the rest.
    let cases = [("1,a\n", "2,b\n"), ("1,a\n", "1,b\n"), ("1,10", "0\n")];
    let check = |(start, rest): (&str, &str), sides: &str| {
        let lab = Lab::new();
        lab.file("cut.csv", format!("id,v\n{start}{rest}"));
        lab.file("other.csv", format!("id,v\n{start}"));
        let mut child = lab.command(&format!("compare {sides} -k id --recheck 15s --json -v")).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let mut reads = log.filter(|line| line.contains("keys again") || line.contains("just now"));
        assert!(reads.next().is_some());
        let mut file = std::fs::File::create(lab.path("cut.csv")).unwrap();
        write!(file, "id,v\n{start}").unwrap();
        reads.nth(2);
        file.write_all(rest.as_bytes()).unwrap();
        reads.for_each(drop);
        let found = crate::lab::Done::of(child.wait_with_output().unwrap()).dataset();
        assert!(!found.passed() && !found.exceptions().contains("in_flight"), "{sides}: {start:?} {rest:?}");
    };
    std::thread::scope(|scope| {
        for (case, sides) in cases.iter().flat_map(|&case| [(case, "cut.csv other.csv"), (case, "other.csv cut.csv")]) {
            scope.spawn(move || check(case, sides));
        }
    });
}

#[test]
fn a_patch_in_sql_has_the_targets_names() {
    let lab = Lab::new();
    let (source, target) = (
        lab.csv("id,v\n1,it's\n2,\n"),
        lab.parquet(&[("id", column("Int64", "1|3")), ("the`v", column("Utf8", "a|b"))]),
    );
    let command = format!("compare {source} {target} -k id --rename v=the`v --patch p.sql");
    lab.run(&format!("{command} --out-option dialect=mysql --out-option dbtable=shop.t"));
    let expected = "START TRANSACTION;\nUPDATE `shop`.`t` SET `the``v` = 'it''s' WHERE `id` = 1;\nDELETE FROM `shop`.`t` WHERE `id` = 3;\n\
        INSERT INTO `shop`.`t` (`id`, `the``v`) VALUES (2, NULL);\nCOMMIT;\n";
    assert!(lab.read("p.sql").ends_with(expected), "{}", lab.read("p.sql"));
    lab.refused(&command, &["dialect"]);
    assert!(!lab.path("p.sql").exists());
}

#[test]
fn a_listed_key_is_found_in_a_column_of_mixed_kinds() {
    let lab = Lab::new();
    let side = |v: u8| {
        lab.file(
            "in#.jsonl",
            ["2.50", "\"x\"", "\"7\"", "true"].map(|id| format!("{{\"id\":{id},\"v\":{v}}}\n")).concat(),
        )
    };
    let (source, target) = (side(1), side(2));
    for file in ["c.csv", "c.parquet", "c.jsonl"] {
        lab.compare(&source, &target, &format!("-k id --changed-rows {file}"));
        let found = lab.compare(&source, &target, &format!("-k id --only-keys {file}"));
        assert_eq!((found.tally(), &found.0["notes"]), ([0, 4, 0, 0], &serde_json::json!([])), "{file}");
    }
}

#[test]
fn the_files_of_each_table_are_never_overwritten_and_never_missed_in_silence() {
    let lab = Lab::new();
    let _ =
        [lab.file("a/t.csv", "id,v\n1,a\n"), lab.file("b/t.csv", "id,v\n1,b\n"), lab.file("known/t.csv", "id\n1\n")];
    for flags in
        ["--accept known/{table}.csv", "--only-keys known/{table}.csv", "--accept known/{table}.csv --memory x"]
    {
        lab.refused(&format!("compare a b --tables -k id {flags} --html known/t.csv"), &[]);
        assert_eq!(lab.read("known/t.csv"), "id\n1\n");
    }
    assert!(
        lab.run("compare a b --tables -k id --accept typo/{table}.csv").stderr.contains("no table has a file typo/")
    );
}

#[test]
fn a_patch_in_sql_overwrites_no_field_that_is_left_out() {
    let lab = Lab::new();
    let [source, target] = [1, 2].map(|n| lab.file("in#.jsonl", format!(r#"{{"id":1,"j":{{"a":{n},"t":{n}}}}}"#)));
    let flags = "-k id --drop j.t --patch p.sql --out-option dialect=postgres --out-option dbtable=t";
    lab.refused(&format!("compare {source} {target} {flags}"), &["would overwrite", "'j'"]);
}

#[test]
fn any_release_of_duckdb_is_recognised() {
    let lab = Lab::new();
    let file = lab.file("t.duckdb", [&[0; 8][..], b"DUCK", &999u64.to_le_bytes()].concat());
    assert!(!lab.run(&format!("compare {file} {file}")).stderr.contains("UTF-16"));
}
