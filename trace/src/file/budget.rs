//! Keeps the work and the memory that one file asks for in step with its size.
//!
//! Regular values compress to almost nothing, so a few kilobytes can hold millions of streams or ranges.
//! Only such dense segments are looked into. Any other pays for its records with its bytes.

use super::Segment;
use super::limits::{ALL_RECORDS, DENSE, DISTINCT, Limit, PENDING, PENDING_EACH, SEARCH};
use crate::columns::Put;
use crate::record::{Annotation, AnnotationKind, Call, GpuActivity, HostSample, Record, Sample, Tensor};
use crate::text::TextId;
use crate::units::Key;
use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};
use std::hash::{BuildHasher, Hasher};

#[derive(Default)]
pub(super) struct Budget {
    searched: u64,
    records: u64,
    /// The rest is about dense segments only.
    hasher: RandomState,
    /// The hashes of calls, activities and annotations, without their times and ids.
    shapes: HashSet<u64>,
    /// The hashes of the ids of ranges that have not ended.
    open_ranges: HashSet<u64>,
    /// How many records there were of the kinds that a report may keep singly.
    singles: u64,
    /// For each process that has not ended, and for all of them.
    pending: HashMap<Key, u64>,
    all_pending: u64,
}

impl Budget {
    /// Counts `bytes` that looked like a segment at `position`, and were none.
    pub fn add_false_start(&mut self, bytes: usize, position: u64) -> Result<(), Limit> {
        self.searched += bytes as u64;
        if SEARCH.covers(self.searched, position) { Ok(()) } else { Err(Limit::Search) }
    }

    /// Counts a segment that is stored in `length` bytes from `position`.
    pub fn add_segment(&mut self, segment: &Segment, length: usize, position: u64) -> Result<(), Limit> {
        let end = position + length as u64;
        self.records += segment.record_count();
        if !ALL_RECORDS.covers(self.records, end) {
            return Err(Limit::AllRecords);
        }
        if segment.record_count() > DENSE * length as u64 {
            self.add_dense_segment(segment);
        }
        if !DISTINCT.covers((self.shapes.len() + self.open_ranges.len()) as u64 + self.singles, end) {
            return Err(Limit::Distinct);
        }
        if !PENDING.covers(self.all_pending, end) {
            return Err(Limit::Pending);
        }
        if segment.ends_its_process() {
            self.all_pending -= self.pending.remove(&segment.origin.process).unwrap_or(0);
        }
        Ok(())
    }

    fn add_dense_segment(&mut self, segment: &Segment) {
        let process = segment.origin.process;
        let texts: Vec<_> = segment.texts().map(|text| self.hasher.hash_one(text)).collect();
        let positions: Vec<_> = (1..=texts.len() as u32).map(TextId).collect();
        segment.records_with(&positions, |record| self.add_record(process, record, &texts));

        let pending = self.pending.entry(process).or_default();
        let more = segment.record_count().min(PENDING_EACH - *pending);
        *pending += more;
        self.all_pending += more;
    }

    fn add_record(&mut self, process: Key, mut record: Record, texts: &[u64]) {
        match &mut record {
            Record::Sample(sample) => *sample = Sample { pci: sample.pci, ..Sample::default() },
            Record::Clock(_) => return,
            Record::GpuActivity(activity) => {
                let GpuActivity { correlation, start, duration, correction, node, .. } =
                    GpuActivity::default();
                *activity = GpuActivity { correlation, start, duration, correction, node, ..*activity };
            }
            Record::GraphNode(node) => node.time = Default::default(),
            Record::Collective(call) => (call.time, call.number) = Default::default(),
            Record::HostSample(sample) => {
                *sample = HostSample { stack: sample.stack, ..HostSample::default() }
            }
            Record::Tensor(tensor) => {
                let Tensor { time, in_use, held, .. } = Tensor::default();
                *tensor = Tensor { time, in_use, held, ..*tensor };
            }
            Record::Annotation(annotation) => {
                let range = self.hasher.hash_one((process, annotation.id));
                match annotation.kind {
                    AnnotationKind::Push | AnnotationKind::Start => {
                        let is_open_already = !self.open_ranges.insert(range);
                        self.singles += u64::from(is_open_already);
                    }
                    AnnotationKind::End => _ = self.open_ranges.remove(&range),
                    AnnotationKind::Mark => {}
                    _ => return self.singles += 1,
                }
                let Annotation { time, id, .. } = Annotation::default();
                *annotation = Annotation { time, id, ..*annotation };
            }
            other => {
                let Some(call) = call_of(other) else { return self.singles += 1 };
                let Call { start, duration, correlation, .. } = Call::default();
                *call = Call { start, duration, correlation, ..*call };
            }
        }
        let mut shape = Shape { hasher: self.hasher.build_hasher(), texts };
        shape.wide(process.0);
        shape.narrow(record.kind());
        record.put(&mut shape);
        self.shapes.insert(shape.hasher.finish());
    }
}

fn call_of(record: &mut Record) -> Option<&mut Call> {
    Some(match record {
        Record::Launch(launch) => &mut launch.call,
        Record::Replay(replay) => &mut replay.call,
        Record::Transfer(transfer) => &mut transfer.call,
        Record::Memory(memory) => &mut memory.call,
        Record::Prefetch(prefetch) => &mut prefetch.call,
        Record::Wait(wait) => &mut wait.call,
        Record::Other(other) => &mut other.call,
        _ => return None,
    })
}

/// Hashes the columns of a record.
struct Shape<'a, H> {
    hasher: H,
    /// The hashes of its segment's texts.
    texts: &'a [u64],
}

impl<H: Hasher> Put for Shape<'_, H> {
    fn narrow(&mut self, value: u32) {
        self.hasher.write_u32(value);
    }

    fn wide(&mut self, value: u64) {
        self.hasher.write_u64(value);
    }

    fn text(&mut self, id: TextId) {
        self.wide(self.texts.get((id.0 as usize).wrapping_sub(1)).copied().unwrap_or(0));
    }
}
