//! Takes an annotation to the ring, or to the backlog while nothing is recorded.

use super::backlog::{self, Entry};
use super::window::Window;
use crate::runtime::Startup;

pub fn post(entry: Entry<'_>) {
    if let Some(window) = Window::current()
        && window.is_open()
    {
        return entry.write(window.writer);
    }
    // The window opens under this lock.
    let mut backlog = backlog::lock();
    match Window::current() {
        Some(window) if window.was_open() => entry.write(window.writer),
        Some(_) => backlog.hold(entry, false),
        None => backlog.hold(entry, !Startup::get().starts_paused()),
    }
}
