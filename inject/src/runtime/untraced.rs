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

/// How many are listed. A program that has more is told so.
const LISTED: usize = 64;

/// Remembers to tell the user that calls of `what` are not seen.
pub fn add(what: String) {
    let mut link = &FIRST;
    for listed in 0..=LISTED {
        let what = if listed < LISTED { &what } else { "further functions" };
        let entry = link.get_or(|| Entry { what: what.into(), next: AtomicRef::none() });
        if entry.what == what {
            if let Some(writer) = Writer::running() {
                entry.report(writer);
            }
            return;
        }
        link = &entry.next;
    }
}

/// Puts them all into the trace.
pub fn report(writer: &Writer) {
    for entry in std::iter::successors(FIRST.get(), |entry| entry.next.get()) {
        entry.report(writer);
    }
}

impl Entry {
    fn report(&self, writer: &Writer) {
        writer.note(Topic::Gap, &format!("The program looked up {}, whose calls are not traced.", self.what));
    }
}
