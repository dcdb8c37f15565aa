//! Long gaps on the GPU, while the host is busy with something else.

use super::{Evidence, Rule};
use crate::read::Work;
use crate::show::{Cell, KernelName, counted, printable};

pub const RULE: Rule = Rule {
    name: "idle-gaps",
    least_share: 0.1,
    weigh: |step| {
        let kernel = if let Work::Kernel { name, .. } = step.op.work { name } else { Default::default() };
        // The amount is the part that the host spent inside the call that ended the gap.
        let case = Evidence::of(step.gap, step.stalled.0.min(step.gap.0), kernel);
        step.is_long().then_some(Evidence { worst: (step.gap, kernel, step.range), ..case })
    },
    describe: |context, it| {
        let (longest, kernel, range) = it.worst;
        let place = if it.amount > it.cost.0 / 2 {
            "mostly inside the call that ended each"
        } else {
            "in its own code, not in the driver"
        };
        let next = match context.texts.get(kernel) {
            [] => "a copy or a graph".into(),
            name => KernelName::new(name).brief(),
        };
        let range =
            range.map(|(_, name)| format!("in the range {} and ", printable(context.texts.get(name))));
        format!(
            "The GPU had nothing to do in {}, while the host was {place}. The longest, {}before {next}, took {}.",
            counted(it.count, "long gap"),
            range.unwrap_or_default(),
            Cell::Time(longest)
        )
    },
    advice: "Prepare the next step while the GPU works: load data in other workers, and wait for results later.",
};
