//! Chooses the process's timer.

use super::Vendor;
use crate::latest::{Latest, leak};
use crate::lifecycle;
use crate::options::options;
use crate::session::Session;
use crate::shield::Uncancelled;
use crate::timer::{EventTimer, Events, Timer};
use gputrace_collect::options::TimerChoice;
use gputrace_trace::record::Topic;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static PROGRAM_PROFILES: AtomicBool = AtomicBool::new(false);
/// The library whose work is timed.
static TIMED: Latest<&'static dyn Events> = Latest::none();

/// Starts the timer that the options ask for, once the vendor's library is up.
pub fn start<V: Vendor>(session: &'static Session, vendor: &'static V) {
    let _uncancelled = Uncancelled::new();
    let own = || match PROGRAM_PROFILES.load(Relaxed) {
        true => Err("the program runs a profiler of its own".into()),
        false => vendor.own_timer(session),
    };
    session.timers.start(session, || {
        TIMED.set(Some(leak(vendor as _)));
        match options().timer {
            // Such a child cannot use the library that it inherited at all.
            _ if lifecycle::is_forked_from_traced() => None,
            TimerChoice::Off => None,
            TimerChoice::Events => events(session),
            TimerChoice::Vendor => own()
                .inspect_err(|why| session.note(Topic::Warning, &format!("GPU times are missing: {why}.")))
                .ok(),
            TimerChoice::Auto => own().map(Some).unwrap_or_else(|why| {
                session.note(Topic::Info, &format!("Events were used for timing: {why}."));
                events(session)
            }),
        }
    });
}

fn events(session: &'static Session) -> Option<&'static dyn Timer> {
    Some(leak(EventTimer::new(session, *TIMED.get()?)))
}

/// Runs before the program starts a profiler of its own, by calling the function at `real`.
pub fn give_way(real: usize) {
    PROGRAM_PROFILES.store(true, Relaxed);
    let Some(session) = Session::running() else { return };
    session.timers.replace_vendor(session, real, || {
        let timer = (options().timer == TimerChoice::Auto).then(|| events(session)).flatten();
        let (topic, effect) = match timer {
            Some(_) => (Topic::Info, "was timed with events"),
            None => (Topic::Warning, "has no GPU times"),
        };
        session.note(topic, &format!("The program started a profiler of its own, so later work {effect}."));
        timer
    });
}
