//! What a rule is made of.

use super::advice::{Advice, Framework};
use super::evidence::Evidence;
use crate::metadata::ProcessInfo;
use crate::model::{Cause, Source};
use crate::snapshot::Snapshot;
use crate::steps::{Cases, Class, LineId, Lines, Loop, Reason, Submission};
use crate::text::counted;
use foldhash::{HashMap, HashSet};
use gputrace_trace::units::{Nanos, Time};

/// Fewer cases than this are no habit.
pub const MIN_CASES: u64 = 8;
/// A smaller cost is not worth anyone's time.
pub const MIN_COST: Nanos = Nanos(1_000_000);

pub struct Rule {
    /// It is part of the JSON report, and so never changes.
    pub name: &'static str,
    pub method: Method,
    pub advice: Advice,
}

pub enum Method {
    /// Its saving is found by playing steps again with the flaw mended.
    Mend(Flaw),
    /// It needs only the totals of one loop that a sample of the times gives too.
    InSampledLoop(fn(&mut LoopInRun<'_>) -> Option<Case>),
    /// These look at the totals of one loop, of one process, and of all.
    InLoop(fn(&mut LoopInRun<'_>) -> Option<Case>),
    InProcess(fn(&Snapshot, &ProcessInfo) -> Option<Case>),
    WholeRun(fn(&Snapshot) -> Option<Case>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    EachLine,
    /// One waits in vain for another's removal, so the lines that save nothing alone are tried together too.
    EachLineThenAll,
    AllLines,
    /// Mending it would hide the other flaws, so it is tried after them.
    AllLinesLast,
}

/// Something that each step does, and should not.
pub struct Flaw {
    pub scope: Scope,
    /// The part of an untraced step that mending it must save: at a line of the user's own, and elsewhere.
    pub min_share: [f64; 2],
    /// The host's code of these causes goes away, and the idle time in it is evidence.
    pub host_code: &'static [Cause],
    /// These calls are its cases. Their GPU time, and the idle time that is theirs, are evidence.
    pub calls: &'static [Class],
    /// Whether the evidence is what it seems.
    pub applies: fn(&mut LoopInRun<'_>, &Evidence) -> bool,
    /// Changes each call of its lines, and each that those hold up, as the advice would.
    pub mend: fn(&LoopInRun<'_>, &mut Submission),
    /// The line that its finding names.
    pub chief_line: fn(&mut LoopInRun<'_>, &Evidence) -> LineId,
    pub describe: fn(&LoopInRun<'_>, &Evidence) -> String,
    /// In place of the rule's, where that line calls for other.
    pub advice: fn(&mut LoopInRun<'_>, LineId) -> Option<&'static str>,
}

impl Flaw {
    pub const DEFAULT: Self = Self {
        scope: Scope::EachLine,
        min_share: [0.05; 2],
        host_code: &[],
        calls: &[],
        applies: |_, _| true,
        mend: |_, _| {},
        chief_line: |_, evidence| evidence.lines[0],
        describe: |_, _| String::new(),
        advice: |_, _| None,
    };
}

/// What a rule has found.
#[derive(Default)]
pub struct Case {
    pub message: String,
    /// In place of the rule's, where the cause calls for other.
    pub advice: Option<&'static str>,
    pub cost: Nanos,
    pub share: Option<f64>,
    pub count: u64,
    pub source: Option<Source>,
    /// When its worst case did.
    pub began: Option<Time>,
    pub saving: Option<Nanos>,
    pub step_saving: Option<Nanos>,
}

/// A loop whose idle time is known, with all that a rule may ask about it.
pub struct LoopInRun<'a> {
    pub snapshot: &'a Snapshot,
    pub process: &'a ProcessInfo,
    pub totals: &'a Loop,
    pub framework: Framework,
    pub lines: Lines<'a>,
    pub idle: HashMap<Reason, Cases>,
}

impl<'a> LoopInRun<'a> {
    pub fn new(snapshot: &'a Snapshot, process: &'a ProcessInfo, totals: &'a Loop) -> Self {
        let mut lines = Lines::new(&snapshot.metadata, process.index, &totals.budget);
        let framework = Framework::of(&snapshot.metadata, process);
        Self { snapshot, process, totals, framework, idle: lines.idle(&totals.budget), lines }
    }

    /// Whether it has no samples, and a range around the work of each step. The time between those is then taken
    /// to be a wait for the next request.
    pub fn may_serve_requests(&self) -> bool {
        let work = self.totals.work;
        let mut ranges = self.snapshot.passes.ranges.by_name.rows();
        self.framework == Framework::Unknown
            && ranges.any(|row| row.value.count >= work.steps && row.value.work.kernels >= work.kernels)
    }

    /// Whether it is a compiler's, which times a kernel by launching it again and again.
    pub fn is_compilers_trial(&mut self) -> bool {
        let launches = self.kept_calls().filter(|call| call.class.is_kernel());
        let stacks = HashSet::from_iter(launches.map(|call| call.stack));
        !stacks.is_empty() && stacks.into_iter().all(|id| self.lines.is_in_compiler(id))
    }

    /// Those of a few early and a few late steps.
    pub fn kept_calls(&self) -> impl Iterator<Item = &'a Submission> + use<'a> {
        self.totals.excerpts.ends().flat_map(|excerpt| &excerpt.calls)
    }

    pub fn per_step(&self, time: Nanos) -> Nanos {
        Nanos(time.0 / self.totals.times.count.max(1))
    }

    /// Whether so many calls are about one in a step, or fewer.
    pub fn is_once_a_step(&self, count: u64) -> bool {
        count <= self.totals.times.count + self.totals.times.count / 2
    }

    /// The part of the steady steps' time.
    pub fn share(&self, time: Nanos) -> f64 {
        (time.0 as f64 / self.totals.budget.time.0.max(1) as f64).min(1.0)
    }

    pub fn idle_for(&self, cause: Cause) -> Cases {
        let mut all = Cases::default();
        self.idle.iter().filter(|(reason, _)| reason.cause == cause).for_each(|(_, cases)| all.merge(cases));
        all
    }

    pub fn calls_of(&self, class: Class) -> Cases {
        let mut all = Cases::default();
        let calls = self.totals.budget.calls.iter();
        calls.filter(|((own, _), _)| *own == class).for_each(|(_, cases)| all.merge(cases));
        all
    }

    /// Such as "75 times in each step", or "12 times in 200 steps".
    pub fn how_often(&self, count: u64, noun: &str) -> String {
        let steps = self.totals.times.count;
        if count.saturating_mul(10) >= steps.saturating_mul(9) {
            let each = counted((count + steps / 2) / steps.max(1), noun);
            format!("{} in each step", if each == "1 time" { "once" } else { &each })
        } else {
            format!("{} in {}", counted(count, noun), counted(steps, "step"))
        }
    }
}
