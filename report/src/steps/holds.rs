//! What the next work of each stream has been told to wait for.

use crate::model::Cause;
use gputrace_trace::units::{StackId, StreamId};

/// Only the latest streams are followed.
const STREAMS: usize = 16;

#[derive(Clone, Copy)]
pub struct Hold {
    stream: StreamId,
    pub cause: Cause,
    /// That of a host function.
    pub stack: Option<StackId>,
}

#[derive(Clone, Default)]
pub struct Holds(Vec<Hold>);

impl Holds {
    /// A host function outweighs a wait for another stream, which may well be over by then.
    pub fn add(&mut self, stream: StreamId, host_function: Option<StackId>) {
        let earlier = self.take(stream).and_then(|hold| hold.stack);
        let stack = host_function.or(earlier);
        if self.0.len() == STREAMS {
            self.0.remove(0);
        }
        let cause = if stack.is_some() { Cause::HostCallback } else { Cause::OtherStream };
        self.0.push(Hold { stream, cause, stack });
    }

    /// For work on `stream`, or a wait for it.
    #[inline(always)]
    pub fn take(&mut self, stream: StreamId) -> Option<Hold> {
        let position = self.0.iter().position(|hold| hold.stream == stream)?;
        Some(self.0.remove(position))
    }

    /// For a wait that names no stream.
    pub fn take_host_function(&mut self) -> Option<Hold> {
        let position = self.0.iter().rposition(|hold| hold.stack.is_some())?;
        Some(self.0.remove(position))
    }
}
