//! The buffers that CUPTI fills.
//!
//! CUPTI keeps a buffer for as long as any work is unfinished, which in a busy or hung program is
//! until it is full. It writes the finished records into it meanwhile, one after another, so they
//! are read from there.

use parking_lot::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Acquire;
use zerocopy::IntoBytes;

/// About 1,200 kernels.
const WORDS: usize = 256 * 1024 / 8;
pub const BYTES: usize = WORDS * 8;
const SPARE: usize = 8;

struct LentBuffer {
    address: usize,
    /// Tells it from other uses of the same memory.
    number: u64,
    /// The records that start before this offset have been read.
    read: usize,
    /// Its last record, as of the latest snapshot.
    last: Vec<u8>,
}

#[derive(Default)]
struct Buffers {
    /// They hold zeros, which is how the end of the records is found.
    spare: Vec<Box<[u64; WORDS]>>,
    lent: Vec<LentBuffer>,
    count: u64,
}

/// No CUPTI function is called under its lock, because CUPTI calls us under its own.
#[derive(Default)]
pub struct BufferPool(Mutex<Buffers>);

/// A lent buffer as it was at one moment.
pub struct BufferSnapshot {
    pub number: u64,
    pub read: usize,
    words: Vec<u64>,
}

impl BufferSnapshot {
    pub fn bytes(&self) -> &[u8] {
        self.words.as_bytes()
    }
}

impl BufferPool {
    pub fn count(&self) -> usize {
        self.0.lock().lent.len()
    }

    /// A buffer of [`BYTES`], which stays valid until [`BufferPool::take_back`].
    pub fn lend(&self) -> Option<*mut u8> {
        let buffers = &mut *self.0.lock();
        let buffer = Box::into_raw(buffers.spare.pop().or_else(|| vec![0; WORDS].try_into().ok())?);
        buffers.count += 1;
        buffers.lent.push(LentBuffer {
            address: buffer as usize,
            number: buffers.count,
            read: 0,
            last: Vec::new(),
        });
        Some(buffer.cast())
    }

    /// Gives `read` the buffer and the offset of its unread records, and keeps it for reuse.
    pub fn take_back(&self, buffer: *mut u8, read: impl FnOnce(&[u8], usize)) -> Option<()> {
        let mut buffers = self.0.lock();
        let position = buffers.lent.iter().position(|lent| lent.address == buffer as usize)?;
        let lent = buffers.lent.remove(position);
        drop(buffers);
        // SAFETY: it is a box from `lend`, which CUPTI has just given back.
        let mut buffer = unsafe { Box::<[u64; WORDS]>::from_raw(buffer.cast()) };
        read(buffer.as_bytes(), lent.read);
        buffer.fill(0);
        let mut buffers = self.0.lock();
        if buffers.spare.len() < SPARE {
            buffers.spare.push(buffer);
        }
        Some(())
    }

    /// The oldest lent buffer after the one of this number.
    pub fn snapshot_after(&self, number: u64) -> Option<BufferSnapshot> {
        let buffers = self.0.lock();
        let lent = buffers.lent.iter().find(|lent| lent.number > number)?;
        // SAFETY: the buffer is aligned, and lives while it is listed as lent. CUPTI may be writing to
        // it, so the loads are atomic, and the caller trusts only records that are complete.
        let word =
            |index| unsafe { AtomicU64::from_ptr((lent.address as *mut u64).add(index)) }.load(Acquire);
        // From the end, so that whatever precedes a record that is seen was written before it.
        let mut words: Vec<_> = (0..WORDS).rev().map(word).collect();
        words.reverse();
        Some(BufferSnapshot { number: lent.number, read: lent.read, words })
    }

    /// Whether the snapshot before this one had the same `last` record.
    pub fn is_last_unchanged(&self, snapshot: &BufferSnapshot, last: &[u8]) -> bool {
        self.with_lent(snapshot, |lent| std::mem::replace(&mut lent.last, last.into()) == last) == Some(true)
    }

    /// Says that the records before `offset` are being read. False if the buffer is back by now.
    pub fn claim(&self, snapshot: &BufferSnapshot, offset: usize) -> bool {
        self.with_lent(snapshot, |lent| lent.read = offset).is_some()
    }

    fn with_lent<T>(&self, snapshot: &BufferSnapshot, work: impl FnOnce(&mut LentBuffer) -> T) -> Option<T> {
        self.0.lock().lent.iter_mut().find(|lent| lent.number == snapshot.number).map(work)
    }
}
