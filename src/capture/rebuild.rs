//! Writes the tables that follow from a history, once dates have been taken out of it or put into it.

use std::collections::BTreeMap;

use super::manifest::{REPLACED, SNAPSHOT, day_number};
use super::revision::Revision;
use super::timeline::{Follower, Held, Step, follow};
use crate::cell::{push_bytes, push_int};
use crate::error::{Error, Result};
use crate::input::Table;
use crate::output::{RowWriter, TableWriter};

/// The late versions of one date, which go in before the date that follows it.
pub(super) struct Backfill<'a> {
    pub changes: &'a Table,
    pub dates: [&'a str; 2],
    /// What the history has of that date no longer counts.
    pub replaces: bool,
}

/// Inserted, updated and deleted, by date.
pub(super) type Counts = BTreeMap<i32, [u64; 3]>;

/// Writes the snapshot and the replaced rows that `history` leads to on the `latest` date, in place of the store's. With
/// a `backfill`, it writes the history of that one's two dates too, and returns their counts.
pub(super) fn rebuild(
    revision: &Revision,
    history: &Table,
    keys: &[usize],
    latest: &str,
    backfill: Option<Backfill>,
) -> Result<Counts> {
    let dates = backfill.iter().flat_map(|backfill| backfill.dates);
    let history_folders = dates.clone().map(|date| revision.settings.history_folder(date));
    let folders: Vec<String> = [SNAPSHOT, REPLACED].map(String::from).into_iter().chain(history_folders).collect();
    let writers: Vec<TableWriter> = folders
        .iter()
        .zip([4, 16, 16, 16])
        .map(|(folder, share)| revision.writer(folder, share))
        .collect::<Result<_>>()?;
    let (latest, dates) = (day_number(latest)?, dates.map(day_number).collect::<Result<Vec<_>>>()?);
    let replaces = backfill.as_ref().is_some_and(|backfill| backfill.replaces);
    let rebuilder = || Rebuilder {
        latest,
        dates: &dates,
        replaces,
        writers: writers.iter().map(|writer| RowWriter::new(writer, [])).collect(),
        as_stored: Held::default(),
        next: Held::default(),
        next_date: None,
        current: Held::default(),
        since: (0, b'I'),
        audit: Vec::new(),
        counts: Counts::new(),
    };
    let shares = follow(history, backfill.map(|backfill| backfill.changes), keys, revision.runtime, rebuilder)?;
    for (folder, writer) in folders.iter().zip(&writers) {
        revision.drop_folder(folder);
        revision.finish(folder, writer)?;
    }
    let mut counts = Counts::new();
    for (date, own) in shares.into_iter().flatten() {
        counts.entry(date).or_default().iter_mut().zip(own).for_each(|(total, count)| *total += count);
    }
    Ok(counts)
}

/// Works out the state that a key is to have on each date, and writes the differences between those states.
struct Rebuilder<'a> {
    latest: i32,
    /// The backfill's date and the next, or nothing.
    dates: &'a [i32],
    replaces: bool,
    /// For the snapshot, the replaced rows, and the history of each of `dates`.
    writers: Vec<RowWriter<'a>>,
    /// The key's row by the history alone.
    as_stored: Held,
    /// Its row on `next_date`, which a further version of that date may still replace.
    next: Held,
    next_date: Option<i32>,
    /// Its row before that, and the date and the operation that made it so.
    current: Held,
    since: (i32, u8),
    audit: Vec<u8>,
    counts: Counts,
}

impl Rebuilder<'_> {
    fn set(&mut self, date: i32, row: Option<&[u8]>) -> Result<()> {
        if self.next_date != Some(date) {
            self.advance()?;
        }
        self.next.set(row);
        self.next_date = Some(date);
        Ok(())
    }

    /// A key that the backfill's date has touched returns to its stored row on the next date.
    fn leave_backfill(&mut self) -> Result<()> {
        if let &[date, following] = self.dates
            && self.next_date == Some(date)
        {
            self.advance()?;
            self.next.set(self.as_stored.get());
            self.next_date = Some(following);
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<()> {
        let Some(date) = self.next_date.take() else { return Ok(()) };
        let rewritten = self.dates.iter().position(|&own| own == date);
        let (operation, row) = match (self.current.get(), self.next.get()) {
            (old, new) if old == new && rewritten.is_some() => return Ok(()),
            (None, None) => {
                return Err(Error::input("the store is damaged: its history deletes a row that is not there"));
            }
            (None, Some(new)) => (0, new),
            (Some(_), Some(new)) => (1, new),
            (Some(old), None) => (2, old),
        };
        let letter = b"IUD"[operation];
        if let Some(place) = rewritten {
            self.counts.entry(date).or_default()[operation] += 1;
            self.writers[2 + place].push([row, audit(letter, None, &mut self.audit)])?;
        }
        if let Some(old) = self.current.get().filter(|_| date == self.latest) {
            self.writers[1].push([old, audit(b'N', Some(self.since.0), &mut self.audit)])?;
        }
        std::mem::swap(&mut self.current, &mut self.next);
        self.since = (date, letter);
        Ok(())
    }
}

fn audit(letter: u8, date: Option<i32>, cells: &mut Vec<u8>) -> &[u8] {
    cells.clear();
    push_bytes(&[letter], cells);
    date.into_iter().for_each(|date| push_int(date.into(), cells));
    cells
}

impl Follower for Rebuilder<'_> {
    type Output = Counts;

    fn step(&mut self, Step { date, is_late, row }: Step) -> Result<()> {
        let is_of_backfill = self.dates.first() == Some(&date);
        if !is_of_backfill {
            self.leave_backfill()?;
        }
        if !is_late {
            self.as_stored.set(row);
        }
        match is_of_backfill && self.replaces && !is_late {
            true => {
                self.advance()?;
                self.next.set(self.current.get());
                self.next_date = Some(date);
                Ok(())
            }
            false => self.set(date, row),
        }
    }

    fn end_of_key(&mut self) -> Result<()> {
        self.leave_backfill()?;
        self.advance()?;
        if let Some(row) = self.current.get() {
            let (date, letter) = self.since;
            self.writers[0]
                .push([row, audit(if date == self.latest { letter } else { b'N' }, Some(date), &mut self.audit)])?;
        }
        self.current.set(None);
        self.as_stored.set(None);
        Ok(())
    }

    fn finish(mut self) -> Result<Counts> {
        self.writers.iter_mut().try_for_each(RowWriter::flush).map(|()| self.counts)
    }
}
