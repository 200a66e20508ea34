//! Feeds mutated input to every parser of ours. `ROWDIFF_FUZZ_SECONDS=600 cargo test fuzz` gives each ten minutes.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::filter::{Expression, Extent, Filter, FilterColumn};
use crate::value::{Conventions, Domain, Interpreter, Pattern, Value, Zone};
use crate::{Comparison, ErrorKind, Input, Job, Resources};

const TOKENS: [&str; 24] = [
    "\"",
    "\\",
    ",",
    ";",
    "\n",
    "\r\n",
    "\r",
    "\t",
    " ",
    "{",
    "}",
    "[",
    "]",
    ":",
    "-",
    ".",
    "e",
    "0",
    "99999999999",
    "é",
    "\0",
    "null",
    "#",
    "'",
];

fn mutate(bytes: &mut Vec<u8>, corpus: &[Vec<u8>], keeps_length: bool, random: &mut Rng) {
    let start = random.usize(..=bytes.len());
    let span = start..bytes.len().min(start + random.usize(..12));
    let other = &corpus[random.usize(..corpus.len())];
    match random.u8(..if keeps_length { 2 } else { 7 }) {
        0 => bytes.iter_mut().skip(start).take(1).for_each(|byte| *byte ^= 1 << random.u8(..8)),
        1 => bytes
            .iter_mut()
            .skip(start)
            .take(random.usize(1..4))
            .for_each(|byte| *byte = [0, 0x7f, 0xff, random.u8(..)][random.usize(..4)]),
        2 => drop(bytes.drain(span)),
        3 => drop(bytes.splice(start..start, bytes[span].repeat(random.usize(..40)))),
        4 => drop(bytes.splice(span, other.iter().skip(random.usize(..=other.len())).take(30).copied())),
        _ => drop(bytes.splice(start..start, TOKENS[random.usize(..TOKENS.len())].bytes())),
    }
    bytes.truncate(if keeps_length { usize::MAX } else { 3000 });
}

/// `target` checks one input and describes its outcome. An input with a new outcome is kept, to be mutated further.
fn fuzz(seeds: &[&[u8]], keeps_length: bool, quick_runs: usize, target: impl Fn(&[u8], &mut Rng) -> String) {
    let seconds = std::env::var("ROWDIFF_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (end, mut random) = (Instant::now() + Duration::from_secs(seconds), Rng::with_seed(seconds));
    let (mut corpus, mut outcomes, mut runs) =
        (seeds.iter().map(|seed| seed.to_vec()).collect::<Vec<_>>(), HashSet::new(), 0);
    while runs < quick_runs || Instant::now() < end {
        let pool = if random.bool() { seeds.len() } else { corpus.len() };
        let mut bytes = corpus[random.usize(..pool)].clone();
        (0..random.usize(1..4)).for_each(|_| mutate(&mut bytes, &corpus, keeps_length, &mut random));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| target(&bytes, &mut random)));
        let outcome = outcome.unwrap_or_else(|_| panic!("run {runs}: b\"{}\"", bytes.escape_ascii()));
        if outcomes.insert(outcome.split('\'').step_by(2).collect::<String>().replace(char::is_numeric, "")) {
            corpus.push(bytes);
        }
        runs += 1;
    }
    println!("{runs} runs, {} outcomes", outcomes.len());
    assert!(outcomes.len() > 3);
}

/// Whatever can be read equals itself, and is read alike in large pieces and in small ones.
fn compare_with_itself(bytes: &[u8], options: &[(&str, &str)]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let [whole, in_pieces] = [false, true].map(|force_spill| {
        let input = || options.iter().fold(Input::path(file.path()), |input, (name, value)| input.option(name, value));
        let mut resources = Resources::default().threads(1).memory(128 << 20);
        resources.force_spill = force_spill;
        let outcome = Comparison::new(input(), input()).resources(resources).run().map(|report| {
            assert!(report.passed(), "{options:?}");
            let kinds: Vec<_> = report.datasets[0].columns.iter().take(3).map(|column| &column.types.source).collect();
            format!("{:?} {kinds:?} {:?}", report.datasets[0].count, report.datasets[0].notes)
        });
        outcome.map_err(|error| {
            let (message, is_text) = (error.to_string(), ["csv", "json"].contains(&options[0].1));
            // A panic in a decoder is reported as damage, which is right only for a library's decoder.
            assert!(
                error.kind() != ErrorKind::Internal && !(is_text && message.contains("damaged")),
                "{options:?}: {message}"
            );
            message.replace(file.path().to_str().unwrap(), "")
        })
    });
    assert_eq!(whole.as_ref().ok(), in_pieces.as_ref().ok(), "{options:?}: {whole:?}, {in_pieces:?}");
    whole.unwrap_or_else(|message| message)
}

const MODES: [(&str, &str); 2] = [("mode", "PERMISSIVE"), ("mode", "DROPMALFORMED")];

#[test]
fn csv() {
    let long = format!("id,v,w\n{}", "1,\"a \"\"b\"\"\r\nc\",2024-01-01\r\n22,é,\n".repeat(30));
    let dump = [&b"1\t\\N\ta\\\n\\\\\\t\\101\r\n".repeat(40)[..], b"\\.\n\n"].concat();
    let seeds: [&[u8]; 5] = [
        long.as_bytes(),
        &dump,
        b"\"a\",\"b\"\n\"1\",\"\"\n",
        b"sep=;\nid;v\n1;\"a\\\"b\"\n#x\n;\n2;1.5\n",
        b"\xff\xfea\0\t\0b\0\n\0",
    ];
    let choices = [
        ("escape", "\\"),
        ("comment", "#"),
        ("header", "false"),
        ("inferSchema", "true"),
        ("sep", ",;"),
        ("quote", ""),
        ("skipRows", "1"),
        ("nullValue", "1"),
        ("dialect", "postgres-text"),
        ("dialect", "mysql-outfile"),
        ("dialect", "postgres-csv"),
        ("lineSep", "\r\n"),
        ("columns", "a,b,c"),
        ("ignoreLeadingWhiteSpace", "true"),
        ("ignoreTrailingWhiteSpace", "true"),
        MODES[0],
        MODES[1],
    ];
    fuzz(&seeds, false, 500, |bytes, random| {
        let chosen = choices.into_iter().filter(|_| random.u8(..7) == 0);
        compare_with_itself(bytes, &[("format", "csv")].into_iter().chain(chosen).collect::<Vec<_>>())
    });
}

#[test]
fn json() {
    let lines = "{\"id\":1,\"v\":[1.5e3,{\"a\":\"\\u00e9\\\"}\"}],\"w\":null}\n{\"w\":true,\"id\":-2}\n".repeat(15);
    let array = format!("[{}]", lines.trim_end().replace('\n', ",\n"));
    let spread = "{\n \"id\":NaN,\n \"v\":[\n  {}\n ]\n}\n{\"id\":\n{\"id\":1} {}\n".repeat(15);
    fuzz(&[lines.as_bytes(), array.as_bytes(), spread.as_bytes(), b"{\"a\":\"b\"}"], false, 500, |bytes, random| {
        compare_with_itself(
            bytes,
            &[("format", "json"), *MODES.get(random.usize(..5)).unwrap_or(&("mode", "FAILFAST"))],
        )
    });
}

#[test]
fn parquet_and_arrow() {
    let parquet = bytes::Bytes::from_static(include_bytes!("../fixtures/every-type.parquet"));
    let mut batches = parquet::arrow::arrow_reader::ParquetRecordBatchReader::try_new(parquet.clone(), 9).unwrap();
    let batch = batches.next().unwrap().unwrap();
    let mut file = arrow::ipc::writer::FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = arrow::ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    file.write(&batch).and(stream.write(&batch)).unwrap();
    let seeds: [&[u8]; 4] = [
        &parquet,
        include_bytes!("../fixtures/int96.parquet"),
        &file.into_inner().unwrap(),
        &stream.into_inner().unwrap(),
    ];
    fuzz(&seeds, true, 300, |bytes, _| {
        compare_with_itself(bytes, &[("format", if bytes[1] == b'A' { "parquet" } else { "arrow" })])
    });
}

#[test]
fn a_page_header_that_only_the_decoder_understands_is_read_under_any_budget() {
    let mut bytes = include_bytes!("../fixtures/int96.parquet").to_vec();
    // The decoder does not look at the declared type of a page's count of rows.
    let counts = memchr::memmem::find(&bytes, b"\\\x15\x02\x15\x00\x15\x02").unwrap();
    bytes[counts + 5] = 0x1d;
    assert!(compare_with_itself(&bytes, &[("format", "parquet")]).contains("source: 1, target: 1"));
}

#[test]
fn a_damaged_page_header_in_a_chunk_larger_than_memory_is_called_damage() {
    let ids: arrow::array::ArrayRef = std::sync::Arc::new(arrow::array::Int64Array::from_iter_values(0..3_000_000));
    let (batch, mut bytes) = (arrow::array::RecordBatch::try_from_iter([("id", ids)]).unwrap(), Vec::new());
    let properties = parquet::file::properties::WriterProperties::builder().set_max_row_group_row_count(None).build();
    let mut writer = parquet::arrow::ArrowWriter::try_new(&mut bytes, batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
    bytes[4..8].fill(0xff);
    assert!(
        compare_with_itself(&bytes, &[("format", "parquet")]).contains("damaged (not valid Parquet: a page header")
    );
}

/// A line is a pattern or a zone, and the next is a value. Whatever is read reads back from its own text.
#[test]
fn values() {
    let seeds: [&[u8]; 8] = [
        b"dd/MM/yyyy[ HH:mm:ss.SSS XXX]\n03/04/2024 10:00:00.123 +02:00",
        b"EEE, d MMM yy h:mm a 'at' VV\nMon, 3 Apr 24 9:05 PM at Europe/Paris",
        b"America/New_York\n2024-11-03T01:30:00.5",
        b"UTC+05:30\nApril 3rd, 2024 9:05 PM",
        b"\n-12345678901234567890123456789012345678901.50e-3",
        b"\nP1DT2H3.5S",
        b"\n1 day 26:00:00.25",
        b"\n[1.0,{\"a\":\"2024-01-01\"}]",
    ];
    let domains = [
        Domain::Number,
        Domain::Bool,
        Domain::Date,
        Domain::Timestamp,
        Domain::Time,
        Domain::Duration,
        Domain::Uuid,
        Domain::List(Domain::Any.into()),
    ];
    fuzz(&seeds, false, 20_000, |bytes, _| {
        let text = String::from_utf8_lossy(bytes);
        let (setting, text) = text.split_once('\n').unwrap_or(("", &text));
        let (zone, timestamp_format) =
            (Zone::parse(setting), Pattern::new(setting).ok().filter(|_| !setting.is_empty()));
        let (own, plain) =
            (Conventions { zone, timestamp_format, ..Conventions::default() }, Interpreter::plain(Default::default()));
        let own = Interpreter::plain(own.into());
        let read = |domain: &Domain| {
            let value = own.parse(text, domain)?;
            let shown = value.to_string();
            value.write_ordered(&mut Vec::new());
            match (&value, plain.parse(&shown, domain)) {
                (Value::Number(number), Some(Value::Number(again))) => assert!(number.equals(&again), "{shown}"),
                (_, Some(again)) => assert_eq!(again.to_string(), shown),
                // Years and exponents can be shown that are too large to be read.
                (_, None) => assert!(shown.len() > 19 || shown.contains('e'), "{shown}"),
            }
            Some("x".repeat(shown.len().min(40)))
        };
        format!("{:?}", domains.iter().map(read).collect::<Vec<_>>())
    });
}

#[test]
fn job_files() {
    fuzz(&[include_bytes!("../fixtures/job.json")], false, 3000, |bytes, _| {
        match Job::from_json(&String::from_utf8_lossy(bytes)) {
            Ok(job) => format!("{:?}", job.notes),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Usage);
                error.to_string()
            }
        }
    });
}

#[test]
fn filters() {
    let nested = format!("{}a = 1{}", "(NOT ".repeat(11), ")".repeat(11));
    let chain = format!("a{}", " + 1".repeat(3000));
    let seeds: [&[u8]; 4] = [
        b"a IN (1, -2.5, NULL) OR NOT \"b\" LIKE 'x!%_%' ESCAPE '!' AND a IS NOT NULL",
        b"(a BETWEEN '2026-01-01' AND DATE '2026-02-01') IS TRUE AND `b` <> a -- why",
        nested.as_bytes(),
        chain.as_bytes(),
    ];
    fuzz(&seeds, false, 2000, |bytes, _| {
        let bind = |expression: Expression| {
            let columns: Vec<_> =
                (0..).zip(&expression.names).map(|(index, name)| FilterColumn::assumed(index, name.clone())).collect();
            let mut filter = Filter::default();
            filter.add(&expression, &columns, Zone::UTC)?;
            Ok(filter.may_keep(&vec![Extent::of_text(Some("1")); columns.len()]))
        };
        match Expression::parse(&String::from_utf8_lossy(bytes), true).and_then(bind) {
            Ok(may_keep) => may_keep.to_string(),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Usage);
                error.to_string()
            }
        }
    });
}
