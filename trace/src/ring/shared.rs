//! The file that holds a ring: a label, the mapped ring, then strings appended with plain writes.
//!
//! The owner holds an `flock` through its mapping alone: the descriptor is closed and the mapping
//! is not inherited. So the lock is free exactly when the process has ended or called `exec`.
#![allow(unsafe_code)]

use super::protocol::{Header, Ring, Slot};
use super::{MARKS, Mark, VERSION};
use crate::fs::{check_size_limit, off_stdio};
use crate::text::{MAX_TEXT, TextId, bounded};
use crate::units::{Bytes, Key};
use foldhash::HashMap;
use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, OFlags, fallocate};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const MAGIC: &[u8; 8] = b"GTRCRING";
const LABEL: usize = 64;
const MARKS_AT: usize = LABEL + size_of::<Header>();
const CHUNK: usize = 16 * 1024;

/// Where the parts of a ring lie, which follows from its number of chunks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    chunks: usize,
}

impl Geometry {
    pub const MIN: Bytes = Bytes(64 * 1024);
    pub const MAX: Bytes = Bytes(4 << 30);

    /// The ring whose chunks add up to about `size`.
    pub fn for_size(size: Bytes) -> Self {
        Self { chunks: size.clamp(Self::MIN, Self::MAX).0 as usize / CHUNK }
    }

    /// The room for records.
    pub fn capacity(self) -> Bytes {
        Bytes((self.chunks * CHUNK) as u64)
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

    fn mapped(self) -> usize {
        self.words_at() + self.chunks * CHUNK
    }
}

fn open(path: &Path) -> io::Result<File> {
    off_stdio(File::options().read(true).write(true).custom_flags(OFlags::NOFOLLOW.bits() as i32).open(path)?)
}

/// A mapped ring.
pub struct SharedRing {
    pub key: Key,
    geometry: Geometry,
    map: MmapRaw,
}

impl SharedRing {
    fn map(file: &File, key: Key, geometry: Geometry) -> io::Result<Self> {
        Ok(Self { key, geometry, map: MmapOptions::new().len(geometry.mapped()).map_raw(file)? })
    }

    /// Makes this process's ring in `folder`. It appears there complete, locked and with its
    /// storage allocated, so that writing to it cannot raise SIGBUS.
    pub fn create(folder: &Path, geometry: Geometry) -> io::Result<(Self, StringStore)> {
        let key = Key::random();
        let draft = folder.join(format!("{key}.draft"));
        let path = draft.with_extension("ring");
        let made = Self::publish(&draft, &path, key, geometry);
        if made.is_err() {
            let _ = fs::remove_file(&draft);
        }
        Ok((made?, StringStore { path, start: geometry.mapped() as u64, used: 0, ids: HashMap::default() }))
    }

    fn publish(draft: &Path, path: &Path, key: Key, geometry: Geometry) -> io::Result<Self> {
        let size = geometry.mapped();
        check_size_limit(size as u64)?;
        let mut file = File::options().read(true).write(true).create_new(true).mode(0o600).open(draft)?;
        file.lock()?;
        match fallocate(&file, FallocateFlags::empty(), 0, size as u64) {
            Err(rustix::io::Errno::OPNOTSUPP) => {
                let zeros = vec![0; CHUNK];
                for _ in 0..size.div_ceil(CHUNK) {
                    file.write_all(&zeros)?;
                }
            }
            other => other?,
        }
        let chunks = geometry.chunks as u32;
        let label = [&MAGIC[..], &VERSION.to_le_bytes(), &chunks.to_le_bytes(), &key.0.to_le_bytes()];
        file.write_all_at(&label.concat(), 0)?;
        let ring = Self::map(&file, key, geometry)?;
        ring.map.advise(Advice::DontFork)?;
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
        self.geometry
    }

    pub fn marks(&self) -> &[Mark] {
        // SAFETY: as in `ring`.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().add(MARKS_AT).cast(), MARKS) }
    }

    pub fn ring(&self) -> Ring<'_> {
        let base = self.map.as_mut_ptr();
        let at = self.geometry;
        // SAFETY: `Geometry` puts each part inside the page-aligned mapping, which lives as long
        // as `self`, at a multiple of the part's alignment. The parts consist of atomics, so any
        // bytes are valid and other processes may change them at any time.
        unsafe {
            Ring {
                header: &*base.add(LABEL).cast(),
                taken: std::slice::from_raw_parts(base.add(at.taken_at()).cast(), at.chunks.div_ceil(64)),
                slots: std::slice::from_raw_parts(base.add(at.slots_at()).cast(), at.chunks),
                words: std::slice::from_raw_parts(base.add(at.words_at()).cast(), at.chunks * CHUNK / 4),
            }
        }
    }
}

/// A further mapping of a ring's marks, for one GPU context to write through. It is never unmapped.
pub struct MarkWindow {
    pub memory: std::ops::Range<usize>,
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

/// The owner's way to add strings to its ring file. An id is the text's offset plus one.
pub struct StringStore {
    path: PathBuf,
    start: u64,
    used: u32,
    ids: HashMap<Box<[u8]>, TextId>,
}

impl StringStore {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Stores `text` unless it is there already.
    pub fn intern(&mut self, text: &[u8]) -> io::Result<TextId> {
        if text.is_empty() {
            return Ok(TextId::NONE);
        }
        let text = bounded(text);
        if let Some(&id) = self.ids.get(&*text) {
            return Ok(id);
        }
        let entry = [&(text.len() as u32).to_le_bytes(), &*text].concat();
        let end = self.used.checked_add(entry.len() as u32).ok_or(ErrorKind::FileTooLarge)?;
        check_size_limit(self.start + u64::from(end))?;
        // Opened afresh, because the program may close or reuse any descriptor that we keep.
        open(&self.path)?.write_all_at(&entry, self.start + u64::from(self.used))?;
        let id = TextId(self.used + 1);
        self.used = end;
        self.ids.insert(text.into(), id);
        Ok(id)
    }
}

/// A reader's hold on a ring file. It trusts nothing in it.
pub struct RingFile {
    pub shared: SharedRing,
    pub path: PathBuf,
    file: File,
}

impl RingFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let invalid = |why| io::Error::new(ErrorKind::InvalidData, why);
        let file = open(path)?;
        let mut label = [[0; 4]; 6];
        file.read_exact_at(label.as_flattened_mut(), 0)?;
        let [_, _, version, chunks, low, high] = label.map(u32::from_le_bytes);
        if label[..2].as_flattened() != MAGIC || version != VERSION {
            return Err(invalid("it was not written by this version of gputrace"));
        }
        let geometry = Geometry { chunks: chunks as usize };
        if geometry != Geometry::for_size(geometry.capacity())
            || file.metadata()?.len() < geometry.mapped() as u64
        {
            return Err(invalid("its size is wrong"));
        }
        let key = Key(u64::from(low) | u64::from(high) << 32);
        Ok(Self { shared: SharedRing::map(&file, key, geometry)?, path: path.to_owned(), file })
    }

    /// True if the owner is gone. The ring is then this reader's alone.
    pub fn try_adopt(&self) -> bool {
        self.file.try_lock().is_ok()
    }

    /// The text with this id, or `None` if there is no such text.
    pub fn text(&self, id: TextId) -> Option<Vec<u8>> {
        let at = self.shared.geometry.mapped() as u64 + u64::from(id.0.checked_sub(1)?);
        let mut length = [0; 4];
        self.file.read_exact_at(&mut length, at).ok()?;
        let length = Some(u32::from_le_bytes(length) as usize).filter(|&length| length <= MAX_TEXT)?;
        let mut text = vec![0; length];
        self.file.read_exact_at(&mut text, at + 4).ok()?;
        Some(text)
    }
}
