//! The functions that loaded objects import, and the slots through which they call them.

use crate::c_bytes;
use crate::loader::Library;
use std::ffi::{CString, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The tags of the dynamic section.
mod tag {
    pub const NEEDED: i64 = 1;
    pub const PLTRELSZ: i64 = 2;
    pub const STRTAB: i64 = 5;
    pub const SYMTAB: i64 = 6;
    pub const RELA: i64 = 7;
    pub const RELASZ: i64 = 8;
    pub const JMPREL: i64 = 23;
    pub const RELACOUNT: i64 = 0x6fff_fff9;
}

/// `GLOB_DAT` and `JUMP_SLOT`: the relocations that put a function's address in a slot of its own.
const SLOT_TYPES: [u32; 2] = if cfg!(target_arch = "aarch64") { [1025, 1026] } else { [6, 7] };

/// `Elf64_Dyn`
#[repr(C)]
struct Dynamic {
    tag: i64,
    value: usize,
}

/// One function that one object imports.
pub struct Import {
    pub name: CString,
    /// It is empty for the executable.
    pub object: PathBuf,
    slot: usize,
    /// The loader has made the slot's page read-only.
    is_protected: bool,
}

impl Import {
    /// The slot, once its object is sure to stay loaded.
    fn slot(&self) -> Option<&'static AtomicUsize> {
        if !self.object.as_os_str().is_empty() {
            Library::loaded(&self.object)?;
        }
        // SAFETY: it is an aligned word of an object that is never unloaded from now on.
        Some(unsafe { AtomicUsize::from_ptr(self.slot as *mut usize) })
    }

    /// Where the object's calls go. Before the first one, that may be a stub of the loader.
    pub fn target(&self) -> Option<usize> {
        Some(self.slot()?.load(Acquire))
    }

    /// Sends the object's calls to `function`. False if the slot cannot be written.
    ///
    /// # Safety
    /// `function` must do what the object expects of the function of this name.
    pub unsafe fn rebind(&self, function: usize) -> bool {
        let Some(slot) = self.slot() else { return false };
        let page = (self.slot & !(page_size() - 1)) as *mut c_void;
        // SAFETY: the page holds the object's relocated data, and gets back the protection that it had.
        let protect = |how| !self.is_protected || unsafe { libc::mprotect(page, page_size(), how) } == 0;
        if !protect(libc::PROT_READ | libc::PROT_WRITE) {
            return false;
        }
        slot.store(function, Release);
        protect(libc::PROT_READ);
        true
    }
}

fn page_size() -> usize {
    // SAFETY: it takes no pointer.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

struct Search<'a> {
    libraries: &'a [&'a str],
    wanted: &'a dyn Fn(&[u8]) -> bool,
    found: Vec<Import>,
}

/// The `wanted` imports of the objects that link to a library whose name starts with one of `libraries`.
/// `wanted` runs under the loader's lock, and must not use the loader.
pub fn find(libraries: &[&str], wanted: &dyn Fn(&[u8]) -> bool) -> Vec<Import> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes a loaded object, and the search that is given to it below.
        unsafe { search_object(&*info, &mut *search.cast()) };
        0
    }
    let mut search = Search { libraries, wanted, found: Vec::new() };
    // SAFETY: `visit` expects this search, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.found
}

/// # Safety
/// `object` must stay loaded during the call.
unsafe fn search_object(object: &libc::dl_phdr_info, search: &mut Search<'_>) -> Option<()> {
    let base = object.dlpi_addr as usize;
    // SAFETY: the loader gives that many program headers.
    let headers = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
    let segment = |kind| -> Option<Range<usize>> {
        let header = headers.iter().find(|header| header.p_type == kind)?;
        let start = base + header.p_vaddr as usize;
        Some(start..start + header.p_memsz as usize)
    };
    let section = segment(libc::PT_DYNAMIC)?;
    // SAFETY: the segment is mapped, and is an array of these entries.
    let entries = unsafe {
        std::slice::from_raw_parts(section.start as *const Dynamic, section.len() / size_of::<Dynamic>())
    };
    let values = |tag| {
        let entries = entries.iter().take_while(|entry| entry.tag != 0);
        entries.filter(move |entry| entry.tag == tag).map(|entry| entry.value)
    };
    // glibc has added the base to an address, unless the section is read-only.
    let address = |tag| values(tag).next().map(|value| if value < base { base + value } else { value });
    let strings = address(tag::STRTAB)?;
    // SAFETY: each offset is that of a terminated string in the object's table.
    let text = |offset: usize| unsafe { c_bytes((strings + offset) as *const _) };

    let is_searched = |name: &[u8]| search.libraries.iter().any(|start| name.starts_with(start.as_bytes()));
    if !values(tag::NEEDED).any(|name| is_searched(text(name))) {
        return None;
    }

    let symbols = address(tag::SYMTAB)? as *const libc::Elf64_Sym;
    let table = |start, size| {
        let count = values(size).next()? / size_of::<libc::Elf64_Rela>();
        // SAFETY: the dynamic section gives the place and the size of these relocations.
        Some(unsafe { std::slice::from_raw_parts(address(start)? as *const libc::Elf64_Rela, count) })
    };
    // The relocations that name no symbol come first, and can number millions.
    let nameless = values(tag::RELACOUNT).next().unwrap_or(0);
    let data = table(tag::RELA, tag::RELASZ).into_iter().flatten().skip(nameless);
    let protected = segment(libc::PT_GNU_RELRO).unwrap_or_default();
    let protected = protected.start..protected.end & !(page_size() - 1);
    for relocation in table(tag::JMPREL, tag::PLTRELSZ).into_iter().flatten().chain(data) {
        if !SLOT_TYPES.contains(&(relocation.r_info as u32)) {
            continue;
        }
        // SAFETY: such a relocation holds the index of one of the object's symbols.
        let symbol = unsafe { &*symbols.add((relocation.r_info >> 32) as usize) };
        let name = text(symbol.st_name as usize);
        if symbol.st_shndx == 0 && (search.wanted)(name) {
            let slot = base + relocation.r_offset as usize;
            search.found.push(Import {
                name: CString::new(name).ok()?,
                // SAFETY: the loader gives a terminated name.
                object: OsStr::from_bytes(unsafe { c_bytes(object.dlpi_name) }).into(),
                slot,
                is_protected: protected.contains(&slot),
            });
        }
    }
    Some(())
}
