//! JSON text as values. Numbers keep all their digits.
//!
//! Python, DuckDB and others write NaN and the infinities bare, which `serde_json` refuses.

use std::borrow::Cow;

use super::{MOST_NESTING, Number, Value};

const WORDS: [&str; 7] = ["null", "true", "false", "NaN", "Infinity", "-Infinity", "+Infinity"];

/// Where and why a text is not JSON.
#[derive(Debug, PartialEq)]
pub(crate) struct JsonFault {
    pub at: usize,
    pub reason: &'static str,
}

/// An object's fields in order, repeated ones too, each with its value still as JSON text.
pub(crate) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

/// The value of a JSON text, if it is valid, within the limits, and names no field twice.
pub(crate) fn parse(text: &str) -> Option<Value<'_>> {
    let mut parser = Parser { text, at: 0 };
    parser.value(MOST_NESTING).ok().filter(|_| parser.peek().is_none())
}

/// The object that `text` starts with, and its length.
pub(crate) fn members(text: &str) -> Result<(Members<'_>, usize), JsonFault> {
    let (mut parser, mut members) = (Parser { text, at: 0 }, Vec::with_capacity(16));
    parser.object(|parser, name| {
        parser.peek();
        let start = parser.at;
        parser.skip(MOST_NESTING)?;
        members.push((name, &text[start..parser.at]));
        Ok(())
    })?;
    Ok((Members(members), parser.at))
}

/// The value of a JSON number, unless it has more digits than any type holds.
pub(crate) fn number(raw: &str) -> Option<Number> {
    Number::parse(raw)
}

/// The text of a JSON string, given with its quotes.
pub(crate) fn unquote(raw: &str) -> serde_json::Result<Cow<'_, str>> {
    match raw.contains('\\') {
        true => serde_json::from_str::<String>(raw).map(Cow::Owned),
        false => Ok(Cow::Borrowed(&raw[1..raw.len() - 1])),
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn fault(&self, reason: &'static str) -> JsonFault {
        JsonFault { at: self.at, reason: if self.at < self.text.len() { reason } else { "it ends too soon" } }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Passes white space, and returns the byte after it.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        self.at += self.rest().iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count();
        self.rest().first().copied()
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn deeper(&self, depth_left: usize) -> Result<usize, JsonFault> {
        const _: () = assert!(MOST_NESTING == 64);
        depth_left.checked_sub(1).ok_or_else(|| self.fault("nesting deeper than the limit of 64"))
    }

    fn value(&mut self, depth_left: usize) -> Result<Value<'a>, JsonFault> {
        Ok(match self.peek() {
            Some(b'[') => {
                let (mut items, depth_left) = (Vec::new(), self.deeper(depth_left)?);
                self.sequence(*b"[]", |parser| parser.value(depth_left).map(|item| items.push(item)))?;
                Value::List(items)
            }
            Some(b'{') => {
                let (mut fields, depth_left) = (Vec::new(), self.deeper(depth_left)?);
                self.object(|parser, name| parser.value(depth_left).map(|value| fields.push((name, value))))?;
                let mut names: Vec<&str> = fields.iter().map(|(name, _)| &**name).collect();
                names.sort_unstable();
                if names.windows(2).any(|pair| pair[0] == pair[1]) {
                    return Err(self.fault("a field appears twice"));
                }
                Value::Struct(fields)
            }
            Some(b'"') => Value::Text(self.unquoted()?),
            _ => match self.scalar()? {
                "null" => Value::Null,
                word @ ("true" | "false") => Value::Bool(word == "true"),
                raw => Value::Number(number(raw).ok_or_else(|| self.fault("a number is too long"))?),
            },
        })
    }

    fn skip(&mut self, depth_left: usize) -> Result<(), JsonFault> {
        match self.peek() {
            Some(b'[') => self.deeper(depth_left).and_then(|left| self.sequence(*b"[]", |parser| parser.skip(left))),
            Some(b'{') => self.deeper(depth_left).and_then(|left| self.object(|parser, _| parser.skip(left))),
            Some(b'"') => self.string().map(drop),
            _ => self.scalar().map(drop),
        }
    }

    fn object(
        &mut self,
        mut value: impl FnMut(&mut Self, Cow<'a, str>) -> Result<(), JsonFault>,
    ) -> Result<(), JsonFault> {
        self.sequence(*b"{}", |parser| {
            let name = parser.unquoted()?;
            if parser.eat(b':') { value(parser, name) } else { Err(parser.fault("a colon must follow a name")) }
        })
    }

    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<(), JsonFault>,
    ) -> Result<(), JsonFault> {
        if !self.eat(open) {
            return Err(self.fault("an object must start here"));
        }
        let mut is_first = true;
        while !self.eat(close) {
            if !std::mem::take(&mut is_first) && !self.eat(b',') {
                return Err(self.fault("a comma or a closing bracket must follow a value"));
            }
            item(self)?;
        }
        Ok(())
    }

    fn unquoted(&mut self) -> Result<Cow<'a, str>, JsonFault> {
        unquote(self.string()?).map_err(|_| self.fault("an escape names no character"))
    }

    /// A string with its quotes.
    #[inline]
    fn string(&mut self) -> Result<&'a str, JsonFault> {
        if !self.eat(b'"') {
            return Err(self.fault("a quoted name must come here"));
        }
        let start = self.at - 1;
        loop {
            let plain = memchr::memchr2(b'"', b'\\', self.rest()).unwrap_or(self.rest().len());
            // Without an early exit, the compiler checks many bytes at once.
            if self.rest()[..plain].iter().fold(false, |found, &byte| found | (byte < b' ')) {
                return Err(self.fault("a string is not closed, or holds a control character"));
            }
            self.at += plain;
            self.at += match self.rest() {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(&self.text[start..self.at]);
                }
                [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [_, b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) => 6,
                _ => return Err(self.fault("a backslash starts no known escape")),
            };
        }
    }

    /// A number or a bare word.
    #[inline]
    fn scalar(&mut self) -> Result<&'a str, JsonFault> {
        let word = || WORDS.iter().find(|word| self.rest().starts_with(word.as_bytes())).map(|word| word.len());
        let length = number_length(self.rest()).or_else(word).ok_or_else(|| self.fault("a value must come here"))?;
        self.at += length;
        Ok(&self.text[self.at - length..self.at])
    }
}

#[inline]
fn number_length(bytes: &[u8]) -> Option<usize> {
    let after_digits = |start: usize| {
        let count = bytes.get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(start + count)
    };
    let sign = usize::from(bytes.first() == Some(&b'-'));
    let mut end = if bytes.get(sign) == Some(&b'0') { sign + 1 } else { after_digits(sign)? };
    if bytes.get(end) == Some(&b'.') {
        end = after_digits(end + 1)?;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        end = after_digits(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    #[test]
    fn what_is_valid_agrees_with_serde_json() {
        let tokens = r#"{ } [ ] , , : "a": "b": "é" "\n" "\u00e9" "\x" " 1 -0 01 1. 2.5e-3 e null true tru"#;
        let (tokens, mut random, mut valid): (Vec<_>, _, _) =
            (tokens.split(' ').collect(), fastrand::Rng::with_seed(13), 0);
        for _ in 0..60_000 {
            let value: String = (0..random.usize(1..6)).map(|_| *random.choice(&tokens).unwrap()).collect();
            let text = format!("{{\"v\": {value}\n}}");
            let expected = serde_json::from_str::<&RawValue>(&text).is_ok();
            assert_eq!(members(&text).is_ok_and(|(_, length)| length == text.len()), expected, "{text}");
            if let (Some(value), Ok(model)) = (parse(&text), serde_json::from_str::<serde_json::Value>(&text)) {
                let again: serde_json::Value = serde_json::from_str(&value.to_string()).unwrap();
                assert!(again == model || text.contains(['0', '1', '2']), "{text}");
                valid += 1;
            }
        }
        assert!(valid > 2000);
    }

    #[test]
    fn nan_and_the_infinities_may_be_bare() {
        assert_eq!(parse("[NaN, Infinity,-Infinity]").unwrap().to_string(), r#"["NaN","Infinity","-Infinity"]"#);
        assert!(["nan", "Inf", "-NaN", "NaNa", r#"{"a":1,"a":1}"#].iter().all(|text| parse(text).is_none()));
    }
}
