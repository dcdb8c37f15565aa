//! What differs between running in the launcher and running inside the traced program.

use std::fmt::Display;
use std::thread::JoinHandle;

/// The body of a thread.
pub type Work = Box<dyn FnOnce() + Send>;

/// How to print and to start threads. Inside a program, neither may disturb it.
#[derive(Clone, Copy)]
pub struct Host {
    /// Writes to stderr.
    pub print: fn(&str),
    /// Starts a thread of this name, if the system allows it.
    pub spawn: fn(&str, Work) -> Option<JoinHandle<()>>,
}

impl Host {
    /// Tells the user of a problem that no summary will show.
    pub fn warn(self, message: impl Display) {
        (self.print)(&format!("gputrace: {message}\n"));
    }

    pub(crate) fn start_thread(
        self,
        name: &str,
        work: impl FnOnce() + Send + 'static,
    ) -> Option<JoinHandle<()>> {
        (self.spawn)(name, Box::new(work))
    }
}
