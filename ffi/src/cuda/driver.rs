//! Questions to the driver.
//!
//! These methods are safe because a handle cannot be made up: it is one that the program is
//! passing to the driver itself, in the call being traced.

use super::events::EventFunctions;
use super::{Array, ArrayShape, Context, Function, GreenContext, Stream};
use crate::loader::Library;
use crate::{c_bytes, fetch, functions};
use std::ffi::{c_char, c_void};

functions!(Functions {
    fn cuDriverGetVersion(version: *mut u32);
    fn cuDeviceGetName(name: *mut u8, length: i32, device: u32);
    fn cuDeviceGetUuid(uuid: *mut [u8; 16], device: u32);
    fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: u32);
    fn cuDeviceGetAttribute(value: *mut u32, attribute: u32, device: u32);
    fn cuDeviceTotalMem_v2(bytes: *mut u64, device: u32);
    fn cuDevicePrimaryCtxGetState(device: u32, flags: *mut u32, active: *mut u32);
    fn cuDevicePrimaryCtxRetain(context: *mut Context, device: u32);
    fn cuDevicePrimaryCtxRelease_v2(device: u32);
    fn cuCtxGetCurrent(context: *mut Context);
    fn cuCtxFromGreenCtx(context: *mut Context, green: GreenContext);
    fn cuCtxGetDevice(device: *mut u32);
    fn cuStreamIsCapturing(stream: Stream, status: *mut u32);
    fn cuStreamGetId(stream: Stream, id: *mut u64);
    fn cuStreamGetDevice(stream: Stream, device: *mut u32);
    fn cuKernelGetName(name: *mut *const c_char, kernel: Function);
    fn cuFuncGetName(name: *mut *const c_char, function: Function);
    fn cuPointerGetAttributes(count: u32, attributes: *const u32, values: *const *mut c_void, pointer: u64);
    fn cuArray3DGetDescriptor_v2(shape: *mut ArrayShape, array: Array);
});

/// One loaded copy of the driver.
pub struct Driver {
    queries: Functions,
    pub events: EventFunctions,
}

/// What the driver says of a device. A part that it does not give is empty or 0.
pub struct DeviceInfo {
    pub name: Vec<u8>,
    pub arch: String,
    pub uuid: String,
    pub memory: u64,
}

/// What the driver knows of an address.
pub struct PointerInfo {
    /// A [`super::memory_type`], or 0 for memory that the driver has never seen.
    pub kind: u32,
    pub managed: bool,
    pub device: u32,
}

impl Driver {
    pub fn new(library: &Library) -> Self {
        Self { queries: Functions::load(library), events: EventFunctions::load(library) }
    }

    /// The newest CUDA that the driver supports, such as 13000.
    pub fn version(&self) -> Option<u32> {
        // SAFETY: the pointer is to a live value of the right type.
        fetch(|out| unsafe { self.queries.cuDriverGetVersion(out) }).ok()
    }

    pub fn device_info(&self, device: u32) -> DeviceInfo {
        let mut name = [0; 256];
        // SAFETY: each pointer is to a live value of the right type and size.
        let (capability, uuid, memory) = unsafe {
            let _ = self.queries.cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, device);
            (
                [75, 76].map(|part| fetch(|out| self.queries.cuDeviceGetAttribute(out, part, device))),
                fetch(|out| {
                    self.queries
                        .cuDeviceGetUuid_v2(out, device)
                        .or_else(|_| self.queries.cuDeviceGetUuid(out, device))
                }),
                fetch(|out| self.queries.cuDeviceTotalMem_v2(out, device)),
            )
        };
        DeviceInfo {
            name: name.into_iter().take_while(|&byte| byte != 0).collect(),
            arch: if let [Ok(major), Ok(minor)] = capability {
                format!("sm_{major}{minor}")
            } else {
                String::new()
            },
            uuid: uuid.map(|uuid| format!("{:032x}", u128::from_be_bytes(uuid))).unwrap_or_default(),
            memory: memory.unwrap_or(0),
        }
    }

    pub fn is_primary_active(&self, device: u32) -> bool {
        // SAFETY: both pointers are to live values of the right type.
        fetch(|active| unsafe { self.queries.cuDevicePrimaryCtxGetState(device, &mut 0, active) })
            .is_ok_and(|it| it != 0)
    }

    /// The device's primary context, if it is active. This never creates one.
    pub fn primary_context(&self, device: u32) -> Option<Context> {
        if !self.is_primary_active(device) || self.queries.cuDevicePrimaryCtxRelease_v2.is_none() {
            return None;
        }
        // SAFETY: the pointer is to a live value, and the release undoes our own retain.
        unsafe {
            let context = fetch(|out| self.queries.cuDevicePrimaryCtxRetain(out, device)).ok()?;
            self.queries.cuDevicePrimaryCtxRelease_v2(device).ok().map(|()| context)
        }
    }

    pub fn context_of_green(&self, green: GreenContext) -> Option<Context> {
        // SAFETY: the handle is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuCtxFromGreenCtx(out, green) }).ok()
    }

    #[inline]
    pub fn knows_stream_ids(&self) -> bool {
        self.queries.cuStreamGetId.is_some()
    }

    pub fn knows_kernel_names(&self) -> bool {
        self.queries.cuFuncGetName.is_some() && self.queries.cuKernelGetName.is_some()
    }

    #[inline]
    pub fn current_context(&self) -> Option<Context> {
        // SAFETY: the pointer is to a live value of the right type.
        fetch(|out| unsafe { self.queries.cuCtxGetCurrent(out) }).ok().filter(|context| context.0 != 0)
    }

    #[inline]
    pub fn current_device(&self) -> Option<u32> {
        // SAFETY: the pointer is to a live value of the right type.
        fetch(|out| unsafe { self.queries.cuCtxGetDevice(out) }).ok()
    }

    /// `None` if the driver rejects the stream.
    #[inline]
    pub fn is_capturing(&self, stream: Stream) -> Option<bool> {
        // SAFETY: the stream is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuStreamIsCapturing(stream, out) }).ok().map(|status| status != 0)
    }

    /// Needs CUDA 12.0. Not for a capturing stream, whose capture it may invalidate.
    #[inline]
    pub fn stream_id(&self, stream: Stream) -> Option<u64> {
        // SAFETY: the stream is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuStreamGetId(stream, out) }).ok()
    }

    /// Needs CUDA 12.8. Not for a capturing stream, whose capture it may invalidate.
    #[inline]
    pub fn stream_device(&self, stream: Stream) -> Option<u32> {
        // SAFETY: the stream is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuStreamGetDevice(stream, out) }).ok()
    }

    /// The mangled name of a `CUkernel` or a `CUfunction`: a launch takes either. Needs CUDA 12.3.
    pub fn kernel_name(&self, function: Function) -> Option<Vec<u8>> {
        if function.0 == 0 {
            return None;
        }
        // SAFETY: the handle is the program's, and each function rejects the other's kind of
        // handle. The name lives as long as the module, and is copied at once.
        unsafe {
            let name = fetch(|out| {
                self.queries
                    .cuKernelGetName(out, function)
                    .or_else(|_| self.queries.cuFuncGetName(out, function))
            });
            name.ok().map(|name| c_bytes(name).to_vec())
        }
    }

    pub fn pointer_info(&self, pointer: u64) -> Option<PointerInfo> {
        const TYPE_MANAGED_DEVICE: [u32; 3] = [2, 8, 9];
        let mut values = [0u32; 3];
        let outs = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
        // SAFETY: each of the three attributes is at most 32 bits wide. `pointer` is only looked up.
        unsafe {
            self.queries.cuPointerGetAttributes(3, TYPE_MANAGED_DEVICE.as_ptr(), outs.as_ptr(), pointer)
        }
        .ok()?;
        Some(PointerInfo { kind: values[0], managed: values[1] != 0, device: values[2] })
    }

    pub fn array_shape(&self, array: Array) -> Option<ArrayShape> {
        // SAFETY: the array is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuArray3DGetDescriptor_v2(out, array) }).ok()
    }
}
