//! Ranges, marks and names, as NVTX and ROCTx both have them.

use super::entry::{Entry, Event};
use super::{journal, stacks, window};
use crate::runtime::options;
use gputrace_trace::clock;
use gputrace_trace::record::{Annotation, AnnotationKind};
use gputrace_trace::units::ThreadId;
use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Set in the id of a range that `--capture-range` names.
const CAPTURED: u64 = 1;

static NEXT_ID: AtomicU64 = AtomicU64::new(2);
/// Lower ids are an ancestor's.
static FIRST_ID: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static THREAD: Cell<u32> = const { Cell::new(0) };
}

/// Runs in a forked child.
pub fn forget() {
    FIRST_ID.store(NEXT_ID.load(Relaxed), Relaxed);
    THREAD.set(0);
}

pub fn this_thread() -> u32 {
    if THREAD.get() == 0 {
        THREAD.set(rustix::thread::gettid().as_raw_pid() as u32);
    }
    THREAD.get()
}

pub fn post(kind: AnnotationKind, id: u64, domain: &[u8], name: &[u8]) {
    let annotation =
        Annotation { kind, id, time: clock::now(), thread: ThreadId(this_thread()), ..Annotation::default() };
    journal::post(Entry { event: Event::Annotation(annotation), name, domain });
}

fn new_id(domain: &[u8], name: &[u8]) -> u64 {
    let is_captured = options().capture_range.as_ref().is_some_and(|range| range.matches(domain, name));
    NEXT_ID.fetch_add(2, Relaxed) | if is_captured { CAPTURED } else { 0 }
}

fn begin(kind: AnnotationKind, id: u64, domain: &[u8], name: &[u8]) {
    if id & CAPTURED != 0 {
        window::enter_capture();
    }
    post(kind, id, domain, name);
}

/// Begins a range that any thread may end, and gives its id.
pub fn start(domain: &[u8], name: &[u8]) -> u64 {
    let id = new_id(domain, name);
    begin(AnnotationKind::Start, id, domain, name);
    id
}

/// Id 0 stands for a range that was never begun.
pub fn end(id: u64) {
    if id == 0 || id >= FIRST_ID.load(Relaxed) {
        post(AnnotationKind::End, id, b"", b"");
    }
    if id & CAPTURED != 0 {
        window::leave_capture();
    }
}

/// Each domain, which `key` stands for, has a stack of its own.
pub fn push(key: u64, domain: &[u8], name: &[u8]) {
    let id = new_id(domain, name);
    if stacks::change(|stacks| stacks.push(key, id)).is_some() {
        begin(AnnotationKind::Push, id, domain, name);
    }
}

pub fn pop(key: u64) {
    if let Some(id) = stacks::change(|stacks| stacks.pop(key)) {
        end(id);
    }
}
