//! An operation: a call, a piece of GPU work, or the two joined.

use gputrace_trace::record::{
    self, ActivityKind, Annotation, Call, CallKind, Collective, Dim, Direction, GpuActivity, GraphNode,
    HostSample, Launch, Memory, MemoryAction, Record, Space, Tensor, TensorAction,
};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, DeviceId, Handle, Nanos, StackId, Time};

/// When the GPU ran something, on the host's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub start: Time,
    pub duration: Nanos,
    pub taken_off: TakenOff,
}

/// What the timer measured, but is not the work's own time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TakenOff {
    Nothing,
    /// The cost of the events that timed it.
    Bias(Nanos),
    /// A dependent launch started this much earlier, and waited for the kernel before it.
    Wait(Nanos),
}

impl Interval {
    pub fn exact(start: Time, duration: Nanos) -> Self {
        Self { start, duration, taken_off: TakenOff::Nothing }
    }

    pub fn end(self) -> Time {
        self.start + self.duration
    }

    /// The timer's bias. It is 0 for an exact time.
    pub fn correction(self) -> Nanos {
        if let TakenOff::Bias(bias) = self.taken_off { bias } else { Nanos(0) }
    }

    /// With the wait of a dependent launch, as other tools give it.
    pub fn with_wait(self) -> Self {
        let TakenOff::Wait(wait) = self.taken_off else { return self };
        Self::exact(Time(self.start.0.saturating_sub(wait.0)), self.duration + wait)
    }
}

/// A [`record::Transfer`] without its call. A report's speed depends on the size of an operation.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub direction: Direction,
    pub from: Space,
    pub to: Space,
    pub bytes: Bytes,
    pub count: u32,
    pub blocking: bool,
}

impl Transfer {
    pub fn is_memset(&self) -> bool {
        self.direction == Direction::Memset
    }

    /// The bytes that it moves. A memset moves none.
    pub fn copied_bytes(&self) -> Bytes {
        if self.is_memset() { Bytes(0) } else { self.bytes }
    }

    /// Whether the host waits for it.
    pub fn is_blocking_copy(&self) -> bool {
        self.blocking && !self.is_memset()
    }

    pub fn uses_pageable_memory(&self) -> bool {
        self.from == Space::Pageable || self.to == Space::Pageable
    }
}

/// A [`Memory`] record, likewise.
#[derive(Clone, Copy, Debug)]
pub struct MemoryChange {
    pub action: MemoryAction,
    pub space: Space,
    pub address: Handle,
    pub bytes: Bytes,
    pub owner: Handle,
    pub paused: bool,
}

impl From<Memory> for MemoryChange {
    fn from(Memory { action, space, address, bytes, owner, paused, .. }: Memory) -> Self {
        Self { action, space, address, bytes, owner, paused }
    }
}

/// A [`record::Tensor`], likewise. Its time and thread are in a call that counts as none.
#[derive(Clone, Copy, Debug)]
pub struct TensorChange {
    pub action: TensorAction,
    pub address: Handle,
    pub bytes: Bytes,
    pub in_use: Bytes,
    pub held: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub enum Work {
    Kernel {
        name: TextId,
        grid: Dim,
        block: Dim,
        shared: u32,
    },
    Transfer(Transfer),
    Replay {
        /// How many nodes were observed. Each is an operation too.
        nodes: u64,
        graph: Handle,
    },
    Memory(MemoryChange),
    /// Only the holders of memory see it.
    Tensor(TensorChange),
    Prefetch(Bytes),
    Migration(Direction, Bytes),
    /// Only in a GPU activity: all or some of what its call asked for, whatever that was.
    Opaque,
    /// A range begins or ends, or a mark is set.
    Annotation(Annotation),
    /// Only the attribution of graphs' nodes sees it.
    GraphNode(GraphNode),
    /// Only the steps and the compiles see it.
    HostSample(HostSample),
    /// Only the pass of collectives sees it.
    Collective(Collective),
    Wait,
    Other(CallKind),
}

impl Work {
    /// Whether its call puts it on a stream for the GPU to run.
    #[inline]
    pub fn is_gpu_work(&self) -> bool {
        matches!(self, Self::Kernel { .. } | Self::Transfer(_) | Self::Replay { .. })
    }

    /// Whether it is a copy from host to host, which the CPU makes.
    #[inline]
    pub fn is_on_host(&self) -> bool {
        matches!(self, Self::Transfer(copy) if copy.direction == Direction::HostToHost)
    }

    /// What it does, if it takes memory from the system or gives it back, as a pool does not.
    #[inline]
    pub fn allocation(&self) -> Option<MemoryAction> {
        match self {
            Self::Memory(memory) if memory.space != Space::Pool && memory.address.0 != 0 => {
                Some(memory.action)
            }
            _ => None,
        }
    }

    /// Those that it copies, sets, allocates or moves.
    #[inline]
    pub fn bytes(&self) -> Option<Bytes> {
        match *self {
            Self::Transfer(Transfer { bytes, .. }) | Self::Prefetch(bytes) | Self::Migration(_, bytes) => {
                Some(bytes)
            }
            Self::Memory(memory) => Some(memory.bytes).filter(|bytes| bytes.0 > 0),
            _ => None,
        }
    }

    /// A number for each kernel, direction of copies and other function, which is quicker to hash than an enum.
    #[inline(always)]
    pub fn kind(&self, call: &Call) -> u64 {
        match self {
            Self::Kernel { name, .. } => name.0.into(),
            Self::Transfer(transfer) => 1 << 32 | transfer.direction as u64,
            Self::Replay { .. } => 2 << 32,
            _ => 3 << 32 | u64::from(call.api.0),
        }
    }
}

/// What a total is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Kernel(TextId),
    Transfer(Direction),
    Replays,
}

impl Subject {
    #[inline(always)]
    pub fn of(work: &Work) -> Option<Self> {
        match *work {
            Work::Kernel { name, .. } => Some(Self::Kernel(name)),
            Work::Transfer(transfer) => Some(Self::Transfer(transfer.direction)),
            Work::Replay { .. } => Some(Self::Replays),
            _ => None,
        }
    }
}

/// The blocks of a grid, or the threads of a block.
#[inline(always)]
pub fn volume(Dim { x, y, z }: Dim) -> u64 {
    (u64::from(x) * u64::from(y)).saturating_mul(z.into())
}

/// GPU activities that have no call, or contradict the call with their id.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unjoined {
    pub count: u64,
    /// When the last of them ended, at the latest.
    pub until: Time,
}

impl Unjoined {
    pub fn add(&mut self, activities: &[Op]) {
        self.count += activities.len() as u64;
        for activity in activities {
            self.until = self.until.max(activity.gpu.map_or(Time(u64::MAX), Interval::end));
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Op {
    /// For a graph's node it is the replay's call. `None` if no call is known.
    pub call: Option<Call>,
    pub in_graph: bool,
    pub device: DeviceId,
    pub work: Work,
    pub gpu: Option<Interval>,
    /// That of its own call. [`Event::stack`](crate::attribute::Event::stack) has a node's too.
    pub stack: StackId,
    /// For a node, its place among those of its replay from 1, or 0. For a replay, how many have a place.
    /// Until they are joined, a node has a key to sort by.
    pub node: u32,
}

const _: () = assert!(size_of::<Op>() <= 144);

impl Op {
    /// The operation that a call's record asks for.
    #[inline(always)]
    pub fn from_call(record: Record) -> Option<Self> {
        let (call, stack, work) = match record {
            Record::Launch(Launch { call, name, grid, block, shared, stack }) => {
                (call, stack, Work::Kernel { name, grid, block, shared })
            }
            Record::Transfer(record::Transfer {
                call,
                direction,
                from,
                to,
                bytes,
                count,
                blocking,
                stack,
            }) => (call, stack, Work::Transfer(Transfer { direction, from, to, bytes, count, blocking })),
            Record::Replay(replay) => {
                (replay.call, replay.stack, Work::Replay { nodes: 0, graph: replay.graph })
            }
            Record::Memory(memory) => (memory.call, memory.stack, Work::Memory(memory.into())),
            Record::Tensor(Tensor { time, thread, device, action, address, bytes, in_use, held, stack }) => {
                let call = Call { start: time, thread, device, continued: true, ..Call::default() };
                (call, stack, Work::Tensor(TensorChange { action, address, bytes, in_use, held }))
            }
            Record::Prefetch(prefetch) => (prefetch.call, prefetch.stack, Work::Prefetch(prefetch.bytes)),
            Record::Wait(wait) => (wait.call, wait.stack, Work::Wait),
            Record::Other(other) => (other.call, other.stack, Work::Other(other.kind)),
            _ => return None,
        };
        Some(Self { call: Some(call), in_graph: false, device: call.device, work, gpu: None, stack, node: 0 })
    }

    /// The operation that the GPU ran, with no call yet.
    #[inline(always)]
    pub fn from_activity(activity: &GpuActivity, gpu: Option<Interval>) -> Self {
        let GpuActivity { name, grid, block, shared, direction, from, to, bytes, .. } = *activity;
        let work = match activity.kind {
            ActivityKind::Kernel => Work::Kernel { name, grid, block, shared },
            ActivityKind::Transfer => {
                Work::Transfer(Transfer { direction, from, to, bytes, count: 1, blocking: false })
            }
            ActivityKind::Graph => Work::Replay { nodes: 0, graph: Handle(0) },
            ActivityKind::Call | ActivityKind::Piece => Work::Opaque,
            ActivityKind::Migration => Work::Migration(direction, bytes),
            ActivityKind::Unknown => Work::Other(CallKind::Unknown),
        };
        // The timer's id has that of a graph in its high half. Those of one replay are close together.
        let node = ((activity.node >> 32) as u32) << 20 | activity.node as u32 & 0xf_ffff;
        let node = if activity.graph == 0 { node } else { 0 };
        Self { call: None, in_graph: false, device: activity.device, work, gpu, stack: StackId(0), node }
    }

    /// For what is neither a call nor work on the GPU.
    pub fn without_call(work: Work) -> Self {
        Self {
            call: None,
            in_graph: false,
            device: DeviceId::UNKNOWN,
            work,
            gpu: None,
            stack: StackId(0),
            node: 0,
        }
    }

    /// When it was submitted, or else when it happened.
    #[inline]
    pub fn time(&self) -> Option<Time> {
        match self.work {
            Work::Annotation(annotation) => Some(annotation.time),
            Work::GraphNode(node) => Some(node.time),
            Work::HostSample(sample) => Some(sample.time),
            Work::Collective(call) => Some(call.time),
            _ => self.call.map(|call| call.start).or(self.gpu.map(|gpu| gpu.start)),
        }
    }

    /// False for a call that failed or was only captured.
    #[inline]
    pub fn ran(&self) -> bool {
        self.call.is_none_or(|call| call.ran())
    }

    /// The call, unless another operation stands for it already.
    #[inline]
    pub fn own_call(&self) -> Option<Call> {
        let call = self.call?;
        if call.continued || self.in_graph { None } else { Some(call) }
    }

    /// How long the GPU took.
    #[inline]
    pub fn gpu_time(&self) -> Option<Nanos> {
        self.gpu.map(|gpu| gpu.duration)
    }

    /// Whether a timer promised a GPU time for it.
    pub fn awaits_time(&self) -> bool {
        let is_empty = matches!(self.work, Work::Transfer(transfer) if transfer.bytes.0 == 0);
        self.call.is_some_and(|call| call.correlation.0 != 0) && self.gpu.is_none() && !is_empty
    }
}
