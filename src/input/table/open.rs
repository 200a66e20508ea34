//! Works out what an input is, and opens each of its files with the reader for its format.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::Table;
use super::lineup::Member;
use crate::error::{Error, Result, catch_panic};
use crate::input::format::batches::BatchesPart;
use crate::input::format::csv::CsvPart;
use crate::input::format::dialect::Dialect;
use crate::input::format::feed::{Feed, damaged};
use crate::input::format::ipc::{self, IpcPart};
use crate::input::format::json::{self, JsonFields, JsonPart};
use crate::input::format::options::{Format, ReadOptions};
use crate::input::format::parquet::{self, FooterCache, ParquetPart};
use crate::input::format::part::Part;
use crate::input::format::text::{Decoding, Text, TextSource};
use crate::input::storage::blob::{Blob, Pipe, Stream, peek};
use crate::input::storage::local::{self, PartitionValues};
use crate::input::{Input, Origin};
use crate::runtime::Runtime;
use crate::value::Column;
use crate::wording::counted;

/// What is kept of each file, beside its path and its columns.
const BYTES_PER_FILE: usize = 700;
const SAMPLE_BYTES: usize = 64 << 10;

const UNSUPPORTED: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"),
    (b"BZh91AY", "compressed with bzip2; unpack it into a pipe"),
    (b"\xfd7zXZ", "compressed with xz; unpack it into a pipe"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4; unpack it into a pipe"),
    (b"Obj\x01", "Avro; export it as Parquet"),
    (b"SQLite format 3\0", "a SQLite database; export a table as CSV"),
];

impl Table {
    /// Reads no more than it takes to know the columns. `keys` help to find the header of a CSV file,
    /// whose columns are untyped until [`Table::infer_types`].
    pub fn open(input: Input, keys: &[String], runtime: &Runtime) -> Result<Self> {
        let mut notes = Vec::new();
        let options = ReadOptions {
            discreet: input.discreet,
            ignores_annotations: input.ignores_annotations,
            awaits_names: input.awaits_names,
            ..ReadOptions::parse(&input.options, input.in_job, &mut notes)?
        };
        let mut opener = Opener {
            options: &options,
            keys,
            runtime,
            notes,
            is_read_twice: input.is_read_twice || options.infer_schema,
            ..Opener::new(&options, runtime)
        };
        let (name, memory) = match input.origin {
            Origin::Batches(reader) => {
                let part = Arc::new(BatchesPart::new(reader, &options)?);
                opener.members.push(Member::new("the Arrow stream".into(), part, None, Vec::new()));
                ("the Arrow stream".to_string(), None)
            }
            Origin::Path(path) if path == Path::new("-") => {
                opener.add(
                    "standard input".into(),
                    &path,
                    Bytes::Pipe(Box::new(Pipe::open(None, runtime.progress.clone())?)),
                    Vec::new(),
                )?;
                ("standard input".to_string(), None)
            }
            Origin::Path(path) => {
                let files = local::list(&path, &options, &mut opener.notes)?;
                let bytes = files.iter().map(|file| BYTES_PER_FILE + 2 * file.path.as_os_str().len()).sum();
                let memory = runtime.charge(bytes, || format!("a list of {}", counted(files.len() as u64, "file")))?;
                for file in files {
                    runtime.progress.check()?;
                    let bytes = match file.metadata.is_file() {
                        true => Bytes::Blob(Blob::file(&file.path, &file.metadata)),
                        false => Bytes::Pipe(Box::new(Pipe::open(Some(file.path.clone()), runtime.progress.clone())?)),
                    };
                    opener.add(local::shown_path(&file.path, options.discreet), &file.path, bytes, file.partition)?;
                }
                (local::shown_path(&path, options.discreet), Some(memory))
            }
        };
        let json_fields = opener.survey_json(input.json_fields)?;
        let Opener { members, mut notes, format, separator, empty_files, .. } = opener;
        if empty_files > 0 {
            notes.push(format!("{} skipped", counted(empty_files, "empty file")));
        }
        let format = format.map(|(format, _)| format);
        let mut table = Self::assemble(members, options, notes)?;
        if table.columns.is_empty() && !(table.options.awaits_names && separator.is_some()) {
            let advice = match format.is_none() && !table.options.header {
                true => "; the option columns or --by-position makes it a table without rows",
                false => "",
            };
            return Err(Error::input(format!("it is empty, so it has no columns{advice}")).within(&name));
        }
        table.surveys = input.surveys;
        (table.format, table.separator, table.json_fields, table._memory) = (format, separator, json_fields, memory);
        Ok(table)
    }

    /// Exactly these Parquet files, in this order, each with the name and the value of its partition.
    pub fn of_files(files: Vec<(PathBuf, Option<(String, String)>)>, runtime: &Runtime) -> Result<Self> {
        let options = ReadOptions { format: Some(Format::Parquet), ..ReadOptions::default() };
        let mut opener = Opener::new(&options, runtime);
        for (path, partition) in files {
            let metadata = path.metadata().map_err(|cause| Error::input(cause).within(path.display()))?;
            let partition = partition.into_iter().map(|(name, value)| (name, Some(value))).collect();
            opener.add(path.display().to_string(), &path, Bytes::Blob(Blob::file(&path, &metadata)), partition)?;
        }
        Self::assemble(opener.members, options, Vec::new())
    }
}

enum Bytes {
    Blob(Blob),
    Pipe(Stream),
}

struct Opener<'a> {
    options: &'a ReadOptions,
    keys: &'a [String],
    runtime: &'a Runtime,
    members: Vec<Member>,
    notes: Vec<String>,
    /// The format of the first file, and its name.
    format: Option<(Format, String)>,
    separator: Option<String>,
    empty_files: u64,
    is_read_twice: bool,
    /// Files nearly always have the columns of the one before, and share them.
    last_columns: Arc<Vec<Column>>,
    footers: Arc<FooterCache>,
    json_schema: Arc<OnceLock<json::Schema>>,
    json_parts: Vec<Arc<JsonPart>>,
}

impl<'a> Opener<'a> {
    fn new(options: &'a ReadOptions, runtime: &'a Runtime) -> Self {
        Self {
            options,
            keys: &[],
            runtime,
            members: Vec::new(),
            notes: Vec::new(),
            format: None,
            separator: None,
            empty_files: 0,
            is_read_twice: false,
            last_columns: Arc::default(),
            footers: Arc::default(),
            json_schema: Arc::default(),
            json_parts: Vec::new(),
        }
    }

    fn add(&mut self, name: String, path: &Path, bytes: Bytes, partition: PartitionValues) -> Result<()> {
        let opened =
            catch_panic(damaged, || self.open(path, bytes, &partition)).map_err(|error| error.within(&name))?;
        let Some((format, part, blob)) = opened else {
            self.empty_files += 1;
            return Ok(());
        };
        let (first_format, first_name) = self.format.get_or_insert_with(|| (format, name.clone()));
        if first_format.name() != format.name() {
            let (format, first_format) = (format.name(), first_format.name());
            return Err(Error::input(format!(
                "{name} is {format} but {first_name} is {first_format}; choose the files with a glob or the option pathGlobFilter"
            )));
        }
        self.members.push(Member::new(name, part, blob, partition));
        Ok(())
    }

    /// `None` for a text file with nothing in it, as Spark writes for an empty partition.
    #[expect(clippy::type_complexity)]
    fn open(
        &mut self,
        path: &Path,
        bytes: Bytes,
        partition: &PartitionValues,
    ) -> Result<Option<(Format, Arc<dyn Part>, Option<Blob>)>> {
        let (mut blob, stream): (_, Stream) = match bytes {
            Bytes::Blob(blob) => (Some(blob.clone()), Box::new(blob.open()?)),
            Bytes::Pipe(stream) => (None, stream),
        };
        let (magic, stream) = peek(stream, 16)?;
        if let Some((_, what)) = UNSUPPORTED.iter().find(|(start, _)| magic.starts_with(start)) {
            return Err(Error::input(format!("it is {what}")));
        }
        let named = match self.options.format.or_else(|| by_magic(&magic)).or(by_extension(path)?) {
            None | Some(Format::Json) if self.options.dialect.is_some() && self.options.format.is_none() => {
                Some(Format::Csv)
            }
            named => named,
        };
        let last_columns = &mut self.last_columns;
        let mut share = |columns: Vec<Column>| {
            if **last_columns != columns {
                *last_columns = columns.into();
            }
            last_columns.clone()
        };
        if let Some(format @ (Format::Parquet | Format::Ipc)) = named {
            let blob = blob.map_or_else(|| Blob::spool(stream, self.runtime), Ok)?;
            let part: Arc<dyn Part> = match format {
                _ if magic.is_empty() => return Err(Error::input("it is empty, so it has no columns")),
                Format::Ipc => Arc::new(IpcPart::open(blob.clone(), self.options, &mut self.notes)?),
                _ => Arc::new(ParquetPart::open(
                    blob.clone(),
                    self.members.len(),
                    self.footers.clone(),
                    self.options,
                    &mut self.notes,
                    self.runtime,
                    &mut share,
                )?),
            };
            return Ok(Some((format, part, Some(blob))));
        }

        let decoding = match (self.options.encoding, self.options.dialect) {
            (None, Some(Dialect::MysqlOutfile)) => Decoding::Raw,
            (encoding, _) => Decoding::MarkOr(encoding.unwrap_or(encoding_rs::UTF_8)),
        };
        let mut text = Text::new(stream, decoding, self.runtime)?;
        let head = text.head(SAMPLE_BYTES)?;
        if by_magic(&head).is_some() {
            return Err(Error::input("it is Parquet or Arrow, not text; unpack it, or correct the option format"));
        }
        let format = named.unwrap_or(if looks_like_json(&head) { Format::Json } else { Format::Csv });
        if blob.is_none() && (format == Format::Json || self.is_read_twice) {
            let spooled;
            (spooled, text) = text.spool(self.runtime)?;
            blob = Some(spooled);
        }
        if format == Format::Json {
            let source = TextSource::new(blob.clone(), text, &head, head.len() < SAMPLE_BYTES);
            let part = Arc::new(JsonPart::new(source, &head, self.options, self.json_schema.clone()));
            self.json_parts.push(part.clone());
            return Ok(Some((format, part, blob)));
        }
        let in_file = |key: &&String| {
            !partition.iter().any(|(name, _)| crate::value::loose_name(name) == crate::value::loose_name(key))
        };
        let keys: Vec<String> = self.keys.iter().filter(in_file).cloned().collect();

        let Some(part) = CsvPart::open(blob.clone(), text, format, &keys, self.options, &mut self.notes, &mut share)?
        else {
            return Ok(None);
        };
        self.separator.get_or_insert_with(|| part.separator());
        Ok(Some((format, Arc::new(part), blob)))
    }

    fn survey_json(&self, known: JsonFields) -> Result<JsonFields> {
        if self.json_parts.is_empty() {
            return Ok(known);
        }
        let feed = Feed::new(self.members.iter().map(Member::for_feed).collect(), self.runtime);
        json::survey(&self.json_parts.iter().map(|part| &**part).collect::<Vec<_>>(), &feed, known, self.runtime)
    }
}

fn by_magic(start: &[u8]) -> Option<Format> {
    // A header may start with these letters too, but not with the control bytes that follow them here.
    let binary = |magic: &[u8]| {
        start
            .strip_prefix(magic)
            .is_some_and(|rest| rest.iter().take(12).any(|&byte| byte < 9 || (14..32).contains(&byte)))
    };
    match () {
        () if binary(parquet::MAGIC) || binary(b"PARE") => Some(Format::Parquet),
        () if binary(ipc::FILE_MAGIC) || start.starts_with(ipc::CONTINUATION) => Some(Format::Ipc),
        () => None,
    }
}

/// Looks past the extension of a compression, as in `orders.csv.gz`.
fn by_extension(path: &Path) -> Result<Option<Format>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let mut extensions = name.rsplit('.').take(name.matches('.').count());
    match extensions.find(|extension| !["gz", "gzip", "zst", "zstd"].contains(extension)) {
        Some("orc") => Err(Error::input("it is ORC; export it as Parquet")),
        extension => Ok(extension.and_then(Format::named)),
    }
}

/// `[id],[name]` is a CSV header.
fn looks_like_json(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']')))
}
