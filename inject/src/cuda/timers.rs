//! Chooses the timer of a CUDA process.

use super::cupti::CuptiTimer;
use super::cupti_search;
use crate::lifecycle;
use crate::options::Options;
use crate::session::Session;
use crate::timer::Timer;
use gputrace_ffi::cuda::Driver;
use gputrace_trace::record::Topic;
use gputrace_trace::settings::TimerChoice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static PROGRAM_USES_CUPTI: AtomicBool = AtomicBool::new(false);

/// Starts the timer that the options ask for, once the driver is up.
pub fn start(session: &'static Session, driver: &'static Driver) {
    session.timers.start(session, || match Options::get().timer {
        TimerChoice::Off => None,
        TimerChoice::Auto | TimerChoice::Vendor => vendor(session, driver)
            .inspect_err(|why| session.note(Topic::Warning, &format!("GPU times are missing: {why}.")))
            .ok(),
    });
}

fn vendor(session: &'static Session, driver: &Driver) -> Result<&'static dyn Timer, String> {
    if lifecycle::is_forked_from_traced() {
        return Err("CUPTI cannot be used in a process forked from one that used the GPU".into());
    }
    if PROGRAM_USES_CUPTI.load(Relaxed) {
        return Err("the program uses CUPTI itself".into());
    }
    let mut first_problem = None;
    for candidate in cupti_search::candidates(driver.version()) {
        match CuptiTimer::start(session, &candidate) {
            Ok(timer) => return Ok(timer),
            Err(refusal) => {
                log::info!("not using {}: {}", candidate.path.display(), refusal.why);
                if refusal.is_final {
                    return Err(refusal.why);
                }
                if candidate.path.is_absolute() || refusal.was_loaded {
                    first_problem.get_or_insert(format!(
                        "{} cannot be used ({})",
                        candidate.path.display(),
                        refusal.why
                    ));
                }
            }
        }
    }
    let problem = first_problem.unwrap_or_else(|| "no libcupti was found".into());
    Err(format!(
        "{problem}; install CUPTI (pip install nvidia-cuda-cupti), or set GPUTRACE_CUPTI to its path"
    ))
}

/// Runs before the program's own call of the CUPTI function at `real`.
pub fn give_way(real: usize) {
    PROGRAM_USES_CUPTI.store(true, Relaxed);
    let Some(session) = Session::running() else { return };
    session.timers.replace_vendor(session, || {
        CuptiTimer::release_for(real);
        session.note(
            Topic::Warning,
            "The program started a profiler of its own, so later work has no GPU times.",
        );
        None
    });
}
