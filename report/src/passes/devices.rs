//! For how long each GPU was busy.

use super::Pass;
use super::work::{WorkTotals, busy_time};
use crate::attribute::Event;
use crate::metadata::{Metadata, PerProcess, ProcessIndex, Telemetry};
use crate::op::Work;
use crate::stats::{IntervalSet, LastKeyCache};
use foldhash::HashMap;
use gputrace_trace::record::Device;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, Nanos};

/// When all GPUs together hold more intervals than this at the end of a file, those are added up for good.
const INTERVALS: usize = 1 << 22;

/// A position in [`Devices::gpus`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GpuIndex(pub usize);

/// One GPU, however many processes used it.
#[derive(Clone)]
pub struct Gpu {
    pub device: Device,
    pub host: TextId,
    pub busy: IntervalSet,
    /// The work of processes that timed only a sample.
    pub sampled: WorkTotals,
    /// The processes that used it, each with its own number for it.
    pub users: Vec<(ProcessIndex, DeviceId)>,
}

impl Gpu {
    pub fn name(&self, metadata: &Metadata) -> String {
        metadata.known_text(self.device.name).unwrap_or_else(|| format!("GPU {}", self.device.id.0))
    }

    /// Sampled work is taken not to overlap, but cannot fill more than the `recorded` time.
    pub fn busy_time(&self, recorded: Option<Nanos>) -> Option<Nanos> {
        if self.sampled.operations == 0 {
            return self.busy.total();
        }
        Some((self.sampled.time()? + self.busy.total().unwrap_or_default()).min(recorded?))
    }

    pub fn telemetry<'a>(&self, metadata: &'a Metadata) -> Option<&'a Telemetry> {
        metadata.telemetry.get(&(self.host, self.device.pci))
    }
}

#[derive(Clone, Default)]
pub struct Devices {
    pub gpus: Vec<Gpu>,
    by_uuid: HashMap<TextId, GpuIndex>,
    indexes: PerProcess<LastKeyCache<DeviceId, GpuIndex>>,
}

/// Finds or adds the GPU of an operation, when its process uses that for the first time.
#[cold]
fn add_user(gpus: &mut Vec<Gpu>, by_uuid: &mut HashMap<TextId, GpuIndex>, event: &Event<'_>) -> GpuIndex {
    let id = event.op.device;
    let device = event.process.devices.get(&id).copied().unwrap_or(Device { id, ..Device::default() });
    let next = GpuIndex(gpus.len());
    let index = if device.uuid == TextId::NONE { next } else { *by_uuid.entry(device.uuid).or_insert(next) };
    if index == next {
        gpus.push(Gpu {
            device,
            host: event.run().host(),
            busy: IntervalSet::default(),
            sampled: WorkTotals::default(),
            users: Vec::new(),
        });
    }
    gpus[index.0].users.push((event.process.index, id));
    index
}

impl Devices {
    #[inline(always)]
    fn gpu_of(&mut self, event: &Event<'_>) -> &mut Gpu {
        let add = || add_user(&mut self.gpus, &mut self.by_uuid, event);
        let index = *self.indexes[event.process.index].entry(event.op.device, add);
        &mut self.gpus[index.0]
    }
}

impl Pass for Devices {
    /// Memory counts for a GPU's peak even if it was allocated in a pause, or in what a trim has removed.
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        if matches!(event.op.work, Work::Memory(memory) if memory.paused)
            && event.ran
            && event.matches_all_but_name
            && event.selection.keeps_devices_whole()
            && event.op.device.known().is_some()
        {
            self.gpu_of(event);
        }
    }

    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        let op = event.op;
        // The timer numbers the devices of migrations in its own way.
        if !event.ran || op.device.known().is_none() || matches!(op.work, Work::Migration(..)) {
            return;
        }
        let gpu = self.gpu_of(event);
        // The gaps between a graph's nodes are idle time.
        if matches!(op.work, Work::Replay { nodes: 1.., .. }) {
            return;
        }
        if event.likeness.is_some() {
            gpu.sampled.add(event);
        } else if let (Some(interval), Some(time)) = (op.gpu, busy_time(op)) {
            let start = event.run().unix_time(interval.start);
            gpu.busy.add(start, start + time);
        }
    }

    fn end_file(&mut self) {
        if self.gpus.iter().map(|gpu| gpu.busy.held()).sum::<usize>() > INTERVALS {
            for gpu in &mut self.gpus {
                gpu.busy.shrink_to(1);
            }
        }
    }
}
