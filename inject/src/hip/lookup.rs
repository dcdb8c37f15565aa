//! The functions through which Triton and others find the rest of HIP. They answer with the address
//! of an export, whose name tells the form: plain or per-thread.

use crate::calls::arguments::{Accepted, Name, Opaque, Out};
use crate::interpose::{Hook, entry_points, forward};
use crate::shield::shielded;
use crate::thread::Inside;
use gputrace_ffi::gpu::ERROR_NO_DEVICE;
use gputrace_ffi::hip::Runtime;
use gputrace_ffi::loader;
use std::num::NonZeroUsize;

macro_rules! look_ups {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        pub static HOOKS: &[&Hook<Runtime>] = &[$(&$name::HOOK),*];

        $(entry_points!(Runtime, $name(name: Name, out: Out<usize>, $($argument: $type),*), super::$name);

        #[allow(non_snake_case)]
        fn $name(hook: &Hook<Runtime>, route: usize, name: Name, out: Out<usize>, $($argument: $type),*) -> u32 {
            let Some((real, _)) = hook.target(route) else { return ERROR_NO_DEVICE };
            // The runtime uses dlsym, which must give it the real function.
            let inside = Inside::enter();
            let result = forward!(real, name: Name, out: Out<usize>, $($argument: $type),*);
            if inside.is_some() {
                shielded(|| substitute(Accepted::check(result)?, name, out));
            }
            result
        })*
    };
}

look_ups! {
    hipGetProcAddress(version: u32, flags: u64, status: Opaque);
    hipGetProcAddress_spt(version: u32, flags: u64, status: Opaque);
    hipGetDriverEntryPoint(flags: u64, status: Opaque);
    hipGetDriverEntryPoint_spt(flags: u64, status: Opaque);
}

fn substitute(accepted: Accepted, name: Name, out: Out<usize>) -> Option<()> {
    let real = NonZeroUsize::new(out.read(accepted)?)?;
    let (export, asked) = (loader::place_of(real.get())?.symbol, name.read(accepted));
    // A linker may fold equal functions into one, whose name is then any of theirs.
    let hook = super::hook_named(if export.starts_with(asked) { &export } else { asked })?;
    out.replace(accepted, hook.wrap(real));
    Some(())
}
