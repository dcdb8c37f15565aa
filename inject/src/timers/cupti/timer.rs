//! Takes activity records from one copy of libcupti.

use super::buffers::{self, BufferPool, BufferSnapshot};
use super::callback::{self, CALL};
use super::convert::convert;
use super::leak::LeakWatch;
use super::search::Candidate;
use super::switch::Switch;
use super::v2;
use crate::context::Window;
use crate::runtime::{AtomicRef, Writer, guarded, leak, options};
use crate::timers::submission::Submission;
use crate::timers::timer::{EXIT_WAIT, Timer, TimerState};
use gputrace_collect::options::{GraphDetail, TimerChoice};
use gputrace_ffi::Failure;
use gputrace_ffi::cuda::Driver;
use gputrace_ffi::cupti::{Cupti, ERROR_MULTIPLE_SUBSCRIBERS, parse_record};
use gputrace_ffi::loader::{self, Library};
use gputrace_ffi::types::GraphExec;
use gputrace_trace::record::{Call, Clock, GpuActivity, TimerKind, Topic};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{Correlation, GpuTime, Nanos, Time};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

/// No record is longer.
const RECORD: usize = 512;
/// After this many collections in a pause, CUPTI is turned off. Calls under way have ended by then.
const MAX_PAUSED: u32 = 3;
/// After this many calls that were not to be timed, or one replay, likewise. Up to then, a timed call often follows.
const MAX_SKIPPED: u32 = 4;

/// CUPTI's buffer callbacks carry no pointer of ours.
static ACTIVE: AtomicRef<CuptiTimer> = AtomicRef::none();

/// The copy that has been handed over, and is still attached to the driver.
static SHARED: AtomicRef<PathBuf> = AtomicRef::none();

/// Why a copy of libcupti is of no use.
pub struct StartError {
    pub why: String,
    /// The file was found and loaded.
    pub was_loaded: bool,
    /// No other copy will do better.
    pub is_final: bool,
}

pub struct CuptiTimer {
    cupti: &'static Cupti,
    driver: &'static Driver,
    writer: &'static Writer,
    window: &'static Window,
    switch: Switch,
    path: PathBuf,
    /// We loaded this copy, and the program did not.
    is_ours: bool,
    buffers: BufferPool,
    started: GpuTime,
    /// For how many collections recording has been paused.
    pauses: AtomicU32,
    /// Only some calls are timed.
    is_light: bool,
    has_timed_a_graph: AtomicBool,
    /// How many calls in a row were not timed.
    skipped: AtomicU32,
    leak: LeakWatch,
}

/// Whether `address` lies in a libcupti that we brought into the process.
pub fn is_in_our_cupti(address: usize) -> bool {
    ACTIVE.get().is_some_and(|timer| timer.is_ours && timer.contains(address))
}

/// The file of the libcupti that the program's own profilers must use, whichever they brought.
#[inline]
pub fn shared_copy() -> Option<&'static Path> {
    SHARED.get().map(PathBuf::as_path)
}

impl CuptiTimer {
    pub fn start(
        candidate: &Candidate,
        driver: &'static Driver,
        writer: &'static Writer,
        window: &'static Window,
    ) -> Result<&'static Self, StartError> {
        let library = Library::load(&candidate.path).map_err(|why| StartError {
            why,
            was_loaded: false,
            is_final: false,
        })?;
        let start_error = |failure| {
            let is_final = matches!(failure, Failure::Code(_, ERROR_MULTIPLE_SUBSCRIBERS));
            let why = if is_final { "another profiler is using CUPTI".into() } else { format!("{failure}") };
            StartError { why, was_loaded: true, is_final }
        };
        let cupti = leak(Cupti::new(&library));
        if options().timer == TimerChoice::Auto && v2::has_client(driver, cupti) {
            return Err(StartError { why: v2::WHY_NOT_ATTACHED.into(), was_loaded: true, is_final: true });
        }
        let timer = leak(Self {
            switch: Switch::new(cupti, writer, cupti.subscribe(callback::on_callback).map_err(start_error)?),
            path: loader::address_info(cupti.address())
                .map_or_else(|| candidate.path.clone(), |info| info.object),
            is_ours: !candidate.is_loaded,
            started: GpuTime(cupti.now().unwrap_or(u64::MAX)),
            cupti,
            driver,
            writer,
            window,
            buffers: BufferPool::default(),
            pauses: AtomicU32::new(0),
            is_light: options().light,
            has_timed_a_graph: AtomicBool::new(false),
            skipped: AtomicU32::new(0),
            leak: LeakWatch::default(),
        });
        ACTIVE.set(Some(timer));
        if let Err(failure) = timer.enable() {
            timer.switch.shut();
            // A copy that has failed may run no callback, and then has nothing in the driver's way either.
            if !timer.switch.finalize(driver) {
                timer.switch.unsubscribe();
                timer.cupti.finalize();
            }
            ACTIVE.set(None);
            return Err(start_error(failure));
        }
        Ok(timer)
    }

    fn enable(&self) -> Result<(), Failure> {
        // SAFETY: `lend_buffer` gives boxed words, which we only read until `take_buffer` gets them.
        unsafe { self.cupti.use_buffers(lend_buffer, take_buffer) }?;
        self.record_clock()?;
        self.switch.turn_on(false)
    }

    fn turn_on(&self, holds: bool) {
        self.skipped.store(0, Relaxed);
        self.pauses.store(0, Relaxed);
        if let Err(failure) = self.switch.turn_on(holds) {
            self.writer.note(Topic::Warning, &format!("GPU times are missing after a pause: {failure}."));
        }
    }

    fn contains(&self, address: usize) -> bool {
        loader::share_an_object(address, self.cupti.address())
    }

    /// Whether the copy that holds `function` is of a later CUDA, so that its client needs more than ours has.
    fn is_older_than_copy_of(&self, function: usize) -> bool {
        let major = |cupti: &Cupti| cupti.version().map(|version| version / 10_000);
        let other = loader::address_info(function).and_then(|info| Library::loaded(&info.object));
        other.is_some_and(|other| major(&Cupti::new(&other)) > major(self.cupti))
    }

    /// Delivers the finished buffers, and reads the finished records of the others.
    fn read_finished(&self) {
        let _ = self.cupti.flush(false);
        let mut number = 0;
        for _ in 0..self.buffers.count() {
            let Some(snapshot) = self.buffers.snapshot_after(number) else { break };
            self.read_early(&snapshot);
            number = snapshot.number;
        }
    }

    /// Records one moment on both clocks: the tightest of a few tries, in case we are preempted.
    fn record_clock(&self) -> Result<GpuTime, Failure> {
        let mut best = Clock::default();
        let mut best_width = Nanos(u64::MAX);
        for _ in 0..3 {
            let before = Time::now();
            let gpu = GpuTime(self.cupti.now()?);
            let width = Time::now().since(before);
            if width < best_width {
                best = Clock { host: before + Nanos(width.0 / 2), gpu };
                best_width = width;
            }
        }
        self.writer.push(&best);
        Ok(best.gpu)
    }

    /// Writes the activities of the finished records in a buffer that CUPTI still holds.
    fn read_early(&self, snapshot: &BufferSnapshot) -> Option<()> {
        let bytes = snapshot.bytes();
        // SAFETY: it is a copy of a buffer that was lent as zeros.
        let mut offsets: Vec<_> =
            unsafe { self.cupti.offsets(bytes) }.filter(|&at| at >= snapshot.read).collect();
        // A record is whole once another follows it, or once it has stayed the same for a period.
        let last = &bytes[*offsets.last()?..];
        if !self.buffers.is_last_unchanged(snapshot, &last[..last.len().min(RECORD)]) {
            offsets.pop();
        }
        let so_far = self.started..=self.record_clock().ok()?;
        let is_finished = |activity: &GpuActivity| {
            so_far.contains(&activity.start) && activity.duration.0 <= so_far.end().0 - activity.start.0
        };
        // SAFETY: these records are whole.
        let activities = offsets
            .iter()
            .map(|&at| unsafe { parse_record(&bytes[at..]) }.map(|record| convert(self.writer, record)));
        let activities: Vec<_> =
            activities.take_while(|activity| activity.as_ref().is_none_or(is_finished)).collect();
        if self.buffers.claim(snapshot, offsets[..activities.len()].last()? + 1) {
            for activity in activities.iter().flatten() {
                self.writer.push_or_lose(activity, Loss::Activities(1));
            }
        }
        Some(())
    }
}

extern "C" fn lend_buffer(buffer: &mut *mut u8, size: &mut usize, max_records: &mut usize) {
    let lent = guarded(|| ACTIVE.get()?.buffers.lend()).flatten();
    *buffer = lent.unwrap_or(std::ptr::null_mut());
    *size = if lent.is_some() { buffers::BYTES } else { 0 };
    *max_records = 0;
}

unsafe extern "C" fn take_buffer(_: usize, _: u32, buffer: *mut u8, _: usize, used: usize) {
    guarded(|| {
        let timer = ACTIVE.get().filter(|timer| timer.writer.is_running())?;
        timer.buffers.take_back(buffer, |bytes, read| {
            let _ = timer.record_clock();
            let bytes = &bytes[..used.min(bytes.len())];
            // SAFETY: CUPTI has filled this much of the buffer with whole records.
            let unread = unsafe {
                timer
                    .cupti
                    .offsets(bytes)
                    .filter(|&at| at >= read)
                    .filter_map(|at| parse_record(&bytes[at..]))
            };
            for record in unread {
                timer.writer.push_or_lose(&convert(timer.writer, record), Loss::Activities(1));
            }
            if timer.cupti.take_dropped() > 0 {
                let text =
                    "CUPTI had no room for some records, so GPU times and nodes of graphs may be missing.";
                timer.writer.note(Topic::UnseenWork, text);
            }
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

    fn begin(&self, work: &Submission, _: &mut TimerState) {
        let holds_switch = self.is_light || work.has_bodies;
        CALL.with(|call| {
            call.correlation.set(0);
            call.holds_switch.set(holds_switch);
        });
        if work.is_graph {
            self.has_timed_a_graph.store(true, Relaxed);
        } else {
            self.leak.count_plain_launch(self.writer);
        }
        if holds_switch {
            self.turn_on(true);
        }
    }

    fn skip(&self, work: &Submission) {
        let calls = if work.is_graph { MAX_SKIPPED } else { 1 };
        if self.switch.is_on() && self.skipped.fetch_add(calls, Relaxed) >= MAX_SKIPPED {
            self.switch.turn_off_if_unused();
        }
    }

    fn end(&self, _: &mut TimerState, call: &Call) -> Correlation {
        let (correlation, holds_switch) =
            CALL.with(|call| (call.correlation.get(), call.holds_switch.take()));
        if holds_switch {
            self.switch.release();
        }
        Correlation(if call.ran() { correlation } else { 0 })
    }

    fn resume(&self) {
        self.turn_on(false);
    }

    fn collect(&self) {
        if self.window.was_open() {
            if !self.is_light {
                self.resume();
            }
        } else if self.pauses.fetch_add(1, Relaxed) + 1 >= MAX_PAUSED {
            self.switch.turn_off_if_unused();
        }
        self.read_finished();
    }

    fn flush(&self) -> bool {
        self.read_finished();
        if self.buffers.count() > 0 {
            // A buffer's last record is trusted once it has been seen twice.
            std::thread::sleep(Duration::from_millis(1));
            self.read_finished();
        }
        self.buffers.count() == 0
    }

    fn has_failed(&self) -> bool {
        callback::has_failed()
    }

    fn begin_instantiation(&self) {
        CALL.with(|call| call.holds_switch.set(true));
        self.turn_on(true);
    }

    fn end_instantiation(&self) {
        if CALL.with(|call| call.holds_switch.take()) {
            self.switch.release();
        }
    }

    fn graph_instantiated(&self, graph: GraphExec) -> Option<u32> {
        self.has_timed_a_graph.store(true, Relaxed);
        self.leak.graph_instantiated(self.cupti);
        if options().graphs == GraphDetail::Nodes { self.cupti.graph_id(graph) } else { None }
    }

    /// The driver serves one libcupti. Detaching ours does not always make way for another: CUPTI 12
    /// cannot follow CUPTI 13, and a graph that CUPTI has worked on can fault once CUPTI is gone. So the
    /// profiler is given ours, unless it needs a later one or the V2 interface, and ours can go safely.
    fn hand_over(&self, function: usize) {
        if self.has_failed() {
            return;
        }
        self.finish();
        self.switch.shut();
        let _ = self.cupti.flush(true);
        let is_in_the_way =
            self.is_older_than_copy_of(function) || v2::is_started_by(self.driver, self.cupti, function);
        let must_go = is_in_the_way && !self.has_timed_a_graph.load(Relaxed);
        if !(must_go && self.switch.finalize(self.driver)) {
            self.switch.unsubscribe();
            SHARED.set(Some(leak(self.path.clone())));
        }
    }

    fn watch_migrations(&self) -> bool {
        self.cupti.enable_migrations().inspect_err(|why| log::info!("not counting migrations: {why}")).is_ok()
    }

    fn finish(&self) {
        if self.has_failed() {
            return;
        }
        let deadline = Instant::now() + EXIT_WAIT;
        while self.cupti.flush(false).is_ok() && self.buffers.count() > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        log::debug!("CUPTI holds {} unfinished buffers", self.buffers.count());
        let _ = self.cupti.flush(true);
    }
}
