//! The tracing options.
//!
//! An entry in the table below is all that an option needs. The launcher's flag and help, the
//! variable, the default and the field of [`Options`] come from it. A flag overrides its variable,
//! and reaches the program as that variable.

mod metrics;
mod spec;
mod values;

pub use metrics::MetricsTarget;
pub use spec::{Flags, Kind, Spec};
pub use values::{
    CaptureRange, GraphDetail, MaxSize, Period, RingSize, StackDetail, TensorDetail, TimerChoice, parse_time,
};

use crate::environment;
use gputrace_trace::units::Bytes;
use spec::Value;
use std::ffi::OsString;
use std::path::PathBuf;

/// An entry is its help, then `field: Type = default, VARIABLE { fields of its Spec }`.
macro_rules! options {
    ($(
        #[doc = $help:literal]
        $field:ident: $type:ty = $default:expr, $variable:ident { $($key:ident: $value:expr),* $(,)? }
    )*) => {
        $(
            #[doc = concat!("The option `", stringify!($field), "`.")]
            pub const $variable: Spec = Spec {
                $($key: $value,)*
                default: || <$type>::in_help(&$default),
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
            /// `given` has the text of each variable that is set. A malformed one adds to `warnings`.
            fn read(given: impl Fn(&str) -> Option<OsString>, warnings: &mut Vec<String>) -> Self {
                Self { $($field: spec::read(stringify!($variable), &given, warnings).unwrap_or($default),)* }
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
    output: Option<OsString> = None, GPUTRACE_OUTPUT {
        short: Some('o'), value_name: "FILE", is_passed_on: false,
    }

    /// Where GPU times come from
    timer: TimerChoice = TimerChoice::Auto, GPUTRACE_TIMER {
        value_name: "auto|vendor|events|off", heading: TIMING,
    }

    /// Time each node of a graph, or each replay as one, which is cheaper
    graphs: GraphDetail = GraphDetail::Nodes, GPUTRACE_GRAPHS { value_name: "nodes|whole", heading: TIMING }

    /// Record each call's stack, or with full its whole native stack and tensor shapes too
    stacks: StackDetail = StackDetail::Auto, GPUTRACE_STACKS { value_name: "auto|off|full", heading: TIMING }

    /// Follow PyTorch's tensors: with auto those of 1 MiB and more, and in a test suite all
    tensors: TensorDetail = TensorDetail::Auto, GPUTRACE_TENSORS { value_name: "auto|off|all", heading: TIMING }

    /// Count all the work but time only a sample of it, which is cheaper
    light: bool = false, GPUTRACE_LIGHT { heading: TIMING }

    /// Keep the trace within this size, with the newest detail and totals for the whole run
    max_size: Option<MaxSize> = None, GPUTRACE_MAX_SIZE { value_name: "SIZE", heading: TIMING }

    /// Serve Prometheus metrics at PORT on loopback or at HOST:PORT, or keep them in NAME.prom
    metrics: Option<MetricsTarget> = None, GPUTRACE_METRICS {
        value_name: "ADDRESS|FILE", heading: TIMING, is_passed_on: false,
    }

    /// Have the GPU mark its progress, so that the very kernel that faults or hangs is named
    pinpoint: bool = false, GPUTRACE_PINPOINT { heading: CRASHES }

    /// Say what the program is stuck on after this long without progress, such as 30s (implies --pinpoint)
    hang_after: Option<Period> = None, GPUTRACE_HANG_AFTER { value_name: "TIME", heading: CRASHES }

    /// Start recording after this long
    delay: Option<Period> = None, GPUTRACE_DELAY { value_name: "TIME", heading: RECORDING }

    /// Stop recording this long after each start, and print the summary
    duration: Option<Period> = None, GPUTRACE_DURATION { value_name: "TIME", heading: RECORDING }

    /// Record nothing until `gputrace start PID`
    paused: bool = false, GPUTRACE_PAUSED { heading: RECORDING }

    /// Record only from cudaProfilerStart to cudaProfilerStop, or inside this NVTX or ROCTx range
    capture_range: Option<CaptureRange> = None, GPUTRACE_CAPTURE_RANGE {
        value_name: "cudaProfilerApi|NAME[@DOMAIN]", conflicts_with: Some("no_ranges"), heading: RECORDING,
    }

    /// Leave NVTX and ROCTx alone
    no_ranges: bool = false, GPUTRACE_NO_RANGES { heading: RECORDING }

    /// Force UTF-8 where the locale is unset, C or broken; leave it; or set it
    locale: OsString = "auto".into(), GPUTRACE_LOCALE {
        value_name: "auto|keep|NAME", heading: ENVIRONMENT, is_passed_on: false,
    }

    /// The size of each process's ring in shared memory
    ring_size: RingSize = RingSize(Bytes(32 << 20)), GPUTRACE_RING_SIZE {
        value_name: "SIZE", heading: ENVIRONMENT,
    }

    /// The libcupti to use, or its folder [default: search]
    cupti: Option<PathBuf> = None, GPUTRACE_CUPTI { value_name: "PATH", heading: ENVIRONMENT }

    /// Print a summary on every rank of a parallel job, not only on rank 0
    all_ranks: bool = false, GPUTRACE_ALL_RANKS { is_passed_on: false }

    /// Print no summary
    quiet: bool = false, GPUTRACE_QUIET { short: Some('q') }
}

impl Options {
    /// As the variables set them. A malformed one counts as unset, and adds to `warnings`.
    pub fn from_variables(warnings: &mut Vec<String>) -> Self {
        Self::read(environment::variable, warnings)
    }

    /// As `flags` set them, or else the variables. The traced processes warn of malformed variables.
    pub fn from_flags(flags: &Flags) -> Self {
        Self::read(|name| flags.get(name).or_else(|| environment::variable(name)), &mut Vec::new())
    }

    /// Whether the run's switch is off at first.
    pub fn starts_paused(&self) -> bool {
        self.paused || self.delay.is_some()
    }

    /// Whether the GPU is to mark its progress.
    pub fn marks_progress(&self) -> bool {
        self.pinpoint || self.hang_after.is_some()
    }

    /// Whether only a sample of the work is timed.
    pub fn is_sampled(&self) -> bool {
        self.light && self.timer != TimerChoice::Off
    }

    /// Whether each call gets its stack, even outside that sample.
    pub fn needs_each_stack(&self) -> bool {
        self.stacks == StackDetail::Full || (self.stacks == StackDetail::Auto && self.marks_progress())
    }

    /// Whether the host is sampled between calls. That explains idle time, which takes every GPU time to know.
    pub fn samples_host(&self) -> bool {
        !self.light && self.timer != TimerChoice::Off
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
    fn help_shows_the_default_and_a_variable_has_the_name_of_its_flag() {
        assert_eq!(Options::default().ring_size.0.0, 32 << 20);
        assert!(GPUTRACE_RING_SIZE.help().ends_with("memory [default: 32M]"));
        assert_eq!(GPUTRACE_QUIET.help(), "Print no summary");
        for spec in TABLE {
            assert_eq!(spec.variable, format!("GPUTRACE_{}", spec.name.to_uppercase()));
        }
    }

    #[test]
    fn a_malformed_value_gives_a_warning_and_the_default() {
        let given = |variable: &str| match variable {
            "GPUTRACE_TIMER" => Some("fast".into()),
            "GPUTRACE_GRAPHS" => Some(" Whole\r".into()),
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
