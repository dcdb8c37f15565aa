//! Getting between the program and a vendor's library, however the program finds a function.
//!
//! Each hook has an export, for programs that link to the function, and a wrapper for each copy
//! of the vendor's library, for programs that look it up.

mod dlsym;
mod resolve;
pub mod system;

use crate::annotations::roctx;
use crate::latest::Latest;
use crate::session::Session;
use crate::thread::Inside;
use gputrace_trace::record::Topic;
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
    pub library: Latest<L>,
}

/// One interposed function.
pub struct Hook<L: 'static> {
    pub name: &'static CStr,
    /// The address of the entry point of each route.
    pub entries: fn() -> [usize; COPIES + 1],
    routes: &'static Routes<L>,
}

/// They lie apart from their hook, among the zeros, which costs a process nothing at load.
pub type Routes<L> = [Route<L>; COPIES + 1];

pub const fn unbound<L>() -> Routes<L> {
    [const { Route { real: OnceNonZeroUsize::new(), library: Latest::none() } }; _]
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

    #[cold]
    fn bind_export(&self) -> Option<NonZeroUsize> {
        let _inside = Inside::enter();
        let real = crate::shield::shielded(|| resolve::definition(self.name))??;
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
        route.map(|route| entries[route]).unwrap_or_else(|| {
            untraced(format!("{} in a further copy of its library", self.name.to_string_lossy()));
            real.get()
        })
    }
}

fn is_hooked(name: &CStr) -> bool {
    let name = name.to_bytes();
    crate::cuda::hook_named(name).is_some()
        || crate::hip::hook_named(name).is_some()
        || roctx::hook_named(name).is_some()
}

/// What to hand out for `real`, which the program found under `name`.
fn wrap(name: &CStr, real: NonZeroUsize) -> usize {
    let name = name.to_bytes();
    let cuda = crate::cuda::hook_named(name).map(|hook| hook.wrap(real));
    let hip = || crate::hip::hook_named(name).map(|hook| hook.wrap(real));
    cuda.or_else(hip).or_else(|| roctx::hook_named(name).map(|hook| hook.wrap(real))).unwrap_or(real.get())
}

/// A function that the program looked up and that is not traced, and the one before it.
struct Untraced(String, Latest<Untraced>);

/// Look-ups come before the first GPU call, when there is no ring to put a note in.
static UNTRACED: Latest<Untraced> = Latest::none();

/// Remembers to tell the user that calls of `what` are not seen.
pub fn untraced(what: String) {
    let mut link = &UNTRACED;
    loop {
        let entry = link.get_or(|| Untraced(what.clone(), Latest::none()));
        if entry.0 == what {
            break;
        }
        link = &entry.1;
    }
    if let Some(session) = Session::running() {
        report_untraced(session);
    }
}

/// Puts what [`untraced`] was told into the trace.
pub fn report_untraced(session: &Session) {
    for Untraced(what, _) in std::iter::successors(UNTRACED.get(), |entry| entry.1.get()) {
        session.note(Topic::Warning, &format!("The program looked up {what}, whose calls are not traced."));
    }
}

/// Declares the entry points of one hook, and `$name::HOOK`. They all call `$handle` with the
/// route and the arguments.
macro_rules! entry_points {
    ($library:ty, $name:ident $arguments:tt, $handle:expr) => {
        $crate::interpose::entry_points!($library, $name $arguments -> u32, $handle);
    };
    ($library:ty, $name:ident($($argument:ident: $type:ty),*) -> $result:ty, $handle:expr) => {
        #[allow(non_snake_case)]
        pub mod $name {
            #[allow(unused_imports)]
            use super::*;
            use $crate::interpose::{COPIES, EXPORT, Hook, Routes, unbound};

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
        $crate::interpose::forward!($real -> u32, $($arguments)*)
    };
    ($real:ident -> $result:ty, $($argument:ident: $type:ty),*) => {
        // SAFETY: a route is bound only to the vendor's function of the hook's name and ABI, and
        // the arguments are the program's own.
        unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn($($type),*) -> $result>($real)($($argument),*) }
    };
}

pub(crate) use {entry_points, forward};
