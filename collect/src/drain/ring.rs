//! Turns the records in one ring into segments of the trace.

use super::stall::StallDetector;
use gputrace_trace::file::{Origin, SegmentBuilder};
use gputrace_trace::output::Output;
use gputrace_trace::record::{Losses, ProcessEnd, Record};
use gputrace_trace::ring::{self, Frames, RingFile};
use gputrace_trace::units::{Nanos, Time};
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

/// How long records wait in a calm ring. They are safe there, and large segments compress better.
const MAX_WAIT: Nanos = Nanos(500_000_000);
/// How many chunks make a batch due, in a ring that is large enough.
const BATCH_CHUNKS: u64 = 64;
/// How often to look for a stall.
const STALL_CHECK: Nanos = Nanos(50_000_000);

/// Drains one ring.
pub struct RingDrain {
    pub(crate) file: RingFile,
    /// What every segment repeats so as to stand alone, by kind and device.
    context: BTreeMap<(u32, u32), Record>,
    written_losses: Losses,
    last_drained: Time,
    last_claims: u64,
    pub(super) is_failing: bool,
    stalls: StallDetector,
    stall_check: Time,
}

impl RingDrain {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: RingFile::open(path)?,
            context: BTreeMap::new(),
            written_losses: Losses::default(),
            last_drained: Time::now(),
            last_claims: 0,
            is_failing: false,
            stalls: StallDetector::default(),
            stall_check: Time(0),
        })
    }

    /// Whether enough has been recorded, or enough time has passed, for a batch.
    pub fn is_due(&self) -> bool {
        let ring = self.file.shared.ring();
        let enough = (ring.slots.len() as u64 / 8).clamp(1, BATCH_CHUNKS);
        let filled = ring.claims().wrapping_sub(self.last_claims) >= enough;
        (filled && !self.is_failing) || Time::now().since(self.last_drained) >= MAX_WAIT
    }

    /// Writes all that has been published. After an error it stays in the ring for the next try.
    pub fn drain(&mut self, output: &Output) -> io::Result<()> {
        self.last_drained = Time::now();
        self.last_claims = self.file.shared.ring().claims();
        self.is_failing = true;
        loop {
            self.stalls.observe(&self.file.shared, false);
            if !self.write_batch(output, &[])? {
                break;
            }
        }
        self.is_failing = false;
        Ok(())
    }

    /// True if the process has newly gone for `limit` without progress, and the trace now says so.
    pub(super) fn detect_stall(&mut self, output: &Output, limit: Nanos) -> bool {
        let now = Time::now();
        if now.since(self.stall_check) < STALL_CHECK {
            return false;
        }
        self.stall_check = now;
        self.stalls.observe(&self.file.shared, false);
        self.stalls.detect(limit, now) && self.drain(output).is_ok()
    }

    /// Writes the rest and the process's end, and removes the ring.
    pub fn finish(&mut self, output: &Output, ended: Time) -> io::Result<()> {
        self.drain(output)?;
        let ring = self.file.shared.ring();
        let end = ProcessEnd { ended, orderly: ring.header.orderly.load(Relaxed) != 0 };
        self.stalls.observe(&self.file.shared, true);
        self.write_batch(output, &[end.into()]).inspect_err(|_| self.is_failing = true)?;
        let _ = std::fs::remove_file(&self.file.path);
        Ok(())
    }

    /// Writes one batch, with `last` in its final segment. True if newer records may be waiting.
    fn write_batch(&mut self, output: &Output, last: &[Record]) -> io::Result<bool> {
        let Self { file, context, written_losses, stalls, .. } = self;
        let ring = file.shared.ring();
        let batch = ring.stage();
        let mut origin = Origin { process: file.shared.key, batch: batch.number + 1, part: 0 };
        let source = |id| file.text(id).unwrap_or_default();
        let mut runs = batch.runs.into_iter().map(Frames).collect::<VecDeque<_>>();
        while !runs.is_empty()
            || (origin.part == 0
                && (!last.is_empty() || stalls.has_changes() || ring::losses(ring) != *written_losses))
        {
            let mut segment = SegmentBuilder::new(&source);
            let inherited: Vec<_> = context.values().copied().collect();
            let mut fresh = Vec::new();
            let mut has_activities = false;
            while !segment.is_full()
                && let Some(run) = runs.front_mut()
            {
                match &run.take() {
                    Some(record) => match context_key(record) {
                        Some(key) => {
                            context.insert(key, *record);
                            fresh.push(*record);
                        }
                        None => {
                            has_activities |= matches!(record, Record::GpuActivity(_));
                            segment.push(record);
                        }
                    },
                    // The program wrote over its ring. How many records that cost is unknown.
                    None => drop(ring.header.dropped[1].fetch_add(1, Relaxed)),
                }
                if run.0.is_empty() {
                    runs.pop_front();
                }
            }
            // Added last, so that where a batch splits does not depend on which drain writes it.
            let losses = ring::losses(ring);
            let ending = if runs.is_empty() { last } else { &[] };
            let state = stalls.records();
            for record in inherited.iter().chain(&fresh).chain(&[losses.into()]).chain(&state).chain(ending) {
                segment.push(record);
            }
            output.append(&segment.finish(origin))?;
            *written_losses = losses;
            stalls.mark_written();
            if has_activities {
                stalls.last_progress = Time::now();
            }
            origin.part += 1;
        }
        ring.commit();
        Ok(batch.repeated || batch.horizon < self.last_claims.min(ring.claims()))
    }
}

fn context_key(record: &Record) -> Option<(u32, u32)> {
    match record {
        Record::Device(device) => Some((record.kind(), device.id.0)),
        Record::Process(_) | Record::Timing(_) | Record::Clock(_) | Record::Managed(_) => {
            Some((record.kind(), 0))
        }
        _ => None,
    }
}
