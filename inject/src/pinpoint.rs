//! Has the GPU mark its progress in the ring after each operation.

use crate::session::Session;
use crate::shield::Uncancelled;
use crate::timer::{Events, Lane, Submission, Turn};
use foldhash::HashMap;
use gputrace_ffi::Failure;
use gputrace_trace::record::{Call, Topic, fatal_error};
use gputrace_trace::ring::{MARKS, Mark};
use gputrace_trace::units::{Handle, StreamId, Time};
use parking_lot::Mutex;
use std::sync::Arc;

/// A stream's mark.
#[derive(Clone)]
struct Place {
    index: usize,
    lane: Arc<Lane>,
}

#[derive(Default)]
struct State {
    /// Where each context's GPU finds the marks. `None` if it cannot reach them.
    windows: HashMap<Handle, Option<u64>>,
    places: HashMap<(Handle, StreamId), Place>,
    free: Vec<usize>,
}

pub struct Pinpoint(Mutex<State>);

/// A call under way, whose thread has its stream to itself.
pub struct Marking {
    library: &'static dyn Events,
    stream: Handle,
    mark: &'static Mark,
    address: u64,
    turn: Turn,
}

fn warn(session: &Session, why: impl std::fmt::Display) {
    let text = format!("Some work got no progress mark ({why}), so the culprit may come after a suspect.");
    session.note(Topic::Warning, &text);
}

impl Pinpoint {
    pub fn new() -> Self {
        Self(Mutex::new(State { free: (0..MARKS).rev().collect(), ..State::default() }))
    }

    /// Runs just before a call that gives the GPU work.
    pub fn begin(&self, session: &Session, work: &Submission) -> Option<Marking> {
        let _uncancelled = Uncancelled::new();
        let stream = work.handle?;
        let context = work.library.context_of(stream, work.device)?;
        let mut state = self.0.lock();
        let window = (*state.windows.entry(context).or_insert_with(|| open_window(session, work, context)))?;
        let Place { index, lane } = state.place(session, context, work.stream)?;
        drop(state);
        let address = window + (index * size_of::<Mark>()) as u64;
        let marking = Marking {
            library: work.library,
            stream,
            mark: &session.marks()[index],
            address,
            turn: lane.enter(),
        };
        // This one tells a stream whose first operation is stuck from one that has not begun.
        if marking.mark.read().is_none() {
            marking.write(session, Time(Time::now().0 - 1));
        }
        Some(marking)
    }

    pub fn context_ended(&self, session: &Session, context: Handle) {
        let mut state = self.0.lock();
        state.windows.remove(&context);
        state.release(session, |owner, _| owner == context);
    }
}

/// The window is never closed, as the driver may hold on to it for longer than we can tell.
#[cold]
fn open_window(session: &Session, work: &Submission, context: Handle) -> Option<u64> {
    let mut address = Err("its context cannot be entered".into());
    work.library.within(context, &mut || {
        address = session.map_marks().map_err(|error| error.to_string()).and_then(|window| {
            let start = work.library.share(window.memory).map_err(|failure| failure.to_string())?;
            Ok(start + window.marks_at as u64)
        });
    });
    let complain = |why: String| {
        let text = format!("The GPU cannot mark its progress: {why}. That needs room in /dev/shm.");
        session.note(Topic::Warning, &text);
    };
    address.map_err(complain).ok()
}

impl State {
    fn place(&mut self, session: &Session, context: Handle, stream: StreamId) -> Option<Place> {
        if let Some(place) = self.places.get(&(context, stream)) {
            return Some(place.clone());
        }
        if self.free.is_empty() {
            let is_idle =
                |place: &Place| session.marks()[place.index].read().is_none_or(|it| !it.is_behind());
            self.release(session, |_, place| Arc::strong_count(&place.lane) == 1 && is_idle(place));
        }
        let Some(index) = self.free.pop() else {
            warn(session, format_args!("more than {MARKS} streams were busy"));
            return None;
        };
        session.marks()[index].assign(stream);
        Some(self.places.entry((context, stream)).or_insert(Place { index, lane: Arc::default() }).clone())
    }

    /// Frees marks, and puts their last values into the trace.
    fn release(&mut self, session: &Session, is_done: impl Fn(Handle, &Place) -> bool) {
        for (_, place) in self.places.extract_if(|&(context, _), place| is_done(context, place)) {
            let mark = &session.marks()[place.index];
            mark.read().inspect(|progress| session.push(progress));
            mark.assign(StreamId(0));
            self.free.push(place.index);
        }
    }
}

impl Marking {
    /// Runs just after the call.
    pub fn end(self, session: &Session, call: &Call) {
        let _uncancelled = Uncancelled::new();
        if call.ran() {
            self.write(session, call.start);
        }
    }

    fn write(&self, session: &Session, moment: Time) {
        if !self.turn.is_alone() {
            return warn(session, "threads met on one stream");
        }
        match self.library.write(self.stream, self.address, moment.0) {
            Ok(()) => self.mark.expect(moment),
            // The GPU has stopped, and the marks that it wrote say where.
            Err(Failure::Code(_, code)) if fatal_error(code).is_some() => {}
            Err(failure) => warn(session, failure),
        }
    }
}
