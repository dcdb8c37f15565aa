//! A map for keys that are mostly the same as last time, which then costs no hashing.

use foldhash::HashMap;
use std::hash::Hash;

#[derive(Clone)]
pub struct LastKeyCache<K, V> {
    entries: Vec<(K, V)>,
    indexes: HashMap<K, usize>,
    last: usize,
}

impl<K, V> Default for LastKeyCache<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), indexes: HashMap::default(), last: 0 }
    }
}

impl<K: Copy + Eq + Hash, V> LastKeyCache<K, V> {
    /// The value of `key`, which is `make()` if it had none.
    #[inline(always)]
    pub fn entry(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        if self.entries.get(self.last).is_none_or(|entry| entry.0 != key) {
            self.look_up(key, make);
        }
        &mut self.entries[self.last].1
    }

    #[inline(never)]
    fn look_up(&mut self, key: K, make: impl FnOnce() -> V) {
        self.last = *self.indexes.entry(key).or_insert_with(|| {
            self.entries.push((key, make()));
            self.entries.len() - 1
        });
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.indexes.get(key).map(|&index| &self.entries[index].1)
    }

    /// In the order of their first use.
    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.entries.iter()
    }
}
