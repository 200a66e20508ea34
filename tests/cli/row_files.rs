//! `--changed-rows` and `--patch`.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, ListArray, StringArray};
use arrow::datatypes::Int32Type;

use crate::lab::{Lab, column};

/// Key 2 is changed, 3 is only in the source, and 4 only in the target.
fn drifted(lab: &Lab) -> String {
    let table = |a: &str, id: &str, b: &str| {
        lab.parquet(&[("a", column("Utf8", a)), ("id", column("Int32", id)), ("b", column("Int64", b))])
    };
    format!("{} {}", table("x|=1+1|z", "1|2|3", "1|2|3"), table("x|=1+1|w", "1|2|4", "1|20|4"))
}

/// The header, and then the other lines in order.
fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines[1..].sort();
    lines
}

/// One file of a workbook. Its data follows its name and its extra field in the zip archive.
fn unzipped(workbook: &[u8], name: &str) -> String {
    let start = memchr::memmem::find(workbook, name.as_bytes()).unwrap();
    let extra = usize::from(u16::from_le_bytes([workbook[start - 2], workbook[start - 1]]));
    let mut text = String::new();
    flate2::read::DeflateDecoder::new(&workbook[start + name.len() + extra..]).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn changed_rows_has_both_sides_of_every_key_that_is_not_matched() {
    let lab = Lab::new();
    let tables = drifted(&lab);
    assert_eq!(lab.run(&format!("compare {tables} -k id --changed-rows c/c.parquet")).status, 1);
    let expected = [
        "diff|changed_columns|id|a_src|a_target|b_src|b_target",
        "changed|b|2|=1+1|=1+1|2|20",
        "only_in_source|~|3|z|~|3|~",
        "only_in_target|~|4|~|w|~|4",
    ];
    assert_eq!(lab.table("c"), expected);
    lab.run(&format!("compare {tables} -k id --changed-rows c.csv"));
    assert_eq!(sorted(&lab.read("c.csv"))[1], "changed,b,2,'=1+1,'=1+1,2,20");
    lab.refused(&format!("compare {tables} -k id --changed-rows c.txt"), &["--changed-rows", ".xlsx"]);

    let (source, target) = (lab.csv("diff,v,w\n1,a,b\n1,a,c\n2,e,f\n"), lab.csv("diff,v,w\n1,a,b\n2,E,F\n"));
    lab.run(&format!("compare {source} {target} -k diff --changed-rows c.csv"));
    let header = "diff,changed_columns,diff_1,v_src,v_target,w_src,w_target";
    assert_eq!(sorted(&lab.read("c.csv")), [header, "changed,\"v,w\",2,e,E,f,F", "only_in_source,,1,a,,c,"]);
    lab.run(&format!("compare {source} {source} --changed-rows c.csv"));
    assert_eq!(lab.read("c.csv"), "diff,changed_columns,diff_src,diff_target,v_src,v_target,w_src,w_target\n");
}

#[test]
fn rows_that_differ_alike_are_written_like_any_others() {
    let lab = Lab::new();
    let table = |shift: i64| {
        let numbers = |of: &dyn Fn(i64) -> Option<i64>| Arc::new((0..9000).map(of).collect::<Int64Array>()) as ArrayRef;
        let words: StringArray = (0..9000)
            .map(|row| (row % 7 > 0).then(|| format!("w{}", row % 5 + shift * i64::from(row % 100 == 1))))
            .collect();
        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>((0..9000).map(|row| Some([Some(row), None])));
        lab.parquet(&[
            ("id", numbers(&Some)),
            ("word", Arc::new(words)),
            ("tax", numbers(&|row| Some(row + shift))),
            ("list", Arc::new(lists)),
            ("secret", numbers(&|row| Some(row % 3))),
        ])
    };
    let tables = format!("{} {}", table(0), table(1));
    for file in ["c.parquet", "c.jsonl"] {
        assert_eq!(
            lab.run(&format!("compare {tables} -k id --mask secret --threads 1 --changed-rows {file}")).status,
            1
        );
    }
    assert_eq!(lab.same("c.parquet", "c.jsonl", "-k id").tally(), [9000, 0, 0, 0]);
    let (alike, both) =
        ("changed_columns = 'tax' AND word_src IS NOT DISTINCT FROM word_target", "changed_columns = 'word,tax'");
    let count =
        |condition: &str| lab.same("c.parquet", "c.jsonl", &format!("-k id --where \"{condition}\"")).tally()[0];
    assert_eq!([count(alike), count(both)], [8923, 77]);
}

#[test]
fn a_workbook_highlights_what_differs_and_holds_no_formula() {
    let lab = Lab::new();
    let long = "é".repeat(40_000);
    let source = lab.parquet(&[
        ("id", column("Int64", "9007199254740993")),
        ("a", column("Utf8", "=1+1")),
        ("b", column("Int8", "2")),
        ("c", column("Utf8", "secret")),
        ("d", column("Utf8", &long)),
    ]);
    let target = lab.csv(format!("id,a,b,c,d\n9007199254740993,=1+1,</t>\u{1},secret,{long}\n"));
    lab.compare(&source, &target, "-k id --mask c --changed-rows c.xlsx").assert_noted("2 cells cut short");
    let sheet = unzipped(&std::fs::read(lab.path("c.xlsx")).unwrap(), "xl/worksheets/sheet1.xml");
    let cell = |place: &str| sheet.split(&format!("<c r=\"{place}\"")).nth(1).unwrap().split("</c>").next().unwrap();
    assert_eq!(
        ["C2", "D2"].map(cell),
        ["9007199254740993", "=1+1"].map(|text| format!(" t=\"inlineStr\"><is><t>{text}</t></is>"))
    );
    assert_eq!(
        ["F2", "G2"].map(cell),
        [" s=\"2\"><v>2</v>", " s=\"2\" t=\"inlineStr\"><is><t>&lt;/t&gt;_x0001_</t></is>"]
    );
    assert!(!sheet.contains("<f>") && !sheet.contains("secret"));
}

#[test]
fn a_workbook_refuses_more_rows_than_a_sheet_holds() {
    let lab = Lab::new();
    let (many, none) = (lab.csv(format!("v\n{}", "1\n".repeat(1 << 20))), lab.csv("v\n"));
    lab.file("c.xlsx", "earlier");
    lab.refused(&format!("compare {many} {none} --changed-rows c.xlsx"), &["1,048,576 rows", "1,048,575"]);
    assert!(!lab.path("c.xlsx").exists());
}

#[test]
fn a_patch_has_the_sources_columns_and_the_targets_keys() {
    let lab = Lab::new();
    let tables = drifted(&lab);
    lab.run(&format!("compare {tables} -k id --patch p/p.parquet"));
    assert_eq!(lab.table("p"), ["row_opern|a|id|b", "D|~|4|~", "I|z|3|3", "U|=1+1|2|2"]);
    let done = lab.run(&format!("compare {tables} -k id --where 'id < 4' --drop b --patch p.csv"));
    assert_eq!(sorted(&lab.read("p.csv")), ["row_opern,a,id,b", "I,z,3,3"]);
    assert_eq!(done.stderr, "");

    // A key keeps the source's type unless a key to be deleted does not fit it.
    let source = lab.parquet(&[("id", column("Int8", "1"))]);
    for (key, expected) in [("7", ["7", "1"]), ("007", ["\"007\"", "\"1\""]), ("300", ["\"300\"", "\"1\""])] {
        lab.run(&format!("compare {source} {} -k id --patch p.jsonl", lab.csv(format!("id\n{key}\n"))));
        let mut lines: Vec<_> = lab.read("p.jsonl").lines().map(String::from).collect();
        lines.sort();
        assert_eq!(
            lines,
            [("D", expected[0]), ("I", expected[1])].map(|(op, id)| format!(r#"{{"row_opern":"{op}","id":{id}}}"#))
        );
    }
}

#[test]
fn a_patch_mends_the_target_on_every_path_through_the_engine() {
    let lab = Lab::new();
    let mut random = fastrand::Rng::with_seed(3);
    let text =
        |rows: &[(u32, u8)]| rows.iter().fold("id,v\n".to_string(), |text, (id, v)| text + &format!("{id},{v}\n"));
    for (rows, is_shuffled, is_turned) in
        [(20_000, false, false), (20_000, true, false), (300, false, false), (20_000, false, true)]
    {
        let mut table = |rows: u32| {
            let ids: Vec<_> = (0..rows).filter(|_| random.u8(..50) > 0).collect();
            ids.into_iter().map(|id| (id, random.u8(..40) / 39)).collect::<Vec<_>>()
        };
        let (source, mut target) = (table(20_000), table(rows));
        if is_shuffled {
            random.shuffle(&mut target);
        } else if is_turned {
            target[9000..].reverse();
        }
        let files = [&source, &target].map(|rows| lab.csv(text(rows))).join(" ");
        let patch = if cfg!(unix) { "/dev/stderr" } else { "p.csv" };
        let done = lab.run(&format!("compare {files} -k id --memory 64MB --patch {patch}"));
        let patch = if cfg!(unix) { done.stderr } else { lab.read(patch) };
        let mut mended: BTreeMap<u32, u8> = target.into_iter().collect();
        for line in patch.lines().skip(1) {
            let [operation, id, v] = line.split(',').collect::<Vec<_>>()[..] else { panic!("{line}") };
            let earlier = if operation == "D" {
                mended.remove(&id.parse().unwrap())
            } else {
                mended.insert(id.parse().unwrap(), v.parse().unwrap())
            };
            assert!(
                earlier.is_none() == (operation == "I") && earlier.is_none_or(|earlier| earlier.to_string() != v),
                "{line}"
            );
        }
        assert!(mended.into_iter().eq(source));
    }
}

#[test]
fn a_patch_that_could_do_harm_is_refused() {
    let lab = Lab::new();
    let (table, twice, ragged) = (lab.texts(["a", "b"]), lab.csv("id,v\n1,a\n1,a\n"), lab.csv("id,v\n1,a\n2,b,c\n"));
    lab.file("p.csv", "earlier");
    for (source, flags, words) in [
        (&table, "", "needs a key"),
        (&twice, "-k id --allow-duplicates", "needs unique keys"),
        (&table, "-k id --mask v", "--mask"),
        (&table, "-k id --where \"v = 'a'\"", "no filter on 'v'"),
        (&table, "-k id --source-where 'id = 1'", "no filter of one side"),
        (&ragged, "-k id --option mode=DROPMALFORMED", "malformed"),
    ] {
        lab.refused(&format!("compare {source} {table} {flags} --patch p.csv --out out"), &["--patch", words]);
        assert!(!lab.path("p.csv").exists() && !lab.path("out").exists());
    }
    lab.refused(&format!("compare {table} {twice} -k id --patch {twice}"), &["one of the inputs"]);
    lab.refused(&format!("compare {table} {table} -k id --patch p.xlsx"), &["--patch", "does not name a format"]);
}

#[test]
fn each_dataset_of_a_job_gets_its_own_file() {
    let lab = Lab::with_fixtures();
    lab.refused("run fixtures/job.json --patch p.csv", &["--patch", "{table}"]);
    assert_eq!(lab.run("run fixtures/job.json --patch 'p/{table}.csv'").status, 1);
    let lines = |(name, bytes): (String, Vec<u8>)| (name, bytes.iter().filter(|&&byte| byte == b'\n').count());
    assert_eq!(
        lab.files("p").into_iter().map(lines).collect::<Vec<_>>(),
        [("orders.csv".into(), 1001), ("partitioned.csv".into(), 1)]
    );
}

#[test]
fn a_patch_spells_values_as_a_database_reads_them() {
    let lab = Lab::new();
    let source = lab.csv("day;n;at\n03/04/2026;1000,5;2026-01-01 10:00:00\n04/04/2026;\"\";\n");
    let at = column("Timestamp(ms)", "2026-01-01T09:00:00");
    let target = lab.parquet(&[("day", column("Date32", "2026-05-06")), ("n", column("Float64", "1")), ("at", at)]);
    let options = ["dateFormat=dd/MM/yyyy", "decimalSeparator=,", "timeZone=Europe/Paris"].join(" --source-option ");
    lab.run(&format!("compare {source} {target} -k day --source-option {options} --patch p.csv"));
    let expected =
        ["row_opern,day,n,at", "D,2026-05-06,,", "I,2026-04-03,1000.5,2026-01-01T09:00:00", "I,2026-04-04,,"];
    assert_eq!(sorted(&lab.read("p.csv")), expected);
}
