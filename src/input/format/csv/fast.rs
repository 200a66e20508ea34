//! The SIMD tokenizer, which takes 64 bytes at a time. It leaves unusual or faulty text to the one in `record`.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64, u32x8};

use super::fields::{BEFORE_START, Quoting};
use super::syntax::Syntax;
use crate::input::format::options::LineEnd;

/// The positions of the ones in each byte.
static SET_BITS: [[u32; 8]; 256] = {
    let (mut table, mut index) = ([[0; 8]; 256], 0);
    while index < 256 * 8 {
        let (byte, bit) = (index / 8, index % 8);
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1usize << bit) - 1)).count_ones() as usize] = bit as u32;
        }
        index += 1;
    }
    table
};

pub(super) struct Split {
    /// The ends of the fields, in the form of `SplitText::ends`.
    pub ends: Vec<u32>,
    pub quoting: Quoting,
}

/// Splits whole lines that each have `width` fields and end in LF or CRLF.
pub(super) fn split(bytes: &[u8], syntax: &Syntax, width: usize) -> Option<Split> {
    let &[separator] = &syntax.separator[..] else { return None };
    let has = |byte: Option<u8>| byte.is_some_and(|byte| memchr::memchr(byte, bytes).is_some());
    if syntax.trim_leading
        || syntax.trim_trailing
        || separator == 0
        || !bytes.ends_with(b"\n")
        || syntax.line_end == LineEnd::Cr
        || has(syntax.quote_escape)
        || has_comment(bytes, syntax)
    {
        return None;
    }
    match syntax.escape.is_none() && syntax.line_end == LineEnd::Any {
        true => dispatch!(Level::new(), simd => split_blocks::<_, true>(simd, bytes, separator, syntax, width)),
        false => dispatch!(Level::new(), simd => split_blocks::<_, false>(simd, bytes, separator, syntax, width)),
    }
}

/// `IS_CSV` compiles a faster version for plain CSV, which has no escapes and allows any line end.
#[inline(always)]
fn split_blocks<S: Simd, const IS_CSV: bool>(
    simd: S,
    bytes: &[u8],
    separator: u8,
    syntax: &Syntax,
    width: usize,
) -> Option<Split> {
    let (quote, mut escapes) = (syntax.quote, Escapes::default());
    let (blocks, tail) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..tail.len()].copy_from_slice(tail);

    let (mut ends, mut count, mut lines) = (Vec::with_capacity(bytes.len().min(1 << 20) / 4), 1, 0);
    ends.push(BEFORE_START);
    let mut quotes = Quotes { after_end: 1, ..Quotes::default() };
    for index in 0..blocks.len() + 1 {
        let block = u8x64::from_slice(simd, blocks.get(index).unwrap_or(&last));
        let (mut feeds, mut returns, mut separators) = (find(block, b'\n'), find(block, b'\r'), find(block, separator));
        let mut marks = if let Some(quote) = quote { find(block, quote) } else { 0 };
        if !IS_CSV {
            let escaped = if let Some(escape) = syntax.escape { escapes.advance(find(block, escape.byte)) } else { 0 };
            (feeds, separators, marks) = (feeds & !escaped, separators & !escaped, marks & !escaped);
            match syntax.line_end {
                LineEnd::Lf => returns = 0,
                LineEnd::CrLf => {
                    returns &= !escaped;
                    feeds &= returns << 1 | quotes.after_return;
                }
                // `SplitText` would take an escaped carriage return for half of a line end.
                _ => quotes.faults |= returns & escaped,
            }
        }
        let mut field_ends = separators | feeds;
        if marks | returns | quotes.inside | quotes.after_closing | quotes.after_return != 0 {
            let quoted = quotes.advance(marks, field_ends, feeds, returns);
            (feeds, field_ends) = (feeds & !quoted, field_ends & !quoted);
        }
        quotes.after_end = field_ends >> 63;
        lines += feeds.count_ones() as usize;

        if ends.len() < count + 72 {
            ends.resize(count + 1024, 0);
        }
        // Eight slots for each eight bytes, with no branch: those past the last end are overwritten next.
        let (slots, mut found) = (&mut ends[count..count + 72], 0);
        let mut start = u32x8::splat(simd, index as u32 * 64);
        for bits in field_ends.to_le_bytes() {
            (u32x8::from_slice(simd, &SET_BITS[usize::from(bits)]) + start).store_slice(&mut slots[found..found + 8]);
            (found, start) = (found + bits.count_ones() as usize, start + 8);
        }
        count += found;
    }
    ends.truncate(count);
    let regular = quotes.faults == 0
        && quotes.inside == 0
        && count == 1 + lines * width
        && ends[count - 1] as usize == bytes.len() - 1
        && rows_are_whole(bytes, &ends[1..], width, width == 1 || syntax.keeps_empty_rows);
    let quoting = match quote.filter(|_| quotes.seen != 0) {
        None => Quoting::None,
        Some(quote) if quotes.doubled == 0 => Quoting::Plain(quote),
        Some(quote) => Quoting::Doubled(quote),
    };
    regular.then_some(Split { ends, quoting })
}

/// Counts the quotes, unless one that would open a field stands inside one. That is text, and does not count.
pub(super) fn count_quotes(bytes: &[u8], quote: u8, separator: u8) -> Option<usize> {
    dispatch!(Level::new(), simd => {
    let (blocks, tail) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..tail.len()].copy_from_slice(tail);
    let (mut count, mut strays) = (0, 0);
    for index in 0..blocks.len() + 1 {
    let block = u8x64::from_slice(simd, blocks.get(index).unwrap_or(&last));
    let marks = find(block, quote);
    if marks != 0 {
    let starts_field = index == 0 || [quote, separator, b'\n', b'\r'].contains(&bytes[64 * index - 1]);
    let starts = (marks | find(block, separator) | find(block, b'\n') | find(block, b'\r')) << 1 | u64::from(starts_field);
    strays |= marks & (prefix_xor(marks) ^ (count as u64 & 1).wrapping_neg()) & !starts;
    count += marks.count_ones() as usize;
    }
    }
    (strays == 0).then_some(count)
    })
}

#[derive(Default)]
struct Escapes {
    /// Whether the last block ended with an escape that is not escaped itself.
    is_pending: u64,
}

impl Escapes {
    /// Returns the bytes of the next block that are escaped. In a run of escapes, every other one escapes.
    #[inline(always)]
    fn advance(&mut self, escapes: u64) -> u64 {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        let runs = escapes & !self.is_pending;
        let even_starts = runs & !(runs << 1) & EVEN;
        // Adding its first bit clears a run.
        let odd_runs = runs & runs.wrapping_add(even_starts);
        let escaping = (odd_runs & !EVEN) | (runs & !odd_runs & EVEN);
        escaping << 1 | std::mem::replace(&mut self.is_pending, escaping >> 63)
    }
}

/// What is known of the quotes and carriage returns so far. Each mask has a bit for each byte of a block.
#[derive(Default)]
struct Quotes {
    seen: u64,
    doubled: u64,
    faults: u64,
    /// All ones if the last block ended inside quotes.
    inside: u64,
    /// These three have their lowest bit set if the last block ended with a field's end, a closing quote or a carriage
    /// return.
    after_end: u64,
    after_closing: u64,
    after_return: u64,
}

impl Quotes {
    /// Returns the bytes of the next block that are inside quotes.
    #[inline(always)]
    fn advance(&mut self, marks: u64, field_ends: u64, feeds: u64, returns: u64) -> u64 {
        let quoted = prefix_xor(marks) ^ self.inside;
        let (field_ends, feeds, returns) = (field_ends & !quoted, feeds & !quoted, returns & !quoted);
        let (opening, closing) = (marks & quoted, marks & !quoted);
        let follows_closing = closing << 1 | self.after_closing;
        self.faults |= opening & !(field_ends << 1 | self.after_end | follows_closing);
        self.faults |= follows_closing & !(field_ends | returns | opening);
        self.faults |= (returns << 1 | self.after_return) & !feeds;
        self.doubled |= opening & follows_closing;
        self.seen |= marks;
        (self.inside, self.after_closing, self.after_return) =
            ((quoted as i64 >> 63) as u64, closing >> 63, returns >> 63);
        quoted
    }
}

#[inline(always)]
fn find<S: Simd>(block: u8x64<S>, byte: u8) -> u64 {
    block.simd_eq(byte).to_bitmask()
}

/// Whether each row ends with a line feed and, unless `keeps_empty_rows`, might hold more than separators.
fn rows_are_whole(bytes: &[u8], ends: &[u32], width: usize, keeps_empty_rows: bool) -> bool {
    let mut start = 0;
    ends.iter().skip(width - 1).step_by(width).all(|&end| {
        let line = &bytes[std::mem::replace(&mut start, end as usize + 1)..start];
        line.ends_with(b"\n") && (keeps_empty_rows || line.len() > width + usize::from(line.ends_with(b"\r\n")))
    })
}

/// Each bit becomes the parity of the bits up to and including it.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

pub(super) fn has_comment(bytes: &[u8], syntax: &Syntax) -> bool {
    let starts_line = |at: usize| at == 0 || matches!(bytes[at - 1], b'\n' | b'\r');
    syntax.comment.is_some_and(|comment| memchr::memchr_iter(comment, bytes).any(starts_line))
}
