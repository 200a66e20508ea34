//! VARIANT values as JSON text, with every digit.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, LargeStringBuilder, new_empty_array};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use parquet_variant::Variant;
use parquet_variant_compute::{VariantArray, unshred_variant};
use parquet_variant_json::VariantToJson;

use crate::error::{Error, Result, catch_panic};
use crate::input::storage::damaged;
use crate::value::MOST_NESTING;

pub(super) fn is_readable(storage: &DataType) -> bool {
    VariantArray::try_new(&new_empty_array(storage)).and_then(|variants| unshred_variant(&variants)).is_ok()
}

pub(super) fn to_json(array: &ArrayRef) -> Result<ArrayRef> {
    catch_panic(|_| invalid(), || texts(array).map_err(|_| invalid()))
}

/// The error for a bad VARIANT. It leaves out the library's message, which may quote a masked value.
fn invalid() -> Error {
    damaged("a VARIANT value is not valid, or is nested too deeply".into())
}

fn texts(array: &ArrayRef) -> std::result::Result<ArrayRef, ArrowError> {
    let variants = unshred_variant(&VariantArray::try_new(array)?)?;
    let (mut texts, mut text) = (LargeStringBuilder::new(), Vec::new());
    for row in 0..variants.len() {
        if variants.is_null(row) {
            texts.append_null();
            continue;
        }
        text.clear();
        write(&variants.try_value(row)?.with_full_validation()?, &mut text, MOST_NESTING)?;
        texts.append_value(str::from_utf8(&text)?);
    }
    Ok(Arc::new(texts.finish()))
}

/// Writes a VARIANT as JSON. Infinities are written here, since no JSON reader takes the library's spelling.
fn write(value: &Variant, text: &mut Vec<u8>, depth_left: usize) -> std::result::Result<(), ArrowError> {
    let mut infinity = |is_negative: bool| Ok(write!(text, "{}Infinity", if is_negative { "-" } else { "" })?);
    match value {
        Variant::Float(number) if number.is_infinite() => infinity(*number < 0.0),
        Variant::Double(number) if number.is_infinite() => infinity(*number < 0.0),
        Variant::List(items) if depth_left > 0 => {
            text.push(b'[');
            for (index, item) in items.iter().enumerate() {
                text.extend((index > 0).then_some(b','));
                write(&item, text, depth_left - 1)?;
            }
            Ok(text.write_all(b"]")?)
        }
        Variant::Object(members) if depth_left > 0 => {
            text.push(b'{');
            for (index, (name, member)) in members.iter().enumerate() {
                text.extend((index > 0).then_some(b','));
                Variant::from(name).to_json(text)?;
                text.push(b':');
                write(&member, text, depth_left - 1)?;
            }
            Ok(text.write_all(b"}")?)
        }
        other => other.to_json(text),
    }
}
