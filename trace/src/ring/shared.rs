//! The file that holds a ring: a label, then the parts of the ring.
//!
//! The owner holds an `flock` through its mapping alone: the descriptor is closed and the mapping
//! is not inherited. So the lock is free exactly when the process has ended or called `exec`.
//!
//! A write to a page that has no storage raises SIGBUS if the file system is full. So a chunk gets
//! its storage before it is used, by a call that can fail. Allocating all at once takes 0.7 ms for
//! each MiB of a tmpfs, so where space is plentiful a ring starts small and grows.
#![allow(unsafe_code)]

use super::protocol::{Header, Ring, Slot, Storage};
use super::texts::StringStore;
use super::{MARKS, Mark, OLDEST_VERSION, VERSION};
use crate::fs::{check_size_limit, off_stdio};
use crate::text::{MAX_TEXT, TextId};
use crate::units::{Bytes, Key};
use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, OFlags, fallocate, fstatfs};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

const MAGIC: &[u8; 8] = b"GTRCRING";
const MARKS_AT: usize = size_of::<Header>();
pub(super) const CHUNK: usize = 16 * 1024;
/// The chunks that records may not take, so that a small or full ring still has room for names.
const RESERVED: usize = 16;
/// How many chunks a ring that grows has at first, and how many its owner or its reader adds at a time.
const FIRST_CHUNKS: usize = RESERVED + 64;
const OWNER_STEP: usize = 8;
const READER_STEP: usize = 512;
/// A ring starts small if this many of its size would fit, so that others are unlikely to take its space.
const PLENTY: u64 = 16;
const TMPFS_MAGIC: u64 = 0x0102_1994;

/// Where the parts of a ring lie, which follows from its number of chunks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    chunks: usize,
}

impl Geometry {
    pub const MIN: Bytes = Bytes(64 * 1024);
    pub const MAX: Bytes = Bytes(4 << 30);

    /// The ring whose chunks for records add up to about `size`.
    pub fn for_size(size: Bytes) -> Self {
        Self { chunks: size.clamp(Self::MIN, Self::MAX).0 as usize / CHUNK + RESERVED }
    }

    /// The room for records.
    pub fn capacity(self) -> Bytes {
        Bytes((self.chunks.saturating_sub(RESERVED) * CHUNK) as u64)
    }

    fn taken_at(self) -> usize {
        MARKS_AT + MARKS * size_of::<Mark>()
    }

    fn slots_at(self) -> usize {
        (self.taken_at() + self.chunks.div_ceil(64) * 8).next_multiple_of(align_of::<Slot>())
    }

    fn words_at(self) -> usize {
        self.slots_at() + self.chunks * size_of::<Slot>()
    }

    fn chunk_at(self, chunk: usize) -> usize {
        self.words_at() + chunk * CHUNK
    }

    fn mapped(self) -> usize {
        self.chunk_at(self.chunks)
    }
}

fn open(path: &Path) -> io::Result<File> {
    off_stdio(File::options().read(true).write(true).custom_flags(OFlags::NOFOLLOW.bits() as i32).open(path)?)
}

/// Whether `file` is on a tmpfs with at least `bytes` free.
fn has_memory_for(file: &File, bytes: u64) -> bool {
    // A tmpfs with no limit reports no blocks at all.
    fstatfs(file).is_ok_and(|room| {
        room.f_type as u64 == TMPFS_MAGIC
            && (room.f_blocks == 0 || room.f_bavail.saturating_mul(room.f_bsize as u64) >= bytes)
    })
}

/// Gives storage to the first `size` bytes of an empty file.
fn allocate_file(mut file: &File, size: usize) -> io::Result<()> {
    match fallocate(file, FallocateFlags::empty(), 0, size as u64) {
        Err(rustix::io::Errno::OPNOTSUPP) => {
            let zeros = vec![0; CHUNK];
            (0..size.div_ceil(CHUNK)).try_for_each(|_| file.write_all(&zeros))
        }
        other => Ok(other?),
    }
}

pub(super) struct Mapping {
    geometry: Geometry,
    map: MmapRaw,
}

impl Mapping {
    pub(super) fn ring(&self) -> Ring<'_> {
        let base = self.map.as_mut_ptr();
        let at = self.geometry;
        // SAFETY: `Geometry` puts each part inside the page-aligned mapping, which lives as long
        // as `self`, at a multiple of the part's alignment. The parts consist of atomics, so any
        // bytes are valid and other processes may change them at any time.
        unsafe {
            Ring {
                header: &*base.cast(),
                taken: std::slice::from_raw_parts(base.add(at.taken_at()).cast(), at.chunks.div_ceil(64)),
                slots: std::slice::from_raw_parts(base.add(at.slots_at()).cast(), at.chunks),
                words: std::slice::from_raw_parts(base.add(at.words_at()).cast(), at.chunks * CHUNK / 4),
                reserved: RESERVED,
                storage: self,
            }
        }
    }

    fn allocated(&self) -> usize {
        self.ring().header.allocated.load(Acquire).min(self.geometry.chunks as u64) as usize
    }

    /// Has `allocate` give storage to the offset and length of the chunks below `end` that lack it.
    fn grow(&self, end: usize, allocate: impl FnOnce(usize, usize) -> bool) -> bool {
        let (start, end) = (self.allocated(), end.min(self.geometry.chunks));
        let is_allocated = start >= end || allocate(self.geometry.chunk_at(start), (end - start) * CHUNK);
        if is_allocated {
            self.ring().header.allocated.fetch_max(end as u64, Release);
        }
        is_allocated
    }

    /// It needs no descriptor, and Linux 5.14.
    fn populate(&self, offset: usize, length: usize) -> bool {
        self.map.advise_range(Advice::PopulateWrite, offset, length).is_ok()
    }
}

impl Storage for Mapping {
    fn allocate(&self, chunk: usize) -> bool {
        chunk < self.allocated() || self.grow(chunk + OWNER_STEP, |at, length| self.populate(at, length))
    }
}

/// A mapped ring.
pub struct SharedRing {
    pub key: Key,
    mapping: Arc<Mapping>,
}

impl SharedRing {
    fn map(file: &File, key: Key, geometry: Geometry) -> io::Result<Self> {
        let map = MmapOptions::new().len(geometry.mapped()).map_raw(file)?;
        Ok(Self { key, mapping: Arc::new(Mapping { geometry, map }) })
    }

    /// Makes this process's ring in `folder`. It appears there complete and locked.
    pub fn create(folder: &Path, geometry: Geometry) -> io::Result<(Self, StringStore)> {
        let key = Key::random();
        let draft = folder.join(format!("{key}.draft"));
        let path = draft.with_extension("ring");
        let ring = Self::publish(&draft, &path, key, geometry).inspect_err(|_| {
            let _ = fs::remove_file(&draft);
        })?;
        let strings = StringStore::new(path, Arc::downgrade(&ring.mapping));
        Ok((ring, strings))
    }

    fn publish(draft: &Path, path: &Path, key: Key, geometry: Geometry) -> io::Result<Self> {
        let size = geometry.mapped() as u64;
        check_size_limit(size)?;
        let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(draft)?;
        file.lock()?;
        file.set_len(size)?;
        let ring = Self::map(&file, key, geometry)?;
        ring.mapping.map.advise(Advice::DontFork)?;
        let can_grow = has_memory_for(&file, size * PLENTY) && ring.mapping.populate(0, MARKS_AT);
        let allocated = if can_grow { geometry.chunks.min(FIRST_CHUNKS) } else { geometry.chunks };
        allocate_file(&file, geometry.chunk_at(allocated))?;
        ring.ring().header.allocated.store(allocated as u64, Release);
        let chunks = geometry.chunks as u32;
        let label = [&MAGIC[..], &VERSION.to_le_bytes(), &chunks.to_le_bytes(), &key.0.to_le_bytes()];
        file.write_all_at(&label.concat(), 0)?;
        drop(file);
        let probe = open(draft)?;
        if probe.try_lock().is_ok() {
            // On overlayfs a mapping does not keep the lock, so a descriptor has to.
            std::mem::forget(probe);
        }
        fs::rename(draft, path)?;
        Ok(ring)
    }

    pub fn geometry(&self) -> Geometry {
        self.mapping.geometry
    }

    /// The addresses of the mapping.
    pub fn memory(&self) -> Range<usize> {
        let start = self.mapping.map.as_ptr() as usize;
        start..start + self.mapping.map.len()
    }

    /// How many chunks records can use without the ring growing.
    pub fn usable_chunks(&self) -> usize {
        self.mapping.allocated().saturating_sub(RESERVED)
    }

    pub fn marks(&self) -> &[Mark] {
        // SAFETY: as in `Mapping::ring`.
        unsafe { std::slice::from_raw_parts(self.mapping.map.as_ptr().add(MARKS_AT).cast(), MARKS) }
    }

    pub fn ring(&self) -> Ring<'_> {
        self.mapping.ring()
    }
}

/// A further mapping of a ring's marks, for one GPU context to write through. It is never unmapped.
pub struct MarkWindow {
    pub memory: Range<usize>,
    /// The offset of the first mark.
    pub marks_at: usize,
}

impl MarkWindow {
    pub fn open(ring: &Path) -> io::Result<Self> {
        let map = MmapOptions::new().len(MARKS_AT + MARKS * size_of::<Mark>()).map_raw(&open(ring)?)?;
        map.advise(Advice::DontFork)?;
        let map = std::mem::ManuallyDrop::new(map);
        Ok(Self { memory: map.as_ptr() as usize..map.as_ptr() as usize + map.len(), marks_at: MARKS_AT })
    }
}

/// A reader's hold on a ring file. It trusts nothing in it.
pub struct RingFile {
    pub shared: SharedRing,
    pub path: PathBuf,
    file: File,
    /// Its device and inode. A reader inside the program may find that its descriptor is another file's by now.
    identity: (u64, u64),
    version: u32,
}

impl RingFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let invalid = |why| io::Error::new(ErrorKind::InvalidData, why);
        let file = open(path)?;
        let mut label = [[0; 4]; 6];
        file.read_exact_at(label.as_flattened_mut(), 0)?;
        let [_, _, version, chunks, low, high] = label.map(u32::from_le_bytes);
        if label[..2].as_flattened() != MAGIC || !(OLDEST_VERSION..=VERSION).contains(&version) {
            return Err(invalid("it was not written by this version of gputrace"));
        }
        let geometry = Geometry { chunks: chunks as usize };
        let metadata = file.metadata()?;
        let sizes = Geometry::MIN.0 as usize / CHUNK..=Geometry::for_size(Geometry::MAX).chunks;
        if !sizes.contains(&geometry.chunks) || metadata.len() < geometry.mapped() as u64 {
            return Err(invalid("its size is wrong"));
        }
        let key = Key(u64::from(low) | u64::from(high) << 32);
        Ok(Self {
            shared: SharedRing::map(&file, key, geometry)?,
            path: path.to_owned(),
            file,
            identity: (metadata.dev(), metadata.ino()),
            version,
        })
    }

    /// True if the owner is gone. The ring is then this reader's alone.
    pub fn try_adopt(&self) -> bool {
        self.file.try_lock().is_ok()
    }

    /// A text of a ring of the oldest version, where an id is an offset plus one.
    pub fn appended_text(&self, id: TextId) -> Option<Vec<u8>> {
        let offset = id.0.checked_sub(1).filter(|_| self.version == OLDEST_VERSION)?;
        let at = self.shared.geometry().mapped() as u64 + u64::from(offset);
        let mut length = [0; 4];
        self.file.read_exact_at(&mut length, at).ok()?;
        let length = Some(u32::from_le_bytes(length) as usize).filter(|&length| length <= MAX_TEXT)?;
        let mut text = vec![0; length];
        self.file.read_exact_at(&mut text, at + 4).ok()?;
        Some(text)
    }

    /// Gives a ring that started small some more of its storage, so that a program which runs for long
    /// has all of it even if the file system fills later. It leaves most of the free space to others.
    pub fn grow(&self) {
        let mapping = &self.shared.mapping;
        mapping.grow(mapping.allocated() + READER_STEP, |offset, length| {
            self.file.metadata().is_ok_and(|file| (file.dev(), file.ino()) == self.identity)
                && has_memory_for(&self.file, 4 * mapping.geometry.mapped() as u64)
                && fallocate(&self.file, FallocateFlags::KEEP_SIZE, offset as u64, length as u64).is_ok()
        });
    }
}
