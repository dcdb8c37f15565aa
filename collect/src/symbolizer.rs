//! Turns the addresses of native frames into functions and lines, and keeps those in the trace.
//!
//! The drain notes each address as it passes. A helper process looks them up while the program runs, so that
//! a binary may be deleted soon after.

use crate::jobs::{Job, scratch_file};
use crate::symbols;
use foldhash::HashSet;
use gputrace_trace::file::{self, Origin};
use gputrace_trace::output::Output;
use gputrace_trace::record::{Frame, Record, Stack};
use gputrace_trace::text::{StringTable, TextId};
use gputrace_trace::units::{Key, Nanos, Time};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::thread::JoinHandle;

/// After a look-up, the next waits this many times as long as it took.
const RESTS: u64 = 10;
/// New addresses come in bursts.
const SETTLE: Nanos = Nanos(20_000_000);
/// A process records no more frames than this.
const MAX_ADDRESSES: usize = 1 << 20;

/// Addresses that have not been looked up.
#[derive(Default)]
pub struct Addresses {
    texts: StringTable,
    known: HashSet<(TextId, TextId, u64)>,
    waiting: Vec<Record>,
    /// Some process records whole native stacks.
    is_full: bool,
}

impl Addresses {
    /// Takes each record that is drained, whose texts `source` has.
    #[inline]
    pub fn notice(&mut self, record: &Record, source: &dyn Fn(TextId) -> Vec<u8>) {
        match record {
            Record::Frame(frame) => self.add(frame, source),
            Record::Stack(stack) => self.is_full |= stack.is_full,
            _ => {}
        }
    }

    fn add(&mut self, frame: &Frame, source: &dyn Fn(TextId) -> Vec<u8>) {
        let file = source(frame.file);
        let Some((build, address)) = symbols::key(frame, &file) else { return };
        if self.known.len() < MAX_ADDRESSES {
            let file = self.texts.intern(&file);
            let build = if build == TextId::NONE { build } else { self.texts.intern(&source(build)) };
            if self.known.insert((file, build, address)) {
                self.waiting.push(Frame { file, function: build, ..*frame }.into());
            }
        }
    }

    /// The look-up of those that wait. It gives segments for the trace.
    fn take(&mut self) -> impl FnOnce() -> io::Result<Vec<u8>> + use<> {
        let mut records = std::mem::take(&mut self.waiting);
        records.push(Stack { is_full: self.is_full, ..Stack::default() }.into());
        let mut bytes = file::header(Key(0));
        bytes.extend(file::segments(Origin::default(), &records, &|id| self.texts.get(id).to_vec()));
        move || {
            let mut question = scratch_file()?;
            question.write_all(&bytes)?;
            question.rewind()?;
            Job::LookUp.answer(&question)
        }
    }
}

/// Looks addresses up beside the drain.
#[derive(Default)]
pub struct Symbolizer {
    pub addresses: Addresses,
    working: Option<(Time, JoinHandle<io::Result<Vec<u8>>>)>,
    /// When the next look-up may start, if addresses wait.
    due: Option<Time>,
    rest: Nanos,
}

impl Symbolizer {
    pub fn has_work(&self) -> bool {
        self.working.is_some() || !self.addresses.waiting.is_empty()
    }

    pub fn poll(&mut self, output: &Output) {
        if let Some((started, thread)) = self.working.take_if(|(_, thread)| thread.is_finished()) {
            self.rest = Nanos(Time::now().since(started).0.saturating_mul(RESTS));
            keep(output, thread.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())));
        }
        if self.working.is_some() || self.addresses.waiting.is_empty() {
            return;
        }
        let now = Time::now();
        if now >= *self.due.get_or_insert(now + self.rest.max(SETTLE)) {
            self.due = None;
            let thread =
                std::thread::Builder::new().name("gputrace-lines".into()).spawn(self.addresses.take());
            self.working = thread.ok().map(|thread| (now, thread));
        }
    }

    /// Waits until all the addresses so far are in the trace.
    pub fn finish(&mut self, output: &Output) {
        if let Some((_, thread)) = self.working.take() {
            keep(output, thread.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())));
        }
        if !self.addresses.waiting.is_empty() {
            keep(output, self.addresses.take()());
        }
    }
}

/// Looks up every frame of `trace`, for a run whose drain died and may have left some unanswered.
pub fn look_up_all(trace: &File, output: &Output) {
    keep(output, Job::LookUp.answer(trace));
}

/// A failure costs only the lines. The report says which modules have none.
fn keep(output: &Output, segments: io::Result<Vec<u8>>) {
    if let Err(error) =
        segments.and_then(|segments| if segments.is_empty() { Ok(()) } else { output.append(&segments) })
    {
        log::warn!("cannot look up source lines: {error}");
    }
}
