//! Looks addresses up in a module's debug information, or else in its symbol tables.

use super::look_up::{Place, Places, open};
use super::{build, debug_file, operators};
use addr2line::Loader;
use gputrace_report::sources::is_library;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};
use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub type Elf<'a> = ElfFile64<'a, Endianness>;

/// Old glibcs give `_start` no size. Its call of `__libc_start_main` lies within this many bytes.
const START_SIZE: u64 = 80;

#[allow(unsafe_code)]
pub fn map(file: &File) -> Option<memmap2::Mmap> {
    // SAFETY: it is only read. If it is cut meanwhile this helper process dies, which costs only the lines.
    unsafe { memmap2::Mmap::map(file) }.ok()
}

/// `None` if the file is gone or is another build. Unless `is_full`, a library gives only its operators.
pub fn look_up(path: &Path, wanted_build: &[u8], is_full: bool, places: &mut Places) -> Option<()> {
    let is_library = is_library(path.as_os_str().as_bytes());
    if is_library && !is_full && !operators::may_have(path) {
        return Some(());
    }
    let file = open(path)?;
    let bytes = map(&file)?;
    let elf = Elf::parse(&bytes[..]).ok()?;
    let build = match elf.build_id().ok().flatten() {
        Some(id) => build::by_build_id(id),
        None => build::by_metadata(&file.metadata().ok()?),
    };
    if build != wanted_build {
        return None;
    }

    let mut names = BTreeMap::new();
    find_functions(&elf, places, is_library && !is_full, &mut names);
    let debug_path = if is_library { None } else { debug_file::find(path, &elf) };
    let debug_bytes = debug_path.as_deref().and_then(open).and_then(|file| map(&file));
    if let Some(debug) = debug_bytes.as_deref().and_then(|bytes| Elf::parse(bytes).ok()) {
        find_functions(&debug, places, false, &mut names);
    }
    let dwarf = debug_path.and_then(|path| Loader::new(path).ok());
    let mut operators = operators::Names::new(&elf);
    for (address, places) in places {
        let name = names.get(address).map_or("", String::as_str);
        let operator = operators.of(name).unwrap_or_default();
        if let Some(dwarf) = &dwarf {
            *places = inlined_calls(dwarf, *address, name).unwrap_or_default();
        }
        // The user's own address gets an answer even with no name, which shows that it was looked up.
        let is_wanted = !is_library || !operator.is_empty() || (is_full && !name.is_empty());
        if places.is_empty() && is_wanted {
            places.push(Place { function: demangled(name), operator, ..Place::default() });
        }
    }
    Some(())
}

/// Adds the symbol of each address that one covers. The nearest one before it may be another function's.
fn find_functions(elf: &Elf<'_>, places: &Places, only_exports: bool, names: &mut BTreeMap<u64, String>) {
    for symbol in elf.dynamic_symbols().chain(elf.symbols().take_while(|_| !only_exports)) {
        if symbol.kind() == SymbolKind::Text && !symbol.is_undefined() {
            let size =
                if symbol.size() == 0 && symbol.name() == Ok("_start") { START_SIZE } else { symbol.size() };
            for (&address, _) in places.range(symbol.address()..symbol.address().saturating_add(size)) {
                names.entry(address).or_insert_with(|| symbol.name().unwrap_or_default().into());
            }
        }
    }
}

/// `symbol` is the outermost function's.
fn inlined_calls(dwarf: &Loader, address: u64, symbol: &str) -> Option<Vec<Place>> {
    let mut frames = dwarf.find_frames(address).ok()?;
    let mut places = Vec::new();
    while let Some(frame) = frames.next().ok()? {
        let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
        let location = frame.location.as_ref();
        places.push(Place {
            function: demangled(name.as_deref().unwrap_or(symbol)),
            file: location.and_then(|location| location.file).unwrap_or_default().into(),
            line: location.and_then(|location| location.line).unwrap_or(0),
            operator: String::new(),
        });
    }
    places.reverse();
    Some(places)
}

/// Without parameters, and without the suffix of a compiler's copy, such as `.constprop.0`.
fn demangled(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    let symbol = symbol.split('.').next().filter(|name| !name.is_empty()).unwrap_or(symbol);
    if let Some((module, procedure)) = symbol.strip_prefix("__").and_then(|name| name.split_once("_MOD_")) {
        return format!("{module}::{procedure}");
    }
    gputrace_report::text::function_name(symbol.as_bytes())
}
