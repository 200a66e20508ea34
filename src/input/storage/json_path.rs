//! Takes the array at a path out of the JSON around it, as the text goes by.

use std::io::{self, BufRead, BufReader, Read};

use super::stream::Stream;
use crate::error::Error;
use crate::value::MOST_NESTING;
use crate::wording::quoted;

const LONGEST_NAME: usize = 1024;

/// Where in the JSON a byte is.
#[derive(Default)]
struct Cursor {
    /// For each open bracket: the name of the field in hand, or `None` in an array.
    names: Vec<Option<String>>,
    /// The start of the last string, with its quotes.
    string: Vec<u8>,
    is_in_string: bool,
    is_escaped: bool,
}

impl Cursor {
    /// False if the brackets do not pair, or nest too deeply.
    fn advance(&mut self, byte: u8) -> bool {
        if self.is_in_string {
            self.string.extend((self.string.len() < LONGEST_NAME).then_some(byte));
            self.is_in_string = self.is_escaped || byte != b'"';
            self.is_escaped = !self.is_escaped && byte == b'\\';
            return true;
        }
        match byte {
            b'"' => {
                self.string.clear();
                self.string.push(byte);
                self.is_in_string = true;
            }
            b'{' | b'[' => self.names.push((byte == b'{').then(String::new)),
            b'}' | b']' => return self.names.pop().is_some_and(|name| name.is_some() == (byte == b'}')),
            // Names within an array are in no path.
            b':' if self.names.iter().all(Option::is_some) => {
                self.names
                    .last_mut()
                    .into_iter()
                    .for_each(|name| *name = Some(serde_json::from_slice(&self.string).unwrap_or_default()));
            }
            _ => {}
        }
        self.names.len() <= 2 * MOST_NESTING
    }

    /// The path of the array that `byte` opens, unless it lies in another.
    fn opens_array(&self, byte: u8) -> Option<String> {
        let names = self.names.iter().map(Option::as_deref);
        (byte == b'[' && !self.is_in_string && !self.names.is_empty())
            .then(|| Some(names.collect::<Option<Vec<_>>>()?.join(".")))?
    }
}

/// The path of the first array of objects in the first object of a text.
pub(in crate::input) fn first_array(head: &[u8]) -> Option<String> {
    let mut cursor = Cursor::default();
    for (at, &byte) in head.trim_ascii_start().iter().enumerate() {
        let path =
            cursor.opens_array(byte).filter(|_| head.trim_ascii_start()[at + 1..].trim_ascii_start().starts_with(b"{"));
        if path.is_some() || !cursor.advance(byte) || cursor.names.is_empty() {
            return path;
        }
    }
    None
}

/// Passes on the array at `path` of each object, and of the rest only the line feeds, so that lines keep their numbers.
pub(super) struct Picker {
    input: BufReader<Stream>,
    path: String,
    cursor: Cursor,
    /// The depth of the array, while the cursor is in it.
    depth: Option<usize>,
    /// How many the object in hand has had.
    arrays: usize,
}

impl Picker {
    pub fn new(stream: Stream, path: &str) -> Self {
        Self {
            input: BufReader::with_capacity(64 << 10, stream),
            path: path.into(),
            cursor: Cursor::default(),
            depth: None,
            arrays: 0,
        }
    }
}

impl Read for Picker {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let fail = |message: String| Err(io::Error::other(Error::input(message)));
        let mut filled = 0;
        while filled == 0 && !buffer.is_empty() {
            let input = self.input.fill_buf()?;
            if input.is_empty() {
                return if self.cursor.names.is_empty() {
                    Ok(0)
                } else {
                    fail("its JSON is not closed; the file may be cut short".into())
                };
            }
            let count = input.len().min(buffer.len());
            for &byte in &input[..count] {
                let is_outside = self.cursor.names.is_empty();
                if self.depth.is_none() && self.cursor.opens_array(byte).is_some_and(|path| path == self.path) {
                    (self.depth, self.arrays) = (Some(self.cursor.names.len()), self.arrays + 1);
                }
                if self.depth.is_some() || byte == b'\n' {
                    buffer[filled] = byte;
                    filled += 1;
                }
                if !self.cursor.advance(byte) || is_outside && byte != b'{' && !byte.is_ascii_whitespace() {
                    return fail("it is not a JSON object, which the option path needs".into());
                }
                self.depth.take_if(|depth| *depth == self.cursor.names.len());
                if !is_outside && self.cursor.names.is_empty() && std::mem::take(&mut self.arrays) != 1 {
                    return fail(format!(
                        "it has no array at {}, or several; check the option path",
                        quoted(&self.path)
                    ));
                }
            }
            self.input.consume(count);
        }
        Ok(filled)
    }
}
