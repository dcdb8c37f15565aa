//! Gives CUPTI up when the program starts a profiler of its own. CUPTI serves one client.

use super::arguments::Opaque;
use crate::interpose::{Hook, entry_points, forward};
use crate::shield::shielded;
use crate::thread::Inside;
use gputrace_ffi::cuda::Driver;
use gputrace_ffi::cupti::ERROR_NOT_INITIALIZED;

macro_rules! give_way_on {
    ($($name:ident($($argument:ident),*);)*) => {
        pub static HOOKS: &[&Hook<Driver>] = &[$(&$name::HOOK),*];

        $(entry_points!(Driver, $name($($argument: Opaque),*), super::$name);

        #[allow(non_snake_case)]
        fn $name(hook: &Hook<Driver>, route: usize, $($argument: Opaque),*) -> u32 {
            let Some((real, _)) = hook.target(route) else { return ERROR_NOT_INITIALIZED };
            if let Some(_inside) = Inside::enter() {
                shielded(|| super::timers::give_way(real));
            }
            forward!(real, $($argument: Opaque),*)
        })*
    };
}

give_way_on! {
    cuptiSubscribe(subscriber, callback, user);
    cuptiSubscribe_v2(subscriber, callback, user, parameters);
    cuptiActivityRegisterCallbacks(request, complete);
    cuptiActivityRegisterTimestampCallback(clock);
}
