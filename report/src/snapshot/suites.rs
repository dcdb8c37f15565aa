//! Adds the work of all processes up by test.

use super::children::{ScopeId, is_inherited, owners};
use crate::memory::{Holdings, ScopesMemory, TestMemory};
use crate::metadata::{Metadata, ProcessIndex, ProcessInfo};
use crate::passes::scopes::Scopes;
use crate::passes::work::WorkTotals;
use foldhash::HashMap;
use gputrace_trace::record::{Outcome, Scope, ScopeKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::Nanos;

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
    pub memory: TestMemory,
}

impl TestTotals {
    fn add_run(&mut self, status: Status, work: &WorkTotals) {
        self.status = self.status.max(Some(status));
        self.best = if self.runs == 0 { work.compute_time() } else { self.best.min(work.compute_time()) };
        self.runs += 1;
    }
}

pub struct Suites {
    /// The tests in the order of their first runs, then the work outside them. It is empty if no test ran.
    pub tests: Vec<TestTotals>,
    /// For each process, the run of a test that started it.
    owners: Vec<Option<ScopeId>>,
}

/// What a row is about, within one program.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Test(TextId),
    SetUpOf(TextId),
    GlobalSetUp,
    NoTest,
}

impl Subject {
    fn outside_tests(scope: &Scope, has_tests: bool) -> Self {
        if scope.kind == ScopeKind::SetUp && scope.name != TextId::NONE {
            Self::SetUpOf(scope.name)
        } else if has_tests && scope.kind != ScopeKind::Child {
            Self::GlobalSetUp
        } else {
            Self::NoTest
        }
    }

    fn name(self, metadata: &Metadata) -> String {
        match self {
            Self::Test(name) => metadata.text(name),
            Self::SetUpOf(suite) => format!("(set-up of {})", metadata.text(suite)),
            Self::GlobalSetUp => "(global set-up)".into(),
            Self::NoTest => "(no test)".into(),
        }
    }
}

impl Suites {
    /// If `is_filtered`, the runs of a test count only if they have selected work.
    pub(super) fn new(metadata: &Metadata, scopes: &Scopes, holdings: &Holdings, is_filtered: bool) -> Self {
        let mut suites = Self { tests: Vec::new(), owners: owners(metadata, scopes) };
        if suites.add_tests(metadata, scopes, holdings, is_filtered) {
            suites.tests.sort_by_key(|test| test.status.is_none());
        } else {
            suites.tests.clear();
        }
        suites
    }

    pub fn is_child_of_a_test(&self, process: ProcessIndex) -> bool {
        self.owners[process.0].is_some()
    }

    /// The run of a test for which the work in `scope` counts, if that is inherited from one.
    fn owner_of(&self, process: &ProcessInfo, scope: &Scope) -> Option<ScopeId> {
        if is_inherited(scope) { self.owners[process.index.0] } else { None }
    }

    fn work_of_children(&self, metadata: &Metadata, scopes: &Scopes) -> HashMap<ScopeId, WorkTotals> {
        let mut by_owner = HashMap::<_, WorkTotals>::default();
        for process in &metadata.processes {
            for scope in process.scopes.values() {
                if let Some(owner) = self.owner_of(process, scope)
                    && let Some(work) = scopes.by_process[process.index].get(&scope.time)
                {
                    by_owner.entry(owner).or_default().merge(work);
                }
            }
        }
        by_owner
    }

    /// False if no test ran.
    fn add_tests(
        &mut self,
        metadata: &Metadata,
        scopes: &Scopes,
        holdings: &Holdings,
        is_filtered: bool,
    ) -> bool {
        if metadata.processes.iter().all(|process| process.scopes.is_empty()) {
            return false;
        }
        let of_children = self.work_of_children(metadata, scopes);
        let mut positions = HashMap::default();
        let mut has_a_test = false;
        for process in &metadata.processes {
            let has_tests =
                process.scopes.values().any(|scope| matches!(scope.kind, ScopeKind::Test | ScopeKind::SetUp));
            let mut memory = ScopesMemory::new(process, &holdings[process.index]);
            let before_the_first = Scope::default();
            for scope in std::iter::once(&before_the_first).chain(process.scopes.values()) {
                let id = ScopeId { process: process.index, time: scope.time };
                let mut work = of_children.get(&id).copied().unwrap_or_default();
                if self.owner_of(process, scope).is_none()
                    && let Some(own) = scopes.by_process[process.index].get(&scope.time)
                {
                    work.merge(own);
                }
                let is_test = scope.kind == ScopeKind::Test || self.owners[process.index.0] == Some(id);
                has_a_test |= is_test;
                if (is_filtered || !is_test) && !work.has_work() {
                    continue;
                }
                let subject = if is_test {
                    Subject::Test(scope.name)
                } else {
                    Subject::outside_tests(scope, has_tests)
                };
                let exe = process.process.exe;
                let position = *positions.entry((exe, subject)).or_insert(self.tests.len());
                if position == self.tests.len() {
                    self.tests.push(TestTotals {
                        name: subject.name(metadata),
                        exe,
                        ..TestTotals::default()
                    });
                }
                self.tests[position].work.merge(&work);
                memory.add_to(&mut self.tests[position].memory, scope.time);
                if is_test {
                    self.tests[position].add_run(Status::of(process, scope), &work);
                }
            }
        }
        has_a_test
    }
}
