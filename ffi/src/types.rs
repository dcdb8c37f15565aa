//! CUDA's handles and argument structs, nearly all of which HIP shares. The tests check their layouts.

macro_rules! handles {
    ($($name:ident),*) => {$(
        /// A handle that came from the driver or from the program's call.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(crate) usize);

        impl $name {
            pub fn address(self) -> u64 {
                self.0 as u64
            }
        }
    )*};
}

handles!(Array, Context, Function, Graph, GraphExec, GreenContext, Pool, Stream);

impl Stream {
    pub const LEGACY: Self = Self(1);
    pub const PER_THREAD: Self = Self(2);

    /// Names the default stream that a null handle means in the function it was passed to.
    pub fn explicit(self, per_thread: bool) -> Self {
        match (self.0, per_thread) {
            (0, false) => Self::LEGACY,
            (0, true) => Self::PER_THREAD,
            _ => self,
        }
    }
}

/// `CUmemorytype`
pub mod memory_type {
    pub const HOST: u32 = 1;
    pub const DEVICE: u32 = 2;
    pub const ARRAY: u32 = 3;
}

/// `CUlaunchConfig`
#[repr(C)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: Stream,
    _attributes: [usize; 2],
}

/// `CUDA_LAUNCH_PARAMS`
#[repr(C)]
pub struct LaunchParams {
    pub function: Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: Stream,
    _arguments: usize,
}

/// One end of a 2D or 3D copy. `kind`, a [`memory_type`], says which other field counts.
#[repr(C)]
pub struct CopyEnd {
    pub kind: u32,
    pub host: u64,
    pub device: u64,
    pub array: Array,
}

/// `CUDA_MEMCPY2D`
#[repr(C)]
pub struct Copy2D {
    _from_offset: [usize; 2],
    pub from: CopyEnd,
    _from_pitch: usize,
    _to_offset: [usize; 2],
    pub to: CopyEnd,
    _to_pitch: usize,
    /// Bytes and rows.
    pub extent: [u64; 2],
}

/// `CUDA_MEMCPY3D` and `CUDA_MEMCPY3D_PEER`
#[repr(C)]
pub struct Copy3D {
    _from_offset: [usize; 4],
    pub from: CopyEnd,
    _from_layout: [usize; 3],
    _to_offset: [usize; 4],
    pub to: CopyEnd,
    _to_layout: [usize; 3],
    /// Bytes, rows and layers.
    pub extent: [u64; 3],
}

/// `CUmemcpy3DOperand`
#[repr(C)]
pub struct BatchOperand {
    kind: u32,
    pub address: u64,
    _layout: [usize; 3],
}

impl BatchOperand {
    pub fn array(&self) -> Option<Array> {
        if self.kind == 2 { Some(Array(self.address as usize)) } else { None }
    }
}

/// `CUDA_MEMCPY3D_BATCH_OP`
#[repr(C)]
pub struct BatchCopy3D {
    pub from: BatchOperand,
    pub to: BatchOperand,
    /// In the elements of an array, or in bytes between two pointers.
    pub extent: [u64; 3],
    _flags: [u32; 2],
}

/// `CUfabricCpyOperand`
#[repr(C)]
pub struct FabricOperand {
    kind: u32,
    pub place: [u64; 2],
}

impl FabricOperand {
    /// `None` for a logical endpoint, which is memory of other GPUs.
    pub fn address(&self) -> Option<u64> {
        (self.kind == 1).then_some(self.place[0])
    }
}

/// `CUDA_FABRIC_COPY_BATCH_OP`
#[repr(C)]
pub struct FabricCopy {
    pub from: FabricOperand,
    pub to: FabricOperand,
    pub bytes: u64,
    _flags: u32,
}

/// `CUmemDecompressParams`
#[repr(C)]
pub struct Decompression {
    pub compressed_bytes: u64,
    _results: [u64; 2],
    pub from: u64,
    pub to: u64,
    _algorithm: [u32; 6],
}

/// `CUmemAllocationProp`
#[repr(C)]
pub struct AllocationProperties {
    _kinds: [u32; 2],
    location: u32,
    pub device: u32,
    _flags: [usize; 2],
}

impl AllocationProperties {
    pub fn is_on_device(&self) -> bool {
        self.location == 1
    }
}

/// `CUDA_ARRAY_DESCRIPTOR`
#[repr(C)]
pub struct ArrayShape2D {
    pub extent: [u64; 2],
    pub element: Element,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[derive(Default)]
#[repr(C)]
pub struct ArrayShape {
    /// An unused dimension is 0.
    pub extent: [u64; 3],
    pub element: Element,
    pub flags: u32,
}

impl ArrayShape {
    /// Whether the depth counts layers or cube faces, which mipmaps do not halve.
    pub fn is_layered(&self) -> bool {
        self.flags & (0x01 | 0x04) != 0
    }

    /// Whether the array is sparse or mapped later, and so takes no memory of its own.
    pub fn is_unbacked(&self) -> bool {
        self.flags & (0x40 | 0x80) != 0
    }
}

/// The format and channel count of an array.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Element {
    format: u32,
    channels: u32,
}

impl Element {
    /// Its size in bytes. Compressed and planar formats have none.
    pub fn size(self) -> Option<u64> {
        let channel = match self.format {
            0x01 | 0x08 | 0xc0..=0xc2 | 0xc6..=0xc8 => 1,
            0x02 | 0x09 | 0x10 | 0xc3..=0xc5 | 0xc9..=0xcb => 2,
            0x03 | 0x0a | 0x20 => 4,
            _ => return None,
        };
        Some(channel * u64::from(self.channels))
    }
}
