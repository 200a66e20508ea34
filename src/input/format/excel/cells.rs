//! A workbook's cells as values.

use calamine::{Data, ExcelDateTime, ExcelDateTimeType};

use crate::value::{Conventions, FloatWidth, Moment, NANOS_PER_DAY, Number, Unit, Value, parse_duration};

const MILLIS_PER_DAY: f64 = 86_400_000.0;
/// The days from each calendar's day 0 to 1970.
const EPOCH_1900: i128 = 25_569;
const EPOCH_1904: i128 = 24_107;
/// Excel takes this day for 29 February 1900, which never was.
const FALSE_LEAP_DAY: f64 = 60.0;
/// Beyond the year 9999, or as long before 1900, a number is no date, whatever its format.
const MOST_DAYS: f64 = 2_958_466.0;

pub(super) fn value(cell: Data) -> Value<'static> {
    match cell {
        Data::Empty => Value::Null,
        Data::Bool(flag) => Value::Bool(flag),
        Data::Int(whole) => Value::Number(Number::integer(whole.into())),
        Data::Float(float) => number(float),
        Data::String(text) => Value::Text(text.into()),
        Data::Error(error) => Value::Text(error.to_string().into()),
        Data::DateTime(serial) => of_serial(serial).unwrap_or_else(|| number(serial.as_f64())),
        Data::DateTimeIso(text) => match Conventions::default().moment(&text) {
            Some(moment @ (Moment::Date(_) | Moment::Local(_))) => local(moment.nanos()),
            _ => Value::Text(text.into()),
        },
        Data::DurationIso(text) => parse_duration(&text).map_or(Value::Text(text.into()), time),
    }
}

/// A workbook has only doubles, and shows the whole ones as integers.
fn number(float: f64) -> Value<'static> {
    let is_whole = float.fract() == 0.0 && float.abs() <= (1u64 << 53) as f64;
    Value::Number(if is_whole { Number::integer(float as i128) } else { Number::Float(float, FloatWidth::Double) })
}

fn of_serial(serial: ExcelDateTime) -> Option<Value<'static>> {
    let days = Some(serial.as_f64()).filter(|days| days.abs() < MOST_DAYS)?;
    let nanos = (days * MILLIS_PER_DAY).round() as i128 * Unit::Milli.nanos();
    let epoch = match () {
        () if serial.is_duration() => return Some(Value::Duration(nanos)),
        () if (0.0..1.0).contains(&days) => return Some(time(nanos)),
        () if serial == ExcelDateTime::new(days, ExcelDateTimeType::DateTime, true) => EPOCH_1904,
        () if days.floor() == FALSE_LEAP_DAY => return None,
        () if (0.0..FALSE_LEAP_DAY).contains(&days) => EPOCH_1900 - 1,
        () => EPOCH_1900,
    };
    Some(local(nanos - epoch * NANOS_PER_DAY))
}

/// A spreadsheet shows times to the millisecond. The digits beyond are the rounding of its doubles.
fn in_millis(nanos: i128) -> i128 {
    (nanos + Unit::Milli.nanos() / 2).div_euclid(Unit::Milli.nanos()) * Unit::Milli.nanos()
}

fn local(nanos: i128) -> Value<'static> {
    let nanos = in_millis(nanos);
    let date = i32::try_from(nanos / NANOS_PER_DAY).ok().filter(|_| nanos % NANOS_PER_DAY == 0);
    Value::Moment(date.map_or(Moment::Local(nanos), Moment::Date))
}

fn time(nanos: i128) -> Value<'static> {
    let nanos = in_millis(nanos);
    if (0..NANOS_PER_DAY).contains(&nanos) { Value::Time(nanos) } else { Value::Duration(nanos) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serial_numbers_are_read_in_both_calendars() {
        for (days, is_1904, shown) in [
            (46_023.0, false, "2026-01-01"),
            (44_561.75, true, "2026-01-01T18:00:00"),
            (46_023.999_999_999, false, "2026-01-02"),
            (59.0, false, "1900-02-28"),
            (60.0, false, "60"),
            (61.0, false, "1900-03-01"),
            (-1.0, false, "1899-12-29"),
            (0.5, false, "12:00:00"),
            (2_958_465.0, false, "9999-12-31"),
            (1e300, false, "1e300"),
        ] {
            let cell = Data::DateTime(ExcelDateTime::new(days, ExcelDateTimeType::DateTime, is_1904));
            assert_eq!(value(cell).to_string(), shown);
        }
    }
}
