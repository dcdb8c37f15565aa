//! How much device memory a stream-ordered pool holds, and how much is free.

use crate::gpu::CAPTURE_MODE_RELAXED;
use crate::types::Pool;
use crate::{Failure, fetch, functions};

/// `CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE`
const POOL_OF_POINTER: u32 = 17;
/// `CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT`
const RESERVED_NOW: u32 = 5;

functions!(pub PoolFunctions {
    fn cuPointerGetAttribute(pool: *mut Pool, attribute: u32, pointer: u64);
    fn cuMemPoolGetAttribute(pool: Pool, attribute: u32, bytes: *mut u64);
    fn cuMemGetInfo_v2(free: *mut u64, total: *mut u64);
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32);
});

impl PoolFunctions {
    pub(super) fn pool_of(&self, pointer: u64) -> Option<Pool> {
        // SAFETY: the attribute is a handle, and `pointer` is only looked up.
        let pool = fetch(|out| unsafe { self.cuPointerGetAttribute(out, POOL_OF_POINTER, pointer) });
        pool.ok().filter(|pool| pool.0 != 0)
    }

    pub(super) fn reserved_bytes(&self, pool: Pool) -> Option<u64> {
        // SAFETY: the pool has not been destroyed, and the pointer is to a live value.
        self.ask_relaxed(|out| unsafe { self.cuMemPoolGetAttribute(pool, RESERVED_NOW, out) })
    }

    pub(super) fn free_memory(&self) -> Option<u64> {
        // SAFETY: both pointers are to live values.
        self.ask_relaxed(|out| unsafe { self.cuMemGetInfo_v2(out, &mut 0) })
    }

    /// In any other capture mode, such a query invalidates a capture that is under way.
    fn ask_relaxed(&self, query: impl FnOnce(*mut u64) -> Result<(), Failure>) -> Option<u64> {
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the pointer is to a live value, and the second call restores the mode.
        let mut exchange_mode = || unsafe { self.cuThreadExchangeStreamCaptureMode(&mut mode) };
        exchange_mode().ok()?;
        let bytes = fetch(query);
        let _ = exchange_mode();
        bytes.ok()
    }
}
