//! The stretches in which a process compiled, each until its own code next repeated a launch.

use super::Pass;
use crate::attribute::Event;
use crate::metadata::{PerProcess, ProcessIndex};
use foldhash::HashMap;
use gputrace_trace::activity;
use gputrace_trace::record::{FrameKind, HostActivity, HostSample};
use gputrace_trace::units::{Nanos, StackId, Time};

/// Later ones are counted with the last of these.
const MAX_COMPILES: usize = 1 << 12;
/// The library records no more Python frames.
const MAX_FRAMES: usize = 256;

#[derive(Clone, Copy)]
pub struct Compile {
    pub began: Time,
    /// That of the code which called the compiler.
    pub stack: StackId,
    pub count: u64,
    /// For how long it left the GPU with nothing to do.
    pub idle: Nanos,
}

#[derive(Clone, Default)]
pub struct ProcessCompiles {
    pub list: Vec<Compile>,
    is_open: bool,
    /// The idle time since the last sample that showed a compiler. It is a compile's if that goes on.
    in_between: Nanos,
    busy_until: Time,
    /// Whether a stack's launches are the program's, and no compiler's trials.
    are_own: HashMap<StackId, bool>,
}

#[derive(Clone, Default)]
pub struct Compiles(pub PerProcess<ProcessCompiles>);

impl Compiles {
    pub fn add_sample(&mut self, process: ProcessIndex, sample: &HostSample) {
        let own = &mut self.0[process];
        let idle = sample.duration.min(sample.time.since(own.busy_until));
        if sample.activity != HostActivity::Compilation {
            own.in_between += idle;
            return;
        }
        let in_between = std::mem::take(&mut own.in_between);
        let is_new = !std::mem::replace(&mut own.is_open, true);
        if is_new && own.list.len() < MAX_COMPILES {
            let began = Time(sample.time.0.saturating_sub(sample.duration.0));
            own.list.push(Compile { began, stack: sample.stack, count: 0, idle: Nanos(0) });
        }
        if let Some(compile) = own.list.last_mut() {
            compile.count += u64::from(is_new);
            compile.idle += if is_new { idle } else { idle + in_between };
        }
    }
}

impl Pass for Compiles {
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        let Some(gpu) = event.op.gpu else { return };
        let own = &mut self.0[event.process.index];
        own.busy_until = own.busy_until.max(gpu.end());
        if own.is_open {
            // Inductor tunes each kernel at its first launch, so the first step is still part of the compile.
            match own.are_own.get(&event.op.stack) {
                Some(&is_own) => own.is_open = !is_own || event.op.in_graph,
                None => _ = own.are_own.insert(event.op.stack, is_own_launch(event)),
            }
        }
    }
}

/// Whether it comes from Python, and from no compiler.
#[cold]
fn is_own_launch(event: &Event<'_>) -> bool {
    let Event { process, metadata, .. } = *event;
    let innermost = process.stacks.get(&event.op.stack).and_then(|stack| process.frames.get(&stack.outer));
    let frames = std::iter::successors(innermost, |frame| process.frames.get(&frame.parent));
    let mut frames = frames.take(MAX_FRAMES).filter(|frame| frame.kind == FrameKind::Python).peekable();
    frames.peek().is_some()
        && frames.all(|frame| {
            activity::of_frame(&metadata.text(frame.file), &metadata.text(frame.function))
                != Some(HostActivity::Compilation)
        })
}
