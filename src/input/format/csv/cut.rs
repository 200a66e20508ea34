//! Finds where a piece of delimited text may end.

use super::fast::{count_quotes, has_comment};
use super::record::Record;
use super::syntax::Syntax;
use crate::error::Result;
use crate::input::format::options::{LineEnd, Mode};
use crate::input::format::text::{Boundaries, error_at};

impl Boundaries for &Syntax {
    const HINT: &'static str = ". If a quote there is not closed, mend it or set the option escape or dialect";

    fn last_end(&mut self, bytes: &[u8], line: u64, last: bool) -> Result<usize> {
        // The line `\.` is never put in a piece. It stays in the buffer, so that any text after it is refused.
        match self.closing_line(bytes) {
            Some(0) => {
                return match bytes[2..].iter().position(|byte| !b"\r\n".contains(byte)) {
                    Some(at) => Err(error_at(bytes, line, 2 + at, AFTER_CLOSING_LINE)),
                    None => Ok(0),
                };
            }
            Some(end) => return Ok(end),
            None if last => return Ok(bytes.len()),
            None => {}
        }
        // A carriage return at the very end may be half of a line end.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        if let Some(end) = by_counting(bytes, self) {
            return Ok(end);
        }
        let (mut record, mut end) = (Record::default(), 0);
        loop {
            let next = record.read(bytes, end, self, 0);
            match record.refusal(self) {
                Some((at, fault)) if end == 0 && !record.is_cut_short() && at + 64 < bytes.len() => {
                    return Err(error_at(bytes, line, at, fault.advice(self)));
                }
                _ if record.has_line_end => end = next,
                _ => return Ok(end),
            }
        }
    }
}

const AFTER_CLOSING_LINE: &str = r"text follows the line \. that ends a table's rows; keep one table's rows in a file";

/// The end of the last line that has an even number of quotes before it. What is escaped does not count.
///
/// In valid text that is exactly the end of a record. After a fault it may not be, but then the piece that holds the
/// fault started at a true boundary and is refused.
fn by_counting(bytes: &[u8], syntax: &Syntax) -> Option<usize> {
    if has_comment(bytes, syntax) {
        return None;
    }
    let ends_line = |at: usize| match (syntax.line_end, bytes[at]) {
        (LineEnd::CrLf, b'\n') => bytes[..at].ends_with(b"\r") && !syntax.is_escaped(bytes, at - 1),
        (LineEnd::Any | LineEnd::Lf, b'\n') | (LineEnd::Any | LineEnd::Cr, b'\r') => !syntax.is_escaped(bytes, at),
        _ => false,
    };
    let Some(quote) = syntax.quote else {
        return memchr::memrchr2_iter(b'\n', b'\r', bytes).find(|&at| ends_line(at)).map(|at| at + 1);
    };
    let is_found = |escape: u8| memchr::memmem::find(bytes, &[escape, quote]).is_some();
    if syntax.mode != Mode::FailFast || syntax.quote_escape.is_some_and(is_found) {
        return None;
    }
    let escaped = syntax.escape.map_or(0, |escape| {
        memchr::memmem::find_iter(bytes, &[escape.byte, quote]).filter(|&at| syntax.is_escaped(bytes, at + 1)).count()
    });
    let mut quotes = match (syntax.dialect, &syntax.separator[..]) {
        (Some(_), _) => memchr::memchr_iter(quote, bytes).count() - escaped,
        (None, &[separator]) => count_quotes(bytes, quote, separator)?,
        (None, _) => memchr::memchr(quote, bytes).is_none().then_some(0)?,
    };
    let found = memchr::memchr3_iter(quote, b'\n', b'\r', bytes).rev().find(|&at| {
        quotes -= usize::from(bytes[at] == quote && !syntax.is_escaped(bytes, at));
        quotes.is_multiple_of(2) && ends_line(at)
    });
    found.map(|at| at + 1)
}
