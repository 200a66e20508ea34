//! The tokenizer for regular text, 64 bytes at a time. It declines whatever is unusual or faulty.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::columns::Quoting;
use super::record::Dialect;
use crate::input::options::Mode;

pub(super) struct Split {
    /// The position of the separator or line feed after each field.
    pub ends: Vec<u32>,
    pub quoting: Quoting,
}

/// Splits whole lines that each have `width` fields and end in LF or CRLF.
pub(super) fn split(bytes: &[u8], dialect: &Dialect, width: usize) -> Option<Split> {
    let &[separator] = &dialect.separator[..] else { return None };
    let has = |byte: Option<u8>| byte.is_some_and(|byte| memchr::memchr(byte, bytes).is_some());
    if dialect.trim_leading
        || dialect.trim_trailing
        || separator == 0
        || !bytes.ends_with(b"\n")
        || has(dialect.escape)
        || has_comment(bytes, dialect)
    {
        return None;
    }
    dispatch!(Level::new(), simd => split_blocks(simd, bytes, separator, dialect.quote, width))
}

#[inline(always)]
fn split_blocks<S: Simd>(simd: S, bytes: &[u8], separator: u8, quote: Option<u8>, width: usize) -> Option<Split> {
    let (blocks, tail) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..tail.len()].copy_from_slice(tail);

    let (mut ends, mut count, mut lines) = (Vec::with_capacity(bytes.len().min(1 << 20) / 4), 0, 0);
    let mut seen = 0;
    let (mut faults, mut doubled) = (0, 0);
    // What the previous block ended with, in the lowest bit; `inside` fills the word.
    let (mut inside, mut after_end, mut after_closing, mut after_return) = (0u64, 1, 0, 0);
    for index in 0..blocks.len() + 1 {
        let block = u8x64::from_slice(simd, blocks.get(index).unwrap_or(&last));
        let quotes = if let Some(quote) = quote { find(block, quote) } else { 0 };
        let quoted = prefix_xor(quotes) ^ inside;
        let (feeds, returns) = (find(block, b'\n') & !quoted, find(block, b'\r') & !quoted);
        let mut field_ends = find(block, separator) & !quoted | feeds;
        let (opening, closing) = (quotes & quoted, quotes & !quoted);

        let follows_closing = closing << 1 | after_closing;
        faults |= opening & !(field_ends << 1 | after_end | follows_closing);
        faults |= follows_closing & !(field_ends | returns | opening);
        faults |= (returns << 1 | after_return) & !feeds;
        doubled |= opening & follows_closing;
        seen |= quotes;
        (inside, after_end, after_closing, after_return) =
            ((quoted as i64 >> 63) as u64, field_ends >> 63, closing >> 63, returns >> 63);
        lines += feeds.count_ones() as usize;

        if ends.len() < count + 72 {
            ends.resize(count + 72 + bytes.len() / 32, 0);
        }
        // Twelve at a time, with no test for the last: what is written past it is overwritten later.
        let found = field_ends.count_ones() as usize;
        for slots in ends[count..count + 72].as_chunks_mut::<12>().0 {
            for slot in slots {
                *slot = index as u32 * 64 + field_ends.trailing_zeros();
                field_ends &= field_ends.wrapping_sub(1);
            }
            if field_ends == 0 {
                break;
            }
        }
        count += found;
    }
    ends.truncate(count);
    let regular = faults == 0 && inside == 0 && count == lines * width && rows_are_whole(bytes, &ends, width);
    let quoting = match quote.filter(|_| seen != 0) {
        None => Quoting::None,
        Some(quote) if doubled == 0 => Quoting::Plain(quote),
        Some(quote) => Quoting::Doubled(quote),
    };
    regular.then_some(Split { ends, quoting })
}

#[inline(always)]
fn find<S: Simd>(block: u8x64<S>, byte: u8) -> u64 {
    block.simd_eq(byte).to_bitmask()
}

/// Whether each row ends with a line feed and might hold more than separators.
fn rows_are_whole(bytes: &[u8], ends: &[u32], width: usize) -> bool {
    let mut start = 0;
    ends.iter().skip(width - 1).step_by(width).all(|&end| {
        let line = &bytes[std::mem::replace(&mut start, end as usize + 1)..start];
        line.ends_with(b"\n") && (width == 1 || line.len() > width + usize::from(line.ends_with(b"\r\n")))
    })
}

/// Each bit becomes the parity of the bits up to and including it.
#[inline(always)]
fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

fn has_comment(bytes: &[u8], dialect: &Dialect) -> bool {
    let starts_line = |at: usize| at == 0 || matches!(bytes[at - 1], b'\n' | b'\r');
    dialect.comment.is_some_and(|comment| memchr::memchr_iter(comment, bytes).any(starts_line))
}

/// The end of the last line that has an even number of quotes before it.
///
/// In valid text that is exactly the end of a record. After a stray quote it may not be, but then
/// the piece that holds the quote started at a true boundary and is refused.
pub(super) fn last_end(bytes: &[u8], dialect: &Dialect) -> Option<usize> {
    let Some(quote) = dialect.quote else { return memchr::memrchr2(b'\n', b'\r', bytes).map(|at| at + 1) };
    let escaped_quotes = dialect.escape.is_some_and(|escape| memchr::memmem::find(bytes, &[escape, quote]).is_some());
    if dialect.mode != Mode::FailFast || escaped_quotes || has_comment(bytes, dialect) {
        return None;
    }
    let mut quotes = memchr::memchr_iter(quote, bytes).count();
    let mut from_the_end = memchr::memchr3_iter(quote, b'\n', b'\r', bytes).rev();
    let found = from_the_end.find(|&at| {
        quotes -= usize::from(bytes[at] == quote);
        bytes[at] != quote && quotes.is_multiple_of(2)
    });
    found.map(|at| at + 1)
}
