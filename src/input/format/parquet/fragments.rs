//! Where the rows of a large Snappy page lie, so that a second read unpacks only the blocks that it wants.
//!
//! Each block of 64 KiB is compressed on its own, but the page does not say where one starts. The first read finds out.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::{Reservation, Runtime};

/// With shorter values, nearly every block has a wanted row.
pub(super) const LEAST_VALUE_BYTES: usize = 128;
/// They only save time, so a table that is too long goes on without them.
const MOST_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct PageIndex {
    /// Where each block starts among the page's stored bytes.
    pub blocks: Vec<u32>,
    /// Some rows in ascending order, each with the position of its value among the unpacked bytes. The last is the end.
    pub rows: Vec<(u32, u32)>,
}

/// Those of all the files of a table.
#[derive(Default)]
pub(super) struct Fragments(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the number of a file, and a page's position in it.
    pages: HashMap<(usize, u64), Arc<PageIndex>>,
    files: usize,
    bytes: usize,
    memory: Option<Reservation>,
}

#[derive(Clone)]
pub(super) struct FileFragments {
    all: Arc<Fragments>,
    file: usize,
}

impl Fragments {
    pub fn of_file(self: Arc<Self>, runtime: &Runtime) -> FileFragments {
        let mut state = self.0.lock();
        state.memory.get_or_insert_with(|| runtime.scratch.charge(0));
        state.files += 1;
        FileFragments { all: self.clone(), file: state.files }
    }
}

impl FileFragments {
    pub fn get(&self, page: u64) -> Option<Arc<PageIndex>> {
        self.all.0.lock().pages.get(&(self.file, page)).cloned()
    }

    pub fn keep(&self, page: u64, index: PageIndex) {
        let state = &mut *self.all.0.lock();
        let bytes = state.bytes + 4 * index.blocks.capacity() + 8 * index.rows.capacity() + 128;
        if bytes < MOST_BYTES && state.memory.as_mut().is_some_and(|memory| memory.try_grow_to(bytes, 8)) {
            state.bytes = bytes;
            state.pages.insert((self.file, page), index.into());
        }
    }
}
