//! Adds the work of all processes up by test.

use crate::metadata::{Metadata, ProcessIndex, ProcessInfo};
use crate::passes::scopes::Scopes;
use crate::passes::work::WorkTotals;
use foldhash::HashMap;
use gputrace_trace::record::{Outcome, Scope, ScopeKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, Time};

/// How a test ended, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Ended(Outcome),
    Running,
    Crashed,
}

impl Status {
    fn of(process: &ProcessInfo, scope: &Scope) -> Self {
        match process.verdicts.get(&scope.time) {
            Some(&outcome) => Self::Ended(outcome),
            None if scope.kind == ScopeKind::Death => Self::Ended(Outcome::Ran),
            None if process.end.is_none() => Self::Running,
            None => Self::Crashed,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Ended(outcome) => outcome.label(),
            Self::Running => "running",
            Self::Crashed => "crashed",
        }
    }
}

/// All the runs of one test, or of one kind of work outside tests.
#[derive(Default)]
pub struct TestTotals {
    pub name: String,
    pub exe: TextId,
    /// The worst. `None` if it is no test.
    pub status: Option<Status>,
    pub runs: u64,
    pub work: WorkTotals,
    /// The least kernel time of one run.
    pub best: Option<Nanos>,
}

impl TestTotals {
    fn add_run(&mut self, status: Status, work: &WorkTotals) {
        self.status = self.status.max(Some(status));
        self.best = if self.runs == 0 { work.compute_time() } else { self.best.min(work.compute_time()) };
        self.runs += 1;
    }
}

/// One scope of one process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ScopeId {
    process: ProcessIndex,
    time: Time,
}

pub struct Suites {
    /// The tests in the order of their first runs, then the work outside them. It is empty if no test ran.
    pub tests: Vec<TestTotals>,
    /// For each process, the run of a test that started it.
    owners: Vec<Option<ScopeId>>,
}

impl Suites {
    pub(super) fn new(metadata: &Metadata, scopes: &Scopes) -> Self {
        let owners = metadata.processes.iter().map(|process| owner(metadata, scopes, process)).collect();
        let mut suites = Self { tests: Vec::new(), owners };
        suites.add_tests(metadata, &suites.work_by_scope(metadata, scopes));
        suites.tests.sort_by_key(|test| test.status.is_none());
        if suites.tests.iter().all(|test| test.status.is_none()) {
            suites.tests.clear();
        }
        suites
    }

    pub fn is_child_of_a_test(&self, process: ProcessIndex) -> bool {
        self.owners[process.0].is_some()
    }

    /// The work of a test's child counts for the test.
    fn work_by_scope(&self, metadata: &Metadata, scopes: &Scopes) -> HashMap<ScopeId, WorkTotals> {
        let mut by_scope = HashMap::<_, WorkTotals>::default();
        for process in &metadata.processes {
            for &(time, ref work) in scopes.by_process[process.index].iter() {
                let scope = match self.owners[process.index.0] {
                    Some(owner) if process.scopes.get(&time).is_some_and(is_inherited) => owner,
                    _ => ScopeId { process: process.index, time },
                };
                by_scope.entry(scope).or_default().merge(work);
            }
        }
        by_scope
    }

    fn add_tests(&mut self, metadata: &Metadata, by_scope: &HashMap<ScopeId, WorkTotals>) {
        let mut positions = HashMap::default();
        for process in &metadata.processes {
            let has_tests =
                process.scopes.values().any(|scope| matches!(scope.kind, ScopeKind::Test | ScopeKind::SetUp));
            let before_the_first = Scope::default();
            for scope in std::iter::once(&before_the_first).chain(process.scopes.values()) {
                let id = ScopeId { process: process.index, time: scope.time };
                let is_test = scope.kind == ScopeKind::Test || self.owners[process.index.0] == Some(id);
                let work = by_scope.get(&id).copied().unwrap_or_default();
                if !is_test && !work.has_work() {
                    continue;
                }
                let mut name = metadata.text(scope.name);
                if !is_test {
                    name = name_outside_tests(scope.kind, &name, has_tests);
                }
                let exe = process.process.exe;
                let position = *positions.entry((exe, name.clone())).or_insert(self.tests.len());
                if position == self.tests.len() {
                    self.tests.push(TestTotals { name, exe, ..TestTotals::default() });
                }
                self.tests[position].work.merge(&work);
                if is_test {
                    self.tests[position].add_run(Status::of(process, scope), &work);
                }
            }
        }
    }
}

fn is_inherited(scope: &Scope) -> bool {
    matches!(scope.kind, ScopeKind::Child | ScopeKind::Death)
}

fn name_outside_tests(kind: ScopeKind, suite: &str, has_tests: bool) -> String {
    if kind == ScopeKind::SetUp && !suite.is_empty() {
        format!("(set-up of {suite})")
    } else if has_tests && kind != ScopeKind::Child {
        "(global set-up)".into()
    } else {
        "(no test)".into()
    }
}

/// The run of a test that started `child`, and went on until the child's last call.
fn owner(metadata: &Metadata, scopes: &Scopes, child: &ProcessInfo) -> Option<ScopeId> {
    let inherited = child.scopes.values().find(|scope| is_inherited(scope))?;
    let work = scopes.by_process[child.index].get(&inherited.time);
    let last_call = work.map_or(inherited.time, |work| work.last_call);
    let host = metadata.run(child.run).host();
    for parent in &metadata.processes {
        if metadata.run(parent.run).host() == host
            && let Some(test) = parent.scope_at(inherited.time)
            && test.kind == ScopeKind::Test
            && test.name == inherited.name
            && parent.scope_at(last_call) == Some(test)
        {
            return Some(ScopeId { process: parent.index, time: test.time });
        }
    }
    // A death test's parent may never have called the GPU.
    if inherited.kind == ScopeKind::Death {
        Some(ScopeId { process: child.index, time: inherited.time })
    } else {
        None
    }
}
