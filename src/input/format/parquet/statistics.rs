//! The least and the greatest values of row groups, where they can be trusted.

use ::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use ::parquet::arrow::parquet_to_arrow_schema;
use ::parquet::basic::{SortOrder, Type as Physical};
use ::parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use arrow::datatypes::Field;

use crate::cell::{Cell, Vector};
use crate::error::Result;
use crate::filter::ColumnStatistics;
use crate::input::format::part::GroupStatistics;
use crate::input::storage::{OpenBlob, read_error};
use crate::runtime::Runtime;
use crate::value::{Column, NANOS_PER_DAY, Number, Type, Value};

/// How much larger a footer is once parsed, with the statistics of a few columns.
const EXPANSION: usize = 8;
/// Before this day in 1901, Spark's legacy calendar may move a value as it is read.
const FIRST_STEADY_DAY: i128 = -25_000;

/// The statistics of the `wanted` of a file's `columns`. A footer is kept without any, so it is read again here.
/// They only save time, so there are none if the library cannot decode them.
pub(super) fn read(
    file: &OpenBlob,
    columns: &[Column],
    wanted: &[usize],
    runtime: &Runtime,
) -> Result<Vec<GroupStatistics>> {
    let length = super::footer::footer_length(file)?;
    let _permit = runtime.budget.acquire(length * EXPANSION);
    let thrift = file.bytes(file.length.saturating_sub(8 + length as u64), length).map_err(read_error)?;
    Ok(decode(&thrift, columns, wanted).unwrap_or_default())
}

fn decode(thrift: &[u8], columns: &[Column], wanted: &[usize]) -> Option<Vec<GroupStatistics>> {
    let schema = ParquetMetaDataReader::decode_schema(thrift).ok()?;
    let stored = parquet_to_arrow_schema(&schema, None).ok()?;
    let leaf = |&column: &usize| {
        let leaf = (0..schema.num_columns()).find(|&leaf| schema.get_column_root_idx(leaf) == column)?;
        let field = stored.fields().get(column).filter(|field| *field.name() == columns[column].name)?;
        let (kind, physical) = (&columns[column].kind, schema.column(leaf).physical_type());
        let is_plain = kind.places().is_some()
            || matches!(
                kind,
                Type::Bool | Type::Float(_) | Type::Date | Type::Time(_) | Type::Timestamp(..) | Type::Text
            );
        (is_plain && physical != Physical::INT96 && Column::from_arrow(field).kind.shares_cells_with(kind))
            .then_some((leaf, field))
    };
    let leaves: Vec<_> = wanted.iter().map(leaf).collect();
    let kept =
        ParquetStatisticsPolicy::skip_except(&leaves.iter().flatten().map(|(leaf, _)| *leaf).collect::<Vec<_>>());
    let options = ParquetMetaDataOptions::new().with_column_stats_policy(kept);
    let metadata = ParquetMetaDataReader::decode_metadata_with_options(thrift, Some(&options)).ok()?;

    let blank = |rows: i64| GroupStatistics { rows: rows as u64, column_statistics: Vec::new() };
    let mut groups: Vec<_> = metadata.row_groups().iter().map(|group| blank(group.num_rows())).collect();
    for (leaf, &column) in leaves.into_iter().zip(wanted) {
        let known = leaf.and_then(|(leaf, field)| column_statistics(&metadata, leaf, field, &columns[column].kind));
        let column_statistics = known.into_iter().flatten().chain(std::iter::repeat(ColumnStatistics::UNKNOWN));
        groups.iter_mut().zip(column_statistics).for_each(|(group, known)| group.column_statistics.push(known));
    }
    Some(groups)
}

fn column_statistics(
    metadata: &ParquetMetaData,
    leaf: usize,
    field: &Field,
    kind: &Type,
) -> Option<Vec<ColumnStatistics>> {
    let (schema, groups) = (metadata.file_metadata().schema_descr(), metadata.row_groups());
    let converter = StatisticsConverter::from_column_index(leaf, field, schema).ok()?;
    let [least, greatest] = [converter.row_group_mins(groups), converter.row_group_maxes(groups)]
        .map(|bounds| Some(Vector::new(&bounds.ok()?).ok()?.into_cells()));
    let (least, greatest, descriptor) = (least?, greatest?, schema.column(leaf));
    // Old writers ordered everything as signed numbers or signed bytes.
    let is_signed = descriptor.sort_order() == SortOrder::SIGNED
        && matches!(descriptor.physical_type(), Physical::INT32 | Physical::INT64);
    let is_sound = |cell: &[u8]| match Cell(cell).value(kind) {
        Value::Null => false,
        Value::Moment(moment) => moment.nanos() > FIRST_STEADY_DAY * NANOS_PER_DAY,
        Value::Number(Number::Float(float, _)) => !float.is_nan(),
        _ => true,
    };
    let known = |index: usize| {
        let Some(statistics) = groups[index].column(leaf).statistics() else { return ColumnStatistics::UNKNOWN };
        let (nulls, bounds) = (statistics.null_count_opt(), [least.get(index), greatest.get(index)]);
        let is_trusted = (is_signed || !statistics.is_min_max_deprecated()) && bounds.iter().all(|cell| is_sound(cell));
        ColumnStatistics {
            may_have_nulls: nulls != Some(0),
            may_have_values: nulls != Some(groups[index].num_rows() as u64) || statistics.min_bytes_opt().is_some(),
            bounds: is_trusted.then(|| bounds.map(<[u8]>::to_vec)),
        }
    };
    Some((0..groups.len()).map(known).collect())
}
