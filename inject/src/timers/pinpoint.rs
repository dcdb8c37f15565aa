//! Has the GPU mark its progress in the ring after each operation.

use super::event_api::EventApi;
use super::stream_lock::{StreamGuard, StreamLock};
use super::submission::Submission;
use crate::runtime::{CancelGuard, Writer};
use foldhash::HashMap;
use gputrace_ffi::Failure;
use gputrace_trace::record::{Call, Topic, fatal_error};
use gputrace_trace::ring::{MARKS, Mark};
use gputrace_trace::units::{Handle, StreamId, Time};
use parking_lot::Mutex;
use std::sync::Arc;

/// A stream's mark.
#[derive(Clone)]
struct StreamMark {
    index: usize,
    stream_lock: Arc<StreamLock>,
}

#[derive(Default)]
struct State {
    /// Where each context's GPU finds the marks. `None` if it cannot reach them.
    windows: HashMap<Handle, Option<u64>>,
    streams: HashMap<(Handle, StreamId), StreamMark>,
    free: Vec<usize>,
}

pub struct Pinpoint {
    writer: &'static Writer,
    state: Mutex<State>,
}

/// A call under way, whose thread has its stream to itself.
pub struct PendingMark {
    library: &'static dyn EventApi,
    stream: Handle,
    mark: &'static Mark,
    address: u64,
    stream_guard: StreamGuard,
}

fn warn(writer: &Writer, why: impl std::fmt::Display) {
    let text = format!("Some work got no progress mark ({why}), so the culprit may come after a suspect.");
    writer.note(Topic::Warning, &text);
}

impl Pinpoint {
    pub fn new(writer: &'static Writer) -> Self {
        Self { writer, state: Mutex::new(State { free: (0..MARKS).rev().collect(), ..State::default() }) }
    }

    /// Runs just before a call that gives the GPU work.
    pub fn begin(&self, work: &Submission) -> Option<PendingMark> {
        let _no_cancel = CancelGuard::new();
        let writer = self.writer;
        let stream = work.handle?;
        let context = work.library.context_of(stream, work.device)?;
        let mut state = self.state.lock();
        let window = (*state.windows.entry(context).or_insert_with(|| open_window(writer, work, context)))?;
        let StreamMark { index, stream_lock } = state.mark_of(writer, context, work.stream)?;
        drop(state);
        let address = window + (index * size_of::<Mark>()) as u64;
        let pending_mark = PendingMark {
            library: work.library,
            stream,
            mark: &writer.marks()[index],
            address,
            stream_guard: stream_lock.enter(),
        };
        // This one tells a stream whose first operation is stuck from one that has not begun.
        if pending_mark.mark.read().is_none() {
            pending_mark.write(writer, Time(Time::now().0 - 1));
        }
        Some(pending_mark)
    }

    pub fn context_ended(&self, context: Handle) {
        let mut state = self.state.lock();
        state.windows.remove(&context);
        state.release(self.writer, |owner, _| owner == context);
    }
}

/// The window is never closed, as the driver may hold on to it for longer than we can tell.
#[cold]
fn open_window(writer: &Writer, work: &Submission, context: Handle) -> Option<u64> {
    let mut address = Err("its context cannot be entered".into());
    work.library.within(context, &mut || {
        address = writer.map_marks().map_err(|error| error.to_string()).and_then(|window| {
            let start = work.library.share(window.memory).map_err(|failure| failure.to_string())?;
            Ok(start + window.marks_at as u64)
        });
    });
    let warn = |why: String| {
        let text = format!("The GPU cannot mark its progress: {why}. That needs room in /dev/shm.");
        writer.note(Topic::Warning, &text);
    };
    address.map_err(warn).ok()
}

impl State {
    fn mark_of(&mut self, writer: &Writer, context: Handle, stream: StreamId) -> Option<StreamMark> {
        if let Some(entry) = self.streams.get(&(context, stream)) {
            return Some(entry.clone());
        }
        if self.free.is_empty() {
            let is_idle = |entry: &StreamMark| {
                writer.marks()[entry.index].read().is_none_or(|progress| !progress.is_behind())
            };
            self.release(writer, |_, entry| Arc::strong_count(&entry.stream_lock) == 1 && is_idle(entry));
        }
        let Some(index) = self.free.pop() else {
            warn(writer, format_args!("more than {MARKS} streams were busy"));
            return None;
        };
        writer.marks()[index].assign(stream);
        Some(
            self.streams
                .entry((context, stream))
                .or_insert(StreamMark { index, stream_lock: Arc::default() })
                .clone(),
        )
    }

    /// Frees marks, and puts their last values into the trace.
    fn release(&mut self, writer: &Writer, is_done: impl Fn(Handle, &StreamMark) -> bool) {
        for (_, entry) in self.streams.extract_if(|&(context, _), entry| is_done(context, entry)) {
            let mark = &writer.marks()[entry.index];
            if let Some(progress) = mark.read() {
                writer.push(&progress);
            }
            mark.assign(StreamId(0));
            self.free.push(entry.index);
        }
    }
}

impl PendingMark {
    /// Runs just after the call.
    pub fn end(self, writer: &Writer, call: &Call) {
        let _no_cancel = CancelGuard::new();
        if call.ran() {
            self.write(writer, call.start);
        }
    }

    fn write(&self, writer: &Writer, moment: Time) {
        if !self.stream_guard.is_alone() {
            return warn(writer, "threads met on one stream");
        }
        match self.library.write(self.stream, self.address, moment.0) {
            Ok(()) => self.mark.expect(moment),
            // The GPU has stopped, and the marks that it wrote say where.
            Err(Failure::Code(_, code)) if fatal_error(code).is_some() => {}
            Err(failure) => warn(writer, failure),
        }
    }
}
