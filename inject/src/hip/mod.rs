//! HIP, interposed at its runtime's exports.

mod arguments;
mod events;
mod hooks;
mod lookup;
mod tracer;

use crate::calls::{Copy, Vendor};
use crate::interpose::Hook;
use crate::latest::Latest;
use crate::session::Session;
use crate::timer::Timer;
use gputrace_ffi::hip::{LIBRARIES, Runtime};
use gputrace_ffi::loader::Library;

pub fn hook_named(name: &[u8]) -> Option<&'static Hook<Runtime>> {
    if !name.starts_with(b"hip") && !name.starts_with(b"_Z24hip") {
        return None;
    }
    let hooks = hooks::rows().map(|row| row.hook);
    hooks
        .chain(lookup::LOOK_UPS.iter().chain(hooks::PROFILERS).copied())
        .find(|hook| hook.name.to_bytes() == name)
}

impl Vendor for Runtime {
    const NAME: &str = "HIP runtime";
    const FILE: (&str, &[&str]) = ("libamdhip64", &LIBRARIES);

    fn open(library: &Library) -> Self {
        Self::new(library)
    }

    fn copies() -> &'static Latest<Copy<Self>> {
        static COPIES: Latest<Copy<Runtime>> = Latest::none();
        &COPIES
    }

    fn own_timer(&'static self, session: &'static Session) -> Result<&'static dyn Timer, String> {
        Ok(tracer::TracerTimer::start(session, self)?)
    }
}
