//! What the library keeps for each of the program's threads.

use crate::calls::contexts::Changing;
use crate::handles::StreamKey;
use crate::options::options;
use crate::pinpoint::Marking;
use crate::session::Session;
use crate::shield::Uncancelled;
use crate::timer::{Sampler, Ticket};
use foldhash::HashMap;
use gputrace_trace::clock::QuickClock;
use gputrace_trace::ring::Recorder;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, Handle, StreamId, ThreadId};
use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

struct Local {
    inside: Cell<bool>,
    thread: Cell<*mut Thread>,
}

thread_local! {
    // It has no destructor: the program may call the GPU after those have run.
    static LOCAL: Local = const { Local { inside: Cell::new(false), thread: Cell::new(null_mut()) } };
}

/// Counts the times that kernel handles may have been given up for reuse.
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// Makes every thread look its kernels' names up again.
pub fn forget_kernel_names() {
    UNLOADS.fetch_add(1, Release);
}

/// Leaves behind the state that a forked child inherited. It points into the parent's ring.
pub fn forget() {
    LOCAL.with(|local| local.thread.set(null_mut()));
}

/// Proof that this thread is in the library. Calls made meanwhile, by us or by the vendor, pass
/// through unrecorded.
pub struct Inside(*const Local);

impl Inside {
    /// `None` if the thread is inside already.
    #[inline]
    pub fn enter() -> Option<Self> {
        LOCAL.with(|local| if local.inside.replace(true) { None } else { Some(Self(local)) })
    }

    #[inline]
    fn local(&self) -> &Local {
        // SAFETY: it points to this thread's `LOCAL`, and a raw pointer keeps `Inside` on its thread.
        unsafe { &*self.0 }
    }

    /// This thread's state, made on first use. `None` if the process cannot be recorded.
    #[inline(always)]
    pub fn thread(&mut self) -> Option<&mut Thread> {
        let thread = &self.local().thread;
        if thread.get().is_null() {
            thread.set(Thread::start()?);
        }
        // SAFETY: the box is freed only as the thread ends, and a thread has one `Inside` at a
        // time, which this borrows uniquely.
        unsafe { thread.get().as_mut() }
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        self.local().inside.set(false);
    }
}

/// A thread's way into the ring, and its caches that keep the launch path free of locks.
pub struct Thread {
    pub id: ThreadId,
    pub session: &'static Session,
    pub recorder: Recorder<'static>,
    pub clock: QuickClock,
    /// One bit for each low-numbered device that is known to be in the trace.
    pub known_devices: u64,
    /// The copy of the driver and the stream of its latest call, and that stream's device.
    pub last_stream: Option<((usize, StreamId), DeviceId)>,
    /// What the timer, the marks and a change of context carry from before a call to after it.
    pub ticket: Ticket,
    pub marking: Option<Marking>,
    pub changing: Option<Changing>,
    pub sampler: Option<Sampler>,
    last_api: (usize, TextId),
    apis: HashMap<usize, TextId>,
    kernels: HashMap<Handle, TextId>,
    unloads: u64,
    streams: HashMap<StreamKey, StreamId>,
}

impl Thread {
    #[cold]
    fn start() -> Option<*mut Self> {
        let _uncancelled = Uncancelled::new();
        let session = Session::get().filter(|_| !crate::shield::is_stopped())?;
        let thread = Box::into_raw(Box::new(Self {
            id: ThreadId(rustix::thread::gettid().as_raw_pid() as u32),
            session,
            recorder: session.recorder(),
            // Marks order the calls of different threads by their times, which takes the system's own clock.
            clock: QuickClock::new(session.has_counter && session.pinpoint.is_none()),
            known_devices: 0,
            last_stream: None,
            ticket: Ticket::default(),
            marking: None,
            changing: None,
            sampler: options().light.then(Sampler::new),
            last_api: (0, TextId::NONE),
            apis: HashMap::default(),
            kernels: HashMap::default(),
            unloads: 0,
            streams: HashMap::default(),
        }));
        if let Some(key) = session.thread_key {
            // SAFETY: the key is live. Any non-null value has its destructor run.
            unsafe { libc::pthread_setspecific(key, thread.cast()) };
        }
        Some(thread)
    }

    #[inline(always)]
    pub fn api(&mut self, name: &'static CStr) -> TextId {
        if self.last_api.0 != name.as_ptr().addr() {
            self.change_api(name);
        }
        self.last_api.1
    }

    #[inline(never)]
    fn change_api(&mut self, name: &'static CStr) {
        let address = name.as_ptr().addr();
        self.last_api =
            (address, *self.apis.entry(address).or_insert_with(|| self.session.text(name.to_bytes())));
    }

    /// The id of a stream whose driver has none for it.
    pub fn stream_id(&mut self, key: StreamKey) -> StreamId {
        *self.streams.entry(key).or_insert_with(|| self.session.handles.stream_id(key))
    }

    /// The name of `kernel`, for which `look_up` is asked only once.
    #[inline(always)]
    pub fn kernel_name(&mut self, kernel: Handle, look_up: impl FnOnce() -> Option<Vec<u8>>) -> TextId {
        match self.kernels.get(&kernel) {
            Some(&name) if self.unloads == UNLOADS.load(Acquire) => name,
            _ => self.learn_kernel_name(kernel, look_up),
        }
    }

    #[cold]
    fn learn_kernel_name(&mut self, kernel: Handle, look_up: impl FnOnce() -> Option<Vec<u8>>) -> TextId {
        let _uncancelled = Uncancelled::new();
        let unloads = UNLOADS.load(Acquire);
        if std::mem::replace(&mut self.unloads, unloads) != unloads {
            self.kernels.clear();
        }
        // A handle that has no name may be invalid now and valid later, so that is not kept.
        let Some(name) = look_up() else { return TextId::NONE };
        *self.kernels.entry(kernel).or_insert(self.session.text(&name))
    }
}

/// A key whose destructor gives a thread's chunk back. It runs after the destructors of C++
/// thread-locals, and not for the main thread at exit.
pub fn make_key() -> Option<libc::pthread_key_t> {
    extern "C" fn end(_: *mut c_void) {
        let thread = LOCAL.with(|local| local.thread.replace(null_mut()));
        if !thread.is_null() {
            // SAFETY: it came from `Box::into_raw`, and the one pointer to it has just been cleared.
            drop(unsafe { Box::from_raw(thread) });
        }
    }
    let mut key = 0;
    // SAFETY: the pointer is to a live key, and the library is never unloaded.
    (unsafe { libc::pthread_key_create(&mut key, Some(end)) } == 0).then_some(key)
}
