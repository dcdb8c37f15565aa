//! `dlsym`, through which CUDA's runtime and most frameworks find the driver.
//!
//! The real `dlsym` tells its caller by the return address. So ours is a naked function that asks
//! [`choose`] where to go and then jumps there, leaving the stack as it found it.

use super::resolve::{self, real_dlsym};
use super::{cuda, hip, profilers, roctx, unknown};
use crate::runtime::{ReentrancyGuard, guarded};
use gputrace_ffi::loader;
use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::num::NonZeroUsize;

// SAFETY: the arguments and the stack are restored before the jump. The caller's address goes
// along as a third argument, which the real function ignores.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 24",
        ".cfi_adjust_cfa_offset 24",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov rdx, [rsp + 24]",
        "call {choose}",
        "mov rdi, [rsp]",
        "mov rsi, [rsp + 8]",
        "add rsp, 24",
        ".cfi_adjust_cfa_offset -24",
        "mov rdx, [rsp]",
        "jmp rax",
        ".cfi_endproc",
        choose = sym choose,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "stp x0, x1, [sp, #16]",
        "mov x2, x30",
        "bl {choose}",
        "mov x16, x0",
        "ldp x0, x1, [sp, #16]",
        "ldp x29, x30, [sp], #32",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "mov x2, x30",
        "br x16",
        ".cfi_endproc",
        choose = sym choose,
    );
}

/// The function that answers this look-up.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char, caller: usize) -> usize {
    // SAFETY: `dlsym` takes a terminated name.
    let hooked = !name.is_null() && is_hooked(unsafe { CStr::from_ptr(name) });
    // Only from the executable does `RTLD_NEXT` reach our export. A library that asks is wrapping
    // the function itself, and its callers have been through our hook already.
    if hooked && ReentrancyGuard::enter().is_some() && (handle != libc::RTLD_NEXT || is_in_executable(caller))
    {
        substitute as *const () as usize
    } else {
        real_dlsym() as usize
    }
}

fn is_in_executable(address: usize) -> bool {
    // SAFETY: it takes no pointer. The program headers lie in the executable.
    let headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
    guarded(|| loader::share_an_object(address, headers)).unwrap_or(false)
}

/// Gives what the program would have found without us, wrapped.
unsafe extern "C" fn substitute(handle: *mut c_void, name: *const c_char, caller: usize) -> *mut c_void {
    let _inside = ReentrancyGuard::enter();
    // SAFETY: `choose` has checked that the name is not null, and `dlsym` takes a terminated one.
    let text = unsafe { CStr::from_ptr(name) };
    // SAFETY: these are the program's own arguments.
    let found = unsafe { real_dlsym()(handle, name) };
    if found.is_null() {
        return found;
    }
    let Some(wrapped) = guarded(|| Some(wrap(text, without_us(found as usize, handle, text, caller)?)))
    else {
        return found;
    };
    let Some(address) = wrapped else {
        // Nobody but us defines it. This look-up fails too, and sets the error that the program expects.
        // SAFETY: the name is the program's own. `black_box` keeps this from being a tail call,
        // which would search from the caller and not from here.
        return std::hint::black_box(unsafe { real_dlsym()(libc::RTLD_NEXT, name) });
    };
    // SAFETY: it has no precondition. The look-up succeeded, so no error of ours may stay.
    unsafe { libc::dlerror() };
    address as *mut c_void
}

/// What the look-up that gave `found` would have given if this library were not loaded.
fn without_us(found: usize, handle: *mut c_void, name: &CStr, caller: usize) -> Option<NonZeroUsize> {
    if !resolve::is_ours(found) {
        return NonZeroUsize::new(found);
    }
    let mut real = resolve::next_global(name);
    if real.is_none() && handle == libc::RTLD_DEFAULT {
        real = NonZeroUsize::new(loader::address_in(&loader::address_info(caller)?.object, name)?);
    }
    real.filter(|real| !resolve::is_ours(real.get()))
}

fn is_hooked(name: &CStr) -> bool {
    let name = name.to_bytes();
    cuda::hook_named(name).is_some()
        || hip::hook_named(name).is_some()
        || roctx::hook_named(name).is_some()
        || profilers::is_of_cupti(name)
        || unknown::gives_work(name)
}

/// What to hand out for `real`, which the program found under the name `text`.
fn wrap(text: &CStr, real: NonZeroUsize) -> usize {
    let name = text.to_bytes();
    if let Some(hook) = cuda::hook_named(name) {
        hook.wrap(real)
    } else if let Some(hook) = hip::hook_named(name) {
        hook.wrap(real)
    } else if let Some(hook) = roctx::hook_named(name) {
        hook.wrap(real)
    } else if profilers::is_of_cupti(name) {
        profilers::wrap(text, real.get())
    } else {
        unknown::wrap(name, real).unwrap_or(real.get())
    }
}
