//! Finds Python and PyTorch in the process, whenever they are loaded.

use super::{EPOCH, begin_epoch, shapes};
use crate::runtime::{AtomicRef, CancelGuard, Writer};
use gputrace_ffi::cpython::Python;
use gputrace_ffi::loader::{self, Library};
use gputrace_ffi::modules;
use gputrace_ffi::torch::{self, Torch};
use gputrace_trace::record::Topic;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

static PYTHON: AtomicRef<Python> = AtomicRef::none();
static TORCH: AtomicRef<Torch> = AtomicRef::none();
/// How many modules had been loaded at the last look.
static LOADS: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn python() -> Option<&'static Python> {
    PYTHON.get()
}

#[inline]
pub fn torch() -> Option<&'static Torch> {
    TORCH.get()
}

/// Gives the epoch, which is a new one if it has found either.
#[cold]
#[inline(never)]
pub fn look_for_new(writer: &Writer, wants_shapes: bool) -> u64 {
    let _no_cancel = CancelGuard::new();
    let had_python = python().is_some();
    let [loads, _] = modules::changes();
    if (had_python && torch().is_some()) || LOADS.load(Acquire) == loads {
        return EPOCH.load(Acquire);
    }
    let objects = loader::loaded_objects();
    if !had_python {
        let embedded = objects.iter().filter(|path| loader::is_named(path, "libpython3"));
        let mut libraries =
            std::iter::once(Library::program()).chain(embedded.filter_map(|path| Library::loaded(path)));
        match libraries.find_map(|library| Python::in_library(&library)) {
            Some(Ok(python)) => {
                PYTHON.get_or(|| python);
                begin_epoch();
            }
            Some(Err(version)) => writer.note(
                Topic::Info,
                &format!("This build of Python {version} is not known, so stacks have no Python frames."),
            ),
            None => {}
        }
    }
    if torch().is_none()
        && let Some(path) = objects.iter().find(|path| loader::is_named(path, torch::LIBRARY))
    {
        match Torch::at(path) {
            Ok(found) => {
                let torch = TORCH.get_or(|| found);
                begin_epoch();
                if wants_shapes {
                    shapes::start(torch, writer);
                }
            }
            Err(version) => writer.note(
                Topic::Info,
                &format!("PyTorch {version} is not known, so the backward pass has no lines."),
            ),
        }
    }
    // Only now, so that another thread does not go on without them meanwhile.
    LOADS.store(loads, Release);
    EPOCH.load(Acquire)
}
