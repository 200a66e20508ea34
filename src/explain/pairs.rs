//! The spilled pairs of differing cells. A record's key is the column and the source's cell.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use super::context::Context;
use super::edit::Edits;
use super::example::{push_key, push_values, read_example};
use super::findings::{CauseKind, Example};
use super::likeness::likeness;
use super::signature::{Seen, as_spelled, interpreted};
use super::spelling::hex_digits;
use crate::cell::{Cell, Cells, push_bytes, push_int, push_with};
use crate::error::Result;
use crate::plan::{Pair, SIDES, SOURCE};
use crate::spill::{Partition, Partitioner};
use crate::value::{Value, loose_name};

/// A longer cell is spilled as a stand-in, which is its hash.
pub(super) const SHORT_CELL: usize = 200;
const WHOLE: u8 = 0;
const STAND_IN: u8 = 1;

#[inline]
pub(super) fn pair_hash(column: usize, cells: [Cell; 2]) -> u64 {
    xxh3_64_with_seed(cells[1].0, xxh3_64_with_seed(cells[0].0, column as u64))
}

/// Two cells that differ, in `count` rows.
pub(super) struct Occurrence<'a> {
    pub cells: [Cell<'a>; 2],
    pub edits: Edits<'a>,
    /// One of the rows, as [`push_row_key`] wrote it.
    pub row_key: &'a [u8],
    pub count: u64,
}

/// Writes a mark, and then a source row's key: as it is or, if it is long, as text.
pub(super) fn push_row_key(row: &[u8], context: &Context, out: &mut Vec<u8>) {
    let key = Cells(row).take_bytes(context.plan.keys.len());
    if key.len() <= SHORT_CELL {
        out.push(WHOLE);
        out.extend_from_slice(key);
    } else {
        out.push(STAND_IN);
        push_key(SOURCE, key, context, out);
    }
}

pub(super) fn push_pair(
    seen: &Seen,
    Occurrence { cells, edits, row_key, count }: Occurrence,
    context: &Context,
    pairs: &mut Partitioner,
    buffer: &mut Vec<u8>,
) -> Result<()> {
    if seen.signature.pattern.kind().is_ok_and(CauseKind::is_forgivable) {
        return Ok(());
    }
    let mut push = |count: u64, longest: usize| {
        let push_side = |side: usize, out: &mut Vec<u8>| {
            push_with(out, |out| {
                if cells[side].0.len() <= longest {
                    out.push(WHOLE);
                    return out.extend_from_slice(cells[side].0);
                }
                out.push(STAND_IN);
                out.extend_from_slice(&xxh3_128(cells[side].0).to_le_bytes());
            })
        };
        buffer.clear();
        push_int(seen.column as i64, buffer);
        push_side(0, buffer);
        let key_length = buffer.len();
        push_side(1, buffer);
        [seen.index.into(), count as i64].into_iter().for_each(|number| push_int(number, buffer));
        [edits.0, row_key].into_iter().for_each(|bytes| push_bytes(bytes, buffer));
        if cells.iter().any(|cell| cell.0.len() > longest) {
            push_int(pair_hash(seen.column, cells) as i64, buffer);
            push_values(seen.column, cells, context, buffer);
        }
        let (key, body) = buffer.split_at(key_length);
        pairs.push(pairs.index_of(xxh3_64(key)), key, [body])
    };
    push(count, SHORT_CELL)?;
    // Rules cannot be tried on hashes, so long cells that a rule might hide are spilled again, whole and with a count
    // of 0.
    if cells.iter().any(|cell| cell.0.len() > SHORT_CELL) && are_close(&context.plan.values[seen.column], cells) {
        push(0, usize::MAX)?;
        *buffer = Vec::new();
    }
    Ok(())
}

fn are_close(pair: &Pair, cells: [Cell; 2]) -> bool {
    let values = interpreted(pair, cells);
    match values.each_ref().map(|value| if let Value::Null = value { Some("") } else { value.as_text() }) {
        // Hex and JSON have spellings of any length.
        [Some(a), Some(b)]
            if [a, b].iter().any(|text| hex_digits(text).is_some() || text.trim_start().starts_with(['[', '{'])) =>
        {
            likeness(&values[0]) == likeness(&values[1])
        }
        [Some(a), Some(b)] if a.is_ascii() && b.is_ascii() && a.trim().len() != b.trim().len() => {
            SIDES.into_iter().all(|side| as_spelled(pair, side, &values[side]).is_some())
        }
        [Some(a), Some(b)] => loose_name(a) == loose_name(b) || as_spelled(pair, 0, &values[0]).is_some(),
        _ => true,
    }
}

/// A spilled pair of cells, as it is read back.
pub(super) struct PairRecord<'a> {
    pub column: usize,
    pub index: usize,
    pub count: u64,
    /// For each side, a tag and then the cell or its hash.
    pub sides: [&'a [u8]; 2],
    pub edits: Edits<'a>,
    pub row_key: &'a [u8],
    /// If a cell was too long to spill, these two hold the pair's hash and its example.
    hash: Option<u64>,
    shown: &'a [u8],
}

impl<'a> PairRecord<'a> {
    pub fn read(key: &'a [u8], body: &'a [u8]) -> Self {
        let (mut key, mut body) = (Cells(key), Cells(body));
        let (column, sides) = (key.cell().int() as usize, [key.cell().bytes(), body.cell().bytes()]);
        let (index, count) = (body.cell().int() as usize, body.cell().int() as u64);
        let (edits, row_key) = (Edits(body.cell().bytes()), body.cell().bytes());
        let hash = body.next().map(|cell| cell.int() as u64);
        Self { column, index, count, sides, edits, row_key, hash, shown: body.0 }
    }

    /// `None` if either is a stand-in.
    pub fn cells(&self) -> Option<[Cell<'a>; 2]> {
        self.sides.iter().all(|side| side[0] == WHOLE).then(|| self.sides.map(|side| Cell(&side[1..])))
    }

    pub fn hash(&self) -> u64 {
        self.hash.or_else(|| Some(pair_hash(self.column, self.cells()?))).unwrap_or_default()
    }

    pub fn example(&self, context: &Context) -> Example {
        let (mut key, mut values) = (Vec::new(), self.shown.to_vec());
        match self.row_key[0] {
            WHOLE => push_key(SOURCE, &self.row_key[1..], context, &mut key),
            _ => key.extend_from_slice(&self.row_key[1..]),
        }
        self.cells().into_iter().for_each(|cells| push_values(self.column, cells, context, &mut values));
        read_example(&key, &values)
    }
}

pub(super) fn for_each_pair(pairs: &[Partition], context: &Context, mut each: impl FnMut(&PairRecord)) -> Result<()> {
    pairs.iter().try_for_each(|partition| {
        context.runtime.progress.check()?;
        partition.for_each(|key, body| {
            each(&PairRecord::read(key, body));
            Ok(())
        })
    })
}
