//! The library's own output, which goes to descriptor 2 and nowhere near the program's buffers.

use super::startup::{Startup, stderr_identity};
use super::{death_test, process};
use gputrace_ffi::posix::signals::Signals;
use log::{LevelFilter, Log, Metadata, Record};
use std::time::Duration;

/// Whether a parent has taken our stderr so as to examine it, as a death test does.
pub fn is_stderr_captured() -> bool {
    (process::is_forked() && stderr_identity() != Startup::get().stderr) || death_test::name().is_some()
}

/// Writes `text` to stderr. It takes no lock, and a closed pipe raises no signal.
pub fn print(text: &str) {
    if Startup::get().stderr.is_none() || is_stderr_captured() {
        return;
    }
    let pipe = Signals::of([libc::SIGPIPE]);
    let mask = pipe.block();
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match rustix::io::retry_on_intr(|| rustix::io::write(std::io::stderr(), rest)) {
            Ok(written) if written > 0 => rest = &rest[written..],
            Err(rustix::io::Errno::PIPE) => {
                pipe.wait(Duration::ZERO);
                break;
            }
            _ => break,
        }
    }
    mask.set_as_mask();
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        print(&format!("gputrace[{}] {}: {}\n", std::process::id(), record.level(), record.args()));
    }

    fn flush(&self) {}
}

pub fn start(level: LevelFilter) {
    let _ = log::set_logger(&Logger);
    log::set_max_level(level);
}
