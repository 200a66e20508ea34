//! Finds a file's separator and header, passing over titles but never over what could be data.

use super::record::{Record, next_line};
use super::syntax::Syntax;
use crate::error::{Error, Result};
use crate::exception::{Exception, Remarks};
use crate::input::format::dialect::{DIALECT_HINT, Dialect};
use crate::input::format::options::{LineEnd, ReadOptions};
use crate::input::format::part::{MOST_COLUMNS, MOST_TITLE_LINES, too_many_columns};
use crate::input::format::text::{check_utf8, count_lines, error_at};
use crate::input::storage::Text;
use crate::value::{Column, Type, loose_name};
use crate::wording::counted;

const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];
const FIRST_LOOK: usize = 64 << 10;
const LONGEST_LOOK: usize = 4 << 20;

/// What the start of a file tells: its syntax, its columns, and where its rows begin.
pub(super) struct Header {
    pub syntax: Syntax,
    pub columns: Vec<Column>,
    /// The fields in a row, with any nameless, empty ones at the end.
    pub width: usize,
    /// Every name in the header is quoted, which suggests a writer that quotes every field.
    pub is_all_quoted: bool,
    /// The bytes and the lines before the first row.
    pub preamble: (u64, u64),
    pub head: Vec<u8>,
    pub whole: bool,
}

pub(super) fn find(
    text: &mut Text,
    is_tsv: bool,
    keys: &[String],
    options: &ReadOptions,
    remarks: &mut Remarks,
) -> Result<Option<Header>> {
    let mut look = FIRST_LOOK;
    loop {
        let head = text.head(look)?;
        let whole = head.len() < look;
        let (start, declared) = skip_preamble(&head, options);
        let default = options.default_separator.map(|separator| if is_tsv { "\t" } else { separator });
        let given = options.separator.as_deref().or(declared.as_deref()).or(default);
        let mut syntaxes: Vec<_> = given
            .as_ref()
            .map_or(&SEPARATORS[..], std::slice::from_ref)
            .iter()
            .map(|separator| Syntax::new(separator, options))
            .collect();
        syntaxes.sort_by_key(|syntax| (syntax.separator == b"\t") != is_tsv);

        let search = Search {
            bytes: &head,
            syntaxes: &syntaxes,
            has_header: options.header,
            width: options.columns.as_ref().map(Vec::len),
        };
        let line = match options.dialect {
            Some(_) => search.first_record(start),
            None => search
                .line_with_keys(start, keys)
                .or_else(|| search.line_below_titles(start))
                .or_else(|| search.first_line(start)),
        };
        let mut record = Record::default();
        let end = line.map_or(head.len(), |(at, syntax)| record.read(&head, at, syntax, MOST_COLUMNS));
        if record.count > MOST_COLUMNS {
            return Err(too_many_columns());
        }
        if !whole && end == head.len() && look < LONGEST_LOOK {
            look *= 8;
            continue;
        }
        let skipped = search.line_starts(0).take_while(|&at| at < start).count() as u64;
        remarks.except(Exception::skipped_lines(skipped.min(options.skip_rows), "as the option skipRows asks"));
        let Some((at, syntax)) = line else {
            let has_no_rows = start == head.len() || options.dialect.is_some();
            let columns = match &options.columns {
                _ if !whole => return Err(Error::input("no header in its first 4 MiB; check the option skipRows")),
                Some(names) => given_columns(names),
                None if options.awaits_names && !options.header && has_no_rows => Vec::new(),
                None => return Ok(None),
            };
            let (syntax, width) = (syntaxes.swap_remove(0), columns.len().max(1));
            let preamble = (start as u64, count_lines(&head[..start]));
            return Ok(Some(Header { syntax, columns, width, is_all_quoted: false, preamble, head, whole }));
        };
        if head[..end].contains(&0) && options.header {
            return Err(Error::input(format!(
                "its header holds zero bytes; if it is UTF-16 text without a byte order mark, set the option encoding=UTF-16LE{}",
                syntax.dialect_hint()
            )));
        }
        if let Some((position, fault)) = record.refusal(syntax).filter(|_| options.header) {
            return Err(error_at(&head, 1, position, fault.advice(syntax)));
        }
        if !whole && end == head.len() {
            return Err(Error::input(
                "its first record is longer than the limit of 4 MiB for a header (others may reach 64 MiB)",
            ));
        }
        let rows_start = if options.header { end } else { start };
        let mut columns = match options.header {
            true => {
                check_utf8(&head[at..end], 1 + count_lines(&head[..at]), syntax.dialect_hint())?;
                search.pass_titles(start..at, syntax, record.filled_fields().max(1), remarks)?;
                record.fields().enumerate().map(|(index, name)| column(index, name)).collect()
            }
            false => (0..record.count).map(|index| column(index, b"")).collect::<Vec<_>>(),
        };
        let mut width = record.count;
        if let Some(names) = &options.columns {
            if names.len() != width
                && (options.header || !search.records(at, syntax).any(|row| row.count == names.len()))
            {
                return Err(Error::input(format!(
                    "the option columns has {}, but its first line has {}; check that option, and sep{}",
                    counted(names.len() as u64, "name"),
                    counted(width as u64, "field"),
                    syntax.dialect_hint()
                )));
            }
            (columns, width) = (given_columns(names), names.len());
        } else if options.header && options.dialect.is_none() {
            let named = record
                .fields()
                .enumerate()
                .filter(|(_, name)| !name.trim_ascii().is_empty())
                .last()
                .map_or(0, |(index, _)| index + 1);
            if named > 0 && named < record.count && search.only_fills(named, end, syntax) {
                columns.truncate(named);
            }
        }
        remarks.advice.extend(search.advice(at, syntax, options));
        let is_all_quoted = options.header && options.dialect.is_none() && record.is_all_quoted(columns.len());
        let preamble = (rows_start as u64, count_lines(&head[..rows_start]));
        return Ok(Some(Header { syntax: syntax.clone(), columns, width, is_all_quoted, preamble, head, whole }));
    }
}

fn given_columns(names: &[String]) -> Vec<Column> {
    names.iter().map(|name| Column::new(name, Type::Untyped)).collect()
}

/// Makes a column of a header's field. One without a name is `_c0` and so on, as in Spark.
fn column(index: usize, name: &[u8]) -> Column {
    let name = if name.trim_ascii().is_empty() { format!("_c{index}") } else { String::from_utf8_lossy(name).into() };
    Column::new(name, Type::Untyped)
}

/// Passes `skipRows` lines and Excel's `sep=;` line, and returns the separator that the latter declares.
fn skip_preamble(bytes: &[u8], options: &ReadOptions) -> (usize, Option<String>) {
    let declaration = |start: usize| {
        let end = next_line(bytes, start).0;
        let line = str::from_utf8(&bytes[start..end]).ok()?.trim_end_matches(['\r', '\n']).trim_matches('"');
        let separator = line.strip_prefix("sep=").or_else(|| line.strip_prefix("SEP="))?;
        (separator.chars().count() == 1 && options.dialect.is_none()).then(|| (end, separator.to_string()))
    };
    let start = (0..options.skip_rows.min(bytes.len() as u64)).fold(0, |start, _| next_line(bytes, start).0);
    match declaration(start) {
        Some((end, separator)) => (end, Some(separator)),
        None => (start, declaration(0).map(|(_, separator)| separator)),
    }
}

struct Search<'a> {
    bytes: &'a [u8],
    syntaxes: &'a [Syntax],
    has_header: bool,
    /// The number of columns, if the user named them.
    width: Option<usize>,
}

impl<'a> Search<'a> {
    fn line_starts(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |&at| Some(next_line(self.bytes, at).0))
            .take_while(|&at| at < self.bytes.len())
    }

    fn record(&self, at: usize, syntax: &Syntax) -> Record {
        let mut record = Record::default();
        record.read(self.bytes, at, syntax, MOST_COLUMNS);
        record
    }

    /// The whole records from `at` on.
    fn records(&self, mut at: usize, syntax: &'a Syntax) -> impl Iterator<Item = Record> {
        let next = move || {
            let mut record = Record::default();
            at = record.read(self.bytes, at, syntax, MOST_COLUMNS);
            record.has_line_end.then_some(record)
        };
        std::iter::from_fn(next).filter(|record| !record.is_comment && !record.is_blank())
    }

    fn line_with_keys(&self, start: usize, keys: &[String]) -> Option<(usize, &'a Syntax)> {
        if keys.is_empty() || !self.has_header {
            return None;
        }
        let holds_keys = |record: Record| {
            let names: Vec<_> = record
                .fields()
                .enumerate()
                .map(|(index, name)| loose_name(&column(index, name).name).into_owned())
                .collect();
            keys.iter().all(|key| names.iter().any(|name| *name == loose_name(key)))
        };
        let mut lines = self.line_starts(start).filter(|&at| !self.is_empty(at)).take(MOST_TITLE_LINES);
        lines.find_map(|at| Some((at, self.best_syntax(at, |syntax| holds_keys(self.record(at, syntax)))?)))
    }

    fn is_empty(&self, at: usize) -> bool {
        let empty = |record: Record| record.is_comment || record.is_blank() || record.is_separators_only();
        self.syntaxes.iter().any(|syntax| empty(self.record(at, syntax)))
    }

    /// With no key to go by: the first line of several names, if those above it have one text each and those below it are
    /// as wide. A name has no digits alone, and a blank after the separator is a sign of prose.
    fn line_below_titles(&self, start: usize) -> Option<(usize, &'a Syntax)> {
        let mut lines = self
            .line_starts(start)
            .filter(|&at| self.has_header && !self.is_empty(at))
            .take(MOST_TITLE_LINES)
            .enumerate();
        let is_name =
            |name: &[u8]| name.first().is_some_and(|&first| !first.is_ascii_digit() && !b" -".contains(&first));
        let (titles, at, syntax) = lines.find_map(|(titles, at)| {
            Some((
                titles,
                at,
                self.best_syntax(at, |syntax| {
                    let record = self.record(at, syntax);
                    record.filled_fields() > 1 && self.records(at, syntax).take(20).all(|own| own.count == record.count)
                })?,
            ))
        })?;
        let is_title = |at: usize| {
            let record = self.record(at, syntax);
            self.is_empty(at)
                || record.filled_fields() == 1 && record.fields().next().is_some_and(|first| !first.is_empty())
        };
        let is_header = self.record(at, syntax).fields().all(is_name) && self.records(at, syntax).nth(1).is_some();
        (titles > 0 && is_header && self.line_starts(start).take_while(|&own| own < at).all(is_title))
            .then_some((at, syntax))
    }

    fn first_line(&self, start: usize) -> Option<(usize, &'a Syntax)> {
        let at = self.line_starts(start).find(|&at| !self.is_empty(at))?;
        Some((at, self.best_syntax(at, |_| true)?))
    }

    /// Finds the first record of a database's export, which has no titles or blank lines to skip.
    fn first_record(&self, start: usize) -> Option<(usize, &'a Syntax)> {
        let syntax = self.syntaxes.first()?;
        let at = self.line_starts(start).find(|&at| !self.record(at, syntax).is_comment)?;
        (syntax.closing_line(&self.bytes[at..]) != Some(0)).then_some((at, syntax))
    }

    /// Warns where the sampled rows suggest a wrong option, such as `\N` in a file that is read without a dialect.
    fn advice(&self, start: usize, syntax: &'a Syntax, options: &ReadOptions) -> Vec<String> {
        let (rows, mut notes) = (&self.bytes[start..], Vec::new());
        let has_marker = || self.records(start, syntax).any(|record| record.has_bare(br"\N"));
        if syntax.dialect.is_none() && memchr::memmem::find(rows, br"\N").is_some() && has_marker() {
            notes.push(format!(r"some fields are \N, which is read as text{DIALECT_HINT}"));
        }
        if options.mark_is_data() && self.bytes.starts_with("\u{feff}".as_bytes()) && start == 0 {
            notes.push("its first cell starts with a byte order mark, which is read as data; if an editor added it, set the option encoding=utf-8-sig".into());
        }
        if syntax.dialect == Some(Dialect::MysqlBatch) && options.null_values.is_empty() {
            notes.push("mysql --batch writes the text 'NULL' as it writes NULL; INTO OUTFILE tells them apart".into());
        }
        if syntax.line_end == LineEnd::Lf && options.line_end.is_none() {
            let mut feeds = memchr::memchr_iter(b'\n', rows).filter(|&at| !syntax.is_escaped(rows, at)).peekable();
            if feeds.peek().is_some() && feeds.all(|at| rows[..at].ends_with(b"\r")) {
                notes.push(r"its lines end in a carriage return, which is read as data; if it is not, set the option lineSep=\r\n".into());
            }
        }
        notes
    }

    /// Prefers a separator that gives the named columns, then one that splits the line, then one that splits the next lines alike, then more fields.
    fn best_syntax(&self, at: usize, allowed: impl Fn(&Syntax) -> bool) -> Option<&'a Syntax> {
        self.syntaxes.iter().rev().filter(|syntax| allowed(syntax)).max_by_key(|syntax| {
            let first = self.record(at, syntax);
            let steady =
                self.records(at, syntax).take(20).all(|record| record.count == first.count && record.fault.is_none());
            (
                self.width == Some(first.count) && first.count > 1,
                first.is_regular(),
                first.count > 1,
                first.count > 1 && steady,
                first.count,
            )
        })
    }

    fn pass_titles(
        &self,
        lines: std::ops::Range<usize>,
        syntax: &Syntax,
        width: usize,
        remarks: &mut Remarks,
    ) -> Result<()> {
        let (mut titles, mut comments) = (0, 0);
        for at in self.line_starts(lines.start).take_while(|&at| at < lines.end) {
            let record = self.record(at, syntax);
            if record.count >= width && record.filled_fields() >= width.min(2) {
                let header_line = count_lines(&self.bytes[..lines.end]);
                let advice = format!(
                    "this could be data, yet the header is on line {}; if it is a title, set the option skipRows={header_line}",
                    header_line + 1
                );
                return Err(error_at(self.bytes, 1, at, advice));
            }
            comments += u64::from(record.is_comment);
            titles += u64::from(!record.is_comment && !record.is_blank());
        }
        remarks.except(Exception::skipped_lines(titles, "titles above the header"));
        remarks.except(Exception::skipped_lines(comments, "comments"));
        Ok(())
    }

    /// Whether the sampled rows have values in their first `named` fields only.
    fn only_fills(&self, named: usize, start: usize, syntax: &'a Syntax) -> bool {
        let last = self.line_starts(start).last().map(|at| self.record(at, syntax));
        self.records(start, syntax).chain(last).all(|record| record.fields().skip(named).all(<[u8]>::is_empty))
    }
}
