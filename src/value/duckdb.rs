//! DuckDB's spelling of nested values in text: `[a, 'b, c', NULL]`, `{'name': a}` and `{key=a}`.

use super::{MOST_NESTING, Value};

/// A text that has one of these is written in quotes.
const MARKS: [char; 11] = [',', '[', ']', '{', '}', '\'', '"', '=', ':', '(', ')'];

/// Reads a list, or a struct or a map as an object. All plain values are text or NULL.
pub(super) fn parse(text: &str) -> Option<Value<'static>> {
    let mut rest = text;
    value(&mut rest, MOST_NESTING).filter(|value| rest.is_empty() && matches!(value, Value::List(_) | Value::Struct(_)))
}

fn eat(rest: &mut &str, mark: &str) -> bool {
    rest.strip_prefix(mark).map(|after| *rest = after).is_some()
}

fn value(rest: &mut &str, depth_left: usize) -> Option<Value<'static>> {
    let depth_left = depth_left.checked_sub(1)?;
    if eat(rest, "[") {
        return sequence(rest, "]", |rest| value(rest, depth_left)).map(Value::List);
    }
    if eat(rest, "{") {
        let entry = |rest: &mut &str| {
            let Value::Text(name) = value(rest, depth_left)? else { return None };
            (eat(rest, ": ") || eat(rest, "=")).then(|| Some((name, value(rest, depth_left)?)))?
        };
        return sequence(rest, "}", entry).map(Value::Struct);
    }
    if eat(rest, "'") {
        let (mut text, mut chars) = (String::new(), rest.chars());
        loop {
            match chars.next()? {
                '\'' => break,
                '\\' => text.push(chars.next().filter(|escaped| ['\\', '\''].contains(escaped))?),
                other => text.push(other),
            }
        }
        *rest = chars.as_str();
        return Some(Value::Text(text.into()));
    }
    let bare;
    (bare, *rest) = rest.split_at(rest.find(MARKS)?);
    match bare {
        "NULL" => Some(Value::Null),
        _ if bare.is_empty() || bare.trim_ascii() != bare || bare.eq_ignore_ascii_case("null") => None,
        _ => Some(Value::Text(bare.to_string().into())),
    }
}

fn sequence<T>(rest: &mut &str, end: &str, mut item: impl FnMut(&mut &str) -> Option<T>) -> Option<Vec<T>> {
    let mut items = Vec::new();
    while !eat(rest, end) {
        (items.is_empty() || eat(rest, ", ")).then_some(())?;
        items.push(item(rest)?);
    }
    Some(items)
}
