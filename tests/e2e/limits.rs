//! Input beyond the stated limits is refused, and a page says what it leaves out.

use crate::common::*;
use gputrace_trace::file::{Origin, framed, header, segments};
use gputrace_trace::record::{
    ActivityKind, Annotation, AnnotationKind, Call, GpuActivity, Launch, Memory, MemoryAction, Outcome,
    ProcessEnd, Record, Scope, ScopeKind, Space, Verdict,
};
use gputrace_trace::text::StringTable;
use gputrace_trace::units::{Bytes, Correlation, DeviceId, GpuTime, Handle, Key, Nanos, StreamId, Time};
use serde_json::Value;

/// A segment of launches that have one column, all 0.
fn empty_launches(batch: u8, rows: u32) -> Vec<u8> {
    let count = [rows | 0x80, rows >> 7 | 0x80, rows >> 14 | 0x80, rows >> 21].map(|bits| bits as u8);
    framed(&[&[1, batch, 0, 0, 10], &count[..], &[1], &count, &vec![0; rows as usize]].concat())
}

#[test]
fn every_command_refuses_too_many_rows() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("rows.gtrace"), [header(Key(1)), empty_launches(1, 60 << 20)].concat())
        .unwrap();
    for line in [
        "report rows.gtrace",
        "report rows.gtrace --by op --format csv",
        &format!("report {} rows.gtrace", recorded("overlap")),
        &format!("diff {} rows.gtrace", recorded("overlap")),
        "export rows.gtrace -o out.html",
        "export rows.gtrace -o out.pftrace",
        "export rows.gtrace -o out.json",
        "export rows.gtrace -o out.sqlite",
    ] {
        let capped = format!("ulimit -v 3000000 && exec \"$0\" {line}");
        let outcome = sandbox.command("sh").args(["-c", &capped, GPUTRACE]).finish();
        assert_eq!(outcome.status.code(), Some(2), "{line}: {outcome:?}");
        assert_has(&outcome.stderr, "cannot read rows.gtrace: it is beyond a limit of the trace format");
        assert_has(&outcome.stderr, "more than 1048576 records");
    }
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 1);
}

#[test]
fn the_part_before_a_limit_can_be_read_as_the_error_says() {
    let sandbox = Sandbox::new();
    let good = [header(Key(1)), empty_launches(1, 100)].concat();
    std::fs::write(sandbox.path("rows.gtrace"), [&good[..], &empty_launches(2, 2 << 20)].concat()).unwrap();
    assert_has(&sandbox.gputrace("report rows.gtrace").finish().stderr, &format!("`head -c {}`", good.len()));
    std::fs::write(sandbox.path("rows.gtrace"), good).unwrap();
    assert_eq!(sandbox.report("rows.gtrace").number("/totals/launches"), 100);
}

/// Letters that stand for a number, so that no name folds with another.
fn word(number: u32) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect()
}

/// Each of `count` tests has a kernel, a stream and a range of its own. The last and cheapest fails.
fn write_suite(sandbox: &Sandbox, count: u32) {
    let mut texts = StringTable::default();
    let mut records = Vec::<Record>::new();
    for number in 1..=count {
        let time = Time(u64::from(number) * 1_000_000);
        let [test, kernel, range] = ["test", "kernel", "range"]
            .map(|kind| texts.intern(format!("{kind}_{}", word(number)).as_bytes()));
        let correlation = Correlation(number);
        let call =
            Call { start: time + Nanos(20), stream: StreamId(number.into()), correlation, ..Call::default() };
        let push = Annotation {
            kind: AnnotationKind::Push,
            time,
            id: number.into(),
            name: range,
            ..Annotation::default()
        };
        let activity = GpuActivity {
            kind: ActivityKind::Call,
            correlation,
            start: GpuTime(time.0 + 30),
            duration: Nanos((1 + count - number).into()),
            ..GpuActivity::default()
        };
        let allocation = Memory {
            call: Call { start: time + Nanos(10), device: DeviceId(number % 10), ..Call::default() },
            action: MemoryAction::Allocate,
            space: Space::Device,
            address: Handle(number.into()),
            bytes: Bytes(1),
            ..Memory::default()
        };
        let outcome = if number == count { Outcome::Failed } else { Outcome::Passed };
        records.extend::<[Record; 7]>([
            Scope { time, kind: ScopeKind::Test, name: test }.into(),
            push.into(),
            allocation.into(),
            Launch { call, name: kernel, ..Launch::default() }.into(),
            activity.into(),
            Annotation { kind: AnnotationKind::End, time: time + Nanos(40), ..push }.into(),
            Verdict { test: time, outcome }.into(),
        ]);
    }
    records.push(ProcessEnd { ended: Time(u64::from(count + 1) * 1_000_000), orderly: true }.into());
    let body =
        segments(Origin { process: Key(1), batch: 1, part: 0 }, &records, &|id| texts.get(id).to_vec());
    std::fs::write(sandbox.path("suite.gtrace"), [header(Key(1)), body].concat()).unwrap();
}

#[test]
fn a_page_says_what_it_leaves_out_and_keeps_a_failed_test() {
    let sandbox = Sandbox::new();
    write_suite(&sandbox, 4000);
    sandbox.gputrace("export suite.gtrace -o out.html").ok();
    let page = std::fs::read_to_string(sandbox.path("out.html")).unwrap();
    let line =
        page.lines().find_map(|line| line.strip_prefix(r#"<script id="data" type="application/json">"#));
    let data: Value = serde_json::from_str(line.unwrap().strip_suffix("</script>").unwrap()).unwrap();
    for cut in [
        "The page has 3,000 of the 4,000 kernels.",
        "The page has 3,000 of the 4,000 tests.",
        "The page has 3,000 of the 4,000 ranges.",
        "The chart Allocated has only its first 8 lines.",
        "There are many streams",
    ] {
        assert_has(&data["cuts"].to_string(), cut);
    }
    let report = Report(data["report"].clone());
    assert_eq!(report.row("tests", &format!("test_{}", word(4000)))["status"], "failed");
    assert!(report.rows("kernels").iter().all(|kernel| kernel["histogram"][0] == 1));
}

#[test]
fn timelines_have_every_name() {
    let sandbox = Sandbox::new();
    // Perfetto's table of names starts afresh on the way.
    write_suite(&sandbox, 25_000);
    for name in ["out.pftrace", "out.json", "out.sqlite"] {
        sandbox.gputrace(&format!("export suite.gtrace -o {name}")).ok();
        let contents = String::from_utf8_lossy(&std::fs::read(sandbox.path(name)).unwrap()).into_owned();
        for kind in ["kernel", "range"] {
            for number in [10_000, 17_345, 25_000] {
                assert!(contents.contains(&format!("{kind}_{}", word(number))), "{name}: {kind} {number}");
            }
        }
    }
}

#[test]
fn running_out_of_events_is_not_blamed_on_the_ring() {
    let report =
        Sandbox::new().trace("--timer events proc launch endless 1 100000000000 launch work 66000 10");
    assert_has(&report.notes(), "more than 65,536 awaited their events");
    assert!(!report.notes().contains("--ring-size"));
}
