//! Zip, bzip2 and xz.

use std::io::{Cursor, Write};

use zip::CompressionMethod;
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::lab::{Lab, batch, column, parquet_bytes};

const TABLE: &[u8] = b"id,v\n1,a\n2,b\n";

fn zipped(method: CompressionMethod, files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn xz(bytes: &[u8]) -> Vec<u8> {
    liblzma::encode_all(bytes, 1).unwrap()
}

#[test]
fn a_packed_table_is_read_whole_or_not_at_all() {
    let lab = Lab::new();
    let parquet = parquet_bytes(&batch(&[("id", column("Int64", "1|2")), ("v", column("Utf8", "a|b"))]), None);
    let files = [
        ("zip", zipped(CompressionMethod::DEFLATE, &[("out/t.csv", TABLE), ("__MACOSX/out/._t.csv", b"\0\x05")])),
        ("zip", zipped(CompressionMethod::STORE, &[("t.csv", TABLE)])),
        ("zip", zipped(CompressionMethod::DEFLATE, &[("t.parquet", &parquet)])),
        (
            "zip",
            zipped(
                CompressionMethod::STORE,
                &[("part-0.csv", &TABLE[..9]), ("part-1.csv", b"id,v\n2,b\n"), ("_SUCCESS", b"")],
            ),
        ),
        ("csv.bz2", [bzip2(&TABLE[..9]), bzip2(&TABLE[9..])].concat()),
        ("csv.xz", [xz(&TABLE[..9]), xz(&TABLE[9..])].concat()),
    ];
    let other = lab.texts(["a", "x"]);
    for (suffix, bytes) in files {
        let name = format!("in#.{suffix}");
        assert_eq!(lab.compare(&other, &lab.file(&name, &bytes), "-k id").tally(), [1, 1, 0, 0], "{suffix}");
        lab.refused(&format!("compare {other} {} -k id", lab.file(&name, &bytes[..bytes.len() - 30])), &[]);
    }
}

#[test]
fn a_changed_byte_in_an_archive_is_seen() {
    let lab = Lab::new();
    let mut bytes = zipped(CompressionMethod::STORE, &[("t.csv", TABLE)]);
    let at = bytes.windows(3).position(|own| own == b"2,b").unwrap();
    bytes[at + 2] = b'x';
    lab.refused(&format!("compare {} {} -k id", lab.texts(["a", "x"]), lab.file("t.zip", bytes)), &["checksum"]);
}

#[test]
fn an_archive_of_several_tables_needs_a_choice() {
    let lab = Lab::new();
    lab.file("t.zip", zipped(CompressionMethod::DEFLATE, &[("a.csv", TABLE), ("b.csv", b"id,v\n1,z\n")]));
    lab.file("old/a.csv", TABLE);
    lab.file("old/b.csv", "id,v\n1,y\n");
    lab.refused("compare old/a.csv t.zip -k id", &["--tables", "entry=a.csv"]);
    lab.same("old/a.csv", "t.zip", "-k id --target-option entry=a.csv");
    let result = lab.run("compare old t.zip --tables -k id --json").json();
    assert_eq!([0, 1].map(|table| result["datasets"][table]["test_status"].clone()), ["PASSED", "FAILED"]);
}

#[test]
fn text_that_unpacks_without_end_is_refused() {
    let lab = Lab::new();
    let endless = [bzip2(TABLE), bzip2(&vec![b'a'; 4 << 20]).repeat(10_000)].concat();
    lab.refused(&format!("compare {} {} -k id", lab.csv(TABLE), lab.file("t.csv.bz2", endless)), &["64 MiB"]);
}
