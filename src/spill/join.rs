//! Brings together the records of each key from two sides.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::short::{prefetch, same_bytes};
use super::{Partition, Partitioner, Run, most_partitions, next_record};
use crate::error::Result;
use crate::runtime::{Queue, Runtime, SpillWriter};

/// What the table costs for each record, at most.
const TABLE_BYTES: u64 = 28;
/// A slot holds eight bits of the key's hash, and the index of its entry plus one.
const INDEX_BITS: u32 = 24;

/// Records are prefetched this many iterations before they are needed.
const AHEAD: usize = 16;

/// The bodies of one key's records, by side.
pub(crate) enum KeyGroup<'a> {
    Unique([Option<&'a [u8]>; 2]),
    /// More than one on a side, in no order.
    Several(&'a [Run; 2]),
}

impl KeyGroup<'_> {
    pub fn for_each(&self, side: usize, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match self {
            Self::Unique(bodies) => bodies[side].map_or(Ok(()), each),
            Self::Several(runs) => runs[side].for_each(each),
        }
    }
}

/// Receives each key of a [`join`] with its records. Every thread has its own.
pub(crate) trait Visitor {
    type Output: Send;

    fn visit(&mut self, key: &[u8], group: KeyGroup) -> Result<()>;

    fn finish(self) -> Result<Self::Output>;
}

/// Shows every key once to one of the threads' visitors. Both sides must be partitioned alike.
///
/// A pair of partitions that fits in memory is matched with a hash table. One that does not is
/// split again by another hash. Splitting cannot shrink one huge key, so each split also takes
/// the first key that it meets out into runs; a key that dominates is soon the first.
pub(crate) fn join<V: Visitor>(
    sides: [Vec<Partition>; 2],
    runtime: &Runtime,
    visitor: impl Fn() -> Result<V> + Sync,
) -> Result<Vec<V::Output>> {
    let (pairs, budget): (Vec<_>, _) = (pair_up(sides).collect(), &runtime.budget);
    // Where partitions are larger than a thread's share, fewer threads work at once. That costs less than a split.
    let room = pairs.iter().map(memory_for).fold(budget.per_task as u64, u64::max).min(budget.largest_partition as u64);
    let queue = Queue::new(pairs);
    runtime.on_each_thread(|| {
        let mut joiner = Joiner {
            runtime,
            room,
            visitor: visitor()?,
            table: HashTable::default(),
            runs: Default::default(),
            spill_writer: runtime.spill_writer(),
        };
        let ordinary = room as usize + budget.per_task;
        let mut permit = budget.acquire(ordinary);
        while let Some(pair) = queue.next(runtime)? {
            let extra = budget.for_record(pair[0].largest_record + pair[1].largest_record);
            if extra == 0 {
                joiner.join(pair, 1)?;
                continue;
            }
            // A thread holds no permit while it waits, so it frees its hash table first.
            joiner.table = HashTable::default();
            drop(permit);
            let large = budget.acquire(ordinary + extra);
            joiner.join(pair, 1)?;
            joiner.table = HashTable::default();
            drop(large);
            permit = budget.acquire(ordinary);
        }
        drop((joiner.table, permit));
        joiner.visitor.finish()
    })
}

fn memory_for(pair: &[Partition; 2]) -> u64 {
    pair.iter().map(|partition| partition.bytes() + partition.records * TABLE_BYTES).sum()
}

fn pair_up([mut source, mut target]: [Vec<Partition>; 2]) -> impl Iterator<Item = [Partition; 2]> {
    let count = source.len().max(target.len());
    source.resize_with(count, Partition::default);
    target.resize_with(count, Partition::default);
    source.into_iter().zip(target).map(<[_; 2]>::from).filter(|pair| pair[0].records + pair[1].records > 0)
}

struct Joiner<'a, V> {
    runtime: &'a Runtime,
    /// The memory for one pair of partitions.
    room: u64,
    visitor: V,
    table: HashTable,
    runs: [Run; 2],
    spill_writer: SpillWriter,
}

#[derive(Default)]
struct HashTable {
    records: Vec<u8>,
    slots: Vec<u32>,
    /// For each key, where its first record on each side starts, plus one.
    entries: Vec<[u32; 2]>,
    /// The later records of repeated keys: entry, side and start.
    repeats: Vec<(u32, u8, u32)>,
}

impl<V: Visitor> Joiner<'_, V> {
    fn join(&mut self, pair: [Partition; 2], depth: u64) -> Result<()> {
        self.runtime.progress.check()?;
        let records = pair[0].records + pair[1].records;
        let (need, room) = (memory_for(&pair), self.room);
        if need <= room && records < 1 << INDEX_BITS {
            self.table.fill(pair)?;
            return self.visit_table();
        }
        self.table = HashTable::default();
        let ways = (need.div_ceil(room) as usize * 2).min(most_partitions(room as usize)).max(4);
        log::debug!("splitting a partition of {records} records {ways} ways, at depth {depth}");
        let children = self.split(pair, ways, depth)?;
        pair_up(children).try_for_each(|child| self.join(child, depth + 1))
    }

    fn split(&mut self, pair: [Partition; 2], ways: usize, depth: u64) -> Result<[Vec<Partition>; 2]> {
        let (mut children, mut chosen) = ([Vec::new(), Vec::new()], None::<Vec<u8>>);
        let mut sides: Vec<_> = pair.into_iter().enumerate().collect();
        sides.sort_by_key(|(_, partition)| std::cmp::Reverse(partition.bytes()));
        for (side, partition) in sides {
            let mut partitioner = Partitioner::new(ways, self.runtime);
            partition.for_each(|key, body| match chosen.get_or_insert_with(|| key.to_vec()) == key {
                true => self.runs[side].push([body], &mut self.spill_writer),
                false => partitioner.push(partitioner.index_of(xxh3_64_with_seed(key, depth)), key, [body]),
            })?;
            children[side] = partitioner.finish()?;
        }
        let key = chosen.unwrap_or_default();
        if self.runs.iter().all(|run| run.len <= 1) {
            let cursors = [self.runs[0].cursor()?, self.runs[1].cursor()?];
            self.visitor.visit(&key, KeyGroup::Unique(cursors.each_ref().map(|cursor| cursor.item())))?;
        } else {
            self.visitor.visit(&key, KeyGroup::Several(&self.runs))?;
        }
        self.runs.iter_mut().for_each(Run::clear);
        Ok(children)
    }

    fn visit_table(&mut self) -> Result<()> {
        let HashTable { records, entries, repeats, .. } = &mut self.table;
        repeats.sort_unstable();
        let (mut repeats, reach) = (&repeats[..], (records.len() / (2 * entries.len()).max(1)).min(192));
        for (index, entry) in entries.iter().enumerate() {
            if let Some(later) = entries.get(index + AHEAD) {
                [0, reach / 2, reach].into_iter().for_each(|offset| prefetch(records, later[1] as usize + offset));
            }
            let firsts = [record_at(records, entry[0]), record_at(records, entry[1])];
            let key = firsts[0].or(firsts[1]).unwrap_or_default().0;
            let count = repeats.iter().take_while(|repeat| repeat.0 == index as u32).count();
            if count == 0 {
                self.visitor.visit(key, KeyGroup::Unique(firsts.map(|first| first.map(|(_, body)| body))))?;
                continue;
            }
            let own;
            (own, repeats) = repeats.split_at(count);
            for (side, start) in
                [(0, entry[0]), (1, entry[1])].into_iter().chain(own.iter().map(|&(_, side, start)| (side, start)))
            {
                if let Some((_, body)) = record_at(records, start) {
                    self.runs[usize::from(side)].push([body], &mut self.spill_writer)?;
                }
            }
            self.visitor.visit(key, KeyGroup::Several(&self.runs))?;
            self.runs.iter_mut().for_each(Run::clear);
        }
        Ok(())
    }
}

#[inline(always)]
fn record_at(records: &[u8], start_plus_one: u32) -> Option<(&[u8], &[u8])> {
    next_record(&mut &records[start_plus_one.checked_sub(1)? as usize..])
}

impl HashTable {
    fn fill(&mut self, pair: [Partition; 2]) -> Result<()> {
        let count = (pair[0].records + pair[1].records) as usize;
        self.records.clear();
        self.records
            .reserve_exact((pair[0].bytes() + pair[1].bytes()) as usize + crate::runtime::BlockList::LINK_BYTES);
        self.slots.clear();
        self.slots.resize((count + count / 2 + 1).next_power_of_two(), 0);
        self.entries.clear();
        self.repeats.clear();
        for (side, partition) in pair.into_iter().enumerate() {
            let first = self.records.len();
            partition.load(&mut self.records)?;
            self.index(first, side);
        }
        Ok(())
    }

    fn index(&mut self, first: usize, side: usize) {
        let Self { records, slots, entries, repeats } = self;
        let (mask, mut rest) = (slots.len() - 1, &records[first..]);
        let entry_of = |slot: u32| (slot & ((1 << INDEX_BITS) - 1)).wrapping_sub(1);
        let mut chunk: [(&[u8], u32, u32); 2 * AHEAD] = Default::default();
        while !rest.is_empty() {
            let mut count = 0;
            for (key, hash, start) in &mut chunk {
                *start = (records.len() - rest.len()) as u32 + 1;
                let Some((own, _)) = next_record(&mut rest) else { break };
                (*key, *hash, count) = (own, xxh3_64(own) as u32, count + 1);
            }
            // This loop has no branch to mispredict, so its cache misses overlap.
            for &(_, hash, _) in &chunk[..count] {
                let index = (entry_of(slots[hash as usize & mask]) as usize).min(entries.len().saturating_sub(1));
                prefetch(records, entries.get(index).map_or(0, |entry| entry[0] as usize));
            }
            for &(key, hash, start) in &chunk[..count] {
                let (tag, mut position) = (hash >> INDEX_BITS, hash as usize & mask);
                loop {
                    let slot = slots[position];
                    if slot == 0 {
                        entries.push(if side == 0 { [start, 0] } else { [0, start] });
                        slots[position] = tag << INDEX_BITS | entries.len() as u32;
                        break;
                    }
                    if slot >> INDEX_BITS == tag {
                        let entry = &mut entries[entry_of(slot) as usize];
                        let known = record_at(records, if entry[0] > 0 { entry[0] } else { entry[1] });
                        if known.is_some_and(|(known, _)| same_bytes(known, key)) {
                            if entry[side] == 0 {
                                entry[side] = start
                            } else {
                                repeats.push((entry_of(slot), side as u8, start))
                            }
                            break;
                        }
                    }
                    position = (position + 1) & mask;
                }
            }
        }
    }
}
