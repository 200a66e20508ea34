//! Values as text and as JSON. Whatever is rendered here reads back as the same value.

use std::fmt::{self, Display, Formatter, Write};

use super::{Moment, NANOS_PER_DAY, NANOS_PER_SECOND, Number, Value};

/// The text that a CSV report shows. NULL is empty. With `{:#}`, bytes come after `0x`, and inside lists and objects
/// neither they nor NaN and the infinities are quoted, so that none looks like text.
impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::Binary(bytes) => {
                f.write_str(if f.alternate() { "0x" } else { "" })?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
            Self::Uuid(bytes) => bytes.iter().enumerate().try_for_each(|(index, byte)| {
                write!(f, "{}{byte:02x}", if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" })
            }),
            Self::Moment(moment) => moment.fmt(f),
            Self::Time(nanos) => clock(*nanos, f),
            Self::Duration(nanos) => {
                f.write_str(if *nanos < 0 { "-" } else { "" })?;
                clock(nanos.abs(), f)
            }
            Self::Interval(interval) => {
                for (count, unit) in [(interval.months, "months"), (interval.days, "days")] {
                    if count != 0 {
                        write!(f, "{count} {unit} ")?;
                    }
                }
                Self::Duration(interval.nanos).fmt(f)
            }
            Self::Annotated(_, value) => value.fmt(f),
            Self::List(_) | Self::Struct(_) | Self::Map(_) | Self::Document(_) => self.write_nested(f.alternate(), f),
        }
    }
}

impl Display for Moment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Self::Infinite(sign) = self {
            return f.write_str(if *sign < 0 { "-infinity" } else { "infinity" });
        }
        let days = self.nanos().div_euclid(NANOS_PER_DAY);
        match i32::try_from(days).ok().and_then(chrono::NaiveDate::from_epoch_days) {
            Some(date) => date.fmt(f)?,
            // The date is beyond the range of chrono's calendar.
            None => write!(f, "1970-01-01{days:+}d")?,
        }
        if !matches!(self, Self::Date(_)) {
            f.write_char('T')?;
            clock(self.nanos().rem_euclid(NANOS_PER_DAY), f)?;
        }
        f.write_str(if matches!(self, Self::Date(_) | Self::Local(_)) { "" } else { "Z" })
    }
}

fn clock(nanos: i128, f: &mut impl Write) -> fmt::Result {
    let seconds = nanos / NANOS_PER_SECOND;
    write!(f, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    match nanos % NANOS_PER_SECOND {
        0 => Ok(()),
        fraction if fraction % 1_000_000 == 0 => write!(f, ".{:03}", fraction / 1_000_000),
        fraction if fraction % 1_000 == 0 => write!(f, ".{:06}", fraction / 1_000),
        fraction => write!(f, ".{fraction:09}"),
    }
}

impl Value<'_> {
    pub fn write_json(&self, out: &mut impl Write) -> fmt::Result {
        self.write_nested(false, out)
    }

    fn write_nested<W: Write>(&self, is_marked: bool, out: &mut W) -> fmt::Result {
        let member = |name: &str, value: &Value, out: &mut W| {
            json_string(name, out)?;
            out.write_char(':')?;
            value.write_nested(is_marked, out)
        };
        match self {
            Self::Null => out.write_str("null"),
            Self::Binary(_) if is_marked => write!(out, "{self:#}"),
            Self::Number(Number::Float(float, _)) if !float.is_finite() && !is_marked => write!(out, "\"{self}\""),
            Self::Bool(_) | Self::Number(_) => write!(out, "{self}"),
            Self::Document(value) | Self::Annotated(_, value) => value.write_nested(is_marked, out),
            Self::Text(text) => json_string(text, out),
            Self::List(items) => enclosed(['[', ']'], items, out, |item, out| item.write_nested(is_marked, out)),
            Self::Struct(fields) => enclosed(['{', '}'], fields, out, |(name, value), out| member(name, value, out)),
            Self::Map(entries) => enclosed(['{', '}'], entries, out, |(key, value), out| {
                member(&if is_marked { format!("{key:#}") } else { key.to_string() }, value, out)
            }),
            _ => write!(out, "\"{self}\""),
        }
    }
}

fn json_string(text: &str, out: &mut impl Write) -> fmt::Result {
    out.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?)
}

fn enclosed<T, W: Write>(
    brackets: [char; 2],
    items: &[T],
    out: &mut W,
    write: impl Fn(&T, &mut W) -> fmt::Result,
) -> fmt::Result {
    out.write_char(brackets[0])?;
    for (index, item) in items.iter().enumerate() {
        out.write_str(if index > 0 { "," } else { "" })?;
        write(item, out)?;
    }
    out.write_char(brackets[1])
}
