//! Lets programs that are built with a sanitizer run as they do untraced, with their own options.

use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

/// The functions are null unless their sanitizer is in the process.
#[repr(C)]
struct Imports {
    asan_init: Option<unsafe extern "C" fn()>,
    tsan_ignore_begin: Option<extern "C" fn()>,
    tsan_ignore_end: Option<extern "C" fn()>,
    lsan_disable: Option<extern "C" fn()>,
    lsan_enable: Option<extern "C" fn()>,
    loader: *const LoaderState,
    our_dynamic_section: usize,
}

/// The start of `r_debug`, from link.h.
#[repr(C)]
struct LoaderState {
    version: i32,
    first: *mut LinkMap,
}

/// The public start of `link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: *mut c_char,
    dynamic_section: usize,
    next: *mut LinkMap,
}

// Stable Rust has neither weak imports nor indirect functions. The last word makes the loader call
// `hide_our_name` while it relocates the library.
std::arch::global_asm!(
    ".weak __asan_init, __tsan_ignore_thread_begin, __tsan_ignore_thread_end, __lsan_disable, __lsan_enable",
    ".type gputrace_early, %gnu_indirect_function",
    ".set gputrace_early, {early}",
    ".pushsection .data.rel.ro.gputrace_imports,\"aw\"",
    ".globl gputrace_imports",
    ".hidden gputrace_imports",
    ".balign 8",
    "gputrace_imports:",
    ".quad __asan_init, __tsan_ignore_thread_begin, __tsan_ignore_thread_end, __lsan_disable, __lsan_enable",
    ".quad _r_debug, _DYNAMIC, gputrace_early",
    ".popsection",
    early = sym hide_our_name,
);

unsafe extern "C" {
    #[link_name = "gputrace_imports"]
    safe static IMPORTS: Imports;
}

/// Our entry in the loader's list and its name, while that is hidden.
static HIDDEN_IN: AtomicPtr<LinkMap> = AtomicPtr::new(null_mut());
static HIDDEN_NAME: AtomicPtr<c_char> = AtomicPtr::new(null_mut());

/// AddressSanitizer starts before any constructor, and ends the program unless its runtime is the first
/// library that has a name. So we have none until then. Turning that check off would take
/// `__asan_default_options`, which is the program's to define.
///
/// It must call no other library, as none has started.
extern "C" fn hide_our_name() -> usize {
    if IMPORTS.asan_init.is_none() {
        return 0;
    }
    // SAFETY: the loader applies this relocation after those of `IMPORTS`, and it is not changing its list.
    unsafe {
        let mut entry = (*IMPORTS.loader).first;
        while !entry.is_null() {
            if (*entry).dynamic_section == IMPORTS.our_dynamic_section {
                HIDDEN_NAME.store((*entry).name, Relaxed);
                HIDDEN_IN.store(entry, Relaxed);
                (*entry).name = c"".as_ptr().cast_mut();
            }
            entry = (*entry).next;
        }
    }
    0
}

/// It runs at load, or earlier if our path is needed.
pub fn restore_our_name() {
    let entry = HIDDEN_IN.swap(null_mut(), Relaxed);
    if !entry.is_null() {
        // SAFETY: the entry is ours, and the library is never unloaded.
        unsafe { (*entry).name = HIDDEN_NAME.load(Relaxed) };
    }
}

/// Runs `work`, which must not unwind, where sanitizers do not watch. ThreadSanitizer would see our calls of
/// `memcpy` and `free`, but not the atomics that order them. LeakSanitizer would report what we never free.
#[inline(always)]
pub fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    if let Some(begin) = IMPORTS.tsan_ignore_begin.or(IMPORTS.lsan_disable) {
        begin();
    }
    let result = work();
    if let Some(end) = IMPORTS.tsan_ignore_end.or(IMPORTS.lsan_enable) {
        end();
    }
    result
}
