//! The rows of tests, ranges and marks.

use super::holders::leaks_by_line;
use crate::folding::Row;
use crate::memory::{HolderNames, TestMemory};
use crate::metadata::Metadata;
use crate::model::{Balance, Mark, Range, Test, Work};
use crate::passes::work::WorkTotals;
use crate::snapshot::Snapshot;
use crate::text::printable;
use foldhash::HashMap;
use std::cmp::Reverse;

pub(super) fn work(totals: &WorkTotals) -> Work {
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
pub fn tests(snapshot: &Snapshot, names: &mut HolderNames<'_>) -> impl Iterator<Item = Test> {
    snapshot.suites.tests.iter().map(|test| Test {
        name: if test.name.is_empty() { None } else { Some(test.name.clone()) },
        exe: snapshot.metadata.known_text(test.exe),
        runs: test.status.and(Some(test.runs)),
        work: work(&test.work),
        best_kernel_ns: test.best,
        status: test.status.map(|status| status.label().into()),
        memory: balance(&test.memory, names),
    })
}

fn balance(memory: &TestMemory, names: &mut HolderNames<'_>) -> Balance {
    let leaked = if memory.are_leaks_unknown { None } else { Some(&memory.leaked) };
    Balance {
        peak_bytes: if memory.is_peak_unknown { None } else { Some(memory.peak) },
        leaked_bytes: leaked.map(|leaked| leaked.iter().map(|&(.., bytes)| bytes).sum()),
        leaks: leaks_by_line(names, leaked.into_iter().flatten().copied()),
    }
}

/// Each range is followed by those that were always inside it, the costliest first. Its memory is known as
/// far as that of the `whole` run is.
pub fn ranges(Snapshot { metadata, passes, .. }: &Snapshot, whole: &Balance) -> Vec<Range> {
    let table = &passes.ranges.by_name;
    let mut cheapest_first: Vec<_> = table.rows().collect();
    cheapest_first
        .sort_unstable_by_key(|row| (row.value.work.time(), row.value.work.operations, Reverse(row.id)));
    let mut children = HashMap::<_, Vec<_>>::default();
    let mut pending = Vec::new();
    for row in cheapest_first {
        // A parent is older than its child, so none is its own ancestor.
        match table.row_of(&row.value.parent).filter(|parent| parent.id < row.id) {
            Some(parent) => children.entry(parent.id).or_default().push((row, Some(parent))),
            None => pending.push(((row, None), 0)),
        }
    }

    let mut rows = Vec::new();
    while let Some(((row, parent), depth)) = pending.pop() {
        pending.extend(children.remove(&row.id).into_iter().flatten().map(|child| (child, depth + 1)));
        rows.push(Range {
            name: name(metadata, &row),
            domain: metadata.known_text(row.domain()),
            parent: parent.and_then(|parent| name(metadata, &parent)),
            count: row.value.count,
            host_ns: row.value.host_time,
            work: work(&row.value.work),
            memory: Balance {
                peak_bytes: whole.peak_bytes.and(Some(row.value.peak)),
                leaked_bytes: whole.leaked_bytes.and(Some(row.value.leaked)),
                leaks: Vec::new(),
            },
            depth,
        });
    }
    rows
}

fn name<T>(metadata: &Metadata, row: &Row<'_, T>) -> Option<String> {
    Some(printable(row.name(&metadata.texts))).filter(|name| !name.is_empty())
}

pub fn marks(Snapshot { metadata, passes, .. }: &Snapshot) -> Vec<Mark> {
    let mut rows: Vec<_> = passes.ranges.marks.rows().collect();
    rows.sort_unstable_by_key(|row| (row.domain(), row.id));
    let mark = |row: &Row<'_, u64>| Mark {
        name: name(metadata, row),
        domain: metadata.known_text(row.domain()),
        count: *row.value,
    };
    rows.iter().map(mark).collect()
}
