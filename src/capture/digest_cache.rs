//! The snapshot's digests: for each of its files, one of 16 bytes a row.
//!
//! They are a cache. A file of them is named after its rows' file and its [`basis`], so it is used only where it holds.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;

use super::manifest::{DIGESTS, SNAPSHOT, StoredFile, damage};
use super::tables::{BatchSink, Stored, read_rows};
use crate::cell::{Batch, BatchBuilder};
use crate::engine::KnownDigests;
use crate::error::{Error, Result};
use crate::input::Table;
use crate::output::{RowWriter, TableWriter};
use crate::plan::{Plan, SOURCE};
use crate::row::{Digest, ENCODING_VERSION, RowCoder};
use crate::runtime::{Runtime, read_at, write_at};
use crate::value::Zone;

const DIGEST_BYTES: u64 = size_of::<Digest>() as u64;

/// Hashes everything that decides a stored row's digest. The hash may also change needlessly, as between releases,
/// which only makes one load compute the digests again.
fn basis(plan: &Plan) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(format!("{} {ENCODING_VERSION} {}", env!("CARGO_PKG_VERSION"), Zone::release()).as_bytes());
    for pair in &plan.values {
        let reading = (
            &pair.name,
            &pair.kinds[SOURCE],
            &pair.canonical_type,
            pair.width(),
            pair.conversions[SOURCE],
            &pair.equality.domain,
            &pair.equality.fields,
            &pair.equality.interpreters[SOURCE],
        );
        hasher.update(format!("{reading:?}").as_bytes());
    }
    hasher.finalize().to_hex()[..32].into()
}

/// What the names of a snapshot's file and of its digests have in common.
pub(super) fn stem(path: &str) -> &str {
    path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or(path)
}

/// The digests of the snapshot's files, under one plan.
pub(super) struct StoredDigests<'a> {
    files: Vec<DigestFile>,
    /// The store's files that are of no use: those of other plans, and damaged ones.
    pub stale: Vec<&'a StoredFile>,
    pub has_damage: bool,
}

struct DigestFile {
    path: PathBuf,
    rows: Range<u64>,
    is_there: bool,
}

impl<'a> StoredDigests<'a> {
    pub fn find(stored: &Stored<'a>, snapshot: &Table, plan: &Plan, notes: &mut Vec<String>) -> Result<Self> {
        let (Stored { root, manifest, runtime, .. }, ending) = (stored, format!(".{}.bin", basis(plan)));
        let (mut fitting, mut stale): (Vec<_>, Vec<_>) =
            manifest.files_in(DIGESTS).into_iter().partition(|file| file.path.ends_with(&ending));
        let problems = damage(root, fitting.clone(), runtime)?;
        if let Some(problem) = problems.first() {
            notes.push(format!("{problem}, so the digests are computed again"));
            stale.append(&mut fitting);
        }
        let of_file = |(file, rows): (&StoredFile, Range<u64>)| {
            let path = format!("{DIGESTS}/{}{ending}", stem(&file.path));
            let is_there = rows.is_empty() || fitting.binary_search_by(|file| file.path.cmp(&path)).is_ok();
            DigestFile { path: root.join(path), rows, is_there }
        };
        Ok(Self {
            files: manifest.files_in(SNAPSHOT).into_iter().zip(snapshot.rows_by_file()).map(of_file).collect(),
            stale,
            has_damage: !problems.is_empty(),
        })
    }

    pub fn is_complete(&self) -> bool {
        self.files.iter().all(|file| file.is_there)
    }

    /// Computes those that are not there into `folder`, and returns their files.
    pub fn complete(
        &mut self,
        snapshot: &Table,
        plan: &Plan,
        folder: &Path,
        runtime: &Runtime,
    ) -> Result<Vec<PathBuf>> {
        for file in self.files.iter_mut().filter(|file| !file.is_there) {
            file.path = folder.join(file.path.file_name().unwrap_or_default());
        }
        if !self.is_complete() {
            let is_wanted = |row: u64| self.file_of(row).is_ok_and(|file| !file.is_there);
            let sink = || DigestWriter { digests: self, plan, coder: RowCoder::new(plan, SOURCE, runtime) };
            read_rows(snapshot, snapshot.columns.len(), is_wanted, runtime, sink)?;
        }
        let missing = self
            .files
            .iter_mut()
            .filter_map(|file| (!std::mem::replace(&mut file.is_there, true)).then(|| file.path.clone()));
        Ok(missing.collect())
    }

    fn file_of(&self, row: u64) -> Result<&DigestFile> {
        let file = self.files.get(self.files.partition_point(|file| file.rows.end <= row));
        file.ok_or_else(|| Error::input("the store has fewer digests than rows"))
    }
}

/// A batch's last column has the rows' numbers, which ascend and all lie in one file.
fn numbers(batch: &Batch) -> &[i64] {
    batch.columns[batch.columns.len() - 1].as_primitive::<Int64Type>().values()
}

impl KnownDigests for StoredDigests<'_> {
    fn append(&self, batch: &Batch, out: &mut Vec<Digest>) -> Result<()> {
        let numbers = numbers(batch);
        let Some((&first, &last)) = numbers.first().zip(numbers.last()) else { return Ok(()) };
        let DigestFile { path, rows, .. } = self.file_of(first as u64)?;
        let (mut span, start) = (vec![Digest::default(); (last - first + 1) as usize], first as u64 - rows.start);
        let read = File::open(path).and_then(|file| read_at(&file, start * DIGEST_BYTES, span.as_flattened_mut()));
        read.map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())).caused_by(cause))?;
        out.extend(numbers.iter().map(|number| span[(number - first) as usize]));
        Ok(())
    }
}

/// Appends the digests of a batch whose first columns are the store's.
fn compute(batch: &Batch, plan: &Plan, coder: &mut RowCoder, out: &mut Vec<Digest>) -> Result<()> {
    let columns = plan.sides[SOURCE].read[..plan.paired()].iter().map(|&column| batch.columns[column].clone());
    coder.load(&Batch { columns: columns.collect(), rows: batch.rows })?;
    coder.make_digests();
    out.extend((0..batch.rows).map(|row| *coder.digest(row)));
    coder.unload();
    Ok(())
}

fn write(path: &Path, first_row: u64, digests: &[Digest]) -> Result<()> {
    let file = File::options().write(true).create(true).truncate(false).open(path);
    file.and_then(|file| write_at(&file, first_row * DIGEST_BYTES, digests.as_flattened()))
        .map_err(|cause| Error::output(path, cause))
}

/// Takes all the rows of some of the snapshot's files.
struct DigestWriter<'a> {
    digests: &'a StoredDigests<'a>,
    plan: &'a Plan,
    coder: RowCoder<'a>,
}

impl BatchSink for DigestWriter<'_> {
    fn take(&mut self, batch: Batch) -> Result<()> {
        let (Some(&first), mut digests) = (numbers(&batch).first(), Vec::new()) else { return Ok(()) };
        let file = self.digests.file_of(first as u64)?;
        compute(&batch, self.plan, &mut self.coder, &mut digests)?;
        write(&file.path, first as u64 - file.rows.start, &digests)
    }

    fn finish(self) -> Result<()> {
        Ok(())
    }
}

/// The snapshot's new files, while they are written.
pub(super) struct NewSnapshot<'a> {
    pub table: TableWriter<'a>,
    /// The plan that the next load will most likely use.
    plan: &'a Plan,
    /// What comes before a file's number in the path of its digests, and what comes after it.
    around: (PathBuf, String),
}

impl<'a> NewSnapshot<'a> {
    /// `stem` is that of the table's files, in the folder of the digests.
    pub fn new(table: TableWriter<'a>, plan: &'a Plan, stem: PathBuf) -> Self {
        Self { table, plan, around: (stem, format!(".{}.bin", basis(plan))) }
    }

    fn digest_path(&self, file: usize) -> PathBuf {
        let mut path = self.around.0.clone().into_os_string();
        path.push(format!("-{file:05}{}", self.around.1));
        path.into()
    }

    pub fn digest_paths(&self) -> impl Iterator<Item = PathBuf> {
        (0..).map(|file| self.digest_path(file)).take_while(|path| path.exists())
    }
}

/// One thread's writer of snapshot rows, which puts each row group's digests where its rows went.
pub(super) struct SnapshotWriter<'a> {
    snapshot: &'a NewSnapshot<'a>,
    rows: RowWriter<'a>,
    coder: RowCoder<'a>,
    builder: Option<BatchBuilder>,
    digests: Vec<Digest>,
}

impl<'a> SnapshotWriter<'a> {
    /// `fixed` is the cell of an audit column that is the same in every row.
    pub fn new(snapshot: &'a NewSnapshot<'a>, fixed: (usize, Vec<u8>)) -> Self {
        let mut rows = RowWriter::new(&snapshot.table, [fixed]);
        rows.placed = Some(Vec::new());
        Self {
            snapshot,
            rows,
            coder: RowCoder::new(snapshot.plan, SOURCE, snapshot.table.runtime),
            builder: None,
            digests: Vec::new(),
        }
    }

    /// Adds a row of the data columns and the operation.
    pub fn push(&mut self, row: &[u8]) -> Result<()> {
        let columns = &self.snapshot.table.columns;
        let builder = self
            .builder
            .get_or_insert_with(|| BatchBuilder::new(columns[..columns.len() - 1].iter().map(|column| &column.kind)));
        builder.push(row);
        builder.end_row();
        if builder.rows < 2048 && builder.bytes < 256 << 10 { Ok(()) } else { self.push_built() }
    }

    fn push_built(&mut self) -> Result<()> {
        match self.builder.as_mut().filter(|builder| builder.rows > 0).map(BatchBuilder::finish) {
            Some(batch) => self.push_batch(&batch?, None),
            None => Ok(()),
        }
    }

    /// Digests that are not `known` are computed.
    pub fn push_batch(&mut self, batch: &Batch, known: Option<&[Digest]>) -> Result<()> {
        match known {
            Some(known) => self.digests.extend_from_slice(known),
            None => compute(batch, self.snapshot.plan, &mut self.coder, &mut self.digests)?,
        }
        self.rows.push_batch(batch)?;
        self.place_digests()
    }

    fn place_digests(&mut self) -> Result<()> {
        for (placement, rows) in self.rows.placed.iter_mut().flat_map(|placed| placed.drain(..)) {
            write(&self.snapshot.digest_path(placement.file), placement.row, &self.digests[..rows])?;
            self.digests.drain(..rows);
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.push_built()?;
        self.rows.flush()?;
        self.place_digests()
    }
}
