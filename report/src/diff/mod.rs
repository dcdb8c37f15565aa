//! Compares two reports, and judges the new one by rules. A saved JSON report is as good as a trace.

mod amounts;
mod changes;
mod figures;
mod gate;
mod json;
mod junit;
mod lines;
mod rule;
mod text;

pub use figures::Figures;
pub use gate::Standing;
pub use rule::Rule;

use crate::model::Quantity;
use crate::render::Style;

/// Steps whose kernels differ by more than this factor may not be the same part of the program.
const UNLIKE_STEPS: f64 = 3.0;

pub struct Comparison {
    changes: Vec<changes::Change>,
    gate: gate::Gate,
}

impl Comparison {
    pub fn new(base: &Figures, new: &Figures, rules: &[Rule]) -> Self {
        let changes = changes::between(&base.0, &new.0);
        let mut gate = gate::judge(&base.0, &new.0, rules, false);
        gate.name_lines(&changes);
        Self { changes, gate }
    }

    /// Compares the mean steps, so that the runs may differ in length. An error says which has no steps.
    pub fn per_step(base: &Figures, new: &Figures, rules: &[Rule]) -> Result<Self, String> {
        let Some(changes) = changes::of_step(&base.0, &new.0) else {
            let side = if base.0.steps.is_none() { "base" } else { "new" };
            return Err(format!(
                "the {side} run has no steps to compare. See `gputrace report --by step`; a report that 0.1.0 saved has none"
            ));
        };
        Ok(Self { changes, gate: gate::judge(&base.0, &new.0, rules, true) })
    }

    /// A change to a program can make gputrace take a layer for its step, or the other way round.
    pub fn doubt_about_steps(base: &Figures, new: &Figures) -> Option<String> {
        let launches = |figures: &Figures| amounts::Amounts::of_step(&figures.0)?.get(Quantity::Launches);
        let (base, new) = (launches(base)?, launches(new)?);
        (base.max(new) > base.min(new) * UNLIKE_STEPS).then(|| {
            format!(
                "A step has {base:.0} kernels in the base, and {new:.0} in the new run. If the program has not changed \
                 that much, a part of a step was taken for a step: mark the steps with a range, and give --step-range."
            )
        })
    }

    pub fn standing(&self) -> Standing {
        self.gate.standing()
    }

    /// Why rules could not be applied.
    pub fn refusals(&self) -> &[String] {
        &self.gate.refusals
    }

    pub fn table(&self, style: Style) -> String {
        text::table(&self.changes, &self.gate, style)
    }

    pub fn markdown(&self) -> String {
        text::markdown(&self.changes, &self.gate)
    }

    pub fn json(&self) -> String {
        json::json(&self.changes, &self.gate)
    }

    pub fn junit(&self) -> String {
        junit::junit(&self.gate)
    }
}
