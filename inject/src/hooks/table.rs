//! The language of the hook tables.

use super::calls::arguments::Out;
use super::calls::copies::{Copies, End, volume};
use super::calls::memory::{Allocation, Change, Size};
use super::calls::{Kernel, Request};
use super::hook::Hook;
use gputrace_ffi::types::{Function, Stream};
use gputrace_trace::record::Space;

pub struct Row<V: 'static> {
    pub hook: &'static Hook<V>,
    /// The version from which a look-up by name and version gives this function.
    pub since: u32,
    pub per_thread: bool,
}

/// Declares `TABLE`. After the vendor's type and a name for it, each row has the export, its
/// per-thread-stream twin, a version if look-ups go by one, its arguments, and what it asks for.
macro_rules! hooks {
    ($vendor:ty as $gpu:ident; $($name:ident $(| $twin:ident)? $([$since:literal])? ($($arguments:tt)*) => $request:expr;)*) => {
        $(hooks!(@row $vendor, $gpu, $name [$($twin)?] ($($arguments)*) => $request);)*

        pub static TABLE: &[$crate::hooks::table::Row<$vendor>] = &[$(
            hooks!(@entry $name, false, [$($since)?]),
        )*];
        pub static TWINS: &[Option<$crate::hooks::table::Row<$vendor>>] = &[$(hooks!(@twin [$($twin)?] [$($since)?])),*];

        pub fn rows() -> impl Iterator<Item = &'static $crate::hooks::table::Row<$vendor>> {
            TABLE.iter().chain(TWINS.iter().flatten())
        }
    };
    (@twin [] $since:tt) => { None };
    (@twin [$twin:ident] $since:tt) => { Some(hooks!(@entry $twin, true, $since)) };
    (@entry $name:ident, $per_thread:literal, [$($since:literal)?]) => {
        $crate::hooks::table::Row { hook: &$name::HOOK, since: 0 $(+ $since)?, per_thread: $per_thread }
    };
    (@row $vendor:ty, $gpu:ident, $name:ident [$($twin:ident)?] $arguments:tt => $request:expr) => {
        hooks!(@handler $vendor, $gpu, $name $arguments => $request);
        hooks!(@entries $vendor, $name, $name::<false>, $arguments);
        $(hooks!(@entries $vendor, $twin, $name::<true>, $arguments);)?
    };
    (@handler $vendor:ty, $gpu:ident, $name:ident ($($argument:ident: $type:ty),*) => $request:expr) => {
        #[allow(non_snake_case, unused_variables, clippy::too_many_arguments)]
        #[inline(always)]
        fn $name<const PER_THREAD: bool>(
            hook: &'static $crate::hooks::hook::Hook<$vendor>,
            route: usize,
            $($argument: $type),*
        ) -> u32 {
            $crate::hooks::intercept::enter(
                hook,
                route,
                PER_THREAD,
                ($($argument,)*),
                |$gpu: &$vendor, ($($argument,)*)| $request,
                |real, ($($argument,)*)| $crate::hooks::hook::forward!(real, $($argument: $type),*),
            )
        }
    };
    (@entries $vendor:ty, $name:ident, $handler:ident::<$per_thread:literal>, ($($argument:ident: $type:ty),*)) => {
        $crate::hooks::hook::entry_points!($vendor, $name($($argument: $type),*), super::$handler::<$per_thread>);
    };
}

/// Declares `PROFILERS`: the functions with which a program starts a profiler of its own.
macro_rules! profilers {
    ($vendor:ty, $absent:expr; $($name:ident($($argument:ident),*);)*) => {
        pub static PROFILERS: &[&$crate::hooks::hook::Hook<$vendor>] = &[$(&$name::HOOK),*];

        $($crate::hooks::hook::entry_points!($vendor, $name($($argument: usize),*), super::$name);

        #[allow(non_snake_case)]
        fn $name(hook: &$crate::hooks::hook::Hook<$vendor>, route: usize, $($argument: usize),*) -> u32 {
            let Some((real, _)) = hook.target(route) else { return $absent };
            let real = $crate::hooks::profilers::yield_to(hook.name, real);
            $crate::hooks::hook::forward!(real, $($argument: usize),*)
        })*
    };
}

/// Declares `LOOK_UPS`: the vendor's functions that find others by name. Each row has the arguments
/// after the name and the result, and works out the entry point to hand out for what was found.
macro_rules! look_ups {
    ($vendor:ty, |$wanted:ident, $found:ident| $($name:ident($($argument:ident: $type:ty),*) => $entry:expr;)*) => {
        use $crate::hooks::calls::arguments::{Accepted, Name, Out};

        pub static LOOK_UPS: &[&$crate::hooks::hook::Hook<$vendor>] = &[$(&$name::HOOK),*];

        $($crate::hooks::hook::entry_points!($vendor, $name(name: Name, out: Out<usize>, $($argument: $type),*), super::$name);

        #[allow(non_snake_case)]
        fn $name(hook: &$crate::hooks::hook::Hook<$vendor>, route: usize, name: Name, out: Out<usize>, $($argument: $type),*) -> u32 {
            let Some((real, _)) = hook.target(route) else { return gputrace_ffi::gpu::ERROR_NO_DEVICE };
            // The vendor may use dlsym, which must give it the real function.
            let inside = $crate::runtime::ReentrancyGuard::enter();
            let result = $crate::hooks::hook::forward!(real, name: Name, out: Out<usize>, $($argument: $type),*);
            if let Some(accepted) = Accepted::check(result) && inside.is_some() {
                $crate::runtime::guarded(|| {
                    let $found = std::num::NonZeroUsize::new(out.read(accepted)?)?;
                    let $wanted = name.read(accepted);
                    out.replace(accepted, $entry?);
                    Some(())
                });
            }
            result
        })*
    };
}

pub(crate) use {hooks, look_ups, profilers};

pub fn launch(function: Function, grid: [u32; 3], block: [u32; 3], shared: u32, stream: Stream) -> Kernel {
    Kernel { function, is_stub: false, grid, block, shared, stream }
}

pub fn copy(to: End, from: End, bytes: u64, stream: Option<Stream>) -> Request<'static> {
    Request::Copy(Copies::One { from, to, bytes }, stream)
}

pub fn memset(to: u64, extent: [u64; 3], stream: Option<Stream>) -> Request<'static> {
    Request::Copy(Copies::Memset { to, bytes: volume(extent) }, stream)
}

pub fn allocate(space: Space, address: Out<u64>, size: Size<'_>, stream: Option<Stream>) -> Request<'_> {
    Request::Memory(Change::Allocate(Allocation { space, address, size }), stream)
}

pub fn free(space: Space, address: u64, stream: Option<Stream>) -> Request<'static> {
    Request::Memory(Change::Free(space, address), stream)
}
