//! Traces that a test writes record by record, on a clock that it moves itself.

use gputrace_report::trim::Digests;
use gputrace_report::{Analysis, Input, Names, Report, Selection};
use gputrace_trace::file::{Origin, SegmentBuilder, header};
use gputrace_trace::record::{
    ActivityKind, Annotation, AnnotationKind, Call, Device, Direction, GpuActivity, Launch, Memory,
    MemoryAction, Outcome, Process, ProcessEnd, Record, Run, RunEnd, Scope, ScopeKind, Space, TimerKind,
    Timing, Transfer, Verdict,
};
use gputrace_trace::text::{StringTable, TextId};
use gputrace_trace::units::{
    Bytes, Correlation, DeviceId, GpuTime, Handle, Key, Nanos, StreamId, ThreadId, Time,
};
use tempfile::NamedTempFile;

const START: Time = Time(1_000_000_000);
/// How many records a segment has at most.
const SEGMENT: usize = 1 << 14;

/// Each call and annotation takes no time. Only [`Trace::wait`] and GPU work move the clock by more than 1 ns.
pub struct Trace {
    pub bytes: Vec<u8>,
    pub now: Time,
    /// Where the next call is made.
    pub thread: ThreadId,
    pub stream: StreamId,
    pub device: DeviceId,
    process: Key,
    records: Vec<Record>,
    texts: StringTable,
    last_id: u32,
}

impl Trace {
    /// It has begun the process 1, which is called `app`.
    pub fn new() -> Self {
        let mut trace = Self {
            bytes: header(Key(1)),
            now: START,
            thread: ThreadId(1),
            stream: StreamId(1),
            device: DeviceId(0),
            process: Origin::RUN,
            records: Vec::new(),
            texts: StringTable::default(),
            last_id: 0,
        };
        trace.add(Run { started: START, unix: Nanos(1 << 60), ..Run::default() });
        trace.begin_process(1, "app");
        trace
    }

    pub fn text(&mut self, text: &str) -> TextId {
        self.texts.intern(text.as_bytes())
    }

    pub fn add(&mut self, record: impl Into<Record>) {
        self.records.push(record.into());
        if self.records.len() == SEGMENT {
            self.end_segment();
        }
    }

    pub fn end_segment(&mut self) {
        if self.records.is_empty() {
            return;
        }
        let source = |id| self.texts.get(id).to_vec();
        let mut segment = SegmentBuilder::new(&source);
        for record in self.records.drain(..) {
            segment.push(&record);
        }
        let batch = self.bytes.len() as u64;
        self.bytes.extend(segment.finish(Origin { process: self.process, batch, part: 0 }));
    }

    /// The next records are those of this process, or with 0 those of the run.
    pub fn switch_to(&mut self, pid: u32) {
        self.end_segment();
        self.process = Key(pid.into());
    }

    /// It has the GPUs 0 and 1, and the vendor's timer.
    pub fn begin_process(&mut self, pid: u32, exe: &str) {
        self.switch_to(pid);
        let exe = self.text(exe);
        self.add(Process { pid, exe, started: self.now, ..Process::default() });
        self.add(Timing { timer: TimerKind::Vendor, ..Timing::default() });
        for id in 0..2 {
            let name = self.text(&format!("gpu{id}"));
            self.add(Device { id: DeviceId(id), name, uuid: name, pci: name, ..Device::default() });
        }
    }

    pub fn end_process(&mut self) {
        self.add(ProcessEnd { ended: self.now, orderly: true });
        self.end_segment();
    }

    /// Ends the process in hand, and the run.
    pub fn end(&mut self) {
        self.end_process();
        self.switch_to(0);
        self.add(RunEnd { ended: self.now, ..RunEnd::default() });
        self.end_segment();
    }

    pub fn wait(&mut self, nanos: u64) {
        self.now = self.now + Nanos(nanos);
    }

    /// The time since the run began, as `--from` and `--to` take it.
    pub fn elapsed(&self) -> Option<Nanos> {
        Some(self.now.since(START))
    }

    fn tick(&mut self) -> Time {
        self.wait(1);
        self.now
    }

    pub fn call(&mut self, api: &str) -> Call {
        let Self { thread, stream, device, .. } = *self;
        Call { api: self.text(api), start: self.tick(), thread, stream, device, ..Call::default() }
    }

    /// A call whose work the GPU does at once. The clock moves to the end of that.
    pub fn timed_call(&mut self, api: &str, nanos: u64) -> Call {
        let call = self.queued_call(api, 0, nanos);
        self.wait(nanos);
        call
    }

    /// A call whose work starts after `delay`. The clock stays.
    pub fn queued_call(&mut self, api: &str, delay: u64, nanos: u64) -> Call {
        self.last_id += 1;
        let call = Call { correlation: Correlation(self.last_id), ..self.call(api) };
        self.add(GpuActivity {
            kind: ActivityKind::Call,
            correlation: call.correlation,
            start: GpuTime(call.start.0 + delay),
            duration: Nanos(nanos),
            device: call.device,
            ..GpuActivity::default()
        });
        call
    }

    pub fn launch(&mut self, kernel: &str, nanos: u64) {
        let (name, call) = (self.text(kernel), self.timed_call("launch", nanos));
        self.add(Launch { call, name, ..Launch::default() });
    }

    pub fn launch_after(&mut self, kernel: &str, delay: u64, nanos: u64) {
        let (name, call) = (self.text(kernel), self.queued_call("launch", delay, nanos));
        self.add(Launch { call, name, ..Launch::default() });
    }

    pub fn copy(&mut self, direction: Direction, bytes: u64, nanos: u64) {
        let call = self.timed_call("copy", nanos);
        self.add(Transfer { call, direction, bytes: Bytes(bytes), count: 1, ..Transfer::default() });
    }

    /// The size serves as the address.
    pub fn memory(&mut self, action: MemoryAction, bytes: u64) {
        let (call, address) = (self.call(action.label()), Handle(bytes));
        self.add(Memory {
            call,
            action,
            space: Space::Device,
            address,
            bytes: Bytes(bytes),
            ..Memory::default()
        });
    }

    fn annotate(&mut self, kind: AnnotationKind, id: u64, name: &str) {
        let (name, time) = (self.text(name), self.tick());
        self.add(Annotation { kind, id, name, time, thread: self.thread, ..Annotation::default() });
    }

    /// Gives the id of the range.
    pub fn push(&mut self, name: &str) -> u64 {
        self.last_id += 1;
        self.annotate(AnnotationKind::Push, self.last_id.into(), name);
        self.last_id.into()
    }

    pub fn pop(&mut self, range: u64) {
        self.annotate(AnnotationKind::End, range, "");
    }

    pub fn range(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        let range = self.push(name);
        inside(self);
        self.pop(range);
    }

    pub fn mark(&mut self, name: &str) {
        self.annotate(AnnotationKind::Mark, 0, name);
    }

    pub fn scope(&mut self, kind: ScopeKind, name: &str) -> Time {
        let (name, time) = (self.text(name), self.tick());
        self.add(Scope { time, kind, name });
        time
    }

    pub fn test(&mut self, name: &str, outcome: Outcome, inside: impl FnOnce(&mut Self)) {
        let test = self.scope(ScopeKind::Test, name);
        inside(self);
        self.add(Verdict { test, outcome });
        self.scope(ScopeKind::Outside, "");
    }

    /// Replaces all that has been written, as `--max-size` does with the older part.
    pub fn trim(&mut self) {
        self.end_segment();
        let digests = Digests::of(self.file().path(), u64::MAX).unwrap();
        let source = |id| digests.strings.get(id).to_vec();
        self.bytes = header(Key(1));
        for (process, records) in &digests.records {
            let mut segment = SegmentBuilder::new(&source);
            for record in records {
                segment.push(record);
            }
            self.bytes.extend(segment.finish(Origin { process: *process, ..Origin::default() }));
        }
    }

    pub fn file(&self) -> NamedTempFile {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, &self.bytes).unwrap();
        file
    }

    pub fn report(&self) -> Report {
        self.report_of(Selection::default())
    }

    pub fn report_of(&self, selection: Selection) -> Report {
        let file = self.file();
        Analysis::new(vec![Input::open(file.path()).unwrap()], selection)
            .finish()
            .unwrap()
            .report(Names::Short)
    }
}

pub fn has_note(report: &Report, part: &str) -> bool {
    report.notes.iter().any(|note| note.message.contains(part))
}
