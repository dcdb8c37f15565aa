//! What a call asks for.

use super::arguments::{Accepted, Length, List, Name, Out};
use super::contexts::Lifetime;
use super::copies::Copies;
use super::launch::Kernel;
use super::memory::{Change, Prefetch};
use super::nodes::{NewNode, NodeChange};
use gputrace_ffi::hip::StubLaunchParams;
use gputrace_ffi::types::{Function, Graph, GraphExec, LaunchParams, Pool, Stream};
use gputrace_trace::record::{CallKind, Space};

/// The launches of a call that makes one on each of several devices.
pub enum Launches {
    Functions(List<LaunchParams>),
    Stubs(List<StubLaunchParams>),
}

impl Launches {
    pub(super) fn read(&self, accepted: Accepted, count: Length) -> Vec<Kernel> {
        macro_rules! kernels {
            ($list:expr, $is_stub:literal) => {
                $list
                    .read(accepted, count)
                    .iter()
                    .map(|launch| Kernel {
                        function: launch.function,
                        is_stub: $is_stub,
                        grid: launch.grid,
                        block: launch.block,
                        shared: launch.shared as _,
                        stream: launch.stream,
                    })
                    .collect()
            };
        }
        match self {
            Self::Functions(list) => kernels!(list, false),
            Self::Stubs(list) => kernels!(list, true),
        }
    }
}

/// What a call other than a plain launch asks of the driver.
#[derive(Default)]
pub enum Request<'a> {
    Init,
    LaunchOnDevices(Launches, Length),
    Replay(u64, Stream),
    /// It prepares a conditional node.
    Condition,
    /// It has a stream wait for the host or for another process.
    Hold(CallKind, Stream),
    /// It is recorded with its kind, and changes nothing that gputrace follows.
    Plain(CallKind, Option<Stream>),
    BeginCapture,
    EndCapture(Stream),
    AddNode(Out<u64>, NewNode),
    CloneGraph(Out<Graph>, Graph),
    Instantiate(Out<GraphExec>, Graph),
    UpdateGraph(GraphExec, Graph),
    /// It changes one node of an executable graph.
    UpdateNode(GraphExec, u64, NodeChange),
    /// With no stream it is a synchronous copy, on the default stream.
    Copy(Copies, Option<Stream>),
    /// A synchronous copy on this stream.
    BlockingCopy(Copies, Stream),
    Memory(Change<'a>, Option<Stream>),
    DestroyPool(Pool),
    Prefetch(Prefetch, Stream),
    Wait(Option<Stream>),
    /// It frees kernel handles for reuse.
    Unload,
    FindKernel(Out<Function>, Name),
    /// It gives another handle for this kernel.
    AliasKernel(Out<Function>, Function),
    /// It gives the address of a variable, which may be a managed one.
    FindVariable(Out<u64>),
    Context(Lifetime),
    /// It asks a profiler to start or to stop.
    Profile(bool),
    #[default]
    Other,
}

impl Request<'_> {
    pub(super) fn stream(&self) -> Option<Stream> {
        match self {
            Self::Replay(_, stream)
            | Self::Prefetch(_, stream)
            | Self::BlockingCopy(_, stream)
            | Self::Hold(_, stream) => Some(*stream),
            Self::Copy(_, stream) => Some(stream.unwrap_or_default()),
            Self::Memory(_, stream) | Self::Wait(stream) | Self::Plain(_, stream) => *stream,
            _ => None,
        }
    }

    /// That of its record, if it has none of its own.
    pub(super) fn kind(&self) -> CallKind {
        match self {
            Self::Hold(kind, _) | Self::Plain(kind, _) => *kind,
            Self::Instantiate(..) => CallKind::GraphInstantiation,
            Self::UpdateGraph(..) | Self::UpdateNode(..) => CallKind::GraphUpdate,
            _ => CallKind::Unknown,
        }
    }

    /// Whether it has to be followed even while recording is paused.
    pub(super) fn changes_state(&self) -> bool {
        !self.is_work()
            && !matches!(
                self,
                Self::Wait(_) | Self::Prefetch(..) | Self::Hold(..) | Self::Plain(..) | Self::Other
            )
    }

    /// Whether PyTorch's caching allocator may make it before its first report.
    pub(super) fn may_precede_tensors(&self) -> bool {
        match self {
            Self::Memory(Change::Allocate(allocation), _) => allocation.space == Space::Device,
            _ => matches!(self, Self::Init | Self::Context(_) | Self::Memory(Change::Create(..), _)),
        }
    }

    /// Whether it gives the GPU something to time.
    pub(super) fn is_work(&self) -> bool {
        matches!(self, Self::LaunchOnDevices(..) | Self::Replay(..) | Self::Copy(..) | Self::BlockingCopy(..))
    }
}
