//! The two events around a call.

use crate::timers::submission::Handover;
use gputrace_trace::units::{Correlation, DeviceId, Handle, Nanos, StreamId, Time};

#[derive(Clone, Copy)]
pub struct Pair {
    pub events: [Handle; 2],
    pub id: Correlation,
    pub device: DeviceId,
    pub stream: StreamId,
    pub handover: Handover,
    /// Just before and just after the first event was submitted.
    pub submitting: Time,
    pub submitted: Time,
    /// When the call was made, and how long it took.
    pub called: Time,
    pub call: Nanos,
}
