//! Tells one build of a module from another, so that a file which has been replaced gives no wrong line.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

const DELETED: &[u8] = b" (deleted)";

pub(super) fn by_build_id(id: &[u8]) -> Vec<u8> {
    id.iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect()
}

/// For a file that has no build id.
pub(super) fn by_metadata(file: &Metadata) -> Vec<u8> {
    format!("{}.{}:{}", file.mtime(), file.mtime_nsec(), file.size()).into()
}

/// The path and the build of a module of this process, which the loader calls `name`, and which is mapped at `address`.
pub fn identify(name: &[u8], build_id: &[u8], address: usize) -> (Vec<u8>, Vec<u8>) {
    let mapped = if name.starts_with(b"/") && !build_id.is_empty() { None } else { mapped_file(address) };
    let mapped = mapped.unwrap_or_else(|| name.into());
    let path = mapped.strip_suffix(DELETED).unwrap_or(&mapped);
    let build = if build_id.is_empty() {
        std::fs::metadata(OsStr::from_bytes(&mapped))
            .map_or_else(|_| b"gone".into(), |file| by_metadata(&file))
    } else {
        by_build_id(build_id)
    };
    (path.into(), build)
}

fn mapped_file(address: usize) -> Option<Vec<u8>> {
    let lines = BufReader::new(File::open("/proc/self/maps").ok()?).split(b'\n');
    lines.map_while(Result::ok).find_map(|line| {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let mut bounds =
            str::from_utf8(fields).ok()?.split(['-', ' ']).map(|bound| usize::from_str_radix(bound, 16).ok());
        (bounds.next()??..bounds.next()??).contains(&address).then(|| path.into())
    })
}
