//! Gathers a row group of a table that is too wide to encode all its columns at once.
//!
//! A row group of only the rows that fit in memory would have a few dozen, and its index would outweigh them.
//! So the rows are cut into stripes of a few columns, which wait in scratch space and are encoded one by one.

use crate::cell::{Batch, BatchBuilder, ByteList, Cells};
use crate::error::Result;
use crate::runtime::{Block, Runtime, SpillWriter};
use crate::value::Type;

/// The columns of one stripe.
pub(super) const STRIPE: usize = 32;
/// Bounds the list of blocks, which cannot spill.
const MOST_BLOCKS_IN_A_STRIPE: usize = 64;

pub(super) struct WideRows {
    /// The latest rows, which have not been cut.
    whole: ByteList,
    stripes: Vec<Stripe>,
    pub rows: usize,
    spill_writer: SpillWriter,
}

struct Stripe {
    kinds: Vec<Type>,
    blocks: Vec<Block>,
    bytes: usize,
}

impl WideRows {
    pub fn new(kinds: &[Type], runtime: &Runtime) -> Self {
        let stripe = |kinds: &[Type]| Stripe { kinds: kinds.to_vec(), blocks: Vec::new(), bytes: 0 };
        let stripes = kinds.chunks(STRIPE).map(stripe).collect();
        Self { whole: ByteList::default(), stripes, rows: 0, spill_writer: runtime.spill_writer() }
    }

    /// Adds a row. Returns whether the row group is as large as can be encoded in `memory`.
    pub fn push(&mut self, parts: &[&[u8]], memory: usize) -> Result<bool> {
        parts.iter().for_each(|part| self.whole.bytes.extend_from_slice(part));
        self.whole.close();
        self.rows += 1;
        if self.whole.bytes.len() <= memory / 2 {
            return Ok(false);
        }
        self.cut()?;
        let is_full = |stripe: &Stripe| stripe.bytes > memory / 2 || stripe.blocks.len() >= MOST_BLOCKS_IN_A_STRIPE;
        Ok(self.stripes.iter().any(is_full))
    }

    /// Moves the whole rows to their stripes.
    pub fn cut(&mut self) -> Result<()> {
        let (whole, mut cells) = (std::mem::take(&mut self.whole), Vec::new());
        let mut rests: Vec<Cells> = (0..whole.len()).map(|row| Cells(whole.get(row))).collect();
        for stripe in self.stripes.iter_mut().filter(|_| whole.len() > 0) {
            cells.clear();
            rests.iter_mut().for_each(|rest| cells.extend_from_slice(rest.take_bytes(stripe.kinds.len())));
            stripe.blocks.push(self.spill_writer.store(&cells)?);
            stripe.bytes += cells.len();
        }
        Ok(())
    }

    /// The batches of each stripe, of the rows that were cut. It starts the next row group.
    pub fn drain(&mut self) -> impl Iterator<Item = impl Iterator<Item = Result<Batch>>> {
        self.rows = 0;
        self.stripes.iter_mut().map(|Stripe { kinds, blocks, bytes }| {
            *bytes = 0;
            blocks.drain(..).map(|block| {
                let (mut cells, mut builder) = (Vec::new(), BatchBuilder::new(kinds.iter()));
                block.read(&mut cells)?;
                builder.push_rows(Cells(&cells));
                builder.finish()
            })
        })
    }
}
