//! What a rule is made of.

use super::submission::Submission;
use crate::attribute::RangeName;
use crate::metadata::Metadata;
use crate::passes::Passes;
use crate::text::{counted, size};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, Nanos};

/// Fewer cases than this are no habit.
pub const MIN_CASES: u64 = 8;
/// A smaller cost is not worth anyone's time.
pub const MIN_COST: Nanos = Nanos(1_000_000);

pub struct Rule {
    /// It is part of the JSON report, and so never changes.
    pub name: &'static str,
    pub method: Method,
    pub advice: &'static str,
}

pub enum Method {
    /// It adds up evidence over the steady state of each process.
    PerCall(PerCall),
    /// It looks at the finished totals.
    WholeRun(fn(&Metadata, &Passes) -> Option<Case>),
}

pub struct PerCall {
    /// The part of the steady state that it must cost.
    pub min_share: f64,
    /// It rests on when the GPU was idle, which is known only if all its work is.
    pub needs_all_work: bool,
    /// What the [`Evidence::amount`] must reach.
    pub min_amount: u64,
    /// What one call adds to the evidence, if anything.
    pub weigh: fn(&Submission<'_>) -> Option<Evidence>,
    pub describe: fn(&Metadata, &Evidence) -> String,
}

/// What a rule has found.
pub struct Case {
    pub message: String,
    /// In place of the rule's, where the cause calls for other.
    pub advice: Option<&'static str>,
    pub cost: Nanos,
    pub share: Option<f64>,
    pub count: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorstCall {
    pub cost: Nanos,
    /// Its kernel or its function.
    pub name: TextId,
    pub range: Option<RangeName>,
}

#[derive(Clone, Copy, Default)]
pub struct Evidence {
    pub count: u64,
    pub cost: Nanos,
    /// A second sum, whose meaning is the rule's own.
    pub amount: u64,
    pub worst: WorstCall,
}

impl Evidence {
    /// That of one call.
    #[inline]
    pub fn new(cost: Nanos, name: TextId) -> Self {
        Self { count: 1, cost, amount: 0, worst: WorstCall { cost, name, range: None } }
    }

    #[inline]
    pub fn with_amount(self, amount: impl Into<u64>) -> Self {
        Self { amount: amount.into(), ..self }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.cost += other.cost;
        self.amount = self.amount.saturating_add(other.amount);
        self.worst = self.worst.max(other.worst);
    }

    pub fn mean_cost(&self) -> Nanos {
        Nanos(self.cost.0 / self.count.max(1))
    }

    pub fn mean_amount<T: From<u64>>(&self) -> T {
        T::from(self.amount / self.count.max(1))
    }

    /// Such as "3 copies of 2.00 MiB on average", where the amount is bytes.
    pub fn describe_copies(&self) -> String {
        format!("{} of {} on average", counted(self.count, "copy"), size(self.mean_amount::<Bytes>().0))
    }
}
