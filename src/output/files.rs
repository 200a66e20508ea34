//! The files of one table. Threads encode on their own, and take turns to append.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;

use super::format::{OutputFormat, TableFormat};
use super::parquet::{Encoder, RowGroupBuffer};
use super::pending::Draft;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Reservation, Runtime};
use crate::value::Column;

const FILE_BYTES: usize = 512 << 20;
/// A file of fewer rows would be mostly index.
const LEAST_FILE_ROWS: u64 = 1024;
/// What a Parquet writer remembers of each column chunk until it writes the footer.
const FOOTER_BYTES_PER_CHUNK: usize = 700;

pub(crate) enum Destination {
    /// Files named `<stem>-00000.<extension>` and so on. The folder is created with the first file.
    Parts {
        folder: PathBuf,
        stem: String,
        most_files: Option<usize>,
    },
    File(Box<Draft>),
}

/// One output table, which all threads share. Each thread writes to it through its own [`RowWriter`](super::RowWriter).
pub(crate) struct TableWriter<'a> {
    pub columns: Vec<Column>,
    /// How many rows it will get at most, if that is known.
    pub expected_rows: u64,
    /// Into how many files to divide the rows, if they are enough for that.
    pub least_files: Option<u64>,
    rows_written: AtomicU64,
    pub(super) format: &'a TableFormat,
    pub(super) encoder: Option<Encoder>,
    /// What each thread's writer may buffer.
    pub(super) buffer_bytes: usize,
    pub runtime: &'a Runtime,
    destination: Destination,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<OpenFile>,
    paths: Vec<PathBuf>,
    rows_in_file: u64,
    footer: Option<Reservation>,
    /// The first failure, which later writes report too. The Parquet writer's own later errors would hide the cause.
    fault: Option<(ErrorKind, String)>,
}

enum OpenFile {
    Parquet(Box<SerializedFileWriter<File>>),
    Text(File, usize),
}

/// Where a row group went: the index of its file, and of its first row in that file.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub file: usize,
    pub row: u64,
}

impl<'a> TableWriter<'a> {
    pub fn new(
        columns: Vec<Column>,
        format: &'a TableFormat,
        destination: Destination,
        buffer_bytes: usize,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        let mut this = Self {
            columns,
            expected_rows: 0,
            least_files: None,
            rows_written: 0.into(),
            format,
            encoder: None,
            buffer_bytes,
            runtime,
            destination,
            state: Mutex::default(),
        };
        if format.format == OutputFormat::Parquet {
            let encoder = Encoder::new(&this.columns, format.compression, format.is_for_store, buffer_bytes);
            this.encoder = Some(encoder.map_err(|cause| this.failure(cause))?);
        }
        Ok(this)
    }

    pub fn is_parquet(&self) -> bool {
        self.encoder.is_some()
    }

    /// The most rows that a file should have. While their number is not known, it grows with those written so far.
    pub(super) fn file_rows(&self) -> u64 {
        let rows = self.expected_rows.max(self.rows_written.load(Ordering::Relaxed));
        let least = LEAST_FILE_ROWS.max(4 * self.columns.len() as u64);
        self.least_files.map_or(u64::MAX, |files| rows.div_ceil(files).max(least))
    }

    fn path(&self) -> &Path {
        match &self.destination {
            Destination::Parts { folder, .. } => folder,
            Destination::File(draft) => &draft.path,
        }
    }

    pub(super) fn failure(&self, cause: impl Into<ParquetError>) -> Error {
        match cause.into() {
            ParquetError::External(cause) => Error::output(self.path(), cause),
            cause => Error::output(self.path(), cause),
        }
    }

    /// Runs `write` under the lock, unless an earlier write failed.
    fn in_turn<T>(&self, write: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let state = &mut *self.state.lock();
        if let Some((kind, message)) = &state.fault {
            return Err(Error::new(*kind, message));
        }
        self.runtime
            .serially(|| write(state))
            .inspect_err(|error| state.fault = Some((error.kind(), error.to_string())))
    }

    pub(super) fn append_group(&self, group: RowGroupBuffer, rows: usize) -> Result<Placement> {
        self.in_turn(|state| {
            if state.rows_in_file > 0 && state.rows_in_file + rows as u64 > self.file_rows() {
                close(state).map_err(|cause| self.failure(cause))?;
            }
            self.rows_written.fetch_add(rows as u64, Ordering::Relaxed);
            self.turn_file(state).map_err(|cause| self.failure(cause))?;
            if let (Some(OpenFile::Parquet(file)), Some(encoder)) = (&mut state.open, &self.encoder) {
                encoder.append(group, file).map_err(|cause| self.failure(cause))?;
                let (footer, what) = (self.footer_bytes(file), || "the index of so large a Parquet file".into());
                // An error names enough memory for the whole file.
                let times = self.expected_rows.div_ceil((state.rows_in_file + rows as u64).max(1)) as usize + 1;
                let whole = |error| self.runtime.charge(footer.saturating_mul(times), what).err().unwrap_or(error);
                state.footer = Some(self.runtime.charge(footer, what).map_err(whole)?);
            }
            state.rows_in_file += rows as u64;
            Ok(Placement { file: state.paths.len() - 1, row: state.rows_in_file - rows as u64 })
        })
    }

    pub(super) fn append_text(&self, text: String) -> Result<()> {
        let bytes = self.format.compress(text).map_err(|cause| self.failure(cause))?;
        self.in_turn(|state| {
            self.turn_file(state).map_err(|cause| self.failure(cause))?;
            if let Some(OpenFile::Text(file, length)) = &mut state.open {
                file.write_all(&bytes).map_err(|cause| self.failure(cause))?;
                *length += bytes.len();
            }
            Ok(())
        })
    }

    fn footer_bytes(&self, file: &SerializedFileWriter<File>) -> usize {
        file.flushed_row_groups().len() * self.encoder.as_ref().map_or(0, Encoder::leaves) * FOOTER_BYTES_PER_CHUNK
    }

    /// Makes sure that a file is open: a new one if the last is full and another is allowed.
    fn turn_file(&self, state: &mut State) -> parquet::errors::Result<()> {
        let is_full = match &state.open {
            Some(OpenFile::Parquet(file)) => {
                file.bytes_written() > FILE_BYTES || self.footer_bytes(file) > self.runtime.budget.per_thread / 8
            }
            Some(OpenFile::Text(_, length)) => *length > FILE_BYTES,
            None => false,
        };
        let (mut file, path) = match &self.destination {
            Destination::Parts { folder, stem, most_files } => {
                if state.open.is_some() && !(is_full && most_files.is_none_or(|most| state.paths.len() < most)) {
                    return Ok(());
                }
                fs::create_dir_all(folder)?;
                let path = folder.join(format!("{stem}-{:05}.{}", state.paths.len(), self.format.extension()));
                (File::create(&path)?, path)
            }
            Destination::File(_) if state.open.is_some() => return Ok(()),
            Destination::File(draft) => (draft.open()?, draft.path.clone()),
        };
        close(state)?;
        state.paths.push(path);
        state.open = Some(match &self.encoder {
            Some(encoder) => OpenFile::Parquet(encoder.start_file(file)?.into()),
            None => {
                file.write_all(&self.format.compress(self.format.header_line(&self.columns))?)?;
                OpenFile::Text(file, 0)
            }
        });
        Ok(())
    }

    /// Closes the last file, and returns all the paths. With `even_if_empty`, a table without rows gets a file too, so
    /// that its columns are known.
    pub fn finish(&self, even_if_empty: bool) -> Result<Vec<PathBuf>> {
        self.in_turn(|state| {
            if even_if_empty && state.paths.is_empty() {
                self.turn_file(state).map_err(|cause| self.failure(cause))?;
            }
            close(state).map_err(|cause| self.failure(cause))?;
            Ok(std::mem::take(&mut state.paths))
        })
    }
}

fn close(state: &mut State) -> parquet::errors::Result<()> {
    if let Some(OpenFile::Parquet(file)) = state.open.take() {
        file.close()?;
    }
    (state.rows_in_file, state.footer) = (0, None);
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::cell::push_int;
    use crate::output::{PendingFile, RowWriter};
    use crate::runtime::Resources;
    use crate::value::Type;

    #[test]
    fn every_writer_of_a_table_hears_that_the_disk_is_full() {
        let runtime = Runtime::new(&Resources::default()).unwrap();
        for format in [OutputFormat::Parquet, OutputFormat::Csv, OutputFormat::Json] {
            let format = TableFormat::new(format, &[], &mut Vec::new()).unwrap();
            let full = Destination::File(PendingFile::create(Path::new("/dev/full")).unwrap().draft().into());
            let table =
                TableWriter::new(vec![Column::new("n", Type::INT64)], &format, full, 1 << 20, &runtime).unwrap();
            let write = || {
                let mut writer = RowWriter::new(&table, []);
                for number in 0..20_000 {
                    let mut cell = Vec::new();
                    push_int(number, &mut cell);
                    writer.push([&cell])?;
                }
                writer.flush()
            };
            for result in [write(), write(), table.finish(true).map(drop)] {
                assert!(result.unwrap_err().to_string().starts_with("cannot write /dev/full: No space left"));
            }
        }
    }
}
