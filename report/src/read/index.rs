//! Finds a waiting call by its correlation id.
//!
//! Ids rise by small steps, so an id's low bits are its place. Neighbours then lie together in
//! memory, as they do not in a hash table.

use super::queue::Key;
use foldhash::HashMap;
use gputrace_trace::units::Correlation;

const FREE: (Correlation, Key) = (Correlation(0), 0);

pub struct Index {
    /// Their number is a power of two.
    places: Vec<(Correlation, Key)>,
    /// Those whose place was taken by a later one.
    displaced: HashMap<Correlation, Key>,
}

impl Default for Index {
    fn default() -> Self {
        Self { places: vec![FREE], displaced: HashMap::default() }
    }
}

impl Index {
    #[inline(always)]
    fn place(&mut self, id: Correlation) -> &mut (Correlation, Key) {
        let mask = self.places.len() - 1;
        &mut self.places[id.0 as usize & mask]
    }

    /// Ids wrap, and then mean their latest call. `waiting` is how many calls there are.
    #[inline(always)]
    pub fn insert(&mut self, id: Correlation, key: Key, waiting: usize) {
        if waiting * 2 > self.places.len() {
            self.enlarge();
        }
        let (other, its_key) = std::mem::replace(self.place(id), (id, key));
        if other != FREE.0 && other != id {
            self.displaced.insert(other, its_key);
        }
    }

    #[cold]
    fn enlarge(&mut self) {
        let larger = vec![FREE; self.places.len() * 2];
        for held in std::mem::replace(&mut self.places, larger).into_iter().filter(|held| held.0 != FREE.0) {
            *self.place(held.0) = held;
        }
    }

    #[inline(always)]
    pub fn get(&mut self, id: Correlation) -> Option<Key> {
        let (held, key) = *self.place(id);
        if held == id && id != FREE.0 { Some(key) } else { self.displaced.get(&id).copied() }
    }

    #[inline(always)]
    pub fn remove(&mut self, id: Correlation, key: Key) {
        if *self.place(id) == (id, key) {
            *self.place(id) = FREE;
        } else if !self.displaced.is_empty() && self.displaced.get(&id) == Some(&key) {
            self.displaced.remove(&id);
        }
    }
}
