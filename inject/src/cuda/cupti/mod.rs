//! The `vendor` timer for CUDA: CUPTI's activity records.
//!
//! CUPTI's callback hands each call its correlation id on the calling thread. That makes the join
//! exact, which stream order is not when threads share a stream, and costs less than API records.

mod loans;
pub mod search;
mod spans;
mod switch;

use crate::latest::{Latest, leak};
use crate::options::options;
use crate::session::Session;
use crate::shield::shielded;
use crate::timer::{EXIT_WAIT, Submission, Ticket, Timer};
use gputrace_ffi::Failure;
use gputrace_ffi::cupti::{CallbackData, Cupti, ERROR_MULTIPLE_SUBSCRIBERS, activity};
use gputrace_ffi::loader::{self, Library};
use gputrace_trace::record::{Call, Clock, GpuActivity, TimerKind, Topic};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{Correlation, GpuTime, Nanos, Time};
use loans::{Glimpse, Loans};
use search::Candidate;
use spans::span;
use std::cell::Cell;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};
use switch::Switch;

/// No record is longer.
const RECORD: usize = 512;
/// After this many collections in a pause, CUPTI is turned off. Calls under way have ended by then.
const IDLE: u32 = 3;
/// After this many calls that were not to be timed, likewise. Another that is often comes soon.
const LINGER: u32 = 4;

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
    cupti: &'static Cupti,
    session: &'static Session,
    switch: Switch,
    path: PathBuf,
    /// We loaded this copy, and the program did not.
    is_ours: bool,
    loans: Loans,
    started: GpuTime,
    /// For how many collections recording has been paused.
    pauses: AtomicU32,
    /// Only some calls are timed.
    is_light: bool,
    has_timed_a_graph: AtomicBool,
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
        let cupti = leak(Cupti::new(&library));
        let timer = leak(Self {
            switch: Switch::new(cupti, session, cupti.subscribe(note_correlation).map_err(refusal)?),
            path: loader::place_of(cupti.address())
                .map_or_else(|| candidate.path.clone(), |place| place.object),
            is_ours: !candidate.is_loaded,
            started: GpuTime(cupti.now().unwrap_or(u64::MAX)),
            cupti,
            session,
            loans: Loans::default(),
            pauses: AtomicU32::new(0),
            is_light: options().light,
            has_timed_a_graph: AtomicBool::new(false),
            skipped: AtomicU32::new(0),
        });
        ACTIVE.set(Some(timer));
        timer.enable().map(|()| timer).map_err(|failure| {
            timer.switch.give_up();
            timer.cupti.finalize();
            ACTIVE.set(None);
            refusal(failure)
        })
    }

    fn enable(&self) -> Result<(), Failure> {
        // SAFETY: `lend_buffer` gives boxed words, which we only read until `take_buffer` gets them.
        unsafe { self.cupti.use_buffers(lend_buffer, take_buffer) }?;
        self.record_clock()?;
        self.switch.turn_on(false)
    }

    fn wake(&self, holds: bool) {
        self.skipped.store(0, Relaxed);
        self.pauses.store(0, Relaxed);
        if let Err(failure) = self.switch.turn_on(holds) {
            self.session.note(Topic::Warning, &format!("GPU times are missing after a pause: {failure}."));
        }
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
        let is_finished = |span: &GpuActivity| {
            so_far.contains(&span.start) && span.duration.0 <= so_far.end().0 - span.start.0
        };
        // SAFETY: these records are whole.
        let spans =
            offsets.iter().map(|&at| unsafe { activity(&bytes[at..]) }.map(|it| span(self.session, it)));
        let spans: Vec<_> = spans.take_while(|span| span.as_ref().is_none_or(is_finished)).collect();
        self.loans.claim(glimpse, offsets[..spans.len()].last()? + 1).then(|| {
            spans.iter().flatten().for_each(|span| self.session.push_or_lose(span, Loss::Spans(1)));
        })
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
            unread.for_each(|it| timer.session.push_or_lose(&span(timer.session, it), Loss::Spans(1)));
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

    fn begin(&self, work: &Submission, _: &mut Ticket) {
        CORRELATION.set(0);
        if work.is_graph {
            self.has_timed_a_graph.store(true, Relaxed);
        }
        if self.is_light {
            self.wake(true);
        }
    }

    fn skip(&self) {
        if self.switch.is_on() && self.skipped.fetch_add(1, Relaxed) >= LINGER {
            self.switch.rest();
        }
    }

    fn end(&self, _: &mut Ticket, call: &Call) -> Correlation {
        if self.is_light {
            self.switch.release();
        }
        Correlation(if call.ran() { CORRELATION.get() } else { 0 })
    }

    fn resume(&self) {
        self.wake(false);
    }

    fn collect(&self) {
        match self.session.window.was_open() {
            true if !self.is_light => self.resume(),
            false if self.pauses.fetch_add(1, Relaxed) + 1 == IDLE => self.switch.rest(),
            _ => {}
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
        self.switch.give_up();
        let _ = self.cupti.flush(true);
        if self.contains(function) {
            return;
        }
        // A graph that CUPTI has worked on can fault once CUPTI is gone.
        if self.has_timed_a_graph.load(Relaxed) {
            let text = "The program's own profiler may see no kernels: it uses another libcupti, and ours cannot be \
                        detached after a graph has run. Give --cupti the program's copy, or use --timer events.";
            self.session.note(Topic::Warning, text);
        } else {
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
