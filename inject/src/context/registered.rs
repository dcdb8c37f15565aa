//! NVTX's registered strings and domains. The handle of one is its address, so it has to live for good.

use crate::runtime::lock::Lock;
use crate::runtime::{AtomicRef, notices};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use gputrace_trace::text::bounded;
use std::ffi::CStr;
use std::hash::BuildHasher;

/// The strings lie end to end in blocks of this size, up to a total.
const BLOCK: usize = 128 << 10;
const MAX_BYTES: usize = 64 << 20;
/// Among this many strings, one that is registered again takes no more room.
const MAX_KNOWN: usize = 100_000;
/// What stands for a string that could not be kept.
const LOST: &CStr = c"(name lost)";

static STRINGS: AtomicRef<Lock<Strings>> = AtomicRef::none();

#[derive(Default)]
struct Strings {
    /// By their hashes.
    known: HashMap<u64, &'static CStr>,
    /// The rest of the latest block, all zeros.
    free: &'static mut [u8],
    bytes: usize,
}

impl Strings {
    fn register(&mut self, name: &[u8]) -> Option<&'static CStr> {
        let name = &*bounded(name);
        let hash = FixedState::default().hash_one(name);
        if let Some(&known) = self.known.get(&hash).filter(|known| known.to_bytes() == name) {
            return Some(known);
        }
        if self.free.len() <= name.len() {
            if self.bytes >= MAX_BYTES {
                return None;
            }
            self.bytes += BLOCK;
            self.free = vec![0; BLOCK].leak();
        }
        let copy = self.free.split_off_mut(..=name.len())?;
        copy[..name.len()].copy_from_slice(name);
        let copy = CStr::from_bytes_until_nul(copy).ok()?;
        if self.known.len() >= MAX_KNOWN {
            self.known.clear();
        }
        self.known.insert(hash, copy);
        Some(copy)
    }
}

pub fn register(name: &[u8]) -> &'static CStr {
    let kept = STRINGS.get_or(Lock::default).lock().and_then(|mut strings| strings.register(name));
    kept.unwrap_or_else(|| {
        notices::REGISTERED_STRINGS.raise();
        LOST
    })
}

/// Runs in a forked child, where another thread may have held the lock. The parent's handles stay valid.
pub fn forget() {
    STRINGS.set(None);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_kept_once_and_the_total_is_bounded() {
        let mut strings = Strings::default();
        let first = strings.register(b"first").unwrap();
        assert!(std::ptr::eq(first, strings.register(b"first").unwrap()));
        let kept = (0..).map_while(|number| strings.register(format!("{number:01023}").as_bytes())).count();
        assert_eq!((kept, first), (MAX_BYTES / 1024 - 1, c"first"));
    }
}
