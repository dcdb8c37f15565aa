//! Records as ring words: one word with the kind and the length, then the columns, then any inline texts.

use super::protocol::{Ring, Slot, Writer};
use super::texts::{self, INLINE, TextReader};
use crate::cache::prefetch;
use crate::columns::{Columns, Put, Row, Take};
use crate::record::{InFlightCall, Losses, Record};
use crate::text::TextId;
use std::slice::Iter;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The longest text that may be inline. A record with three such fits a chunk.
pub const MAX_INLINE: usize = 4096;

struct Words<'a>(Iter<'a, AtomicU32>);

impl Put for Words<'_> {
    #[inline]
    fn narrow(&mut self, value: u32) {
        if let Some(word) = self.0.next() {
            word.store(value, Relaxed);
        }
    }
    #[inline]
    fn wide(&mut self, value: u64) {
        Put::narrow(self, value as u32);
        Put::narrow(self, (value >> 32) as u32);
    }
    #[inline]
    fn text(&mut self, id: TextId) {
        Put::narrow(self, id.0);
    }
}

impl Take for Words<'_> {
    #[inline]
    fn narrow(&mut self) -> u32 {
        self.0.next().map_or(0, |word| word.load(Relaxed))
    }
    #[inline]
    fn wide(&mut self) -> u64 {
        u64::from(Take::narrow(self)) | u64::from(Take::narrow(self)) << 32
    }
    #[inline]
    fn text(&mut self) -> TextId {
        TextId(Take::narrow(self))
    }
}

/// The columns of one frame, whose inline texts go to a reader.
struct Frame<'a, 'r> {
    columns: Words<'a>,
    words: &'a [AtomicU32],
    texts: &'a mut TextReader<'r>,
}

impl Take for Frame<'_, '_> {
    #[inline]
    fn narrow(&mut self) -> u32 {
        Take::narrow(&mut self.columns)
    }
    #[inline]
    fn wide(&mut self) -> u64 {
        Take::wide(&mut self.columns)
    }
    #[inline]
    fn text(&mut self) -> TextId {
        let id = Take::text(&mut self.columns);
        if id.0 & !0xffff != INLINE {
            return id;
        }
        self.texts.read_inline(self.words.get(id.0 as usize & 0xffff..).unwrap_or_default())
    }
}

/// What is lost when a record finds no room. The cases are the fields of [`Losses`].
#[derive(Clone, Copy, Debug)]
pub enum Loss {
    Operations(u64),
    Other,
    Activities(u64),
    /// No figure is less true without it.
    Nothing,
}

/// Writes one thread's records. It never blocks or allocates, and makes a system call only when the ring grows.
pub struct Recorder<'a> {
    writer: Writer<'a>,
    entered: Option<&'a Slot>,
}

impl<'a> Recorder<'a> {
    pub fn new(ring: Ring<'a>) -> Self {
        Self { writer: Writer::new(ring), entered: None }
    }

    /// Publishes `row`, or counts `loss` if the ring is full.
    #[inline(always)]
    pub fn push<R: Row>(&mut self, row: &R, loss: Loss) {
        self.leave();
        let stored = self.writer.push(1 + R::WORDS, |words| {
            let mut words = Words(words.iter());
            Put::narrow(&mut words, R::KIND << 16 | R::WORDS as u32);
            row.put(&mut words);
        });
        if !stored {
            self.lose(loss);
        }
    }

    /// Whether the next `R` can be pushed with no system call. If so, its memory is fetched meanwhile.
    #[inline(always)]
    pub fn prepare<R: Row>(&self) -> bool {
        let Some([first, .., last]) = self.writer.next_words(1 + R::WORDS) else { return false };
        prefetch(first);
        prefetch(last);
        true
    }

    /// Publishes the row that `make` gives for the ids of `texts`, together with those texts, each of
    /// at most [`MAX_INLINE`] bytes. If the ring is full it counts the loss, and gives false.
    #[inline]
    pub fn push_with_texts<R: Row, const N: usize>(
        &mut self,
        texts: [&[u8]; N],
        make: impl FnOnce([TextId; N]) -> R,
    ) -> bool {
        self.leave();
        let mut length = R::WORDS;
        let row = make(texts.map(|text| {
            if text.is_empty() {
                return TextId::NONE;
            }
            let id = TextId(INLINE | length as u32);
            length += texts::words_for(text);
            id
        }));
        let stored = self.writer.push(1 + length, |words| {
            let mut words = Words(words.iter());
            Put::narrow(&mut words, R::KIND << 16 | length as u32);
            row.put(&mut words);
            for text in texts.into_iter().filter(|text| !text.is_empty()) {
                texts::encode(text).for_each(|word| Put::narrow(&mut words, word));
            }
        });
        if !stored {
            self.lose(Loss::Other);
        }
        stored
    }

    #[cold]
    pub fn lose(&self, loss: Loss) {
        let (class, count) = match loss {
            Loss::Operations(count) => (0, count),
            Loss::Other => (1, 1),
            Loss::Activities(count) => (2, count),
            Loss::Nothing => return,
        };
        self.writer.ring.header.dropped[class].fetch_add(count, Relaxed);
    }

    /// Publishes the call that this thread is entering, until its next record.
    #[inline(always)]
    pub fn enter(&mut self, call: &InFlightCall) {
        self.entered = self.writer.slot();
        if let Some(slot) = self.entered {
            // The first word makes the rest valid, so it is set last.
            InFlightCall { api: TextId::NONE, ..*call }.put(&mut Words(slot.current.iter()));
            slot.current[0].store(call.api.0, Release);
        }
    }

    /// Says that the thread is in no call.
    #[inline]
    pub fn leave(&mut self) {
        if let Some(slot) = self.entered.take() {
            slot.current[0].store(0, Relaxed);
        }
    }
}

/// The unread records of one run of a batch.
pub struct Frames<'a>(pub &'a [AtomicU32]);

impl Frames<'_> {
    /// The next record, whose texts `texts` then knows. Damage gives `None`, and ends the run.
    #[inline]
    pub fn take(&mut self, texts: &mut TextReader<'_>) -> Option<Record> {
        let (first, rest) = std::mem::take(&mut self.0).split_first()?;
        let first = first.load(Relaxed);
        let (words, rest) = rest.split_at_checked(first as usize & 0xffff)?;
        let record = Record::take(first >> 16, &mut Frame { columns: Words(words.iter()), words, texts });
        if record.is_some() {
            self.0 = rest;
        }
        record
    }
}

/// What the ring's writers have dropped so far.
pub fn losses(ring: Ring<'_>) -> Losses {
    let [operations, others, activities] = ring.header.dropped.each_ref().map(|count| count.load(Relaxed));
    Losses { operations, others, activities }
}

/// The calls that the threads are in. One that changes while it is read is left out.
pub fn in_flight_calls(ring: Ring<'_>) -> impl Iterator<Item = InFlightCall> {
    let read = |slot: &Slot| InFlightCall::take(&mut Words(slot.current.iter()));
    let busy = ring.slots.iter().filter(|slot| slot.current[0].load(Acquire) != 0);
    busy.filter_map(move |slot| {
        Some(read(slot)).filter(|&call| call.api != TextId::NONE && call == read(slot))
    })
}

const _: () = assert!(InFlightCall::WORDS <= 8, "it must fit Slot::current");
