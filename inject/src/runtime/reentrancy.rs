//! Tells the program's calls from those that the library, or a vendor, makes while it serves one.

use std::cell::Cell;
use std::ptr::null_mut;

struct Local {
    is_inside: Cell<bool>,
    /// The hooks' state for this thread. It lies here so that a launch reads thread-local storage once.
    slot: Cell<*mut ()>,
}

thread_local! {
    // It has no destructor: the program may call the GPU after those have run.
    static LOCAL: Local = const { Local { is_inside: Cell::new(false), slot: Cell::new(null_mut()) } };
}

/// Proof that this thread is in the library. Calls made meanwhile, by us or by the vendor, pass
/// through unrecorded.
pub struct ReentrancyGuard(*const Local);

impl ReentrancyGuard {
    /// `None` if the thread is inside already.
    #[inline]
    pub fn enter() -> Option<Self> {
        LOCAL.with(|local| if local.is_inside.replace(true) { None } else { Some(Self(local)) })
    }

    #[inline]
    fn local(&self) -> &Local {
        // SAFETY: it points to this thread's `LOCAL`, and a raw pointer keeps the guard on its thread.
        unsafe { &*self.0 }
    }

    /// This thread's slot, which is null at first.
    #[inline]
    pub fn slot(&self) -> &Cell<*mut ()> {
        &self.local().slot
    }
}

impl Drop for ReentrancyGuard {
    #[inline]
    fn drop(&mut self) {
        self.local().is_inside.set(false);
    }
}

/// Empties this thread's slot, and gives what it held.
pub fn take_slot() -> *mut () {
    LOCAL.with(|local| local.slot.replace(null_mut()))
}
