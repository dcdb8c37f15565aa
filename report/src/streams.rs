//! For how long each stream was busy, how much of that another one was too, and how long its work was queued.
//!
//! A program may have very many streams, so this runs only for `--by stream`.

use crate::attribute::Event;
use crate::correlate::CLOCK_ERROR;
use crate::metadata::ProcessIndex;
use crate::op::Work;
use crate::passes::Pass;
use crate::passes::work::busy_time;
use crate::stats::Distribution;
use foldhash::HashMap;
use gputrace_trace::units::{DeviceId, Nanos, StreamId, Time};

/// How many intervals a device holds before it adds up those that are past.
const HELD: usize = 1 << 16;

#[derive(Clone, Default)]
pub struct StreamTotals {
    pub id: StreamId,
    /// Launches, replays, copies and memsets.
    pub calls: u64,
    pub busy: Nanos,
    pub overlap: Nanos,
    /// From each timed call to the start of its work.
    pub delays: Distribution<Nanos>,
    /// During a sweep: how many of its intervals are open, and the time and the device's overlap when the first was.
    open: u32,
    opened: (Time, Nanos),
}

/// The streams that one process has on one device.
#[derive(Clone, Default)]
pub struct DeviceStreams {
    pub streams: Vec<StreamTotals>,
    indexes: HashMap<StreamId, usize>,
    intervals: Vec<(Time, Time, usize)>,
    /// How many of those the last sweep left.
    left: usize,
    swept_until: Time,
}

impl DeviceStreams {
    /// Adds up the time before `until`.
    fn sweep(&mut self, until: Time) {
        let past = self
            .intervals
            .iter()
            .map(|&(start, end, stream)| (start.max(self.swept_until), end.min(until), stream));
        let mut edges = Vec::new();
        for (start, end, stream) in past.filter(|(start, end, _)| start < end) {
            edges.extend([(start, true, stream), (end, false, stream)]);
        }
        edges.sort_unstable();
        let (mut busy_streams, mut overlap, mut last) = (0, Nanos(0), Time(0));
        for (time, is_start, index) in edges {
            if busy_streams > 1 {
                overlap += time.since(last);
            }
            last = time;
            let stream = &mut self.streams[index];
            stream.open = if is_start { stream.open + 1 } else { stream.open - 1 };
            if is_start && stream.open == 1 {
                busy_streams += 1;
                stream.opened = (time, overlap);
            } else if stream.open == 0 {
                busy_streams -= 1;
                stream.busy += time.since(stream.opened.0);
                stream.overlap += overlap.saturating_sub(stream.opened.1);
            }
        }
        self.intervals.retain(|&(_, end, _)| end > until);
        self.left = self.intervals.len();
        self.swept_until = self.swept_until.max(until);
    }
}

#[derive(Clone, Default)]
pub struct Streams {
    pub by_device: HashMap<(ProcessIndex, DeviceId), DeviceStreams>,
}

impl Pass for Streams {
    fn add(&mut self, event: &Event<'_>) {
        let op = event.op;
        let Some(call) = op.call.filter(|_| event.ran && op.work.is_gpu_work() && !op.work.is_on_host())
        else {
            return;
        };
        let device = self.by_device.entry((event.process.index, op.device)).or_default();
        let index = *device.indexes.entry(call.stream).or_insert(device.streams.len());
        if index == device.streams.len() {
            device.streams.push(StreamTotals { id: call.stream, ..StreamTotals::default() });
        }
        let stream = &mut device.streams[index];
        if op.own_call().is_some() {
            stream.calls += 1;
            if let Some(gpu) = op.gpu {
                stream.delays.add(gpu.start.since(call.start));
            }
        }
        if let (Some(gpu), Some(time)) = (op.gpu, busy_time(op))
            && event.process.has_times()
            && !matches!(op.work, Work::Replay { nodes: 1.., .. })
        {
            device.intervals.push((gpu.start, gpu.start + time, index));
        }
        if device.intervals.len() >= HELD.max(2 * device.left) {
            // Calls come in order, and no work starts before its call, give or take the clocks' error.
            device.sweep(Time(call.start.0.saturating_sub(CLOCK_ERROR.0)));
        }
    }

    fn end_file(&mut self) {
        for device in self.by_device.values_mut().filter(|device| !device.intervals.is_empty()) {
            device.sweep(Time(u64::MAX));
            device.intervals = Vec::new();
        }
    }
}
