//! Follows GoogleTest by its result streaming, which every build of it has and no option turns off.
//!
//! It is told to stream to a host that does not exist. Its socket is never connected, and what it
//! writes there is read here, on its own thread, as each test begins and ends.

mod parser;
mod socket;

use super::scopes;
use crate::runtime::lock::Lock;
use crate::runtime::{Writer, death_test, notices, unless_stopped};
use gputrace_trace::record::{Outcome, ScopeKind, Topic};
use gputrace_trace::units::Time;
use parser::{Listener, Parser};
use socket::Socket;
use std::ffi::{CStr, c_int};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub const VARIABLE: &[u8] = b"GTEST_STREAM_RESULT_TO";
pub const HOST: &CStr = c"gputrace.invalid";
const TARGET: &CStr = c"gputrace.invalid:0";
/// How the stream starts.
const HEADER: &[u8] = b"gtest_streaming_protocol_version=";

static HAS_HEADER: AtomicBool = AtomicBool::new(false);
/// The socket that GoogleTest may be streaming to, and whether it is the one that we left unconnected.
static SOCKET: Socket = Socket::none();
static IS_OURS: AtomicBool = AtomicBool::new(false);
static PARSER: Lock<Parser> = Lock::new(Parser::new());

/// Whether the program has GoogleTest, and its stream has not started.
fn awaits_header() -> bool {
    death_test::has_gtest() && !HAS_HEADER.load(Relaxed)
}

/// Where GoogleTest is to stream to. It would abort if it could make no socket.
pub fn target() -> Option<&'static CStr> {
    death_test::note_gtest();
    unless_stopped(std::os::unix::net::UnixDatagram::unbound)?.ok()?;
    Some(TARGET)
}

/// The program connects `socket`: to our host, or perhaps to one that the user has GoogleTest stream to.
pub fn on_connect(socket: c_int, is_ours: bool) {
    if is_ours || awaits_header() {
        SOCKET.set(socket);
        IS_OURS.store(is_ours, Relaxed);
    }
}

/// Whether GoogleTest may be streaming to `file`. It is async-signal-safe.
#[inline]
pub fn is_stream(file: c_int) -> bool {
    SOCKET.is(file)
}

/// Reads a write to that socket. True if it must go no further.
pub fn on_write(bytes: &[u8]) -> bool {
    if bytes.starts_with(HEADER) {
        HAS_HEADER.store(true, Relaxed);
    } else if let Some(event) = bytes.strip_prefix(b"event=")
        && !awaits_header()
    {
        unless_stopped(|| match PARSER.lock() {
            Some(mut parser) => parser.parse(event.trim_ascii_end(), &mut TraceListener),
            None => notices::INTERRUPTED.raise(),
        });
    } else {
        return false;
    }
    IS_OURS.load(Relaxed)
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
        scopes::enter(kind, name)
    }

    fn set_outcome(&mut self, test: Time, outcome: Outcome) {
        scopes::set_outcome(test, outcome);
    }
}
