//! Samples what the host does while the process makes no GPU call, which is what fills the GPU's long gaps.
//!
//! The thread that is sampled is neither stopped nor signalled. Its frames are read while it runs, and its
//! processor time tells whether it sleeps. A loop that keeps launching is never sampled.

use super::tables::{Description, Recording};
use super::whereabouts::Whereabouts;
use super::{MAX_CACHED, Sources, mix_frame, runtimes};
use foldhash::HashMap;
use gputrace_ffi::cpython::{Corrupt, Frame, Python, RawFrame, Walk};
use gputrace_ffi::memory::CopiedMemory;
use gputrace_ffi::posix::clock::processor_time;
use gputrace_trace::record::{FrameKind, HostActivity, HostSample, Stack};
use gputrace_trace::ring::{Loss, Recorder};
use gputrace_trace::units::{FrameId, Nanos, StackId, ThreadId, Time};
use gputrace_trace::{activity, clock};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// A process is sampled once it has made no call for this long.
const AWAY: Nanos = Nanos(200_000);
/// The least and the most time between two looks.
const SHORTEST_REST: Nanos = Nanos(1_000_000);
const LONGEST_REST: Nanos = Nanos(20_000_000);
/// Samples are apart by this part of the time since the last call, so a day's wait takes 300.
const RESOLUTION: u64 = 16;
/// After a look, the sampler rests at least this many times as long as that took.
const RESTS: u64 = 10;
/// A walk fails if a frame returns meanwhile. It is tried this often at a time, and for this long.
const TRIES: usize = 3;
const PATIENCE: Nanos = Nanos(10_000_000);

/// A frame, and what it tells of the thread.
struct KnownFrame {
    frame: Frame,
    activity: Option<HostActivity>,
}

/// A thread's processor time at some moment.
#[derive(Clone, Copy)]
struct Reading {
    thread: ThreadId,
    time: Time,
    ran: Nanos,
}

impl Reading {
    fn of(thread: ThreadId) -> Option<Self> {
        Some(Self { thread, ran: Nanos(processor_time(thread.0)?), time: clock::now() })
    }

    /// Whether the thread must have run for half of the time from `returned` on, since an `earlier` reading.
    fn has_mostly_run(self, earlier: Self, returned: Time) -> bool {
        let away = self.time.since(returned.max(earlier.time));
        let slept = self.time.since(earlier.time).saturating_sub(self.ran.saturating_sub(earlier.ran));
        self.thread == earlier.thread && slept.0 <= away.0 / 2
    }
}

pub struct HostSampler {
    sources: &'static Sources,
    /// It takes room in the ring only with its first record.
    recorder: Recorder<'static>,
    frames: HashMap<RawFrame, Option<Rc<KnownFrame>>>,
    last_reading: Option<Reading>,
    last_sample: Time,
}

impl HostSampler {
    /// Never returns. It samples only while `is_recording`.
    pub fn run(sources: &'static Sources, is_recording: impl Fn() -> bool) {
        let mut sampler = Self {
            sources,
            recorder: sources.writer.recorder(),
            frames: HashMap::default(),
            last_reading: None,
            last_sample: Time(0),
        };
        loop {
            let began = clock::now();
            let wanted = if is_recording() { sampler.look(began) } else { None };
            if wanted.is_none() {
                (sampler.last_reading, sampler.last_sample) = (None, began);
            }
            let least = Nanos(clock::now().since(began).0.saturating_mul(RESTS)).max(SHORTEST_REST);
            let rest = wanted.unwrap_or(LONGEST_REST).max(least).min(LONGEST_REST);
            std::thread::sleep(Duration::from_nanos(rest.0));
        }
    }

    /// Takes a sample if one is due, and gives the time between two samples.
    fn look(&mut self, now: Time) -> Option<Nanos> {
        let (thread, (returned, is_in_call)) = self.choose_thread()?;
        let reading = Reading::of(thread.thread)?;
        let earlier = self.last_reading.replace(reading);
        let away = now.since(returned);
        let period = Nanos(away.0 / RESOLUTION);
        if !is_in_call && away >= AWAY && now.since(self.last_sample) >= period {
            let has_run = earlier.is_some_and(|earlier| reading.has_mostly_run(earlier, returned));
            // The first sample of a gap stands for the time since the last look, so that short gaps get their share.
            let from =
                if self.last_sample > returned { Some(self.last_sample) } else { earlier.map(|it| it.time) };
            self.sample(&thread, reading, from.unwrap_or(returned), has_run);
        }
        Some(if is_in_call { period.min(SHORTEST_REST) } else { period })
    }

    /// The thread to sample, and the latest that any thread did. PyTorch's backward pass and XLA's copies run on
    /// threads with no Python frames, while the thread that has some decides what comes next.
    fn choose_thread(&self) -> Option<(Arc<Whereabouts>, (Time, bool))> {
        let mut threads = self.sources.threads.as_ref()?.lock()?;
        threads.retain(|thread| Arc::strong_count(thread) > 1);
        let latest = threads.iter().map(|thread| thread.latest()).max().filter(|(time, _)| time.0 != 0)?;
        let chosen =
            threads.iter().max_by_key(|thread| (thread.python_state().is_some(), thread.latest()))?;
        Some((chosen.clone(), latest))
    }

    fn sample(&mut self, thread: &Whereabouts, reading: Reading, from: Time, has_run: bool) {
        let (stack, told) = match (runtimes::python(), thread.python_state()) {
            (Some(python), Some(state)) => match (0..TRIES).find_map(|_| self.python_stack(python, state)) {
                Some(found) => found,
                // The next sample stands for this one's time too, unless the frames can never be read.
                None if reading.time.since(from) < PATIENCE => return,
                None => (StackId(0), None),
            },
            _ => (StackId(0), None),
        };
        let is_running = has_run || Reading::of(thread.thread).is_some_and(|later| later.ran > reading.ran);
        self.last_sample = reading.time;
        let sample = HostSample {
            time: reading.time,
            thread: thread.thread,
            duration: reading.time.since(from),
            activity: told.unwrap_or(if is_running { HostActivity::Running } else { HostActivity::Asleep }),
            stack,
        };
        // A lost sample is no lost call. The rest of its gap's samples stand for it.
        self.recorder.push(&sample, Loss::Nothing);
    }

    /// The stack ends where a compiler or an import begins. Their frames are many, and none is the user's to change.
    fn python_stack(&mut self, python: &Python, state: usize) -> Option<(StackId, Option<HostActivity>)> {
        let is_collecting = python.is_collecting(state, &mut CopiedMemory);
        let mut told = None;
        let mut frames = Vec::new();
        let steady = steady_frames(python, state)?;
        let hash = steady.iter().rev().fold(0, |hash, &frame| mix_frame(hash, frame));
        if self.sources.tables.lock().is_some_and(|tables| tables.xla_callers.contains(&hash)) {
            told = Some(HostActivity::Dispatch);
        }
        for raw in steady {
            let Some(known) = self.describe(python, raw).ok()? else { continue };
            told = known.activity.or(told);
            if told == Some(HostActivity::Compilation) || known.frame.file.starts_with(b"<frozen importlib") {
                break;
            }
            frames.push(known);
        }
        if is_collecting && told != Some(HostActivity::Compilation) {
            told = Some(HostActivity::GarbageCollection);
        }
        Some((self.record_stack(&frames).unwrap_or_default(), told))
    }

    fn describe(&mut self, python: &Python, raw: RawFrame) -> Result<Option<Rc<KnownFrame>>, Corrupt> {
        if let Some(known) = self.frames.get(&raw) {
            return Ok(known.clone());
        }
        let known = python.describe(&mut CopiedMemory, raw)?.map(|frame| {
            let [file, function] = [&frame.file, &frame.function].map(|text| String::from_utf8_lossy(text));
            Rc::new(KnownFrame { activity: activity::of_frame(&file, &function), frame })
        });
        if self.frames.len() >= MAX_CACHED / 8 {
            self.frames.clear();
        }
        self.frames.insert(raw, known.clone());
        Ok(known)
    }

    fn record_stack(&mut self, frames: &[Rc<KnownFrame>]) -> Option<StackId> {
        let mut tables = self.sources.tables.lock().filter(|tables| tables.has_room_to_spare())?;
        let mut recording =
            Recording { tables: &mut tables, recorder: &mut self.recorder, writer: self.sources.writer };
        let mut outer = FrameId(0);
        for known in frames {
            let (function, file, line) = (&known.frame.function[..], &known.frame.file[..], known.frame.line);
            outer = recording
                .frame(outer, &Description { kind: FrameKind::Python, function, file, line, address: 0 })?;
        }
        recording.stack(Stack { outer, is_full: self.sources.is_full, ..Stack::default() }, [b"", b""])
    }
}

/// The frames on which two walks in a row agree, the outermost first. A walk that a return has torn will not repeat.
fn steady_frames(python: &Python, state: usize) -> Option<Vec<RawFrame>> {
    let walk = || {
        let mut frames = Vec::new();
        let ending = python.walk_thread(state, &mut CopiedMemory, |frame| frames.push(frame))?;
        frames.reverse();
        if ending == Walk::Whole { Some(frames) } else { None }
    };
    let (mut first, second) = (walk()?, walk()?);
    let same = first.iter().zip(&second).take_while(|(one, other)| one == other).count();
    // The next frame has moved on within its function.
    let has_moved = first.get(same).zip(second.get(same)).is_some_and(|(one, other)| one.code == other.code);
    first.truncate(same + usize::from(has_moved));
    if first.is_empty() && !second.is_empty() { None } else { Some(first) }
}
