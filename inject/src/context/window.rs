//! Whether work is recorded at this moment: the run's switch is on, and the process is inside its
//! capture range, if it has one.

use super::backlog;
use crate::runtime::{AtomicRef, CancelGuard, Writer, fast_path, guarded, options, process};
use gputrace_collect::control::{Control, SwitchState};
use gputrace_collect::options::CaptureRange;
use gputrace_trace::units::Time;
use gputrace_trace::{clock, record};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

/// How many capture ranges are under way, and when that last changed to or from none.
static CAPTURES: AtomicU64 = AtomicU64::new(0);
static CAPTURES_SINCE: AtomicU64 = AtomicU64::new(0);

static CURRENT: AtomicRef<Window> = AtomicRef::none();

const CLOSED: u8 = 0;
const OPEN: u8 = 1;
const UNKNOWN: u8 = 2;

fn change_captures(change: impl Fn(u64) -> u64) {
    let before = CAPTURES.fetch_update(AcqRel, Acquire, |count| Some(change(count))).unwrap_or(0);
    if (before == 0) != (change(before) == 0) {
        CAPTURES_SINCE.store(clock::now().0, Release);
        fast_path::invalidate();
        if let Some(window) = Window::current() {
            window.is_open();
        }
    }
}

pub fn enter_capture() {
    change_captures(|count| count + 1);
}

pub fn leave_capture() {
    change_captures(|count| count.saturating_sub(1));
}

/// The program has called `cudaProfilerStart` or `cudaProfilerStop`, or the like. They do not nest.
pub fn follow_profiler(is_on: bool) {
    if options().capture_range == Some(CaptureRange::Profiler) {
        guarded(|| change_captures(|_| is_on.into()));
    }
}

pub struct Window {
    pub control: Option<Control>,
    has_capture_range: bool,
    /// The state that the timer and the trace have been told of.
    applied: AtomicU8,
    pub(super) writer: &'static Writer,
    on_resume: fn(),
}

impl Window {
    /// `on_resume` runs when a pause ends, before any call is recorded again.
    pub fn new(writer: &'static Writer, control: Option<Control>, on_resume: fn()) -> Self {
        let has_capture_range = options().capture_range.is_some();
        Self { control, has_capture_range, applied: UNKNOWN.into(), writer, on_resume }
    }

    /// Sets the window through which ranges and tests are recorded.
    pub fn set_current(window: Option<&'static Self>) {
        CURRENT.set(window);
        fast_path::follow_switch(window.and_then(|window| window.control.as_ref()).map(Control::switch_word));
    }

    /// `None` before the first GPU call.
    pub(super) fn current() -> Option<&'static Self> {
        CURRENT.get()
    }

    #[inline]
    fn state(&self) -> SwitchState {
        let run = self.control.as_ref().map_or(SwitchState::ALWAYS_ON, Control::state);
        if !self.has_capture_range {
            return run;
        }
        let since = run.since().max(Time(CAPTURES_SINCE.load(Acquire)));
        SwitchState::new(run.is_on() && CAPTURES.load(Acquire) > 0, since)
    }

    /// The first thread to see a change applies it, before its own call goes ahead.
    #[inline]
    pub fn is_open(&self) -> bool {
        let is_open = self.state().is_on();
        if self.applied.load(Acquire) == u8::from(is_open) { is_open } else { self.apply() }
    }

    /// The same, as of the latest change that was applied.
    pub fn was_open(&self) -> bool {
        self.applied.load(Acquire) == OPEN
    }

    #[cold]
    fn apply(&self) -> bool {
        let _no_cancel = CancelGuard::new();
        let Some(mut backlog) = backlog::lock() else { return self.state().is_on() };
        let state = self.state();
        let is_open = state.is_on();
        let before = self.applied.load(Acquire);
        if before != u8::from(is_open) {
            if state != SwitchState::ALWAYS_ON {
                self.writer.push(&record::Window { time: state.since().max(process::started()), is_open });
            }
            if is_open && before == CLOSED {
                (self.on_resume)();
            }
            backlog.flush(self.writer, is_open);
            self.applied.store(is_open.into(), Release);
        }
        is_open
    }
}
