//! How names travel in the ring.
//!
//! A name that is used once, such as a range's, is *inline*: it follows its record's columns.
//!
//! A name that many records share, such as a kernel's, is *stored*: it is appended to a log whose
//! pages are chunks of the ring, and its id is its position there. The log is written in
//! generations of bounded size. When one is full the owner forgets its ids, and retires the
//! generation before it. The reader frees retired pages once it has drained all that was published
//! until then. So the reader needs no table, and one that takes over finds every name in place.

use super::protocol::Ring;
use super::shared::{CHUNK, Mapping};
use crate::text::{MAX_TEXT, TextId, bounded};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Weak;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The words in a page of the log.
const PAGE: u64 = CHUNK as u64 / 4;
/// A generation has at least this many words, which is room for the longest text.
const MIN_GENERATION: u64 = 6 * PAGE;
/// It has at most this many texts, which bounds the owner's table to 2 MiB.
const MAX_TEXTS: usize = 100_000;

/// The low bits of such an id are a position in the log. They wrap after twice the largest ring.
const STORED: u32 = 1 << 31;
/// The low bits of such an id are an offset: in a frame, or once it is read in a [`TextReader`].
pub(super) const INLINE: u32 = 1 << 30;
/// The id of a text that found no room. Ids just below it are free for the reader's own use.
pub const LOST_TEXT: TextId = TextId(INLINE - 1);

/// How many words `text` takes.
#[inline]
pub(super) fn words_for(text: &[u8]) -> usize {
    1 + text.len().div_ceil(4)
}

/// The length of `text`, and then its bytes.
#[inline]
pub(super) fn encode(text: &[u8]) -> impl Iterator<Item = u32> {
    let (whole, rest) = text.as_chunks();
    let last = rest.iter().rev().map(|&byte| u32::from(byte)).reduce(|word, byte| word << 8 | byte);
    [text.len() as u32].into_iter().chain(whole.iter().map(|&word| u32::from_le_bytes(word))).chain(last)
}

/// Appends to `out` the text that `words` start with. `None` if they hold no whole text.
#[inline]
fn decode<'a>(mut words: impl Iterator<Item = &'a AtomicU32>, out: &mut Vec<u8>) -> Option<()> {
    let length = Some(words.next()?.load(Relaxed) as usize).filter(|&length| length <= MAX_TEXT)?;
    let end = out.len() + length;
    out.reserve(length + 3);
    for _ in 0..length.div_ceil(4) {
        out.extend_from_slice(&words.next()?.load(Relaxed).to_le_bytes());
    }
    out.truncate(end);
    Some(())
}

fn stored_id(position: u64) -> TextId {
    TextId(STORED | position as u32)
}

/// The page of a stored text, in the wrapping numbers of ids.
fn page_of(id: TextId) -> u32 {
    (id.0 & !STORED) / PAGE as u32
}

/// The owner's way to store texts. It makes no use of the ring's file.
pub struct StringStore {
    path: PathBuf,
    /// The ring must end with its owner's mapping, so this does not keep it alive.
    mapping: Weak<Mapping>,
    /// The position of each text of this generation, by its hash.
    positions: HashMap<u64, u64>,
    /// The chunks of this generation's pages.
    pages: VecDeque<usize>,
    generation: u64,
    /// The positions at which this generation starts and ends.
    start: u64,
    end: u64,
}

impl StringStore {
    pub(super) fn new(path: PathBuf, mapping: Weak<Mapping>) -> Self {
        let (positions, pages) = Default::default();
        Self { path, mapping, positions, pages, generation: 0, start: 0, end: 0 }
    }

    /// The ring's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// When this changes, ids that were given out may go into records that are under way, but no others.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Stores `text` unless this generation has it. It fails if the ring is full.
    pub fn intern(&mut self, text: &[u8]) -> io::Result<TextId> {
        if text.is_empty() {
            return Ok(TextId::NONE);
        }
        let mapping = self.mapping.upgrade().ok_or(ErrorKind::NotFound)?;
        let ring = mapping.ring();
        let text = bounded(text);
        let hash = FixedState::default().hash_one(&*text);
        if let Some(&position) = self.positions.get(&hash)
            && self.words(ring, position).zip(encode(&text)).all(|(word, value)| word.load(Relaxed) == value)
        {
            return Ok(stored_id(position));
        }
        let length = words_for(&text) as u64;
        let room = (ring.words.len() as u64 / 8).max(MIN_GENERATION);
        if self.end + length - self.start > room || self.positions.len() >= MAX_TEXTS {
            self.begin_generation(ring);
        }
        while self.next_page() * PAGE < self.end + length {
            self.pages.push_back(ring.claim_page(self.next_page()).ok_or(ErrorKind::StorageFull)?);
        }
        let position = self.end;
        for (word, value) in self.words(ring, position).zip(encode(&text)) {
            word.store(value, Relaxed);
        }
        self.end += length;
        self.positions.insert(hash, position);
        Ok(stored_id(position))
    }

    fn next_page(&self) -> u64 {
        self.start / PAGE + self.pages.len() as u64
    }

    /// The words from a position of this generation on.
    fn words<'a>(&self, ring: Ring<'a>, position: u64) -> impl Iterator<Item = &'a AtomicU32> {
        let chunks = self.pages.range((position / PAGE - self.start / PAGE) as usize..);
        chunks.flat_map(move |&chunk| ring.chunk(chunk)).skip((position % PAGE) as usize)
    }

    fn begin_generation(&mut self, ring: Ring<'_>) {
        ring.header.retired_pages.store(self.start / PAGE, Release);
        self.pages.drain(..(self.end / PAGE - self.start / PAGE) as usize);
        self.start = self.end;
        self.positions.clear();
        self.generation += 1;
    }
}

/// How many pages of the log the owner has retired.
pub fn retired_pages(ring: Ring<'_>) -> u64 {
    ring.header.retired_pages.load(Acquire)
}

/// Frees the first `retired` pages, but not those with the texts that are `in_use`. Reader only.
///
/// All that was published when `retired` was read must have been committed.
pub fn free_pages(ring: Ring<'_>, retired: u64, in_use: impl Iterator<Item = TextId>) {
    let spanned = MAX_TEXT.div_ceil(CHUNK) as u32 + 2;
    let kept: foldhash::HashSet<u32> = in_use
        .filter(|id| id.0 & STORED != 0)
        .flat_map(|id| (0..spanned).map(move |page| page_of(TextId(id.0.wrapping_add(page * PAGE as u32)))))
        .collect();
    for (page, chunk) in ring.pages() {
        if page < retired && !kept.contains(&page_of(stored_id(page.wrapping_mul(PAGE)))) {
            ring.free_page(chunk);
        }
    }
}

/// Gives the texts of the records of one segment. It trusts nothing in the ring.
pub struct TextReader<'a> {
    ring: Ring<'a>,
    /// The chunk of each page.
    pages: HashMap<u32, usize>,
    /// The inline texts that have been read, end to end, and where each one lies.
    inline: Vec<u8>,
    spans: Vec<std::ops::Range<usize>>,
    /// The latest span for each of a few hashes, so that a name which recurs keeps its id.
    recent: [u32; 1024],
}

impl<'a> TextReader<'a> {
    /// It knows the texts that are stored by now, so make it after the batch is staged.
    pub fn new(ring: Ring<'a>) -> Self {
        let pages = ring.pages().map(|(page, chunk)| (page_of(stored_id(page.wrapping_mul(PAGE))), chunk));
        Self { ring, pages: pages.collect(), inline: Vec::new(), spans: Vec::new(), recent: [0; _] }
    }

    /// Copies the inline text that `words` start with, and gives it an id.
    pub(super) fn read_inline(&mut self, words: &[AtomicU32]) -> TextId {
        let start = self.inline.len();
        if decode(words.iter(), &mut self.inline).is_none() {
            self.inline.truncate(start);
            return LOST_TEXT;
        }
        let text = &self.inline[start..];
        let recent = &mut self.recent[FixedState::default().hash_one(text) as usize % 1024];
        if self.spans.get(*recent as usize).is_some_and(|span| self.inline[span.clone()] == *text) {
            self.inline.truncate(start);
        } else {
            *recent = self.spans.len() as u32;
            self.spans.push(start..self.inline.len());
        }
        TextId(INLINE | *recent)
    }

    /// The text with this id, or `None` if it is lost.
    pub fn get(&self, id: TextId) -> Option<Vec<u8>> {
        if id == TextId::NONE {
            return Some(Vec::new());
        }
        if id.0 & STORED == 0 {
            let span = self.spans.get(id.0.checked_sub(INLINE)? as usize)?;
            return Some(self.inline[span.clone()].to_vec());
        }
        let pages = (0..).map(|page| page_of(TextId(id.0.wrapping_add(page * PAGE as u32))));
        let chunks = pages.map_while(|page| self.pages.get(&page));
        let words = chunks.flat_map(|&chunk| self.ring.chunk(chunk)).skip(id.0 as usize % PAGE as usize);
        let mut text = Vec::new();
        decode(words, &mut text).map(|()| text)
    }
}
