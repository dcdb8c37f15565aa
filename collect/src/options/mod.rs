//! The tracing options.
//!
//! An entry in the table below is all that an option needs. The launcher's flag and help, the
//! variable, the default and the field of [`Options`] come from it. A flag overrides its variable,
//! and reaches the program as that variable.

mod spec;
mod values;

pub use spec::{Flags, Kind, Spec};
pub use values::{CaptureRange, GraphDetail, MaxSize, Period, RingSize, TimerChoice, parse_time};

use std::ffi::OsString;
use std::path::PathBuf;

/// An entry is its help, then `field: Type = VARIABLE { fields of its Spec }`.
macro_rules! options {
    ($(#[doc = $help:literal] $field:ident: $type:ty = $variable:ident { $($key:ident: $value:expr),* $(,)? })*) => {
        $(
            #[doc = concat!("`", $help, "`")]
            pub const $variable: Spec = Spec {
                $($key: $value,)*
                ..Spec::new::<$type>(stringify!($field), stringify!($variable), $help)
            };
        )*

        /// Every option, in the order of `--help`.
        pub const TABLE: &[Spec] = &[$($variable),*];

        /// The options in force.
        #[derive(Debug)]
        pub struct Options {
            $(pub $field: $type,)*
        }

        impl Options {
            /// `given` has the text of each option that is set. A malformed one adds to `warnings`.
            fn read(given: impl Fn(&Spec) -> Option<OsString>, warnings: &mut Vec<String>) -> Self {
                Self { $($field: $variable.value(given(&$variable), warnings),)* }
            }
        }
    };
}

const TIMING: Option<&str> = Some("Timing and cost");
const CRASHES: Option<&str> = Some("Crashes and hangs");
const RECORDING: Option<&str> = Some("What to record");
const ENVIRONMENT: Option<&str> = Some("Environment");

options! {
    /// The trace file, with %p pid, %h host, %r rank, %q{VAR}, %% [default: PROGRAM.gtrace]
    output: Option<OsString> = GPUTRACE_OUTPUT { short: Some('o'), value_name: "FILE", is_passed_on: false }

    /// Where GPU times come from
    timer: TimerChoice = GPUTRACE_TIMER {
        value_name: "auto|vendor|events|off", default: Some("auto"), heading: TIMING,
    }

    /// Time each node of a graph, or each replay as one, which is cheaper
    graphs: GraphDetail = GPUTRACE_GRAPHS { value_name: "nodes|whole", default: Some("nodes"), heading: TIMING }

    /// Count all the work but time only a sample of it, which is cheaper
    light: bool = GPUTRACE_LIGHT { heading: TIMING }

    /// Keep the trace within this size, with the newest detail and totals for the whole run
    max_size: Option<MaxSize> = GPUTRACE_MAX_SIZE { value_name: "SIZE", heading: TIMING }

    /// Have the GPU mark its progress, so that the very kernel that faults or hangs is named
    pinpoint: bool = GPUTRACE_PINPOINT { heading: CRASHES }

    /// Say what the program is stuck on after this long without progress, such as 30s (implies --pinpoint)
    hang_after: Option<Period> = GPUTRACE_HANG_AFTER { value_name: "TIME", heading: CRASHES }

    /// Start recording after this long
    delay: Option<Period> = GPUTRACE_DELAY { value_name: "TIME", heading: RECORDING }

    /// Stop recording this long after each start, and print the summary
    duration: Option<Period> = GPUTRACE_DURATION { value_name: "TIME", heading: RECORDING }

    /// Record nothing until `gputrace start PID`
    paused: bool = GPUTRACE_PAUSED { heading: RECORDING }

    /// Record only from cudaProfilerStart to cudaProfilerStop, or inside this NVTX or ROCTx range
    capture_range: Option<CaptureRange> = GPUTRACE_CAPTURE_RANGE {
        value_name: "cudaProfilerApi|NAME[@DOMAIN]", conflicts_with: Some("no_ranges"), heading: RECORDING,
    }

    /// Leave NVTX and ROCTx alone
    no_ranges: bool = GPUTRACE_NO_RANGES { heading: RECORDING }

    /// Force UTF-8 where the locale is unset, C or broken; leave it; or set it
    locale: OsString = GPUTRACE_LOCALE {
        value_name: "auto|keep|NAME", default: Some("auto"), heading: ENVIRONMENT, is_passed_on: false,
    }

    /// The size of each process's ring in shared memory
    ring_size: RingSize = GPUTRACE_RING_SIZE { value_name: "SIZE", default: Some("32M"), heading: ENVIRONMENT }

    /// The libcupti to use, or its folder [default: search]
    cupti: Option<PathBuf> = GPUTRACE_CUPTI { value_name: "PATH", heading: ENVIRONMENT }

    /// Print a summary on every rank of a parallel job, not only on rank 0
    all_ranks: bool = GPUTRACE_ALL_RANKS { is_passed_on: false }

    /// Print no summary
    quiet: bool = GPUTRACE_QUIET { short: Some('q') }
}

impl Options {
    /// As the variables set them. A malformed one counts as unset, and adds to `warnings`.
    pub fn from_variables(warnings: &mut Vec<String>) -> Self {
        Self::read(Spec::read_variable, warnings)
    }

    /// As `flags` set them, or else the variables. The traced processes warn of malformed variables.
    pub fn from_flags(flags: &Flags) -> Self {
        Self::read(|spec| flags.get(spec).or_else(|| spec.read_variable()), &mut Vec::new())
    }

    /// Whether the run's switch is off at first.
    pub fn starts_paused(&self) -> bool {
        self.paused || self.delay.is_some()
    }

    /// Whether the GPU is to mark its progress.
    pub fn marks_progress(&self) -> bool {
        self.pinpoint || self.hang_after.is_some()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::read(|_| None, &mut Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_has_a_default_and_a_variable_of_its_name() {
        assert_eq!(Options::default().ring_size.0.0, 32 << 20);
        for spec in TABLE {
            assert_eq!(spec.variable, format!("GPUTRACE_{}", spec.name.to_uppercase()));
        }
    }

    #[test]
    fn a_malformed_value_gives_a_warning_and_the_default() {
        let given = |spec: &Spec| match spec.name {
            "timer" => Some("fast".into()),
            "graphs" => Some(" Whole\r".into()),
            _ => None,
        };
        let mut warnings = Vec::new();
        let options = Options::read(given, &mut warnings);
        assert_eq!((options.timer, options.graphs), (TimerChoice::Auto, GraphDetail::Whole));
        assert_eq!(
            warnings,
            [r#"ignoring GPUTRACE_TIMER="fast": expected one of auto, vendor, events, off"#]
        );
    }

    #[test]
    fn flags_reach_the_program_unless_they_are_the_launchers_own() {
        let flags = Flags(vec![(&GPUTRACE_OUTPUT, "a.gtrace".into()), (&GPUTRACE_LIGHT, "1".into())]);
        assert_eq!(flags.variables().unwrap(), [("GPUTRACE_LIGHT", "1".into())]);
        assert_eq!(Options::from_flags(&flags).output.unwrap(), "a.gtrace");
    }
}
