//! Sees to it that this process's ring is drained: by the launcher while there is one, else from here.

use crate::logger::warn;
use crate::options::Options;
use crate::session::Session;
use crate::{lifecycle, own_trace, shield};
use gputrace_collect::duties::{Duties, Notice};
use gputrace_trace::control::Control;
use gputrace_trace::drain::{POLL, RingDrain};
use gputrace_trace::folder::{self, RunFolders};
use gputrace_trace::output::Output;
use gputrace_trace::recovery;
use gputrace_trace::ring::{SharedRing, TextStore};
use gputrace_trace::units::{Key, Time};
use parking_lot::Mutex;
use std::path::PathBuf;
use std::time::Duration;

/// How often to check that the launcher is still there.
const WATCH: Duration = Duration::from_millis(50);
/// How long exit waits for a write in progress.
const EXIT_WAIT: Duration = Duration::from_secs(10);

enum State {
    /// The launcher drains, or did when we last looked.
    Watching,
    Draining(Box<RingDrain>, Output),
    Closed,
}

pub struct Drainer {
    folders: RunFolders,
    ring: PathBuf,
    trace: PathBuf,
    /// The trace is this process's own, and no launcher will print its summary.
    is_alone: bool,
    state: Mutex<State>,
    duties: Mutex<Duties>,
}

impl Drainer {
    /// Makes the ring: in the launcher's run if that is still open, else in a run of its own.
    pub fn start(options: &Options) -> Option<(Self, SharedRing, TextStore)> {
        if let Some((list, trace)) = &options.run
            && let Some(folders) = RunFolders::find(list)
        {
            match folders.create_ring(options.ring_size.0, options.marks) {
                Ok((ring, texts)) => {
                    return Some((Self::new(folders, &texts, trace.clone(), State::Watching), ring, texts));
                }
                Err(error) if folders.is_attended() => {
                    folders.mark_unrecorded(&error);
                    return None;
                }
                Err(_) => {}
            }
        }
        Self::start_alone(options).map_err(|problem| warn(format!("{problem}; not recording"))).ok()
    }

    fn start_alone(options: &Options) -> Result<(Self, SharedRing, TextStore), String> {
        let no_ring = |error| format!("cannot make a ring in /dev/shm or the temporary folder: {error}");
        let folders = RunFolders::create(Key::random()).map_err(no_ring)?;
        let parts = folders.create_ring(options.ring_size.0, options.marks).map_err(no_ring).and_then(
            |(ring, texts)| {
                let drain = RingDrain::open(texts.path()).map_err(no_ring);
                let opened = drain.and_then(|drain| Ok((drain, own_trace::create(options, &folders)?)));
                let (drain, output) = opened.inspect_err(|_| drop(std::fs::remove_file(texts.path())))?;
                Ok((ring, texts, drain, output))
            },
        );
        let (ring, texts, drain, output) = parts.inspect_err(|_| folders.remove_if_done())?;
        Ok((
            Self::new(folders, &texts, output.path.clone(), State::Draining(drain.into(), output)),
            ring,
            texts,
        ))
    }

    fn new(folders: RunFolders, texts: &TextStore, trace: PathBuf, state: State) -> Self {
        let (options, is_alone) = (Options::get(), !matches!(state, State::Watching));
        let (max_size, is_quiet) =
            (options.max_size.filter(|_| is_alone), options.is_quiet || options.is_silent_rank);
        let duties =
            Duties::new(options.schedule, lifecycle::started(), options.hang_after, max_size, is_quiet);
        Self {
            folders,
            ring: texts.path().into(),
            trace,
            is_alone,
            state: state.into(),
            duties: duties.into(),
        }
    }

    /// The run's page, which a process that is alone makes for itself.
    pub fn control(&self) -> Option<Control> {
        if !self.is_alone {
            return Control::open(&self.folders);
        }
        let control = Control::create(&self.folders, &Options::get().schedule, lifecycle::started())?;
        // The delay may be over by now.
        self.duties.lock().catch_up(&control);
        Some(control)
    }

    /// Opens the ring and the trace if the launcher has gone, or the program closed our descriptors.
    fn take_over(&self, state: &mut State) {
        match state {
            State::Watching if !self.folders.is_attended() => {}
            State::Draining(_, output) if !output.is_open() => {}
            _ => return,
        }
        let output = Output::resume(&self.trace, self.folders.run).or_else(|_| {
            let output = Output::create(&self.trace, self.folders.run)?;
            own_trace::describe(&output, &self.folders).map(|()| output)
        });
        let next = match output
            .and_then(|output| Ok(State::Draining(RingDrain::open(&self.ring)?.into(), output)))
        {
            Ok(draining) => draining,
            Err(error) => {
                warn(format!("cannot go on writing {}: {error}", self.trace.display()));
                State::Closed
            }
        };
        // The old descriptors' numbers may be the program's by now, so they are not closed.
        std::mem::forget(std::mem::replace(state, next));
    }

    /// Starts the threads.
    pub fn spawn(&'static self, session: &'static Session) {
        shield::spawn("gputrace-drain", || self.run(session));
        if self.is_alone {
            let bases = folder::bases();
            shield::spawn("gputrace-sweep", move || recovery::sweep(&bases));
        }
    }

    /// Does what the launcher would: drains, keeps to the schedule, and reports while the program runs.
    fn serve(&self, drain: &mut RingDrain, output: &Output, control: Option<&Control>) {
        if drain.is_due()
            && output.is_open()
            && let Err(error) = drain.drain(output)
        {
            log::warn!("cannot write {}: {error}", output.path.display());
        }
        self.duties.lock().poll(&mut (drain, output), output, control, |notice| match notice {
            Notice::Print(bulletin) => own_trace::print_meanwhile(output.path.clone(), bulletin),
            Notice::Warn(warning) => warn(warning),
            Notice::Trimmed => {}
        });
    }

    fn run(&self, session: &Session) {
        loop {
            // A program that is idle would not notice a change.
            session.window.is_open(session);
            let mut state = self.state.lock();
            if !matches!(&*state, State::Draining(drain, _) if !drain.is_due()) {
                self.take_over(&mut state);
            }
            let pause = match &mut *state {
                State::Watching => WATCH,
                State::Closed => return,
                State::Draining(drain, output) => {
                    self.serve(drain, output, session.window.control.as_ref());
                    POLL
                }
            };
            drop(state);
            std::thread::sleep(pause);
        }
    }

    /// Finishes the trace, unless the launcher will.
    pub fn close(&self, code: u8, control: Option<&Control>) {
        let Some(mut state) = self.state.try_lock_for(EXIT_WAIT) else { return };
        self.take_over(&mut state);
        let State::Draining(mut drain, output) = std::mem::replace(&mut *state, State::Closed) else {
            return;
        };
        let mut duties = self.duties.lock();
        duties.finish(&mut (&mut *drain, &output), &output).unwrap_or_else(warn);
        if let Err(error) = drain.finish(&output, Time::now()) {
            warn(output.explain_failure(&error));
        }
        self.folders.remove_if_done();
        if self.is_alone {
            own_trace::finish(output, code, duties.is_summarized(control));
        }
    }
}
