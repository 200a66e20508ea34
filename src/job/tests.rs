//! Random comparisons against a naive model, swept over threads and memory.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, RecordBatchIterator, StringArray};
use arrow::datatypes::DataType;
use fastrand::Rng;
use parquet::file::properties::WriterProperties;

use crate::{Comparison, DatasetReport, Input, Output, OutputFormat, Resources, Rules};

/// The key, then the columns `number` and `word`.
pub(super) type Row = (Option<i32>, (Option<i32>, Option<String>));

pub(super) fn random_tables(random: &mut Rng) -> [Vec<Row>; 2] {
    let rows = [0, 3, 60, 1500][random.usize(..4)];
    let keys = [2, rows / 2 + 1, 1 << 20, 1 << 20][random.usize(..4)];
    let rarity = [1, 4, 50, u32::MAX][random.usize(..4)];
    let row = |random: &mut Rng| {
        let word = ["a", "b", "a,\"b\"\n", &"long ".repeat(70)][random.usize(..4)].to_string();
        let [key, number] = [keys, 4].map(|end| (random.u32(..30) > 0).then(|| random.i32(0..end)));
        (key, (number, (random.u32(..5) > 0).then_some(word)))
    };
    let source: Vec<Row> = (0..rows).map(|_| row(random)).collect();
    let mut target = Vec::new();
    // A much smaller side takes another way through the engine.
    for kept in &source[..source.len() / [1, 1, 40][random.usize(..3)]] {
        match (random.u32(..rarity), random.u8(..4)) {
            (0, 0) => {}
            (0, 1) => target.extend([kept.clone(), row(random)]),
            (0, _) => target.push((kept.0, row(random).1)),
            _ => target.push(kept.clone()),
        }
    }
    if random.bool() {
        random.shuffle(&mut target);
    }
    if random.bool() { [source, target] } else { [target, source] }
}

/// The rows, with numbers of some type.
pub(super) fn batch(rows: &[Row], random: &mut Rng) -> RecordBatch {
    let kind =
        [DataType::Int32, DataType::Int64, DataType::Float64, DataType::Decimal128(12, 2)][random.usize(..4)].clone();
    let numbers = |of: fn(&Row) -> Option<i32>| {
        arrow::compute::cast(&rows.iter().map(of).collect::<Int32Array>(), &kind).unwrap()
    };
    let words: ArrayRef = Arc::new(rows.iter().map(|row| row.1.1.clone()).collect::<StringArray>());
    RecordBatch::try_from_iter([("number", numbers(|row| row.1.0)), ("word", words), ("id", numbers(|row| row.0))])
        .unwrap()
}

pub(super) fn write_parquet(batch: &RecordBatch, file: std::fs::File, group_rows: usize) {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
    let mut writer = parquet::arrow::ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
    writer.write(batch).and_then(|()| writer.close()).unwrap();
}

/// The rows as Parquet, CSV, an Arrow file or an Arrow stream.
pub(super) fn input(rows: &[Row], path: &Path, may_be_stream: bool, random: &mut Rng) -> Input {
    let (batch, file) = (batch(rows, random), std::fs::File::create(path).unwrap());
    match random.u8(u8::from(!may_be_stream)..4) {
        0 => return Input::arrow(RecordBatchIterator::new([Ok(batch.clone())], batch.schema())),
        1 => write_parquet(&batch, file, random.usize(50..900)),
        2 if random.u8(..4) == 0 => {
            let (mut writer, most) =
                (arrow::ipc::writer::FileWriter::try_new(file, &batch.schema()).unwrap(), random.usize(50..900));
            (0..rows.len())
                .step_by(most)
                .for_each(|first| writer.write(&batch.slice(first, most.min(rows.len() - first))).unwrap());
            writer.finish().unwrap();
        }
        _ => {
            let file: Box<dyn std::io::Write> = match random.u8(..4) {
                0 => Box::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast())),
                _ => Box::new(file),
            };
            let mut writer = csv::Writer::from_writer(file);
            writer.write_record(["id", "number", "word", "spare"]).unwrap();
            rows.iter().for_each(|(key, (number, word))| writer.serialize((key, number, word, "x")).unwrap());
        }
    }
    Input::path(path)
}

/// Counts by name, and the lines of the row report.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Answer(BTreeMap<String, u64>, Vec<String>);

impl Answer {
    fn add(&mut self, name: &str, count: u64) {
        if count > 0 {
            *self.0.entry(name.into()).or_default() += count;
        }
    }

    pub fn by_model(tables: &[Vec<Row>; 2], keyed: bool) -> Self {
        let (mut groups, mut answer) = (BTreeMap::<_, [Vec<_>; 2]>::new(), Self::default());
        for (side, rows) in tables.iter().enumerate() {
            rows.iter().for_each(|row| groups.entry(row.0).or_default()[side].push(&row.1));
        }
        for (key, [mut source, mut target]) in groups {
            let (m, n) = (source.len() as u64, target.len() as u64);
            source.retain(|row| target.iter().position(|other| other == row).map(|at| target.remove(at)).is_none());
            source.sort();
            target.sort();
            let (pairs, matched) =
                (if keyed { source.len().min(target.len()) } else { 0 }, source.len() + target.len() == 0);
            answer.add("only_in_source", (source.len() - pairs) as u64);
            answer.add("only_in_target", (target.len() - pairs) as u64);
            if !keyed {
                answer.add("matched", m - source.len() as u64);
                answer.add("MISSING_AT_TARGET", source.len() as u64);
                answer.add("MISSING_AT_SOURCE", target.len() as u64);
                continue;
            }
            for (a, b) in source.iter().zip(&target) {
                answer.add("number", (a.0 != b.0).into());
                answer.add("word", (a.1 != b.1).into());
            }
            let status = if m == 0 {
                "MISSING_AT_SOURCE"
            } else if n == 0 {
                "MISSING_AT_TARGET"
            } else {
                "PRESENT_IN_BOTH"
            };
            answer.add(
                if m * n == 0 {
                    status
                } else if matched {
                    "matched"
                } else {
                    "changed"
                },
                1,
            );
            answer.add("duplicated", u64::from(m > 1) + u64::from(n > 1));
            let key = key.map_or(String::new(), |key| key.to_string());
            answer.1.push(format!("{key},{},{status},{matched}", m.max(1) * n.max(1) - 1));
        }
        answer.1.sort();
        answer
    }

    pub fn reported(report: &DatasetReport, out: &Path) -> Self {
        let records = |folder: &str| {
            let files = glob::glob(&format!("{}/{folder}/part-*", out.display())).unwrap();
            files.flat_map(|file| csv::Reader::from_path(file.unwrap()).unwrap().into_records().map(Result::unwrap))
        };
        let (mut answer, missing, duplicated) =
            (Self::default(), report.missing_rows.unwrap(), report.duplicate_count.unwrap());
        answer.add("matched", report.matched_count.unwrap());
        answer.add("changed", report.changed_count.unwrap());
        answer.add("MISSING_AT_SOURCE", missing.source);
        answer.add("MISSING_AT_TARGET", missing.target);
        answer.add("duplicated", duplicated.source + duplicated.target);
        for folder in ["only_in_source", "only_in_target"] {
            answer.add(folder, records(&format!("{folder}/t")).count() as u64);
        }
        for column in &report.columns {
            answer.add(&column.name, column.unmatched_rows_count);
            assert_eq!(
                records(&format!("unmatched_rows/t/{}", column.name)).count() as u64,
                column.unmatched_rows_count
            );
            assert_eq!(column.causes.iter().map(|cause| cause.count).sum::<u64>(), column.unmatched_rows_count);
        }
        let line = |row: csv::StringRecord| {
            format!("{},{},{},{}", row[1].split('.').next().unwrap(), &row[2], &row[3], &row[4])
        };
        answer.1 = records("row_lvl_test_report").map(line).collect();
        answer.1.sort();
        answer
    }
}

#[test]
fn every_run_agrees_with_the_model_and_with_the_others() {
    let mut spilled = 0;
    for seed in 0..120 {
        let (mut random, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (tables, keyed, out) = (random_tables(&mut random), seed % 5 > 0, folder.path().join("out"));
        let expected = Answer::by_model(&tables, keyed);
        let reports = [(1, 1 << 30, false), (4, 256 << 20, false), (1, 64_000_000, true), (3, 128 << 20, true)].map(
            |(threads, memory, force_spill)| {
                let mut random = random.clone();
                let [source, target] =
                    [0, 1].map(|side| input(&tables[side], &folder.path().join(side.to_string()), true, &mut random));
                let mut resources = Resources::default().threads(threads).memory(memory);
                resources.force_spill = force_spill;
                let comparison =
                    Comparison::new(source, target).key(keyed.then_some("id")).name("t").resources(resources);
                let comparison = comparison.rules(Rules::default().drop(["spare"]).select(["id", "number", "word"]));
                let mut report = comparison.output(Output::new(&out).format(OutputFormat::Csv)).run().unwrap();
                assert_eq!(Answer::reported(&report.datasets[0], &out), expected, "seed {seed}, {threads} threads");
                assert_eq!(report.passed(), expected.0.keys().eq(["matched"]), "seed {seed}");
                spilled += usize::from(report.stats.spilled_bytes > 0);
                report.datasets.remove(0)
            },
        );
        reports.iter().for_each(|report| assert_eq!(*report, reports[0], "seed {seed}"));
    }
    assert!(spilled > 150);
}
