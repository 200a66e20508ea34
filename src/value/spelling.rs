//! Reads dates, times and durations that are spelled in a way that can mean only one thing.

use super::time::days_from_civil;
use super::{Decimal, Moment, NANOS_PER_DAY, NANOS_PER_SECOND, Zone};

pub(super) const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
pub(super) const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// The unread rest of a text.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a>(pub &'a str);

impl<'a> Scanner<'a> {
    pub fn eat(&mut self, literal: &str) -> bool {
        let found = self.0.get(..literal.len()).is_some_and(|start| start.eq_ignore_ascii_case(literal));
        if found {
            self.0 = &self.0[literal.len()..];
        }
        found
    }

    fn take_while(&mut self, most: usize, wanted: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take(most).take_while(wanted).count());
        self.0 = rest;
        taken
    }

    fn skip(&mut self, bytes: &[u8]) -> bool {
        !self.take_while(usize::MAX, |byte| bytes.contains(byte)).is_empty()
    }

    pub fn digits(&mut self, most: usize) -> &'a str {
        self.take_while(most, u8::is_ascii_digit)
    }

    pub fn number(&mut self, least_digits: usize, most_digits: usize) -> Option<u32> {
        Some(self.digits(most_digits)).filter(|digits| digits.len() >= least_digits)?.parse().ok()
    }

    /// The digits after a point, as nanoseconds. Finer digits must be zeros.
    pub fn fraction(&mut self, most_digits: usize) -> Option<u32> {
        let digits = self.digits(most_digits);
        let (nanos, finer) = digits.split_at(digits.len().min(9));
        let value = nanos.parse::<u32>().ok()? * 10u32.pow(9 - nanos.len() as u32);
        finer.bytes().all(|digit| digit == b'0').then_some(value)
    }

    /// The position, from 1, of the English name that comes next, whole or cut to three letters.
    pub fn name(&mut self, names: &[&str]) -> Option<u32> {
        let sept = |name: &str| if name == "september" { 4 } else { 3 };
        let index =
            names.iter().position(|name| self.eat(name) || self.eat(&name[..sept(name)]) || self.eat(&name[..3]));
        index.map(|index| index as u32 + 1)
    }

    /// `Some(true)` for PM.
    pub fn meridiem(&mut self) -> Option<bool> {
        [("am", false), ("pm", true)].into_iter().find(|(word, _)| self.eat(word)).map(|(_, afternoon)| afternoon)
    }
}

/// The days since 1970 of `2024-04-03`, the spelling that nearly every export uses.
pub(crate) fn iso_date(text: &[u8]) -> Option<i32> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text else { return None };
    let digits = [y1, y2, y3, y4, m1, m2, d1, d2].map(|byte| u32::from(byte.wrapping_sub(b'0')));
    let pair = |index: usize| digits[index] * 10 + digits[index + 1];
    digits
        .iter()
        .all(|&digit| digit < 10)
        .then(|| days_from_civil((pair(0) * 100 + pair(2)) as i32, pair(4), pair(6)))?
}

/// Reads a date, perhaps with a time and a zone. `13/04/2024` is read only if `by_elimination` is set,
/// and `03/04/2024` never.
pub(super) fn parse_moment(text: &str, by_elimination: bool, own: Option<Zone>) -> Option<Moment> {
    // PostgreSQL puts the era last, and DuckDB after the date.
    let (text, ends_with_era) = text.strip_suffix(" BC").map_or((text, false), |text| (text, true));
    let mut scanner = Scanner(text);
    let days = match text.as_bytes().get(..10).and_then(iso_date) {
        Some(days) if !ends_with_era && !text[10..].starts_with(" (") => {
            scanner.0 = &text[10..];
            days
        }
        _ => match far_date(&mut scanner, ends_with_era) {
            None if !ends_with_era => {
                scanner.0 = text;
                date(&mut scanner, by_elimination)?
            }
            days => days?,
        },
    };
    if scanner.0.is_empty() {
        return Some(Moment::Date(days));
    }
    let compact = scanner.eat("T");
    if !compact && !scanner.skip(b", ") {
        return None;
    }
    let local = Moment::Date(days).nanos() + clock(&mut scanner, compact)?;
    scanner.skip(b" ");
    // Java appends the region to the offset, as in `+02:00[Europe/Paris]`.
    let offset =
        scanner.0.strip_suffix(']').and_then(|zone| zone.split_once('[')).map_or(scanner.0, |(offset, _)| offset);
    if scanner.0.is_empty() { Some(Moment::Local(local)) } else { Zone::resolve_named(local, offset, own) }
}

/// An ISO date with an era, a sign or a year of more than four digits.
fn far_date(scanner: &mut Scanner, ends_with_era: bool) -> Option<i32> {
    let is_negative = scanner.eat("-");
    let has_sign = is_negative || scanner.eat("+");
    let year = scanner.number(4, 7)? as i32;
    let [month, day] = [(); 2].map(|()| scanner.eat("-").then(|| scanner.number(2, 2))?);
    let year = match ends_with_era || scanner.eat(" (BC)") {
        true => (!has_sign && year > 0).then_some(1 - year)?,
        false if is_negative => -year,
        false => year,
    };
    days_from_civil(year, month?, day?)
}

fn date(scanner: &mut Scanner, by_elimination: bool) -> Option<i32> {
    if scanner.name(&WEEKDAYS).is_some() {
        scanner.skip(b",. ");
    }
    let skip_ordinal = |scanner: &mut Scanner| ["st", "nd", "rd", "th"].iter().any(|suffix| scanner.eat(suffix));
    if let Some(month) = scanner.name(&MONTHS) {
        scanner.skip(b".-/ ");
        let day = scanner.number(1, 2)?;
        skip_ordinal(scanner);
        scanner.skip(b",-/ ").then_some(())?;
        return days_from_civil(scanner.number(4, 4)? as i32, month, day);
    }
    let lead = scanner.digits(8);
    let first: u32 = lead.parse().ok()?;
    if lead.len() == 8 {
        return days_from_civil(first as i32 / 10_000, first / 100 % 100, first % 100);
    }
    skip_ordinal(scanner);
    scanner.skip(b".-/ ");
    let named = scanner.name(&MONTHS);
    let second = named.or_else(|| scanner.number(1, 2))?;
    scanner.skip(b",.-/ ");
    match lead.len() {
        4 => days_from_civil(first as i32, second, scanner.number(1, 2)?),
        1 | 2 => {
            let year = scanner.number(4, 4)? as i32;
            let certain = by_elimination && (first == second || first.max(second) > 12);
            match named {
                Some(month) => days_from_civil(year, month, first),
                None => days_from_civil(year, first.min(second), first.max(second)).filter(|_| certain),
            }
        }
        _ => None,
    }
}

/// The nanoseconds since midnight of `9:05`, `21:05:00.25` or `9:05 PM`; also `210500` if `compact`.
fn clock(scanner: &mut Scanner, compact: bool) -> Option<i128> {
    let mut hour = scanner.number(1, 2)?;
    let colons = scanner.eat(":");
    let minute = scanner.number(2, 2).filter(|_| colons || compact)?;
    let has_seconds = if colons { scanner.eat(":") } else { scanner.0.starts_with(|c: char| c.is_ascii_digit()) };
    let second = if has_seconds { scanner.number(2, 2)? } else { 0 };
    let nanos = if has_seconds && (scanner.eat(".") || scanner.eat(",")) { scanner.fraction(usize::MAX)? } else { 0 };
    let mut after = Scanner(scanner.0.trim_start());
    if let Some(afternoon) = after.meridiem().filter(|_| !after.0.starts_with(char::is_alphabetic)) {
        hour = twenty_four_hour(hour, afternoon)?;
        *scanner = after;
    }
    time_of_day(hour, minute, second, nanos)
}

pub(super) fn twenty_four_hour(hour: u32, afternoon: bool) -> Option<u32> {
    (1..=12).contains(&hour).then_some(hour % 12 + if afternoon { 12 } else { 0 })
}

pub(super) fn time_of_day(hour: u32, minute: u32, second: u32, nanos: u32) -> Option<i128> {
    (hour < 24 && minute < 60 && second < 60)
        .then(|| i128::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND + i128::from(nanos))
}

pub(super) fn parse_time(text: &str) -> Option<i128> {
    let mut scanner = Scanner(text);
    clock(&mut scanner, false).filter(|_| scanner.0.is_empty())
}

/// Like [`parse_time`], but one with an offset is the time in UTC, and the end of a day is `24:00:00`.
pub(super) fn parse_time_of_day(text: &str) -> Option<i128> {
    if text.strip_prefix("24:").is_some_and(|rest| parse_time(&format!("0:{rest}")) == Some(0)) {
        return Some(NANOS_PER_DAY);
    }
    let mut scanner = Scanner(text);
    let local = clock(&mut scanner, false)?;
    if scanner.0.is_empty() {
        return Some(local);
    }
    let zone = Zone::parse(scanner.0).filter(|_| scanner.0.starts_with(['+', '-']) || scanner.0 == "Z")?;
    Some((local - i128::from(zone.offset_at(0)) * NANOS_PER_SECOND).rem_euclid(NANOS_PER_DAY))
}

/// The nanoseconds of `1.5s`, `2h 30m`, `P1DT2H`, `26:00:00` or `1 day 02:00:00`.
pub(crate) fn parse_duration(text: &str) -> Option<i128> {
    let mut scanner = Scanner(text);
    let negative = scanner.eat("-");
    let iso = scanner.eat("P");
    let (mut total, mut parts, mut in_time) = (0i128, 0, !iso);
    loop {
        scanner.skip(b", ");
        in_time |= iso && scanner.eat("T");
        if scanner.0.is_empty() {
            return (parts > 0).then_some(if negative { -total } else { total });
        }
        let amount = Decimal::parse(scanner.take_while(20, |byte| byte.is_ascii_digit() || *byte == b'.'))?;
        let nanos = if !iso && scanner.eat(":") {
            // In `-1 days 23:00:00` the sign may or may not cover the clock.
            let hours = amount.in_units(0).filter(|_| !negative || parts == 0)?;
            let rest = parse_time(&format!("0:{}", std::mem::take(&mut scanner.0)))?;
            hours * 3600 * NANOS_PER_SECOND + rest
        } else {
            scanner.skip(b" ");
            let letters = scanner.take_while(if iso { 1 } else { usize::MAX }, u8::is_ascii_alphabetic);
            let unit = match letters.to_ascii_lowercase().as_str() {
                "ns" => 1,
                "us" => 1_000,
                "ms" => 1_000_000,
                "s" | "sec" | "second" | "seconds" => NANOS_PER_SECOND,
                "m" | "min" | "minute" | "minutes" if in_time => 60 * NANOS_PER_SECOND,
                "h" | "hour" | "hours" => 3600 * NANOS_PER_SECOND,
                "d" | "day" | "days" => NANOS_PER_DAY,
                _ => return None,
            };
            amount.times(&Decimal::new(unit, 0)).in_units(0)?
        };
        total = total.checked_add(nanos)?;
        parts += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Value;

    #[test]
    fn unambiguous_dates_are_read() {
        let day = Some(Moment::Date(days_from_civil(2024, 4, 13).unwrap()));
        for text in [
            "2024-04-13",
            "2024/4/13",
            "20240413",
            "13 Apr 2024",
            "13-APR-2024",
            "13APR2024",
            "April 13th, 2024",
            "Sat, 13 Apr 2024",
            "13.04.2024",
            "4/13/2024",
            "2024-Apr-13",
        ] {
            assert_eq!(parse_moment(text, true, None), day, "{text}");
        }
    }

    #[test]
    fn nothing_is_guessed_or_cut() {
        for text in [
            "03/04/2024",
            "13/04/24",
            "2024-02-30",
            "2024-04-13 25:00",
            "2024-04-13 10:00 XST",
            "2024-04-13x",
            "2024",
            "2024-04-13 10:00:00.0000000001",
            "2024-04-1310:00",
            "2024-04-13 13:00 PM",
            "Apr 2024",
            "2024-04-133",
        ] {
            assert_eq!(parse_moment(text, true, None), None, "{text}");
        }
    }

    #[test]
    fn times_and_zones_follow_a_date() {
        let noon = parse_moment("2024-07-01T12:00:00Z", true, None).unwrap();
        for text in [
            "2024-07-01 14:00+02",
            "20240701T120000Z",
            "1 Jul 2024, 8:00 AM America/New_York",
            "2024-07-01 08:00:00 America/New_York",
            "2024-07-01 12:00:00.000000000000 UTC",
            "2024-07-01T14:00+02:00[Europe/Paris]",
        ] {
            assert_eq!(parse_moment(text, true, None), Some(noon), "{text}");
        }
    }

    #[test]
    fn durations_are_read_in_several_styles() {
        for text in ["26h", "1d 2h", "P1DT2H", "26:00:00", "1 day, 2:00:00", "93600000ms", "1560.0 min"] {
            assert_eq!(parse_duration(text), Some(93_600 * NANOS_PER_SECOND), "{text}");
        }
        assert!(
            ["", "5", "P1M", "0.5ns", "-1 days 23:00:00", "1 fortnight"]
                .iter()
                .all(|text| parse_duration(text).is_none())
        );
    }

    #[test]
    fn whatever_is_rendered_reads_back() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let days = random.i32(-719_162..=2_932_896);
            let unit = 10i128.pow(random.u32(0..10));
            let time = random.i128(0..NANOS_PER_DAY) / unit * unit;
            let nanos = Moment::Date(days).nanos() + time;
            for moment in [Moment::Date(days), Moment::Local(nanos), Moment::Instant(nanos)] {
                assert_eq!(parse_moment(&Value::Moment(moment).to_string(), true, None), Some(moment));
            }
            assert_eq!(parse_time(&Value::Time(time).to_string()), Some(time));
            assert_eq!(parse_duration(&Value::Duration(nanos).to_string()), Some(nanos));
        }
    }
}
