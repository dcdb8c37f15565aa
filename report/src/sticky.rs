//! A map for keys that are mostly the same as last time, which then costs no hashing.

use foldhash::HashMap;
use std::hash::Hash;

pub struct StickyMap<K, V> {
    entries: Vec<(K, V)>,
    places: HashMap<K, usize>,
    last: usize,
}

impl<K, V> Default for StickyMap<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: HashMap::default(), last: 0 }
    }
}

impl<K: Copy + Eq + Hash, V> StickyMap<K, V> {
    /// The value of `key`, which is `make()` if it had none.
    #[inline(always)]
    pub fn entry(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        if self.entries.get(self.last).is_none_or(|entry| entry.0 != key) {
            self.turn_to(key, make);
        }
        &mut self.entries[self.last].1
    }

    #[inline(never)]
    fn turn_to(&mut self, key: K, make: impl FnOnce() -> V) {
        self.last = *self.places.entry(key).or_insert_with(|| {
            self.entries.push((key, make()));
            self.entries.len() - 1
        });
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.places.get(key).map(|&place| &self.entries[place].1)
    }

    /// In the order of their first use.
    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.entries.iter()
    }
}
