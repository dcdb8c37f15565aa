//! The rows of tests, ranges and marks.

use crate::attribute::RangeIndex;
use crate::model::{Mark, Range, Test, Work};
use crate::passes::work::WorkTotals;
use crate::snapshot::Snapshot;
use std::cmp::Reverse;

fn work(totals: &WorkTotals) -> Work {
    Work {
        gpu_ns: totals.time(),
        kernel_ns: totals.compute_time(),
        kernels: totals.kernels,
        graph_replays: totals.replays,
        bytes: totals.copied_bytes,
        syncs: totals.syncs,
        allocations: totals.allocations,
        operations: totals.operations,
        timed: totals.timed,
        is_empty: !totals.has_work(),
    }
}

/// The tests, and then the work outside them.
pub fn tests(snapshot: &Snapshot) -> impl Iterator<Item = Test> {
    snapshot.suites.tests.iter().map(|test| Test {
        name: if test.name.is_empty() { None } else { Some(test.name.clone()) },
        exe: snapshot.metadata.known_text(test.exe),
        runs: test.status.and(Some(test.runs)),
        work: work(&test.work),
        best_kernel_ns: test.best,
        status: test.status.map(|status| status.label().into()),
    })
}

/// Each range is followed by those that were always inside it, the costliest first.
pub fn ranges(snapshot: &Snapshot) -> Vec<Range> {
    let all = &snapshot.passes.ranges.totals;
    let mut cheapest_first: Vec<_> = (0..all.len()).collect();
    cheapest_first.sort_by_key(|&index| (all[index].work.time(), all[index].work.operations, Reverse(index)));
    let mut children = vec![Vec::new(); all.len()];
    let mut pending = Vec::new();
    for index in cheapest_first {
        match all[index].parent {
            Some(parent) => children[parent.0].push(index),
            None => pending.push((index, 0)),
        }
    }

    let text = |id| snapshot.metadata.known_text(id);
    let mut rows = Vec::new();
    while let Some((index, depth)) = pending.pop() {
        pending.extend(children[index].iter().map(|&child| (child, depth + 1)));
        let totals = &all[index];
        if snapshot.selection.has_filters() && !totals.work.has_work() {
            continue;
        }
        let name = snapshot.ranges.name(RangeIndex(index));
        rows.push(Range {
            name: text(name.name),
            domain: text(name.domain),
            parent: totals.parent.and_then(|parent| text(snapshot.ranges.name(parent).name)),
            count: totals.count,
            host_ns: totals.host_time,
            work: work(&totals.work),
            depth,
        });
    }
    rows
}

pub fn marks(Snapshot { metadata, passes, .. }: &Snapshot) -> Vec<Mark> {
    let rows = passes.ranges.marks.iter().map(|(mark, &count)| Mark {
        name: metadata.known_text(mark.name),
        domain: metadata.known_text(mark.domain),
        count,
    });
    rows.collect()
}
