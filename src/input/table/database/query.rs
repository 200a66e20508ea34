//! A query as a part. It is sent when its rows are first wanted, and asks only for the columns that are.

use parking_lot::Mutex;

use super::answer::Answer;
use crate::cell::Batch;
use crate::error::Result;
use crate::input::format::{Cutter, Decoded, EachBatch, Part, Piece, Request, Size, Slicer, keep_wanted, wrong_piece};
use crate::runtime::{Reservation, Runtime};
use crate::value::Column;

/// What a driver's code and buffers take, beside its batches.
const DRIVER_BYTES: usize = 8 << 20;

/// Sends the query, given which columns are wanted. Its batches have all of them, with anything in the others.
type Start = Box<dyn Fn(&[bool]) -> Result<Answer<Batch>> + Send>;

pub(super) struct QueryPart {
    columns: Vec<Column>,
    /// The columns that are read as the database prints them, in order.
    pub printed: Vec<usize>,
    /// The columns of integers that the database calls booleans, in order.
    pub booleans: Vec<usize>,
    wanted: Mutex<Vec<bool>>,
    start: Mutex<Start>,
    _memory: Reservation,
}

impl QueryPart {
    pub fn new(columns: Vec<Column>, start: Start, runtime: &Runtime) -> Self {
        let _memory = runtime.scratch.charge(DRIVER_BYTES + 8 * runtime.budget.per_piece);
        Self {
            wanted: vec![true; columns.len()].into(),
            columns,
            start: start.into(),
            printed: Vec::new(),
            booleans: Vec::new(),
            _memory,
        }
    }
}

impl Part for QueryPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// JSON stands here for numbers of any size, and for lists of them.
    fn may_have_lookalikes(&self, _: usize) -> bool {
        false
    }

    fn is_as_stored(&self, column: usize) -> bool {
        self.printed.binary_search(&column).is_err()
    }

    fn is_called_boolean(&self, column: usize) -> bool {
        self.booleans.binary_search(&column).is_ok()
    }

    fn size(&self) -> Option<Size> {
        None
    }

    fn prepare(&self, columns: &[usize], _: &Runtime) -> Result<usize> {
        *self.wanted.lock() = (0..self.columns.len()).map(|column| columns.binary_search(&column).is_ok()).collect();
        Ok(0)
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        Ok(Box::new(Slicer::new((self.start.lock())(&self.wanted.lock())?, runtime)))
    }

    fn decode(&self, piece: Piece, request: Request, _: &Runtime, each: EachBatch) -> Result<Decoded> {
        let Piece::Batch(batch) = piece else { return Err(wrong_piece()) };
        if request.columns.iter().any(|&column| !self.wanted.lock()[column]) {
            return Err(wrong_piece());
        }
        let columns = request.columns.iter().map(|&column| batch.columns[column].clone()).collect();
        each(keep_wanted(Batch { columns, rows: batch.rows }, 0, request.rows)?).map(|()| Decoded::default())
    }
}
