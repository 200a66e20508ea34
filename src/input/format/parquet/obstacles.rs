//! What stops one column from being read, and need not stop the others.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use ::parquet::arrow::parquet_to_arrow_schema;
use ::parquet::basic::{Compression, Repetition, Type as Physical};
use ::parquet::errors::ParquetError;
use ::parquet::file::metadata::ParquetMetaData;
use ::parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};

use super::thrift::{LIST, STRUCT, Thrift};

/// Why a column cannot be read, by its index.
pub(super) type Obstacles = BTreeMap<usize, &'static str>;

/// The columns whose pages we cannot decode. `footer` is the Thrift that `metadata` was read from.
pub(super) fn in_pages(metadata: &ParquetMetaData, footer: &[u8]) -> Obstacles {
    let schema = metadata.file_metadata().schema_descr();
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns().iter().enumerate());
    let lzo = chunks
        .filter(|(_, chunk)| chunk.compression() == Compression::LZO)
        .map(|(leaf, _)| (leaf, "it is compressed with LZO"));
    // The library has accepted the footer, so it is no error if our own parser fails on it.
    let encrypted = encrypted_leaves(&mut Thrift { input: footer, read: 0 }).unwrap_or_default();
    let leaves = lzo.chain(encrypted.into_iter().map(|leaf| (leaf, "it is encrypted")));
    let known = leaves.filter(|&(leaf, _)| leaf < schema.num_columns());
    known.map(|(leaf, what)| (schema.get_column_root_idx(leaf), what)).collect()
}

/// Finds the encrypted leaves. The library skips a chunk's `crypto_metadata` unless it is built to decrypt.
fn encrypted_leaves(thrift: &mut Thrift<impl Read>) -> io::Result<Vec<usize>> {
    const ROW_GROUPS: u64 = 4;
    const COLUMNS: u64 = 1;
    const CRYPTO_METADATA: u64 = 8;
    let mut leaves = Vec::new();
    thrift.visit((ROW_GROUPS, LIST), |thrift| {
        (0..thrift.list()?.0).try_for_each(|_| {
            thrift.visit((COLUMNS, LIST), |thrift| {
                (0..thrift.list()?.0).try_for_each(|leaf| {
                    thrift.visit((CRYPTO_METADATA, STRUCT), |thrift| {
                        leaves.push(leaf as usize);
                        thrift.skip(STRUCT, 8)
                    })
                })
            })
        })
    })?;
    Ok(leaves)
}

/// The schema with each column that has no Arrow type reduced to its bare leaves, which always have one.
pub(super) fn without_unknown_types(
    schema: &SchemaDescriptor,
    obstacles: &mut Obstacles,
) -> Result<Arc<SchemaDescriptor>, ParquetError> {
    let of_columns = |columns: Vec<TypePtr>| {
        let root = Node::group_type_builder(schema.name()).with_fields(columns).build()?;
        Ok::<_, ParquetError>(SchemaDescriptor::new(root.into()))
    };
    let mut columns = schema.root_schema().get_fields().to_vec();
    for (index, column) in columns.iter_mut().enumerate() {
        if parquet_to_arrow_schema(&of_columns(vec![column.clone()])?, None).is_err() {
            obstacles.insert(index, "its Parquet type is not supported");
            *column = bare(column)?;
        }
    }
    of_columns(columns).map(Arc::new)
}

fn bare(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    let info = node.get_basic_info();
    let repetition = if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED };
    let bare = match node.is_primitive() {
        true => Node::primitive_type_builder(node.name(), Physical::BYTE_ARRAY).with_repetition(repetition).build(),
        false => {
            let fields = node.get_fields().iter().map(bare).collect::<Result<_, _>>()?;
            Node::group_type_builder(node.name()).with_fields(fields).with_repetition(repetition).build()
        }
    };
    bare.map(Arc::new)
}
