//! Finds the run of a test that started each process.

use crate::metadata::{Metadata, ProcessIndex, ProcessInfo};
use crate::passes::scopes::Scopes;
use foldhash::HashMap;
use gputrace_trace::record::{Scope, ScopeKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::Time;

/// One scope of one process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ScopeId {
    pub process: ProcessIndex,
    pub time: Time,
}

#[derive(Clone, Copy)]
struct TestRun {
    id: ScopeId,
    end: Time,
}

/// The runs by host and test. Both their starts and their ends rise, as a run inside another is left out.
type TestRuns = HashMap<(TextId, TextId), Vec<TestRun>>;

pub fn is_inherited(scope: &Scope) -> bool {
    matches!(scope.kind, ScopeKind::Child | ScopeKind::Death)
}

fn inherited_scope(process: &ProcessInfo) -> Option<&Scope> {
    process.scopes.values().find(|scope| is_inherited(scope))
}

/// For each process, the run of a test that started it and went on until its last call.
pub fn owners(metadata: &Metadata, scopes: &Scopes) -> Vec<Option<ScopeId>> {
    let runs = runs_of_tests_with_children(metadata);
    let owner = |child: &ProcessInfo| {
        let inherited = inherited_scope(child)?;
        let work = scopes.by_process[child.index].get(&inherited.time);
        let last_call = work.map_or(inherited.time, |work| work.last_call);
        let runs = runs.get(&(metadata.run(child.run).host(), inherited.name))?;
        let begun = &runs[..runs.partition_point(|run| run.id.time <= inherited.time)];
        match begun.last() {
            Some(run) if run.end > last_call.max(inherited.time) => Some(run.id),
            // A death test's parent may never have called the GPU.
            _ if inherited.kind == ScopeKind::Death => {
                Some(ScopeId { process: child.index, time: inherited.time })
            }
            _ => None,
        }
    };
    metadata.processes.iter().map(owner).collect()
}

fn runs_of_tests_with_children(metadata: &Metadata) -> TestRuns {
    let mut by_test = TestRuns::default();
    for child in &metadata.processes {
        if let Some(inherited) = inherited_scope(child) {
            by_test.entry((metadata.run(child.run).host(), inherited.name)).or_default();
        }
    }
    for process in &metadata.processes {
        let host = metadata.run(process.run).host();
        // A test that crashed ended with its process. A later run must not seem to be inside it.
        let last_end =
            process.end.map(|end| end.ended).filter(|ended| ended.0 != 0).unwrap_or(Time(u64::MAX));
        let ends = process.scopes.keys().copied().skip(1).chain([last_end]);
        for (scope, end) in process.scopes.values().zip(ends) {
            if scope.kind == ScopeKind::Test
                && let Some(runs) = by_test.get_mut(&(host, scope.name))
            {
                runs.push(TestRun { id: ScopeId { process: process.index, time: scope.time }, end });
            }
        }
    }
    for runs in by_test.values_mut() {
        runs.sort_by_key(|run| run.id.time);
        runs.dedup_by(|later, earlier| later.end < earlier.end);
    }
    by_test
}
