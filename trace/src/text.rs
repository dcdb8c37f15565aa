//! Names, paths and messages. They are bytes, stored once and referred to by id.

use foldhash::HashMap;
use std::borrow::Cow;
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

/// A table of distinct strings, numbered from 1.
#[derive(Clone, Debug, Default)]
pub struct StringTable {
    ids: HashMap<Arc<[u8]>, TextId>,
    strings: Vec<Arc<[u8]>>,
}

impl StringTable {
    pub fn intern(&mut self, text: &[u8]) -> TextId {
        if text.is_empty() {
            return TextId::NONE;
        }
        let text = bounded(text);
        if let Some(&id) = self.ids.get(&*text) {
            return id;
        }
        let text = Arc::<[u8]>::from(text);
        self.strings.push(text.clone());
        let id = TextId(self.strings.len() as u32);
        self.ids.insert(text, id);
        id
    }

    /// The text, or nothing for an id that is not in the table.
    pub fn get(&self, id: TextId) -> &[u8] {
        self.strings.get((id.0 as usize).wrapping_sub(1)).map_or(&[], |text| text)
    }

    pub fn count(&self) -> usize {
        self.strings.len()
    }

    /// Those that were added after the first `count`.
    pub fn after(&self, count: usize) -> &[Arc<[u8]>] {
        &self.strings[count..]
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.strings.iter().map(|text| &**text)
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
}
