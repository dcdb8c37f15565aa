//! Advice for programs that start a parallel job.

use super::program;
use gputrace_collect::run_records::masked;
use gputrace_report::text::quoted;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const LAUNCHERS: [&str; 8] =
    ["mpirun", "mpiexec", "mpiexec.hydra", "orterun", "prterun", "srun", "jsrun", "aprun"];

/// The form that works across hosts, if `words` starts one of the launchers that reach them.
pub fn better_form(words: &[OsString]) -> Option<String> {
    let name = Path::new(&words[0]).file_name()?.to_str().filter(|name| LAUNCHERS.contains(name))?;
    let mut shown: Vec<_> = masked(words).split(|&byte| byte == 0).map(quoted).collect();
    match words
        .iter()
        .skip(1)
        .position(|word| !word.as_bytes().starts_with(b"-") && program::find(word).is_ok())
    {
        Some(before) => shown.insert(before + 1, "gputrace".into()),
        None => shown = vec![format!("{name} [OPTIONS] gputrace PROGRAM")],
    }
    Some(format!("Ranks on other hosts are not in this trace. To trace them all, run: {}", shown.join(" ")))
}
