//! The argument structs that HIP does not share with CUDA. tests/e2e/headers checks them.

use crate::types::{Array, CopyEnd, Function, Stream};

/// `dim3`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dim3(pub [u32; 3]);

/// `hipExtent`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extent(pub [u64; 3]);

/// `hipPitchedPtr`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pitched {
    pub address: u64,
    _layout: [usize; 3],
}

/// `hipLaunchConfig_t`
#[repr(C)]
pub struct StubLaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u64,
    pub stream: Stream,
}

/// `hipLaunchParams`
#[repr(C)]
pub struct StubLaunchParams {
    pub function: Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    _arguments: usize,
    pub shared: u64,
    pub stream: Stream,
}

/// `hipKernelNodeParams`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelNode {
    _block: [u64; 3],
    /// A `hipFunction_t`, or the address of a host function.
    pub function: Function,
    _launch: [u64; 4],
}

/// One end of a `hipMemcpy3DParms`: the array, unless that is null.
#[repr(C)]
pub struct PitchedEnd {
    pub array: Array,
    _position: [usize; 3],
    pub pointer: Pitched,
}

/// `hipMemcpy3DParms`, or with a device after each end `hipMemcpy3DPeerParms`.
#[repr(C)]
pub struct PitchedCopy<Device> {
    pub from: PitchedEnd,
    _from_device: Device,
    pub to: PitchedEnd,
    _to_device: Device,
    /// In the elements of an array, or in bytes between two pointers.
    pub extent: [u64; 3],
}

/// `HIP_MEMCPY3D`. Its sizes are `u32` in ROCm 5, and `u64` later.
#[repr(C)]
pub struct SolidCopy<Size> {
    _from_offset: [Size; 4],
    pub from: CopyEnd,
    _from_layout: [Size; 2],
    _to_offset: [Size; 4],
    pub to: CopyEnd,
    _to_layout: [Size; 2],
    pub extent: [Size; 3],
}

/// `hipChannelFormatDesc`: the bits of each channel.
#[repr(C)]
pub struct ChannelFormat(pub [u32; 4]);

/// `hipPointerAttribute_t`
#[derive(Default)]
#[repr(C)]
pub struct PointerAttributes {
    pub kind: u32,
    pub device: u32,
    _addresses: [usize; 2],
    pub managed: u32,
    _flags: u32,
}

/// The size of `hipDeviceProp_t`, and where it has `gcnArchName`: before ROCm 6, and from then on.
pub const OLD_PROPERTIES: (usize, usize) = (792, 396);
pub const PROPERTIES: (usize, usize) = (1472, 1160);
