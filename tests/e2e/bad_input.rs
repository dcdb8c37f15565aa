//! Each mistake gets one message that names it.

use crate::common::*;
use std::fs;

#[test]
fn a_run_that_cannot_start_says_why_and_leaves_old_traces_alone() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("old.gtrace"), "kept").unwrap();
    fs::copy(built("dlsym"), sandbox.path("app")).unwrap();
    for (line, code, cause) in [
        ("-o old.gtrace no-such-program", 127, "no-such-program: command not found"),
        ("app", 127, "write ./app"),
        ("./missing", 127, "./missing: no such file"),
        ("./old.gtrace", 126, "Permission denied"),
        ("/tmp", 126, "Is a directory"),
        ("-o missing/run.gtrace echo ran", 125, "cannot write missing/run.gtrace"),
        ("-o . echo ran", 125, "not a regular file"),
        ("-o app ./app", 125, "it is the program itself"),
        ("-o %x echo ran", 125, "% must be followed by"),
        ("-o %q{UNSET} echo ran", 125, "UNSET is not set"),
        ("--locale xx_XX echo ran", 125, "\"xx_XX\" is not installed"),
        ("--cupti missing echo ran", 125, "--cupti missing"),
        ("--timer fast echo ran", 125, "expected one of auto, vendor"),
        ("--hang-after soon echo ran", 125, "such as 500ms"),
        ("--ring-size 1 echo ran", 125, "from 64K to 4G"),
        ("--bogus echo ran", 125, "--bogus"),
        ("report --by nothing old.gtrace", 2, "possible values: kernel"),
    ] {
        let outcome = sandbox.gputrace(line).finish();
        assert_eq!((outcome.status.code(), outcome.stdout.as_str()), (Some(code), ""), "{line}");
        assert_has(&outcome.stderr, cause);
    }
    assert_eq!(fs::read(sandbox.path("old.gtrace")).unwrap(), b"kept");
    assert_eq!(sandbox.traces(), ["old.gtrace"]);
    let left: Vec<_> = sandbox.path("").read_dir().unwrap().collect();
    assert_eq!(left.len(), 2, "{left:?}");
}

#[test]
fn a_file_that_is_no_trace_is_named_for_what_it_is() {
    let sandbox = Sandbox::new();
    let newer = [&b"\x89GTRACE\n"[..], &[99, 0, 0, 0], &[0; 8]].concat();
    for (contents, cause) in
        [(&b""[..], "is empty"), (b"name,count\n", "not a gputrace trace"), (&newer, "version 99")]
    {
        fs::write(sandbox.path("bad.gtrace"), contents).unwrap();
        let outcome = sandbox.gputrace("report bad.gtrace --format json").finish();
        assert_eq!((outcome.status.code(), outcome.stdout.as_str()), (Some(2), ""));
        assert_eq!(outcome.stderr.lines().count(), 1);
        assert_has(&outcome.stderr, cause);
    }
    assert_has(&sandbox.gputrace("report missing.gtrace").finish().stderr, "cannot read missing.gtrace");
}

#[test]
fn a_damaged_trace_gives_its_intact_part_and_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.gputrace("-o run.gtrace sh -c").arg("dlsym launch a 3 10; sleep 0.2; dlsym launch b 3 10").ok();
    let whole = fs::read(sandbox.path("run.gtrace")).unwrap();
    let mut partial = 0;
    for at in (21..whole.len()).step_by(17) {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x40;
        fs::write(sandbox.path("bad.gtrace"), flipped).unwrap();
        let report = sandbox.report("bad.gtrace");
        assert_has(&report.notes(), "is damaged or cut off");
        assert!([3, 6].contains(&report.number("/totals/launches")));
        partial += usize::from(report.number("/totals/launches") == 3);
        fs::write(sandbox.path("bad.gtrace"), &whole[..at]).unwrap();
        assert!(sandbox.report("bad.gtrace").number("/totals/launches") <= 6);
    }
    assert!(partial > 0);
}
