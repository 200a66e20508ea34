//! A folder to make inputs in and run the binary in.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::properties::WriterProperties;
use serde_json::Value;

pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// `ROWDIFF` may name another program that is called `rowdiff`: a packaged one, or a script that starts an emulator.
fn binary() -> String {
    std::env::var("ROWDIFF").unwrap_or(env!("CARGO_BIN_EXE_rowdiff").into())
}

/// A column of an Arrow type, such as `Decimal128(6, 1)`, from cells with `|` between them. `~` is NULL.
pub fn column(kind: &str, cells: &str) -> ArrayRef {
    let texts: StringArray = cells.split('|').map(|cell| (cell != "~").then_some(cell)).collect();
    cast_with_options(&texts, &kind.parse().unwrap(), &CastOptions { safe: false, ..Default::default() }).unwrap()
}

pub fn batch(columns: &[(&str, ArrayRef)]) -> RecordBatch {
    RecordBatch::try_from_iter(columns.iter().cloned()).unwrap()
}

fn numbered(values: ArrayRef) -> RecordBatch {
    batch(&[("id", Arc::new(Int64Array::from_iter_values(1..=values.len() as i64))), ("v", values)])
}

pub fn parquet_bytes(batch: &RecordBatch, properties: Option<WriterProperties>) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), properties).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub struct Lab {
    folder: tempfile::TempDir,
    files: Cell<usize>,
}

#[derive(Debug)]
pub struct Done {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    pub fn of(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let done =
            Self { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) };
        assert!(!done.stderr.contains("a bug in rowdiff") && !done.stderr.contains("panicked"), "{done:?}");
        done
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub fn dataset(&self) -> Dataset {
        let dataset = self.json()["datasets"][0].take();
        assert_eq!(dataset["test_status"], ["PASSED", "FAILED", "ERROR"][self.status as usize]);
        Dataset(dataset)
    }

    #[track_caller]
    pub fn assert_refused(&self, words: &[&str]) {
        assert!(self.status == 2 && !self.stdout.contains("PASSED"), "{self:?}");
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} are not all in {:?}", self.stderr);
    }
}

/// One dataset of what `--json` prints.
#[derive(Debug)]
pub struct Dataset(pub Value);

impl Dataset {
    pub fn passed(&self) -> bool {
        self.0["test_status"] == "PASSED"
    }

    /// Matched, changed, only in the source, only in the target.
    pub fn tally(&self) -> [u64; 4] {
        ["/matched_count", "/changed_count", "/missing_rows/target", "/missing_rows/source"]
            .map(|field| self.0.pointer(field).unwrap().as_u64().unwrap())
    }

    /// `a=1 b=2` for the columns that differ.
    pub fn unmatched(&self) -> String {
        let columns = self.0["columns"].as_array().unwrap().iter().filter(|column| column["unmatched_rows_count"] != 0);
        let shown = |column: &Value| format!("{}={}", column["name"].as_str().unwrap(), column["unmatched_rows_count"]);
        columns.map(shown).collect::<Vec<_>>().join(" ")
    }

    /// Such as `forgiven=2 left_out=?`, with `?` for one that has no count.
    pub fn exceptions(&self) -> String {
        let shown = |own: &Value| format!("{}={}", own["kind"].as_str().unwrap(), own["count"]).replace("null", "?");
        self.0["exceptions"].as_array().unwrap().iter().map(shown).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn assert_excepted(&self, words: &str) {
        assert!(self.0["exceptions"].to_string().contains(words), "{words:?} is not in {}", self.0["exceptions"]);
    }

    #[track_caller]
    pub fn assert_noted(&self, words: &str) {
        assert!(self.0["notes"].to_string().contains(words), "{words:?} is not in {}", self.0["notes"]);
    }
}

impl Lab {
    /// It has a copy of the fixtures.
    pub fn with_fixtures() -> Self {
        let lab = Self::new();
        for (name, bytes) in files_below(&Path::new(PROJECT).join("fixtures")) {
            lab.file(&format!("fixtures/{name}"), bytes);
        }
        lab
    }

    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), files: Cell::new(0) }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A `#` in the name becomes a number of its own.
    pub fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let name = name.replace('#', &self.files.replace(self.files.get() + 1).to_string());
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(&name), bytes).unwrap();
        name
    }

    pub fn csv(&self, text: impl AsRef<[u8]>) -> String {
        self.file("in#.csv", text)
    }

    pub fn parquet(&self, columns: &[(&str, ArrayRef)]) -> String {
        self.file("in#.parquet", parquet_bytes(&batch(columns), None))
    }

    /// Parquet with the keys 1, 2, ... in `id`, and these values in `v`.
    pub fn values(&self, values: ArrayRef) -> String {
        self.file("in#.parquet", parquet_bytes(&numbered(values), None))
    }

    /// The same as Arrow IPC, which has some types that Parquet lacks.
    pub fn arrow(&self, values: ArrayRef) -> String {
        let batch = numbered(values);
        let mut writer = arrow::ipc::writer::FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
        writer.write(&batch).unwrap();
        self.file("in#.arrow", writer.into_inner().unwrap())
    }

    /// The same as CSV, with each cell written as it is given.
    pub fn texts<S: AsRef<str>>(&self, cells: impl IntoIterator<Item = S>) -> String {
        let lines = cells.into_iter().zip(1..).map(|(cell, key)| format!("{key},{}\n", cell.as_ref()));
        self.csv(format!("id,v\n{}", lines.collect::<String>()))
    }

    /// The arguments are split as a shell would split them. No result may depend on the machine's zone or locale.
    pub fn command(&self, arguments: &str) -> Command {
        self.program(&binary(), &shlex::split(arguments).unwrap())
    }

    fn program(&self, program: &str, arguments: &[String]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.folder.path()).env("TZ", "Asia/Tokyo").env("LC_ALL", "C");
        command.env("ROWDIFF_MASK_SALT", "pepper").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Done {
        Done::of(self.command(arguments).output().unwrap())
    }

    /// Runs a script in which `rowdiff` is the binary.
    pub fn shell(&self, script: &str) -> Done {
        let path = format!("{}:{}", Path::new(&binary()).parent().unwrap().display(), std::env::var("PATH").unwrap());
        Done::of(self.program("bash", &["-c".into(), script.into()]).env("PATH", path).output().unwrap())
    }

    pub fn pipe(&self, arguments: &str, input: &[u8]) -> Done {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        Done::of(child.wait_with_output().unwrap())
    }

    #[track_caller]
    pub fn compare(&self, source: &str, target: &str, flags: &str) -> Dataset {
        self.run(&format!("compare {source} {target} {flags} --json")).dataset()
    }

    #[track_caller]
    pub fn same(&self, source: &str, target: &str, flags: &str) -> Dataset {
        let dataset = self.compare(source, target, flags);
        assert!(dataset.passed() && dataset.tally()[0] > 0, "{source} {target} {flags}: {dataset:?}");
        dataset
    }

    #[track_caller]
    pub fn refused(&self, arguments: &str, words: &[&str]) {
        self.run(arguments).assert_refused(words);
    }

    /// The Parquet files below a folder as a line of names and then the sorted rows, with `|` between cells.
    pub fn table(&self, folder: &str) -> Vec<String> {
        let (mut lines, options) = (vec![String::new()], FormatOptions::new().with_null("~"));
        for (_, bytes) in files_below(&self.path(folder)).into_iter().filter(|(name, _)| name.ends_with(".parquet")) {
            let builder = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes)).unwrap();
            lines[0] =
                builder.schema().fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join("|");
            for batch in builder.build().unwrap().map(Result::unwrap) {
                let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap());
                let columns: Vec<_> = columns.collect();
                let line =
                    |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
                lines.extend((0..batch.num_rows()).map(line));
            }
        }
        lines[1..].sort();
        lines
    }

    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        files_below(&self.path(folder))
    }
}

/// By their paths from `folder`.
pub fn files_below(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.path().is_dir() {
            true => files
                .extend(files_below(&entry.path()).into_iter().map(|(own, bytes)| (format!("{name}/{own}"), bytes))),
            false => drop(files.insert(name, fs::read(entry.path()).unwrap())),
        }
    }
    files
}
