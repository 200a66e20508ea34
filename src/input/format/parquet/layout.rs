//! A file's schema, set up to decode into the cheapest layouts that lose nothing.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use ::parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use ::parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use ::parquet::file::metadata::FileMetaData;
use ::parquet::schema::types::{ColumnDescriptor, SchemaDescPtr, Type as Node};
use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, TimeUnit};

use super::calendar::{Legacy, Rebase};
use super::faults::invalid;
use super::legacy;
use super::obstacles::Obstacles;
use super::wide_integers::WideLeaves;
use crate::error::{Error, Result};
use crate::input::format::annotations::{self, Logical};
use crate::input::storage::OpenBlob;
use crate::value::Zone;

/// The files of a table nearly always share one.
pub(super) struct Layout {
    /// What this was made from, unless it depends on more of its file than that.
    origin: Option<FileMetaData>,
    /// The schema to decode with, in which INT96 and INTERVAL leaves are plain bytes.
    pub descriptor: SchemaDescPtr,
    pub has_plain_bytes: bool,
    pub decoded: Fields,
    /// The fields once those leaves are converted.
    stored: Fields,
    /// The fields with their annotations applied.
    pub fields: Fields,
    /// The metadata of the schema that the file declares, without its fields.
    pub declared: Schema,
    /// For each leaf, how to convert it from Spark's legacy calendar, if it is in that.
    rebases: Vec<Option<Rebase>>,
    /// Each column's range of leaves.
    pub leaves: Vec<Range<usize>>,
    decodings: OnceLock<Vec<u128>>,
}

/// What it takes to lay a file out the same way every time.
#[derive(Clone)]
pub(super) struct LayoutOptions {
    pub ignores_annotations: bool,
    /// The zone of a Spark session that did not record it.
    pub zone: Zone,
    /// The type to read each INT96 leaf as, which takes a pass over its values to find. The first load fills it.
    pub int96_types: Vec<DataType>,
}

impl Layout {
    pub fn new(
        file: &OpenBlob,
        declared: &ArrowReaderMetadata,
        obstacles: &Obstacles,
        wide: &WideLeaves,
        options: &mut LayoutOptions,
    ) -> Result<Self> {
        let descriptor = declared.parquet_schema();
        let has_spark_key = declared.schema().metadata().keys().any(|key| key.starts_with("org.apache.spark."));
        // Other programs copy Spark's keys along with the columns, and may add nanoseconds.
        let writer = declared.metadata().file_metadata().created_by();
        let by_spark = has_spark_key && writer.is_some_and(|name| name.starts_with("parquet-mr"));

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
                    if int96_seen == options.int96_types.len() {
                        let declared_type = if has_spark_key { &instants } else { declared_type };
                        options.int96_types.push(legacy::int96_type(file, declared.metadata(), index, declared_type)?);
                    }
                    int96_seen += 1;
                    options.int96_types[int96_seen - 1].clone()
                }
                (.., DataType::FixedSizeBinary(16)) if let Some(kind) = wide.get(&index) => kind.clone(),
                (_, ConvertedType::INTERVAL, _) => DataType::Interval(IntervalUnit::MonthDayNano),
                (_, ConvertedType::ENUM, _) | (.., DataType::Utf8 | DataType::LargeUtf8) => DataType::Utf8View,
                (Physical::BYTE_ARRAY, _, DataType::Binary | DataType::LargeBinary) => DataType::BinaryView,
                (Physical::INT32 | Physical::INT64, _, &DataType::Decimal128(precision @ ..=18, scale)) => {
                    DataType::Decimal64(precision, scale)
                }
                (.., other) => other.clone(),
            };
            rebases.push(calendar.rebase(&kind, leaf.physical_type() == Physical::INT96, options.zone));
            Ok(field.with_data_type(kind))
        })?;
        let mut leaves = descriptor.columns().iter().enumerate();
        let decoded = map_leaves(&stored, &mut |field| {
            let is_bytes = |(index, leaf): &(usize, &Arc<ColumnDescriptor>)| {
                is_read_as_bytes(leaf) || wide.contains_key(index) && leaf.type_length() == 16
            };
            let width = leaves.next().filter(is_bytes).map(|(_, leaf)| if is_read_as_bytes(leaf) { 12 } else { 16 });
            Ok(width.into_iter().fold(field, |field, width| field.with_data_type(DataType::FixedSizeBinary(width))))
        })?;
        let fields = annotated(&stored, declared, obstacles, options)?;

        let mut ranges = vec![0..0; fields.len()];
        for leaf in 0..descriptor.num_columns() {
            let range = ranges
                .get_mut(descriptor.get_column_root_idx(leaf))
                .ok_or_else(|| invalid("a column has no values"))?;
            *range = if range.end == 0 { leaf } else { range.start }..leaf + 1;
        }
        let written = declared.metadata().file_metadata();
        let has_plain_bytes = descriptor.columns().iter().any(|leaf| is_read_as_bytes(leaf));
        let descriptor = match has_plain_bytes {
            true => legacy::with_plain_bytes(descriptor, &is_read_as_bytes)?,
            false => written.schema_descr_ptr(),
        };
        Ok(Self {
            origin: (obstacles.is_empty() && wide.is_empty() && int96_seen == 0).then(|| written.clone()),
            descriptor,
            has_plain_bytes,
            decoded,
            stored,
            fields,
            declared: Schema::empty().with_metadata(declared.schema().metadata().clone()),
            rebases,
            leaves: ranges,
            decodings: OnceLock::new(),
        })
    }

    /// Whether this is also the layout of another file of the table, provided that it has no obstacles.
    pub fn fits(&self, other: &FileMetaData) -> bool {
        self.origin.as_ref().is_some_and(|own| {
            (own.created_by(), own.key_value_metadata(), own.schema())
                == (other.created_by(), other.key_value_metadata(), other.schema())
        })
    }

    /// A hash of all that decides what a column's pages are decoded to, once they are unpacked.
    pub fn decoding(&self, column: usize) -> u128 {
        let of_column = |column: usize| {
            let leaves = self.descriptor.columns()[self.leaves[column].clone()].iter().map(|leaf| {
                let levels = (leaf.max_def_level(), leaf.max_rep_level());
                (
                    leaf.physical_type(),
                    leaf.type_length(),
                    leaf.converted_type(),
                    leaf.logical_type_ref(),
                    leaf.type_scale(),
                    levels,
                )
            });
            let kinds = [&self.decoded, &self.stored, &self.fields].map(|fields| fields[column].data_type());
            let all = (leaves.collect::<Vec<_>>(), kinds, &self.rebases[self.leaves[column].clone()]);
            xxhash_rust::xxh3::xxh3_128(format!("{all:?}").as_bytes())
        };
        self.decodings.get_or_init(|| (0..self.leaves.len()).map(of_column).collect())[column]
    }

    /// What the library needs to decode these columns.
    pub fn levels(&self, columns: &[usize]) -> Result<FieldLevels> {
        let projection = ProjectionMask::roots(&self.descriptor, columns.iter().copied());
        parquet_to_arrow_field_levels(&self.descriptor, projection, Some(&self.decoded)).map_err(invalid)
    }

    /// Converts a decoded array to the type that `fields` gives its column.
    pub fn restore(&self, array: &ArrayRef, column: usize) -> Result<ArrayRef> {
        let rebases = &self.rebases[self.leaves[column].clone()];
        let stored = legacy::restore(array, self.stored[column].data_type(), rebases)?;
        annotations::honour(&stored, self.fields[column].data_type())
    }
}

fn is_read_as_bytes(leaf: &ColumnDescriptor) -> bool {
    leaf.converted_type() == ConvertedType::INTERVAL || leaf.physical_type() == Physical::INT96
}

fn annotated(
    stored: &Fields,
    declared: &ArrowReaderMetadata,
    obstacles: &Obstacles,
    options: &LayoutOptions,
) -> Result<Fields> {
    let mut marks = Vec::new();
    logical_types(declared.parquet_schema().root_schema(), &mut marks);
    let mut marks = marks.into_iter();
    let marked = map_leaves(stored, &mut |field| Ok(marks.next().flatten().into_iter().fold(field, Logical::mark)))?;
    let schema = Schema::new(marked).with_metadata(declared.schema().metadata().clone());
    let fields = annotations::fields(&schema, options.ignores_annotations);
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
    // A field that stays as it is takes no more memory.
    let share = |field: &FieldRef| Ok(Some(map(field)?).filter(|new| *new != **field).map_or(field.clone(), Arc::new));
    fields.iter().map(share).collect()
}
