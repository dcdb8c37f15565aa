//! Chooses the process's timer.

use super::cupti;
use super::event_api::EventApi;
use super::event_timer::EventTimer;
use super::hip_names;
use super::hip_tracer::TracerTimer;
use super::prior_work::{PriorWork, Readiness};
use super::timer::Timer;
use crate::context::Window;
use crate::runtime::{AtomicRef, Startup, Writer, leak, options, process};
use gputrace_collect::options::TimerChoice;
use gputrace_ffi::cuda::Driver;
use gputrace_ffi::hip::Runtime;
use gputrace_trace::record::Topic;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static HAS_OTHER_PROFILER: AtomicBool = AtomicBool::new(false);
/// The program's graphs need the vendor's timer.
static WANTS_VENDOR: AtomicBool = AtomicBool::new(false);
/// The library whose work is timed.
static TIMED: AtomicRef<&'static dyn EventApi> = AtomicRef::none();

/// The timer, or why it cannot start.
pub type Started = Result<&'static dyn Timer, String>;

/// A vendor's library, whose work can be timed with events or by the vendor's own means.
pub trait TimedLibrary: EventApi {
    fn start_vendor_timer(&'static self, writer: &'static Writer, window: &'static Window) -> Started;
    /// Whether its timer starts with the first work that is recorded, and not with the library.
    fn is_timed_from_first_work(&self) -> bool {
        false
    }
    /// Whether the vendor's timer can start now.
    fn readiness(&'static self, _: &PriorWork) -> Readiness {
        Readiness::Idle
    }
    /// Runs when a thread first meets a kernel.
    fn note_kernel(&self, _symbol: &[u8]) {}
    /// Whether the vendor's timer may leave out or misname the nodes of a replay.
    fn misreports_graphs(&self) -> bool {
        false
    }
}

impl TimedLibrary for Driver {
    fn start_vendor_timer(&'static self, writer: &'static Writer, window: &'static Window) -> Started {
        Ok(cupti::start(self, writer, window)?)
    }

    /// CUPTI costs every launch something once it is attached, even while it records nothing.
    fn is_timed_from_first_work(&self) -> bool {
        matches!(options().timer, TimerChoice::Auto | TimerChoice::Vendor) && !Startup::get().is_probe
    }

    fn readiness(&'static self, prior_work: &PriorWork) -> Readiness {
        let uses_cupti =
            self.is_timed_from_first_work() && !HAS_OTHER_PROFILER.load(Relaxed) && !spares_vendor(self);
        if uses_cupti { prior_work.wait(self) } else { Readiness::Idle }
    }
}

impl TimedLibrary for Runtime {
    fn start_vendor_timer(&'static self, writer: &'static Writer, window: &'static Window) -> Started {
        Ok(TracerTimer::start(self, writer, window)?)
    }

    fn note_kernel(&self, symbol: &[u8]) {
        hip_names::add(self, symbol);
    }

    fn misreports_graphs(&self) -> bool {
        self.version.0 >= 7
    }
}

/// The program is starting a profiler of its own, so the vendor's timer must not start from now on.
pub fn note_other_profiler() {
    HAS_OTHER_PROFILER.store(true, Relaxed);
}

/// Whether `--light` does without the vendor's timer so far, as that would cost every launch something.
pub fn spares_vendor(library: &impl TimedLibrary) -> bool {
    options().light
        && options().timer == TimerChoice::Auto
        && library.is_timed_from_first_work()
        && !WANTS_VENDOR.load(Relaxed)
}

pub fn want_vendor() {
    WANTS_VENDOR.store(true, Relaxed);
}

/// Starts the timer that the options ask for.
pub fn first(
    library: &'static impl TimedLibrary,
    writer: &'static Writer,
    window: &'static Window,
    is_gpu_busy: bool,
) -> Option<&'static dyn Timer> {
    TIMED.set(Some(leak(library as _)));
    let choice = options().timer;
    // The child of a process that used the GPU cannot use the library that it inherited at all.
    if choice == TimerChoice::Off || process::is_forked_from_traced() {
        return None;
    }
    if choice == TimerChoice::Events || spares_vendor(library) {
        return event_timer(writer);
    }
    match vendor_timer(library, writer, window, is_gpu_busy) {
        Ok(timer) => Some(timer),
        Err(why) if choice == TimerChoice::Auto => {
            writer.note(Topic::Info, &format!("Events were used for timing: {why}."));
            event_timer(writer)
        }
        Err(why) => {
            writer.note(Topic::Warning, &format!("GPU times are missing: {why}."));
            None
        }
    }
}

pub fn vendor_timer(
    library: &'static impl TimedLibrary,
    writer: &'static Writer,
    window: &'static Window,
    is_gpu_busy: bool,
) -> Started {
    if HAS_OTHER_PROFILER.load(Relaxed) {
        Err("the program runs a profiler of its own".into())
    } else if is_gpu_busy {
        Err("the GPU stayed busy, and CUPTI can be attached only to an idle one".into())
    } else {
        library.start_vendor_timer(writer, window)
    }
}

/// The timer to go on with, once `cause` has put an end to the vendor's.
pub fn replacement(writer: &'static Writer, cause: &str) -> Option<&'static dyn Timer> {
    let timer = if options().timer == TimerChoice::Auto { event_timer(writer) } else { None };
    let (topic, effect) = match timer {
        Some(_) => (Topic::Info, "was timed with events"),
        None => (Topic::Warning, "has no GPU times"),
    };
    writer.note(topic, &format!("{cause}, so later work {effect}."));
    timer
}

fn event_timer(writer: &'static Writer) -> Option<&'static dyn Timer> {
    Some(leak(EventTimer::new(writer, *TIMED.get()?)))
}
