//! The call sites that one thread has seen.
//!
//! The program pushes all of this out of the cache between two calls. But it makes its calls in the same order
//! at each step, so each site names the one that followed it last time, which can be fetched early.

use super::autograd::Role;
use super::mix;
use foldhash::HashMap;
use gputrace_trace::cache::prefetch;
use gputrace_trace::units::{FrameId, StackId};

/// Beyond this many words, all sites are forgotten.
const MAX_WORDS: usize = 1 << 20;
/// So many sites can differ in their native stacks alone, one after the other.
const MAX_STEPS: usize = 64;
/// A site is its key; its successor and its stack; its two frames; its role and its length; and its slots.
const HEADER: usize = 4;
/// How many cache lines of the next site are fetched early.
const PREFETCHED: usize = 6;

/// A place that calls the GPU, with all its callers.
#[derive(Clone, Copy)]
pub struct Site {
    /// It is 0 in the backward pass, where each call has more to add.
    pub stack: StackId,
    pub outer: FrameId,
    pub inner: FrameId,
    pub role: Role,
}

/// Where a return address lies above the anchor, and its low half.
#[derive(Clone, Copy)]
pub struct ReturnSlot {
    pub offset: u32,
    pub value: u32,
}

/// Where a site that is not known belongs.
pub struct Vacancy {
    key: u64,
    full_key: u64,
}

#[derive(Default)]
pub struct Sites {
    /// End to end, in the order in which they were first seen.
    words: Vec<u64>,
    /// The positions of the latest site, and of the one that is expected next.
    last: usize,
    next: usize,
    positions: HashMap<u64, u32>,
}

fn joined(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl Sites {
    #[inline(always)]
    pub fn prefetch(&self) {
        for line in 0..PREFETCHED {
            prefetch(self.words.as_ptr().wrapping_add(self.next + 8 * line));
        }
    }

    /// The site of the call under way. The error is `None` if there is no room for it.
    ///
    /// # Safety
    /// `key` must stand for `anchor`, which must be in the calling hook's frame.
    #[inline(always)]
    pub unsafe fn find(&mut self, key: u64, anchor: usize) -> Result<Site, Option<Vacancy>> {
        // SAFETY: a site with this key was added from this anchor.
        unsafe {
            if self.words.get(self.next) == Some(&key) && self.first_difference(self.next, anchor).is_none() {
                return Ok(self.enter(self.next));
            }
            self.search(key, anchor)
        }
    }

    /// Sites with one key differ in some return address, and the first such leads from one to the next.
    #[inline(never)]
    unsafe fn search(&mut self, key: u64, anchor: usize) -> Result<Site, Option<Vacancy>> {
        let mut full_key = key;
        for _ in 0..MAX_STEPS {
            let position = *self.positions.get(&full_key).ok_or(Vacancy { key, full_key })? as usize;
            // SAFETY: as for `find`.
            match unsafe { self.first_difference(position, anchor) } {
                Some(difference) => full_key = mix(full_key, difference),
                None => return Ok(self.follow_last_with(position)),
            }
        }
        Err(None)
    }

    #[inline(always)]
    unsafe fn first_difference(&self, position: usize, anchor: usize) -> Option<u64> {
        let length = self.words[position + 3] as u32 as usize;
        for &slot in &self.words[position + HEADER..][..length] {
            // SAFETY: it lies between the anchor and the top of the thread's stack.
            let value = unsafe { ((anchor + (slot >> 32) as usize) as *const u64).read_volatile() };
            if value as u32 != slot as u32 {
                return Some(value ^ slot >> 32 << 44);
            }
        }
        None
    }

    #[inline(always)]
    fn enter(&mut self, position: usize) -> Site {
        let [_, links, frames, role] = *self.words[position..].first_chunk().expect("a site is whole");
        self.last = position;
        self.next = (links >> 32) as usize;
        Site {
            stack: StackId(links as u32),
            outer: FrameId((frames >> 32) as u32),
            inner: FrameId(frames as u32),
            role: [Role::Forward, Role::StartsBackward, Role::Backward][(role >> 32) as usize],
        }
    }

    fn follow_last_with(&mut self, position: usize) -> Site {
        let links = &mut self.words[self.last + 1];
        *links = joined(position as u32, *links as u32);
        self.enter(position)
    }

    pub fn add(&mut self, vacancy: Vacancy, site: Site, slots: &[ReturnSlot]) {
        if self.words.len() >= MAX_WORDS {
            *self = Self::default();
        }
        let position = self.words.len();
        let Site { stack, outer, inner, role } = site;
        self.words.extend([
            vacancy.key,
            stack.0.into(),
            joined(outer.0, inner.0),
            joined(role as u32, slots.len() as u32),
        ]);
        self.words.extend(slots.iter().map(|slot| joined(slot.offset, slot.value)));
        self.positions.insert(vacancy.full_key, position as u32);
        self.follow_last_with(position);
    }
}
