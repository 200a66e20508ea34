//! Parquet, Arrow and folders.

use arrow::ipc::writer::{FileWriter, StreamWriter};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::lab::{Lab, batch, column, parquet_bytes};

fn two_rows() -> arrow::array::RecordBatch {
    batch(&[("id", column("Int64", "1|2")), ("v", column("Dictionary(Int8, Utf8)", "a|b"))])
}

#[test]
fn every_codec_and_container_is_read_from_a_file_and_a_pipe() {
    let (lab, rows) = (Lab::new(), two_rows());
    let codecs = ["uncompressed", "snappy", "gzip(6)", "brotli(1)", "lz4", "lz4_raw", "zstd(1)"];
    let properties =
        |codec: &str| WriterProperties::builder().set_compression(codec.parse::<Compression>().unwrap()).build();
    let mut inputs: Vec<_> = codecs.iter().map(|codec| parquet_bytes(&rows, Some(properties(codec)))).collect();
    let mut file = FileWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    file.write(&rows).and(stream.write(&rows)).unwrap();
    inputs.extend([file.into_inner().unwrap(), stream.into_inner().unwrap()]);
    let other = lab.texts(["a", "c"]);
    for bytes in inputs {
        assert_eq!(lab.compare(&other, &lab.file("in#", &bytes), "-k id").tally(), [1, 1, 0, 0]);
        assert_eq!(lab.pipe(&format!("compare - {other} -k id --json"), &bytes).dataset().tally(), [1, 1, 0, 0]);
        let (joined, cut) = (lab.file("in#", bytes.repeat(2)), lab.file("in#", &bytes[..bytes.len() - 13]));
        [joined, cut].iter().for_each(|bad| lab.refused(&format!("compare {other} {bad} -k id"), &[bad]));
    }
}

#[test]
fn what_spark_writes() {
    let lab = Lab::with_fixtures();
    let [parquet, partitioned, json, csv] =
        ["parquet", "parquet_partitioned", "json", "csv"].map(|name| format!("fixtures/spark-written/{name}"));
    assert_eq!(lab.same(&parquet, &partitioned, "-k id").tally()[0], 12);
    // Its text writers cut times to milliseconds, and its CSV writer trims.
    assert_eq!(lab.compare(&parquet, &json, "-k id").unmatched(), "ts=6");
    lab.same(&parquet, &csv, r"-k id --target-option 'escape=\' --time-tolerance 1ms --trim");
    lab.refused(&format!("compare {parquet} {csv} -k id"), &["escape"]);
}

#[test]
fn int96_keeps_far_dates_inside_lists() {
    let lab = Lab::with_fixtures();
    lab.same("fixtures/int96.parquet", &lab.file("a.jsonl", r#"{"id":1,"v":["9999-06-01T00:00:00"]}"#), "-k id");
}

#[test]
fn the_files_of_a_folder_line_up_by_name() {
    let lab = Lab::new();
    for (name, text) in
        [("0.csv", "id,v\n1,a\n"), ("1.csv", "V,id\nb,2\n"), ("2.csv", "id\n3\n"), ("_log", "x"), (".crc", "x")]
    {
        lab.file(&format!("parts/{name}"), text);
    }
    let whole = lab.texts(["a", "b", ""]);
    lab.same(&whole, "parts", "-k id").assert_noted("'v' read as NULL where missing, in 1 file");
    lab.same(&whole, "parts/*.csv", "-k id");
    assert_eq!(lab.compare(&whole, "parts", "-k id --target-option pathGlobFilter=[01].csv").tally(), [2, 0, 1, 0]);

    lab.file("parts/more/3.csv", "id,v\n4,d\n");
    lab.refused(&format!("compare {whole} parts -k id"), &["recursiveFileLookup"]);
    assert_eq!(lab.compare(&whole, "parts", "-k id --option recursiveFileLookup=true").tally(), [3, 0, 0, 1]);
    lab.file("parts/9.csv", "5,e\n");
    lab.refused(&format!("compare {whole} parts/*.csv"), &["9.csv", "header"]);
}

#[test]
fn tables_whose_files_are_not_their_rows_are_refused() {
    for (marker, name) in [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")] {
        let lab = Lab::new();
        lab.file(&format!("lake/{marker}"), "{}");
        let part = lab.file("lake/day=1/part.parquet", parquet_bytes(&two_rows(), None));
        for path in ["lake", "lake/day=1", "lake/*/*.parquet"] {
            lab.refused(&format!("compare {path} {part} -k id"), &[name]);
        }
    }
}
