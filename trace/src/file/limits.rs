//! What a trace may ask of its reader. docs/format.md states each limit.

use std::io;

/// The most that a segment has of each.
pub const MAX_RECORDS: u64 = 1 << 20;
pub const MAX_TEXTS: u64 = 1 << 20;
pub const MAX_TABLES: u64 = 1 << 10;
pub const MAX_COLUMNS: u64 = 1 << 10;

/// How much of something a file may have up to any position.
#[derive(Clone, Copy)]
pub struct Allowance {
    base: u64,
    per_byte: u64,
}

impl Allowance {
    pub fn covers(self, amount: u64, position: u64) -> bool {
        amount <= self.base + self.per_byte * position
    }
}

impl std::fmt::Display for Allowance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} and {} for each byte of the file", self.base, self.per_byte)
    }
}

/// Calls, activities and annotations have six columns or more, so LZ4 packs at most 43 into a byte.
pub const ALL_RECORDS: Allowance = Allowance { base: 1 << 22, per_byte: 64 };
/// A segment with more records than this for each stored byte is dense. Those from a GPU have under 0.6.
pub const DENSE: u64 = 2;
/// These two count the records of dense segments.
pub const DISTINCT: Allowance = Allowance { base: 1 << 21, per_byte: 1 };
pub const PENDING: Allowance = Allowance { base: 1 << 23, per_byte: 8 };
/// How many records of one process count as pending. A report holds no more of them at a time.
pub const PENDING_EACH: u64 = 1 << 20;
/// The bytes that are examined and turn out to be no segment.
pub const SEARCH: Allowance = Allowance { base: 1 << 30, per_byte: 64 };

/// The limit that a trace is beyond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("a segment has more than {MAX_RECORDS} records")]
    Records,
    #[error("a segment has more than {MAX_TEXTS} texts")]
    Texts,
    #[error("a segment has more than {MAX_TABLES} tables")]
    Tables,
    #[error("a table has more than {MAX_COLUMNS} columns")]
    Columns,
    #[error("it has more records than {ALL_RECORDS}")]
    AllRecords,
    #[error("its dense segments have more distinct records than {DISTINCT}")]
    Distinct,
    #[error("its dense segments have more records of unended processes than {PENDING}")]
    Pending,
    #[error("its damaged segments claim more bytes than {SEARCH}")]
    Search,
}

impl Limit {
    /// The error for a file whose segment at `position` passes the limit.
    pub fn at(self, position: u64) -> io::Error {
        let message = format!(
            "it is beyond a limit of the trace format: {self}. To read the part before that, cut the file \
             with `head -c {position}`"
        );
        io::Error::new(io::ErrorKind::InvalidData, message)
    }
}
