//! A file's metadata, checked, and set up to decode into the cheapest layouts that lose nothing.

use std::ops::Range;
use std::sync::Arc;

use ::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use ::parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use ::parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetStatisticsPolicy, RowGroupMetaData,
};
use ::parquet::schema::types::{ColumnDescriptor, Type as Node};
use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit};

use super::calendar::{Legacy, Rebase};
use super::faults::invalid;
use super::legacy;
use super::obstacles::{self, Obstacles};
use crate::error::{Error, Result};
use crate::input::format::annotations::{self, Logical};
use crate::input::storage::{OpenBlob, read_error};
use crate::runtime::{Reservation, Runtime};
use crate::value::Zone;
use crate::wording::mebibytes;

pub(super) const MAGIC: &[u8] = b"PAR1";
/// How much larger a footer is once parsed.
const EXPANSION: usize = 6;

pub(super) struct Footer {
    pub(super) reader: ArrowReaderMetadata,
    /// The fields once INT96 and INTERVAL leaves are converted from plain bytes.
    stored: Fields,
    /// The fields with their annotations applied.
    pub(super) fields: Fields,
    /// The schema that the file declares, with its metadata.
    pub(super) declared: SchemaRef,
    /// For each leaf, how to convert it from Spark's legacy calendar, if it is in that.
    rebases: Vec<Option<Rebase>>,
    /// Each column's range of leaves.
    pub(super) leaves: Vec<Range<usize>>,
    _memory: Reservation,
}

/// What it takes to load a file's footer the same way every time.
#[derive(Clone)]
pub(super) struct FooterOptions {
    pub ignores_annotations: bool,
    /// The zone of a Spark session that did not record it.
    pub zone: Zone,
    /// The type to read each INT96 leaf as, which takes a pass over its values to find. The first load fills it.
    pub int96_types: Vec<DataType>,
}

impl Footer {
    pub(super) fn load(file: &OpenBlob, footer_options: &mut FooterOptions, runtime: &Runtime) -> Result<Self> {
        let length = footer_length(file)?;
        let memory = runtime.charge(length * EXPANSION, || format!("a Parquet footer of {}", mebibytes(length)))?;
        let options = ArrowReaderOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let (declared, obstacles) = load_declared(file, length, &options)?;
        file.refuse_joined_files(
            MAGIC,
            file.length.saturating_sub(8 + length as u64).saturating_sub(data_end(declared.metadata())),
        )?;
        let descriptor = declared.parquet_schema();
        let has_spark_key = declared.schema().metadata().keys().any(|key| key.starts_with("org.apache.spark."));
        // Other programs copy Spark's keys along with the columns, and may add nanoseconds.
        let writer = declared.metadata().file_metadata().created_by();
        let by_spark = has_spark_key && writer.is_some_and(|name| name.starts_with("parquet-mr"));
        let as_bytes = |leaf: &ColumnDescriptor| {
            leaf.converted_type() == ConvertedType::INTERVAL || leaf.physical_type() == Physical::INT96
        };

        let (calendar, mut rebases) = (Legacy::of(declared.schema()), Vec::new());
        let (mut leaves, mut int96_seen) = (descriptor.columns().iter().enumerate(), 0);
        let stored = map_leaves(declared.schema().fields(), &mut |field| {
            let (index, leaf) = leaves.next().ok_or_else(|| invalid("its schemas disagree"))?;
            let instants = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
            let kind = match (leaf.physical_type(), leaf.converted_type(), field.data_type()) {
                // Spark's INT96 values are instants, and never finer than microseconds.
                (Physical::INT96, ..) if by_spark || obstacles.contains_key(&descriptor.get_column_root_idx(index)) => {
                    instants
                }
                (Physical::INT96, _, declared_type) => {
                    if int96_seen == footer_options.int96_types.len() {
                        let declared_type = if has_spark_key { &instants } else { declared_type };
                        footer_options.int96_types.push(legacy::int96_type(
                            file,
                            declared.metadata(),
                            index,
                            declared_type,
                        )?);
                    }
                    int96_seen += 1;
                    footer_options.int96_types[int96_seen - 1].clone()
                }
                (_, ConvertedType::INTERVAL, _) => DataType::Interval(IntervalUnit::MonthDayNano),
                (_, ConvertedType::ENUM, _) | (.., DataType::Utf8 | DataType::LargeUtf8) => DataType::Utf8View,
                (Physical::BYTE_ARRAY, _, DataType::Binary | DataType::LargeBinary) => DataType::BinaryView,
                (Physical::INT32 | Physical::INT64, _, &DataType::Decimal128(precision @ ..=18, scale)) => {
                    DataType::Decimal64(precision, scale)
                }
                (.., other) => other.clone(),
            };
            rebases.push(calendar.rebase(&kind, leaf.physical_type() == Physical::INT96, footer_options.zone));
            Ok(field.with_data_type(kind))
        })?;
        let mut leaves = descriptor.columns().iter();
        let decoded = map_leaves(&stored, &mut |field| {
            let is_bytes = leaves.next().is_some_and(|leaf| as_bytes(leaf));
            Ok(if is_bytes { field.with_data_type(DataType::FixedSizeBinary(12)) } else { field })
        })?;
        let fields = annotated(&stored, &declared, &obstacles, footer_options)?;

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
        Ok(Self {
            reader,
            stored,
            fields,
            declared: declared.schema().clone(),
            rebases,
            leaves: ranges,
            _memory: memory,
        })
    }

    /// Converts a decoded array to the type that `fields` gives its column.
    pub(super) fn restore(&self, array: &ArrayRef, column: usize) -> Result<ArrayRef> {
        let rebases = &self.rebases[self.leaves[column].clone()];
        let stored = legacy::restore(array, self.stored[column].data_type(), rebases)?;
        annotations::honour(&stored, self.fields[column].data_type())
    }

    pub(super) fn groups(&self) -> &[RowGroupMetaData] {
        self.reader.metadata().row_groups()
    }
}

/// The metadata as the library reads it, and the columns that cannot be read.
fn load_declared(
    file: &OpenBlob,
    length: usize,
    options: &ArrowReaderOptions,
) -> Result<(ArrowReaderMetadata, Obstacles)> {
    let thrift = file.bytes(file.length.saturating_sub(8 + length as u64), length).map_err(read_error)?;
    let mut obstacles = Obstacles::new();
    let declared = ArrowReaderMetadata::load(file, options.clone()).or_else(|_| {
        let schema = ParquetMetaDataReader::decode_schema(&thrift)?;
        let schema = obstacles::without_unknown_types(&schema, &mut obstacles)?;
        ArrowReaderMetadata::load(file, options.clone().with_parquet_schema(schema))
    });
    let declared = declared.map_err(invalid)?;
    obstacles.extend(obstacles::in_pages(declared.metadata(), &thrift));
    Ok((declared, obstacles))
}

fn annotated(
    stored: &Fields,
    declared: &ArrowReaderMetadata,
    obstacles: &Obstacles,
    footer_options: &FooterOptions,
) -> Result<Fields> {
    let mut marks = Vec::new();
    logical_types(declared.parquet_schema().root_schema(), &mut marks);
    let mut marks = marks.into_iter();
    let marked = map_leaves(stored, &mut |field| Ok(marks.next().flatten().into_iter().fold(field, Logical::mark)))?;
    let schema = Schema::new(marked).with_metadata(declared.schema().metadata().clone());
    let fields = annotations::fields(&schema, footer_options.ignores_annotations);
    let obstructed = fields.iter().enumerate().map(|(index, field)| match obstacles.get(&index) {
        Some(reason) => annotations::unreadable(Field::clone(field), reason).into(),
        None => field.clone(),
    });
    Ok(obstructed.collect())
}

/// Adds an entry for each leaf below `group`.
fn logical_types(group: &Node, marks: &mut Vec<Option<Logical>>) {
    let is_variant = matches!(group.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)));
    for node in group.get_fields() {
        if node.is_group() {
            logical_types(node, marks);
            continue;
        }
        marks.push(match node.get_basic_info().logical_type_ref() {
            _ if is_variant && node.name() == "metadata" => Some(Logical::VariantMetadata),
            _ if node.get_basic_info().converted_type() == ConvertedType::JSON => Some(Logical::Json),
            Some(LogicalType::Geometry(own)) => Some(Logical::Geometry { crs: own.crs.clone(), edges: None }),
            Some(LogicalType::Geography(own)) => {
                Some(Logical::Geometry { crs: own.crs.clone(), edges: own.algorithm().map(|edges| edges.to_string()) })
            }
            Some(&LogicalType::_Unknown { field_id }) => Some(Logical::Unknown(field_id)),
            _ => None,
        });
    }
}

fn footer_length(file: &OpenBlob) -> Result<usize> {
    let has_magic = |at: u64| file.bytes(at, 4).is_ok_and(|magic| magic == MAGIC);
    if [0, file.length.saturating_sub(4)].iter().any(|&at| file.bytes(at, 4).is_ok_and(|magic| magic == b"PARE")) {
        return Err(Error::input("it is encrypted Parquet; decrypt it first"));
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

/// Checks the row groups' counts, and corrects the file's total of rows. Some writers get that wrong, and the reader
/// would stop at it.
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

/// The fields with each leaf replaced, in the order of Parquet's leaf columns. Dictionaries are unwrapped.
fn map_leaves(fields: &[FieldRef], leaf: &mut dyn FnMut(Field) -> Result<Field>) -> Result<Fields> {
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
            DataType::Dictionary(_, values) => return leaf(Field::clone(field).with_data_type((**values).clone())),
            _ => return leaf(Field::clone(field)),
        };
        Ok(Field::clone(field).with_data_type(kind))
    };
    fields.iter().map(&mut map).collect()
}
