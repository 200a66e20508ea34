//! `--memory` caps resident memory.
#![cfg(target_os = "linux")]

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, ListArray, StringArray, StringViewArray, UInt32Array};
use arrow::datatypes::Int64Type;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;

use crate::lab::{Done, Lab, batch, parquet_bytes};
use crate::pages::large_pages;

const LEAST: u64 = 64_000_000;
/// An unoptimised build has twice the code. It counts as this much, which is about what a release build has resident.
fn most_code_kib() -> u64 {
    if cfg!(debug_assertions) && std::env::var_os("ROWDIFF").is_none() { 21 << 10 } else { u64::MAX }
}

#[track_caller]
fn capped(lab: &Lab, before: &str, arguments: &str) -> Done {
    capped_at(LEAST, lab, before, arguments)
}

#[track_caller]
fn capped_at(cap: u64, lab: &Lab, before: &str, arguments: &str) -> Done {
    // The kernel keeps the highest mark, so only the last moments go unseen.
    let watch = "while grep -E 'VmHWM|RssFile' /proc/$!/status; do sleep 0.01; done >peak 2>/dev/null; wait $!";
    let done = lab.shell(&format!("{before} rowdiff {arguments} --memory {cap} & {watch}"));
    // It may also take pages of code back after the peak, so those are counted at their highest too.
    let highest = |name: &str| {
        let kib = |line: &str| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok();
        lab.read("peak").lines().filter_map(kib).max().unwrap()
    };
    let peak = highest("VmHWM:") - highest("RssFile:").saturating_sub(most_code_kib());
    // A run that ends at once is seen only as it starts.
    let least = if lab.read("peak").lines().count() > 8 { 4 << 20 } else { 0 };
    assert!((least..=cap).contains(&(peak * 1024)), "{arguments} took {peak} KiB");
    done
}

fn table(lab: &Lab, rows: u64, width: usize, key: fn(u64) -> u64, mark: &str) -> String {
    let line = |row: u64| {
        format!("{},{mark}{}\n", key(row), format!("{:016x}", row.wrapping_mul(0x9e37_79b9_7f4a_7c15)).repeat(width))
    };
    lab.csv(format!("id,v\n{}", (0..rows).map(line).collect::<String>()))
}

#[test]
fn the_cap_holds_when_every_row_differs_whatever_the_shape() {
    let unique: fn(u64) -> u64 = |row| row;
    for (rows, width, key, keys) in [(200_000, 12, unique, 200_000), (200_000, 12, |_| 0, 1), (400, 8000, unique, 400)]
    {
        let lab = Lab::new();
        let (source, target) = (table(&lab, rows, width, key, "a"), table(&lab, rows, width, key, "b"));
        let done = capped(&lab, &format!("cat {target} |"), &format!("compare {source} - -k id --json --out out"));
        assert_eq!((done.dataset().tally(), done.dataset().unmatched()), ([0, keys, 0, 0], format!("v={rows}")));
        assert!(done.json()["stats"]["spilled_bytes"] != 0);
    }
}

#[test]
fn the_cap_holds_for_the_changed_rows_and_the_patch() {
    let lab = Lab::new();
    let [source, target] = ["a", "b"].map(|mark| table(&lab, 200_000, 12, |row| row, mark));
    for files in ["--changed-rows c.parquet --patch p.parquet", "--changed-rows c.xlsx"] {
        assert_eq!(capped(&lab, "", &format!("compare {source} {target} -k id {files}")).status, 1);
    }
    assert_eq!(lab.same(&source, "p.parquet", "-k id --drop row_opern").tally(), [200_000, 0, 0, 0]);
}

#[test]
fn the_cap_holds_for_a_store() {
    let lab = Lab::new();
    let [first, second] = ["a", "b"].map(|mark| table(&lab, 200_000, 12, |row| row, mark));
    for arguments in [
        &*format!("capture store {first} -k id --date 2026-01-01"),
        &format!("capture store {second} --date 2026-01-02"),
        "export store --as-of 2026-01-01 --out then.jsonl",
        "log store --row id=7",
        "verify store",
        &format!("compare {first} then.jsonl -k id"),
    ] {
        assert_eq!(capped(&lab, "", arguments).status, 0, "{arguments}");
    }
}

#[test]
fn small_inputs_never_touch_the_disk() {
    let done = Lab::with_fixtures().run("run fixtures/job.json --json --memory 64MB");
    assert_eq!(done.json()["stats"]["spilled_bytes"], 0);
}

#[test]
fn the_cap_holds_when_short_rows_are_padded() {
    let lab = Lab::new();
    let header: String = (1..1000).map(|column| format!(",c{column}")).collect();
    let [source, target] = [",a", ",b"].map(|last| {
        lab.csv(format!("id{header}{}{last}\n", (0..20_000).map(|row| format!("\n{row}")).collect::<String>()))
    });
    let done = capped(&lab, "", &format!("compare {source} {target} -k id --option mode=PERMISSIVE --json"));
    assert_eq!((done.dataset().tally(), done.dataset().unmatched()), ([19_999, 1, 0, 0], "c1=1".into()));
}

#[test]
fn the_cap_holds_when_threads_take_turns_at_large_row_groups() {
    let lab = Lab::new();
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..40_000));
    let names: Vec<_> = (0..250).map(|column| format!("c{column}")).collect();
    let columns: Vec<_> = names.iter().map(|name| (name.as_str(), numbers.clone())).collect();
    let one_page_each =
        WriterProperties::builder().set_dictionary_enabled(false).set_data_page_row_count_limit(1 << 20);
    let first = lab.file("part-0.parquet", parquet_bytes(&batch(&columns), Some(one_page_each.build())));
    for part in 1..8 {
        std::fs::hard_link(lab.path(&first), lab.path(&format!("part-{part}.parquet"))).unwrap();
    }
    let arguments = "compare 'part-*' 'part-*' -k c0 --allow-duplicates --threads 8 --json";
    assert_eq!(capped_at(200 << 20, &lab, "", arguments).dataset().tally(), [40_000, 0, 0, 0]);
}

/// A table of keys and `values` is equal to itself within the cap.
#[track_caller]
fn assert_capped(values: ArrayRef, properties: WriterProperties) {
    let (lab, rows) = (Lab::new(), values.len());
    let table = batch(&[("id", Arc::new(Int64Array::from_iter_values(0..rows as i64))), ("v", values)]);
    let file = lab.file("in.parquet", parquet_bytes(&table, Some(properties)));
    let done = capped(&lab, "", &format!("compare {file} {file} -k id --json"));
    assert_eq!(done.dataset().tally(), [rows as u64, 0, 0, 0]);
}

#[test]
fn the_cap_holds_when_a_few_lists_hold_nearly_all_the_items() {
    let list = |row: usize| Some(std::iter::repeat_n(Some(7), if (1000..1150).contains(&row) { 40_000 } else { 0 }));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>((0..100_000).map(list));
    assert_capped(Arc::new(lists), WriterProperties::default());
}

#[test]
fn the_cap_holds_for_long_texts_in_a_huge_page_or_in_a_tiny_one() {
    let texts = StringViewArray::from(vec![String::new(), "a".repeat(300_000)]);
    let picks: UInt32Array = (0..100_000).map(|row| u32::from((1000..1300).contains(&row))).collect();
    let texts = arrow::compute::take(&texts, &picks, None).unwrap();
    for encoding in [Encoding::PLAIN, Encoding::DELTA_BYTE_ARRAY] {
        let properties = large_pages(1 << 30, Compression::SNAPPY).set_column_encoding("v".into(), encoding);
        assert_capped(texts.clone(), properties.build());
    }
}

/// Runs within the least cap or else within the one that its error names.
#[track_caller]
fn capped_or_as_named(lab: &Lab, arguments: &str) -> Done {
    let done = capped(lab, "", arguments);
    let named = done.stderr.split("--memory ").nth(1).and_then(|rest| rest.split("MiB").next()?.parse::<u64>().ok());
    named.map_or(done, |mebibytes| capped_at(mebibytes << 20, lab, "", arguments))
}

#[test]
fn the_cap_holds_for_a_long_list_that_must_be_parsed() {
    let lab = Lab::new();
    let [source, target] =
        [0, 1].map(|last| lab.file("#.jsonl", format!("{{\"id\":1,\"v\":[{}{last}]}}\n", "0,".repeat(300_000))));
    for key in ["-k id", ""] {
        assert_eq!(capped_or_as_named(&lab, &format!("compare {source} {target} {key}")).status, 1);
    }
}

#[test]
fn a_wide_table_gets_row_groups_that_are_larger_than_its_buffers() {
    let lab = Lab::new();
    let line = |row: usize| (0..400).map(|column| format!("{:08}", row + column)).collect::<Vec<_>>().join(",") + "\n";
    let table = lab.csv((0..2001).map(line).collect::<String>());
    assert_eq!(capped(&lab, "", &format!("capture store {table} -k 00000000 --threads 1")).status, 0);
    let groups = |bytes: Vec<u8>| {
        ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes)).unwrap().num_row_groups()
    };
    assert!((1..=2).contains(&lab.files("store/snapshot").into_values().map(groups).sum::<usize>()));
}

#[test]
fn the_cap_holds_for_a_store_of_very_many_columns() {
    let lab = Lab::new();
    let line = |row: usize| (0..2000).map(|column| (row + column).to_string()).collect::<Vec<_>>().join(",") + "\n";
    let table = lab.csv((0..600).map(line).collect::<String>());
    for day in [1, 2] {
        assert_eq!(capped_or_as_named(&lab, &format!("capture store {table} -k 0 --date 2026-01-0{day}")).status, 0);
    }
    assert_eq!(capped_or_as_named(&lab, "export store --out e.parquet").status, 0);
    assert_eq!(lab.same(&table, "e.parquet", "-k 0").tally()[0], 599);
}

#[test]
fn the_cap_holds_when_a_large_row_group_follows_a_small_one() {
    let lab = Lab::new();
    let names: Vec<_> = (0..2000).map(|column| format!("c{column}")).collect();
    for (part, rows) in [0..218, 218..599, 599..817, 817..1198].into_iter().enumerate() {
        let texts: ArrayRef = Arc::new(StringArray::from_iter_values(rows.map(|row| (row + 1000).to_string())));
        let columns: Vec<_> = names.iter().map(|name| (name.as_str(), texts.clone())).collect();
        let snappy = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        lab.file(&format!("t/{part}.parquet"), parquet_bytes(&batch(&columns), Some(snappy)));
    }
    // At these caps, either row group would fit in memory, but not the two together.
    for (cap, threads) in [(100 << 20, 2), (112 << 20, 4)] {
        let arguments = format!("fingerprint t -k c0 --out t.rowdiff --threads {threads}");
        assert_eq!(capped_at(cap, &lab, "", &arguments).status, 0);
    }
}

/// One table in this format, with a row of numbers for each key.
#[cfg(all(feature = "avro", feature = "excel"))]
fn encoded(format: &str, keys: std::ops::Range<usize>, names: &[String]) -> Vec<u8> {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(keys.clone().map(|key| key as i64)));
    let table = batch(&names.iter().map(|name| (&**name, numbers.clone())).collect::<Vec<_>>());
    let lines = |line: &dyn Fn(usize) -> String| keys.clone().map(|key| line(key) + "\n").collect::<String>();
    let cells = |cell: &dyn Fn(&String) -> String| names.iter().map(cell).collect::<Vec<_>>().join(",");
    let csv = format!("{}\n{}", names.join(","), lines(&|key| cells(&|_| key.to_string())));
    match format {
        "csv" => csv.into(),
        "csv.gz" => compressed(flate2::read::GzEncoder::new(csv.as_bytes(), Default::default())),
        "jsonl" => lines(&|key| format!("{{{}}}", cells(&|name| format!("\"{name}\":{key}")))).into(),
        "parquet" => parquet_bytes(&table, None),
        "arrow" => {
            let mut writer = arrow::ipc::writer::FileWriter::try_new(Vec::new(), &table.schema()).unwrap();
            writer.write(&table).unwrap();
            writer.into_inner().unwrap()
        }
        "avro" => {
            let long = |number: usize| {
                let groups = std::iter::successors(Some(number * 2), |rest| Some(rest >> 7).filter(|&own| own > 0));
                groups.map(|rest| rest as u8 & 0x7f | u8::from(rest > 0x7f) << 7).collect::<Vec<_>>()
            };
            let sized = |bytes: &[u8]| [&long(bytes.len()), bytes].concat();
            let fields = cells(&|name| format!(r#"{{"name":"{name}","type":"long"}}"#));
            let schema = format!(r#"{{"type":"record","name":"r","fields":[{fields}]}}"#);
            let metadata =
                ["avro.schema", &schema, "avro.codec", "deflate"].map(|text| sized(text.as_bytes())).concat();
            let rows: Vec<u8> = keys.clone().flat_map(|key| long(key).repeat(names.len())).collect();
            let block = sized(&compressed(flate2::read::DeflateEncoder::new(&rows[..], Default::default())));
            [b"Obj\x01\x04", &metadata[..], &[0; 17], &long(keys.len()), &block, &[0; 16]].concat()
        }
        _ => {
            let mut book = rust_xlsxwriter::Workbook::new();
            let sheet = book.add_worksheet().write_row(0, 0, names).unwrap();
            sheet.write_row_matrix(1, 0, keys.map(|key| vec![key as u32; names.len()])).unwrap();
            book.save_to_buffer().unwrap()
        }
    }
}

#[cfg(all(feature = "avro", feature = "excel"))]
fn compressed(mut encoder: impl std::io::Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
#[cfg(all(feature = "avro", feature = "excel"))]
fn the_cap_holds_for_many_small_things_in_every_format() {
    // An unoptimised build takes a tenth as many, which still broke the cap for most formats.
    let scale = if std::env::var_os("ROWDIFF").is_some() { 10 } else { 1 };
    let mut random = fastrand::Rng::with_seed(1);
    for format in ["csv", "csv.gz", "jsonl", "parquet", "arrow", "avro", "xlsx"] {
        let (many, wide) = (if format == "xlsx" { 50 } else { 400 } * scale, 1600 * scale);
        // The files, the columns of each, and whether each has a column of its own.
        for (files, columns, is_ragged) in [(many, 3, false), (many / 4, 2, true), (1, wide, false)] {
            let (lab, mut rows) = (Lab::new(), 0);
            for file in 0..files {
                let names = (0..columns).chain(is_ragged.then_some(columns + file)).map(|column| format!("c{column}"));
                let keys = rows..rows + random.usize(1..10);
                rows = keys.end;
                lab.file(&format!("t/{file:05}.{format}"), encoded(format, keys, &names.collect::<Vec<_>>()));
            }
            println!("{files} files of {format} with {columns} columns");
            let done = capped_or_as_named(&lab, &format!("compare t t -k c0 --threads {} --json", random.usize(1..9)));
            assert_eq!(done.dataset().tally(), [rows as u64, 0, 0, 0]);
        }
    }
}

#[test]
fn the_cap_holds_for_the_findings_of_many_tables() {
    let (lab, tables) = (Lab::new(), if std::env::var_os("ROWDIFF").is_some() { 2000 } else { 250 });
    for (side, table) in (0..tables).flat_map(|table| [(0, table), (1, table)]) {
        let line = |row: usize| format!("{row}{}\n", format!(",{}", row * 7 + side * (row + 1)).repeat(19));
        let header: String = (0..19).map(|column| format!(",c{column}")).collect();
        lab.file(&format!("{side}/{table}.csv"), format!("id{header}\n{}", (0..6).map(line).collect::<String>()));
    }
    let done = capped_or_as_named(&lab, "compare 0 1 --tables -k id --html p.html --junit j.xml --json");
    assert_eq!(done.json()["datasets"].as_array().unwrap().len(), tables);
}
