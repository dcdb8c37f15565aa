//! The device memory that each process has allocated, and the most that it had at once.

use super::Pass;
use crate::attribute::Event;
use crate::metadata::PerProcess;
use crate::op::{MemoryChange, Work};
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::{Call, Memory, MemoryAction, Space};
use gputrace_trace::units::{Bytes, DeviceId, Handle, StackId};
use std::collections::BTreeMap;

pub type DeviceMemory = PerProcess<MemoryUse>;

impl Pass for DeviceMemory {
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        if let Work::Memory(memory) = &event.op.work
            && event.ran
        {
            self[event.process.index].apply(event.op.device, memory, event.op.stack);
        }
    }
}

#[derive(Clone)]
struct Block {
    device: DeviceId,
    bytes: Bytes,
    context: Handle,
    references: u64,
    space: Space,
    stack: StackId,
}

impl Block {
    fn is_on_device(&self) -> bool {
        !matches!(self.space, Space::Pinned | Space::Managed)
    }
}

/// Addresses, array handles and physical handles may be equal and mean different things.
pub type Name = (Space, Handle);

#[derive(Clone, Copy, Default)]
struct Usage {
    outside_pools: Bytes,
    in_pools: Bytes,
    /// What the pools hold, in use or not. It stays 0 if the driver does not tell.
    reserved: Bytes,
    peak: Bytes,
}

impl Usage {
    fn now(&self) -> Bytes {
        self.outside_pools + self.in_pools.max(self.reserved)
    }

    fn part_of(&mut self, block: &Block) -> &mut Bytes {
        if block.space == Space::Pool { &mut self.in_pools } else { &mut self.outside_pools }
    }
}

#[derive(Clone, Default)]
pub struct MemoryUse {
    blocks: HashMap<Name, Block>,
    /// The physical handle that is mapped at each address.
    mappings: BTreeMap<Handle, Handle>,
    /// The blocks that go with each context.
    owned: HashMap<Handle, HashSet<Name>>,
    pools: HashMap<Handle, (DeviceId, Bytes)>,
    devices: HashMap<DeviceId, Usage>,
    has_pool_blocks: bool,
    has_pool_sizes: bool,
    /// The blocks that the latest call gave up.
    released: Vec<Name>,
    /// The frees of memory whose allocation was not seen.
    pub unknown_frees: u64,
}

pub fn name(space: Space, address: Handle) -> Name {
    // These share one address space, and memory may be given to the free function of another of them.
    (
        if matches!(space, Space::Pool | Space::Pinned | Space::Managed) { Space::Device } else { space },
        address,
    )
}

impl MemoryUse {
    pub fn peak(&self, device: DeviceId) -> Bytes {
        self.devices.get(&device).map_or(Bytes(0), |usage| usage.peak)
    }

    pub fn now(&self, device: DeviceId) -> Bytes {
        self.devices.get(&device).map_or(Bytes(0), Usage::now)
    }

    /// What its stream-ordered pools have in use and hold. `None` if they hold nothing.
    pub fn pools(&self, device: DeviceId) -> Option<(Bytes, Bytes)> {
        let usage = self.devices.get(&device)?;
        Some((usage.in_pools, usage.in_pools.max(usage.reserved))).filter(|(_, held)| held.0 > 0)
    }

    pub fn released(&self) -> &[Name] {
        &self.released
    }

    /// Whether it has used a pool whose size is not known.
    pub fn leaves_pools_out(&self) -> bool {
        self.has_pool_blocks && !self.has_pool_sizes
    }

    /// Records that bring about the present state and the peaks, and count as nothing else.
    pub fn as_records(&self) -> Vec<Memory> {
        let record = |action, (space, address): Name, device| {
            let call = Call { device, continued: true, ..Call::default() };
            Memory { call, action, space, address, paused: true, ..Memory::default() }
        };
        let mut records = Vec::new();
        for (&device, usage) in &self.devices {
            for action in [MemoryAction::Allocate, MemoryAction::Free] {
                records
                    .push(Memory { bytes: usage.peak, ..record(action, (Space::Device, Handle(0)), device) });
            }
        }
        for (&pool, &(device, bytes)) in &self.pools {
            records.push(Memory { bytes, ..record(MemoryAction::Reserve, (Space::Pool, pool), device) });
        }
        for (&(_, address), block) in &self.blocks {
            let allocation = record(MemoryAction::Allocate, (block.space, address), block.device);
            records.push(Memory {
                bytes: block.bytes,
                owner: block.context,
                stack: block.stack,
                ..allocation
            });
        }
        let mut times_mapped = HashMap::<Handle, u64>::default();
        for (&address, &handle) in &self.mappings {
            *times_mapped.entry(handle).or_default() += 1;
            let mapping = record(MemoryAction::Map, (Space::Physical, address), DeviceId::UNKNOWN);
            records.push(Memory { owner: handle, ..mapping });
        }
        // A handle that only its mappings keep alive has been released.
        for (&(space, handle), block) in &self.blocks {
            if space == Space::Physical && times_mapped.get(&handle) == Some(&block.references) {
                records.push(record(MemoryAction::Free, (space, handle), block.device));
            }
        }
        records
    }

    /// Follows a call that ran.
    fn apply(&mut self, device: DeviceId, memory: &MemoryChange, stack: StackId) {
        let MemoryChange { space, address, bytes, owner, .. } = *memory;
        self.released.clear();
        match memory.action {
            MemoryAction::Allocate => {
                self.remove(name(space, address));
                let block = Block { device, bytes, context: owner, references: 1, space, stack };
                if block.is_on_device() {
                    let usage = self.devices.entry(device).or_default();
                    *usage.part_of(&block) += bytes;
                    usage.peak = usage.peak.max(usage.now());
                }
                self.has_pool_blocks |= space == Space::Pool;
                self.owned.entry(owner).or_default().insert(name(space, address));
                self.blocks.insert(name(space, address), block);
            }
            MemoryAction::Reserve => self.reserve(address, device, bytes),
            MemoryAction::Free => {
                self.unknown_frees +=
                    u64::from(address.0 != 0 && !self.blocks.contains_key(&name(space, address)));
                self.release(name(space, address));
            }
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
                for name in self.owned.remove(&owner).unwrap_or_default() {
                    self.remove(name);
                }
            }
            _ => {}
        }
    }

    fn reserve(&mut self, pool: Handle, device: DeviceId, bytes: Bytes) {
        self.has_pool_sizes = true;
        if let Some((device, before)) = self.pools.insert(pool, (device, bytes)) {
            let usage = self.devices.entry(device).or_default();
            usage.reserved = usage.reserved.saturating_sub(before);
        }
        let usage = self.devices.entry(device).or_default();
        usage.reserved += bytes;
        usage.peak = usage.peak.max(usage.now());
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
            if block.is_on_device() {
                let part = self.devices.entry(block.device).or_default().part_of(&block);
                *part = part.saturating_sub(block.bytes);
            }
            self.released.push(name);
            if let Some(owned) = self.owned.get_mut(&block.context) {
                owned.remove(&name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::MemoryAction::{Allocate, Free, Map, Reserve, Reset, Unmap};
    use super::*;

    fn peak(steps: &[(MemoryAction, Space, u64, u64, u64)]) -> u64 {
        let mut memory = MemoryUse::default();
        for &(action, space, address, bytes, owner) in steps {
            let change = MemoryChange {
                action,
                space,
                address: Handle(address),
                bytes: Bytes(bytes),
                owner: Handle(owner),
                paused: false,
            };
            memory.apply(DeviceId(0), &change, StackId(0));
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
    fn a_pool_counts_with_all_that_it_holds_until_it_gives_that_back() {
        let used = [
            (Reserve, Space::Pool, 9, 128, 0),
            (Allocate, Space::Pool, 1, 100, 0),
            (Free, Space::Pool, 1, 0, 0),
        ];
        let more = [(Allocate, Space::Device, 2, 50, 7)];
        assert_eq!(peak(&[&used[..], &more].concat()), 178);
        assert_eq!(peak(&[&used[..], &[(Reserve, Space::Pool, 9, 0, 0)], &more].concat()), 128);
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
