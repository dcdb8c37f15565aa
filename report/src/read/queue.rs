//! Values that leave in about the order that they came. Unlike a slab, this keeps neighbours
//! together in memory, which makes a report a third faster.

use std::collections::VecDeque;

pub struct Queue<T> {
    slots: VecDeque<Option<T>>,
    /// The key of the first slot.
    first: usize,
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
    pub fn push(&mut self, value: T) -> usize {
        self.slots.push_back(Some(value));
        self.first + self.slots.len() - 1
    }

    pub fn get_mut(&mut self, key: usize) -> Option<&mut T> {
        self.slots.get_mut(key.checked_sub(self.first)?)?.as_mut()
    }

    pub fn remove(&mut self, key: usize) -> Option<T> {
        let value = self.slots.get_mut(key.checked_sub(self.first)?)?.take();
        while let Some(None) = self.slots.front() {
            self.slots.pop_front();
            self.first += 1;
        }
        value
    }
}
