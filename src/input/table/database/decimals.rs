//! Decimals that a server has printed.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal64Array};
use arrow::datatypes::DataType;

use crate::cell::{Layout, Vector, convert};
use crate::error::Result;
use crate::value::{Conventions, Type};

pub(super) fn as_decimals(digits: &ArrayRef, kind: &Type) -> Result<ArrayRef> {
    match (Vector::new(digits)?.parse_plain(kind, &Conventions::default()), kind) {
        (
            Some(Vector { layout: Layout::Wide(units), nulls }),
            &Type::Decimal { precision: precision @ ..=18, scale },
        ) => Ok(Arc::new(Decimal64Array::new(units, nulls).with_data_type(DataType::Decimal64(precision, scale)))),
        _ => convert(digits, &Type::Json, kind),
    }
}
