//! Exports a function of the C library, and calls the one that it hides.

use super::resolve::real_dlsym;
use once_cell::race::OnceNonZeroUsize;
use std::ffi::CStr;
use std::num::NonZeroUsize;

/// The definition that follows ours.
pub struct Next {
    name: &'static CStr,
    address: OnceNonZeroUsize,
}

impl Next {
    pub const fn new(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("the name must end in NUL") };
        Self { name, address: OnceNonZeroUsize::new() }
    }

    pub fn is_found(&self) -> bool {
        self.address.get().is_some()
    }

    pub fn find(&self) -> usize {
        let find = || {
            // SAFETY: the name is terminated.
            NonZeroUsize::new(unsafe { real_dlsym()(libc::RTLD_NEXT, self.name.as_ptr()) } as usize).ok_or(())
        };
        self.address.get_or_try_init(find).map_or(0, NonZeroUsize::get)
    }
}

/// Declares each export, and in `next` a function that calls the definition after it.
macro_rules! interposed {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {
        #[allow(non_upper_case_globals)]
        mod found {
            use $crate::hooks::interpose::Next;
            $(pub static $name: Next = Next::new(concat!(stringify!($name), "\0"));)*
        }

        mod next {
            use super::*;
            $(pub unsafe fn $name($($argument: $type),*) -> $result {
                type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
                // SAFETY: the C library defines it with this signature, and the caller vouches for the arguments.
                unsafe { std::mem::transmute::<usize, Function>(found::$name.find())($($argument),*) }
            })*
        }

        /// Looks them up at load, as doing so later would clear `dlerror`, or be in a signal handler.
        pub fn bind() {
            $(found::$name.find();)*
        }

        $(#[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the arguments are the program's own, and are read only as the function itself would.
            unsafe { $body }
        })*
    };
}

pub(super) use interposed;
