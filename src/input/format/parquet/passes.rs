//! Reads a row group whose pages do not fit side by side: a few columns at a time into scratch space, from which the
//! rows are then put together again.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;

use super::estimate::MemoryEstimate;
use super::faults::invalid;
use super::group::{Ending, RowGroupSlice};
use crate::cell::{BatchBuilder, Cells, Rows, push_bytes};
use crate::error::Result;
use crate::input::format::part::EachBatch;
use crate::runtime::CompressedBlock;
use crate::value::Column;

/// More columns would leave room for batches of only a few rows, and each batch has a cost for every column.
const MOST_COLUMNS_IN_A_PASS: usize = 128;

/// Some columns' cells for every row, in blocks of whole rows. Each row is wrapped as one cell, which gives its length.
struct Pass {
    blocks: std::vec::IntoIter<CompressedBlock>,
    block: Vec<u8>,
    position: usize,
}

impl Pass {
    fn next_row(&mut self) -> Result<&[u8]> {
        if self.position == self.block.len() {
            self.block = self.blocks.next().ok_or_else(|| invalid("its columns differ in length"))?.decompress()?;
            self.position = 0;
        }
        let row = Cells(&self.block[self.position..]).cell();
        self.position += row.0.len();
        Ok(row.bytes())
    }
}

/// `estimates` are those of `columns`, which are indices into `all_columns`.
pub(super) fn read_in_passes(
    group: &RowGroupSlice,
    all_columns: &[Column],
    columns: &[usize],
    estimates: &[MemoryEstimate],
    wanted: Option<&BooleanBuffer>,
    each: EachBatch,
) -> Result<Ending> {
    let (runtime, budget) = (group.runtime, &group.runtime.budget);
    let ranges = divide(estimates, budget.fair_permit());
    let block_bytes = (budget.per_thread / 4 / ranges.len()).min(budget.per_piece);
    let (mut spill_writer, mut rows, mut passes, mut largest_rows) =
        (runtime.spill_writer(), Rows::default(), vec![], 0);
    for range in ranges {
        let (mut blocks, mut block, mut largest_row) = (Vec::new(), Vec::new(), 0);
        let ending = group.read(
            &columns[range.clone()],
            estimates[range.clone()].iter().copied().sum(),
            wanted,
            &mut |batch| {
                runtime.progress.check()?;
                batch.in_slices(budget, &mut |batch| {
                    rows.encode(&batch.vectors()?.iter().collect::<Vec<_>>(), batch.rows);
                    for row in (0..batch.rows).map(|row| rows.row(row)) {
                        push_bytes(row, &mut block);
                        largest_row = largest_row.max(row.len());
                        if block.len() >= block_bytes {
                            blocks.push(spill_writer.store_compressed(&std::mem::take(&mut block))?);
                        }
                    }
                    rows.shrink();
                    Ok(())
                })
            },
        )?;
        if let Ending::Unsplittable { .. } = ending {
            return Ok(Ending::Unsplittable { done: 0 });
        }
        blocks.push(spill_writer.store_compressed(&block)?);
        passes.push(Pass { blocks: blocks.into_iter(), block: Vec::new(), position: 0 });
        largest_rows += largest_row;
    }
    drop(rows);

    let _permit = budget.acquire(budget.for_record(largest_rows));
    let mut builder = BatchBuilder::new(columns.iter().map(|&column| &all_columns[column].kind));
    for _ in 0..wanted.map_or(group.rows.len(), BooleanBuffer::count_set_bits) {
        passes.iter_mut().try_for_each(|pass| pass.next_row().map(|cells| builder.push(cells)))?;
        builder.end_row();
        if builder.bytes >= budget.per_batch(columns.len()) / 4 * 3 {
            each(builder.finish()?)?;
        }
    }
    each(builder.finish()?).map(|()| Ending::Complete)
}

/// Runs of columns whose pages fit in `memory`, or single columns.
fn divide(estimates: &[MemoryEstimate], memory: usize) -> Vec<Range<usize>> {
    let (mut ranges, mut total) = (Vec::<Range<usize>>::new(), 0usize);
    for (column, estimate) in estimates.iter().enumerate() {
        total = total.saturating_add(estimate.pages);
        match ranges.last_mut() {
            Some(range) if total <= memory && range.len() < MOST_COLUMNS_IN_A_PASS => range.end += 1,
            _ => {
                ranges.push(column..column + 1);
                total = estimate.pages;
            }
        }
    }
    ranges
}
