//! Who holds memory, on generated traces and on those of tests/gpu/memory.py and leaks.cu, whose right answers are known.

mod common;

use common::generated::Trace;
use common::open;
use gputrace_report::model::{Balance, ShortageCause};
use gputrace_report::{Analysis, Names, Report, Selection};
use gputrace_trace::record::{
    Call, Frame, FrameKind, Memory, MemoryAction, OUT_OF_MEMORY, Outcome, ScopeKind, Space, Stack, Tensor,
    TensorAction, Verdict,
};
use gputrace_trace::units::{Bytes, FrameId, Handle, StackId};

const MIB: u64 = 1 << 20;
/// The stacks from this one on are inside a package, below the line of their number less this.
const IN_PACKAGE: u32 = 100;

/// Each stack is the line of its number in train.py.
struct Program {
    trace: Trace,
    last_address: u64,
    tensors: u64,
}

impl Program {
    fn new() -> Self {
        let mut trace = Trace::new();
        let [own, package] = ["train.py", "/site-packages/models/cache.py"].map(|file| trace.text(file));
        for line in 1..10 {
            for (id, parent, file) in [(line, 0, own), (IN_PACKAGE + line, line, package)] {
                let (kind, parent) = (FrameKind::Python, FrameId(parent));
                trace.add(Frame { id: FrameId(id), parent, kind, file, function: file, line, address: 0 });
                trace.add(Stack { id: StackId(id), outer: FrameId(id), ..Stack::default() });
            }
        }
        Self { trace, last_address: 0, tensors: 0 }
    }

    fn change(&mut self, action: MemoryAction, address: u64, mib: u64, stack: u32, result: u32) {
        let call = Call { result, ..self.trace.call(action.label()) };
        let (address, bytes, stack) = (Handle(address), Bytes(mib * MIB), StackId(stack));
        self.trace.add(Memory {
            call,
            action,
            space: Space::Device,
            address,
            bytes,
            stack,
            ..Memory::default()
        });
    }

    fn allocate(&mut self, stack: u32, mib: u64) -> u64 {
        self.last_address += 1;
        self.change(MemoryAction::Allocate, self.last_address, mib, stack, 0);
        self.last_address
    }

    fn free(&mut self, address: u64) {
        self.change(MemoryAction::Free, address, 0, 0, 0);
    }

    fn borrow(&mut self, stack: u32, mib: u64) {
        let address = self.allocate(stack, mib);
        self.free(address);
    }

    fn keep_tensor(&mut self, stack: u32, mib: u64) {
        let Call { start: time, thread, device, .. } = self.trace.call("");
        self.last_address += 1;
        self.tensors += mib * MIB;
        let (address, bytes, in_use) = (Handle(self.last_address), Bytes(mib * MIB), Bytes(self.tensors));
        let (action, stack) = (TensorAction::Allocate, StackId(stack));
        self.trace.add(Tensor { time, thread, device, action, address, bytes, in_use, held: in_use, stack });
    }

    fn steps(&mut self, count: u64, mut step: impl FnMut(&mut Self, u64)) {
        for number in 0..count {
            self.trace.launch("first", 1000);
            step(self, number);
            self.trace.launch("second", 1000);
            self.trace.wait(10_000);
        }
    }

    fn test(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        let test = self.trace.scope(ScopeKind::Test, name);
        inside(self);
        self.trace.add(Verdict { test, outcome: Outcome::Passed });
        self.trace.scope(ScopeKind::Outside, "");
    }

    fn range(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        let range = self.trace.push(name);
        inside(self);
        self.trace.pop(range);
    }

    fn report(mut self) -> Report {
        self.trace.end();
        self.trace.report()
    }
}

/// The line, and the MiB at the peak and at the end.
fn holders(report: &Report) -> Vec<[u64; 3]> {
    let rows = report.memory.holders.iter().map(|row| {
        let line = row.name.source.as_ref().and_then(|source| source.line).unwrap_or(0);
        [line.into(), row.peak_bytes.0 / MIB, row.end_bytes.unwrap().0 / MIB]
    });
    rows.collect()
}

fn in_mib(memory: &Balance) -> [u64; 2] {
    [memory.peak_bytes, memory.leaked_bytes].map(|bytes| bytes.unwrap().0 / MIB)
}

/// The line and the MiB a step.
fn leak(report: &Report) -> Option<(u32, u64)> {
    let finding = report.findings.iter().find(|finding| finding.rule == "memory-growth")?;
    let each = report.memory.growth[0].bytes_per_step?.0;
    Some((finding.source.as_ref()?.line?, (each + MIB / 2) / MIB))
}

#[test]
fn a_test_has_its_own_peak_and_what_it_never_freed() {
    let mut program = Program::new();
    program.allocate(1, 1000);
    let mut shared = 0;
    program.test("leaks", |program| {
        program.borrow(2, 50);
        program.allocate(3, 7);
    });
    program.test("shares", |program| shared = program.allocate(4, 20));
    program.test("resets", |program| {
        program.free(shared);
        program.allocate(5, 30);
        program.change(MemoryAction::Reset, 0, 0, 0, 0);
    });
    let report = program.report();
    assert_eq!(
        Vec::from_iter(report.tests.iter().map(|test| in_mib(&test.memory))),
        [[50, 7], [20, 0], [10, 0]]
    );
    assert_eq!(report.tests[0].memory.leaks[0].source.as_ref().unwrap().line, Some(3));
    assert_eq!(in_mib(&report.outside_tests[0].memory), [1000, 1000]);
}

#[test]
fn a_range_has_its_highest_rise_and_what_it_never_freed() {
    let mut program = Program::new();
    program.allocate(1, 1000);
    for number in 0..300 {
        program.range(&format!("request {number}"), |program| {
            let mut activation = 0;
            program.range("forward", |program| activation = program.allocate(2, 10 + number % 3));
            program.range("log", |program| program.range("log", |program| _ = program.allocate(3, 1)));
            program.free(activation);
        });
    }
    program.trace.push("unended");
    program.borrow(4, 5);
    let report = program.report();
    let row = |name: &str| {
        in_mib(
            &report
                .ranges
                .iter()
                .find(|range| range.name.as_ref().unwrap().starts_with(name))
                .unwrap()
                .memory,
        )
    };
    assert_eq!(["request", "forward", "log", "unended"].map(row), [[13, 300], [12, 0], [1, 300], [5, 0]]);
}

#[test]
fn a_filter_chooses_the_peak() {
    let mut program = Program::new();
    program.allocate(1, 10);
    program.borrow(2, 100);
    let held = program.allocate(3, 20);
    program.range("late", |program| program.trace.launch("work", 1000));
    program.free(held);
    program.trace.end();
    assert_eq!(holders(&program.trace.report()), [[2, 100, 0], [1, 10, 10]]);
    let late = program.trace.report_of(Selection { ranges: vec!["late".into()], ..Selection::default() });
    assert_eq!(holders(&late), [[3, 20, 0], [1, 10, 10]]);
}

#[test]
fn a_free_of_an_unknown_address_changes_no_figure_and_is_told() {
    let mut program = Program::new();
    program.allocate(1, 10);
    program.free(99);
    program.free(0);
    let report = program.report();
    assert_eq!(holders(&report), [[1, 10, 10]]);
    assert_eq!(
        report.memory.missing,
        ["The figures leave out the memory of 1 free whose allocation was not seen."]
    );
}

#[test]
fn a_buffer_that_grows_is_a_leak_unless_a_package_frees_it_again() {
    for (stack, is_freed, expected) in [
        (2, false, Some((2, 8))),
        (2, true, Some((2, 8))),
        (IN_PACKAGE + 2, false, Some((2, 8))),
        (IN_PACKAGE + 2, true, None),
    ] {
        let mut program = Program::new();
        let mut buffer = program.allocate(1, 8);
        program.steps(100, |program, number| {
            let larger = program.allocate(stack, 8 * (number + 2));
            program.free(std::mem::replace(&mut buffer, larger));
        });
        if is_freed {
            program.free(buffer);
        }
        assert_eq!(leak(&program.report()), expected, "{stack} {is_freed}");
    }
}

#[test]
fn memory_that_is_given_back_or_levels_off_is_no_leak() {
    let with = |step: fn(&mut Program, &mut Vec<u64>, u64)| {
        let (mut program, mut kept) = (Program::new(), Vec::new());
        program.steps(400, |program, number| step(program, &mut kept, number));
        leak(&program.report())
    };
    assert_eq!(with(|program, _, _| _ = program.allocate(2, 1)), Some((2, 1)));
    assert_eq!(with(|program, _, number| program.borrow(2, number + 1)), None, "only the peak grows");
    let bounded = |program: &mut Program, kept: &mut Vec<u64>, _| {
        kept.push(program.allocate(2, 8));
        if kept.len() > 300 {
            program.free(kept.remove(0));
        }
    };
    assert_eq!(with(bounded), None);
    let emptied = |program: &mut Program, kept: &mut Vec<u64>, number| {
        if number % 100 == 0 {
            kept.drain(..).for_each(|address| program.free(address));
        }
        kept.push(program.allocate(2, 8));
    };
    assert_eq!(with(emptied), None);
}

#[test]
fn trims_keep_the_holders_and_a_leak_that_is_too_slow_for_what_is_left() {
    let [whole, trimmed] = [false, true].map(|trims| {
        let mut program = Program::new();
        program.keep_tensor(1, 100);
        program.borrow(3, 5000);
        let early = program.allocate(4, 30);
        for _ in 0..20 {
            if trims {
                program.trace.trim();
            }
            program.steps(60, |program, number| {
                if number % 20 == 0 {
                    program.keep_tensor(2, 20);
                }
            });
        }
        program.free(early);
        program.report()
    });
    assert_eq!(holders(&whole), [[3, 5000, 0], [1, 100, 100], [2, 0, 1200]]);
    assert_eq!(holders(&trimmed), holders(&whole));
    assert_eq!([leak(&whole), leak(&trimmed)], [Some((2, 1)); 2]);
}

#[test]
fn a_suite_whose_tests_leak_runs_out_for_growth() {
    let mut program = Program::new();
    for number in 0..40 {
        program.test(&format!("test {number}"), |program| {
            program.allocate(2, 1000);
            program.trace.launch("work", 1000);
        });
    }
    program.test("last", |program| program.change(MemoryAction::Allocate, 0, 1000, 3, OUT_OF_MEMORY));
    let report = program.report();
    let failure = &report.memory.out_of_memory[0];
    assert_eq!(
        (failure.test.as_deref(), failure.shortage.as_ref().unwrap().cause),
        (Some("last"), ShortageCause::Growth)
    );
}

fn recorded(name: &str) -> Report {
    Analysis::new(open(name), Selection::default()).finish().unwrap().report(Names::Short)
}

#[test]
fn recorded_leaks_have_their_planted_lines() {
    for (name, expected) in [
        ("leak-native", Some((44, 32))),
        ("leak-c-async", Some((21, 4))),
        ("growth-native", Some((76, 1024))),
        ("bounded_cache", None),
        ("deep_model-native", None),
        ("large_model-native", None),
        ("fragmentation-native", None),
    ] {
        let report = recorded(&format!("../memory/{name}"));
        assert_eq!(
            (leak(&report), report.memory.growth.is_empty()),
            (expected, expected.is_none()),
            "{name}"
        );
    }
}

#[test]
fn recorded_failures_have_their_lines_and_causes() {
    for (name, line, cause) in [
        ("growth-native", 76, ShortageCause::Growth),
        ("growth-async", 76, ShortageCause::Growth),
        ("large_request-native", 82, ShortageCause::LargeRequest),
        ("fragmentation-native", 95, ShortageCause::Fragmentation),
        ("deep_model-native", 102, ShortageCause::WorkingSet),
        ("large_model-native", 108, ShortageCause::WorkingSet),
        ("limit-native", 115, ShortageCause::Limit),
        ("other_process-native", 131, ShortageCause::OtherProcess),
    ] {
        let report = recorded(&format!("../memory/{name}"));
        let [failure] = &report.post_mortem.out_of_memory[..] else { panic!("{name}") };
        let found = (failure.source.as_ref().unwrap().line, failure.shortage.as_ref().unwrap().cause);
        assert_eq!((found, report.memory.out_of_memory_count), ((Some(line), cause), 1), "{name}");
    }
}

#[test]
fn a_trace_of_the_first_release_gives_its_failed_allocation() {
    let memory = recorded("oom").memory;
    let [failure] = &memory.out_of_memory[..] else { panic!("{memory:?}") };
    assert_eq!((failure.location.pid, failure.bytes.0, failure.recovered), (2316, 512 * MIB, false));
    assert_eq!(failure.shortage.as_ref().unwrap().cause, ShortageCause::Growth);
}
