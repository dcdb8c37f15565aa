//! Finds the collectives that some ranks have called and others have not, which is why most jobs hang.
//!
//! All ranks of a communicator must call the same collectives in the same order, and each call has its number.

use super::{Names, Operations};
use crate::metadata::ProcessInfo;
use crate::model::{Source, UnmatchedCollective};
use crate::passes::collectives::LatestCall;
use crate::snapshot::Snapshot;
use crate::text::{count, size};
use gputrace_trace::units::Nanos;
use std::collections::{BTreeMap, VecDeque};

/// A rank that still runs is missing only once it is this late.
const LATE: Nanos = Nanos(1_000_000_000);
/// How many ranks a sentence names.
const NAMED: usize = 4;

static NO_CALLS: VecDeque<LatestCall> = VecDeque::new();

/// A process in one communicator.
struct Member<'a> {
    rank: u32,
    process: &'a ProcessInfo,
    latest: &'a VecDeque<LatestCall>,
}

impl Member<'_> {
    fn reached(&self) -> u32 {
        self.latest.back().map_or(0, |latest| latest.call.number)
    }

    fn call(&self, number: u32) -> Option<&LatestCall> {
        self.first_from(number).filter(|latest| latest.call.number == number)
    }

    fn first_from(&self, number: u32) -> Option<&LatestCall> {
        self.latest.get(self.latest.partition_point(|latest| latest.call.number < number))
    }
}

pub fn unmatched_collectives(snapshot: &Snapshot) -> Vec<UnmatchedCollective> {
    let Snapshot { metadata, passes, job, .. } = snapshot;
    let mut communicators = BTreeMap::<u64, Vec<Member<'_>>>::new();
    for (&rank, processes) in &job.ranks {
        let complete = processes.iter().map(|&index| metadata.process(index)).filter(|process| {
            let has_lost_nothing = process.losses.others == 0 && metadata.run(process.run).is_intact();
            has_lost_nothing && !process.is_paused() && !process.has_several_ranks
        });
        for process in complete {
            let calls = &passes.collectives.by_process[process.index].calls.latest;
            let has_all_calls = process.windows.is_empty() && metadata.run(process.run).detail_from.is_none();
            let unused = process
                .communicators
                .keys()
                .filter(|(id, _)| has_all_calls && *id != 0 && !calls.contains_key(id));
            for (&id, latest) in calls.iter().chain(unused.map(|(id, _)| (id, &NO_CALLS))) {
                communicators.entry(id).or_default().push(Member { rank, process, latest });
            }
        }
    }
    let found = communicators
        .values()
        .filter_map(|members| differing(snapshot, members).or_else(|| unreached(snapshot, members)));
    found.collect()
}

/// The first collective for which the ranks have called different things. Most of them are taken to be right.
fn differing(snapshot: &Snapshot, members: &[Member<'_>]) -> Option<UnmatchedCollective> {
    let what = |latest: &LatestCall| (latest.call.kind, latest.call.bytes);
    let first = members.iter().find(|member| !member.latest.is_empty())?;
    let differs = |own: &&LatestCall| {
        members.iter().filter_map(|member| member.call(own.call.number)).any(|other| what(other) != what(own))
    };
    let number = first.latest.iter().find(differs)?.call.number;
    let mut sides = BTreeMap::<_, Vec<_>>::new();
    for (member, call) in members.iter().filter_map(|member| Some((member, member.call(number)?))) {
        sides.entry(what(call)).or_default().push((member, call));
    }
    let mut sides = Vec::from_iter(sides.into_values());
    sides.sort_by_key(|side| (std::cmp::Reverse(side.len()), side[0].0.rank));
    let ranks =
        |side: &[(&Member<'_>, &LatestCall)]| Vec::from_iter(side.iter().map(|(member, _)| member.rank));
    let [most, others] = [&sides[0], &sides[1]]
        .map(|side| format!("{} called {}", named(&ranks(side)), describe(snapshot, side[0].0, side[0].1)));
    let message = format!(
        "The ranks disagree on their collective number {}: {most}, but {others}.",
        count(number.into())
    );
    let missing = sides[1..].iter().flat_map(|side| ranks(side)).collect();
    Some(row(snapshot, sides[0][0].0, sides[0][0].1, ranks(&sides[0]), missing, message))
}

/// The first collective that some rank has not called at all.
fn unreached(snapshot: &Snapshot, members: &[Member<'_>]) -> Option<UnmatchedCollective> {
    let reached = members.iter().map(Member::reached).min()?;
    let (behind, ahead): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.reached() == reached);
    let (caller, call) =
        ahead.iter().find_map(|member| Some((member, member.first_from(reached.checked_add(1)?)?)))?;
    let called_at = snapshot.since_origin(caller.process.run, call.call.time);
    let is_late = |member: &&Member<'_>| {
        let (_, last_seen) = snapshot.metadata.run(member.process.run).extent.unwrap_or_default();
        let noticed =
            ahead.iter().filter_map(|other| Some((other.process.run, other.process.stall?.noticed)));
        let mut moments = noticed.chain([(member.process.run, last_seen)]);
        member.process.has_exited()
            || moments.any(|(run, time)| snapshot.since_origin(run, time) >= called_at + LATE)
    };
    let first = behind.iter().copied().find(is_late)?;
    let [missing, waiting] =
        [&behind, &ahead].map(|side| Vec::from_iter(side.iter().map(|member| member.rank)));
    let mut message = format!(
        "{} did not reach collective number {}, which {} called: {}.",
        named(&missing).replacen('r', "R", 1),
        count(call.call.number.into()),
        named(&waiting),
        describe(snapshot, caller, call),
    );
    if let Some(last) = first.latest.back() {
        let ending = if first.process.has_exited() { ", and then it exited" } else { "" };
        message +=
            &format!(" The last of rank {} was {}{ending}.", first.rank, describe(snapshot, first, last));
    }
    Some(row(snapshot, caller, call, waiting, missing, message))
}

fn row(
    snapshot: &Snapshot,
    member: &Member<'_>,
    latest: &LatestCall,
    waiting_ranks: Vec<u32>,
    missing_ranks: Vec<u32>,
    message: String,
) -> UnmatchedCollective {
    let (number, name, size_bytes) = (latest.call.number, latest.call.kind.label(), latest.call.bytes);
    UnmatchedCollective {
        number,
        name,
        size_bytes,
        source: source(snapshot, member, latest),
        waiting_ranks,
        missing_ranks,
        message,
    }
}

fn source(snapshot: &Snapshot, member: &Member<'_>, latest: &LatestCall) -> Option<Source> {
    Operations::new(Names::Short).source(&snapshot.metadata, member.process.index, latest.stack)
}

/// Such as "AllReduce of 4.00 MiB at train.py:12 step".
fn describe(snapshot: &Snapshot, member: &Member<'_>, latest: &LatestCall) -> String {
    let place =
        source(snapshot, member, latest).map(|source| format!(" at {}", source.brief())).unwrap_or_default();
    format!("{} of {}{place}", latest.call.kind.label(), size(latest.call.bytes.0))
}

/// Such as "ranks 0, 1, 2, 3 and 59 more".
fn named(ranks: &[u32]) -> String {
    let first = Vec::from_iter(ranks.iter().take(NAMED).map(u32::to_string)).join(", ");
    match ranks.len() {
        1 => format!("rank {first}"),
        ..=NAMED => format!("ranks {first}"),
        all => format!("ranks {first} and {} more", count((all - NAMED) as u64)),
    }
}
