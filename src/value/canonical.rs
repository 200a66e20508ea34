//! One form for all the values that are equal, where interpreting them leaves more than one.

use super::{Decimal, Domain, Number, Value};

/// Which texts are given the canonical form of the value that they spell.
///
/// Against a JSON column of mixed kinds, the text `1984` equals both that string and that number. A key can have only
/// one canonical form, so one of the two must be chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Lookalikes {
    #[default]
    None,
    /// Only the plainest spelling of each value, so that two texts that differ stay apart.
    Plain,
    /// Every text that spells a value. This is safe when the JSON column has no such strings itself.
    All,
}

/// The canonical form of an interpreted value, or of a part of one.
pub(super) fn of_part<'a>(value: Value<'a>, domain: &Domain, lookalikes: Lookalikes) -> Value<'a> {
    let inner = |value, domain| of_part(value, domain, lookalikes);
    match (value, domain) {
        (value, Domain::Json) => value,
        (Value::Number(number), &Domain::Float(width)) => {
            Value::Number(number.as_float(width).map_or(number, |float| Number::Float(float, width)))
        }
        (Value::Text(text), Domain::Any) if lookalikes != Lookalikes::None => {
            plainly_spelled(&text).unwrap_or(Value::Text(text))
        }
        (Value::List(items), _) => Value::List(items.into_iter().map(|item| inner(item, domain.of_items())).collect()),
        (Value::Struct(fields), _) => {
            let field = |(name, value): (std::borrow::Cow<'a, str>, _)| {
                let value = inner(value, domain.field(&name).map_or(&Domain::Any, |pair| &pair.domain));
                (name, value)
            };
            Value::Struct(fields.into_iter().map(field).collect())
        }
        (Value::Map(entries), _) => {
            let [keys, values] = domain.of_entries();
            Value::Map(entries.into_iter().map(|(key, value)| (inner(key, keys), inner(value, values))).collect())
        }
        (Value::Annotated(annotation, value), _) => Value::Annotated(annotation, inner(*value, domain).into()),
        (value, _) => value,
    }
}

/// The boolean or the number that `text` spells, if no spelling of it is plainer: `1.5`, but not `1.50`.
fn plainly_spelled(text: &str) -> Option<Value<'static>> {
    if let Ok(flag) = text.parse() {
        return Some(Value::Bool(flag));
    }
    let decimal = Decimal::parse(text).filter(|decimal| decimal.without_trailing_zeros().to_string() == text)?;
    Some(Value::Number(Number::Exact(decimal)))
}
