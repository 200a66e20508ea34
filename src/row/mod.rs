//! Turns a batch into what the engine matches on: canonical keys, their hashes, and row digests.

mod canonical;
mod digest;

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, BinaryArray, LargeBinaryArray};
pub(crate) use canonical::push_canonical;
pub(crate) use digest::{Digest, Digester};
use xxhash_rust::xxh3::xxh3_64;

use crate::cell::{Batch, Cells, FixedColumn, Rows, Vector, mark_differences, misfits};
use crate::error::Result;
use crate::input::LineFormat;
use crate::plan::{Pair, Plan};
use crate::runtime::Runtime;

/// Goes up whenever a row's canonical bytes change, so that stored digests are computed again.
pub(crate) const ENCODING_VERSION: u32 = 4;

/// Enough rows to fill the lanes, and few enough to stay in cache between the encoder and the digest.
pub(crate) const DIGESTED_AT_ONCE: usize = 512;

/// The hash that routes a key to its partition.
#[inline]
pub(crate) fn key_hash(key: &[u8]) -> u64 {
    xxh3_64(key)
}

/// Encodes and digests batches for one thread and one side. Each method works on the batch that was last loaded.
pub(crate) struct RowCoder<'a> {
    plan: &'a Plan,
    side: usize,
    runtime: &'a Runtime,
    /// The pairs that batches have columns for: the keys, and then all the compared ones or some.
    pairs: Vec<&'a Pair>,
    vectors: Vec<Vector>,
    values: Values,
    line_format: Option<&'a dyn LineFormat>,
    pub rows: usize,
    keys: Rows,
    /// Whether `keys` are those of this batch, and whether loading one is to make them.
    has_keys: bool,
    pub encodes_keys: bool,
    /// Whether some canonical key may differ from the key as it was read.
    pub keys_are_converted: bool,
    /// By key and then by compared column: its canonical form, where that is not the column as it was read.
    converted: Vec<Option<Vector>>,
    digested: Rows,
    digester: Digester,
    digests: Vec<Digest>,
    as_read: Rows,
}

/// The form in which a batch has its compared columns.
enum Values {
    Vectors,
    PreEncoded(BinaryArray),
    Lines(LargeBinaryArray),
}

impl<'a> RowCoder<'a> {
    pub fn new(plan: &'a Plan, side: usize, runtime: &'a Runtime) -> Self {
        let (keys, digested, as_read) = Default::default();
        Self {
            plan,
            side,
            runtime,
            pairs: plan.pairs().collect(),
            vectors: Vec::new(),
            values: Values::Vectors,
            line_format: None,
            rows: 0,
            keys,
            has_keys: false,
            encodes_keys: true,
            keys_are_converted: false,
            converted: Vec::new(),
            digested,
            digester: Digester::new(),
            digests: Vec::new(),
            as_read,
        }
    }

    /// Lets batches come as lines, which it can compare but not digest. Both sides must have this format.
    pub fn with_lines(self, line_format: Option<&'a dyn LineFormat>) -> Self {
        Self { line_format, ..self }
    }

    /// Says that the next batches have only these of the compared columns after their keys, or all again.
    pub fn compare_only(&mut self, values: Option<&[usize]>) {
        self.pairs.truncate(self.plan.keys.len());
        match values {
            Some(values) => self.pairs.extend(values.iter().map(|&value| &self.plan.values[value])),
            None => self.pairs.extend(&self.plan.values),
        }
    }

    /// Encodes the keys of a batch whose columns are the first of the plan's row.
    pub fn load(&mut self, batch: &Batch) -> Result<()> {
        self.load_columns(&batch.columns, Values::Vectors, batch.rows)
    }

    /// Like `load`, for a batch of the paired columns. If it has fewer columns than those, its last holds the compared
    /// ones, pre-encoded or as lines.
    pub fn load_maybe_pre_encoded(&mut self, batch: &Batch) -> Result<()> {
        match batch.columns.split_last().filter(|_| batch.columns.len() < self.plan.paired()) {
            Some((last, keys)) => {
                let lines = self.line_format.and(last.as_binary_opt()).cloned().map(Values::Lines);
                self.load_columns(
                    keys,
                    lines.unwrap_or_else(|| Values::PreEncoded(last.as_binary().clone())),
                    batch.rows,
                )
            }
            None => self.load(batch),
        }
    }

    fn load_columns(&mut self, columns: &[ArrayRef], values: Values, rows: usize) -> Result<()> {
        self.vectors = columns.iter().map(|column| Vector::new(column)).collect::<Result<_>>()?;
        (self.values, self.rows) = (values, rows);
        self.digests.clear();
        self.converted.clear();
        let pairs = self.pairs.iter().zip(&self.vectors);
        let items = pairs.map(|(pair, vector)| canonical::most_items(pair, self.side, vector)).max();
        let room = self.runtime.room_for_items(items.unwrap_or(0))?;
        self.convert(self.plan.keys.len());
        self.keys_are_converted = self.converted.iter().any(Option::is_some);
        if room.is_some() {
            self.convert_values();
        }
        drop(room);
        self.has_keys = false;
        if !self.plan.is_keyed() {
            self.make_digests();
        } else if self.encodes_keys {
            self.encode_keys();
        }
        Ok(())
    }

    pub fn encode_keys(&mut self) {
        if !std::mem::replace(&mut self.has_keys, true) {
            let mut keys = std::mem::take(&mut self.keys);
            keys.encode(&(0..self.plan.keys.len()).map(|key| self.canonical(key)).collect::<Vec<_>>(), self.rows);
            self.keys = keys;
        }
    }

    /// Replaces `out` with one row's canonical key, for when the keys are not encoded and only a few are wanted.
    pub fn key_into(&self, row: usize, out: &mut Vec<u8>) {
        out.clear();
        (0..self.plan.keys.len()).for_each(|key| self.canonical(key).push_cell(row, out));
    }

    /// How many of `rows` have the keys of their partners in `other`, which start at `first`, before one has not.
    pub fn run_of_keys(&self, rows: Range<usize>, other: &Self, first: usize) -> usize {
        const WORDS: usize = 4;
        for start in rows.clone().step_by(64 * WORDS) {
            let (mut marks, done) = ([0; WORDS], start - rows.start);
            for key in 0..self.plan.keys.len() {
                mark_differences(
                    self.canonical(key),
                    start..rows.end.min(start + 64 * WORDS),
                    other.canonical(key),
                    first + done,
                    &mut marks,
                );
            }
            if let Some(word) = marks.iter().position(|&word| word != 0) {
                return done + 64 * word + marks[word].trailing_zeros() as usize;
            }
        }
        rows.len()
    }

    /// Lets go of the batch, which may hold a large page in memory.
    pub fn unload(&mut self) {
        self.vectors.clear();
        self.converted.clear();
        self.values = Values::Vectors;
        [&mut self.keys, &mut self.digested, &mut self.as_read].into_iter().for_each(Rows::shrink);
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
        assert!(!matches!(self.values, Values::Lines(_)), "lines have no digest");
        if let Values::PreEncoded(pre_encoded) = &self.values {
            self.digester.digest(self.rows, |row| pre_encoded.value(row), &mut self.digests);
            return;
        }
        self.convert_values();
        let columns = self.converted.iter().zip(&self.vectors).skip(self.plan.keys.len());
        let columns = columns.map(|(converted, as_read)| converted.as_ref().unwrap_or(as_read));
        let (fixed, others): (Vec<_>, Vec<_>) =
            columns.zip(self.plan.values.iter().map(Pair::width)).partition(|&(_, width)| width > 0);
        let splits: Vec<_> =
            fixed.iter().enumerate().map(|(number, &(vector, width))| misfits(vector, width, number)).collect();
        let fixed = fixed.iter().zip(&splits).map(|(&(whole, width), split)| FixedColumn {
            vector: split.as_ref().map_or(whole, |[fitting, _]| fitting),
            width,
        });
        let columns = others.iter().map(|&(vector, _)| vector).chain(splits.iter().flatten().map(|[_, ends]| ends));
        let (fixed, columns): (Vec<_>, Vec<_>) = (fixed.collect(), columns.collect());
        for first in (0..self.rows).step_by(DIGESTED_AT_ONCE) {
            self.digested.encode_range(&fixed, &columns, first..self.rows.min(first + DIGESTED_AT_ONCE));
            self.digested.pad();
            self.digester.digest(self.digested.len(), |row| self.digested.row(row), &mut self.digests);
        }
    }

    #[inline]
    pub fn digest(&self, row: usize) -> &Digest {
        &self.digests[row]
    }

    /// Brings the compared columns to their canonical form.
    pub fn convert_values(&mut self) {
        self.convert(self.pairs.len());
    }

    /// Converts those of the first `count` columns that are not converted yet.
    fn convert(&mut self, count: usize) {
        let columns = self.pairs[..count].iter().zip(&self.vectors).skip(self.converted.len());
        self.converted.extend(columns.map(|(pair, vector)| canonical::convert(pair, self.side, vector)));
    }

    /// A column of the plan's row in its canonical form. A compared one needs [`Self::convert_values`] first.
    pub fn canonical(&self, column: usize) -> &Vector {
        self.converted[column].as_ref().unwrap_or(&self.vectors[column])
    }

    /// Sets a bit for each of `rows` whose digest might not be that of its partner in `other`, which start at `first`.
    pub fn mark_differences(&self, rows: Range<usize>, other: &Self, first: usize, marks: &mut [u64]) {
        match (&self.values, &other.values) {
            (Values::PreEncoded(own), Values::PreEncoded(others)) => {
                mark_rows(rows, marks, |row, offset| own.value(row) != others.value(first + offset))
            }
            (Values::Lines(own), Values::Lines(others)) => mark_lines(own, rows, others, first, marks),
            (Values::Vectors, Values::Vectors) => (self.plan.keys.len()..self.pairs.len()).for_each(|column| {
                mark_differences(self.canonical(column), rows.clone(), other.canonical(column), first, marks)
            }),
            _ => mark_rows(rows, marks, |_, _| true),
        }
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

    /// Calls `each` with some rows' numbers and cells as they were read. This may replace what
    /// [`Self::make_rows`] made.
    pub fn for_each_row(
        &mut self,
        rows: &[usize],
        mut each: impl FnMut(&Self, usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        // Encoding a column at a time is several times as fast for each cell.
        if matches!(self.values, Values::Vectors) && rows.len() > self.rows / 4 {
            self.make_rows(self.vectors.len());
            return rows.iter().try_for_each(|&row| each(self, row, self.row(row)));
        }
        let mut cells = Vec::new();
        rows.iter().try_for_each(|&row| {
            cells.clear();
            self.push_row(row, &mut cells);
            each(self, row, &cells)
        })
    }

    /// Appends one whole row as it was read, for when only a few are wanted.
    pub fn push_row(&self, row: usize, out: &mut Vec<u8>) {
        self.vectors.iter().for_each(|vector| vector.push_cell(row, out));
        match &self.values {
            Values::Vectors => {}
            Values::PreEncoded(rows) => {
                out.extend_from_slice(Cells(rows.value(row)).take_bytes(self.plan.values.len()))
            }
            Values::Lines(lines) => self.line_format.iter().for_each(|format| format.push_cells(lines.value(row), out)),
        }
    }
}

/// `differs` is given each of the `rows`, and its offset from the first.
fn mark_rows(rows: Range<usize>, marks: &mut [u64], differs: impl Fn(usize, usize) -> bool) {
    rows.zip(0..).for_each(|(row, offset)| marks[offset / 64] |= u64::from(differs(row, offset)) << (offset % 64));
}

/// Compares many lines at a time. The same bytes are the same lines, since each side's start where a record does.
fn mark_lines(own: &LargeBinaryArray, rows: Range<usize>, others: &LargeBinaryArray, first: usize, marks: &mut [u64]) {
    const AT_ONCE: usize = 16;
    fn span(lines: &LargeBinaryArray, first: usize, count: usize) -> &[u8] {
        &lines.value_data()[lines.value_offsets()[first] as usize..lines.value_offsets()[first + count] as usize]
    }
    for start in (0..rows.len()).step_by(AT_ONCE) {
        let count = AT_ONCE.min(rows.len() - start);
        let (a, b) = (span(own, rows.start + start, count), span(others, first + start, count));
        if !std::ptr::eq(a, b) && a != b {
            for offset in start..start + count {
                marks[offset / 64] |=
                    u64::from(own.value(rows.start + offset) != others.value(first + offset)) << (offset % 64);
            }
        }
    }
}
