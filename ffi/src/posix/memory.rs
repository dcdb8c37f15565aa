//! The C library's allocator.

/// Has all threads allocate from one heap. Otherwise each reserves 64 MiB, which counts under `ulimit -v`.
pub fn share_one_heap() {
    // SAFETY: it takes no pointer.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
}
