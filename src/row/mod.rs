//! Turns a batch into what the engine matches on: canonical keys, their hashes, and row digests.

mod canonical;
mod digest;

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, BinaryArray};
pub(crate) use digest::{Digest, Digester};
use xxhash_rust::xxh3::xxh3_64;

use crate::cell::{Batch, Cells, Rows, Vector, mark_differences};
use crate::error::Result;
use crate::plan::{Pair, Plan};

/// Goes up whenever a row's canonical bytes change, so that stored digests are computed again.
pub(crate) const ENCODING_VERSION: u32 = 2;

/// Enough rows to fill the lanes, and few enough to stay in cache between the encoder and the digest.
const DIGESTED_AT_ONCE: usize = 512;

/// The hash that routes a key to its partition.
#[inline]
pub(crate) fn key_hash(key: &[u8]) -> u64 {
    xxh3_64(key)
}

/// Encodes and digests batches for one thread and one side. Each method works on the batch that was last loaded.
pub(crate) struct RowCoder<'a> {
    plan: &'a Plan,
    side: usize,
    vectors: Vec<Vector>,
    /// The cells of the compared columns, if they came in place of their vectors.
    pre_encoded: Option<BinaryArray>,
    pub rows: usize,
    keys: Rows,
    /// Whether some canonical key may differ from the key as it was read.
    pub keys_are_converted: bool,
    /// By compared column: its canonical form, where that is not the column as it was read.
    converted: Vec<Option<Vector>>,
    canonical: Rows,
    digester: Digester,
    digests: Vec<Digest>,
    as_read: Rows,
}

impl<'a> RowCoder<'a> {
    pub fn new(plan: &'a Plan, side: usize) -> Self {
        let (keys, canonical, as_read) = Default::default();
        Self {
            plan,
            side,
            vectors: Vec::new(),
            pre_encoded: None,
            rows: 0,
            keys,
            keys_are_converted: false,
            converted: Vec::new(),
            canonical,
            digester: Digester::new(),
            digests: Vec::new(),
            as_read,
        }
    }

    /// Encodes the keys of a batch whose columns are the first of the plan's row.
    pub fn load(&mut self, batch: &Batch) -> Result<()> {
        self.load_columns(&batch.columns, None, batch.rows)
    }

    /// Like `load`, for a batch of the paired columns. If it has fewer columns than those, its last holds the compared
    /// ones, pre-encoded.
    pub fn load_maybe_pre_encoded(&mut self, batch: &Batch) -> Result<()> {
        match batch.columns.split_last().filter(|_| batch.columns.len() < self.plan.paired()) {
            Some((pre_encoded, keys)) => self.load_columns(keys, Some(pre_encoded.as_binary().clone()), batch.rows),
            None => self.load(batch),
        }
    }

    fn load_columns(&mut self, columns: &[ArrayRef], pre_encoded: Option<BinaryArray>, rows: usize) -> Result<()> {
        self.vectors = columns.iter().map(|column| Vector::new(column)).collect::<Result<_>>()?;
        (self.pre_encoded, self.rows) = (pre_encoded, rows);
        self.digests.clear();
        if self.plan.is_keyed() {
            self.keys_are_converted =
                with_canonical(&self.plan.keys, &self.vectors, self.side, |columns| self.keys.encode(columns, rows));
        } else {
            self.make_digests();
        }
        Ok(())
    }

    /// Lets go of the batch, which may hold a large page in memory.
    pub fn unload(&mut self) {
        self.vectors.clear();
        self.converted.clear();
        self.pre_encoded = None;
        [&mut self.keys, &mut self.canonical, &mut self.as_read].into_iter().for_each(Rows::shrink);
    }

    /// A row's canonical key or, in a comparison without a key, its digest.
    #[inline]
    pub fn key(&self, row: usize) -> &[u8] {
        if self.plan.is_keyed() { self.keys.row(row) } else { &self.digests[row] }
    }

    /// Lets `append` supply the batch's digests, so that they are not computed.
    pub fn set_digests(&mut self, append: impl FnOnce(&mut Vec<Digest>) -> Result<()>) -> Result<()> {
        append(&mut self.digests)
    }

    pub fn make_digests(&mut self) {
        if !self.digests.is_empty() {
            return;
        }
        if let Some(pre_encoded) = &self.pre_encoded {
            self.digester.digest(self.rows, |row| pre_encoded.value(row), &mut self.digests);
        } else {
            with_canonical(&self.plan.values, &self.vectors[self.plan.keys.len()..], self.side, |columns| {
                for first in (0..self.rows).step_by(DIGESTED_AT_ONCE) {
                    self.canonical.encode_range(columns, first..self.rows.min(first + DIGESTED_AT_ONCE));
                    self.canonical.pad();
                    self.digester.digest(self.canonical.len(), |row| self.canonical.row(row), &mut self.digests);
                }
            });
        }
    }

    #[inline]
    pub fn digest(&self, row: usize) -> &Digest {
        &self.digests[row]
    }

    /// Brings the compared columns to their canonical form, for [`Self::mark_differences`].
    pub fn convert_values(&mut self) {
        let values = self.plan.values.iter().zip(&self.vectors[self.plan.keys.len()..]);
        self.converted = values.map(|(pair, vector)| canonical::convert(pair, self.side, vector)).collect();
    }

    /// Sets a bit for each of `rows` whose digest might not be that of its partner in `other`, which start at `first`.
    pub fn mark_differences(&self, rows: Range<usize>, other: &Self, first: usize, marks: &mut [u64]) {
        let mut mark_rows = |differs: &dyn Fn(usize) -> bool| {
            (0..rows.len()).for_each(|row| marks[row / 64] |= u64::from(differs(row)) << (row % 64));
        };
        match (&self.pre_encoded, &other.pre_encoded) {
            (Some(own), Some(others)) => mark_rows(&|row| own.value(rows.start + row) != others.value(first + row)),
            (None, None) => (0..self.plan.values.len()).for_each(|column| {
                mark_differences(self.value(column), rows.clone(), other.value(column), first, marks)
            }),
            _ => mark_rows(&|_| true),
        }
    }

    fn value(&self, column: usize) -> &Vector {
        self.converted[column].as_ref().unwrap_or(&self.vectors[self.plan.keys.len() + column])
    }

    /// Encodes the first `cells` cells of each row as they were read.
    pub fn make_rows(&mut self, cells: usize) {
        self.as_read.encode(&self.vectors[..cells].iter().collect::<Vec<_>>(), self.rows);
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u8] {
        self.as_read.row(row)
    }

    /// The keys as they were read. This may replace what [`Self::make_rows`] made.
    pub fn keys_as_read(&mut self) -> &Rows {
        if !self.keys_are_converted {
            return &self.keys;
        }
        self.make_rows(self.plan.keys.len());
        &self.as_read
    }

    /// Calls `each` with some rows' numbers, keys and cells as they were read. This may replace what
    /// [`Self::make_rows`] made.
    pub fn for_each_row(
        &mut self,
        rows: &[usize],
        mut each: impl FnMut(usize, &[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        // Encoding a column at a time is several times as fast for each cell.
        if self.pre_encoded.is_none() && rows.len() > self.rows / 4 {
            self.make_rows(self.vectors.len());
            return rows.iter().try_for_each(|&row| each(row, self.key(row), self.row(row)));
        }
        let mut cells = Vec::new();
        rows.iter().try_for_each(|&row| {
            cells.clear();
            self.push_row(row, &mut cells);
            each(row, self.key(row), &cells)
        })
    }

    /// Appends one whole row as it was read, for when only a few are wanted.
    pub fn push_row(&self, row: usize, out: &mut Vec<u8>) {
        self.vectors.iter().for_each(|vector| vector.push_cell(row, out));
        if let Some(pre_encoded) = &self.pre_encoded {
            out.extend_from_slice(Cells(pre_encoded.value(row)).take_bytes(self.plan.values.len()));
        }
    }
}

/// Calls `work` with the columns in their canonical form, and returns whether any had to be converted.
fn with_canonical(pairs: &[Pair], vectors: &[Vector], side: usize, work: impl FnOnce(&[&Vector])) -> bool {
    let converted: Vec<_> =
        pairs.iter().zip(vectors).map(|(pair, vector)| canonical::convert(pair, side, vector)).collect();
    let columns: Vec<&Vector> =
        converted.iter().zip(vectors).map(|(converted, vector)| converted.as_ref().unwrap_or(vector)).collect();
    work(&columns);
    converted.iter().any(Option::is_some)
}
