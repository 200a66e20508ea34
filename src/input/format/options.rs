//! Reading options, under Spark's names.

use encoding_rs::Encoding;

use super::dialect::Dialect;
use crate::error::{Error, Result};
use crate::input::storage::Access;
use crate::value::{BinaryFormat, Conventions, Pattern, Zone};
use crate::wording::{nearest, quoted};

const NAMES: [&str; 46] = [
    "format",
    "dialect",
    "columns",
    "lineSep",
    "binaryFormat",
    "header",
    "sep",
    "delimiter",
    "quote",
    "escape",
    "comment",
    "encoding",
    "charset",
    "nullValue",
    "nanValue",
    "positiveInf",
    "negativeInf",
    "dateFormat",
    "timestampFormat",
    "timeZone",
    "ignoreLeadingWhiteSpace",
    "ignoreTrailingWhiteSpace",
    "inferSchema",
    "mode",
    "multiLine",
    "mergeSchema",
    "pathGlobFilter",
    "recursiveFileLookup",
    "skipRows",
    "decimalSeparator",
    "thousandsSeparator",
    "sheet",
    "versionAsOf",
    "timestampAsOf",
    "driver",
    "dbtable",
    "query",
    "quotedNulls",
    "entry",
    "path",
    "keepEmptyRows",
    "ignoreAnnotations",
    "asOf",
    "endpoint",
    "region",
    "profile",
];

/// Spark's options that change nothing of what is read: with any value, or with those that are listed.
const INERT: [(&str, &[&str]); 31] = [
    ("allowNonNumericNumbers", &["true"]),
    ("batchsize", &[]),
    ("codec", &[]),
    ("columnNameOfCorruptRecord", &[]),
    ("compression", &[]),
    ("datetimeRebaseMode", &["corrected", "exception"]),
    ("emptyValue", &[""]),
    ("enforceSchema", &[]),
    ("escapeQuotes", &[]),
    ("fetchsize", &[]),
    ("ignoreCorruptFiles", &["false"]),
    ("ignoreMissingFiles", &["false"]),
    ("ignoreNullFields", &[]),
    ("inputBufferSize", &[]),
    ("int96RebaseMode", &["corrected", "exception"]),
    ("locale", &["en-us"]),
    ("lowerBound", &[]),
    ("maxCharsPerColumn", &[]),
    ("maxColumns", &[]),
    ("maxMalformedLogPerPartition", &[]),
    ("numPartitions", &[]),
    ("partitionColumn", &[]),
    ("preferDate", &["true"]),
    ("prefersDecimal", &[]),
    ("primitivesAsString", &["false"]),
    ("pushDownPredicate", &[]),
    ("queryTimeout", &[]),
    ("quoteAll", &[]),
    ("samplingRatio", &[]),
    ("unescapedQuoteHandling", &["raise_error"]),
    ("upperBound", &[]),
];

/// The options that only some formats take, with those formats and whether the option chooses the table.
const OF_FORMATS: [(&[&str], &[&str], bool); 11] = [
    (&["asOf"], &["store"], true),
    (&["endpoint", "region", "profile"], &["object store"], false),
    (&["entry"], &["zip"], true),
    (&["path"], &["json"], false),
    (&["sheet"], &["excel"], true),
    (&["versionAsOf", "timestampAsOf"], &["delta"], true),
    (&["dbtable", "query"], &["database"], true),
    (&["header", "columns", "skipRows", "nullValue"], &["csv", "excel"], false),
    (&["dialect", "sep", "delimiter", "quote", "escape", "comment"], &["csv"], false),
    (&["ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace", "keepEmptyRows"], &["csv"], false),
    (&["encoding", "charset", "lineSep"], &["csv", "json"], false),
];

/// What to do with a row that does not parse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    FailFast,
    DropMalformed,
    Permissive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineEnd {
    Any,
    Lf,
    CrLf,
    Cr,
}

/// The reading options of one input, checked and with their defaults filled in.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReadOptions {
    /// The name of a format, as it was given.
    pub format: Option<String>,
    pub dialect: Option<Dialect>,
    /// The names of a delimited file's columns.
    pub columns: Option<Vec<String>>,
    /// This matters only in the dialects where a carriage return can be data.
    pub line_end: Option<LineEnd>,
    pub header: bool,
    /// An option says so. A workbook has a header otherwise, also in a job, where CSV has none.
    pub denies_header: bool,
    /// An option says that there is one.
    pub affirms_header: bool,
    /// Found from the header if not given.
    pub separator: Option<String>,
    /// The separator to use, without looking at the header, if `separator` is not given.
    pub default_separator: Option<&'static str>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    pub encoding: Option<&'static Encoding>,
    /// The encoding is one whose files start with a byte order mark.
    pub expects_mark: bool,
    pub null_values: Vec<String>,
    pub trim_leading: bool,
    pub trim_trailing: bool,
    pub infer_schema: bool,
    pub mode: Mode,
    pub file_filter: Option<String>,
    pub recursive: Option<bool>,
    pub skip_rows: u64,
    pub conventions: Conventions,
    pub sheet: Option<String>,
    /// Which file of a zip archive, and which array of a JSON object.
    pub entry: Option<String>,
    pub path: Option<String>,
    pub keeps_empty_rows: bool,
    /// Which state of a Delta table to read, if not the latest.
    pub version: Option<u64>,
    pub timestamp: Option<String>,
    pub access: Access,
    /// Which date of a store to read, if not the latest.
    pub as_of: Option<String>,
    /// How to reach a database, and what to read of it.
    pub driver: Option<String>,
    pub table: Option<String>,
    pub query: Option<String>,
    /// A column is masked, so errors show no names from files and no values of `k=v` folders.
    pub redact: bool,
    /// Columns keep their storage types.
    pub ignores_annotations: bool,
    /// A `nullValue` is NULL in quotes too. Without one, so is `""`.
    pub has_quoted_nulls: bool,
    /// If this table has no header, `--by-position` will name its columns. An empty file is then no error.
    pub awaits_names: bool,
    /// Only the names of its columns will be wanted.
    pub is_only_named: bool,
}

impl ReadOptions {
    /// The usual spelling of an option's name, if it is one of ours.
    pub fn known_name(name: &str) -> Option<&'static str> {
        NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(name.trim()))
    }

    /// The one name of an option that a store remembers: any that says how to read, and not what.
    pub fn lasting_name(name: &str) -> Option<&'static str> {
        match Self::known_name(name)? {
            "delimiter" => Some("sep"),
            "charset" => Some("encoding"),
            name => (!Self::chooses_table(name)
                && !["format", "driver", "endpoint", "region", "profile"].contains(&name))
            .then_some(name),
        }
    }

    /// Whether an option has an effect on a table of this format.
    pub fn applies(name: &str, format: &str) -> bool {
        of_formats(name).is_none_or(|(formats, _)| formats.contains(&format))
    }

    /// Whether an option says what value a text spells.
    pub fn is_convention(name: &str) -> bool {
        let is_one = |word: &str| name.to_ascii_lowercase().ends_with(word) && !name.eq_ignore_ascii_case("format");
        ["format", "separator", "zone", "inf", "nanvalue"].into_iter().any(is_one)
    }

    /// Whether an option says which table to read, and not how.
    pub fn chooses_table(name: &str) -> bool {
        of_formats(name).is_some_and(|(_, chooses)| chooses)
    }

    pub fn parse(given: &[(String, String)], in_job: bool) -> Result<Self> {
        let mut options = Self { header: !in_job, quote: Some(b'"'), ..Self::default() };
        if in_job {
            (options.default_separator, options.escape) = (Some(","), Some(b'\\'));
        }
        // These two are applied first, so that the other options override the defaults that they set.
        let rank = |name: &str| ["dialect", "columns"].iter().position(|first| name.trim().eq_ignore_ascii_case(first));
        let mut given: Vec<_> = given.iter().collect();
        given.sort_by_key(|(name, _)| rank(name).unwrap_or(usize::MAX));
        for (name, value) in given {
            if !options
                .set(&name.trim().to_ascii_lowercase(), value)
                .map_err(|error| error.within(format!("option {name}")))?
                && !is_inert(name, value)
            {
                let close = nearest(name, NAMES).filter(|&(_, edits)| edits <= 3 && edits < name.len());
                let hint = close.map_or(String::new(), |(known, _)| format!("; did you mean {known}?"));
                return Err(Error::usage(format!("the option {} is not known{hint}", quoted(name))));
            }
        }
        if options.dialect.is_none_or(|dialect| dialect == Dialect::PostgresCsv) {
            options.escape = options.escape.filter(|&escape| options.quote.is_some_and(|quote| quote != escape));
        } else if let Some(escape) = options.escape
            && (options.quote == Some(escape) || options.separator.iter().any(|text| text.as_bytes().contains(&escape)))
        {
            return Err(Error::usage(
                "under this dialect the option escape must differ from quote and sep, or NULL cannot be told from text; export with the default escape",
            ));
        }
        if options.version.is_some() && options.timestamp.is_some() {
            return Err(Error::usage("give the option versionAsOf or timestampAsOf, not both"));
        }
        if options.table.is_some() && options.query.is_some() {
            return Err(Error::usage("give the option dbtable or query, not both"));
        }
        let Conventions { decimal_separator, thousands_separator, .. } = options.conventions;
        if thousands_separator == Some(decimal_separator.unwrap_or('.')) {
            return Err(Error::usage("thousandsSeparator and decimalSeparator must differ"));
        }
        if options
            .separator
            .as_ref()
            .zip(options.quote)
            .is_some_and(|(separator, quote)| separator.contains(char::from(quote)))
        {
            return Err(Error::usage("the options sep and quote must differ"));
        }
        Ok(options)
    }

    /// Whether what looks like a byte order mark belongs to the first cell, as in MySQL's dumps, which hold any bytes.
    pub fn mark_is_data(&self) -> bool {
        self.dialect.is_some_and(Dialect::is_mysql) && !self.header && !self.expects_mark
    }

    /// Returns whether the option is known.
    fn set(&mut self, name: &str, value: &str) -> Result<bool> {
        let wrong = |expected: &str| Error::usage(format!("{} is not {expected}", quoted(value)));
        let flag = || value.trim().to_ascii_lowercase().parse::<bool>().map_err(|_| wrong("true or false"));
        let unescaped = || unescaped(value).ok_or_else(|| wrong(r"text with escapes such as \t, \\ and \u0001"));
        let byte = || match unescaped()?.as_bytes() {
            [] | [0] => Ok(None),
            &[byte] if byte != b'\n' && byte != b'\r' => Ok(Some(byte)),
            _ => Err(wrong("one ASCII character")),
        };
        let mark = || {
            value
                .parse::<char>()
                .ok()
                .filter(|c| !c.is_alphanumeric() && !"+-".contains(*c))
                .ok_or_else(|| wrong("one punctuation mark"))
        };
        let conventions = &mut self.conventions;
        match name {
            "format" => self.format = Some(value.into()),
            "dialect" => {
                let dialect = Dialect::named(value)
                    .ok_or_else(|| wrong("postgres-csv, postgres-text, mysql-outfile or mysql-batch"))?;
                let separator;
                (separator, self.quote, self.escape) = dialect.punctuation();
                (self.dialect, self.header, self.separator) =
                    (Some(dialect), dialect.has_header(), Some(separator.into()));
                conventions.binary_format = dialect.is_mysql().then_some(BinaryFormat::Raw);
            }
            "columns" => {
                let names = names(value).ok_or_else(|| wrong("a list of different names, such as id,name,\"a,b\""))?;
                (self.columns, self.header, self.denies_header) = (Some(names), false, true);
            }
            "linesep" => {
                self.line_end = Some(match unescaped()?.as_str() {
                    "\n" => LineEnd::Lf,
                    "\r\n" => LineEnd::CrLf,
                    "\r" => LineEnd::Cr,
                    _ => return Err(wrong(r"\n, \r\n or \r")),
                })
            }
            "binaryformat" => {
                conventions.binary_format = Some(match value.trim().to_ascii_lowercase().as_str() {
                    "hex" => BinaryFormat::Hex,
                    "base64" => BinaryFormat::Base64,
                    "raw" => BinaryFormat::Raw,
                    _ => return Err(wrong("hex, base64 or raw")),
                })
            }
            "header" => (self.header, self.affirms_header, self.denies_header) = (flag()?, flag()?, !flag()?),
            "sep" | "delimiter" => {
                let separator = Some(unescaped()?).filter(|text| !text.is_empty() && !text.contains(['\n', '\r']));
                self.separator = Some(separator.ok_or_else(|| wrong("a separator"))?);
            }
            "quote" => self.quote = byte()?,
            "escape" => self.escape = byte()?,
            "comment" => self.comment = byte()?,
            "encoding" | "charset" => {
                self.encoding =
                    Some(encoding(value).ok_or_else(|| wrong("a known encoding, such as windows-1252 or UTF-16LE"))?);
                self.expects_mark = value.to_ascii_lowercase().ends_with("sig")
                    || self.encoding.is_some_and(|encoding| encoding.name().starts_with("UTF-16"));
            }
            "nullvalue" => self.null_values.push(value.into()),
            "nanvalue" => conventions.special_floats.push((value.into(), f64::NAN)),
            "positiveinf" => conventions.special_floats.push((value.into(), f64::INFINITY)),
            "negativeinf" => conventions.special_floats.push((value.into(), f64::NEG_INFINITY)),
            "dateformat" => conventions.date_format = Some(Pattern::new(value)?),
            "timestampformat" => conventions.timestamp_format = Some(Pattern::new(value)?),
            "timezone" => {
                conventions.zone = Some(
                    Zone::parse(value.trim()).ok_or_else(|| wrong("a time zone, such as Europe/Paris or +02:00"))?,
                )
            }
            "decimalseparator" => conventions.decimal_separator = Some(mark()?).filter(|&mark| mark != '.'),
            "thousandsseparator" => conventions.thousands_separator = Some(mark()?),
            "ignoreleadingwhitespace" => self.trim_leading = flag()?,
            "ignoretrailingwhitespace" => self.trim_trailing = flag()?,
            "inferschema" => self.infer_schema = flag()?,
            "mode" => {
                self.mode = match value.to_ascii_uppercase().as_str() {
                    "FAILFAST" => Mode::FailFast,
                    "DROPMALFORMED" => Mode::DropMalformed,
                    "PERMISSIVE" => Mode::Permissive,
                    _ => return Err(wrong("FAILFAST, DROPMALFORMED or PERMISSIVE")),
                }
            }
            "multiline" | "mergeschema" => drop(flag()?),
            "pathglobfilter" => self.file_filter = Some(value.into()),
            "recursivefilelookup" => self.recursive = Some(flag()?),
            "skiprows" => self.skip_rows = value.trim().parse().map_err(|_| wrong("a number of lines"))?,
            "sheet" => self.sheet = Some(value.into()),
            "entry" => self.entry = Some(value.into()),
            "path" => self.path = Some(value.into()),
            "keepemptyrows" => self.keeps_empty_rows = flag()?,
            "versionasof" => self.version = Some(value.trim().parse().map_err(|_| wrong("a version's number"))?),
            "timestampasof" => self.timestamp = Some(value.trim().into()),
            "quotednulls" => self.has_quoted_nulls = flag()?,
            "ignoreannotations" => self.ignores_annotations = flag()?,
            "endpoint" if value.contains(['@', '?']) => {
                return Err(Error::usage("give its credentials in a profile, not in the URL"));
            }
            "endpoint" => self.access.endpoint = Some(value.trim().into()),
            "asof" => self.as_of = Some(value.trim().into()),
            "region" => self.access.region = Some(value.trim().into()),
            "profile" => self.access.profile = Some(value.trim().into()),
            "driver" => self.driver = Some(value.into()),
            "dbtable" => self.table = Some(value.into()),
            "query" => self.query = Some(value.into()),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn of_formats(name: &str) -> Option<(&'static [&'static str], bool)> {
    let name = ReadOptions::known_name(name)?;
    OF_FORMATS.iter().find(|(names, ..)| names.contains(&name)).map(|&(_, formats, chooses)| (formats, chooses))
}

fn is_inert(name: &str, value: &str) -> bool {
    let values = INERT.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())).map(|(_, values)| values);
    values.is_some_and(|values| values.is_empty() || values.iter().any(|own| own.eq_ignore_ascii_case(value)))
}

/// Parses a list of names as one line of CSV. `None` if a name is blank or repeated.
fn names(list: &str) -> Option<Vec<String>> {
    let mut records = csv::ReaderBuilder::new().has_headers(false).from_reader(list.as_bytes()).into_records();
    let names: Vec<String> = records.next()?.ok()?.iter().map(String::from).collect();
    let different: std::collections::HashSet<_> = names.iter().filter(|name| !name.trim().is_empty()).collect();
    (records.next().is_none() && different.len() == names.len()).then_some(names)
}

/// Undoes the escapes that Spark allows for characters that are hard to type: `\t`, `\\`, `\u0001`.
fn unescaped(value: &str) -> Option<String> {
    if value.len() > 1 && value.contains('\\') {
        serde_json::from_str(&format!("\"{value}\"")).ok()
    } else {
        Some(value.into())
    }
}

/// Finds an encoding by its label, or by Python's or Java's, such as `latin-1`, `utf_16_le` and `utf-8-sig`.
fn encoding(label: &str) -> Option<&'static Encoding> {
    let label = label.to_ascii_lowercase();
    let dashed = label.replace('_', "-").replace("-sig", "").replace("16-", "16");
    [&label, &dashed, &dashed.replace('-', "")]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}
