//! From a request to its records.

use super::arguments::Accepted;
use super::call::{Action, CallArgs, CallState, Records, locate_call, loss, skip_work};
use super::location::{Location, locate, register_device};
use super::memory::{Allocation, Change, record_free_memory};
use super::request::Request;
use super::thread::ThreadState;
use super::vendor::Vendor;
use super::{graphs, nodes, pools, raw_exit, shutdown, tensors};
use crate::context::follow_profiler;
use crate::runtime::{CancelGuard, options, untraced};
use crate::session::handles;
use crate::timers::Handover;
use gputrace_collect::options::GraphDetail;
use gputrace_ffi::gpu::{ERROR_ILLEGAL_STATE, ERROR_NO_DEVICE};
use gputrace_ffi::types::Function;
use gputrace_trace::record::{
    self, Call, CallKind, Memory, MemoryAction, NodeAction, OUT_OF_MEMORY, Replay, Space, Topic, Transfer,
    Wait,
};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{DeviceId, Handle};

impl CallArgs for Request<'_> {
    fn before(
        &self,
        driver: &'static impl Vendor,
        thread: &mut ThreadState,
        state: &mut CallState,
    ) -> Action {
        let _no_cancel = CancelGuard::new();
        let session = thread.session;
        if let Request::Profile(is_on) = *self {
            follow_profiler(is_on);
        }
        state.is_paused = !session.window.is_open();
        let has_bodies =
            matches!(*self, Request::Replay(graph, _) if graphs::must_be_timed(graph, state.is_paused));
        let is_node = || matches!(*self, Request::Copy(_, Some(to)) if nodes::is_captured(driver, thread, to.explicit(state.per_thread)));
        if state.is_paused && !self.changes_state() && !has_bodies && !is_node() {
            if self.waits() {
                graphs::count_wait();
            }
            return match self {
                Request::Wait(_) | Request::Plain(..) | Request::Other => Action::Skip,
                _ => skip_work(driver, thread, state, self.stream().unwrap_or_default()),
            };
        }
        if self.may_precede_tensors() {
            tensors::look_for_allocator(driver, thread);
        }
        match self {
            Request::Init => return Action::Record,
            Request::BeginCapture => session.timers.prior_work.begin_capture(),
            // Once the stream waits, attaching CUPTI would wait too.
            Request::Hold(..) => start_timer(driver, thread),
            _ => {}
        }
        state.kind = self.kind();
        let stream = locate_call(driver, thread, state, self.stream());
        // The driver was started by a call that we did not see.
        if !driver.is_timed_from_first_work() && state.call.device != DeviceId::UNKNOWN {
            start_timer(driver, thread);
        }
        match *self {
            Request::Context(lifetime) => thread.pending_change = Some(lifetime.begin(driver, session)),
            Request::Memory(Change::Allocate(Allocation { space: Space::Managed, .. }), _)
            | Request::Prefetch(..) => note_managed_memory(driver, thread),
            Request::DestroyPool(pool) => {
                state.call.device = pools::remove(pool).unwrap_or(state.call.device)
            }
            // CUPTI sees every turn of a loop only if it has seen the graph instantiated.
            Request::Condition => {
                session.timers.want_vendor(driver);
                start_timer(driver, thread);
                session.timers.switch_if_wanted(driver, &session.window);
            }
            Request::Instantiate(..) if options().graphs == GraphDetail::Whole => {
                if !state.is_paused && state.call.device != DeviceId::UNKNOWN {
                    start_timer(driver, thread);
                }
                session.timers.begin_instantiation();
            }
            Request::Instantiate(..) => session.timers.switch_if_wanted(driver, &session.window),
            Request::Replay(graph, _) => {
                if thread
                    .sampler
                    .as_mut()
                    .is_some_and(|sampler| sampler.is_mostly_graphs(graphs::most_nodes()))
                {
                    session.timers.want_vendor(driver);
                    session.timers.switch_if_wanted(driver, &session.window);
                }
                let runs = thread.count_other_run(graph);
                state.submit(driver, thread, stream, Handover::DuringCall, runs);
                if let Some(submission) = &mut state.submission {
                    (submission.is_graph, submission.has_bodies) = (true, has_bodies);
                }
            }
            _ if self.is_work() => {
                let runs = thread.count_other_run(state.call.api.0.into());
                state.submit(driver, thread, stream, Handover::DuringCall, runs);
            }
            _ => {}
        }
        Action::Record
    }

    fn has_stack(&self) -> bool {
        self.is_work()
            || matches!(self, Self::Memory(..) | Self::Prefetch(..) | Self::Wait(_) | Self::AddNode(..))
            // The others are frequent and brief, and are never what a finding is about.
            || !matches!(self.kind(), CallKind::Unknown | CallKind::EventRecord | CallKind::StreamWait)
    }

    fn waits(&self) -> bool {
        matches!(self, Self::Wait(_) | Self::Copy(_, None) | Self::BlockingCopy(..))
    }

    fn after(&self, driver: &'static impl Vendor, thread: &mut ThreadState, state: &CallState) -> Records {
        let _no_cancel = CancelGuard::new();
        if let (Request::Instantiate(..), Some(timer)) = (self, thread.session.timers.current()) {
            timer.end_instantiation();
        }
        let records = self.push(driver, thread, state);
        if self.waits() && state.call.ran() {
            graphs::count_wait();
            pools::refresh(driver, thread, state.call, None);
            raw_exit::after_wait();
        }
        records
    }
}

impl Request<'_> {
    fn push(&self, driver: &'static impl Vendor, thread: &mut ThreadState, state: &CallState) -> Records {
        let CallState { call, stack, .. } = *state;
        let accepted = Accepted::check(call.result);
        match *self {
            Request::LaunchOnDevices(ref list, count) => {
                let parts = accepted.map(|accepted| list.read(accepted, count)).unwrap_or_default();
                for (index, part) in parts.iter().enumerate() {
                    let Location { device, stream, .. } =
                        locate(driver, thread, Some(part.stream.explicit(false)));
                    let call = Call { device, stream, continued: index > 0, ..call };
                    let name = part.name(driver, thread, &mut false);
                    part.push(thread, call, name, stack);
                }
                if parts.is_empty() {
                    return Records::NotPushed;
                }
            }
            Request::Replay(graph, _) => {
                let replay = graphs::describe_replay(thread.session, graph, call, state.is_paused);
                thread.recorder.push(&Replay { stack, ..replay }, Loss::Other);
            }
            Request::Copy(ref copies, _) | Request::BlockingCopy(ref copies, _) => {
                if call.captured {
                    nodes::captured(driver, thread, state, self.stream().unwrap_or_default());
                }
                if state.is_paused {
                    return Records::NotPushed;
                }
                let blocking = !matches!(self, Request::Copy(_, Some(_)));
                let mut continued = false;
                copies.describe(driver, accepted, |transfer| {
                    let call = Call { continued, ..call };
                    continued = true;
                    let transfer = Transfer { call, blocking, stack, ..transfer };
                    thread.recorder.push(&transfer, loss(&call, transfer.count));
                });
                if !continued {
                    return Records::NotPushed;
                }
            }
            Request::Memory(ref change, _) => {
                let mut memory = Memory { paused: state.is_paused, stack, ..change.describe(driver, call) };
                if let Some(device) = memory.call.device.known()
                    && call.ran()
                {
                    memory.call.device = register_device(driver, thread, device);
                }
                match memory.action {
                    MemoryAction::Allocate if call.ran() => pools::allocated(driver, thread, &memory),
                    MemoryAction::Allocate if call.result == OUT_OF_MEMORY => {
                        record_free_memory(driver, thread, memory.call);
                    }
                    MemoryAction::Free | MemoryAction::Unmap => shutdown::before_free(thread, call.start),
                    _ => {}
                }
                thread.recorder.push(&memory, Loss::Other);
            }
            Request::DestroyPool(pool) => {
                if call.ran() {
                    pools::destroyed(thread, call, pool);
                }
                return Records::NotPushed;
            }
            Request::Wait(_) => thread.recorder.push(&Wait { call, stack }, Loss::Other),
            Request::Prefetch(ref sizes, _) => {
                thread
                    .recorder
                    .push(&record::Prefetch { call, bytes: sizes.bytes(accepted), stack }, Loss::Other);
            }
            Request::Context(_) => {
                let freed =
                    thread.pending_change.take().and_then(|change| change.end(driver, thread.session, call));
                let Some(memory) = freed else { return Records::NotPushed };
                thread.recorder.push(&Memory { paused: state.is_paused, ..memory }, Loss::Other);
            }
            Request::BeginCapture => {
                if !call.ran() {
                    thread.session.timers.prior_work.end_capture();
                }
                return Records::NotPushed;
            }
            Request::EndCapture(stream) => {
                // A capture that was invalidated ends with an error, but it ends.
                let was_capturing = call.result != ERROR_ILLEGAL_STATE;
                let can_ask = call.ran() || driver.keeps_errors();
                let has_ended =
                    || !can_ask || driver.is_capturing(stream.explicit(state.per_thread)) == Some(false);
                if was_capturing && has_ended() {
                    thread.session.timers.prior_work.end_capture();
                }
                return Records::NotPushed;
            }
            Request::Init => {
                initialized(thread, driver, call.result);
                return Records::NotPushed;
            }
            _ => {
                if let Some(accepted) = accepted {
                    self.track_handles(driver, thread, state, accepted);
                }
                return Records::NotPushed;
            }
        }
        Records::Pushed
    }

    /// Notes what a look-up, an instantiation or an unload says about the program's handles.
    fn track_handles(
        &self,
        driver: &'static impl Vendor,
        thread: &mut ThreadState,
        state: &CallState,
        accepted: Accepted,
    ) -> Option<()> {
        let session = thread.session;
        let handle = |function: Function| Handle(function.address());
        match *self {
            Request::Unload => handles::forget_kernel_names(),
            Request::FindKernel(out, name) if !driver.knows_kernel_names() => {
                session.handles.name_kernel(handle(out.read(accepted)?), name.read(accepted));
            }
            Request::AliasKernel(out, kernel) if !driver.knows_kernel_names() => {
                let name = session.handles.kernel_name(handle(kernel))?;
                session.handles.name_kernel(handle(out.read(accepted)?), &name);
            }
            Request::FindVariable(out) if driver.pointer_info(out.read(accepted)?)?.managed => {
                note_managed_memory(driver, thread);
            }
            Request::AddNode(out, new) => {
                nodes::added(driver, thread, state, out.read(accepted)?, new, accepted)
            }
            Request::CloneGraph(out, original) => {
                nodes::copied(driver, thread, state, out.read(accepted)?, original)
            }
            Request::Instantiate(out, graph) => {
                let (executable, members) = (out.read(accepted)?, driver.nodes(graph));
                graphs::inspect_graph(driver, session, graph, &members, executable);
                nodes::list(driver, thread, state, NodeAction::Instantiate, executable, &members);
            }
            Request::UpdateGraph(executable, graph) if nodes::are_listed(driver, thread) => {
                nodes::list(driver, thread, state, NodeAction::Update, executable, &driver.nodes(graph));
            }
            Request::UpdateNode(executable, node, change) if nodes::are_listed(driver, thread) => {
                nodes::changed(driver, thread, state, executable, node, change, accepted);
            }
            _ => {}
        }
        Some(())
    }
}

fn start_timer(driver: &'static impl Vendor, thread: &ThreadState) {
    if !thread.session.timers.is_started() {
        thread.session.start_timer(driver);
    }
}

/// Managed memory can migrate before any work is submitted, so it needs the timer too.
fn note_managed_memory(driver: &'static impl Vendor, thread: &ThreadState) {
    if thread.session.window.was_open() {
        start_timer(driver, thread);
    }
    thread.session.timers.note_managed_memory();
}

#[cold]
fn initialized<V: Vendor>(thread: &ThreadState, driver: &'static V, result: u32) {
    let writer = thread.session.writer;
    untraced::report(writer);
    match result {
        0 if driver.is_timed_from_first_work() => {}
        0 => start_timer(driver, thread),
        ERROR_NO_DEVICE => {}
        _ => writer.note(Topic::WhyEmpty, &format!("The {} did not start (error {result}).", V::NAME)),
    }
}
