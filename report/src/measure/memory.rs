//! The most device memory that one process had allocated at once.

use crate::read::MemoryChange;
use foldhash::HashMap;
use gputrace_trace::record::{Call, Memory, MemoryAction, Space};
use gputrace_trace::units::{Bytes, DeviceId, Handle};
use std::collections::BTreeMap;

struct Block {
    device: DeviceId,
    bytes: u64,
    context: Handle,
    references: u64,
}

/// Addresses, array handles and physical handles may be equal and mean different things.
type Name = (Space, Handle);

#[derive(Default)]
pub struct MemoryUse {
    blocks: HashMap<Name, Block>,
    /// The physical handle that is mapped at each address.
    mappings: BTreeMap<Handle, Handle>,
    /// What each device has now, and the most that it had.
    devices: HashMap<DeviceId, (u64, u64)>,
}

fn name(space: Space, address: Handle) -> Name {
    // Pool memory may be given to the plain free function, and the other way round.
    (if space == Space::Pool { Space::Device } else { space }, address)
}

impl MemoryUse {
    pub fn peak(&self, device: DeviceId) -> Bytes {
        Bytes(self.devices.get(&device).map_or(0, |&(_, peak)| peak))
    }

    pub fn now(&self, device: DeviceId) -> Bytes {
        Bytes(self.devices.get(&device).map_or(0, |&(now, _)| now))
    }

    /// Records that bring about the present state and the peaks, and count as nothing else.
    pub fn replay(&self) -> impl Iterator<Item = Memory> {
        let record = |action, (space, address): Name, device, bytes, owner| {
            let call = Call { device, continued: true, ..Call::default() };
            Memory { call, action, space, address, bytes: Bytes(bytes), owner, paused: true }
        };
        let peaks = self.devices.iter().flat_map(move |(&device, &(_, peak))| {
            [MemoryAction::Allocate, MemoryAction::Free]
                .map(|it| record(it, (Space::Device, Handle(0)), device, peak, Handle(0)))
        });
        let mut mapped = HashMap::<Handle, u64>::default();
        self.mappings.values().for_each(|&handle| *mapped.entry(handle).or_default() += 1);
        let blocks = self
            .blocks
            .iter()
            .map(move |(&name, it)| record(MemoryAction::Allocate, name, it.device, it.bytes, it.context));
        let mappings = self.mappings.iter().map(move |(&at, &handle)| {
            record(MemoryAction::Map, (Space::Physical, at), DeviceId::UNKNOWN, 0, handle)
        });
        // A handle that only its mappings keep alive has been released.
        let released = self.blocks.iter().filter(move |(name, it)| {
            name.0 == Space::Physical && mapped.get(&name.1) == Some(&it.references)
        });
        peaks
            .chain(blocks)
            .chain(mappings)
            .chain(released.map(move |(&name, it)| record(MemoryAction::Free, name, it.device, 0, Handle(0))))
    }

    /// Follows a call that ran.
    pub fn apply(&mut self, device: DeviceId, memory: &MemoryChange) {
        let MemoryChange { space, address, bytes, owner, .. } = *memory;
        match memory.action {
            MemoryAction::Allocate if !matches!(space, Space::Pinned | Space::Managed) => {
                self.remove(name(space, address));
                let (now, peak) = self.devices.entry(device).or_default();
                *now = now.saturating_add(bytes.0);
                *peak = (*peak).max(*now);
                let block = Block { device, bytes: bytes.0, context: owner, references: 1 };
                self.blocks.insert(name(space, address), block);
            }
            MemoryAction::Free => self.release(name(space, address)),
            MemoryAction::Retain => self.retain(address),
            MemoryAction::Map => {
                self.retain(owner);
                self.mappings.insert(address, owner);
            }
            MemoryAction::Unmap => {
                let range = address..Handle(address.0.saturating_add(bytes.0));
                let mapped: Vec<_> = self.mappings.range(range).map(|(&at, &handle)| (at, handle)).collect();
                for (at, handle) in mapped {
                    self.mappings.remove(&at);
                    self.release((Space::Physical, handle));
                }
            }
            MemoryAction::Reset => {
                let owned = self.blocks.iter().filter(|(_, block)| block.context == owner);
                owned.map(|(&name, _)| name).collect::<Vec<_>>().into_iter().for_each(|it| self.remove(it));
            }
            _ => {}
        }
    }

    fn retain(&mut self, handle: Handle) {
        if let Some(block) = self.blocks.get_mut(&(Space::Physical, handle)) {
            block.references += 1;
        }
    }

    fn release(&mut self, name: Name) {
        match self.blocks.get_mut(&name) {
            Some(block) if block.references > 1 => block.references -= 1,
            _ => self.remove(name),
        }
    }

    fn remove(&mut self, name: Name) {
        if let Some(block) = self.blocks.remove(&name) {
            let (now, _) = self.devices.entry(block.device).or_default();
            *now = now.saturating_sub(block.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MemoryAction::{Allocate, Free, Map, Reset, Unmap};
    use super::*;

    fn peak(steps: &[(MemoryAction, Space, u64, u64, u64)]) -> u64 {
        let mut memory = MemoryUse::default();
        for &(action, space, address, bytes, owner) in steps {
            let (address, bytes, owner) = (Handle(address), Bytes(bytes), Handle(owner));
            memory.apply(DeviceId(0), &MemoryChange { action, space, address, bytes, owner, paused: false });
        }
        memory.peak(DeviceId(0)).0
    }

    #[test]
    fn frees_and_resets_give_memory_back() {
        let steps = [
            (Allocate, Space::Pool, 1, 100, 0),
            (Free, Space::Device, 1, 0, 0),
            (Allocate, Space::Pinned, 2, 1000, 7),
            (Allocate, Space::Device, 3, 80, 7),
            (Reset, Space::Unknown, 0, 0, 7),
            (Allocate, Space::Device, 4, 90, 7),
        ];
        assert_eq!(peak(&steps), 100);
    }

    #[test]
    fn a_mapping_keeps_released_memory_alive() {
        let mapped = [
            (Allocate, Space::Physical, 1, 100, 0),
            (Map, Space::Physical, 4096, 100, 1),
            (Free, Space::Physical, 1, 0, 0),
        ];
        let more = [(Allocate, Space::Device, 1, 50, 7)];
        assert_eq!(peak(&[&mapped[..], &more].concat()), 150);
        assert_eq!(peak(&[&mapped[..], &[(Unmap, Space::Physical, 4096, 100, 0)], &more].concat()), 100);
    }
}
