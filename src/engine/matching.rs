//! Settles every key that digests can settle, and asks for the rows of the others.

use super::Engine;
use super::fetch::{Need, RequestWriter, Requests};

use super::scan::SHORT_DIGEST;
use super::sink::{Dispatcher, Tally};
use crate::error::Result;
use crate::plan::SIDES;
use crate::row::Digest;
use crate::spill::{KeyGroup, Partition, Run, Sorter, Visitor, join, same_bytes};

impl Engine<'_> {
    /// Without `requests`, the records are those of lone keys, whose rows the sinks have had already.
    pub(super) fn match_digests(&self, records: [Vec<Partition>; 2], requests: Option<&mut Requests>) -> Result<Tally> {
        let (has_positions, mut none) = (requests.is_some(), Requests::default());
        let requests = requests.unwrap_or(&mut none);
        let digest_bytes = if has_positions { size_of::<Digest>() } else { SHORT_DIGEST };
        let shares = join(records, self.runtime, || {
            Ok(Matcher {
                position_bytes: if has_positions { 8 } else { 0 },
                digest_bytes: if self.plan.is_keyed() { digest_bytes } else { 0 },
                dispatcher: self.dispatcher(),
                requests: requests.writer(self.runtime),
                sorter: Sorter::new(self.runtime),
                sorted: Default::default(),
            })
        })?;
        let mut total = Tally::default();
        for (tally, share) in shares {
            total.add(tally);
            requests.absorb(share);
        }
        Ok(total)
    }
}

struct Matcher<'a> {
    position_bytes: usize,
    digest_bytes: usize,
    dispatcher: Dispatcher<'a>,
    requests: RequestWriter<'a>,
    sorter: Sorter<'a>,
    sorted: [Run; 2],
}

impl Matcher<'_> {
    #[inline]
    fn digest<'b>(&self, body: &'b [u8]) -> &'b [u8] {
        &body[self.position_bytes..][..self.digest_bytes]
    }

    /// A body ends with it, unless it is the canonical key.
    #[inline]
    fn key_as_read<'b>(&self, key: &'b [u8], body: &'b [u8]) -> &'b [u8] {
        Some(&body[self.position_bytes + self.digest_bytes..]).filter(|carried| !carried.is_empty()).unwrap_or(key)
    }

    #[inline]
    fn position(&self, body: &[u8]) -> Option<u64> {
        body.first_chunk().filter(|_| self.position_bytes > 0).map(|&position| u64::from_le_bytes(position))
    }

    fn request(&mut self, side: usize, body: &[u8], need: Need) -> Result<()> {
        match self.position(body) {
            Some(position) => self.requests.push(side, position, need),
            None => Ok(()),
        }
    }

    /// Unless the rows pair off exactly, all are fetched: which of them are left over must not depend on their order.
    fn several(&mut self, key: &[u8], runs: &[Run; 2]) -> Result<()> {
        let rows = runs.each_ref().map(|run| run.len);
        let (one_sided, first_side) = (rows.contains(&0), usize::from(rows[0] == 0));
        let matched = rows[0] == rows[1] && self.same_digests(runs)?;
        if !matched {
            let need = if one_sided { Need::Unpaired } else { Need::Compare };
            SIDES.into_iter().try_for_each(|side| runs[side].for_each(|body| self.request(side, body, need)))?;
        }
        if !matched && !one_sided {
            return Ok(());
        }
        let (mut least_key, mut first_digest, mut conflicting) = (None::<Vec<u8>>, None::<Vec<u8>>, false);
        runs[first_side].for_each(|body| {
            conflicting |= first_digest.get_or_insert_with(|| self.digest(body).to_vec()) != self.digest(body);
            let as_read = self.key_as_read(key, body);
            if least_key.as_ref().is_none_or(|least| as_read < &least[..]) {
                least_key = Some(as_read.to_vec());
            }
            Ok(())
        })?;
        SIDES
            .into_iter()
            .for_each(|side| self.dispatcher.tally.conflicting[side] += u64::from(conflicting && rows[side] > 1));
        self.dispatcher.key(&least_key.unwrap_or_default(), rows, matched)
    }

    fn same_digests(&mut self, runs: &[Run; 2]) -> Result<bool> {
        if self.digest_bytes == 0 {
            return Ok(true);
        }
        let digest = self.position_bytes..self.position_bytes + self.digest_bytes;
        for side in SIDES {
            runs[side].for_each(|body| self.sorter.push(|out| out.extend_from_slice(&body[digest.clone()])))?;
            self.sorter.finish(&mut self.sorted[side])?;
        }
        let (mut source, mut target) = (self.sorted[0].cursor()?, self.sorted[1].cursor()?);
        while source.item().is_some() && source.item() == target.item() {
            source.advance()?;
            target.advance()?;
        }
        Ok(source.item() == target.item())
    }
}

impl Visitor for Matcher<'_> {
    type Output = (Tally, Vec<Partition>);

    #[inline(always)]
    fn visit(&mut self, key: &[u8], group: KeyGroup) -> Result<()> {
        match group {
            KeyGroup::Unique([Some(source), Some(target)]) if same_bytes(self.digest(source), self.digest(target)) => {
                self.dispatcher.key(self.key_as_read(key, source), [1, 1], true)
            }
            KeyGroup::Unique([Some(source), Some(target)]) => {
                self.request(0, source, Need::Compare)?;
                self.request(1, target, Need::Compare)
            }
            KeyGroup::Unique(bodies) => {
                let side = usize::from(bodies[0].is_none());
                let body = bodies[side].unwrap_or_default();
                self.request(side, body, Need::Unpaired)?;
                self.dispatcher.key(self.key_as_read(key, body), bodies.map(|body| body.is_some().into()), false)
            }
            KeyGroup::Several(runs) => self.several(key, runs),
        }
    }

    fn finish(self) -> Result<Self::Output> {
        Ok((self.dispatcher.finish()?, self.requests.finish()?))
    }
}
