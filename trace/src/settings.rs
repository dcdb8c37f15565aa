//! The tracing options, and the variables that carry them into the traced program.

use crate::ring::Geometry;
use crate::units::{Bytes, Nanos};
use std::ffi::OsString;
use std::fmt::Display;
use std::str::FromStr;

/// The trace file.
pub const OUTPUT: &str = "GPUTRACE_OUTPUT";
/// A [`TimerChoice`].
pub const TIMER: &str = "GPUTRACE_TIMER";
/// A [`GraphDetail`].
pub const GRAPHS: &str = "GPUTRACE_GRAPHS";
/// A [`RingSize`].
pub const RING_SIZE: &str = "GPUTRACE_RING_SIZE";
/// The libcupti to use, in place of the search for one.
pub const CUPTI: &str = "GPUTRACE_CUPTI";
/// Has the GPU mark its progress.
pub const PINPOINT: &str = "GPUTRACE_PINPOINT";
/// The [`Period`] without progress after which to report.
pub const HANG_AFTER: &str = "GPUTRACE_HANG_AFTER";
/// The [`Period`] before recording starts.
pub const DELAY: &str = "GPUTRACE_DELAY";
/// The [`Period`] after which it stops.
pub const DURATION: &str = "GPUTRACE_DURATION";
/// Has recording wait for `gputrace start`.
pub const PAUSED: &str = "GPUTRACE_PAUSED";
/// A [`CaptureRange`].
pub const CAPTURE_RANGE: &str = "GPUTRACE_CAPTURE_RANGE";
/// Leaves NVTX and ROCTx alone.
pub const NO_RANGES: &str = "GPUTRACE_NO_RANGES";
/// Has every rank print its summary.
pub const ALL_RANKS: &str = "GPUTRACE_ALL_RANKS";
/// Has only a sample of the work timed.
pub const LIGHT: &str = "GPUTRACE_LIGHT";
/// A [`MaxSize`].
pub const MAX_SIZE: &str = "GPUTRACE_MAX_SIZE";
/// Turns the summary off.
pub const QUIET: &str = "GPUTRACE_QUIET";
/// The launcher's choice of locale.
pub const LOCALE: &str = "GPUTRACE_LOCALE";
/// The level of the library's own log.
pub const LOG: &str = "GPUTRACE_LOG";
/// Set by the launcher alone: the run's folders.
pub const RUN: &str = "GPUTRACE_RUN";
/// Set by the launcher alone: the run's trace file.
pub const RUN_FILE: &str = "GPUTRACE_RUN_FILE";

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($(#[$case_doc:meta])* $case:ident = $word:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name {
            $($(#[$case_doc])* $case,)*
        }

        impl FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$case),)*
                    _ => Err(format!("expected one of {}", [$($word),*].join(", "))),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$case => $word,)* })
            }
        }
    )*};
}

choices! {
    /// The timer that the user asks for.
    TimerChoice {
        #[default]
        Auto = "auto",
        Vendor = "vendor",
        Events = "events",
        Off = "off",
    }
    /// How graph replays are timed.
    GraphDetail {
        #[default]
        Nodes = "nodes",
        Whole = "whole",
    }
}

/// A number that is not negative, times what `scale` gives for the unit after it.
fn quantity(text: &str, scale: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0)?;
    Some((number * scale(unit)? as f64).round() as u64)
}

/// A length of time above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Nanos);

/// Reads `30`, `500ms`, `1.5 h` and the like. A bare number is seconds.
pub fn time(text: &str) -> Option<Nanos> {
    let scale = |unit: &str| match unit {
        "ns" => Some(1),
        "us" | "\u{b5}s" => Some(1_000),
        "ms" => Some(1_000_000),
        "" | "s" | "sec" => Some(1_000_000_000),
        "m" | "min" => Some(60_000_000_000),
        "h" => Some(3_600_000_000_000),
        _ => None,
    };
    quantity(text, scale).map(Nanos)
}

impl FromStr for Period {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let period = time(text).filter(|time| time.0 > 0).map(Self);
        period.ok_or_else(|| "expected a time above zero, such as 500ms, 30s or 5m".into())
    }
}

impl Display for Period {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}ns", self.0.0)
    }
}

/// When a run's recording starts and stops by itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Schedule {
    pub is_paused: bool,
    pub delay: Option<Period>,
    /// It counts from each start.
    pub duration: Option<Period>,
}

impl Schedule {
    pub fn from_variables(complaints: &mut Vec<String>) -> Self {
        Self {
            is_paused: is_on(PAUSED, complaints),
            delay: parsed(DELAY, complaints),
            duration: parsed(DURATION, complaints),
        }
    }

    pub fn starts_paused(&self) -> bool {
        self.is_paused || self.delay.is_some()
    }
}

/// The part of the program that is recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CaptureRange {
    /// From `cudaProfilerStart` to `cudaProfilerStop`.
    Profiler,
    /// `NAME` in any domain, or `NAME@DOMAIN`.
    Named(Vec<u8>),
}

impl CaptureRange {
    pub fn new(text: OsString) -> Self {
        let is_profiler = text.eq_ignore_ascii_case("cudaProfilerApi");
        if is_profiler { Self::Profiler } else { Self::Named(text.into_encoded_bytes()) }
    }

    pub fn names(&self, domain: &[u8], name: &[u8]) -> bool {
        let Self::Named(wanted) = self else { return false };
        wanted
            .strip_prefix(name)
            .is_some_and(|rest| rest.is_empty() || rest.strip_prefix(b"@") == Some(domain))
    }
}

/// Takes `65536`, `64K`, `1.5 GiB` and the like. Every unit is a power of 1024.
fn size(text: &str) -> Option<Bytes> {
    let scale = |unit: &str| match unit {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        _ => None,
    };
    quantity(text, scale).map(Bytes)
}

/// The most that the trace may take on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaxSize(pub Bytes);

impl FromStr for MaxSize {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        size(text)
            .filter(|size| size.0 >= 4 << 20)
            .map(Self)
            .ok_or_else(|| "expected a size of 4M or more, such as 1G".into())
    }
}

/// The size of each process's ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingSize(pub Bytes);

impl Default for RingSize {
    fn default() -> Self {
        Self(Bytes(32 << 20))
    }
}

impl FromStr for RingSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        size(text)
            .filter(|size| (Geometry::MIN..=Geometry::MAX).contains(size))
            .map(Self)
            .ok_or_else(|| "expected a size from 64K to 4G, such as 128M".into())
    }
}

/// An option that is on or off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switch(pub bool);

impl FromStr for Switch {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Ok(Self(true)),
            "0" | "false" | "no" | "off" => Ok(Self(false)),
            _ => Err("expected 1 or 0".into()),
        }
    }
}

/// The value of the variable `name`. An empty one counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The value of the variable `name`. A malformed one counts as unset, and adds to `complaints`.
pub fn parsed<T: FromStr<Err: Display>>(name: &str, complaints: &mut Vec<String>) -> Option<T> {
    let value = variable(name)?;
    let parsed = value.to_string_lossy().trim().parse();
    parsed.map_err(|error| complaints.push(format!("ignoring {name}={value:?}: {error}"))).ok()
}

/// Whether the variable `name` is a [`Switch`] that is on.
pub fn is_on(name: &str, complaints: &mut Vec<String>) -> bool {
    parsed(name, complaints) == Some(Switch(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_type_them() {
        for (text, ms) in
            [("30", 30_000), ("500ms", 500), (" 1.5 S\r", 1500), ("2m", 120_000), (".5h", 1_800_000)]
        {
            let period = Period(Nanos(ms * 1_000_000));
            assert_eq!([text.parse(), period.to_string().parse()], [Ok(period), Ok(period)], "{text}");
        }
        for text in ["", "0", "-1s", "1,5s", "s", "inf", "1m30s", "5 fortnights"] {
            assert!(text.parse::<Period>().is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_read_as_people_type_them() {
        for (text, bytes) in
            [("65536", 1 << 16), ("64k", 1 << 16), (" 32 MB\r", 32 << 20), ("1.5GiB", 3 << 29)]
        {
            assert_eq!(text.parse(), Ok(RingSize(Bytes(bytes))), "{text}");
        }
        for text in ["", "32", "5G", "-1M", "1,5G", "M", "nan", "12 parsecs"] {
            assert!(text.parse::<RingSize>().is_err(), "{text}");
        }
    }
}
