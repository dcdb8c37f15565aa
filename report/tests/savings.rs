//! What findings say would be saved, on generated loops whose right answers are known.

mod common;

use common::generated::Trace;
use gputrace_report::Report;
use gputrace_report::model::{Cause, Finding};
use gputrace_trace::record::{
    Call, CallKind, Direction, Frame, FrameKind, HostActivity, HostSample, Launch, Memory, MemoryAction,
    Other, Replay, Sample, Space, Stack, Transfer, Wait,
};
use gputrace_trace::units::{Bytes, FrameId, Handle, Nanos, StackId, Time};

const US: u64 = 1000;
const MS: u64 = 1_000_000;

/// A program with one queue. Each stack is the line of its number in train.py.
struct Program {
    trace: Trace,
    busy_until: Time,
}

impl Program {
    fn run(steps: u64, step: impl Fn(&mut Self, u64)) -> Report {
        let mut program = Self { trace: Trace::new(), busy_until: Time(0) };
        let file = program.trace.text("train.py");
        for line in 1..10 {
            let (id, kind) = (FrameId(line), FrameKind::Python);
            program.trace.add(Frame { id, kind, file, function: file, line, ..Frame::default() });
            program.trace.add(Stack { id: StackId(line), outer: id, ..Stack::default() });
        }
        (0..steps).for_each(|number| step(&mut program, number));
        program.trace.end();
        program.trace.report()
    }

    /// Makes `stack` a call from that line into a framework.
    fn calls_into(&mut self, stack: u32, line: u32, file: &str, function: &str) {
        let (id, parent, kind) = (FrameId(stack), FrameId(line), FrameKind::Python);
        let (file, function) = (self.trace.text(file), self.trace.text(function));
        self.trace.add(Frame { id, parent, kind, file, function, line: 1, ..Frame::default() });
        self.trace.add(Stack { id: StackId(stack), outer: id, ..Stack::default() });
    }

    fn launch(&mut self, line: u32, nanos: u64) {
        let delay = self.busy_until.since(self.trace.now).0;
        let (name, call) = (self.trace.text("work"), self.trace.queued_call("launch", delay, nanos));
        self.trace.add(Launch { call, name, stack: StackId(line), ..Launch::default() });
        self.busy_until = call.start + Nanos(delay + nanos);
    }

    /// Of a few bytes.
    fn copy(&mut self, line: u32, direction: Direction) {
        let delay = self.busy_until.since(self.trace.now).0;
        let call = self.trace.queued_call("copy", delay, US);
        self.trace.add(Transfer {
            call,
            direction,
            bytes: Bytes(8),
            count: 1,
            stack: StackId(line),
            ..Transfer::default()
        });
        self.busy_until = call.start + Nanos(delay + US);
    }

    fn wait(&mut self, line: u32) {
        let call = self.trace.call("sync");
        let call = Call { duration: self.busy_until.since(call.start), ..call };
        self.trace.add(Wait { call, stack: StackId(line) });
        self.trace.wait(call.duration.0);
    }

    /// With a sample in each millisecond.
    fn host(&mut self, line: u32, activity: HostActivity, milliseconds: u64) {
        (0..milliseconds).for_each(|_| self.sample(line, activity, MS));
    }

    fn sample(&mut self, line: u32, activity: HostActivity, nanos: u64) {
        self.trace.wait(nanos);
        let (time, stack) = (self.trace.now, StackId(line));
        self.trace.add(HostSample { time, duration: Nanos(nanos), activity, stack, ..HostSample::default() });
    }

    fn compute(&mut self, line: u32, milliseconds: u64) {
        self.host(line, HostActivity::Running, milliseconds);
    }
}

/// Each finding's rule, its line, and the milliseconds that it saves in a step.
fn found(report: &Report) -> Vec<(&str, u32, u64)> {
    let line = |finding: &Finding| finding.source.as_ref().and_then(|source| source.line).unwrap_or(0);
    let saving = |finding: &Finding| (finding.step_saving_ns.unwrap_or_default().0 + MS / 2) / MS;
    report.findings.iter().map(|finding| (finding.rule, line(finding), saving(finding))).collect()
}

#[test]
fn host_code_saves_only_what_the_queue_does_not_hide() {
    for (milliseconds, expected) in [(8, vec![]), (25, vec![("idle-gaps", 2, 15)])] {
        let report = Program::run(30, |program, _| {
            program.compute(2, milliseconds);
            program.launch(3, 10 * MS);
        });
        assert_eq!(found(&report), expected);
    }
}

#[test]
fn a_wait_and_the_code_after_it_are_not_both_said_to_save_the_same_time() {
    let report = Program::run(30, |program, _| {
        program.compute(2, 4);
        program.launch(3, 10 * MS);
        program.wait(4);
    });
    assert_eq!(found(&report), [("idle-gaps", 2, 4)]);
}

#[test]
fn each_line_in_a_gap_gets_its_part_and_the_worst_case_its_moment() {
    let report = Program::run(60, |program, number| {
        program.compute(1, 3);
        program.compute(2, if number == 40 { 12 } else { 9 });
        program.launch(3, MS);
        program.wait(4);
    });
    assert_eq!(found(&report), [("idle-gaps", 2, 9), ("idle-gaps", 1, 3)]);
    assert_eq!(report.findings[0].at_ns.unwrap().0 / (13 * MS), 40);
}

#[test]
fn waits_that_only_matter_together_are_one_finding() {
    let report = Program::run(30, |program, _| {
        program.launch(1, 2 * MS);
        program.wait(2);
        program.wait(3);
        for _ in 0..50 {
            program.trace.wait(25 * US);
            program.launch(4, US);
        }
    });
    let finding = &report.findings[0];
    assert_eq!((report.findings.len(), finding.rule), (1, "blocking-in-loop"), "{:?}", report.findings);
    assert!(finding.message.contains("2 times in each step, here and at train.py:"), "{}", finding.message);
}

#[test]
fn the_saving_is_net_of_what_tracing_costs() {
    let report = Program::run(30, |program, _| {
        program.launch(1, US);
        for _ in 0..300 {
            program.trace.wait(45 * US);
            program.launch(2, US);
        }
    });
    let budget = &report.steps.as_ref().unwrap().chief.budget;
    let share =
        |cause| budget.idle.iter().filter(|idle| idle.cause == cause).map(|idle| idle.ns.0).sum::<u64>();
    let ratio = share(Cause::Tracing) as f64 / share(Cause::Launching) as f64;
    assert!((ratio - 6.0 / 38.0).abs() < 0.01, "{budget:?}");
    let Finding { rule, cost_ns, saving_ns, .. } = report.findings[0];
    assert!(rule == "launch-bound" && saving_ns.unwrap() <= cost_ns, "{:?}", report.findings);
}

#[test]
fn a_server_that_sleeps_has_no_flaw_and_a_loader_that_does_has() {
    for (activity, expected) in [
        (HostActivity::Asleep, vec![]),
        (HostActivity::Dispatch, vec![]),
        (HostActivity::DataLoading, vec![("data-loading", 1, 5)]),
        (HostActivity::GarbageCollection, vec![("garbage-collection", 1, 5)]),
    ] {
        let report = Program::run(30, |program, _| {
            program.host(1, activity, 5);
            program.launch(2, 5 * MS);
            if activity != HostActivity::Dispatch {
                program.wait(3);
            }
        });
        assert_eq!(found(&report), expected, "{activity:?}");
    }
}

#[test]
fn a_single_stall_is_no_habit_and_a_long_sleep_is_no_step() {
    for activity in [HostActivity::Running, HostActivity::Asleep] {
        let report = Program::run(30, |program, number| {
            program.trace.wait(300 * US);
            program.host(1, activity, if number == 20 { 2000 } else { 0 });
            program.launch(2, 10 * MS);
            program.wait(3);
        });
        assert_eq!(found(&report), [], "{activity:?}");
        assert_eq!(report.steps.unwrap().chief.interrupted, u64::from(activity == HostActivity::Asleep));
    }
}

#[test]
fn a_single_stall_adds_nothing_to_the_code_of_its_line() {
    for (milliseconds, expected) in [(1, vec![]), (8, vec![("idle-gaps", 1, 8)])] {
        for stalled in [5, 50, 98] {
            let report = Program::run(100, |program, number| {
                program.compute(1, if number == stalled { 1000 } else { milliseconds });
                program.launch(2, 30 * MS);
                program.wait(3);
            });
            assert_eq!(found(&report), expected, "in step {stalled}");
        }
    }
}

#[test]
fn a_wait_for_an_upload_is_not_told_to_fetch_less() {
    for (direction, advice) in [
        (Direction::HostToDevice, "This line waits for a copy to the GPU."),
        (Direction::DeviceToHost, "Wait only every so many steps"),
    ] {
        let report = Program::run(40, |program, _| {
            for _ in 0..20 {
                program.launch(1, 20 * US);
                program.copy(2, direction);
                program.wait(2);
                program.trace.wait(40 * US);
            }
            program.launch(3, MS);
        });
        let finding = &report.findings[0];
        assert_eq!(finding.rule, "blocking-in-loop");
        assert!(finding.advice.starts_with(advice), "{}", finding.advice);
    }
}

#[test]
fn compiles_count_once_they_recur_after_warm_up() {
    for (steps, expected) in [(&[0, 1][..], None), (&[0, 50], None), (&[0, 20, 40, 60], Some((3, 600)))] {
        let report = Program::run(80, |program, number| {
            program.host(1, HostActivity::Compilation, if steps.contains(&number) { 200 } else { 0 });
            program.launch(1, 2 * MS);
            program.wait(1);
        });
        let figures = |finding: &Finding| (finding.count, finding.saving_ns.unwrap().0 / MS);
        assert_eq!(report.findings.first().map(figures), expected);
        assert!(report.findings.iter().all(|finding| finding.rule == "compilation"));
    }
}

#[test]
fn a_loop_that_slows_down_names_the_line_that_grew() {
    for (growth, expected) in [(0, vec![]), (40 * US, vec![("slowing-down", 2, 0)])] {
        let report = Program::run(400, |program, number| {
            program.launch(1, 5 * MS);
            program.launch(2, MS + growth * number.saturating_sub(200));
        });
        assert_eq!(found(&report), expected);
    }
}

#[test]
fn memory_that_levels_off_is_no_leak() {
    for (until, expected) in [(30, vec![]), (100, vec![("memory-growth", 0, 0)])] {
        let report = Program::run(100, |program, number| {
            program.launch(1, MS);
            if number < until {
                let (call, address, bytes) =
                    (program.trace.call("alloc"), Handle(number + 1), Bytes(32 << 20));
                let (action, space) = (MemoryAction::Allocate, Space::Device);
                program.trace.add(Memory { call, action, space, address, bytes, ..Memory::default() });
            }
            program.wait(2);
        });
        assert_eq!(found(&report), expected);
    }
}

#[test]
fn slow_kernels_are_put_down_to_another_process_only_if_there_is_one() {
    for (processes, slowest, expected) in [(1, 3 * MS, false), (2, 30 * US, false), (2, 3 * MS, true)] {
        let report = Program::run(2000, |program, number| {
            program.launch(1, if number % 50 == 49 { slowest } else { 30 * US });
            let (time, pci) = (program.trace.now, program.trace.text("gpu0"));
            program.trace.add(Sample { time, pci, processes: Some(processes), ..Sample::default() });
        });
        assert_eq!(report.findings.iter().any(|finding| finding.rule == "shared-gpu"), expected);
    }
}

#[test]
fn queued_work_is_put_down_to_what_its_stream_was_told_to_wait_for() {
    for (kind, cause) in [
        (CallKind::HostFunction, Cause::HostCallback),
        (CallKind::StreamWait, Cause::OtherStream),
        (CallKind::EventRecord, Cause::Queued),
    ] {
        let report = Program::run(30, |program, _| {
            let call = program.trace.call("hold");
            program.trace.add(Other { call, kind, stack: StackId(1) });
            program.busy_until = program.busy_until.max(call.start) + Nanos(2 * MS);
            program.launch(2, MS);
        });
        let idle = &report.steps.unwrap().chief.budget.idle[0];
        assert_eq!((idle.cause, (idle.ns.0 + 50 * US) / MS), (cause, 2));
    }
}

#[test]
fn a_stall_that_recurs_is_found_however_seldom_it_does() {
    for every in [10, 50, 150] {
        let report = Program::run(1500, |program, number| {
            program.host(1, HostActivity::GarbageCollection, if number % every == 5 { 2 * every } else { 0 });
            program.launch(2, 10 * MS);
            program.wait(3);
        });
        assert_eq!(found(&report)[0], ("garbage-collection", 1, 2), "{every}");
    }
}

#[test]
fn a_slow_dispatch_does_not_make_the_little_code_beside_it_a_flaw() {
    for (nanos, expected) in [(400 * US, vec![]), (2 * MS, vec![("idle-gaps", 1)])] {
        let report = Program::run(120, |program, number| {
            if number == 0 {
                program.calls_into(10, 1, "/site-packages/jax/_src/pjit.py", "cache_miss");
            }
            program.sample(1, HostActivity::Running, nanos);
            program.sample(1, HostActivity::Dispatch, 900 * US);
            program.launch(10, 2 * MS + number * number * 7 * US % MS);
            // JAX's wait makes no recorded call.
            program.trace.wait(program.busy_until.since(program.trace.now).0);
        });
        assert_eq!(Vec::from_iter(found(&report).iter().map(|&(rule, line, _)| (rule, line))), expected);
    }
}

#[test]
fn a_compilers_trials_are_not_the_users_to_mend() {
    for (function, expected) in [("run", vec!["launch-bound"]), ("autotune_to_one_config", vec![])] {
        let report = Program::run(400, |program, number| {
            if number == 0 {
                let file = "/site-packages/torch/_inductor/runtime/triton_heuristics.py";
                program.calls_into(10, 1, file, function);
            }
            program.trace.wait(50 * US);
            program.launch(10, 5 * US);
        });
        assert_eq!(Vec::from_iter(found(&report).iter().map(|(rule, ..)| *rule)), expected);
    }
}

#[test]
fn the_compile_of_a_backward_pass_has_the_line_of_the_one_before() {
    let report = Program::run(80, |program, number| {
        for (stack, milliseconds) in [(1, 50), (0, 100)] {
            program.host(stack, HostActivity::Compilation, if number % 20 == 0 { milliseconds } else { 0 });
            program.launch(2 + stack, 2 * MS);
            program.wait(4 + stack);
        }
    });
    assert_eq!(found(&report), [("compilation", 1, 0)]);
    assert_eq!(report.findings[0].count, 6);
}

#[test]
fn a_step_that_replays_a_graph_is_not_told_to_begin_with_that() {
    for (has_graph, advice) in [(false, "Capture the step"), (true, "A part of the step is a graph already")]
    {
        let report = Program::run(100, |program, _| {
            for _ in 0..10 {
                program.trace.wait(50 * US);
                program.launch(1, 5 * US);
            }
            program.launch(2, 5 * US);
            if has_graph {
                program.trace.wait(50 * US);
                let call = program.trace.timed_call("replay", 5 * US);
                program.trace.add(Replay { call, stack: StackId(3), ..Replay::default() });
            }
        });
        assert!(report.findings[0].advice.starts_with(advice), "{:?}", report.findings);
    }
}
