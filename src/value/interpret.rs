//! Brings one side's values into the domain that it shares with the other side.

use std::borrow::Cow;
use std::sync::Arc;

use super::binary::parse_uuid;
use super::spelling::parse_time_of_day;
use super::{
    BinaryFormat, Conventions, Decimal, Domain, FloatWidth, Interval, Lookalikes, Moment, NANOS_PER_SECOND, Number,
    Spellings, Value, Zone, array, canonical, duckdb, fold_case, json, parse_duration,
};

/// The rules that normalise a column's values before they are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub(crate) struct TextRules {
    pub trim: bool,
    pub ignore_case: bool,
    pub empty_is_null: bool,
    pub ignore_order: bool,
}

impl TextRules {
    /// The flag of each rule, and what it forgives.
    pub const FLAGS: [(&str, &str); 4] = [
        ("--trim", "white space"),
        ("--ignore-case", "letter case"),
        ("--empty-is-null", "empty against NULL"),
        ("--ignore-order", "order in lists"),
    ];

    pub fn each_mut(&mut self) -> [&mut bool; 4] {
        [&mut self.trim, &mut self.ignore_case, &mut self.empty_is_null, &mut self.ignore_order]
    }

    pub fn each(mut self) -> [bool; 4] {
        self.each_mut().map(|is_on| *is_on)
    }
}

/// Reads the values of one side of a column into the domain of its pair, under that side's options and rules.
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
    /// This side's numbers were written as text, so they may be the other side's floats as a program printed them.
    pub prints_floats: bool,
    /// This side's numbers were written as text, so a float's shortest spelling stands for that float.
    pub is_written: bool,
    /// It has no bearing under `--type`.
    pub spellings: Spellings,
    /// This side's text comes from JSON strings. Each is a JSON value already, and is not parsed again.
    pub has_json_strings: bool,
    /// This side's column is text, so bytes in it are a cell that is not UTF-8.
    pub is_text: bool,
    /// The setting for whole cells, and the one for text inside lists and objects.
    pub lookalikes: [Lookalikes; 2],
    /// Its numbers may be spelled as PostgreSQL's `money`.
    pub reads_money: bool,
    /// One side has times among cells of other kinds, and holds them as text. So text that spells a time is that time.
    pub reads_times: bool,
}

impl Interpreter {
    /// An interpreter that applies no rules.
    pub fn plain(conventions: Arc<Conventions>) -> Self {
        Self {
            date_zone: conventions.zone(),
            conventions,
            rules: TextRules::default(),
            quoted_empty_is_null: false,
            forced: false,
            prints_floats: false,
            is_written: true,
            spellings: Spellings::Any,
            has_json_strings: false,
            is_text: false,
            lookalikes: Default::default(),
            reads_money: false,
            reads_times: false,
        }
    }

    /// Like `parse`, but in any spelling. This tells what a text looks like, and never whether cells are equal.
    pub fn parse_freely(&self, text: &str, domain: &Domain) -> Option<Value<'static>> {
        match self.spellings {
            Spellings::Any => self.parse(text, domain),
            _ => Self { spellings: Spellings::Any, ..self.clone() }.parse(text, domain),
        }
    }

    /// A copy that reads text as bytes in this format.
    pub fn with_binary_format(&self, format: BinaryFormat) -> Self {
        let conventions = Conventions { binary_format: Some(format), ..Conventions::clone(&self.conventions) };
        Self { conventions: conventions.into(), ..self.clone() }
    }

    /// The value in `domain`. Text that does not parse stays text, and so equals no typed value.
    pub fn interpret<'a>(&self, value: Value<'a>, domain: &Domain) -> Value<'a> {
        match (value, domain) {
            (Value::Null, _) => Value::Null,
            (Value::Annotated(_, value), _) if self.forced => self.interpret(*value, domain),
            (Value::Annotated(annotation, value), _) => {
                Value::Annotated(annotation, self.interpret(*value, domain).into())
            }
            (text @ Value::Text(_), Domain::Json) if self.has_json_strings => {
                Value::Document(self.document(text).into())
            }
            (Value::Text(text), _) => self.text(text, domain),
            // As hex, they would equal the cell beside them that spells it.
            (raw @ Value::Binary(_), Domain::Text) if self.is_text => raw,
            (value, Domain::Text) if self.forced || !matches!(value, Value::Binary(_) | Value::Document(_)) => {
                self.text(value.to_string().into(), domain)
            }
            (Value::Binary(bytes), Domain::Uuid) if bytes.len() == 16 => Value::Uuid(bytes.as_chunks().0[0]),
            (bytes @ Value::Binary(_), Domain::Binary) => bytes,
            (Value::Uuid(bytes), Domain::Binary) => Value::Binary(bytes.to_vec().into()),
            (Value::Binary(bytes), _) if self.forced && str::from_utf8(&bytes).is_ok() => {
                self.text(String::from_utf8_lossy(&bytes).into_owned().into(), domain)
            }
            (value @ (Value::Binary(_) | Value::Document(_)), _) => value,
            (value, Domain::Json) => Value::Document(self.document(value).into()),
            (Value::Moment(moment), _) => Value::Moment(self.moment(moment, domain)),
            (Value::Interval(interval), Domain::Duration) => {
                interval.duration().map_or(Value::Interval(interval), Value::Duration)
            }
            (Value::Bool(flag), Domain::Number | Domain::Float(_)) if self.forced => {
                Value::Number(Number::integer(flag.into()))
            }
            (Value::Number(number), Domain::Bool | Domain::Date)
                if self.forced && (*domain == Domain::Bool || !self.conventions.counts_from_1970()) =>
            {
                let whole = number.spelled().and_then(|decimal| decimal.in_units(0));
                let parsed = whole.and_then(|whole| self.parse(&whole.to_string(), domain));
                parsed.unwrap_or(Value::Number(number))
            }
            (Value::Number(number), Domain::Date | Domain::Timestamp) if self.conventions.counts_from_1970() => {
                let parsed = number.spelled().and_then(|count| self.parse(&count.to_string(), domain));
                parsed.unwrap_or(Value::Number(number))
            }
            // A reader gave the number a type, so nothing tells how many trailing zeros it was written with.
            (Value::Number(number), &Domain::Float(width)) => {
                Value::Number(self.printed(number, width, Decimal::without_trailing_zeros))
            }
            (Value::List(items), _) => {
                let domain = domain.of_items();
                self.list(items.into_iter().map(|item| self.interpret(item, domain)).collect(), domain)
            }
            (Value::Struct(fields), Domain::Map(..)) => {
                self.map(fields.into_iter().map(|(name, value)| (Value::Text(name), value)), domain)
            }
            (Value::Struct(fields), _) => self.fields(fields, domain),
            (Value::Map(entries), _) => self.map(entries.into_iter(), domain),
            (value, _) => value,
        }
    }

    fn text<'a>(&self, mut text: Cow<'a, str>, domain: &Domain) -> Value<'a> {
        if text.is_empty() && self.quoted_empty_is_null {
            return Value::Null;
        }
        // Bytes have no spaces and no letter case, also where they come as text.
        if *domain == Domain::Binary || (*domain == Domain::Uuid && text.len() == 16) {
            return self.parse(&text, domain).unwrap_or(Value::Text(text));
        }
        text = self.trimmed(text);
        if text.is_empty() && self.rules.empty_is_null {
            return Value::Null;
        }
        self.parse(&text, domain).unwrap_or_else(|| Value::Text(self.folded(text)))
    }

    fn trimmed<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        match text {
            _ if !self.rules.trim => text,
            Cow::Borrowed(text) => text.trim().into(),
            Cow::Owned(text) => text.trim().to_string().into(),
        }
    }

    fn folded<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        if self.rules.ignore_case { fold_case(text) } else { text }
    }

    /// Reads text as a value of `domain`, losing nothing.
    pub fn parse(&self, text: &str, domain: &Domain) -> Option<Value<'static>> {
        // A byte order mark can be part of a text, but not of a number or a date.
        let bare = || text.strip_prefix('\u{feff}').unwrap_or(text).trim_matches([' ', '\t']);
        let binary_format = self.conventions.binary_format;
        let spellings = if self.forced { Spellings::Padded } else { self.spellings };
        let number = |is_float: bool| {
            let is_allowed = spellings.allow_number(text, is_float);
            let money = || self.reads_money.then(|| parse_money(text))?;
            is_allowed.then(|| self.conventions.number(bare(), spellings == Spellings::Padded).or_else(money))?
        };
        let of_duckdb = || (spellings != Spellings::None).then(|| duckdb::parse(text))?;
        // Where both can read a text, DuckDB's reading keeps strings as they are written.
        let nested = || match domain.has(&Domain::Text) && !text.contains('"') {
            true => of_duckdb().or_else(|| json::parse(text)),
            false => json::parse(text).or_else(of_duckdb),
        };
        Some(match domain {
            Domain::Any if self.reads_times && text.contains(['-', '/', ':']) => {
                return self.parse(text, &Domain::Timestamp).or_else(|| self.parse(text, &Domain::Time));
            }
            Domain::Any | Domain::Text => return None,
            // MySQL dumps a BIT as its byte.
            Domain::Bool
                if ["\0", "\x01"].contains(&text) && (self.forced || binary_format == Some(BinaryFormat::Raw)) =>
            {
                Value::Bool(text == "\x01")
            }
            Domain::List(_) | Domain::Struct { .. } | Domain::Map(..) if spellings == Spellings::None => return None,
            Domain::Binary => {
                let unsaid = || if self.forced { BinaryFormat::Hex } else { BinaryFormat::likeliest(text) };
                Value::Binary(binary_format.unwrap_or_else(unsaid).decode(text)?.into())
            }
            Domain::Uuid => Value::Uuid(parse_uuid(bare()).or_else(|| binary_format?.decode(text)?.try_into().ok())?),
            Domain::Bool => Value::Bool(parse_bool(bare()).filter(|_| spellings.allow_boolean(text))?),
            Domain::Number => Value::Number(number(false)?),
            &Domain::Float(width) => Value::Number(self.printed(number(true)?, width, Decimal::clone)),
            Domain::Date => Value::Moment(self.moment(self.conventions.date(bare())?, domain)),
            Domain::Timestamp => Value::Moment(self.moment(self.conventions.moment(bare())?, domain)),
            Domain::Time => Value::Time(parse_time_of_day(bare())?),
            Domain::Duration => {
                Value::Duration(parse_duration(bare()).or_else(|| Interval::parse(bare())?.duration())?)
            }
            Domain::Interval => Value::Interval(Interval::parse(bare())?),
            Domain::Json => Value::Document(self.document(json::parse(text)?).into_owned().into()),
            Domain::List(_) => {
                let list = nested().filter(|value| matches!(value, Value::List(_)));
                self.nested(list.or_else(|| array::parse(bare()))?, domain)
            }
            Domain::Struct { .. } | Domain::Map(..) => {
                self.nested(nested().filter(|value| matches!(value, Value::Struct(_)))?, domain)
            }
        })
    }

    /// Interprets a list or an object that was parsed from text. An empty string inside one is never NULL.
    fn nested(&self, value: Value, domain: &Domain) -> Value<'static> {
        Self { quoted_empty_is_null: false, ..self.clone() }.interpret(value, domain).into_owned()
    }

    /// Returns the float that a program would have printed as `number`, or else `number` itself.
    fn printed(&self, number: Number, width: FloatWidth, as_written: fn(&Decimal) -> Decimal) -> Number {
        if number.as_float(width).is_some() {
            return number;
        }
        if let Some(float) = number.named_float(width).filter(|_| self.is_written && matches!(number, Number::Exact(_)))
        {
            return Number::Float(float, width);
        }
        if !self.prints_floats {
            return number;
        }
        number.spelled().and_then(|decimal| Number::printed_as(&as_written(&decimal), width)).unwrap_or(number)
    }

    /// Against dates everything becomes a wall-clock time; otherwise everything becomes an instant.
    fn moment(&self, moment: Moment, domain: &Domain) -> Moment {
        // The last nanosecond timestamp is a real time to pandas and infinity to DuckDB, so it is shown as
        // the one and compared as the other.
        match (Moment::infinite(moment.nanos(), i64::MAX).unwrap_or(moment), domain) {
            (Moment::Date(_) | Moment::Local(_), Domain::Date) => Moment::Local(moment.nanos()),
            (Moment::Date(_) | Moment::Local(_), _) => self.conventions.zone().resolve(moment.nanos()),
            (Moment::Instant(nanos), Domain::Date) => {
                Moment::Local(nanos + i128::from(self.date_zone.offset_at(nanos)) * NANOS_PER_SECOND)
            }
            (moment, _) => moment,
        }
    }

    /// Brings a value into the form of a JSON document. Unlike in a struct, a null field differs from an absent one.
    fn document<'a>(&self, value: Value<'a>) -> Value<'a> {
        let object = |fields: &mut dyn Iterator<Item = (Cow<'a, str>, Value<'a>)>| {
            let mut fields: Vec<_> = fields.map(|(name, value)| (name, self.document(value))).collect();
            fields.sort_by(|a, b| a.0.cmp(&b.0));
            Value::Struct(fields)
        };
        match value {
            // A document has a float as it is spelled.
            Value::Number(number) if number.is_large_whole_float() => {
                Value::Number(number.spelled().map_or(number.clone(), |decimal| Number::Exact(decimal.into_owned())))
            }
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::Annotated(..) => value,
            Value::Text(text) => match self.folded(self.trimmed(text)) {
                text if text.is_empty() && self.rules.empty_is_null => Value::Null,
                text => Value::Text(text),
            },
            Value::List(items) => self.list(items.into_iter().map(|item| self.document(item)).collect(), &Domain::Json),
            Value::Struct(fields) => object(&mut fields.into_iter()),
            Value::Map(entries) => object(&mut entries.into_iter().map(|(key, value)| (key.to_string().into(), value))),
            other => self.document(Value::Text(other.to_string().into())),
        }
    }

    fn list<'a>(&self, mut items: Vec<Value<'a>>, domain: &Domain) -> Value<'a> {
        if self.rules.ignore_order {
            items.sort_by_cached_key(|item| self.sort_key(item, domain));
        }
        Value::List(items)
    }

    /// Sorts the lists of an interpreted value, at any depth.
    pub(super) fn sorted<'a>(&self, value: Value<'a>, domain: &Domain) -> Value<'a> {
        let of_field = |name: &str| domain.field(name).map_or(&Domain::Any, |pair| &pair.domain);
        match value {
            Value::List(items) => self
                .list(items.into_iter().map(|item| self.sorted(item, domain.of_items())).collect(), domain.of_items()),
            Value::Struct(fields) => Value::Struct(
                fields.into_iter().map(|(name, value)| (name.clone(), self.sorted(value, of_field(&name)))).collect(),
            ),
            Value::Map(entries) => Value::Map(
                entries.into_iter().map(|(key, value)| (key, self.sorted(value, domain.of_entries()[1]))).collect(),
            ),
            Value::Document(value) => Value::Document(self.sorted(*value, &Domain::Json).into()),
            other => other,
        }
    }

    fn fields<'a>(&self, fields: Vec<(Cow<'a, str>, Value<'a>)>, domain: &Domain) -> Value<'a> {
        let keeps_nulls = matches!(domain, Domain::Struct { absent_is_null: false, .. });
        let mut read = Vec::with_capacity(fields.len());
        for (name, value) in fields {
            let pair = domain.field(&name);
            let value = self.interpret(value, pair.map_or(&Domain::Any, |pair| &pair.domain));
            let renamed = pair.map(|pair| &pair.names[0]).filter(|&source_name| *source_name != name);
            if keeps_nulls || !value.is_null() {
                read.push((renamed.map_or(name, |source_name| source_name.clone().into()), value));
            }
        }
        read.sort_by(|a, b| a.0.cmp(&b.0));
        Value::Struct(read)
    }

    fn map<'a>(&self, entries: impl Iterator<Item = (Value<'a>, Value<'a>)>, domain: &Domain) -> Value<'a> {
        let [keys, values] = domain.of_entries();
        let mut read: Vec<_> =
            entries.map(|(key, value)| (self.interpret(key, keys), self.interpret(value, values))).collect();
        read.sort_by_cached_key(|(key, value)| (self.sort_key(key, keys), self.sort_key(value, values)));
        Value::Map(read)
    }

    /// The bytes by which a list's item or a map's entry is sorted. Equal values get the same bytes, however they are
    /// spelled.
    fn sort_key(&self, part: &Value, domain: &Domain) -> Vec<u8> {
        let mut bytes = Vec::new();
        canonical::of_part(part.clone(), domain, self.lookalikes[1]).write_ordered(&mut bytes);
        bytes
    }

    /// The one form that stands for an interpreted cell and for all that equal it. Keys pair by this form.
    pub fn canonical<'a>(&self, value: Value<'a>, domain: &Domain) -> Value<'a> {
        let [whole, inner] = self.lookalikes;
        match (value, domain) {
            (Value::Text(text), Domain::Any) if whole == Lookalikes::All => {
                let object = Domain::Struct { fields: Vec::new(), absent_is_null: true };
                let parse = |domain: Domain| self.parse(&text, &domain);
                let nested = || parse(object).or_else(|| parse(Domain::List(Domain::Any.into())));
                let spelled = parse(Domain::Number).or_else(|| parse(Domain::Bool)).or_else(nested);
                spelled.map_or(Value::Text(text), |value| canonical::of_part(value, domain, inner))
            }
            (text @ Value::Text(_), _) => canonical::of_part(text, domain, whole),
            (value, _) => canonical::of_part(value, domain, inner),
        }
    }
}

/// Whether a text would be read as something else against JSON of mixed kinds.
pub(crate) fn spells_a_value(text: &str) -> bool {
    let text = text.trim();
    text.starts_with(['[', '{']) || parse_bool(text).is_some() || Conventions::default().number(text, false).is_some()
}

/// Reads `$1,234.50` and `-$0.25`.
fn parse_money(text: &str) -> Option<Number> {
    let (sign, rest) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let digits = rest
        .strip_prefix('$')
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit() || b",.".contains(&byte)))?;
    Conventions { thousands_separator: Some(','), ..Conventions::default() }.number(&format!("{sign}{digits}"), false)
}

fn parse_bool(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_one_of(["true", "t", "yes", "y", "on", "1"]) {
        Some(true)
    } else {
        is_one_of(["false", "f", "no", "n", "off", "0"]).then_some(false)
    }
}
