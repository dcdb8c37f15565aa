//! The loaded modules, as far as unwinding through them and finding their files takes.

use crate::c_bytes;
use libc::{Elf64_Phdr, dl_phdr_info};
use std::ffi::{c_int, c_void};
use std::ops::Range;

const NOTE_BUILD_ID: u32 = 3;
/// `.eh_frame_hdr` of version 1, whose pointer to `.eh_frame` is relative and has 32 bits.
const USUAL_HEADER: [u8; 2] = [1, 0x1b];

/// Its tables can be read only for as long as it stays loaded.
pub struct Module {
    /// As the loader has it. It is empty for the program.
    pub name: Vec<u8>,
    /// What is added to the addresses in its file.
    pub bias: usize,
    pub extent: Range<usize>,
    pub build_id: Vec<u8>,
    /// `.eh_frame_hdr`, and `.eh_frame` with the rest of its segment.
    pub unwind_tables: Option<[&'static [u8]; 2]>,
}

/// The first answer that `visit` gives for a module.
fn find<T>(mut visit: impl FnMut(&dl_phdr_info) -> Option<T>) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> bool;
    unsafe extern "C" fn each(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid entry, and the closure that it is given below.
        unsafe { (*visit.cast::<Visit<'_>>())(&*info).into() }
    }
    let mut answer = None;
    let mut visit: Visit<'_> = &mut |info| {
        answer = visit(info);
        answer.is_some()
    };
    // SAFETY: `each` expects this closure, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
    answer
}

/// How many modules the process has ever loaded, and how many it has unloaded.
pub fn changes() -> [u64; 2] {
    find(|info| Some([info.dlpi_adds, info.dlpi_subs])).unwrap_or_default()
}

/// The module whose code holds `address`.
pub fn at(address: usize) -> Option<Module> {
    find(|info| {
        // SAFETY: the entry has that many headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let bias = info.dlpi_addr as usize;
        let place = |header: &Elf64_Phdr| {
            let start = bias.wrapping_add(header.p_vaddr as usize);
            start..start.saturating_add(header.p_memsz as usize)
        };
        let loads = |flag| {
            headers.iter().filter(move |header| header.p_type == libc::PT_LOAD && header.p_flags & flag != 0)
        };
        let extent = loads(libc::PF_X).map(place).find(|code| code.contains(&address))?;
        let rest_of_segment = |start: usize| {
            let end = loads(libc::PF_R).map(place).find(|segment| segment.contains(&start))?.end;
            // SAFETY: the loader has mapped that segment to be read.
            Some(unsafe { std::slice::from_raw_parts(start as *const u8, end - start) })
        };
        let contents = |kind| {
            let places = headers.iter().filter(move |header| header.p_type == kind).map(place);
            places.filter_map(|place| rest_of_segment(place.start)?.get(..place.len()))
        };
        let unwind_tables = contents(libc::PT_GNU_EH_FRAME).next().and_then(|index: &'static [u8]| {
            let offset = i32::from_le_bytes(*index.strip_prefix(&USUAL_HEADER)?.get(2..)?.first_chunk()?);
            Some([index, rest_of_segment((index.as_ptr().addr() + 4).checked_add_signed(offset as isize)?)?])
        });
        let build_id = contents(libc::PT_NOTE).find_map(build_id).unwrap_or_default().into();
        Some(Module {
            // SAFETY: the loader's names are terminated.
            name: unsafe { c_bytes(info.dlpi_name) }.into(),
            bias,
            extent,
            build_id,
            unwind_tables,
        })
    })
}

fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let [name_length, length, kind] =
            [0, 1, 2].map(|word| u32::from_le_bytes(header.as_chunks().0[word]));
        let (name, rest) = rest.split_at_checked((name_length as usize).next_multiple_of(4))?;
        if name == b"GNU\0" && kind == NOTE_BUILD_ID {
            return rest.get(..length as usize);
        }
        notes = rest.get((length as usize).next_multiple_of(4)..)?;
    }
}

/// Where this thread's own stack lies.
pub fn thread_stack() -> Option<Range<usize>> {
    // SAFETY: the attributes are initialized by the first call, and destroyed once.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
            return None;
        }
        let mut start = std::ptr::null_mut();
        let mut length = 0;
        libc::pthread_attr_getstack(&attributes, &mut start, &mut length);
        libc::pthread_attr_destroy(&mut attributes);
        Some(start.addr()..start.addr() + length)
    }
}
