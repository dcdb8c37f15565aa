//! Finds a waiting call by its correlation id.
//!
//! Ids rise by small steps, so an id's low bits are its slot. Neighbours then lie together in
//! memory, as they do not in a hash table.

use super::queue::Key;
use foldhash::HashMap;
use gputrace_trace::units::Correlation;

const FREE: (Correlation, Key) = (Correlation(0), 0);

#[derive(Clone)]
pub struct Index {
    /// Their number is a power of two.
    slots: Vec<(Correlation, Key)>,
    /// Those whose slot was taken by a later one.
    displaced: HashMap<Correlation, Key>,
}

impl Default for Index {
    fn default() -> Self {
        Self { slots: vec![FREE], displaced: HashMap::default() }
    }
}

impl Index {
    #[inline(always)]
    fn slot(&mut self, id: Correlation) -> &mut (Correlation, Key) {
        let mask = self.slots.len() - 1;
        &mut self.slots[id.0 as usize & mask]
    }

    /// Ids wrap, and then mean their latest call. `waiting` is how many calls there are.
    #[inline(always)]
    pub fn insert(&mut self, id: Correlation, key: Key, waiting: usize) {
        if waiting * 2 > self.slots.len() {
            self.enlarge();
        }
        let (other, its_key) = std::mem::replace(self.slot(id), (id, key));
        if other != FREE.0 && other != id {
            self.displaced.insert(other, its_key);
        }
    }

    #[cold]
    fn enlarge(&mut self) {
        let larger = vec![FREE; self.slots.len() * 2];
        for held in std::mem::replace(&mut self.slots, larger).into_iter().filter(|held| held.0 != FREE.0) {
            *self.slot(held.0) = held;
        }
    }

    #[inline(always)]
    pub fn get(&mut self, id: Correlation) -> Option<Key> {
        let (held, key) = *self.slot(id);
        if held == id && id != FREE.0 { Some(key) } else { self.displaced.get(&id).copied() }
    }

    #[inline(always)]
    pub fn remove(&mut self, id: Correlation, key: Key) {
        if *self.slot(id) == (id, key) {
            *self.slot(id) = FREE;
        } else if !self.displaced.is_empty() && self.displaced.get(&id) == Some(&key) {
            self.displaced.remove(&id);
        }
    }
}
