//! The totals that stand for records which `--max-size` removed, with a name for each column.
//!
//! docs/format.md says how each kind is stored in a [`record::Digest`].

use gputrace_trace::record::{self, DigestKind, Direction};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, Nanos, Time};

/// What is left of some durations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub count: u64,
    pub total: Nanos,
    pub min: Nanos,
    pub max: Nanos,
}

/// What an estimate from a sample adds to a kernel's measured figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extrapolation {
    pub time: Nanos,
    pub error: Nanos,
    /// Runs inside replays whose nodes were not seen.
    pub inferred: u64,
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
    },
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
        match row.kind {
            DigestKind::Kernel => {
                let [time, error, inferred] = amounts;
                let extrapolation = Extrapolation { time: Nanos(time), error: Nanos(error), inferred };
                Self::Kernel { name, count, times, extrapolation }
            }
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
                Self::Run { allocations: count, detail_from: Time(detail_from), dropped, corrected }
            }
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
        match digest {
            Digest::Kernel { name, count, times, extrapolation: Extrapolation { time, error, inferred } } => {
                Self {
                    name,
                    count,
                    amounts: [time.0, error.0, inferred],
                    ..with_times(DigestKind::Kernel, times)
                }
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
            Digest::Run { allocations, detail_from, dropped, corrected } => Self {
                kind: DigestKind::Run,
                count: allocations,
                amounts: [detail_from.0, dropped, corrected],
                ..Self::default()
            },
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
            Digest::Run { allocations: 1, detail_from: Time(2), dropped: 3, corrected: 4 },
        ] {
            assert_eq!(Digest::from(record::Digest::from(digest)), digest);
        }
    }
}
