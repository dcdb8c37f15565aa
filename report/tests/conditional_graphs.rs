//! Which replay the work in a conditional node's body belongs to.

mod common;

use common::generated::Trace;
use gputrace_trace::record::{ActivityKind, Call, Clock, GpuActivity, Replay, Window};
use gputrace_trace::units::{Correlation, GpuTime, Nanos};

const GRAPH: u32 = 7;

#[test]
fn the_bodies_of_replays_that_were_queued_in_a_pause_are_left_out() {
    let mut trace = Trace::new();
    let paused = trace.call("launch").start;
    trace.add(Clock { host: paused, gpu: GpuTime(paused.0) });
    trace.add(Window { time: paused, is_open: false });
    let resumed = trace.call("launch").start;
    trace.add(Window { time: resumed, is_open: true });
    let call = Call { correlation: Correlation(1), ..trace.call("cuGraphLaunch") };
    trace.add(Replay { call, bodies: GRAPH, starts_with_work: true, ..Replay::default() });
    for (index, name) in ["body", "body", "first", "body"].into_iter().enumerate() {
        let is_body = name == "body";
        let activity = GpuActivity {
            kind: ActivityKind::Kernel,
            correlation: if is_body { Correlation(0) } else { call.correlation },
            graph: if is_body { GRAPH } else { 0 },
            start: GpuTime(call.start.0 + 100 * (index as u64 + 1)),
            duration: Nanos(50),
            device: call.device,
            name: trace.text(name),
            ..GpuActivity::default()
        };
        trace.add(activity);
    }
    trace.wait(1000);
    trace.end();
    let report = trace.report();
    assert_eq!((report.totals.launches, report.totals.graph_ns), (2, Some(Nanos(150))));
    assert!(report.completeness.is_whole);
}
