//! A hash of a value that overlooks how it is stored and spelled.

use std::sync::LazyLock;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::spelling::{PLAIN, hex_digits};
use crate::value::{Conventions, Domain, Number, Value, json, loose_name};

pub(super) const BLANK: u64 = 0;

/// Hashes a value, overlooking type, spaces, case, padding, float noise, the spelling of bytes and the order of items.
pub(super) fn likeness(value: &Value) -> u64 {
    let unordered = |hashes: &mut dyn Iterator<Item = u64>| xxh3_64(&hashes.fold(2, u64::wrapping_add).to_le_bytes());
    let member = |name: u64, value: &Value| {
        if value.is_null() { 0 } else { xxh3_64_with_seed(&name.to_le_bytes(), likeness(value)) }
    };
    match value {
        Value::Null => BLANK,
        Value::Text(text) => of_text(text.trim()),
        &Value::Bool(flag) => likeness(&Value::Number(Number::integer(flag.into()))),
        Value::Number(number) => match number.spelled().map(|decimal| (decimal.in_units(0), decimal)) {
            Some((Some(whole), _)) => xxh3_64(&whole.to_le_bytes()),
            Some((None, decimal)) => xxh3_64(&(decimal.to_f64() as f32).to_le_bytes()),
            None => xxh3_64(number.to_string().to_lowercase().as_bytes()),
        },
        Value::Moment(moment) => xxh3_64_with_seed(&moment.nanos().to_le_bytes(), 1),
        Value::List(items) => unordered(&mut items.iter().map(likeness)),
        Value::Struct(fields) => unordered(&mut fields.iter().map(|(name, value)| member(of_text(name), value))),
        Value::Map(entries) => unordered(&mut entries.iter().map(|(key, value)| member(likeness(key), value))),
        Value::Document(value) | Value::Annotated(_, value) => likeness(value),
        other => of_text(&other.to_string()),
    }
}

fn of_text(text: &str) -> u64 {
    static CONVENTIONS: LazyLock<Conventions> = LazyLock::new(Conventions::default);
    if text.is_empty() {
        return BLANK;
    }
    if let Some(Value::Uuid(bytes)) =
        (34..=38).contains(&text.len()).then(|| PLAIN.parse(text, &Domain::Uuid)).flatten()
    {
        return likeness(&Value::Binary(bytes[..].into()));
    }
    let text = hex_digits(text).unwrap_or(text);
    let is_short = text.len() < 40;
    let spelled = match text.chars().next() {
        Some('[' | '{') => json::parse(text),
        Some(first) if is_short && !first.is_alphabetic() => {
            CONVENTIONS.number(text, true).map(Value::Number).or_else(|| CONVENTIONS.moment(text).map(Value::Moment))
        }
        _ if text.len() <= 5 => PLAIN.parse(text, &Domain::Bool),
        _ => None,
    };
    spelled.map_or_else(|| xxh3_64(loose_name(text).as_bytes()), |value| likeness(&value))
}
