//! A trimmed trace has the figures of the whole run, or leaves them out.

mod common;

use common::generated::{Trace, has_note};
use common::{Request, open};
use gputrace_report::{Analysis, Format, Names, Report, Selection, View};
use gputrace_trace::record::{
    Call, Direction, Launch, MemoryAction, Other, Outcome, Sample, ScopeKind, Throttle, TimerKind, Timing,
    Transfer,
};
use gputrace_trace::units::{Bytes, Correlation, DeviceId, Nanos};

const GIB: u64 = 1 << 30;

/// The reports on a run that does `early` and then `late`: whole, and trimmed twice between the two.
fn whole_and_trimmed(early: impl Fn(&mut Trace), late: impl Fn(&mut Trace)) -> [Report; 2] {
    [0, 2].map(|trims| {
        let mut trace = Trace::new();
        early(&mut trace);
        for _ in 0..trims {
            trace.trim();
        }
        trace.switch_to(1);
        late(&mut trace);
        trace.end();
        trace.report()
    })
}

fn goes_on(trace: &mut Trace) {
    trace.memory(MemoryAction::Allocate, 1 << 20);
    trace.launch("work", 100);
}

#[test]
fn the_peak_of_a_child_that_has_ended_is_kept_among_many_children() {
    let children = |trace: &mut Trace| {
        for pid in 2..1000 {
            trace.begin_process(pid, "child");
            trace.device = DeviceId(pid % 2);
            trace.memory(
                MemoryAction::Allocate,
                [8 * GIB, 3 * GIB].get(pid as usize - 2).copied().unwrap_or(GIB),
            );
            for _ in 0..pid.min(5) {
                trace.launch("work", 100);
            }
            trace.end_process();
        }
        trace.device = DeviceId(0);
    };
    let [whole, trimmed] = whole_and_trimmed(children, goes_on);
    for report in [&whole, &trimmed] {
        let peaks = Vec::from_iter(report.devices.iter().map(|device| device.peak_memory_bytes.0));
        assert_eq!(peaks, [8 * GIB, 3 * GIB]);
        let largest = report.processes.iter().find(|process| process.pid == 2).unwrap();
        assert_eq!(
            (largest.peak_memory_bytes, largest.kernels, largest.kernel_ns),
            (Some(Bytes(8 * GIB)), 2, Some(Nanos(200)))
        );
    }
    assert_eq!(trimmed.processes.len(), 1 + 2 + 256);
    let totals =
        |report: &Report| (report.totals.launches, report.totals.kernel_ns, report.totals.allocations);
    assert_eq!(totals(&trimmed), totals(&whole));
}

#[test]
fn the_peak_of_a_process_that_has_been_idle_since_is_kept() {
    let idle = |trace: &mut Trace| {
        trace.begin_process(2, "idle");
        trace.memory(MemoryAction::Allocate, 8 * GIB);
        trace.memory(MemoryAction::Free, 8 * GIB);
    };
    let [_, trimmed] = whole_and_trimmed(idle, goes_on);
    assert_eq!(trimmed.devices[0].peak_memory_bytes.0, 8 * GIB);
}

#[test]
fn failed_and_crashed_tests_and_faults_are_kept() {
    let early = |trace: &mut Trace| {
        for pid in 2..400 {
            trace.begin_process(pid, "suite");
            trace.test("Passes", Outcome::Passed, goes_on);
            match pid {
                397 => trace.test("Fails", Outcome::Failed, |_| {}),
                398 => drop(trace.scope(ScopeKind::Test, "Crashes")),
                399 => {
                    let call = Call { result: 700, ..trace.call("sync") };
                    trace.add(Other { call, ..Other::default() });
                }
                _ => {}
            }
            trace.end_process();
        }
        trace.switch_to(1);
        trace.test("FailsEarly", Outcome::Failed, goes_on);
        trace.test("PassesEarly", Outcome::Passed, goes_on);
    };
    let [whole, trimmed] =
        whole_and_trimmed(early, |trace| trace.test("PassesLate", Outcome::Passed, goes_on));
    assert_eq!(whole.failures.len(), 5, "{:?}", whole.failures);
    assert_eq!(trimmed.failures, whole.failures);
    assert_eq!((trimmed.faults.len(), trimmed.totals.failed_calls), (1, 1));
}

#[test]
fn a_median_is_of_the_whole_run_or_missing() {
    let early = |trace: &mut Trace| {
        for _ in 0..6 {
            trace.launch("slows", 10);
        }
    };
    let late = |trace: &mut Trace| {
        for nanos in [50, 60, 70] {
            trace.launch("slows", nanos);
            trace.launch("late", nanos);
        }
    };
    let [_, trimmed] = whole_and_trimmed(early, late);
    let [slows, late] = &trimmed.kernels[..] else { panic!() };
    assert_eq!((slows.median_ns, slows.min_ns, slows.max_ns), (None, Some(Nanos(10)), Some(Nanos(70))));
    assert_eq!((late.median_ns, late.median_exact), (Some(Nanos(60)), true));
    assert_eq!(trimmed.apis[0].median_ns, None);
}

#[test]
fn work_that_is_folded_before_its_time_arrives_is_said_to_be_left_out() {
    let waiting = |trace: &mut Trace| {
        goes_on(trace);
        let (call, name) =
            (Call { correlation: Correlation(900), ..trace.call("launch") }, trace.text("work"));
        trace.add(Launch { call, name, ..Launch::default() });
        let (call, direction) =
            (Call { correlation: Correlation(901), ..trace.call("copy") }, Direction::HostToDevice);
        trace.add(Transfer { call, direction, bytes: Bytes(64), count: 1, ..Transfer::default() });
    };
    let says_so = |report: &Report| {
        report
            .completeness
            .missing
            .iter()
            .any(|sentence| sentence.starts_with("The times leave out 2 operations"))
    };
    let [whole, trimmed] = whole_and_trimmed(waiting, goes_on);
    assert_eq!((trimmed.completeness.seen, trimmed.completeness.timed), (4, 2));
    assert!(says_so(&trimmed) && !says_so(&whole), "{:?}", trimmed.completeness.missing);

    let [_, all_timed] = whole_and_trimmed(goes_on, goes_on);
    let no_timer = |trace: &mut Trace| {
        trace.add(Timing { timer: TimerKind::Off, ..Timing::default() });
        waiting(trace);
    };
    let [_, never_timed] = whole_and_trimmed(no_timer, goes_on);
    for report in [all_timed, never_timed] {
        assert!(!has_note(&report, "The times leave out"), "{:?}", report.notes);
    }
}

#[test]
fn telemetry_covers_the_whole_run() {
    let sample = |trace: &mut Trace, celsius, throttle| {
        trace.switch_to(0);
        let (pci, time) = (trace.text("gpu0"), trace.now);
        trace.add(Sample { time, pci, celsius: Some(celsius), throttle, ..Sample::default() });
        trace.switch_to(1);
        goes_on(trace);
    };
    let reports = whole_and_trimmed(
        |trace| sample(trace, 90, Throttle::Heat),
        |trace| sample(trace, 40, Throttle::Nothing),
    );
    for report in reports {
        let telemetry = report.devices[0].telemetry.as_ref().unwrap();
        let heat = telemetry.temperature_c.unwrap();
        assert_eq!(
            (telemetry.samples, telemetry.throttled_samples, heat.mean, heat.max),
            (2, Some(1), 65, 90)
        );
        assert!(telemetry.power_mw.is_none() && has_note(&report, "throttled by heat in 1 of 2"));
    }
}

#[test]
fn the_estimated_time_of_copies_is_kept() {
    let copies = |trace: &mut Trace| {
        trace.add(Timing { timer: TimerKind::Vendor, is_sampled: true, ..Timing::default() });
        trace.copy(Direction::HostToDevice, 64, 100);
        for _ in 0..9 {
            let (call, direction) = (trace.call("copy"), Direction::HostToDevice);
            trace.add(Transfer { call, direction, bytes: Bytes(64), count: 1, ..Transfer::default() });
        }
    };
    for report in whole_and_trimmed(copies, copies) {
        assert_eq!(report.transfers[0].total_ns, Some(Nanos(2000)));
    }
}

#[test]
fn a_range_that_is_open_holds_the_work_that_is_left() {
    let mut trace = Trace::new();
    let serving = trace.push("serving");
    trace.wait(1_000_000);
    goes_on(&mut trace);
    trace.trim();
    trace.launch("work", 100);
    trace.pop(serving);
    trace.end();
    let report = trace.report_of(Selection { ranges: vec!["serving".into()], ..Selection::default() });
    assert_eq!((report.ranges[0].work.kernels, report.totals.launches), (1, 1));
    assert!(report.ranges[0].host_ns.unwrap() < Nanos(1000));
}

#[test]
fn a_trace_that_an_earlier_release_trimmed_says_what_it_lacks() {
    let report = Analysis::new(open("trimmed"), Selection::default()).finish().unwrap().report(Names::Short);
    let noise = report.kernels.iter().find(|kernel| kernel.name == "noise").unwrap();
    assert_eq!(noise.median_ns, None);
    assert_eq!(
        report.totals.kernel_ns,
        Some(report.kernels.iter().filter_map(|kernel| kernel.total_ns).sum())
    );
    assert!(has_note(&report, "An earlier release trimmed the trace"));

    let nsys =
        |name: &str| Request::new(Some(View::Nsys(name.parse().unwrap())), Format::Csv).run("trimmed").0;
    let kernels = nsys("cuda_gpu_kern_sum");
    let noise: Vec<_> = kernels.lines().find(|line| line.ends_with(",noise")).unwrap().split(',').collect();
    assert_eq!([noise[4], noise[7]], [""; 2], "the median and the standard deviation");
    assert!(nsys("cuda_gpu_mem_size_sum").contains(",,,,,[CUDA memcpy Host-to-Device]"));
}
