//! Steps are found in loops of many shapes, and their budget adds up.

mod common;

use common::generated::{Trace, has_note};
use gputrace_report::attribute::Selection;
use gputrace_report::model::{Cause, Loop, Phase, Steps};
use gputrace_report::{Analysis, Input, Names, Report};
use gputrace_trace::record::{
    Call, Direction, Launch, Losses, Memory, MemoryAction, Outcome, Space, TimerKind, Timing, Wait, Window,
};
use gputrace_trace::units::{Bytes, Correlation, Handle, Nanos, StreamId};

const US: u64 = 1000;
const MS: u64 = 1_000_000;

fn kernels(trace: &mut Trace, names: &str, nanos: u64) {
    for name in names.split(' ') {
        trace.launch(name, nanos);
    }
}

fn sync(trace: &mut Trace) {
    let call = trace.call("sync");
    trace.add(Wait { call, ..Wait::default() });
}

fn read_back(trace: &mut Trace) {
    trace.copy(Direction::DeviceToHost, 4, US);
    sync(trace);
}

fn forward(trace: &mut Trace, layers: usize) {
    kernels(trace, "embed positions cos sin mask", 10 * US);
    for _ in 0..layers {
        kernels(trace, "norm gemm rotate attention gemm add norm gemm silu gemm add", 10 * US);
    }
    kernels(trace, "norm gemm softmax pick", 10 * US);
}

/// With 8 layers it makes 192 calls, and takes 1.92 ms.
fn train(trace: &mut Trace, layers: usize) {
    forward(trace, layers);
    kernels(trace, "fill softmax' gemm gemm norm'", 10 * US);
    for _ in 0..layers {
        kernels(trace, "gemm gemm silu' gemm gemm norm' attention' rotate gemm gemm norm'", 10 * US);
    }
    kernels(trace, "embed' adam", 10 * US);
}

/// Each call takes 1 ns besides its kernel.
fn training_us(layers: usize) -> u64 {
    (16 + 22 * layers as u64) * (10 * US + 1) / US
}

fn run_with(selection: Selection, program: impl FnOnce(&mut Trace)) -> Report {
    let mut trace = Trace::new();
    program(&mut trace);
    trace.end();
    let file = trace.file();
    let mut analysis = Analysis::new(vec![Input::open(file.path()).unwrap()], selection);
    analysis.keep_each_step();
    analysis.finish().unwrap().report(Names::Short)
}

fn run(program: impl FnOnce(&mut Trace)) -> Report {
    run_with(Selection::default(), program)
}

fn repeated(count: u64, step: impl Fn(&mut Trace, u64)) -> impl FnOnce(&mut Trace) {
    move |trace| (0..count).for_each(|number| step(trace, number))
}

fn steps_of(count: u64, step: impl Fn(&mut Trace, u64)) -> Steps {
    run(repeated(count, step)).steps.unwrap()
}

/// With warm-up, and the median in microseconds.
fn shape(steps: &Loop) -> (u64, u64) {
    (steps.warm_up_steps + steps.count, steps.median_ns.0 / US)
}

fn phases(steps: &Steps, phase: Phase) -> Vec<u64> {
    steps
        .each
        .iter()
        .filter(|step| step.loop_number == 1 && step.phase == phase)
        .map(|step| step.step)
        .collect()
}

/// In microseconds.
fn idle(steps: &Loop, cause: Cause) -> u64 {
    steps.budget.idle.iter().filter(|idle| idle.cause == cause).map(|idle| idle.ns.0).sum::<u64>() / US
}

#[test]
fn a_step_of_training_is_not_a_layer_or_a_half() {
    for layers in [1, 2, 3, 8, 32, 80] {
        let steps = steps_of(20, |trace, _| train(trace, layers));
        assert_eq!(shape(&steps.chief), (20, training_us(layers)), "{layers} layers");
        assert_eq!((steps.chief.warm_up_steps, steps.other_loops.len()), (1, 0), "{layers} layers");
    }
}

#[test]
fn a_step_of_inference_is_not_a_layer() {
    for layers in [2, 12, 80] {
        let steps = steps_of(20, |trace, _| forward(trace, layers));
        assert_eq!(shape(&steps.chief), (20, 90 + 110 * layers as u64), "{layers} layers");
    }
}

#[test]
fn logging_now_and_then_does_not_make_one_step_of_many() {
    for period in [2, 5, 10, 50] {
        let steps = steps_of(400, |trace, number| {
            train(trace, 8);
            if number % period == 0 {
                read_back(trace);
            }
        });
        assert_eq!(
            (steps.chief.warm_up_steps + steps.chief.count, steps.chief.interrupted),
            (400, 0),
            "{period}"
        );
    }
}

#[test]
fn a_token_is_the_step_of_generation() {
    let steps = steps_of(6, |trace, request| {
        trace.copy(Direction::HostToDevice, 512, US);
        kernels(trace, "tokens lengths stop_list", 10 * US);
        for _ in 0..30 + request * 7 {
            forward(trace, 12);
            read_back(trace);
        }
    });
    assert_eq!(shape(&steps.chief), (285, 1411));
}

#[test]
fn a_request_is_the_step_of_a_server() {
    let steps = steps_of(50, |trace, _| {
        trace.wait(5 * MS);
        for _ in 0..32 {
            kernels(trace, "gemm norm scores softmax mix", 10 * US);
        }
        read_back(trace);
    });
    assert_eq!((steps.chief.count, steps.chief.median_ns.0 / US), (49, 6601));
    assert_eq!(idle(&steps.chief, Cause::HostCode), 5000);
}

#[test]
fn an_iteration_is_the_step_of_a_solver() {
    for period in [1, 10, 100] {
        let steps = steps_of(1000, |trace, number| {
            kernels(trace, "spmv dot axpy axpy dot update", 50 * US);
            if number % period == 0 {
                read_back(trace);
            }
        });
        assert_eq!(shape(&steps.chief), (1000, 300 + u64::from(period == 1)), "{period}");
    }
}

#[test]
fn steps_may_vary_in_their_calls_and_their_time() {
    let steps = steps_of(101, |trace, number| {
        trace.copy(Direction::HostToDevice, 512, US);
        train(trace, 7 + number as usize % 3);
        trace.launch("varies", number * 10 * US);
    });
    assert_eq!((steps.chief.count, steps.chief.interrupted, steps.chief.slowest_step), (100, 0, 99));
    assert!(steps.chief.median_ns < steps.chief.p99_ns && steps.chief.p99_ns < steps.chief.slowest_ns);
}

#[test]
fn a_compile_an_evaluation_and_a_checkpoint_are_told_apart_and_left_out_of_the_times() {
    let steps = steps_of(100, |trace, number| {
        trace.copy(Direction::HostToDevice, 512, US);
        if number == 29 {
            trace.wait(900 * MS);
            trace.launch("compiled", 10 * US);
        }
        train(trace, 8);
        if number == 49 {
            (0..8).for_each(|_| forward(trace, 8));
        } else if number == 69 {
            (0..4).for_each(|_| trace.copy(Direction::DeviceToHost, 1 << 28, 20 * MS));
        }
    });
    let found = [Phase::WarmUp, Phase::NewKernels, Phase::OtherWork, Phase::Checkpoint]
        .map(|phase| phases(&steps, phase));
    assert_eq!(found, [[1], [30], [50], [70]]);
    assert_eq!((steps.chief.count, steps.chief.interrupted, steps.chief.slowest_ns.0 / US), (99, 3, 1921));
}

#[test]
fn each_of_two_loops_is_found() {
    let report = run(|trace| {
        repeated(50, |trace, _| kernels(trace, "assemble smooth", MS))(trace);
        repeated(200, |trace, _| train(trace, 8))(trace);
    });
    let steps = report.steps.unwrap();
    assert_eq!((shape(&steps.chief), shape(&steps.other_loops[0])), ((200, 1920), (50, 2000)));
    assert_eq!(steps.warm_up_ns, Some(steps.other_loops[0].start_ns));
}

#[test]
fn autotuning_is_warm_up_though_it_takes_longer_than_the_steps() {
    let report = run(|trace| {
        for candidate in 0..200 {
            (0..10).for_each(|_| kernels(trace, &format!("flush candidate{candidate}"), 100 * US));
        }
        repeated(30, |trace, _| train(trace, 8))(trace);
    });
    let steps = report.steps.unwrap();
    assert_eq!((shape(&steps.chief), steps.other_loops.len()), ((30, 1920), 0));
    assert_eq!(steps.warm_up_ns.unwrap().0 / MS, 401);
}

#[test]
fn a_run_far_longer_than_the_timeline_loses_no_step() {
    for (count, layers) in [(3000, 8), (333, 80)] {
        let steps = steps_of(count, |trace, _| train(trace, layers));
        assert_eq!((shape(&steps.chief), steps.other_loops.len()), ((count, training_us(layers)), 0));
        assert_eq!(steps.chief.slowest_ns, steps.chief.median_ns);
    }
    assert_eq!(shape(&steps_of(400_000, |trace, _| trace.launch("only", US)).chief), (400_000, 1));
}

#[test]
fn a_loop_that_has_settled_may_still_be_interrupted_or_end() {
    let report = run(|trace| {
        for number in 1..=4000 {
            trace.copy(Direction::HostToDevice, 512, US);
            train(trace, 8);
            if number == 2500 {
                (0..8).for_each(|_| forward(trace, 8));
            }
        }
        repeated(1000, |trace, _| kernels(trace, "assemble smooth", MS))(trace);
    });
    let steps = report.steps.unwrap();
    assert_eq!((shape(&steps.chief), shape(&steps.other_loops[0])), ((4000, 1921), (1000, 2000)));
    assert_eq!(phases(&steps, Phase::OtherWork), [2500]);
}

#[test]
fn each_gap_goes_to_its_cause_and_all_adds_up() {
    let steps = steps_of(21, |trace, _| {
        trace.wait(3 * MS);
        trace.launch("first", MS);
        trace.wait(20 * US);
        trace.launch("second", MS);
        sync(trace);
        trace.wait(70 * US);
        trace.launch("third", MS);
        let call = Call { duration: Nanos(500 * US), ..trace.call("allocate") };
        let (action, space) = (MemoryAction::Allocate, Space::Device);
        trace.add(Memory { call, action, space, address: Handle(1), bytes: Bytes(1), ..Memory::default() });
        trace.wait(500 * US);
        trace.launch_after("fourth", 900 * US, MS);
        trace.wait(1900 * US);
    });
    let chief = &steps.chief;
    let causes = [
        Cause::HostCode,
        Cause::Launching,
        Cause::Synchronization,
        Cause::DriverCall,
        Cause::Queued,
        Cause::Tracing,
    ];
    assert_eq!(causes.map(|cause| idle(chief, cause)), [3000, 20 - 6, 70 - 6, 500, 900, 6 + 6]);
    assert_eq!(chief.budget.busy_ns, Some(Nanos(4 * MS)));
    assert_eq!(chief.budget.idle.iter().map(|idle| idle.ns).sum::<Nanos>() + Nanos(4 * MS), chief.mean_ns);
}

#[test]
fn a_step_that_is_one_inner_loop_after_another_is_found() {
    let steps = steps_of(40, |trace, _| {
        (0..12).for_each(|_| kernels(trace, "gemm gelu norm", 100 * US));
        (0..20).for_each(|_| kernels(trace, "square sum", 50 * US));
    });
    assert_eq!(shape(&steps.chief), (40, 5600));
}

#[test]
fn host_code_that_a_queue_hides_is_no_idle_time_and_the_step_is_the_gpus() {
    let steps = steps_of(50, |trace, number| {
        trace.launch_after("ahead", number * 9 * MS, 10 * MS);
        trace.wait(MS - 1);
    });
    assert_eq!((shape(&steps.chief), steps.chief.budget.busy_ns), ((50, 10_000), Some(Nanos(10 * MS))));
}

#[test]
fn a_gap_that_later_work_of_another_stream_fills_is_no_idle_time() {
    let steps = steps_of(20, |trace, _| {
        trace.stream = StreamId(1);
        trace.launch_after("waits", 4 * MS, MS);
        trace.stream = StreamId(2);
        trace.launch_after("fills", 0, 3 * MS);
        trace.wait(5 * MS);
    });
    assert_eq!((steps.chief.budget.busy_ns, idle(&steps.chief, Cause::Queued)), (Some(Nanos(4 * MS)), 1000));
}

#[test]
fn a_run_without_steps_has_the_budget_as_a_whole() {
    let report = run(|trace| {
        trace.launch("first", MS);
        trace.wait(7 * MS);
        trace.launch("second", 2 * MS);
    });
    let whole = report.budget.unwrap();
    assert!(report.steps.is_none());
    assert_eq!((whole.duration_ns.0 / US, whole.budget.busy_ns), (10_000, Some(Nanos(3 * MS))));
    assert_eq!(whole.budget.idle[0].cause, Cause::HostCode);
}

#[test]
fn a_very_long_run_of_allocations_keeps_its_time() {
    let report = run(|trace| {
        trace.launch("first", MS);
        for address in 1..=300_000 {
            trace.wait(US - 1);
            trace.memory(MemoryAction::Allocate, address);
        }
        trace.launch("second", MS);
    });
    let whole = report.budget.unwrap();
    assert_eq!(
        (whole.duration_ns.0 / US, whole.budget.idle[0].cause, whole.budget.idle[0].ns),
        (302_000, Cause::DriverCall, Nanos(300 * MS))
    );
}

#[test]
fn steady_says_when_it_has_found_no_warm_up() {
    let report =
        run_with(Selection { is_steady: true, ..Selection::default() }, |trace| trace.launch("once", MS));
    assert!(report.totals.launches == 1 && has_note(&report, "--steady leaves nothing out"));
}

#[test]
fn a_small_loop_among_other_work_is_not_the_programs() {
    let report = run(|trace| {
        (0..6).for_each(|_| trace.launch("clear", US));
        (0..100).for_each(|stage| trace.launch(&format!("stage{stage}"), MS));
    });
    assert!(report.steps.is_none() && report.budget.is_some());
}

#[test]
fn a_range_may_name_the_step() {
    let selection = Selection { step_ranges: vec!["epoch *".into()], ..Selection::default() };
    let epoch = |trace: &mut Trace, number| {
        trace.range(&format!("epoch {number}"), repeated(10, |trace, _| train(trace, 8)))
    };
    assert_eq!(shape(&run_with(selection, repeated(4, epoch)).steps.unwrap().chief), (4, 19_201));
}

#[test]
fn a_long_named_step_is_whole_or_missing() {
    for (launches, expected) in [(100_000, Some((3, 100_000))), (200_000, None)] {
        let selection = Selection { step_ranges: vec!["epoch".into()], ..Selection::default() };
        let epoch = |trace: &mut Trace, _| {
            trace.range("epoch", repeated(launches, |trace, _| trace.launch("work", US - 1)))
        };
        assert_eq!(run_with(selection, repeated(3, epoch)).steps.map(|steps| shape(&steps.chief)), expected);
    }
}

#[test]
fn steady_leaves_out_warm_up_and_keeps_the_same_steps() {
    let program = |trace: &mut Trace| {
        trace.launch("set-up", MS);
        trace.wait(500 * MS);
        repeated(11, |trace, _| train(trace, 8))(trace);
    };
    let steady = run_with(Selection { is_steady: true, ..Selection::default() }, program);
    assert_eq!((steady.totals.launches, steady.filter.as_deref()), (10 * 192, Some("--steady")));
    assert_eq!(steady.totals.recorded_ns.unwrap().0 / US, 19_201);
    assert_eq!(steady.steps.unwrap().chief.count, run(program).steps.unwrap().chief.count);
}

fn untimed(trace: &mut Trace, correlation: u32) {
    let (call, name) =
        (Call { correlation: Correlation(correlation), ..trace.call("launch") }, trace.text("work"));
    trace.add(Launch { call, name, ..Launch::default() });
}

#[test]
fn without_gpu_times_the_steps_are_the_hosts_and_have_no_budget() {
    let report = run(|trace| {
        trace.add(Timing { timer: TimerKind::Off, ..Timing::default() });
        repeated(20, |trace, _| (trace.wait(MS), untimed(trace, 0)).1)(trace);
    });
    let steps = report.steps.unwrap();
    assert_eq!((shape(&steps.chief), steps.chief.budget.busy_ns), ((20, 1000), None));
    assert!(steps.chief.budget.idle.is_empty() && steps.each.iter().all(|step| step.busy_ns.is_none()));
}

#[test]
fn a_step_that_lacks_a_time_is_counted_and_has_none() {
    let steps = steps_of(20, |trace, number| {
        trace.launch("first", MS);
        if number == 9 { (untimed(trace, 1 << 30), trace.wait(MS)).0 } else { trace.launch("work", MS) }
    });
    assert_eq!((steps.chief.count, phases(&steps, Phase::Untimed)), (19, vec![10]));
    assert_eq!(steps.each[9].duration_ns, None);
}

#[test]
fn a_pause_is_no_idle_time() {
    let report = run(|trace| {
        for _ in 0..2 {
            trace.add(Window { time: trace.now, is_open: true });
            repeated(10, |trace, _| train(trace, 8))(trace);
            trace.add(Window { time: trace.now, is_open: false });
            trace.wait(1000 * MS);
        }
    });
    let steps = report.steps.unwrap();
    assert_eq!(
        (shape(&steps.chief), steps.chief.slowest_ns.0 / US, steps.warm_up_ns),
        ((20, 1920), 1920, None)
    );
}

#[test]
fn there_are_no_steps_where_calls_are_dropped_filtered_or_of_tests() {
    let program = |trace: &mut Trace| repeated(20, |trace, _| train(trace, 2))(trace);
    let dropped = run(|trace| (program(trace), trace.add(Losses { operations: 1, ..Losses::default() })).0);
    let filtered = run_with(Selection { names: vec!["gemm".into()], ..Selection::default() }, program);
    let suite = run(|trace| trace.test("Trains", Outcome::Passed, program));
    for report in [dropped, filtered, suite] {
        assert!(report.steps.is_none() && report.budget.is_none());
    }
}
