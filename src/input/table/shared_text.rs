//! Finds the records that two pieces of text have in common, so that they are decoded once for both sides.

use std::ops::Range;

use crate::input::format::LineFormat;

/// By side: a range of whole records that is the same bytes, and at least half of the source's piece. Both pieces must
/// be whole records of this `format`.
pub(super) fn shared_records([source, target]: [&[u8]; 2], format: &dyn LineFormat) -> Option<[Range<usize>; 2]> {
    if source == target {
        return (!source.is_empty()).then_some([0..source.len(), 0..target.len()]);
    }
    // Such a range has the source's middle. A look at the same share of the target ends most searches at once.
    let (middle, sought) = (source.len() / 2, (source.len() / 8).min(256));
    let near = (target.len() / 2).saturating_sub(source.len() / 4);
    let found = near + memchr::memmem::find(&target[near..], &source[middle..middle + sought])?;
    let before = common(source[..middle].rchunks(64), target[..found].rchunks(64));
    let after = common(source[middle..].chunks(64), target[found..].chunks(64));
    if 2 * (before + after) < source.len() {
        return None;
    }
    let (starts, length) = ([middle - before, found - before], before + after);
    let is_between_records = |text: &[u8], at: usize| at == 0 || format.last_end(&text[..at]) == at;
    let starts_records = |&skipped: &usize| {
        is_between_records(source, starts[0] + skipped) && is_between_records(target, starts[1] + skipped)
    };
    // A line may start inside quotes.
    let lines = memchr::memchr_iter(b'\n', &source[starts[0]..][..length]).map(|feed| feed + 1);
    let skipped = (starts == [0, 0]).then_some(0).or_else(|| lines.take(8).find(starts_records))?;
    let starts = starts.map(|start| start + skipped);
    let length = format.last_end(&source[starts[0]..][..length - skipped]);
    (length > 0).then(|| starts.map(|start| start..start + length))
}

/// The bytes of the chunks that both start with.
fn common<'a>(own: impl Iterator<Item = &'a [u8]>, other: impl Iterator<Item = &'a [u8]>) -> usize {
    own.zip(other).take_while(|(own, other)| own == other).map(|(own, _)| own.len()).sum()
}
