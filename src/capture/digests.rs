//! The snapshot's digests: for each of its files, one of 16 bytes a row.

use std::fs::File;
use std::path::{Path, PathBuf};

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;

use super::manifest::DigestBasis;
use crate::cell::{Batch, BatchBuilder};
use crate::engine::KnownDigests;
use crate::error::{Error, Result};
use crate::output::{RowWriter, TableWriter};
use crate::plan::{Plan, SOURCE};
use crate::row::{Digest, ENCODING_VERSION, RowCoder};
use crate::runtime::{read_at, write_at};
use crate::value::Zone;

const DIGEST_BYTES: u64 = size_of::<Digest>() as u64;

/// Hashes everything that decides a stored row's digest. The hash may also change needlessly, as between releases,
/// which only makes one load compute the digests again.
pub(super) fn basis(plan: &Plan) -> DigestBasis {
    let mut hasher = blake3::Hasher::new();
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    hasher.update(Zone::release().as_bytes());
    for pair in &plan.values {
        let reading = (
            &pair.kinds[SOURCE],
            &pair.anchor,
            pair.conversions[SOURCE],
            &pair.equality.domain,
            &pair.equality.interpreters[SOURCE],
        );
        hasher.update(format!("{reading:?}").as_bytes());
    }
    let columns = plan.values.iter().map(|pair| pair.name.clone()).collect();
    DigestBasis { encoding: ENCODING_VERSION, columns, rules_hash: hasher.finalize().to_string() }
}

pub(super) fn file_name(snapshot_file: usize) -> String {
    format!("part-{snapshot_file:05}.bin")
}

/// The files of digests, each with the number of the row after its last.
pub(super) struct StoredDigests(Vec<(PathBuf, u64)>);

impl StoredDigests {
    pub fn new(files: impl Iterator<Item = (PathBuf, u64)>) -> Self {
        let with_end = |end: &mut u64, (path, bytes): (PathBuf, u64)| {
            *end += bytes / DIGEST_BYTES;
            Some((path, *end))
        };
        Self(files.scan(0, with_end).collect())
    }
}

impl KnownDigests for StoredDigests {
    /// The batch's last column has the rows' numbers, which ascend and all lie in one file.
    fn append(&self, batch: &Batch, out: &mut Vec<Digest>) -> Result<()> {
        let numbers = batch.columns[batch.columns.len() - 1].as_primitive::<Int64Type>().values();
        let Some((&first, &last)) = numbers.first().zip(numbers.last()) else { return Ok(()) };
        let index = self.0.partition_point(|&(_, end)| end <= first as u64);
        let (path, _) = self.0.get(index).ok_or_else(|| Error::input("the store has fewer digests than rows"))?;
        let start = first as u64 - index.checked_sub(1).map_or(0, |before| self.0[before].1);
        let mut span = vec![Digest::default(); (last - first + 1) as usize];
        let read = File::open(path).and_then(|file| read_at(&file, start * DIGEST_BYTES, span.as_flattened_mut()));
        read.map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())).caused_by(cause))?;
        out.extend(numbers.iter().map(|number| span[(number - first) as usize]));
        Ok(())
    }
}

/// The snapshot being written.
pub(super) struct NewSnapshot<'a> {
    pub table: TableWriter<'a>,
    pub digest_folder: &'a Path,
    /// The plan that the next load will most likely use.
    pub plan: &'a Plan,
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
        if let Some(known) = known {
            self.digests.extend_from_slice(known);
        } else {
            let plan = self.snapshot.plan;
            let columns = plan.sides[SOURCE].read[..plan.paired()].iter().map(|&column| batch.columns[column].clone());
            self.coder.load(&Batch { columns: columns.collect(), rows: batch.rows })?;
            self.coder.make_digests();
            self.digests.extend((0..batch.rows).map(|row| *self.coder.digest(row)));
            self.coder.unload();
        }
        self.rows.push_batch(batch)?;
        self.place_digests()
    }

    fn place_digests(&mut self) -> Result<()> {
        for (placement, rows) in self.rows.placed.iter_mut().flat_map(|placed| placed.drain(..)) {
            let path = self.snapshot.digest_folder.join(file_name(placement.file));
            let file = File::options().write(true).create(true).truncate(false).open(&path);
            let written = file
                .and_then(|file| write_at(&file, placement.row * DIGEST_BYTES, self.digests[..rows].as_flattened()));
            written.map_err(|cause| Error::output(&path, cause))?;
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
