//! Each benchmark is a whole comparison on one thread, of tables shaped so that one stage takes most of the time.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use rowdiff::{Comparison, Input, Resources, Rules};

const ROWS: i64 = 100_000;

fn numbers(of_row: impl FnMut(i64) -> i64) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values((0..ROWS).map(of_row)))
}

/// A table in a Parquet file that costs little to decode. A stream would be recorded as well as read.
fn stored(keys: ArrayRef, values: impl IntoIterator<Item = ArrayRef>) -> tempfile::NamedTempFile {
    let columns = std::iter::once(keys).chain(values).enumerate().map(|(index, column)| (format!("c{index}"), column));
    let (batch, file) = (RecordBatch::try_from_iter(columns).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let properties = parquet::file::properties::WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut writer = parquet::arrow::ArrowWriter::try_new(&file, batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
    file
}

fn stages(criterion: &mut Criterion) {
    let keys = || numbers(|row| row);
    let narrow_cells = stored(keys(), (0..40).map(|column| numbers(|row| row % (column + 2))));
    let long_rows =
        stored(keys(), [Arc::new(StringArray::from_iter_values((0..ROWS).map(|row| format!("{row:0500}")))) as _]);
    let (in_order, shuffled) = (stored(keys(), []), stored(numbers(|row| row * 7919 % ROWS), []));
    let csv = tempfile::NamedTempFile::new().unwrap();
    let lines =
        (0..ROWS).map(|row| format!("{row},\"Lane {row}, York\",12.50,2026-01-01{}\n", ",plain text".repeat(12)));
    let header = (0..16).map(|column| format!("c{column}")).collect::<Vec<_>>().join(",");
    std::fs::write(&csv, format!("{header}\n{}", lines.collect::<String>())).unwrap();

    let mut group = criterion.benchmark_group("stages");
    group.throughput(Throughput::Elements(2 * ROWS as u64)).sample_size(20);
    for (name, files, compared) in [
        ("encoding", [&narrow_cells; 2], "*"),
        ("digests", [&long_rows; 2], "*"),
        ("csv", [&csv; 2], "c1"),
        ("matching", [&in_order, &shuffled], "*"),
    ] {
        let compare = || {
            let [source, target] = files.map(|file| Input::path(file.path()));
            let comparison = Comparison::new(source, target).key(["c0"]).rules(Rules::default().select([compared]));
            assert!(comparison.resources(Resources::default().threads(1)).run().unwrap().passed());
        };
        group.bench_function(name, |bencher| bencher.iter(compare));
    }
}

criterion_group!(benches, stages);
criterion_main!(benches);
