//! The ranges that a thread has pushed and not popped. Each domain has a stack of its own.

use crate::runtime::lock::Lock;
use crate::runtime::notices;
use std::collections::{BTreeMap, VecDeque};
use std::mem::ManuallyDrop;

/// How many ranges a thread remembers. Past that it is skipping pops, and the oldest will never end.
const MAX_RANGES: usize = 1 << 17;
/// How many stacks are kept although they are empty.
const IDLE_STACKS: usize = 64;

#[derive(Default)]
pub struct Stacks {
    ids: BTreeMap<u64, VecDeque<u64>>,
    count: usize,
}

impl Stacks {
    pub fn push(&mut self, domain: u64, id: u64) {
        if self.count < MAX_RANGES {
            self.count += 1;
        } else if self.ids.get_mut(&domain).and_then(VecDeque::pop_front).is_none() {
            // Another domain has taken the room.
            self.forget_one();
        }
        self.ids.entry(domain).or_default().push_back(id);
    }

    fn forget_one(&mut self) {
        if let Some((&domain, stack)) = self.ids.iter_mut().find(|(_, stack)| !stack.is_empty()) {
            stack.pop_front();
            self.remove_if_idle(domain);
        }
    }

    /// 0 if the domain has no range.
    pub fn pop(&mut self, domain: u64) -> u64 {
        let Some(id) = self.ids.get_mut(&domain).and_then(VecDeque::pop_back) else { return 0 };
        self.count -= 1;
        self.remove_if_idle(domain);
        id
    }

    fn remove_if_idle(&mut self, domain: u64) {
        if self.ids.len() > IDLE_STACKS && self.ids.get(&domain).is_some_and(VecDeque::is_empty) {
            self.ids.remove(&domain);
        }
    }
}

/// The lock keeps out only this thread's signal handlers.
struct Local(ManuallyDrop<Lock<Stacks>>);

impl Drop for Local {
    /// A handler that calls `exit` gets here, perhaps in the middle of a change.
    fn drop(&mut self) {
        if let Some(mut stacks) = self.0.try_lock() {
            *stacks = Stacks::default();
        }
    }
}

thread_local! {
    static LOCAL: Local = const { Local(ManuallyDrop::new(Lock::new(Stacks { ids: BTreeMap::new(), count: 0 }))) };
}

/// Changes this thread's stacks. `None` if the thread is ending, or a signal has interrupted another change.
#[inline]
pub fn change<T>(work: impl FnOnce(&mut Stacks) -> T) -> Option<T> {
    let outcome = LOCAL.try_with(|local| local.0.try_lock().map(|mut stacks| work(&mut stacks))).ok()?;
    if outcome.is_none() {
        notices::INTERRUPTED.raise();
    }
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipped_pops_take_bounded_memory_and_do_not_disturb_new_ranges() {
        for domains in [1, u64::MAX] {
            let mut stacks = Stacks::default();
            for id in 1..2 * MAX_RANGES as u64 {
                stacks.push(1 + id % domains, id);
                stacks.push(0, id);
                assert_eq!([stacks.pop(0), stacks.pop(0)], [id, 0]);
            }
            assert_eq!(stacks.ids.values().map(VecDeque::len).sum::<usize>(), stacks.count);
            assert!(stacks.count <= MAX_RANGES && stacks.ids.len() <= MAX_RANGES + IDLE_STACKS);
        }
    }
}
