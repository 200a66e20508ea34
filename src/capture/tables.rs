//! Reads the store's Parquet tables.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use arrow::buffer::BooleanBuffer;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::manifest::{Manifest, SNAPSHOT, Settings, Setup, StoredColumn, require_whole};
use super::schema::{DATE, OPERATION, Schema};
use crate::cell::{Batch, Cells, Rows, convert};
use crate::error::{Error, Result};
use crate::input::{Scan, Table};
use crate::output::common_type;
use crate::runtime::{Queue, Reservation, Runtime};
use crate::value::{Column, Type};
use crate::wording::counted;

/// What work on a store keeps for each column: in its plans, and in the schemas of the tables that it reads and writes.
const BYTES_PER_COLUMN: usize = 6 << 10;

/// Charges for a store of `columns`, of which `charged` are paid for.
pub(super) fn charge_columns(columns: usize, charged: usize, runtime: &Runtime) -> Result<Reservation> {
    let what = || format!("a store of {}", counted(columns as u64, "column"));
    runtime.charge(columns.saturating_sub(charged) * BYTES_PER_COLUMN, what)
}

/// The store's folder, and what its files hold.
pub(super) struct Stored<'a> {
    pub root: &'a Path,
    pub manifest: &'a Manifest,
    pub columns: Vec<Column>,
    pub runtime: &'a Runtime,
    _memory: Reservation,
}

impl<'a> Stored<'a> {
    pub fn open(root: &'a Path, manifest: &'a Manifest, runtime: &'a Runtime) -> Result<Self> {
        let _memory = charge_columns(manifest.columns.len(), 0, runtime)?;
        let first = manifest.files_in(SNAPSHOT).into_iter().take(1).map(|file| (root.join(&file.path), None));
        let in_file = Table::of_files(first.collect(), runtime)?.columns;
        if !manifest
            .columns
            .iter()
            .map(|column| &column.name)
            .eq(in_file.iter().map(|column| &column.name).take(in_file.len().saturating_sub(2)))
        {
            return Err(Error::input("the store is damaged: its snapshot does not have the columns of its manifest"));
        }
        let columns = as_meant(&manifest.columns, in_file);
        Ok(Self { root, manifest, columns, runtime, _memory })
    }

    pub fn paths(&self, folder: &str) -> Vec<PathBuf> {
        self.manifest.files_in(folder).iter().map(|file| self.root.join(&file.path)).collect()
    }

    /// The snapshot, or the rows that it replaced, with these data columns.
    pub fn table(&self, folder: &str, columns: &[Column]) -> Result<Table> {
        open(
            self.paths(folder).into_iter().map(|path| (path, None)).collect(),
            columns,
            &self.manifest.settings,
            self.runtime,
        )
    }

    pub fn history(&self, dates: &[&str], columns: &[Column]) -> Result<Table> {
        let settings = &self.manifest.settings;
        let of_date = |date: &&str| {
            let partition = Some((settings.date_column.clone(), date.to_string()));
            self.paths(&settings.history_folder(date)).into_iter().map(move |path| (path, partition.clone()))
        };
        open(dates.iter().flat_map(of_date).collect(), columns, settings, self.runtime)
    }

    /// The history up to the end of a date, once its files are known to be whole.
    pub fn checked_history(&self, last: &str, columns: &[Column]) -> Result<Table> {
        let dates = self.manifest.dates_until(last);
        let files = dates.iter().flat_map(|date| self.manifest.files_in(&self.manifest.settings.history_folder(date)));
        require_whole(self.root, files.collect(), self.runtime)?;
        self.history(&dates, columns)
    }

    /// Whether every value that a column has ever had can be read as this type.
    pub fn holds_history(&self, column: &Column) -> Result<bool> {
        let old = self.columns.iter().find(|own| own.name == column.name).unwrap_or(column);
        let history =
            self.history(&self.manifest.dates_until(self.manifest.latest_date()), std::slice::from_ref(old))?;
        history.prepare(&[0], self.runtime)?;
        let (scan, fits) = (Scan::new(&history, &[0], None, self.runtime), AtomicBool::new(true));
        self.runtime.progress.without_advancing(|| {
            self.runtime.on_each_thread(|| {
                scan.read(|batch, _| {
                    fits.fetch_and(convert(&batch.columns[0], &old.kind, &column.kind).is_ok(), Ordering::Relaxed);
                    Ok(())
                })
            })
        })?;
        Ok(fits.into_inner())
    }

    /// The places of the key's columns.
    pub fn keys_among(&self, columns: &[Column]) -> Result<Vec<usize>> {
        let position = |name: &String| columns.iter().position(|column| column.name == *name);
        let positions: Option<_> = self.manifest.settings.key.iter().map(|key| position(&key.name)).collect();
        positions.ok_or_else(|| Error::input("the store is damaged: its key is not among its columns"))
    }
}

/// Files of the store as a table of the data `columns`, the operation, the date and the row's number.
pub(super) fn open(
    files: Vec<(PathBuf, Option<(String, String)>)>,
    columns: &[Column],
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Table> {
    let mut table = Table::of_files(files, runtime)?;
    table.recast(&Schema::with_audit(columns), |name| match name {
        OPERATION => &settings.operation_column,
        DATE => &settings.date_column,
        name => name,
    });
    Ok(table)
}

/// The columns of a file, with the types that their strings stand for.
fn as_meant(described: &[StoredColumn], in_file: Vec<Column>) -> Vec<Column> {
    let column = |(stored, in_file): (&StoredColumn, Column)| {
        let meant = [Type::Null, Type::Untyped, Type::Json].into_iter().find(|kind| kind.to_string() == stored.kind);
        Column { kind: meant.filter(|_| in_file.kind == Type::Text).unwrap_or(in_file.kind), ..in_file }
    };
    described.iter().zip(in_file).map(column).collect()
}

pub(super) fn described(columns: &[Column]) -> Vec<StoredColumn> {
    columns.iter().map(|column| StoredColumn { name: column.name.clone(), kind: column.kind.to_string() }).collect()
}

impl Setup {
    pub fn new(settings: &Settings, columns: &[Column]) -> Self {
        let schema = arrow::datatypes::Schema::new(writable(columns).iter().map(Column::to_arrow).collect::<Vec<_>>());
        Self {
            settings: settings.clone(),
            columns: described(columns),
            arrow_schema: parquet::arrow::encode_arrow_schema(&schema),
        }
    }

    pub fn columns(&self) -> Result<Vec<Column>> {
        let bytes = BASE64_STANDARD.decode(&self.arrow_schema).ok();
        let schema = bytes.and_then(|bytes| arrow::ipc::convert::try_schema_from_ipc_buffer(&bytes).ok());
        let schema = schema.filter(|schema| {
            schema.fields().iter().map(|field| field.name()).eq(self.columns.iter().map(|column| &column.name))
        });
        let schema = schema
            .ok_or_else(|| Error::input("the store is damaged: an earlier schema in its manifest cannot be read"))?;
        Ok(as_meant(&self.columns, schema.fields().iter().map(|field| Column::from_arrow(field)).collect()))
    }
}

/// A column of nothing but NULLs is stored as strings, since few readers take Parquet's own type for it.
pub(super) fn writable(columns: &[Column]) -> Vec<Column> {
    columns.iter().map(|column| Column::new(&column.name, common_type([&column.kind]))).collect()
}

/// A bit for each row of a table, which threads may set at once.
pub(super) struct RowSet {
    words: Vec<AtomicU64>,
    _memory: Reservation,
}

impl RowSet {
    pub fn new(table: &Table, runtime: &Runtime) -> Result<Self> {
        let rows = table.size().map_or(0, |size| size.rows);
        let memory = runtime.charge(rows as usize / 8, || format!("a bit for each of {}", counted(rows, "row")))?;
        Ok(Self { words: (0..rows.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(), _memory: memory })
    }

    pub fn insert(&self, row: i64) {
        self.words[row as usize / 64].fetch_or(1 << (row % 64), Ordering::Relaxed);
    }

    pub fn insert_all(&self, rows: Range<u64>) {
        self.spans(rows).for_each(|(word, mask)| _ = word.fetch_or(mask, Ordering::Relaxed));
    }

    pub fn has_any(&self, rows: Range<u64>) -> bool {
        self.spans(rows).any(|(word, mask)| word.load(Ordering::Relaxed) & mask != 0)
    }

    /// The words that hold some rows, each with their bits.
    fn spans(&self, rows: Range<u64>) -> impl Iterator<Item = (&AtomicU64, u64)> {
        (rows.start / 64..rows.end.div_ceil(64)).map(move |word| {
            let below = |row: u64| {
                u64::MAX.checked_shl(row.saturating_sub(word * 64).min(64) as u32).map_or(u64::MAX, |above| !above)
            };
            (&self.words[word as usize], below(rows.end) & !below(rows.start))
        })
    }

    pub fn contains(&self, row: u64) -> bool {
        self.words[row as usize / 64].load(Ordering::Relaxed) >> (row % 64) & 1 == 1
    }
}

/// The rows of a stored table whose cells in `columns` pass a test, which gets a buffer to reuse.
pub(super) fn find_rows(
    table: &Table,
    columns: &[usize],
    runtime: &Runtime,
    test: impl Fn(Cells, &mut Vec<u8>) -> bool + Sync,
) -> Result<RowSet> {
    let (columns, found) = ([&[table.columns.len() - 1], columns].concat(), RowSet::new(table, runtime)?);
    table.prepare(&columns, runtime)?;
    let scan = Scan::new(table, &columns, None, runtime);
    runtime.on_each_thread(|| {
        let (mut rows, mut buffer) = (Rows::default(), Vec::new());
        scan.read(|batch, _| {
            rows.encode(&batch.vectors()?.iter().collect::<Vec<_>>(), batch.rows);
            for mut cells in (0..batch.rows).map(|row| Cells(rows.row(row))) {
                let number = cells.cell();
                if test(cells, &mut buffer) {
                    found.insert(number.int());
                }
            }
            Ok(())
        })
    })?;
    Ok(found)
}

/// Takes one thread's share of some rows.
pub(super) trait BatchSink {
    fn take(&mut self, batch: Batch) -> Result<()>;

    fn finish(self) -> Result<()>;
}

impl BatchSink for crate::output::RowWriter<'_> {
    fn take(&mut self, batch: Batch) -> Result<()> {
        self.push_batch(&batch)
    }

    fn finish(mut self) -> Result<()> {
        self.flush()
    }
}

/// Hands the first `columns` of the rows that `is_wanted` picks by number to the threads' sinks.
pub(super) fn read_rows<T: BatchSink>(
    table: &Table,
    columns: usize,
    is_wanted: impl Fn(u64) -> bool + Sync,
    runtime: &Runtime,
    sink: impl Fn() -> T + Sync,
) -> Result<()> {
    let columns: Vec<usize> = (0..columns).collect();
    table.prepare(&columns, runtime)?;
    let scanned = Scan::new(table, &[], Some(&columns), runtime).skim()?;
    let starts =
        scanned.piece_rows().scan(0, |next: &mut u64, rows| Some((std::mem::replace(next, *next + rows as u64), rows)));
    let queue = Queue::new(starts.enumerate());
    let read_share = || {
        let mut sink = sink();
        while let Some((piece, (first, rows))) = queue.next(runtime)? {
            let wanted = BooleanBuffer::collect_bool(rows, |row| is_wanted(first + row as u64));
            if wanted.count_set_bits() > 0 {
                scanned.read_again(piece, &wanted, &mut |batch| sink.take(batch))?;
            }
        }
        sink.finish()
    };
    runtime.on_each_thread(read_share).map(drop)
}
