//! What every timer does.

use super::events::OpenPair;
use super::submission::Submission;
use gputrace_ffi::types::GraphExec;
use gputrace_trace::record::{Call, TimerKind};
use gputrace_trace::units::{Correlation, Handle};
use parking_lot::{RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

/// How long exit waits for work that is still on the GPU.
pub const EXIT_WAIT: Duration = Duration::from_millis(500);

/// What a timer carries from before a call to after it.
#[derive(Default)]
pub struct TimerState(pub(super) Option<OpenPair>);

/// What a call may do to a context.
pub enum ContextChange {
    Begin,
    End { context: Handle, is_certain: bool },
}

/// Keeps a timer off a context until the call that changes it has been recorded.
#[derive(Default)]
pub struct ContextGuard {
    pub(super) _shared: Option<RwLockReadGuard<'static, ()>>,
    pub(super) _exclusive: Option<RwLockWriteGuard<'static, ()>>,
}

pub trait Timer: Sync {
    fn kind(&self) -> TimerKind;
    /// The library behind it.
    fn source(&self) -> &[u8] {
        &[]
    }
    /// Whether it may leave out or misname the nodes of a replay.
    fn misreports_graphs(&self) -> bool {
        false
    }
    /// How often to collect, which bounds the times that a kill can lose.
    fn period(&self) -> Duration {
        Duration::from_millis(80)
    }
    /// Runs on the calling thread, just before the real call.
    fn begin(&self, work: &Submission, timer_state: &mut TimerState);
    /// Runs on the same thread, just after it.
    fn end(&self, timer_state: &mut TimerState, call: &Call) -> Correlation;
    /// Runs in place of both, before a call that is not to be timed.
    fn skip(&self, _: &Submission) {}
    /// Writes the activities of the work that has finished. It does not wait for the GPU.
    fn collect(&self);
    /// The same, leaving nothing for the next time. True if no work is unfinished.
    fn flush(&self) -> bool {
        self.collect();
        false
    }
    /// Whether it has stopped for good, and has to be replaced.
    fn has_failed(&self) -> bool {
        false
    }
    /// Runs on the calling thread before a graph that is to be timed as a whole is instantiated, and [`Timer::end_instantiation`] after.
    fn begin_instantiation(&self) {}
    fn end_instantiation(&self) {}
    /// Gives the id that the activities of the graph's conditional bodies will carry, if it sees those.
    fn graph_instantiated(&self, _: GraphExec) -> Option<u32> {
        None
    }
    /// Writes all that it can within [`EXIT_WAIT`]. The timer is not used again.
    fn finish(&self);
    /// Finishes, and leaves the vendor's interface to the profiler that is about to call `function`.
    fn hand_over(&self, _function: usize) {
        self.finish();
    }
    /// Recording was paused, and the next call is to be timed.
    fn resume(&self) {}
    /// Starts to write activities for migrations of managed memory. False if it cannot.
    fn watch_migrations(&self) -> bool {
        false
    }
    fn before_context_change(&'static self, _: ContextChange) -> ContextGuard {
        ContextGuard::default()
    }
    /// Says that an end which was not certain has happened.
    fn context_ended(&self, _: Handle) {}
}
