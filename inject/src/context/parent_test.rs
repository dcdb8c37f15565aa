//! Finds the test that started this process.

use super::entry::{Entry, Event};
use super::{journal, pytest, scopes};
use crate::runtime::{death_test, logger, process};
use gputrace_trace::record::{Scope, ScopeKind};

/// Gives the process's work to that test, if there is one.
pub fn record() {
    let Some(name) = scopes::test_at_fork().or_else(death_test::name).or_else(pytest::at_load) else {
        return;
    };
    let is_death_test = death_test::has_gtest() && logger::is_stderr_captured();
    let kind = if is_death_test { ScopeKind::Death } else { ScopeKind::Child };
    journal::post(Entry::new(
        Event::Scope(Scope { time: process::started(), kind, ..Scope::default() }),
        &name,
    ));
}
