//! ROCTx, which is interposed like any other library.

use super::calls;
use super::hook::{Hook, entry_points, forward};
use crate::context::{follow_profiler, ranges};
use crate::runtime::lock::{Guard, Lock};
use crate::runtime::{AtomicRef, RecentMap, Startup, notices, unless_stopped};
use gputrace_ffi::hip::Runtime;
use gputrace_ffi::nvtx::{Narrow, Text};
use gputrace_ffi::types::Stream;
use gputrace_trace::record::AnnotationKind;

/// ROCTx has one stack, which is none of NVTX's.
const STACK: u64 = 1;
/// How many ranges under way can still be ended.
const MAX_STARTED: usize = 100_000;

/// Our id for each of the library's.
static STARTED: AtomicRef<Lock<RecentMap<u64, u64>>> = AtomicRef::none();

fn started() -> Option<Guard<'static, RecentMap<u64, u64>>> {
    let started = STARTED.get_or(|| Lock::new(RecentMap::new(MAX_STARTED))).lock();
    if started.is_none() {
        notices::INTERRUPTED.raise();
    }
    started
}

/// Each row has a function, and what to do once the real one has given `$result`.
macro_rules! hooks {
    ($result:ident; $($name:ident($($argument:ident: $type:ty),*) => $effect:expr;)*) => {
        static HOOKS: &[&Hook<()>] = &[$(&$name::HOOK),*];

        $(entry_points!((), $name($($argument: $type),*) -> u64, super::$name);

        #[allow(non_snake_case, unused_variables)]
        fn $name(hook: &Hook<()>, route: usize, $($argument: $type),*) -> u64 {
            let Some((real, _)) = hook.target(route) else { return 0 };
            let $result = forward!(real -> u64, $($argument: $type),*);
            if Startup::get().wants_ranges() {
                $effect;
            }
            $result
        })*
    };
}

hooks! {
    result;
    roctxMarkA(name: Narrow) => unless_stopped(|| ranges::post(AnnotationKind::Mark, 0, b"", &name.read()));
    roctxRangePushA(name: Narrow) => unless_stopped(|| ranges::push(STACK, b"", &name.read()));
    roctxRangePop() => unless_stopped(|| ranges::pop(STACK));
    roctxRangeStartA(name: Narrow) => unless_stopped(|| {
        let id = ranges::start(b"", &name.read());
        started()?.insert(result, id, 1)
    });
    roctxRangeStop(id: u64) => unless_stopped(|| {
        let id = started().and_then(|mut started| started.remove(&id, 1));
        ranges::end(id.unwrap_or(0));
    });
    roctxNameOsThread(name: Narrow)
        => unless_stopped(|| ranges::post(AnnotationKind::ThreadName, ranges::this_thread().into(), b"", &name.read()));
    roctxNameHipStream(name: Narrow, stream: Stream) => calls::name_stream::<Runtime>(stream, &name.read());
    roctxProfilerResume(thread: u64) => follow_profiler(true);
    roctxProfilerPause(thread: u64) => follow_profiler(false);
}

pub fn hook_named(name: &[u8]) -> Option<&'static Hook<()>> {
    HOOKS.iter().copied().find(|hook| hook.name.to_bytes() == name)
}

/// Runs in a forked child, where another thread may have held the lock.
pub fn forget() {
    STARTED.set(None);
}
