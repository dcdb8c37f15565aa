//! The rank that the others wait for, and where it spends the time that they do not.

use super::{Names, Operations, steps};
use crate::metadata::ProcessInfo;
use crate::model::{Cause, Source, Straggler, StragglerReason};
use crate::passes::collectives::Communication;
use crate::passes::stacks::Subject;
use crate::snapshot::Snapshot;
use crate::text::{KernelName, time};
use gputrace_trace::text::TextId;
use gputrace_trace::units::Nanos;
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Kernel(TextId),
    /// The host's code, and whether that ran before its line.
    Host(Cause, bool),
}

/// Work with no line is kept apart by its activity.
type Place = Result<Source, Activity>;
/// By how many nanoseconds the straggler's times exceed the usual rank's.
type Excess = BTreeMap<Place, BTreeMap<Activity, i128>>;

pub fn straggler(snapshot: &Snapshot, names: Names) -> Option<Straggler> {
    let straggler = snapshot.job.straggler?;
    let rank = straggler.rank;
    let waited = time(straggler.waited);
    let message = if straggler.is_direct {
        format!(
            "The others wait for rank {rank}: they spend {waited} longer in communication kernels than it does."
        )
    } else {
        format!(
            "The others seem to wait for rank {rank}: it keeps falling behind until they meet, by {waited} in all."
        )
    };
    let busiest = |rank| snapshot.metadata.process(snapshot.job.ranks[&rank][0]);
    let excess = excess(snapshot, [rank, straggler.usual_rank].map(busiest));
    // Less would not explain the wait.
    let reason = reason(snapshot, excess, straggler.usual_rank, names)
        .filter(|reason| reason.excess_ns.0 >= straggler.waited.0 / 2);
    Some(Straggler { rank, waited_ns: straggler.waited, message, reason })
}

fn excess(snapshot: &Snapshot, pair: [&ProcessInfo; 2]) -> Excess {
    let Snapshot { metadata, passes, .. } = snapshot;
    let mut excess = Excess::new();
    let mut add = |source: Option<Source>, activity, time: i128| {
        *excess.entry(source.ok_or(activity)).or_default().entry(activity).or_default() += time;
    };
    let mut operations = Operations::new(Names::Short);
    for ((process, idle_times), sign) in
        pair.into_iter().zip(steps::comparable_idle_times(snapshot, pair)).zip([1, -1])
    {
        for &((_, stack, subject), ref totals) in
            passes.stacks.totals.iter().filter(|(key, _)| key.0 == process.index)
        {
            if let Subject::Kernel(name) = subject
                && Communication::of(metadata.texts.get(name)).is_none()
            {
                let time = i128::from(totals.work.time().unwrap_or_default().0);
                add(operations.source(metadata, process.index, stack), Activity::Kernel(name), sign * time);
            }
        }
        for idle in idle_times.into_iter().filter(|idle| idle.cause.is_on_host()) {
            add(idle.source, Activity::Host(idle.cause, idle.is_before), sign * i128::from(idle.ns.0));
        }
    }
    excess
}

fn reason(snapshot: &Snapshot, excess: Excess, usual_rank: u32, names: Names) -> Option<StragglerReason> {
    let (place, activities) =
        excess.into_iter().max_by_key(|(_, activities)| activities.values().sum::<i128>())?;
    let excess_ns = Nanos(activities.values().sum::<i128>().try_into().ok()?);
    let (activity, _) = activities.into_iter().max_by_key(|&(_, time)| time)?;
    let source = place.ok();
    let (kernel, cause, what, preposition) = match activity {
        Activity::Kernel(name) => {
            let name = names.of(&KernelName::new(snapshot.metadata.texts.get(name)));
            (Some(name.clone()), None, format!("on the GPU, most of it in the kernel {name}"), "at")
        }
        Activity::Host(cause, is_before) => (
            None,
            Some(cause),
            format!("on the host ({})", cause.wording()),
            if is_before { "before" } else { "at" },
        ),
    };
    let place =
        source.as_ref().map(|source| format!(", {preposition} {}", source.brief())).unwrap_or_default();
    let message = format!("It spends {} more than rank {usual_rank} {what}{place}.", time(excess_ns));
    Some(StragglerReason { source, kernel, cause, excess_ns, message })
}
