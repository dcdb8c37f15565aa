//! Chooses the ended processes and the tests that stay in a trace, which has no room for them all.

use crate::metadata::{PerProcess, ProcessIndex, ProcessInfo};
use crate::snapshot::Snapshot;
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::{Outcome, ScopeKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, DeviceId, Time};
use std::cmp::Reverse;

/// How many ended processes stay, besides those that hold a peak.
const PROCESSES: usize = 256;
/// How many tests that did not pass stay.
const TESTS: usize = 1024;

/// What a report gives the peak memory of.
#[derive(PartialEq, Eq, Hash)]
enum PeakOf {
    Gpu { uuid: TextId },
    UnknownGpu(DeviceId),
    Rank(u32),
}

pub struct Kept {
    ended_processes: HashSet<ProcessIndex>,
    /// The times of their scopes.
    tests: PerProcess<Vec<Time>>,
}

impl Kept {
    pub fn new(snapshot: &Snapshot) -> Self {
        let tests = failed_tests(snapshot);
        let mut ended: Vec<_> =
            snapshot.metadata.processes.iter().filter(|process| process.end.is_some()).collect();
        let mut ended_processes = peak_holders(snapshot, &ended);
        ended.sort_by_cached_key(|process| {
            let has_failed = !tests[process.index].is_empty() || has_failed(snapshot, process);
            Reverse((has_failed, !process.has_exited(), snapshot.process_work(process).kernels))
        });
        ended_processes.extend(ended.iter().take(PROCESSES).map(|process| process.index));
        Self { ended_processes, tests }
    }

    pub fn has_process(&self, process: &ProcessInfo) -> bool {
        process.end.is_none() || self.ended_processes.contains(&process.index)
    }

    pub fn tests(&self, process: &ProcessInfo) -> &[Time] {
        &self.tests[process.index]
    }
}

/// Whether its GPU faulted, it ran out of memory, or it ended before its tests did.
fn has_failed(snapshot: &Snapshot, process: &ProcessInfo) -> bool {
    let last_scope = process.scopes.values().next_back().map(|scope| scope.kind);
    !snapshot.suites.is_child_of_a_test(process.index)
        && (snapshot.passes.crashes[process.index].fault.is_some()
            || snapshot.holdings[process.index].failures.last_word().is_some()
            || matches!(last_scope, Some(ScopeKind::Test | ScopeKind::SetUp)))
}

fn peak_holders(snapshot: &Snapshot, processes: &[&ProcessInfo]) -> HashSet<ProcessIndex> {
    let mut highest = HashMap::<PeakOf, (Bytes, ProcessIndex)>::default();
    for process in processes {
        for device in process.devices.values() {
            let own = (snapshot.passes.memory[process.index].peak(device.id), process.index);
            let gpu = match device.uuid {
                TextId::NONE => PeakOf::UnknownGpu(device.id),
                uuid => PeakOf::Gpu { uuid },
            };
            for subject in std::iter::once(gpu).chain(process.rank().map(PeakOf::Rank)) {
                let best = highest.entry(subject).or_insert(own);
                *best = own.max(*best);
            }
        }
    }
    highest.into_values().map(|(_, process)| process).collect()
}

/// The worst run of each test that did not pass.
fn failed_tests(snapshot: &Snapshot) -> PerProcess<Vec<Time>> {
    let mut runs = Vec::new();
    for process in &snapshot.metadata.processes {
        for (time, &outcome) in &process.verdicts {
            if outcome >= Outcome::NotPassed
                && let Some(scope) = process.scopes.get(time)
            {
                runs.push((outcome, process, scope));
            }
        }
    }
    runs.sort_by_key(|&(outcome, ..)| Reverse(outcome));
    let mut known = HashSet::default();
    runs.retain(|(_, process, scope)| known.insert((process.process.exe, scope.name)));
    let mut tests = PerProcess::<Vec<Time>>::default();
    for (_, process, scope) in runs.into_iter().take(TESTS) {
        tests[process.index].push(scope.time);
    }
    tests
}
