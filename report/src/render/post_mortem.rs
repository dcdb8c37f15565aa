//! What the summary opens with when a program ran out of memory, died, hangs or still runs, or its GPU faulted.

use super::Style;
use crate::model::{HolderKind, Incident, OutOfMemory, PostMortem, Shortage};
use crate::text::{counted, fitted, moment, size};

/// How many frames of a stack are printed.
const FRAMES: usize = 24;
/// How many holders of memory are.
const HOLDERS: usize = 5;

/// With an empty line at its end, unless there is nothing to tell.
pub fn text(post_mortem: &PostMortem, style: Style) -> String {
    let mut text = String::new();
    let block = |sentences: &str, lines: Vec<String>| {
        let lines = lines.into_iter().map(|line| fitted(&line, style.cut_at()) + "\n");
        style.paragraph(sentences) + &lines.collect::<String>()
    };
    for failure in &post_mortem.out_of_memory {
        if let Some(shortage) = &failure.shortage {
            text += &block(&shortage.message, holders(failure, shortage));
        }
    }
    text.extend(post_mortem.unmatched_collectives.iter().map(|message| style.paragraph(message)));
    for incident in &post_mortem.incidents {
        text += &block(&incident.cause, details(incident));
        if let Some(uncertainty) = &incident.uncertainty {
            text += &style.paragraph(uncertainty);
        }
    }
    if post_mortem.more_incidents > 0 {
        let more = post_mortem.more_incidents;
        text += &style.paragraph(&format!("{more} more did not end well, or not yet: see --by process."));
    }
    if !text.is_empty() {
        text.push('\n');
    }
    text
}

/// The same for a place that wraps lines itself, with no newline at its end.
pub fn unwrapped(post_mortem: &PostMortem) -> String {
    text(post_mortem, Style::default()).trim_end_matches('\n').into()
}

fn holders(failure: &OutOfMemory, shortage: &Shortage) -> Vec<String> {
    let mut lines = Vec::from_iter(failure.test.iter().map(|test| format!("  In the test {test}")));
    let held = shortage.held_bytes;
    let parts = shortage.in_use_bytes.filter(|&in_use| in_use < held).map(|in_use| {
        format!(" ({} in use, {} cached)", size(in_use.0), size(held.saturating_sub(in_use).0))
    });
    let end = if shortage.holders.is_empty() { "." } else { ":" };
    lines.push(format!("  It held {}{}{end}", size(held.0), parts.unwrap_or_default()));
    for holder in shortage.holders.iter().take(HOLDERS) {
        let noun = match holder.name.kind {
            HolderKind::Tensors => "tensor",
            HolderKind::Blocks => "block",
            _ => "allocation",
        };
        let mut facts = Vec::from_iter(holder.peak_count.map(|count| counted(count, noun)));
        let mut grown = shortage.growth.iter().flat_map(|growth| &growth.holders);
        if let Some(grown) = grown.find(|grown| grown.name == holder.name) {
            facts.push(match grown.bytes_per_step {
                Some(each) => format!("{} more in each step", size(each.0)),
                None => format!("grown by {}", size(grown.bytes.0)),
            });
        }
        facts.extend(
            holder
                .inside
                .first()
                .filter(|part| part.peak_bytes.0 > 0)
                .map(|part| format!("{} at {}", size(part.peak_bytes.0), part.name.brief())),
        );
        let facts = if facts.is_empty() { String::new() } else { format!(": {}", facts.join(", ")) };
        lines.push(format!("  {:>10}  {}{facts}", size(holder.peak_bytes.0), holder.name.brief()));
    }
    lines
}

fn details(incident: &Incident) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(test) = &incident.test {
        lines.push(format!("  In the test {test}"));
    }
    let verb = if incident.has_ended { "was" } else { "waits" };
    for call in &incident.calls {
        let kernel = call.kernel.as_ref().map(|kernel| format!(" of {kernel}")).unwrap_or_default();
        let source =
            call.source.as_ref().map(|source| format!(" from {}", source.brief())).unwrap_or_default();
        lines.push(format!(
            "  Thread {} {verb} in {}{kernel}, called at {}{source}",
            call.thread,
            call.api,
            moment(call.called_at)
        ));
    }
    if incident.more_calls > 0 {
        lines.push(format!("  and {}", counted(incident.more_calls as u64, "more thread")));
    }
    for history in &incident.streams {
        let reached =
            history.reached_call_at.map(|time| format!(" (it got to the call at {})", moment(time)));
        lines.push(format!("  Stream {}, last operations{}:", history.stream, reached.unwrap_or_default()));
        for (state, operation) in &history.operations {
            lines.push(format!("    {state:<12}{operation}"));
        }
        if !history.suspects_stack.is_empty() {
            lines.push("    The stack that submitted the first unfinished one, innermost first:".into());
            lines.extend(history.suspects_stack.iter().take(FRAMES).map(|frame| format!("      {frame}")));
            if history.suspects_stack.len() > FRAMES {
                lines.push(format!(
                    "      and {}",
                    counted((history.suspects_stack.len() - FRAMES) as u64, "more frame")
                ));
            }
        }
    }
    if incident.more_streams > 0 {
        lines.push(format!("  and {}", counted(incident.more_streams as u64, "more stream")));
    }
    lines
}
