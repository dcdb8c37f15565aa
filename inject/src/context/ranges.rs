//! Ranges, marks and names, as NVTX and ROCTx both have them.

use super::backlog::Entry;
use super::{journal, window};
use crate::runtime::options;
use gputrace_trace::clock;
use gputrace_trace::record::{Annotation, AnnotationKind};
use gputrace_trace::units::ThreadId;
use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Set in the id of a range that `--capture-range` names.
const CAPTURED: u64 = 1;

static NEXT_ID: AtomicU64 = AtomicU64::new(2);
/// Lower ids are an ancestor's.
static FIRST_ID: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The domain and the id of each range that this thread has pushed.
    static STACK: RefCell<Vec<(usize, u64)>> = const { RefCell::new(Vec::new()) };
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
    journal::post(Entry { domain: domain.into(), ..Entry::new(annotation, name) });
}

/// Begins a range, and gives its id.
pub fn begin(kind: AnnotationKind, domain: &[u8], name: &[u8]) -> u64 {
    let is_captured = options().capture_range.as_ref().is_some_and(|range| range.matches(domain, name));
    if is_captured {
        window::enter_capture();
    }
    let id = NEXT_ID.fetch_add(2, Relaxed) | if is_captured { CAPTURED } else { 0 };
    post(kind, id, domain, name);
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
pub fn push(key: usize, domain: &[u8], name: &[u8]) {
    let _ = STACK.try_with(|stack| {
        let id = begin(AnnotationKind::Push, domain, name);
        stack.borrow_mut().push((key, id));
    });
}

pub fn pop(key: usize) {
    let _ = STACK.try_with(|stack| {
        let top = stack.borrow().iter().rposition(|&(domain, _)| domain == key);
        let id = top.map_or(0, |at| stack.borrow_mut().remove(at).1);
        end(id);
    });
}
