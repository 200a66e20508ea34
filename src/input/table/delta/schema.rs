//! A table's columns, and how they are found in its files. A file has the names and the types of its own day.

use std::collections::HashMap;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType as ArrowType, Field, FieldRef};
use delta_kernel::Snapshot;
use delta_kernel::engine::arrow_conversion::TryFromKernel;
use delta_kernel::expressions::Scalar;
use delta_kernel::schema::{DataType, PrimitiveType, SchemaRef, StructField};
use delta_kernel::table_features::ColumnMappingMode;

use crate::cell::convert_with;
use crate::error::{Error, Result};
use crate::input::format::honour;
use crate::value::{Column, Moment, Type, Unit, Value, Zone, fold_case};
use crate::wording::quoted;

/// The name that is given to a struct's field which the table no longer has.
const DROPPED: &str = "\0";

pub(super) struct Schema {
    pub columns: Vec<Column>,
    fields: SchemaRef,
    mapping: ColumnMappingMode,
    partitioned_by: Vec<usize>,
}

/// Where a file has a column: its index there, and its type under the table's names.
pub(super) type Stored = Option<(usize, Type)>;

impl Schema {
    pub fn of(snapshot: &Snapshot) -> Self {
        let (fields, configuration) = (snapshot.schema(), snapshot.table_configuration());
        let partitioned_by =
            configuration.logical_partition_columns().iter().filter_map(|name| fields.index_of(name)).collect();
        let columns = fields.fields().map(|field| Column::new(field.name(), kind(field.data_type()))).collect();
        Self { columns, fields, mapping: configuration.column_mapping_mode(), partitioned_by }
    }

    pub fn field(&self, column: usize) -> Option<&StructField> {
        self.fields.field_at_index(column)
    }

    /// The name by which the log and the files know a column.
    pub fn physical_name<'a>(&self, field: &'a StructField) -> &'a str {
        field.physical_name(self.mapping)
    }

    pub fn partition_values(&self, texts: &HashMap<String, String>, zone: Zone) -> Result<Vec<(usize, Scalar)>> {
        let value = |(column, field): (usize, &StructField)| {
            let text = texts.get(self.physical_name(field)).map_or("", String::as_str);
            let value = field.data_type().as_primitive_opt().and_then(|kind| kind.parse_scalar(text).ok());
            let value = value.and_then(|value| match value {
                // Without an offset, it is the time on the writer's clock.
                Scalar::Timestamp(micros) if !text.contains('T') => {
                    match zone.resolve(i128::from(micros) * Unit::Micro.nanos()) {
                        Moment::Instant(nanos) | Moment::Repeated(nanos, _) => {
                            Unit::Micro.count(nanos).map(Scalar::Timestamp)
                        }
                        _ => None,
                    }
                }
                other => Some(other),
            });
            let wrong = || {
                Error::input(format!(
                    "its log has a value that does not fit the partition column {}",
                    quoted(field.name())
                ))
            };
            Ok((column, value.ok_or_else(wrong)?))
        };
        self.fields.fields().enumerate().filter(|(column, _)| self.partitioned_by.contains(column)).map(value).collect()
    }

    /// Finds each of the table's columns among a file's.
    pub fn stored(&self, fields: &[FieldRef], columns: &[Column]) -> Result<Vec<Stored>> {
        if self.mapping == ColumnMappingMode::Id && fields.iter().all(|field| number(field).is_none()) {
            return Err(Error::input("its table finds columns by their numbers, but it has none"));
        }
        let find = |(column, wanted): (usize, &StructField)| {
            let own = self.position(fields, wanted).filter(|_| !self.partitioned_by.contains(&column))?;
            Some((own, self.renamed(&columns[own].kind, &fields[own], wanted.data_type())))
        };
        Ok(self.fields.fields().enumerate().map(find).collect())
    }

    fn position(&self, fields: &[FieldRef], wanted: &StructField) -> Option<usize> {
        if self.mapping == ColumnMappingMode::Id {
            return fields
                .iter()
                .position(|field| number(field).is_some() && number(field) == wanted.column_mapping_id());
        }
        let name = self.physical_name(wanted);
        let exact = fields.iter().position(|field| field.name() == name);
        exact.or_else(|| fields.iter().position(|field| fold_case(field.name().into()) == fold_case(name.into())))
    }

    /// A type with the same cells as `stored`, and the names and meanings of `wanted`.
    fn renamed(&self, stored: &Type, field: &Field, wanted: &DataType) -> Type {
        match (stored, field.data_type(), wanted) {
            (Type::Annotated(_, stored), ..) => self.renamed(stored, field, wanted),
            // Older writers did not mark their timestamps as instants, and INT96 has no such mark.
            (&Type::Timestamp(unit, _), _, DataType::Primitive(wanted)) => {
                Type::Timestamp(unit, (*wanted == PrimitiveType::Timestamp).then(|| "UTC".into()))
            }
            (Type::List(item), ArrowType::List(field), DataType::Array(wanted)) => {
                Type::List(self.renamed(item, field, wanted.element_type()).into())
            }
            (Type::Map(key, value), ArrowType::Map(entries, _), DataType::Map(wanted)) => match entries.data_type() {
                ArrowType::Struct(pair) => Type::Map(
                    self.renamed(key, &pair[0], wanted.key_type()).into(),
                    self.renamed(value, &pair[1], wanted.value_type()).into(),
                ),
                _ => stored.clone(),
            },
            (Type::Struct(members), ArrowType::Struct(fields), DataType::Struct(wanted)) => {
                let mut renamed: Vec<_> =
                    members.iter().map(|member| Column::new(DROPPED, member.kind.clone())).collect();
                for (own, wanted) in wanted.fields().filter_map(|wanted| Some((self.position(fields, wanted)?, wanted)))
                {
                    renamed[own] =
                        Column::new(wanted.name(), self.renamed(&members[own].kind, &fields[own], wanted.data_type()));
                }
                Type::Struct(renamed)
            }
            _ => stored.clone(),
        }
    }
}

fn number(field: &Field) -> Option<i64> {
    field.metadata().get(parquet::arrow::PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

fn kind(declared: &DataType) -> Type {
    match declared {
        DataType::Variant(_) => Type::Document,
        DataType::Primitive(PrimitiveType::IntervalYearMonth) => Type::Interval,
        DataType::Primitive(PrimitiveType::IntervalDayTime) => Type::Duration(Unit::Micro),
        DataType::Array(list) => Type::List(kind(list.element_type()).into()),
        DataType::Map(map) => Type::Map(kind(map.key_type()).into(), kind(map.value_type()).into()),
        DataType::Struct(fields) => {
            Type::Struct(fields.fields().map(|field| Column::new(field.name(), kind(field.data_type()))).collect())
        }
        other => match ArrowType::try_from_kernel(other) {
            Ok(arrow) => Column::from_arrow(&Field::new("", arrow, true)).kind,
            Err(_) => Type::Unreadable(format!("the Delta type {other} is not supported").into()),
        },
    }
}

/// A file's values under the table's type, which may have been widened, or have other fields.
pub(super) fn conform(array: &ArrayRef, stored: &Type, wanted: &Type) -> Result<ArrayRef> {
    match (stored, wanted) {
        (Type::Unreadable(reason), _) => Err(Error::input(&**reason)),
        _ if stored.shares_cells_with(wanted) => Ok(array.clone()),
        // A VARIANT that its file does not mark as one.
        (Type::Struct(_), Type::Document) => honour(array, &ArrowType::LargeUtf8),
        _ => convert_with(array, stored, wanted, drop_fields),
    }
}

fn drop_fields(value: &mut Value) {
    match value {
        Value::List(items) => items.iter_mut().for_each(drop_fields),
        Value::Map(entries) => entries.iter_mut().flat_map(|(key, value)| [key, value]).for_each(drop_fields),
        Value::Struct(fields) => {
            fields.retain(|(name, _)| name != DROPPED);
            fields.iter_mut().for_each(|(_, value)| drop_fields(value));
        }
        _ => {}
    }
}
