//! From a [`Snapshot`] to a [`Report`]: names for ids, rows in their order, and sentences.

mod collectives;
mod gpu_work;
mod holders;
mod host;
mod memory;
mod missing;
mod notes;
mod operations;
mod out_of_memory;
mod outcome;
mod post_mortem;
mod ranks;
mod scopes;
mod sources;
mod steps;
mod straggler;
mod tracing_cost;
mod unmatched;

pub use operations::Operations;

use crate::findings::findings;
use crate::memory::HolderNames;
use crate::metadata::ProcessInfo;
use crate::model::{Completeness, Level, Managed, ManagedUse, Report, SCHEMA, SourceLine, Step, Totals};
use crate::op::Subject;
use crate::passes::graphs::Graphs;
use crate::snapshot::Snapshot;
use crate::stats::{add_time, sum_counts};
use crate::text::KernelName;
use gputrace_trace::record::Direction;
use gputrace_trace::units::{Bytes, Nanos};
use missing::Missing;

/// Which form of a kernel's name a report has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Names {
    #[default]
    Short,
    Demangled,
}

impl Names {
    fn of(self, name: &KernelName) -> String {
        match self {
            Self::Short => name.short.clone(),
            Self::Demangled => name.demangled.clone(),
        }
    }
}

impl Snapshot {
    /// It is empty unless [each step was kept](crate::Analysis::keep_each_step).
    pub fn steps_of(&self, process: &ProcessInfo) -> impl Iterator<Item = Step> {
        self.suites.tests.is_empty().then(|| steps::each_step(self, process)).into_iter().flatten()
    }

    /// The report's warnings, without the work of making a report.
    pub fn warnings(&self) -> Vec<String> {
        let missing = Missing::of(self);
        let notes = notes::notes(self, &completeness(self, &missing), missing, Vec::new());
        notes.into_iter().filter(|note| note.level == Level::Warning).map(|note| note.message).collect()
    }

    /// The same for `completeness.is_whole`.
    pub fn is_whole(&self) -> bool {
        Missing::of(self).sentences().is_empty()
    }

    pub fn report(&self, names: Names) -> Report {
        let missing = Missing::of(self);
        let completeness = completeness(self, &missing);
        let totals = totals(self);
        let migrations = gpu_work::migrations(self);
        let managed = self.metadata.are_migrations_counted().map(|are_counted| Managed {
            usage: totals.managed,
            migrations: if are_counted { Some(migrations.clone()) } else { None },
        });
        let is_empty = completeness.seen == 0 && totals.graph_replays == 0 && managed.is_none();
        let mut holder_names = HolderNames::new(&self.metadata);
        let memory = memory::memory(self, &mut holder_names);
        let (tests, outside_tests) =
            scopes::tests(self, &mut holder_names).partition(|test| test.status.is_some());
        let clocks = ranks::clocks(self);
        let sources = sources::sources(self);
        let steps = steps::steps(self);
        let kernels = gpu_work::kernels(self, names, &sources.of_kernels);
        let unmatched_collectives = unmatched::unmatched_collectives(self);
        Report {
            schema: SCHEMA,
            filter: self.selection.describe(),
            failures: outcome::failures(self),
            runs: host::runs(&self.metadata),
            processes: host::processes(self),
            devices: host::devices(self),
            shapes: gpu_work::shapes(self, &kernels),
            kernels,
            transfers: gpu_work::transfers(self),
            copies: gpu_work::copies(self, names),
            findings: findings(self),
            ranks: ranks::ranks(self),
            straggler: straggler::straggler(self, names),
            clock_error_ns: clocks.as_ref().map_or(Some(Nanos(0)), |clocks| clocks.error),
            ranges: scopes::ranges(self, &memory.balance),
            marks: scopes::marks(self),
            apis: gpu_work::apis(self),
            unfinished: outcome::unfinished(self),
            faults: outcome::faults(self),
            notes: notes::notes(self, &completeness, missing, sources.remarks),
            why_empty: if is_empty { notes::why_empty(self) } else { Vec::new() },
            post_mortem: post_mortem::post_mortem(self, names, &memory, &unmatched_collectives),
            collectives: collectives::collectives(self, names),
            unmatched_collectives,
            clock_alignment: clocks.map(|clocks| clocks.sentence),
            sources: sources.lines,
            operators: sources.operators,
            budget: if steps.is_none() { steps::whole_budget(self) } else { None },
            steps,
            streams: gpu_work::streams(self),
            has_stacks: sources.has_stacks,
            tracing_cost: tracing_cost::tracing_cost(self, &totals, &completeness),
            memory,
            completeness,
            totals,
            managed,
            migrations,
            tests,
            outside_tests,
        }
    }
}

pub fn source_lines(snapshot: &Snapshot) -> Vec<SourceLine> {
    sources::sources(snapshot).lines
}

fn completeness(snapshot: &Snapshot, missing: &Missing) -> Completeness {
    let passes = &snapshot.passes;
    let dropped = snapshot.selected_processes().map(|process| process.losses.operations);
    let dropped = sum_counts(dropped.chain([passes.timing.dropped_earlier]));
    let transfers = || passes.transfers.by_direction.values().map(|totals| totals.traffic);
    Completeness {
        seen: sum_counts(
            transfers().map(|traffic| traffic.count).chain([passes.kernels.launches(), dropped]),
        ),
        timed: sum_counts(transfers().map(|traffic| traffic.timed).chain([passes.kernels.timed()])),
        corrected: passes.timing.corrected,
        dropped,
        unjoined: sum_counts(snapshot.selected_processes().map(|process| process.unjoined.count)),
        opaque_replays: passes.graphs.opaque_replays,
        is_sampled: passes.timing.is_sampled,
        is_whole: missing.sentences().is_empty(),
        missing: missing.sentences(),
        uncertain: missing.uncertain(),
    }
}

/// The time of all kernels, and of the replays whose nodes were not seen.
fn kernel_time(Snapshot { metadata, selection, passes, .. }: &Snapshot) -> Option<Nanos> {
    if metadata.digests.is_empty() || selection.has_filters() {
        return passes.scopes.all.compute_time();
    }
    // Digests do not tell the time of such replays from that of others.
    let Graphs { replays, opaque_replays, .. } = &passes.graphs;
    if passes.timing.is_sampled || (1..replays.count).contains(opaque_replays) {
        return None;
    }
    let mut time = if *opaque_replays > 0 { replays.times.total() } else { None };
    for kernel in passes.kernels.by_name.values() {
        add_time(&mut time, kernel.times.total());
    }
    if passes.kernels.by_name.is_empty() && *opaque_replays == 0 { Some(Nanos(0)) } else { time }
}

fn totals(snapshot: &Snapshot) -> Totals {
    let Snapshot { metadata, passes, .. } = snapshot;
    let mut bytes = Bytes(0);
    let mut memset_bytes = Bytes(0);
    for (&direction, totals) in &passes.transfers.by_direction {
        if direction == Direction::Memset {
            memset_bytes += totals.traffic.bytes;
        } else {
            bytes += totals.traffic.bytes;
        }
    }
    let replays = &passes.graphs.replays;
    let sync_ns = passes.waits.syncs.total();
    let blocking_copy_ns = passes.waits.blocking_copies.total();
    let wall_ns = metadata.wall_time();
    let part = passes.recorded.part();
    Totals {
        launches: passes.kernels.launches(),
        kernel_ns: kernel_time(snapshot),
        graph_kernels: passes.graphs.kernels,
        graph_replays: replays.count,
        graph_ns: passes.estimates.of(Subject::Replays, &replays.times).map(|estimate| estimate.total),
        bytes,
        memset_bytes,
        syncs: passes.waits.syncs.count,
        allocations: passes.allocations.count,
        failed_calls: sum_counts(passes.calls.by_function.values().map(|calls| calls.failed)),
        waiting_ns: sync_ns.unwrap_or_default() + blocking_copy_ns.unwrap_or_default(),
        wall_ns,
        recorded_ns: part.or(wall_ns),
        is_partial: part.is_some(),
        graph_median_ns: replays.times.statistics().median,
        sync_ns,
        blocking_copies: passes.waits.blocking_copies.count,
        blocking_copy_ns,
        managed: ManagedUse {
            allocations: passes.allocations.managed,
            allocated_bytes: passes.allocations.managed_bytes,
            prefetches: passes.allocations.prefetches,
            prefetched_bytes: passes.allocations.prefetched_bytes,
        },
    }
}
