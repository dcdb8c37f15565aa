//! The totals of each kind of collective, over all processes.

use crate::metadata::ProcessIndex;
use crate::stats::add_count;
use foldhash::HashMap;
use gputrace_trace::record::{Collective, CollectiveKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, Nanos, StackId};

/// Beyond so many rows, further sizes and communicators are not told apart.
const MAX_ROWS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RowIndex(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    /// NCCL's functions that were launched together, a bit for each. All that they do not share is `None`.
    Calls { kinds: u32, size: Option<Bytes>, communicator: Option<u64> },
    /// A kernel for which no call is known.
    Kernel(TextId),
}

/// What some calls ask for.
#[derive(Clone, Copy, Default)]
pub struct Amounts {
    pub calls: u64,
    /// By [`CollectiveKind`].
    pub bytes: [Bytes; CollectiveKind::ALL.len() + 1],
}

impl Amounts {
    pub fn merge(&mut self, other: &Self) {
        add_count(&mut self.calls, other.calls);
        self.bytes.iter_mut().zip(other.bytes).for_each(|(own, theirs)| *own += theirs);
    }
}

/// The calls of a group, or one call.
#[derive(Clone, Copy)]
pub struct Batch {
    pub subject: Subject,
    pub amounts: Amounts,
}

impl Batch {
    pub fn with(earlier: Option<Self>, call: &Collective) -> Self {
        let (mut kinds, mut size, mut communicator) =
            (1 << call.kind as u32, Some(call.bytes), Some(call.communicator).filter(|&id| id != 0));
        let mut amounts = earlier.map(|earlier| earlier.amounts).unwrap_or_default();
        if let Some(Subject::Calls { kinds: its_kinds, size: its_size, communicator: its_communicator }) =
            earlier.map(|earlier| earlier.subject)
        {
            kinds |= its_kinds;
            size = size.filter(|_| size == its_size);
            communicator = communicator.filter(|_| communicator == its_communicator);
        }
        amounts.calls += 1;
        amounts.bytes[call.kind as usize] += call.bytes;
        Self { subject: Subject::Calls { kinds, size, communicator }, amounts }
    }
}

#[derive(Clone, Default)]
pub struct Row {
    pub all: Amounts,
    /// Those whose kernels were timed.
    pub timed: Amounts,
    pub kernels: u64,
    pub timed_kernels: u64,
    pub time: Nanos,
    /// The part of that in which no other kernel ran.
    pub exposed: Nanos,
    /// In some process only a sample was timed.
    pub is_sampled: bool,
    /// In some process not each kernel was.
    pub lacks_overlap: bool,
    /// Where its longest kernel was launched.
    pub longest: Option<(Nanos, ProcessIndex, StackId)>,
}

impl Row {
    pub fn merge(&mut self, other: &Self) {
        self.all.merge(&other.all);
        self.timed.merge(&other.timed);
        self.kernels += other.kernels;
        self.timed_kernels += other.timed_kernels;
        self.time += other.time;
        self.exposed += other.exposed;
        self.is_sampled |= other.is_sampled;
        self.lacks_overlap |= other.lacks_overlap;
        self.longest = self.longest.max(other.longest);
    }
}

#[derive(Clone, Default)]
pub struct Rows {
    pub rows: Vec<(Subject, Row)>,
    indexes: HashMap<Subject, RowIndex>,
}

impl Rows {
    pub fn index(&mut self, mut subject: Subject) -> RowIndex {
        if self.rows.len() >= MAX_ROWS
            && !self.indexes.contains_key(&subject)
            && let Subject::Calls { size, communicator, .. } = &mut subject
        {
            (*size, *communicator) = (None, None);
        }
        *self.indexes.entry(subject).or_insert_with(|| {
            self.rows.push((subject, Row::default()));
            RowIndex(self.rows.len() - 1)
        })
    }

    pub fn get(&mut self, index: RowIndex) -> &mut Row {
        &mut self.rows[index.0].1
    }
}
