//! Follows pytest, which keeps its test and phase in a variable, such as `a.py::test_b (call)`.

use super::scopes;
use crate::runtime::{AtomicRef, Startup, leak, unless_stopped};
use gputrace_trace::record::{Outcome, ScopeKind};
use gputrace_trace::units::Time;

/// The variable's latest value, and since when.
static LATEST: AtomicRef<(Vec<u8>, Time)> = AtomicRef::none();

/// The latest test that was called or skipped.
static COUNTED: AtomicRef<Vec<u8>> = AtomicRef::none();

/// The test whose call started this process.
pub fn at_load() -> Option<Vec<u8>> {
    Some(Startup::get().pytest.as_ref()?.as_encoded_bytes().strip_suffix(b" (call)")?.into())
}

fn begin(test: &[u8]) -> Time {
    COUNTED.set(Some(leak(test.into())));
    scopes::enter(ScopeKind::Test, test)
}

/// The variable has been set, or removed.
pub fn follow(value: Option<&[u8]>) {
    unless_stopped(|| {
        let (before, since) = LATEST.get().map_or((&[][..], Time(0)), |(value, since)| (value, *since));
        let was_call = before.ends_with(b" (call)");
        // A test may clear the environment and put it back.
        if value.map_or(was_call, |value| value == before) {
            return;
        }
        let value = value.unwrap_or_default();
        if was_call {
            scopes::set_outcome(since, Outcome::Ran);
        }
        if let Some(test) = value.strip_suffix(b" (teardown)")
            && COUNTED.get().is_none_or(|counted| counted != test)
        {
            scopes::set_outcome(begin(test), Outcome::Skipped);
        }
        let file = &value[..value.windows(2).position(|pair| pair == b"::").unwrap_or(value.len())];
        let since = match value.strip_suffix(b" (call)") {
            Some(test) => begin(test),
            None if value.is_empty() => scopes::enter(ScopeKind::Outside, b""),
            None => scopes::enter(ScopeKind::SetUp, file),
        };
        LATEST.set(Some(leak((value.into(), since))));
    });
}
