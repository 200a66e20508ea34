//! Parquet pages that are split as they are unpacked, and batches that are weighed before they are decoded.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion};

use crate::lab::{Lab, PROJECT, batch, parquet_bytes};

/// Plain values, in pages of about `bytes`.
pub fn large_pages(bytes: usize, compression: Compression) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(compression)
        .set_dictionary_enabled(false)
        .set_encoding(Encoding::PLAIN)
        .set_data_page_size_limit(bytes)
        .set_data_page_row_count_limit(usize::MAX)
}

fn write(lab: &Lab, table: &RecordBatch, properties: WriterPropertiesBuilder) -> String {
    lab.file("in#.parquet", parquet_bytes(table, Some(properties.build())))
}

fn keys(rows: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(0..rows as i64))
}

/// NULLs come alone and in long runs, and a few texts are longer than a small page. `mark` ends every 997th text.
fn mixed(mark: &str) -> RecordBatch {
    let (rows, mut random) = (140_000, fastrand::Rng::with_seed(3));
    let mut is_present = |row: usize| !(10_000..80_000).contains(&row) && (row > 120_000 || random.u8(..5) > 0);
    let text = |row: usize| {
        let words = format!("é{row} ").repeat(if row % 30_011 == 5 { 20_000 } else { row % 4 });
        words + if row.is_multiple_of(997) { mark } else { "" }
    };
    let texts: StringArray = (0..rows).map(|row| (is_present(row) || row % 997 == 0).then(|| text(row))).collect();
    let floats: Float32Array = (0..rows).map(|row| (is_present(row) || row % 3 > 0).then_some(row as f32)).collect();
    batch(&[("id", keys(rows)), ("text", Arc::new(texts)), ("float", Arc::new(floats))])
}

#[test]
fn large_pages_hold_the_same_rows_as_small_ones() {
    let (lab, source) = (Lab::new(), mixed(""));
    let target = write(&lab, &mixed("!"), large_pages(50_000, Compression::UNCOMPRESSED).set_write_batch_size(16));
    for (bytes, compression, version) in [
        (1 << 30, Compression::SNAPPY, WriterVersion::PARQUET_1_0),
        (400_000, Compression::SNAPPY, WriterVersion::PARQUET_2_0),
        (400_000, Compression::UNCOMPRESSED, WriterVersion::PARQUET_1_0),
        (1 << 30, Compression::GZIP(Default::default()), WriterVersion::PARQUET_2_0),
    ] {
        let source = write(&lab, &source, large_pages(bytes, compression).set_writer_version(version));
        let done = lab.run(&format!("compare {source} {target} -k id --threads 2 --memory 64MB --json -v"));
        assert_eq!((done.dataset().tally(), done.dataset().unmatched()), ([139_859, 141, 0, 0], "text=141".into()));
        assert!(!done.stderr.contains("cannot be split"), "{compression}");
    }
}

#[test]
fn threads_share_a_row_group_by_its_huge_pages() {
    let lab = Lab::new();
    let [source, target] =
        [(Compression::ZSTD(Default::default()), 0), (Compression::SNAPPY, 1)].map(|(codec, mark)| {
            let text = |row: usize| format!("{row:09} ").repeat(2000 + if row % 100 == 99 { mark } else { 0 });
            let table =
                batch(&[("id", keys(2000)), ("v", Arc::new(StringArray::from_iter_values((0..2000).map(text))))]);
            write(&lab, &table, large_pages((17 + mark) << 20, codec).set_write_batch_size(16))
        });
    assert_eq!(lab.compare(&source, &target, "-k id --threads 2 --memory 64MB").tally(), [1980, 20, 0, 0]);
}

#[test]
fn snappy_that_is_not_in_blocks_is_read_whole() {
    let (lab, mut random) = (Lab::new(), fastrand::Rng::with_seed(4));
    let mut numbers: Vec<i64> = (0..50_000).map(|_| random.i64(..)).collect();
    let table = |numbers: &[i64]| batch(&[("id", keys(50_000)), ("v", Arc::new(Int64Array::from(numbers.to_vec())))]);
    let mut bytes = parquet_bytes(&table(&numbers), Some(large_pages(1 << 30, Compression::SNAPPY).build()));
    // Noise is one literal for each block. The last but one gives its last byte to the last, which then spans two.
    let full = memchr::memmem::find_iter(&bytes, &[0xf4, 0xff, 0xff]).nth(5).unwrap();
    let last = full + 3 + 65_536;
    assert_eq!(bytes[last..last + 3], [0xf4, 0x7f, 0x1a]);
    bytes[full + 1] -= 1;
    bytes[last + 1] += 1;
    bytes[last - 1..last + 3].rotate_left(1);

    [7, 49_999].into_iter().for_each(|row| numbers[row] ^= 1);
    let (source, target) =
        (lab.file("source.parquet", bytes), lab.file("target.parquet", parquet_bytes(&table(&numbers), None)));
    let done = lab.run(&format!("compare {source} {target} -k id --json -v"));
    assert_eq!(done.dataset().tally(), [49_998, 2, 0, 0]);
    assert!(done.stderr.contains("cannot be split"));
}

#[test]
fn a_footer_that_has_lost_a_row_group_is_refused() {
    let lab = Lab::new();
    let data_and_footer = |rows: usize| {
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(10))
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true);
        let mut data = parquet_bytes(&batch(&[("id", keys(rows))]), Some(properties.build()));
        let length = u32::from_le_bytes(data[data.len() - 8..][..4].try_into().unwrap()) as usize;
        let footer = data.split_off(data.len() - 8 - length);
        (data, footer)
    };
    let ((two_groups, mut footer), (three_groups, _)) = (data_and_footer(20), data_and_footer(30));
    // In Thrift, these are the total of 20 rows and the start of a list of two row groups.
    let total = memchr::memmem::find(&footer, &[0x16, 2 * 20, 0x19, 0x2c]).unwrap() + 1;
    footer[total] = 2 * 30;
    let [wrong_total, damaged] =
        [two_groups, three_groups].map(|data| lab.file("in#.parquet", [data, footer.clone()].concat()));
    assert_eq!(lab.same(&wrong_total, &lab.parquet(&[("id", keys(20))]), "-k id").tally(), [20, 0, 0, 0]);
    lab.refused(&format!("compare {wrong_total} {damaged} -k id"), &["damaged", "does not list"]);
}

#[test]
fn the_checksum_of_a_large_page_is_checked() {
    let (lab, mut bytes) = (Lab::new(), std::fs::read(format!("{PROJECT}/fixtures/checksummed.parquet")).unwrap());
    let whole = lab.file("whole.parquet", &bytes);
    lab.same(&whole, &whole, "");
    let literal = memchr::memmem::find(&bytes, b"last").unwrap();
    bytes[literal] = b'p';
    let damaged = lab.file("damaged.parquet", bytes);
    lab.refused(&format!("compare {damaged} {damaged}"), &["damaged", "checksum"]);
}

#[test]
fn no_row_is_lost_or_repeated_where_batches_shrink() {
    let lab = Lab::new();
    let table = |mark: i64| {
        let length = |row: i64| if (5000..5040).contains(&row) || row == 17_000 { 20_000 } else { row % 3 };
        let list = |row: i64| Some((0..length(row)).map(move |item| Some(item + i64::from(row % 1000 == 1) * mark)));
        let lists = ListArray::from_iter_primitive::<Int64Type, _, _>((0..20_000).map(list));
        batch(&[("id", keys(20_000)), ("v", Arc::new(lists))])
    };
    let source = write(&lab, &table(0), WriterProperties::builder());
    let target = write(&lab, &table(1), WriterProperties::builder().set_writer_version(WriterVersion::PARQUET_2_0));
    // Of the twenty marked lists, five are empty.
    assert_eq!(lab.compare(&source, &target, "-k id --threads 2 --memory 64MB").tally(), [19_985, 15, 0, 0]);
}
