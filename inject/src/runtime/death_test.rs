//! Tells whether this process is one of GoogleTest's death tests, whose stderr is examined.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static HAS_GTEST: AtomicBool = AtomicBool::new(false);

pub fn note_gtest() {
    HAS_GTEST.store(true, Relaxed);
}

/// Whether the program has GoogleTest in it.
#[inline]
pub fn has_gtest() -> bool {
    HAS_GTEST.load(Relaxed)
}

/// The test that GoogleTest started this process for, to see it die.
pub fn name() -> Option<Vec<u8>> {
    if !has_gtest() {
        return None;
    }
    let line = std::fs::read("/proc/self/cmdline").ok()?;
    let last = |flag: &[u8]| line.rsplit(|&byte| byte == 0).find_map(|word| word.strip_prefix(flag));
    last(b"--gtest_internal_run_death_test=")?;
    last(b"--gtest_filter=").map(Into::into)
}
