//! The types of the options, and how each is spelled.

use super::spec::{Kind, Value};
use gputrace_trace::ring::Geometry;
use gputrace_trace::units::{Bytes, Nanos};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::str::FromStr;
use strum::{Display, EnumString, VariantNames};

impl<T: Value> Value for Option<T> {
    const KIND: Kind = T::KIND;

    fn parse(text: &OsStr) -> Result<Self, String> {
        T::parse(text).map(Some)
    }
}

impl Value for bool {
    const KIND: Kind = Kind::Switch;

    fn parse(text: &OsStr) -> Result<Self, String> {
        match normalized(text).as_str() {
            "1" | "true" | "yes" | "on" => Ok(true),
            "0" | "false" | "no" | "off" => Ok(false),
            _ => Err("expected 1 or 0".into()),
        }
    }
}

impl Value for OsString {
    const KIND: Kind = Kind::Text;

    fn parse(text: &OsStr) -> Result<Self, String> {
        Ok(text.into())
    }

    fn in_help(&self) -> Option<String> {
        Some(self.display().to_string())
    }
}

impl Value for PathBuf {
    const KIND: Kind = Kind::Path;

    fn parse(text: &OsStr) -> Result<Self, String> {
        Ok(text.into())
    }
}

/// The timer that the user asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum TimerChoice {
    Auto,
    Vendor,
    Events,
    Off,
}

/// How graph replays are timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum GraphDetail {
    Nodes,
    Whole,
}

/// How much of each call's stack is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum StackDetail {
    Auto,
    Off,
    Full,
}

/// Which of PyTorch's tensors are followed singly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum TensorDetail {
    Auto,
    Off,
    All,
}

macro_rules! choices {
    ($($choice:ty),*) => {$(
        impl Value for $choice {
            const KIND: Kind = Kind::Checked(|text| Ok(Self::parse(text.as_ref())?.to_string()));

            fn parse(text: &OsStr) -> Result<Self, String> {
                parse_choice(text)
            }

            fn in_help(&self) -> Option<String> {
                Some(self.to_string())
            }
        }
    )*};
}

choices!(TimerChoice, GraphDetail, StackDetail, TensorDetail);

/// A length of time above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Nanos);

impl Value for Period {
    const KIND: Kind = Kind::Checked(|text| Ok(format!("{}ns", Self::parse(text.as_ref())?.0.0)));

    fn parse(text: &OsStr) -> Result<Self, String> {
        match parse_time(text) {
            Some(time) if time.0 > 0 => Ok(Self(time)),
            _ => Err("expected a time above zero, such as 500ms, 30s or 5m".into()),
        }
    }
}

/// The most that the trace may take on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaxSize(pub Bytes);

impl Value for MaxSize {
    const KIND: Kind = Kind::Checked(|text| Ok(Self::parse(text.as_ref())?.0.0.to_string()));

    fn parse(text: &OsStr) -> Result<Self, String> {
        match parse_size(text) {
            Some(size) if size.0 >= 4 << 20 => Ok(Self(size)),
            _ => Err("expected a size of 4M or more, such as 1G".into()),
        }
    }
}

/// The size of each process's ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingSize(pub Bytes);

impl Value for RingSize {
    const KIND: Kind = Kind::Checked(|text| Ok(Self::parse(text.as_ref())?.0.0.to_string()));

    fn parse(text: &OsStr) -> Result<Self, String> {
        match parse_size(text) {
            Some(size) if (Geometry::MIN..=Geometry::MAX).contains(&size) => Ok(Self(size)),
            _ => Err("expected a size from 64K to 4G, such as 128M".into()),
        }
    }

    fn in_help(&self) -> Option<String> {
        Some(format!("{}M", self.0.0 as f64 / f64::from(1 << 20)))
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
    /// Whether it is the NVTX or ROCTx range of this name.
    pub fn matches(&self, domain: &[u8], name: &[u8]) -> bool {
        let Self::Named(wanted) = self else { return false };
        wanted
            .strip_prefix(name)
            .is_some_and(|rest| rest.is_empty() || rest.strip_prefix(b"@") == Some(domain))
    }
}

impl Value for CaptureRange {
    const KIND: Kind = Kind::Text;

    fn parse(text: &OsStr) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("cudaProfilerApi") {
            return Ok(Self::Profiler);
        }
        Ok(Self::Named(text.as_encoded_bytes().into()))
    }
}

fn normalized(text: &OsStr) -> String {
    text.to_string_lossy().trim().to_ascii_lowercase()
}

fn parse_choice<T: FromStr + VariantNames>(text: &OsStr) -> Result<T, String> {
    normalized(text).parse().map_err(|_| format!("expected one of {}", T::VARIANTS.join(", ")))
}

/// A number that is not negative, times what `scale` gives for the unit after it.
///
/// The number is read here because humantime and parse-size refuse `.5h` and `0.001h`, and take `1 2` for 12.
fn parse_quantity(text: &OsStr, scale: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = normalized(text);
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = &text[number.len()..];
    if number.contains(char::is_alphabetic) {
        return None;
    }
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0)?;
    Some((number * scale(unit)? as f64).round() as u64)
}

/// Reads `30`, `500ms`, `1.5 h` and the like. A bare number is seconds.
pub fn parse_time(text: &OsStr) -> Option<Nanos> {
    let scale = |unit: &str| {
        let unit = if unit.is_empty() { "s" } else { unit };
        humantime::parse_duration(&format!("1{unit}")).ok()?.as_nanos().try_into().ok()
    };
    parse_quantity(text, scale).map(Nanos)
}

/// Reads `65536`, `64K`, `1.5 GiB` and the like. Every unit is a power of 1024.
fn parse_size(text: &OsStr) -> Option<Bytes> {
    let scale = |unit: &str| match unit {
        // parse-size takes these for bytes, and for exbibytes where an exponent was cut short.
        "i" | "ib" | "e" => None,
        _ => parse_size::Config::new().with_binary().parse_size(format!("1{unit}")).ok(),
    };
    parse_quantity(text, scale).map(Bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_type_them() {
        let Kind::Checked(respell) = Period::KIND else { unreachable!() };
        let times = [
            ("30", 30_000_000),
            ("500ms", 500_000),
            (" 1.5 S\r", 1_500_000),
            ("2m", 120_000_000),
            ("2 MIN", 120_000_000),
            (".5h", 1_800_000_000),
            ("0.001h", 3_600_000),
            ("+1.sec", 1_000_000),
            ("7\u{b5}s", 7),
            ("7us", 7),
            ("6999.6ns", 7),
            ("2 hours", 7_200_000_000),
        ];
        for (text, micros) in times {
            let period = Ok(Period(Nanos(micros * 1000)));
            assert_eq!(Period::parse(text.as_ref()), period, "{text}");
            assert_eq!(Period::parse(respell(text).unwrap().as_ref()), period, "{text}");
        }
        for text in ["", "0", "-1s", "1,5s", "s", "inf", "1m30s", "1 2s", "1e3", "1 m s", "5 fortnights"] {
            assert!(Period::parse(text.as_ref()).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_read_as_people_type_them() {
        let sizes = [
            ("65536", 1 << 16),
            ("65536B", 1 << 16),
            ("64k", 1 << 16),
            (" 32 MB\r", 32 << 20),
            (".5G", 1 << 29),
            ("1.5GiB", 3 << 29),
        ];
        for (text, bytes) in sizes {
            assert_eq!(RingSize::parse(text.as_ref()), Ok(RingSize(Bytes(bytes))), "{text}");
        }
        for text in ["", "32", "5G", "-1M", "1,5G", "M", "nan", "6 4k", "65536i", "1e6", "12 parsecs"] {
            assert!(RingSize::parse(text.as_ref()).is_err(), "{text}");
        }
        assert!(MaxSize::parse("1e".as_ref()).is_err());
    }
}
