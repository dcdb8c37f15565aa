//! The recording of one process, from its first GPU call to its end.

use crate::annotations::{gtest, journal, scopes};
use crate::handles::Handles;
use crate::latest::{Latest, leak};
use crate::options::Startup;
use crate::pinpoint::Pinpoint;
use crate::shield::Uncancelled;
use crate::timer::Timers;
use crate::window::Window;
use crate::{lifecycle, logger, other_tools, shield, thread};
use gputrace_collect::host::Host;
use gputrace_collect::process::Collector;
use gputrace_trace::columns::Row;
use gputrace_trace::record::{Note, Process, Topic};
use gputrace_trace::ring::{Loss, Mark, MarkWindow, Recorder, SharedRing, StringStore};
use gputrace_trace::text::TextId;
use gputrace_trace::units::DeviceId;
use parking_lot::Mutex;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

/// A forked child gets a fresh cell, whatever state the parent's was in.
static CURRENT: Latest<OnceLock<Option<Session>>> = Latest::none();

const HOST: Host = Host { print: logger::print, spawn: shield::spawn };

pub struct Session {
    pub timers: Timers,
    pub pinpoint: Option<Pinpoint>,
    pub window: Window,
    pub thread_key: Option<libc::pthread_key_t>,
    pub collector: Collector,
    pub handles: Handles,
    pub has_counter: bool,
    pid: u32,
    ring: &'static SharedRing,
    texts: Mutex<StringStore>,
    /// For records that belong to no call.
    shared: Mutex<Recorder<'static>>,
    devices: Mutex<Vec<DeviceId>>,
    notes: Mutex<Vec<String>>,
}

impl Session {
    /// The session, started now if need be. `None` if there is nowhere to record to.
    pub fn get() -> Option<&'static Self> {
        let mut fresh = false;
        let session = CURRENT.get_or(OnceLock::new).get_or_init(|| {
            fresh = true;
            Self::start()
        });
        // Starting a thread takes the loader's lock, which a thread waiting for the cell may hold.
        session.as_ref().inspect(|session| {
            if fresh {
                scopes::inherit();
                // A program that is idle would not notice a change.
                session.collector.spawn(session.window.control.as_ref(), || {
                    session.window.is_open(session);
                });
            }
        })
    }

    /// The session, if one has started.
    pub fn current() -> Option<&'static Self> {
        CURRENT.get()?.get()?.as_ref()
    }

    /// The same, but safe in the child of a `vfork` too.
    pub fn running() -> Option<&'static Self> {
        Self::current().filter(|session| session.pid == std::process::id())
    }

    /// False in a forked child, which has the parent's timer but not its ring.
    pub fn is_running(&self) -> bool {
        Self::running().is_some_and(|own| std::ptr::eq(own, self))
    }

    /// Drops the parent's session in a forked child. True if there was one.
    pub fn forget() -> bool {
        let inherited = CURRENT.get().is_some();
        CURRENT.set(None);
        inherited
    }

    fn start() -> Option<Self> {
        let startup = Startup::get();
        let options = &startup.config.options;
        shield::quieten_panics();
        logger::start(startup.log);
        for warning in &startup.warnings {
            HOST.warn(warning);
        }
        let (collector, ring, texts) = Collector::start(&startup.config, lifecycle::started(), HOST)?;
        let ring = leak(ring);
        let session = Self {
            timers: Timers::new(),
            pinpoint: options.marks_progress().then(Pinpoint::new),
            window: Window::new(collector.open_control()),
            thread_key: thread::make_key(),
            collector,
            handles: Handles::default(),
            has_counter: gputrace_trace::clock::has_counter(),
            pid: std::process::id(),
            ring,
            texts: Mutex::new(texts),
            shared: Mutex::new(Recorder::new(ring.ring())),
            devices: Mutex::default(),
            notes: Mutex::default(),
        };
        // It is read now, as a program may set it for itself.
        let rank = gputrace_collect::rank::current();
        session.push(&Process {
            pid: session.pid,
            parent: std::os::unix::process::parent_id(),
            rank_plus_one: rank.map_or(0, |rank| rank.number.wrapping_add(1)),
            ranks: rank.and_then(|rank| rank.of).unwrap_or(0),
            exe: session.text(std::env::current_exe().unwrap_or_default().as_os_str().as_bytes()),
            started: lifecycle::started(),
        });
        let capacity = ring.geometry().capacity().0;
        if capacity <= options.ring_size.0.0 / 2 {
            let text = format!("Space was short, so a ring of {} KiB was used.", capacity >> 10);
            session.note(Topic::Info, &text);
        }
        if let Some(tool) = startup.other_tool.or_else(other_tools::attached) {
            shield::step_back();
            session.note(Topic::WhyEmpty, &format!("gputrace stepped back, so as not to disturb {tool}."));
            session.note(Topic::Gap, &format!("What runs under {tool} is not recorded."));
        }
        Some(session)
    }

    pub fn marks(&self) -> &'static [Mark] {
        self.ring.marks()
    }

    pub fn map_marks(&self) -> std::io::Result<MarkWindow> {
        MarkWindow::open(self.texts.lock().path())
    }

    /// A recorder for one thread's own use.
    pub fn recorder(&self) -> Recorder<'static> {
        Recorder::new(self.ring.ring())
    }

    /// Stores a text. It takes a lock and may write to a file, so the launch path caches the id.
    pub fn text(&self, text: &[u8]) -> TextId {
        let _uncancelled = Uncancelled::new();
        let stored = self.texts.lock().intern(text);
        stored.inspect_err(|error| log::warn!("cannot store a name: {error}")).unwrap_or_default()
    }

    pub fn push_or_lose<R: Row>(&self, row: &R, loss: Loss) {
        self.shared.lock().push(row, loss);
    }

    pub fn push<R: Row>(&self, row: &R) {
        self.push_or_lose(row, Loss::Other);
    }

    pub fn lose(&self, loss: Loss) {
        self.shared.lock().lose(loss);
    }

    /// Puts a sentence into the report, once.
    pub fn note(&self, topic: Topic, text: &str) {
        let _uncancelled = Uncancelled::new();
        let mut notes = self.notes.lock();
        if !notes.iter().any(|note| note == text) {
            notes.push(text.into());
            log::info!("{text}");
            self.push(&Note { topic, text: self.text(text.as_bytes()) });
        }
    }

    /// True only the first time that it is asked about `device`.
    pub fn is_new_device(&self, device: DeviceId) -> bool {
        let mut devices = self.devices.lock();
        let new = !devices.contains(&device);
        if new {
            devices.push(device);
        }
        new
    }

    /// The last step of an orderly exit.
    pub fn close(&self, code: u8) {
        crate::interpose::report_untraced(self);
        gtest::report_silence(self);
        journal::backlog().flush(self, false);
        self.ring.ring().header.orderly.store(1, Relaxed);
        self.collector.finish(code, self.window.control.as_ref());
    }
}
