//! Follows GoogleTest by its result streaming, which every build of it has and no option silences.
//!
//! It is told to stream to a host that does not exist. Its socket is never connected, and what it
//! writes there is read here, on its own thread, as each test begins and ends.

use super::{guarded, scopes};
use crate::session::Session;
use gputrace_trace::record::{Outcome, ScopeKind, Topic};
use gputrace_trace::units::Time;
use parking_lot::Mutex;
use std::ffi::{CStr, c_int};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

pub const VARIABLE: &[u8] = b"GTEST_STREAM_RESULT_TO";
pub const HOST: &CStr = c"gputrace.invalid";
const TARGET: &CStr = c"gputrace.invalid:0";
const GREETING: &[u8] = b"gtest_streaming_protocol_version=";
/// How GoogleTest's own failure messages start, once they are URL-encoded.
const FAILURES: [&[u8]; 7] = [
    b"Failed%0A",
    b"Expected equality of these values:%0A",
    b"Expected: (",
    b"Value of: ",
    b"The difference between ",
    b"Death test: ",
    b"C++ exception with description ",
];

static IS_PRESENT: AtomicBool = AtomicBool::new(false);
static HAS_GREETED: AtomicBool = AtomicBool::new(false);
/// The socket that we left unconnected.
static OURS: AtomicI32 = AtomicI32::new(-1);
static STATE: Mutex<State> = Mutex::new(State {
    suite: Vec::new(),
    test: Time(0),
    shortfall: Outcome::NotPassed,
    doubtful: Vec::new(),
});

struct State {
    suite: Vec<u8>,
    test: Time,
    /// What it means if this test does not pass. The stream itself tells no skip from a failure.
    shortfall: Outcome,
    /// The suite's tests that did not pass.
    doubtful: Vec<Time>,
}

#[inline]
pub fn is_present() -> bool {
    IS_PRESENT.load(Relaxed)
}

pub fn awaits_greeting() -> bool {
    is_present() && !HAS_GREETED.load(Relaxed)
}

/// GoogleTest is asking where to stream to. It would abort if it could make no socket.
pub fn target() -> Option<&'static CStr> {
    IS_PRESENT.store(true, Relaxed);
    guarded(std::os::unix::net::UnixDatagram::unbound)?.ok().map(|_| TARGET)
}

pub fn adopt(socket: c_int) {
    OURS.store(socket, Relaxed);
}

/// The test that GoogleTest started this process for, to see it die.
pub fn death_test() -> Option<Vec<u8>> {
    let line = std::fs::read("/proc/self/cmdline").ok().filter(|_| is_present())?;
    let last = |flag: &[u8]| line.rsplit(|&byte| byte == 0).find_map(|word| word.strip_prefix(flag));
    last(b"--gtest_internal_run_death_test=").and(last(b"--gtest_filter=")).map(Into::into)
}

/// Looks at a write to a socket, which may be the user's own stream. True if it must go no further.
pub fn overhear(socket: c_int, bytes: &[u8]) -> bool {
    let is_ours = socket == OURS.load(Relaxed);
    if bytes.starts_with(GREETING) {
        HAS_GREETED.store(true, Relaxed);
    } else if let Some(event) = bytes.strip_prefix(b"event=").filter(|_| !awaits_greeting()) {
        guarded(|| STATE.lock().follow(event.trim_ascii_end()));
    } else {
        return false;
    }
    is_ours
}

/// Says so if GoogleTest was there and told us nothing.
pub fn report_silence(session: &Session) {
    if awaits_greeting() {
        let text =
            "A program has GoogleTest in it, which streamed no results, so its work belongs to no test.";
        session.note(Topic::Warning, text);
    }
}

impl State {
    fn follow(&mut self, event: &[u8]) {
        let mut fields = event.split(|&byte| byte == b'&');
        let (kind, first) = (fields.next().unwrap_or_default(), fields.next().unwrap_or_default());
        // A name is the rest of its line, and is not encoded.
        let name = event.get(kind.len() + "&name=".len()..).unwrap_or_default();
        let has_passed = first == b"passed=1";
        match kind {
            b"TestProgramStart" => drop(scopes::enter(ScopeKind::SetUp, b"")),
            b"TestCaseStart" => {
                self.suite = name.into();
                scopes::enter(ScopeKind::SetUp, name);
            }
            b"TestStart" => {
                self.shortfall = Outcome::NotPassed;
                self.test = scopes::enter(ScopeKind::Test, &[&self.suite, &b"."[..], name].concat());
            }
            b"TestPartResult" => {
                let message = fields.find_map(|it| it.strip_prefix(b"message=")).unwrap_or_default();
                if message == b"Failed" || FAILURES.iter().any(|start| message.starts_with(start)) {
                    self.shortfall = Outcome::Failed;
                } else if self.shortfall != Outcome::Failed {
                    let is_bare_skip = matches!(message, b"" | b"%0A" | b"Skipped");
                    self.shortfall = if is_bare_skip { Outcome::Skipped } else { Outcome::NotPassed };
                }
            }
            b"TestEnd" => {
                scopes::enter(ScopeKind::SetUp, &self.suite);
                scopes::judge(self.test, if has_passed { Outcome::Passed } else { self.shortfall });
                self.doubtful.extend((!has_passed).then_some(self.test));
            }
            b"TestCaseEnd" => {
                scopes::enter(ScopeKind::SetUp, b"");
                // In a suite that passed, nothing failed.
                self.doubtful
                    .drain(..)
                    .filter(|_| has_passed)
                    .for_each(|it| scopes::judge(it, Outcome::Skipped));
            }
            b"TestProgramEnd" => {
                // The socket is closed now, and its number free for any use.
                adopt(-1);
                scopes::enter(ScopeKind::Outside, b"");
            }
            _ => {}
        }
    }
}
