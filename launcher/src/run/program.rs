//! Finds the program as a shell would, and notices what will keep the library out of it.

use crate::failure::Failure;
use gputrace_collect::run_records::Notes;
use gputrace_report::printable_path;
use gputrace_trace::record::Topic;
use object::elf::{FileHeader64, PT_INTERP};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, FileKind, ReadCache};
use rustix::fs::Access;
use rustix::process::{getgid, getuid};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

fn check_runnable(path: &Path) -> io::Result<()> {
    if path.metadata()?.is_dir() {
        return Err(rustix::io::Errno::ISDIR.into());
    }
    Ok(rustix::fs::access(path, Access::EXEC_OK)?)
}

fn is_path(name: &OsStr) -> bool {
    name.as_bytes().contains(&b'/')
}

/// The file that running `name` executes.
pub fn find(name: &OsStr) -> Result<PathBuf, Failure> {
    let search = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    // An empty entry is the current folder.
    let in_folder =
        |folder: PathBuf| if folder == Path::new("") { Path::new(".").join(name) } else { folder.join(name) };
    let candidates: Vec<PathBuf> = if is_path(name) {
        vec![name.into()]
    } else {
        std::env::split_paths(&search).map(in_folder).filter(|path| path.is_file()).collect()
    };
    if let Some(path) = candidates.iter().find(|path| check_runnable(path).is_ok()) {
        return Ok(path.clone());
    }
    if let Some((path, error)) = candidates.first().and_then(|path| Some((path, check_runnable(path).err()?)))
    {
        return Err(failed_to_start(path, &error));
    }
    let shown = printable_path(name.as_ref());
    let hint = if Path::new(name).is_file() {
        format!("; for the file here, write ./{shown}")
    } else {
        String::new()
    };
    Err(Failure::new(Failure::NOT_FOUND, format!("{shown}: command not found{hint}")))
}

pub fn failed_to_start(path: &Path, error: &io::Error) -> Failure {
    let (code, cause) = match error.kind() {
        ErrorKind::NotFound if path.exists() => (Failure::NOT_FOUND, "its interpreter was not found".into()),
        ErrorKind::NotFound => (Failure::NOT_FOUND, "no such file".into()),
        _ => (Failure::NOT_RUNNABLE, error.to_string()),
    };
    Failure::new(code, format!("cannot run {}: {cause}", printable_path(path)))
}

/// What may explain an empty trace of `exe`, which was found under `name`.
pub fn obstacles(name: &OsStr, exe: &Path) -> Notes {
    let refusal = preload_obstacle(exe).map(|(why, remedy)| {
        format!("{} {why}, so the library cannot be preloaded into it: {remedy}.", printable_path(exe))
    });
    let shadowed = shadowing(name, exe).map(|text| (Topic::Info, text));
    shadowed.into_iter().chain(refusal.map(|text| (Topic::WhyEmpty, text))).collect()
}

/// Points out a program of the same name in the current folder.
pub fn shadowing(name: &OsStr, exe: &Path) -> Option<String> {
    let here = Path::new(".").join(name);
    let is_other = check_runnable(&here).is_ok() && here.canonicalize().ok() != exe.canonicalize().ok();
    if is_path(name) || !is_other {
        return None;
    }
    Some(format!("PATH chose {}, not {} in the current folder.", printable_path(exe), printable_path(&here)))
}

/// Why the loader will not preload into `exe`, and what to do about it.
pub fn preload_obstacle(exe: &Path) -> Option<(&'static str, &'static str)> {
    let metadata = exe.metadata().ok()?;
    let changes_user = metadata.mode() & 0o4000 != 0 && metadata.uid() != getuid().as_raw();
    let changes_group = metadata.mode() & 0o2000 != 0 && metadata.gid() != getgid().as_raw();
    if changes_user || changes_group {
        return Some(("is setuid or setgid", "trace a copy of it"));
    }
    if !getuid().is_root() && rustix::fs::getxattr(exe, "security.capability", &mut [0u8; 64]).is_ok() {
        return Some(("has file capabilities", "trace a copy of it"));
    }
    let data = &ReadCache::new(File::open(exe).ok()?);
    if FileKind::parse(data).ok()? == FileKind::Elf32 {
        return Some(("is a 32-bit program", "build it for 64 bits"));
    }
    let header = FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let is_dynamic =
        header.program_headers(endian, data).ok()?.iter().any(|segment| segment.p_type(endian) == PT_INTERP);
    if is_dynamic { None } else { Some(("is linked statically", "link it without -static")) }
}
