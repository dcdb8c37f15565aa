//! Reading environment variables, and those through which the launcher names its run.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;

/// The run's folders.
pub const RUN: &str = "GPUTRACE_RUN";
/// The run's trace file.
pub const RUN_FILE: &str = "GPUTRACE_RUN_FILE";
/// Where to tell the launcher of GPU work that its trace lacks.
pub const RUN_INBOX: &str = "GPUTRACE_RUN_INBOX";
/// Set by `doctor` for a process that gives the GPU no work, and yet is to start its timer.
pub const PROBING: &str = "GPUTRACE_PROBING";

/// The value of the variable `name`. An empty one counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The warning for a variable whose value is malformed.
pub fn ignoring(name: &str, value: &OsStr, error: impl Display) -> String {
    format!("ignoring {name}={value:?}: {error}")
}
