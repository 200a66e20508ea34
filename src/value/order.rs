//! Interpreted values as bytes that sort as the values do, and are the same only for equal values.

use super::{Moment, Number, Value};

impl Value<'_> {
    /// Appends a tag, which orders the kinds with NULL first, and then a self-delimiting body.
    pub fn write_ordered(&self, out: &mut Vec<u8>) {
        let mut signed = |tag: u8, number: i128| {
            out.push(tag);
            out.extend_from_slice(&(number ^ i128::MIN).to_be_bytes());
        };
        match self {
            Self::Moment(moment) => {
                signed(10, moment.nanos());
                out.push(u8::from(matches!(moment, Moment::Skipped(_))));
            }
            Self::Time(nanos) => signed(11, *nanos),
            Self::Duration(nanos) => signed(12, *nanos),
            Self::Interval(interval) => {
                [interval.months.into(), interval.days.into(), interval.nanos]
                    .into_iter()
                    .for_each(|part| signed(19, part));
            }
            Self::Document(value) => {
                out.push(20);
                value.write_ordered(out);
            }
            Self::Annotated(annotation, value) => {
                write_bytes(21, annotation.as_bytes(), out);
                value.write_ordered(out);
            }
            Self::Null => out.push(1),
            Self::Bool(flag) => out.push(2 + u8::from(*flag)),
            Self::Number(number) => write_number(number, out),
            Self::Text(text) => write_bytes(13, text.as_bytes(), out),
            Self::Binary(bytes) => write_bytes(14, bytes, out),
            Self::Uuid(bytes) => write_bytes(15, bytes, out),
            Self::List(items) => write_sequence(16, items, out, Value::write_ordered),
            Self::Struct(fields) => write_sequence(17, fields, out, |(name, value), out| {
                write_bytes(13, name.as_bytes(), out);
                value.write_ordered(out);
            }),
            Self::Map(entries) => write_sequence(18, entries, out, |(key, value), out| {
                key.write_ordered(out);
                value.write_ordered(out);
            }),
        }
    }
}

/// Tags 4 to 9: minus infinity, negative, zero, positive, infinity, NaN.
fn write_number(number: &Number, out: &mut Vec<u8>) {
    let Some(decimal) = number.decimal() else {
        return out.push(match *number {
            Number::Float(f64::NEG_INFINITY, _) => 4,
            Number::Float(f64::INFINITY, _) => 8,
            _ => 9,
        });
    };
    if decimal.is_zero() {
        return out.push(6);
    }
    let (digits, whole_places) = decimal.significant();
    let (tag, flip) = if decimal.is_negative() { (5, 0xff) } else { (7, 0) };
    out.push(tag);
    let body = (whole_places as i16 ^ i16::MIN).to_be_bytes().into_iter().chain(digits.bytes()).chain([0]);
    out.extend(body.map(|byte| byte ^ flip));
}

/// A zero byte is written as `0 1`, and the end as `0 0`.
fn write_bytes(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    let mut start = 0;
    for zero in memchr::memchr_iter(0, bytes) {
        out.extend_from_slice(&bytes[start..=zero]);
        out.push(1);
        start = zero + 1;
    }
    out.extend_from_slice(&bytes[start..]);
    out.extend_from_slice(&[0, 0]);
}

fn write_sequence<T>(tag: u8, items: &[T], out: &mut Vec<u8>, write: impl Fn(&T, &mut Vec<u8>)) {
    out.push(tag);
    items.iter().for_each(|item| write(item, out));
    out.push(0);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Decimal;

    fn ordered(value: Value) -> Vec<u8> {
        let mut bytes = Vec::new();
        value.write_ordered(&mut bytes);
        bytes
    }

    #[test]
    fn bytes_sort_as_numbers_and_text_do() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..20_000 {
            let [a, b] = [(); 2].map(|()| Decimal::new(random.i128(-120..120), random.i32(-2..2)));
            let [a_bytes, b_bytes] = [&a, &b].map(|decimal| ordered(Value::Number(Number::Exact(decimal.clone()))));
            assert_eq!(a_bytes.cmp(&b_bytes), a.cmp(&b), "{a} {b}");

            let mut word = || (0..random.usize(..3)).map(|_| random.char('\0'..='\x02')).collect::<String>();
            let [a, b] = [(); 2].map(|()| [word(), word()]);
            let list =
                |words: &[String; 2]| ordered(Value::List(words.iter().map(|word| Value::Text(word.into())).collect()));
            assert_eq!(list(&a).cmp(&list(&b)), a.cmp(&b));
        }
    }
}
