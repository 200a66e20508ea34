//! BLAKE3 of many rows at once, a row to each SIMD lane.
//!
//! A digest is the first 16 bytes of `blake3::hash` of the row, padded with zeros to whole blocks or,
//! if it has 2 to 16 chunks, to whole chunks. Fingerprints are made of these, so that can never change.
//! This is the only user of `blake3::platform`, which is not a stable interface.

use blake3::hazmat::{ChainingValue, Mode, merge_subtrees_non_root, merge_subtrees_root};
use blake3::platform::Platform;
use blake3::{CHUNK_LEN, Hasher, IncrementCounter};

use crate::cell::BLOCK;

pub(crate) type Digest = [u8; 16];

const MOST_BLOCKS: usize = CHUNK_LEN / BLOCK;
/// A row of more chunks than this fills the SIMD lanes by itself.
const MOST_CHUNKS: usize = 16;
const TREES_AT_ONCE: usize = 64;
const IV: [u32; 8] = [0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A, 0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19];
const CHUNK_START: u8 = 1;
const CHUNK_END: u8 = 2;
const ROOT: u8 = 8;
const KEYED: u8 = 16;

/// Digests rows, grouping those of one length so that they can share the SIMD lanes.
pub(crate) struct Digester {
    /// The rows of each length.
    by_blocks: [Vec<usize>; MOST_BLOCKS],
    /// The rows of several chunks.
    trees: Vec<usize>,
    lanes: Lanes,
}

struct Lanes {
    platform: Platform,
    key: Option<[u8; 32]>,
    hashes: Vec<[u8; 32]>,
}

impl Lanes {
    /// Hashes each input as chunk number `chunk` of its row.
    fn hash<const BYTES: usize>(&mut self, mut inputs: Vec<&[u8; BYTES]>, chunk: usize, end: u8) -> &[[u8; 32]] {
        // Rows that do not fill the lanes would be hashed one at a time, which is slower than filling them.
        if let [_, _, .., last] = inputs[..] {
            inputs.resize(inputs.len().next_multiple_of(self.platform.simd_degree()), last);
        }
        if self.hashes.len() < inputs.len() {
            self.hashes.resize(inputs.len(), [0; 32]);
        }
        let out = self.hashes[..inputs.len()].as_flattened_mut();
        let (key, flags) = self.key.map_or((IV, 0), |key| (blake3::platform::words_from_le_bytes_32(&key), KEYED));
        self.platform.hash_many(&inputs, &key, chunk as u64, IncrementCounter::No, flags, CHUNK_START, end, out);
        &self.hashes
    }
}

impl Digester {
    pub fn new() -> Self {
        let lanes = Lanes { platform: Platform::detect(), key: None, hashes: Vec::new() };
        Self { by_blocks: Default::default(), trees: Vec::new(), lanes }
    }

    /// One that uses `blake3::keyed_hash`.
    pub fn keyed(key: [u8; 32]) -> Self {
        let mut digester = Self::new();
        digester.lanes.key = Some(key);
        digester
    }

    /// Appends a digest for each of `count` rows, which are padded.
    pub fn digest<'a>(&mut self, count: usize, row: impl Fn(usize) -> &'a [u8], digests: &mut Vec<Digest>) {
        let first = digests.len();
        digests.resize(first + count, Digest::default());
        let digests = &mut digests[first..];
        for (index, digest) in digests.iter_mut().enumerate() {
            match self.by_blocks.get_mut(row(index).len() / BLOCK - 1) {
                Some(group) => group.push(index),
                None if row(index).len() <= MOST_CHUNKS * CHUNK_LEN => self.trees.push(index),
                None => {
                    let mut hasher = self.lanes.key.as_ref().map_or_else(Hasher::new, Hasher::new_keyed);
                    digest.copy_from_slice(&hasher.update(row(index)).finalize().as_bytes()[..16]);
                }
            }
        }
        macro_rules! for_each_length {
            ($($blocks:literal)*) => { $(self.digest_group::<{ $blocks * BLOCK }>(&row, digests);)* };
        }
        for_each_length!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        self.digest_trees(&row, digests);
    }

    fn digest_group<'a, const BYTES: usize>(&mut self, row: impl Fn(usize) -> &'a [u8], digests: &mut [Digest]) {
        let group = &mut self.by_blocks[BYTES / BLOCK - 1];
        let mut inputs: Vec<&[u8; BYTES]> = Vec::with_capacity(group.len() + self.lanes.platform.simd_degree());
        inputs.extend(group.iter().map(|&index| &row(index).as_chunks().0[0]));
        for (index, hash) in group.drain(..).zip(self.lanes.hash(inputs, 0, CHUNK_END | ROOT)) {
            digests[index].copy_from_slice(&hash[..16]);
        }
    }

    /// The rows' first chunks share the lanes, then their second ones, and so on.
    fn digest_trees<'a>(&mut self, row: impl Fn(usize) -> &'a [u8], digests: &mut [Digest]) {
        let chunks = |index: usize| row(index).len().div_ceil(CHUNK_LEN);
        let key = self.lanes.key;
        let mode = key.as_ref().map_or(Mode::Hash, Mode::KeyedHash);
        self.trees.sort_unstable_by_key(|&index| std::cmp::Reverse(chunks(index)));
        for group in self.trees.chunks(TREES_AT_ONCE) {
            let mut tails = vec![[0; CHUNK_LEN]; group.len()];
            for (tail, &index) in tails.iter_mut().zip(group) {
                let rest = row(index).as_chunks::<CHUNK_LEN>().1;
                tail[..rest.len()].copy_from_slice(rest);
            }
            let mut leaves = vec![[ChainingValue::default(); MOST_CHUNKS]; group.len()];
            for chunk in 0..chunks(group[0]) {
                let long_enough = group.iter().zip(&tails).take_while(|&(&index, _)| chunks(index) > chunk);
                let inputs = long_enough.map(|(&index, tail)| row(index).as_chunks().0.get(chunk).unwrap_or(tail));
                let inputs: Vec<_> = inputs.collect();
                let leaves = leaves[..inputs.len()].iter_mut();
                leaves.zip(self.lanes.hash(inputs, chunk, CHUNK_END)).for_each(|(own, hash)| own[chunk] = *hash);
            }
            for (&index, leaves) in group.iter().zip(&leaves) {
                let [left, right] = children(&leaves[..chunks(index)], mode);
                digests[index].copy_from_slice(&merge_subtrees_root(&left, &right, mode).as_bytes()[..16]);
            }
        }
        self.trees.clear();
    }
}

/// The two halves of BLAKE3's tree over these leaves.
fn children(leaves: &[ChainingValue], mode: Mode) -> [ChainingValue; 2] {
    <[_; 2]>::from(leaves.split_at(leaves.len().next_power_of_two() / 2)).map(|half| match half {
        &[leaf] => leaf,
        _ => {
            let [left, right] = children(half, mode);
            merge_subtrees_non_root(&left, &right, mode)
        }
    })
}

#[cfg(test)]
mod tests {
    use arrow::array::BinaryArray;

    use super::*;
    use crate::cell::{Rows, Vector};

    #[test]
    fn batched_digests_are_plain_blake3() {
        let mut random = fastrand::Rng::with_seed(9);
        let values: BinaryArray = (0..2000)
            .map(|row| Some((0..random.usize(..[1300, 18_000][row % 2])).map(|_| random.u8(..)).collect::<Vec<_>>()))
            .collect();
        let (mut rows, mut digests) = (Rows::default(), Vec::new());
        rows.encode(&[&Vector::new(&values).unwrap()], 2000);
        let mut unpadded: Vec<_> = (0..2000).map(|index| rows.row(index).to_vec()).collect();
        rows.pad();
        Digester::new().digest(2000, |index| rows.row(index), &mut digests);
        Digester::keyed([7; 32]).digest(2000, |index| rows.row(index), &mut digests);
        for (index, row) in unpadded.iter_mut().enumerate() {
            let is_tree = (CHUNK_LEN + 1..=MOST_CHUNKS * CHUNK_LEN).contains(&row.len());
            row.resize(row.len().next_multiple_of(if is_tree { CHUNK_LEN } else { BLOCK }), 0);
            assert_eq!(digests[index], blake3::hash(row).as_bytes()[..16]);
            assert_eq!(digests[2000 + index], blake3::keyed_hash(&[7; 32], row).as_bytes()[..16]);
        }
    }
}
