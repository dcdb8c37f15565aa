//! The `vendor` timer for CUDA: CUPTI's activity records.
//!
//! CUPTI's callback hands each call its correlation id on the calling thread. That makes the join
//! exact, which stream order is not when threads share a stream, and costs less than API records.

use super::cupti_search::Candidate;
use super::loans::{self, Glimpse, Loans};
use crate::calls::dim;
use crate::latest::{Latest, leak};
use crate::options::Options;
use crate::session::Session;
use crate::shield::shielded;
use crate::timer::{EXIT_WAIT, Submission, Ticket, Timer};
use gputrace_ffi::Failure;
use gputrace_ffi::cupti::{
    Activity, CallbackData, Cupti, ERROR_MULTIPLE_SUBSCRIBERS, Subscriber, activity, kind, migration,
};
use gputrace_ffi::loader::{self, Library};
use gputrace_trace::record::{Call, Clock, Direction, Space, Span, SpanKind, TimerKind, Topic};
use gputrace_trace::ring::Loss;
use gputrace_trace::settings::GraphDetail;
use gputrace_trace::units::{Bytes, Correlation, DeviceId, GpuTime, Nanos, Time};
use parking_lot::Mutex;
use std::cell::Cell;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

/// No record is longer.
const RECORD: usize = 512;
/// After this many collections in a pause, CUPTI is turned off. Calls under way have ended by then.
const IDLE: u32 = 3;
/// After this many calls that were not to be timed, likewise. Another that is often comes soon.
const LINGER: u32 = 4;
const KINDS: [u32; 4] = [kind::KERNEL, kind::MEMCPY, kind::MEMSET, kind::PEER_MEMCPY];
const WORK: [&str; 4] = ["cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset"];

/// CUPTI's buffer callbacks carry no pointer of ours.
static ACTIVE: Latest<CuptiTimer> = Latest::none();

thread_local! {
    static CORRELATION: Cell<u32> = const { Cell::new(0) };
}

/// Why a copy of libcupti is of no use.
pub struct Refusal {
    pub why: String,
    /// The file was found and loaded.
    pub was_loaded: bool,
    /// No other copy will do better.
    pub is_final: bool,
}

pub struct CuptiTimer {
    cupti: Cupti,
    session: &'static Session,
    subscriber: Subscriber,
    /// Those that give the GPU work.
    functions: Vec<u32>,
    path: PathBuf,
    /// We loaded this copy, and the program did not.
    is_ours: bool,
    loans: Loans,
    started: GpuTime,
    /// For how many collections recording has been paused.
    pauses: AtomicU32,
    /// Held while CUPTI is turned on or off. It is false once CUPTI has been given up.
    switching: Mutex<bool>,
    is_on: AtomicBool,
    /// With `--light`, how many timed calls are under way.
    bursts: Option<Mutex<u32>>,
    /// How many calls in a row were not timed.
    skipped: AtomicU32,
}

/// Whether `address` lies in a libcupti that we brought into the process.
pub fn is_in_our_cupti(address: usize) -> bool {
    ACTIVE.get().is_some_and(|timer| timer.is_ours && timer.contains(address))
}

impl CuptiTimer {
    pub fn start(session: &'static Session, candidate: &Candidate) -> Result<&'static Self, Refusal> {
        let library = Library::load(&candidate.path).map_err(|why| Refusal {
            why,
            was_loaded: false,
            is_final: false,
        })?;
        let refusal = |failure| {
            let is_final = matches!(failure, Failure::Code(_, ERROR_MULTIPLE_SUBSCRIBERS));
            let why = if is_final { "another profiler is using CUPTI".into() } else { format!("{failure}") };
            Refusal { why, was_loaded: true, is_final }
        };
        let cupti = Cupti::new(&library);
        let timer = leak(Self {
            subscriber: cupti.subscribe(note_correlation).map_err(refusal)?,
            path: loader::place_of(cupti.address())
                .map_or_else(|| candidate.path.clone(), |place| place.object),
            is_ours: !candidate.is_loaded,
            started: GpuTime(cupti.now().unwrap_or(u64::MAX)),
            functions: cupti.functions(|name| WORK.iter().any(|work| name.starts_with(work.as_bytes()))),
            cupti,
            session,
            loans: Loans::default(),
            pauses: AtomicU32::new(0),
            switching: Mutex::new(true),
            is_on: AtomicBool::new(false),
            bursts: Options::get().is_light.then(Mutex::default),
            skipped: AtomicU32::new(0),
        });
        ACTIVE.set(Some(timer));
        timer.enable().map(|()| timer).map_err(|failure| {
            timer.disable();
            timer.cupti.finalize();
            ACTIVE.set(None);
            refusal(failure)
        })
    }

    fn enable(&self) -> Result<(), Failure> {
        // SAFETY: `lend_buffer` gives boxed words, which we only read until `take_buffer` gets them.
        unsafe { self.cupti.use_buffers(lend_buffer, take_buffer) }?;
        self.record_clock()?;
        self.switch(true)
    }

    fn switch(&self, is_on: bool) -> Result<(), Failure> {
        let is_ours = self.switching.lock();
        if !*is_ours || self.is_on.swap(is_on, Relaxed) == is_on {
            return Ok(());
        }
        self.cupti.watch(self.subscriber, &self.functions, is_on)?;
        if is_on {
            return self.enable_kinds();
        }
        let graphs = (Options::get().graphs == GraphDetail::Whole).then_some(kind::GRAPH);
        KINDS.into_iter().chain(graphs).for_each(|kind| self.cupti.disable(kind));
        Ok(())
    }

    fn rest(&self) {
        let _ = self.switch(false);
    }

    fn enable_kinds(&self) -> Result<(), Failure> {
        KINDS.into_iter().try_for_each(|kind| self.cupti.enable(kind))?;
        if Options::get().graphs == GraphDetail::Whole && self.cupti.enable(kind::GRAPH).is_err() {
            self.session
                .note(Topic::Info, "This CUPTI cannot time a graph as a whole, so each node is timed.");
        }
        Ok(())
    }

    fn disable(&self) {
        *self.switching.lock() = false;
        KINDS.into_iter().chain([kind::GRAPH, kind::MIGRATION]).for_each(|kind| self.cupti.disable(kind));
        self.cupti.unsubscribe(self.subscriber);
    }

    fn contains(&self, address: usize) -> bool {
        loader::share_an_object(address, self.cupti.address())
    }

    /// Records one moment on both clocks: the tightest of a few tries, in case we are preempted.
    fn record_clock(&self) -> Result<GpuTime, Failure> {
        let mut best = (Nanos(u64::MAX), Clock::default());
        for _ in 0..3 {
            let (before, gpu) = (Time::now(), GpuTime(self.cupti.now()?));
            let width = Time::now().since(before);
            if width < best.0 {
                best = (width, Clock { host: before + Nanos(width.0 / 2), gpu });
            }
        }
        self.session.push(&best.1);
        Ok(best.1.gpu)
    }

    /// Writes the spans of the finished records in a buffer that CUPTI still holds.
    fn read_early(&self, glimpse: &Glimpse) -> Option<()> {
        let bytes = glimpse.bytes();
        // SAFETY: it is a copy of a buffer that was lent as zeros.
        let mut offsets: Vec<_> =
            unsafe { self.cupti.offsets(bytes) }.filter(|&at| at >= glimpse.read).collect();
        // A record is whole once another follows it, or once it has stayed the same for a period.
        let last = &bytes[*offsets.last()?..];
        if !self.loans.ended_before_in(glimpse, &last[..last.len().min(RECORD)]) {
            offsets.pop();
        }
        let so_far = self.started..=self.record_clock().ok()?;
        let is_finished =
            |span: &Span| so_far.contains(&span.start) && span.duration.0 <= so_far.end().0 - span.start.0;
        // SAFETY: these records are whole.
        let spans = offsets.iter().map(|&at| unsafe { activity(&bytes[at..]) }.map(|it| self.span(it)));
        let spans: Vec<_> = spans.take_while(|span| span.as_ref().is_none_or(is_finished)).collect();
        self.loans.claim(glimpse, offsets[..spans.len()].last()? + 1).then(|| {
            spans.iter().flatten().for_each(|span| self.session.push_or_lose(span, Loss::Spans(1)));
        })
    }

    fn span(&self, activity: Activity<'_>) -> Span {
        let timed = |kind, correlation, start: u64, end: u64, device, queue| Span {
            kind,
            correlation: Correlation(correlation),
            // Work that did not finish, or that a fault cut short, has zeros.
            start: GpuTime(if end >= start { start } else { 0 }),
            duration: Nanos(if start == 0 { 0 } else { end.saturating_sub(start) }),
            device: DeviceId(device),
            queue,
            ..Span::default()
        };
        match activity {
            Activity::Kernel(it, name) => Span {
                name: self.session.text(name),
                grid: dim(it.grid),
                block: dim(it.block),
                shared: it.dynamic_shared,
                ..timed(SpanKind::Kernel, it.correlation, it.start, it.end, it.device, it.stream)
            },
            Activity::Copy(it) => Span {
                direction: direction(it.kinds[0]),
                from: space(it.kinds[1].into()),
                to: space(it.kinds[2].into()),
                bytes: Bytes(it.bytes),
                ..timed(SpanKind::Transfer, it.correlation, it.start, it.end, it.device, it.stream)
            },
            Activity::Memset(it) => Span {
                direction: Direction::Memset,
                to: space(it.memset_space),
                bytes: Bytes(it.bytes),
                ..timed(SpanKind::Transfer, it.correlation, it.start, it.end, it.device, it.stream)
            },
            Activity::Migration(it) => {
                let (direction, device) = match it.counter {
                    migration::TO_DEVICE => (Direction::HostToDevice, it.to),
                    migration::TO_HOST => (Direction::DeviceToHost, it.from),
                    _ => (Direction::PeerToPeer, it.to),
                };
                let span = timed(SpanKind::Migration, 0, it.start, it.end, device, 0);
                Span { direction, bytes: Bytes(it.bytes), ..span }
            }
            Activity::Graph(it) => {
                timed(SpanKind::Graph, it.correlation, it.start, it.end, it.device, it.stream)
            }
        }
    }
}

/// From `CUpti_ActivityMemcpyKind`. An array is device memory.
fn direction(kind: u8) -> Direction {
    match kind {
        1 | 3 => Direction::HostToDevice,
        2 | 4 => Direction::DeviceToHost,
        5..=8 => Direction::DeviceToDevice,
        9 => Direction::HostToHost,
        10 => Direction::PeerToPeer,
        _ => Direction::Unknown,
    }
}

/// From `CUpti_ActivityMemoryKind`.
fn space(kind: u16) -> Space {
    match kind {
        1 => Space::Pageable,
        2 => Space::Pinned,
        3 | 6 => Space::Device,
        4 => Space::Array,
        5 | 7 => Space::Managed,
        _ => Space::Unknown,
    }
}

extern "C" fn note_correlation(_: usize, _: u32, _: u32, data: Option<&CallbackData>) {
    if let Some(data) = data {
        CORRELATION.set(data.correlation);
    }
}

extern "C" fn lend_buffer(buffer: &mut *mut u8, size: &mut usize, max_records: &mut usize) {
    let lent = shielded(|| ACTIVE.get()?.loans.lend()).flatten();
    (*buffer, *size) = lent.map_or((std::ptr::null_mut(), 0), |lent| (lent, loans::BYTES));
    *max_records = 0;
}

unsafe extern "C" fn take_buffer(_: usize, _: u32, buffer: *mut u8, _: usize, used: usize) {
    shielded(|| {
        let timer = ACTIVE.get().filter(|timer| timer.session.is_running())?;
        timer.loans.take_back(buffer, |bytes, read| {
            let _ = timer.record_clock();
            let bytes = &bytes[..used.min(bytes.len())];
            // SAFETY: CUPTI has filled this much of the buffer with whole records.
            let unread = unsafe {
                timer.cupti.offsets(bytes).filter(|&at| at >= read).filter_map(|at| activity(&bytes[at..]))
            };
            unread.for_each(|it| timer.session.push_or_lose(&timer.span(it), Loss::Spans(1)));
            timer.session.lose(Loss::Spans(timer.cupti.take_dropped()));
        })
    });
}

impl Timer for CuptiTimer {
    fn kind(&self) -> TimerKind {
        TimerKind::Vendor
    }

    fn source(&self) -> &[u8] {
        self.path.as_os_str().as_bytes()
    }

    fn begin(&self, _: &Submission, _: &mut Ticket) {
        CORRELATION.set(0);
        if let Some(bursts) = &self.bursts {
            *bursts.lock() += 1;
            self.resume();
        }
    }

    #[inline]
    fn skip(&self) {
        if self.is_on.load(Relaxed) && self.skipped.fetch_add(1, Relaxed) >= LINGER {
            // The lock keeps other threads from beginning meanwhile.
            self.bursts
                .iter()
                .filter_map(|bursts| bursts.try_lock())
                .filter(|calls| **calls == 0)
                .for_each(|_| self.rest());
        }
    }

    fn end(&self, _: &mut Ticket, call: &Call) -> Correlation {
        self.bursts.iter().for_each(|bursts| *bursts.lock() -= 1);
        Correlation(if call.ran() { CORRELATION.get() } else { 0 })
    }

    fn resume(&self) {
        self.skipped.store(0, Relaxed);
        self.pauses.store(0, Relaxed);
        if let Err(failure) = self.switch(true) {
            self.session.note(Topic::Warning, &format!("GPU times are missing after a pause: {failure}."));
        }
    }

    fn collect(&self) {
        if self.session.window.was_open() {
            self.bursts.is_none().then(|| self.resume());
        } else if self.pauses.fetch_add(1, Relaxed) + 1 == IDLE {
            self.rest();
        }
        let _ = self.cupti.flush(false);
        let (mut number, held) = (0, self.loans.count());
        for _ in 0..held {
            let Some(glimpse) = self.loans.glimpse_after(number) else { break };
            self.read_early(&glimpse);
            number = glimpse.number;
        }
    }

    fn hand_over(&self, function: usize) {
        self.finish();
        self.disable();
        let _ = self.cupti.flush(true);
        // Finalizing has crashed programs with graphs, so it is kept for when it is needed.
        if !self.contains(function) {
            self.cupti.finalize();
        }
    }

    fn watch_migrations(&self) -> bool {
        self.cupti.enable_migrations().inspect_err(|why| log::info!("not counting migrations: {why}")).is_ok()
    }

    fn finish(&self) {
        let deadline = Instant::now() + EXIT_WAIT;
        while self.cupti.flush(false).is_ok() && self.loans.count() > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        log::debug!("CUPTI holds {} unfinished buffers", self.loans.count());
        let _ = self.cupti.flush(true);
    }
}
