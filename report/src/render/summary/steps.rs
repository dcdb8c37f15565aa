//! The summary's steps, and their budget.

use crate::model::{Budget, Cause, Loop, Report, Share, Source, Steps};
use crate::render::Style;
use crate::render::table::Cell;
use crate::text::{counted, fitted, time};
use gputrace_trace::units::Nanos;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The budget has up to this many rows, each for at least a fiftieth of the time.
const ROWS: usize = 4;
const LEAST_PART: u64 = 50;
const OTHER_LOOPS: usize = 2;

pub fn text(report: &Report, style: Style) -> String {
    let whose = |pid| if report.processes.len() > 1 { format!(" in process {pid}") } else { String::new() };
    if let Some(steps) = &report.steps {
        let Loop { count, mean_ns, budget, .. } = &steps.chief;
        let mut line = format!("{} of {}{}", counted(*count, "step"), time(*mean_ns), whose(steps.pid));
        line +=
            &steps.warm_up_ns.map_or(".".into(), |warm_up| format!(" after {} of warm-up.", time(warm_up)));
        if let Some(busy) = budget.busy_ns {
            let about = if report.completeness.is_sampled { "about " } else { "" };
            line += &format!(" The GPU is busy for {about}{} of each{}.", time(busy), share(busy, *mean_ns));
        }
        let remarks = remarks(steps).into_iter().map(|remark| style.paragraph(&remark));
        format!("\n{}{}{}", style.paragraph(&line), rows(budget, *mean_ns, style), String::from_iter(remarks))
    } else if let Some(whole) = &report.budget
        && let Some(busy) = whole.budget.busy_ns
    {
        let line = format!(
            "No steps were found. The GPU is busy for {}{} of the {} from its first work to its last{}.",
            time(busy),
            share(busy, whole.duration_ns),
            time(whole.duration_ns),
            whose(whole.pid)
        );
        format!("\n{}{}", style.paragraph(&line), rows(&whole.budget, whole.duration_ns, style))
    } else {
        String::new()
    }
}

fn share(part: Nanos, whole: Nanos) -> String {
    format!(" ({})", Cell::from(Share::of(part, whole)))
}

/// How the times of a loop's steps vary.
pub fn spread(steps: &Loop) -> String {
    format!(
        "The median step takes {}, and p99 is {}. The slowest is step {}, with {}.",
        time(steps.median_ns),
        time(steps.p99_ns),
        steps.slowest_step,
        time(steps.slowest_ns)
    )
}

fn remarks(steps: &Steps) -> Vec<String> {
    let chief = &steps.chief;
    let mut remarks = Vec::new();
    if chief.slowest_ns.0 / 2 > chief.median_ns.0 {
        remarks.push(spread(chief));
    }
    let unexplained = chief.budget.idle.iter().filter(|idle| idle.cause == Cause::Unknown);
    if unexplained.map(|idle| idle.ns).sum::<Nanos>().0 > chief.mean_ns.0 / 4 {
        remarks.push("To see why it is idle, and what to change, trace a short run without --light.".into());
    }
    if chief.interrupted > 0 {
        remarks.push(format!(
            "Those times leave out {} with a pause or other work, such as a compile or an evaluation: {} in all.",
            counted(chief.interrupted, "step"),
            time(chief.interrupted_ns)
        ));
    }
    for other in steps.other_loops.iter().take(OTHER_LOOPS) {
        let (count, mean) = (counted(other.count, "step"), time(other.mean_ns));
        remarks
            .push(format!("Another loop has {count} of {mean}, from {} into the run.", time(other.start_ns)));
    }
    remarks
}

/// A line that costs little is counted with the others of its cause.
fn rows(budget: &Budget, whole: Nanos, style: Style) -> String {
    let is_notable = |time: Nanos| time.0 >= (whole.0 / LEAST_PART).max(1);
    let mut groups = BTreeMap::<(Cause, Option<(&Source, bool)>), (Nanos, u64)>::new();
    for (rank, idle) in budget.idle.iter().enumerate() {
        let source = idle.source.as_ref().filter(|_| rank < ROWS && is_notable(idle.ns));
        let (time, lines) =
            groups.entry((idle.cause, source.map(|source| (source, idle.is_before)))).or_default();
        *time += idle.ns;
        *lines += u64::from(idle.source.is_some());
    }
    groups.remove(&(Cause::Unknown, None));
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|&(_, (time, _))| Reverse(time));
    let shown = groups.iter().take(ROWS).take_while(|&&(_, (time, _))| is_notable(time)).count();

    let mut rows = Vec::new();
    for &((cause, source), (idle, lines)) in &groups[..shown] {
        let place = match source {
            Some((source, true)) => format!("before {}", source.brief()),
            Some((source, false)) => source.brief(),
            None if lines > 0 => counted(lines, "line"),
            None => String::new(),
        };
        rows.push(format!("{:>9}  idle, {:<27}  {place}", time(idle), cause.wording()));
    }
    let rest: Nanos = groups[shown..].iter().map(|&(_, (time, _))| time).sum();
    if shown > 0 && is_notable(rest) {
        rows.push(format!("{:>9}  idle, for other causes", time(rest)));
    }
    rows.iter().map(|row| fitted(row.trim_end(), style.width.unwrap_or(super::LOG_WIDTH)) + "\n").collect()
}
