//! Goes through a [`KeyTable`] once both sides have been read, and settles or passes on each of its keys.

use super::Engine;
use super::fetch::{Need, Requests};
use super::key_table::{KeyTable, Packed, State, values};
use super::sink::{MatchedKeys, Tally};
use super::words::unpack;
use crate::cell::{ByteList, Rows};
use crate::error::Result;
use crate::row::key_hash;
use crate::runtime::Queue;
use crate::spill::{Fanout, Partition, gather};

impl Engine<'_> {
    /// Marks the table's keys that come again among the `overflow` of its own side.
    pub(super) fn find_repeats(&self, table: &mut KeyTable, overflow: &[Partition]) -> Result<()> {
        let queue = Queue::new(overflow.iter().filter(|partition| partition.records > 0));
        let found = self.runtime.on_each_thread(|| {
            let (mut keys, mut packed, mut has_some) = (ByteList::default(), Packed::default(), false);
            let mut mark =
                |keys: ByteList| has_some |= table.mark_repeats((0..keys.len()).map(|key| keys.get(key)), &mut packed);
            while let Some(partition) = queue.next(self.runtime)? {
                partition.for_each(|key, _| {
                    keys.bytes.extend_from_slice(key);
                    keys.close();
                    if keys.bytes.len() > 16 << 10 {
                        mark(std::mem::take(&mut keys));
                    }
                    Ok(())
                })?;
            }
            mark(keys);
            Ok(has_some)
        })?;
        table.has_repeats |= found.contains(&true);
        Ok(())
    }

    /// The table holds the side `held`. Its repeated keys are returned as records in `partitions`, or else their rows are
    /// asked for.
    pub(super) fn sweep(
        &self,
        table: &KeyTable,
        held: usize,
        partitions: Option<&Fanout>,
        requests: &mut Requests,
    ) -> Result<(Tally, Vec<Partition>)> {
        let wants_matches = self.plan.is_keyed() && self.sinks.iter().any(|sink| sink.wants_matches());
        let queue = Queue::new(table.shares());
        let shares = self.runtime.on_each_thread(|| {
            let (mut dispatcher, mut wanted) = (self.dispatcher(), requests.writer(self.runtime));
            let mut records = partitions.filter(|_| table.has_repeats).map(|fanout| fanout.partitioner(self.runtime));
            let (mut matched, mut key, mut body) = (Rows::default(), Vec::new(), Vec::new());
            while let Some(share) = queue.next(self.runtime)? {
                for span in share {
                    matched.clear();
                    for record in table.records(span) {
                        match (record.state, &mut records) {
                            (State::Matched(_), _) if wants_matches => {
                                matched.push_with(|out| unpack(values(record.as_read), out))
                            }
                            (State::Matched(_), _) => dispatcher.tally.matched += 1,
                            (State::Lone, _) => {
                                key.clear();
                                unpack(values(record.as_read), &mut key);
                                wanted.push(held, record.position, Need::Unpaired)?;
                                dispatcher.key(&key, [1 - held as u64, held as u64], false)?;
                            }
                            (State::Kept(Some(other)), _) => {
                                wanted.push(held, record.position, Need::Compare)?;
                                wanted.push(1 - held, other, Need::Compare)?;
                            }
                            (State::Kept(None), _) | (State::Repeated, None) => {
                                wanted.push(held, record.position, Need::Compare)?
                            }
                            (State::Repeated, Some(records)) => {
                                key.clear();
                                body.clear();
                                unpack(values(record.key), &mut key);
                                body.extend(
                                    [record.position]
                                        .into_iter()
                                        .chain(values(record.digest))
                                        .flat_map(u64::to_le_bytes),
                                );
                                if !std::ptr::eq(record.key, record.as_read) {
                                    unpack(values(record.as_read), &mut body);
                                }
                                records.push(records.index_of(key_hash(&key)), &key, [&body])?;
                            }
                        }
                    }
                    dispatcher.matched(&MatchedKeys {
                        columns: &[],
                        cells: &matched,
                        runs: std::slice::from_ref(&(0..matched.len())),
                    })?;
                }
            }
            Ok((dispatcher.finish()?, wanted.finish()?, records.map_or(Ok(Vec::new()), |records| records.finish())?))
        })?;
        let (mut total, mut repeated) = (Tally::default(), Vec::new());
        for (tally, wanted, records) in shares {
            total.add(tally);
            requests.absorb(wanted);
            repeated = gather([repeated, records]);
        }
        Ok((total, repeated))
    }
}
