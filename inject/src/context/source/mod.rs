//! Which code made a call.
//!
//! A thread remembers each call site that it has seen. To know one again, it hashes its Python frames, and
//! checks that the return addresses of the native stack are where they were. Only a new site is unwound
//! and described, and its frames go into the trace once.

mod autograd;
mod host_sampler;
mod learn;
mod native;
mod runtimes;
mod shapes;
mod sites;
mod tables;
mod whereabouts;
pub mod xla;

pub use host_sampler::HostSampler;

use crate::runtime::Writer;
use crate::runtime::lock::Lock;
use autograd::{Autograd, Role, ThreadAutograd};
use foldhash::HashMap;
use gputrace_ffi::cpython::{Python, RawFrame};
use gputrace_ffi::memory::CheckedMemory;
use gputrace_ffi::torch::Torch;
use gputrace_trace::record::Stack;
use gputrace_trace::ring::Recorder;
use gputrace_trace::units::{StackId, ThreadId};
use native::Unwinder;
use sites::{Site, Sites};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use tables::Tables;
use whereabouts::Whereabouts;

/// A thread's caches are emptied when one has this many entries.
const MAX_CACHED: usize = 1 << 15;

/// It rises with whatever threads have to take note of: see [`ThreadSources::catch_up`].
static EPOCH: AtomicU64 = AtomicU64::new(1);
/// How many modules had been unloaded when that was last looked at.
static UNLOADS: AtomicU64 = AtomicU64::new(0);

fn begin_epoch() {
    EPOCH.fetch_add(1, Release);
}

/// Runs after `dlclose`. Other code may take the addresses of a module that is gone.
pub fn note_unloads() {
    let [_, unloads] = gputrace_ffi::modules::changes();
    if UNLOADS.fetch_max(unloads, Relaxed) < unloads {
        begin_epoch();
    }
}

#[inline(always)]
fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash ^ value) * 0x9e37_79b9_7f4a_7c15;
    (product as u64 ^ (product >> 64) as u64).wrapping_add(0x2545_f491_4f6c_dd1d)
}

/// Python stacks are hashed from the innermost frame on.
#[inline(always)]
fn mix_frame(hash: u64, frame: RawFrame) -> u64 {
    mix(mix(hash, frame.code as u64 ^ u64::from(frame.version) << 40), frame.instruction as u64)
}

/// What the threads of a process share.
pub struct Sources {
    writer: &'static Writer,
    is_full: bool,
    tables: Lock<Tables>,
    unwinder: Lock<Unwinder>,
    autograd: Autograd,
    /// `None` if the host is not sampled.
    threads: Option<Lock<Vec<Arc<Whereabouts>>>>,
}

impl Sources {
    pub fn new(writer: &'static Writer, is_full: bool, is_sampled: bool) -> Self {
        Self {
            writer,
            is_full,
            tables: Lock::default(),
            unwinder: Lock::default(),
            autograd: Autograd::default(),
            threads: if is_sampled { Some(Lock::default()) } else { None },
        }
    }
}

/// What one thread keeps. It has its own copies of what every call needs, so that those lie together.
pub struct ThreadSources {
    shared: &'static Sources,
    pub whereabouts: Arc<Whereabouts>,
    epoch: u64,
    is_full: bool,
    is_main: bool,
    has_xla: bool,
    python: Option<Python>,
    torch: Option<Torch>,
    sites: Sites,
    autograd: ThreadAutograd,
    memory: CheckedMemory,
    /// The innermost frames of Python stacks, by their hashes.
    python_stacks: HashMap<u64, learn::PythonStack>,
    /// The stacks that a site alone does not fix.
    variants: HashMap<u64, StackId>,
    extent: Option<Range<usize>>,
}

impl ThreadSources {
    pub fn new(shared: &'static Sources, thread: ThreadId) -> Self {
        let whereabouts = Arc::new(Whereabouts::new(thread));
        if let Some(mut threads) = shared.threads.as_ref().and_then(Lock::lock) {
            // The sampler does this too, but not in a pause.
            if threads.len() == threads.capacity() {
                threads.retain(|thread| Arc::strong_count(thread) > 1);
            }
            threads.push(whereabouts.clone());
        }
        Self {
            shared,
            whereabouts,
            epoch: 0,
            is_full: shared.is_full,
            is_main: thread.0 == std::process::id(),
            has_xla: false,
            python: None,
            torch: None,
            sites: Sites::default(),
            autograd: ThreadAutograd::default(),
            memory: CheckedMemory::default(),
            python_stacks: HashMap::default(),
            variants: HashMap::default(),
            extent: None,
        }
    }

    /// Runs as early in a call as it can.
    #[inline(always)]
    pub fn prefetch(&self) {
        self.sites.prefetch();
    }

    /// The stack of the call under way. `anchor` is an address in the hook's frame, and `call` is whatever
    /// tells its kind from others. Autograd nodes can be followed only while the stacks are dense: each call gets one.
    #[inline(always)]
    pub fn current(
        &mut self,
        recorder: &mut Recorder<'_>,
        anchor: usize,
        call: u64,
        is_dense: bool,
    ) -> StackId {
        let Some(site) = self.site(recorder, anchor, call) else { return StackId(0) };
        let stack = self.stack_at(recorder, site);
        // A checkpoint makes nodes during the backward pass, from Python.
        if let Some(torch) = &self.torch
            && (site.role != Role::Backward || site.outer.0 != 0)
        {
            if is_dense {
                self.autograd.follow(&self.shared.autograd, torch, site.role, stack);
            } else {
                self.autograd.lose_track();
            }
        }
        stack
    }

    /// The same for the allocation of a tensor, which is not taken for the work of an autograd node.
    pub fn of_tensor(&mut self, recorder: &mut Recorder<'_>, anchor: usize) -> StackId {
        self.site(recorder, anchor, 0).map_or(StackId(0), |site| self.stack_at(recorder, site))
    }

    #[inline(always)]
    fn stack_at(&mut self, recorder: &mut Recorder<'_>, site: Site) -> StackId {
        match self.torch {
            Some(torch) if site.role == Role::Backward || self.is_full => self.variant(recorder, torch, site),
            _ => site.stack,
        }
    }

    /// `None` if it is new, and cannot be recorded now.
    #[inline(always)]
    fn site(&mut self, recorder: &mut Recorder<'_>, anchor: usize, call: u64) -> Option<Site> {
        loop {
            if self.epoch != EPOCH.load(Acquire) {
                self.catch_up();
            }
            let python = self.hash_python();
            let operation = if self.has_xla { xla::current().key() } else { 0 };
            let key = mix(mix(python, anchor as u64), call ^ operation);
            // SAFETY: the anchor is part of the key.
            match unsafe { self.sites.find(key, anchor) } {
                Ok(site) => return Some(site),
                Err(_) if runtimes::look_for_new(self.shared.writer, self.is_full) != self.epoch => {}
                Err(vacancy) => return self.learn(recorder, vacancy?, anchor, python),
            }
        }
    }

    /// Takes note of runtimes that have been found, and forgets addresses that may now be other code's.
    #[cold]
    fn catch_up(&mut self) {
        self.epoch = EPOCH.load(Acquire);
        self.python = runtimes::python().copied();
        self.torch = runtimes::torch().copied();
        self.has_xla = xla::is_present();
        self.sites = Sites::default();
        self.variants.clear();
    }

    /// It is 0 if the thread has no Python frames.
    #[inline(always)]
    fn hash_python(&mut self) -> u64 {
        let Some(python) = &self.python else { return 0 };
        let mut hash = 0;
        let walk = python.walk(self.is_main, &mut self.memory, |frame| hash = mix_frame(hash, frame));
        hash.wrapping_add(walk as u64)
    }

    /// Adds what differs between the calls of one site: the autograd node, and the shapes.
    #[inline(never)]
    fn variant(&mut self, recorder: &mut Recorder<'_>, torch: Torch, site: Site) -> StackId {
        let Site { outer, inner, role, .. } = site;
        let mut stack = Stack { outer, inner, is_full: self.is_full, ..Stack::default() };
        let node = if role == Role::Backward { torch.current_node() } else { None };
        if let Some(node) = node {
            self.autograd.describe_backward(&self.shared.autograd, node, &mut stack);
        }
        let shapes = if self.is_full { shapes::current() } else { Vec::new() };
        let mut key = mix(tables::hash_stack(&stack), node.map_or(0, |node| node.vtable as u64));
        if !shapes.is_empty() {
            key = mix(key, tables::hash_text(&shapes));
        }
        match self.variants.get(&key) {
            Some(&id) => id,
            None => self.learn_variant(recorder, key, stack, node, &shapes),
        }
    }
}
