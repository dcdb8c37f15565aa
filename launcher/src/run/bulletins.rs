//! Prints reports while the program runs, from a thread that leaves the drain free.

use crate::say;
use gputrace_collect::duties::Bulletin;
use gputrace_report::Style;
use std::io::{self, Write};
use std::path::Path;
use std::thread::JoinHandle;

/// The latest one, which waits for those before it.
#[derive(Default)]
pub struct Bulletins(Option<JoinHandle<()>>);

impl Bulletins {
    pub fn issue(&mut self, trace: &Path, report: Bulletin) {
        let (earlier, trace) = (Self(self.0.take()), trace.to_owned());
        let print = move || {
            drop(earlier);
            match report(&trace, Style::for_stream(io::stderr())) {
                Ok(text) => drop(io::stderr().write_all(text.as_bytes())),
                Err(error) => say(error),
            }
        };
        self.0 = std::thread::Builder::new().spawn(print).ok();
    }
}

impl Drop for Bulletins {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}
