//! Reads Python frames, and never takes the GIL. The calling thread's stand still while it is in a call.
//! Another thread's may change meanwhile, so they are read through memory that cannot fault.

mod generations;
mod layout;
mod lines;
#[cfg(test)]
mod tests;

use crate::c_bytes;
use crate::loader::Library;
use crate::memory::{Fields, Memory};
use layout::{CODE_BYTES, Layout, Position, THREAD_INTERPRETER};
use std::ffi::c_char;

/// A deeper stack loses its outer frames.
pub const MAX_FRAMES: usize = 256;
/// No name is longer, in characters, and no line table, in bytes.
const MAX_NAME: usize = 4096;
const MAX_TABLE: usize = 16 << 20;
/// Of the owners of frames. Those from `INTERPRETER` on are no calls.
const GENERATOR: u8 = 1;
const INTERPRETER: u8 = 3;

/// An interpreter that is loaded.
#[derive(Clone, Copy)]
pub struct Python {
    layout: Layout,
    this_thread: extern "C" fn() -> usize,
    is_finalizing: extern "C" fn() -> i32,
    code_type: usize,
    list_type: usize,
}

/// What is cheap to read of a frame. Two that are equal are at the same place in the same code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RawFrame {
    pub code: usize,
    pub instruction: usize,
    pub version: u32,
    /// Which copy of the bytecode it runs.
    copy: u32,
    is_generator: bool,
}

pub struct Frame {
    pub file: Vec<u8>,
    pub function: Vec<u8>,
    /// 0 if the instruction has none.
    pub line: u32,
}

/// How a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    Whole,
    TooDeep,
    Corrupt,
}

/// The frame is not what the layout says.
#[derive(Debug)]
pub struct Corrupt;

/// `Py_IsFinalizing`, which needs no GIL. Before 3.13 it has a private name.
pub fn finalizing_query(library: &Library) -> Option<extern "C" fn() -> i32> {
    // SAFETY: both have this signature in every version that has them.
    unsafe { library.function("Py_IsFinalizing").or_else(|| library.function("_Py_IsFinalizing")) }
}

impl Python {
    /// `None` if `library` has no interpreter, and the error is the version of one that is not known.
    pub fn in_library(library: &Library) -> Option<Result<Self, String>> {
        // SAFETY: every CPython has these signatures, and its version is a static string.
        unsafe {
            let version = library.function::<extern "C" fn() -> *const c_char>("Py_GetVersion")?;
            let this_thread = library.function("PyGILState_GetThisThreadState")?;
            let version = String::from_utf8_lossy(c_bytes(version()));
            let minor = version.strip_prefix("3.").and_then(|rest| rest.split('.').next()?.parse().ok());
            let known = || {
                let layout = Layout::of(minor?, library.address("_Py_DecRefShared").is_some())?;
                let is_finalizing =
                    library.function("Py_IsFinalizing").or_else(|| library.function("_Py_IsFinalizing"))?;
                let code_type = library.address("PyCode_Type")?;
                // Such a build has two more pointers in every object.
                if library.address("_Py_ForgetReference").is_some() && minor? < 13 {
                    return None;
                }
                if layout.version.is_none() {
                    generations::start_counting(code_type);
                }
                let list_type = library.address("PyList_Type")?;
                Some(Self { layout, this_thread, is_finalizing, code_type, list_type })
            };
            Some(known().ok_or_else(|| version.split(' ').next().unwrap_or_default().into()))
        }
    }

    /// An address in the interpreter's code.
    pub fn address(&self) -> usize {
        self.this_thread as usize
    }

    /// Visits this thread's frames, the innermost first. `is_main` spares the main thread a call.
    #[inline(always)]
    pub fn walk(&self, is_main: bool, memory: &mut impl Memory, visit: impl FnMut(RawFrame)) -> Walk {
        // At its end the interpreter frees the frames of daemon threads, which may still be in a call.
        let thread = if is_main || (self.is_finalizing)() == 0 { (self.this_thread)() } else { 0 };
        if thread == 0 {
            Walk::Whole
        } else {
            self.walk_thread(thread, memory, visit).unwrap_or(Walk::Corrupt)
        }
    }

    /// The address of this thread's state, or 0.
    pub fn this_thread(&self) -> usize {
        (self.this_thread)()
    }

    /// Whether the interpreter of `thread` is collecting garbage. False if it is not laid out as expected.
    pub fn is_collecting(&self, thread: usize, memory: &mut impl Memory) -> bool {
        let mut read = || {
            let interpreter: usize = memory.read(thread.wrapping_add(THREAD_INTERPRETER))?;
            let state = memory.block(interpreter.wrapping_add(self.layout.is_collecting), 16)?;
            // The list `gc.garbage` follows the flag.
            let garbage = memory.block(state.get(8), self.layout.header)?;
            Some(state.get::<u32>(0) == 1 && garbage.get::<usize>(self.layout.header - 8) == self.list_type)
        };
        read() == Some(true)
    }

    /// Visits the frames of the thread with this state, the innermost first. `None` if they are corrupt.
    #[inline(always)]
    pub fn walk_thread(
        &self,
        thread: usize,
        memory: &mut impl Memory,
        mut visit: impl FnMut(RawFrame),
    ) -> Option<Walk> {
        let layout = &self.layout;
        let mut address: usize = memory.read(thread.wrapping_add(layout.thread_frame))?;
        if let Some(offset) = layout.in_c_frame {
            address = memory.read(address.wrapping_add(offset))?;
        }
        for _ in 0..MAX_FRAMES {
            if address == 0 {
                return Some(Walk::Whole);
            }
            let frame = memory.block(address, layout.frame_bytes())?;
            address = frame.get(layout.previous);
            let owner = layout.owner.map_or(0, |offset| frame.get(offset));
            if owner >= INTERPRETER {
                continue;
            }
            // From 3.14 the low bits say how the reference is counted.
            let code = frame.get::<usize>(layout.code) & !3;
            visit(RawFrame {
                code,
                instruction: match layout.position {
                    Position::Pointer => frame.get(layout.instruction),
                    _ => frame.get::<i32>(layout.instruction).max(0) as usize,
                },
                version: match layout.version {
                    Some(offset) => memory.read(code.wrapping_add(offset))?,
                    None => generations::of(code),
                },
                copy: layout.thread_bytecode.map_or(0, |(_, index)| frame.get(index)),
                is_generator: owner == GENERATOR,
            });
        }
        Some(if address == 0 { Walk::Whole } else { Walk::TooDeep })
    }

    /// For a frame that is still on its thread's stack. `None` for one that Python itself would not show.
    pub fn describe(&self, memory: &mut impl Memory, frame: RawFrame) -> Result<Option<Frame>, Corrupt> {
        self.read_frame(memory, frame).ok_or(Corrupt)
    }

    fn read_frame(&self, memory: &mut impl Memory, frame: RawFrame) -> Option<Option<Frame>> {
        let layout = &self.layout;
        let code = memory.block(frame.code, CODE_BYTES.min(layout.bytecode.max(layout.line_table + 8)))?;
        if code.get::<usize>(layout.header - 8) != self.code_type {
            return None;
        }
        let offset = match layout.position {
            Position::Bytes => frame.instruction,
            Position::Instructions => 2 * frame.instruction,
            Position::Pointer => {
                let start = match layout.thread_bytecode {
                    Some((copies, _)) => {
                        memory.read(code.get::<usize>(copies).wrapping_add(8 + 8 * frame.copy as usize))?
                    }
                    None => frame.code + layout.bytecode,
                };
                let offset = frame.instruction.wrapping_sub(start).cast_signed();
                let has_begun = offset >= 2 * code.get::<i32>(layout.first_traceable) as isize;
                if !has_begun && !frame.is_generator {
                    return Some(None);
                }
                offset.max(0).cast_unsigned()
            }
        };
        let table = self.bytes(memory, code.get(layout.line_table))?;
        Some(Some(Frame {
            file: self.text(memory, code.get(layout.file))?,
            function: self.text(memory, code.get(layout.name))?,
            line: lines::line_at(layout.position, &table, code.get(layout.first_line), offset).unwrap_or(0),
        }))
    }

    fn bytes(&self, memory: &mut impl Memory, object: usize) -> Option<Vec<u8>> {
        let length =
            memory.read(object.checked_add(self.layout.header)?).filter(|&length| length <= MAX_TABLE)?;
        memory.bytes(object + self.layout.header + 16, length)
    }

    /// A string as UTF-8, with the bytes that a file's name had where it was not.
    fn text(&self, memory: &mut impl Memory, object: usize) -> Option<Vec<u8>> {
        let layout = &self.layout;
        let header = memory.block(object, layout.ascii_text)?;
        let length = header.get::<usize>(layout.header).min(MAX_NAME);
        let state = header.get::<u32>(layout.header + 16) >> layout.kind_shift;
        let width = (state & 7) as usize;
        let start = match state >> 3 & 3 {
            3 => object + layout.ascii_text,
            1 => object + layout.compact_text,
            // That of a subclass lies elsewhere.
            _ => memory.read(object + layout.compact_text)?,
        };
        if !matches!(width, 1 | 2 | 4) {
            return None;
        }
        let mut text = Vec::new();
        for unit in memory.bytes(start, length * width)?.chunks(width) {
            match unit.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)) {
                escaped @ 0xdc80..=0xdcff => text.push(escaped as u8),
                value => {
                    text.extend(char::from_u32(value).unwrap_or('\u{fffd}').encode_utf8(&mut [0; 4]).bytes())
                }
            }
        }
        Some(text)
    }
}
