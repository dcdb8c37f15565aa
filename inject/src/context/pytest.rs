//! Follows pytest, which keeps its test and phase in a variable, such as `a.py::test_b (call)`.

use super::scopes;
use crate::runtime::lock::Lock;
use crate::runtime::{Startup, notices, unless_stopped};
use gputrace_trace::record::{Outcome, ScopeKind};
use gputrace_trace::units::Time;

struct State {
    /// The variable's latest value, and since when.
    value: Vec<u8>,
    since: Time,
    /// The latest test that was called or skipped.
    counted: Vec<u8>,
}

static STATE: Lock<State> = Lock::new(State { value: Vec::new(), since: Time(0), counted: Vec::new() });

/// The test whose call started this process.
pub fn at_load() -> Option<Vec<u8>> {
    Some(Startup::get().pytest.as_ref()?.as_encoded_bytes().strip_suffix(b" (call)")?.into())
}

/// The variable has been set, or removed.
pub fn follow(value: Option<&[u8]>) {
    unless_stopped(|| match STATE.lock() {
        Some(mut state) => state.follow(value),
        None => notices::INTERRUPTED.raise(),
    });
}

impl State {
    fn begin(&mut self, test: &[u8]) -> Time {
        test.clone_into(&mut self.counted);
        scopes::enter(ScopeKind::Test, test)
    }

    fn follow(&mut self, value: Option<&[u8]>) {
        let was_call = self.value.ends_with(b" (call)");
        // A test may clear the environment and put it back.
        if value.map_or(was_call, |value| value == self.value) {
            return;
        }
        let value = value.unwrap_or_default();
        if was_call {
            scopes::set_outcome(self.since, Outcome::Ran);
        }
        if let Some(test) = value.strip_suffix(b" (teardown)")
            && self.counted != test
        {
            scopes::set_outcome(self.begin(test), Outcome::Skipped);
        }
        let file = &value[..value.windows(2).position(|pair| pair == b"::").unwrap_or(value.len())];
        self.since = match value.strip_suffix(b" (call)") {
            Some(test) => self.begin(test),
            None if value.is_empty() => scopes::enter(ScopeKind::Outside, b""),
            None => scopes::enter(ScopeKind::SetUp, file),
        };
        value.clone_into(&mut self.value);
    }
}
