//! The operations of one call, and the activities that carry its id.

use crate::op::{Interval, Op, Unjoined, Work};
use gputrace_trace::record::Call;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Correlation, Nanos, Time};

#[derive(Clone)]
pub struct Entry {
    pub first: Op,
    rest: Rest,
}

/// Nearly every call is one operation with one activity, whose time goes straight into it.
#[derive(Clone)]
enum Rest {
    Nothing,
    /// The activity has the same name or size as the call.
    Matched,
    /// The activity has nothing but a time.
    Timed,
    Parts(Box<Parts>),
}

#[derive(Clone, Default)]
struct Parts {
    further: Vec<Op>,
    activities: Vec<Op>,
    /// Some of its activities may never have been collected.
    is_cut: bool,
}

impl Entry {
    #[inline(always)]
    pub fn new(first: Op) -> Self {
        Self { first, rest: Rest::Nothing }
    }

    /// Takes the activity back out of the operation, if it went in.
    fn parts(&mut self) -> &mut Parts {
        let work = match self.rest {
            Rest::Parts(ref mut parts) => return parts,
            Rest::Nothing => None,
            Rest::Matched => Some(self.first.work),
            Rest::Timed => Some(Work::Opaque),
        };
        let activity = work.map(|work| Op { call: None, work, gpu: self.first.gpu.take(), ..self.first });
        self.rest =
            Rest::Parts(Parts { activities: activity.into_iter().collect(), ..Parts::default() }.into());
        self.parts()
    }

    pub fn add_part(&mut self, op: Op) {
        self.parts().further.push(op);
    }

    #[inline(always)]
    pub fn add_activity(&mut self, activity: Op) {
        let is_first = matches!(self.rest, Rest::Nothing) && activity.gpu.is_some();
        let is_here = is_first && activity.device == self.first.device;
        self.rest = match (self.first.work, activity.work) {
            (Work::Kernel { name, .. }, Work::Kernel { name: seen, .. })
                if is_here && name == seen && name != TextId::NONE =>
            {
                Rest::Matched
            }
            (Work::Transfer(own), Work::Transfer(seen))
                if is_here && (own.direction, own.bytes) == (seen.direction, seen.bytes) =>
            {
                Rest::Matched
            }
            (_, Work::Opaque) if is_first => Rest::Timed,
            _ => return self.parts().activities.push(activity),
        };
        self.first.gpu = activity.gpu;
    }

    /// How many operations it holds besides the first.
    #[inline(always)]
    pub fn weight(&self) -> usize {
        if let Rest::Parts(parts) = &self.rest { parts.further.len() + parts.activities.len() } else { 0 }
    }

    #[inline(always)]
    pub fn has_activities(&self) -> bool {
        match &self.rest {
            Rest::Nothing => false,
            Rest::Matched | Rest::Timed => true,
            Rest::Parts(parts) => !parts.activities.is_empty(),
        }
    }

    /// When the activities so far began and ended.
    pub fn extent(&self) -> Option<(Time, Time)> {
        let Rest::Parts(parts) = &self.rest else { return None };
        extent(&parts.activities)
    }

    /// Notes that some of its activities may not be there.
    pub fn cut(&mut self) {
        self.parts().is_cut = true;
    }

    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        if let Rest::Parts(parts) = &self.rest {
            parts.is_complete(&self.first)
        } else {
            !self.first.awaits_time()
        }
    }

    /// Emits the call's operations, and counts the activities that fitted none of them.
    #[inline(always)]
    pub fn emit(&mut self, unjoined: &mut Unjoined, emit: &mut impl FnMut(&Op)) {
        match std::mem::replace(&mut self.rest, Rest::Nothing) {
            Rest::Parts(parts) => parts.emit(&self.first, unjoined, emit),
            _ => emit(&self.first),
        }
    }
}

fn bytes(op: &Op) -> u64 {
    if let Work::Transfer(transfer) = op.work { transfer.bytes.0 } else { 0 }
}

fn total_bytes<'a>(ops: impl IntoIterator<Item = &'a Op>) -> u64 {
    ops.into_iter().map(bytes).fold(0, u64::saturating_add)
}

/// The time of a copy that the driver split. The time between the pieces is not the copy's.
fn total_time(pieces: impl Iterator<Item = Op>) -> Option<Interval> {
    pieces.map(|piece| piece.gpu).reduce(|a, b| {
        let duration = Nanos(a?.duration.0.saturating_add(b?.duration.0));
        Some(Interval { start: a?.start.min(b?.start), duration, ..a? })
    })?
}

impl Parts {
    fn parts<'a>(&'a self, first: &'a Op) -> impl Iterator<Item = &'a Op> {
        std::iter::once(first).chain(&self.further)
    }

    /// Whether the timer knows the work only as that of the call, so that nothing can be checked.
    fn is_opaque(&self, first: &Op) -> bool {
        let has_only_a_time = |activity: &Op| matches!(activity.work, Work::Opaque);
        let is_copy = matches!(first.work, Work::Transfer(_));
        // HIP makes some copies and memsets with kernels of its own.
        let is_own_kernel = |activity: &Op| is_copy && matches!(activity.work, Work::Kernel { .. });
        !self.activities.is_empty()
            && self.activities.iter().all(|activity| has_only_a_time(activity) || is_own_kernel(activity))
    }

    fn is_complete(&self, first: &Op) -> bool {
        if !self.parts(first).any(Op::awaits_time) || self.is_opaque(first) {
            return true;
        }
        match first.work {
            // How many nodes a graph has is unknown.
            Work::Replay { .. } => {
                self.activities.iter().any(|activity| matches!(activity.work, Work::Replay { .. }))
            }
            Work::Transfer(_) => total_bytes(&self.activities) >= total_bytes(self.parts(first)),
            _ => self.activities.len() > self.further.len(),
        }
    }

    fn emit(self, first: &Op, unjoined: &mut Unjoined, emit: &mut dyn FnMut(&Op)) {
        if self.is_opaque(first) {
            // The parts of a batch have finished, but their one time cannot be shared out.
            let gpu =
                if self.further.is_empty() { total_time(self.activities.iter().copied()) } else { None };
            for part in self.parts(first) {
                let correlation = |call: Call| if gpu.is_some() { call.correlation } else { Correlation(0) };
                emit(&Op {
                    gpu,
                    call: part.call.map(|call| Call { correlation: correlation(call), ..call }),
                    ..*part
                });
            }
            return;
        }
        let first = *first;
        let Self { further, mut activities, is_cut } = self;
        if matches!(first.work, Work::Replay { .. }) {
            emit_replay(first, activities, is_cut, emit);
            return;
        }
        let is_alone = further.is_empty();
        for mut part in std::iter::once(first).chain(further) {
            take_activities(&mut part, &mut activities, is_alone);
            emit(&part);
        }
        unjoined.add(&activities);
    }
}

/// Gives `part` the time of the activities that agree with it in name or size, and removes those.
fn take_activities(part: &mut Op, activities: &mut Vec<Op>, is_alone: bool) {
    match part.work {
        Work::Kernel { name, .. } => {
            let fits = |activity: &Op| match activity.work {
                Work::Kernel { name: seen, .. } => {
                    (seen == name || name == TextId::NONE || seen == TextId::NONE)
                        && (is_alone || activity.device == part.device)
                }
                _ => false,
            };
            if let Some(activity) = activities.iter().position(fits).map(|at| activities.swap_remove(at)) {
                part.gpu = activity.gpu;
                if name == TextId::NONE {
                    part.work = activity.work;
                }
            }
        }
        Work::Transfer(transfer) => {
            let fits = |activity: &Op| matches!(activity.work, Work::Transfer(seen) if is_alone || seen.direction == transfer.direction);
            if total_bytes(activities.iter().filter(|activity| fits(activity))) == transfer.bytes.0 {
                part.gpu = total_time(activities.extract_if(.., |activity| fits(activity)));
            }
        }
        _ => {}
    }
}

fn extent(activities: &[Op]) -> Option<(Time, Time)> {
    let times = || activities.iter().filter_map(|activity| activity.gpu);
    times().map(|gpu| gpu.start).min().zip(times().map(Interval::end).max())
}

/// Gives each node that has a key its place, and returns how many places there are.
fn number_nodes(nodes: &mut [Op]) -> u32 {
    let Some(any) = nodes.iter().map(|node| node.node).find(|&key| key != 0) else { return 0 };
    // Keys wrap.
    let order = |node: &Op| node.node.wrapping_sub(any).cast_signed();
    if !nodes.is_sorted_by_key(order) {
        nodes.sort_by_key(order);
    }
    let mut places = 0;
    let mut last_key = 0;
    for node in nodes.iter_mut().filter(|node| node.node != 0) {
        places += u32::from(std::mem::replace(&mut last_key, node.node) != node.node);
        node.node = places;
    }
    places
}

fn emit_replay(mut replay: Op, mut nodes: Vec<Op>, is_cut: bool, emit: &mut dyn FnMut(&Op)) {
    // The time of some of its nodes is not the replay's.
    let is_whole = nodes.iter().all(|node| node.gpu.is_some())
        && (!is_cut || nodes.iter().any(|node| matches!(node.work, Work::Replay { .. })));
    replay.gpu = match extent(&nodes) {
        Some((start, end)) if is_whole => Some(Interval::exact(start, end.since(start))),
        _ => None,
    };
    nodes.retain(|node| !matches!(node.work, Work::Replay { .. }));
    replay.node = number_nodes(&mut nodes);
    nodes.sort_by_key(|node| node.gpu.map_or(Time(u64::MAX), |gpu| gpu.start));
    if let Work::Replay { nodes: count, .. } = &mut replay.work {
        *count = nodes.len() as u64;
    }
    emit(&replay);
    for node in nodes {
        emit(&Op { call: replay.call, in_graph: true, stack: replay.stack, ..node });
    }
}
