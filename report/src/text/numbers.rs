//! Numbers, rounded and with their units.

use gputrace_trace::record::Dim;
use gputrace_trace::units::Nanos;

/// Linux's signals from 1, on x86-64 and aarch64.
const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT \
    STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

/// A length of time, such as `1.25 ms`.
pub fn time(time: Nanos) -> String {
    scaled(time.0 as f64, 1000.0, &["ns", "us", "ms", "s"])
}

/// The time since the run began, such as `12.000350 s`.
pub fn moment(time: Nanos) -> String {
    format!("{:.6} s", time.0 as f64 / 1e9)
}

/// A size as the reports write it, such as `1.50 GiB`.
pub fn size(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn rate(bytes_per_second: f64) -> String {
    scaled(bytes_per_second, 1000.0, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
}

/// A fraction of 1.
pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.0005 { "<0.1%".into() } else { format!("{:.1}%", share * 100.0) }
}

/// With commas between the thousands.
pub fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// `number` with its noun, such as "2 calls".
pub fn counted(number: u64, noun: &str) -> String {
    match (number, noun.strip_suffix("py")) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{} {stem}pies", count(number)),
        _ => format!("{} {noun}s", count(number)),
    }
}

/// Such as `4x2x1`, or nothing if it is unknown.
pub fn dimensions(Dim { x, y, z }: Dim) -> String {
    if x == 0 { String::new() } else { format!("{x}x{y}x{z}") }
}

pub fn signal_name(signal: u32) -> String {
    let name = SIGNALS.split(' ').nth((signal as usize).wrapping_sub(1));
    name.map_or(format!("signal {signal}"), |name| format!("SIG{name}"))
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
        for (text, expected) in [
            (time(Nanos(999)), "999 ns"),
            (time(Nanos(9_996)), "10.0 us"),
            (time(Nanos(999_700)), "1.00 ms"),
            (time(Nanos(7_200_000_000_000)), "7200 s"),
            (size(28), "28 B"),
            (size(3 << 29), "1.50 GiB"),
            (count(1_002_003), "1,002,003"),
            (percent(0.00001), "<0.1%"),
        ] {
            assert_eq!(text, expected);
        }
    }
}
