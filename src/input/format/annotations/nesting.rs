//! The fields inside an Arrow type.

use arrow::datatypes::{DataType, Field, FieldRef};

/// Replaces each child field of a type. For a dictionary, those are the children of its values.
pub(super) fn map_children(kind: &DataType, map: &mut dyn FnMut(&Field) -> Field) -> DataType {
    match kind {
        DataType::List(item) => DataType::List(map(item).into()),
        DataType::LargeList(item) => DataType::LargeList(map(item).into()),
        DataType::ListView(item) => DataType::ListView(map(item).into()),
        DataType::LargeListView(item) => DataType::LargeListView(map(item).into()),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(map(item).into(), *size),
        DataType::Map(entries, sorted) => DataType::Map(map(entries).into(), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| map(field)).collect()),
        DataType::Dictionary(keys, values) => DataType::Dictionary(keys.clone(), map_children(values, map).into()),
        DataType::RunEndEncoded(ends, values) => DataType::RunEndEncoded(ends.clone(), map(values).into()),
        leaf => leaf.clone(),
    }
}

/// The fields of an array's children.
pub(super) fn children(kind: &DataType) -> Vec<FieldRef> {
    match kind {
        DataType::List(child)
        | DataType::LargeList(child)
        | DataType::ListView(child)
        | DataType::LargeListView(child)
        | DataType::FixedSizeList(child, _)
        | DataType::Map(child, _) => vec![child.clone()],
        DataType::Struct(fields) => fields.to_vec(),
        DataType::Dictionary(_, values) => vec![Field::new("", (**values).clone(), true).into()],
        DataType::RunEndEncoded(ends, values) => vec![ends.clone(), values.clone()],
        _ => Vec::new(),
    }
}
