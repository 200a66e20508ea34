//! Records in bounded memory: scattered into partitions, grouped by key, sorted.
//!
//! A record is two cells, a key and a body. Nothing here knows what they hold.

mod join;
mod partition;
mod run;
mod short;

pub(crate) use join::{KeyGroup, Visitor, join};
pub(crate) use partition::{Fanout, Partition, Partitioner, gather, most_partitions};
pub(crate) use run::{Cursor, Run, Sorter};
pub(crate) use short::{prefetch, same_bytes};

use crate::cell::{Cells, split_short};

/// The key and the body of the record at the start of `bytes`, which then moves past it.
#[inline(always)]
pub(crate) fn next_record<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    if let Some((key, rest)) = split_short(bytes)
        && let Some((body, rest)) = split_short(rest)
    {
        *bytes = rest;
        return Some((key, body));
    }
    let mut cells = Cells(bytes);
    let record = (cells.next()?.bytes(), cells.cell().bytes());
    *bytes = cells.0;
    Some(record)
}

#[cfg(test)]
mod tests;
