//! Names, paths and messages. They are bytes, stored once and referred to by id.

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

/// The longest text that is stored whole.
pub const MAX_TEXT: usize = 64 * 1024;

/// Refers to a text in the ring, the segment or the [`StringTable`] that the record came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TextId(pub u32);

impl TextId {
    /// The empty or unknown text.
    pub const NONE: Self = Self(0);
}

/// Cuts `text` to [`MAX_TEXT`]. The mark carries a checksum, so that long names stay distinct.
pub fn bounded(text: &[u8]) -> Cow<'_, [u8]> {
    if text.len() <= MAX_TEXT {
        return Cow::Borrowed(text);
    }
    let mark = format!("...[cut from {} bytes, {:08x}]", text.len(), crc32fast::hash(text));
    Cow::Owned([&text[..MAX_TEXT - mark.len()], mark.as_bytes()].concat())
}

/// Texts with consecutive ids, end to end.
#[derive(Clone, Debug, Default)]
pub struct TextBlock {
    /// How many texts come before it.
    before: usize,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl TextBlock {
    /// `position` counts from the first text of the first block.
    fn get(&self, position: usize) -> Option<&[u8]> {
        let own = position.checked_sub(self.before)?;
        let end = *self.ends.get(own)?;
        let start = if own == 0 { 0 } else { self.ends[own - 1] };
        Some(&self.bytes[start..end])
    }

    /// How many texts there are up to its last.
    fn end(&self) -> usize {
        self.before + self.ends.len()
    }
}

/// The texts of a [`StringTable`], to be read. A trace can have millions, so all readers share their bytes.
#[derive(Clone, Debug, Default)]
pub struct Texts {
    blocks: Vec<Arc<TextBlock>>,
}

impl Texts {
    /// Takes the blocks of [`StringTable::share_new`], in order.
    pub fn append(&mut self, block: Arc<TextBlock>) {
        self.blocks.push(block);
    }

    /// The text, or nothing for an id that is not among them.
    pub fn get(&self, id: TextId) -> &[u8] {
        let position = position(id);
        let block = self.blocks.get(self.blocks.partition_point(|block| block.end() <= position));
        block.and_then(|block| block.get(position)).unwrap_or_default()
    }
}

/// That of [`TextId::NONE`] is beyond every text.
fn position(id: TextId) -> usize {
    (id.0 as usize).wrapping_sub(1)
}

/// A table of distinct strings, numbered from 1.
#[derive(Clone, Debug, Default)]
pub struct StringTable {
    shared: Texts,
    new: TextBlock,
    /// Each id with the hash of its text, so that growing reads no text.
    ids: HashTable<(u32, TextId)>,
    hasher: RandomState,
}

/// The hash table uses both the lowest and the highest bits.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl StringTable {
    pub fn intern(&mut self, text: &[u8]) -> TextId {
        if text.is_empty() {
            return TextId::NONE;
        }
        let text = &*bounded(text);
        let hash = self.hash(text);
        let is_it = |&(its_hash, id): &(u32, TextId)| its_hash == hash && self.get(id) == text;
        if let Some(&(_, id)) = self.ids.find(widened(hash), is_it) {
            return id;
        }
        self.new.bytes.extend_from_slice(text);
        self.new.ends.push(self.new.bytes.len());
        let id = TextId(self.count() as u32);
        self.index(hash, id);
        id
    }

    fn hash(&self, text: &[u8]) -> u32 {
        self.hasher.hash_one(text) as u32
    }

    fn index(&mut self, hash: u32, id: TextId) {
        self.ids.insert_unique(widened(hash), (hash, id), |&(hash, _)| widened(hash));
    }

    /// The text, or nothing for an id that is not in the table.
    pub fn get(&self, id: TextId) -> &[u8] {
        self.new.get(position(id)).unwrap_or_else(|| self.shared.get(id))
    }

    pub fn count(&self) -> usize {
        self.new.end()
    }

    /// The texts that were added since the last call, if any were.
    pub fn share_new(&mut self) -> Option<Arc<TextBlock>> {
        if self.new.ends.is_empty() {
            return None;
        }
        let next = TextBlock { before: self.count(), ..TextBlock::default() };
        let mut block = std::mem::replace(&mut self.new, next);
        block.bytes.shrink_to_fit();
        block.ends.shrink_to_fit();
        let block = Arc::new(block);
        self.shared.append(block.clone());
        Some(block)
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.count()).map(|position| self.get(TextId(position as u32 + 1)))
    }
}

/// A table that has these texts under their ids, and shares their bytes.
impl From<Texts> for StringTable {
    fn from(shared: Texts) -> Self {
        let before = shared.blocks.last().map_or(0, |block| block.end());
        let new = TextBlock { before, ..TextBlock::default() };
        let mut table = Self { shared, new, ids: HashTable::with_capacity(before), ..Self::default() };
        for id in (1..=before as u32).map(TextId) {
            table.index(table.hash(table.get(id)), id);
        }
        table
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_strings_are_cut_and_stay_distinct() {
        let mut strings = StringTable::default();
        let long = |last: u8| [vec![b'k'; 1 << 20], vec![last]].concat();
        let a = strings.intern(&long(b'a'));
        let b = strings.intern(&long(b'b'));
        assert_ne!(a, b);
        assert_eq!(strings.intern(&long(b'a')), a);
        assert_eq!(strings.get(a).len(), MAX_TEXT);
        assert!(String::from_utf8_lossy(strings.get(a)).contains("[cut from 1048577 bytes"));
    }

    #[test]
    fn shared_texts_keep_their_ids() {
        let mut strings = StringTable::default();
        let mut texts = Texts::default();
        for number in 1..=1000 {
            assert_eq!(strings.intern(number.to_string().as_bytes()), TextId(number));
            if number % 7 == 6 {
                texts.append(strings.share_new().unwrap());
            }
        }
        assert!(strings.share_new().is_none());
        let mut again = StringTable::from(texts.clone());
        for number in 1..=1000 {
            let text = number.to_string().into_bytes();
            assert_eq!(texts.get(TextId(number)), text);
            assert_eq!([strings.intern(&text), again.intern(&text)], [TextId(number); 2]);
        }
        assert_eq!([texts.get(TextId::NONE), texts.get(TextId(1001))], [b""; 2]);
        assert_eq!(again.intern(b"new"), TextId(1001));
    }
}
