//! Spark's datetime patterns, such as `dd/MM/yyyy HH:mm:ss[.SSS]`.

use super::spelling::{MONTHS, Scanner, WEEKDAYS, time_of_day, twenty_four_hour};
use super::time::days_from_civil;
use super::{Decimal, Moment, NANOS_PER_SECOND, Zone};
use crate::error::{Error, Result};
use crate::wording::quoted;

const LETTERS: &str = "yuMLdDEaHkKhmsSVzOXxZ";
const EPOCHS: [(&str, i128); 4] =
    [("epoch_s", NANOS_PER_SECOND), ("epoch_ms", 1_000_000), ("epoch_us", 1_000), ("epoch_ns", 1)];
const MOST_OPTIONAL_DEPTH: usize = 16;

/// A parsed `dateFormat` or `timestampFormat`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pattern(Vec<Item>);

#[derive(Clone, Debug, PartialEq)]
enum Item {
    Literal(String),
    /// A pattern letter, and how often it is repeated.
    Field(char, usize),
    Optional(Vec<Item>),
    /// The whole text is a count since 1970, of so many nanoseconds each.
    Epoch(i128),
}

#[derive(Clone, Copy, Default)]
struct ParsedTime<'a> {
    year: Option<u32>,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    hour: Option<u32>,
    afternoon: Option<bool>,
    twelve_hour: bool,
    minute: u32,
    second: u32,
    nanos: u32,
    zone: Option<&'a str>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self> {
        let refuse = |why: &str| Error::usage(format!("{} is not a Spark datetime pattern: {why}", quoted(text)));
        if let Some(&(_, unit)) = EPOCHS.iter().find(|(name, _)| *name == text) {
            return Ok(Self(vec![Item::Epoch(unit)]));
        }
        if text.contains('%') {
            return Err(refuse("write it like dd/MM/yyyy HH:mm:ss"));
        }
        let (mut items, mut outer) = (Vec::new(), Vec::new());
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '[' if outer.len() == MOST_OPTIONAL_DEPTH => return Err(refuse("it nests too deeply")),
                '[' => outer.push(std::mem::take(&mut items)),
                ']' => {
                    let inner = std::mem::replace(&mut items, outer.pop().ok_or_else(|| refuse("a ] has no ["))?);
                    items.push(Item::Optional(inner));
                }
                '\'' => {
                    let mut literal = String::new();
                    loop {
                        match chars.next().ok_or_else(|| refuse("a quote is not closed"))? {
                            '\'' if chars.next_if_eq(&'\'').is_none() => break,
                            c => literal.push(c),
                        }
                    }
                    items.push(Item::Literal(if literal.is_empty() { "'".into() } else { literal }));
                }
                c if LETTERS.contains(c) => {
                    items.push(Item::Field(c, 1 + std::iter::from_fn(|| chars.next_if_eq(&c)).count()));
                }
                c if c.is_ascii_alphabetic() => {
                    return Err(refuse(&format!(
                        "the letter {c} is not supported; a year is yyyy, a day dd, text is 'quoted'"
                    )));
                }
                c => items.push(Item::Literal(c.into())),
            }
        }
        if !outer.is_empty() {
            return Err(refuse("a [ is not closed"));
        }
        Ok(Self(items))
    }

    pub fn is_epoch(&self) -> bool {
        matches!(self.0[..], [Item::Epoch(_)])
    }

    /// Whether the pattern reads `2024-03-04` as 3 April, so that ISO 8601 must not be tried beside it.
    pub fn contradicts_iso(&self) -> bool {
        self.date_order().starts_with("yd")
    }

    /// Whether one pattern has the day where the other has the month.
    pub fn contradicts(&self, other: &Self) -> bool {
        let swapped = |letter| match letter {
            'd' => 'M',
            'M' => 'd',
            year => year,
        };
        let own = self.date_order();
        own.contains(['d', 'M']) && own.chars().map(swapped).eq(other.date_order().chars())
    }

    /// The order of the year, the month and the day in the pattern, such as `dMy`. A month's name is `N`.
    fn date_order(&self) -> String {
        fn letters(items: &[Item]) -> String {
            let of = |item: &Item| match item {
                Item::Field('y' | 'u', _) => "y".into(),
                Item::Field('M' | 'L', count) => if *count > 2 { "N" } else { "M" }.into(),
                Item::Field('d', _) => "d".into(),
                Item::Optional(inner) => letters(inner),
                _ => String::new(),
            };
            items.iter().map(of).collect()
        }
        letters(&self.0)
    }

    /// `own` is the zone of the side, which tells what an abbreviation means.
    pub fn parse(&self, text: &str, own: Option<Zone>) -> Option<Moment> {
        if let [Item::Epoch(unit)] = self.0[..] {
            let nanos = Decimal::parse(text)?.times(&Decimal::new(unit, 0)).in_units(0)?;
            return (nanos.unsigned_abs() / NANOS_PER_SECOND as u128 <= 1 << 40).then_some(Moment::Instant(nanos));
        }
        let (mut scanner, mut fields) = (Scanner(text), ParsedTime::default());
        read_items(&self.0, &mut scanner, &mut fields).filter(|()| scanner.0.is_empty())?;
        let year = fields.year.unwrap_or(1970) as i32;
        let days = match fields.day_of_year {
            Some(day) => chrono::NaiveDate::from_yo_opt(year, day)?.to_epoch_days(),
            None => days_from_civil(year, fields.month.unwrap_or(1), fields.day.unwrap_or(1))?,
        };
        let hour = match fields.hour {
            Some(hour) if fields.twelve_hour => twenty_four_hour(hour, fields.afternoon.unwrap_or(false))?,
            Some(hour) if fields.afternoon.is_some_and(|afternoon| afternoon != (hour >= 12)) => return None,
            hour => hour.unwrap_or(0),
        };
        let time = time_of_day(hour, fields.minute, fields.second, fields.nanos)?;
        let local = Moment::Date(days).nanos() + time;
        Some(match fields.zone {
            Some(name) => Zone::resolve_named(local, name, own)?,
            None if fields.hour.is_none() && time == 0 => Moment::Date(days),
            None => Moment::Local(local),
        })
    }
}

fn read_items<'a>(items: &[Item], scanner: &mut Scanner<'a>, fields: &mut ParsedTime<'a>) -> Option<()> {
    for (index, item) in items.iter().enumerate() {
        match item {
            Item::Epoch(_) => return None,
            Item::Literal(literal) => scanner.eat(literal).then_some(())?,
            Item::Field(letter, count) => {
                let is_adjoining = |other: Option<&Item>| matches!(other, Some(Item::Field(letter, 0..=2) | Item::Field(letter @ ('y' | 'u' | 'S' | 'D'), _)) if "yuMLdDHkKhmsS".contains(*letter));
                let fixed_width = is_adjoining(items.get(index + 1))
                    || is_adjoining(index.checked_sub(1).map(|before| &items[before]));
                read_field(*letter, *count, fixed_width, scanner, fields)?;
            }
            Item::Optional(inner) => {
                let before = (*scanner, *fields);
                if read_items(inner, scanner, fields).is_none() {
                    (*scanner, *fields) = before;
                }
            }
        }
    }
    Some(())
}

/// Reads one field. Unless `fixed_width`, a number may lack its leading zero, as spreadsheets write it.
fn read_field<'a>(
    letter: char,
    count: usize,
    fixed_width: bool,
    scanner: &mut Scanner<'a>,
    fields: &mut ParsedTime<'a>,
) -> Option<()> {
    let least = if fixed_width { count } else { 1 };
    match letter {
        'y' | 'u' if count == 2 => fields.year = Some(2000 + scanner.number(2, 2)?),
        'y' | 'u' => fields.year = Some(scanner.number(count.min(4), 4)?),
        'M' | 'L' if count > 2 => fields.month = Some(scanner.name(&MONTHS)?),
        'M' | 'L' => fields.month = Some(scanner.number(least, 2)?),
        'd' => fields.day = Some(scanner.number(least, 2)?),
        'D' => fields.day_of_year = Some(scanner.number(least, 3)?),
        'E' => drop(scanner.name(&WEEKDAYS)?),
        'a' => fields.afternoon = Some(scanner.meridiem()?),
        'H' | 'k' | 'K' | 'h' => {
            fields.twelve_hour = matches!(letter, 'K' | 'h');
            fields.hour = Some(match (letter, scanner.number(least, 2)?) {
                ('k', 24) => 0,
                ('K', 0) => 12,
                (_, hour) => hour,
            });
        }
        'm' => fields.minute = scanner.number(least, 2)?,
        's' => fields.second = scanner.number(least, 2)?,
        'S' => fields.nanos = scanner.fraction(count)?,
        _ => {
            let end = scanner.0.find(|c: char| !c.is_ascii_alphanumeric() && !"+-:/_".contains(c));
            let (zone, rest) = scanner.0.split_at(end.unwrap_or(scanner.0.len()));
            let is_abbreviation = zone.len() > 2 && zone.bytes().all(|byte| byte.is_ascii_uppercase());
            fields.zone = Some(Some(zone).filter(|_| is_abbreviation || Zone::parse(zone).is_some())?);
            scanner.0 = rest;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Value;

    fn read(pattern: &str, text: &str) -> Option<String> {
        Pattern::new(pattern).unwrap().parse(text, None).map(|moment| Value::Moment(moment).to_string())
    }

    #[test]
    fn patterns_mean_what_they_mean_in_spark() {
        for (pattern, text, expected) in [
            ("dd/MM/yyyy", "03/04/2024", "2024-04-03"),
            ("dd/MM/yyyy", "3/4/2024", "2024-04-03"),
            ("yyyyMMddHHmmss", "20240403010203", "2024-04-03T01:02:03"),
            ("d MMM yy h:mm a", "3 apr 99 12:05 AM", "2099-04-03T00:05:00"),
            ("yyyy-MM-dd'T'HH:mm:ss[.SSS][XXX]", "2024-04-03T01:02:03.5+01:00", "2024-04-03T00:02:03.500Z"),
            ("yyyy-MM-dd'T'HH:mm:ss[.SSS][XXX]", "2024-04-03T01:02:03", "2024-04-03T01:02:03"),
            ("EEE, yyyy-DDD 'o''clock'", "Wed, 2024-094 o'clock", "2024-04-03"),
        ] {
            assert_eq!(read(pattern, text).as_deref(), Some(expected), "{pattern}");
        }
        for (pattern, text) in
            [("dd/MM/yyyy", "04/13/2024"), ("dd/MM/yyyy", "03/04/24"), ("yyyyMMdd", "202443"), ("ss.S", "01.25")]
        {
            assert_eq!(read(pattern, text), None, "{pattern}");
        }
        assert!(["YYYY-MM-DD", "%Y-%m-%d", "yyyy[", "]", "'x"].iter().all(|pattern| Pattern::new(pattern).is_err()));
    }

    #[test]
    fn random_times_agree_with_chrono() {
        let mut random = fastrand::Rng::with_seed(4);
        let styles = [
            ("dd.MM.yyyy HH:mm:ss.SSSSSS", "%d.%m.%Y %H:%M:%S%.6f"),
            ("EEEE MMMM d yyyy hh:mm:ss.SSSSSSa", "%A %B %-d %Y %I:%M:%S%.6f%p"),
            ("yyyyDDDHHmmssSSSSSS", "%Y%j%H%M%S%6f"),
        ];
        for _ in 0..3000 {
            let micros = random.i64(-62_135_596_800_000_000..253_402_300_800_000_000);
            let (pattern, format) = styles[random.usize(..styles.len())];
            let text = chrono::DateTime::from_timestamp_micros(micros).unwrap().format(format).to_string();
            assert_eq!(
                Pattern::new(pattern).unwrap().parse(&text, None),
                Some(Moment::Local(i128::from(micros) * 1000)),
                "{text}"
            );
        }
    }
}
