//! Unwinds the native stack by the modules' own tables, so it needs no frame pointers.

use super::sites::ReturnSlot;
use framehop::{
    CacheNative, ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, UnwindRegsNative,
    Unwinder as _, UnwinderNative,
};
use gputrace_collect::symbols::identify;
use gputrace_ffi::modules;
use std::ops::Range;
use std::sync::Arc;

/// The bits of a return address that are no signature.
const ADDRESS: u64 = (1 << 48) - 1;
/// Our own frames are not counted against a limit, but there are no more than these.
const OUR_FRAMES: usize = 16;

pub struct Module {
    pub path: Vec<u8>,
    pub build: Vec<u8>,
    extent: Range<usize>,
    bias: usize,
    can_be_unwound: bool,
    is_ours: bool,
}

pub struct NativeFrame {
    pub module: Arc<Module>,
    /// Inside the call, as the module's file has it.
    pub address: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Whole,
    TooDeep,
    UnknownCode,
}

#[derive(Default)]
pub struct NativeStack {
    /// The innermost first.
    pub frames: Vec<NativeFrame>,
    /// The position of the first that is the interpreter's.
    pub interpreter_at: Option<usize>,
    pub slots: Vec<ReturnSlot>,
    pub ending: Ending,
}

#[derive(Default)]
pub struct Unwinder {
    tables: UnwinderNative<&'static [u8], MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    modules: Vec<Arc<Module>>,
    /// How many modules the process had unloaded when these were found.
    unloads: u64,
}

impl Unwinder {
    /// The callers of the hook whose frame holds `anchor`, on a stack that ends at `top`. It stops at the
    /// module that holds `interpreter`, unless it `goes_on`.
    #[inline(never)]
    pub fn unwind(
        &mut self,
        anchor: usize,
        top: usize,
        limit: usize,
        interpreter: Option<usize>,
        goes_on: bool,
    ) -> NativeStack {
        let [_, unloads] = modules::changes();
        if unloads != self.unloads {
            *self = Self { unloads, ..Self::default() };
        }
        let (pc, registers) = registers();
        let stack = registers.sp() as usize..top;
        // SAFETY: that is the part of this thread's stack which is in use.
        unsafe {
            self.unwind_from(
                pc,
                registers,
                stack,
                anchor,
                limit,
                Interpreter { address: interpreter, goes_on },
            )
        }
    }

    /// # Safety
    /// All of `stack` must be readable.
    unsafe fn unwind_from(
        &mut self,
        pc: u64,
        mut registers: UnwindRegsNative,
        stack: Range<usize>,
        anchor: usize,
        limit: usize,
        interpreter: Interpreter,
    ) -> NativeStack {
        let mut found = NativeStack { ending: Ending::TooDeep, ..NativeStack::default() };
        let mut frame = FrameAddress::from_instruction_pointer(pc);
        let mut reads = Vec::new();
        for _ in 0..limit + OUR_FRAMES {
            let address = frame.address_for_lookup() as usize;
            let Some(module) = self.module_at(address) else {
                found.ending = Ending::UnknownCode;
                break;
            };
            let can_be_unwound = module.can_be_unwound;
            if found.interpreter_at.is_none() && interpreter.is(&module) {
                found.interpreter_at = Some(found.frames.len());
                if !interpreter.goes_on {
                    found.ending = Ending::Whole;
                    break;
                }
            }
            if !module.is_ours {
                found.frames.push(NativeFrame { address: address.wrapping_sub(module.bias) as u64, module });
            }
            if !can_be_unwound {
                found.ending = Ending::UnknownCode;
                break;
            }

            reads.clear();
            let mut read = |address: u64| {
                let address = address as usize;
                if !address.is_multiple_of(8) || address < stack.start || address > stack.end - 8 {
                    return Err(());
                }
                // SAFETY: it lies in the stack.
                let value = unsafe { (address as *const u64).read_volatile() };
                reads.push((address, value));
                Ok(value)
            };
            let next = self.tables.unwind_frame(frame, &mut registers, &mut self.cache, &mut read);
            let Some(caller) = next.ok().flatten().and_then(FrameAddress::from_return_address) else {
                found.ending = Ending::Whole;
                break;
            };
            let slot = reads.iter().rev().find(|&&(_, value)| value & ADDRESS == caller.address() & ADDRESS);
            if let Some(&(address, value)) = slot.filter(|&&(address, _)| address > anchor) {
                let Ok(offset) = u32::try_from(address - anchor) else { break };
                found.slots.push(ReturnSlot { offset, value: value as u32 });
            }
            frame = caller;
        }
        found
    }

    fn module_at(&mut self, address: usize) -> Option<Arc<Module>> {
        if let Some(known) = self.modules.iter().find(|module| module.extent.contains(&address)) {
            return Some(known.clone());
        }
        let modules::Module { name, bias, extent, build_id, unwind_tables } = modules::at(address)?;
        if let Some([index, entries]) = unwind_tables {
            let in_file = |bytes: &[u8]| {
                let start = bytes.as_ptr().addr().wrapping_sub(bias) as u64;
                Some(start..start + bytes.len() as u64)
            };
            let sections = ExplicitModuleSectionInfo {
                eh_frame_hdr_svma: in_file(index),
                eh_frame_hdr: Some(index),
                eh_frame_svma: in_file(entries),
                eh_frame: Some(entries),
                ..Default::default()
            };
            let code = extent.start as u64..extent.end as u64;
            self.tables.add_module(framehop::Module::new(String::new(), code, bias as u64, sections));
        }
        let (path, build) = identify(&name, &build_id, extent.start);
        let is_ours = extent.contains(&(Self::unwind as *const () as usize));
        let can_be_unwound = unwind_tables.is_some();
        let module = Arc::new(Module { path, build, extent, bias, can_be_unwound, is_ours });
        self.modules.push(module.clone());
        Some(module)
    }
}

#[derive(Clone, Copy)]
struct Interpreter {
    /// An address in its code.
    address: Option<usize>,
    goes_on: bool,
}

impl Interpreter {
    fn is(self, module: &Module) -> bool {
        self.address.is_some_and(|address| module.extent.contains(&address))
    }
}

/// Those of the function that it is inlined in.
#[inline(always)]
fn registers() -> (u64, UnwindRegsNative) {
    let (pc, sp, fp): (u64, u64, u64);
    #[cfg(target_arch = "x86_64")]
    {
        // SAFETY: it only reads registers.
        unsafe {
            std::arch::asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") pc, out("rcx") sp, out("rdx") fp)
        };
        (pc, UnwindRegsNative::new(pc, sp, fp))
    }
    #[cfg(target_arch = "aarch64")]
    {
        let lr: u64;
        // SAFETY: it only reads registers.
        unsafe {
            std::arch::asm!("adr x0, .", "mov x1, sp", "mov x2, x29", "mov x3, x30", out("x0") pc, out("x1") sp, out("x2") fp, out("x3") lr)
        };
        (pc, UnwindRegsNative::new_with_ptr_auth_mask(framehop::aarch64::PtrAuthMask(ADDRESS), lr, sp, fp))
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        /// Its words are addresses in the C library's code and in itself, so that a walk gets far.
        #[test]
        fn no_stack_of_garbage_faults_or_hangs(words in prop::collection::vec((0u8..8, any::<usize>()), 2..400)) {
            let code = modules::at(libc::getpid as *const () as usize).unwrap().extent;
            let mut garbage = vec![0usize; words.len()];
            let stack = garbage.as_ptr().expose_provenance()..garbage.as_ptr_range().end.addr();
            for (slot, (kind, value)) in garbage.iter_mut().zip(words) {
                *slot = match kind {
                    0..=4 => code.start + value % code.len(),
                    5 | 6 => stack.start + value % stack.len(),
                    _ => value,
                };
            }
            let pc = (code.start + garbage[0] % code.len()) as u64;
            let registers = UnwindRegsNative::new(pc, stack.start as u64, garbage[1] as u64);
            let interpreter = Interpreter { address: None, goes_on: false };
            // SAFETY: the stack is the vector.
            unsafe {
                let found = Unwinder::default().unwind_from(pc, registers, stack.clone(), stack.start, 20, interpreter);
                prop_assert!(found.frames.len() <= 20 + OUR_FRAMES);
                prop_assert!(found.slots.iter().all(|slot| (slot.offset as usize) < stack.len()));
                prop_assert!(found.slots.iter().all(|slot| garbage[slot.offset as usize / 8] as u32 == slot.value));
            }
        }
    }
}
