//! The few functions of the C library through which GoogleTest, pytest, NVTX and ranks are followed,
//! and the unloading of modules.
//!
//! Each passes on every call that is not theirs. The environment itself is never changed, so a
//! child that lacks this library inherits nothing that needs it.

use super::interpose::interposed;
use super::nvtx;
use crate::context::{gtest, pytest, source};
use crate::runtime::{PYTEST_VARIABLE, ReentrancyGuard, unless_stopped};
use crate::session::Session;
use gputrace_collect::rank;
use gputrace_ffi::c_bytes;
use libc::{addrinfo, sockaddr, socklen_t};
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

unsafe extern "C" {
    static environ: *const *mut c_char;
}

/// The address that GoogleTest is given to connect to. Only where it lies matters.
static NOWHERE: sockaddr = sockaddr { sa_family: libc::AF_UNIX as _, sa_data: [0; 14] };

/// `getenv` for an allocator that is starting, which a look-up might call back into.
fn scan_environment(name: &[u8]) -> *mut c_char {
    // SAFETY: `environ` is null, or a list of terminated strings that ends in null.
    unsafe {
        let entries = (0..).map(|at| if environ.is_null() { null_mut() } else { *environ.add(at) });
        let value = |entry| Some(c_bytes(entry).strip_prefix(name)?.strip_prefix(b"=")?.as_ptr() as _);
        entries.take_while(|entry| !entry.is_null()).find_map(|entry| value(entry)).unwrap_or(null_mut())
    }
}

/// A program may work out its rank only after it has started the driver, as Lightning does.
fn follow_rank(variable: &[u8]) {
    if rank::is_set_by_programs(variable)
        && let Some(_inside) = ReentrancyGuard::enter()
    {
        unless_stopped(|| Session::running().map(Session::describe_process));
    }
}

interposed! {
    fn getenv(name: *const c_char) -> *mut c_char {
        let value = if found::getenv.is_found() { next::getenv(name) } else { scan_environment(c_bytes(name)) };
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
        let status = next::setenv(name, value, replaces);
        follow_rank(c_bytes(name));
        status
    }

    fn putenv(entry: *mut c_char) -> c_int {
        if let Some([b'=', value @ ..]) = c_bytes(entry).strip_prefix(PYTEST_VARIABLE.as_bytes()) {
            pytest::follow(Some(value));
        }
        let status = next::putenv(entry);
        follow_rank(c_bytes(entry).split(|&byte| byte == b'=').next().unwrap_or_default());
        status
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

    fn dlclose(handle: *mut c_void) -> c_int {
        let status = next::dlclose(handle);
        source::note_unloads();
        status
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
