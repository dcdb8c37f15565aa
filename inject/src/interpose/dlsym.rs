//! `dlsym`, through which CUDA's runtime and most frameworks find the driver.
//!
//! The real `dlsym` tells its caller by the return address. So ours is a naked function that asks
//! [`choose`] where to go and then jumps there, leaving the stack as it found it.

use super::resolve;
use crate::shield::shielded;
use crate::thread::Inside;
use gputrace_ffi::loader;
use once_cell::race::OnceNonZeroUsize;
use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};
use std::num::NonZeroUsize;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

#[cfg(target_arch = "x86_64")]
const FIRST_GLIBC: &CStr = c"GLIBC_2.2.5";
#[cfg(target_arch = "aarch64")]
const FIRST_GLIBC: &CStr = c"GLIBC_2.17";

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

/// The next `dlsym`. It does not allocate: allocators and sanitizers get here before they are ready.
pub fn real_dlsym() -> Dlsym {
    unsafe extern "C" fn nothing(_: *mut c_void, _: *const c_char) -> *mut c_void {
        std::ptr::null_mut()
    }
    static REAL: OnceNonZeroUsize = OnceNonZeroUsize::new();
    // SAFETY: both names are terminated, and what is found under them is `dlsym`.
    unsafe {
        let find = || libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), FIRST_GLIBC.as_ptr()) as usize;
        let real = REAL.get_or_try_init(|| NonZeroUsize::new(find()).ok_or(()));
        real.map_or(nothing, |real| std::mem::transmute::<usize, Dlsym>(real.get()))
    }
}

/// The function that answers this look-up.
unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char, caller: usize) -> usize {
    // SAFETY: `dlsym` takes a terminated name.
    let hooked = !name.is_null() && super::is_hooked(unsafe { CStr::from_ptr(name) });
    // Only from the executable does `RTLD_NEXT` reach our export. A library that asks is wrapping
    // the function itself, and its callers have been through our hook already.
    if hooked && Inside::enter().is_some() && (handle != libc::RTLD_NEXT || is_in_executable(caller)) {
        substitute as *const () as usize
    } else {
        real_dlsym() as usize
    }
}

fn is_in_executable(address: usize) -> bool {
    // SAFETY: it takes no pointer. The program headers lie in the executable.
    let headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
    shielded(|| loader::share_an_object(address, headers)).unwrap_or(false)
}

/// Gives what the program would have found without us, wrapped.
unsafe extern "C" fn substitute(handle: *mut c_void, name: *const c_char, caller: usize) -> *mut c_void {
    let _inside = Inside::enter();
    // SAFETY: these are the program's own arguments, and `choose` has checked the name.
    let (found, text) = unsafe { (real_dlsym()(handle, name), CStr::from_ptr(name)) };
    if found.is_null() {
        return found;
    }
    let wrapped = shielded(|| {
        let real = if resolve::is_ours(found as usize) {
            let in_own_scope =
                || NonZeroUsize::new(loader::address_in(&loader::place_of(caller)?.object, text)?);
            resolve::next_global(text)
                .or_else(|| if handle == libc::RTLD_DEFAULT { in_own_scope() } else { None })
        } else {
            NonZeroUsize::new(found as usize)
        };
        real.filter(|real| !resolve::is_ours(real.get())).map(|real| super::wrap(text, real))
    });
    match wrapped {
        Some(Some(address)) => {
            // SAFETY: it has no precondition. The look-up succeeded, so no error of ours may stay.
            unsafe { libc::dlerror() };
            address as *mut c_void
        }
        // Nobody but us defines it. This look-up fails too, and sets the error that the program expects.
        // SAFETY: the name is the program's own. `black_box` keeps this from being a tail call,
        // which would search from the caller and not from here.
        Some(None) => std::hint::black_box(unsafe { real_dlsym()(libc::RTLD_NEXT, name) }),
        None => found,
    }
}
