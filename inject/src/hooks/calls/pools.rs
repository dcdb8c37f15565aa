//! Follows how much device memory the stream-ordered pools hold.
//!
//! A pool keeps what is freed to it, and cannot reuse a block before its stream has got to the free. So
//! the calls alone do not show its size, and the driver is asked whenever that may have changed.

use super::thread::ThreadState;
use crate::runtime::AtomicRef;
use foldhash::HashMap;
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::types::Pool;
use gputrace_trace::record::{Call, Memory, MemoryAction, Space};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{Bytes, DeviceId, Handle};
use parking_lot::{Mutex, MutexGuard};
use std::time::Duration;

/// The lock is held for a moment only, unless by the code that a signal handler has interrupted.
const LOCK_WAIT: Duration = Duration::from_secs(1);
/// With more pools than this, a call asks only about its own, and this many of the others.
const MAX_ASKED: usize = 32;

/// Each pool's device, and its size as last recorded.
type Pools = HashMap<Pool, (DeviceId, u64)>;

/// It stays empty in a process that uses no pool. Its lock keeps a pool from being destroyed during a query.
static POOLS: AtomicRef<Mutex<Pools>> = AtomicRef::none();

fn pools() -> Option<MutexGuard<'static, Pools>> {
    POOLS.get()?.try_lock_for(LOCK_WAIT)
}

pub fn forget() {
    POOLS.set(None);
}

fn record(thread: &mut ThreadState, call: Call, pool: Pool, (device, bytes): (DeviceId, u64)) {
    let reserve = Memory {
        call: Call { device, continued: true, correlation: Default::default(), ..call },
        action: MemoryAction::Reserve,
        space: Space::Pool,
        address: Handle(pool.address()),
        bytes: Bytes(bytes),
        // It counts toward peak memory, and as nothing else.
        paused: true,
        ..Memory::default()
    };
    thread.recorder.push(&reserve, Loss::Other);
}

/// Runs after an allocation, before that is recorded.
pub fn allocated(driver: &impl Gpu, thread: &mut ThreadState, memory: &Memory) {
    let pool = if memory.space == Space::Pool { driver.pool_of(memory.address.0) } else { None };
    if pool.is_some() {
        POOLS.get_or(Mutex::default);
    }
    // The others first: the driver may have taken the memory from them.
    refresh(driver, thread, memory.call, pool);
    if let Some(pool) = pool
        && let Some(mut pools) = pools()
        && let Some(bytes) = driver.reserved_bytes(pool)
    {
        let size = (memory.call.device, bytes);
        if pools.insert(pool, size) != Some(size) {
            record(thread, memory.call, pool, size);
        }
    }
}

/// Records the pools, but for `except`, whose size has changed. A wait makes them give memory back.
pub fn refresh(driver: &impl Gpu, thread: &mut ThreadState, call: Call, except: Option<Pool>) {
    let Some(mut pools) = pools() else { return };
    let others = pools.iter_mut().filter(|(pool, size)| Some(**pool) != except && size.1 > 0);
    for (&pool, size) in others.take(MAX_ASKED) {
        if let Some(bytes) = driver.reserved_bytes(pool).filter(|&bytes| bytes != size.1) {
            size.1 = bytes;
            record(thread, call, pool, *size);
        }
    }
}

/// Runs before a call that destroys `pool`. Gives its device, if it was known.
pub fn remove(pool: Pool) -> Option<DeviceId> {
    Some(pools()?.remove(&pool)?.0)
}

/// Runs after that call.
pub fn destroyed(thread: &mut ThreadState, call: Call, pool: Pool) {
    record(thread, call, pool, (call.device, 0));
}
