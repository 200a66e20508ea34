//! Polars's integers of 128 bits: sixteen bytes, the lowest first, of a type that only the file's Arrow schema names.

use std::collections::BTreeMap;
use std::sync::Arc;

use ::parquet::arrow::ARROW_SCHEMA_META_KEY;
use ::parquet::file::metadata::ParquetMetaData;
use arrow::array::{ArrayRef, Decimal256Array, FixedSizeBinaryArray};
use arrow::datatypes::{DataType, i256};
use arrow::ipc::{Field, Int, root_as_message};
use base64::prelude::{BASE64_STANDARD, Engine};

/// Both have 39 digits. The precision is what tells a column that has no sign.
const SIGNED: DataType = DataType::Decimal256(39, 0);
const UNSIGNED: DataType = DataType::Decimal256(40, 0);

/// The types of such leaves, by their index.
pub(super) type WideLeaves = BTreeMap<usize, DataType>;

/// The library refuses a whole file for this type. So this gives a footer whose schema calls it an integer of 64 bits,
/// which the library ignores for such bytes. `None` if the file has none.
pub(super) fn hide(footer: &[u8], metadata: &ParquetMetaData) -> Option<(Vec<u8>, WideLeaves)> {
    let entry = metadata.file_metadata().key_value_metadata()?.iter().find(|own| own.key == ARROW_SCHEMA_META_KEY)?;
    let text = entry.value.as_ref()?.as_bytes();
    let mut schema = BASE64_STANDARD.decode(text).ok()?;
    let start = if schema.starts_with(&[255; 4]) { 8 } else { 0 };
    let mut leaves = Vec::new();
    root_as_message(schema.get(start..)?)
        .ok()?
        .header_as_schema()?
        .fields()?
        .iter()
        .for_each(|field| find(field, &mut leaves));
    let wide: Vec<_> = leaves.into_iter().enumerate().filter_map(|(leaf, found)| Some((leaf, found?))).collect();
    wide.first()?;
    wide.iter().for_each(|(_, (width, _))| schema[start + width] = 64);
    let (at, mut footer) = (memchr::memmem::find(footer, text)?, footer.to_vec());
    footer.splice(
        at..at + text.len(),
        Some(BASE64_STANDARD.encode(schema)).filter(|own| own.len() == text.len())?.into_bytes(),
    );
    Some((footer, wide.into_iter().map(|(leaf, (_, kind))| (leaf, kind)).collect()))
}

/// Adds an entry for each leaf. A wide one has the position of its width in the message, and its type.
fn find(field: Field, leaves: &mut Vec<Option<(usize, DataType)>>) {
    match field.children().filter(|children| !children.is_empty()) {
        Some(children) => children.iter().for_each(|child| find(child, leaves)),
        None => leaves.push(field.type_as_int().filter(|own| own.bitWidth() == 128).map(|own| {
            (
                own._tab.loc() + usize::from(own._tab.vtable().get(Int::VT_BITWIDTH)),
                if own.is_signed() { SIGNED } else { UNSIGNED },
            )
        })),
    }
}

pub(super) fn from_bytes(bytes: &FixedSizeBinaryArray, wanted: &DataType) -> ArrayRef {
    let number = |bytes: &[u8]| {
        let low = u128::from_le_bytes(bytes.as_chunks().0[0]);
        if *wanted == SIGNED { i256::from_i128(low as i128) } else { i256::from_parts(low, 0) }
    };
    Arc::new(bytes.iter().map(|own| own.map(number)).collect::<Decimal256Array>().with_data_type(wanted.clone()))
}
