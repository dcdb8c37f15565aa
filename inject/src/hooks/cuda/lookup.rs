//! `cuGetProcAddress`, through which runtimes since CUDA 11.3 find every other driver function.
//!
//! One name stands for several functions, by version and default stream. The driver answers with
//! the address of an export, whose name tells the ABI exactly. Where it does not, the version does.

use super::functions;
use crate::hooks::calls::arguments::Opaque;
use crate::hooks::hook::Hook;
use crate::hooks::table::{Row, look_ups};
use crate::hooks::unknown;
use gputrace_ffi::cuda::{Driver, PROC_PER_THREAD_STREAM};
use gputrace_ffi::loader;
use std::num::NonZeroUsize;

/// The newest CUDA whose headers the hook table was checked against.
const NEWEST_KNOWN: u32 = 13050;

/// They can be looked up themselves.
static TABLE: &[Row<Driver>] = &[
    Row { hook: &cuGetProcAddress::HOOK, since: 11030, per_thread: false },
    Row { hook: &cuGetProcAddress_v2::HOOK, since: 12000, per_thread: false },
];

look_ups! {
    Driver, |name, real|
    cuGetProcAddress(version: u32, flags: u64) => entry_point(name, real, version, flags);
    cuGetProcAddress_v2(version: u32, flags: u64, status: Opaque) => entry_point(name, real, version, flags);
}

/// An export's name without its version and stream suffixes.
fn family(export: &[u8]) -> &[u8] {
    export.split(|&byte| byte == b'_').next().unwrap_or(export)
}

/// What to hand out in place of `real`, if anything.
fn entry_point(name: &[u8], real: NonZeroUsize, version: u32, flags: u64) -> Option<usize> {
    let rows: Vec<_> =
        functions::rows().chain(TABLE).filter(|row| family(row.hook.name.to_bytes()) == name).collect();
    let Some(oldest) = rows.iter().map(|row| row.since).min() else {
        return if unknown::gives_work(name) { unknown::wrap(name, real) } else { None };
    };
    let export =
        loader::address_info(real.get()).map(|info| info.symbol).filter(|symbol| family(symbol) == name);
    let row = match &export {
        Some(export) => rows.iter().find(|row| row.hook.name.to_bytes() == export),
        None if version > NEWEST_KNOWN => None,
        None => {
            let per_thread = flags & PROC_PER_THREAD_STREAM != 0;
            let fits = rows.iter().filter(|row| row.since <= version && (per_thread || !row.per_thread));
            fits.max_by_key(|row| (row.since, row.per_thread))
        }
    };
    match row {
        Some(row) => Some(row.hook.wrap(real)),
        // Older forms take 32-bit addresses. Runtimes ask for them, and cannot use them.
        None if version < oldest => None,
        None => unknown::wrap(export.as_deref().unwrap_or(name), real),
    }
}

pub fn hook_named(name: &[u8]) -> Option<&'static Hook<Driver>> {
    if !name.starts_with(b"cu") {
        return None;
    }
    let others = LOOK_UPS.iter().chain(functions::PROFILERS).copied();
    functions::rows().map(|row| row.hook).chain(others).find(|hook| hook.name.to_bytes() == name)
}
