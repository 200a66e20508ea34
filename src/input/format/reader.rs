//! How a format is recognised, and how its files are opened.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::options::ReadOptions;
use super::part::Part;
use crate::error::Result;
use crate::exception::Remarks;
use crate::input::storage::{Blob, Text};
use crate::runtime::Runtime;
use crate::value::Column;

/// The bytes of a text file that are looked at before it is opened.
pub(super) const HEAD_BYTES: usize = 64 << 10;

/// A file format, as an entry of the registry.
pub(crate) struct Format {
    /// Formats that share a name, such as CSV and TSV, may be mixed in one table.
    pub name: &'static str,
    /// The file extensions, the usual one first. The option `format` takes them too.
    pub extensions: &'static [&'static str],
    /// Whether a file that starts with these bytes, or this text, is in this format.
    pub(super) recognises: fn(&[u8]) -> bool,
    pub(super) open: Open,
}

#[derive(Clone, Copy)]
pub(super) enum Open {
    /// The files are read by range, so a pipe is spooled first.
    Binary(fn(Blob, &mut Opening) -> Result<Arc<dyn Part>>),
    /// The files may be compressed, and in any encoding. An empty one may open as `None`.
    Text { open: OpenText, is_read_twice: bool, is_delimited: bool },
    /// No file is in this format: a whole table is, which is this kind of thing.
    Table(&'static str),
}

pub(super) type OpenText = fn(TextFile, &mut Opening) -> Result<Option<Arc<dyn Part>>>;

impl Format {
    pub fn is_text(&self) -> bool {
        matches!(self.open, Open::Text { .. })
    }

    pub fn is_delimited(&self) -> bool {
        matches!(self.open, Open::Text { is_delimited: true, .. })
    }
}

pub(super) struct TextFile {
    /// `None` for a pipe that is read once.
    pub blob: Option<Blob>,
    pub text: Text,
    /// A copy of the first `HEAD_BYTES` of `text`, which has not been advanced.
    pub head: Vec<u8>,
}

/// What a format is told when it opens one file of a table.
pub(in crate::input) struct Opening<'a> {
    pub options: &'a ReadOptions,
    /// The key columns that the file must hold, which help to find a header.
    pub keys: &'a [String],
    pub remarks: &'a mut Remarks,
    pub shared: &'a Shared,
    pub runtime: &'a Runtime,
}

/// What the files of one table have in common.
#[derive(Default)]
pub(in crate::input) struct Shared {
    last_columns: Mutex<Arc<Vec<Column>>>,
    /// About the memory of the files' schemas, but for those that are shared.
    bytes: AtomicUsize,
    states: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Shared {
    pub(super) fn hold(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn held(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// Returns the previous file's list of columns if it is the same, as it nearly always is, to save memory.
    pub(super) fn columns(&self, columns: Vec<Column>) -> Arc<Vec<Column>> {
        let mut last = self.last_columns.lock();
        if **last != columns {
            self.hold(columns.iter().map(|column| size_of::<Column>() + 32 + column.name.len()).sum());
            *last = columns.into();
        }
        last.clone()
    }

    /// The format's own state, which its first file creates.
    pub(super) fn state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut states = self.states.lock();
        states.iter().find_map(|state| state.clone().downcast().ok()).unwrap_or_else(|| {
            let state = Arc::new(T::default());
            states.push(state.clone());
            state
        })
    }
}

/// Whether a file starts with `magic` and control bytes soon follow. The letters alone could be the start of a CSV
/// header.
pub(super) fn has_magic(start: &[u8], magic: &[u8]) -> bool {
    start.strip_prefix(magic).is_some_and(|rest| rest.iter().take(12).any(|&byte| byte < 9 || (14..32).contains(&byte)))
}
