//! A file's metadata, checked, and set up to decode into the cheapest layouts that lose nothing.

use std::ops::Range;
use std::sync::Arc;

use ::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use ::parquet::basic::{ConvertedType, Type as Physical};
use ::parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetStatisticsPolicy, RowGroupMetaData};
use ::parquet::schema::types::ColumnDescriptor;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, TimeUnit};

use super::{MAGIC, invalid, legacy};
use crate::error::{Error, Result};
use crate::input::blob::{OpenBlob, read_error};
use crate::runtime::{Hold, Runtime};
use crate::wording::mebibytes;

/// How much larger a footer is once parsed.
const EXPANSION: usize = 6;

pub(in crate::input) struct Footer {
    pub(super) reader: ArrowReaderMetadata,
    /// The columns as they are handed on.
    pub(super) fields: Fields,
    /// Each column's range of leaves.
    pub(super) leaves: Vec<Range<usize>>,
    _memory: Hold,
}

impl Footer {
    /// Fills `int96_types` if it is empty.
    pub(super) fn load(file: &OpenBlob, int96_types: &mut Vec<DataType>, runtime: &Runtime) -> Result<Self> {
        let length = footer_length(file)?;
        let memory = runtime.charge(length * EXPANSION, || format!("a Parquet footer of {}", mebibytes(length)))?;
        let options = ArrowReaderOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let declared = ArrowReaderMetadata::load(file, options.clone()).map_err(invalid)?;
        file.refuse_joined_files(
            MAGIC,
            file.length.saturating_sub(8 + length as u64).saturating_sub(data_end(declared.metadata())),
        )?;
        let descriptor = declared.parquet_schema();
        let mut entries = declared.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let by_spark = entries.any(|entry| entry.key.starts_with("org.apache.spark."));
        let as_bytes = |leaf: &ColumnDescriptor| {
            leaf.converted_type() == ConvertedType::INTERVAL || (leaf.physical_type() == Physical::INT96 && !by_spark)
        };

        let (mut leaves, mut int96_seen) = (descriptor.columns().iter().enumerate(), 0);
        let fields = map_leaves(declared.schema().fields(), &mut |declared_type| {
            let (index, leaf) = leaves.next().ok_or_else(|| invalid("its schemas disagree"))?;
            Ok(match (leaf.physical_type(), leaf.converted_type(), declared_type) {
                // Spark's INT96 values are instants, and never finer than microseconds.
                (Physical::INT96, ..) if by_spark => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
                (Physical::INT96, _, declared_type) => {
                    if int96_seen == int96_types.len() {
                        int96_types.push(legacy::int96_type(file, declared.metadata(), index, declared_type)?);
                    }
                    int96_seen += 1;
                    int96_types[int96_seen - 1].clone()
                }
                (_, ConvertedType::INTERVAL, _) => DataType::Interval(IntervalUnit::MonthDayNano),
                (_, ConvertedType::ENUM, _) | (.., DataType::Utf8 | DataType::LargeUtf8) => DataType::Utf8View,
                (Physical::BYTE_ARRAY, _, DataType::Binary | DataType::LargeBinary) => DataType::BinaryView,
                (Physical::INT32 | Physical::INT64, _, &DataType::Decimal128(precision @ ..=18, scale)) => {
                    DataType::Decimal64(precision, scale)
                }
                (.., other) => other.clone(),
            })
        })?;
        let mut leaves = descriptor.columns().iter();
        let decoded = map_leaves(&fields, &mut |wanted| {
            Ok(if leaves.next().is_some_and(|leaf| as_bytes(leaf)) {
                DataType::FixedSizeBinary(12)
            } else {
                wanted.clone()
            })
        })?;

        let mut ranges = vec![0..0; fields.len()];
        for leaf in 0..descriptor.num_columns() {
            let range = ranges
                .get_mut(descriptor.get_column_root_idx(leaf))
                .ok_or_else(|| invalid("a column has no values"))?;
            *range = if range.end == 0 { leaf } else { range.start }..leaf + 1;
        }
        let metadata = match descriptor.columns().iter().any(|leaf| as_bytes(leaf)) {
            true => {
                let options = options.clone().with_parquet_schema(legacy::with_plain_bytes(descriptor, &as_bytes)?);
                ArrowReaderMetadata::load(file, options.with_skip_arrow_metadata(true))
                    .map_err(invalid)?
                    .metadata()
                    .clone()
            }
            false => declared.metadata().clone(),
        };
        let options = options.with_schema(Schema::new(decoded).into());
        let reader = ArrowReaderMetadata::try_new(with_checked_counts(metadata)?, options).map_err(invalid)?;
        Ok(Self { reader, fields, leaves: ranges, _memory: memory })
    }

    pub(super) fn groups(&self) -> &[RowGroupMetaData] {
        self.reader.metadata().row_groups()
    }
}

fn footer_length(file: &OpenBlob) -> Result<usize> {
    let has_magic = |at: u64| file.bytes(at, 4).is_ok_and(|magic| magic == MAGIC);
    if file.bytes(0, 4).is_ok_and(|magic| magic == b"PARE") {
        return Err(Error::input("encrypted Parquet is not supported; decrypt it first"));
    }
    if !has_magic(0) {
        return Err(Error::input(
            "it is not a Parquet file; name its format with the option format, or file_format in a job",
        ));
    }
    if file.length < 12 || !has_magic(file.length - 4) {
        return Err(Error::input("it is cut short, for it lacks a Parquet footer; export or copy it again"));
    }
    let length = u32::from_le_bytes(file.bytes(file.length - 8, 4).map_err(read_error)?.as_chunks().0[0]);
    if u64::from(length) > file.length {
        Err(invalid("its footer is longer than the file"))
    } else {
        Ok(length as usize)
    }
}

/// The offset after the last byte that the footer points to.
fn data_end(metadata: &ParquetMetaData) -> u64 {
    let ends = metadata.row_groups().iter().flat_map(|group| group.columns()).flat_map(|chunk| {
        let first_page =
            chunk.dictionary_page_offset().filter(|&offset| offset > 0).unwrap_or(chunk.data_page_offset());
        [
            Some((first_page, chunk.compressed_size())),
            chunk.column_index_offset().zip(chunk.column_index_length().map(i64::from)),
            chunk.offset_index_offset().zip(chunk.offset_index_length().map(i64::from)),
            chunk.bloom_filter_offset().zip(chunk.bloom_filter_length().map(i64::from)),
        ]
    });
    ends.flatten().map(|(offset, length)| offset.saturating_add(length).max(0) as u64).max().unwrap_or(0)
}

/// Some writers get the file's total of rows wrong, and the reader would stop at it.
fn with_checked_counts(metadata: Arc<ParquetMetaData>) -> Result<Arc<ParquetMetaData>> {
    let mut rows = 0i64;
    for group in metadata.row_groups() {
        let counts_agree = group.columns().iter().all(|chunk| match chunk.column_descr().max_rep_level() {
            0 => chunk.num_values() == group.num_rows(),
            _ => chunk.num_values() >= group.num_rows() && (group.num_rows() > 0 || chunk.num_values() == 0),
        });
        let total = rows.checked_add(group.num_rows()).filter(|_| counts_agree && group.num_rows() >= 0);
        rows = total.ok_or_else(|| invalid("a row group's counts of rows and values disagree"))?;
    }
    let file = metadata.file_metadata();
    if file.num_rows() == rows {
        return Ok(metadata);
    }
    let file = FileMetaData::new(file.version(), rows, None, None, file.schema_descr_ptr(), None);
    Ok(ParquetMetaData::new(file, metadata.row_groups().to_vec()).into())
}

/// The fields with each leaf's type replaced, in the order of Parquet's leaf columns. Dictionaries are unwrapped.
fn map_leaves(fields: &[FieldRef], leaf: &mut dyn FnMut(&DataType) -> Result<DataType>) -> Result<Fields> {
    let mut map = |field: &FieldRef| {
        let mut only = |child: &FieldRef| Ok::<_, Error>(map_leaves(std::slice::from_ref(child), leaf)?[0].clone());
        let kind = match field.data_type() {
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item)
            | DataType::FixedSizeList(item, _) => DataType::List(only(item)?),
            DataType::Map(entries, sorted) => DataType::Map(only(entries)?, *sorted),
            DataType::Struct(children) => DataType::Struct(map_leaves(children, leaf)?),
            DataType::Dictionary(_, values) => leaf(values)?,
            other => leaf(other)?,
        };
        Ok(Field::clone(field).with_data_type(kind))
    };
    fields.iter().map(&mut map).collect()
}
