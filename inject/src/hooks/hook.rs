//! One interposed function, however the program finds it.
//!
//! Each hook has an export, for programs that link to the function, and a wrapper for each copy
//! of the vendor's library, for programs that look it up.

use super::resolve;
use crate::runtime::{AtomicRef, ReentrancyGuard, guarded, untraced};
use once_cell::race::OnceNonZeroUsize;
use std::ffi::CStr;
use std::num::NonZeroUsize;

/// How many copies of a vendor's library can be traced through look-ups.
pub const COPIES: usize = 3;
/// The route of a hook's export. The wrappers' routes are below it.
pub const EXPORT: usize = COPIES;

/// The real function behind one route, and the vendor's view of the library it is in.
pub struct Route<L: 'static> {
    real: OnceNonZeroUsize,
    pub library: AtomicRef<L>,
}

pub struct Hook<L: 'static> {
    pub name: &'static CStr,
    /// The address of the entry point of each route.
    pub entries: fn() -> [usize; COPIES + 1],
    routes: &'static Routes<L>,
}

/// They lie apart from their hook, among the zeros, which costs a process nothing at load.
pub type Routes<L> = [Route<L>; COPIES + 1];

pub const fn unbound<L>() -> Routes<L> {
    [const { Route { real: OnceNonZeroUsize::new(), library: AtomicRef::none() } }; _]
}

impl<L> Hook<L> {
    pub const fn new(
        name: &'static str,
        entries: fn() -> [usize; COPIES + 1],
        routes: &'static Routes<L>,
    ) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!("the name must end in NUL") };
        Self { name, entries, routes }
    }

    /// The real function that calls on `route` go to. `None` if the program has none.
    #[inline]
    pub fn target(&self, route: usize) -> Option<(usize, &Route<L>)> {
        let route = &self.routes[route];
        Some((route.real.get().or_else(|| self.bind_export())?.get(), route))
    }

    /// The same, if it has been called before.
    #[inline(always)]
    pub fn bound(&self, route: usize) -> Option<(usize, &Route<L>)> {
        let route = &self.routes[route];
        Some((route.real.get()?.get(), route))
    }

    #[cold]
    fn bind_export(&self) -> Option<NonZeroUsize> {
        let _inside = ReentrancyGuard::enter();
        let real = guarded(|| resolve::definition(self.name))??;
        resolve::pin(real.get());
        Some(self.routes[EXPORT].real.get_or_init(|| real))
    }

    /// The entry point to hand out in place of `real`.
    pub fn wrap(&self, real: NonZeroUsize) -> usize {
        let entries = (self.entries)();
        if entries.contains(&real.get()) {
            return real.get();
        }
        resolve::pin(real.get());
        let route = self.routes[..COPIES].iter().position(|route| route.real.get_or_init(|| real) == real);
        let Some(route) = route else {
            untraced::add(format!("{} in a further copy of its library", self.name.to_string_lossy()));
            return real.get();
        };
        entries[route]
    }
}

/// Declares the entry points of one hook, and `$name::HOOK`. They all call `$handle` with the
/// route and the arguments.
macro_rules! entry_points {
    ($library:ty, $name:ident $arguments:tt, $handle:expr) => {
        $crate::hooks::hook::entry_points!($library, $name $arguments -> u32, $handle);
    };
    ($library:ty, $name:ident($($argument:ident: $type:ty),*) -> $result:ty, $handle:expr) => {
        #[allow(non_snake_case)]
        pub mod $name {
            #[allow(unused_imports)]
            use super::*;
            use $crate::hooks::hook::{COPIES, EXPORT, Hook, Routes, unbound};

            static ROUTES: Routes<$library> = unbound();
            pub static HOOK: Hook<$library> = Hook::new(concat!(stringify!($name), "\0"), entries, &ROUTES);

            fn entries() -> [usize; COPIES + 1] {
                let entries: [unsafe extern "C-unwind" fn($($type),*) -> $result; _] =
                    [wrapper::<0>, wrapper::<1>, wrapper::<2>, $name];
                entries.map(|entry| entry as usize)
            }

            unsafe extern "C-unwind" fn wrapper<const ROUTE: usize>($($argument: $type),*) -> $result {
                $handle(&HOOK, ROUTE, $($argument),*)
            }

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
                $handle(&HOOK, EXPORT, $($argument),*)
            }
        }
    };
}

/// Calls the function at address `$real`, which has the signature of the hook that it is bound to.
macro_rules! forward {
    ($real:ident, $($arguments:tt)*) => {
        $crate::hooks::hook::forward!($real -> u32, $($arguments)*)
    };
    ($real:ident -> $result:ty, $($argument:ident: $type:ty),*) => {
        // SAFETY: a route is bound only to the vendor's function of the hook's name and ABI, and
        // the arguments are the program's own.
        unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn($($type),*) -> $result>($real)($($argument),*) }
    };
}

pub(crate) use {entry_points, forward};
