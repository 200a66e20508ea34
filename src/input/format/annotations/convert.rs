//! Converts arrays to the types that their annotations stand for.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt64Array, make_array};
use arrow::datatypes::{DataType, Fields, Int8Type};

use super::nesting::children;
use super::variant;
use crate::cell::Batch;
use crate::error::Result;
use crate::input::storage::damaged;

/// Converts an array to the type that [`fields`](super::fields) gave its field.
pub(in crate::input) fn honour(array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    if array.data_type() == wanted || array.data_type().equals_datatype(wanted) {
        return Ok(array.clone());
    }
    // A slice of a list still holds the items of all the other rows.
    let rows = UInt64Array::from_iter_values(0..array.len() as u64);
    convert(&arrow::compute::take(array, &rows, None).map_err(unconvertible)?, wanted)
}

/// A batch of these `columns` of `fields`, converted.
pub(in crate::input) fn honour_batch(batch: Batch, columns: &[usize], fields: &Fields) -> Result<Batch> {
    let arrays = batch.columns.iter().zip(columns).map(|(array, &column)| honour(array, fields[column].data_type()));
    Ok(Batch { columns: arrays.collect::<Result<_>>()?, rows: batch.rows })
}

fn convert(array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    match (array.data_type(), wanted) {
        (own, _) if own == wanted => Ok(array.clone()),
        (DataType::Int8, DataType::Boolean) => {
            Ok(Arc::new(BooleanArray::from_unary(array.as_primitive::<Int8Type>(), |byte| byte != 0)))
        }
        (DataType::Struct(_), DataType::LargeUtf8) => variant::to_json(array),
        _ => {
            let data = array.to_data();
            let pairs = data.child_data().iter().zip(children(wanted));
            let converted =
                pairs.map(|(child, field)| Ok(convert(&make_array(child.clone()), field.data_type())?.to_data()));
            let converted = converted.collect::<Result<_>>()?;
            data.into_builder()
                .data_type(wanted.clone())
                .child_data(converted)
                .build()
                .map(make_array)
                .map_err(unconvertible)
        }
    }
}

fn unconvertible(cause: arrow::error::ArrowError) -> crate::Error {
    damaged(cause.to_string())
}
