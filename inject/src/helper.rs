//! Runs the library as a program, so that reading a large trace takes none of the traced program's memory.
//!
//! The dynamic loader runs any shared object that has an entry point. `build.rs` names ours.

use gputrace_collect::jobs;
use gputrace_ffi::posix::{inherited, unnoticed};
use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".globl gputrace_helper_start",
    ".hidden gputrace_helper_start",
    "gputrace_helper_start:",
    "xor ebp, ebp",
    "and rsp, -16",
    "call {main}",
    main = sym main,
);
#[cfg(target_arch = "aarch64")]
std::arch::global_asm!(
    ".globl gputrace_helper_start",
    ".hidden gputrace_helper_start",
    "gputrace_helper_start:",
    "mov x29, 0",
    "bl {main}",
    main = sym main,
);

extern "C" fn main() -> ! {
    inherited::close_descriptors();
    std::process::exit(jobs::serve().into())
}

/// The files of the dynamic loader and of this library.
fn loader_and_library() -> io::Result<[CString; 2]> {
    // SAFETY: it has no precondition.
    let loader = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    let addresses = [loader, main as *const () as usize];
    let mut files = [None, None];
    // After `ld.so PROGRAM` the kernel gives no base, as the loader is itself the executable.
    if loader == 0 {
        files[0] = Some(CString::new(std::env::current_exe()?.as_os_str().as_bytes())?);
    }
    for line in BufReader::new(File::open("/proc/self/maps")?).split(b'\n') {
        let line = line?;
        let Some(path_at) = line.iter().position(|&byte| byte == b'/') else { continue };
        let fields = String::from_utf8_lossy(&line[..path_at]);
        let mut bounds = fields.split(['-', ' ']).map(|bound| usize::from_str_radix(bound, 16).unwrap_or(0));
        let range = bounds.next().unwrap_or(0)..bounds.next().unwrap_or(0);
        if let Some(index) = addresses.iter().position(|address| range.contains(address)) {
            files[index] = Some(CString::new(&line[path_at..])?);
        }
    }
    let [Some(loader), Some(library)] = files else { return Err(io::ErrorKind::NotFound.into()) };
    Ok([loader, library])
}

/// The library's [`jobs::Runner`].
pub fn run(job: &OsStr, stdio: [&File; 3]) -> io::Result<i32> {
    let entry = |name: &str, value: &OsStr| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat());
    let command = loader_and_library()?;
    // A program may bring a loader of its own, which works only with the C library beside it.
    let beside_loader = Path::new(OsStr::from_bytes(command[0].as_bytes())).parent().map(Path::to_owned);
    let given = std::env::var_os("LD_LIBRARY_PATH");
    let folders = given.iter().flat_map(std::env::split_paths).chain(beside_loader);
    let folders = std::env::join_paths(folders).unwrap_or_else(|_| given.clone().unwrap_or_default());
    let environment = [entry(jobs::JOB, job)?, entry("LD_LIBRARY_PATH", &folders)?];
    match unnoticed::run(&command, &environment, stdio.map(File::as_fd))? {
        unnoticed::NOT_STARTED => Err(io::Error::other("the library cannot be run")),
        code => Ok(code),
    }
}
