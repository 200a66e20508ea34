//! `--where`. The library's own tests hold random filters against a model.

use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;
use serde_json::json;

use crate::lab::{Lab, batch, column, parquet_bytes};

/// How many rows of each side a condition keeps. The tables must then be equal.
#[track_caller]
fn kept(lab: &Lab, source: &str, target: &str, flags: &str, condition: &str) -> u64 {
    lab.same(source, target, &format!("-k id {flags} --where {}", shlex::try_quote(condition).unwrap())).tally()[0]
}

#[test]
fn values_are_those_of_the_comparison() {
    let lab = Lab::new();
    let instants = r#"Timestamp(us, "UTC")"#;
    for (kind, cells, texts, flags, conditions) in [
        (
            "Decimal128(6, 2)",
            "9.5|10|-1|~",
            "9.50|1e1|-1.0|",
            "",
            &[("v < 10", 2), ("v > '9'", 2), ("v IN (-1, 9.500)", 2)][..],
        ),
        ("Int64", "9007199254740993|1", "9007199254740993|1", "", &[("v > 9007199254740992.5", 1)]),
        (
            "Float32",
            "0.1|NaN|-0|inf",
            "0.1|NaN|0|Infinity",
            "",
            &[("v = 0.1", 1), ("v > 1e300", 2), ("v <= 0", 1), ("v = 'NaN'", 1)],
        ),
        ("Boolean", "true|false|~", "yes|0|", "", &[("v", 1), ("NOT v", 1), ("v IS NOT FALSE", 2), ("v = 1", 1)]),
        (
            "Date32",
            "2026-01-02|2026-02-01",
            "02/01/2026|01/02/2026",
            "--option dateFormat=dd/MM/yyyy",
            &[("v < '2026-01-15'", 1)],
        ),
        (
            instants,
            "2026-01-01T20:00:00Z|2026-01-02T01:00:00Z",
            "2026-01-02 05:00:00|2026-01-02 10:00:00",
            "--target-option timeZone=Asia/Tokyo",
            &[("v >= DATE '2026-01-02'", 1), ("v > TIMESTAMP '2026-01-02 04:00:00+09:00'", 2)],
        ),
        (
            "Utf8",
            "EU|US|50%",
            "eu |us|50%",
            "--trim --ignore-case",
            &[("v = 'Eu'", 1), ("v LIKE 'U_'", 1), ("v LIKE '%!%' ESCAPE '!'", 1)],
        ),
        ("Utf8", "9|10|É", "9|10|É", "", &[("v > '9'", 1), ("v ILIKE 'é'", 1), ("id < 3 AND v > 9", 1), ("1 = 1", 3)]),
        ("Int32", "1|3", "1|3", "", &[("v > id", 1), ("\"v\" = `id`", 1)]),
    ] {
        let (typed, text) = (lab.values(column(kind, cells)), lab.texts(texts.split('|')));
        for &(condition, count) in conditions {
            assert_eq!(kept(&lab, &typed, &text, flags, condition), count, "{kind}: {condition}");
            assert_eq!(kept(&lab, &typed, &typed, flags, condition), count, "{kind} alone: {condition}");
        }
    }
}

#[test]
fn it_may_use_dropped_renamed_and_one_sided_columns() {
    let lab = Lab::new();
    let source = lab.csv("id,region,v\n1,EU,a\n2,US,b\n3,EU,c\n");
    let target = lab.csv("id,area,v,deleted\n1,EU,a,f\n2,US,x,f\n3,EU,c,f\n4,EU,d,t\n");
    let flags = "--rename region=area --drop region,deleted --target-where 'NOT deleted'";
    assert_eq!(kept(&lab, &source, &target, flags, "region = 'EU'"), 2);
    let done = lab.run(&format!("compare {source} {target} -k id {flags} --where 'id > 1' --where 'id < 3'"));
    assert!(done.stdout.contains("  source where (id > 1) AND (id < 3)\n  target where ("), "{done:?}");
    assert!(done.stdout.contains("0 matched, 1 changed, 0 only in source, 0 only in target"), "{done:?}");
    lab.refused(
        &format!("compare {source} {target} --where 'NOT deleted'"),
        &["the source has no column 'deleted'", "--target-where"],
    );
}

#[test]
fn a_cell_that_cannot_be_read_is_never_dropped() {
    let lab = Lab::new();
    let (clean, dirty, typed) = (lab.texts(["5", "7"]), lab.texts(["5", "n/a"]), lab.values(column("Int8", "5|7")));
    for (source, condition) in
        [(&clean, "v < 6"), (&clean, "NOT v > 6"), (&clean, "v IN (5) OR id = 1"), (&typed, "v = '5'")]
    {
        let arguments = format!("compare {source} {dirty} -k id --where \"{condition}\"");
        lab.refused(&arguments, &["target", &dirty, "'n/a'", "column 'v'", "a number", "nullValue"]);
    }
    // The rest of the condition settles that row.
    assert_eq!(kept(&lab, &dirty, &dirty, "", "v > 1 AND v <> 'n/a'"), 1);
    assert_eq!(lab.compare(&typed, &dirty, "-k id --target-where \"v <> 'n/a'\"").tally(), [1, 0, 1, 0]);
}

#[test]
fn what_cannot_be_meant_is_refused() {
    let lab = Lab::new();
    let (table, text) =
        (lab.parquet(&[("id", column("Int8", "1")), ("region", column("Utf8", "EU"))]), lab.texts(["1"]));
    let (deep, long) = (format!("{}id = 1{}", "(".repeat(500), ")".repeat(500)), "id = 1 OR ".repeat(3000) + "id = 1");
    for (condition, words) in [
        ("region = 'eu'", &["leaves no row", "region = 'eu'"][..]),
        ("regoin = 'EU'", &["did you mean 'region'"]),
        ("region = \"EU\"", &["neither table has a column 'EU'"]),
        ("id = 'one'", &["'id' is read as a number", "'one'"]),
        ("id LIKE '1%'", &["LIKE takes text"]),
        ("lower(region) = 'eu'", &["the function 'lower'"]),
        ("id + 1 = 2", &["the operator '+'"]),
        ("id IN (SELECT 1)", &["a subquery"]),
        ("id = 1 region", &["not valid SQL"]),
        ("id = 1; id = 2", &["not valid SQL"]),
        ("region = 'EU", &["not valid SQL"]),
        ("", &["not valid SQL"]),
        (&deep, &["nested"]),
        (&long, &["IN (...)"]),
    ] {
        lab.refused(&format!("compare {table} {table} -k id --where {}", shlex::try_quote(condition).unwrap()), words);
    }
    lab.refused(&format!("compare {text} {text} --where 'v > id'"), &["no order", "--type"]);
    // On Windows, a command has at most 32,767 characters.
    let list: Vec<_> = (1..if cfg!(windows) { 6_000 } else { 10_000 }).map(|number| number.to_string()).collect();
    assert_eq!(kept(&lab, &table, &table, "", &format!("id IN ({})", list.join(","))), 1);
    // One empty side is a difference.
    assert_eq!(lab.compare(&table, &table, "-k id --source-where 'id > 1'").tally(), [0, 0, 0, 1]);
}

#[test]
fn folders_that_cannot_match_are_not_opened() {
    let lab = Lab::new();
    let rows = |key: usize| parquet_bytes(&batch(&[("id", column("Int32", &key.to_string()))]), None);
    for day in 0..100 {
        lab.file(&format!("old/day={day}/part.parquet"), if day == 42 { rows(day) } else { b"damaged".into() });
    }
    let target = lab.parquet(&[("id", column("Int32", "41|42")), ("day", column("Int32", "41|42"))]);
    for condition in ["day = 42", "day = '42' AND id > 0", "day > 41 AND NOT day >= 43"] {
        let dataset = lab.same("old", &target, &format!("-k id --where \"{condition}\""));
        assert_eq!(dataset.0["sides"]["source"]["files"], 1);
        dataset.assert_noted("source: 99 files not read");
    }
    lab.refused(&format!("compare old {target} -k id --where 'day = 42 OR id = 7'"), &["day=0"]);
}

#[test]
fn a_folder_is_read_if_its_name_only_seems_to_rule_it_out() {
    let lab = Lab::new();
    // As text, 10 is less than 9, but the other side makes these numbers.
    let _ = [("9", 1), ("10", 2), ("95", 3)]
        .map(|(day, key)| lab.file(&format!("a/day={day}/p.csv"), format!("id\n{key}\n")));
    let typed = lab.parquet(&[("id", column("Int32", "3")), ("day", column("Int32", "95"))]);
    assert_eq!(lab.compare("a", &typed, "-k id --where \"day > '9'\"").tally(), [1, 0, 1, 0]);

    let _ = [("EU", "1,EU"), ("US", "2,EU")]
        .map(|(name, row)| lab.file(&format!("b/region={name}/p.csv"), format!("id,region\n{row}\n")));
    lab.refused("compare b b -k id --where \"region = 'EU'\"", &["b/region=US/p.csv"]);

    let _ = [("eu", "1\n2"), ("us", "3")]
        .map(|(name, keys)| lab.file(&format!("c/region={name}/p.csv"), format!("id\n{keys}\n")));
    let flags = "-k id --ignore-case --where \"region = 'EU'\"";
    assert_eq!(lab.compare("c", &lab.csv("id,region\n1,EU\n"), flags).tally(), [1, 0, 1, 0]);
}

#[test]
fn row_groups_that_cannot_match_are_not_read() {
    let lab = Lab::new();
    let rows = batch(&[
        ("id", column("UInt32", "1|2|3|4|4000000000|4000000001")),
        ("word", column("Utf8", "a|b|c|d|é|~")),
        ("amount", column("Decimal128(25, 2)", "-2|-1|0.5|1|2|3")),
        ("day", column("Date32", "2026-01-01|2026-01-02|2026-01-03|2026-01-04|2026-01-05|2026-01-06")),
        ("share", column("Float64", "0.1|0.2|0.3|NaN|0.5|0.6")),
    ]);
    let mut bytes =
        parquet_bytes(&rows, Some(WriterProperties::builder().set_max_row_group_row_count(Some(2)).build()));
    let whole = lab.file("whole.parquet", &bytes);
    // NaN is in no statistics, and is the greatest number.
    assert_eq!(kept(&lab, &whole, &whole, "", "share > 0.55"), 2);
    assert_eq!(kept(&lab, &whole, &whole, "", "id > 4 AND word IS NULL OR word > 'z'"), 2);

    let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap();
    for (start, length) in
        [0, 2].iter().flat_map(|&group| metadata.row_group(group).columns()).map(|chunk| chunk.byte_range())
    {
        bytes[start as usize..][..length as usize].fill(0xff);
    }
    let damaged = lab.file("damaged.parquet", bytes);
    for condition in [
        "id IN (3, 4)",
        "word BETWEEN 'c' AND 'z'",
        "amount > -1 AND amount < 2",
        "day > '2026-01-02' AND day <= '2026-01-04'",
    ] {
        assert_eq!(kept(&lab, &damaged, &whole, "", condition), 2, "{condition}");
    }
    lab.refused(&format!("compare {damaged} {whole} -k id --where 'id > 1'"), &["damaged.parquet"]);
}

#[test]
fn a_masked_value_stays_out_of_the_filter_that_is_shown() {
    let lab = Lab::new();
    let table = lab.texts(["secret", "other"]);
    let flags = "-k id --mask v --html p.html --markdown s.md --junit j.xml --json";
    let done = lab.run(&format!("compare {table} {table} {flags} --where \"V = 'secret'\""));
    assert_eq!(done.dataset().0["sides"]["source"]["filter"], json!("V = …"));
    assert!(!(done.stdout + &["p.html", "s.md", "j.xml"].map(|file| lab.read(file)).concat()).contains("secret"));
    for condition in ["v > 1", "v = 'secrets'", "v = 1 'secret'"] {
        let done = lab.run(&format!("compare {table} {table} {flags} --where \"{condition}\""));
        assert!(done.status == 2 && !done.stderr.contains("secret"), "{done:?}");
    }
}

#[test]
fn untyped_text_is_ordered_as_dates_against_a_string_that_is_one() {
    let lab = Lab::new();
    let days = lab.texts(["05/03/2026", "06/03/2026", "25/01/2026"]);
    assert_eq!(kept(&lab, &days, &days, "--option dateFormat=dd/MM/yyyy", "v >= '2026-03-01'"), 2);
    lab.refused(&format!("compare {days} {days} --where \"v >= '2026-03-01'\""), &["cannot read", "dateFormat"]);
    assert_eq!(kept(&lab, &days, &days, "--type v=text", "v >= '2026-03-01'"), 1);
    let times = lab.texts(["2026-03-01 10:00:00", "2026-03-01 08:00:00"]);
    assert_eq!(kept(&lab, &times, &times, "", "v >= '2026-03-01T09:00:00'"), 1);
}

#[test]
fn a_masked_value_in_the_wrong_quotes_is_not_shown_as_a_name() {
    let lab = Lab::new();
    let table = lab.file("set/a.csv", "id,v\n1,SECRET\n");
    for sides in [format!("{table} {table}"), "set set --tables".into()] {
        let done = lab.run(&format!("compare {sides} --mask v --where 'v = SECRET'"));
        assert!(done.status == 2 && !done.stderr.contains("SECRET"), "{done:?}");
    }
}
