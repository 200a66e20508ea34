//! Brings one side's values into the domain that it shares with the other side.

use std::borrow::Cow;
use std::sync::Arc;

use super::domain::FieldPair;
use super::spelling::{parse_moment, parse_time};
use super::{Domain, FloatWidth, Moment, NANOS_PER_SECOND, Number, Pattern, Value, Zone, json, parse_duration};

/// How one side spells its values.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conventions {
    pub zone: Option<Zone>,
    pub date_format: Option<Pattern>,
    pub timestamp_format: Option<Pattern>,
    pub decimal_separator: Option<char>,
    pub thousands_separator: Option<char>,
    /// Other spellings of NaN and the infinities.
    pub special_floats: Vec<(String, f64)>,
    /// Without one, text against bytes may be their hex or their own UTF-8.
    pub binary_format: Option<BinaryFormat>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryFormat {
    Hex,
    Base64,
    Raw,
}

impl Conventions {
    /// Reads a number. Digits with a leading zero are an identifier unless `padded` allows them.
    pub fn number(&self, text: &str, padded: bool) -> Option<Number> {
        if let Some(&(_, float)) = self.special_floats.iter().find(|(spelling, _)| spelling == text) {
            return Some(Number::Float(float, FloatWidth::Double));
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

    pub fn moment(&self, text: &str) -> Option<Moment> {
        if !self.has_patterns() {
            return parse_moment(text, true);
        }
        let mut patterns = [&self.timestamp_format, &self.date_format].into_iter().flatten();
        let by_pattern = patterns.clone().find_map(|pattern| pattern.parse(text));
        by_pattern.or_else(|| if patterns.any(Pattern::contradicts_iso) { None } else { parse_moment(text, false) })
    }

    pub fn has_patterns(&self) -> bool {
        self.date_format.is_some() || self.timestamp_format.is_some()
    }

    pub fn zone(&self) -> Zone {
        self.zone.unwrap_or(Zone::UTC)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct TextRules {
    pub trim: bool,
    pub ignore_case: bool,
    pub empty_is_null: bool,
}

/// Reads one side of one column.
#[derive(Clone, Debug)]
pub(crate) struct Interpreter {
    pub conventions: Arc<Conventions>,
    pub rules: TextRules,
    /// A quoted empty CSV field is NULL here, though one that is empty only after trimming is not.
    pub quoted_empty_is_null: bool,
    /// The user named the domain with `--type`, so values of other types are converted too.
    pub forced: bool,
    /// The zone whose midnights the dates of this column stand for.
    pub date_zone: Zone,
}

impl Interpreter {
    /// With no rules.
    pub fn plain(conventions: Arc<Conventions>) -> Self {
        Self {
            date_zone: conventions.zone(),
            conventions,
            rules: TextRules::default(),
            quoted_empty_is_null: false,
            forced: false,
        }
    }

    /// The value in `domain`. Text that does not parse stays text, and so equals no typed value.
    pub fn interpret<'a>(&self, value: Value<'a>, domain: &Domain) -> Value<'a> {
        match (value, domain) {
            (Value::Null, _) => Value::Null,
            (Value::Text(text), _) => self.text(text, domain),
            (value, Domain::Text) if self.forced => self.text(value.to_string().into(), domain),
            (Value::Moment(moment), _) => Value::Moment(self.moment(moment, domain)),
            (Value::Binary(bytes), Domain::Uuid) => {
                <[u8; 16]>::try_from(&*bytes).map_or(Value::Binary(bytes), Value::Uuid)
            }
            (Value::Binary(bytes), _) if self.forced && str::from_utf8(&bytes).is_ok() => {
                self.text(String::from_utf8_lossy(&bytes).into_owned().into(), domain)
            }
            (Value::Bool(flag), Domain::Number) if self.forced => Value::Number(Number::integer(flag.into())),
            (Value::Number(number), Domain::Bool | Domain::Date) if self.forced => {
                let whole = number.spelled().and_then(|decimal| decimal.in_units(0));
                let parsed = whole.and_then(|whole| self.parse(&whole.to_string(), domain));
                parsed.unwrap_or(Value::Number(number))
            }
            (Value::List(items), _) => {
                let domain = if let Domain::List(item) = domain { item } else { &Domain::Any };
                Value::List(items.into_iter().map(|item| self.interpret(item, domain)).collect())
            }
            (Value::Struct(fields), Domain::Map(key, value)) => {
                self.map(fields.into_iter().map(|(name, value)| (Value::Text(name), value)), key, value)
            }
            (Value::Struct(fields), Domain::Struct { fields: pairs, absent_is_null }) => {
                self.fields(fields, pairs, *absent_is_null)
            }
            (Value::Struct(fields), _) => self.fields(fields, &[], true),
            (Value::Map(entries), Domain::Map(key, value)) => self.map(entries.into_iter(), key, value),
            (Value::Map(entries), _) => self.map(entries.into_iter(), &Domain::Any, &Domain::Any),
            (value, _) => value,
        }
    }

    fn text<'a>(&self, mut text: Cow<'a, str>, domain: &Domain) -> Value<'a> {
        if text.is_empty() && self.quoted_empty_is_null {
            return Value::Null;
        }
        if self.rules.trim {
            text = match text {
                Cow::Borrowed(text) => text.trim().into(),
                Cow::Owned(text) => text.trim().to_string().into(),
            };
        }
        if text.is_empty() && self.rules.empty_is_null {
            return Value::Null;
        }
        self.parse(&text, domain)
            .unwrap_or_else(|| Value::Text(if self.rules.ignore_case { fold_case(text) } else { text }))
    }

    /// Reads text as a value of `domain`, losing nothing.
    pub fn parse(&self, text: &str, domain: &Domain) -> Option<Value<'static>> {
        let bare = || text.trim_matches([' ', '\t']);
        Some(match domain {
            Domain::Any | Domain::Text => return None,
            Domain::Binary => Value::Binary(text.as_bytes().to_vec().into()),
            Domain::Uuid => Value::Uuid(parse_uuid(bare())?),
            Domain::Bool => Value::Bool(parse_bool(bare())?),
            Domain::Number => Value::Number(self.conventions.number(bare(), self.forced)?),
            Domain::Date | Domain::Timestamp => Value::Moment(self.moment(self.conventions.moment(bare())?, domain)),
            Domain::Time => Value::Time(parse_time(bare())?),
            Domain::Duration => Value::Duration(parse_duration(bare())?),
            Domain::List(_) | Domain::Struct { .. } | Domain::Map(..) => {
                let nested = json::parse(text).filter(|value| matches!(value, Value::List(_) | Value::Struct(_)))?;
                // Inside JSON, an empty string is plainly a string.
                Self { quoted_empty_is_null: false, ..self.clone() }.interpret(nested, domain).into_owned()
            }
        })
    }

    /// Against dates everything becomes a wall-clock time; otherwise everything becomes an instant.
    fn moment(&self, moment: Moment, domain: &Domain) -> Moment {
        match (moment, domain) {
            (Moment::Date(_) | Moment::Local(_), Domain::Date) => Moment::Local(moment.nanos()),
            (Moment::Date(_) | Moment::Local(_), _) => self.conventions.zone().resolve(moment.nanos()),
            (Moment::Instant(nanos), Domain::Date) => {
                Moment::Local(nanos + i128::from(self.date_zone.offset_at(nanos)) * NANOS_PER_SECOND)
            }
            _ => moment,
        }
    }

    fn fields<'a>(
        &self,
        fields: Vec<(Cow<'a, str>, Value<'a>)>,
        pairs: &[FieldPair],
        absent_is_null: bool,
    ) -> Value<'a> {
        let mut read = Vec::with_capacity(fields.len());
        for (name, value) in fields {
            let pair = pairs.iter().find(|pair| pair.names.iter().any(|known| *known == name));
            let value = self.interpret(value, pair.map_or(&Domain::Any, |pair| &pair.domain));
            let renamed = pair.map(|pair| &pair.names[0]).filter(|&source_name| *source_name != name);
            if !(absent_is_null && value.is_null()) {
                read.push((renamed.map_or(name, |source_name| source_name.clone().into()), value));
            }
        }
        read.sort_by(|a, b| a.0.cmp(&b.0));
        Value::Struct(read)
    }

    fn map<'a>(
        &self,
        entries: impl Iterator<Item = (Value<'a>, Value<'a>)>,
        keys: &Domain,
        values: &Domain,
    ) -> Value<'a> {
        let mut read: Vec<_> =
            entries.map(|(key, value)| (self.interpret(key, keys), self.interpret(value, values))).collect();
        read.sort_by_cached_key(|(key, value)| {
            let mut bytes = Vec::new();
            key.write_ordered(&mut bytes);
            value.write_ordered(&mut bytes);
            bytes
        });
        Value::Map(read)
    }
}

pub(crate) fn fold_case(text: Cow<'_, str>) -> Cow<'_, str> {
    if !text.is_ascii() {
        unicase::UniCase::unicode(text).to_folded_case().into()
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text
    }
}

/// A name without its letter case and surrounding spaces.
pub(crate) fn loose_name(name: &str) -> Cow<'_, str> {
    fold_case(name.trim().into())
}

fn parse_bool(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_one_of(["true", "t", "yes", "1"]) {
        Some(true)
    } else {
        is_one_of(["false", "f", "no", "0"]).then_some(false)
    }
}

fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    let dashed = text.len() == 36 && [8, 13, 18, 23].iter().all(|&index| text.as_bytes()[index] == b'-');
    let digits = if dashed { Cow::Owned(text.replace('-', "")) } else { Cow::Borrowed(text) };
    let well_formed = digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    u128::from_str_radix(&digits, 16).ok().filter(|_| well_formed).map(u128::to_be_bytes)
}
