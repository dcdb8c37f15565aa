//! Takes an annotation to the ring, or to the backlog while nothing is recorded.

use super::backlog;
use super::entry::Entry;
use super::window::Window;
use crate::runtime::{Startup, notices};

/// In a pause, the backlog is written when it holds this much.
const FLUSH_BYTES: usize = 64 << 10;

pub fn post(entry: Entry<'_>) {
    if let Some(window) = Window::current()
        && window.is_open()
    {
        return entry.write(window.writer);
    }
    // The window opens under this lock.
    let Some(mut backlog) = backlog::lock() else { return notices::INTERRUPTED.raise() };
    match Window::current() {
        Some(window) if window.was_open() => entry.write(window.writer),
        Some(window) => {
            backlog.hold(entry, false);
            if backlog.bytes() >= FLUSH_BYTES {
                backlog.flush(window.writer, false);
            }
        }
        None => backlog.hold(entry, !Startup::get().starts_paused()),
    }
}
