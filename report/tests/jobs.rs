//! Communication and stragglers in parallel jobs.

mod common;

use common::generated::Trace;
use gputrace_report::{Analysis, Names, Selection};
use gputrace_trace::record::Process;
use gputrace_trace::units::{Bytes, Nanos, StreamId};

fn job(ranks: u32, work: impl Fn(&mut Trace, u32)) -> Trace {
    let mut trace = Trace::new();
    let start = trace.now;
    for rank in 0..ranks {
        trace.now = start;
        trace.begin_process(10 + rank, "app");
        trace.add(Process { pid: 10 + rank, rank_plus_one: rank + 1, ranks, ..Process::default() });
        work(&mut trace, rank);
        trace.end_process();
    }
    trace
}

#[test]
fn compute_hides_communication_whichever_is_launched_first() {
    const STEPS: u64 = 10_000;
    let report = job(1, |trace, _| {
        for _ in 0..STEPS {
            // Each call takes 1 ns. Compute runs from 1 to 3,001 and from 7,003 to 8,003.
            trace.launch_after("before", 0, 3_000);
            trace.stream = StreamId(2);
            trace.launch_after("cross_device_reduce_1stage", 2_000, 10_000);
            trace.stream = StreamId(1);
            trace.launch_after("during", 7_000, 1_000);
            trace.wait(20_000);
        }
    })
    .report();
    let [row] = &report.collectives[..] else { panic!("{:?}", report.collectives) };
    assert_eq!((row.count, row.bytes, row.total_ns), (STEPS, None, Some(Nanos(STEPS * 10_000))));
    assert_eq!(
        [row.exposed_ns, report.ranks[0].exposed_ns],
        [Some(Nanos(STEPS * (10_000 - 999 - 1_000))); 2]
    );
}

#[test]
fn a_straggler_is_explained_by_the_kernel_in_which_it_differs() {
    let report = job(2, |trace, rank| {
        let extra = u64::from(rank) * 9_000_000;
        for _ in 0..20 {
            trace.launch("forward", 20_000_000);
            trace.launch("sort", 1_000_000 + extra);
            trace.launch("cross_device_reduce_2stage", 10_000_000 - extra);
        }
    })
    .report();
    let straggler = report.straggler.unwrap();
    let reason = straggler.reason.unwrap();
    assert_eq!(
        (straggler.rank, reason.kernel.as_deref(), reason.excess_ns),
        (1, Some("sort"), Nanos(180_000_000))
    );
}

#[test]
fn a_real_hanging_job_has_its_bytes_its_straggler_and_its_missing_rank() {
    for trace in ["../jobs/ranks-torchrun", "../jobs/ranks-lightning"] {
        let report =
            Analysis::new(common::open(trace), Selection::default()).finish().unwrap().report(Names::Short);
        let gradients = &report.collectives[0];
        assert_eq!(
            (gradients.name.as_str(), gradients.count, gradients.bytes),
            ("AllReduce", 80, Some(Bytes(80 << 18)))
        );
        let straggler = report.straggler.unwrap();
        assert_eq!(
            (straggler.rank, straggler.reason.unwrap().source.unwrap().brief().as_str()),
            (1, "ranks.py:23 load")
        );
        let [skipped] = &report.unmatched_collectives[..] else {
            panic!("{:?}", report.unmatched_collectives)
        };
        assert_eq!((&skipped.missing_ranks[..], skipped.source.as_ref().unwrap().line), (&[1][..], Some(34)));
    }
}
