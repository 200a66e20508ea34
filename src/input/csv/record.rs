//! The tokenizer that knows every option and names every fault, one record at a time.

use crate::input::options::{Mode, ReadOptions};

#[derive(Clone, Debug)]
pub(super) struct Syntax {
    pub separator: Vec<u8>,
    pub quote: Option<u8>,
    /// Escapes a quote or itself inside quotes. Doubled quotes work too.
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    pub trim_leading: bool,
    pub trim_trailing: bool,
    pub mode: Mode,
}

impl Syntax {
    pub fn new(separator: &str, options: &ReadOptions) -> Self {
        let &ReadOptions { quote, escape, comment, trim_leading, trim_trailing, mode, .. } = options;
        Self { separator: separator.into(), quote, escape, comment, trim_leading, trim_trailing, mode }
    }

    fn skip_blanks(&self, bytes: &[u8], mut position: usize) -> usize {
        while matches!(bytes.get(position), Some(b' ' | b'\t')) && !bytes[position..].starts_with(&self.separator) {
            position += 1;
        }
        position
    }

    /// Where the unquoted text at `position` ends, and where its first quote is.
    fn field_end(&self, bytes: &[u8], mut position: usize) -> (usize, Option<usize>) {
        let mut first_quote = None;
        while let Some(&byte) = bytes.get(position) {
            if byte == b'\n'
                || byte == b'\r'
                || (byte == self.separator[0] && bytes[position..].starts_with(&self.separator))
            {
                break;
            }
            if Some(byte) == self.quote {
                first_quote.get_or_insert(position);
            }
            position += 1;
        }
        (position, first_quote)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    StrayQuote { after_blank: bool },
    TextAfterQuote,
    Unclosed,
}

impl Fault {
    pub fn advice(self, syntax: &Syntax) -> String {
        let escape = match syntax.escape {
            None => r"if quotes are escaped with a backslash, as Spark does it, set the option escape=\",
            Some(_) => "if backslashes are plain text in this file, set the option escape=\"",
        };
        match self {
            Self::StrayQuote { after_blank: true } => {
                "a stray quote after a space; if spaces follow the separators, set the option ignoreLeadingWhiteSpace=true".into()
            }
            Self::StrayQuote { .. } => {
                format!("a stray quote inside a field; {escape}; if quotes are plain text, set the option quote to nothing (quote=)")
            }
            Self::TextAfterQuote => format!("text follows a closing quote; {escape}; or check the options sep and ignoreTrailingWhiteSpace"),
            Self::Unclosed => format!("a quote is not closed; the file may be cut short; {escape}"),
        }
    }
}

/// The last record that was read. A faulty one is read as leniently as can be.
#[derive(Default)]
pub(super) struct Record {
    text: Vec<u8>,
    /// Where each kept field ends in `text`, and whether it was quoted.
    fields: Vec<(usize, bool)>,
    pub count: usize,
    filled: bool,
    /// The first fault and its position, unless a quote is never closed.
    pub fault: Option<(usize, Fault)>,
    pub is_comment: bool,
    pub has_line_end: bool,
}

impl Record {
    /// Reads the record at `start`, keeping its first `keep` fields, and returns where the next one starts.
    pub fn read(&mut self, bytes: &[u8], start: usize, syntax: &Syntax, keep: usize) -> usize {
        self.text.clear();
        self.fields.clear();
        (self.count, self.filled, self.fault) = (0, false, None);
        self.is_comment = syntax.comment.is_some() && bytes.get(start).copied() == syntax.comment;
        let mut position = start;
        while !self.is_comment {
            let (text_start, quoted);
            (text_start, (position, quoted)) = (self.text.len(), self.read_field(bytes, position, syntax));
            self.filled |= quoted || self.text.len() > text_start;
            self.count += 1;
            if self.count <= keep {
                self.fields.push((self.text.len(), quoted))
            } else {
                self.text.truncate(text_start)
            }
            if !bytes[position..].starts_with(&syntax.separator) {
                break;
            }
            position += syntax.separator.len();
        }
        let next;
        (next, self.has_line_end) = next_line(bytes, position);
        next
    }

    fn read_field(&mut self, bytes: &[u8], field_start: usize, syntax: &Syntax) -> (usize, bool) {
        let mut position = if syntax.trim_leading { syntax.skip_blanks(bytes, field_start) } else { field_start };
        let quote = syntax.quote.filter(|quote| bytes.get(position) == Some(quote));
        if let Some(quote) = quote {
            position = self.read_quoted(bytes, position, quote, syntax.escape.unwrap_or(quote));
        }
        let (end, stray) = syntax.field_end(bytes, position);
        let rest = if syntax.trim_trailing { bytes[position..end].trim_ascii_end() } else { &bytes[position..end] };
        self.text.extend_from_slice(rest);
        let fault = match quote {
            Some(_) => (!rest.is_empty()).then_some((position, Fault::TextAfterQuote)),
            None => stray.map(|at| (at, Fault::StrayQuote { after_blank: syntax.skip_blanks(bytes, position) == at })),
        };
        self.fault = self.fault.or(fault);
        (end, quote.is_some())
    }

    /// Returns the position after the closing quote.
    fn read_quoted(&mut self, bytes: &[u8], opening: usize, quote: u8, escape: u8) -> usize {
        let mut position = opening + 1;
        while let Some(found) = memchr::memchr2(quote, escape, &bytes[position..]) {
            let at = position + found;
            self.text.extend_from_slice(&bytes[position..at]);
            match bytes.get(at + 1) {
                Some(&next) if next == quote || (next == escape && bytes[at] == escape) => {
                    self.text.push(next);
                    position = at + 2;
                }
                _ if bytes[at] == quote => return at + 1,
                _ => {
                    self.text.push(escape);
                    position = at + 1;
                }
            }
        }
        self.fault = Some((opening, Fault::Unclosed));
        bytes.len()
    }

    /// `None` for an empty field without quotes, and for one that the record lacks.
    pub fn field(&self, index: usize) -> Option<&[u8]> {
        let &(end, quoted) = self.fields.get(index)?;
        let start = index.checked_sub(1).map_or(0, |before| self.fields[before].0);
        (quoted || start < end).then(|| &self.text[start..end])
    }

    /// The kept fields, with NULL as nothing.
    pub fn fields(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.fields.len()).map(|index| self.field(index).unwrap_or_default())
    }

    /// An empty line, or one of spaces.
    pub fn is_blank(&self) -> bool {
        self.count == 1
            && (!self.filled || matches!(self.fields[..], [(_, false)] if self.text.trim_ascii().is_empty()))
    }

    pub fn is_separators_only(&self) -> bool {
        self.count > 1 && !self.filled
    }

    pub fn is_unclosed(&self) -> bool {
        matches!(self.fault, Some((_, Fault::Unclosed)))
    }
}

/// Where the line after `position` starts, and whether a line end comes before it.
pub(super) fn next_line(bytes: &[u8], position: usize) -> (usize, bool) {
    match bytes[position..].iter().position(|&byte| byte == b'\n' || byte == b'\r') {
        Some(found) => (position + found + 1 + usize::from(bytes[position + found..].starts_with(b"\r\n")), true),
        None => (bytes.len(), false),
    }
}
