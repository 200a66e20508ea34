//! Finds the objects in JSON text, and where it may be cut.

use crate::error::Result;
use crate::input::format::options::Mode;
use crate::input::format::part::Irregular;
use crate::input::format::text::{Boundaries, check_utf8, error_at};
use crate::value::MOST_NESTING;
use crate::value::json::{JsonFault, Members, members};

const LENIENT_HINT: &str = "; unless the file is one array, the option mode=DROPMALFORMED skips such lines";

/// Calls `each` with the fields and the position of every object in a piece.
pub(super) fn each_object(
    bytes: &[u8],
    line: u64,
    mode: Mode,
    mut each: impl FnMut(Members, usize) -> Result<()>,
) -> Result<Irregular> {
    let (text, mut position, mut irregular) = (check_utf8(bytes, line, "")?, 0, Irregular::default());
    while let Some(gap) = bytes[position..].iter().position(|byte| !b" \t\r\n,[]".contains(byte)) {
        let start = position + gap;
        let fault = match members(&text[start..]) {
            Ok((members, length)) => {
                position = start + length;
                each(members, start)?;
                continue;
            }
            Err(fault) => fault,
        };
        let may_skip = !spark_reads(&text[start..], &fault);
        if mode == Mode::FailFast || !may_skip {
            let advice =
                format!("this is not valid JSON ({}){}", fault.reason, if may_skip { LENIENT_HINT } else { "" });
            return Err(error_at(bytes, line, start + fault.at, advice));
        }
        position = start + malformed_length(&bytes[start..], fault.at);
        match mode {
            Mode::Permissive => irregular.repaired += each(Members(Vec::new()), start).map(|()| 1)?,
            _ => irregular.dropped += 1,
        }
    }
    Ok(irregular)
}

/// Whether Spark would read the text at this fault. Such a row must not be dropped as malformed, which would hide it.
fn spark_reads(text: &str, fault: &JsonFault) -> bool {
    let Some((before, rest)) = text.split_at_checked(fault.at) else { return false };
    let is_foreign = ["'", "INF", "+INF", "-INF"].iter().any(|word| rest.starts_with(word));
    fault.reason.starts_with("nesting") || (is_foreign && before.trim_ascii_end().ends_with(['{', '[', ',', ':']))
}

/// The length of the malformed row that `bytes` start with: its first line, and those that can only continue it.
fn malformed_length(bytes: &[u8], fault: usize) -> usize {
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let first = lines.next().unwrap_or_default();
    let mut length = first.len();
    if fault < length {
        return length;
    }
    for line in lines {
        let is_indented = line.starts_with(b" ") || line.starts_with(b"\t");
        match line.trim_ascii_start().first() {
            Some(b'{') if !is_indented || first.trim_ascii() != b"{" || follows_object(bytes, length) => break,
            Some(b'"' | b'}' | b']') | None => {}
            Some(_) if is_indented => {}
            Some(_) => break,
        }
        length += line.len();
    }
    length
}

fn follows_object(bytes: &[u8], at: usize) -> bool {
    bytes[..at].trim_ascii_end().ends_with(b"}")
}

/// The start of the last line that opens an object right after one closed, which nothing inside an object does.
fn last_safe_cut(bytes: &[u8]) -> usize {
    let opens = |at: usize| bytes[at..].iter().find(|byte| !b" \t".contains(byte)) == Some(&b'{');
    let mut line_starts = memchr::memrchr_iter(b'\n', bytes).map(|at| at + 1);
    line_starts.find(|&at| opens(at) && follows_object(bytes, at)).unwrap_or(0)
}

/// Checks what stands between the objects, and finds their ends by counting brackets.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Grammar {
    /// In a lenient mode brackets may not pair up, so the text is cut only where a row is sure to start.
    is_lenient: bool,
    expecting: Expecting,
}

impl Grammar {
    pub fn new(mode: Mode) -> Self {
        Self { is_lenient: mode != Mode::FailFast, expecting: Expecting::Anything }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    /// An object or an array, or the end of the text.
    Anything,
    FirstItem,
    Item,
    Comma,
}

impl Boundaries for Grammar {
    const HINT: &'static str = ". Each row must be an object of its own, on a line or in one array; the option path picks an array inside an object";

    fn last_end(&mut self, bytes: &[u8], line: u64, last: bool) -> Result<usize> {
        if self.is_lenient {
            return Ok(if last { bytes.len() } else { last_safe_cut(bytes) });
        }
        let (mut position, fail) = (0, |at: usize, message: &str| Err(error_at(bytes, line, at, message)));
        while let Some(&byte) = bytes.get(position) {
            use Expecting::*;
            self.expecting = match (byte, self.expecting) {
                (b' ' | b'\t' | b'\n' | b'\r', same) => same,
                (b'[', Anything) => FirstItem,
                (b',', Comma) => Item,
                (b']', FirstItem | Comma) => Anything,
                (b'{', Anything | FirstItem | Item) => match object_end(bytes, position) {
                    Ok(Some(end)) => {
                        position = end;
                        if self.expecting == Anything { Anything } else { Comma }
                    }
                    Ok(None) if last => {
                        return fail(
                            position,
                            &format!("an object is not closed; the file may be cut short{LENIENT_HINT}"),
                        );
                    }
                    Ok(None) => return Ok(position),
                    Err((at, fault)) => return fail(at, &fault),
                },
                (_, Comma) => {
                    return fail(position, "this is not valid JSON (a comma or ] must follow an object in an array)");
                }
                _ => return fail(position, &format!("a JSON object must start here, one for each row{LENIENT_HINT}")),
            };
            position += 1;
        }
        if last && self.expecting != Expecting::Anything {
            fail(position, "the JSON array is not closed; the file may be cut short")
        } else {
            Ok(position)
        }
    }
}

/// The position of the brace that closes the object at `start`, if it is in `bytes`.
fn object_end(bytes: &[u8], start: usize) -> std::result::Result<Option<usize>, (usize, String)> {
    let (mut position, mut depth, mut in_string) = (start, 0, false);
    while let Some(&byte) = bytes.get(position) {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => position += 1,
            (b'\n', true) => {
                return Err((position, format!("this is not valid JSON (a string is not closed){LENIENT_HINT}")));
            }
            (b'{' | b'[', false) if depth > MOST_NESTING => {
                return Err((position, format!("nesting deeper than the limit of {MOST_NESTING}")));
            }
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) if depth == 1 => return Ok(Some(position)),
            (b'}' | b']', false) => depth -= 1,
            _ => {}
        }
        position += 1;
    }
    Ok(None)
}
