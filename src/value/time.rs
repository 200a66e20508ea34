//! Points in time, and the units that they are stored in.

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub(crate) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Unit {
    Milli,
    Micro,
    Nano,
}

impl Unit {
    pub fn nanos(self) -> i128 {
        match self {
            Self::Milli => 1_000_000,
            Self::Micro => 1_000,
            Self::Nano => 1,
        }
    }

    /// `nanos` as a whole count of this unit, if it is one and that fits.
    pub fn count(self, nanos: i128) -> Option<i64> {
        match i64::try_from(nanos) {
            // 128-bit division is several times slower.
            Ok(nanos) => (nanos % self.nanos() as i64 == 0).then(|| nanos / self.nanos() as i64),
            Err(_) => i64::try_from(nanos / self.nanos()).ok().filter(|_| nanos % self.nanos() == 0),
        }
    }
}

/// A date or a timestamp, counted from 1970-01-01: a date in days, the others in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    Date(i32),
    /// A wall-clock time whose zone has not been applied.
    Local(i128),
    Instant(i128),
    /// A wall-clock time that a clock change repeats: its earlier instant, and the seconds to its later one.
    Repeated(i128, i32),
    /// A wall-clock time that a clock change skips, placed by the offset before the change.
    /// It names no instant, so it equals only itself.
    Skipped(i128),
    /// PostgreSQL's and DuckDB's `infinity`, with its sign.
    Infinite(i8),
}

impl Moment {
    /// The infinity that `count` stands for, if any. DuckDB stores them as a type's `largest` count and its negative.
    pub fn infinite(count: i128, largest: i64) -> Option<Self> {
        (count.abs() == i128::from(largest)).then(|| Self::Infinite(count.signum() as i8))
    }

    pub fn nanos(self) -> i128 {
        match self {
            Self::Date(days) => i128::from(days) * NANOS_PER_DAY,
            Self::Local(nanos) | Self::Instant(nanos) | Self::Repeated(nanos, _) | Self::Skipped(nanos) => nanos,
            Self::Infinite(sign) => i128::from(sign) << 100,
        }
    }

    /// The earliest and the latest time that this may mean.
    pub fn readings(self) -> [i128; 2] {
        match self {
            Self::Repeated(first, seconds) => [first, first + i128::from(seconds) * NANOS_PER_SECOND],
            _ => [self.nanos(); 2],
        }
    }
}

/// The days from 1970-01-01 to a day of the proleptic Gregorian calendar, if it exists.
pub(super) fn days_from_civil(year: i32, month: u32, day: u32) -> Option<i32> {
    const DAYS_IN_400_YEARS: i32 = 146_097;
    // PostgreSQL's years go further than chrono's, and the calendar repeats.
    let days = chrono::NaiveDate::from_ymd_opt(year % 400, month, day)?.to_epoch_days();
    i32::try_from(i64::from(year / 400) * i64::from(DAYS_IN_400_YEARS) + i64::from(days)).ok()
}
