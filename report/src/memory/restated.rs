//! The records in which a trim restates who held a process's memory, and the way back from them.

use super::ledger::{AllocatorPeaks, Amount, Holder, Moment, Place};
use super::process::ProcessMemory;
use gputrace_trace::record::{HolderKind, Holding, HoldingKind, Record, Space, Tensor, TensorAction};
use gputrace_trace::units::{Bytes, DeviceId, StackId, Time};
use std::cmp::Reverse;

/// How many holders of each stretch keep their floors.
const FLOORS: usize = 32;

fn holding(kind: HoldingKind, time: Time, place: Place, (holder, amount): (Holder, Amount)) -> Holding {
    let (Place { space, device }, Amount { bytes, blocks }) = (place, amount);
    Holding { kind, time, device, space, holder: holder.kind, stack: holder.stack, bytes, blocks, extent: 0 }
}

impl ProcessMemory {
    /// If it `goes_on`, the records of its blocks must follow. Without `has_stacks`, only totals are kept.
    pub fn as_records(&self, goes_on: bool, has_stacks: bool) -> Vec<Record> {
        let goes_on = goes_on && !self.is_over;
        let mut holdings = Vec::new();
        for (&place, ledger) in &self.ledgers {
            let totals = |in_use, held| [(Holder::IN_USE, in_use), (Holder::HELD, held)];
            let mut add = |kind, time, moment, totals: [(Holder, Bytes); 2]| {
                let totals = totals.map(|(holder, bytes)| (holder, Amount::uncounted(bytes)));
                let mut holders = Vec::from_iter(ledger.holders(moment));
                if !has_stacks {
                    let all = holders.iter().fold(Amount::default(), |all, &(_, amount)| all.plus(amount));
                    holders = vec![(Holder { kind: HolderKind::Allocation, stack: StackId(0) }, all)];
                }
                holders.sort_unstable_by_key(|&(holder, _)| holder);
                holdings
                    .extend(holders.into_iter().chain(totals).map(|entry| holding(kind, time, place, entry)));
            };
            for (kind, moment) in [(HoldingKind::Peak, Moment::Peak), (HoldingKind::Failure, Moment::Failure)]
            {
                if let Some(time) = ledger.time_of(moment) {
                    add(kind, time, Some(moment), totals(ledger.in_use_at(moment), ledger.held_at(moment)));
                }
            }
            if !goes_on {
                add(HoldingKind::End, Time(0), None, totals(ledger.in_use(), ledger.held()));
            }
            for (kind, peaks) in [(HolderKind::Tensor, ledger.pytorch), (HolderKind::Pool, ledger.pools)] {
                if let Some(AllocatorPeaks { in_use, held }) = peaks {
                    let entry = (Holder { kind, stack: StackId(0) }, Amount::uncounted(in_use));
                    holdings.push(Holding {
                        extent: held.0,
                        ..holding(HoldingKind::Allocator, Time(0), place, entry)
                    });
                }
            }
        }
        if has_stacks {
            holdings.extend(self.floors());
        }
        let mut records = Vec::from_iter(holdings.into_iter().map(Record::Holding));
        records.extend(self.failures.latest.iter().copied().map(Record::OutOfMemory));
        if goes_on {
            records.extend(self.live_tensors().into_iter().map(Record::Tensor));
        }
        records
    }

    fn floors(&self) -> impl Iterator<Item = Holding> {
        self.history.stretches.iter().flat_map(|stretch| {
            let mut floors = stretch.floors.clone();
            floors.sort_by_key(|(_, floor)| Reverse(floor.bytes));
            floors.truncate(FLOORS);
            floors.sort_by_key(|&(key, _)| key);
            // A stretch with no floor at all still takes its place.
            if floors.is_empty() {
                floors.push(((Place::of(Space::Device, DeviceId(0)), Holder::IN_USE), Amount::default()));
            }
            floors.into_iter().map(|((place, holder), floor)| Holding {
                extent: self.history.width,
                ..holding(HoldingKind::Floor, stretch.began, place, (holder, floor))
            })
        })
    }

    /// Each has the allocator's present total, so they bring about no new peak.
    fn live_tensors(&self) -> Vec<Tensor> {
        let mut tensors = Vec::new();
        for (&place, ledger) in self.ledgers.iter().filter(|(_, ledger)| ledger.pytorch.is_some()) {
            let others = ledger.holders(None).find(|&(holder, _)| holder == Holder::OTHER_TENSORS);
            let in_use = ledger.tensors + others.map_or(Bytes(0), |(_, amount)| amount.bytes);
            let totals =
                Tensor { device: place.device, action: TensorAction::Totals, in_use, ..Tensor::default() };
            tensors.push(totals);
            for (&address, live) in self.tensors.iter().filter(|(_, live)| live.place == place) {
                let (bytes, stack) = (live.bytes, live.holder.stack);
                tensors.push(Tensor { action: TensorAction::Allocate, address, bytes, stack, ..totals });
            }
        }
        tensors.sort_by_key(|tensor| (tensor.device, tensor.address));
        tensors
    }

    /// Takes each record of the process that is no operation.
    pub(crate) fn restore(&mut self, record: &Record) {
        match *record {
            Record::OutOfMemory(failure) => self.failures.restore(failure),
            Record::Holding(holding) => self.restore_holding(holding),
            _ => {}
        }
    }

    fn restore_holding(&mut self, holding: Holding) {
        let Holding { time, bytes, blocks, extent, .. } = holding;
        let place = Place::of(holding.space, holding.device);
        let (holder, amount) =
            (Holder { kind: holding.holder, stack: holding.stack }, Amount { bytes, blocks });
        if holding.kind == HoldingKind::Floor {
            return self.history.restore(time, extent, (place, holder), amount);
        }
        let ledger = self.ledgers.entry(place).or_default();
        let peaks = Some(AllocatorPeaks { in_use: bytes, held: Bytes(extent) });
        match (holding.kind, holder.kind) {
            (HoldingKind::Peak, _) => ledger.restore(Moment::Peak, time, holder, amount),
            (HoldingKind::Failure, _) => ledger.restore(Moment::Failure, time, holder, amount),
            (HoldingKind::End, HolderKind::Held) => {
                ledger.settle(bytes);
                self.is_over = true;
            }
            (HoldingKind::End, _) if !holder.is_total() => {
                ledger.change(holder, |before| before.plus(amount))
            }
            (HoldingKind::Allocator, HolderKind::Tensor) => ledger.pytorch = peaks,
            (HoldingKind::Allocator, HolderKind::Pool) => ledger.pools = peaks,
            _ => {}
        }
    }
}
