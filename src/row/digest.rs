//! BLAKE3 of many rows at once, a row to each SIMD lane.
//!
//! A digest is the first 16 bytes of `blake3::hash` of the row, padded with zeros to whole blocks.
//! This is the only user of `blake3::platform`, which is not a stable interface.

use blake3::IncrementCounter;
use blake3::platform::Platform;

use crate::cell::BLOCK;

pub(crate) type Digest = [u8; 16];

/// Longer rows are trees of chunks, which the library already spreads over lanes.
const MOST_BLOCKS: usize = 16;
const IV: [u32; 8] = [0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A, 0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19];
const CHUNK_START: u8 = 1;
const CHUNK_END: u8 = 2;
const ROOT: u8 = 8;

pub(crate) struct Digester {
    platform: Platform,
    /// The rows of each length.
    by_blocks: [Vec<usize>; MOST_BLOCKS],
    hashes: Vec<[u8; 32]>,
}

impl Digester {
    pub fn new() -> Self {
        Self { platform: Platform::detect(), by_blocks: Default::default(), hashes: Vec::new() }
    }

    /// Appends a digest for each of `count` rows, which are padded.
    pub fn digest<'a>(&mut self, count: usize, row: impl Fn(usize) -> &'a [u8], digests: &mut Vec<Digest>) {
        let first = digests.len();
        digests.resize(first + count, Digest::default());
        let digests = &mut digests[first..];
        for (index, digest) in digests.iter_mut().enumerate() {
            match self.by_blocks.get_mut(row(index).len() / BLOCK - 1) {
                Some(group) => group.push(index),
                None => digest.copy_from_slice(&blake3::hash(row(index)).as_bytes()[..16]),
            }
        }
        macro_rules! for_each_length {
            ($($blocks:literal)*) => { $(self.digest_group::<{ $blocks * BLOCK }>(&row, digests);)* };
        }
        for_each_length!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    }

    fn digest_group<'a, const BYTES: usize>(&mut self, row: impl Fn(usize) -> &'a [u8], digests: &mut [Digest]) {
        let group = &mut self.by_blocks[BYTES / BLOCK - 1];
        let mut inputs: Vec<&[u8; BYTES]> = Vec::with_capacity(group.len() + self.platform.simd_degree());
        inputs.extend(group.iter().map(|&index| &row(index).as_chunks().0[0]));
        // Rows that do not fill the lanes would be hashed one at a time, which is slower than filling them.
        if let [_, _, .., last] = inputs[..] {
            inputs.resize(inputs.len().next_multiple_of(self.platform.simd_degree()), last);
        }
        if self.hashes.len() < inputs.len() {
            self.hashes.resize(inputs.len(), [0; 32]);
        }
        let out = self.hashes[..inputs.len()].as_flattened_mut();
        self.platform.hash_many(&inputs, &IV, 0, IncrementCounter::No, 0, CHUNK_START, CHUNK_END | ROOT, out);
        for (index, hash) in group.drain(..).zip(&self.hashes) {
            digests[index].copy_from_slice(&hash[..16]);
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::BinaryArray;

    use super::*;
    use crate::cell::{Rows, Vector};

    #[test]
    fn batched_digests_are_plain_blake3() {
        let mut random = fastrand::Rng::with_seed(9);
        let values: BinaryArray =
            (0..2000).map(|_| Some((0..random.usize(..1300)).map(|_| random.u8(..)).collect::<Vec<_>>())).collect();
        let (mut rows, mut digests) = (Rows::default(), Vec::new());
        rows.encode(&[&Vector::new(&values).unwrap()], 2000);
        let mut unpadded: Vec<_> = (0..2000).map(|index| rows.row(index).to_vec()).collect();
        rows.pad();
        Digester::new().digest(2000, |index| rows.row(index), &mut digests);
        for (row, digest) in unpadded.iter_mut().zip(digests) {
            row.resize(row.len().next_multiple_of(BLOCK), 0);
            assert_eq!(digest, blake3::hash(row).as_bytes()[..16]);
        }
    }
}
