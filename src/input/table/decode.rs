//! Turns a part's batches into the table's: its columns, in its order and its types.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, NullArray, StringArray};
use arrow::buffer::BooleanBuffer;

use super::fields::pruned;
use super::lineup::{ColumnOrigin, TablePart};
use super::opened::Table;
use super::parse::parse_column;
use crate::cell::{Batch, convert, convert_with};
use crate::error::{Error, Result, catch_panic};
use crate::input::format::{Decoded, EachBatch, LineFormat, Piece, Request, keep_wanted, wanted_among};
use crate::input::storage::damaged;
use crate::runtime::Runtime;
use crate::value::{Column, Type, Value};
use crate::wording::quoted;

impl Table {
    /// Decodes these columns of a batch as the table would decode its own. The table must be one of a caller's batches.
    pub fn decode_batch(&self, batch: Batch, columns: &[usize], runtime: &Runtime, each: EachBatch) -> Result<()> {
        self.decode(0, Piece::Batch(batch), Request::all_rows(columns), runtime, each).map(drop)
    }

    /// How to read `columns` from the table's lines, if that is the same in all its files.
    pub fn line_format(&self, columns: &[usize]) -> Option<Box<dyn LineFormat>> {
        let mut formats = self.parts.iter().map(|part| {
            let (pre_encoded, doubts_empty_strings) = (&self.pre_encodable(part, columns)?, self.doubts_empty_strings);
            part.reader.line_format(Request { pre_encoded, doubts_empty_strings, ..Request::all_rows(&[]) })
        });
        let first = formats.next()??;
        formats.all(|other| other.is_some_and(|other| first.is_like(&*other))).then_some(first)
    }

    /// A part's own indices of `columns`, if it can pre-encode them and their cells need no converting.
    fn pre_encodable(&self, part: &TablePart, columns: &[usize]) -> Option<Vec<usize>> {
        let own = |&column: &usize| match part.origin(column) {
            ColumnOrigin::Own(own)
                if self.field_choices.is_empty()
                    && part.reader.can_pre_encode()
                    && self.columns[column].kind.is_text() =>
            {
                Some(own)
            }
            _ => None,
        };
        columns.iter().map(own).collect()
    }

    /// Decodes a piece into batches of the table's `request.columns`, in that order, and then its pre-encoded ones.
    /// It leaves out the rows that the filter does not keep, and `request.rows` counts only the others.
    pub(super) fn decode(
        &self,
        part: usize,
        piece: Piece,
        request: Request,
        runtime: &Runtime,
        each: EachBatch,
    ) -> Result<Decoded> {
        let Some(filter) = &self.filter else { return self.decode_picked(part, piece, request, runtime, each) };
        let (columns, mut seen) = ([&filter.columns, request.columns].concat(), 0);
        let unfiltered = Request { columns: &columns, rows: None, ..request };
        let decoded = self.decode_picked(part, piece, unfiltered, runtime, &mut |mut batch| {
            let tested = Batch { columns: batch.columns.drain(..filter.columns.len()).collect(), rows: batch.rows };
            let kept = keep_wanted(batch, 0, Some(&filter.kept(&tested)?))?;
            let first = seen;
            seen += kept.rows;
            Some(keep_wanted(kept, first, request.rows)?).filter(|batch| batch.rows > 0).map_or(Ok(()), &mut *each)
        })?;
        // The offsets count all the rows.
        Ok(Decoded { row_offsets: None, ..decoded })
    }

    fn decode_picked(
        &self,
        part: usize,
        piece: Piece,
        request: Request,
        runtime: &Runtime,
        each: EachBatch,
    ) -> Result<Decoded> {
        let (Some(is_picked), Piece::Rows { rows, .. }) = (&self.picked, &piece) else {
            return self.decode_unfiltered(part, piece, request, runtime, each);
        };
        let first = self.parts[part].first_row + self.parts[part].reader.first_row(&piece, runtime)?;
        let picked = BooleanBuffer::collect_bool(rows.len(), |row| is_picked(first + row as u64));
        let rows = Some(&wanted_among(picked, request.rows)?);
        self.decode_unfiltered(part, piece, Request { rows, ..request }, runtime, each)
    }

    fn decode_unfiltered(
        &self,
        part: usize,
        piece: Piece,
        request: Request,
        runtime: &Runtime,
        each: EachBatch,
    ) -> Result<Decoded> {
        let part = &self.parts[part];
        let pre_encoded = self.pre_encodable(part, request.pre_encoded).unwrap_or_default();
        let wanted = [request.columns, &request.pre_encoded[pre_encoded.len()..]].concat();
        let own = part.own_columns(&wanted);
        let is_numbered = wanted.iter().any(|&column| part.origin(column) == ColumnOrigin::RowNumber);
        let first_row = if is_numbered { part.first_row + part.reader.first_row(&piece, runtime)? } else { 0 };
        let mut offsets: Box<dyn Iterator<Item = usize>> = match request.rows {
            Some(wanted) => Box::new(wanted.set_indices()),
            None => Box::new(0..),
        };
        let mut column = |batch: &Batch, index: usize| -> Result<ArrayRef> {
            let (array, kind): (ArrayRef, _) = match part.origin(index) {
                ColumnOrigin::Own(index) => (
                    batch.columns[own.partition_point(|&other| other < index)].clone(),
                    &part.reader.columns()[index].kind,
                ),
                ColumnOrigin::Folder(level) => match &part.partition[level].1 {
                    Some(value) => (Arc::new(StringArray::new_repeated(value, batch.rows)), &Type::Untyped),
                    None => return Ok(Arc::new(NullArray::new(batch.rows))),
                },
                ColumnOrigin::RowNumber => {
                    let numbers = offsets.by_ref().take(batch.rows).map(|offset| first_row as i64 + offset as i64);
                    return Ok(Arc::new(Int64Array::from_iter_values(numbers)));
                }
                ColumnOrigin::Absent => return Ok(Arc::new(NullArray::new(batch.rows))),
            };
            let Column { name, kind: last } = &self.columns[index];
            let (wanted, choices) =
                self.field_choices.get(&index).map_or((last, &[][..]), |(whole, choices)| (whole, choices));
            let whole = match kind {
                _ if kind.shares_cells_with(wanted) => Ok(array),
                // A store keeps JSON as strings.
                Type::Text if *wanted == Type::Json => Ok(array),
                // A store's column has become text.
                _ if *wanted == Type::Text => convert_with(&array, kind, wanted, |value| {
                    if !value.is_null() {
                        *value = Value::Text(value.to_string().into())
                    }
                }),
                Type::Untyped => parse_column(&array, wanted, &self.conventions),
                _ => convert(&array, kind, wanted)
                    .map_err(|error| error.within(shown_column(name, index, self.options.redact))),
            }?;
            if choices.is_empty() { Ok(whole) } else { pruned(&whole, wanted, last, choices) }
        };
        let mut conform = |batch: Batch| {
            runtime.progress.check()?;
            batch.in_slices(&runtime.budget, &mut |batch| {
                let mut columns: Vec<_> = wanted.iter().map(|&index| column(&batch, index)).collect::<Result<_>>()?;
                columns.extend_from_slice(&batch.columns[own.len()..]);
                catch_panic(Error::internal, || each(Batch { columns, rows: batch.rows }))
            })
        };
        catch_panic(damaged, || {
            part.reader.decode(
                piece,
                Request {
                    columns: &own,
                    rows: request.rows,
                    pre_encoded: &pre_encoded,
                    as_lines: request.as_lines,
                    doubts_empty_strings: self.doubts_empty_strings,
                },
                runtime,
                &mut conform,
            )
        })
        .map_err(|error| part.explain(error))
    }
}

/// Names a column in an error. Under a mask it gives the position, since a row of data may have been taken for the
/// header.
fn shown_column(name: &str, index: usize, redact: bool) -> String {
    if redact { format!("column {}", index + 1) } else { format!("column {}", quoted(name)) }
}
