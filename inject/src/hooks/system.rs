//! The few functions of the C library through which GoogleTest, pytest and NVTX are followed.
//!
//! Each passes on every call that is not theirs. The environment itself is never changed, so a
//! child that lacks this library inherits nothing that needs it.

use super::nvtx;
use super::resolve::real_dlsym;
use crate::context::{gtest, pytest};
use crate::runtime::PYTEST_VARIABLE;
use gputrace_ffi::c_bytes;
use libc::{addrinfo, sockaddr, socklen_t};
use once_cell::race::OnceNonZeroUsize;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::num::NonZeroUsize;
use std::ptr::null_mut;

unsafe extern "C" {
    static environ: *const *mut c_char;
}

/// The address that GoogleTest is given to connect to. Only where it lies matters.
static NOWHERE: sockaddr = sockaddr { sa_family: libc::AF_UNIX as _, sa_data: [0; 14] };

/// The definition that follows ours.
struct Next(&'static CStr, OnceNonZeroUsize);

impl Next {
    fn find(&self) -> usize {
        let find = || {
            // SAFETY: the name is terminated.
            NonZeroUsize::new(unsafe { real_dlsym()(libc::RTLD_NEXT, self.0.as_ptr()) } as usize).ok_or(())
        };
        self.1.get_or_try_init(find).map_or(0, NonZeroUsize::get)
    }
}

/// Declares each export, and in `next` a function that calls the definition after it.
macro_rules! interposed {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {
        #[allow(non_upper_case_globals)]
        mod found {
            use super::*;
            $(pub static $name: Next = Next(name(concat!(stringify!($name), "\0")), OnceNonZeroUsize::new());)*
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

const fn name(text: &'static str) -> &'static CStr {
    let Ok(name) = CStr::from_bytes_with_nul(text.as_bytes()) else { panic!("the name must end in NUL") };
    name
}

/// `getenv` for an allocator that is starting, which a look-up might call back into.
fn scan_environment(name: &[u8]) -> *mut c_char {
    // SAFETY: `environ` is null, or a list of terminated strings that ends in null.
    unsafe {
        let entries = (0..).map(|at| if environ.is_null() { null_mut() } else { *environ.add(at) });
        let value = |entry| Some(c_bytes(entry).strip_prefix(name)?.strip_prefix(b"=")?.as_ptr() as _);
        entries.take_while(|entry| !entry.is_null()).find_map(|entry| value(entry)).unwrap_or(null_mut())
    }
}

interposed! {
    fn getenv(name: *const c_char) -> *mut c_char {
        let is_bound = found::getenv.1.get().is_some();
        let value = if is_bound { next::getenv(name) } else { scan_environment(c_bytes(name)) };
        let ours = match c_bytes(name) {
            gtest::VARIABLE => gtest::target(),
            gputrace_ffi::nvtx::INJECTION_PATH if value.is_null() => nvtx::injection_path(),
            _ => None,
        };
        match ours {
            Some(ours) if c_bytes(value).is_empty() => ours.as_ptr().cast_mut(),
            _ => value,
        }
    }

    fn setenv(name: *const c_char, value: *const c_char, replaces: c_int) -> c_int {
        if c_bytes(name) == PYTEST_VARIABLE.as_bytes() {
            pytest::follow(Some(c_bytes(value)));
        }
        next::setenv(name, value, replaces)
    }

    fn putenv(entry: *mut c_char) -> c_int {
        if let Some([b'=', value @ ..]) = c_bytes(entry).strip_prefix(PYTEST_VARIABLE.as_bytes()) {
            pytest::follow(Some(value));
        }
        next::putenv(entry)
    }

    fn unsetenv(name: *const c_char) -> c_int {
        if c_bytes(name) == PYTEST_VARIABLE.as_bytes() {
            pytest::follow(None);
        }
        next::unsetenv(name)
    }

    fn getaddrinfo(host: *const c_char, port: *const c_char, hints: *const addrinfo, out: *mut *mut addrinfo) -> c_int {
        if c_bytes(host) != gtest::HOST.to_bytes() {
            return next::getaddrinfo(host, port, hints, out);
        }
        // `freeaddrinfo` frees this block, and not the address in it.
        let Some(answer) = libc::calloc(1, size_of::<addrinfo>()).cast::<addrinfo>().as_mut() else {
            return libc::EAI_MEMORY;
        };
        answer.ai_family = libc::AF_UNIX;
        answer.ai_socktype = libc::SOCK_DGRAM | libc::SOCK_CLOEXEC;
        answer.ai_addr = (&raw const NOWHERE).cast_mut();
        answer.ai_addrlen = size_of::<sockaddr>() as _;
        *out = answer;
        0
    }

    fn connect(socket: c_int, address: *const sockaddr, length: socklen_t) -> c_int {
        let is_ours = std::ptr::eq(address, &NOWHERE);
        gtest::on_connect(socket, is_ours);
        if is_ours { 0 } else { next::connect(socket, address, length) }
    }

    fn write(file: c_int, bytes: *const c_void, length: usize) -> isize {
        let is_stream = gtest::is_stream(file) && !bytes.is_null();
        if is_stream && gtest::on_write(std::slice::from_raw_parts(bytes.cast(), length)) {
            return length as isize;
        }
        next::write(file, bytes, length)
    }
}
