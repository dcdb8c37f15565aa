//! Puts the embedded libgputrace.so where the loader can use it.
//!
//! It is a file, named by its hash, because children that outlive the launcher still load it.

use gputrace_report::printable_path;
use gputrace_trace::settings::variable;
use rustix::fs::StatVfsMountFlags;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const NAME: &str = "libgputrace.so";
const BYTES: &[u8] = include_bytes!(env!("GPUTRACE_LIBRARY_PATH"));

/// The library's path, in the first cache folder that will do.
pub fn extract() -> Result<PathBuf, String> {
    let user = rustix::process::geteuid().as_raw();
    let home = variable("HOME").map(PathBuf::from).filter(|home| home.is_dir()).map(|it| it.join(".cache"));
    let caches = variable("XDG_CACHE_HOME").map(PathBuf::from).into_iter().chain(home);
    let shared = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
    let folders =
        caches.map(|it| it.join("gputrace")).chain(shared.map(|it| it.join(format!("gputrace-{user}"))));
    let mut problems = Vec::new();
    for folder in folders {
        match extract_in(&folder, user) {
            Ok(path) => return Ok(path),
            Err(error) => problems.push(format!("{}: {error}", printable_path(&folder))),
        }
    }
    Err(format!("cannot store {NAME} ({}); set XDG_CACHE_HOME to a writable folder", problems.join("; ")))
}

fn extract_in(folder: &Path, user: u32) -> io::Result<PathBuf> {
    if !folder.is_absolute() || folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot name it"));
    }
    let create = |path: &Path| DirBuilder::new().recursive(true).mode(0o755).create(path);
    create(folder)?;
    let metadata = fs::symlink_metadata(folder)?;
    if metadata.uid() != user || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can change it"));
    }
    if rustix::fs::statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    let folder = folder.join(env!("GPUTRACE_LIBRARY_HASH"));
    let path = folder.join(NAME);
    if fs::read(&path).is_ok_and(|bytes| bytes == BYTES) {
        return Ok(path);
    }
    create(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
    draft.write_all(BYTES)?;
    draft.as_file().set_permissions(Permissions::from_mode(0o755))?;
    draft.persist(&path)?;
    Ok(path)
}

/// The user's preloads in their order, then `library`. Another copy of ours would record each call twice.
pub fn preload_list(library: &Path) -> OsString {
    let existing = variable("LD_PRELOAD").unwrap_or_default();
    let entries = existing.as_bytes().split(|byte| b" :".contains(byte)).map(OsStr::from_bytes);
    let kept = entries.filter(|entry| Path::new(entry).file_name().is_some_and(|name| name != NAME));
    kept.chain([library.as_os_str()]).collect::<Vec<_>>().join(OsStr::new(":"))
}
