//! The ways to end a program that skip its exit handlers. Each first saves the times of finished work.
//!
//! Some take any number of arguments. So each export keeps the registers, and jumps to the real function.

use super::interpose::Next;
use crate::timers::last_flush;
use std::arch::naked_asm;

macro_rules! endings {
    ($($name:ident),*) => {
        $(#[allow(non_snake_case)]
        mod $name {
            use super::*;

            pub static NEXT: Next = Next::new(concat!(stringify!($name), "\0"));

            extern "C" fn prepare() -> usize {
                last_flush();
                NEXT.find()
            }

            // SAFETY: it leaves the stack and every register that can hold an argument as it found them.
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                #[cfg(target_arch = "x86_64")]
                naked_asm!(
                    "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push rax",
                    "call {prepare}",
                    "mov r11, rax",
                    "pop rax; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
                    "jmp r11",
                    prepare = sym prepare,
                );
                #[cfg(target_arch = "aarch64")]
                naked_asm!(
                    "stp x29, x30, [sp, #-80]!",
                    "stp x0, x1, [sp, #16]; stp x2, x3, [sp, #32]; stp x4, x5, [sp, #48]; stp x6, x7, [sp, #64]",
                    "bl {prepare}",
                    "mov x16, x0",
                    "ldp x0, x1, [sp, #16]; ldp x2, x3, [sp, #32]; ldp x4, x5, [sp, #48]; ldp x6, x7, [sp, #64]",
                    "ldp x29, x30, [sp], #80",
                    "br x16",
                    prepare = sym prepare,
                );
            }
        })*

        /// Looks them up at load, as a signal handler or the child of a `vfork` may call them.
        pub fn bind() {
            $($name::NEXT.find();)*
        }
    };
}

endings!(_exit, _Exit, execl, execle, execlp, execv, execve, execvp, execvpe, fexecve);
