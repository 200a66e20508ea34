//! The batches in which rows travel between the stages.

use arrow::array::ArrayRef;

use super::{Vector, weight};
use crate::error::Result;
use crate::runtime::Budget;

/// Columns of equal length. Their names and logical types are known from elsewhere.
#[derive(Clone)]
pub(crate) struct Batch {
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
}

impl Batch {
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        Self { columns: self.columns.iter().map(|column| column.slice(start, rows)).collect(), rows }
    }

    /// About the bytes that the rows take once encoded.
    pub fn weight(&self) -> usize {
        self.columns.iter().map(|column| weight(column)).sum()
    }

    /// Passes on slices that each fit a thread's buffers once encoded, or else hold a single row.
    pub fn in_slices(self, budget: &Budget, each: &mut dyn FnMut(Self) -> Result<()>) -> Result<()> {
        match (self.rows, self.weight()) {
            (0, _) => Ok(()),
            (1, weight) => {
                budget.check_record(weight.saturating_sub(16 * self.columns.len())).and_then(|()| each(self))
            }
            (..=4096, weight) if weight <= budget.per_batch(self.columns.len()) => each(self),
            (rows, _) => {
                self.slice(0, rows / 2).in_slices(budget, each)?;
                self.slice(rows / 2, rows - rows / 2).in_slices(budget, each)
            }
        }
    }

    pub fn vectors(&self) -> Result<Vec<Vector>> {
        self.columns.iter().map(|column| Vector::new(column)).collect()
    }
}
