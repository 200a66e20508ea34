//! Finds the row groups of two tables that are stored as the same bytes, as those of two days' exports often are.

use std::collections::{HashMap, VecDeque};
use std::io::Read;

use arrow::buffer::BooleanBuffer;

use super::lineup::ColumnOrigin;
use super::opened::Table;
use crate::error::Result;
use crate::input::format::{Chunk, EachBatch, Piece, Request, blame, wrong_piece};
use crate::input::storage::{OpenBlob, read_error};
use crate::runtime::Runtime;

/// So many bytes of each side are compared at a time, which keeps both in cache.
const WINDOW: usize = 128 << 10;

/// A row group of each of two tables, of which some columns may be the same bytes.
#[derive(Clone, Copy)]
pub(crate) struct Twin {
    /// By side: the part, and its row group.
    pub groups: [(usize, usize); 2],
    pub rows: usize,
    /// Their footers say the same of them. Otherwise they only lie at the same place.
    pub is_likely: bool,
}

type Group = ((usize, usize), (usize, u64));

fn groups_of(table: &Table, runtime: &Runtime) -> Result<Vec<Group>> {
    let mut all = Vec::new();
    for (index, part) in table.parts.iter().enumerate() {
        let groups = part.reader.groups(runtime)?.into_iter().enumerate();
        all.extend(groups.filter(|(_, (rows, _))| *rows > 0).map(|(group, facts)| ((index, group), facts)));
    }
    Ok(all)
}

impl Twin {
    /// The candidates, in the source's order. No row group is in two of them.
    pub fn find(tables: [&Table; 2], runtime: &Runtime) -> Result<Vec<Self>> {
        if tables.iter().any(|table| table.filter.is_some() || table.picked.is_some()) {
            return Ok(Vec::new());
        }
        let (source, target) = (groups_of(tables[0], runtime)?, groups_of(tables[1], runtime)?);
        let mut by_sizes: HashMap<(usize, u64), VecDeque<usize>> = HashMap::new();
        target.iter().enumerate().for_each(|(index, (_, facts))| by_sizes.entry(*facts).or_default().push_back(index));
        let partners: Vec<Option<usize>> =
            source.iter().map(|(_, facts)| by_sizes.get_mut(facts)?.pop_front()).collect();
        let (mut is_taken, mut next) = (vec![false; target.len()], 0);
        partners.iter().flatten().for_each(|&index| is_taken[index] = true);
        let twin = |(&(own, (rows, _)), partner): (&Group, Option<usize>)| {
            let index = partner.unwrap_or(next);
            next = index + 1;
            let &(other, (other_rows, _)) = target.get(index)?;
            let is_free = partner.is_some() || rows == other_rows && !std::mem::replace(&mut is_taken[index], true);
            is_free.then_some(Self { groups: [own, other], rows, is_likely: partner.is_some() })
        };
        Ok(source.iter().zip(partners).filter_map(twin).collect())
    }

    /// For each pair of `columns`, of which the first `keys` are keys: whether both are sure to decode to the same cells.
    /// `None` if a key's chunks differ or under half of the bytes are the same, so that there is little to gain.
    pub fn same_columns(
        &self,
        tables: [&Table; 2],
        columns: [&[usize]; 2],
        keys: usize,
        runtime: &Runtime,
    ) -> Result<Option<Vec<bool>>> {
        let parts = [0, 1].map(|side| &tables[side].parts[self.groups[side].0]);
        let stored = |side: usize| {
            let own = |&column: &usize| {
                if let ColumnOrigin::Own(own) = parts[side].origin(column) { Some(own) } else { None }
            };
            let asked: Vec<usize> = columns[side].iter().filter_map(own).collect();
            let mut chunks = parts[side].reader.chunks(self.groups[side].1, &asked, runtime)?.into_iter();
            let described = |column: &usize| {
                let (own, chunk) = (own(column)?, chunks.next()??);
                Some((chunk, [&parts[side].reader.columns()[own].kind, &tables[side].columns[*column].kind]))
            };
            Ok::<_, crate::Error>(columns[side].iter().map(described).collect::<Vec<_>>())
        };
        let pairs: Vec<_> = stored(0)?.into_iter().zip(stored(1)?).map(|(source, target)| source.zip(target)).collect();
        let lengths =
            |chunk: &Chunk| chunk.ranges.iter().map(|range| range.end.saturating_sub(range.start)).collect::<Vec<_>>();
        let is_alike = |((a, own), (b, other)): &((Chunk, _), (Chunk, _))| {
            own == other && a.decoding == b.decoding && lengths(a) == lengths(b)
        };
        let mut same: Vec<bool> = pairs.iter().map(|pair| pair.as_ref().is_some_and(is_alike)).collect();
        let bytes = |column: usize| {
            pairs[column]
                .as_ref()
                .map_or(0, |((chunk, _), _)| lengths(chunk).iter().map(|&length| u128::from(length)).sum())
        };
        let is_worth_it = |same: &[bool]| {
            let [shared, all] = [true, false]
                .map(|only| (0..same.len()).filter(|&column| same[column] || !only).map(bytes).sum::<u128>());
            shared > 0 && 2 * shared >= all && (0..keys).all(|key| same[key] || pairs[key].is_none())
        };
        if !is_worth_it(&same) {
            return Ok(None);
        }
        let open = |side: usize| parts[side].blob.as_ref().ok_or_else(wrong_piece)?.open();
        let (files, mut windows) = ([open(0)?, open(1)?], [Vec::new(), Vec::new()]);
        for (column, pair) in pairs.iter().enumerate() {
            let Some(((a, _), (b, _))) = pair.as_ref().filter(|_| same[column]) else { continue };
            for (a, b) in a.ranges.iter().zip(&b.ranges) {
                let cursors = [files[0].from(a.start), files[1].from(b.start)];
                same[column] = same[column]
                    && same_bytes(cursors, a.end.saturating_sub(a.start), &mut windows).map_err(read_error)?;
            }
            if column < keys && !same[column] {
                return Ok(None);
            }
        }
        Ok(is_worth_it(&same).then_some(same))
    }

    /// Decodes `columns` of one side's row group, or of its `rows` that are wanted.
    pub fn read(
        &self,
        side: usize,
        table: &Table,
        columns: &[usize],
        rows: Option<&BooleanBuffer>,
        runtime: &Runtime,
        each: EachBatch,
    ) -> Result<()> {
        let ((part, group), request) = (self.groups[side], Request { rows, ..Request::all_rows(columns) });
        let read = table.decode(part, Piece::Rows { group, rows: 0..self.rows }, request, runtime, each);
        read.map(drop).map_err(|error| blame(error, &table.parts[part].name))
    }
}

fn same_bytes(mut files: [OpenBlob; 2], mut length: u64, windows: &mut [Vec<u8>; 2]) -> std::io::Result<bool> {
    while length > 0 {
        let count = length.min(WINDOW as u64) as usize;
        for (file, window) in files.iter_mut().zip(windows.iter_mut()) {
            window.resize(window.len().max(count), 0);
            file.read_exact(&mut window[..count])?;
        }
        if windows[0][..count] != windows[1][..count] {
            return Ok(false);
        }
        length -= count as u64;
    }
    Ok(true)
}
