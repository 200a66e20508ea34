//! What the log records of a file's columns, as far as it can be trusted.

use delta_kernel::expressions::Scalar;

use super::schema::Schema;
use crate::cell::{Vector, store};
use crate::filter::ColumnStatistics;
use crate::value::json::{self, Members};
use crate::value::{Conventions, Moment, NANOS_PER_SECOND, Type, Value};

/// Some writers pass a decimal's bounds through a double, which keeps this many digits.
const SAFE_DIGITS: u8 = 15;
const TIME_SLACK: i128 = 60 * NANOS_PER_SECOND;

/// Marks a column whose older files have bounds of another type.
const TYPE_CHANGES: &str = "delta.typeChanges";

/// The statistics of the `wanted` columns, from a file's statistics in JSON and its `partition`.
pub(super) fn column_statistics(
    recorded: &str,
    partition: &[(usize, Scalar)],
    wanted: &[usize],
    schema: &Schema,
) -> Vec<(usize, ColumnStatistics)> {
    let known = |&column: &usize| {
        let known = match partition.iter().find(|(own, _)| *own == column) {
            Some((_, value)) => of_constant(value),
            None => of_recorded(recorded, column, schema),
        };
        Some((column, known?))
    };
    wanted.iter().filter_map(known).collect()
}

fn of_constant(value: &Scalar) -> Option<ColumnStatistics> {
    let cell = Vector::new(&value.to_array(1).ok()?).ok()?.into_cells().get(0).to_vec();
    let is_null = value.is_null();
    Some(ColumnStatistics {
        may_have_nulls: is_null,
        may_have_values: !is_null,
        bounds: (!is_null).then(|| [cell.clone(), cell]),
    })
}

fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let (Members(members), _) = json::members(object).ok()?;
    members.into_iter().find(|(own, _)| own == name).map(|(_, raw)| raw)
}

fn of_recorded(recorded: &str, column: usize, schema: &Schema) -> Option<ColumnStatistics> {
    let (field, kind) = (schema.field(column)?, &schema.columns[column].kind);
    let of_column = |name: &str| member(member(recorded, name)?, schema.physical_name(field));
    let [nulls, rows] = [of_column("nullCount"), member(recorded, "numRecords")].map(|raw| raw?.parse::<u64>().ok());
    let bound = |name: &str, is_upper: bool| bound(json::parse(of_column(name)?)?, kind, is_upper);
    let bounds = bound("minValues", false).zip(bound("maxValues", true));
    let has_one_type = !field.metadata().contains_key(TYPE_CHANGES);
    // Writers count a nested column's NULLs in ways of their own.
    (!kind.is_nested() && *kind != Type::Document).then(|| ColumnStatistics {
        may_have_nulls: nulls != Some(0),
        may_have_values: nulls.is_none() || nulls != rows || bounds.is_some(),
        bounds: bounds.filter(|_| has_one_type).map(Into::into),
    })
}

/// Writers cut a long string to its start, and a timestamp to its millisecond. Spark also drops the seconds of an old
/// zone's offset. So the bounds are widened.
fn bound(recorded: Value, kind: &Type, is_upper: bool) -> Option<Vec<u8>> {
    let value = match (recorded, kind) {
        (_, &Type::Decimal { precision, .. }) if precision > SAFE_DIGITS => return None,
        (value @ (Value::Number(_) | Value::Bool(_)), _) => value,
        (Value::Text(text), Type::Text) if is_upper => Value::Text(format!("{text}{0}{0}", char::MAX).into()),
        (text @ Value::Text(_), Type::Text) => text,
        (Value::Text(text), Type::Date) => Value::Moment(Conventions::default().moment(&text)?),
        (Value::Text(text), Type::Timestamp(_, zone)) => {
            let moment = Conventions::default().moment(&text)?;
            let nanos = moment.nanos() + if is_upper { TIME_SLACK } else { -TIME_SLACK };
            Value::Moment(match (moment, zone) {
                (Moment::Instant(_), Some(_)) => Moment::Instant(nanos),
                (Moment::Local(_), None) => Moment::Local(nanos),
                (Moment::Instant(_), None) if text.ends_with('Z') => Moment::Local(nanos),
                _ => return None,
            })
        }
        _ => return None,
    };
    let mut cell = Vec::new();
    store(&value, kind, &mut cell).then_some(cell)
}
