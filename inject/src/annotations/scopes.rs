//! Says which test the process's work belongs to.

use super::journal::Entry;
use super::{gtest, pytest};
use crate::latest::{Latest, leak};
use crate::{lifecycle, logger};
use gputrace_trace::record::{Outcome, Scope, ScopeKind, Verdict};
use gputrace_trace::units::Time;

/// The test that is running, and the process that runs it. A forked child finds its parent's.
static TEST: Latest<(u32, Vec<u8>)> = Latest::none();

/// Work belongs to this from now on. Gives the moment, which stands for it in a verdict.
pub fn enter(kind: ScopeKind, name: &[u8]) -> Time {
    TEST.set((kind == ScopeKind::Test).then(|| leak((std::process::id(), name.into()))));
    let time = Time::now();
    Entry::new(Scope { time, kind, ..Scope::default() }, name).post();
    time
}

pub fn judge(test: Time, outcome: Outcome) {
    Entry::new(Verdict { test, outcome }, b"").post();
}

/// Tells a new session which test started its process, if one did.
pub fn inherit() {
    let forked_in = TEST.get().filter(|(pid, _)| *pid != std::process::id()).map(|(_, name)| name.clone());
    let Some(name) = forked_in.or_else(gtest::death_test).or_else(pytest::at_load) else { return };
    let kind =
        if gtest::is_present() && logger::is_overheard() { ScopeKind::Death } else { ScopeKind::Child };
    Entry::new(Scope { time: lifecycle::started(), kind, ..Scope::default() }, &name).post();
}
