//! Copies, compares and prefetches short byte strings.
//!
//! Most keys are a few bytes long. A call to the C library to copy or compare one costs more than the work, and a cache
//! miss costs more than both.

use std::mem::MaybeUninit;

/// Writes `from` at `position` of `to`, and moves `position` past it.
#[inline(always)]
pub(super) fn copy(from: &[u8], to: &mut [MaybeUninit<u8>], position: &mut usize) {
    #[inline(always)]
    fn by_both_ends<const N: usize>(from: &[u8], to: &mut [MaybeUninit<u8>]) {
        to[..N].write_copy_of_slice(&from[..N]);
        to[from.len() - N..].write_copy_of_slice(&from[from.len() - N..]);
    }
    let to = &mut to[*position..][..from.len()];
    *position += from.len();
    match from.len() {
        2..4 => by_both_ends::<2>(from, to),
        4..8 => by_both_ends::<4>(from, to),
        8..16 => by_both_ends::<8>(from, to),
        16..=32 => by_both_ends::<16>(from, to),
        _ => _ = to.write_copy_of_slice(from),
    }
}

#[inline(always)]
pub(crate) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn by_both_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    match a.len() {
        _ if a.len() != b.len() => false,
        4..8 => by_both_ends::<4>(a, b),
        8..=16 => by_both_ends::<8>(a, b),
        _ => a == b,
    }
}

/// Asks for the cache line of the item at `offset`, which may lie past the end.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch<T>(items: &[T], offset: usize) {
    // SAFETY: a prefetch reads nothing that the program can see, and never faults. Every x86-64 has SSE.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(offset).cast());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_in_any_byte_is_seen() {
        for length in 0..40 {
            let bytes: Vec<u8> = (0..length).collect();
            assert!(same_bytes(&bytes, &bytes.clone()) && !same_bytes(&bytes, &[&bytes[..], &[0]].concat()));
            for index in 0..bytes.len() {
                let mut changed = bytes.clone();
                changed[index] ^= 0x80;
                assert!(!same_bytes(&bytes, &changed));
            }
        }
    }
}
