use std::sync::Arc;

use arrow::array::{BinaryArray, ListArray};
use arrow::datatypes::Int32Type;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::lab::{Dataset, Lab, column};

/// `column:kind=count` for every cause.
fn causes(dataset: &Dataset) -> String {
    let of_column = |column: &Value| {
        let shown = |cause: &Value| format!("{}:{}={}", column["name"], cause["kind"], cause["count"]).replace('"', "");
        column["causes"].as_array().unwrap().iter().map(shown).collect::<Vec<_>>()
    };
    dataset.0["columns"].as_array().unwrap().iter().flat_map(of_column).collect::<Vec<_>>().join(" ")
}

/// A kind, whether it is forgivable, words of its detail, and a source and a target made from a number.
type Plant = (&'static str, bool, &'static str, fn(u32) -> [String; 2]);

const PLANTS: [Plant; 17] = [
    ("null_vs_empty", true, "NULL in the source", |_| ["~".into(), String::new()]),
    ("null_vs_value", false, "NULL in the target", |n| [format!("x{n}"), "~".into()]),
    ("whitespace", true, "trimmed", |n| [format!("x{n}"), format!("x{n}\t")]),
    ("letter_case", true, "case", |n| [format!("é{n}"), format!("É{n}")]),
    ("leading_zeros", false, "source", |n| [format!("{n:09}"), format!("{n}")]),
    ("spelling", true, "the same number", |n| [format!("{n}.50"), format!("{n}.5")]),
    ("encoding", false, "Latin-1", |n| [format!("é{n}"), format!("Ã©{n}")]),
    ("float_noise", true, "last digits", |n| [format!("{n}.3"), format!("{n}.30000000000001")]),
    ("time_precision", true, "1ms", |n| {
        [format!("2026-01-01 10:00:00.{n:03}456"), format!("2026-01-01 10:00:00.{n:03}")]
    }),
    ("time_shift", true, "+5h30", |n| [format!("2026-01-01 10:00:00.{n:03}"), format!("2026-01-01 15:30:00.{n:03}")]),
    ("rounded", false, "2 decimals", |n| [format!("{n}.1261"), format!("{n}.13")]),
    ("scaled", false, "x-1", |n| [format!("{n}.5"), format!("-{n}.5")]),
    ("date_shift", false, "-1 day", |n| [format!("{}-03-05", 1900 + n), format!("{}-03-04", 1900 + n)]),
    ("affix", false, "suffix '_old' in the source", |n| [format!("x{n}_old"), format!("x{n}")]),
    ("truncated", false, "8 characters", |n| [format!("x{n:07}tail"), format!("x{n:07}")]),
    ("value_mapping", false, "'grey' -> 'gray'", |_| ["grey".into(), "gray".into()]),
    ("other", false, "", |n| [format!("x{n}"), format!("y{}", n * 7919 % 1009)]),
];

#[test]
fn every_kind_is_named_and_only_the_forgivable_get_a_rule() {
    for (kind, is_forgivable, detail, plant) in PLANTS {
        let lab = Lab::new();
        let side = |side: usize| {
            let cells = (1..=400).map(|n| if n % 10 == 0 { plant(n)[side].clone() } else { format!("same {n}") });
            lab.values(column("Utf8", &cells.collect::<Vec<_>>().join("|")))
        };
        let (source, target) = (side(0), side(1));
        let dataset = lab.compare(&source, &target, "-k id --suggest job.json");
        assert_eq!(causes(&dataset), format!("v:{kind}=40"));
        let cause = &dataset.0["columns"][0]["causes"][0];
        assert!(cause["detail"].as_str().unwrap_or_default().contains(detail) && cause["where"].is_null(), "{cause}");
        assert_eq!(lab.run("run job.json --json").dataset().passed(), is_forgivable, "{kind}");
        let flags = dataset.0["suggested_flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap());
        let flags = format!("-k id {}", flags.collect::<Vec<_>>().join(" "));
        assert_eq!(lab.compare(&source, &target, &flags).passed(), is_forgivable, "{flags}");
    }
}

#[test]
fn faults_are_located() {
    let lab = Lab::with_fixtures();
    let dataset = lab.compare("fixtures/orders.parquet", "fixtures/orders.csv", "-k id");
    let cause = |column: usize| &dataset.0["columns"][column]["causes"][0];
    assert_eq!(cause(0)["where"], Value::Null);
    assert_eq!(
        (&cause(2)["detail"], &cause(2)["where"]),
        (&json!("x100"), &json!({"column": "country", "value": "JP"}))
    );
    assert_eq!(cause(3)["where"], json!({"column": "country", "value": "US"}));
    assert_eq!(cause(4)["detail"], "-5h and -4h, as in America/New_York");
    assert_eq!(
        dataset.0["rows_only_in"]["source"]["key_range"],
        json!({"column": "id", "first": "701", "last": "712"})
    );
    assert_eq!(dataset.0["rows_only_in"]["source"]["where_range"], json!({"column": "id", "from": "701", "to": "712"}));
}

#[test]
fn random_differences_get_no_story() {
    for seed in 0..5 {
        let (lab, mut random) = (Lab::new(), Rng::with_seed(seed));
        let mut row = || {
            let time = format!("2026-01-01 {:02}:{:02}:{:02}", random.u8(..24), random.u8(..60), random.u8(..60));
            format!(
                "{},{},{}.{:02},{time}",
                random.bool(),
                random.char('a'..='e'),
                random.u32(1000..9000),
                random.u8(..100)
            )
        };
        let rows: Vec<[String; 2]> = (0..3000).map(|_| [row(), row()]).collect();
        let table = |side: usize| {
            let lines = rows
                .iter()
                .enumerate()
                .map(|(key, row)| format!("{key},{}\n", row[if key % 10 == 0 { side } else { 0 }]));
            lab.csv(format!("id,flag,grade,amount,time\n{}", lines.collect::<String>()))
        };
        let dataset = lab.compare(&table(0), &table(1), "-k id");
        for column in dataset.0["columns"].as_array().unwrap() {
            let causes = column["causes"].as_array().unwrap();
            assert!(causes.len() == 1 && causes[0]["kind"] == "other" && causes[0]["where"].is_null(), "{column}");
            assert!(causes[0]["where_range"].is_null(), "{column}");
        }
    }
}

#[test]
fn a_rule_that_would_hide_a_real_fault_is_left_out() {
    let lab = Lab::new();
    let (source, target) =
        (lab.texts(["0.3", "90000000000000000"]), lab.texts(["0.30000000000001", "90000000000000001"]));
    let dataset = lab.compare(&source, &target, "-k id --suggest job.json");
    dataset.assert_noted("would also hide");
    assert_eq!(lab.run("run job.json --json").dataset().unmatched(), "v=2");
}

#[test]
fn a_suggestion_covers_renamed_columns_and_every_spelling() {
    let lab = Lab::new();
    let source = lab.csv("id,name,v\n1,a,1.50\n2,b,2026-01-01 10:00\n3,c,x\n");
    let target = lab.csv("id;nm;v\n1;a ;1.5\n2;b;2026-01-01T10:00:00\n3;c;x\n");
    let dataset = lab.compare(&source, &target, "-k id --suggest job.json");
    assert_eq!(dataset.0["likely_renames"], json!([{"source": "name", "target": "nm"}]));
    assert!(lab.run("run job.json --json").dataset().passed(), "{}", lab.read("job.json"));
}

const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";

/// One row with this Arrow type, or in CSV if that is `csv`. Binary is given in hex, and a list by its digits.
fn one_cell(lab: &Lab, kind: &str, cell: &str) -> String {
    let bytes = || (0..cell.len()).step_by(2).map(|at| u8::from_str_radix(&cell[at..at + 2], 16).unwrap());
    let items = cell.bytes().map(|digit| Some(i32::from(digit) - 48));
    match kind {
        "csv" => lab.texts([format!("\"{}\"", cell.replace('"', "\"\""))]),
        "Binary" => lab.values(Arc::new(BinaryArray::from_iter_values([bytes().collect::<Vec<_>>()]))),
        "List" => lab.values(Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some(items)]))),
        _ => lab.values(column(kind, cell)),
    }
}

#[test]
fn a_spelling_is_named_with_the_flags_that_forgive_it() {
    let (lab, bare) = (Lab::new(), UUID.replace('-', ""));
    for (source, target, flags) in [
        (("Utf8", r#"{"a":1.0,"b":[2]}"#), ("csv", r#"{ "b": [2], "a": 1 }"#), "--type v=json"),
        (("csv", UUID), ("csv", &*bare.to_uppercase()), "--type v=uuid"),
        (("Binary", &*bare), ("csv", UUID), "--type v=uuid"),
        (("csv", r"\xdead"), ("csv", "0xDEAD"), "--type v=binary"),
        (("Binary", "dead"), ("csv", "3q0="), "--target-option binaryFormat=base64"),
        (("csv", "3q0="), ("csv", r"\xdead"), "--source-option binaryFormat=base64 --type v=binary"),
        (("csv", "Y"), ("csv", "on"), "--type v=boolean"),
        (("Utf8", "12.50-"), ("csv", "-12.5"), "--type v=number"),
        (("List", "12"), ("csv", "{2,1}"), "--ignore-order=v"),
        (("csv", "[1,2]"), ("csv", "[2, 1]"), "--type v=json --ignore-order=v"),
        (("csv", "P1DT2H"), ("csv", "1 day 02:00:00"), ""),
        (("csv", "{1,NULL,\"a b\"}"), ("csv", "[1,null,\"a b\"]"), ""),
    ] {
        let [source, target] = [source, target].map(|(kind, cell)| one_cell(&lab, kind, cell));
        let dataset = lab.compare(&source, &target, "-k id --suggest job.json");
        let suggested = dataset.0["suggested_flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap());
        assert_eq!((&*causes(&dataset), &*suggested.collect::<Vec<_>>().join(" ")), ("v:spelling=1", flags));
        assert_eq!(lab.run("run job.json --json").dataset().passed(), !flags.is_empty(), "{flags}");
    }
    for cells in
        [[r#"{"a":[1,2]}"#, r#"{"a":[2,1]}"#], ["[1,1,2]", "[1,2,2]"], ["0xdead", "0xdeaf"], ["P1M", "30 days"]]
    {
        let [source, target] = cells.map(|cell| one_cell(&lab, "csv", cell));
        assert_eq!(causes(&lab.compare(&source, &target, "-k id")), "v:other=1", "{cells:?}");
    }
}

#[test]
fn a_hint_names_the_flags_that_make_keys_and_whole_rows_pair() {
    let (lab, bare) = (Lab::new(), UUID.replace('-', ""));
    for (source, target, flags) in [
        (("csv", "2026-01-01 00:00:00+00"), ("csv", "2026-01-01 00:00:00.000000"), "--type v=timestamp"),
        (("csv", "1.50"), ("csv", "1.5"), "--type v=number"),
        (("Binary", "dead"), ("csv", "DEAD"), "--type v=binary"),
        (("Binary", "1234"), ("csv", "1234"), "--type v=binary"),
        (("Binary", "dead"), ("csv", "3q0="), "--target-option binaryFormat=base64"),
        (("Binary", &*bare), ("csv", UUID), "--type v=uuid"),
        (("Utf8", UUID), ("csv", &*bare), "--type v=uuid"),
        (("csv", r#"{"a":1,"b":2}"#), ("csv", r#"{"b": 2.0, "a": 1}"#), "--type v=json"),
        (("csv", "yes"), ("csv", "1"), "--type v=boolean"),
        (("List", "12"), ("List", "21"), "--ignore-order=v"),
    ] {
        let [source, target] = [source, target].map(|(kind, cell)| one_cell(&lab, kind, cell));
        for (key, unit) in [("-k v", "key"), ("", "row")] {
            let hints = &lab.compare(&source, &target, key).0["hints"];
            assert_eq!(*hints, json!([format!("1 one-sided {unit} would pair with {flags}")]));
            lab.same(&source, &target, &format!("{key} {flags}"));
        }
    }
    let [source, target] = tables(&lab, 5000, |n| [format!("{n}.0"), n.to_string()]);
    let hints = &lab.compare(&source, &target, "").0["hints"];
    assert_eq!(*hints, json!(["about 5,000 one-sided rows would pair with --type v=number"]));
}

#[test]
fn an_export_read_as_plain_text_is_told_of_dialects() {
    let lab = Lab::new();
    for (kind, cell, text, key) in [
        ("Utf8", "~", r"\N", "-k id"),
        ("Int32", "~", r"\N", "-k id"),
        ("Utf8", "a\nb", r"a\nb", "-k id"),
        ("Utf8", "~", r"\N", "-k v"),
        ("Utf8", "~", r"\N", ""),
    ] {
        lab.compare(&one_cell(&lab, kind, cell), &lab.texts([text]), key).assert_noted("option dialect");
    }
    let notes = lab.compare(&lab.texts([r"C:\new"]), &lab.texts([r"C:\old"]), "-k id").0["notes"].to_string();
    assert!(!notes.contains("dialect"), "{notes}");
}

#[test]
fn malformed_rows_are_on_the_verdicts_line() {
    let lab = Lab::new();
    let (source, target) = (lab.csv("id,v\n1,a\n2,b,c\n"), lab.csv("id,v\n1,a\n"));
    let summary =
        lab.run(&format!("compare {source} {target} -k id --option mode=DROPMALFORMED --html page.html")).stdout;
    let verdict = summary.lines().next().unwrap();
    assert!(verdict.starts_with("PASSED") && verdict.ends_with("; 1 malformed row dropped or padded"), "{summary}");
    assert!(lab.read("page.html").contains("; 1 malformed row dropped or padded"));
}

#[test]
fn keys_are_explained() {
    let lab = Lab::new();
    let (source, target) = (lab.csv("id,v\na,1\nb,1\nb,1\nc,1\nc,2\n"), lab.csv("id,v\nA,1\nb,1\nc,1\n"));
    let summary = lab.run(&format!("compare {source} {target} -k id")).stdout;
    assert!(summary.contains("1 one-sided key would pair with --ignore-case=id"), "{summary}");
    assert!(summary.contains("2 keys duplicated in source (b, c)"), "{summary}");
    assert!(summary.contains("1 with identical rows, 1 conflicting"), "{summary}");
    assert_eq!(lab.compare(&lab.texts(["a", "a"]), &lab.texts(["a", "b"]), "").0["likely_keys"], json!([["id"]]));
}

#[test]
fn the_summary_and_the_page_are_bounded() {
    let lab = Lab::new();
    let table = |mark: &str| {
        let line = |cell: &dyn Fn(u32) -> String| (0..2000).map(cell).collect::<Vec<_>>().join(",");
        let rows = (0..5).map(|key| format!("{key},{}\n", line(&|_| mark.repeat(300))));
        lab.csv(format!("id,{}\n{}", line(&|column| format!("c{column}")), rows.collect::<String>()))
    };
    let done = lab.run(&format!("compare {} {} -k id --html page.html", table("a"), table("b")));
    assert!(done.status == 1 && done.stdout.lines().count() <= 40 && lab.read("page.html").len() < 500_000);
}

/// Two tables of `id` and `v`, from a source's and a target's cell for each key.
fn tables(lab: &Lab, rows: u32, cells: impl FnMut(u32) -> [String; 2]) -> [String; 2] {
    let cells: Vec<_> = (1..=rows).map(cells).collect();
    [0, 1].map(|side| lab.texts(cells.iter().map(|both| &both[side])))
}

fn day(number: i32) -> String {
    chrono::NaiveDate::from_epoch_days(number).unwrap().to_string()
}

#[test]
fn random_days_and_affixes_get_no_story() {
    type Change = fn(&mut Rng) -> [String; 2];
    fn moved(random: &mut Rng, days: i32) -> [String; 2] {
        let start = random.i32(0..20_000);
        [day(start), day(start + days)]
    }
    let changes: [Change; 7] = [
        |random| [(); 2].map(|()| day(random.i32(0..20_000))),
        |random| moved(&mut random.fork(), random.i32(1..=3)),
        |random| moved(&mut random.fork(), random.i32(-30..=30)),
        |random| moved(&mut random.fork(), random.i32(1..400)),
        |random| [(); 2].map(|()| format!("n{}", random.u8(..200))),
        |random| [(); 2].map(|()| random.choice(["red", "dark red", "green", "dark green"]).unwrap().to_string()),
        |random| {
            let word: String = (0..random.u8(3..30)).map(|_| random.lowercase()).collect();
            [format!("{}{word}", random.lowercase()), word]
        },
    ];
    for (index, change) in changes.into_iter().enumerate() {
        for (seed, rows) in [(1, 100), (2, 300), (3, 3000)] {
            let (lab, mut random) = (Lab::new(), Rng::with_seed(seed));
            let [source, target] = tables(&lab, rows, |_| change(&mut random));
            let found = causes(&lab.compare(&source, &target, "-k id"));
            assert!(!found.contains("date_shift") && !found.contains("affix"), "{index} {rows}: {found}");
        }
    }
}

#[test]
fn edits_are_counted_exactly_among_noise_whatever_the_order() {
    let (lab, mut random) = (Lab::new(), Rng::with_seed(4));
    let mut rows: Vec<[String; 2]> = (0..12_000)
        .map(|key| {
            let (start, word) = (random.i32(0..20_000), "w".repeat(random.usize(1..300)) + &key.to_string());
            let (days, prefix) = match key % 40 {
                0 => (-7, "www.".to_string()),
                _ => (random.i32(100..90_000), format!("{}-", random.u32(..))),
            };
            [format!("{key},{},{word}\n", day(start)), format!("{key},{},{prefix}{word}\n", day(start + days))]
        })
        .collect();
    let results = ["--threads 1", "--threads 3 --memory 64MB"].map(|flags| {
        random.shuffle(&mut rows);
        let [source, target] =
            [0, 1].map(|side| lab.csv(format!("id,d,t\n{}", rows.iter().map(|row| &*row[side]).collect::<String>())));
        let dataset = lab.compare(&source, &target, &format!("-k id {flags}"));
        assert_eq!(causes(&dataset), "d:other=11700 d:date_shift=300 t:other=11700 t:affix=300");
        dataset.0["columns"].clone()
    });
    assert_eq!(results[0], results[1]);
    assert_eq!(results[0][1]["causes"][1]["detail"], "prefix 'www.' in the target only");
}

#[test]
fn a_replaced_placeholder_is_a_mapping_and_no_shift() {
    let lab = Lab::new();
    let [source, target] = tables(&lab, 30, |_| ["9999-12-31".into(), "2099-12-31".into()]);
    assert_eq!(causes(&lab.compare(&source, &target, "-k id")), "v:value_mapping=30");
}

#[test]
fn a_masked_affix_is_counted_and_not_shown() {
    let lab = Lab::new();
    let [source, target] = tables(&lab, 30, |n| [format!("x{n}"), format!("x{n}@secret")]);
    let dataset = lab.compare(&source, &target, "-k id --mask v");
    assert!(causes(&dataset) == "v:affix=30" && !dataset.0.to_string().contains("secret"), "{dataset:?}");
}

#[test]
fn nulls_against_empty_are_counted_in_each_direction() {
    let lab = Lab::new();
    let (source, target) = (lab.values(column("Utf8", "~|~|")), lab.values(column("Utf8", "||~")));
    let dataset = lab.compare(&source, &target, "-k id");
    assert_eq!(dataset.0["columns"][0]["causes"][0]["by_side"], json!({"source": 2, "target": 1}));
    let summary = lab.run(&format!("compare {source} {target} -k id")).stdout;
    assert!(summary.contains("2 NULL in the source, 1 in the target"), "{summary}");
}

#[test]
fn a_place_may_be_a_range() {
    let (lab, mut random) = (Lab::new(), Rng::with_seed(6));
    let (mut source, mut target) = (String::from("id,day,a,b\n"), String::from("id,day,a,b\n"));
    for key in 0..8000 {
        let number = random.i32(0..300);
        source += &format!("{key},{},x,x\n", day(number));
        let a = if (2001..=2900).contains(&key) { "X" } else { "x" };
        let b = if (31..=58).contains(&number) { "x " } else { "x" };
        if !(90..=95).contains(&number) || key < 3000 {
            target += &format!("{key},{},{a},{b}\n", day(number));
        }
    }
    let (source, target) = (lab.csv(source), lab.csv(target));
    let ranges = |flags: &str| {
        let dataset = lab.compare(&source, &target, flags).0;
        ["/columns/1/causes/0", "/columns/2/causes/0", "/rows_only_in/source"]
            .map(|path| dataset.pointer(path).unwrap()["where_range"].clone())
    };
    let range = |column: &str, from: &str, to: &str| json!({"column": column, "from": from, "to": to});
    let expected = [
        range("id", "2001", "2900"),
        range("day", "1970-02-01", "1970-02-28"),
        range("day", "1970-04-01", "1970-04-06"),
    ];
    assert_eq!(ranges("-k id"), expected);
    assert_eq!(ranges("-k id --mask id,day"), [Value::Null, Value::Null, Value::Null]);
    let summary = lab.run(&format!("compare {source} {target} -k id --html page.html")).stdout;
    for shown in [summary, lab.read("page.html")] {
        assert!(shown.contains("where id is 2001 to 2900") && shown.contains("1970-04-01 to 1970-04-06"), "{shown}");
    }
}

#[test]
fn one_real_fault_among_many_differences_is_shown_with_its_example() {
    type Bulk = fn(u32) -> [String; 2];
    let bulks: [(u32, u32, Bulk); 5] = [
        (29, 50, |n| [format!("x{n}"), format!("x{n} ")]),
        (29, 50, |n| [format!("x{n}"), format!("y{}", n * 7919 % 1009)]),
        (150, 20, |n| [format!("x{n}"), String::new()]),
        (1, 6000, |n| [format!("old{}", n % 400), format!("new{}", n % 400)]),
        (1, 6000, |n| [format!("x{n}"), format!("x{n}le")]),
    ];
    for (columns, rows, bulk) in bulks {
        let lab = Lab::new();
        let [source, target] = [0, 1].map(|side| {
            let line = |cell: &dyn Fn(u32) -> String| (1..=columns).map(cell).collect::<Vec<_>>().join(",");
            let cell = |key: u32, column: u32| match (key, column == columns) {
                (7, true) => ["need", "needful"][side].to_string(),
                _ => bulk(key)[side].clone(),
            };
            let lines = (0..rows).map(|key| format!("{key},{}\n", line(&|column| cell(key, column))));
            lab.csv(format!("id,{}\n{}", line(&|column| format!("c{column}")), lines.collect::<String>()))
        });
        let summary = lab.run(&format!("compare {source} {target} -k id --html page.html")).stdout;
        assert!(summary.lines().count() <= 50, "{summary}");
        if bulk(1)[1].starts_with('y') {
            assert_eq!(summary.matches(" -> ").count(), 29, "{summary}");
        } else {
            assert!(summary.contains("7: 'need' -> 'needful'"), "{summary}");
            assert!(lab.read("page.html").contains("need<mark>ful</mark>"));
        }
    }
}

#[test]
fn a_jobs_summary_counts_each_cause() {
    let lab = Lab::with_fixtures();
    let summary = lab.run("run fixtures/job.json").stdout;
    assert!(summary.contains("amount: 20 cells (20 scaled); 8: "), "{summary}");
}

#[test]
fn two_values_never_look_alike() {
    let lab = Lab::new();
    let text = |cell: &str| lab.values(column("Utf8", cell));
    let json = |cell: &str| lab.file("in#.jsonl", format!("{{\"id\":1,\"v\":{cell}}}\n{{\"id\":2,\"v\":[]}}\n"));
    let long = "x".repeat(500);
    for (source, target, flags, shown) in [
        (text("a\nb"), text(r"a\nb"), "", r"'a\nb' -> 'a\\nb'"),
        (text("~"), text("NULL"), "", "NULL -> 'NULL'"),
        (text("a' -> 'b"), text("c"), "", r"'a\' -> \'b' -> 'c'"),
        (text("caf\u{e9}"), text("cafe\u{301}"), "", r"'caf\u{e9}' -> 'cafe\u{301}'"),
        (text("pay"), text("p\u{430}y"), "", r"'pay' -> 'p\u{430}y'"),
        (text("a-b"), text("a\u{2010}b"), "", r"'a-b' -> 'a\u{2010}b'"),
        (text("ok"), text("ok\u{fe0f}"), "", r"'ok' -> 'ok\u{fe0f}'"),
        (text("José 東"), text("Jose 西"), "", "'José 東' -> 'Jose 西'"),
        (text(&format!("{long}1{long}")), text(&format!("{long}2{long}")), "", "xx1xx"),
        (lab.values(column("Binary", "A")), lab.values(column("Int32", "41")), "", "0x41 -> 41"),
        (json("\"[1]x\""), json("[1]"), "", "'[1]x' -> [1]"),
        (lab.values(column("Date32", "2026-01-01")), lab.values(column("Utf8", "x")), "", "2026-01-01 -> 'x'"),
        (
            lab.values(column("Timestamp(Second, None)", "2026-01-01T00:00:00")),
            lab.values(column("Timestamp(Second, None)", "2026-01-01T00:00:00")),
            "--target-option timeZone=+01:00",
            "(read as 2026-01-01T00:00:00Z) -> 2026-01-01T00:00:00 (read as 2025-12-31T23:00:00Z)",
        ),
    ] {
        let summary = lab.run(&format!("compare {source} {target} -k id {flags} --html page.html")).stdout;
        assert!(summary.contains(shown), "{shown} is not in {summary}");
        let page = lab.read("page.html").replace("<mark>", "").replace("</mark>", "");
        let cell = |class: &str| page.split(class).nth(1).unwrap().split("</td>").next().unwrap();
        assert_ne!(cell("\"source-value\""), cell("\"target-value\""));
    }
    let example = &lab.compare(&text("a\nb"), &text(r"a\nb"), "-k id").0["columns"][0]["causes"][0]["examples"][0];
    assert_eq!(*example, json!({"key": ["1"], "source": "a\nb", "target": r"a\nb"}));
}

#[test]
fn a_mapping_shows_where_long_values_differ() {
    let lab = Lab::new();
    let [source, target] = tables(&lab, 9, |_| ["grey", "gray"].map(|end| "x".repeat(300) + end));
    let detail = lab.compare(&source, &target, "-k id").0["columns"][0]["causes"][0]["detail"].to_string();
    assert!(detail.contains("xgrey' -> '…") && detail.contains("xgray'"), "{detail}");
}

#[test]
fn bytes_and_nan_never_look_like_text() {
    let lab = Lab::new();
    let shown = |source: &str, target: &str, flags: &str| lab.run(&format!("compare {source} {target} {flags}")).stdout;
    let (bytes, text) = (lab.values(column("Binary", "A|A")), lab.texts(["41"]));
    for (flags, words) in [("-k v", "only in source: 0x41"), ("-k v", "in source (0x41)"), ("--select v", "0x41")] {
        assert!(shown(&bytes, &text, flags).contains(words), "{words} is not in {}", shown(&bytes, &text, flags));
    }
    let list = |kind: &str, cell| {
        lab.values(arrow::compute::cast(&column(kind, cell), &format!("List({kind})").parse().unwrap()).unwrap())
    };
    assert!(shown(&list("Binary", "A"), &list("Utf8", "42"), "-k id").contains(r#"[0x41] -> ["42"]"#));
    let [bare, quoted] = ["NaN", "\"NaN\""].map(|item| lab.file("in#.jsonl", format!("{{\"id\":1,\"v\":[{item}]}}")));
    assert!(shown(&bare, &quoted, "-k id --type v=json").contains(r#"[NaN] -> ["NaN"]"#));

    let (raw, hex) = (lab.csv(b"1\t\xff\n"), lab.csv("1\tff\n"));
    let flags = "-k id --option dialect=mysql-outfile --option columns=id,v --name t --out out --out-format";
    shown(&raw, &hex, &format!("{flags} parquet"));
    assert_eq!(lab.table("out/unmatched_rows/t/v")[1], "t|1|0xff|ff");
    shown(&raw, &hex, &format!("{flags} json"));
    let lines = String::from_utf8(lab.files("out/unmatched_rows/t/v").into_values().flatten().collect()).unwrap();
    assert!(lines.contains(r#""v_src":"0xff","v_target":"ff""#), "{lines}");
}
