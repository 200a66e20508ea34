//! The first run on a laptop: a found key, the rows, nested paths, git, and a store as a table.

use serde_json::json;

use crate::lab::{Lab, column};

fn found_key(lab: &Lab, header: &str, rows: [Vec<String>; 2]) -> serde_json::Value {
    let [source, target] = rows.map(|rows| lab.csv(format!("{header}\n{}\n", rows.join("\n"))));
    lab.compare(&source, &target, "").0["found_key"]["columns"].take()
}

#[test]
fn a_key_is_found_and_the_counts_stay_those_of_whole_rows() {
    let lab = Lab::new();
    let stock = |first: usize| {
        let row = |n: usize| format!("depot {},sku{},{}.5\n", n / 50, n % 50, n + first * usize::from(n == 77));
        lab.csv(format!("depot,sku,amount\n{}", (first..200).map(row).collect::<String>()))
    };
    let found = lab.compare(&stock(0), &stock(1), "--changed-rows c.csv --suggest job.json");
    let expected = json!({"columns": ["depot", "sku"], "matched_count": 198, "changed_count": 1, "missing_rows": {"source": 0, "target": 1}});
    assert_eq!((found.tally(), &found.0["found_key"]), ([198, 0, 2, 1], &expected));
    assert!(lab.read("c.csv").contains("changed,amount,depot 1,sku27,77.5,78.5"));
    assert_eq!(lab.run("run job.json --json").dataset().tally(), [198, 1, 1, 0]);
    let summary = lab.run(&format!("compare {} {}", stock(0), stock(1))).stdout;
    assert!(
        summary.contains("--key depot,sku") && summary.contains("amount differs by up to 1, and by +1 in total"),
        "{summary}"
    );
    let equal = lab.run(&format!("compare {} {} --json", stock(0), stock(0))).json();
    assert!(equal["datasets"][0]["found_key"].is_null() && equal["stats"]["phases"]["key"].is_null());
}

#[test]
fn a_found_key_is_no_measure_and_no_row_number_that_has_shifted() {
    let lab = Lab::new();
    let numbered = |gone: usize| {
        (0..100).filter(|&n| n != gone).zip(0..).map(|(n, row)| format!("{row},name{n},{}", n % 7)).collect()
    };
    assert_eq!(found_key(&lab, "id,name,v", [numbered(100), numbered(96)]), json!(["name"]));
    let totals = |last: &str| vec!["a,10".into(), "a,20".into(), format!("{last},30")];
    assert!(found_key(&lab, "flag,sum_qty", [totals("a"), totals("b")]).is_null());
    assert_eq!(found_key(&lab, "flag,n", [totals("a"), totals("b")]), json!(["n"]));
    // One key repeats, which a sample is unlikely to show.
    let many = |last: &str| (0..30_000).map(|n| format!("{n},x")).chain([format!("7,{last}")]).collect();
    assert!(found_key(&lab, "id,v", [many("y"), many("z")]).is_null());
}

#[test]
fn rows_are_shown_whole_and_in_order() {
    let lab = Lab::new();
    let (source, target) =
        (lab.csv("id,who,v\n10,ann,a\n9,bo,\n2,cy,\x1b[2J\n"), lab.csv("id,who,v\n10,ann,b\n2,cy,\n3,di,x\n"));
    let shown = |width: usize, flags: &str| {
        let printed = lab.shell(&format!("COLUMNS={width} rowdiff compare {source} {target} -k id {flags}")).stdout;
        printed.split_once("+ only in target\n\n").unwrap().1.to_string()
    };
    let table = "     id  who  v\n  ~  2   cy   ['\\u{1b}[2J' -> NULL]\n  +  3   di   x\n  -  9   bo   NULL\n  ~  10  ann  ['a' -> 'b']\n";
    assert_eq!(shown(80, "--show all"), table);
    assert!(
        shown(20, "--show 1").ends_with("-> NULL]\n       who: cy\n  and 3 more rows; --show all prints every one\n"),
        "{}",
        shown(20, "--show 1")
    );
    assert!(!(shown(80, "--show all --mask who --html p.html") + &lab.read("p.html")).contains("ann"));
    for (flags, is_advised) in [("", true), ("--markdown s.md", true), ("--html p.html", false), ("--show 1", false)] {
        let printed = lab.run(&format!("compare {source} {target} -k id {flags}")).stdout;
        assert_eq!(printed.contains("To see the rows"), is_advised, "{flags}");
    }
    lab.refused(&format!("compare {source} {target} --show some"), &["a number of rows or all"]);
}

#[test]
#[cfg(unix)]
fn a_reader_that_stops_early_leaves_the_verdict() {
    let lab = Lab::new();
    let [source, target] = ["a", "b"].map(|cell| lab.texts(vec![cell; 20_000]));
    let done =
        lab.shell(&format!("rowdiff compare {source} {target} -k id --show all | head -n 1; echo ${{PIPESTATUS[0]}}"));
    assert_eq!((done.stdout.lines().last(), &*done.stderr), (Some("1"), ""));
}

#[test]
fn differences_between_numbers_are_exact() {
    let lab = Lab::new();
    let [source, target] = ["0.1|5|~|1e20|2", "0.3|3|9|1e20|NaN"].map(|cells| lab.values(column("Float64", cells)));
    let sizes = |flags| {
        ["largest", "total"]
            .map(|own| lab.compare(&source, &target, flags).0["columns"][0][format!("{own}_difference")].take())
    };
    assert_eq!((sizes("-k id"), sizes("-k id --mask v")), ([json!("2"), json!("-1.8")], [json!(null), json!(null)]));
}

fn parcels(lab: &Lab, row: impl Fn(usize) -> String) -> String {
    lab.file("in#.jsonl", (0..30).map(|n| format!("{{\"id\": {n}, \"v\": {{{}}}}}\n", row(n))).collect::<String>())
}

#[test]
fn a_field_that_every_row_gained_hides_no_edit() {
    let lab = Lab::new();
    let source = parcels(&lab, |_| r#""parts": [{"name": "a", "size": 1}]"#.into());
    let target =
        parcels(&lab, |n| format!(r#""parts": [{{"name": "a", "size": {}}}], "new": {n}"#, 1 + usize::from(n == 7)));
    let summary = lab.run(&format!("compare {source} {target} -k id")).stdout;
    assert!(
        summary.contains("v.new is only in the target in 30 rows")
            && summary.contains("v.parts.size differs in 1 row; 7: 1 -> 2"),
        "{summary}"
    );
    for key in ["-k id", ""] {
        assert_eq!(lab.compare(&source, &target, &format!("{key} --drop v.new")).tally()[0], 29);
        assert_eq!(
            lab.same(&source, &target, &format!("{key} --drop v.new,v.parts.size")).exceptions(),
            "left_out=1 left_out=1"
        );
        lab.same(&source, &target, &format!("{key} --select v.parts.name"));
    }
    lab.refused(&format!("compare {source} {target} -k id --select v.parts.nmae"), &["'parts.nmae'"]);
    lab.refused(&format!("fingerprint {source} -k id --drop v.parts"), &["whole columns"]);
    lab.same(&lab.texts([r#""{""a"": 1, ""b"": 2}""#]), &lab.texts([r#""{""a"": 1, ""b"": 3}""#]), "-k id --drop v.b");
}

#[test]
fn a_store_drops_ignores_and_retires_fields() {
    let lab = Lab::new();
    let load = |day: u8, fields: &str, flags: &str| {
        let input = parcels(&lab, |_| fields.into());
        lab.run(&format!("capture store {input} -k id --date 2026-01-0{day} --max-updated 100% --json {flags}")).json()
            ["updated"]
            .take()
    };
    load(1, r#""a": 1, "secret": "hidden", "seen": 1, "old": 1"#, "--drop v.secret --ignore v.seen");
    assert_eq!(load(2, r#""a": 1, "secret": "other", "seen": 2, "old": 1"#, ""), 0);
    assert_eq!(load(3, r#""a": 1, "seen": 2"#, "--retire v.old"), 0);
    assert_eq!(load(4, r#""a": 1, "seen": 2"#, ""), 0);
    assert!(lab.run("export store --out now.csv").status == 0 && !lab.read("now.csv").contains("old"));
    assert_eq!(load(5, r#""a": 1, "seen": 2, "old": 2"#, ""), 30);
    assert!(!lab.table("store/history").concat().contains("secret") && lab.run("verify store").status == 0);
}

#[test]
fn a_store_is_a_table_on_any_date() {
    let lab = Lab::new();
    let (first, second) = (lab.texts(["a", "b", "c"]), lab.csv("id,v,later\n1,a,\n2,x,y\n3,c,\n"));
    for (input, day) in [(&first, 1), (&second, 2), (&first, 4)] {
        let retire = if day == 4 { "--retire later" } else { "" };
        assert_eq!(lab.run(&format!("capture store {input} -k id --date 2026-01-0{day} {retire}")).status, 0);
    }
    assert_eq!(lab.same("store", &first, "").0["keys"], json!(["id"]));
    lab.same("store", &first, "--source-option asOf=2026-01-01");
    assert_eq!(lab.same("store", &second, "--source-option asOf=2026-01-03 --where 'id > 1'").tally()[0], 2);
    assert_eq!(lab.compare("store", "store", "--select v --source-option asOf=2026-01-02").tally(), [2, 1, 0, 0]);
    lab.run("export store --as-of 2026-01-01 --out then.csv");
    lab.same("then.csv", &first, "-k id");
    lab.refused("compare store store --source-option asOf=2025-01-01", &["2026-01-01"]);
    lab.refused(&format!("compare {first} store --source-option asOf=2026-01-01"), &["asOf"]);
}

#[test]
#[cfg(all(unix, feature = "excel"))]
fn git_shows_changed_added_and_deleted_tables() {
    let lab = Lab::new();
    let save = |word: &str, sheet: &str| {
        lab.file("-t.csv", format!("id,v\n1,same\n2,{word}\n"));
        lab.file("broken.parquet", word);
        let mut book = rust_xlsxwriter::Workbook::new();
        for name in ["First", sheet] {
            book.add_worksheet().set_name(name).unwrap().write_column(0, 0, ["v", &format!("{name}-{word}")]).unwrap();
        }
        lab.file("book.xlsx", book.save_to_buffer().unwrap());
    };
    let git = |line: &str| {
        lab.shell(&format!(
            "git -c user.name=t -c user.email=t@example.org -c diff.t.command='rowdiff git-diff --' {line}"
        ))
    };
    save("birch", "Old");
    lab.file("gone.csv", "n\nleaving\n");
    lab.file(".gitattributes", "*.* diff=t\n");
    assert!(["init -q", "add .", "commit -qm first", "rm -q gone.csv"].iter().all(|line| git(line).status == 0));
    save("cedar", "New");
    lab.file("new.csv", "n\narriving\n");
    git("add .");
    let done = git("diff --cached");
    let expected = [
        "['birch' -> 'cedar']",
        "-  leaving",
        "+  arriving",
        "+  First-cedar",
        "-  Old-birch",
        "+  New-cedar",
        "cannot be compared",
        "a/-t.csv",
    ];
    assert!(
        done.status == 0 && expected.iter().all(|words| done.stdout.contains(words)) && !done.stdout.contains("itself"),
        "{}{}",
        done.stdout,
        done.stderr
    );
}

#[test]
fn explanations_do_not_mislead() {
    let lab = Lab::new();
    let summary =
        |source: &str, target: &str| lab.run(&format!("compare {} {} -k id", lab.csv(source), lab.csv(target))).stdout;
    assert!(
        summary("id,v\n1,\n2,\n3,a\n", "id,v\n1,a\n2,b\n3,\n").contains("2 NULL in the source, 1 NULL in the target")
    );
    assert!(summary("id,v\n1,\"a\nb\"\n", "id,v\n1,\"a\r\nb\"\n").contains("line ends, CRLF in the target"));
    let garbled = summary("id\nZürich\n東京\n", "id\nZÃ¼rich\næ\u{9d}±äº¬\n");
    assert!(
        garbled.contains("2 one-sided keys would pair but for the encoding: UTF-8 read as Latin-1 in the target"),
        "{garbled}"
    );
    let is_changed = |n: usize| n < 5 || (900..990).contains(&n);
    let changed = lab.texts((0..2000).map(|n| if is_changed(n) { "" } else { "a" }));
    let cause = lab.compare(&lab.texts(vec!["a"; 2000]), &changed, "-k id").0["columns"][0]["causes"][0].take();
    assert_eq!((&cause["where_range"]["from"], &cause["examples"][0]["key"][0]), (&json!("901"), &json!("901")));
}

#[test]
fn a_limit_without_a_key_is_explained_in_the_rows_that_it_counts() {
    let lab = Lab::new();
    let (source, target) = (lab.csv("id,v\n1,a\n2,b\n"), lab.csv("id,v\n1,a\n2,c\n"));
    let summary = lab.run(&format!("compare {source} {target} --max-different 1")).stdout;
    assert!(summary.contains("over the limit of --max-different 1: 1 row only in source"), "{summary}");
    lab.refused(&format!("compare {source} {target} --trim v"), &["--trim=VALUE"]);
}

#[test]
fn git_diff_drops_columns_and_reads_a_file_named_by_a_dash() {
    let lab = Lab::new();
    let (old, new) = (lab.csv("id,v,at\n1,a,1\n"), lab.file("-", "id,v,at\n1,a,2\n"));
    let from_git = format!("-- t {old} . 100644 {new} . 100644");
    assert!(lab.run(&format!("git-diff --drop at --option format=csv {from_git}")).stdout.contains("PASSED"));
    lab.refused(&format!("git-diff --mask at {from_git}"), &["no flag --mask"]);
}
