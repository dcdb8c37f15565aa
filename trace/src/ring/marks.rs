//! Where the GPU says how far it has got on each stream.
//!
//! After a call's work, the stream is asked to write the moment at which that call began. Calls
//! take turns on a stream, so all that began no later than the written moment have finished.

use crate::record::Progress;
use crate::units::{StreamId, Time};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

/// How many streams can have unfinished work at once.
pub const MARKS: usize = 512;

/// One stream's progress. It is free while it is all zeros.
#[repr(C)]
pub struct Mark {
    /// The GPU writes this word, which comes first so that the mark's address is its address.
    reached: AtomicU64,
    submitted: AtomicU64,
    stream: AtomicU64,
}

impl Mark {
    /// Gives the mark to `stream`, or frees it with stream 0. No write of the GPU's may be pending.
    pub fn assign(&self, stream: StreamId) {
        for word in [&self.stream, &self.submitted, &self.reached] {
            word.store(0, Release);
        }
        self.stream.store(stream.0, Release);
    }

    /// Says that the GPU has been asked to write `moment`.
    pub fn expect(&self, moment: Time) {
        self.submitted.store(moment.0, Release);
    }

    /// `None` if the mark is free, or changing hands.
    pub fn read(&self) -> Option<Progress> {
        let stream = self.stream.load(Acquire);
        let [submitted, reached] = [&self.submitted, &self.reached].map(|word| Time(word.load(Acquire)));
        let progress = Progress { stream: StreamId(stream), submitted, reached };
        let is_valid = stream != 0 && submitted.0 != 0 && self.stream.load(Acquire) == stream;
        if is_valid { Some(progress) } else { None }
    }
}
