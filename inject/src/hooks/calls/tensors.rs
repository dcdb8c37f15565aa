//! Follows PyTorch's tensors, of which the driver sees only the blocks that they are cut from.
//!
//! The allocator's library is made to call us in place of the two functions that report to PyTorch's profiler.
//! It must get a block before it can have a tensor, so it is looked for at each allocation of the driver's.

use super::memory::record_free_memory;
use super::shutdown;
use super::thread::ThreadState;
use crate::context::has_tests;
use crate::hooks::resolve;
use crate::runtime::fast_path::Stamp;
use crate::runtime::{AtomicRef, PanicGuard, ReentrancyGuard, guarded, is_stopped, options};
use crate::session::Session;
use gputrace_collect::options::TensorDetail;
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::torch::allocator::{self, Device, ReportFailure, ReportUsage};
use gputrace_ffi::{loader, modules};
use gputrace_trace::clock;
use gputrace_trace::record::{Call, LARGE_TENSOR, Tensor, TensorAction, Topic};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{Bytes, DeviceId, Handle};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// What each report needs, in one cache line for the first GPU.
#[repr(C, align(64))]
struct State {
    real_report_usage: AtomicUsize,
    follows_all: AtomicBool,
    /// The allocator's lock for a device guards its entry.
    devices: [Recorded; 128],
    real_report_failure: AtomicUsize,
}

/// A device's totals as the trace has them.
struct Recorded {
    in_use: AtomicU64,
    held: AtomicU64,
    peak: AtomicU64,
}

static STATE: State = State {
    real_report_usage: AtomicUsize::new(0),
    follows_all: AtomicBool::new(false),
    devices: [const { Recorded { in_use: AtomicU64::new(0), held: AtomicU64::new(0), peak: AtomicU64::new(0) } };
        _],
    real_report_failure: AtomicUsize::new(0),
};

/// The vendor's library. It is set once the allocator has been found, whether or not it can be followed.
static DRIVER: AtomicRef<&'static (dyn Gpu + Sync)> = AtomicRef::none();
/// How many modules had been loaded at the last look.
static LOADS: AtomicU64 = AtomicU64::new(0);

/// Starts to follow the allocator, if it has been loaded. Tensors need stacks, by which its blocks are known.
pub fn look_for_allocator(driver: &'static (impl Gpu + Sync), thread: &ThreadState) {
    if DRIVER.get().is_some() || thread.sources.is_none() || options().tensors == TensorDetail::Off {
        return;
    }
    let [loads, _] = modules::changes();
    if LOADS.load(Acquire) == loads {
        return;
    }
    let is_allocator =
        |path: &&std::path::PathBuf| allocator::LIBRARIES.iter().any(|name| loader::is_named(path, name));
    if let Some(path) = loader::loaded_objects().iter().find(is_allocator) {
        STATE.follows_all.store(options().tensors == TensorDetail::All, Relaxed);
        match allocator::imports(path) {
            Ok(imports) => imports.iter().for_each(rebind),
            Err(version) => thread.session.writer.note(
                Topic::Info,
                &format!("PyTorch {version} is not known, so its tensors are not followed."),
            ),
        }
        DRIVER.get_or(|| driver);
    }
    // Only now, so that another thread does not make a tensor unseen meanwhile.
    LOADS.store(loads, Release);
}

fn rebind(import: &gputrace_ffi::imports::Import) {
    let (real, ours) = if *import.name == *allocator::REPORT_USAGE {
        (&STATE.real_report_usage, report_usage as ReportUsage as usize)
    } else {
        (&STATE.real_report_failure, report_failure as ReportFailure as usize)
    };
    if let Some(definition) = resolve::definition(&import.name) {
        real.store(definition.get(), Release);
        // SAFETY: ours has the signature that the name stands for, and calls the function that the loader would bind.
        unsafe { import.rebind(ours) };
    }
}

extern "C-unwind" fn report_usage(address: u64, size: i64, in_use: u64, held: u64, device: Device) {
    if let Some(gpu) = device.gpu()
        && !Stamp::now().is_bypassed()
    {
        let recorded = &STATE.devices[gpu as usize];
        let is_followed =
            size.unsigned_abs() >= LARGE_TENSOR.0 || STATE.follows_all.load(Relaxed) || has_tests();
        if is_followed || recorded.is_outdated(in_use, held) {
            let action = match (is_followed, size < 0) {
                (false, _) => TensorAction::Totals,
                (true, false) => TensorAction::Allocate,
                (true, true) => TensorAction::Free,
            };
            let (address, bytes) = if is_followed { (address, size.unsigned_abs()) } else { (0, 0) };
            record(tensor(action, gpu, Handle(address), [bytes, in_use, held]));
        }
    }
    // SAFETY: it was stored before the allocator could call us, and has this signature.
    let real = unsafe { std::mem::transmute::<usize, ReportUsage>(STATE.real_report_usage.load(Acquire)) };
    real(address, size, in_use, held, device);
}

extern "C-unwind" fn report_failure(size: i64, in_use: u64, held: u64, device: Device) {
    if let Some(gpu) = device.gpu() {
        record_failure(tensor(TensorAction::Fail, gpu, Handle(0), [size.unsigned_abs(), in_use, held]));
    }
    // SAFETY: as in `report_usage`.
    let real =
        unsafe { std::mem::transmute::<usize, ReportFailure>(STATE.real_report_failure.load(Acquire)) };
    real(size, in_use, held, device);
}

impl Recorded {
    /// Peaks are exact, and any other total is off by less than one large tensor.
    #[inline(always)]
    fn is_outdated(&self, in_use: u64, held: u64) -> bool {
        in_use > self.peak.load(Relaxed)
            || in_use.abs_diff(self.in_use.load(Relaxed)) >= LARGE_TENSOR.0
            || held != self.held.load(Relaxed)
    }
}

#[inline(always)]
fn tensor(action: TensorAction, gpu: u32, address: Handle, sizes: [u64; 3]) -> Tensor {
    let [bytes, in_use, held] = sizes.map(Bytes);
    Tensor { action, device: DeviceId(gpu), address, bytes, in_use, held, ..Tensor::default() }
}

/// A forked child may free tensors that it has inherited, which is no reason to start a recording.
#[inline(always)]
fn thread_state(inside: &mut ReentrancyGuard) -> Option<&mut ThreadState> {
    if inside.slot().get().is_null() {
        Session::running()?;
    }
    if is_stopped() { None } else { ThreadState::current(inside) }
}

#[inline(never)]
fn record(tensor: Tensor) {
    let Some(mut inside) = ReentrancyGuard::enter() else { return };
    PanicGuard::new().run(|| {
        // Ending a pause starts the timer, which is left to a call that holds no lock of PyTorch's.
        let thread = thread_state(&mut inside).filter(|thread| thread.session.window.was_open())?;
        push(thread, tensor);
        Some(())
    });
}

/// This is recorded in a pause too.
#[cold]
fn record_failure(tensor: Tensor) {
    let Some(mut inside) = ReentrancyGuard::enter() else { return };
    guarded(|| {
        let thread = thread_state(&mut inside)?;
        let call = Call { thread: thread.id, start: clock::now(), device: tensor.device, ..Call::default() };
        record_free_memory(*DRIVER.get()?, thread, call);
        push(thread, tensor);
        Some(())
    });
}

#[inline(always)]
fn push(thread: &mut ThreadState, mut tensor: Tensor) {
    tensor.thread = thread.id;
    tensor.time = clock::now();
    if matches!(tensor.action, TensorAction::Free | TensorAction::Totals) {
        shutdown::before_free(thread, tensor.time);
    } else if let Some(sources) = &mut thread.sources {
        tensor.stack = sources.of_tensor(&mut thread.recorder, (&raw const tensor).addr());
    }
    let recorded = &STATE.devices[tensor.device.0 as usize];
    recorded.in_use.store(tensor.in_use.0, Relaxed);
    recorded.held.store(tensor.held.0, Relaxed);
    recorded.peak.store(recorded.peak.load(Relaxed).max(tensor.in_use.0), Relaxed);
    thread.recorder.push(&tensor, Loss::Other);
}
