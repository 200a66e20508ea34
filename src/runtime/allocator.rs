//! Controls glibc's allocator, which keeps freed memory for each thread. What it keeps counts against the cap.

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
