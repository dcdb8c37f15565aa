//! Says which test the process's work belongs to.

use super::backlog::Entry;
use super::journal;
use crate::runtime::{AtomicRef, leak};
use gputrace_trace::clock;
use gputrace_trace::record::{Outcome, Scope, ScopeKind, Verdict};
use gputrace_trace::units::Time;

struct RunningTest {
    pid: u32,
    name: Vec<u8>,
}

/// A forked child finds its parent's.
static RUNNING: AtomicRef<RunningTest> = AtomicRef::none();

/// Work belongs to this from now on. Gives the moment, which stands for it in a verdict.
pub fn enter(kind: ScopeKind, name: &[u8]) -> Time {
    if kind == ScopeKind::Test {
        RUNNING.set(Some(leak(RunningTest { pid: std::process::id(), name: name.into() })));
    } else {
        RUNNING.set(None);
    }
    let time = clock::now();
    journal::post(Entry::new(Scope { time, kind, ..Scope::default() }, name));
    time
}

pub fn set_outcome(test: Time, outcome: Outcome) {
    journal::post(Entry::new(Verdict { test, outcome }, b""));
}

/// The test that was running when this process was forked.
pub fn test_at_fork() -> Option<Vec<u8>> {
    RUNNING.get().filter(|test| test.pid != std::process::id()).map(|test| test.name.clone())
}
