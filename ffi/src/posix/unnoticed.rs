//! Runs a process from inside someone else's program, which must not notice.
//!
//! A child of the program would run its fork handlers, raise its SIGCHLD, and be found by its `wait`.
//! A child that is cloned with no exit signal does none of that, unless it calls `exec`. So one such
//! child, the waiter, starts the real process and waits for it. It shares the program's memory, and
//! the calling thread is suspended meanwhile, as with `vfork`.
//!
//! Both children make only raw system calls, as sanitizers replace the C library's wrappers.

use super::signals::Signals;
use libc::{c_char, c_int, c_long, c_void, syscall};
use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::{null, null_mut};

/// The exit code that says that the process could not be started, as in a shell.
pub const NOT_STARTED: i32 = 127;
const STACK: usize = 64 << 10;
/// How many descriptors are closed, where the kernel cannot close a range.
const USUAL_DESCRIPTORS: c_long = 4096;

unsafe extern "C" {
    /// `clone`, under the name that sanitizers leave alone.
    fn __clone(
        run: extern "C" fn(*mut c_void) -> c_int,
        stack: *mut c_void,
        flags: c_int,
        plan: *mut c_void,
        ...
    ) -> c_int;
}

struct Plan {
    /// Both end in null.
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    /// None of them is 0, 1 or 2.
    stdio: [OwnedFd; 3],
    second_stack: *mut c_void,
}

/// Runs the file `arguments[0]` to its end, with all signals blocked. Returns its exit code, or 128 and
/// the signal that killed it. It is killed if the calling thread ends first.
pub fn run(arguments: &[CString], environment: &[CString], stdio: [BorrowedFd<'_>; 3]) -> io::Result<i32> {
    let pointers = |list: &[CString]| list.iter().map(|text| text.as_ptr()).chain([null()]).collect();
    let [input, output, errors] = stdio.map(|descriptor| descriptor.try_clone_to_owned());
    let mut stacks = vec![0u128; 2 * STACK / size_of::<u128>()];
    let first_stack = stacks.as_mut_ptr_range().end.cast::<c_void>();
    let mut plan = Plan {
        arguments: pointers(arguments),
        environment: pointers(environment),
        stdio: [input?, output?, errors?],
        second_stack: first_stack.wrapping_byte_sub(STACK),
    };
    let mask = Signals::all().block();
    // SAFETY: the stack and the plan outlive the waiter, as this thread is suspended until that has ended.
    // For the same reason the waiter may use this thread's `errno`.
    let waiter = unsafe {
        __clone(start_and_wait, first_stack, libc::CLONE_VM | libc::CLONE_VFORK, (&raw mut plan).cast())
    };
    let outcome = if waiter < 0 { Err(io::Error::last_os_error()) } else { Ok(wait_for(waiter)) };
    mask.set_as_mask();
    outcome
}

fn wait_for(child: c_int) -> i32 {
    let mut status: c_int = 0;
    // SAFETY: the pointer is to a live integer.
    while unsafe { syscall(libc::SYS_wait4, child, &raw mut status, libc::__WALL, null_mut::<c_void>()) } < 0
    {
        if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            return NOT_STARTED;
        }
    }
    if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 128 + libc::WTERMSIG(status) }
}

fn die_with_parent() {
    // SAFETY: it takes no pointer.
    unsafe { syscall(libc::SYS_prctl, libc::PR_SET_PDEATHSIG, libc::SIGKILL as c_long) };
}

/// The waiter. Its signal actions and its descriptors are copies of the program's.
extern "C" fn start_and_wait(plan: *mut c_void) -> c_int {
    die_with_parent();
    let default_action = [0u64; 4];
    // SAFETY: `run` keeps the plan and the second stack alive. All zeros is the kernel's default action,
    // without which it might throw the exit status away.
    let child = unsafe {
        syscall(libc::SYS_rt_sigaction, libc::SIGCHLD, default_action.as_ptr(), null_mut::<c_void>(), 8usize);
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        __clone(execute, (*plan.cast::<Plan>()).second_stack, flags, plan)
    };
    // SAFETY: the descriptors are this process's own copies, and it uses none from here on.
    unsafe {
        if syscall(libc::SYS_close_range, 0, u32::MAX, 0) < 0 {
            for descriptor in 0..USUAL_DESCRIPTORS {
                syscall(libc::SYS_close, descriptor);
            }
        }
    }
    if child < 0 { NOT_STARTED } else { wait_for(child) }
}

extern "C" fn execute(plan: *mut c_void) -> c_int {
    die_with_parent();
    // SAFETY: `run` keeps the plan and the strings that it points to alive, and both lists end in null.
    unsafe {
        let Plan { arguments, environment, stdio, .. } = &*plan.cast::<Plan>();
        for (number, descriptor) in stdio.iter().enumerate() {
            syscall(libc::SYS_dup3, descriptor.as_raw_fd(), number, 0);
        }
        syscall(libc::SYS_execve, arguments[0], arguments.as_ptr(), environment.as_ptr());
    }
    NOT_STARTED
}
