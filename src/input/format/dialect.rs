//! The ways in which databases write a table as text.

/// Added to the errors that come of reading a database's export without a dialect.
pub(crate) const DIALECT_HINT: &str =
    "; if a database wrote it, set the option dialect to postgres-csv, postgres-text, mysql-outfile or mysql-batch";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    PostgresCsv,
    PostgresText,
    MysqlOutfile,
    MysqlBatch,
}

impl Dialect {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_ascii_lowercase().as_str() {
            "postgres-csv" => Self::PostgresCsv,
            "postgres-text" => Self::PostgresText,
            "mysql-outfile" => Self::MysqlOutfile,
            "mysql-batch" => Self::MysqlBatch,
            _ => return None,
        })
    }

    /// MySQL writes bytes as they are, carriage returns too.
    pub fn is_mysql(self) -> bool {
        matches!(self, Self::MysqlOutfile | Self::MysqlBatch)
    }

    pub fn has_header(self) -> bool {
        matches!(self, Self::PostgresCsv | Self::MysqlBatch)
    }

    /// The separator, the quote and the escape.
    pub fn punctuation(self) -> (&'static str, Option<u8>, Option<u8>) {
        if self == Self::PostgresCsv { (",", Some(b'"'), None) } else { ("\t", None, Some(b'\\')) }
    }

    pub fn null_marker(self, escape: Option<u8>) -> Vec<u8> {
        match (self, escape) {
            (Self::PostgresCsv, _) => Vec::new(),
            (Self::PostgresText, _) => br"\N".into(),
            (Self::MysqlOutfile, Some(escape)) => vec![escape, b'N'],
            (Self::MysqlOutfile | Self::MysqlBatch, _) => b"NULL".into(),
        }
    }

    /// The byte that an escape stands for, and how much of the text `after` the escape character it takes.
    /// `None` if there is no such text.
    pub fn escaped_byte(self, after: &[u8]) -> Option<(u8, usize)> {
        let number = |digits: &[u8], radix: u32, most: usize| {
            let digits = digits.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
            digits.fold((0u32, 0), |(value, count), digit| (value * radix + digit, count + 1))
        };
        let byte = match (*after.first()?, self.is_mysql()) {
            (b'b', _) => 8,
            (b'n', _) => b'\n',
            (b'r', _) => b'\r',
            (b't', _) => b'\t',
            (b'0', true) => 0,
            (b'Z', true) => 26,
            (b'f', false) => 12,
            (b'v', false) => 11,
            (b'0'..=b'7', false) => {
                let (value, digits) = number(after, 8, 3);
                return Some((value as u8, digits));
            }
            (b'x', false) if after.get(1).is_some_and(u8::is_ascii_hexdigit) => {
                let (value, digits) = number(&after[1..], 16, 2);
                return Some((value as u8, 1 + digits));
            }
            (itself, _) => itself,
        };
        Some((byte, 1))
    }
}
