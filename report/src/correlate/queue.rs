//! Values that leave in about the order that they came. Unlike a slab, this keeps neighbours
//! together in memory, which makes a report a third faster.

use std::collections::VecDeque;

/// It wraps, long after its value has left.
pub type Key = u32;

#[derive(Clone)]
pub struct Queue<T> {
    slots: VecDeque<Option<T>>,
    /// The key of the first slot.
    first: Key,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { slots: VecDeque::new(), first: 0 }
    }
}

impl<T> Queue<T> {
    /// How many slots it takes, gaps included.
    pub fn size(&self) -> usize {
        self.slots.len()
    }

    /// Adds `value`, and returns its key.
    #[inline(always)]
    pub fn push(&mut self, value: T) -> Key {
        let key = self.first.wrapping_add(self.slots.len() as Key);
        // In time the values pass through every slot, so spare ones cost real memory.
        if self.slots.len() == self.slots.capacity() {
            self.slots.reserve_exact(self.slots.len() / 8 + 1);
        }
        self.slots.push_back(Some(value));
        key
    }

    pub fn get(&self, key: Key) -> Option<&T> {
        self.slots.get(key.wrapping_sub(self.first) as usize)?.as_ref()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        self.slots.get_mut(key.wrapping_sub(self.first) as usize)?.as_mut()
    }

    #[inline(always)]
    pub fn remove(&mut self, key: Key) {
        if let Some(slot) = self.slots.get_mut(key.wrapping_sub(self.first) as usize) {
            *slot = None;
        }
        while let Some(None) = self.slots.front() {
            self.slots.pop_front();
            self.first = self.first.wrapping_add(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_at_most_an_eighth_to_spare_and_keeps_its_values_as_it_grows() {
        let mut queue = Queue::default();
        for value in 0..10_000 {
            assert_eq!(queue.push(value), value);
            if value % 2 == 1 {
                assert_eq!(queue.get_mut(value / 2).copied(), Some(value / 2));
                queue.remove(value / 2);
            }
            assert!(queue.slots.capacity() <= queue.size() * 9 / 8 + 2);
        }
    }
}
