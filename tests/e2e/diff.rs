//! `gputrace diff`.

use crate::common::*;

const ALL: &str = "--fail-on launches,bytes,syncs,allocations,time";

/// Traces both lines, and gives the exit code and all the output of their comparison.
fn compare(sandbox: &Sandbox, base: &str, new: &str, options: &str) -> (i32, String) {
    for (name, line) in [("base", base), ("new", new)] {
        sandbox.gputrace(&format!("-o {name}.gtrace {line}")).finish();
    }
    let outcome = sandbox.gputrace(&format!("diff base.gtrace new.gtrace {options}")).finish();
    (outcome.status.code().unwrap(), outcome.stdout + &outcome.stderr)
}

#[track_caller]
fn assert_gives((code, text): (i32, String), expected: i32, part: &str) {
    assert_has(&text, part);
    assert_eq!(code, expected, "{text}");
}

#[test]
fn a_suite_is_judged_test_by_test() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let suite = sandbox.build_suite(&tools, GTESTS[0], "suite.cpp", "suite", "") + " --gtest_filter=Plain*";
    for (new, code, part) in [
        (
            suite.clone(),
            0,
            "Nothing changed.\n\nThe gate passed, in 6 comparisons.\n  Not compared: Plain.Skipped (skipped)",
        ),
        (format!("{suite} --gtest_repeat=3"), 0, "(outside tests) (other tests ran)"),
        (format!("{suite}-*One"), 0, "Plain.One (not in the new run)"),
        (format!("{suite}:Typed*"), 0, "Typed/1.Size (new)"),
        (format!("{suite}.typo:Typed*"), 2, "no test ran to its end in both runs"),
        (format!("env EXTRA_COPY=1 {suite}"), 1, "Plain.One: allocations 1 -> 2 (+1)"),
        (format!("env SLOWER=1 {suite}"), 1, "Plain.ThreeSlow: time 6.00 ms -> 7.20 ms (+20%)"),
        (format!("env FAIL=1 {suite}"), 1, "Plain.FourIfAllIsWell failed."),
        (format!("env CRASH=0 {suite}"), 1, "Plain.FourIfAllIsWell crashed."),
        (format!("env CRASH=256 {suite}"), 1, "ended before its tests did"),
    ] {
        assert_gives(compare(&sandbox, &suite, &new, ALL), code, part);
    }
}

#[test]
fn a_program_without_tests_is_judged_as_a_whole() {
    let (sandbox, base) = (Sandbox::new(), "proc launch work 10 100000");
    for (new, rules, code, part) in [
        ("proc launch work 20 100000", "", 0, "10 -> 20 (+10)"),
        ("proc launch work 20 100000", "--fail-on launches", 1, "(whole run): launches 10 -> 20"),
        ("proc launch work 11 100000", "--fail-on launches:10%", 0, "passed"),
        ("proc launch work 5 100000", ALL, 0, "passed"),
        ("proc launch work 10 100400", "--fail-on time:0%", 0, "Nothing changed"),
        ("proc launch work 10 120000", "--fail-on time=25%", 0, "+20%"),
        ("proc launch work 5 100000 raise 11", "--fail-on launches", 1, "killed by SIGSEGV"),
        ("proc launch fault 1 10 sync", "--fail-on launches", 1, "The GPU faulted"),
        ("true", "--fail-on launches", 2, "the new run has no GPU work"),
        (
            "--timer events proc launch work 10 100000",
            "--fail-on time",
            2,
            "timers differ (vendor and events)",
        ),
        ("--timer events proc launch work 10 100000", "--fail-on launches", 0, "passed"),
        ("--graphs whole proc graph 1 0", "--fail-on launches", 2, "nodes were not seen"),
        ("--ring-size 64K proc launch work 200000 1", "--fail-on syncs", 2, "dropped or missing records"),
        (base, "--fail-on speed", 2, "there is no rule \"speed\"; the rules are launches"),
    ] {
        assert_gives(compare(&sandbox, base, new, rules), code, part);
    }
}

#[test]
fn changes_come_largest_first_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let lines = [
        "proc launch gone 1 50000 launch same 1 10 launch grew 1 1000",
        "proc launch <a|b> 1 900000 launch same 1 10 launch grew 2 1000 copies",
    ];
    let (_, json) = compare(&sandbox, lines[0], lines[1], "--format json");
    let json = Report(serde_json::from_str(&json).unwrap());
    let changes =
        json.rows("changes").iter().map(|row| format!("{} {}", row["name"], row["change"]).replace('"', ""));
    assert_eq!(
        changes.take(4).collect::<Vec<_>>(),
        ["<a|b> appeared", "gone vanished", "grew changed", "HtoD appeared"]
    );
    let (_, markdown) =
        compare(&sandbox, lines[0], lines[1], "--format markdown --fail-on bytes --junit out.xml");
    assert_has(&markdown, "**The gate failed.**");
    assert_has(&markdown, "| appeared | 900 us | 1 | - | - | \\<a\\|b\\> |");
    assert_has(
        &std::fs::read_to_string(sandbox.path("out.xml")).unwrap(),
        "<failure message=\"bytes 0 B -&gt; 4.42 KiB",
    );
}

#[test]
fn a_saved_report_is_a_base_however_it_was_saved() {
    let sandbox = Sandbox::new();
    sandbox.trace("proc launch work 10 100000");
    let json = sandbox.gputrace("report run.gtrace --format json").ok().stdout;
    let wide: Vec<_> = format!("\u{feff}{json}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (saved, code, part) in [
        (json.clone().into_bytes(), 0, "passed"),
        (format!("\u{feff}{}", json.replace('\n', "\r\n")).into(), 0, "passed"),
        (wide, 0, "passed"),
        (json.replace("Stand-in GPU", "Other GPU").into(), 2, "GPUs differ (Other GPU and Stand-in GPU)"),
        (json.replace("\"schema\": 1", "\"schema\": 9").into(), 2, "schema 9; install a newer gputrace"),
        (json[..200].into(), 2, "neither a trace nor a report"),
        (b"{\"name\": 1}".into(), 2, "missing field `schema`"),
        (Vec::new(), 2, "base.json: the file is empty"),
    ] {
        std::fs::write(sandbox.path("base.json"), saved).unwrap();
        let outcome = sandbox.gputrace(&format!("diff base.json run.gtrace {ALL}")).finish();
        assert_gives((outcome.status.code().unwrap(), outcome.stdout + &outcome.stderr), code, part);
    }
}

#[test]
fn steps_that_are_unlike_each_other_get_a_warning() {
    // Once mended, the first program has so little besides its layers that each passes for a step.
    for (pair, is_doubtful) in [("host-tensor", true), ("item", false)] {
        let [base, new] = ["", "-mended"].map(|twin| recorded(&format!("pairs/{pair}{twin}")));
        let said = Sandbox::new().gputrace(&format!("diff {base} {new} --per-step")).ok().stderr;
        assert_eq!(said.contains("38 kernels in the base, and 3 in the new run"), is_doubtful, "{said}");
        assert_eq!(said.is_empty(), !is_doubtful, "{said}");
    }
}
