//! Takes the wait of a dependent launch off its time.
//!
//! With programmatic dependent launch a kernel starts before the one ahead of it in its stream has ended,
//! and then waits for that one. CUPTI times it from its start. Nothing else overlaps in one of CUPTI's
//! streams: the parallel branches of a graph each get their own.

use crate::op::{Interval, TakenOff};
use foldhash::HashMap;
use gputrace_trace::record::{ActivityKind, GpuActivity};
use gputrace_trace::units::{DeviceId, GpuTime, Nanos};
use std::ops::Range;

/// How many streams are remembered. A dependent launch follows the kernel ahead of it at once.
const STREAMS: usize = 4096;

#[derive(Clone, Default)]
pub struct DependentLaunches {
    /// The latest kernel's stream, and when it ran.
    latest: ((DeviceId, u32), Range<GpuTime>),
    /// When the latest kernel of each other stream ran.
    others: HashMap<(DeviceId, u32), Range<GpuTime>>,
}

impl DependentLaunches {
    /// Follows CUPTI's activities as they come. `gpu` is when this one ran.
    #[inline(always)]
    pub fn own_time(&mut self, activity: &GpuActivity, gpu: Interval) -> Interval {
        // The bodies of conditional nodes come in no order.
        if activity.kind != ActivityKind::Kernel || activity.correlation.0 == 0 {
            return gpu;
        }
        let stream = (activity.device, activity.queue);
        if stream != self.latest.0 {
            self.switch_to(stream);
        }
        let end = GpuTime(activity.start.0.saturating_add(activity.duration.0));
        let ahead = std::mem::replace(&mut self.latest.1, activity.start..end);
        // One that ends first has not waited.
        if !ahead.contains(&activity.start) || end <= ahead.end {
            return gpu;
        }
        let wait = Nanos(ahead.end.0 - activity.start.0);
        Interval {
            start: gpu.start + wait,
            duration: gpu.duration.saturating_sub(wait),
            taken_off: TakenOff::Wait(wait),
        }
    }

    fn switch_to(&mut self, stream: (DeviceId, u32)) {
        let ran = self.others.get(&stream).cloned().unwrap_or_default();
        if self.others.len() >= STREAMS {
            self.others.clear();
        }
        let (before, before_ran) = std::mem::replace(&mut self.latest, (stream, ran));
        self.others.insert(before, before_ran);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gputrace_trace::units::{Correlation, Time};

    /// The durations of kernels that are given by stream, start and end.
    fn own_times(kernels: &[(u32, u64, u64)]) -> Vec<u64> {
        let mut launches = DependentLaunches::default();
        let own_time = |&(queue, start, end): &(u32, u64, u64)| {
            let raw = Interval::exact(Time(start), Nanos(end - start));
            let activity = GpuActivity {
                kind: ActivityKind::Kernel,
                correlation: Correlation(1),
                start: GpuTime(start),
                duration: raw.duration,
                queue,
                ..GpuActivity::default()
            };
            let own = launches.own_time(&activity, raw);
            assert_eq!((own.with_wait(), own.end()), (raw, raw.end()));
            own.duration.0
        };
        kernels.iter().map(own_time).collect()
    }

    #[test]
    fn a_chain_of_dependent_launches_adds_up_to_its_length() {
        assert_eq!(own_times(&[(1, 100, 300), (1, 101, 305), (1, 102, 400)]), [200, 5, 95]);
    }

    #[test]
    fn only_the_kernel_ahead_in_the_same_stream_counts() {
        assert_eq!(own_times(&[(1, 100, 300), (2, 110, 350), (1, 120, 310)]), [200, 240, 10]);
        assert_eq!(own_times(&[(1, 100, 300), (1, 50, 90), (1, 300, 310)]), [200, 40, 10]);
    }

    #[test]
    fn a_kernel_that_ends_first_keeps_its_time() {
        assert_eq!(own_times(&[(1, 100, 300), (1, 110, 150)]), [200, 40]);
    }
}
