//! What the summary says of a death or a GPU fault.

use crate::common::*;

fn summary(line: &str) -> String {
    Sandbox::new().gputrace(line).finish().stderr
}

#[test]
fn a_gpu_fault_is_named_with_the_call_that_found_it_and_the_suspects() {
    let text =
        summary("--timer off proc launch good 3 10 wait launch fault 1 10 launch queued 1000 10 sync sync");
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
