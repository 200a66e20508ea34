//! Names and values in the SQL of each database, so that they stay names and values.

use std::fmt::Write;

use crate::value::{FloatWidth, Moment, Number, Type, Value};
use crate::wording::is_invisible;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sql {
    Postgres,
    Mysql,
    Sqlite,
    Duckdb,
}

/// PostgreSQL has no year 0 and no negative ones, so ISO 8601's year -43 is its 44 BC.
fn with_era(time: String) -> String {
    let (year, rest) = time.split_at(time.match_indices('-').map(|(at, _)| at).find(|&at| at > 0).unwrap_or(0));
    match year.parse::<i64>() {
        Ok(year @ ..=0) => format!("{:04}{rest} BC", 1 - year),
        Ok(year) => format!("{year:04}{rest}"),
        Err(_) => time,
    }
}

impl Sql {
    pub fn identifier(self, name: &str) -> String {
        let quote = if self == Self::Mysql { "`" } else { "\"" };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    /// A table's name as users give it, with dots between its parts and perhaps with quotes around them.
    pub fn table(self, given: &str) -> String {
        let (mut parts, mut quote, mut chars) = (vec![String::new()], None, given.trim().chars().peekable());
        while let (Some(c), Some(part)) = (chars.next(), parts.last_mut()) {
            match c {
                _ if quote == Some(c) && chars.next_if_eq(&c).is_none() => quote = None,
                '"' | '`' if quote.is_none() && part.is_empty() => quote = Some(c),
                '.' if quote.is_none() => parts.push(String::new()),
                _ => part.push(c),
            }
        }
        parts.iter().map(|part| self.identifier(part)).collect::<Vec<_>>().join(".")
    }

    /// A string that means the same under any setting of backslashes, and has nothing that could drive a terminal.
    /// `None` if the database cannot hold it.
    pub fn text(self, text: &str) -> Option<String> {
        let is_plain = !text.contains(|c| is_invisible(c) || c == '\\' && matches!(self, Self::Postgres | Self::Mysql));
        let hex = || Value::Binary(text.as_bytes().into());
        Some(match self {
            // Under EMPTY_STRING_IS_NULL, MariaDB takes '' for NULL.
            _ if is_plain && !(text.is_empty() && self == Self::Mysql) => format!("'{}'", text.replace('\'', "''")),
            Self::Mysql => format!("_utf8mb4 X'{}'", hex()),
            Self::Sqlite => format!("CAST(X'{}' AS TEXT)", hex()),
            Self::Duckdb => format!("decode(unhex('{}'))", hex()),
            Self::Postgres if text.contains('\0') => return None,
            Self::Postgres => {
                text.chars().fold(String::from("E'"), |mut out, c| {
                    match c {
                        '\'' | '\\' => out.extend([c, c]),
                        _ if is_invisible(c) => _ = write!(out, "\\u{:04x}", u32::from(c)),
                        _ => out.push(c),
                    }
                    out
                }) + "'"
            }
        })
    }

    /// A value for a column of this type. `None` if the database cannot hold it.
    pub fn literal(self, value: &Value, column: &Type) -> Option<String> {
        let is_bare = self != Self::Postgres && !column.is_text();
        match value {
            Value::Null => Some("NULL".into()),
            Value::Annotated(_, value) => self.literal(value, column),
            &Value::Bool(flag) if is_bare || column.places().is_some() => {
                self.literal(&Value::Number(Number::integer(flag.into())), column)
            }
            Value::Number(number) => self.number(number, column, is_bare),
            Value::Uuid(bytes) if *column == Type::Binary => self.literal(&Value::Binary(bytes[..].into()), column),
            Value::Binary(_) => match self {
                Self::Postgres => self.text(&format!("\\x{value}")),
                Self::Duckdb => Some(format!("unhex('{value}')")),
                Self::Mysql | Self::Sqlite => Some(format!("X'{value}'")),
            },
            Value::Moment(moment) if self == Self::Postgres && !column.is_text() => {
                self.text(&with_era(moment.to_string()))
            }
            // Its sessions are set to UTC, since MariaDB takes no offset.
            Value::Moment(moment) if self == Self::Mysql && *column != Type::Text => {
                (!matches!(moment, Moment::Infinite(_)))
                    .then(|| self.text(&moment.to_string().replace('T', " ").replace('Z', "")))?
            }
            _ => self.text(&value.to_string()),
        }
    }

    fn number(self, number: &Number, column: &Type, is_bare: bool) -> Option<String> {
        let text = match (number.decimal(), number) {
            (None, _) if self == Self::Postgres || column.is_text() => number.to_string(),
            (None, &Number::Float(float, _)) if self == Self::Sqlite && float.is_infinite() => {
                format!("{}e999", float.signum())
            }
            (None, _) => return None,
            (Some(decimal), _) if matches!(column, Type::Int { .. } | Type::Bool) => {
                decimal.without_trailing_zeros().to_string()
            }
            // MySQL compares a FLOAT as the double that it widens to.
            _ if self == Self::Mysql && *column == Type::Float(FloatWidth::Single) => {
                number.named_float(FloatWidth::Single).map_or(number.to_string(), |float| format!("{float:e}"))
            }
            _ => number.to_string(),
        };
        // SQLite would round a long decimal to a double.
        let is_rounded =
            self == Self::Sqlite && text.parse::<i64>().is_err() && number.as_float(FloatWidth::Double).is_none();
        if is_bare && !is_rounded { Some(text) } else { self.text(&text) }
    }
}

#[cfg(test)]
mod tests {
    use super::Sql::*;

    #[test]
    fn names_and_text_stay_inert() {
        assert_eq!(Mysql.table(r#"shop."a.""b`""#), r#"`shop`.`a."b```"#);
        assert_eq!(Postgres.table(r#"t"; DROP"#), r#""t""; DROP""#);
        let texts = [Postgres, Mysql, Sqlite].map(|sql| sql.text("\\'\n").unwrap());
        assert_eq!(texts, [r"E'\\''\u000a'", "_utf8mb4 X'5c270a'", "CAST(X'5c270a' AS TEXT)"]);
        assert_eq!(Postgres.text("\0"), None);
    }
}
