//! Spark's legacy calendar: Julian before 1582-10-15, and with no zone history before 1900.
//!
//! Spark wrote so until version 3, and still does on request. To rebase a value is to keep the
//! date and the wall-clock time that it had in that calendar.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{
    ArrowTimestampType, DataType, Date32Type, Schema, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType,
};

use crate::error::{Error, Result};
use crate::value::{NANOS_PER_DAY, NANOS_PER_SECOND, Unit, Zone};

/// 1582-10-15, counted from 1970 like the next two.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// 1 March of the year 0 in the Julian calendar. In the Gregorian one it is two days later.
const JULIAN_MARCH_0: i64 = -719_470;
const START_OF_1900: i128 = -25_567 * NANOS_PER_DAY;
/// Days in January, April and July of 2022, the year of the rules that Spark's rebasing tables were made with.
const SAMPLE_DAYS: [i128; 3] = [19_007, 19_097, 19_188];

/// Which of a file's values are in the legacy calendar.
pub(super) struct Legacy {
    dates_and_timestamps: bool,
    int96: bool,
    writer_zone: Option<String>,
}

impl Legacy {
    pub fn of(schema: &Schema) -> Self {
        let key = |name: &str| schema.metadata().get(&format!("org.apache.spark.{name}"));
        let version = key("version").and_then(|version| {
            let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
            Some((numbers.next()??, numbers.next()??))
        });
        let before = |release| version.is_some_and(|version| version < release);
        Self {
            dates_and_timestamps: before((3, 0)) || key("legacyDateTime").is_some(),
            int96: before((3, 1)) || key("legacyINT96").is_some(),
            writer_zone: key("timeZone").cloned(),
        }
    }

    /// How to rebase a leaf, if at all. Until 3.2 Spark did not record its zone, and `assumed` stands in for it.
    pub fn rebase(&self, kind: &DataType, is_int96: bool, assumed: Zone) -> Option<Rebase> {
        let applies = match kind {
            _ if is_int96 => self.int96,
            DataType::Date32 | DataType::Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, Some(_)) => {
                self.dates_and_timestamps
            }
            _ => false,
        };
        applies.then(|| Rebase::new(self.writer_zone.as_deref().map_or(Some(assumed), Zone::parse)))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Rebase {
    /// The writer's zone if we know it, and the one offset that Java gives it for all times before 1900.
    zone: Option<(Zone, i32)>,
}

impl Rebase {
    fn new(zone: Option<Zone>) -> Self {
        let standard = |zone: Zone| SAMPLE_DAYS.iter().map(|day| zone.offset_at(day * NANOS_PER_DAY)).min();
        Self { zone: zone.and_then(|zone| Some((zone, standard(zone)?))) }
    }

    pub fn instant(&self, nanos: i128) -> Result<i128> {
        if nanos >= START_OF_1900 {
            return Ok(nanos);
        }
        let unknown =
            || Error::input("it has times in Spark's legacy calendar, and in a time zone that is unknown here");
        let (zone, standard) = self.zone.ok_or_else(unknown)?;
        let local = nanos + i128::from(standard) * NANOS_PER_SECOND;
        let day = local.div_euclid(NANOS_PER_DAY) as i64;
        let local = local + i128::from(gregorian_day(day) - day) * NANOS_PER_DAY;
        Ok(zone.resolve(local).readings()[1])
    }

    pub fn array(&self, array: &ArrayRef) -> Result<ArrayRef> {
        match array.data_type() {
            DataType::Date32 => {
                // Far dates move towards 1970, so none overflows.
                let rebase = |day: i32| gregorian_day(day.into()) as i32;
                Ok(Arc::new(array.as_primitive::<Date32Type>().unary::<_, Date32Type>(rebase)))
            }
            DataType::Timestamp(TimeUnit::Millisecond, _) => {
                self.counts::<TimestampMillisecondType>(array, Unit::Milli)
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                self.counts::<TimestampMicrosecondType>(array, Unit::Micro)
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => self.counts::<TimestampNanosecondType>(array, Unit::Nano),
            _ => Ok(array.clone()),
        }
    }

    fn counts<T: ArrowTimestampType>(&self, array: &ArrayRef, unit: Unit) -> Result<ArrayRef> {
        let rebase = |count: i64| {
            let rebased = unit.count(self.instant(i128::from(count) * unit.nanos())?);
            rebased.ok_or_else(|| Error::input("a time in Spark's legacy calendar is out of range"))
        };
        let rebased = array.as_primitive::<T>().try_unary::<_, T, _>(rebase)?;
        Ok(Arc::new(rebased.with_data_type(array.data_type().clone())))
    }
}

/// Converts a day of the legacy calendar to the one with the same date in the proleptic Gregorian calendar. A leap day
/// that the latter lacks becomes 1 March.
fn gregorian_day(day: i64) -> i64 {
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    // Years that start in March have their leap day last.
    let year = (4 * (day - JULIAN_MARCH_0) + 3).div_euclid(1461);
    day + 2 - year.div_euclid(100) + year.div_euclid(400)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn julian_dates_keep_their_names() {
        let named = |day| chrono::NaiveDate::from_epoch_days(gregorian_day(day) as i32).unwrap().to_string();
        let days = [-719_165, -719_164, -354_222, -354_221, -354_220, -141_428, -141_427];
        let names = ["0000-12-31", "0001-01-01", "1000-02-28", "1000-03-01", "1000-03-01", "1582-10-04", "1582-10-15"];
        assert_eq!(days.map(named), names);
    }

    #[test]
    fn old_versions_are_legacy_without_a_key() {
        let flags = |version: &str| {
            let legacy = Legacy::of(&Schema::empty().with_metadata([("org.apache.spark.version", version)]));
            (legacy.dates_and_timestamps, legacy.int96)
        };
        let expected = [(true, true), (false, true), (false, false), (false, false)];
        assert_eq!(["2.4.8", "3.0.1-amzn-0", "3.1.0", "10.0.0"].map(flags), expected);
    }
}
