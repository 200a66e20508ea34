//! A named pandas `RangeIndex`, which is in no column: the metadata has its start, stop and step.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::Schema;
use serde_json::Value;

use super::{canonical, pandas};
use crate::error::Result;
use crate::exception::{Exception, Remarks};
use crate::input::format::options::ReadOptions;
use crate::input::format::part::{EachBatch, Request};
use crate::value::{Column, Type};

/// The name under which pyarrow stores an index if a column has the same name as the index.
const SHADOWED: &str = "__index_level_0__";
const BATCH_ROWS: usize = 4096;

pub(in crate::input) struct RangeIndex {
    /// The index's position among the part's columns. It is the last.
    column: usize,
    start: i64,
    step: i64,
}

impl RangeIndex {
    /// Adds the index to the `columns` of a file of `rows` rows, if it has one.
    pub fn add(
        schema: &Schema,
        rows: u64,
        columns: &mut Vec<Column>,
        options: &ReadOptions,
        remarks: &mut Remarks,
    ) -> Option<Self> {
        let metadata = canonical::parse(schema, pandas::KEY);
        let range = Some(&metadata["index_columns"][0]).filter(|index| index["kind"] == "range")?;
        let name = match &range["name"] {
            _ if options.ignores_annotations => return None,
            Value::Null if range["start"] == 0 && range["step"] == 1 => return None,
            Value::Null => {
                remarks.except(Exception::left_out(1, "column", "a pandas index of integers that has no name"));
                return None;
            }
            Value::String(name) => name.clone(),
            other => other.to_string(),
        };
        let [start, stop, step] = ["start", "stop", "step"].map(|key| range[key].as_i64());
        let (start, stop, step) = (start?, stop?, step.filter(|&step| step != 0)?);
        let span = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
        if (span.max(0) as u128).div_ceil(step.unsigned_abs().into()) != u128::from(rows) {
            let name = if options.redact { String::new() } else { format!(" {}", crate::wording::quoted(&name)) };
            remarks.except(Exception::left_out(
                1,
                "column",
                format!("the pandas index{name}, whose range does not fit the rows"),
            ));
            return None;
        }
        let is_free = |name: &&str| columns.iter().all(|column| column.name != *name);
        let name = [name.as_str(), SHADOWED].into_iter().find(is_free)?;
        columns.push(Column::new(name, Type::INT64));
        Some(Self { column: columns.len() - 1, start, step })
    }

    /// Returns `columns` without the index, or `None` if the index is not among them.
    pub fn others<'a>(&self, columns: &'a [usize]) -> Option<&'a [usize]> {
        columns.strip_suffix(&[self.column])
    }

    /// Has `decode` read the other columns of a piece that starts at `first_row`, and adds the index to its batches.
    pub fn append<T>(
        &self,
        first_row: u64,
        request: Request,
        each: EachBatch,
        decode: impl FnOnce(Request, EachBatch) -> Result<T>,
    ) -> Result<T> {
        let mut offsets: Box<dyn Iterator<Item = usize>> = match request.rows {
            Some(wanted) => Box::new(wanted.set_indices()),
            None => Box::new(0..),
        };
        // The product may overflow where the sum does not.
        let value = |offset: usize| self.start.wrapping_add(self.step.wrapping_mul((first_row + offset as u64) as i64));
        let columns = self.others(request.columns).unwrap_or(request.columns);
        decode(Request { columns, ..request }, &mut |batch| {
            (0..batch.rows).step_by(BATCH_ROWS).try_for_each(|first| {
                let mut slice = batch.slice(first, BATCH_ROWS.min(batch.rows - first));
                slice
                    .columns
                    .push(Arc::new(Int64Array::from_iter_values(offsets.by_ref().take(slice.rows).map(value))));
                each(slice)
            })
        })
    }
}
