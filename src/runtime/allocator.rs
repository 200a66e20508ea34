//! Controls glibc's allocator, which keeps freed memory for each thread. What it keeps counts against the cap.

use std::sync::atomic::{AtomicU32, AtomicU64};

/// Scales glibc's thresholds to the budget. By default it keeps freed blocks of up to 32 MiB whatever the cap, yet
/// hands back small ones that are needed again at once. This affects the whole process, so only the command calls it.
pub(crate) fn tune_allocator(_per_thread: usize) {
    // SAFETY: this sets two thresholds, before any worker runs. The budget keeps them under 64 MiB.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, (_per_thread / 8) as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, (_per_thread / 4) as i32);
    }
}

/// Hands what has been freed back to the system, so that another thread or phase can have it within the cap.
pub(super) fn release_freed_memory() {
    // SAFETY: it takes no pointer, and locks what it touches.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// A type for which bytes of zero are a value.
pub(crate) trait Word {}
impl Word for AtomicU32 {}
impl Word for AtomicU64 {}

/// So many zeros, which take no memory until they are touched. They are in huge pages where the system has those, since
/// a large table that is read at random is otherwise slowed by looking up its pages.
pub(crate) fn in_huge_pages<T: Word>(count: usize) -> Box<[T]> {
    // SAFETY: zero is a value of every `Word`. Writing the zeros would make all the room resident, used or not.
    let items = unsafe { Box::<[T]>::new_zeroed_slice(count).assume_init() };
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = items.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let length = (count * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range is empty or lies within the allocation, and this advice changes no contents.
        unsafe { libc::madvise(items.as_ptr().wrapping_byte_add(skipped) as *mut _, length, libc::MADV_HUGEPAGE) };
    }
    items
}
