//! What the library keeps for each of the program's threads.

use super::contexts::PendingChange;
use super::repeat::Precedents;
use crate::context::source::ThreadSources;
use crate::runtime::{CancelGuard, ReentrancyGuard, is_stopped, name_epoch, options, reentrancy};
use crate::session::Session;
use crate::session::handles::StreamKey;
use crate::timers::{PendingMark, Sampler, TimerState};
use foldhash::fast::{FixedState, RandomState};
use gputrace_trace::ring::Recorder;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, Handle, Key, StreamId, ThreadId, Time};
use std::ffi::{CStr, c_void};

type HashMap<K, V, S = RandomState> = std::collections::HashMap<K, V, S>;

/// A thread's cache of kernels or of streams is emptied when it has this many.
const MAX_CACHED: usize = 100_000;

/// Leaves behind the state that a forked child inherited. It points into the parent's ring.
pub fn forget() {
    reentrancy::take_slot();
}

/// A kernel that the thread has launched.
pub struct KnownKernel {
    pub name: TextId,
    /// Only `--light` counts them all.
    pub runs: u64,
}

/// A thread's way into the ring, and its caches that keep the launch path free of locks.
///
/// All that a repeated launch needs comes first, in five cache lines.
#[repr(C, align(512))]
pub struct ThreadState {
    pub precedents: Precedents,
    pub recorder: Recorder<'static>,
    pub kernels: HashMap<Handle, KnownKernel, FixedState>,
    pub id: ThreadId,
    pub sampler: Option<Sampler>,
    pub session: &'static Session,
    /// One bit for each low-numbered device that is known to be in the trace.
    pub known_devices: u64,
    /// The copy of the driver and the stream of its latest call, and that stream's device.
    pub last_stream: Option<((usize, StreamId), DeviceId)>,
    /// What the timer, the marks and a change of context carry from before a call to after it.
    pub timer_state: TimerState,
    pub pending_mark: Option<PendingMark>,
    pub pending_change: Option<PendingChange>,
    /// `None` with `--stacks off`.
    pub sources: Option<ThreadSources>,
    /// The ids of names hold while this is the [`name_epoch`].
    epoch: u64,
    last_api: (usize, TextId),
    apis: HashMap<usize, TextId>,
    /// The runs of each graph and copy function.
    other_runs: HashMap<u64, u64>,
    streams: HashMap<StreamKey, StreamId>,
}

impl ThreadState {
    /// This thread's, made on first use. `None` if the process cannot be recorded.
    #[inline(always)]
    pub fn current(inside: &mut ReentrancyGuard) -> Option<&mut Self> {
        if inside.slot().get().is_null() {
            inside.slot().set(Self::start()?.cast());
        }
        Self::existing(inside)
    }

    #[inline(always)]
    pub fn existing(inside: &mut ReentrancyGuard) -> Option<&mut Self> {
        let slot = inside.slot();
        // SAFETY: only `current` fills the slot, with a box that is freed only as the thread
        // ends. A thread has one guard at a time, which this borrows uniquely.
        unsafe { slot.get().cast::<Self>().as_mut() }
    }

    #[cold]
    fn start() -> Option<*mut Self> {
        let _no_cancel = CancelGuard::new();
        let session = Session::get_or_start(on_thread_exit)?;
        if is_stopped() {
            return None;
        }
        let id = ThreadId(rustix::thread::gettid().as_raw_pid() as u32);
        let thread = Box::into_raw(Box::new(Self {
            precedents: Precedents::default(),
            id,
            session,
            recorder: session.writer.recorder(),
            known_devices: 0,
            last_stream: None,
            timer_state: TimerState::default(),
            pending_mark: None,
            pending_change: None,
            sampler: if options().is_sampled() {
                Some(Sampler::new(Time::now(), Key::random().0))
            } else {
                None
            },
            sources: session.sources.as_ref().map(|sources| ThreadSources::new(sources, id)),
            epoch: 0,
            last_api: (0, TextId::NONE),
            apis: HashMap::default(),
            kernels: HashMap::default(),
            other_runs: HashMap::default(),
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
        if self.last_api.0 != name.as_ptr().addr() || self.epoch != name_epoch() {
            self.change_api(name);
        }
        self.last_api.1
    }

    #[inline(never)]
    fn change_api(&mut self, name: &'static CStr) {
        self.drop_expired_names();
        let address = name.as_ptr().addr();
        self.last_api = (
            address,
            *self.apis.entry(address).or_insert_with(|| self.session.writer.intern(name.to_bytes())),
        );
    }

    fn drop_expired_names(&mut self) {
        let epoch = name_epoch();
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.last_api = (0, TextId::NONE);
            self.apis.clear();
            self.kernels.clear();
            self.other_runs.clear();
        }
    }

    /// Which run of `kernel` this is, for the sampler. Its name has been looked up.
    #[inline(always)]
    pub fn count_run(&mut self, kernel: Handle) -> u64 {
        let Some(known) = self.sampler.as_ref().and_then(|_| self.kernels.get_mut(&kernel)) else { return 0 };
        known.runs += 1;
        known.runs
    }

    /// The same for a graph or a copy function.
    pub fn count_other_run(&mut self, key: u64) -> u64 {
        if self.sampler.is_none() {
            return 0;
        }
        self.drop_expired_names();
        if self.other_runs.len() >= MAX_CACHED {
            self.other_runs.clear();
        }
        let runs = self.other_runs.entry(key).or_default();
        *runs += 1;
        *runs
    }

    /// The id of a stream whose driver has none for it.
    pub fn stream_id(&mut self, key: StreamKey) -> StreamId {
        if self.streams.len() >= MAX_CACHED {
            self.streams.clear();
        }
        *self.streams.entry(key).or_insert_with(|| self.session.handles.stream_id(key))
    }

    /// The name of `kernel`, for which `look_up` is asked only once.
    #[inline(always)]
    pub fn kernel_name(&mut self, kernel: Handle, look_up: impl FnOnce() -> Option<Vec<u8>>) -> TextId {
        match self.kernels.get(&kernel) {
            Some(known) if self.epoch == name_epoch() => known.name,
            _ => self.learn_kernel_name(kernel, look_up),
        }
    }

    #[cold]
    fn learn_kernel_name(&mut self, kernel: Handle, look_up: impl FnOnce() -> Option<Vec<u8>>) -> TextId {
        let _no_cancel = CancelGuard::new();
        self.drop_expired_names();
        if self.kernels.len() >= MAX_CACHED {
            self.kernels.clear();
        }
        // A handle that has no name may be invalid now and valid later, so that is not kept.
        let Some(name) = look_up() else { return TextId::NONE };
        let name = self.session.writer.intern(&name);
        self.kernels.entry(kernel).or_insert(KnownKernel { name, runs: 0 }).name
    }
}

/// Frees the state of a thread that ends, which gives its chunk of the ring back.
extern "C" fn on_thread_exit(_: *mut c_void) {
    let thread = reentrancy::take_slot().cast::<ThreadState>();
    if !thread.is_null() {
        // SAFETY: it came from `Box::into_raw`, and the one pointer to it has just been cleared.
        drop(unsafe { Box::from_raw(thread) });
    }
}
