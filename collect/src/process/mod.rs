//! Collects the ring of one process, from inside it, whenever no launcher does.

mod config;
mod destination;
mod own_trace;

pub use config::Config;

use crate::control::Control;
use crate::drain::{OwnDrain, POLL, RingDrain};
use crate::folder::RunFolders;
use crate::host::Host;
use crate::housekeeping::Housekeeping;
use crate::reports::SummaryPolicy;
use crate::{recovery, reports, run_records};
use destination::Destination;
use gputrace_trace::output::Output;
use gputrace_trace::record::RunEnd;
use gputrace_trace::ring::{SharedRing, StringStore};
use gputrace_trace::units::Time;
use parking_lot::Mutex;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// How often to check that the launcher is still there.
const WATCH: Duration = Duration::from_millis(50);
/// How long exit waits for a write in progress.
const EXIT_WAIT: Duration = Duration::from_secs(10);

enum State {
    /// The launcher drains, or did when we last looked.
    Watching,
    Draining(Box<OwnDrain>),
    Closed,
}

/// Sees to it that this process's ring is drained: by the launcher while there is one, else from here.
pub struct Collector {
    config: &'static Config,
    host: Host,
    started: Time,
    folders: RunFolders,
    ring: PathBuf,
    trace: PathBuf,
    /// The trace is this process's own, and no launcher will print its summary.
    is_alone: bool,
    /// It is locked before `housekeeping`.
    state: Mutex<State>,
    housekeeping: Mutex<Housekeeping>,
}

impl Collector {
    /// Makes the ring of a process that began at `started`. `None` if there is nowhere to record to.
    pub fn start(
        config: &'static Config,
        started: Time,
        host: Host,
    ) -> Option<(Self, SharedRing, StringStore)> {
        let Destination { folders, ring, strings, trace, drain, is_announced } =
            Destination::choose(config, started, host)?;
        let is_alone = drain.is_some();
        let state = drain.map_or(State::Watching, |drain| State::Draining(drain.into()));
        let policy = if is_announced { SummaryPolicy::QUIET } else { config.policy };
        let mut housekeeping = Housekeeping::new(&config.options, policy, started, host);
        if is_alone {
            housekeeping.trim_to(config.options.max_size);
        }
        let collector = Self {
            config,
            host,
            started,
            folders,
            ring: strings.path().into(),
            trace,
            is_alone,
            state: state.into(),
            housekeeping: housekeeping.into(),
        };
        Some((collector, ring, strings))
    }

    /// Maps the run's control page, which a process that is alone makes for itself.
    pub fn open_control(&self) -> Option<Control> {
        if !self.is_alone {
            return Control::open(&self.folders);
        }
        let control = Control::create(&self.folders, &self.config.options, self.started)?;
        // The delay may be over by now.
        self.housekeeping.lock().catch_up(&control);
        Some(control)
    }

    /// Starts the threads. `before_poll` runs on the drain's, with no lock held.
    pub fn spawn(&'static self, control: Option<&'static Control>, before_poll: impl Fn() + Send + 'static) {
        self.host.start_thread("gputrace-drain", move || {
            loop {
                before_poll();
                let Some(pause) = self.poll(control) else { return };
                std::thread::sleep(pause);
            }
        });
        if self.is_alone {
            recovery::sweep_in_background(self.host);
        }
    }

    /// Does what is due, and says how long to wait then. `None` once the collector is closed.
    fn poll(&self, control: Option<&Control>) -> Option<Duration> {
        let mut state = self.state.lock();
        let is_idle = matches!(&*state, State::Draining(drain) if !drain.ring.is_due());
        if !is_idle {
            self.take_over(&mut state);
        }
        match &mut *state {
            State::Watching => Some(WATCH),
            State::Closed => None,
            State::Draining(drain) => {
                if let Err(error) = drain.poll() {
                    log::warn!("cannot write {}: {error}", drain.output.path.display());
                }
                self.housekeeping.lock().poll(&mut **drain, &self.folders, control);
                Some(POLL)
            }
        }
    }

    /// Opens the ring and the trace if the launcher has gone, or the program closed our descriptors.
    fn take_over(&self, state: &mut State) {
        let is_drained = match state {
            State::Watching => self.folders.is_supervised(),
            State::Draining(drain) => drain.output.is_open(),
            State::Closed => return,
        };
        if is_drained {
            return;
        }
        let next = match self.reopen() {
            Ok(drain) => State::Draining(drain.into()),
            Err(error) => {
                self.host.warn(format!("cannot go on writing {}: {error}", self.trace.display()));
                State::Closed
            }
        };
        // The old descriptors' numbers may be the program's by now, so they are not closed.
        std::mem::forget(std::mem::replace(state, next));
    }

    fn reopen(&self) -> io::Result<OwnDrain> {
        let trace = self.folders.trace().map_or_else(|| self.trace.clone(), |(linked, _)| linked);
        let output = match Output::resume(&trace, self.folders.run) {
            Ok(output) => output,
            Err(_) => {
                let output = Output::create(&self.trace, self.folders.run)?;
                own_trace::begin(&output, &self.folders, self.started)?;
                output
            }
        };
        Ok(OwnDrain::new(RingDrain::open(&self.ring)?, output))
    }

    /// Completes the trace of a process that exits with `code`, unless the launcher will.
    pub fn finish(&self, code: u8, control: Option<&Control>) {
        let Some(mut state) = self.state.try_lock_for(EXIT_WAIT) else { return };
        self.take_over(&mut state);
        let State::Draining(mut drain) = std::mem::replace(&mut *state, State::Closed) else { return };
        let mut housekeeping = self.housekeeping.lock();
        housekeeping.finish(&mut *drain);
        let OwnDrain { mut ring, output, mut symbolizer } = *drain;
        if let Err(error) = ring.finish(&output, &mut symbolizer.addresses, Time::now()) {
            self.host.warn(recovery::advice(&output, &error));
        }
        symbolizer.finish(&output);
        self.folders.remove_if_done();
        if !self.is_alone {
            return;
        }
        let end = RunEnd { ended: Time::now(), code: code.into(), ..RunEnd::default() };
        let _ = run_records::write_end(&output, end, Vec::new());
        if housekeeping.wants_summary(code == 0, control) {
            // The thread that exits may have a stack too small for demangling.
            let host = self.host;
            if let Some(thread) =
                host.start_thread(reports::THREAD, move || reports::print_summary(output, host))
            {
                let _ = thread.join();
            }
        }
    }
}
