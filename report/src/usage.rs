//! The work of each process on each of its GPUs, by kernel and by direction. Only live views and trims need it.

use crate::attribute::{Event, Expected};
use crate::digest::Tally;
use crate::metadata::{PerProcess, ProcessInfo};
use crate::op::{Subject, Work};
use crate::passes::work::scaled;
use foldhash::HashMap;
use gputrace_trace::units::{DeviceId, Time};

#[derive(Clone, Copy, Default)]
struct Runs {
    tally: Tally,
    /// How many came before the first sample of their kind.
    unestimated: u64,
}

#[derive(Clone, Default)]
struct ProcessUsage {
    runs: HashMap<(DeviceId, Subject), Runs>,
    last_call: Time,
}

#[derive(Clone, Default)]
pub struct Usage(PerProcess<ProcessUsage>);

impl Usage {
    pub(crate) fn add(&mut self, event: &Event<'_>) {
        let (op, own) = (event.op, &mut self.0[event.process.index]);
        own.last_call = own.last_call.max(op.call.map_or(Time(0), |call| call.start + call.duration));
        let Some(subject) = Subject::of(&op.work).filter(|_| event.ran) else { return };
        let Runs { tally, unestimated } = own.runs.entry((op.device, subject)).or_default();
        let (count, bytes) = match op.work {
            Work::Transfer(transfer) => (u64::from(transfer.count), transfer.bytes),
            _ => (1, Default::default()),
        };
        let time = match event.likeness.map(|likeness| likeness.time) {
            // Its nodes have the time.
            _ if matches!(op.work, Work::Replay { nodes: 1.., .. }) => None,
            Some(Expected::Time(time)) => Some(time),
            Some(Expected::InReplay) => None,
            Some(Expected::Unknown) => {
                *unestimated = count.saturating_add(*unestimated);
                None
            }
            None => op.gpu_time(),
        };
        tally.merge(&Tally { count, bytes, time });
    }

    /// With what a trim has removed.
    pub fn tallies(&self, process: &ProcessInfo) -> HashMap<(DeviceId, Subject), Tally> {
        let mut tallies = process.trimmed_tallies.clone();
        for (&key, &Runs { mut tally, unestimated }) in &self.0[process.index].runs {
            let earlier = tallies.entry(key).or_default();
            let of_earlier = |time| scaled(time, earlier.count, unestimated);
            tally.time = match tally.time {
                Some(time) => scaled(time, tally.count - unestimated, tally.count),
                None => earlier.time.and_then(of_earlier),
            };
            earlier.merge(&tally);
        }
        tallies
    }

    /// When its latest call returned.
    pub fn last_call(&self, process: &ProcessInfo) -> Option<Time> {
        Some(self.0[process.index].last_call).filter(|time| time.0 != 0)
    }
}
