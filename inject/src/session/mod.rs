//! The recording of one process, from its first GPU call to its end.

mod exit;
pub mod handles;

use crate::context::source::{HostSampler, Sources};
use crate::context::{self, Window, backlog, gtest};
use crate::runtime::{
    self, AtomicRef, Startup, Writer, leak, logger, notices, other_tools, process, untraced,
};
use crate::timers::{Pinpoint, TimedLibrary, Timers};
use exit::{Deputy, Step};
use gputrace_collect::host::Host;
use gputrace_collect::options::StackDetail;
use gputrace_collect::process::Collector;
use gputrace_collect::rank;
use gputrace_trace::record::{Process, Topic};
use handles::Handles;
use std::ffi::c_void;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::time::Duration;

const HOST: Host = Host { print: logger::print, spawn: runtime::spawn };

/// A forked child gets a fresh cell, whatever state the parent's was in.
static CURRENT: AtomicRef<OnceLock<Option<&'static Session>>> = AtomicRef::none();

/// Runs when a thread ends: after the destructors of C++ thread-locals, and not for the main thread at exit.
pub type ThreadDestructor = extern "C" fn(*mut c_void);

pub struct Session {
    pub writer: &'static Writer,
    pub timers: Timers,
    pub pinpoint: Option<Pinpoint>,
    pub window: Window,
    pub handles: Handles,
    /// `None` with `--stacks off`.
    pub sources: Option<Sources>,
    /// A thread that gives it a value has its [`ThreadDestructor`] run.
    pub thread_key: Option<libc::pthread_key_t>,
    collector: Collector,
}

impl Session {
    /// The session, started now if need be. `None` if there is nowhere to record to.
    pub fn get_or_start(on_thread_exit: ThreadDestructor) -> Option<&'static Self> {
        let mut is_new = false;
        let session = (*CURRENT.get_or(OnceLock::new).get_or_init(|| {
            is_new = true;
            Self::start(on_thread_exit)
        }))?;
        // Starting a thread takes the loader's lock, which a thread waiting for the cell may hold.
        if is_new {
            context::parent_test::record();
            let deputy = Deputy::new();
            session.collector.spawn(session.window.control.as_ref(), move || {
                deputy.poll();
                notices::report(session.writer);
                // A program that is idle would not notice that recording has been switched.
                session.window.is_open();
            });
            if let Some(sources) = &session.sources
                && runtime::options().samples_host()
            {
                runtime::spawn("gputrace-sample", move || {
                    HostSampler::run(sources, || session.window.was_open() && !runtime::is_stopped());
                });
            }
        }
        Some(session)
    }

    /// The session, if one has started.
    fn current() -> Option<&'static Self> {
        *CURRENT.get()?.get()?
    }

    /// The same, but safe in the child of a `vfork` too.
    pub fn running() -> Option<&'static Self> {
        Self::current().filter(|session| session.writer.is_running())
    }

    /// Records the process again, with the rank that it has now.
    pub fn describe_process(&self) {
        record_process(self.writer);
    }

    /// Leaves the parent's session behind in a forked child. True if there was one.
    pub fn forget() -> bool {
        let was_started = CURRENT.get().is_some();
        CURRENT.set(None);
        Window::set_current(None);
        Writer::set_current(None);
        was_started
    }

    fn start(on_thread_exit: ThreadDestructor) -> Option<&'static Self> {
        let startup = Startup::get();
        runtime::log_panics();
        logger::start(startup.log);
        for warning in &startup.warnings {
            HOST.warn(warning);
        }
        let (collector, ring, strings) = Collector::start(&startup.config, process::started(), HOST)?;
        let writer = Writer::new(ring, strings);
        // Marks order the calls of different threads by their times, which takes the system's own clock.
        if !startup.config.options.marks_progress() {
            gputrace_trace::clock::use_counter();
        }
        let session = leak(Self {
            writer,
            timers: Timers::new(writer, finish_timer),
            pinpoint: if startup.config.options.marks_progress() {
                Some(Pinpoint::new(writer))
            } else {
                None
            },
            window: Window::new(writer, collector.open_control(), resume_timer),
            handles: Handles::default(),
            sources: match startup.config.options.stacks {
                StackDetail::Off => None,
                detail => Some(Sources::new(
                    writer,
                    detail == StackDetail::Full,
                    startup.config.options.samples_host(),
                )),
            },
            thread_key: create_key(on_thread_exit),
            collector,
        });
        describe_process(writer, startup);
        if let Some(tool) = startup.other_tool.or_else(other_tools::attached) {
            runtime::stop_recording();
            writer.note(Topic::WhyEmpty, &format!("gputrace stepped back, so as not to disturb {tool}."));
            writer.note(Topic::Gap, &format!("What runs under {tool} is not recorded."));
        }
        // Last, so that the process's own record is the first in its ring.
        Writer::set_current(Some(writer));
        Window::set_current(Some(&session.window));
        Some(session)
    }

    /// Starts the timer unless that has been done. The vendor's `library` must be up.
    pub fn start_timer(&'static self, library: &'static impl TimedLibrary) {
        self.timers.start(library, &self.window);
    }

    /// The last step of an orderly exit.
    fn finish(&self, code: u8) {
        untraced::report(self.writer);
        gtest::warn_if_no_results(self.writer);
        if let Some(mut backlog) = backlog::lock() {
            backlog.flush(self.writer, false);
        }
        notices::report(self.writer);
        if !exit::has_timed_out() {
            self.writer.mark_orderly_exit();
        }
        self.collector.finish(code, self.window.control.as_ref());
    }
}

/// Completes the trace of a process that exits with `code`, if it has a session.
pub fn finish(code: u8) {
    static STEP: Step = Step::new(
        |code| Session::running().into_iter().for_each(|session| session.finish(code)),
        Duration::from_secs(10),
    );
    STEP.run(code);
}

extern "C" fn finish_timer() {
    static STEP: Step = Step::new(
        |_| Session::running().into_iter().for_each(|session| session.timers.finish()),
        Duration::from_millis(1500),
    );
    STEP.run(0);
}

fn resume_timer() {
    if let Some(session) = Session::current() {
        session.timers.resume();
    }
}

fn create_key(destructor: ThreadDestructor) -> Option<libc::pthread_key_t> {
    let mut key = 0;
    // SAFETY: the pointer is to a live key, and the library is never unloaded.
    let status = unsafe { libc::pthread_key_create(&mut key, Some(destructor)) };
    if status == 0 { Some(key) } else { None }
}

fn record_process(writer: &Writer) {
    // It is read now, as a program may set it for itself.
    let rank = rank::current();
    writer.push(&Process {
        pid: std::process::id(),
        parent: std::os::unix::process::parent_id(),
        rank_plus_one: rank.map_or(0, |rank| rank.number.wrapping_add(1)),
        ranks: rank.and_then(|rank| rank.of).unwrap_or(0),
        exe: writer.intern(std::env::current_exe().unwrap_or_default().as_os_str().as_bytes()),
        started: process::started(),
    });
}

fn describe_process(writer: &Writer, startup: &Startup) {
    record_process(writer);
    let capacity = writer.capacity().0;
    if capacity <= startup.config.options.ring_size.0.0 / 2 {
        writer.note(Topic::Info, &format!("Space was short, so a ring of {} KiB was used.", capacity >> 10));
    }
}
