//! The rows of `--by collective`.

use super::ranks::{self, knows_overlap};
use super::{Names, Operations};
use crate::model::{Collective, Rate};
use crate::passes::collectives::{Amounts, Row, Subject};
use crate::passes::work::scaled;
use crate::snapshot::Snapshot;
use crate::text::KernelName;
use foldhash::HashMap;
use gputrace_trace::record::CollectiveKind::{self, *};
use gputrace_trace::units::{Bytes, Nanos};
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub fn collectives(snapshot: &Snapshot, names: Names) -> Vec<Collective> {
    let Snapshot { metadata, passes, .. } = snapshot;
    let sizes = communicator_sizes(snapshot);
    let mut merged = BTreeMap::<_, Row>::new();
    for (subject, row) in &passes.collectives.totals.rows {
        let key = match *subject {
            Subject::Calls { kinds, size, communicator } => {
                let called = CollectiveKind::ALL.iter().filter(|&&kind| kinds & 1 << kind as u32 != 0);
                let name = Vec::from_iter(called.map(|kind| kind.label())).join("+");
                (name, communicator.and_then(|id| sizes.get(&id).copied()), size)
            }
            Subject::Kernel(name) => (names.of(&KernelName::new(metadata.texts.get(name))), None, None),
        };
        merged.entry(key).or_default().merge(row);
    }
    let mut operations = Operations::new(names);
    let rows = merged.into_iter().map(|((name, ranks, size_bytes), row)| {
        let time = Some(row.time).filter(|_| row.timed_kernels > 0);
        let has_calls = row.all.calls > 0;
        Collective {
            name,
            ranks,
            size_bytes,
            count: if has_calls { row.all.calls } else { row.kernels },
            bytes: has_calls.then(|| row.all.bytes.into_iter().sum::<Bytes>()),
            total_ns: if row.is_sampled { scaled(row.time, row.timed_kernels, row.kernels) } else { time },
            exposed_ns: time.filter(|_| !row.lacks_overlap && knows_overlap(snapshot)).map(|_| row.exposed),
            bus_bytes_per_second: bus_bandwidth(&row.timed, ranks, row.time).filter(|_| row.timed.calls > 0),
            source: row.longest.and_then(|(_, process, stack)| operations.source(metadata, process, stack)),
        }
    });
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| Reverse(row.total_ns));
    rows
}

/// NCCL does not say how large a communicator is that was split off. That is told by who used it, if all ranks are here.
fn communicator_sizes(snapshot: &Snapshot) -> HashMap<u64, u32> {
    let Snapshot { metadata, passes, job, .. } = snapshot;
    let mut sizes = HashMap::<u64, u32>::default();
    let is_whole = job.ranks.len() > 1
        && ranks::missing_ranks(snapshot).is_none()
        && metadata.processes.iter().any(|process| process.ranks() > 0)
        && metadata.processes.iter().all(|process| process.devices.len() <= 1);
    for process in metadata.processes.iter().filter(|_| is_whole) {
        for &id in passes.collectives.by_process[process.index].calls.latest.keys() {
            *sizes.entry(id).or_default() += 1;
        }
    }
    let stated = metadata.processes.iter().flat_map(|process| process.communicators.values());
    sizes.extend(stated.map(|communicator| (communicator.id, communicator.ranks)));
    sizes
}

/// As nccl-tests defines it: what a rank's link has to carry in one direction, over the time.
fn bus_bandwidth(amounts: &Amounts, ranks: Option<u32>, time: Nanos) -> Option<Rate> {
    let bytes = |kinds: &[CollectiveKind]| {
        kinds.iter().map(|&kind| amounts.bytes[kind as usize].0 as f64).sum::<f64>()
    };
    let (reduced, parts) =
        (bytes(&[AllReduce]), bytes(&[AllGather, ReduceScatter, AllToAll, Gather, Scatter]));
    let mut carried = bytes(&[Broadcast, Reduce]) + bytes(&[Send]).max(bytes(&[Recv]));
    if reduced + parts > 0.0 {
        let ranks = f64::from(ranks.filter(|&ranks| ranks > 0)?);
        carried += (2.0 * reduced / ranks + parts) * (ranks - 1.0);
    }
    (time.0 > 0).then(|| Rate(carried * 1e9 / time.0 as f64))
}
