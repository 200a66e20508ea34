//! Unpacks raw Snappy a block at a time. The library's decoder needs all of the input and the output at once.
//!
//! The stream is its length, and then elements: a literal, or a copy of earlier output. Nearly every writer compresses
//! each 64 KiB on its own. The format does not demand that, but a stream that was written otherwise is an error here.

use std::hint::select_unpredictable;
use std::io::{self, Read};
use std::ops::Range;

pub(super) const BLOCK: usize = 64 << 10;
const INPUT: usize = 16 << 10;
/// A short element is moved as this many bytes whatever its length, since that takes no call and no branch.
const MOVE: usize = 16;
const LONGEST_HEADER: usize = 5;

/// Buffers have room for a move from any position.
type Block = [u8; BLOCK + MOVE];

/// What an element's first byte says. A copy's distance is `base` plus the bits of the next two bytes that are in
/// `mask`. An element is short if its distance is at least its length, so the `base` of a short literal is its length.
#[derive(Clone, Copy)]
struct Tag {
    length: u32,
    base: u16,
    mask: u16,
}

const TAGS: [Tag; 256] = {
    let mut tags = [Tag { length: u32::MAX, base: 0, mask: 0 }; 256];
    let mut tag = 0;
    while tag < 256 {
        let length = tag as u32 / 4 + 1;
        match tag % 4 {
            0 if length <= MOVE as u32 => tags[tag] = Tag { length, base: length as u16, mask: 0 },
            1 => tags[tag] = Tag { length: (length - 1) % 8 + 4, base: (tag as u16 >> 5) << 8, mask: 0xff },
            2 if length <= MOVE as u32 => tags[tag] = Tag { length, base: 0, mask: 0xffff },
            _ => {}
        }
        tag += 1;
    }
    tags
};

pub(super) struct Decoder<R> {
    source: R,
    input: Box<[u8; INPUT + MOVE]>,
    /// The part of `input` that has not been unpacked.
    rest: Range<usize>,
    /// For each byte of `input`, the size of the short element that would start there. Finding the next element is what
    /// limits the speed, and this makes it one load.
    steps: Box<[u8; INPUT]>,
    /// The output that is still to come.
    length: usize,
}

impl<R: Read> Decoder<R> {
    /// The stream must say that it unpacks to `length`.
    pub fn new(mut source: R, length: usize) -> io::Result<Self> {
        if (super::thrift::Thrift { input: &mut source, read: 0 }).varint()? != length as u64 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Self::at_block(source, length))
    }

    /// For a stream that starts where a block does, and has `length` left to unpack.
    pub fn at_block(source: R, length: usize) -> Self {
        Self { source, input: Box::new([0; INPUT + MOVE]), steps: Box::new([0; INPUT]), rest: 0..0, length }
    }

    /// The source, and how much has been read of it that is not yet unpacked.
    pub fn source(&self) -> (&R, usize) {
        (&self.source, self.rest.len())
    }

    /// Appends the next block, and returns its length. That is zero after the last.
    pub fn unpack(&mut self, out: &mut Vec<u8>) -> io::Result<usize> {
        let (start, length) = (out.len(), self.length.min(BLOCK));
        out.resize(start + BLOCK + MOVE, 0);
        let block = out.last_chunk_mut().ok_or(io::ErrorKind::OutOfMemory)?;
        let mut filled = 0;
        while filled < length {
            filled = self.short_elements(block, filled, length);
            if filled < length {
                filled = self.any_element(&mut block[..length], filled)?;
            }
        }
        out.truncate(start + filled);
        self.length -= length;
        let has_excess = self.length == 0 && (!self.rest.is_empty() || self.source.read(&mut [0])? > 0);
        if filled > length || has_excess { Err(io::ErrorKind::InvalidData.into()) } else { Ok(length) }
    }

    /// Goes on until an element is long, overlaps itself or is invalid, or until the input is nearly used up.
    /// Literals and copies come in no order, so nothing branches on which it is.
    #[inline]
    fn short_elements(&mut self, block: &mut Block, mut filled: usize, length: usize) -> usize {
        let (input, steps, mut at) = (&*self.input, &*self.steps, self.rest.start);
        let (input_end, end) = (self.rest.end.min(INPUT).saturating_sub(MOVE), length.min(BLOCK));
        while at < input_end && filled < end {
            let tag = usize::from(input[at]);
            let Tag { length, base, mask } = TAGS[tag];
            let distance = usize::from(base + (u16::from_le_bytes([input[at + 1], input[at + 2]]) & mask));
            if distance < length as usize || distance > filled {
                break;
            }
            let moves = [&input[at + 1..][..MOVE], &block[filled - distance..][..MOVE]];
            let bytes: [u8; MOVE] = select_unpredictable(tag % 4 == 0, moves[0], moves[1]).as_chunks().0[0];
            block[filled..][..MOVE].copy_from_slice(&bytes);
            at += usize::from(steps[at]);
            filled += length as usize;
        }
        self.rest.start = at;
        filled
    }

    #[inline]
    fn any_element(&mut self, block: &mut [u8], mut filled: usize) -> io::Result<usize> {
        if self.rest.len() < LONGEST_HEADER {
            self.read_input()?;
        }
        let (&tag, after) = self.input[self.rest.clone()].split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
        let (tag, width) = (usize::from(tag), [usize::from(tag / 4).saturating_sub(59), 1, 2, 4][usize::from(tag % 4)]);
        let bytes = after.get(..width).ok_or(io::ErrorKind::UnexpectedEof)?;
        let number = bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte));
        self.rest.start += 1 + width;
        let (length, distance) = match tag % 4 {
            0 => (if width == 0 { tag / 4 } else { number }.saturating_add(1), None),
            1 => (tag / 4 % 8 + 4, Some((tag >> 5) << 8 | number)),
            _ => (tag / 4 + 1, Some(number)),
        };
        if length > block.len() - filled || distance.is_some_and(|distance| distance == 0 || distance > filled) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let end = filled + length;
        let Some(from) = distance.map(|distance| filled - distance) else {
            let at_hand = length.min(self.rest.len());
            block[filled..filled + at_hand].copy_from_slice(&self.input[self.rest.start..][..at_hand]);
            self.rest.start += at_hand;
            return self.source.read_exact(&mut block[filled + at_hand..end]).map(|()| end);
        };
        // A copy may overlap itself, and then repeats its source. Each move doubles what there is to repeat.
        while filled < end {
            let count = (filled - from).min(end - filled);
            block.copy_within(from..from + count, filled);
            filled += count;
        }
        Ok(end)
    }

    #[cold]
    fn read_input(&mut self) -> io::Result<()> {
        self.input.copy_within(self.rest.clone(), 0);
        self.rest = 0..self.rest.len();
        while self.rest.len() < LONGEST_HEADER {
            match self.source.read(&mut self.input[self.rest.end..INPUT])? {
                0 => break,
                count => self.rest.end += count,
            }
        }
        for (step, &tag) in self.steps.iter_mut().zip(&self.input[..self.rest.end]) {
            *step = if tag % 4 == 0 { tag / 4 + 2 } else { tag % 4 + 1 };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpack(packed: &[u8], length: usize) -> io::Result<Vec<u8>> {
        let (mut decoder, mut bytes) = (Decoder::new(packed, length)?, Vec::new());
        while decoder.unpack(&mut bytes)? > 0 {}
        Ok(bytes)
    }

    /// Noise, repeats from near and far, and runs.
    fn sample(length: usize, random: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = vec![0];
        while bytes.len() < length {
            let count = 1 + random.usize(..1 << 14) / (1 + random.usize(..4000));
            let distance = random.usize(1..=bytes.len()).min(1 << random.usize(..17));
            let is_noise = random.u8(..3) == 0;
            (0..count).for_each(|_| bytes.push(if is_noise { random.u8(..) } else { bytes[bytes.len() - distance] }));
        }
        bytes
    }

    #[test]
    fn it_agrees_with_the_library_on_whole_and_damaged_streams() {
        let mut random = fastrand::Rng::with_seed(21);
        for round in 0..3000 {
            let mut bytes = sample(if round < 8 { 300_000 } else { 400 }, &mut random);
            bytes.extend((0..if round == 0 { 200_000 } else { 0 }).map(|_| random.u8(..)));
            let mut packed = snap::raw::Encoder::new().compress_vec(&bytes).unwrap();
            assert!(unpack(&packed, bytes.len()).unwrap() == bytes);
            let at = random.usize(3..packed.len());
            match random.u8(..8) {
                0 => packed.truncate(at),
                1 => packed.push(random.u8(..)),
                _ => packed[at] = random.u8(..),
            }
            let expected = snap::raw::Decoder::new().decompress_vec(&packed).ok();
            match unpack(&packed, bytes.len()) {
                Ok(found) => assert!(Some(found) == expected),
                Err(_) => assert!(expected.is_none() || bytes.len() > BLOCK),
            }
        }
    }
}
