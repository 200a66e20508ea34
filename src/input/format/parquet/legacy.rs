//! INT96 and INTERVAL. The library's conversions lose their range, nanoseconds or months,
//! so both are decoded as twelve plain bytes and converted here.

use std::slice::Iter;
use std::sync::Arc;

use ::parquet::basic::Type as Physical;
use ::parquet::column::reader::ColumnReaderImpl;
use ::parquet::data_type::Int96Type;
use ::parquet::errors::ParquetError;
use ::parquet::file::metadata::ParquetMetaData;
use ::parquet::file::serialized_reader::SerializedPageReader;
use ::parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type as Node, TypePtr};
use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, FixedSizeBinaryArray, Int64Array, IntervalMonthDayNanoArray, StringArray,
    make_array,
};
use arrow::datatypes::{DataType, IntervalMonthDayNano, TimeUnit};

use super::calendar::Rebase;
use super::faults::invalid;
use crate::error::{Error, Result};
use crate::input::storage::OpenBlob;
use crate::value::{Moment, NANOS_PER_DAY, Unit};

const JULIAN_DAY_OF_1970: i128 = 2_440_588;

fn int96_nanos([low, high, day]: [u32; 3]) -> i128 {
    (i128::from(day as i32) - JULIAN_DAY_OF_1970) * NANOS_PER_DAY + i128::from(i64::from(high) << 32 | i64::from(low))
}

/// Chooses the type of an INT96 leaf by reading it: microseconds if they hold every value, else nanoseconds, else text.
pub(super) fn int96_type(
    file: &OpenBlob,
    metadata: &ParquetMetaData,
    leaf: usize,
    declared: &DataType,
) -> Result<DataType> {
    let mut fits = [(Unit::Micro, TimeUnit::Microsecond), (Unit::Nano, TimeUnit::Nanosecond)].to_vec();
    let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
    for group in metadata.row_groups() {
        let pages = SerializedPageReader::new(file.clone().into(), group.column(leaf), group.num_rows() as usize, None)
            .map_err(invalid)?;
        let mut reader = ColumnReaderImpl::<Int96Type>::new(group.column(leaf).column_descr_ptr(), Box::new(pages));
        while reader.read_records(1024, Some(&mut definitions), Some(&mut repetitions), &mut values).map_err(invalid)?.0
            > 0
        {
            fits.retain(|(unit, _)| {
                values.iter().all(|value| unit.count(int96_nanos(value.data().as_chunks().0[0])).is_some())
            });
            values.clear();
            definitions.clear();
            repetitions.clear();
        }
    }
    let zone = if let DataType::Timestamp(_, zone) = declared { zone.clone() } else { None };
    Ok(fits.first().map_or(DataType::Utf8, |&(_, unit)| DataType::Timestamp(unit, zone)))
}

/// The schema with the chosen leaves declared as twelve bytes.
pub(super) fn with_plain_bytes(
    schema: &SchemaDescriptor,
    chosen: &dyn Fn(&ColumnDescriptor) -> bool,
) -> Result<Arc<SchemaDescriptor>> {
    fn rewrite(node: &TypePtr, is_chosen: &mut dyn FnMut() -> bool) -> std::result::Result<TypePtr, ParquetError> {
        let info = node.get_basic_info();
        let id = info.has_id().then(|| info.id());
        if node.is_primitive() {
            let bytes = Node::primitive_type_builder(node.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(12);
            return if is_chosen() {
                Ok(bytes.with_repetition(info.repetition()).with_id(id).build()?.into())
            } else {
                Ok(node.clone())
            };
        }
        let fields =
            node.get_fields().iter().map(|field| rewrite(field, is_chosen)).collect::<std::result::Result<_, _>>()?;
        let group = Node::group_type_builder(node.name()).with_fields(fields).with_id(id);
        let group =
            group.with_converted_type(info.converted_type()).with_logical_type(info.logical_type_ref().cloned());
        Ok(if info.has_repetition() { group.with_repetition(info.repetition()) } else { group }.build()?.into())
    }
    let mut leaves = schema.columns().iter();
    let root =
        rewrite(&schema.root_schema_ptr(), &mut || leaves.next().is_some_and(|leaf| chosen(leaf))).map_err(invalid)?;
    Ok(SchemaDescriptor::new(root).into())
}

/// Converts whatever was decoded as plain bytes, at any depth, to the type that it stands for,
/// and rebases the leaves that need it. `rebases` has an entry for each leaf.
pub(super) fn restore(array: &ArrayRef, wanted: &DataType, rebases: &[Option<Rebase>]) -> Result<ArrayRef> {
    if array.data_type() == wanted && rebases.iter().all(Option::is_none) {
        return Ok(array.clone());
    }
    restore_leaves(array, wanted, &mut rebases.iter())
}

fn restore_leaves(array: &ArrayRef, wanted: &DataType, rebases: &mut Iter<Option<Rebase>>) -> Result<ArrayRef> {
    let types: Vec<&DataType> = match wanted {
        DataType::List(child) | DataType::Map(child, _) => vec![child.data_type()],
        DataType::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        _ => {
            let rebase = rebases.next().and_then(Option::as_ref);
            return match array.as_fixed_size_binary_opt().filter(|_| array.data_type() != wanted) {
                Some(bytes) if bytes.value_length() == 16 => Ok(super::wide_integers::from_bytes(bytes, wanted)),
                Some(bytes) => from_bytes(bytes, wanted, rebase),
                None => rebase.map_or(Ok(array.clone()), |rebase| rebase.array(array)),
            };
        }
    };
    let data = array.to_data();
    let restore =
        |(child, kind): (&ArrayData, _)| Ok(restore_leaves(&make_array(child.clone()), kind, rebases)?.to_data());
    let children = data.child_data().iter().zip(types).map(restore).collect::<Result<_>>()?;
    data.into_builder().data_type(wanted.clone()).child_data(children).build().map(make_array).map_err(invalid)
}

fn from_bytes(bytes: &FixedSizeBinaryArray, wanted: &DataType, rebase: Option<&Rebase>) -> Result<ArrayRef> {
    let words = bytes
        .iter()
        .map(|value| value.map(|value| [0, 1, 2].map(|index| u32::from_le_bytes(value.as_chunks().0[index]))));
    let nanos = |words| rebase.map_or(Ok(int96_nanos(words)), |rebase| rebase.instant(int96_nanos(words)));
    Ok(match wanted {
        DataType::Timestamp(unit, _) => {
            let unit = if *unit == TimeUnit::Microsecond { Unit::Micro } else { Unit::Nano };
            let mut counts = Vec::with_capacity(bytes.len());
            for words in words {
                let count = |words| unit.count(nanos(words)?).or_else(|| overflowed(words)).ok_or_else(not_from_spark);
                counts.push(words.map_or(Ok(0), count)?);
            }
            let counts = Int64Array::new(counts.into(), bytes.nulls().cloned());
            make_array(counts.into_data().into_builder().data_type(wanted.clone()).build().map_err(invalid)?)
        }
        DataType::Utf8 => {
            let text = |words| Ok(Moment::Local(nanos(words)?).to_string());
            Arc::new(words.map(|words| words.map(text).transpose()).collect::<Result<StringArray>>()?)
        }
        _ => {
            let interval = |[months, days, millis]: [u32; 3]| {
                IntervalMonthDayNano::new(months as i32, days as i32, i64::from(millis) * 1_000_000)
            };
            Arc::new(words.map(|words| words.map(interval)).collect::<IntervalMonthDayNanoArray>())
        }
    })
}

/// The microseconds of a time after the year 287,000, which overflow when Spark counts them from Julian day 0.
fn overflowed(words: [u32; 3]) -> Option<i64> {
    Unit::Micro.count(int96_nanos(words) + (1 << 64) * Unit::Micro.nanos())
}

fn not_from_spark() -> Error {
    Error::input(
        "its footer says that Spark wrote it, yet an INT96 time is finer than Spark's microseconds or out of their range; rewrite it without Spark's metadata",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_that_overflowed_in_spark_is_read_as_spark_reads_it() {
        let (micros, micros_per_day) = (9_089_380_393_200_000_000_i64, 86_400_000_000);
        let julian = micros.wrapping_add(JULIAN_DAY_OF_1970 as i64 * micros_per_day);
        let stored =
            [&(julian % micros_per_day * 1000).to_le_bytes()[..], &((julian / micros_per_day) as i32).to_le_bytes()];
        let bytes = FixedSizeBinaryArray::try_from_iter([stored.concat()].into_iter()).unwrap();
        let read = from_bytes(&bytes, &DataType::Timestamp(TimeUnit::Microsecond, None), None).unwrap();
        assert_eq!(read.as_primitive::<arrow::datatypes::TimestampMicrosecondType>().value(0), micros);
    }
}
