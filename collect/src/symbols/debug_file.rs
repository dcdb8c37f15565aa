//! Finds the file that has a module's debug information, in the places where gdb looks.

use super::build::by_build_id;
use super::elf::{Elf, map};
use super::look_up::open;
use object::Object;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SYSTEM: &str = "/usr/lib/debug";

/// The module itself, or a separate file that belongs to this very build.
pub fn find(path: &Path, elf: &Elf<'_>) -> Option<PathBuf> {
    if elf.section_by_name(".debug_info").is_some() {
        return Some(path.into());
    }
    by_link(path, elf).or_else(|| {
        let id = String::from_utf8(by_build_id(elf.build_id().ok()??)).ok()?;
        let (folder, name) = id.split_at_checked(2)?;
        Some(PathBuf::from(format!("{SYSTEM}/.build-id/{folder}/{name}.debug"))).filter(|path| path.is_file())
    })
}

fn by_link(path: &Path, elf: &Elf<'_>) -> Option<PathBuf> {
    let (name, checksum) = elf.gnu_debuglink().ok()??;
    let folder = path.parent()?;
    let folders =
        [folder.into(), folder.join(".debug"), Path::new(SYSTEM).join(folder.strip_prefix("/").ok()?)];
    let is_it = |path: &PathBuf| {
        open(path).and_then(|file| map(&file)).is_some_and(|bytes| crc32fast::hash(&bytes) == checksum)
    };
    folders.into_iter().map(|folder: PathBuf| folder.join(OsStr::from_bytes(name))).find(is_it)
}
