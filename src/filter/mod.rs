//! Row filters: SQL conditions on the values that the comparison sees.
//!
//! An [`Expression`] is parsed once, and becomes a [`Filter`] for each side when the columns are known. One logic
//! serves rows and the [`ColumnStatistics`]s of folders and row groups, since it works on sets of possible outcomes. A cell that
//! cannot be read may have any outcome, and is an error unless the rest of the condition settles its row.

// Each file imports only from those above it.
mod like;
mod logic;

mod order;

mod syntax;

mod column;

mod predicate;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
pub(crate) use column::FilterColumn;
pub(crate) use predicate::ColumnStatistics;
pub(crate) use syntax::Expression;

use self::logic::{Condition, Outcomes};
use self::predicate::{Check, Predicate};
use crate::cell::{Batch, Cell};
use crate::error::Result;
use crate::value::Zone;

/// Which rows of one table are kept.
#[derive(Clone, Debug, Default)]
pub(crate) struct Filter {
    /// The table's columns that it reads, and their names.
    pub columns: Vec<usize>,
    pub names: Vec<String>,
    conditions: Vec<Condition<Predicate>>,
}

impl Filter {
    /// Keeps only the rows for which `expression` is true too. `columns` are those that it names, and a time without a
    /// zone in it is in `zone`.
    pub fn add(&mut self, expression: &Expression, columns: &[FilterColumn], zone: Zone) -> Result<()> {
        self.conditions.push(expression.condition.try_map(&|clause| Predicate::bind(clause, columns, zone))?);
        for column in columns {
            if !self.columns.contains(&column.index) {
                self.columns.push(column.index);
                self.names.push(column.name.clone());
            }
        }
        Ok(())
    }

    /// The rows that are kept, of a batch of the filter's columns.
    pub fn kept(&self, batch: &Batch) -> Result<BooleanBuffer> {
        let (vectors, mut kept, mut cells) = (batch.vectors()?, BooleanBufferBuilder::new(batch.rows), Vec::new());
        for row in 0..batch.rows {
            let mut fault = None;
            let outcomes = self.outcomes(|predicate| {
                cells.clear();
                vectors[self.place(&predicate.column)].push_cell(row, &mut cells);
                let length = cells.len();
                if let Check::Column(_, other) = &predicate.check {
                    vectors[self.place(other)].push_cell(row, &mut cells);
                }
                let (own, other) = cells.split_at(length);
                predicate.on_row(Cell(own), Cell(other)).unwrap_or_else(|(column, cell)| {
                    fault = Some((column, cell.0.to_vec()));
                    Outcomes::ALL
                })
            });
            match fault {
                Some((column, cell)) if outcomes.may_hold && outcomes != Outcomes::of(true) => {
                    return Err(column.unreadable(Cell(&cell)));
                }
                _ => kept.append(outcomes.may_hold),
            }
        }
        Ok(kept.finish())
    }

    /// Whether it could keep, or fail on, a row whose cells lie in `column_statistics`. There is one for each of its columns.
    pub fn may_keep(&self, column_statistics: &[ColumnStatistics]) -> bool {
        self.outcomes(|predicate| predicate.on_extent(&column_statistics[self.place(&predicate.column)])).may_hold
    }

    fn outcomes<'a>(&'a self, mut test: impl FnMut(&'a Predicate) -> Outcomes) -> Outcomes {
        self.conditions.iter().fold(Outcomes::of(true), |all, condition| all & condition.outcomes(&mut test))
    }

    fn place(&self, column: &FilterColumn) -> usize {
        self.columns.iter().position(|&index| index == column.index).unwrap_or_default()
    }
}
