//! Batches from a caller's Arrow reader.

use arrow::array::RecordBatchReader;
use arrow::datatypes::Fields;
use parking_lot::Mutex;

use super::annotations::{self, honour_batch};
use super::options::ReadOptions;
use super::part::{Claim, Cutter, Decoded, EachBatch, Part, Piece, Request, Size, keep_wanted, wrong_piece};
use crate::cell::Batch;
use crate::error::{Error, Result};

use crate::runtime::Runtime;
use crate::value::Column;

pub(in crate::input) struct BatchesPart {
    /// The fields with their annotations applied.
    fields: Fields,
    columns: Vec<Column>,
    reader: Mutex<Option<Box<dyn RecordBatchReader + Send>>>,
}

impl BatchesPart {
    pub fn new(reader: Box<dyn RecordBatchReader + Send>, options: &ReadOptions) -> Result<Self> {
        let fields = annotations::fields(&reader.schema(), options.ignores_annotations);
        let columns = fields.iter().map(|field| annotations::column(field)).collect();
        Ok(Self { fields, columns, reader: Some(reader).into() })
    }
}

impl Part for BatchesPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn arrow_fields(&self) -> &[arrow::datatypes::FieldRef] {
        &self.fields
    }

    fn size(&self) -> Option<Size> {
        None
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        let reader = self.reader.lock().take().ok_or_else(|| Error::internal("an Arrow stream was read twice"))?;
        let declared = reader.schema();
        let checked = reader.map(move |batch| {
            let batch = batch.map_err(Error::input)?;
            let types = batch.columns().iter().map(|column| column.data_type());
            match types.eq(declared.fields().iter().map(|field| field.data_type())) {
                true => Ok(Batch { columns: batch.columns().to_vec(), rows: batch.num_rows() }),
                false => Err(Error::input("a batch does not have the schema of its stream")),
            }
        });
        Ok(Box::new(Slicer::new(checked, runtime)))
    }

    fn decode(&self, piece: Piece, request: Request, _: &Runtime, each: EachBatch) -> Result<Decoded> {
        let Piece::Batch(batch) = piece else { return Err(wrong_piece()) };
        let columns = request.columns.iter().map(|&index| batch.columns[index].clone()).collect();
        let batch = keep_wanted(Batch { columns, rows: batch.rows }, 0, request.rows)?;
        each(honour_batch(batch, request.columns, &self.fields)?)?;
        Ok(Decoded::default())
    }
}

/// Cuts a stream's batches into slices, since one batch may be a whole table.
pub(in crate::input) struct Slicer<'a> {
    batches: Box<dyn Iterator<Item = Result<Batch>> + Send + 'a>,
    rest: Batch,
    runtime: &'a Runtime,
}

impl<'a> Slicer<'a> {
    pub fn new(batches: impl Iterator<Item = Result<Batch>> + Send + 'a, runtime: &'a Runtime) -> Self {
        Self { batches: Box::new(batches), rest: Batch { columns: Vec::new(), rows: 0 }, runtime }
    }
}

impl<'a> Cutter<'a> for Slicer<'a> {
    fn next(&mut self, bytes: usize) -> Result<Option<Claim<'a>>> {
        while self.rest.rows == 0 {
            let Some(batch) = self.batches.next().transpose()? else { return Ok(None) };
            self.rest = batch;
        }
        let mut slice = self.rest.slice(0, self.rest.rows.min(bytes / 8 / self.rest.columns.len().max(1)).max(1));
        while slice.rows > 1 && slice.weight() > bytes * 2 {
            slice = slice.slice(0, slice.rows / 2);
        }
        self.rest = self.rest.slice(slice.rows, self.rest.rows - slice.rows);
        let (budget, weight) = (&self.runtime.budget, slice.weight());
        budget.check_record(weight / slice.rows)?;
        Ok(Some(Claim::Piece(Piece::Batch(slice), Some(budget.acquire(budget.for_record(weight))))))
    }
}
