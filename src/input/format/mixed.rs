//! Rows in which each cell has a type of its own, as in a workbook or in SQLite.
//!
//! They are kept in scratch space while the type of each column is found: the one that all its cells have, or else
//! JSON, which holds values of any kind.

use parking_lot::Mutex;

use super::part::{Cutter, Decoded, EachBatch, Part, Piece, Request, Size, batch_rows, wrong_piece};
use crate::cell::{BatchBuilder, Cell, Cells, push_int, push_null, push_with, store};
use crate::error::{Error, Result};
use crate::runtime::{CompressedBlock, Reservation, Runtime};
use crate::value::{Column, FloatWidth, Moment, Number, Type, Unit, Value, spells_a_value};

/// The types that one cell may have. A cell is kept as its index here, and then as a cell of that type.
static TYPES: [Type; 9] = [
    Type::Bool,
    Type::INT64,
    Type::Float(FloatWidth::Double),
    Type::Text,
    Type::Binary,
    Type::Date,
    Type::Timestamp(Unit::Milli, None),
    Type::Time(Unit::Milli),
    Type::Duration(Unit::Milli),
];
const INT: usize = 1;
const FLOAT: usize = 2;
const DATE: usize = 5;
const TIMESTAMP: usize = 6;
const TIME: usize = 7;
const DURATION: usize = 8;

/// What has been seen of a column.
#[derive(Clone, Copy, Default)]
struct Seen {
    /// A bit for each of `TYPES`.
    types: u16,
    /// Some integer has no double of its own.
    has_long_integer: bool,
    /// Some cell is shown as text that could be taken for a value of another kind.
    has_lookalike: bool,
}

impl Seen {
    /// Returns the index of the value's type.
    fn see(&mut self, value: &Value) -> usize {
        let index = match value {
            Value::Bool(_) => 0,
            Value::Number(Number::Exact(whole)) => {
                self.has_long_integer |= whole.in_units(0).is_none_or(|whole| whole.unsigned_abs() > 1 << 53);
                INT
            }
            Value::Number(_) => FLOAT,
            Value::Binary(_) => 4,
            Value::Moment(Moment::Date(_)) => DATE,
            Value::Moment(_) => TIMESTAMP,
            Value::Time(_) => TIME,
            Value::Duration(_) => DURATION,
            _ => 3,
        };
        self.has_lookalike = self.has_lookalike || index == 4 || value.as_text().is_some_and(spells_a_value);
        self.types |= 1 << index;
        index
    }

    fn kind(self) -> Type {
        let is_pair = |narrow: usize, wide: usize| self.types == 1 << narrow | 1 << wide;
        match self.types.count_ones() {
            0 => Type::Null,
            1 => TYPES[self.types.trailing_zeros() as usize].clone(),
            _ if is_pair(INT, FLOAT) && !self.has_long_integer => TYPES[FLOAT].clone(),
            _ if is_pair(DATE, TIMESTAMP) => TYPES[TIMESTAMP].clone(),
            _ if is_pair(TIME, DURATION) => TYPES[DURATION].clone(),
            _ => Type::Json,
        }
    }
}

/// Collects the rows.
pub(in crate::input) struct MixedRows<'a> {
    seen: Vec<Seen>,
    pending: Vec<u8>,
    pending_rows: usize,
    blocks: Vec<RowBlock>,
    size: Size,
    memory: Reservation,
    runtime: &'a Runtime,
}

struct RowBlock {
    bytes: CompressedBlock,
    length: usize,
    rows: usize,
}

impl<'a> MixedRows<'a> {
    pub fn new(runtime: &'a Runtime) -> Self {
        let (seen, pending, pending_rows, blocks, size) = Default::default();
        Self { seen, pending, pending_rows, blocks, size, memory: runtime.scratch.charge(0), runtime }
    }

    /// A part with these columns, and no rows.
    pub fn none(columns: Vec<Column>, runtime: &Runtime) -> MixedPart {
        let (places, blocks, size) = Default::default();
        let (seen, _memory) = (vec![Seen::default(); columns.len()], runtime.scratch.charge(0));
        MixedPart { columns, places, seen, blocks, size, _memory }
    }

    /// Adds a row, which is NULL after its last value. Integers fit 64 bits, and times are whole milliseconds.
    pub fn push<'v>(&mut self, values: impl Iterator<Item = Value<'v>>) -> Result<()> {
        let (start, seen) = (self.pending.len(), &mut self.seen);
        push_with(&mut self.pending, |out| {
            for (column, value) in values.enumerate() {
                seen.resize(seen.len().max(column + 1), Seen::default());
                let index = if value.is_null() { 0 } else { seen[column].see(&value) };
                push_int(index as i64, out);
                store(&value, &TYPES[index], out).then_some(()).ok_or_else(|| Error::internal("a cell has no type"))?;
            }
            Ok::<_, Error>(())
        })?;
        self.runtime.budget.check_record(self.pending.len() - start)?;
        self.pending_rows += 1;
        if self.pending.len() >= self.runtime.budget.per_piece { self.seal() } else { Ok(()) }
    }

    fn seal(&mut self) -> Result<()> {
        self.runtime.progress.check()?;
        let (bytes, rows) = (std::mem::take(&mut self.pending), std::mem::take(&mut self.pending_rows));
        // With a writer of its own, each of thousands of workbooks would keep a spill file open.
        let writer = self.runtime.shared(|| Ok(Mutex::new(self.runtime.spill_writer())))?;
        self.blocks.push(RowBlock { bytes: writer.lock().store_compressed(&bytes)?, length: bytes.len(), rows });
        self.memory.grow_to((self.blocks.capacity() * size_of::<RowBlock>()).saturating_sub(512));
        self.size = Size { rows: self.size.rows + rows as u64, bytes: self.size.bytes + bytes.len() as u64 };
        Ok(())
    }

    /// The places in a row at which some row has a value.
    pub fn filled(&self) -> impl Iterator<Item = usize> {
        self.seen.iter().enumerate().filter(|(_, seen)| seen.types != 0).map(|(place, _)| place)
    }

    /// The part whose columns have these names, and are at these places in a row, in ascending order.
    pub fn finish(mut self, names: impl Iterator<Item = (usize, String)>) -> Result<MixedPart> {
        if self.pending_rows > 0 {
            self.seal()?;
        }
        let seen = |place: usize| self.seen.get(place).copied().unwrap_or_default();
        let (places, columns): (Vec<_>, _) =
            names.map(|(place, name)| (place, Column::new(name, seen(place).kind()))).unzip();
        let seen = places.iter().map(|&place| seen(place)).collect();
        Ok(MixedPart { columns, places, seen, blocks: self.blocks, size: self.size, _memory: self.memory })
    }
}

pub(in crate::input) struct MixedPart {
    columns: Vec<Column>,
    places: Vec<usize>,
    seen: Vec<Seen>,
    blocks: Vec<RowBlock>,
    size: Size,
    _memory: Reservation,
}

impl Part for MixedPart {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn declares_types(&self) -> bool {
        self.places.is_empty()
    }

    fn may_have_lookalikes(&self, column: usize) -> bool {
        self.seen[column].has_lookalike
    }

    fn has_times(&self, column: usize) -> bool {
        self.seen[column].types & (1 << DATE | 1 << TIMESTAMP | 1 << TIME) != 0
    }

    fn size(&self) -> Option<Size> {
        Some(self.size)
    }

    fn prepare(&self, _: &[usize], runtime: &Runtime) -> Result<usize> {
        Ok(runtime.budget.for_record(self.blocks.iter().map(|block| block.length).max().unwrap_or(0)))
    }

    fn cutter<'a>(&'a self, _: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        let pieces = self.blocks.iter().enumerate().map(|(group, block)| Piece::Rows { group, rows: 0..block.rows });
        Ok(Box::new(pieces.collect::<Vec<_>>().into_iter()))
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        let Piece::Rows { group, rows } = piece else { return Err(wrong_piece()) };
        let (block, budget, count) = (&self.blocks[group], &runtime.budget, request.columns.len());
        let _permit = budget.acquire(budget.for_record(block.length));
        let (bytes, mut cell) = (block.bytes.decompress()?, Vec::new());
        let mut builder = BatchBuilder::new(request.columns.iter().map(|&column| &self.columns[column].kind));
        let rows = Cells(&bytes).skip(rows.start).take(rows.len()).enumerate();
        for (_, row) in rows.filter(|&(number, _)| request.rows.is_none_or(|wanted| wanted.value(number))) {
            let (mut cells, mut next) = (Cells(row.bytes()), 0);
            for &column in request.columns {
                cells.take_bytes(2 * (self.places[column] - next));
                next = self.places[column] + 1;
                let (own, stored) = (&TYPES[cells.cell().int() as usize], cells.cell());
                builder.push(converted(stored, own, &self.columns[column].kind, &mut cell)?);
            }
            builder.end_row();
            if builder.rows >= batch_rows(16 * count, count, budget) {
                each(builder.finish()?)?;
            }
        }
        each(builder.finish()?).map(|()| Decoded::default())
    }
}

fn converted<'a>(cell: Cell<'a>, own: &Type, kind: &Type, out: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    out.clear();
    match cell.value(own) {
        Value::Null => push_null(out),
        _ if own == kind => return Ok(cell.0),
        // As bare hex, they would equal the text beside them that has those digits.
        bytes @ Value::Binary(_) if store(&Value::Text(format!("\\x{bytes}").into()), kind, out) => {}
        Value::Time(_) if *kind == TYPES[DURATION] => return Ok(cell.0),
        value if store(&value, kind, out) => {}
        _ => return Err(Error::internal("a cell does not fit its column")),
    }
    Ok(out)
}
