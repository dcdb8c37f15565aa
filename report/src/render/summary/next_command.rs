//! The summary's last line: what to type next.

use super::Limits;
use crate::model::Report;
use crate::text::quoted;

/// More files than this are not spelled out.
const FILES: usize = 3;

pub(super) fn line(report: &Report, limits: Limits) -> String {
    if let Some(command) = &report.post_mortem.command_to_pinpoint {
        return format!("Next: gputrace --pinpoint -- {command}");
    }
    if let Some(pattern) = all_ranks(report) {
        return format!("Next, for all ranks: gputrace report {pattern}");
    }
    let files = if report.runs.len() > FILES {
        "FILE...".into()
    } else {
        report.runs.iter().map(|run| quoted(run.file.as_bytes())).collect::<Vec<_>>().join(" ")
    };
    if report.processes.is_empty() {
        format!("Trace: {files}")
    } else if !report.has_gpu_work() {
        format!("Next: gputrace report {files} --by api")
    } else if !report.post_mortem.out_of_memory.is_empty() || !report.memory.growth.is_empty() {
        format!("Next: gputrace report {files} --by memory")
    } else if report.tests_and_the_rest().next().is_some() {
        format!("Next: gputrace report {files} --by test")
    } else if report.sources.len() > limits.lines {
        format!("Next: gputrace report {files} --by source")
    } else if report.ranges.len() > limits.scopes {
        format!("Next: gputrace report {files} --by range")
    } else if report.kernels.len() <= limits.kernels {
        format!("Next: gputrace report {files} --by op")
    } else {
        format!("Next: gputrace report {files} --by kernel, or gputrace export {files} -o run.html")
    }
}

/// The pattern of all ranks' traces, if this is one of them.
fn all_ranks(report: &Report) -> Option<String> {
    let ([run], [rank]) = (&report.runs[..], &report.ranks[..]) else { return None };
    let (before, after) = run.path.to_str()?.rsplit_once(&format!("-rank{}", rank.rank))?;
    let mut pattern = quoted(format!("{before}-rank").as_bytes()) + "*";
    if !after.is_empty() {
        pattern += &quoted(after.as_bytes());
    }
    Some(pattern)
}
