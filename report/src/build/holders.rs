//! Adds the holders of memory up by line.

use crate::growth::location;
use crate::memory::{Amount, Holder, HolderNames, Ledger, Moment, Place};
use crate::metadata::{ProcessIndex, ProcessInfo};
use crate::model::{self, HolderKind, HolderName, Leak, Location, Source};
use gputrace_trace::units::Bytes;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How many lines of its leaks a test or a run names.
const LEAKS: usize = 5;

/// What a line had at some moment and at the end, in all and by the line of a package.
#[derive(Default)]
struct Line {
    amounts: [Amount; 2],
    inside: BTreeMap<Source, [Amount; 2]>,
}

/// The lines that held anything at `moment` or at the end. The largest first.
pub fn holders(
    names: &mut HolderNames<'_>,
    process: &ProcessInfo,
    place: Place,
    ledger: &Ledger,
    moment: Moment,
) -> Vec<model::Holder> {
    let mut lines = BTreeMap::<HolderName, Line>::new();
    for (column, moment) in [Some(moment), None].into_iter().enumerate() {
        for (holder, amount) in ledger.holders(moment) {
            let (name, in_package) = names.of(process.index, place, holder);
            let line = lines.entry(name).or_default();
            let inside = in_package.map(|source| line.inside.entry(source).or_default());
            for amounts in inside.into_iter().chain([&mut line.amounts]) {
                amounts[column] = amounts[column].plus(amount);
            }
        }
    }
    let (location, knows_end) = (location(process, place), process.losses.others == 0);
    let rows = lines.into_iter().map(|(name, line)| {
        let inside = line.inside.into_iter().map(|(source, amounts)| {
            row(HolderName { source: Some(source), ..name.clone() }, location, amounts, knows_end)
        });
        model::Holder {
            inside: largest_first(inside),
            ..row(name.clone(), location, line.amounts, knows_end)
        }
    });
    largest_first(rows)
}

fn row(name: HolderName, location: Location, [peak, end]: [Amount; 2], knows_end: bool) -> model::Holder {
    let is_counted =
        name.source.is_some() || !matches!(name.kind, HolderKind::Tensors | HolderKind::SmallTensors);
    model::Holder {
        name,
        peak_bytes: peak.bytes,
        end_bytes: knows_end.then_some(end.bytes),
        peak_count: is_counted.then_some(peak.blocks),
        end_count: (is_counted && knows_end).then_some(end.blocks),
        location,
        inside: Vec::new(),
    }
}

fn largest_first(rows: impl Iterator<Item = model::Holder>) -> Vec<model::Holder> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|row| Reverse((row.peak_bytes, row.end_bytes)));
    rows
}

/// The largest of `leaked`, by line.
pub fn leaks_by_line(
    names: &mut HolderNames<'_>,
    leaked: impl Iterator<Item = (ProcessIndex, Place, Holder, Bytes)>,
) -> Vec<Leak> {
    let mut by_line = BTreeMap::<Option<Source>, Bytes>::new();
    for (process, place, holder, bytes) in leaked {
        *by_line.entry(names.of(process, place, holder).0.source).or_default() += bytes;
    }
    let mut leaks = Vec::from_iter(by_line.into_iter().map(|(source, bytes)| Leak { source, bytes }));
    leaks.sort_by_key(|leak| Reverse(leak.bytes));
    leaks.truncate(LEAKS);
    leaks
}
