//! HIP 7.2 reports the kernels of a graph by their demangled names, and all others by their symbols.
//! This finds the symbols again, so that a kernel has one name wherever it runs.

use crate::runtime::lock::Lock;
use crate::runtime::{AtomicRef, RecentMap};
use gputrace_ffi::hip::Runtime;

/// The latest names that take this many bytes are remembered.
const NAME_BYTES: usize = 32 << 20;

/// By demangled name.
type Symbols = RecentMap<Vec<u8>, Vec<u8>>;

static SYMBOLS: AtomicRef<Lock<Symbols>> = AtomicRef::none();

pub fn add(runtime: &Runtime, symbol: &[u8]) {
    if runtime.version.0 >= 7
        && let Some(demangled) = runtime.demangled(symbol)
        && let Some(mut symbols) = SYMBOLS.get_or(|| Lock::new(RecentMap::new(NAME_BYTES))).lock()
    {
        let bytes = size_of::<[Vec<u8>; 2]>() + demangled.len() + symbol.len();
        symbols.insert(demangled, symbol.into(), bytes);
    }
}

/// `None` unless `name` is the demangled form of a symbol that has been added.
pub fn symbol_of(name: &[u8]) -> Option<Vec<u8>> {
    SYMBOLS.get()?.lock()?.get(&name.to_vec()).cloned()
}
