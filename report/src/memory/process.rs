//! Follows each allocation and tensor of one process, from its birth to its free.

use super::allocators::Allocator;
use super::failures::{Asker, Failures};
use super::history::History;
use super::ledger::{AllocatorPeaks, Amount, Holder, Ledger, Moment, Place};
use super::spans::Spans;
use crate::attribute::{Event, RangeName};
use crate::metadata::ProcessInfo;
use crate::op::{MemoryChange, TensorChange};
use crate::passes::memory::{MemoryUse, Name, name};
use foldhash::HashMap;
use gputrace_trace::record::{
    Call, HolderKind, MemoryAction, OUT_OF_MEMORY, OutOfMemory, Space, TensorAction,
};
use gputrace_trace::units::{Bytes, Handle, StackId, Time};
use std::collections::BTreeMap;
use std::sync::Arc;

/// An allocation or a tensor that has not been freed.
#[derive(Clone)]
pub struct Live {
    pub place: Place,
    pub holder: Holder,
    pub bytes: Bytes,
    /// The time of the scope that it was made in, and the ranges. `None` if that was not selected.
    pub origin: Option<(Time, Arc<[RangeName]>)>,
}

#[derive(Clone, Default)]
pub struct ProcessMemory {
    pub ledgers: BTreeMap<Place, Ledger>,
    pub history: History,
    pub failures: Failures,
    pub spans: Spans,
    pub tensors: HashMap<Handle, Live>,
    blocks: HashMap<Name, Live>,
    /// Those that went with their context. The program never freed them, so they count unless it goes on.
    abandoned: Vec<Live>,
    /// The blocks of PyTorch's cache on the GPUs where no tensor has been seen yet.
    unopened: Vec<Name>,
    allocators: HashMap<(StackId, Space), Option<Allocator>>,
    /// The ranges of the latest allocation.
    ranges: Arc<[RangeName]>,
    /// How often recording had been switched by the latest tensor.
    switches: usize,
    /// Python is shutting down, and no more is followed.
    pub is_over: bool,
}

impl ProcessMemory {
    /// All that the program has not freed.
    pub fn live(&self) -> impl Iterator<Item = &Live> {
        self.blocks.values().chain(self.tensors.values()).chain(&self.abandoned)
    }

    /// Whether some of the place's memory is known only as an allocator's blocks.
    pub fn has_blocks(&self, place: Place) -> bool {
        let Some(ledger) = self.ledgers.get(&place) else { return false };
        let mut holders = [None, Some(Moment::Peak)].into_iter().flat_map(|moment| ledger.holders(moment));
        holders.any(|(holder, _)| holder.kind == HolderKind::Blocks)
    }

    pub fn has_tensors(&self) -> bool {
        self.ledgers.values().any(|ledger| ledger.pytorch.is_some())
    }

    /// Whether it is known how much of the place's memory was in use. That takes stacks, which tell a cache.
    pub fn knows_use(&self, process: &ProcessInfo, place: Place) -> bool {
        !process.stacks.is_empty() && !self.has_blocks(place)
    }

    /// The same for all its GPUs.
    pub fn knows_gpu_use(&self, process: &ProcessInfo) -> bool {
        self.ledgers.keys().all(|&place| place.space == Space::Pinned || self.knows_use(process, place))
    }

    /// Whether what is live at the end of the trace was never freed.
    pub fn knows_leaks(&self, process: &ProcessInfo) -> bool {
        let misses_frees = self.has_tensors() && (process.is_paused() || process.windows.len() > 2);
        self.ledgers.is_empty()
            || (self.knows_gpu_use(process)
                && process.has_exited()
                && process.losses.others == 0
                && !misses_frees)
    }

    /// Takes a call to the driver, once `driver` has followed it.
    pub(super) fn follow_call(
        &mut self,
        event: &Event<'_>,
        call: &Call,
        change: &MemoryChange,
        driver: &MemoryUse,
    ) {
        let place = Place::of(change.space, event.op.device);
        match change.action {
            MemoryAction::Shutdown => return self.is_over = true,
            MemoryAction::Available => return self.failures.available = Some((call.thread, change.bytes)),
            MemoryAction::Allocate if call.result == OUT_OF_MEMORY => {
                let asker = match self.allocator(event, change.space) {
                    Some(_) => Asker::Allocator,
                    None if event.op.stack.0 == 0 => Asker::Unknown,
                    None => Asker::Program,
                };
                return self.fail(event, call, place, change.bytes, asker);
            }
            _ if !event.ran => return,
            _ => {}
        }
        for released in driver.released() {
            let Some(live) = self.blocks.remove(released) else { continue };
            let is_own_test = |(scope, _): &(Time, _)| event.test().is_some() && *scope == scope_of(event);
            if change.action == MemoryAction::Reset && !live.origin.as_ref().is_some_and(is_own_test) {
                self.abandoned.push(live);
            } else {
                self.remove(&live);
            }
        }
        if change.action == MemoryAction::Allocate && change.address.0 != 0 {
            self.allocate(event, call, place, change, driver);
        }
        self.settle(event, call, driver);
    }

    fn allocate(
        &mut self,
        event: &Event<'_>,
        call: &Call,
        place: Place,
        change: &MemoryChange,
        driver: &MemoryUse,
    ) {
        if !self.abandoned.is_empty() {
            std::mem::take(&mut self.abandoned).iter().for_each(|live| self.remove(live));
            self.settle_totals(driver);
            self.spans.set_level(self.level(), call.start, None);
        }
        let allocator = self.allocator(event, change.space);
        self.failures.add_success(change.bytes, allocator.is_some());
        let name = name(change.space, change.address);
        if allocator == Some(Allocator::PyTorch) && place.is_gpu() {
            if self.ledgers.get(&place).is_some_and(|ledger| ledger.pytorch.is_some()) {
                return;
            }
            // The list would grow for ever where tensors are not followed.
            if self.unopened.len() == self.unopened.capacity() {
                self.unopened.sort_unstable();
                self.unopened.dedup();
                self.unopened.retain(|name| self.blocks.contains_key(name));
                self.unopened.reserve(self.unopened.len());
            }
            self.unopened.push(name);
        }
        let kind = match (allocator, change.space) {
            (Some(_), _) => HolderKind::Blocks,
            (None, Space::Pool) => HolderKind::Pool,
            (None, _) => HolderKind::Allocation,
        };
        let live = self.add(event, place, kind, change.bytes);
        self.blocks.insert(name, live);
    }

    /// Takes a report of PyTorch's allocator.
    pub(super) fn follow_tensor(
        &mut self,
        event: &Event<'_>,
        call: &Call,
        change: &TensorChange,
        driver: &MemoryUse,
    ) {
        let place = Place::of(Space::Device, event.op.device);
        if self.ledgers.entry(place).or_default().pytorch.is_none() {
            self.open_blocks(place, call.start, driver);
        }
        // A pause leaves frees out.
        let switches = event.process.windows.partition_point(|window| window.time <= call.start);
        if switches > self.switches {
            // What a trim restates is from the last stretch that it removed.
            if std::mem::replace(&mut self.switches, switches) > 0 || event.run().detail_from.is_none() {
                self.forget_tensors();
            }
        }
        if matches!(change.action, TensorAction::Allocate | TensorAction::Free)
            && let Some(live) = self.tensors.remove(&change.address)
        {
            self.remove(&live);
        }
        if change.action == TensorAction::Allocate {
            self.failures.add_success(change.bytes, false);
            let live = self.add(event, place, HolderKind::Tensor, change.bytes);
            self.tensors.insert(change.address, live);
        }
        // Only a lost record can make the known ones more than all.
        if self.ledgers[&place].tensors > change.in_use {
            self.forget_tensors();
        }
        let ledger = self.ledgers.entry(place).or_default();
        let others = change.in_use.saturating_sub(ledger.tensors);
        ledger.change(Holder::OTHER_TENSORS, |_| Amount::uncounted(others));
        if may_be_peak(event) {
            raise(&mut ledger.pytorch, change.in_use, change.held);
        }
        self.settle(event, call, driver);
        if change.action == TensorAction::Fail {
            self.fail(event, call, place, change.bytes, Asker::PyTorch);
        }
    }

    /// From its first tensor on, the blocks of PyTorch's cache are not in use themselves.
    #[cold]
    fn open_blocks(&mut self, place: Place, time: Time, driver: &MemoryUse) {
        let is_here = |name: &mut Name| self.blocks.get(name).is_some_and(|live| live.place == place);
        for name in Vec::from_iter(self.unopened.extract_if(.., is_here)) {
            if let Some(live) =
                self.blocks.get(&name).filter(|live| live.holder.kind == HolderKind::Blocks).cloned()
            {
                self.blocks.remove(&name);
                self.remove(&live);
            }
        }
        self.settle_totals(driver);
        let is_peak_wrong = self.has_blocks(place);
        let ledger = self.ledgers.entry(place).or_default();
        ledger.pytorch = Some(AllocatorPeaks::default());
        if is_peak_wrong {
            ledger.mark(Moment::Peak, time);
        }
        self.spans.restart(self.level());
    }

    /// They go on as part of the allocator's total.
    fn forget_tensors(&mut self) {
        for (_, live) in std::mem::take(&mut self.tensors) {
            self.remove(&live);
            let ledger = self.ledgers.entry(live.place).or_default();
            ledger.change(Holder::OTHER_TENSORS, |others| others.plus(Amount::uncounted(live.bytes)));
        }
    }

    fn allocator(&mut self, event: &Event<'_>, space: Space) -> Option<Allocator> {
        let stack = event.op.stack;
        let find = || Allocator::of(event.metadata, event.process, stack, space);
        *self.allocators.entry((stack, space)).or_insert_with(find)
    }

    fn add(&mut self, event: &Event<'_>, place: Place, kind: HolderKind, bytes: Bytes) -> Live {
        let holder = Holder { kind, stack: event.op.stack };
        let ledger = self.ledgers.entry(place).or_default();
        ledger.change(holder, |amount| amount.plus(Amount::one(bytes)));
        if kind == HolderKind::Tensor {
            ledger.tensors += bytes;
        }
        let origin = (event.is_selected && kind != HolderKind::Blocks).then(|| {
            let ranges = event.open_ranges();
            if *ranges != *self.ranges {
                self.ranges = ranges.into();
            }
            (scope_of(event), self.ranges.clone())
        });
        Live { place, holder, bytes, origin }
    }

    fn remove(&mut self, live: &Live) {
        let ledger = self.ledgers.entry(live.place).or_default();
        ledger.change(live.holder, |amount| amount.minus(Amount::one(live.bytes)));
        if live.holder.kind == HolderKind::Tensor {
            ledger.tensors = ledger.tensors.saturating_sub(live.bytes);
        }
    }

    fn fail(&mut self, event: &Event<'_>, call: &Call, place: Place, bytes: Bytes, asker: Asker) {
        self.ledgers.entry(place).or_default().mark(Moment::Failure, call.start);
        let Place { space, device } = place;
        let (time, thread, stack) = (call.start, call.thread, event.op.stack);
        let failure = OutOfMemory { time, thread, device, space, bytes, stack, ..OutOfMemory::default() };
        self.failures.add(failure, asker);
    }

    fn level(&self) -> Bytes {
        let on_gpus = self.ledgers.iter().filter(|(place, _)| place.space != Space::Pinned);
        on_gpus.map(|(_, ledger)| ledger.in_use()).sum()
    }

    fn settle_totals(&mut self, driver: &MemoryUse) {
        for (place, ledger) in &mut self.ledgers {
            ledger.settle(if place.is_gpu() { driver.now(place.device) } else { Bytes(0) });
        }
    }

    fn settle(&mut self, event: &Event<'_>, call: &Call, driver: &MemoryUse) {
        self.settle_totals(driver);
        if may_be_peak(event) {
            self.note_peaks(call.start, driver);
        }
        self.spans.set_level(self.level(), call.start, event.is_selected.then(|| scope_of(event)));
    }

    pub(super) fn note_peaks(&mut self, time: Time, driver: &MemoryUse) {
        for (place, ledger) in &mut self.ledgers {
            ledger.note_peak(time);
            if let Some((in_use, held)) = driver.pools(place.device).filter(|_| place.is_gpu()) {
                raise(&mut ledger.pools, in_use, held);
            }
        }
    }

    #[cold]
    pub(super) fn end_stretch(&mut self, time: Time) {
        let ledgers = self.ledgers.iter_mut();
        let floors = ledgers.flat_map(|(&place, ledger)| {
            ledger.take_floors().map(move |(holder, floor)| ((place, holder), floor))
        });
        self.history.end_stretch(time, floors.collect());
    }
}

/// Without filters, what is allocated in a pause counts too.
fn may_be_peak(event: &Event<'_>) -> bool {
    event.is_selected || !event.selection.has_filters()
}

/// It is 0 before the first.
fn scope_of(event: &Event<'_>) -> Time {
    event.scope.map_or(Time(0), |scope| scope.time)
}

fn raise(peaks: &mut Option<AllocatorPeaks>, in_use: Bytes, held: Bytes) {
    let peaks = peaks.get_or_insert_default();
    *peaks = AllocatorPeaks { in_use: peaks.in_use.max(in_use), held: peaks.held.max(held) };
}
