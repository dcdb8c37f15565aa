//! The workload of `gputrace demo`: an ordinary CUDA program that needs only the driver.
#![allow(unsafe_code)]

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg, sys};
use cudarc::nvrtc::Ptx;

/// A trace of [`run`], recorded on a real GPU.
pub const RECORDING: &[u8] = include_bytes!("recording.gtrace");

const ELEMENTS: u32 = 1 << 22;
const BLOCK: u32 = 256;
const ROUNDS: usize = 20;
const ADDITIONS: usize = 8;
const NEWTON_STEPS: u32 = 64;

/// Why there is no GPU to run on, if there is none.
pub fn obstacle() -> Option<String> {
    // SAFETY: this loads the CUDA driver, whose constructors are made for that.
    if !unsafe { sys::is_culib_present() } {
        return Some("no CUDA driver is installed".into());
    }
    match CudaContext::device_count() {
        Ok(0) => Some("the CUDA driver sees none".into()),
        Ok(_) => None,
        Err(error) => Some(format!("the CUDA driver gives {:?}", error.0)),
    }
}

/// Each round uploads twos, adds them up to 16, takes the square root and downloads it.
// Inlined into the launcher, it would lose its lines.
#[inline(never)]
pub fn run() -> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let stream = context.default_stream();
    let module = context.load_module(Ptx::from_src(include_str!("kernels.ptx")))?;
    let saxpy = module.load_function("saxpy")?;
    let sqrt = module.load_function("newton_sqrt")?;
    let shape =
        LaunchConfig { grid_dim: (ELEMENTS / BLOCK, 1, 1), block_dim: (BLOCK, 1, 1), shared_mem_bytes: 0 };

    let input = vec![2.0f32; ELEMENTS as usize];
    // SAFETY: the buffer is read only after a copy has filled it.
    let mut output = unsafe { context.alloc_pinned::<f32>(input.len()) }?;
    let mut x = stream.alloc_zeros::<f32>(input.len())?;
    let mut y = stream.alloc_zeros::<f32>(input.len())?;
    for _ in 0..ROUNDS {
        stream.memcpy_htod(&input, &mut x)?;
        stream.memset_zeros(&mut y)?;
        // SAFETY: the arguments are those that kernels.ptx declares, and each thread has an element.
        unsafe {
            for _ in 0..ADDITIONS {
                stream.launch_builder(&saxpy).arg(&1.0f32).arg(&x).arg(&mut y).launch(shape)?;
            }
            stream.launch_builder(&sqrt).arg(&NEWTON_STEPS).arg(&mut y).launch(shape)?;
        }
        stream.memcpy_dtoh(&y, &mut output)?;
        stream.synchronize()?;
    }
    match output.as_slice()?.iter().find(|&&root| root != 4.0) {
        Some(root) => Err(format!("the square root of 16 came out as {root}").into()),
        None => Ok(()),
    }
}
