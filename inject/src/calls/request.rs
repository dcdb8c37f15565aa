//! What a call asks for.

use super::arguments::{Accepted, List, Name, Out};
use super::contexts::Lifetime;
use super::copies::Copies;
use super::memory::{Change, Prefetch};
use crate::options::Options;
use crate::timer::Shape;
use gputrace_ffi::hip::StubLaunchParams;
use gputrace_ffi::types::{Function, LaunchParams, Stream};

pub struct Kernel {
    pub function: Function,
    /// `function` is the address of the kernel's host function.
    pub is_stub: bool,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: Stream,
}

/// The launches of a call that makes one on each of several devices.
pub enum Launches {
    Functions(List<LaunchParams>),
    Stubs(List<StubLaunchParams>),
}

impl Launches {
    pub(super) fn read(&self, accepted: Accepted, count: usize) -> Vec<Kernel> {
        macro_rules! kernels {
            ($list:expr, $is_stub:literal) => {
                $list
                    .read(accepted, count)
                    .iter()
                    .map(|it| Kernel {
                        function: it.function,
                        is_stub: $is_stub,
                        grid: it.grid,
                        block: it.block,
                        shared: it.shared as _,
                        stream: it.stream,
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

/// What a call asks of the driver.
pub enum Request<'a> {
    Init,
    Launch(Kernel),
    LaunchOnDevices(Launches, usize),
    Replay(u64, Stream),
    /// With no stream it is a synchronous copy, on the default stream.
    Copy(Copies, Option<Stream>),
    /// A synchronous copy on this stream.
    BlockingCopy(Copies, Stream),
    Memory(Change<'a>, Option<Stream>),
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
    Other,
}

impl Request<'_> {
    pub(super) fn stream(&self) -> Option<Stream> {
        match self {
            Self::Launch(Kernel { stream, .. })
            | Self::Replay(_, stream)
            | Self::Prefetch(_, stream)
            | Self::BlockingCopy(_, stream) => Some(*stream),
            Self::Copy(_, stream) => Some(stream.unwrap_or_default()),
            Self::Memory(_, stream) | Self::Wait(stream) => *stream,
            _ => None,
        }
    }

    /// Whether it has to be followed even while recording is paused.
    pub(super) fn changes_state(&self) -> bool {
        self.shape().is_none() && !matches!(self, Self::Wait(_) | Self::Prefetch(..) | Self::Other)
    }

    /// `None` if the call gives the GPU nothing to time.
    pub(super) fn shape(&self) -> Option<Shape> {
        match self {
            Self::Launch(_) if !Options::get().launches_block => Some(Shape::HandedOverAtReturn),
            Self::Launch(_)
            | Self::LaunchOnDevices(..)
            | Self::Replay(..)
            | Self::Copy(..)
            | Self::BlockingCopy(..) => Some(Shape::MayRunDuringCall),
            _ => None,
        }
    }
}
