//! The JSON report, as docs/report.md specifies it.

use super::cell::Cell;
use super::names::{printable, printable_path};
use super::{Style, copies, devices, ranks, scopes, tables};
use crate::findings::findings;
use crate::measure::{Subject, Totals, caveats, failures, migrations_counted, sum, wall_time, why_empty};
use crate::read::{Context, RunInfo};
use gputrace_trace::record::Direction;
use serde_json::{Value, json};

fn run(context: &Context, info: &RunInfo) -> Value {
    let words = |id| context.texts.get(id).split(|&byte| byte == 0).map(printable).collect::<Vec<_>>();
    json!({
        "file": printable_path(&info.path),
        "command": info.run.map(|run| words(run.command)),
        "exe": info.run.map(|run| tables::text(context, run.exe).exact()),
        "host": info.run.map(|run| tables::text(context, run.host).exact()),
        "started_unix_ns": info.run.map(|run| run.unix.0),
        "exit_code": info.end.filter(|end| end.signal == 0).map(|end| end.code),
        "signal": info.end.map(|end| end.signal).filter(|&signal| signal != 0),
        "damaged_bytes": info.damaged.0,
    })
}

pub fn document(context: &Context, totals: &Totals, style: Style) -> Value {
    let completeness = totals.completeness(context);
    let time = |time| Cell::from(time).exact();
    let waits = [&totals.syncs, &totals.blocking_copies].map(|it| it.total().unwrap_or_default().0);
    let notes = caveats(context, totals).into_iter();
    json!({
        "schema": 1,
        "completeness": {
            "seen": completeness.seen,
            "timed": completeness.timed,
            "corrected": totals.corrected,
            "dropped": completeness.dropped,
            "unjoined": completeness.unjoined,
            "opaque_replays": totals.opaque_replays,
            "is_sampled": totals.is_sampled,
            "is_whole": Totals::is_whole(context),
        },
        "filter": totals.sieve.selection.describe(),
        "failures": failures(context, totals),
        "runs": context.runs.iter().map(|it| run(context, it)).collect::<Value>(),
        "processes": tables::processes(context, totals).to_json(),
        "devices": totals.devices.iter().map(|it| devices::json(context, totals, it)).collect::<Value>(),
        "totals": {
            "launches": totals.launches(),
            "kernel_ns": time(totals.all.compute_time()),
            "graph_kernels": totals.graph_kernels,
            "graph_replays": totals.replays.count,
            "graph_ns": time(totals.estimate(Subject::Replays, &totals.replays.times).map(|it| it.total)),
            "bytes": sum(totals.transfers.iter().filter(|it| *it.0 != Direction::Memset).map(|it| it.1.bytes)),
            "memset_bytes": totals.transfers.get(&Direction::Memset).map_or(0, |it| it.bytes),
            "syncs": totals.syncs.count,
            "allocations": totals.allocations,
            "failed_calls": sum(totals.calls.values().map(|calls| calls.failed)),
            "waiting_ns": sum(waits),
            "wall_ns": time(wall_time(context)),
            "recorded_ns": time(totals.part().or(wall_time(context))),
        },
        "kernels": tables::kernels(context, totals, style).to_json(),
        "transfers": tables::transfers(totals).to_json(),
        "copies": copies::table(context, totals, style).to_json(),
        "managed": migrations_counted(context).map(|counted| json!({
            "allocations": totals.managed.allocations,
            "allocated_bytes": totals.managed.allocated_bytes,
            "prefetches": totals.managed.prefetches,
            "prefetched_bytes": totals.managed.prefetched_bytes,
            "migrations": counted.then(|| tables::migrations(totals, "").to_json()),
        })),
        "findings": findings(context, totals).iter().map(|it| json!({
            "rule": it.rule,
            "message": it.message,
            "advice": it.advice,
            "cost_ns": it.cost.0,
            "share": it.share.map(|share| Cell::Share(share).exact()),
            "count": it.count,
        })).collect::<Value>(),
        "ranks": ranks::table(context, totals).to_json(),
        "straggler": ranks::straggler_json(totals),
        "clock_error_ns": ranks::clocks(context, totals).map_or(Some(0), |(_, error)| error.map(|it| it.0)),
        "tests": scopes::tests(context, totals.tests.iter().filter(|row| row.status.is_some())).to_json(),
        "outside_tests": scopes::tests(context, totals.tests.iter().filter(|row| row.status.is_none())).to_json(),
        "ranges": scopes::ranges(context, totals).to_json(),
        "marks": scopes::marks(context, totals).to_json(),
        "apis": tables::apis(context, totals).to_json(),
        "unfinished": tables::unfinished(context, totals).to_json(),
        "faults": context.processes.iter().zip(&totals.processes).filter_map(|(info, own)| {
            let (call, error) = own.aftermath.fault?;
            let api = tables::text(context, call.api).exact();
            Some(json!({"pid": info.process.pid, "thread": call.thread.0, "api": api, "code": call.result, "error": error}))
        }).collect::<Value>(),
        "notes": notes.map(|(topic, text)| json!({"level": topic.label(), "message": text})).collect::<Value>(),
        "why_empty": if totals.is_empty(context) { why_empty(context, totals) } else { Vec::new() },
    })
}
