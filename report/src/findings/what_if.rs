//! Plays calls again, with one host and one queue, to find how long they would take.

use crate::steps::Submission;
use gputrace_trace::units::Nanos;

/// From the end of a call to the start of its work on an idle GPU.
const LATENCY: Nanos = Nanos(3_000);
/// From the end of one kernel to the start of the next that is queued.
pub const GAP: Nanos = Nanos(1_200);
/// The driver lets the host be this many calls ahead.
const QUEUE: usize = 1_024;

/// How long the calls take each time, if they are made again and again.
pub fn time_of(calls: &[Submission]) -> Nanos {
    let (mut host, mut gpu) = (Nanos(0), Nanos(0));
    // For each call, when the GPU has done its work and all before it.
    let mut done = Vec::with_capacity(2 * calls.len());
    let mut play = || {
        for call in calls {
            let earlier = |back: usize| done.len().checked_sub(back).map_or(Nanos(0), |index| done[index]);
            host = (host + call.before).max(earlier(QUEUE));
            if call.gpu.0 == 0 {
                let awaited = call.awaits.map_or(Nanos(0), |back| earlier(back as usize + 1));
                host = host.max(awaited) + call.held + call.inside;
            } else if call.awaits.is_some() {
                gpu = gpu.max(host) + call.held + call.gpu;
                host = gpu + call.inside;
            } else {
                host += call.inside;
                gpu = (gpu + GAP).max(host + LATENCY) + call.held + call.gpu;
            }
            done.push(gpu);
        }
        (host, gpu)
    };
    // The first round fills the queue.
    let (first, second) = (play(), play());
    second.0.saturating_sub(first.0).max(second.1.saturating_sub(first.1))
}
