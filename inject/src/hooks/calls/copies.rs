//! Works out what a copy or a memset moved, and between which kinds of memory.

use super::arguments::{Accepted, Length, List};
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::types::{
    BatchCopy3D, BatchOperand, Copy2D, Copy3D, CopyEnd, Decompression, FabricCopy, FabricOperand, memory_type,
};
use gputrace_trace::record::{Direction, Space, Transfer};
use gputrace_trace::units::Bytes;

/// It differs from the number of every device of this host.
const REMOTE_DEVICE: u32 = u32::MAX;

/// One end of a copy, as the call declares it.
#[derive(Clone, Copy)]
pub enum End {
    Host(u64),
    Device(u64),
    /// Either: the driver tells by the address.
    Unified(u64),
    Array,
    /// Memory of other GPUs, over a fabric.
    Remote,
}

/// The copies that one call asks for.
pub enum Copies {
    One {
        from: End,
        to: End,
        bytes: u64,
    },
    Memset {
        to: u64,
        bytes: u64,
    },
    Batch {
        to: List<u64>,
        from: List<u64>,
        sizes: List<u64>,
        count: Length,
    },
    Batch3D(List<BatchCopy3D>, Length),
    Fabric(List<FabricCopy>, Length),
    /// Each counts as a copy of the bytes that it reads.
    Decompressions(List<Decompression>, Length),
    Malformed,
}

pub fn volume<const N: usize>(extent: [u64; N]) -> u64 {
    extent.into_iter().fold(1, u64::saturating_mul)
}

impl End {
    fn of(driver: &impl Gpu, end: &CopyEnd) -> Self {
        match driver.memory_type(end.kind) {
            memory_type::HOST => Self::Host(end.host),
            memory_type::DEVICE => Self::Device(end.device),
            memory_type::ARRAY => Self::Array,
            _ => Self::Unified(end.device),
        }
    }

    /// The kind of memory, and the device that it is fixed to. The address counts for more than
    /// the declaration: the driver copies pinned memory over the bus even when told it is a device's.
    fn resolve(self, driver: &impl Gpu) -> (Space, Option<u32>) {
        let address = match self {
            Self::Host(address) | Self::Device(address) | Self::Unified(address) => address,
            Self::Array => return (Space::Array, None),
            Self::Remote => return (Space::Device, Some(REMOTE_DEVICE)),
        };
        match (driver.pointer_info(address), self) {
            (Some(info), _) if info.managed => (Space::Managed, None),
            (Some(info), _) if info.kind == memory_type::DEVICE => (Space::Device, Some(info.device)),
            (Some(info), _) if info.kind == memory_type::HOST => (Space::Pinned, None),
            (_, Self::Device(_)) => (Space::Device, None),
            (Some(_), _) | (None, Self::Host(_)) => (Space::Pageable, None),
            (None, _) => (Space::Unknown, None),
        }
    }
}

fn copy(driver: &impl Gpu, from: End, to: End, bytes: u64) -> Transfer {
    let (from, from_device) = from.resolve(driver);
    let (to, to_device) = to.resolve(driver);
    let on_host = |space| matches!(space, Space::Pageable | Space::Pinned);
    let direction = match (on_host(from), on_host(to)) {
        _ if from == Space::Unknown || to == Space::Unknown => Direction::Unknown,
        (true, true) => Direction::HostToHost,
        (true, false) => Direction::HostToDevice,
        (false, true) => Direction::DeviceToHost,
        _ if from_device.zip(to_device).is_some_and(|(from, to)| from != to) => Direction::PeerToPeer,
        _ => Direction::DeviceToDevice,
    };
    Transfer { direction, from, to, bytes: Bytes(bytes), count: 1, ..Transfer::default() }
}

fn batch_copy(driver: &impl Gpu, part: &BatchCopy3D) -> Transfer {
    let end = |operand: &BatchOperand| operand.array().map_or(End::Unified(operand.address), |_| End::Array);
    let element = match part.from.array().or(part.to.array()) {
        Some(array) => driver.array_shape(array).and_then(|shape| shape.element.size()).unwrap_or(0),
        None => 1,
    };
    copy(driver, end(&part.from), end(&part.to), volume(part.extent).saturating_mul(element))
}

/// Adds up the copies of a batch that go the same way, as the driver does when it runs them.
fn by_direction(copies: impl Iterator<Item = Transfer>, mut emit: impl FnMut(Transfer)) {
    let mut groups = [None::<Transfer>; Direction::Memset as usize];
    for copy in copies {
        let group =
            groups[copy.direction as usize].get_or_insert(Transfer { bytes: Bytes(0), count: 0, ..copy });
        group.bytes.0 = group.bytes.0.saturating_add(copy.bytes.0);
        group.count += 1;
        for (space, other) in [(&mut group.from, copy.from), (&mut group.to, copy.to)] {
            if *space != other {
                *space = Space::Unknown;
            }
        }
    }
    for group in groups.into_iter().flatten() {
        emit(group);
    }
}

impl Copies {
    pub fn flat(driver: &impl Gpu, copy: Option<&Copy2D>) -> Self {
        copy.map_or(Self::Malformed, |copy| Self::between(driver, &copy.from, &copy.to, volume(copy.extent)))
    }

    pub fn solid(driver: &impl Gpu, copy: Option<&Copy3D>) -> Self {
        copy.map_or(Self::Malformed, |copy| Self::between(driver, &copy.from, &copy.to, volume(copy.extent)))
    }

    pub fn between(driver: &impl Gpu, from: &CopyEnd, to: &CopyEnd, bytes: u64) -> Self {
        Self::One { from: End::of(driver, from), to: End::of(driver, to), bytes }
    }

    /// Passes `emit` a record for each direction, complete but for the call. A batch that failed gives none.
    pub fn describe(&self, driver: &impl Gpu, accepted: Option<Accepted>, mut emit: impl FnMut(Transfer)) {
        match (self, accepted) {
            (&Self::One { bytes, .. } | &Self::Memset { bytes, .. }, None) => {
                // Any question now would erase the error that HIP keeps for the program.
                emit(Transfer { bytes: Bytes(bytes), count: 1, ..Transfer::default() });
            }
            (&Self::One { from, to, bytes }, _) => emit(copy(driver, from, to, bytes)),
            (&Self::Memset { to, bytes }, _) => {
                let (to, _) = End::Device(to).resolve(driver);
                emit(Transfer {
                    direction: Direction::Memset,
                    to,
                    bytes: Bytes(bytes),
                    count: 1,
                    ..Transfer::default()
                });
            }
            (Self::Batch { to, from, sizes, count }, Some(accepted)) => {
                let [to, from, sizes] = [to, from, sizes].map(|list| list.read(accepted, *count));
                let parts = from.iter().zip(to).zip(sizes);
                by_direction(
                    parts.map(|((&from, &to), &n)| copy(driver, End::Unified(from), End::Unified(to), n)),
                    emit,
                );
            }
            (Self::Batch3D(list, count), Some(accepted)) => {
                by_direction(list.read(accepted, *count).iter().map(|part| batch_copy(driver, part)), emit);
            }
            (Self::Fabric(list, count), Some(accepted)) => {
                let end = |operand: &FabricOperand| operand.address().map_or(End::Remote, End::Unified);
                let parts = list.read(accepted, *count).iter();
                by_direction(
                    parts.map(|part| copy(driver, end(&part.from), end(&part.to), part.bytes)),
                    emit,
                );
            }
            (Self::Decompressions(list, count), Some(accepted)) => {
                let as_copy = |part: &Decompression| {
                    copy(driver, End::Unified(part.from), End::Unified(part.to), part.compressed_bytes)
                };
                by_direction(list.read(accepted, *count).iter().map(as_copy), emit);
            }
            _ => {}
        }
    }
}
