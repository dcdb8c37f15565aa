//! The launcher's own messages.

use gputrace_collect::host::Host;
use std::io::Write;

/// The launcher is a program of its own, so it prints and starts threads in the usual way.
pub const HOST: Host = Host {
    print: |text| drop(std::io::stderr().write_all(text.as_bytes())),
    spawn: |name, work| std::thread::Builder::new().name(name.into()).spawn(work).ok(),
};

/// Writes a line to stderr, if stderr takes it.
pub fn say(message: impl std::fmt::Display) {
    HOST.warn(message);
}
