//! How one side spells its values, as its reading options say.

use std::borrow::Cow;

use super::spelling::parse_moment;
use super::{BinaryFormat, FloatWidth, Moment, Number, Pattern, Zone};

/// The reading options that decide how text becomes a value: the time zone, patterns and separators.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conventions {
    pub zone: Option<Zone>,
    pub date_format: Option<Pattern>,
    pub timestamp_format: Option<Pattern>,
    pub decimal_separator: Option<char>,
    pub thousands_separator: Option<char>,
    /// Other spellings of NaN and the infinities.
    pub special_floats: Vec<(String, f64)>,
    /// If this is `None`, text that is compared with bytes may be their hex or their own UTF-8.
    pub binary_format: Option<BinaryFormat>,
}

impl Conventions {
    /// Reads a number. Digits with a leading zero are an identifier unless `padded` allows them.
    pub fn number(&self, text: &str, padded: bool) -> Option<Number> {
        if let Some(&(_, float)) = self.special_floats.iter().find(|(spelling, _)| spelling == text) {
            return Some(Number::Float(float, FloatWidth::Double));
        }
        // SAP and COBOL put the minus last.
        let starts_number = |c: char| c.is_ascii_digit() || c == self.decimal_separator.unwrap_or('.');
        if let Some(digits) = text.strip_suffix('-').filter(|digits| digits.starts_with(starts_number)) {
            return self.number(&format!("-{digits}"), padded);
        }
        let text = match (self.decimal_separator, self.thousands_separator) {
            (None, None) => Cow::Borrowed(text),
            _ => Cow::Owned(self.respell(text)?),
        };
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
        let identifier = matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]);
        if identifier && !padded { None } else { Number::parse(&text) }
    }

    fn respell(&self, text: &str) -> Option<String> {
        let split = text.split_once(self.decimal_separator.unwrap_or('.'));
        let (whole, fraction) = split.map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
        let groups: Vec<&str> = whole.split(|c| Some(c) == self.thousands_separator).collect();
        let grouped_well = groups.len() == 1
            || ((1..=3).contains(&groups[0].trim_start_matches(['-', '+']).len())
                && groups[1..].iter().all(|group| group.len() == 3));
        let whole = groups.concat();
        (grouped_well && !whole.contains('.'))
            .then(|| fraction.map_or(whole.clone(), |digits| format!("{whole}.{digits}")))
    }

    /// Reads text that stands for a timestamp.
    pub fn moment(&self, text: &str) -> Option<Moment> {
        self.read_time(text, &self.timestamp_format, &self.date_format)
    }

    /// Reads text that stands for a date.
    pub fn date(&self, text: &str) -> Option<Moment> {
        self.read_time(text, &self.date_format, &self.timestamp_format)
    }

    /// Tries the `own` pattern, then the `other` unless it would swap the day and the month, and then ISO 8601.
    fn read_time(&self, text: &str, own: &Option<Pattern>, other: &Option<Pattern>) -> Option<Moment> {
        let read = || {
            if !self.has_patterns() {
                return parse_moment(text, true, self.zone);
            }
            let agrees = |other: &&Pattern| own.as_ref().is_none_or(|own| !own.contradicts(other));
            let by_pattern = own.as_ref().and_then(|own| own.parse(text, self.zone));
            let by_pattern = by_pattern.or_else(|| other.as_ref().filter(agrees)?.parse(text, self.zone));
            let allows_iso = || !own.as_ref().or(other.as_ref()).is_some_and(Pattern::contradicts_iso);
            by_pattern.or_else(|| parse_moment(text, false, self.zone).filter(|_| allows_iso()))
        };
        let infinities = [("infinity", 1), ("+infinity", 1), ("-infinity", -1)];
        let infinite = || infinities.into_iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        read().or_else(|| infinite().map(|(_, sign)| Moment::Infinite(sign)))
    }

    pub fn has_plain_numbers(&self) -> bool {
        self.decimal_separator.is_none() && self.thousands_separator.is_none() && self.special_floats.is_empty()
    }

    /// Whether its times are written as numbers.
    pub fn counts_from_1970(&self) -> bool {
        [&self.timestamp_format, &self.date_format].into_iter().flatten().any(Pattern::is_epoch)
    }

    pub fn has_patterns(&self) -> bool {
        self.date_format.is_some() || self.timestamp_format.is_some()
    }

    pub fn zone(&self) -> Zone {
        self.zone.unwrap_or(Zone::UTC)
    }
}
