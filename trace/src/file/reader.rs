//! Finds the intact segments of a trace that may be cut, damaged or still growing.

use super::budget::Budget;
use super::decode::Unreadable;
use super::{HEADER, MAGIC, MAX_SEGMENT, Origin, SEGMENT_HEADER, SEGMENT_MAGIC, Segment, VERSION};
use crate::units::{Bytes, Key};
use foldhash::HashMap;
use std::io::{self, Read};

/// A byte of LZ4 stands for no more than this many.
const LZ4_RATIO: usize = 255;

/// Why a file cannot be read as a trace at all.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the file is empty")]
    Empty,
    #[error("it is not a gputrace trace")]
    Foreign,
    #[error("the trace is cut off inside its header")]
    Cut,
    #[error("the trace has format version {0} and this gputrace reads up to {VERSION}; install a newer one")]
    Newer(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Whether more may be written after the last byte that is there now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// A half-written segment at the end is left for a later call.
    Growing,
    /// It counts as damage.
    Final,
}

enum Ahead {
    /// With the length that it is stored in.
    Segment {
        segment: Segment,
        length: usize,
    },
    /// The file ends inside it.
    PartOfASegment,
    Damage,
}

/// Reads a trace segment by segment.
pub struct Reader<R> {
    /// The run that the trace belongs to.
    pub run: Key,
    /// How much has been passed over because it was no intact segment.
    pub damaged: Bytes,
    /// How much has been read as segments.
    passed: Bytes,
    source: R,
    buffer: Vec<u8>,
    at: usize,
    /// Each process's last batch and part.
    reached: HashMap<Key, (u64, u64)>,
    budget: Budget,
}

impl<R: Read> Reader<R> {
    pub fn new(mut source: R) -> Result<Self, ReadError> {
        let mut header = Vec::new();
        source.by_ref().take(HEADER as u64).read_to_end(&mut header)?;
        if header.is_empty() {
            return Err(ReadError::Empty);
        }
        if !header.starts_with(MAGIC) && !MAGIC.starts_with(&header) {
            return Err(ReadError::Foreign);
        }
        if header.len() < HEADER {
            return Err(ReadError::Cut);
        }
        match word(&header, 8) {
            0 => return Err(ReadError::Foreign),
            version if version > VERSION => return Err(ReadError::Newer(version)),
            _ => {}
        }
        let run = Key(u64::from(word(&header, 12)) | u64::from(word(&header, 16)) << 32);
        Ok(Self {
            run,
            damaged: Bytes(0),
            passed: Bytes(0),
            source,
            buffer: Vec::new(),
            at: 0,
            reached: HashMap::default(),
            budget: Budget::default(),
        })
    }

    /// Where in the file the next segment starts.
    pub fn position(&self) -> u64 {
        HEADER as u64 + self.passed.0 + self.damaged.0
    }

    /// The next `length` bytes, or all that are left.
    fn peek(&mut self, length: usize) -> io::Result<&[u8]> {
        let buffered = self.buffer.len() - self.at;
        if buffered < length {
            if self.at > buffered {
                self.buffer.drain(..std::mem::take(&mut self.at));
            }
            let wanted = (length - buffered).max(1 << 16);
            self.source.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)?;
        }
        let rest = &self.buffer[self.at..];
        Ok(&rest[..length.min(rest.len())])
    }

    /// What starts at the present position.
    fn look(&mut self) -> io::Result<Ahead> {
        let header = self.peek(SEGMENT_HEADER)?;
        if !header.starts_with(SEGMENT_MAGIC) && !SEGMENT_MAGIC.starts_with(header) {
            return Ok(Ahead::Damage);
        }
        if header.len() < SEGMENT_HEADER {
            return Ok(Ahead::PartOfASegment);
        }
        let checksum = word(header, 4);
        let packed = word(header, 8) as usize;
        let plain = word(header, 12) as usize;
        if packed.max(plain) > MAX_SEGMENT || plain > packed * LZ4_RATIO {
            return Ok(Ahead::Damage);
        }
        let length = SEGMENT_HEADER + packed;
        let stored = self.peek(length)?;
        if stored.len() < length {
            return Ok(Ahead::PartOfASegment);
        }
        if crc32fast::hash(&stored[8..]) != checksum {
            return self.false_start(length);
        }
        let body = lz4_flex::block::decompress(&stored[SEGMENT_HEADER..], plain);
        let position = self.position();
        match body.map_or(Err(Unreadable::Malformed), Segment::parse) {
            Ok(segment) => {
                self.budget.add_segment(&segment, length, position).map_err(|limit| limit.at(position))?;
                Ok(Ahead::Segment { segment, length })
            }
            Err(Unreadable::Malformed) => self.false_start(length + plain),
            Err(Unreadable::Beyond(limit)) => Err(limit.at(position)),
        }
    }

    /// What is here is damage, and it took a look at `bytes` to tell.
    fn false_start(&mut self, bytes: usize) -> io::Result<Ahead> {
        let position = self.position();
        self.budget.add_false_start(bytes, position).map_err(|limit| limit.at(position))?;
        Ok(Ahead::Damage)
    }

    /// The next intact segment. One that a second drain wrote again is left out. A trace that is beyond
    /// a limit of the format gives an error.
    pub fn next_segment(&mut self) -> io::Result<Option<Segment>> {
        self.next_segment_until(End::Final)
    }

    /// The same, for a file that ends as `end` says. After `None`, a growing file can be asked again.
    pub fn next_segment_until(&mut self, end: End) -> io::Result<Option<Segment>> {
        while !self.peek(1)?.is_empty() {
            match self.look()? {
                Ahead::PartOfASegment if end == End::Growing => break,
                Ahead::PartOfASegment | Ahead::Damage => self.skip_damage(),
                Ahead::Segment { segment, length } => {
                    self.at += length;
                    self.passed.0 += length as u64;
                    if self.is_new(segment.origin) {
                        return Ok(Some(segment));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Moves on to the next byte that could begin a segment.
    fn skip_damage(&mut self) {
        let rest = &self.buffer[self.at + 1..];
        let skip = 1 + rest.iter().take_while(|&&byte| byte != SEGMENT_MAGIC[0]).count();
        self.at += skip;
        self.damaged.0 += skip as u64;
    }

    /// False for a segment that repeats an earlier one of its process.
    fn is_new(&mut self, Origin { process, batch, part }: Origin) -> bool {
        let is_repeat = self.reached.get(&process).is_some_and(|&last| last >= (batch, part));
        if is_repeat && process != Origin::RUN {
            return false;
        }
        self.reached.insert(process, (batch, part));
        true
    }
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}
