//! What looks like a secret is masked before it is written.

use crate::common::*;
use gputrace_trace::file::{self, Origin, Reader};
use gputrace_trace::record::{Record, Run};
use gputrace_trace::text::StringTable;
use gputrace_trace::units::Key;
use std::fs;
use std::os::unix::fs::symlink;

/// Every secret here has this in it.
const SECRET: &str = "s3cr3t";
const ARGUMENTS: &str = "launch work 1 10 exit 0 --hf-token s3cr3t-a --max-tokens 512 --tokenizer gpt2 \
                         redis://me:s3cr3t-b@localhost s3cr3t-of-a-variable";
const MASKED: &str = "exit 0 --hf-token *** --max-tokens 512 --tokenizer gpt2 redis://me:***@localhost ***";

/// The command and the notes as the trace has them, which is compressed.
fn texts_in(sandbox: &Sandbox, trace: &str) -> String {
    let mut reader = Reader::new(fs::File::open(sandbox.path(trace)).unwrap()).unwrap();
    let mut strings = StringTable::default();
    let mut ids = Vec::new();
    while let Some(segment) = reader.next_segment().unwrap() {
        segment.records(&mut strings, |record| match record {
            Record::Run(run) => ids.push(run.command),
            Record::Note(note) => ids.push(note.text),
            _ => {}
        });
    }
    ids.iter().map(|&id| String::from_utf8_lossy(strings.get(id)).replace('\0', " ") + "\n").collect()
}

fn assert_no_output_has_a_secret(sandbox: &Sandbox, trace: &str) {
    let baseline = sandbox.gputrace(&format!("report --format json {trace}")).ok().stdout;
    assert!(baseline.contains("--hf-token") && !baseline.contains(SECRET), "{baseline}");
    for name in ["page.html", "chrome.json", "run.pftrace", "run.sqlite"] {
        sandbox.gputrace(&format!("export {trace} -o {name}")).ok();
        assert!(!String::from_utf8_lossy(&fs::read(sandbox.path(name)).unwrap()).contains(SECRET), "{name}");
    }
}

#[test]
fn secrets_reach_neither_the_trace_nor_the_page_nor_the_baseline() {
    for is_bare in [false, true] {
        let sandbox = Sandbox::new();
        let line = format!("env API_KEY=s3cr3t-c dlsym {ARGUMENTS}");
        let mut command =
            sandbox.with_option(is_bare, "-o run.gtrace", ("GPUTRACE_OUTPUT", "run.gtrace"), &line);
        assert!(!command.env("DB_PASSWORD", "s3cr3t-of-a-variable").ok().stderr.contains(SECRET));
        let texts = texts_in(&sandbox, "run.gtrace");
        assert_has(&texts, MASKED);
        assert!(!texts.contains(SECRET), "{texts}");
        assert_no_output_has_a_secret(&sandbox, "run.gtrace");
    }
}

#[test]
fn the_program_gets_its_secrets_and_advice_that_repeats_the_command_does_not() {
    let sandbox = Sandbox::new();
    symlink("/usr/bin/env", sandbox.path("srun")).unwrap();
    let outcome = sandbox.gputrace("-o run.gtrace ./srun echo --password s3cr3t").ok();
    assert_eq!(outcome.stdout, "--password s3cr3t\n");
    assert_has(&outcome.stderr, "./srun gputrace echo --password");
    assert!(!(outcome.stderr + &texts_in(&sandbox, "run.gtrace")).contains(SECRET));
}

#[test]
fn secrets_in_the_trace_of_an_earlier_release_go_no_further() {
    let sandbox = Sandbox::new();
    let mut strings = StringTable::default();
    let run = Run { command: strings.intern(b"app\0--hf-token\0s3cr3t"), ..Run::default() };
    let segments = file::segments(Origin::default(), &[run.into()], &|id| strings.get(id).to_vec());
    fs::write(sandbox.path("old.gtrace"), [file::header(Key(1)), segments].concat()).unwrap();
    assert_no_output_has_a_secret(&sandbox, "old.gtrace");
}
