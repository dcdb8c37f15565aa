//! What counts as the GPU's time.

mod common;

use common::generated::Trace;
use gputrace_trace::record::{Direction, Outcome};
use gputrace_trace::units::Nanos;

#[test]
fn a_copy_from_host_to_host_keeps_no_gpu_busy() {
    let mut trace = Trace::new();
    trace.test("Copies", Outcome::Passed, |trace| {
        trace.range("step", |trace| {
            trace.copy(Direction::HostToHost, 64, 9000);
            trace.copy(Direction::HostToDevice, 64, 20);
            trace.launch("work", 100);
        });
    });
    trace.end();
    let report = trace.report();
    let times = [report.devices[0].busy_ns, report.ranges[0].work.gpu_ns, report.tests[0].work.gpu_ns];
    assert_eq!(times, [Some(Nanos(120)); 3]);
    let on_host = report.transfers.iter().find(|transfer| transfer.kind == "HtoH").unwrap();
    assert_eq!((on_host.total_ns, report.completeness.timed), (Some(Nanos(9000)), 3));
}
