//! Notices calls of functions that have no hook, but whose work belongs in the trace.
//!
//! A runtime looks up every function of its driver, so only a call counts, and not a look-up.

use super::forwarder::{self, Forwarder};
use super::{cuda, hip, resolve};
use crate::runtime::{ReentrancyGuard, Writer, guarded};
use crate::session::Session;
use gputrace_ffi::imports::{self, Import};
use gputrace_trace::record::Topic;
use std::ffi::{CStr, CString};
use std::num::NonZeroUsize;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;

/// A function gives the GPU work if its name has one of the first words, and none of the second.
const WORK: [&str; 6] = ["Memcpy", "Cpy", "Memset", "Launch", "Decompress", "BeginCaptureToCig"];
const NOT_WORK: [&str; 4] = ["Node", "HostFunc", "Get", "Occupancy"];

/// Whether `name` is such a function of the CUDA driver or of HIP. It may have a hook.
pub fn gives_work(name: &[u8]) -> bool {
    let rest = name.strip_prefix(b"cu").or_else(|| name.strip_prefix(b"hip"));
    let has = |word: &&str| name.windows(word.len()).any(|part| part == word.as_bytes());
    rest.and_then(<[u8]>::first).is_some_and(u8::is_ascii_uppercase)
        && WORK.iter().any(has)
        && !NOT_WORK.iter().any(has)
}

/// What to hand out for `real`, a function that has no hook although it should.
pub fn wrap(name: &[u8], real: NonZeroUsize) -> Option<usize> {
    resolve::pin(real.get());
    forwarder::wrap(&CString::new(name).ok()?, real.get(), route)
}

/// The state is 1 once the trace has the note.
fn route(forwarder: &'static Forwarder) -> usize {
    if forwarder.state.load(Relaxed) == 0
        && let Some(_inside) = ReentrancyGuard::enter()
    {
        guarded(|| {
            let session = Session::running().filter(|session| session.window.is_open())?;
            forwarder.state.store(1, Relaxed);
            note(session.writer, "called", &forwarder.name);
            Some(())
        });
    }
    forwarder.real
}

fn note(writer: &Writer, verb: &str, name: &CStr) {
    let topic = if gives_work(name.to_bytes()) { Topic::UnseenWork } else { Topic::Gap };
    let name = name.to_string_lossy();
    writer.note(
        topic,
        &format!("The program {verb} {name}, whose calls are not traced. Try a newer gputrace."),
    );
}

/// The imports of such functions that we do not watch yet.
fn unwatched_imports() -> Vec<Import> {
    let has_hook = |name: &[u8]| cuda::hook_named(name).is_some() || hip::hook_named(name).is_some();
    let mut found =
        imports::find(&["libcuda.so", "libamdhip64"], &|name| gives_work(name) && !has_hook(name));
    found.retain(|import| import.target().is_some_and(|target| !forwarder::is_stub(target)));
    found
}

/// Watches the calls of the libraries that link to such functions. It runs at the first call of each hook.
pub fn watch_imports() {
    static AT_EXIT: Once = Once::new();
    // SAFETY: it only notes a function of this library, which is never unloaded.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(note_unwatched_imports) });
    for import in unwatched_imports() {
        if let Some(entry) =
            resolve::definition(&import.name).and_then(|real| wrap(import.name.to_bytes(), real))
        {
            // SAFETY: the entry point forwards to the function that the loader would bind.
            unsafe { import.rebind(entry) };
        }
    }
}

/// A library that was loaded later may have called them unseen.
extern "C" fn note_unwatched_imports() {
    let Some(_inside) = ReentrancyGuard::enter() else { return };
    guarded(|| {
        let writer = Session::running()?.writer;
        for import in unwatched_imports() {
            if resolve::definition(&import.name).is_some() {
                note(writer, "loaded a library that links to", &import.name);
            }
        }
        Some(())
    });
}

#[cfg(test)]
mod tests {
    use super::gives_work;

    #[test]
    fn a_name_tells_whether_a_function_gives_the_gpu_work() {
        for name in
            ["cuMemcpyWithAttributesAsync", "cuFabricCpyBatchAsync", "cuLaunchKernel_v7", "hipExtLaunchX"]
        {
            assert!(gives_work(name.as_bytes()), "{name}");
        }
        for name in ["cuLaunchHostFunc", "cuGraphAddMemcpyNode", "cudaMemcpy", "cublasLaunch", "cuInit", "cu"]
        {
            assert!(!gives_work(name.as_bytes()), "{name}");
        }
    }
}
