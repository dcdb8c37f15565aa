//! NCCL's communicators and collectives, from the payloads of its NVTX ranges.
//!
//! The entries are found by the names in each schema. NCCL has had sizes since 2.17, and ids of communicators since 2.25.

use super::ranges::this_thread;
use super::window::Window;
use crate::runtime::AtomicRef;
use crate::runtime::lock::Lock;
use foldhash::HashMap;
use gputrace_ffi::nvtx::{Payload, Schema, entry_type};
use gputrace_trace::clock;
use gputrace_trace::record::{Collective, CollectiveKind, Communicator};
use gputrace_trace::units::{Bytes, DeviceId, ThreadId};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub const DOMAIN: &[u8] = b"NCCL";

/// NCCL numbers its schemas from here.
const FIRST_SCHEMA: u64 = 1 << 24;
/// This offset lies outside any payload that is read.
const ABSENT: u8 = u8::MAX;
/// The collectives of further ones get no numbers.
const MAX_COMMUNICATORS: usize = 1 << 16;

/// For each schema, the size of its payloads and then the offsets of the [`ENTRIES`].
static LAYOUTS: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
const ENTRIES: [(u64, &[u8]); 7] = [
    (entry_type::UINT64, b"NCCL communicator ID"),
    (entry_type::SIZE, b"Message size [bytes]"),
    (entry_type::INT, b"Rank"),
    (entry_type::INT, b"No. of ranks"),
    (entry_type::INT, b"CUDA device"),
    // With one of these, the ranks are those of another communicator.
    (entry_type::UINT64, b"Parent NCCL communicator ID"),
    (entry_type::INT, b"num_exclude"),
];

/// The collectives of each communicator so far, in pauses too.
static COUNTS: AtomicRef<Lock<HashMap<u64, u32>>> = AtomicRef::none();

/// Runs in a forked child.
pub fn forget() {
    COUNTS.set(None);
}

fn layout(schema: u64) -> Option<&'static AtomicU64> {
    LAYOUTS.get(usize::try_from(schema.checked_sub(FIRST_SCHEMA)?).ok()?)
}

pub fn register(schema: &Schema) -> Option<()> {
    let (id, size) = schema.id_and_size()?;
    let mut offsets = [u8::try_from(size).ok()?; 8];
    for (offset, (kind, name)) in offsets[1..].iter_mut().zip(ENTRIES) {
        *offset = schema.offset_of(kind, name).and_then(|offset| offset.try_into().ok()).unwrap_or(ABSENT);
    }
    layout(id)?.store(u64::from_le_bytes(offsets), Relaxed);
    Some(())
}

/// Takes a payload of the range of `function`, which a pop does not name.
pub fn follow(function: &[u8], payload: &Payload) -> Option<()> {
    let [size, id, bytes, rank, ranks, device, parent, excluded] =
        layout(payload.schema)?.load(Relaxed).to_le_bytes();
    // A process may have two versions of NCCL, which use the same ids.
    if usize::from(size) != payload.size {
        return None;
    }
    let wide = |offset: u8| payload.bytes_at(offset.into()).map(u64::from_ne_bytes);
    let narrow = |offset: u8| payload.bytes_at(offset.into()).map(u32::from_ne_bytes);
    let (window, id) = (Window::current()?, wide(id).unwrap_or(0));
    if let Some(bytes) = wide(bytes).map(Bytes) {
        let kind = kind_of(function)?;
        let number = if matches!(kind, CollectiveKind::Send | CollectiveKind::Recv) { 0 } else { count(id)? };
        if window.is_open() {
            let (time, thread) = (clock::now(), ThreadId(this_thread()));
            window.writer.push(&Collective { time, thread, kind, communicator: id, bytes, number });
        }
    } else if [parent, excluded] == [ABSENT; 2] {
        let (rank, ranks, device) = (narrow(rank)?, narrow(ranks)?, DeviceId(narrow(device)?));
        window.writer.push(&Communicator { id, rank, ranks, device });
    }
    Some(())
}

fn kind_of(function: &[u8]) -> Option<CollectiveKind> {
    let name = function.strip_prefix(b"nccl")?;
    CollectiveKind::ALL.into_iter().find(|kind| kind.label().as_bytes() == name)
}

fn count(communicator: u64) -> Option<u32> {
    let mut counts = COUNTS.get_or(Lock::default).lock()?;
    if counts.len() >= MAX_COMMUNICATORS && !counts.contains_key(&communicator) {
        return Some(0);
    }
    let count = counts.entry(communicator).or_default();
    *count = count.saturating_add(1);
    Some(*count)
}
