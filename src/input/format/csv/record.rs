//! The tokenizer that knows every option and names every fault, one record at a time.

use super::syntax::{Syntax, unescape};
use crate::input::format::options::Mode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    StrayQuote { after_blank: bool },
    TextAfterQuote,
    Unclosed,
    LoneEscape,
}

impl Fault {
    pub fn advice(self, syntax: &Syntax) -> String {
        let escape = match (syntax.dialect, syntax.quote_escape) {
            (Some(_), _) => "check that the options dialect, quote and escape are those of the export",
            (_, None) => r"if quotes are escaped with a backslash, as Spark does it, set the option escape=\",
            (_, Some(_)) => "if backslashes are plain text in this file, set the option escape=\"",
        };
        let advice = match self {
            Self::StrayQuote { after_blank: true } => {
                "a stray quote after a space; if spaces follow the separators, set the option ignoreLeadingWhiteSpace=true".into()
            }
            Self::StrayQuote { .. } => {
                format!("a stray quote inside a field; {escape}; if quotes are plain text, set the option quote to nothing (quote=)")
            }
            Self::TextAfterQuote => format!("text follows a closing quote; {escape}; or check the options sep and ignoreTrailingWhiteSpace"),
            Self::Unclosed => format!("a quote is not closed; the file may be cut short; {escape}"),
            Self::LoneEscape => format!("it ends inside an escape; the file may be cut short; {escape}"),
        };
        advice + syntax.dialect_hint()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum FieldForm {
    Bare,
    Quoted,
    Null,
}

/// The last record that was read. A faulty one is read as Spark's lenient modes read it.
#[derive(Default)]
pub(super) struct Record {
    text: Vec<u8>,
    /// Where each kept field ends in `text`, and how it was written.
    fields: Vec<(usize, FieldForm)>,
    pub count: usize,
    filled: bool,
    /// The first fault and its position, unless the record is cut short.
    pub fault: Option<(usize, Fault)>,
    /// A field without quotes around it has one inside, which is text.
    has_inner_quote: bool,
    pub is_comment: bool,
    pub has_line_end: bool,
}

impl Record {
    pub fn with_capacity(bytes: usize, fields: usize) -> Self {
        Self { text: Vec::with_capacity(bytes), fields: Vec::with_capacity(fields), ..Self::default() }
    }

    /// Reads the record at `start`, keeping its first `keep` fields, and returns where the next one starts.
    pub fn read(&mut self, bytes: &[u8], start: usize, syntax: &Syntax, keep: usize) -> usize {
        self.text.clear();
        self.fields.clear();
        (self.count, self.filled, self.fault, self.has_inner_quote) = (0, false, None, false);
        self.is_comment = syntax.comment.is_some() && bytes.get(start).copied() == syntax.comment;
        if self.is_comment {
            let next;
            (next, self.has_line_end) = next_line(bytes, start);
            return next;
        }
        let mut position = start;
        loop {
            let (text_start, form);
            (text_start, (position, form)) = (self.text.len(), self.read_field(bytes, position, syntax));
            self.filled |= form == FieldForm::Quoted || self.text.len() > text_start;
            self.count += 1;
            if self.count <= keep {
                self.fields.push((self.text.len(), form))
            } else {
                self.text.truncate(text_start)
            }
            if !bytes[position..].starts_with(&syntax.separator) {
                break;
            }
            position += syntax.separator.len();
        }
        self.has_line_end = position < bytes.len();
        position + syntax.line_end_length(&bytes[position..])
    }

    fn read_field(&mut self, bytes: &[u8], field_start: usize, syntax: &Syntax) -> (usize, FieldForm) {
        let start = if syntax.trim_leading { skip_blanks(bytes, field_start, syntax) } else { field_start };
        let (text_start, quote) = (self.text.len(), syntax.quote.filter(|quote| bytes.get(start) == Some(quote)));
        let position = quote.map_or(start, |quote| self.read_quoted(bytes, start, quote, syntax));
        let (end, stray) = self.pass_unquoted(bytes, position, syntax);
        let rest = if syntax.trim_trailing { bytes[position..end].trim_ascii_end() } else { &bytes[position..end] };
        if quote.is_none() {
            let fault = |at| (at, Fault::StrayQuote { after_blank: skip_blanks(bytes, start, syntax) == at });
            // After a space it may have been meant to open the field, and a database would have escaped it.
            let is_text = |(_, fault): &(usize, Fault)| {
                *fault == Fault::StrayQuote { after_blank: false } && syntax.dialect.is_none()
            };
            self.has_inner_quote |= stray.is_some();
            self.fault = self.fault.or(stray.map(fault).filter(|own| !is_text(own)));
            unescape(rest, syntax.escape, None, &mut self.text);
            return (end, if syntax.is_null(rest) { FieldForm::Null } else { FieldForm::Bare });
        }
        if rest.is_empty() {
            let is_null = syntax.is_quoted_null(&self.text[text_start..]);
            return (end, if is_null { FieldForm::Null } else { FieldForm::Quoted });
        }
        self.fault = self.fault.or(Some((position, Fault::TextAfterQuote)));
        self.text.truncate(text_start);
        self.text.extend_from_slice(&bytes[start..position + rest.len()]);
        (end, FieldForm::Bare)
    }

    /// Where the unquoted text at `position` ends, and where its first quote is.
    fn pass_unquoted(&mut self, bytes: &[u8], mut position: usize, syntax: &Syntax) -> (usize, Option<usize>) {
        let (mut first_quote, escape) = (None, syntax.escape.map(|escape| escape.byte));
        let marks = [syntax.separator[0], syntax.quote.unwrap_or(b'\n'), escape.unwrap_or(b'\n'), b'\n', b'\r'];
        loop {
            position += bytes[position..]
                .iter()
                .take_while(|&&byte| marks.iter().fold(true, |is_plain, &mark| is_plain & (byte != mark)))
                .count();
            let Some(&byte) = bytes.get(position) else { break };
            if (matches!(byte, b'\n' | b'\r') && syntax.line_end_length(&bytes[position..]) > 0)
                || (byte == syntax.separator[0] && bytes[position..].starts_with(&syntax.separator))
            {
                break;
            }
            if Some(byte) == syntax.quote {
                first_quote.get_or_insert(position);
            } else if Some(byte) == escape && position + 1 == bytes.len() {
                self.fault = Some((position, Fault::LoneEscape));
            } else if Some(byte) == escape {
                position += 1;
            }
            position += 1;
        }
        (position, first_quote)
    }

    /// Returns the position after the closing quote.
    fn read_quoted(&mut self, bytes: &[u8], opening: usize, quote: u8, syntax: &Syntax) -> usize {
        let escape = syntax.escape.map(|escape| escape.byte).or(syntax.quote_escape).unwrap_or(quote);
        let (mut position, text_start) = (opening + 1, self.text.len());
        while let Some(found) = memchr::memchr2(quote, escape, &bytes[position..]) {
            let at = position + found;
            self.text.extend_from_slice(&bytes[position..at]);
            match bytes.get(at + 1) {
                Some(&next)
                    if next == quote
                        || (bytes[at] == escape && (next == escape && escape != quote || syntax.escape.is_some())) =>
                {
                    self.text.push(next);
                    position = at + 2;
                }
                _ if bytes[at] == quote => {
                    if syntax.escape.is_some() {
                        self.text.truncate(text_start);
                        unescape(&bytes[opening + 1..at], syntax.escape, Some(quote), &mut self.text);
                    }
                    return at + 1;
                }
                _ => {
                    self.text.push(escape);
                    position = at + 1;
                }
            }
        }
        self.fault = Some((opening, Fault::Unclosed));
        bytes.len()
    }

    fn text_of(&self, index: usize) -> &[u8] {
        &self.text[index.checked_sub(1).map_or(0, |before| self.fields[before].0)..self.fields[index].0]
    }

    /// `None` for NULL, and for a field that the record lacks.
    pub fn cell(&self, index: usize) -> Option<&[u8]> {
        (self.fields.get(index)?.1 != FieldForm::Null).then(|| self.text_of(index))
    }

    /// The text of the kept fields, also of those that spell NULL.
    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.fields.len()).map(|index| self.text_of(index))
    }

    /// Whether each of its first `count` fields is in quotes.
    pub fn is_all_quoted(&self, count: usize) -> bool {
        self.fields.iter().take(count).all(|&(_, form)| form == FieldForm::Quoted)
    }

    /// Whether one of its first `count` fields is empty without quotes.
    pub fn has_bare_empty(&self, count: usize) -> bool {
        self.fields()
            .zip(&self.fields)
            .take(count)
            .any(|(field, &(_, form))| form != FieldForm::Quoted && field.is_empty())
    }

    /// Whether a field is this text without quotes, and is not NULL.
    pub fn has_bare(&self, text: &[u8]) -> bool {
        self.fields().zip(&self.fields).any(|(field, &(_, form))| form == FieldForm::Bare && field == text)
    }

    /// An empty line, or one of spaces.
    pub fn is_blank(&self) -> bool {
        self.count == 1
            && (!self.filled || matches!(self.fields[..], [(_, FieldForm::Bare)] if self.text.trim_ascii().is_empty()))
    }

    /// Whether its quotes are all where a writer would put them.
    pub fn is_regular(&self) -> bool {
        self.fault.is_none() && !self.has_inner_quote
    }

    pub fn filled_fields(&self) -> usize {
        self.fields().filter(|field| !field.trim_ascii().is_empty()).count()
    }

    pub fn is_separators_only(&self) -> bool {
        self.count > 1 && !self.filled
    }

    pub fn is_cut_short(&self) -> bool {
        matches!(self.fault, Some((_, Fault::Unclosed | Fault::LoneEscape)))
    }

    /// The fault to report, if there is one and the mode does not let it be read as text.
    pub fn refusal(&self, syntax: &Syntax) -> Option<(usize, Fault)> {
        self.fault.filter(|_| syntax.mode == Mode::FailFast || self.is_cut_short())
    }
}

fn skip_blanks(bytes: &[u8], mut position: usize, syntax: &Syntax) -> usize {
    while matches!(bytes.get(position), Some(b' ' | b'\t')) && !bytes[position..].starts_with(&syntax.separator) {
        position += 1;
    }
    position
}

/// Where the line after `position` starts, and whether a line end comes before it.
pub(super) fn next_line(bytes: &[u8], position: usize) -> (usize, bool) {
    match bytes[position..].iter().position(|&byte| byte == b'\n' || byte == b'\r') {
        Some(found) => (position + found + 1 + usize::from(bytes[position + found..].starts_with(b"\r\n")), true),
        None => (bytes.len(), false),
    }
}
