//! The library's own threads.

use super::panic_guard::guarded;
use super::reentrancy::ReentrancyGuard;
use gputrace_ffi::posix::signals::Signals;
use std::thread::JoinHandle;

/// Starts a thread that takes none of the program's signals, and whose GPU calls are not recorded.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
    let mask = Signals::all().block();
    let spawned = std::thread::Builder::new().name(name.into()).spawn(|| {
        let _inside = ReentrancyGuard::enter();
        guarded(work);
    });
    mask.set_as_mask();
    spawned.inspect_err(|error| log::warn!("cannot start the thread {name}: {error}")).ok()
}
