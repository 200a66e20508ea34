//! Calendar intervals, whose months and days have no length in seconds.

use super::spelling::{Scanner, parse_time};
use super::{Decimal, NANOS_PER_DAY, NANOS_PER_SECOND};

const MINUTE: i128 = 60 * NANOS_PER_SECOND;
const HOUR: i128 = 60 * MINUTE;

/// Months, days and nanoseconds. Two intervals are equal only if all three are: a month is not 30 days, nor a day 24
/// hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interval {
    pub months: i32,
    pub days: i32,
    pub nanos: i128,
}

impl Interval {
    /// Reads ISO 8601, and what PostgreSQL, DuckDB and Spark print.
    pub fn parse(text: &str) -> Option<Self> {
        let mut scanner = Scanner(text);
        if scanner.eat("INTERVAL '") {
            return sql_literal(scanner.0);
        }
        let is_negative = scanner.eat("-P");
        if is_negative || scanner.eat("P") { iso(scanner)?.negated_if(is_negative) } else { in_words(text) }
    }

    /// The length in nanoseconds, with a day as 24 hours. `None` if there are months.
    pub fn duration(self) -> Option<i128> {
        (self.months == 0).then(|| i128::from(self.days) * NANOS_PER_DAY + self.nanos)
    }

    fn negated_if(self, is_negative: bool) -> Option<Self> {
        let negated =
            || Some(Self { months: self.months.checked_neg()?, days: self.days.checked_neg()?, nanos: -self.nanos });
        if is_negative { negated() } else { Some(self) }
    }

    /// Adds `amount` of `unit`. Fails unless that makes a whole number of months, days or nanoseconds.
    fn add(&mut self, amount: &str, unit: &str) -> Option<()> {
        let amount = Decimal::parse(amount).filter(|_| amount.len() < 24 && !amount.contains(['e', 'E']))?;
        let times =
            |factor: i128| amount.times(&Decimal::new(factor, 0)).in_units(0).filter(|units| units.abs() < 1 << 100);
        let add_nanos = |factor: i128| times(factor).and_then(|nanos| self.nanos.checked_add(nanos));
        let plus = |part: i32, factor: i128| i32::try_from(i128::from(part) + times(factor)?).ok();
        match unit.to_ascii_lowercase().trim_end_matches('s') {
            "year" => self.months = plus(self.months, 12)?,
            "mon" | "month" => self.months = plus(self.months, 1)?,
            "week" => self.days = plus(self.days, 7)?,
            "day" => self.days = plus(self.days, 1)?,
            "hour" => self.nanos = add_nanos(HOUR)?,
            "min" | "minute" => self.nanos = add_nanos(MINUTE)?,
            "sec" | "second" => self.nanos = add_nanos(NANOS_PER_SECOND)?,
            "millisecond" => self.nanos = add_nanos(1_000_000)?,
            "microsecond" => self.nanos = add_nanos(1_000)?,
            _ => return None,
        }
        (self.nanos.abs() < 1 << 100).then_some(())
    }

    /// Adds `-26:03:04.5`, whose sign covers all of it.
    fn add_clock(&mut self, clock: &str) -> Option<()> {
        let (hours, rest) = clock.split_once(':')?;
        let rest = parse_time(&format!("0:{rest}"))?;
        self.nanos += if hours.starts_with('-') { -rest } else { rest };
        self.add(hours, "hour").filter(|()| !hours.contains('.'))
    }
}

/// `1Y-2M3DT4H5M6.5S`, after the `P`.
fn iso(Scanner(text): Scanner) -> Option<Interval> {
    let (date, time) = text.split_once(['T', 't']).unwrap_or((text, ""));
    let mut interval = Interval::default();
    let date_units = [('Y', "year"), ('M', "month"), ('W', "week"), ('D', "day")];
    for (mut rest, units) in [(date, &date_units[..]), (time, &[('H', "hour"), ('M', "minute"), ('S', "second")])] {
        for (letter, unit) in units {
            if let Some((amount, after)) = rest.split_once([*letter, letter.to_ascii_lowercase()]) {
                interval.add(amount, unit)?;
                rest = after;
            }
        }
        rest.is_empty().then_some(())?;
    }
    (date.len() + time.len() > 0).then_some(interval)
}

/// `1 year -2 mons 3 days +04:05:06` or `@ 3 days 4 hours ago`. Each sign covers its own part only.
fn in_words(text: &str) -> Option<Interval> {
    if text == "@ 0" {
        return Some(Interval::default());
    }
    let text = text.strip_prefix('@').unwrap_or(text);
    let (text, is_past) = text.strip_suffix(" ago").map_or((text, false), |text| (text, true));
    let (mut words, mut interval) =
        (text.split([' ', ',']).filter(|word| !word.is_empty()).peekable(), Interval::default());
    words.peek()?;
    while let Some(amount) = words.next() {
        if amount.contains(':') { interval.add_clock(amount)? } else { interval.add(amount, words.next()?)? }
    }
    interval.negated_if(is_past)
}

/// `-1 02:03:04' DAY TO SECOND` or `1-2' YEAR TO MONTH`, after the opening quote. The sign covers all of it.
fn sql_literal(text: &str) -> Option<Interval> {
    const UNITS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];
    let (amounts, range) = text.split_once("' ")?;
    let (first, last) = range.split_once(" TO ").unwrap_or((range, range));
    let position = |name: &str| UNITS.iter().position(|unit| unit.eq_ignore_ascii_case(name));
    let units = UNITS.get(position(first)?..=position(last)?)?;
    let unsigned = amounts.strip_prefix('-').unwrap_or(amounts);
    let (mut parts, mut interval) = (unsigned.split(['-', ' ', ':']), Interval::default());
    units.iter().try_for_each(|unit| interval.add(parts.next()?, unit))?;
    interval.negated_if(unsigned != amounts).filter(|_| parts.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Value;

    #[test]
    fn each_writer_is_understood() {
        let of = |months, days, millis: i128| Some(Interval { months, days, nanos: millis * 1_000_000 });
        for (expected, spellings) in [
            (
                of(14, 3, 14_706_500),
                "1 year 2 mons 3 days 04:05:06.5|1 year 2 months 3 days 04:05:06.5|P1Y2M3DT4H5M6.5S",
            ),
            (of(-14, 3, -14_706_000), "-1 years -2 mons +3 days -04:05:06|P-1Y-2M3DT-4H-5M-6S"),
            (of(-14, 3, -14_706_000), "@ 1 year 2 mons -3 days 4 hours 5 mins 6 secs ago"),
            (of(0, -1, 82_800_000), "-1 days +23:00:00|-1 day 23:00:00|-1 day, 23:00:00"),
            (of(0, 0, -500), "-00:00:00.5|-PT0.5S|INTERVAL '-0 00:00:00.5' DAY TO SECOND"),
            (of(-14, 0, 0), "INTERVAL '-1-2' YEAR TO MONTH|INTERVAL '-14' MONTH|-P1Y2M"),
            (of(0, 14, 0), "P2W|14 days"),
            (of(0, 0, 0), "00:00:00|PT0S|@ 0"),
            (
                None,
                "|P|PT|5|1 fortnight|0.5 days|P1S|P1D1Y|1e3 days|3000000000 days|1.5:00:00|INTERVAL '1' DAY TO YEAR",
            ),
        ] {
            spellings.split('|').for_each(|text| assert_eq!(Interval::parse(text), expected, "{text}"));
        }
    }

    #[test]
    fn whatever_is_rendered_reads_back() {
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..3000 {
            let [months, days] = [(); 2].map(|()| random.i32(..) >> random.u32(..32));
            let interval = Interval { months, days, nanos: (random.i64(..) >> random.u32(..64)).into() };
            assert_eq!(Interval::parse(&Value::Interval(interval).to_string()), Some(interval));
        }
    }
}
