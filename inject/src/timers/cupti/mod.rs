//! The `vendor` timer for CUDA: CUPTI's activity records.

mod buffers;
mod callback;
mod convert;
mod leak;
mod search;
mod switch;
mod timer;
mod v2;

pub use switch::note_early_graph;
pub use timer::{is_in_our_cupti, shared_copy};

use crate::context::Window;
use crate::runtime::Writer;
use gputrace_ffi::cuda::Driver;
use timer::CuptiTimer;

/// Starts the first copy of libcupti that works, or says why none does.
pub fn start(
    driver: &'static Driver,
    writer: &'static Writer,
    window: &'static Window,
) -> Result<&'static CuptiTimer, String> {
    let mut first_problem = None;
    for candidate in search::candidates(driver.version()) {
        let error = match CuptiTimer::start(&candidate, driver, writer, window) {
            Ok(timer) => return Ok(timer),
            Err(error) if error.is_final => return Err(error.why),
            Err(error) => error,
        };
        let problem = format!("{} cannot be used ({})", candidate.path.display(), error.why);
        log::info!("{problem}");
        if candidate.path.is_absolute() || error.was_loaded {
            first_problem.get_or_insert(problem);
        }
    }
    let problem = first_problem.unwrap_or_else(|| "no libcupti was found".into());
    let wheel = search::wheel_for(driver.version());
    Err(format!("{problem}; install CUPTI (pip install {wheel}), or set GPUTRACE_CUPTI to its path"))
}
