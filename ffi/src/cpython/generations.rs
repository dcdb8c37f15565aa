//! Tells apart the code objects that have had one address, where CPython does not number them.
//!
//! The destructor of the code type gets a wrapper that counts.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicUsize};

const SLOTS: usize = 2048;
/// Where `PyTypeObject` has `tp_dealloc`.
const DESTRUCTOR_AT: usize = 48;

static FREED: [AtomicU16; SLOTS] = [const { AtomicU16::new(0) }; SLOTS];
static DESTRUCTOR: AtomicUsize = AtomicUsize::new(0);

#[inline]
fn slot(code: usize) -> &'static AtomicU16 {
    &FREED[(code.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % SLOTS]
}

/// It changes whenever the code object at this address is freed.
#[inline]
pub fn of(code: usize) -> u32 {
    slot(code).load(Relaxed).into()
}

unsafe extern "C-unwind" fn destroy(code: usize) {
    slot(code).fetch_add(1, Relaxed);
    // SAFETY: it is the destructor that this one took the place of, and it gets the same argument.
    unsafe {
        std::mem::transmute::<usize, unsafe extern "C-unwind" fn(usize)>(DESTRUCTOR.load(Acquire))(code)
    }
}

/// # Safety
/// `code_type` must be `PyCode_Type` of CPython 3.9 to 3.11, and this library must stay loaded.
pub unsafe fn start_counting(code_type: usize) {
    // SAFETY: a type is in writable memory, and this field is an aligned pointer.
    let field = unsafe { AtomicUsize::from_ptr((code_type + DESTRUCTOR_AT) as *mut usize) };
    if DESTRUCTOR.compare_exchange(0, field.load(Relaxed), Release, Relaxed).is_ok() {
        field.store(destroy as *const () as usize, Release);
    }
}
