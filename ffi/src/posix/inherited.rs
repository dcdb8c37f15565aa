//! Hands a child the signal actions and standard descriptors that this process was started with.
//!
//! Before `main`, Rust's runtime ignores SIGPIPE and reopens closed standard descriptors, so they
//! have to be noted earlier, by the constructor that [`note_inherited_state`](crate::note_inherited_state) declares.

use super::signals::{Signals, is_ignored, set_ignored};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

const SIGNALS: [i32; 2] = [libc::SIGPIPE, libc::SIGCHLD];

#[derive(Clone, Copy, Default)]
struct State {
    ignored: [bool; 2],
    closed: [bool; 3],
}

static STATE: OnceLock<State> = OnceLock::new();

#[doc(hidden)]
pub extern "C" fn note() {
    // SAFETY: F_GETFD only asks whether the descriptor is open.
    let closed = [0, 1, 2].map(|fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } < 0);
    let _ = STATE.set(State { ignored: SIGNALS.map(is_ignored), closed });
}

/// Declares the constructor. Use it once, in the executable.
#[macro_export]
macro_rules! note_inherited_state {
    () => {
        #[used]
        #[unsafe(link_section = ".init_array")]
        static NOTE_INHERITED_STATE: extern "C" fn() = $crate::posix::inherited::note;
    };
}

/// Has `command` start with the noted state, and with `mask` as its signal mask.
pub fn restore_in(command: &mut Command, mask: Signals) {
    let state = STATE.get().copied().unwrap_or_default();
    let restore = move || {
        for (signal, ignored) in SIGNALS.into_iter().zip(state.ignored) {
            set_ignored(signal, ignored);
        }
        for fd in (0..3).filter(|&fd| state.closed[fd as usize]) {
            // SAFETY: the descriptor is the runtime's /dev/null, and this process is about to exec.
            unsafe { libc::close(fd) };
        }
        mask.set_as_mask();
        Ok(())
    };
    // SAFETY: `restore` makes only async-signal-safe calls.
    unsafe { command.pre_exec(restore) };
}

/// Closes the descriptors above 2 that this process was started with. They are those that stay open
/// across `exec`, which none does that Rust has opened.
pub fn close_descriptors() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in numbers.into_iter().filter(|&fd| fd > 2) {
        // SAFETY: nothing in this process owns a descriptor that it inherited.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == 0 {
                libc::close(fd);
            }
        }
    }
}
