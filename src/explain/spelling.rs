//! Ways to write one value differently.

use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

use crate::cell::Cell;
use crate::plan::{Pair, SIDE_NAMES, SIDES};
use crate::value::{BinaryFormat, CellMatch, Conventions, Domain, Equality, Interpreter, Pattern, Type, Value};

/// How PostgreSQL's and MySQL's text exports write NULL.
pub(super) const NULL_MARKER: &str = r"\N";

pub(super) static PLAIN: LazyLock<Interpreter> = LazyLock::new(|| Interpreter::plain(Default::default()));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Spelling {
    Number,
    Time,
    Boolean,
    Interval,
    Json,
    Uuid,
    /// Bytes, in hex with a prefix on at least one side.
    Hex,
    /// Bytes, in base64 on this side.
    Base64 {
        side: u8,
    },
    /// A list, as a PostgreSQL array on at least one side.
    Array,
    /// Lists with the same items.
    Order,
    /// One side would read alike under an entry of [`LOCALES`].
    Local {
        side: u8,
        locale: u8,
    },
}

/// Reading options under which common local spellings parse.
pub(super) const LOCALES: [&[(&str, &str)]; 14] = [
    &[("thousandsSeparator", ",")],
    &[("decimalSeparator", ",")],
    &[("decimalSeparator", ","), ("thousandsSeparator", ".")],
    &[("decimalSeparator", ","), ("thousandsSeparator", " ")],
    &[("dateFormat", "M/d/yyyy")],
    &[("dateFormat", "d/M/yyyy")],
    &[("dateFormat", "d.M.yyyy")],
    &[("timestampFormat", "M/d/yyyy H:mm[:ss]")],
    &[("timestampFormat", "d/M/yyyy H:mm[:ss]")],
    &[("timestampFormat", "d.M.yyyy H:mm[:ss]")],
    &[("timestampFormat", "epoch_s")],
    &[("timestampFormat", "epoch_ms")],
    &[("timestampFormat", "epoch_us")],
    &[("timestampFormat", "epoch_ns")],
];

static LOCAL_CONVENTIONS: LazyLock<Vec<Conventions>> = LazyLock::new(|| {
    let conventions = |options: &&[(&str, &str)]| {
        let mut conventions = Conventions::default();
        options.iter().for_each(|(name, value)| set_option(&mut conventions, name, value));
        conventions
    };
    LOCALES.iter().map(conventions).collect()
});

pub(super) fn set_option(conventions: &mut Conventions, name: &str, value: &str) {
    match name {
        "thousandsSeparator" => conventions.thousands_separator = value.chars().next(),
        "decimalSeparator" => conventions.decimal_separator = value.chars().next(),
        "dateFormat" => conventions.date_format = Pattern::new(value).ok(),
        "timestampFormat" => conventions.timestamp_format = Pattern::new(value).ok(),
        "binaryFormat" if value == "raw" => conventions.binary_format = Some(BinaryFormat::Raw),
        "binaryFormat" => conventions.binary_format = Some(BinaryFormat::Base64),
        _ => conventions.zone = crate::value::Zone::parse(value),
    }
}

/// Finds how one number, time or boolean is written in two ways. `values` are as the rules read them; in `spelled`,
/// text has become the number or the time that it spells.
pub(super) fn respelling(pair: &Pair, values: &[Value; 2], spelled: [&Value; 2]) -> Option<Spelling> {
    let has_text = values.iter().any(|value| value.as_text().is_some());
    match spelled {
        [Value::Number(a), Value::Number(b)] if has_text && a.equals(b) => return Some(Spelling::Number),
        [Value::Moment(a), Value::Moment(b)] if has_text && a == b => return Some(Spelling::Time),
        [Value::Time(a), Value::Time(b)] if has_text && a == b => return Some(Spelling::Time),
        _ => {}
    }
    let truth = |side: usize| match &values[side] {
        Value::Bool(flag) => Some(*flag),
        Value::Text(text) if text.len() <= 8 => {
            match pair.equality.interpreters[side].parse_freely(text, &Domain::Bool) {
                Some(Value::Bool(flag)) => Some(flag),
                _ => None,
            }
        }
        Value::Number(number) => {
            number.spelled()?.in_units(0).filter(|whole| (0..2).contains(whole)).map(|whole| whole == 1)
        }
        _ => None,
    };
    if truth(0).is_some_and(|flag| Some(flag) == truth(1)) {
        return Some(Spelling::Boolean);
    }
    SIDES.into_iter().find_map(|side| {
        let count = match (spelled[side], spelled[1 - side]) {
(Value::Number(number), Value::Moment(_)) => number.spelled().filter(|count| !count.is_zero()).map(|count| count.to_string()),
_ => None,
};
let text = spelled[side].as_text().or(count.as_deref()).filter(|text| text.len() < 64)?;
        let reads_alike = |conventions: &Conventions| match spelled[1 - side] {
            Value::Number(number) => conventions.number(text.trim(), false).is_some_and(|own| own.equals(number)),
            Value::Moment(moment) if conventions.has_patterns() => {
                let own = &pair.equality.interpreters[side];
                let conventions = Conventions { zone: own.conventions.zone, ..conventions.clone() }.into();
                let domain = if pair.equality.domain == Domain::Date { Domain::Date } else { Domain::Timestamp };
                matches!(Interpreter { conventions, ..own.clone() }.parse(text, &domain), Some(Value::Moment(own)) if own == *moment)
            }
            _ => false,
        };
        let locale = LOCAL_CONVENTIONS.iter().position(reads_alike)? as u8;
        Some(Spelling::Local { side: side as u8, locale })
    })
}

/// The digits of `\xdead` or `0xdead`.
pub(super) fn hex_digits(text: &str) -> Option<&str> {
    let is_prefixed =
        matches!(text.as_bytes(), [b'\\' | b'0', b'x' | b'X', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit));
    is_prefixed.then(|| &text[2..])
}

fn from_hex(text: &str) -> Option<Value<'static>> {
    static HEX: LazyLock<Interpreter> = LazyLock::new(|| PLAIN.with_binary_format(BinaryFormat::Hex));
    HEX.parse(text, &Domain::Binary)
}

pub(super) fn from_base64(text: &str) -> Option<Value<'static>> {
    static BASE64: LazyLock<Interpreter> = LazyLock::new(|| PLAIN.with_binary_format(BinaryFormat::Base64));
    BASE64.parse(text, &Domain::Binary)
}

/// Other ways to write bytes, UUIDs, intervals, documents and lists. `values` are the `cells` as the rules read them.
pub(super) fn reencoding(pair: &Pair, cells: [Cell; 2], values: &[Value; 2]) -> Option<Spelling> {
    let stored = |side: usize| pair.value(side, cells[side]);
    let are_equal = |domain: Domain, in_any_order: bool| {
        let mut trial = Equality { domain, tolerance: Default::default(), ..pair.equality.clone() };
        trial.interpreters.iter_mut().for_each(|side| side.rules.ignore_order |= in_any_order);
        trial.match_cells(stored(0), stored(1)) == CellMatch::Equal
    };
    match values {
        [Value::Text(a), Value::Text(b)] if [a, b].iter().all(|text| text.trim_start().starts_with(['[', '{'])) => {
            let list = || Domain::List(Domain::Any.into());
            let are_json_lists = [a, b].iter().all(|text| text.trim_start().starts_with('['));
            if are_equal(Domain::Json, false) {
                return Some(Spelling::Json);
            } else if are_json_lists && are_equal(Domain::Json, true) {
                return Some(Spelling::Order);
            } else if !are_json_lists && are_equal(list(), false) {
                return Some(Spelling::Array);
            }
        }
        [Value::List(a), Value::List(b)] => {
            return (a.len() == b.len() && are_equal(pair.equality.domain.clone(), true)).then_some(Spelling::Order);
        }
        [Value::Document(a), Value::Document(b)] => {
            let are_lists = matches!((&**a, &**b), (Value::List(a), Value::List(b)) if a.len() == b.len());
            return (are_lists && are_equal(Domain::Json, true)).then_some(Spelling::Order);
        }
        _ => {}
    }
    let may_be_bytes = |value: &Value| matches!(value, Value::Text(_) | Value::Binary(_) | Value::Uuid(_));
    let stored = values.iter().all(may_be_bytes).then(|| SIDES.map(stored))?;
    if let [Value::Text(a), Value::Text(b)] = &stored
        && [a, b].iter().all(|text| text.len() < 100 && text.contains(|c: char| c.is_ascii_digit()))
        && let Some(Value::Interval(interval)) = PLAIN.parse(a, &Domain::Interval)
        && matches!(PLAIN.parse(b, &Domain::Interval), Some(Value::Interval(other)) if other == interval)
    {
        return Some(Spelling::Interval);
    }
    respelled_bytes(pair, &stored)
}

fn respelled_bytes(pair: &Pair, stored: &[Value; 2]) -> Option<Spelling> {
    let bytes = |value: Value| match value {
        Value::Binary(bytes) => Some(bytes.into_owned()),
        Value::Uuid(bytes) => Some(bytes.to_vec()),
        _ => None,
    };
    let read = |side: usize, parse: &dyn Fn(&str) -> Option<Value<'static>>| match &stored[side] {
        Value::Text(text) => bytes(parse(text)?),
        typed => bytes(typed.clone()),
    };
    let are_equal =
        |parse: &dyn Fn(&str) -> Option<Value<'static>>| read(0, parse).is_some_and(|a| Some(a) == read(1, parse));
    let uuid = |text: &str| PLAIN.parse(text, &Domain::Uuid);
    let is_prefixed = |side: usize| stored[side].as_text().and_then(hex_digits).is_some();
    let is_bytes = |side: usize| stored[side].as_text().is_none() || is_prefixed(side);
    if SIDES.into_iter().any(is_prefixed) && are_equal(&from_hex) {
        return Some(Spelling::Hex);
    }
    if stored.iter().any(|value| value.as_text().is_some()) && are_equal(&uuid) {
        return Some(Spelling::Uuid);
    }
    let is_base64 = |&side: &usize| {
        let is_unsaid = pair.equality.interpreters[side].conventions.binary_format != Some(BinaryFormat::Base64);
        let text = stored[side].as_text().filter(|text| is_unsaid && !text.is_empty());
        text.filter(|_| is_bytes(1 - side))
            .and_then(from_base64)
            .and_then(bytes)
            .is_some_and(|own| Some(own) == read(1 - side, &from_hex))
    };
    SIDES.into_iter().find(is_base64).map(|side| Spelling::Base64 { side: side as u8 })
}

/// The side whose text is a database's NULL marker, or is the other's text with a database's escapes.
pub(super) fn exported_side(pair: &Pair, cells: [Cell; 2]) -> Option<u8> {
    let is_exported = |&side: &usize| {
        let (own, other) = (cells[side].bytes(), cells[1 - side].bytes());
        let is_escaped =
            || own.contains(&b'\\') && pair.kinds[1 - side].is_text() && unescaped(own).eq(other.iter().copied());
        pair.kinds[side] == Type::Untyped && (own == NULL_MARKER.as_bytes() || is_escaped())
    };
    SIDES.into_iter().find(is_exported).map(|side| side as u8)
}

fn unescaped(text: &[u8]) -> impl Iterator<Item = u8> {
    let mut bytes = text.iter().copied();
    std::iter::from_fn(move || match bytes.next()? {
        b'\\' => bytes.next().map(|byte| {
            b"nrtbfv0Z".iter().position(|&name| name == byte).map_or(byte, |index| b"\n\r\t\x08\x0c\x0b\0\x1a"[index])
        }),
        byte => Some(byte),
    })
}

/// `-007.5` as `-7.5`. `None` unless the text is digits that are padded with zeros.
pub(super) fn without_leading_zeros(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let is_padded = matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]);
    (is_padded && unsigned.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')).then(|| {
        let bare = unsigned.trim_start_matches('0');
        let zero = if bare.is_empty() || bare.starts_with('.') { "0" } else { "" };
        format!("{}{zero}{bare}", &text[..text.len() - unsigned.len()])
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Garbling {
    UnicodeForm,
    /// This side's UTF-8 was read as Latin-1 or Windows-1252.
    Misread(u8),
    /// This side has `?` or U+FFFD for characters outside ASCII.
    Replaced(u8),
    /// This side has more carriage returns in its line ends.
    LineEnds(u8),
}

impl std::fmt::Display for Garbling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (what, side) = match *self {
            Self::UnicodeForm => return f.write_str("another Unicode form"),
            Self::Misread(side) => ("UTF-8 read as Latin-1", side),
            Self::Replaced(side) => ("characters replaced", side),
            Self::LineEnds(side) => ("line ends, CRLF", side),
        };
        write!(f, "{what} in the {}", SIDE_NAMES[usize::from(side)])
    }
}

pub(super) fn garbling(a: &str, b: &str) -> Option<Garbling> {
    if (a.contains('\r') || b.contains('\r')) && a.replace("\r\n", "\n") == b.replace("\r\n", "\n") {
        return Some(Garbling::LineEnds(u8::from(b.len() > a.len())));
    }
    if a.is_ascii() && b.is_ascii() {
        return None;
    }
    if a.nfkc().eq(b.nfkc()) {
        return Some(Garbling::UnicodeForm);
    }
    [(0, a, b), (1, b, a)].into_iter().find_map(|(side, garbled, good)| {
        let latin1 = || garbled.chars().map(u32::from).eq(good.bytes().map(u32::from));
        let windows = || encoding_rs::WINDOWS_1252.decode_without_bom_handling(good.as_bytes()).0 == garbled;
        let is_mark = |c: char| matches!(c, '?' | char::REPLACEMENT_CHARACTER);
        if !garbled.is_ascii() && (latin1() || windows()) {
            return Some(Garbling::Misread(side));
        }
        let kept = garbled.split(is_mark).filter(|part| !part.is_empty());
        let expected = good.split(|c: char| !c.is_ascii() || c == '?').filter(|part| !part.is_empty());
        let marks = |text: &str| text.matches(is_mark).count();
        (marks(garbled) > marks(good) && kept.eq(expected)).then_some(Garbling::Replaced(side))
    })
}
