//! PostgreSQL's spelling of arrays, such as `{1,NULL,"a,b"}` and `{{1,2},{3,4}}`.

use super::{MOST_NESTING, Value};

/// Reads an array as a list whose items are text, NULL or lists again.
pub(super) fn parse(text: &str) -> Option<Value<'static>> {
    let mut rest = text;
    array(&mut rest, MOST_NESTING).filter(|_| rest.is_empty())
}

/// Skips padding, and consumes `mark` if it comes next. PostgreSQL takes only ASCII spaces for padding.
fn eat(rest: &mut &str, mark: char) -> bool {
    *rest = rest.trim_ascii_start();
    rest.strip_prefix(mark).map(|after| *rest = after).is_some()
}

fn array(rest: &mut &str, depth_left: usize) -> Option<Value<'static>> {
    let (mut items, depth_left) = (Vec::new(), depth_left.checked_sub(1)?);
    eat(rest, '{').then_some(())?;
    while !eat(rest, '}') {
        (items.is_empty() || eat(rest, ',')).then_some(())?;
        items.push(match eat(rest, '"') {
            true => quoted(rest)?,
            false if rest.starts_with('{') => array(rest, depth_left)?,
            false => bare(rest)?,
        });
    }
    Some(Value::List(items))
}

fn quoted(rest: &mut &str) -> Option<Value<'static>> {
    let (mut item, mut chars) = (String::new(), rest.chars());
    loop {
        match chars.next()? {
            '"' => break,
            '\\' => item.push(chars.next()?),
            other => item.push(other),
        }
    }
    *rest = chars.as_str();
    Some(Value::Text(item.into()))
}

fn bare(rest: &mut &str) -> Option<Value<'static>> {
    let item;
    (item, *rest) = rest.split_at(rest.find([',', '{', '}', '"', '\\'])?);
    match item.trim_ascii_end() {
        "" => None,
        word if word.eq_ignore_ascii_case("NULL") => Some(Value::Null),
        text => Some(Value::Text(text.to_string().into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_are_read_as_postgresql_writes_them() {
        for (text, json) in [
            ("{}", "[]"),
            (r#"{1,NULL,"NULL","a,b","q\"\\",""}"#, r#"["1",null,"NULL","a,b","q\"\\",""]"#),
            ("{{1,2}, {é\u{a0},4 }}", "[[\"1\",\"2\"],[\"é\u{a0}\",\"4\"]]"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), json);
        }
        let broken = ["{", "{,}", "{1,}", "{1}}", "{1}x", r#"{"a"b}"#, r#"{"a":1}"#, "[0:1]={1,2}", &"{".repeat(9999)];
        assert!(broken.iter().all(|text| parse(text).is_none()));
    }
}
