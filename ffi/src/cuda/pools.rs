//! How much device memory a stream-ordered pool holds.

use crate::gpu::CAPTURE_MODE_RELAXED;
use crate::types::Pool;
use crate::{fetch, functions};

/// `CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE`
const POOL_OF_POINTER: u32 = 17;
/// `CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT`
const RESERVED_NOW: u32 = 5;

functions!(pub PoolFunctions {
    fn cuPointerGetAttribute(pool: *mut Pool, attribute: u32, pointer: u64);
    fn cuMemPoolGetAttribute(pool: Pool, attribute: u32, bytes: *mut u64);
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32);
});

impl PoolFunctions {
    pub(super) fn pool_of(&self, pointer: u64) -> Option<Pool> {
        // SAFETY: the attribute is a handle, and `pointer` is only looked up.
        let pool = fetch(|out| unsafe { self.cuPointerGetAttribute(out, POOL_OF_POINTER, pointer) });
        pool.ok().filter(|pool| pool.0 != 0)
    }

    pub(super) fn reserved_bytes(&self, pool: Pool) -> Option<u64> {
        // In any other mode, this query invalidates a capture that is under way.
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the pool has not been destroyed, the pointers are to live values, and the mode is restored.
        unsafe {
            self.cuThreadExchangeStreamCaptureMode(&mut mode).ok()?;
            let bytes = fetch(|out| self.cuMemPoolGetAttribute(pool, RESERVED_NOW, out));
            let _ = self.cuThreadExchangeStreamCaptureMode(&mut mode);
            bytes.ok()
        }
    }
}
