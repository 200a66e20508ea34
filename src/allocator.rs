//! The allocator of the command and of the Python module.

use std::alloc::{GlobalAlloc, Layout, System};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// The alignment that `malloc` gives on a machine of 64 bits.
const PLAIN: usize = 16;

/// The system's allocator, but a block with a larger alignment is cut from a plain one.
///
/// glibc fills the gaps around such a block with small ones, and then finds its room too tight for the next of its size.
/// Opening 8,000 compressed files, each with a decoder that is freed at once, kept 70 MB that way.
///
/// ```text
/// | padding | distance to the plain block's start | the aligned block | the rest of the padding |
/// ```
struct Allocator;

fn padded(layout: Layout) -> Option<Layout> {
    Layout::from_size_align(layout.size().checked_add(layout.align())?, PLAIN).ok()
}

// SAFETY: a plain block is `System`'s own. An aligned one starts from 16 to `align` bytes into a plain one that is
// `align` bytes longer, so it and the word before it lie within that.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if layout.align() <= PLAIN {
                return System.alloc(layout);
            }
            let plain = padded(layout).map_or(std::ptr::null_mut(), |padded| System.alloc(padded));
            if plain.is_null() {
                return plain;
            }
            let distance = layout.align() - plain.addr() % layout.align();
            plain.add(distance).cast::<usize>().sub(1).write(distance);
            plain.add(distance)
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe {
            match padded(layout).filter(|_| layout.align() > PLAIN) {
                Some(padded) => System.dealloc(block.sub(block.cast::<usize>().sub(1).read()), padded),
                None => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe {
            if layout.align() <= PLAIN {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe {
            if layout.align() <= PLAIN {
                return System.realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
