//! The summary's figures that take a line each.

use crate::model::{
    Collective, CopyGroup, Device, ManagedUse, Memory, Report, Share, Straggler, Telemetry, Totals,
    TracingCost,
};
use crate::render::table::Cell;
use crate::text::{count, counted, percent, size, time};
use gputrace_trace::record::Direction;
use gputrace_trace::units::{Bytes, Nanos};
use std::collections::BTreeSet;

/// A copy is worth pointing out if it is this large, and made this often.
const LARGE_COPY: Bytes = Bytes(64 << 10);
const OFTEN: u64 = 8;

fn or_unknown(figure: Option<String>, what: &str) -> String {
    figure.unwrap_or_else(|| format!("{what} unknown"))
}

pub fn device(device: &Device, report: &Report) -> Vec<String> {
    let recorded = report.totals.recorded_ns.unwrap_or_default();
    let has_warm_up =
        report.filter.is_none() && report.steps.as_ref().is_some_and(|steps| steps.warm_up_ns.is_some());
    let of_what = if has_warm_up { " of the run, with its warm-up" } else { "" };
    let facts = [
        or_unknown(device.arch.clone(), "architecture"),
        or_unknown(device.memory_bytes.map(|bytes| size(bytes.0)), "memory"),
        or_unknown(device.pci.clone(), "address"),
        or_unknown(device.driver.clone(), "driver"),
    ];
    let busy = match device.busy_ns {
        Some(busy) => {
            let about = if report.completeness.is_sampled { "about " } else { "" };
            format!("Busy {about}{} ({}{of_what})", time(busy), Cell::from(Share::of(busy, recorded)))
        }
        None => "Busy time not measured".into(),
    };
    let whose = if device.users > 1 { " in one process" } else { "" };
    let held = size(device.peak_memory_bytes.0);
    let in_use = device.peak_in_use_bytes.map(|bytes| size(bytes.0)).filter(|in_use| *in_use != held);
    let in_use = in_use.map(|in_use| format!(" ({in_use} in use)")).unwrap_or_default();
    let mut lines = vec![
        format!("{} ({})", device.label, facts.join(", ")),
        format!("{busy}, peak memory {held}{in_use}{whose}"),
    ];
    lines.extend(device.telemetry.as_ref().map(telemetry));
    lines
}

fn telemetry(telemetry: &Telemetry) -> String {
    let figures = [
        or_unknown(
            telemetry.utilization_percent.map(|percent| format!("{}% utilized", percent.mean)),
            "utilization",
        ),
        or_unknown(telemetry.power_mw.map(|power| format!("{} W", power.mean / 1000)), "power"),
        or_unknown(telemetry.clock_mhz.map(|clock| format!("{} MHz", clock.mean)), "clock"),
        or_unknown(telemetry.temperature_c.map(|heat| format!("up to {} C", heat.max)), "temperature"),
        or_unknown(
            telemetry.memory_bytes.map(|memory| format!("up to {} in use", size(memory.max))),
            "memory",
        ),
    ];
    format!("Whole GPU, in {}: {}", counted(telemetry.samples, "sample"), figures.join(", "))
}

fn communication(collectives: &[Collective]) -> Option<String> {
    let timed = || collectives.iter().filter(|row| row.total_ns.is_some());
    let total = timed().filter_map(|row| row.total_ns).sum::<Nanos>();
    let exposed = Share::of(timed().map(|row| row.exposed_ns).sum::<Option<Nanos>>()?, total)?;
    Some(format!(
        "Communication: {}, {} of it not hidden behind compute (--by collective)",
        time(total),
        percent(exposed.0)
    ))
}

/// The lines below the tables.
pub fn totals(report: &Report) -> impl Iterator<Item = String> {
    let lines = [
        report.straggler.as_ref().map(Straggler::sentences),
        communication(&report.collectives),
        repeated_copy(&report.copies),
        graphs(&report.totals),
        managed_memory(&report.totals.managed),
        failed_allocations(&report.memory),
        waiting(&report.totals),
        Some(completeness(report)),
        report.tracing_cost.as_ref().map(tracing_cost),
    ];
    lines.into_iter().flatten()
}

/// The largest copy to the host that is made again and again, which is often a mistake.
fn repeated_copy(copies: &[CopyGroup]) -> Option<String> {
    let repeated = copies.iter().filter(|group| {
        group.direction == Direction::DeviceToHost
            && group.count >= OFTEN
            && group.size_bytes >= Some(LARGE_COPY)
    });
    let group = repeated.max_by_key(|group| group.bytes)?;
    Some(format!(
        "Repeated: {} copies of {} to the host, each after {} (see --by copy)",
        count(group.count),
        size(group.size_bytes?.0),
        group.after_brief.as_ref()?
    ))
}

fn graphs(totals: &Totals) -> Option<String> {
    if totals.graph_replays == 0 {
        return None;
    }
    let mut line = format!("Graphs: {}", counted(totals.graph_replays, "replay"));
    if let Some(total) = totals.graph_ns {
        line += &format!(", {} in all", time(total));
    }
    if let Some(median) = totals.graph_median_ns {
        line += &format!(", median {}", time(median));
    }
    if totals.graph_kernels > 0 {
        line += &format!(", with {} of the kernels", count(totals.graph_kernels));
    }
    Some(line)
}

fn list(title: &str, parts: &[String]) -> Option<String> {
    if parts.is_empty() { None } else { Some(format!("{title}: {}", parts.join(", "))) }
}

fn managed_memory(managed: &ManagedUse) -> Option<String> {
    let mut parts = Vec::new();
    if managed.allocations > 0 {
        parts.push(format!("{} allocated", size(managed.allocated_bytes.0)));
    }
    if managed.prefetches > 0 {
        parts.push(format!("{} prefetched", size(managed.prefetched_bytes.0)));
    }
    list("Managed memory", &parts)
}

/// Those that the post-mortem does not tell of.
pub fn failed_allocations(memory: &Memory) -> Option<String> {
    let last = memory.out_of_memory.iter().rfind(|failure| failure.recovered)?;
    let fatal = memory.out_of_memory.iter().filter(|failure| !failure.recovered).count() as u64;
    let place = last.source.as_ref().map(|source| format!(" at {}", source.brief())).unwrap_or_default();
    Some(format!(
        "Out of memory: the program went on after {}, the last for {}{place}",
        counted(memory.out_of_memory_count.saturating_sub(fatal), "failed allocation"),
        size(last.bytes.0)
    ))
}

fn waiting(totals: &Totals) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(total) = totals.sync_ns {
        parts.push(format!("{} in {}", time(total), counted(totals.syncs, "synchronization")));
    }
    if let Some(total) = totals.blocking_copy_ns {
        parts.push(format!("{} in {}", time(total), counted(totals.blocking_copies, "blocking copy")));
    }
    list("Waiting", &parts)
}

fn completeness(report: &Report) -> String {
    let figures = &report.completeness;
    let [seen, timed, dropped] = [figures.seen, figures.timed, figures.dropped].map(count);
    let working = report.processes.iter().filter(|process| process.used_a_device);
    let timers = Vec::from_iter(working.map(|process| process.timer.as_str()).collect::<BTreeSet<_>>());
    let timers = if timers.is_empty() { "off".into() } else { timers.join(" and ") };
    format!("Operations: {seen} seen, {timed} timed, {dropped} dropped (timer: {timers})")
}

fn tracing_cost(cost: &TracingCost) -> String {
    let bound = if cost.is_upper_bound { "up to" } else { "about" };
    let share = cost.share.map(|share| format!(" ({} of the run)", Cell::from(share))).unwrap_or_default();
    format!("Tracing itself cost {bound} {}{share}, by estimate and without its start", time(cost.cost_ns))
}
