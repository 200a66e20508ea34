//! Keys as whole words, which are hashed and compared without a loop over their bytes.
//!
//! ```text
//! | length | bytes... zeros |                 up to 254 bytes
//! | 255, length:u56 | bytes... zeros |        more
//! ```

const LONG: usize = 255;

/// Up to seven bytes, the first lowest.
#[inline(always)]
fn short(bytes: &[u8]) -> u64 {
    let length = bytes.len();
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&low), Some(&high)) => {
            u64::from(u32::from_le_bytes(low)) | u64::from(u32::from_le_bytes(high)) << (8 * (length - 4))
        }
        _ => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline(always)]
pub(super) fn pack(bytes: &[u8], out: &mut Vec<u64>) {
    let (length, Some(&first)) = (bytes.len(), bytes.first_chunk()) else {
        return out.push(short(bytes) << 8 | bytes.len() as u64);
    };
    let (head, rest) = match length {
        ..LONG => (u64::from_le_bytes(first) << 8 | length as u64, &bytes[7..]),
        _ => ((length << 8 | LONG) as u64, bytes),
    };
    let (whole, tail) = rest.as_chunks::<8>();
    out.push(head);
    out.extend(whole.iter().map(|&word| u64::from_le_bytes(word)));
    if !tail.is_empty() {
        out.push(short(tail));
    }
}

/// How many words the key has that starts with this one.
#[inline(always)]
pub(super) fn count(first: u64) -> usize {
    match first as u8 as usize {
        LONG => 1 + ((first >> 8) as usize).div_ceil(8),
        length => 1 + length / 8,
    }
}

/// Appends the bytes of a key.
#[inline(always)]
pub(super) fn unpack(mut words: impl Iterator<Item = u64>, out: &mut Vec<u8>) {
    let (first, start) = (words.next().unwrap_or(0), out.len());
    let is_long = first as u8 as usize == LONG;
    out.extend_from_slice(&(first >> 8).to_le_bytes());
    out.truncate(if is_long { start } else { start + 7 });
    words.for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
    out.truncate(start + if is_long { (first >> 8) as usize } else { first as u8 as usize });
}

#[inline(always)]
pub(super) fn hash(words: impl Iterator<Item = u64>) -> u64 {
    let mix = |word: u64| {
        let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    mix(words.fold(0x243f_6a88_85a3_08d3, |hash, word| mix(hash ^ word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_any_length_come_back_and_none_share_their_words() {
        let mut seen = std::collections::HashSet::new();
        for (length, fill) in (0..600).flat_map(|length| [(length, 0), (length, 37)]).skip(1) {
            let (key, mut words, mut back) =
                (Vec::from_iter((1..=length).map(|at| (at * fill) as u8)), vec![], vec![9]);
            pack(&key, &mut words);
            unpack(words.iter().copied(), &mut back);
            assert_eq!((count(words[0]), &back[1..]), (words.len(), &key[..]));
            assert!(seen.insert(words));
        }
    }
}
