//! Compares two runs, and judges the new one by rules.
//!
//! Both come in as JSON reports, so that a saved one is as good as a trace.

mod changes;
mod figures;
mod gate;
mod rule;
mod show;

pub use figures::Figures;
pub use gate::Standing;
pub use rule::Rule;

pub struct Comparison {
    changes: Vec<changes::Change>,
    gate: gate::Gate,
}

impl Comparison {
    pub fn new(base: &Figures, new: &Figures, rules: &[Rule]) -> Self {
        Self { changes: changes::between(base, new), gate: gate::judge(base, new, rules) }
    }

    pub fn standing(&self) -> Standing {
        self.gate.standing()
    }

    /// Why rules could not be applied.
    pub fn refusals(&self) -> &[String] {
        &self.gate.refusals
    }
}
