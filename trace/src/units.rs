//! The ids, times and sizes that records are made of.

use crate::columns::{Columns, Put, Take};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use std::hash::{BuildHasher, RandomState};

macro_rules! units {
    ($($(#[$doc:meta])* $name:ident($inner:ty) as $column:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl Columns for $name {
            const WORDS: usize = <$inner>::WORDS;
            #[inline]
            fn put(&self, out: &mut impl Put) {
                out.$column(self.0);
            }
            #[inline]
            fn take(from: &mut impl Take) -> Self {
                Self(from.$column())
            }
        }
    )*};
}

units! {
    /// Nanoseconds on the host's `CLOCK_MONOTONIC`.
    Time(u64) as wide;
    /// Nanoseconds on the timer's own clock. A `Clock` record ties it to [`Time`].
    GpuTime(u64) as wide;
    /// A length of time.
    Nanos(u64) as wide;
    /// A size.
    Bytes(u64) as wide;
    /// Ties a GPU record to the call that caused it. It wraps, and 0 means that none will come.
    Correlation(u32) as narrow;
    /// The driver's id of a stream within one process, or 0 if unknown.
    StreamId(u64) as wide;
    /// A device's ordinal within one process.
    DeviceId(u32) as narrow;
    /// The kernel's id of a thread.
    ThreadId(u32) as narrow;
    /// An address, or a handle of the driver's.
    Handle(u64) as wide;
    /// A frame of a call stack within one process, or 0 for none.
    FrameId(u32) as narrow;
    /// A call stack within one process, or 0 if it is unknown.
    StackId(u32) as narrow;
    /// A random id of a run or of a process image. Unlike a pid, it does not survive `exec`.
    Key(u64) as wide;
}

/// Sums saturate, since a damaged trace can hold any number.
macro_rules! amounts {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn saturating_sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl std::ops::Add for $name {
            type Output = Self;
            #[inline]
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl std::ops::AddAssign for $name {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl std::iter::Sum for $name {
            fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
                amounts.fold(Self(0), |total, amount| total + amount)
            }
        }

        impl From<u64> for $name {
            #[inline]
            fn from(amount: u64) -> Self {
                Self(amount)
            }
        }

        impl From<$name> for u64 {
            #[inline]
            fn from(amount: $name) -> Self {
                amount.0
            }
        }
    )*};
}

amounts!(Nanos, Bytes);

impl DeviceId {
    pub const UNKNOWN: Self = Self(u32::MAX);

    pub fn known(self) -> Option<u32> {
        (self != Self::UNKNOWN).then_some(self.0)
    }
}

/// A clock of the system's, in nanoseconds.
#[inline]
pub fn read_clock(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

impl Time {
    #[inline]
    pub fn now() -> Self {
        Self(read_clock(ClockId::Monotonic))
    }

    /// The time from `earlier` to `self`, or zero.
    #[inline]
    pub fn since(self, earlier: Self) -> Nanos {
        Nanos(self.0.saturating_sub(earlier.0))
    }

    /// This moment of the current boot as nanoseconds since 1970.
    pub fn to_unix(self) -> Nanos {
        Nanos(read_clock(ClockId::Realtime).saturating_sub(Self::now().since(self).0))
    }
}

impl std::ops::Add<Nanos> for Time {
    type Output = Self;
    fn add(self, length: Nanos) -> Self {
        Self(self.0.saturating_add(length.0))
    }
}

impl Key {
    /// A fresh key, never 0.
    pub fn random() -> Self {
        // A forked child inherits the hasher's seed, hence the pid and the time.
        Self(RandomState::new().hash_one((std::process::id(), Time::now().0)).max(1))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
