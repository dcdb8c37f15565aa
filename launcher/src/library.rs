//! Puts the embedded libgputrace.so where the loader can use it.
//!
//! It is a file wherever that is possible, because children that outlive the launcher still load it.

use gputrace_collect::environment::variable;
use gputrace_report::printable_path;
use rustix::fs::{MemfdFlags, Mode, OFlags, StatVfsMountFlags};
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const NAME: &str = "libgputrace.so";
const BYTES: &[u8] = include_bytes!(env!("GPUTRACE_LIBRARY_PATH"));

/// The library's path: beside the launcher if it was installed there, else in the first cache folder that will do.
pub fn extract() -> Result<PathBuf, String> {
    let user = rustix::process::geteuid();
    // A program of root's may become any user, and its children load the library as that user.
    if user.is_root()
        && let Ok(path) = extract_where(is_open_to_all, user.as_raw())
    {
        return Ok(path);
    }
    extract_where(|_| true, user.as_raw())
}

fn extract_where(is_suitable: fn(&Path) -> bool, user: u32) -> Result<PathBuf, String> {
    if let Some(path) = installed().filter(|path| is_suitable(path)) {
        return Ok(path);
    }
    let home =
        variable("HOME").map(PathBuf::from).filter(|home| home.is_dir()).map(|home| home.join(".cache"));
    let caches = variable("XDG_CACHE_HOME").map(PathBuf::from).into_iter().chain(home);
    let mut shared = vec!["/var/tmp".into(), std::env::temp_dir(), "/tmp".into(), "/dev/shm".into()];
    shared.dedup();
    let shared = shared.into_iter().map(|base| base.join(format!("gputrace-{user}")));
    let mut problems = Vec::new();
    for folder in
        caches.map(|cache| cache.join("gputrace")).chain(shared).filter(|folder| is_suitable(folder))
    {
        match extract_in(&folder, user) {
            Ok(path) if is_suitable(&path) => return Ok(path),
            Ok(_) => {}
            Err(error) => problems.push(format!("{}: {error}", printable_path(&folder))),
        }
    }
    Err(format!("cannot store {NAME} ({})", problems.join("; ")))
}

/// What to do when [`extract`] fails.
pub const REMEDY: &str = "set XDG_CACHE_HOME to a writable folder that is not noexec, or install the tarball";

/// The library's path in this process's memory. It is gone when the launcher is.
pub fn in_memory() -> io::Result<PathBuf> {
    let mut file = File::from(rustix::fs::memfd_create(NAME, MemfdFlags::CLOEXEC)?);
    file.write_all(BYTES)?;
    // The launcher gives up its standard descriptors, and so must not find this one among them.
    let descriptor = rustix::io::fcntl_dupfd_cloexec(&file, 3)?.into_raw_fd();
    Ok(Path::new("/proc/self").canonicalize()?.join(format!("fd/{descriptor}")))
}

fn installed() -> Option<PathBuf> {
    let path = std::env::current_exe().ok()?.parent()?.parent()?.join("lib").join(NAME);
    if check_name(&path).is_ok() && is_ours(&path) { Some(path) } else { None }
}

/// Whether any user can get to `path` and read it, as far as it exists.
fn is_open_to_all(path: &Path) -> bool {
    let is_open = |entry: fs::Metadata| entry.mode() & if entry.is_dir() { 0o001 } else { 0o004 } != 0;
    let resolved = path.ancestors().find_map(|path| path.canonicalize().ok()).unwrap_or_default();
    path.ancestors().chain(resolved.ancestors()).filter_map(|path| path.metadata().ok()).all(is_open)
}

fn is_ours(path: &Path) -> bool {
    fs::read(path).is_ok_and(|bytes| bytes == BYTES)
}

fn check_name(path: &Path) -> io::Result<()> {
    if !path.is_absolute() || path.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot name it"));
    }
    Ok(())
}

fn extract_in(folder: &Path, user: u32) -> io::Result<PathBuf> {
    check_name(folder)?;
    let existing = folder.ancestors().find_map(|path| rustix::fs::statvfs(path).ok());
    if existing.is_some_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC)) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    create_folder(folder)?;
    let metadata = fs::symlink_metadata(folder)?;
    if metadata.uid() != user || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other("other users can change it"));
    }
    let folder = folder.join(env!("GPUTRACE_LIBRARY_HASH"));
    let path = folder.join(NAME);
    if is_ours(&path) {
        return Ok(path);
    }
    create_folder(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
    draft.write_all(BYTES)?;
    draft.as_file().set_permissions(Permissions::from_mode(0o755))?;
    // On NFS, replacing a copy that another launcher has just put there would pull it from under its program.
    match draft.persist_noclobber(&path) {
        Err(_) if is_ours(&path) => {}
        Err(taken) => drop(taken.file.persist(&path)?),
        Ok(_) => {}
    }
    Ok(path)
}

/// Makes a folder that all can read, whatever the umask is.
fn create_folder(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o755).create(path)?;
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let _ = File::from(rustix::fs::open(path, flags, Mode::empty())?)
        .set_permissions(Permissions::from_mode(0o755));
    Ok(())
}

/// The user's preloads in their order, then `library`. Another copy of ours would record each call twice.
pub fn preload_list(library: &Path) -> OsString {
    let existing = variable("LD_PRELOAD").unwrap_or_default();
    let entries = existing.as_bytes().split(|byte| b" :".contains(byte)).map(OsStr::from_bytes);
    let is_in_memory = |path: &Path| {
        path.read_link().is_ok_and(|target| target.as_os_str() == &*format!("/memfd:{NAME} (deleted)"))
    };
    let is_other = |path: &Path| path.file_name().is_some_and(|name| name != NAME) && !is_in_memory(path);
    let kept = entries.filter(|entry| is_other(entry.as_ref()));
    kept.chain([library.as_os_str()]).collect::<Vec<_>>().join(OsStr::new(":"))
}
