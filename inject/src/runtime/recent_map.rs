//! A map of bounded size.

use foldhash::HashMap;
use std::hash::Hash;

/// It keeps at least the entries that were last inserted and weigh `limit` together, and at most twice that.
pub struct RecentMap<K, V> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
    /// Of all that has gone into `newer`.
    weight: usize,
    limit: usize,
    has_forgotten: bool,
}

impl<K: Hash + Eq, V> RecentMap<K, V> {
    pub fn new(limit: usize) -> Self {
        Self { newer: HashMap::default(), older: HashMap::default(), weight: 0, limit, has_forgotten: false }
    }

    /// Gives the value that it replaces. A key that is new adds `weight`.
    pub fn insert(&mut self, key: K, value: V, weight: usize) -> Option<V> {
        if let Some(known) = self.newer.get_mut(&key) {
            return Some(std::mem::replace(known, value));
        }
        let before = self.older.remove(&key);
        if self.weight >= self.limit {
            self.has_forgotten |= !self.older.is_empty();
            self.older = std::mem::take(&mut self.newer);
            self.weight = 0;
        }
        self.weight += weight;
        self.newer.insert(key, value);
        before
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    /// `weight` is what the key was inserted with.
    pub fn remove(&mut self, key: &K, weight: usize) -> Option<V> {
        self.newer.remove(key).inspect(|_| self.weight -= weight).or_else(|| self.older.remove(key))
    }

    /// Whether it has let any entry go.
    pub fn has_forgotten(&self) -> bool {
        self.has_forgotten
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_forgets_only_the_oldest_and_only_when_it_is_full() {
        let mut map = RecentMap::new(10);
        map.insert(0, 0, 1);
        for key in 1..1000 {
            map.insert(key, key, 1);
            assert_eq!(map.remove(&key, 1), Some(key));
        }
        assert_eq!((map.get(&0), map.has_forgotten()), (Some(&0), false));
        for key in 1..1000 {
            map.insert(key, key, 1);
        }
        assert!(map.has_forgotten() && map.newer.len() + map.older.len() <= 20);
        assert!((990..1000).all(|key| map.get(&key) == Some(&key)));
    }
}
