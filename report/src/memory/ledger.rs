//! Who holds how much of one kind of memory: now, at the peak, and when it last ran out.

use foldhash::HashMap;
use gputrace_trace::record::{HolderKind, Space};
use gputrace_trace::units::{Bytes, DeviceId, StackId, Time};

/// No process has more. A damaged trace may name any number.
const MAX_GPUS: u32 = 128;

/// The memory of one GPU, or a process's pinned or managed memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// It is unknown for the other two, so the GPUs come first.
    pub device: DeviceId,
    /// `Device`, `Pinned` or `Managed`.
    pub space: Space,
}

impl Place {
    /// Where an allocation for `device` lies. Physical memory of no device is on the host.
    pub fn of(space: Space, device: DeviceId) -> Self {
        match space {
            Space::Pinned | Space::Managed => Self { space, device: DeviceId::UNKNOWN },
            Space::Physical if device == DeviceId::UNKNOWN => Self { space: Space::Pinned, device },
            _ if device.0 >= MAX_GPUS => Self { space: Space::Device, device: DeviceId::UNKNOWN },
            _ => Self { space: Space::Device, device },
        }
    }

    pub fn is_gpu(self) -> bool {
        self.space == Space::Device
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Holder {
    pub kind: HolderKind,
    /// That which allocated it.
    pub stack: StackId,
}

impl Holder {
    pub const OTHER_TENSORS: Self = Self { kind: HolderKind::OtherTensors, stack: StackId(0) };
    pub const IN_USE: Self = Self { kind: HolderKind::InUse, stack: StackId(0) };
    pub const HELD: Self = Self { kind: HolderKind::Held, stack: StackId(0) };

    pub fn is_total(self) -> bool {
        matches!(self.kind, HolderKind::InUse | HolderKind::Held)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub bytes: Bytes,
    /// How many allocations or tensors that is.
    pub blocks: u64,
}

impl Amount {
    pub fn one(bytes: Bytes) -> Self {
        Self { bytes, blocks: 1 }
    }

    pub fn uncounted(bytes: Bytes) -> Self {
        Self { bytes, blocks: 0 }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, blocks: self.blocks.saturating_add(other.blocks) }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(other.bytes),
            blocks: self.blocks.saturating_sub(other.blocks),
        }
    }

    pub fn min(self, other: Self) -> Self {
        Self { bytes: self.bytes.min(other.bytes), blocks: self.blocks.min(other.blocks) }
    }
}

/// A moment at which the ledger remembers every holder's amount.
#[derive(Clone, Copy)]
pub enum Moment {
    Peak,
    Failure,
}

/// A moment moves with each new peak, so nothing is copied then. An account saves its amount when it next changes.
#[derive(Clone, Copy, Default)]
struct Account {
    now: Amount,
    /// The least since the floors were last taken.
    floor: Amount,
    /// For each moment: how often it had moved when this was saved, and the amount at that moment.
    saved: [(u64, Amount); 2],
}

impl Account {
    fn at(&self, moment: Moment, moves: &[u64; 2]) -> Amount {
        let (saved_at, amount) = self.saved[moment as usize];
        if saved_at == moves[moment as usize] { amount } else { self.now }
    }

    fn set(&mut self, amount: Amount, moves: &[u64; 2]) {
        self.saved =
            [Moment::Peak, Moment::Failure].map(|moment| (moves[moment as usize], self.at(moment, moves)));
        self.now = amount;
        self.floor = self.floor.min(amount);
    }
}

/// The most that an allocator had in use, and the most that it held.
#[derive(Clone, Copy, Default)]
pub struct AllocatorPeaks {
    pub in_use: Bytes,
    pub held: Bytes,
}

#[derive(Clone, Default)]
pub struct Ledger {
    accounts: HashMap<Holder, Account>,
    /// That of all holders. [`Ledger::settle`] brings the totals up to it.
    sum: Amount,
    in_use: Account,
    held: Account,
    moves: [u64; 2],
    times: [Option<Time>; 2],
    /// The tensors that are known singly.
    pub(super) tensors: Bytes,
    /// These two are `None` until that allocator is seen.
    pub pytorch: Option<AllocatorPeaks>,
    pub pools: Option<AllocatorPeaks>,
}

impl Ledger {
    pub(super) fn change(&mut self, holder: Holder, change: impl FnOnce(Amount) -> Amount) {
        let account = self.accounts.entry(holder).or_default();
        let amount = change(account.now);
        self.sum = self.sum.minus(account.now).plus(amount);
        account.set(amount, &self.moves);
    }

    /// Ends the changes of one operation, after which the process has `held` from the driver.
    pub(super) fn settle(&mut self, held: Bytes) {
        self.in_use.set(self.sum, &self.moves);
        self.held.set(Amount::uncounted(held.max(self.sum.bytes)), &self.moves);
    }

    pub(super) fn note_peak(&mut self, time: Time) {
        if self.in_use() > self.in_use_at(Moment::Peak) {
            self.mark(Moment::Peak, time);
        }
    }

    pub(super) fn mark(&mut self, moment: Moment, time: Time) {
        self.moves[moment as usize] += 1;
        self.times[moment as usize] = Some(time);
    }

    /// Sets what a holder had at a moment that a trim has removed. It must come before any change.
    pub(super) fn restore(&mut self, moment: Moment, time: Time, holder: Holder, amount: Amount) {
        self.times[moment as usize] = Some(time);
        let moves = self.moves[moment as usize];
        let account = match holder.kind {
            HolderKind::InUse => &mut self.in_use,
            HolderKind::Held => &mut self.held,
            _ => self.accounts.entry(holder).or_default(),
        };
        account.saved[moment as usize] = (moves, account.at(moment, &self.moves).plus(amount));
    }

    /// The least that each holder has had since the last call, where that is anything.
    pub(super) fn take_floors(&mut self) -> impl Iterator<Item = (Holder, Amount)> {
        let accounts = self.accounts.iter_mut().map(|(&holder, account)| (holder, account));
        let floors = accounts
            .chain([(Holder::IN_USE, &mut self.in_use)])
            .map(|(holder, account)| (holder, std::mem::replace(&mut account.floor, account.now)));
        floors.filter(|(_, floor)| floor.bytes.0 > 0)
    }

    /// Whether an allocator has been seen that keeps memory unused.
    pub fn has_cache(&self) -> bool {
        self.pytorch.is_some() || self.pools.is_some()
    }

    pub fn in_use(&self) -> Bytes {
        self.in_use.now.bytes
    }

    pub fn held(&self) -> Bytes {
        self.held.now.bytes
    }

    pub fn in_use_at(&self, moment: Moment) -> Bytes {
        self.in_use.at(moment, &self.moves).bytes
    }

    pub fn held_at(&self, moment: Moment) -> Bytes {
        self.held.at(moment, &self.moves).bytes
    }

    /// `None` if there has been no such moment.
    pub fn time_of(&self, moment: Moment) -> Option<Time> {
        self.times[moment as usize]
    }

    /// Those that had anything at that moment, or with `None` have anything now.
    pub fn holders(&self, moment: Option<Moment>) -> impl Iterator<Item = (Holder, Amount)> {
        let amounts = self.accounts.iter().map(move |(&holder, account)| {
            (holder, moment.map_or(account.now, |moment| account.at(moment, &self.moves)))
        });
        amounts.filter(|(_, amount)| amount.bytes.0 > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeMap;

    proptest! {
        #[test]
        fn the_holders_at_the_peak_are_those_of_a_copy_made_then(
            changes in prop::collection::vec((0u32..5, 0u64..50), 1..60)
        ) {
            let mut ledger = Ledger::default();
            let (mut now, mut at_peak) = (BTreeMap::new(), BTreeMap::new());
            for (stack, bytes) in changes {
                let holder = Holder { kind: HolderKind::Allocation, stack: StackId(stack) };
                ledger.change(holder, |_| Amount::one(Bytes(bytes)));
                ledger.settle(Bytes(0));
                ledger.note_peak(Time(1));
                now.insert(stack, bytes);
                now.retain(|_, bytes| *bytes > 0);
                if now.values().sum::<u64>() > at_peak.values().sum() {
                    at_peak = now.clone();
                }
            }
            let found = ledger.holders(Some(Moment::Peak)).map(|(holder, amount)| (holder.stack.0, amount.bytes.0));
            prop_assert_eq!(ledger.in_use_at(Moment::Peak).0, at_peak.values().sum::<u64>());
            prop_assert_eq!(BTreeMap::from_iter(found), at_peak);
        }
    }
}
