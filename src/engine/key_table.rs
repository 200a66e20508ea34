//! One side's keys and digests in memory, which the other side's rows are looked up in as they are read.
//!
//! The records lie end to end in the order of their batches, so they need no position of their own:
//!
//! ```text
//! | state | digest | digest | key... | key as it was read... |
//! ```
//!
//! Without a key there is no digest beside it, and a key that was not converted comes once. The index is built when the
//! side has been read and its rows are counted. A slot has some bits of the key's hash above its record's place plus one.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use parking_lot::Mutex;

use super::words;
use crate::error::Result;
use crate::input::Position;
use crate::row::{Digest, RowCoder};
use crate::runtime::{Loan, Queue, Reservation, Runtime, in_huge_pages};
use crate::spill::prefetch;

/// A record with a short key, and its share of the index.
pub(super) const BYTES_PER_ROW: u64 = 48;
const INDEX_BYTES_PER_ROW: usize = 7;
/// So many keys are looked up together, so that their cache misses overlap.
const AT_ONCE: usize = 64;
/// The share of the pages that a table may take. The rest is for the rows that differ.
const EIGHTHS: usize = 7;

/// What has become of a record's key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// The other side has not had it.
    Lone,
    /// The other side's one row with it, at this position, has the same digest.
    Matched(u64),
    /// The other side's rows with it were kept whole, but for one that had matched before the next came.
    Kept(Option<u64>),
    /// Its own side has it more than once.
    Repeated,
}

const MATCHED: u64 = 1 << 63;
const KEPT: u64 = 1 << 62;
const REPEATED: u64 = 1;

impl State {
    #[inline]
    fn of(word: u64) -> Self {
        let position = (word & MATCHED != 0).then_some(word & (KEPT - 1));
        match position {
            _ if word & KEPT != 0 => Self::Kept(position),
            Some(position) => Self::Matched(position),
            None if word == REPEATED => Self::Repeated,
            None => Self::Lone,
        }
    }
}

/// What a look-up says of a row, unless it has matched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Found {
    Absent,
    /// It must be compared cell by cell.
    Different,
    Repeated,
}

/// The records of one batch.
pub(super) struct Span {
    start: usize,
    rows: usize,
    position: Position,
    has_keys_as_read: bool,
}

pub(super) struct KeyTable<'a> {
    words: Box<[AtomicU64]>,
    digest_words: usize,
    filling: Mutex<Filling>,
    spans: Vec<Span>,
    slots: Box<[AtomicU32]>,
    /// The bits of a slot that are a place.
    place_mask: u32,
    pub has_repeats: bool,
    /// Some batches did not fit.
    pub has_overflow: bool,
    /// The bytes that it has beside its share of the pages.
    own_bytes: usize,
    _loan: Option<Loan<'a>>,
}

struct Filling {
    words: usize,
    rows: usize,
    spans: Vec<Span>,
    has_overflow: bool,
    memory: Reservation,
}

impl Filling {
    fn bytes(&self, words: usize, rows: usize) -> usize {
        8 * (self.words + words)
            + INDEX_BYTES_PER_ROW * (self.rows + rows)
            + 2 * size_of::<Span>() * (self.spans.len() + 1)
    }
}

/// One thread's buffers.
#[derive(Default)]
pub(super) struct Packed {
    words: Vec<u64>,
    /// Where each key starts, and where the last ends.
    starts: Vec<usize>,
}

impl Packed {
    fn load<'k>(&mut self, keys: impl Iterator<Item = &'k [u8]>) {
        self.words.clear();
        self.starts.clear();
        for key in keys {
            self.starts.push(self.words.len());
            words::pack(key, &mut self.words);
        }
        self.starts.push(self.words.len());
    }

    #[inline(always)]
    fn key(&self, index: usize) -> &[u64] {
        &self.words[self.starts[index]..self.starts[index + 1]]
    }
}

/// One record, as [`KeyTable::records`] gives it.
pub(super) struct Record<'t> {
    pub state: State,
    pub position: u64,
    pub digest: &'t [AtomicU64],
    pub key: &'t [AtomicU64],
    pub as_read: &'t [AtomicU64],
}

#[inline(always)]
pub(super) fn values(words: &[AtomicU64]) -> impl Iterator<Item = u64> {
    words.iter().map(|word| word.load(Relaxed))
}

#[inline(always)]
fn halves(digest: &Digest) -> [u64; 2] {
    let whole = u128::from_le_bytes(*digest);
    [whole as u64, (whole >> 64) as u64]
}

impl<'a> KeyTable<'a> {
    /// The most bytes that one can have without a loan.
    pub fn room(runtime: &Runtime) -> usize {
        runtime.budget.for_pages() / 8 * EIGHTHS
    }

    /// It is `expected` to take so many bytes, and takes no more than `most`.
    pub fn new(expected: u64, most: u64, is_keyed: bool, loan: Option<Loan<'a>>, runtime: &Runtime) -> Self {
        let own_bytes = if runtime.budget.force_spill { 16 << 10 } else { loan.as_ref().map_or(0, |loan| loan.bytes) };
        let bytes = most.min((own_bytes + Self::room(runtime)) as u64).min(8 * u64::from(u32::MAX - 1)) as usize;
        // Otherwise the copy of a compressed file would take the pages first.
        let mut memory = runtime.scratch.charge(0);
        memory.try_grow_to((expected.min(bytes as u64) as usize).saturating_sub(own_bytes) / 32 * 31, EIGHTHS);
        Self {
            words: in_huge_pages(bytes / 8),
            digest_words: if is_keyed { 2 } else { 0 },
            filling: Filling { words: 0, rows: 0, spans: Vec::new(), has_overflow: false, memory }.into(),
            spans: Vec::new(),
            slots: Box::default(),
            place_mask: 0,
            has_repeats: false,
            has_overflow: false,
            own_bytes,
            _loan: loan,
        }
    }

    /// Adds a batch whose digests have been made, and its keys as they were read if those were converted. False if there
    /// is no room.
    pub fn add(&self, coder: &RowCoder, position: Position, packed: &mut Packed) -> bool {
        if self.filling.lock().has_overflow {
            return false;
        }
        let (records, has_keys_as_read) = (&mut packed.words, coder.keys_are_converted && self.digest_words > 0);
        records.clear();
        for row in 0..coder.rows {
            match self.digest_words {
                0 => records.push(0),
                _ => {
                    let [low, high] = halves(coder.digest(row));
                    records.extend([0, low, high]);
                }
            }
            words::pack(coder.key(row), records);
            if has_keys_as_read {
                words::pack(coder.row(row), records);
            }
        }
        let mut filling = self.filling.lock();
        let (start, charged) = (filling.words, filling.bytes(records.len(), coder.rows).saturating_sub(self.own_bytes));
        let room =
            self.words.get(start..start + records.len()).filter(|_| filling.memory.try_grow_to(charged, EIGHTHS));
        let Some(room) = room else {
            filling.has_overflow = true;
            return false;
        };
        (filling.words, filling.rows) = (start + records.len(), filling.rows + coder.rows);
        filling.spans.push(Span { start, rows: coder.rows, position, has_keys_as_read });
        drop(filling);
        room.iter().zip(records).for_each(|(word, value)| word.store(*value, Relaxed));
        true
    }

    /// Ends the adding, and builds the index.
    pub fn index(&mut self, runtime: &Runtime) -> Result<()> {
        let filling = self.filling.get_mut();
        filling.memory.shrink_to(filling.bytes(0, 0).saturating_sub(self.own_bytes));
        (self.spans, self.has_overflow) = (std::mem::take(&mut filling.spans), filling.has_overflow);
        self.slots = in_huge_pages(filling.rows * INDEX_BYTES_PER_ROW / 4 + 1);
        self.place_mask = ((filling.words as u64 + 1).next_power_of_two() - 1) as u32;
        log::debug!(
            "holding {} keys in memory{}",
            filling.rows,
            if self.has_overflow { ", and partitioning the others" } else { "" }
        );
        let spans = Queue::new(self.shares());
        let repeats = runtime.on_each_thread(|| {
            let (mut has_repeats, mut pending) = (false, Vec::new());
            while let Some(share) = spans.next(runtime)? {
                for span in share {
                    pending.clear();
                    pending.extend(
                        self.places(span).map(|(place, key, _)| (place, words::hash(values(&self.words[key])))),
                    );
                    for (index, &(place, hash)) in pending.iter().enumerate() {
                        pending.get(index + 24).iter().for_each(|&&(_, later)| prefetch(&self.slots, self.home(later)));
                        has_repeats |= !self.insert(place, hash);
                    }
                }
            }
            Ok(has_repeats)
        })?;
        self.has_repeats = repeats.contains(&true);
        Ok(())
    }

    /// Its batches, in shares of work for a thread.
    pub fn shares(&self) -> impl Iterator<Item = &[Span]> {
        self.spans.chunks(16)
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (((hash >> 32) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn next(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }

    /// The words of the key that starts at this one.
    #[inline(always)]
    fn key_at(&self, start: usize) -> Range<usize> {
        start..start + words::count(self.words[start].load(Relaxed))
    }

    /// For each of a span's records: its place, its key, and its key as it was read.
    #[inline(always)]
    fn places(&self, span: &Span) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
        let (mut next, has_keys_as_read) = (span.start, span.has_keys_as_read);
        (0..span.rows).map(move |_| {
            let key = self.key_at(next + 1 + self.digest_words);
            let as_read = if has_keys_as_read { self.key_at(key.end) } else { key.clone() };
            (std::mem::replace(&mut next, as_read.end), key, as_read)
        })
    }

    #[inline(always)]
    pub fn records(&self, span: &Span) -> impl Iterator<Item = Record<'_>> {
        self.places(span).enumerate().map(|(row, (place, key, as_read))| Record {
            state: State::of(self.words[place].load(Relaxed)),
            position: span.position.of(row),
            digest: &self.words[place + 1..key.start],
            key: &self.words[key],
            as_read: &self.words[as_read],
        })
    }

    /// False if the key is there already. Both records are then marked.
    #[inline(always)]
    fn insert(&self, place: usize, hash: u64) -> bool {
        let (tag, mut at) = (hash as u32 & !self.place_mask, self.home(hash));
        let key = |place: usize| values(&self.words[self.key_at(place + 1 + self.digest_words)]);
        loop {
            let mut slot = self.slots[at].load(Relaxed);
            if slot == 0 {
                match self.slots[at].compare_exchange(0, tag | (place as u32 + 1), Relaxed, Relaxed) {
                    Ok(_) => return true,
                    Err(taken) => slot = taken,
                }
            }
            let other = (slot & self.place_mask) as usize - 1;
            if slot & !self.place_mask == tag && key(other).eq(key(place)) {
                [place, other].into_iter().for_each(|place| self.words[place].store(REPEATED, Relaxed));
                return false;
            }
            at = self.next(at);
        }
    }

    /// The first slot from `at` on that is empty or has the hash's tag, and its record's place plus one.
    #[inline(always)]
    fn candidate(&self, hash: u64, mut at: usize) -> (usize, usize) {
        loop {
            let slot = self.slots[at].load(Relaxed);
            if slot == 0 || (slot ^ hash as u32) & !self.place_mask == 0 {
                return (at, (slot & self.place_mask) as usize);
            }
            at = self.next(at);
        }
    }

    /// Calls `each` with the index of every packed key, and the place of its record if there is one.
    #[inline(always)]
    fn find(&self, packed: &Packed, mut each: impl FnMut(usize, Option<usize>)) {
        let count = packed.starts.len() - 1;
        let (mut hashes, mut candidates) = ([[0; AT_ONCE]; 2], [(0, 0); AT_ONCE]);
        let hash_from = |first: usize, hashes: &mut [u64; AT_ONCE]| {
            for (index, hash) in (first..count).zip(hashes) {
                *hash = words::hash(packed.key(index).iter().copied());
                prefetch(&self.slots, self.home(*hash));
            }
        };
        hash_from(0, &mut hashes[0]);
        for (round, first) in (0..count).step_by(AT_ONCE).enumerate() {
            for (&hash, candidate) in hashes[round % 2].iter().zip(&mut candidates).take(count - first) {
                *candidate = self.candidate(hash, self.home(hash));
                prefetch(&self.words, candidate.1);
                prefetch(&self.words, candidate.1 + 3);
            }
            // The records arrive while the next keys are hashed.
            hash_from(first + AT_ONCE, &mut hashes[1 - round % 2]);
            for ((index, &hash), &(mut at, mut next)) in (first..count).zip(&hashes[round % 2]).zip(&candidates) {
                let key = packed.key(index);
                // The first word has the length, so a shorter key differs before its end is passed.
                let is_at =
                    |start: usize| key.iter().zip(&self.words[start..]).all(|(&own, other)| own == other.load(Relaxed));
                while next > 0 && !is_at(next + self.digest_words) {
                    (at, next) = self.candidate(hash, self.next(at));
                }
                each(index, next.checked_sub(1));
            }
        }
    }

    /// Marks those of its keys that its own side has again among the rows that did not fit. True if there are some.
    pub fn mark_repeats<'k>(&self, keys: impl Iterator<Item = &'k [u8]>, packed: &mut Packed) -> bool {
        let mut has_some = false;
        packed.load(keys);
        self.find(packed, |_, place| {
            place.inspect(|&place| self.words[place].store(REPEATED, Relaxed));
            has_some |= place.is_some();
        });
        has_some
    }

    /// Looks up a batch of the other side, and appends its rows that have not matched. None does unless it `has_digests`.
    pub fn probe(
        &self,
        coder: &RowCoder,
        position: Position,
        has_digests: bool,
        packed: &mut Packed,
        out: &mut Vec<(usize, Found)>,
    ) {
        packed.load((0..coder.rows).map(|row| coder.key(row)));
        self.find(packed, |row, place| {
            let Some(place) = place else { return out.push((row, Found::Absent)) };
            let (state, digest) = (&self.words[place], &self.words[place + 1..][..self.digest_words]);
            let is_same = has_digests && values(digest).zip(halves(coder.digest(row))).all(|(own, other)| own == other);
            if is_same && state.compare_exchange(0, MATCHED | position.of(row), Relaxed, Relaxed).is_ok() {
                return;
            }
            if state.load(Relaxed) == REPEATED {
                return out.push((row, Found::Repeated));
            }
            state.fetch_or(KEPT, Relaxed);
            out.push((row, Found::Different));
        });
    }
}
