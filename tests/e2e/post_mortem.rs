//! What the summary says of a death or a GPU fault.

use crate::common::*;
use gputrace_trace::file::{Origin, SegmentBuilder, header};
use gputrace_trace::record::{Process, ProcessEnd, Record, RunEnd};
use gputrace_trace::units::{Key, Time};

fn summary(line: &str) -> String {
    Sandbox::new().gputrace(line).finish().stderr
}

#[test]
fn a_gpu_fault_is_named_with_the_call_that_found_it_and_the_suspects() {
    let text = summary(
        "--stacks off --timer off proc launch good 3 10 wait launch fault 1 10 launch queued 1000 10 sync sync",
    );
    assert_has(
        text.lines().nth(1).unwrap(),
        "an illegal memory access (error 700), first returned by cuCtxSynchronize",
    );
    let shape = "<<<4x2x1, 32x1x1>>>";
    assert_has(
        &text,
        &format!(
            "    finished    good {shape}\n    unconfirmed fault {shape}\n    unconfirmed queued {shape}"
        ),
    );
    assert_has(&text, "unconfirmed 996 more operations");
}

#[test]
fn a_host_crash_is_told_from_a_fault_and_shows_the_last_copies() {
    let text = summary("proc copies raise 11");
    assert_has(&text, "killed by SIGSEGV)");
    assert_has(
        text.lines().nth(1).unwrap(),
        "crashed on the host with SIGSEGV. No GPU call had reported a fault",
    );
    assert_has(&text, "finished    DtoH 28 B device -> pageable");
}

#[test]
fn a_kill_says_how_long_a_stretch_has_no_times() {
    let text = summary("proc launch endless 1 900000000000 raise 9");
    for part in ["killed by SIGKILL.", "unconfirmed endless", "It was submitted in the last"] {
        assert_has(&text, part);
    }
}

#[test]
fn an_ordinary_end_has_no_post_mortem() {
    for line in ["proc launch work 1 10 fail sync exit 3", "proc fork launch work 1 10 join sync"] {
        assert!(!summary(line).contains("last operations"), "{line}");
    }
}

#[test]
fn work_before_a_kernel_that_never_ends_keeps_its_times() {
    let sandbox = Sandbox::new();
    let (mut child, _) = sandbox
        .gputrace("proc launch good 2000 100 graph 2 0 launch endless 1 900000000000 pause raise 9")
        .start();
    let timed = || sandbox.report("proc.gtrace").kernels("timed");
    eventually(|| timed() == "endless=0 first_node=2 good=2000 second_node=2");
    drop(child.stdin.take());
    assert_has(
        &Outcome::from(child.wait_with_output().unwrap()).stderr,
        "There are no GPU times for the last",
    );
    // The second replay may have had more nodes than were seen, so only the first has a time.
    assert_eq!(sandbox.report("proc.gtrace").number("/totals/graph_ns"), 50_000);
}

#[test]
fn a_time_that_was_read_early_counts_once() {
    let report = Sandbox::new().trace("proc graph 3 0 launch work 20 20000000 sync");
    assert_eq!(
        (report.completeness(), report.kernels("count").as_str()),
        ([26, 26, 0, 0], "first_node=3 second_node=3 work=20")
    );
}

#[test]
fn the_signal_is_that_of_the_launched_process_however_slowly_it_goes() {
    let segment = |process, records: &[Record]| {
        let mut segment = SegmentBuilder::new(&|_| Vec::new());
        for record in records {
            segment.push(record);
        }
        segment.finish(Origin { process: Key(process), ..Origin::default() })
    };
    let gone = |pid| {
        [Process { pid, ..Process::default() }.into(), ProcessEnd { ended: Time(1), orderly: false }.into()]
    };
    let reaped = RunEnd { ended: Time(900_000_000), code: 0, signal: 9, pid: 7 };
    let (sandbox, trace) = (
        Sandbox::new(),
        [header(Key(1)), segment(1, &gone(7)), segment(2, &gone(8)), segment(0, &[reaped.into()])],
    );
    std::fs::write(sandbox.path("run.gtrace"), trace.concat()).unwrap();
    let text = sandbox.gputrace("report run.gtrace").ok().stdout;
    assert_has(&text, "Process 7 ended as the program was killed by SIGKILL");
    assert!(!text.contains("Process 8 ended as"), "{text}");
}
