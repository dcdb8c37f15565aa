//! The driver's events and memory writes, and what it takes to use them from another thread.

crate::functions!(pub EventFunctions {
    fn cuCtxGetCurrent(context: *mut u64);
    fn cuCtxPushCurrent_v2(context: u64);
    fn cuCtxPopCurrent_v2(context: *mut u64);
    fn cuCtxSynchronize();
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32);
    fn cuStreamCreate(stream: *mut u64, flags: u32);
    fn cuStreamGetCtx(stream: u64, context: *mut u64);
    fn cuStreamIsCapturing(stream: u64, status: *mut u32);
    fn cuEventCreate(event: *mut u64, flags: u32);
    fn cuEventRecord(event: u64, stream: u64);
    fn cuEventElapsedTime(milliseconds: *mut f32, from: u64, to: u64);
    fn cuMemHostRegister_v2(start: usize, length: usize, flags: u32);
    fn cuMemHostGetDevicePointer_v2(address: *mut u64, start: usize, flags: u32);
    fn cuStreamWriteValue64(stream: u64, address: u64, value: u64, flags: u32);
    fn cuStreamWriteValue64_v2(stream: u64, address: u64, value: u64, flags: u32);
});
