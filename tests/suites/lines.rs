//! Each kernel's grid is the line that launches it.

use std::ffi::c_char;

unsafe extern "C" {
    safe fn cuInit(flags: u32) -> u32;
    safe fn cuModuleLoadData(module: &mut usize, image: *const c_char) -> u32;
    safe fn cuModuleGetFunction(kernel: &mut usize, module: usize, name: *const c_char) -> u32;
    #[link_name = "cuLaunchKernel"]
    safe fn launch(
        kernel: usize,
        x: u32,
        y: u32,
        z: u32,
        a: u32,
        b: u32,
        c: u32,
        shared: u32,
        stream: usize,
        arguments: &&u64,
        extra: usize,
    ) -> u32;
}

#[inline(always)]
fn inlined(kernel: usize) -> u32 {
    1 + launch(kernel, line!(), 1, 1, 1, 1, 1, 0, 0, &&10, 0)
}

fn main() {
    let mut module = 0;
    let mut kernel = 0;
    cuInit(0);
    cuModuleLoadData(&mut module, c"".as_ptr());
    cuModuleGetFunction(&mut kernel, module, c"work".as_ptr());
    let in_closure = |_| 1 + launch(kernel, line!(), 1, 1, 1, 1, 1, 0, 0, &&10, 0);
    assert_eq!((0..3).map(in_closure).sum::<u32>(), 3);
    assert_eq!((0..3).map(|_| inlined(kernel)).sum::<u32>(), 3);
}
