//! The ways in which a comparison saves work: that each is taken, and that it hides nothing.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use crate::lab::{Done, Lab, batch, parquet_bytes};

fn text(id: i64, words: u64) -> String {
    (0..words).map(|word| format!("w{} ", (id as u64 * 31 + word).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52)).collect()
}

/// The row of `changed` has another `n`.
fn parquet(
    lab: &Lab,
    name: &str,
    ids: &[i64],
    changed: &[i64],
    words: u64,
    properties: WriterPropertiesBuilder,
) -> String {
    let numbers = Int64Array::from_iter_values(ids.iter().map(|id| id + i64::from(changed.contains(id))));
    let texts = StringArray::from_iter(ids.iter().map(|&id| (id % 13 > 0).then(|| text(id, words))));
    let columns: [(_, ArrayRef); 3] =
        [("id", Arc::new(Int64Array::from(ids.to_vec()))), ("n", Arc::new(numbers)), ("text", Arc::new(texts))];
    lab.file(name, parquet_bytes(&batch(&columns), Some(properties.set_dictionary_enabled(false).build())))
}

/// The rows and the bytes that the log says were stored alike.
fn skipped(done: &Done) -> Vec<u64> {
    let line = done.stderr.lines().find(|line| line.contains("stored alike")).unwrap_or_else(|| panic!("{done:?}"));
    line.split(' ').filter_map(|word| word.parse().ok()).collect()
}

#[test]
fn columns_and_files_that_are_the_same_bytes_are_skipped() {
    let (lab, ids) = (Lab::new(), Vec::from_iter(0..4000));
    let in_groups = || WriterProperties::builder().set_max_row_group_row_count(Some(1000));
    let [old, new] = [&[][..], &[2500]].map(|changed| parquet(&lab, "in#.parquet", &ids, changed, 80, in_groups()));
    let done = lab.run(&format!("compare {old} {new} -k id --json -v"));
    assert_eq!((done.dataset().tally(), skipped(&done)), ([3999, 1, 0, 0], vec![4000, 0]));

    // The files come in another order, and one has lost a row.
    for (index, rows) in ids.chunks(1000).enumerate() {
        parquet(&lab, &format!("a/{index}.parquet"), rows, &[], 80, in_groups());
        parquet(&lab, &format!("b/{}.parquet", 3 - index), &rows[usize::from(index == 1)..], &[], 80, in_groups());
    }
    let done = lab.run("compare a b -k id --json -v");
    assert_eq!((done.dataset().tally(), skipped(&done)), ([3999, 0, 1, 0], vec![3000, 0]));
}

#[test]
fn the_same_file_in_another_partition_is_other_rows() {
    let (lab, ids) = (Lab::new(), Vec::from_iter(0..4000));
    for folder in ["a/day=1", "b/day=2"] {
        parquet(&lab, &format!("{folder}/0.parquet"), &ids, &[], 80, WriterProperties::builder());
    }
    assert_eq!(lab.run("compare a b -k id --json").dataset().unmatched(), "day=4000");
    assert_eq!(lab.run("compare a b -k id,day --json").dataset().tally(), [0, 0, 4000, 4000]);
}

#[test]
fn text_that_both_sides_have_is_decoded_once_even_after_a_shift() {
    let lab = Lab::new();
    let rows = |first: i64| (first..20_000).map(|id| format!("{id},\"{}\n\"\n", text(id, 40))).collect::<String>();
    let [old, new] = [0, 3].map(|first| lab.csv(format!("id,text\n{}", rows(first))));
    let done = lab.run(&format!("compare {old} {new} -k id --json -v"));
    assert_eq!(done.dataset().tally(), [19_997, 0, 3, 0]);
    assert!(skipped(&done)[1] > rows(0).len() as u64 / 4, "{:?}", skipped(&done));
}

#[test]
fn the_second_read_of_a_large_page_finds_its_rows() {
    let (lab, changed) = (Lab::new(), [0, 1, 26, 700, 701, 1900, 2999]);
    let one_page =
        || WriterProperties::builder().set_compression(Compression::SNAPPY).set_data_page_size_limit(usize::MAX);
    let source = parquet(&lab, "a.parquet", &Vec::from_iter(0..3000), &[], 300, one_page());
    let target =
        parquet(&lab, "b.parquet", &Vec::from_iter((0..3000).map(|id| id * 7 % 3000)), &changed, 300, one_page());
    let found = lab.run(&format!("compare {source} {target} -k id --json --memory 1GB")).dataset();
    assert_eq!((found.tally(), found.unmatched()), ([2993, 7, 0, 0], "n=7".into()));
}

#[test]
fn a_compressed_target_is_unpacked_again_only_for_a_duplicate() {
    let lab = Lab::new();
    let rows = |step: usize| (0..100).map(|row| format!("{},x\n", row * step % 100)).collect::<String>();
    let source = lab.csv(format!("id,v\n{}", rows(37)));
    for (more, is_read_again) in [("", false), ("5,y\n", true)] {
        let target = lab.csv(format!("id,v\n{}{more}", rows(7)));
        let done = lab.shell(&format!("gzip {target} && rowdiff compare {source} {target}.gz -k id --json -v"));
        assert_eq!(
            (done.stderr.contains("unpacking a table again"), !done.dataset().passed()),
            (is_read_again, is_read_again)
        );
    }
}

#[test]
fn a_large_record_takes_back_the_memory_that_keys_have_borrowed() {
    let lab = Lab::new();
    let rows = |step: u64| (0..150_000).map(|row| format!("{},x\n", row * step % 150_000)).collect::<String>();
    let [source, target] = [7, 37].map(|step| lab.csv(format!("id,v\n{}big,{}\n", rows(step), "x".repeat(1 << 20))));
    let done = lab.run(&format!("compare {source} {target} -k id --json -v --memory 64MB"));
    assert!(done.dataset().passed() && done.stderr.contains("less memory for keys"), "{done:?}");
}

#[test]
fn two_pipes_are_read_at_once() {
    let lab = Lab::new();
    let rows = (0..40_000).map(|id| format!("{id},{:200}.\n", "")).collect::<String>();
    lab.file("t.csv", format!("id,v\n{rows}"));
    // The source does not end until the target has been read.
    let source = "cat t.csv; for _ in $(seq 300); do [ -e done ] && exit; sleep 0.1; done; echo late,x";
    let done = lab.shell(&format!("rowdiff compare <({source}) <(cat t.csv; touch done) -k id --json --threads 2"));
    assert!(done.dataset().passed() && done.json()["stats"]["serial_seconds"].is_f64());
}
