//! Follows GoogleTest by its result streaming, which every build of it has and no option turns off.
//!
//! It is told to stream to a host that does not exist. Its socket is never connected, and what it
//! writes there is read here, on its own thread, as each test begins and ends.

mod parser;

use super::scopes;
use crate::runtime::{Writer, death_test, unless_stopped};
use gputrace_trace::record::{Outcome, ScopeKind, Topic};
use gputrace_trace::units::Time;
use parking_lot::Mutex;
use parser::{Listener, Parser};
use std::ffi::{CStr, c_int};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

pub const VARIABLE: &[u8] = b"GTEST_STREAM_RESULT_TO";
pub const HOST: &CStr = c"gputrace.invalid";
const TARGET: &CStr = c"gputrace.invalid:0";
/// How the stream starts.
const HEADER: &[u8] = b"gtest_streaming_protocol_version=";

static HAS_HEADER: AtomicBool = AtomicBool::new(false);
/// The socket that we left unconnected.
static OURS: AtomicI32 = AtomicI32::new(-1);
static PARSER: Mutex<Parser> = Mutex::new(Parser::new());

/// Whether the program has GoogleTest, and its stream has not started.
pub fn awaits_header() -> bool {
    death_test::has_gtest() && !HAS_HEADER.load(Relaxed)
}

/// Where GoogleTest is to stream to. It would abort if it could make no socket.
pub fn target() -> Option<&'static CStr> {
    death_test::note_gtest();
    unless_stopped(std::os::unix::net::UnixDatagram::unbound)?.ok()?;
    Some(TARGET)
}

pub fn adopt(socket: c_int) {
    OURS.store(socket, Relaxed);
}

/// Reads a write to a socket, which may be the user's own stream. True if it must go no further.
pub fn on_write(socket: c_int, bytes: &[u8]) -> bool {
    let is_ours = socket == OURS.load(Relaxed);
    if bytes.starts_with(HEADER) {
        HAS_HEADER.store(true, Relaxed);
    } else if let Some(event) = bytes.strip_prefix(b"event=")
        && !awaits_header()
    {
        unless_stopped(|| PARSER.lock().parse(event.trim_ascii_end(), &mut TraceListener));
    } else {
        return false;
    }
    is_ours
}

pub fn warn_if_no_results(writer: &Writer) {
    if awaits_header() {
        let text =
            "A program has GoogleTest in it, which streamed no results, so its work belongs to no test.";
        writer.note(Topic::Warning, text);
    }
}

/// Puts the tests into the trace.
struct TraceListener;

impl Listener for TraceListener {
    fn enter(&mut self, kind: ScopeKind, name: &[u8]) -> Time {
        if kind == ScopeKind::Outside {
            // The tests are over. The socket is closed now, and its number free for any use.
            adopt(-1);
        }
        scopes::enter(kind, name)
    }

    fn set_outcome(&mut self, test: Time, outcome: Outcome) {
        scopes::set_outcome(test, outcome);
    }
}
