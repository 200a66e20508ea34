//! Values as PostgreSQL reads them from text.

use std::fmt::{self, Display, Formatter, Write};

use crate::value::Value;

/// Bytes come after `\x`, and a list is an array. Everything else has its usual text.
pub(crate) struct ForPostgres<'a>(pub &'a Value<'a>);

impl Display for ForPostgres<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let items = match self.0 {
            Value::Annotated(_, value) => return ForPostgres(value).fmt(f),
            Value::Binary(_) => return write!(f, r"\x{}", self.0),
            Value::List(items) => items,
            other => return other.fmt(f),
        };
        f.write_char('{')?;
        for (index, item) in items.iter().enumerate() {
            f.write_str(if index > 0 { "," } else { "" })?;
            match item {
                Value::Null => f.write_str("NULL")?,
                Value::List(_) | Value::Number(_) | Value::Bool(_) => ForPostgres(item).fmt(f)?,
                _ => write!(f, "\"{}\"", ForPostgres(item).to_string().replace('\\', r"\\").replace('"', "\\\""))?,
            }
        }
        f.write_char('}')
    }
}
