//! What a traced process inherits about its run.

use crate::environment::{self, RUN, RUN_FILE};
use crate::options::Options;
use crate::reports::SummaryPolicy;
use crate::unseen::Address;
use std::ffi::OsString;
use std::path::PathBuf;

/// The run of the launcher that started this process, or an ancestor of it.
pub(super) struct LauncherRun {
    /// As `RunFolders::find` takes them.
    pub folders: OsString,
    pub trace: PathBuf,
}

/// Read when the library loads, before the program can change its environment.
pub struct Config {
    pub options: Options,
    pub(super) policy: SummaryPolicy,
    /// The working directory, which a relative output name is relative to.
    pub(super) directory: PathBuf,
    pub(super) launcher: Option<LauncherRun>,
    pub(super) inbox: Option<Address>,
}

impl Config {
    /// A malformed variable counts as unset, and adds to `warnings`.
    pub fn read(warnings: &mut Vec<String>) -> Self {
        let options = Options::from_variables(warnings);
        let launcher = environment::variable(RUN).zip(environment::variable(RUN_FILE));
        if options.metrics.is_some() && launcher.is_none() {
            warnings
                .push("ignoring GPUTRACE_METRICS: it needs the launcher, as in `gputrace PROGRAM`".into());
        }
        Self {
            policy: SummaryPolicy::new(&options),
            options,
            directory: std::env::current_dir().unwrap_or_default(),
            launcher: launcher.map(|(folders, trace)| LauncherRun { folders, trace: trace.into() }),
            inbox: Address::inherited(),
        }
    }
}
