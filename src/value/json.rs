//! JSON text as values. Numbers keep all their digits.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Decimal, MOST_NESTING, Number, Value};

/// The value of a JSON text, if it is valid, within the limits, and names no field twice.
pub(crate) fn parse(text: &str) -> Option<Value<'_>> {
    from_raw(serde_json::from_str::<&RawValue>(text).ok()?.get(), MOST_NESTING)
}

fn from_raw(raw: &str, depth_left: usize) -> Option<Value<'_>> {
    Some(match raw.as_bytes().first()? {
        b'n' => Value::Null,
        b't' => Value::Bool(true),
        b'f' => Value::Bool(false),
        b'"' => Value::Text(unquote(raw).ok()?),
        b'[' => {
            let (items, depth_left) = (serde_json::from_str::<Vec<&RawValue>>(raw).ok()?, depth_left.checked_sub(1)?);
            Value::List(items.into_iter().map(|item| from_raw(item.get(), depth_left)).collect::<Option<_>>()?)
        }
        b'{' => {
            let (Members(members), depth_left) = (serde_json::from_str(raw).ok()?, depth_left.checked_sub(1)?);
            let mut names: Vec<&str> = members.iter().map(|(name, _)| &**name).collect();
            names.sort_unstable();
            if names.windows(2).any(|pair| pair[0] == pair[1]) {
                return None;
            }
            let fields = members.into_iter().map(|(name, raw)| Some((name, from_raw(raw, depth_left)?)));
            Value::Struct(fields.collect::<Option<_>>()?)
        }
        _ => Value::Number(Number::Exact(Decimal::parse(raw)?)),
    })
}

/// The text of a JSON string, given with its quotes.
pub(crate) fn unquote(raw: &str) -> serde_json::Result<Cow<'_, str>> {
    match raw.contains('\\') {
        true => serde_json::from_str::<String>(raw).map(Cow::Owned),
        false => Ok(Cow::Borrowed(&raw[1..raw.len() - 1])),
    }
}

/// An object's fields in order, repeated ones too, each with its value still as JSON text.
pub(crate) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

#[derive(serde::Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Name(name), raw)) = map.next_entry::<Name, &RawValue>()? {
            self.0.push((name, raw.get()));
        }
        Ok(self)
    }
}
