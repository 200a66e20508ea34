//! Where a piece can be found again.
//!
//! Files are read again where they lie. What cannot be, such as a pipe or compressed text, is kept in scratch space.

use std::ops::Range;

use super::lineup::TablePart;
use super::opened::Table;
use crate::cell::Rows;
use crate::error::Result;
use crate::input::format::{Piece, wrong_piece};
use crate::input::storage::read_error;
use crate::runtime::{CompressedBlock, Runtime, SpillWriter};

pub(super) enum Place {
    Rows {
        group: usize,
        rows: Range<usize>,
    },
    InFile {
        offset: u64,
        length: usize,
        line: u64,
    },
    Text {
        bytes: CompressedBlock,
        length: usize,
        line: u64,
    },

    /// Compressed text that was not kept, since it is unlikely to be wanted and its file can be read from the start.
    Unrecorded,
    /// The encoded rows of the second read.
    Cells {
        bytes: CompressedBlock,
        length: usize,
    },
}

impl Place {
    /// `columns` are those that will be wanted of a caller's batch.
    pub fn of(
        piece: &Piece,
        table: &Table,
        columns: &[usize],
        writer: &mut SpillWriter,
        runtime: &Runtime,
    ) -> Result<Self> {
        Ok(match *piece {
            Piece::Rows { group, ref rows } => Self::Rows { group, rows: rows.clone() },
            Piece::Text { ref bytes, line, offset: Some(offset) } => Self::InFile { offset, length: bytes.len(), line },
            Piece::Text { ref bytes, line, offset: None } => {
                Self::Text { bytes: writer.store_compressed(bytes)?, length: bytes.len(), line }
            }
            Piece::Batch(ref batch) => {
                let (mut rows, mut bytes) = (Rows::default(), Vec::new());
                table.decode_batch(batch.clone(), columns, runtime, &mut |batch| rows.append(&batch, &mut bytes))?;
                Self::Cells { bytes: writer.store_compressed(&bytes)?, length: bytes.len() }
            }
        })
    }

    /// What it takes in memory once it is loaded. `None` if its format accounts for that.
    pub fn bytes(&self) -> Option<usize> {
        match *self {
            Self::InFile { length, .. } | Self::Text { length, .. } | Self::Cells { length, .. } => Some(length),
            Self::Rows { .. } | Self::Unrecorded => None,
        }
    }

    /// The piece of a file again. Of text, only the `ranges` are read if they are given.
    pub fn piece(&self, part: &TablePart, ranges: Option<&[Range<usize>]>) -> Result<Piece> {
        Ok(match *self {
            Self::Rows { group, ref rows } => Piece::Rows { group, rows: rows.clone() },
            Self::InFile { offset, length, line } => {
                let file = part.blob.as_ref().ok_or_else(wrong_piece)?.open()?;
                let read =
                    |range: &Range<usize>| file.bytes(offset + range.start as u64, range.len()).map_err(read_error);
                let bytes = match ranges {
                    Some(ranges) if ranges.len() > 1 => ranges.iter().map(read).collect::<Result<Vec<_>>>()?.concat(),
                    _ => read(ranges.and_then(|ranges| ranges.first()).unwrap_or(&(0..length)))?,
                };
                Piece::Text { bytes, line, offset: None }
            }
            Self::Text { ref bytes, line, .. } => {
                let mut bytes = bytes.decompress()?;
                if let Some(ranges) = ranges {
                    bytes = ranges.iter().map(|range| &bytes[range.clone()]).collect::<Vec<_>>().concat();
                }
                Piece::Text { bytes, line, offset: None }
            }
            Self::Cells { .. } | Self::Unrecorded => return Err(wrong_piece()),
        })
    }
}
