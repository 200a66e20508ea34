//! Records as they stand in the file. Two that are equal need never be taken apart.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, LargeBinaryArray};
use arrow::buffer::OffsetBuffer;

use super::fields::SplitText;
use super::record::Record;
use super::row_format::RowFormat;
use crate::cell::{push_null, push_with};
use crate::input::format::part::LineFormat;
use crate::input::format::text::Boundaries;

impl SplitText {
    pub fn lines(&self, rows: Range<usize>) -> ArrayRef {
        let offsets = (rows.start..=rows.end).map(|row| self.start_of(row) as i64).collect();
        Arc::new(LargeBinaryArray::new(OffsetBuffer::new(offsets), self.text.clone(), None))
    }
}

#[derive(PartialEq)]
pub(super) struct CsvLines {
    pub row_format: RowFormat,
    pub columns: Vec<usize>,
}

impl LineFormat for CsvLines {
    fn push_cells(&self, line: &[u8], out: &mut Vec<u8>) {
        let mut record = Record::with_capacity(line.len(), self.row_format.width);
        record.read(line, 0, &self.row_format.syntax, self.row_format.width);
        for &column in &self.columns {
            match record.cell(column) {
                Some(cell) => push_with(out, |out| self.row_format.push_text(cell, out)),
                None => push_null(out),
            }
        }
    }

    fn last_end(&self, text: &[u8]) -> usize {
        (&self.row_format.syntax).last_end(text, 0, false).unwrap_or(0)
    }

    fn is_like(&self, other: &dyn LineFormat) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }
}
