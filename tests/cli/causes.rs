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

const PLANTS: [Plant; 15] = [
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

#[test]
fn keys_are_explained() {
    let lab = Lab::new();
    let (source, target) = (lab.csv("id,v\na,1\nb,1\nb,1\nc,1\nc,2\n"), lab.csv("id,v\nA,1\nb,1\nc,1\n"));
    let summary = lab.run(&format!("compare {source} {target} -k id")).stdout;
    assert!(summary.contains("1 one-sided key would pair with --ignore-case=id"), "{summary}");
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
