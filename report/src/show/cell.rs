//! One value of a report: exact for programs, rounded for people.

use gputrace_trace::units::Nanos;
use serde_json::Value;

#[derive(Clone)]
pub enum Cell {
    /// Not measured, or not applicable.
    Missing,
    Text(String),
    Flag(bool),
    /// A number that names something.
    Id(u64),
    Count(u64),
    Time(Nanos),
    /// The time since the run began.
    Moment(Nanos),
    Size(u64),
    /// A fraction of 1.
    Share(f64),
    /// Bytes a second.
    Rate(f64),
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Some(text.into()).filter(|text| !text.is_empty()).map(Self::Text).into()
    }

    pub fn share(part: u64, whole: u64) -> Self {
        (whole > 0).then(|| Self::Share(part as f64 / whole as f64)).into()
    }

    pub fn exact(&self) -> Value {
        match *self {
            Self::Missing => Value::Null,
            Self::Text(ref text) => text.as_str().into(),
            Self::Flag(flag) => flag.into(),
            Self::Id(number) | Self::Count(number) | Self::Size(number) => number.into(),
            Self::Time(time) | Self::Moment(time) => time.0.into(),
            Self::Share(share) => ((share * 1e6).round() / 1e6).into(),
            Self::Rate(rate) => (rate as u64).into(),
        }
    }
}

impl From<Option<Cell>> for Cell {
    fn from(cell: Option<Cell>) -> Self {
        cell.unwrap_or(Self::Missing)
    }
}

impl From<Option<Nanos>> for Cell {
    fn from(time: Option<Nanos>) -> Self {
        time.map(Self::Time).into()
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&match *self {
            Self::Missing => "-".into(),
            Self::Text(ref text) => text.clone(),
            Self::Flag(flag) => if flag { "yes" } else { "no" }.into(),
            Self::Id(id) => id.to_string(),
            Self::Count(count) => grouped(count),
            Self::Time(time) => scaled(time.0 as f64, 1000.0, &["ns", "us", "ms", "s"]),
            Self::Moment(time) => format!("{:.6} s", time.0 as f64 / 1e9),
            Self::Size(bytes) => scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]),
            Self::Share(share) if share > 0.0 && share < 0.0005 => "<0.1%".into(),
            Self::Share(share) => format!("{:.1}%", share * 100.0),
            Self::Rate(rate) => scaled(rate, 1000.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
        })
    }
}

/// A size as the reports write it.
pub fn size(bytes: u64) -> String {
    Cell::Size(bytes).to_string()
}

fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// `count` with its noun, such as "2 calls".
pub fn counted(count: u64, noun: &str) -> String {
    match (count, noun.strip_suffix("py")) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{} {stem}pies", grouped(count)),
        _ => format!("{} {noun}s", grouped(count)),
    }
}

/// Three significant digits, in the unit that suits.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step - 0.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_rounded_to_three_digits() {
        for (cell, text) in [
            (Cell::Time(Nanos(999)), "999 ns"),
            (Cell::Time(Nanos(9_996)), "10.0 us"),
            (Cell::Time(Nanos(999_700)), "1.00 ms"),
            (Cell::Time(Nanos(7_200_000_000_000)), "7200 s"),
            (Cell::Size(28), "28 B"),
            (Cell::Size(3 << 29), "1.50 GiB"),
            (Cell::Count(1_002_003), "1,002,003"),
            (Cell::share(1, 100_000), "<0.1%"),
            (Cell::share(1, 0), "-"),
        ] {
            assert_eq!(cell.to_string(), text);
        }
    }
}
