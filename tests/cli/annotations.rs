//! What Parquet and Arrow files say about themselves. The fixtures come from the real writers.

use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeListArray, Int64Array, ListArray, RecordBatch, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field, Schema};
use arrow::ipc::writer::StreamWriter;
use parquet::file::properties::WriterProperties;
use parquet_variant_compute::json_to_variant;

use crate::lab::{Lab, column, parquet_bytes};

fn fixture(name: &str) -> String {
    format!("fixtures/annotated/{name}.parquet")
}

/// The values in `v`, with an extension type unless its name is empty.
fn rows(values: ArrayRef, extension: [&str; 2], metadata: &[(&str, &str)]) -> RecordBatch {
    let marks = ["ARROW:extension:name", "ARROW:extension:metadata"].into_iter().zip(extension);
    let mut field = Field::new("v", values.data_type().clone(), true);
    field.metadata_mut().extend(marks.filter(|_| !extension[0].is_empty()));
    let mut schema = Schema::new(vec![Field::new("id", "Int64".parse().unwrap(), false), field]);
    schema.metadata.extend(metadata.iter().copied());
    let keys = Int64Array::from_iter_values(1..=values.len() as i64);
    RecordBatch::try_new(schema.into(), vec![Arc::new(keys), values]).unwrap()
}

fn ipc(lab: &Lab, rows: &RecordBatch) -> String {
    let mut writer = StreamWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    writer.write(rows).unwrap();
    lab.file("in#.arrow", writer.into_inner().unwrap())
}

fn parquet(lab: &Lab, rows: &RecordBatch) -> String {
    lab.file("in#.parquet", parquet_bytes(rows, None))
}

/// Each row's value in a list of its own, which moves the extension type inside.
fn listed(rows_of: &RecordBatch) -> RecordBatch {
    let offsets = OffsetBuffer::from_lengths(vec![1; rows_of.num_rows()]);
    let lists = ListArray::new(rows_of.schema().fields()[1].clone(), offsets, rows_of.column(1).clone(), None);
    rows(Arc::new(lists), ["", ""], &[])
}

fn replaced(lab: &Lab, path: &str, old: &[u8], new: &[u8]) -> String {
    let mut bytes = std::fs::read(lab.path(path)).unwrap();
    let at = bytes.windows(old.len()).rposition(|window| window == old).unwrap();
    bytes[at..at + new.len()].copy_from_slice(new);
    lab.file("in#.parquet", bytes)
}

#[test]
fn sparks_legacy_calendar_is_rebased_in_the_writers_zone() {
    let lab = Lab::with_fixtures();
    lab.same("fixtures/spark-written/legacy_calendar", "fixtures/spark-written/legacy_calendar.csv", "-k id");
    for zone in ["los-angeles", "kolkata", "sydney"] {
        let [legacy, corrected] = ["legacy", "corrected"].map(|mode| fixture(&format!("spark-{zone}-{mode}")));
        assert_eq!(lab.same(&legacy, &corrected, "-k id").tally()[0], 9);
    }
    // Old versions record no zone.
    let (legacy, corrected) = (fixture("spark-kolkata-legacy"), fixture("spark-kolkata-corrected"));
    let zoneless = replaced(&lab, &legacy, b"spark.timeZone", b"spark.somewhat");
    assert_eq!(lab.compare(&zoneless, &corrected, "-k id").unmatched(), "t=7 nested=7");
    lab.same(&zoneless, &corrected, "-k id --option timeZone=Asia/Kolkata");
}

#[test]
fn a_stray_spark_key_cuts_no_nanoseconds() {
    let (lab, stray) = (Lab::with_fixtures(), fixture("pyarrow-stray-key"));
    let whole_second = lab.texts(["1970-01-01T00:00:01Z"]);
    lab.same(&stray, &lab.texts(["1970-01-01T00:00:01.000000001Z"]), "-k id");
    assert_eq!(lab.compare(&stray, &whole_second, "-k id").unmatched(), "v=1");
    let impostor = replaced(&lab, &stray, b"parquet-cpp", b"parquet-mr ");
    lab.refused(&format!("compare {impostor} {whole_second} -k id"), &["finer"]);
}

#[test]
fn a_column_that_cannot_be_read_can_be_dropped() {
    let lab = Lab::with_fixtures();
    let (other, encrypted) = (lab.texts(["x"]), fixture("pyarrow-encrypted-column"));
    lab.refused(&format!("compare {} {other} -k id", fixture("pyarrow-encrypted-footer")), &["is encrypted"]);
    lab.refused(&format!("compare {encrypted} {other} -k id"), &["is encrypted", "'v'"]);
    lab.same(&encrypted, &other, "-k id --drop v");

    // In Thrift: the column's name and its logical type, which becomes one that does not exist.
    let unknown = replaced(&lab, &lab.values(column("Time64(Nanosecond)", "12:00:00")), b"v\x6c\x7c", b"v\x6c\x9c");
    lab.refused(&format!("compare {unknown} {other} -k id"), &["'v'", "not supported"]);
    lab.same(&unknown, &other, "-k id --drop v");
}

#[test]
fn sparks_intervals_are_honoured_at_any_depth() {
    let lab = Lab::with_fixtures();
    let flat = lab.csv("id,months,span\n1,P1Y2M,PT24H3S\n");
    lab.same(&fixture("spark-intervals"), &flat, "-k id --drop nested");
    let nested = lab.csv("id,nested\n1,x\n");
    let shown = lab.run(&format!("compare {} {nested} -k id --select nested", fixture("spark-intervals"))).stdout;
    assert!(shown.contains(r#"[{"m":{"k":"14 months"#), "{shown}");
    assert!(
        !lab.compare("fixtures/spark-written/one_month", "fixtures/spark-written/one_microsecond", "-k id").passed()
    );
}

#[test]
fn json_and_variant_columns_are_json_values() {
    let lab = Lab::with_fixtures();
    let documents = |last_digit: u8| {
        let texts = format!(
            r#"{{"b":[1.50,null,"x"],"a":1}}|{{"a":900719925474099{last_digit},"z":{{"x":2,"y":1}}}}|{{"a":"text"}}|[ true ]"#
        );
        lab.values(column("Utf8", &texts))
    };
    for (name, flags) in [("duckdb-json", "-k id --drop nested"), ("duckdb-variant", "-k id")] {
        lab.same(&fixture(name), &documents(3), flags);
        assert_eq!(lab.compare(&fixture(name), &documents(2), flags).unmatched(), "v=1");
    }
    let numbers = r#"-5e-2|12345678901234567890.123456789012345678|0.1|"2026-01-01T00:00:00.123456789""#;
    lab.same(&fixture("duckdb-variant-numbers"), &lab.values(column("Utf8", numbers)), "-k id");
}

#[test]
fn a_variant_is_found_by_any_of_its_marks() {
    let (lab, texts) = (Lab::new(), column("Utf8", r#"{"b": 1, "a": [2]}|~|"x""#));
    let variants = Arc::new(StructArray::from(json_to_variant(&texts).unwrap()));
    let spark = r#"{"type":"struct","fields":[{"name":"v","type":"variant"}]}"#;
    let by_spark = rows(variants.clone(), ["", ""], &[("org.apache.spark.sql.parquet.row.metadata", spark)]);
    let (by_arrow, json) = (rows(variants, ["arrow.parquet.variant", ""], &[]), rows(texts, ["arrow.json", ""], &[]));
    for write in [ipc, parquet] {
        lab.same(&write(&lab, &by_spark), &write(&lab, &json), "-k id");
        lab.same(&write(&lab, &listed(&by_arrow)), &write(&lab, &listed(&json)), "-k id");
    }
}

#[test]
fn bool8_is_boolean_in_files_and_streams() {
    let (lab, bytes) = (Lab::new(), rows(column("Int8", "0|2|~"), ["arrow.bool8", ""], &[]));
    let booleans = rows(column("Boolean", "false|true|~"), ["", ""], &[]);
    for write in [ipc, parquet] {
        lab.same(&write(&lab, &listed(&bytes)), &write(&lab, &listed(&booleans)), "-k id");
    }
    let input = |rows: RecordBatch| {
        rowdiff::Input::arrow(arrow::array::RecordBatchIterator::new([Ok(rows.clone())], rows.schema()))
    };
    assert!(rowdiff::Comparison::new(input(bytes), input(booleans)).key(["id"]).run().unwrap().passed());
}

#[test]
fn pandas_periods_and_intervals_equal_only_their_own_kind() {
    let (lab, month) = (Lab::with_fixtures(), fixture("pandas-month"));
    let differing = lab.compare(&month, &fixture("pandas-day"), "-k id");
    assert_eq!(differing.unmatched(), "period=1 span=1");
    ["pandas period[D]", "closed=left"].iter().for_each(|words| differing.assert_noted(words));
    let dtype = |dtype: &str| {
        let metadata = format!(r#"{{"columns":[{{"field_name":"v","numpy_type":"{dtype}"}}]}}"#);
        parquet(&lab, &rows(column("Int64", "648"), ["", ""], &[("pandas", &metadata)]))
    };
    let flags = "-k id --drop span --rename period=v";
    lab.same(&month, &dtype("period[M]"), flags);
    assert!(!lab.compare(&month, &dtype("int64"), flags).passed());
    lab.same(&dtype("period[2H]"), &dtype("period[2h]"), "-k id");
}

#[test]
fn extension_types_count_unless_they_are_harmless() {
    let lab = Lab::new();
    let item = Field::new("item", "Int32".parse().unwrap(), true);
    let values = Arc::new(FixedSizeListArray::new(item.into(), 6, column("Int32", "1|2|3|4|5|6"), None));
    let tensor = |parameters| ["arrow.fixed_shape_tensor", parameters];
    for (a, b, are_equal) in [
        (tensor(r#"{"shape":[2,3]}"#), tensor(r#"{"permutation": [0, 1], "shape": [2, 3]}"#), true),
        (tensor(r#"{"shape":[2,3]}"#), tensor(r#"{"shape":[3,2]}"#), false),
        (tensor(r#"{"shape":[2,3]}"#), tensor(r#"{"shape":[2,3],"permutation":[1,0]}"#), false),
        (["acme.length", r#"{"unit":"m","x":1}"#], ["acme.length", r#"{"x": 1, "unit": "m"}"#], true),
        (["acme.length", "m"], ["acme.length", "ft"], false),
        (["acme.length", ""], ["", ""], false),
        (["google:sqlType:range", ""], ["", ""], true),
    ] {
        let [a, b] = [a, b].map(|extension| rows(values.clone(), extension, &[]));
        for (a, b) in [(listed(&a), listed(&b)), (a, b)] {
            assert_eq!(lab.compare(&ipc(&lab, &a), &parquet(&lab, &b), "-k id").passed(), are_equal, "{a:?} {b:?}");
        }
    }
}

#[test]
fn geometries_are_equal_in_the_same_system_whoever_wrote_them() {
    let (lab, lonlat) = (Lab::with_fixtures(), fixture("pyarrow-lonlat"));
    lab.same(&lonlat, &fixture("duckdb-geometry"), "-k id");
    for (other, words) in [("pyarrow-mercator", "geometry in EPSG:3857"), ("pyarrow-spherical", "spherical edges")] {
        let differing = lab.compare(&lonlat, &fixture(other), "-k id");
        assert_eq!(differing.unmatched(), "v=1");
        differing.assert_noted(words);
    }
}

#[test]
fn a_named_range_index_is_a_column() {
    let (lab, text) = (Lab::with_fixtures(), "id,v\n110,a\n108,b\n106,c\n104,d\n102,e\n");
    for indexed in [&fixture("pandas-index"), "fixtures/annotated/pandas-index.arrow"] {
        assert_eq!(lab.same(indexed, &lab.csv(text), "-k id").tally()[0], 5);
        assert_eq!(lab.same(indexed, &lab.csv(text), "--drop v").tally()[0], 5);
        assert_eq!(lab.compare(indexed, &lab.csv(text.replace("104", "4")), "-k v").unmatched(), "id=1");
    }
    lab.same(&fixture("pandas-index-stale"), &lab.csv("v\nb\nc\nd\ne\n"), "").assert_excepted("'id'");
}

#[test]
fn a_range_index_holds_when_a_few_rows_are_read_again() {
    let (lab, count) = (Lab::new(), 20_000);
    let metadata =
        format!(r#"{{"index_columns":[{{"kind":"range","name":"n","start":1,"stop":{},"step":1}}]}}"#, count + 1);
    let indexed = rows(Arc::new(Int64Array::from_iter_values(0..count)), ["", ""], &[("pandas", &metadata)]);
    let groups = WriterProperties::builder().set_max_row_group_row_count(Some(9_000)).build();
    let lines = (1..=count).map(|key| format!("{key},{},{key}\n", if key % 4_999 == 0 { -1 } else { key - 1 }));
    let other = lab.csv(format!("id,v,n\n{}", lines.collect::<String>()));
    for path in [lab.file("in#.parquet", parquet_bytes(&indexed, Some(groups))), ipc(&lab, &indexed)] {
        for key in ["id", "n"] {
            assert_eq!(lab.compare(&path, &other, &format!("-k {key}")).unmatched(), "v=4");
        }
    }
}

#[test]
fn a_string_in_a_json_file_is_that_string_against_documents() {
    let lab = Lab::new();
    let documents = |cells| parquet(&lab, &rows(column("Utf8", cells), ["arrow.json", ""], &[]));
    let strings = lab.file("strings.jsonl", "{\"id\":1,\"v\":\"1\"}\n{\"id\":2,\"v\":\"[]\"}\n");
    let (parsed, quoted) = (documents("1|[]"), documents(r#""1"|"[]""#));
    for usage in ["-k id", "-k v", ""] {
        assert_eq!(lab.compare(&strings, &parsed, usage).tally()[0], 0, "{usage}");
        lab.same(&quoted, &strings, usage);
    }
    let load = |input: &str, day: u8| {
        lab.run(&format!("capture store {input} -k id --date 2026-01-0{day} --json")).json()["updated"].take()
    };
    assert_eq!([load(&parsed, 1), load(&strings, 2), load(&strings, 3), load(&quoted, 4)], [0, 2, 0, 0]);
    assert_eq!(lab.run("export store --as-of 2026-01-01 --out then.jsonl").status, 0);
    lab.same(&parsed, "then.jsonl", "-k id");
}

#[test]
fn an_older_store_goes_on_without_annotations() {
    let lab = Lab::with_fixtures();
    let (index, manifest) = (fixture("pandas-index"), "store/rowdiff-store.json");
    assert_eq!(lab.run(&format!("capture store {} -k v --date 2026-01-01", lab.csv("v\n"))).status, 0);
    let load = |flags: &str| lab.run(&format!("capture store {index} --dry-run {flags}")).stderr;
    assert!(load("").contains("'id' is a new column"));
    crate::capture::make_old(&lab, manifest);
    for flags in ["", "--reset-rules"] {
        assert!(load(flags).contains("ignoreAnnotations") && !load(flags).contains("new column"));
    }
    assert!(load("--option ignoreAnnotations=false").contains("'id' is a new column"));
}
