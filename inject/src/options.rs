//! The `GPUTRACE_*` variables, read when the library loads, before the program can change them.

use gputrace_trace::settings::{self, GraphDetail, RingSize, Switch, TimerChoice, parsed, variable};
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
    pub cupti: Option<PathBuf>,
    pub log: LevelFilter,
    pub is_quiet: bool,
    /// If it was closed, descriptor 2 will be some file of the program's.
    pub has_stderr: bool,
    /// A launch returns only when its kernel has finished.
    pub launches_block: bool,
    /// The launcher's folders and trace file.
    pub run: Option<(OsString, PathBuf)>,
    /// Malformed values, to be told if the process turns out to use a GPU.
    pub complaints: Vec<String>,
}

impl Options {
    pub fn get() -> &'static Self {
        static OPTIONS: OnceBox<Options> = OnceBox::new();
        OPTIONS.get_or_init(|| {
            let mut complaints = Vec::new();
            Box::new(Self {
                loaded: Time::now(),
                directory: std::env::current_dir().unwrap_or_default(),
                output: variable(settings::OUTPUT),
                timer: parsed(settings::TIMER, &mut complaints).unwrap_or_default(),
                is_quiet: parsed(settings::QUIET, &mut complaints) == Some(Switch(true)),
                has_stderr: rustix::io::fcntl_getfd(std::io::stderr()).is_ok(),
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
