//! One thread's buffer for a table.

use super::files::{Placement, TableWriter};
use super::parquet::{Constants, Encoder, OpenGroup, RowGroupBuffer};
use super::wide::{STRIPE, WideRows};
use crate::cell::{Batch, BatchBuilder, Cell, Cells};
use crate::error::Result;

const BATCH_ROWS: usize = 2048;
const GROUP_ROWS: usize = 128 * 1024;

fn most_group_rows(table: &TableWriter) -> usize {
    table.file_rows().min(GROUP_ROWS as u64) as usize
}

/// Buffers and encodes one thread's rows, and appends them to a [`TableWriter`].
pub(crate) struct RowWriter<'a> {
    table: &'a TableWriter<'a>,
    /// For each column, its cell if that is the same in all of this writer's rows.
    fixed: Vec<Option<Vec<u8>>>,
    /// The columns that are the same as others in all of its rows: each original, and its copy.
    copies: Vec<(usize, usize)>,
    /// Whether each column's cells are pushed.
    varies: Vec<bool>,
    text: String,
    builder: Option<BatchBuilder>,
    group: Option<OpenGroup>,
    /// In place of those two, the rows of the next row group of a table that is too wide for them.
    wide_rows: Option<WideRows>,
    constants: Option<Constants>,
    /// The row groups written since the caller last took them, with their sizes.
    pub placed: Option<Vec<(Placement, usize)>>,
}

impl<'a> RowWriter<'a> {
    /// `fixed` gives the cells of some columns, by index, once for all rows.
    pub fn new(table: &'a TableWriter<'a>, fixed: impl IntoIterator<Item = (usize, Vec<u8>)>) -> Self {
        Self::with_copies(table, fixed, Vec::new())
    }

    /// Like `new`, but some columns repeat others, and are not pushed either. Only Parquet can have such `copies`,
    /// which are the indices of an original and of its copy, in ascending order.
    pub fn with_copies(
        table: &'a TableWriter<'a>,
        fixed: impl IntoIterator<Item = (usize, Vec<u8>)>,
        copies: Vec<(usize, usize)>,
    ) -> Self {
        let mut cells = vec![None; table.columns.len()];
        fixed.into_iter().for_each(|(column, cell)| cells[column] = Some(cell));
        let mut varies: Vec<bool> = cells.iter().map(Option::is_none).collect();
        copies.iter().for_each(|&(_, copy)| varies[copy] = false);
        let varying = table.columns.iter().zip(&varies).filter(|(_, varies)| **varies).map(|(column, _)| &column.kind);
        let is_wide = table.encoder.as_ref().is_some_and(|encoder| encoder.is_wide) && copies.is_empty();
        let wide_rows = is_wide.then(|| WideRows::new(&varying.clone().cloned().collect::<Vec<_>>(), table.runtime));
        let builder = (table.encoder.is_some() && !is_wide).then(|| BatchBuilder::new(varying));
        Self {
            table,
            fixed: cells,
            copies,
            varies,
            text: String::new(),
            builder,
            group: None,
            wide_rows,
            constants: None,
            placed: None,
        }
    }

    /// Adds a row whose other cells are those of `parts`, end to end.
    #[inline]
    pub fn push<const N: usize>(&mut self, parts: [&[u8]; N]) -> Result<()> {
        let Some(builder) = &mut self.builder else { return self.push_whole(&parts) };
        parts.into_iter().for_each(|part| builder.push(part));
        builder.end_row();
        if builder.rows == BATCH_ROWS || builder.bytes > self.table.buffer_bytes / 4 {
            self.encode_rows()?;
        }
        Ok(())
    }

    /// Adds a row to a table that is written row by row.
    fn push_whole(&mut self, parts: &[&[u8]]) -> Result<()> {
        let Some(rows) = &mut self.wide_rows else { return self.push_line(parts) };
        if rows.push(parts, self.table.buffer_bytes)? || rows.rows >= most_group_rows(self.table) {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn push_line(&mut self, parts: &[&[u8]]) -> Result<()> {
        let mut given = parts.iter().flat_map(|part| Cells(part));
        let cells =
            self.fixed.iter().map(|fixed| fixed.as_deref().map(Cell).or_else(|| given.next()).unwrap_or(Cell::NULL));
        self.table.format.push_line(&self.table.columns, cells, &mut self.text);
        if self.text.len() > (self.table.buffer_bytes / 4).min(1 << 20) {
            self.table.append_text(std::mem::take(&mut self.text))?;
        }
        Ok(())
    }

    fn encode_rows(&mut self) -> Result<()> {
        match self.builder.as_mut().filter(|builder| builder.rows > 0).map(BatchBuilder::finish) {
            Some(batch) => self.push_batch(&batch?),
            None => Ok(()),
        }
    }

    /// Adds rows whose other columns are those of `batch`.
    pub fn push_batch(&mut self, batch: &Batch) -> Result<()> {
        let table = self.table;
        let Some(encoder) = table.encoder.as_ref().filter(|_| self.wide_rows.is_none()) else {
            let mut rows = crate::cell::Rows::default();
            rows.encode(&batch.vectors()?.iter().collect::<Vec<_>>(), batch.rows);
            return (0..batch.rows).try_for_each(|row| self.push_whole(&[rows.row(row)]));
        };
        let group = match &mut self.group {
            Some(group) => group,
            none => {
                none.insert(encoder.start_group(|column| self.varies[column]).map_err(|cause| table.failure(cause))?)
            }
        };
        // Row groups of equal size can reuse the encoded constants, so each is closed at the size of the last.
        let full = self.constants.as_ref().map_or(GROUP_ROWS, |constants| constants.rows.max(GROUP_ROWS / 16));
        let full = full.min(most_group_rows(table));
        let room = full - group.rows;
        if batch.rows > room {
            self.push_batch(&batch.slice(0, room))?;
            return self.push_batch(&batch.slice(room, batch.rows - room));
        }
        group.write(&batch.columns, batch.rows).map_err(|cause| table.failure(cause))?;
        if group.rows == full || group.memory() > table.buffer_bytes {
            self.close_group(encoder)?;
        }
        Ok(())
    }

    /// Encodes the columns that are the same in every row, for a row group of so many.
    fn encode_constants(&mut self, encoder: &Encoder, rows: usize) -> Result<()> {
        let table = self.table;
        table.runtime.progress.check()?;
        let indices: Vec<usize> = (0..self.fixed.len()).filter(|&column| self.fixed[column].is_some()).collect();
        if !indices.is_empty() && self.constants.as_ref().is_none_or(|constants| constants.rows != rows) {
            let mut row = BatchBuilder::new(indices.iter().map(|&column| &table.columns[column].kind));
            self.fixed.iter().flatten().for_each(|cell| row.push(cell));
            row.end_row();
            let constants = encoder.constants(&indices, &row.finish()?.columns, rows);
            self.constants = Some(constants.map_err(|cause| table.failure(cause))?);
        }
        Ok(())
    }

    /// Encodes a few columns at a time, each as the file takes them.
    fn close_wide_group(&mut self, encoder: &Encoder) -> Result<()> {
        let (table, Some(rows @ 1..)) = (self.table, self.wide_rows.as_ref().map(|held| held.rows)) else {
            return Ok(());
        };
        self.encode_constants(encoder, rows)?;
        self.wide_rows.iter_mut().try_for_each(WideRows::cut)?;
        let varying: Vec<usize> = (0..self.varies.len()).filter(|&column| self.varies[column]).collect();
        let stripes = self.wide_rows.iter_mut().flat_map(WideRows::drain).zip(varying.chunks(STRIPE));
        let stripes = stripes.map(|(batches, indices)| encoder.stripe(indices, batches));
        let placement = table.append_group(RowGroupBuffer::of_stripes(stripes, self.constants.as_ref(), rows), rows)?;
        self.placed.iter_mut().for_each(|placed| placed.push((placement, rows)));
        Ok(())
    }

    fn close_group(&mut self, encoder: &Encoder) -> Result<()> {
        let (table, Some(group)) = (self.table, self.group.take()) else { return Ok(()) };
        let rows = group.rows;
        self.encode_constants(encoder, rows)?;
        let mut group = group.close(self.constants.as_ref()).map_err(|cause| table.failure(cause))?;
        if !self.copies.is_empty() {
            encoder.add_copies(&mut group, &self.copies).map_err(|cause| table.failure(cause))?;
        }
        let placement = table.append_group(group, rows)?;
        self.placed.iter_mut().for_each(|placed| placed.push((placement, rows)));
        Ok(())
    }

    /// Writes out whatever is buffered. Rows that have not been flushed are lost on drop.
    pub fn flush(&mut self) -> Result<()> {
        self.encode_rows()?;
        match &self.table.encoder {
            Some(encoder) if self.wide_rows.is_some() => self.close_wide_group(encoder),
            Some(encoder) => self.close_group(encoder),
            None if self.text.is_empty() => Ok(()),
            None => self.table.append_text(std::mem::take(&mut self.text)),
        }
    }
}
