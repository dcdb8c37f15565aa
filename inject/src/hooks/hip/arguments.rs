//! Turns the arguments that only HIP has into requests.

use crate::hooks::calls::arguments::Out;
use crate::hooks::calls::copies::{Copies, End, volume};
use crate::hooks::calls::memory::{Size, array_bytes};
use crate::hooks::calls::{Kernel, Request};
use crate::hooks::table::{allocate, copy, launch};
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::hip::{ChannelFormat, Dim3, PitchedCopy, PitchedEnd, Runtime, SolidCopy};
use gputrace_ffi::types::{ArrayShape, Function, Stream};
use gputrace_trace::record::Space;
use std::cell::Cell;

/// A launch by the address of the kernel's host function.
pub fn stub(function: Function, grid: Dim3, block: Dim3, shared: u64, stream: Stream) -> Kernel {
    Kernel { function, is_stub: true, grid: grid.0, block: block.0, shared: shared as u32, stream }
}

/// A launch that counts work-items in all, and not blocks.
pub fn work_items(
    function: Function,
    items: [u32; 3],
    block: [u32; 3],
    shared: u64,
    stream: Stream,
) -> Kernel {
    let grid = [0, 1, 2].map(|axis| items[axis].div_ceil(block[axis].max(1)));
    launch(function, grid, block, shared as u32, stream)
}

thread_local! {
    /// What `hipConfigureCall` left for `hipLaunchByPtr`.
    static CONFIGURED: Cell<Option<(Dim3, Dim3, u64, Stream)>> = const { Cell::new(None) };
}

pub fn configure(grid: Dim3, block: Dim3, shared: u64, stream: Stream) -> Request<'static> {
    CONFIGURED.set(Some((grid, block, shared, stream)));
    Request::Other
}

pub fn configured(function: Function) -> Kernel {
    let (grid, block, shared, stream) =
        CONFIGURED.take().unwrap_or((Dim3([0; 3]), Dim3([0; 3]), 0, Stream::LEGACY));
    stub(function, grid, block, shared, stream)
}

pub fn pitched<Device>(
    hip: &Runtime,
    description: Option<&PitchedCopy<Device>>,
    stream: Option<Stream>,
) -> Request<'static> {
    let Some(description) = description else { return Request::Copy(Copies::Malformed, stream) };
    let array = |end: &PitchedEnd| Some(end.array).filter(|array| array.address() != 0);
    let end = |end: &PitchedEnd| array(end).map_or(End::Unified(end.pointer.address), |_| End::Array);
    let element = match array(&description.from).or(array(&description.to)) {
        Some(array) => hip.array_shape(array).and_then(|shape| shape.element.size()).unwrap_or(0),
        None => 1,
    };
    copy(
        end(&description.to),
        end(&description.from),
        volume(description.extent).saturating_mul(element),
        stream,
    )
}

/// The address of a `HIP_MEMCPY3D`, whose layout depends on the version. It can only arrive through an entry point.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Solid(*const ());

pub fn solid(hip: &Runtime, description: Solid, stream: Option<Stream>) -> Request<'static> {
    fn read<Size: Into<u64> + Copy>(hip: &Runtime, description: Solid) -> Copies {
        // SAFETY: it is null or the struct that the program is passing to this version of the runtime.
        let copy = unsafe { description.0.cast::<SolidCopy<Size>>().as_ref() };
        let Some(copy) = copy else { return Copies::Malformed };
        Copies::between(hip, &copy.from, &copy.to, volume(copy.extent.map(Into::into)))
    }
    Request::Copy(
        if hip.is_rocm_5() { read::<u32>(hip, description) } else { read::<u64>(hip, description) },
        stream,
    )
}

pub fn array(
    out: Out<u64>,
    format: Option<&ChannelFormat>,
    extent: [u64; 3],
    levels: u32,
    flags: u32,
) -> Request<'static> {
    let element = format.map_or(0, |format| format.0.iter().map(|&bits| u64::from(bits)).sum::<u64>() / 8);
    let shape = ArrayShape { extent, flags, ..ArrayShape::default() };
    allocate(Space::Array, out, Size::Bytes(array_bytes(&shape, element, levels)), None)
}
