//! What the summary opens with when a program died, hangs or still runs, or its GPU faulted.

use super::Style;
use crate::model::{Incident, PostMortem};
use crate::text::{counted, fitted, moment};

/// How many frames of a stack are printed.
const FRAMES: usize = 24;

/// With an empty line at its end, unless there is nothing to tell.
pub fn text(post_mortem: &PostMortem, style: Style) -> String {
    let mut text = String::new();
    for incident in &post_mortem.incidents {
        text += &style.paragraph(&incident.cause);
        for line in details(incident) {
            text += &fitted(&line, style.cut_at());
            text.push('\n');
        }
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
