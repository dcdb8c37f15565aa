//! The `GPUTRACE_*` variables, read when the library loads, before the program can change them.

use gputrace_trace::settings::{
    self, CaptureRange, GraphDetail, Period, RingSize, Schedule, TimerChoice, is_on, parsed, variable,
};
use gputrace_trace::units::Time;
use log::LevelFilter;
use once_cell::race::OnceBox;
use std::ffi::OsString;
use std::path::PathBuf;

pub struct Options {
    pub loaded: Time,
    /// The working directory at load, which a relative output name is relative to.
    pub directory: PathBuf,
    pub output: Option<OsString>,
    pub timer: TimerChoice,
    pub graphs: GraphDetail,
    pub ring_size: RingSize,
    /// The GPU is to mark its progress.
    pub marks: bool,
    pub hang_after: Option<Period>,
    pub other_tool: Option<&'static str>,
    pub schedule: Schedule,
    pub capture_range: Option<CaptureRange>,
    ignores_ranges: bool,
    /// What pytest was doing when it started this process.
    pub pytest: Option<OsString>,
    pub cupti: Option<PathBuf>,
    pub log: LevelFilter,
    pub is_light: bool,
    pub max_size: Option<settings::MaxSize>,
    pub is_quiet: bool,
    pub is_silent_rank: bool,
    /// What descriptor 2 was. If it was closed, it will be some file of the program's.
    pub stderr: Option<(u64, u64)>,
    /// A launch returns only when its kernel has finished.
    pub launches_block: bool,
    /// The launcher's folders and trace file.
    pub run: Option<(OsString, PathBuf)>,
    /// Malformed values, to be told if the process turns out to use a GPU.
    pub complaints: Vec<String>,
}

impl Options {
    pub fn starts_paused(&self) -> bool {
        self.schedule.starts_paused() || self.capture_range.is_some()
    }

    pub fn wants_ranges(&self) -> bool {
        !self.ignores_ranges && self.other_tool.is_none()
    }

    pub fn get() -> &'static Self {
        static OPTIONS: OnceBox<Options> = OnceBox::new();
        OPTIONS.get_or_init(|| {
            let mut complaints = Vec::new();
            let hang_after = parsed(settings::HANG_AFTER, &mut complaints);
            Box::new(Self {
                marks: is_on(settings::PINPOINT, &mut complaints) || hang_after.is_some(),
                hang_after,
                other_tool: crate::other_tools::in_environment(),
                loaded: Time::now(),
                directory: std::env::current_dir().unwrap_or_default(),
                output: variable(settings::OUTPUT),
                timer: parsed(settings::TIMER, &mut complaints).unwrap_or_default(),
                is_silent_rank: gputrace_trace::job::is_silent(),
                is_light: is_on(settings::LIGHT, &mut complaints),
                max_size: parsed(settings::MAX_SIZE, &mut complaints),
                is_quiet: is_on(settings::QUIET, &mut complaints),
                stderr: crate::logger::stderr(),
                schedule: Schedule::from_variables(&mut complaints),
                capture_range: variable(settings::CAPTURE_RANGE).map(CaptureRange::new),
                ignores_ranges: is_on(settings::NO_RANGES, &mut complaints),
                pytest: variable(crate::annotations::pytest::VARIABLE),
                launches_block: ["CUDA_LAUNCH_BLOCKING", "HIP_LAUNCH_BLOCKING", "AMD_SERIALIZE_KERNEL"]
                    .into_iter()
                    .filter_map(variable)
                    .any(|value| value != "0"),
                graphs: parsed(settings::GRAPHS, &mut complaints).unwrap_or_default(),
                ring_size: parsed(settings::RING_SIZE, &mut complaints).unwrap_or_default(),
                cupti: variable(settings::CUPTI).map(PathBuf::from),
                log: parsed(settings::LOG, &mut complaints).unwrap_or(LevelFilter::Off),
                run: variable(settings::RUN).zip(variable(settings::RUN_FILE).map(PathBuf::from)),
                complaints,
            })
        })
    }
}
