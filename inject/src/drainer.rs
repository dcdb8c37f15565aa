//! Sees to it that this process's ring is drained: by the launcher while there is one, else from here.

use crate::logger::warn;
use crate::options::Options;
use gputrace_trace::drain::{POLL, RingDrain};
use gputrace_trace::folder::RunFolders;
use gputrace_trace::output::{self, Output};
use gputrace_trace::ring::{SharedRing, TextStore};
use gputrace_trace::text::Texts;
use gputrace_trace::units::{Key, Time};
use parking_lot::Mutex;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How often to check that the launcher is still there.
const WATCH: Duration = Duration::from_millis(50);
/// How long exit waits for a write in progress.
const EXIT_WAIT: Duration = Duration::from_secs(10);

enum State {
    /// The launcher drains, or did when we last looked.
    Watching,
    Draining(RingDrain, Output),
    Closed,
}

pub struct Drainer {
    folders: RunFolders,
    ring: PathBuf,
    trace: PathBuf,
    state: Mutex<State>,
}

impl Drainer {
    /// Makes the ring: in the launcher's run if that is still open, else in a run of its own.
    pub fn start(options: &Options) -> Option<(Self, SharedRing, TextStore)> {
        if let Some((list, trace)) = &options.run
            && let Some(folders) = RunFolders::find(list)
        {
            match folders.create_ring(options.ring_size.0) {
                Ok((ring, texts)) => {
                    let state = Mutex::new(State::Watching);
                    return Some((
                        Self { folders, ring: texts.path().into(), trace: trace.clone(), state },
                        ring,
                        texts,
                    ));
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
        let parts = folders.create_ring(options.ring_size.0).map_err(no_ring).and_then(|(ring, texts)| {
            let path = own_trace_path(options);
            let opened =
                new_trace(&path, &folders).and_then(|output| Ok((RingDrain::open(texts.path())?, output)));
            let (drain, output) = opened.map_err(|error| {
                let _ = std::fs::remove_file(texts.path());
                format!("cannot write {}: {error}", path.display())
            })?;
            Ok((ring, texts, drain, output))
        });
        let (ring, texts, drain, output) = parts.inspect_err(|_| folders.remove_if_done())?;
        let trace = output.path.clone();
        let state = Mutex::new(State::Draining(drain, output));
        Ok((Self { folders, ring: texts.path().into(), trace, state }, ring, texts))
    }

    /// Opens the ring and the trace if the launcher has gone, or the program closed our descriptors.
    fn take_over(&self, state: &mut State) {
        match state {
            State::Watching if !self.folders.is_attended() => {}
            State::Draining(_, output) if !output.is_open() => {}
            _ => return,
        }
        let output =
            Output::resume(&self.trace, self.folders.run).or_else(|_| new_trace(&self.trace, &self.folders));
        let next = match output.and_then(|output| Ok(State::Draining(RingDrain::open(&self.ring)?, output))) {
            Ok(draining) => draining,
            Err(error) => {
                warn(format!("cannot go on writing {}: {error}", self.trace.display()));
                State::Closed
            }
        };
        // The old descriptors' numbers may be the program's by now, so they are not closed.
        std::mem::forget(std::mem::replace(state, next));
    }

    /// The body of the drain thread.
    pub fn run(&self) {
        loop {
            let mut state = self.state.lock();
            if !matches!(&*state, State::Draining(drain, _) if !drain.is_due()) {
                self.take_over(&mut state);
            }
            let pause = match &mut *state {
                State::Watching => WATCH,
                State::Closed => return,
                State::Draining(drain, output) => {
                    if drain.is_due()
                        && output.is_open()
                        && let Err(error) = drain.drain(output)
                    {
                        log::warn!("cannot write {}: {error}", output.path.display());
                    }
                    POLL
                }
            };
            drop(state);
            std::thread::sleep(pause);
        }
    }

    /// Finishes the trace, unless the launcher will.
    pub fn close(&self) {
        let Some(mut state) = self.state.try_lock_for(EXIT_WAIT) else { return };
        self.take_over(&mut state);
        let State::Draining(mut drain, output) = std::mem::replace(&mut *state, State::Closed) else {
            return;
        };
        if let Err(error) = drain.finish(&output, Time::now()) {
            warn(output.explain_failure(&error));
        }
        self.folders.remove_if_done();
    }
}

fn own_trace_path(options: &Options) -> PathBuf {
    let asked = options.output.as_ref().and_then(|template| {
        let name = gputrace_trace::settings::OUTPUT;
        output::expand(template).map_err(|error| warn(format!("ignoring {name}={template:?}: {error}"))).ok()
    });
    let name = options.run.as_ref().map(|(_, trace)| trace.clone()).or(asked);
    options
        .directory
        .join(name.unwrap_or_else(|| output::default_name(&std::env::current_exe().unwrap_or_default())))
}

/// Starts a trace of this process alone, at `path` or beside it.
fn new_trace(path: &Path, folders: &RunFolders) -> io::Result<Output> {
    let output = Output::create(path, folders.run)?;
    let mut texts = Texts::default();
    let arguments: Vec<_> = std::env::args_os().collect();
    let exe = std::env::current_exe().unwrap_or_default();
    let run = folders.describe(crate::lifecycle::started(), &arguments, &exe, &mut texts);
    output.append_run(&[run.into()], &texts)?;
    Ok(output)
}
