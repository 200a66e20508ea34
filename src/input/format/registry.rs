//! The list of formats, and how to tell which of them a file is in.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::UTF_8;

use super::options::ReadOptions;
use super::part::{MOST_TITLE_LINES, Part};
use super::reader::{Format, HEAD_BYTES, Open, Opening, TextFile, has_magic};
use super::{avro, csv, excel, ipc, json, parquet};
use crate::error::{Error, Result};
use crate::input::storage::{Blob, Bytes, Decoding, Stream, Text, peek, read_in_python, spool};
use crate::runtime::Runtime;
use crate::wording::quoted;

const FORMATS: [&Format; 9] = [
    &parquet::FORMAT,
    &csv::CSV,
    &csv::TSV,
    &json::FORMAT,
    &ipc::FORMAT,
    &avro::FORMAT,
    &excel::FORMAT,
    &DELTA,
    &DATABASE,
];

pub(in crate::input) const DELTA: Format = Format {
    name: "delta",
    extensions: &["delta"],
    recognises: |_| false,
    open: Open::Table("a Delta Lake table, which is a folder with a _delta_log"),
};

pub(in crate::input) const DATABASE: Format = Format {
    name: "database",
    extensions: &["database", "jdbc"],
    recognises: |_| false,
    open: Open::Table("a database, whose path is a URI such as postgresql://HOST/NAME or sqlite:FILE"),
};

pub(crate) const FINGERPRINT_MAGIC: &[u8] = b"ROWDIFF\0";
pub(in crate::input) const FINGERPRINT_EXTENSION: &str = "rowdiff";

const UNSUPPORTED: [(&[u8], &str); 3] = [
    (FINGERPRINT_MAGIC, "a fingerprint, which can only be compared, as one file whose name ends in .rowdiff"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4; unpack it into a pipe"),
    (b"SQLite format 3\0", "a SQLite database; put sqlite: before its path, and name a table with the option dbtable"),
];

impl Format {
    /// Finds a format by its name or one of its file extensions.
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.into_iter().find(|format| format.extensions.iter().any(|own| own.eq_ignore_ascii_case(name)))
    }

    /// Finds the format from a file's name, looking past a compression's extension as in `orders.csv.gz`.
    pub(in crate::input) fn by_extension(path: &Path) -> Result<Option<&'static Self>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let mut extensions = name.rsplit('.').take(name.matches('.').count());
        let extension = extensions.find(|extension| !["gz", "gzip", "zst", "zstd", "bz2", "xz"].contains(extension));
        // Many programs write text under the name of a workbook, so only its first bytes tell.
        let is_sure = |format: &&Self| format.name != excel::FORMAT.name && !matches!(format.open, Open::Table(_));
        let refusal = extension.filter(|extension| *extension == "orc").and_then(read_in_python);
        refusal.map_or_else(|| Ok(extension.and_then(Self::named).filter(is_sure)), Err)
    }

    /// The format that the option `format` names, if that is given.
    pub(in crate::input) fn asked_for(options: &ReadOptions) -> Result<Option<&'static Self>> {
        let unknown = |name: &str| {
            let [others @ .., last] = FORMATS.map(|format| format.extensions[0]);
            let (name, others) = (quoted(name), others.join(", "));
            Error::usage(format!("option format: {name} is not a format that rowdiff reads: {others} or {last}"))
        };
        options
            .format
            .as_deref()
            .map(|name| Self::named(name).ok_or_else(|| read_in_python(name).unwrap_or_else(|| unknown(name))))
            .transpose()
    }
}

/// A file whose format is known, ready to be opened.
pub(in crate::input) struct Identified {
    pub format: &'static Format,
    content: Content,
}

enum Content {
    Binary(Blob),
    Text(TextFile),
}

impl Identified {
    /// Finds the format from the option `format`, the magic bytes, the file's name and the look of its text, in that
    /// order. With `is_read_twice`, a pipe is spooled whatever its format.
    pub fn new(
        path: &Path,
        bytes: Bytes,
        options: &ReadOptions,
        is_read_twice: bool,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (mut blob, stream): (_, Stream) = match bytes {
            Bytes::Blob(blob) => (Some(blob.clone()), Box::new(blob.open()?)),
            Bytes::Stream(stream) => (None, stream),
        };
        let (magic, stream) = peek(stream, 16)?;
        if let Some((_, what)) = UNSUPPORTED.iter().find(|(start, _)| magic.starts_with(start)) {
            return Err(Error::input(format!("it is {what}")));
        }
        let asked = Format::asked_for(options)?;
        let is_orc = has_magic(&magic, b"ORC") && options.separator.is_none() && !asked.is_some_and(Format::is_text);
        read_in_python("orc").filter(|_| is_orc).map_or(Ok(()), Err)?;
        if let Some(Open::Table(what)) = asked.map(|format| format.open) {
            return Err(Error::input(format!("it is not {what}")));
        }
        let mut named = asked.or_else(|| recognised(&magic, false)).or(Format::by_extension(path)?);
        if options.dialect.is_some()
            && asked.is_none()
            && named.is_none_or(|format| format.is_text() && !format.is_delimited())
        {
            named = Some(&csv::CSV);
        }
        let is_gzip = magic.starts_with(&[0x1f, 0x8b, 8]);
        if let Some(format) = named.filter(|format| !format.is_text() && !is_gzip) {
            if magic.is_empty() {
                return Err(Error::input("it is empty, so it has no columns"));
            }
            return Ok(Self { format, content: Content::Binary(blob.map_or_else(|| spool(stream, runtime), Ok)?) });
        }

        let decoding =
            Decoding { path: None, encoding: options.encoding.unwrap_or(UTF_8), heeds_mark: !options.mark_is_data() };
        let mut text = Text::new(stream, decoding, runtime)?;
        let mut head = text.head(HEAD_BYTES)?;
        if let Some(format) = recognised(&head, false).filter(|_| is_gzip && !asked.is_some_and(Format::is_text))
            && let Some(blob) = &blob
        {
            // These formats are read by range. No true file of theirs shrinks so much.
            let most = blob.len().saturating_mul(200).max(64 << 20);
            let whole = spool(Box::new(text.stream.take(most)), runtime)?;
            return match whole.len() < most {
                true => Ok(Self { format, content: Content::Binary(whole) }),
                false => Err(Error::input("it unpacks to over 200 times its size; unpack it first")),
            };
        }
        if recognised(&head, false).is_some() || named.is_some_and(|format| !format.is_text()) {
            return Err(Error::input(
                "it is Parquet, Arrow, Avro or a workbook, not text; unpack it, or correct the option format",
            ));
        }
        // A link that has expired may give a page to sign in, and two of those would be equal.
        let starts_with =
            |tag: &[u8]| head.trim_ascii_start().get(..tag.len()).is_some_and(|own| own.eq_ignore_ascii_case(tag));
        if options.header && options.dialect.is_none() && (starts_with(b"<!doctype html") || starts_with(b"<html")) {
            return Err(Error::input(
                "it is a web page, not a table; if it is rows of HTML with no header, set the option header=false",
            ));
        }
        let format = named.or_else(|| recognised(&head, true)).unwrap_or(&csv::CSV);
        if let Some(path) = options.path.as_deref().filter(|_| format.name == json::FORMAT.name) {
            text = text.array_at(path.into());
            head = text.head(HEAD_BYTES)?;
        }
        // All of a file must be looked at before it is known to quote everything.
        let is_quoted =
            |line: &[u8]| line.trim_ascii_start().first().is_some_and(|&first| Some(first) == options.quote);
        let may_quote_everything = options.header
            && options.dialect.is_none()
            && head.split(|&byte| byte == b'\n').take(MOST_TITLE_LINES).any(is_quoted);
        if blob.is_none()
            && (is_read_twice || may_quote_everything || matches!(format.open, Open::Text { is_read_twice: true, .. }))
        {
            let spooled;
            (spooled, text) = text.spool(runtime)?;
            blob = Some(spooled);
        }
        Ok(Self { format, content: Content::Text(TextFile { blob, text, head }) })
    }

    /// `None` for a pipe that is read once.
    pub fn blob(&self) -> Option<Blob> {
        match &self.content {
            Content::Binary(blob) => Some(blob.clone()),
            Content::Text(file) => file.blob.clone(),
        }
    }

    /// `None` for a text file with nothing in it, as Spark writes for an empty partition.
    pub fn open(self, opening: &mut Opening) -> Result<Option<Arc<dyn Part>>> {
        match (self.format.open, self.content) {
            (Open::Binary(open), Content::Binary(blob)) => open(blob, opening).map(Some),
            (Open::Text { open, .. }, Content::Text(file)) => open(file, opening),
            _ => Err(Error::internal("a file went to the wrong reader")),
        }
    }
}

fn recognised(start: &[u8], is_text: bool) -> Option<&'static Format> {
    FORMATS.into_iter().find(|format| format.is_text() == is_text && (format.recognises)(start))
}
