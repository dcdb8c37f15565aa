//! The name of a run's trace file.

use crate::options::Options;
use crate::rank;
use gputrace_report::printable_path;
use gputrace_trace::output::{Output, with_suffix};
use gputrace_trace::units::Key;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// This machine's name.
pub(crate) fn host_name() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().to_vec()
}

/// Replaces `%p`, `%h`, `%r`, `%q{VAR}` and `%%` in an output name.
pub fn expand(template: &OsStr) -> Result<PathBuf, String> {
    let mut name = Vec::new();
    let mut rest = template.as_bytes();
    loop {
        let (piece, after) = match rest {
            [] => return Ok(OsString::from_vec(name).into()),
            [b'%', b'%', after @ ..] => (b"%".to_vec(), after),
            [b'%', b'p', after @ ..] => (std::process::id().to_string().into_bytes(), after),
            [b'%', b'h', after @ ..] => (host_name(), after),
            [b'%', b'r', after @ ..] => {
                (rank::current().map_or(0, |rank| rank.number).to_string().into_bytes(), after)
            }
            [b'%', b'q', b'{', after @ ..] => {
                let end = after.iter().position(|&byte| byte == b'}').ok_or("%q{ has no closing }")?;
                let variable = OsStr::from_bytes(&after[..end]);
                let value = std::env::var_os(variable).ok_or(format!("{} is not set", variable.display()))?;
                (value.into_vec(), &after[end + 1..])
            }
            [b'%', ..] => return Err("% must be followed by p, h, r, q{VAR} or %".into()),
            [byte, after @ ..] => (vec![*byte], after),
        };
        name.extend(piece);
        rest = after;
    }
}

/// The name of the trace of `program` when the user gives none.
pub(crate) fn default_name(program: &Path) -> PathBuf {
    let stem = program.file_name().map_or(&b"trace"[..], OsStr::as_bytes);
    with_rank(OsStr::from_bytes(&[&stem[..stem.len().min(200)], b".gtrace"].concat()).as_ref())
}

/// `run.gtrace` as `run-rank3.gtrace`, on one of many ranks.
fn with_rank(path: &Path) -> PathBuf {
    rank::among_many().map_or(path.into(), |rank| with_suffix(path, format_args!("rank{rank}")))
}

/// The file that `template` names. Each rank gets another.
pub fn own_name(template: &OsStr) -> Result<PathBuf, String> {
    let path = expand(template).map_err(|error| format!("bad output name {template:?}: {error}"))?;
    let tells_ranks_apart = template.as_bytes().windows(2).any(|pair| pair == b"%r");
    Ok(if tells_ranks_apart { path } else { with_rank(&path) })
}

/// Opens the launcher's trace file: the one that the user asked for, or else a new one named after `program`.
/// An earlier trace is only [reserved](Output::reserve).
pub fn open_output(options: &Options, program: &Path, run: Key) -> Result<Output, String> {
    let failed =
        |path: &Path, error| format!("cannot write {}: {error}; choose a file with -o", printable_path(path));
    let Some(template) = &options.output else {
        let name = default_name(program);
        return Output::create_anywhere(&name, run).map_err(|error| failed(&name, error));
    };
    let path = own_name(template)?;
    if path.canonicalize().is_ok_and(|path| program.canonicalize().is_ok_and(|program| path == program)) {
        return Err(failed(&path, io::Error::other("it is the program itself")));
    }
    Output::reserve(&path, run).map_err(|error| failed(&path, error))
}
