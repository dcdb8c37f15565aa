//! Says which test the process's work belongs to.

use super::entry::{Entry, Event};
use super::journal;
use crate::runtime::lock::Lock;
use gputrace_trace::clock;
use gputrace_trace::record::{Outcome, Scope, ScopeKind, Verdict};
use gputrace_trace::units::Time;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

struct RunningTest {
    /// The process that runs it, or 0 between tests.
    pid: u32,
    name: Vec<u8>,
}

/// A forked child finds its parent's.
static RUNNING: Lock<RunningTest> = Lock::new(RunningTest { pid: 0, name: Vec::new() });

static HAS_TESTS: AtomicBool = AtomicBool::new(false);

/// Whether a test suite has begun in this process.
#[inline]
pub fn has_tests() -> bool {
    HAS_TESTS.load(Relaxed)
}

/// Work belongs to this from now on. Gives the moment, which stands for it in a verdict.
pub fn enter(kind: ScopeKind, name: &[u8]) -> Time {
    if let Some(mut running) = RUNNING.lock() {
        running.pid = if kind == ScopeKind::Test { std::process::id() } else { 0 };
        name.clone_into(&mut running.name);
    }
    HAS_TESTS.fetch_or(matches!(kind, ScopeKind::Test | ScopeKind::SetUp), Relaxed);
    let time = clock::now();
    journal::post(Entry::new(Event::Scope(Scope { time, kind, ..Scope::default() }), name));
    time
}

pub fn set_outcome(test: Time, outcome: Outcome) {
    journal::post(Entry::new(Event::Verdict(Verdict { test, outcome }), b""));
}

/// The test that was running when this process was forked.
pub fn test_at_fork() -> Option<Vec<u8>> {
    RUNNING
        .try_lock()
        .filter(|test| ![0, std::process::id()].contains(&test.pid))
        .map(|test| test.name.clone())
}
