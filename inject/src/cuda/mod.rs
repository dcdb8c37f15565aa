//! CUDA, interposed where it enters the driver. That sees each call once, whether it comes from a
//! static or a shared runtime, from a library, or from the program itself.

mod cupti;
mod events;
mod hooks;
mod lookup;

use crate::calls::{Copy, Vendor};
use crate::interpose::Hook;
use crate::latest::Latest;
use crate::session::Session;
use crate::timer::Timer;
use cupti::CuptiTimer;
use gputrace_ffi::cuda::{Driver, LIBRARY};
use gputrace_ffi::loader::Library;

pub use cupti::is_in_our_cupti;

pub fn hook_named(name: &[u8]) -> Option<&'static Hook<Driver>> {
    if !name.starts_with(b"cu") {
        return None;
    }
    let others = lookup::LOOK_UPS.iter().chain(hooks::PROFILERS).copied();
    hooks::rows().map(|row| row.hook).chain(others).find(|hook| hook.name.to_bytes() == name)
}

impl Vendor for Driver {
    const NAME: &str = "CUDA driver";
    const FILE: (&str, &[&str]) = ("libcuda", &[LIBRARY]);

    fn open(library: &Library) -> Self {
        Self::new(library)
    }

    fn copies() -> &'static Latest<Copy<Self>> {
        static COPIES: Latest<Copy<Driver>> = Latest::none();
        &COPIES
    }

    fn own_timer(&'static self, session: &'static Session) -> Result<&'static dyn Timer, String> {
        let mut first_problem = None;
        for candidate in cupti::search::candidates(self.version()) {
            let refusal = match CuptiTimer::start(session, &candidate) {
                Ok(timer) => return Ok(timer),
                Err(refusal) if refusal.is_final => return Err(refusal.why),
                Err(refusal) => refusal,
            };
            let problem = format!("{} cannot be used ({})", candidate.path.display(), refusal.why);
            log::info!("{problem}");
            if candidate.path.is_absolute() || refusal.was_loaded {
                first_problem.get_or_insert(problem);
            }
        }
        let problem = first_problem.unwrap_or_else(|| "no libcupti was found".into());
        Err(format!(
            "{problem}; install CUPTI (pip install nvidia-cuda-cupti), or set GPUTRACE_CUPTI to its path"
        ))
    }
}
