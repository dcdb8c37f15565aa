//! Entry points for functions whose signatures we do not know.
//!
//! Each is a stub that puts its number where an eighth floating-point argument would go, and jumps to
//! [`forward`]. That takes more arguments than any function of a vendor, and passes them all on.

use crate::runtime::AtomicRef;
use std::arch::global_asm;
use std::ffi::{CStr, CString};
use std::sync::atomic::AtomicUsize;

const STUBS: usize = 1024;
const STUB_BYTES: usize = 16;

/// Runs before each call, and gives the function that it goes to.
pub type Route = fn(&'static Forwarder) -> usize;

pub struct Forwarder {
    pub name: CString,
    pub real: usize,
    route: Route,
    /// The route's own. It is 0 at first.
    pub state: AtomicUsize,
}

static FORWARDERS: [AtomicRef<Forwarder>; STUBS] = [const { AtomicRef::none() }; STUBS];

macro_rules! stubs {
    ($($instruction:literal),*) => {
        global_asm!(
            ".pushsection .text.gputrace_stubs,\"ax\"",
            ".globl gputrace_stubs",
            ".hidden gputrace_stubs",
            ".balign {bytes}",
            "gputrace_stubs:",
            ".set .Lstub, 0",
            ".rept {count}",
            $($instruction,)*
            ".balign {bytes}",
            ".set .Lstub, .Lstub + 1",
            ".endr",
            ".popsection",
            bytes = const STUB_BYTES,
            count = const STUBS,
            forward = sym forward,
        );
    };
}

#[cfg(target_arch = "x86_64")]
stubs!("mov r11d, offset .Lstub", "movq xmm7, r11", "jmp {forward}");
#[cfg(target_arch = "aarch64")]
stubs!("mov x17, .Lstub", "fmov d7, x17", "b {forward}");

unsafe extern "C" {
    safe static gputrace_stubs: u8;
}

macro_rules! forward {
    ($($word:ident)*; $($float:ident)*) => {
        #[allow(clippy::too_many_arguments)]
        unsafe extern "C-unwind" fn forward($($word: usize,)* $($float: f64,)* stub: f64) -> usize {
            let Some(forwarder) = FORWARDERS[stub.to_bits() as usize % STUBS].get() else { return 0 };
            let target = (forwarder.route)(forwarder);
            // SAFETY: the function finds its arguments where its caller put them, and ignores the rest. Those
            // are registers, and words of the caller's stack. It returns an integer or a pointer.
            unsafe {
                let function: unsafe extern "C-unwind" fn($($word: usize,)* $($float: f64),*) -> usize =
                    std::mem::transmute(target);
                function($($word,)* $($float),*)
            }
        }
    };
}

forward!(a b c d e f g h i j k l m n o p q r s t; f0 f1 f2 f3 f4 f5 f6);

fn first_stub() -> usize {
    (&raw const gputrace_stubs).addr()
}

pub fn is_stub(address: usize) -> bool {
    (first_stub()..first_stub() + STUBS * STUB_BYTES).contains(&address)
}

/// The entry point to hand out for the function `real`. `None` once all have been handed out.
pub fn wrap(name: &CStr, real: usize, route: Route) -> Option<usize> {
    if is_stub(real) {
        return Some(real);
    }
    let new = || Forwarder { name: name.into(), real, route, state: AtomicUsize::new(0) };
    let stub = FORWARDERS.iter().position(|slot| slot.get_or(new).real == real)?;
    Some(first_stub() + stub * STUB_BYTES)
}
