//! What the files of modules said about the addresses in stacks.

use foldhash::{HashMap, HashSet};
use gputrace_trace::record::Symbol;
use gputrace_trace::text::TextId;
use std::collections::BTreeMap;

/// No compiler inlines deeper.
const MAX_DEPTH: u32 = 256;

/// A module goes by its path and its build.
#[derive(Clone, Default)]
pub struct Symbols {
    by_address: HashMap<(TextId, TextId, u64), BTreeMap<u32, Symbol>>,
    gone: HashSet<(TextId, TextId)>,
}

impl Symbols {
    pub(crate) fn add(&mut self, symbol: Symbol) {
        let Symbol { module, build, address, depth, .. } = symbol;
        if symbol.is_gone {
            self.gone.insert((module, build));
        } else if depth < MAX_DEPTH {
            self.by_address.entry((module, build, address)).or_default().insert(depth, symbol);
        }
    }

    /// The outermost function first.
    pub fn at(&self, module: TextId, build: TextId, address: u64) -> impl Iterator<Item = &Symbol> {
        self.by_address.get(&(module, build, address)).into_iter().flat_map(BTreeMap::values)
    }

    pub fn is_gone(&self, module: TextId, build: TextId) -> bool {
        self.gone.contains(&(module, build))
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Symbol> {
        let gone = self.gone.iter().map(|&(module, build)| Symbol {
            module,
            build,
            is_gone: true,
            ..Symbol::default()
        });
        self.by_address.values().flat_map(BTreeMap::values).copied().chain(gone)
    }
}
