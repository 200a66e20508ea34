//! Ways to write one value differently.

use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

use crate::plan::{Pair, SIDES};
use crate::value::{Conventions, Domain, Interpreter, Pattern, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Spelling {
    Number,
    Time,
    Boolean,
    /// One side would read alike under an entry of [`LOCALES`].
    Local {
        side: u8,
        locale: u8,
    },
}

/// Reading options under which common local spellings parse.
pub(super) const LOCALES: [&[(&str, &str)]; 10] = [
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
        _ => conventions.zone = crate::value::Zone::parse_setting(value),
    }
}

/// `values` are as the rules read them; in `spelled`, text has become the number or the time that it spells.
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
        Value::Text(text) if text.len() <= 8 => match pair.equality.interpreters[side].parse(text, &Domain::Bool) {
            Some(Value::Bool(flag)) => Some(flag),
            _ => None,
        },
        Value::Number(number) => {
            number.spelled()?.in_units(0).filter(|whole| (0..2).contains(whole)).map(|whole| whole == 1)
        }
        _ => None,
    };
    if truth(0).is_some_and(|flag| Some(flag) == truth(1)) {
        return Some(Spelling::Boolean);
    }
    SIDES.into_iter().find_map(|side| {
        let text = spelled[side].as_text().filter(|text| text.len() < 64)?;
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
}

pub(super) fn garbling(a: &str, b: &str) -> Option<Garbling> {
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
