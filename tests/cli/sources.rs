//! Workbooks, Avro and Delta Lake, as other programs wrote them. `python/tests` has more, with the writers at hand.

use crate::lab::Lab;

const ORDERS: &str = "fixtures/orders.parquet";

#[cfg(feature = "excel")]
mod workbooks {
    use rust_xlsxwriter::Workbook;

    use super::*;

    const TRUTH: &str = "fixtures/workbooks/ledger.csv";

    /// Cells are separated by `|`. One that spells a number is one, unless it starts with `'`.
    fn workbook(lab: &Lab, rows: &[&str]) -> String {
        let mut book = Workbook::new();
        let sheet = book.add_worksheet();
        for (line, row) in rows.iter().zip(0..) {
            for (cell, column) in line.split('|').zip(0..).filter(|(cell, _)| !cell.is_empty()) {
                match cell.parse::<f64>() {
                    Ok(number) => sheet.write(row, column, number).unwrap(),
                    Err(_) => sheet.write(row, column, cell.trim_start_matches('\'')).unwrap(),
                };
            }
        }
        lab.file("in#.xlsx", book.save_to_buffer().unwrap())
    }

    #[test]
    fn cells_keep_their_types_in_every_format() {
        let lab = Lab::with_fixtures();
        for book in ["xlsx", "xls", "ods"].map(|suffix| format!("fixtures/workbooks/ledger.{suffix}")) {
            let found = lab.same(&book, TRUTH, "-k id --source-option sheet=ledger");
            let types =
                found.0["columns"].as_array().unwrap().iter().map(|own| own["types"]["source"].as_str().unwrap());
            let expected = "string float64 date timestamp(ms) time(ms) duration(ms) boolean json json";
            assert_eq!(types.collect::<Vec<_>>().join(" "), expected, "{book}");
            assert_eq!(found.exceptions(), "skipped_lines=1 skipped_lines=1");
            let changed = lab.csv(lab.read(TRUTH).replace("007", "7").replace("06:07", "06:08").replace("#DIV/0!", ""));
            assert_eq!(
                lab.compare(&book, &changed, "-k id --source-option sheet=Ledger").unmatched(),
                "zip=1 at=1 share=1"
            );
            lab.refused(&format!("compare {book} {TRUTH} -k id"), &["'Ledger', 'Rates' have data", "option sheet"]);
            lab.refused(&format!("compare {book} {TRUTH} -k id --source-option sheet=X"), &["no sheet 'X'", "Rates"]);
        }
    }

    /// A copy of a zipped workbook with some text replaced in its parts.
    fn rewritten(lab: &Lab, book: &str, edits: &[(&str, &str)]) -> String {
        use std::io::{Cursor, Read, Write};
        let mut archive = zip::ZipArchive::new(std::fs::File::open(lab.path(book)).unwrap()).unwrap();
        let mut copy = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for index in 0..archive.len() {
            let (mut part, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
            part.read_to_end(&mut bytes).unwrap();
            let text = edits
                .iter()
                .fold(String::from_utf8_lossy(&bytes).into_owned(), |text, (old, new)| text.replace(old, new));
            copy.start_file(part.name().unwrap(), zip::write::SimpleFileOptions::default()).unwrap();
            copy.write_all(text.as_bytes()).unwrap();
        }
        lab.file("in#.book", copy.finish().unwrap().into_inner())
    }

    #[test]
    fn what_the_library_would_drop_is_refused() {
        let (lab, mut book) = (Lab::with_fixtures(), Workbook::new());
        book.add_worksheet().write(0, 0, "v").unwrap().write_formula(1, 0, "=1+1").unwrap();
        let (book, asks) = (lab.file("formula.xlsx", book.save_to_buffer().unwrap()), r#"fullCalcOnLoad="1""#);
        lab.same(&rewritten(&lab, &book, &[(asks, "")]), &lab.csv("v\n0\n"), "");
        for edits in
            [&[(asks, r#"calcMode="manual" calcOnSave="0""#)][..], &[(asks, ""), ("Microsoft Excel", "Apache POI")]]
        {
            lab.refused(
                &format!("compare {book} {book}").replace(&book, &rewritten(&lab, &book, edits)),
                &["never calculated"],
            );
        }
        let far = r#"<table:table-row table:number-rows-repeated="1048576"/><table:table-row"#;
        for (edit, words) in
            [((r#"office:value-type="string""#, ""), "text but no value"), (("<table:table-row", far), "larger than")]
        {
            let book = rewritten(&lab, "fixtures/workbooks/ledger.ods", &[edit]);
            lab.refused(&format!("compare {book} {book} --option sheet=Rates"), &[words]);
        }
    }

    #[test]
    fn a_workbook_is_a_set_of_tables() {
        let lab = Lab::with_fixtures();
        lab.file("out/ledger.csv", lab.read(TRUTH));
        let run =
            || lab.run("compare fixtures/workbooks/ledger.ods out --tables -k Ledger:id --json --suggest job.json");
        assert_eq!((run().status, &run().json()["tables_only_in"]["source"][0]), (1, &"Rates".into()));
        lab.file("out/rates.csv", "id,rate\n1,0.25\n");
        assert_eq!((run().status, lab.run("run job.json").status), (0, 0));
    }

    #[test]
    fn the_header_is_found_as_in_csv() {
        let lab = Lab::new();
        let table = lab.csv("id,v\n1,a\n");
        lab.same(&workbook(&lab, &["", "|Title", "|id|v", "|1|a"]), &table, "-k id");
        assert_eq!(
            lab.same(&workbook(&lab, &["Title", "", "id|v", "1|a"]), &table, "").exceptions(),
            "skipped_lines=1"
        );
        // One column with a stray cell has no title.
        let [first, second] = ["a", "b"].map(|name| workbook(&lab, &["name", name, "c|x", "d"]));
        assert!(!lab.compare(&first, &second, "").passed());
        lab.same(&workbook(&lab, &["1|a"]), &table, "-k id --source-option columns=id,v");
        lab.same(&workbook(&lab, &["id|v", "1|n/a"]), &lab.csv("id,v\n1,\n"), "-k id --source-option nullValue=n/a");
        let doubtful = workbook(&lab, &["0|z", "id|v", "1|a"]);
        lab.refused(&format!("compare {doubtful} {table} -k id"), &["row 1 could be data", "skipRows=1"]);
        lab.same(&doubtful, &table, "-k id --source-option skipRows=1");
        let stray = lab.compare(&workbook(&lab, &["id|v", "1|a||x"]), &table, "-k id");
        assert_eq!((stray.passed(), &stray.0["columns_only_in"]["source"][0]), (false, &"_c3".into()));
    }

    #[test]
    fn a_column_of_several_types_loses_no_value() {
        let lab = Lab::new();
        let book = workbook(&lab, &["id|v", "1|0.1234567890123", "2|'007", "3|9007199254740992", "A4|x"]);
        let text = "id,v\n1,0.1234567890123\n2,007\n3,9007199254740992\nA4,x\n";
        for flags in ["-k id", ""] {
            assert_eq!(lab.same(&book, &lab.csv(text), flags).tally()[0], 4);
        }
        let changed = lab.csv(text.replace("123\n", "124\n").replace("007\n", "7\n").replace("992", "993"));
        assert_eq!(lab.compare(&book, &changed, "-k id").tally(), [1, 3, 0, 0]);
    }

    #[test]
    fn what_cannot_be_read_whole_is_refused() {
        let lab = Lab::with_fixtures();
        let flags = "-k id --option sheet=Ledger";
        lab.refused(
            &format!("compare fixtures/workbooks/uncalculated.xlsx {TRUTH} {flags}"),
            &["row 5", "never calculated"],
        );
        for name in ["zero.xlsx", "uncalculated.xls", "uncalculated.ods"] {
            lab.refused(&format!("compare fixtures/workbooks/{name} {TRUTH}"), &["never calculated"]);
        }
        for name in ["far.xls", "far.ods"] {
            lab.refused(
                &format!("compare fixtures/workbooks/{name} {TRUTH} --memory 256MB"),
                &["a workbook", "needs --memory"],
            );
        }
        for (name, bytes) in lab.files("fixtures/workbooks").into_iter().filter(|(name, _)| !name.ends_with("csv")) {
            let cut = lab.file(&format!("cut-{name}"), &bytes[..bytes.len() / 2]);
            lab.refused(&format!("compare {cut} {TRUTH} {flags}"), &["workbook"]);
        }
        let long: Vec<_> = (0..500).map(|row| format!("{row}|{row}{}", "x".repeat(30_000))).collect();
        let large = workbook(&lab, &long.iter().map(String::as_str).collect::<Vec<_>>());
        lab.refused(&format!("compare {large} {large} --memory 64MB"), &["a workbook", "needs --memory"]);
    }

    #[test]
    fn text_under_the_name_of_a_workbook_is_text() {
        let lab = Lab::new();
        lab.same(&lab.file("export.xls", "id\tv\n1\ta\n"), &lab.csv("id,v\n1,a\n"), "-k id");
    }
}

#[cfg(feature = "avro")]
#[test]
fn avro_is_read_whole_or_not_at_all() {
    let lab = Lab::with_fixtures();
    for flags in ["-k id", "-k id --threads 3 --memory 64MB", "--select status,amount"] {
        assert_eq!(lab.same("fixtures/orders.avro", ORDERS, flags).tally()[0], 1000);
    }
    assert_eq!(
        lab.compare("fixtures/orders.avro", "fixtures/orders.csv", "-k id --drop created").unmatched(),
        lab.compare(ORDERS, "fixtures/orders.csv", "-k id --drop created").unmatched()
    );
    let bytes = std::fs::read(lab.path("fixtures/orders.avro")).unwrap();
    assert_eq!(lab.pipe(&format!("compare - {ORDERS} -k id"), &bytes).status, 0);
    let marker = &bytes[bytes.len() - 16..];
    let first_block = bytes.windows(16).position(|window| window == marker).unwrap() + 16;
    // The library alone would take the first for a shorter table, and never end on the second.
    let mut undercounted = bytes.clone();
    undercounted[first_block] -= 2;
    for (broken, why) in [(&bytes[..bytes.len() - 40], "cut short"), (&undercounted, "more rows than it declares")] {
        let broken = lab.file("in#.avro", broken);
        lab.refused(&format!("compare {broken} {broken} -k id"), &[why]);
    }
}

#[cfg(feature = "delta")]
mod delta {
    use super::*;

    #[test]
    fn a_version_is_read_with_its_partitions() {
        let (lab, table) = (Lab::with_fixtures(), "fixtures/delta/orders");
        assert_eq!(lab.same(ORDERS, table, "-k id --target-option versionAsOf=0").tally()[0], 1000);
        let latest = lab.same(ORDERS, table, "-k id --source-where \"country <> 'JP'\"");
        latest.assert_noted("version 1 of the Delta table is read");
        assert_eq!(lab.compare(ORDERS, table, "-k id").tally()[2], 1000 - latest.tally()[0]);
        lab.refused(
            &format!("compare {ORDERS} {table} --target-option versionAsOf=2"),
            &["no version 2", "latest is 1"],
        );
        lab.refused(&format!("compare {ORDERS} {table}/country=US"), &["Delta Lake", "--where"]);
        lab.refused(&format!("compare {ORDERS} {ORDERS} --option format=delta"), &["not a Delta Lake table"]);
        lab.same(ORDERS, table, "--option versionAsOf=0");
        lab.refused(&format!("compare {ORDERS} {table} --source-option versionAsOf=0"), &["versionAsOf", "parquet"]);
    }

    #[test]
    fn deleted_rows_are_not_read() {
        let (lab, table) = (Lab::with_fixtures(), "fixtures/delta/deletion-vector");
        let live = lab.csv("id,value\n3,3\n4,4\n5,5\n6,6\n7,7\n8,8\n9,0\n");
        assert_eq!(lab.compare(table, &live, "-k id --select value").tally(), [6, 1, 0, 0]);
        let vector = lab.files(table).into_iter().find(|(name, _)| name.ends_with(".bin")).unwrap();
        lab.file(
            &format!("{table}/{}", vector.0),
            vector.1.iter().map(|byte| byte ^ u8::from(*byte == 2)).collect::<Vec<_>>(),
        );
        lab.refused(&format!("compare {table} {live} -k id"), &["Delta log"]);
    }

    #[test]
    fn older_files_get_the_widened_types() {
        let lab = Lab::with_fixtures();
        let columns =
            "int_long,float_double,short_double,date_timestamp_ntz,decimal_decimal_greater_scale,long_decimal";
        let rows = "2,3.4000000953674316,6,2024-09-09 00:00:00,67.89,4
9223372036854775807,1.234567890123,1.234567890123,2024-09-09 12:34:56.123456,12345678901.23456,123456789012345678.9";
        let truth = lab.csv(format!("{columns}\n{rows}\n"));
        assert_eq!(lab.same("fixtures/delta/widened", &truth, &format!("--select {columns}")).tally()[0], 2);
        let old = format!("--select {columns} --where 'float_double > 3.4' -k int_long");
        assert_eq!(lab.same("fixtures/delta/widened", &truth, &old).tally()[0], 1);
    }

    #[test]
    fn a_log_that_cannot_be_followed_is_refused() {
        let (table, commit) = ("fixtures/delta/deletion-vector", "_delta_log/00000000000000000000.json");
        for (from, to, words) in [
            (r#"Features": ["#, r#"Features": ["timeCrystals", "#, "timeCrystals"),
            (r#""path": "part-00000"#, r#""path": "s3://lake/part-00000"#, "other storage"),
            (r#""path": "part-00000"#, r#""path": "gone-00000"#, "VACUUM"),
            (r#"numRecords\":5"#, r#"numRecords\":6"#, "log says 6"),
        ] {
            let lab = Lab::with_fixtures();
            let log = lab.read(&format!("{table}/{commit}"));
            assert!(log.contains(from), "{from}");
            lab.file(&format!("{table}/{commit}"), log.replace(from, to));
            lab.refused(&format!("compare {table} {table}"), &[words]);
        }
        let lab = Lab::with_fixtures();
        lab.file(&format!("{table}/_delta_log/00000000000000000001.json"), "");
        lab.refused(&format!("compare {table} {table}"), &["version 1 is empty"]);
    }
}

#[test]
fn other_formats_are_told_their_line_of_python() {
    let lab = Lab::with_fixtures();
    lab.file("hudi/.hoodie/hoodie.properties", "");
    lab.file("iceberg/metadata/v1.metadata.json", "{}");
    lab.file("part-0", b"ORC\x0a\x06\0\0\0\0");
    for (table, line) in [("hudi", "hudi.HudiTableBuilder"), ("iceberg", "pyiceberg"), ("part-0", "pyarrow.dataset")] {
        lab.refused(&format!("compare {ORDERS} {table}"), &["rowdiff.compare(", line]);
    }
}

#[test]
fn a_web_page_is_no_table() {
    let lab = Lab::new();
    for page in ["<!DOCTYPE html>\n<p>Sign in</p>\n", "\n<HTML lang=en>\n<p>Sign in</p>\n"] {
        let page = lab.csv(page);
        lab.refused(&format!("compare {page} {page}"), &["web page"]);
        lab.same(&page, &page, "--option header=false");
    }
}

#[test]
fn a_password_is_not_repeated_with_a_mistake() {
    let lab = Lab::with_fixtures();
    for arguments in [
        "mysql://ann:hush@127.0.0.1/shop",
        &format!("{ORDERS} postgresql://ann:hush@127.0.0.1/shop"),
        "s3a://id:hush@lake/t",
    ] {
        let done = lab.run(&format!("compare {ORDERS} {arguments} -v"));
        assert!(done.status == 2 && !done.stderr.contains("hush") && done.stderr.contains('@'), "{done:?}");
    }
}

#[cfg(not(any(feature = "avro", feature = "databases", feature = "excel", feature = "object-stores")))]
#[test]
fn a_small_build_names_the_feature_that_it_lacks() {
    let lab = Lab::with_fixtures();
    for (table, feature) in [
        ("fixtures/orders.avro", "avro"),
        ("sqlite:fixtures/shop.db", "databases"),
        ("fixtures/delta/orders", "delta"),
        ("fixtures/workbooks/ledger.ods", "excel"),
        ("http://127.0.0.1:9/t.csv", "object-stores"),
    ] {
        lab.refused(&format!("compare {ORDERS} {table}"), &[&format!("cargo feature {feature}")]);
    }
}
