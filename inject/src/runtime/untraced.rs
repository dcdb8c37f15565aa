//! The functions that the program looked up, and whose calls the library does not see.

use super::atomic_ref::AtomicRef;
use super::writer::Writer;
use gputrace_trace::record::Topic;

struct Entry {
    what: String,
    next: AtomicRef<Entry>,
}

/// Look-ups come before the first GPU call, when there is no ring to put a note in.
static FIRST: AtomicRef<Entry> = AtomicRef::none();

/// Remembers to tell the user that calls of `what` are not seen.
pub fn add(what: String) {
    let mut link = &FIRST;
    loop {
        let entry = link.get_or(|| Entry { what: what.clone(), next: AtomicRef::none() });
        if entry.what == what {
            break;
        }
        link = &entry.next;
    }
    if let Some(writer) = Writer::running() {
        report(writer);
    }
}

/// Puts them all into the trace.
pub fn report(writer: &Writer) {
    for Entry { what, .. } in std::iter::successors(FIRST.get(), |entry| entry.next.get()) {
        writer.note(Topic::Warning, &format!("The program looked up {what}, whose calls are not traced."));
    }
}
