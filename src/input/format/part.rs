//! The traits that every format implements: a part is cut into pieces, and a piece is decoded into batches.

use std::any::Any;
use std::ops::Range;

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::FieldRef;

use super::row_offsets::RowOffsets;
use crate::cell::Batch;
use crate::error::{Error, Result};
use crate::filter::ColumnStatistics;
use crate::input::storage::changed_while_read;
use crate::runtime::{Budget, Permit, Runtime};
use crate::value::Column;
use crate::wording::grouped;

pub(in crate::input) const MOST_COLUMNS: usize = 20_000;
/// How far down a header is looked for.
pub(super) const MOST_TITLE_LINES: usize = 100;

/// One file or stream of a table.
pub(in crate::input) trait Part: Any + Send + Sync {
    fn columns(&self) -> &[Column];

    /// The Arrow fields of its first columns, if it is Arrow. They tell apart a few types that a [`Column`] does not.
    fn arrow_fields(&self) -> &[FieldRef] {
        &[]
    }

    /// Whether its types come from a schema, and not from a look at its values.
    fn declares_types(&self) -> bool {
        true
    }

    /// Whether a column of JSON may have a string that spells a value of another kind.
    fn may_have_lookalikes(&self, _column: usize) -> bool {
        true
    }

    /// Whether a column has the type that its database compares it by, and is not what the database prints of it.
    fn is_as_stored(&self, _column: usize) -> bool {
        true
    }

    /// Whether a column of integers is what its database calls a boolean.
    fn is_called_boolean(&self, _column: usize) -> bool {
        false
    }

    /// Whether a column of JSON has strings that stand for times.
    fn has_times(&self, _column: usize) -> bool {
        false
    }

    /// The path of an array of objects that its first row holds.
    fn wrapped_in(&self) -> Option<String> {
        None
    }

    /// A guess at the size of the rows once encoded, if there is anything to go by.
    fn size(&self) -> Option<Size>;

    /// Whether claiming a piece of it reads none of its rows.
    fn is_read_by_range(&self) -> bool {
        self.size().is_some()
    }

    /// Whether this part can serve a request that has `pre_encoded` columns.
    fn can_pre_encode(&self) -> bool {
        false
    }

    /// How to read these columns from the lines of a request that is `as_lines`, if this part can serve one.
    fn line_format(&self, _request: Request) -> Option<Box<dyn LineFormat>> {
        None
    }

    /// Whether this part is CSV whose writer quotes every field, even one that stands for NULL.
    fn quotes_everything(&self) -> bool {
        false
    }

    /// Whether this part is CSV whose every name is in quotes.
    fn has_quoted_header(&self) -> bool {
        false
    }

    /// The separator of delimited text.
    fn separator(&self) -> Option<String> {
        None
    }

    /// Makes room in the budget for decoding these columns, and returns the largest permit that a piece will need.
    fn prepare(&self, _columns: &[usize], _runtime: &Runtime) -> Result<usize> {
        Ok(0)
    }

    /// The bytes of its file that decoding these columns will read, if not all.
    fn ranges(&self, _columns: &[usize], _skipped: &Skipped, _runtime: &Runtime) -> Result<Option<Vec<Range<u64>>>> {
        Ok(None)
    }

    /// What is known of a column without opening the file.
    fn known(&self, _column: usize) -> ColumnStatistics {
        ColumnStatistics::UNKNOWN
    }

    /// What the part records of these columns in each of its row groups, if it has such statistics.
    fn statistics(&self, _columns: &[usize], _runtime: &Runtime) -> Result<Vec<GroupStatistics>> {
        Ok(Vec::new())
    }

    /// The rows of each row group, with a hash that its twin is likely to have. There are none unless all its rows count.
    fn groups(&self, _runtime: &Runtime) -> Result<Vec<(usize, u64)>> {
        Ok(Vec::new())
    }

    /// Where these columns of a row group lie in the part's file, for those that are stored there.
    fn chunks(&self, _group: usize, columns: &[usize], _runtime: &Runtime) -> Result<Vec<Option<Chunk>>> {
        Ok(columns.iter().map(|_| None).collect())
    }

    /// Starts cutting at the first row. A part that can be read only once may fail the second time.
    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>>;

    /// The number of the piece's first row in the part, which only Parquet knows.
    fn first_row(&self, _piece: &Piece, _runtime: &Runtime) -> Result<u64> {
        Err(wrong_piece())
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded>;
}

/// One column of a row group, as it is stored.
pub(in crate::input) struct Chunk {
    pub ranges: Vec<Range<u64>>,
    /// A hash of all else that decides the values which those bytes are decoded to.
    pub decoding: u128,
}

/// Reads some columns from a record of text.
pub(crate) trait LineFormat: Any + Send + Sync {
    fn push_cells(&self, line: &[u8], out: &mut Vec<u8>);

    /// The end of the last record that is sure to be whole in `text`, which starts where one does.
    fn last_end(&self, text: &[u8]) -> usize;

    /// Whether both are sure to read the same cells from the same line.
    fn is_like(&self, other: &dyn LineFormat) -> bool;
}

pub(in crate::input) struct GroupStatistics {
    pub rows: u64,
    /// One for each of the columns that were asked for.
    pub column_statistics: Vec<ColumnStatistics>,
}

/// What is not read of a part, since a filter would keep none of it.
#[derive(Default, PartialEq)]
pub(in crate::input) enum Skipped {
    #[default]
    Nothing,
    /// The numbers of some row groups, in order, and their rows.
    Groups(Vec<usize>, u64),
    Everything,
}

impl Skipped {
    pub fn has_group(&self, group: usize) -> bool {
        matches!(self, Self::Groups(groups, _) if groups.binary_search(&group).is_ok())
    }
}

/// Cuts a part into pieces. One thread at a time does this, so it does as little as it can.
pub(in crate::input) trait Cutter<'a>: Send {
    /// A piece of about `bytes`, or of the format's own size.
    fn next(&mut self, bytes: usize) -> Result<Option<Claim<'a>>>;
}

impl<'a> Cutter<'a> for std::vec::IntoIter<Piece> {
    fn next(&mut self, _bytes: usize) -> Result<Option<Claim<'a>>> {
        Ok(Iterator::next(self).map(|piece| Claim::Piece(piece, None)))
    }
}

/// One thread's right to a piece, which it turns into the piece once it holds no lock.
pub(in crate::input) enum Claim<'a> {
    /// With the permit for one that is unusually large.
    Piece(Piece, Option<Permit<'a>>),
    Text(Box<dyn TextRange<'a> + 'a>),
}

impl<'a> Claim<'a> {
    pub fn into_piece(self) -> Result<(Piece, Option<Permit<'a>>)> {
        match self {
            Self::Piece(piece, permit) => Ok((piece, permit)),
            Self::Text(range) => range.cut(),
        }
    }
}

/// Bytes of text that are not yet known to start or end where a record does.
pub(in crate::input) trait TextRange<'a>: Send {
    /// About how many they are.
    fn length(&self) -> usize;

    /// Whether they are a stream's, and so in memory from the start.
    fn is_streamed(&self) -> bool;

    /// Does all that needs no other range.
    fn read(&mut self) -> Result<()>;

    /// The records that end in this range, which may be none. It waits until the range before it has been cut.
    fn cut(self: Box<Self>) -> Result<(Piece, Option<Permit<'a>>)>;
}

/// A run of rows that one thread decodes, independently of the others.
pub(in crate::input) enum Piece {
    /// Rows of a Parquet row group, an Arrow message or some other block.
    Rows {
        group: usize,
        rows: Range<usize>,
    },
    /// Whole records of text. `offset` is their position in the file, unless they were decompressed, transcoded or
    /// piped.
    Text {
        bytes: Vec<u8>,
        line: u64,
        offset: Option<u64>,
    },
    Batch(Batch),
}

/// Which columns and rows of a piece to decode.
#[derive(Clone, Copy)]
pub(in crate::input) struct Request<'a> {
    /// Indices into the part's columns, ascending.
    pub columns: &'a [usize],
    /// Which of the piece's rows are wanted, if not all.
    pub rows: Option<&'a BooleanBuffer>,
    /// Columns that are wanted only for the digest: two or more, in any order, and only when all rows are wanted. They
    /// follow the others as one binary column of their encoded cells, padded with zeros to whole blocks.
    pub pre_encoded: &'a [usize],
    /// The pre-encoded columns may instead come as a large binary column of whole records, which is quicker still.
    pub as_lines: bool,
    /// Whether `""` may stand for NULL in a file that quotes every field.
    pub doubts_empty_strings: bool,
}

impl<'a> Request<'a> {
    pub fn all_rows(columns: &'a [usize]) -> Self {
        Self { columns, rows: None, pre_encoded: &[], as_lines: false, doubts_empty_strings: false }
    }
}

pub(crate) type EachBatch<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Size {
    pub rows: u64,
    pub bytes: u64,
}

/// What was learnt of a piece, beside its rows.
#[derive(Default)]
pub(in crate::input) struct Decoded {
    pub irregular: Irregular,
    pub row_offsets: Option<RowOffsets>,
}

/// Lines that were not read as plain rows, and doubtful cells, to be counted in notes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(in crate::input) struct Irregular {
    pub separators_only: u64,
    pub comments: u64,
    pub dropped: u64,
    pub repaired: u64,
    pub doubtful: u64,
}

impl Irregular {
    pub fn add(&mut self, other: Self) {
        self.separators_only += other.separators_only;
        self.comments += other.comments;
        self.dropped += other.dropped;
        self.repaired += other.repaired;
        self.doubtful += other.doubtful;
    }
}

/// How many rows of `columns` make a batch, when each takes about `row_bytes` of memory.
pub(in crate::input) fn batch_rows(row_bytes: usize, columns: usize, budget: &Budget) -> usize {
    (budget.per_batch(columns) / row_bytes.max(1)).clamp(1, 4096)
}

/// The rows of `batch` that are wanted, given that it starts at row `first` of its piece.
pub(in crate::input) fn keep_wanted(batch: Batch, first: usize, wanted: Option<&BooleanBuffer>) -> Result<Batch> {
    let Some(wanted) = wanted else { return Ok(batch) };
    if first + batch.rows > wanted.len() {
        return Err(changed_while_read());
    }
    let mask = BooleanArray::new(wanted.slice(first, batch.rows), None);
    let filter = arrow::compute::FilterBuilder::new(&mask).build();
    let columns = batch.columns.iter().map(|column| filter.filter(column).map_err(Error::input));
    Ok(Batch { columns: columns.collect::<Result<_>>()?, rows: filter.count() })
}

/// The rows to decode of a piece in which only the `live` ones count, given which of those are `wanted`.
pub(in crate::input) fn wanted_among(live: BooleanBuffer, wanted: Option<&BooleanBuffer>) -> Result<BooleanBuffer> {
    let Some(wanted) = wanted else { return Ok(live) };
    if wanted.len() != live.count_set_bits() {
        return Err(changed_while_read());
    }
    let mut selected = BooleanBufferBuilder::new(live.len());
    selected.append_n(live.len(), false);
    live.set_indices().zip(wanted).for_each(|(row, is_wanted)| selected.set_bit(row, is_wanted));
    Ok(selected.finish())
}

pub(in crate::input) fn too_many_columns() -> Error {
    Error::input(format!("it has more columns than the limit of {}", grouped(MOST_COLUMNS as u64)))
}

/// The error for a table whose rows were all dropped as malformed. Without it, two such tables would be equal.
pub(crate) fn all_dropped() -> Error {
    Error::input("every row is malformed, so nothing is left to compare; leave out the option mode to see why")
}

pub(in crate::input) fn wrong_piece() -> Error {
    Error::internal("a piece went to the wrong reader")
}
