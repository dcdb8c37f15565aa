//! The totals that stand for records which `--max-size` removed, with a name for each column.
//!
//! docs/format.md says how each kind is stored in a [`record::Digest`].

use crate::op::Subject;
use gputrace_trace::record::{self, DigestKind, Direction};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, DeviceId, Nanos, Time};
use std::ops::Add;

/// What is left of some durations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub count: u64,
    pub total: Nanos,
    pub min: Nanos,
    pub max: Nanos,
}

impl Times {
    pub fn merge(&mut self, other: &Self) {
        if other.count > 0 {
            self.min = if self.count == 0 { other.min } else { self.min.min(other.min) };
            self.max = self.max.max(other.max);
            self.count = self.count.saturating_add(other.count);
            self.total += other.total;
        }
    }
}

/// What an estimate from a sample adds to a kernel's measured figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extrapolation {
    pub time: Nanos,
    pub error: Nanos,
    /// Runs inside replays whose nodes were not seen.
    pub inferred: u64,
}

impl Extrapolation {
    pub fn merge(&mut self, other: &Self) {
        self.time += other.time;
        self.error += other.error;
        self.inferred = self.inferred.saturating_add(other.inferred);
    }
}

/// The transfers or the migrations of one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub count: u64,
    pub bytes: Bytes,
    pub pageable_bytes: Bytes,
    pub timed: u64,
    pub timed_bytes: Bytes,
}

/// The kernels and copies of one process, or of one rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProcessWork {
    pub kernels: u64,
    /// `None` if no kernel was timed, or only a sample.
    pub kernel_time: Option<Nanos>,
    /// The part of it in communication kernels.
    pub communication_time: Nanos,
    pub copied_bytes: Bytes,
}

impl ProcessWork {
    pub fn merge(&mut self, other: &Self) {
        self.kernels = self.kernels.saturating_add(other.kernels);
        self.kernel_time = [self.kernel_time, other.kernel_time].into_iter().flatten().reduce(Add::add);
        self.communication_time += other.communication_time;
        self.copied_bytes += other.copied_bytes;
    }
}

/// Some runs of a kernel, of a direction of copies, or of graphs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub count: u64,
    pub bytes: Bytes,
    /// `None` if none has a time. It is an estimate where only a sample was timed.
    pub time: Option<Nanos>,
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes += other.bytes;
        self.time = [self.time, other.time].into_iter().flatten().reduce(Add::add);
    }

    /// What it has grown by.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            count: self.count.saturating_sub(earlier.count),
            bytes: self.bytes.saturating_sub(earlier.bytes),
            time: self.time.map(|time| time.saturating_sub(earlier.time.unwrap_or_default())),
        }
    }
}

/// The `count` of an estimate's record and the last amount of a tally's, which say what it is of. 0 is a kernel.
const OF_TRANSFERS: u64 = 1;
const OF_REPLAYS: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digest {
    Kernel {
        name: TextId,
        count: u64,
        times: Times,
        extrapolation: Extrapolation,
    },
    Transfers {
        direction: Direction,
        traffic: Traffic,
        times: Times,
    },
    Migrations {
        direction: Direction,
        traffic: Traffic,
        times: Times,
    },
    Calls {
        api: TextId,
        failed: u64,
        times: Times,
    },
    Replays {
        count: u64,
        opaque: u64,
        kernels: u64,
        times: Times,
    },
    Syncs(Times),
    BlockingCopies(Times),
    Run {
        allocations: u64,
        detail_from: Time,
        dropped: u64,
        corrected: u64,
        unmeasured_allocations: u64,
        /// The peaks and failures of processes that had ended were kept. Release 0.1.0 lost them.
        has_ended_processes: bool,
    },
    /// That of the process in whose segment it is.
    Process(ProcessWork),
    /// Likewise, on one of its GPUs.
    Tally(DeviceId, Subject, Tally),
    /// The readings of one figure of a GPU's telemetry, which is numbered as in a sample.
    Gauge {
        pci: TextId,
        figure: u64,
        count: u64,
        sum: u64,
        max: u64,
    },
    Samples {
        pci: TextId,
        count: u64,
        /// How many showed each `Throttle`, in the order of their codes.
        throttles: [u64; 4],
    },
    TransferEstimate(Direction, Extrapolation),
    ReplayEstimate(Extrapolation),
    /// A kind from a later release.
    Unknown,
}

impl From<record::Digest> for Digest {
    fn from(row: record::Digest) -> Self {
        let record::Digest { name, direction, count, amounts, .. } = row;
        let times = Times { count: row.times, total: row.total, min: row.min, max: row.max };
        let traffic = || {
            let [bytes, pageable_bytes, timed_bytes] = amounts.map(Bytes);
            Traffic { count, bytes, pageable_bytes, timed: row.timed_count, timed_bytes }
        };
        let [time, error, inferred] = amounts;
        let extrapolation = Extrapolation { time: Nanos(time), error: Nanos(error), inferred };
        match row.kind {
            DigestKind::Kernel => Self::Kernel { name, count, times, extrapolation },
            DigestKind::Transfer => Self::Transfers { direction, traffic: traffic(), times },
            DigestKind::Migration => Self::Migrations { direction, traffic: traffic(), times },
            DigestKind::Call => Self::Calls { api: name, failed: count, times },
            DigestKind::Replays => {
                let [opaque, kernels, _] = amounts;
                Self::Replays { count, opaque, kernels, times }
            }
            DigestKind::Syncs => Self::Syncs(times),
            DigestKind::BlockingCopies => Self::BlockingCopies(times),
            DigestKind::Run => {
                let [detail_from, dropped, corrected] = amounts;
                Self::Run {
                    allocations: count,
                    detail_from: Time(detail_from),
                    dropped,
                    corrected,
                    unmeasured_allocations: row.timed_count,
                    has_ended_processes: row.times != 0,
                }
            }
            DigestKind::Process => {
                let [copied_bytes, communication_time, _] = amounts;
                Self::Process(ProcessWork {
                    kernels: count,
                    kernel_time: if row.times == 0 { None } else { Some(row.total) },
                    communication_time: Nanos(communication_time),
                    copied_bytes: Bytes(copied_bytes),
                })
            }
            DigestKind::Tally => {
                let [bytes, device, of] = amounts;
                let subject = match of {
                    OF_TRANSFERS => Subject::Transfer(direction),
                    OF_REPLAYS => Subject::Replays,
                    _ => Subject::Kernel(name),
                };
                let time = (row.times != 0).then_some(row.total);
                Self::Tally(DeviceId(device as u32), subject, Tally { count, bytes: Bytes(bytes), time })
            }
            DigestKind::Gauge => {
                let [figure, sum, max] = amounts;
                Self::Gauge { pci: name, figure, count, sum, max }
            }
            DigestKind::Samples => {
                let [power, heat, other] = amounts;
                Self::Samples { pci: name, count, throttles: [row.timed_count, power, heat, other] }
            }
            DigestKind::Estimate if count == OF_TRANSFERS => Self::TransferEstimate(direction, extrapolation),
            DigestKind::Estimate if count == OF_REPLAYS => Self::ReplayEstimate(extrapolation),
            _ => Self::Unknown,
        }
    }
}

impl From<Digest> for record::Digest {
    fn from(digest: Digest) -> Self {
        let with_times = |kind, Times { count, total, min, max }| Self {
            kind,
            times: count,
            total,
            min,
            max,
            ..Self::default()
        };
        let with_traffic = |kind, direction, traffic: Traffic, times| Self {
            direction,
            count: traffic.count,
            timed_count: traffic.timed,
            amounts: [traffic.bytes.0, traffic.pageable_bytes.0, traffic.timed_bytes.0],
            ..with_times(kind, times)
        };
        let amounts = |Extrapolation { time, error, inferred }| [time.0, error.0, inferred];
        let of_kind = |kind, count, amounts| Self { kind, count, amounts, ..Self::default() };
        match digest {
            Digest::Kernel { name, count, times, extrapolation } => {
                Self { name, count, amounts: amounts(extrapolation), ..with_times(DigestKind::Kernel, times) }
            }
            Digest::Transfers { direction, traffic, times } => {
                with_traffic(DigestKind::Transfer, direction, traffic, times)
            }
            Digest::Migrations { direction, traffic, times } => {
                with_traffic(DigestKind::Migration, direction, traffic, times)
            }
            Digest::Calls { api, failed, times } => {
                Self { name: api, count: failed, ..with_times(DigestKind::Call, times) }
            }
            Digest::Replays { count, opaque, kernels, times } => {
                Self { count, amounts: [opaque, kernels, 0], ..with_times(DigestKind::Replays, times) }
            }
            Digest::Syncs(times) => with_times(DigestKind::Syncs, times),
            Digest::BlockingCopies(times) => with_times(DigestKind::BlockingCopies, times),
            Digest::Run {
                allocations,
                detail_from,
                dropped,
                corrected,
                unmeasured_allocations,
                has_ended_processes,
            } => Self {
                timed_count: unmeasured_allocations,
                times: has_ended_processes.into(),
                ..of_kind(DigestKind::Run, allocations, [detail_from.0, dropped, corrected])
            },
            Digest::Process(work) => Self {
                times: work.kernel_time.is_some().into(),
                total: work.kernel_time.unwrap_or_default(),
                ..of_kind(
                    DigestKind::Process,
                    work.kernels,
                    [work.copied_bytes.0, work.communication_time.0, 0],
                )
            },
            Digest::Tally(device, subject, Tally { count, bytes, time }) => {
                let (of, name, direction) = match subject {
                    Subject::Kernel(name) => (0, name, Direction::Unknown),
                    Subject::Transfer(direction) => (OF_TRANSFERS, TextId::NONE, direction),
                    Subject::Replays => (OF_REPLAYS, TextId::NONE, Direction::Unknown),
                };
                let row = of_kind(DigestKind::Tally, count, [bytes.0, device.0.into(), of]);
                Self { name, direction, times: time.is_some().into(), total: time.unwrap_or_default(), ..row }
            }
            Digest::Gauge { pci, figure, count, sum, max } => {
                Self { name: pci, ..of_kind(DigestKind::Gauge, count, [figure, sum, max]) }
            }
            Digest::Samples { pci, count, throttles: [nothing, causes @ ..] } => {
                Self { name: pci, timed_count: nothing, ..of_kind(DigestKind::Samples, count, causes) }
            }
            Digest::TransferEstimate(direction, extrapolation) => {
                Self { direction, ..of_kind(DigestKind::Estimate, OF_TRANSFERS, amounts(extrapolation)) }
            }
            Digest::ReplayEstimate(extrapolation) => {
                of_kind(DigestKind::Estimate, OF_REPLAYS, amounts(extrapolation))
            }
            Digest::Unknown => Self::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_comes_back_from_its_record() {
        let times = Times { count: 1, total: Nanos(2), min: Nanos(3), max: Nanos(4) };
        let traffic =
            Traffic { count: 5, bytes: Bytes(6), pageable_bytes: Bytes(7), timed: 8, timed_bytes: Bytes(9) };
        let extrapolation = Extrapolation { time: Nanos(5), error: Nanos(6), inferred: 7 };
        for digest in [
            Digest::Kernel { name: TextId(8), count: 9, times, extrapolation },
            Digest::Transfers { direction: Direction::HostToDevice, traffic, times },
            Digest::Migrations { direction: Direction::DeviceToHost, traffic, times },
            Digest::Calls { api: TextId(5), failed: 6, times },
            Digest::Replays { count: 5, opaque: 6, kernels: 7, times },
            Digest::Syncs(times),
            Digest::BlockingCopies(times),
            Digest::Run {
                allocations: 1,
                detail_from: Time(2),
                dropped: 3,
                corrected: 4,
                unmeasured_allocations: 5,
                has_ended_processes: true,
            },
            Digest::Process(ProcessWork::default()),
            Digest::Process(ProcessWork {
                kernels: 1,
                kernel_time: Some(Nanos(2)),
                communication_time: Nanos(3),
                copied_bytes: Bytes(4),
            }),
            Digest::Tally(DeviceId(1), Subject::Kernel(TextId(2)), Tally { count: 3, ..Tally::default() }),
            Digest::Tally(
                DeviceId(1),
                Subject::Replays,
                Tally { count: 2, bytes: Bytes(3), time: Some(Nanos(4)) },
            ),
            Digest::Tally(DeviceId(0), Subject::Transfer(Direction::Memset), Tally::default()),
            Digest::Gauge { pci: TextId(1), figure: 2, count: 3, sum: 4, max: 5 },
            Digest::Samples { pci: TextId(1), count: 2, throttles: [3, 4, 5, 6] },
            Digest::TransferEstimate(Direction::DeviceToHost, extrapolation),
            Digest::ReplayEstimate(extrapolation),
        ] {
            assert_eq!(Digest::from(record::Digest::from(digest)), digest);
        }
    }
}
