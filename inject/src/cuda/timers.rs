//! Chooses the timer of a CUDA process.

use super::cupti::CuptiTimer;
use super::cupti_search;
use crate::latest::{Latest, leak};
use crate::lifecycle;
use crate::options::Options;
use crate::session::Session;
use crate::timer::{EventTimer, Timer};
use gputrace_ffi::cuda::Driver;
use gputrace_trace::record::Topic;
use gputrace_trace::settings::TimerChoice;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static PROGRAM_USES_CUPTI: AtomicBool = AtomicBool::new(false);
static DRIVER: Latest<Driver> = Latest::none();

/// Starts the timer that the options ask for, once the driver is up.
pub fn start(session: &'static Session, driver: &'static Driver) {
    DRIVER.set(Some(driver));
    session.timers.start(session, || match Options::get().timer {
        TimerChoice::Off => None,
        TimerChoice::Events => events(session, driver),
        TimerChoice::Vendor => vendor(session, driver)
            .inspect_err(|why| session.note(Topic::Warning, &format!("GPU times are missing: {why}.")))
            .ok(),
        TimerChoice::Auto => vendor(session, driver).map(Some).unwrap_or_else(|why| {
            session.note(Topic::Info, &format!("Events were used for timing: {why}."));
            events(session, driver)
        }),
    });
}

fn events(session: &'static Session, driver: &'static Driver) -> Option<&'static dyn Timer> {
    // A forked child cannot use its parent's driver at all.
    (!lifecycle::is_forked_from_traced()).then(|| leak(EventTimer::new(session, driver)) as _)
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
        let driver = DRIVER.get().filter(|_| Options::get().timer == TimerChoice::Auto);
        let timer = driver.and_then(|driver| events(session, driver));
        let (topic, effect) = match timer {
            Some(_) => (Topic::Info, "was timed with events"),
            None => (Topic::Warning, "has no GPU times"),
        };
        session.note(topic, &format!("The program started a profiler of its own, so later work {effect}."));
        timer
    });
}
