//! The formats that tables are written in, and their options.

use std::path::Path;
use std::str::FromStr;

use parquet::basic::Compression;

use super::streams::is_stream;
use crate::error::{Error, Result};
use crate::input::{Format, ReadOptions};
use crate::wording::quoted;

/// The file format of the tables that rowdiff writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFormat {
    /// Parquet, compressed with Snappy unless the option `compression` says otherwise.
    #[default]
    Parquet,
    /// CSV with a header.
    Csv,
    /// JSON Lines.
    Json,
}

impl FromStr for OutputFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Format::named(name.trim()).map(|format| format.extensions[0]) {
            Some("parquet") => Ok(Self::Parquet),
            Some("csv") => Ok(Self::Csv),
            Some("json") => Ok(Self::Json),
            _ => Err(not_a_format(name)),
        }
    }
}

fn not_a_format(name: &str) -> Error {
    Error::usage(format!("{} is not an output format; use parquet, csv or json", quoted(name)))
}

/// A format with its options.
#[derive(Clone, Debug)]
pub(crate) struct TableFormat {
    pub format: OutputFormat,
    pub(super) compression: Compression,
    pub(super) header: bool,
    pub(super) separator: String,
    pub(super) quote: char,
    /// Goes before a quote, and before itself, inside quotes. By default a quote is doubled.
    pub(super) escape: Option<char>,
    pub(super) null_value: String,
    pub(super) escape_formulas: bool,
    /// CSV as PostgreSQL's `COPY` reads it. `None` if no option says.
    pub is_for_postgres: Option<bool>,
    /// A store's files are kept and queried, so they get minima, maxima and dictionaries, which slow the writing.
    pub is_for_store: bool,
}

impl TableFormat {
    pub fn new(format: OutputFormat, options: &[(String, String)], notes: &mut Vec<String>) -> Result<Self> {
        let compression = if format == OutputFormat::Parquet { Compression::SNAPPY } else { Compression::UNCOMPRESSED };
        let (separator, null_value) = (",".into(), String::new());
        let mut this = Self {
            format,
            compression,
            header: true,
            separator,
            quote: '"',
            escape: None,
            null_value,
            escape_formulas: true,
            is_for_postgres: None,
            is_for_store: false,
        };
        for (name, value) in options {
            this.set(name, value, notes).map_err(|error| error.within("output"))?;
        }
        if this.is_for_postgres.is_some() && format != OutputFormat::Csv {
            return Err(Error::usage("output: the option dialect applies to CSV alone"));
        }
        if format == OutputFormat::Csv {
            this.check_readable()
                .map_err(|fault| Error::usage(format!("output: {fault}, so the CSV could not be read")))?;
        }
        Ok(this)
    }

    fn check_readable(&self) -> std::result::Result<(), &'static str> {
        if self.separator.contains(self.quote) {
            return Err("the option sep holds the quote");
        }
        if self.null_value.contains(&self.separator) || self.null_value.contains(['\n', '\r']) {
            return Err("the option nullValue holds the separator or a line end");
        }
        Ok(())
    }

    /// The format for an export: what the option `format` or the file's name asks for, or else CSV for a stream. An
    /// export is data and not a report, so formulas are not escaped.
    pub fn for_file(path: &Path, options: &[(String, String)]) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let mut endings = name.rsplit('.').peekable();
        let compression = endings.next_if(|ending| ["gz", "zst"].contains(ending));
        let mut own = vec![("escapeFormulas", "false")];
        own.extend(compression.map(|ending| ("compression", if ending == "gz" { "gzip" } else { "zstd" })));
        let (asked, options): (Vec<_>, Vec<_>) =
            options.iter().cloned().partition(|(name, _)| name.trim().eq_ignore_ascii_case("format"));
        let named = match asked.last() {
            Some((_, name)) => Some(Format::named(name.trim()).ok_or_else(|| not_a_format(name))?),
            None => endings.next().and_then(Format::named).or_else(|| Format::named("csv").filter(|_| is_stream(path))),
        };
        let format = match named.map(|format| format.extensions[0]) {
            Some("parquet") if compression.is_none() => OutputFormat::Parquet,
            Some("json") => OutputFormat::Json,
            Some(format @ ("csv" | "tsv")) => {
                own.extend((format == "tsv").then_some(("sep", "\t")));
                OutputFormat::Csv
            }
            _ => {
                return Err(Error::usage(format!(
                    "{} does not name a format; end it in .parquet, .csv, .tsv or .jsonl",
                    path.display()
                )));
            }
        };
        let (own, mut notes) = (own.into_iter().map(|(name, value)| (name.into(), value.into())), Vec::new());
        let format = Self::new(format, &own.chain(options).collect::<Vec<_>>(), &mut notes)?;
        notes.pop().map_or(Ok(format), |note| Err(Error::usage(note.split(", and").next().unwrap_or_default())))
    }

    fn set(&mut self, name: &str, value: &str, notes: &mut Vec<String>) -> Result<()> {
        let wrong = |expected: &str| Error::usage(format!("option {name}: {} is not {expected}", quoted(value)));
        let as_for_reading = || ReadOptions::parse(&[(name.into(), value.into())], false);
        match name.trim().to_ascii_lowercase().as_str() {
            "compression" | "codec" => {
                let codec = codec(value).ok_or_else(|| wrong("none, snappy, gzip, zstd, lz4 or brotli"))?;
                match (self.format, codec) {
                    (OutputFormat::Parquet, _)
                    | (_, Compression::UNCOMPRESSED | Compression::GZIP(_) | Compression::ZSTD(_)) => {
                        self.compression = codec;
                    }
                    _ => notes.push(format!("text takes gzip or zstd, not {}, so it is not compressed", quoted(value))),
                }
            }
            "header" => self.header = as_for_reading()?.header,
            "sep" | "delimiter" => self.separator = as_for_reading()?.separator.unwrap_or_default(),
            "quote" => self.quote = as_for_reading()?.quote.ok_or_else(|| wrong("one ASCII character"))?.into(),
            // `ReadOptions` drops an escape that equals its default quote, so that one is restored here.
            "escape" => self.escape = as_for_reading()?.escape.map(char::from).or((value == "\"").then_some('"')),
            "nullvalue" => self.null_value = value.into(),
            "dialect" => {
                let place = ["csv", "postgres-csv"].iter().position(|own| own.eq_ignore_ascii_case(value.trim()));
                self.is_for_postgres = Some(place.ok_or_else(|| wrong("postgres-csv or csv"))? == 1);
                self.escape_formulas &= place == Some(0);
            }
            "escapeformulas" => {
                self.escape_formulas = value.trim().to_ascii_lowercase().parse().map_err(|_| wrong("true or false"))?;
            }
            _ => notes.push(format!("the output option {} is not known, and was ignored", quoted(name))),
        }
        Ok(())
    }

    pub(super) fn extension(&self) -> String {
        let suffix = match self.compression {
            Compression::GZIP(_) => ".gz",
            Compression::ZSTD(_) => ".zst",
            _ => "",
        };
        match self.format {
            OutputFormat::Parquet => "parquet".into(),
            OutputFormat::Csv => format!("csv{suffix}"),
            OutputFormat::Json => format!("json{suffix}"),
        }
    }
}

fn codec(name: &str) -> Option<Compression> {
    Some(match name.trim().to_ascii_lowercase().as_str() {
        "none" | "uncompressed" => Compression::UNCOMPRESSED,
        "snappy" => Compression::SNAPPY,
        "gzip" => Compression::GZIP(Default::default()),
        "zstd" => Compression::ZSTD(Default::default()),
        "lz4" | "lz4_raw" | "lz4raw" => Compression::LZ4_RAW,
        "brotli" => Compression::BROTLI(Default::default()),
        _ => return None,
    })
}
