//! Points in time, and the zones that relate wall clocks to instants.

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub(crate) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

/// Counted from 1970-01-01: a date in days, the others in nanoseconds.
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
}

impl Moment {
    pub fn nanos(self) -> i128 {
        match self {
            Self::Date(days) => i128::from(days) * NANOS_PER_DAY,
            Self::Local(nanos) | Self::Instant(nanos) | Self::Repeated(nanos, _) | Self::Skipped(nanos) => nanos,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i32),
    Region(Tz),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    /// Reads `Z`, `UTC`, `+02:00`, `-0530`, `GMT+1` or `Europe/Paris`. Abbreviations are ambiguous.
    pub fn parse(text: &str) -> Option<Self> {
        let named = |prefix: &str| text.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        let offset = if named("UTC") || named("GMT") { &text[3..] } else { text };
        match offset.as_bytes() {
            [] if !text.is_empty() => Some(Self::UTC),
            [b'Z' | b'z'] => Some(Self::UTC),
            [b'+', ..] => offset_seconds(&offset[1..]).map(Self::Fixed),
            [b'-', ..] => offset_seconds(&offset[1..]).map(|seconds| Self::Fixed(-seconds)),
            _ if text.contains('/') => text.parse().ok().map(Self::Region),
            _ => None,
        }
    }

    /// Reads a zone that the user chose, where the names of the tz database, such as `CET`, are all welcome.
    pub fn parse_setting(text: &str) -> Option<Self> {
        Self::parse(text).or_else(|| text.parse().ok().map(Self::Region))
    }

    /// The names of the tz database.
    pub fn names() -> impl Iterator<Item = &'static str> {
        chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name())
    }

    /// Seconds ahead of UTC at an instant.
    pub fn offset_at(self, instant: i128) -> i32 {
        match self {
            Self::Fixed(seconds) => seconds,
            Self::Region(zone) => zone.offset_from_utc_datetime(&lookup_time(instant)).fix().local_minus_utc(),
        }
    }

    /// What a wall clock in this zone means when it shows `local`.
    pub fn resolve(self, local: i128) -> Moment {
        let shifted = |seconds: i32| local - i128::from(seconds) * NANOS_PER_SECOND;
        let zone = match self {
            Self::Fixed(seconds) => return Moment::Instant(shifted(seconds)),
            Self::Region(zone) => zone,
        };
        match zone.offset_from_local_datetime(&lookup_time(local)).map(|offset| offset.fix().local_minus_utc()) {
            LocalResult::Single(offset) => Moment::Instant(shifted(offset)),
            LocalResult::Ambiguous(a, b) => Moment::Repeated(shifted(a.max(b)), (a - b).abs()),
            LocalResult::None => Moment::Skipped(shifted(self.offset_at(local - NANOS_PER_DAY))),
        }
    }
}

/// The time at which to look up a zone's rules. The tables end with 2099, so a later time takes
/// the rules of the last year whose calendar is the same.
fn lookup_time(nanos: i128) -> NaiveDateTime {
    use chrono::{Datelike, NaiveDate};
    let seconds = nanos.div_euclid(NANOS_PER_SECOND).clamp(-(1 << 42), 1 << 42) as i64;
    let time = DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc();
    if time.year() <= 2099 {
        return time;
    }
    let calendar = |year| NaiveDate::from_yo_opt(year, 1).map(|first| (first.weekday(), first.leap_year()));
    let twin = (2072..=2099).rev().find(|&year| calendar(year) == calendar(time.year()));
    twin.and_then(|year| time.with_year(year)).unwrap_or(time)
}

fn offset_seconds(text: &str) -> Option<i32> {
    if !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') {
        return None;
    }
    let (hours, rest) = text.split_once(':').unwrap_or_else(|| text.split_at(text.len().min(2)));
    let (minutes, seconds) = rest.split_once(':').unwrap_or_else(|| rest.split_at(rest.len().min(2)));
    let sixtieths = |part: &str| match part.len() {
        0 => Some(0),
        2 => part.parse::<i32>().ok().filter(|&value| value < 60),
        _ => None,
    };
    let hours = hours.parse::<i32>().ok().filter(|&value| value <= 18 && !text.ends_with(':'))?;
    Some(hours * 3600 + sixtieths(minutes)? * 60 + sixtieths(seconds)?)
}

/// The days from 1970-01-01 to a day of the proleptic Gregorian calendar, if it exists.
pub(super) fn days_from_civil(year: i32, month: u32, day: u32) -> Option<i32> {
    Some(chrono::NaiveDate::from_ymd_opt(year, month, day)?.to_epoch_days())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn local(year: i32, month: u32, day: u32, minutes: i128) -> i128 {
        Moment::Date(days_from_civil(year, month, day).unwrap()).nanos() + minutes * 60 * NANOS_PER_SECOND
    }

    #[test]
    fn zones_are_offsets_or_regions() {
        let offsets =
            ["Z", "utc", "+02:00", "-0530", "GMT+1", "+05"].map(|text| Zone::parse(text).unwrap().offset_at(0));
        assert_eq!(offsets, [0, 0, 7200, -19800, 3600, 18000]);
        assert!(
            ["", "CST", "+", "+25", "+1:", "+01:60", "+123", "Mars/Olympus"]
                .iter()
                .all(|text| Zone::parse(text).is_none())
        );
    }

    #[test]
    fn clock_changes_repeat_and_skip_wall_times() {
        let zone = Zone::parse("America/New_York").unwrap();
        assert_eq!(zone.resolve(local(2024, 11, 3, 90)).readings(), [local(2024, 11, 3, 330), local(2024, 11, 3, 390)]);
        assert!(matches!(zone.resolve(local(2024, 3, 10, 150)), Moment::Skipped(_)));
        assert_eq!(zone.resolve(local(9999, 7, 1, 0)), Moment::Instant(local(9999, 7, 1, 240)));
    }
}
