//! Adds each process's work up by test.

use super::{Tally, Totals};
use crate::read::{Context, ProcessInfo};
use crate::show::{printable, signal_name};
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
    pub fn label(self) -> &'static str {
        match self {
            Self::Ended(outcome) => outcome.label(),
            Self::Running => "running",
            Self::Crashed => "crashed",
        }
    }
}

/// All the runs of one test, or of one kind of work outside tests.
pub struct TestRow {
    pub name: String,
    pub exe: TextId,
    /// The worst. `None` if it is no test.
    pub status: Option<Status>,
    pub runs: u64,
    pub tally: Tally,
    /// The least kernel time of one run.
    pub best: Option<Nanos>,
}

/// Each run of a test, by its process and the time of its scope.
type Occasion = (usize, Time);

/// The run of a test that the work of a process belongs to, if that test started the process.
fn owner(context: &Context, totals: &Totals, child: usize) -> Option<Occasion> {
    let info = &context.processes[child];
    let scope =
        info.scopes.values().find(|scope| matches!(scope.kind, ScopeKind::Child | ScopeKind::Death))?;
    let last = totals.processes[child].scopes.get(&scope.time).map_or(scope.time, |tally| tally.last);
    let host = |info: &ProcessInfo| context.runs[info.run].host();
    let parents = context.processes.iter().enumerate().filter(|(_, it)| host(it) == host(info));
    let mut tests = parents.filter_map(|(index, parent)| {
        let test =
            parent.scope_at(scope.time).filter(|it| it.kind == ScopeKind::Test && it.name == scope.name)?;
        (parent.scope_at(last) == Some(test)).then_some((index, test.time))
    });
    // A death test's parent may never have called the GPU.
    tests.next().or((scope.kind == ScopeKind::Death).then_some((child, scope.time)))
}

fn status(info: &ProcessInfo, scope: &Scope) -> Status {
    match info.verdicts.get(&scope.time) {
        Some(&outcome) => Status::Ended(outcome),
        None if scope.kind == ScopeKind::Death => Status::Ended(Outcome::Ran),
        None if info.end.is_none() => Status::Running,
        None => Status::Crashed,
    }
}

/// The tests in the order of their first runs, then the work outside them. It is empty if no test ran.
pub fn rows(context: &Context, totals: &Totals) -> Vec<TestRow> {
    let owners: Vec<_> = (0..context.processes.len()).map(|index| owner(context, totals, index)).collect();
    let mut tallies = HashMap::<Occasion, Tally>::default();
    for (index, (info, own)) in context.processes.iter().zip(&totals.processes).enumerate() {
        for &(time, ref tally) in own.scopes.iter() {
            let is_inherited = info
                .scopes
                .get(&time)
                .is_some_and(|it| matches!(it.kind, ScopeKind::Child | ScopeKind::Death));
            tallies
                .entry(owners[index].filter(|_| is_inherited).unwrap_or((index, time)))
                .or_default()
                .merge(tally);
        }
    }
    let (mut rows, mut places) = (Vec::<TestRow>::new(), HashMap::default());
    for (index, info) in context.processes.iter().enumerate() {
        let has_tests =
            info.scopes.values().any(|scope| matches!(scope.kind, ScopeKind::Test | ScopeKind::SetUp));
        for scope in std::iter::once(&Scope::default()).chain(info.scopes.values()) {
            let is_test = scope.kind == ScopeKind::Test || owners[index] == Some((index, scope.time));
            let tally = tallies.get(&(index, scope.time)).copied().unwrap_or_default();
            if !is_test && !tally.has_work() {
                continue;
            }
            let name = printable(context.texts.get(scope.name));
            let name = match scope.kind {
                _ if is_test => name,
                ScopeKind::SetUp if !name.is_empty() => format!("(set-up of {name})"),
                _ if has_tests && scope.kind != ScopeKind::Child => "(global set-up)".into(),
                _ => "(no test)".into(),
            };
            let place = *places.entry((info.process.exe, name.clone())).or_insert_with(|| {
                rows.push(TestRow {
                    name,
                    exe: info.process.exe,
                    status: None,
                    runs: 0,
                    tally: Tally::default(),
                    best: None,
                });
                rows.len() - 1
            });
            let row = &mut rows[place];
            row.tally.merge(&tally);
            if is_test {
                row.status = row.status.max(Some(status(info, scope)));
                row.best =
                    if row.runs == 0 { tally.compute_time() } else { row.best.min(tally.compute_time()) };
                row.runs += 1;
            }
        }
    }
    rows.sort_by_key(|row| row.status.is_none());
    if rows.first().is_some_and(|row| row.status.is_some()) { rows } else { Vec::new() }
}

/// Sentences about whatever kept the runs from being whole and successful.
pub fn failures(context: &Context, totals: &Totals) -> Vec<String> {
    let mut failures = Vec::new();
    for row in &totals.tests {
        if let Some(status @ (Status::Ended(Outcome::Failed) | Status::Crashed)) = row.status {
            failures.push(format!("{} {}.", row.name, status.label()));
        }
    }
    // How a test's child ends is for the test to judge.
    let own = (0..context.processes.len()).filter(|&index| owner(context, totals, index).is_none());
    let own: Vec<_> = own.map(|index| (&context.processes[index], &totals.processes[index])).collect();
    for (info, totals) in &own {
        let last = info.scopes.values().next_back().map(|scope| scope.kind);
        if let Some((_, error)) = totals.aftermath.fault {
            failures.push(format!("The GPU faulted in process {}, with {error}.", info.process.pid));
        } else if info.end.is_some() && matches!(last, Some(ScopeKind::Test | ScopeKind::SetUp)) {
            failures.push(format!("Process {} ended before its tests did.", info.process.pid));
        }
    }
    for (index, run) in context.runs.iter().enumerate() {
        let processes = || context.processes.iter().filter(|it| it.run == index);
        if processes().next().is_some() && !own.iter().any(|(info, _)| info.run == index) {
            continue;
        }
        failures.extend(match run.end {
            Some(end) if end.signal != 0 => {
                Some(format!("The program was killed by {}.", signal_name(end.signal)))
            }
            Some(end) if end.code != 0 => Some(format!("The program exited with code {}.", end.code)),
            Some(_) => None,
            None if processes().any(|it| !it.is_paused()) => Some("The program died, or still runs.".into()),
            None => None,
        });
    }
    failures.dedup();
    failures
}
