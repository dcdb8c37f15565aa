//! Who may touch which word of the ring, and when.
//!
//! The ring is a set of chunks. A writer claims a free chunk, appends to it, and publishes the
//! new length after each record. When the chunk is full, or its thread ends, the writer seals it.
//! The one reader takes whatever is published, and frees the chunks that are sealed. Nobody waits.
//!
//! The reader keeps its position in the ring, and moves it only after a batch is stored. So
//! another reader can take over from one that was killed at any point, and at worst repeats one
//! batch, under the same number.
//!
//! A chunk may also be claimed as a page of texts, which no batch takes: see `texts`.
//!
//! This file uses nothing but `super::atomic`, so that tests/loom.rs can check it as it stands.

use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::atomic::{AtomicU32, AtomicU64};

const SEALED: u64 = 1 << 23;
const LENGTH: u64 = SEALED - 1;
const TICKET_SHIFT: u32 = 24;
/// How many new chunks a batch takes, so that a reader that is behind frees room as it goes.
const STRIDE: u64 = 128;

/// The phases of a batch, in the low bits of `Header::batch`.
const IDLE: u64 = 0;
const STAGED: u64 = 1;
const STORED: u64 = 2;
const PHASES: u64 = 4;

/// The ring's counters. Like every other part, it starts as zeros.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Header {
    /// The file's label, which is not read through the mapping.
    label: [AtomicU64; 5],
    /// How many chunks, from the first, have their storage.
    pub allocated: AtomicU64,
    /// How many pages of texts have been claimed, and how many of those the owner has given up.
    pub claimed_pages: AtomicU64,
    pub retired_pages: AtomicU64,
    claims: AtomicU64,
    batch: AtomicU64,
    /// The last ticket that a batch has reached.
    horizon: AtomicU64,
    /// How many records of each class found no room.
    pub dropped: [AtomicU64; 3],
    /// Non-zero once the process has run its exit handlers.
    pub orderly: AtomicU64,
}

/// The state of one chunk, on a cache line of its own.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Slot {
    /// The writer's: its claim's ticket, `SEALED`, and the published length.
    state: AtomicU64,
    /// The reader's: `state` as of the batch in hand, or 0 if the chunk is not in it.
    staged: AtomicU64,
    /// The reader's: how many words earlier batches took.
    consumed: AtomicU32,
    /// The call that the chunk's thread is in; the first word is 0 if there is none.
    pub current: [AtomicU32; 8],
    /// The number of the page of texts that the chunk holds plus one, or 0.
    page: AtomicU64,
}

/// What lies behind the chunks.
pub trait Storage: Sync {
    /// Makes it safe to write to a chunk. False if there is no space.
    fn allocate(&self, chunk: usize) -> bool;
}

/// A view of one ring.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    pub header: &'a Header,
    /// One bit for each chunk, set while it is claimed.
    pub taken: &'a [AtomicU64],
    pub slots: &'a [Slot],
    pub words: &'a [AtomicU32],
    /// This many chunks, from the first and fewer than 64, are for texts alone.
    pub reserved: usize,
    pub storage: &'a dyn Storage,
}

impl<'a> Ring<'a> {
    pub fn chunk(&self, index: usize) -> &'a [AtomicU32] {
        let size = self.words.len() / self.slots.len();
        &self.words[index * size..][..size]
    }

    /// Takes the lowest free chunk after the first `skipped`, so that a calm program touches few pages.
    fn take(&self, skipped: usize) -> Option<usize> {
        for (group, bits) in self.taken.iter().enumerate() {
            let barred = if group == 0 { (1 << skipped) - 1 } else { 0 };
            let mut seen = bits.load(Relaxed) | barred;
            while seen != u64::MAX {
                let bit = seen.trailing_ones();
                let index = group * 64 + bit as usize;
                self.slots.get(index)?;
                seen = bits.fetch_or(1 << bit, Acquire) | barred;
                if seen & (1 << bit) == 0 {
                    if self.storage.allocate(index) {
                        return Some(index);
                    }
                    self.give_back(index);
                    return None;
                }
            }
        }
        None
    }

    fn give_back(&self, index: usize) {
        self.taken[index / 64].fetch_and(!(1 << (index % 64)), Release);
    }

    #[cold]
    fn claim(&self) -> Option<Claim<'a>> {
        let index = self.take(self.reserved)?;
        let ticket = self.header.claims.fetch_add(1, AcqRel) + 1;
        Some(Claim { slot: &self.slots[index], words: self.chunk(index), state: ticket << TICKET_SHIFT })
    }

    /// Takes a chunk for the page of texts with this number. A record that refers to a text publishes it.
    pub fn claim_page(&self, page: u64) -> Option<usize> {
        let index = self.take(0)?;
        self.slots[index].page.store(page + 1, Release);
        self.header.claimed_pages.fetch_add(1, Relaxed);
        Some(index)
    }

    /// The number and the chunk of each page of texts.
    pub fn pages(&self) -> impl Iterator<Item = (u64, usize)> + use<'a> {
        let slots = self.slots.iter().enumerate();
        slots.filter_map(|(index, slot)| Some((slot.page.load(Acquire).checked_sub(1)?, index)))
    }

    /// Reader only.
    pub fn free_page(&self, index: usize) {
        self.slots[index].page.store(0, Release);
        self.give_back(index);
    }

    /// How many chunks have been claimed for records so far.
    pub fn claims(&self) -> u64 {
        self.header.claims.load(Acquire)
    }

    /// Fixes the next batch, or returns again the one that was not committed. Reader only.
    pub fn stage(&self) -> Batch<'a> {
        if self.header.batch.load(Acquire) % PHASES == STORED {
            self.commit();
        }
        let batch = self.header.batch.load(Acquire);
        let repeated = batch % PHASES == STAGED;
        if !repeated {
            // A chunk claimed after this point waits for the next batch, because we may
            // already have passed the end of its thread's previous chunk.
            let claims = self.claims();
            let reached = self.header.horizon.load(Relaxed);
            let is_behind = (STRIDE..=self.slots.len() as u64).contains(&claims.wrapping_sub(reached));
            let horizon = if is_behind { reached.wrapping_add(STRIDE) } else { claims };
            self.header.horizon.store(horizon, Relaxed);
            for slot in self.slots {
                let state = slot.state.load(Acquire);
                slot.staged.store(if state >> TICKET_SHIFT <= horizon { state } else { 0 }, Relaxed);
            }
            self.header.batch.store(batch / PHASES * PHASES + STAGED, Release);
        }
        let mut runs = Vec::new();
        for (index, slot) in self.slots.iter().enumerate() {
            let staged = slot.staged.load(Relaxed);
            let unread = slot.consumed.load(Relaxed) as usize..(staged & LENGTH) as usize;
            if let Some(words) = self.chunk(index).get(unread).filter(|words| !words.is_empty()) {
                runs.push((staged >> TICKET_SHIFT, words));
            }
        }
        runs.sort_unstable_by_key(|run| run.0);
        let horizon = self.header.horizon.load(Relaxed);
        Batch { number: batch / PHASES, repeated, horizon, runs: runs.into_iter().map(|run| run.1).collect() }
    }

    /// Moves past the staged batch, and frees the chunks that it finished. Reader only.
    pub fn commit(&self) {
        let number = self.header.batch.load(Acquire) / PHASES;
        self.header.batch.store(number * PHASES + STORED, Release);
        for (index, slot) in self.slots.iter().enumerate() {
            let staged = slot.staged.load(Relaxed);
            if staged & SEALED != 0 {
                // In this order, a successor may repeat these steps from any point.
                slot.consumed.store(0, Release);
                slot.state.store(0, Release);
                slot.staged.store(0, Release);
                self.give_back(index);
            } else if staged != 0 {
                slot.consumed.store((staged & LENGTH) as u32, Release);
            }
        }
        self.header.batch.store(number.wrapping_add(1).wrapping_mul(PHASES) + IDLE, Release);
    }
}

/// What the writers published between two commits.
pub struct Batch<'a> {
    pub number: u64,
    /// It was staged before, so newer records may be waiting behind it.
    pub repeated: bool,
    /// It covers this many of the ring's claims.
    pub horizon: u64,
    /// Whole records, each writer's in the order written.
    pub runs: Vec<&'a [AtomicU32]>,
}

struct Claim<'a> {
    slot: &'a Slot,
    words: &'a [AtomicU32],
    state: u64,
}

impl Claim<'_> {
    #[inline]
    fn length(&self) -> usize {
        (self.state & LENGTH) as usize
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.slot.state.store(self.state | SEALED, Release);
    }
}

/// One thread's way into the ring. Dropping it gives its chunk back.
pub struct Writer<'a> {
    pub ring: Ring<'a>,
    claim: Option<Claim<'a>>,
}

impl<'a> Writer<'a> {
    pub fn new(ring: Ring<'a>) -> Self {
        Self { ring, claim: None }
    }

    #[inline]
    fn room(&mut self, length: usize) -> Option<&mut Claim<'a>> {
        if self.claim.as_ref().is_none_or(|claim| claim.length() + length > claim.words.len()) {
            // Seal before claiming: the reader's horizon relies on that order.
            self.claim = None;
            self.claim = self.ring.claim();
        }
        self.claim.as_mut()
    }

    /// Has `fill` write `length` words, at most a chunk, and publishes them. False if the ring is full.
    #[inline(always)]
    pub fn push(&mut self, length: usize, fill: impl FnOnce(&[AtomicU32])) -> bool {
        let Some(claim) = self.room(length) else { return false };
        fill(&claim.words[claim.length()..][..length]);
        claim.state += length as u64;
        claim.slot.state.store(claim.state, Release);
        true
    }

    /// Where `length` more words would go, if they fit the chunk in hand.
    #[inline(always)]
    pub fn next_words(&self, length: usize) -> Option<&'a [AtomicU32]> {
        let claim = self.claim.as_ref()?;
        claim.words.get(claim.length()..claim.length() + length)
    }

    /// The slot of this writer's chunk, which is claimed now if need be.
    #[inline]
    pub fn slot(&mut self) -> Option<&'a Slot> {
        self.room(0).map(|claim| claim.slot)
    }
}
