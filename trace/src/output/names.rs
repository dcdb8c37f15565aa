//! Numbered file names, for when a name is taken.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// `run.gtrace` as `run-2.gtrace`, and so on.
pub fn with_suffix(path: &Path, suffix: impl std::fmt::Display) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{suffix}"));
    if let Some(extension) = path.extension() {
        name.extend([OsStr::new("."), extension]);
    }
    path.with_file_name(name)
}

/// A number above `taken` that is free, and follows one that is not. The search doubles its step and
/// then halves it, as each of thousands of processes may ask for the same name.
pub(super) fn next_free(mut taken: u64, mut is_taken: impl FnMut(u64) -> bool) -> u64 {
    let mut step = 1;
    while step < 1 << 32 && is_taken(taken + step) {
        taken += step;
        step *= 2;
    }
    let mut free = taken + step;
    while free - taken > 1 {
        let middle = taken.midpoint(free);
        if is_taken(middle) {
            taken = middle;
        } else {
            free = middle;
        }
    }
    free
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_number_is_found_in_a_few_looks() {
        for last in (1..3000).chain([1_000_000]) {
            let mut looks = 0;
            let free = next_free(1, |number| {
                looks += 1;
                number <= last
            });
            assert_eq!(free, last + 1);
            assert!(looks <= 2 * last.ilog2() + 1, "{looks} looks for {last}");
        }
    }
}
