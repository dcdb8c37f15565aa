//! Works out what an allocation, a free or a mapping did.

use super::arguments::{Accepted, Length, List, Out};
use super::copies::volume;
use super::thread::ThreadState;
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::types::{AllocationProperties, ArrayShape, ArrayShape2D, memory_type};
use gputrace_trace::record::{Call, Memory, MemoryAction, Space};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{Bytes, Correlation, DeviceId, Handle};

pub enum Size<'a> {
    Bytes(u64),
    /// The pitch that the driver chose, and the number of rows.
    Rows(Out<u64>, u64),
    Flat(Option<&'a ArrayShape2D>),
    /// An array with this many mipmap levels.
    Levels(Option<&'a ArrayShape>, u32),
}

pub struct Allocation<'a> {
    pub space: Space,
    pub address: Out<u64>,
    pub size: Size<'a>,
}

/// What one call asks to do with memory.
pub enum Change<'a> {
    Allocate(Allocation<'a>),
    Free(Space, u64),
    /// Physical memory of this size.
    Create(Out<u64>, u64, Option<&'a AllocationProperties>),
    Retain(Out<u64>),
    Map {
        address: u64,
        bytes: u64,
        handle: u64,
    },
    Unmap {
        address: u64,
        bytes: u64,
    },
}

/// The sizes of the ranges that one call asks to prefetch.
pub enum Prefetch {
    One(u64),
    Batch(List<u64>, Length),
}

impl Prefetch {
    pub fn bytes(&self, accepted: Option<Accepted>) -> Bytes {
        Bytes(match (self, accepted) {
            (Self::One(bytes), _) => *bytes,
            (Self::Batch(sizes, count), Some(accepted)) => {
                sizes.read(accepted, *count).iter().copied().fold(0, u64::saturating_add)
            }
            (Self::Batch(..), None) => 0,
        })
    }
}

/// The size of an array with this many mipmap levels, whose elements take `element` bytes.
pub fn array_bytes(shape: &ArrayShape, element: u64, levels: u32) -> u64 {
    let [width, height, depth] = shape.extent;
    let level = |level: u32| {
        let depth = if shape.is_layered() { depth } else { depth >> level };
        volume([width >> level, height >> level, depth].map(|length| length.max(1))).saturating_mul(element)
    };
    (0..levels.clamp(1, 32)).map(level).fold(0, u64::saturating_add)
}

/// Records how much the device of `call` has free, before the record of an allocation that found no room.
#[cold]
pub fn record_free_memory(driver: &dyn Gpu, thread: &mut ThreadState, call: Call) {
    // The first question is one that no version of either vendor minds after a failure.
    if let Some(free) = driver.free_memory()
        && driver.current_device() == Some(call.device.0)
    {
        let call = Call { result: 0, captured: false, continued: true, correlation: Correlation(0), ..call };
        let action = MemoryAction::Available;
        thread.recorder.push(
            &Memory { call, action, bytes: Bytes(free), paused: true, ..Memory::default() },
            Loss::Other,
        );
    }
}

impl Size<'_> {
    fn bytes(&self, accepted: Option<Accepted>) -> Option<u64> {
        match *self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Rows(pitch, rows) => Some(volume([pitch.read(accepted?)?, rows])),
            Self::Flat(shape) => {
                let shape = shape?;
                Some(volume([shape.extent[0], shape.extent[1].max(1), shape.element.size()?]))
            }
            Self::Levels(shape, levels) => {
                let shape = shape.filter(|shape| !shape.is_unbacked())?;
                Some(array_bytes(shape, shape.element.size()?, levels))
            }
        }
    }
}

impl Change<'_> {
    pub fn describe(&self, driver: &impl Gpu, mut call: Call) -> Memory {
        let accepted = Accepted::check(call.result);
        let result = |out: Out<u64>| accepted.and_then(|accepted| out.read(accepted)).unwrap_or(0);
        let (action, space, address, bytes, owner) = match *self {
            Self::Allocate(Allocation { mut space, address, ref size }) => {
                let address = result(address);
                let mut context = 0;
                if space != Space::Pool {
                    if accepted.is_some() {
                        context = driver.current_context().map_or(0, |context| context.address());
                    }
                } else if call.ran()
                    && let Some(info) = driver.pointer_info(address)
                {
                    // A pool outlives contexts, and may be on the host or on another device than the stream's.
                    match info.kind {
                        memory_type::HOST => space = Space::Pinned,
                        memory_type::DEVICE => call.device = DeviceId(info.device),
                        _ => {}
                    }
                }
                (MemoryAction::Allocate, space, address, size.bytes(accepted).unwrap_or(0), context)
            }
            Self::Create(handle, bytes, properties) => {
                // Physical memory on the host belongs to no device.
                call.device = match properties {
                    Some(properties) if properties.is_on_device() => DeviceId(properties.device),
                    _ => DeviceId::UNKNOWN,
                };
                (MemoryAction::Allocate, Space::Physical, result(handle), bytes, 0)
            }
            Self::Free(space, address) => (MemoryAction::Free, space, address, 0, 0),
            Self::Retain(handle) => (MemoryAction::Retain, Space::Physical, result(handle), 0, 0),
            Self::Map { address, bytes, handle } => {
                (MemoryAction::Map, Space::Physical, address, bytes, handle)
            }
            Self::Unmap { address, bytes } => (MemoryAction::Unmap, Space::Physical, address, bytes, 0),
        };
        Memory {
            call,
            action,
            space,
            address: Handle(address),
            bytes: Bytes(bytes),
            owner: Handle(owner),
            ..Memory::default()
        }
    }
}
