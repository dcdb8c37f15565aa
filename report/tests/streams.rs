//! The busy time, overlap and delay of each stream.

mod common;

use common::generated::Trace;
use gputrace_report::model::Stream;
use gputrace_report::{Analysis, Input, Names, Selection};
use gputrace_trace::units::{DeviceId, StreamId};

const US: u64 = 1000;

fn streams(mut trace: Trace) -> Vec<Stream> {
    trace.end();
    let file = trace.file();
    let mut analysis = Analysis::new(vec![Input::open(file.path()).unwrap()], Selection::default());
    analysis.measure_streams();
    analysis.finish().unwrap().report(Names::Short).streams.unwrap()
}

/// The generated call itself takes 1 ns, and this makes up for it.
fn launch(trace: &mut Trace, stream: u64, delay: u64, nanos: u64) {
    trace.stream = StreamId(stream);
    trace.launch_after("work", delay, nanos);
    trace.now.0 -= 1;
}

#[test]
fn overlap_is_the_time_shared_with_any_other_stream_in_runs_of_any_length() {
    for rounds in [1, 100_000] {
        let mut trace = Trace::new();
        for _ in 0..rounds {
            launch(&mut trace, 1, 5 * US, 100 * US);
            launch(&mut trace, 2, 55 * US, 70 * US);
            launch(&mut trace, 3, 95 * US, 40 * US);
            trace.wait(200 * US);
        }
        let figures = streams(trace).into_iter().map(|row| {
            let [busy, overlap] = [row.busy_ns, row.overlap_ns].map(|time| time.unwrap().0);
            (row.stream, row.calls, busy, overlap, row.median_delay_ns.unwrap().0)
        });
        let expected =
            [(1, 100, 50, 5), (2, 70, 70, 55), (3, 40, 30, 95)].map(|(id, busy, overlap, delay)| {
                (id, rounds, busy * US * rounds, overlap * US * rounds, delay * US)
            });
        assert_eq!(Vec::from_iter(figures), expected);
    }
}

#[test]
fn a_stream_overlaps_neither_itself_nor_one_of_another_device() {
    let mut trace = Trace::new();
    launch(&mut trace, 1, 0, 100 * US);
    launch(&mut trace, 1, 50 * US, 100 * US);
    trace.device = DeviceId(1);
    launch(&mut trace, 2, 0, 100 * US);
    let rows = streams(trace);
    let figures =
        rows.iter().map(|row| (row.device.unwrap(), row.busy_ns.unwrap().0, row.overlap_ns.unwrap().0));
    assert_eq!(Vec::from_iter(figures), [(0, 150 * US, 0), (1, 100 * US, 0)]);
}
