//! Turns the records in one ring into segments of the trace.

mod context;

use super::stall::StallDetector;
use crate::symbolizer::Addresses;
use context::Context;
use gputrace_trace::file::{Origin, SegmentBuilder};
use gputrace_trace::output::Output;
use gputrace_trace::record::{Losses, Note, ProcessEnd, Record, Topic};
use gputrace_trace::ring::{self, Frames, RingFile, TextReader};
use gputrace_trace::units::{Nanos, Time};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

/// How long records wait in a calm ring. They are safe there, and large segments compress better.
const MAX_WAIT: Nanos = Nanos(500_000_000);
/// How many chunks make a batch due, in a ring that is large enough.
const BATCH_CHUNKS: u64 = 64;
/// How often to look for a stall.
const STALL_CHECK: Nanos = Nanos(50_000_000);
/// How many records of the context a segment takes, which keeps it within the format's limits.
const MAX_FRESH: usize = 4096;

const LOST_NAMES: &str = "Some names were lost because a ring was full, so some work shows as unnamed. \
                          A larger --ring-size would keep them.";

/// Drains one ring.
pub struct RingDrain {
    pub(crate) file: RingFile,
    context: Context,
    written_losses: Losses,
    has_noted_lost_names: bool,
    last_drained: Time,
    last_claims: u64,
    last_pages: u64,
    pub(super) is_failing: bool,
    stalls: StallDetector,
    stall_check: Time,
}

impl RingDrain {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: RingFile::open(path)?,
            context: Context::default(),
            has_noted_lost_names: false,
            written_losses: Losses::default(),
            last_drained: Time::now(),
            last_claims: 0,
            last_pages: 0,
            is_failing: false,
            stalls: StallDetector::default(),
            stall_check: Time(0),
        })
    }

    /// Whether enough has been recorded, or enough time has passed, for a batch.
    pub fn is_due(&self) -> bool {
        let ring = self.file.shared.ring();
        let enough = (self.file.shared.usable_chunks() as u64 / 8).clamp(1, BATCH_CHUNKS);
        let pages = ring.header.claimed_pages.load(Relaxed).wrapping_sub(self.last_pages);
        let filled = ring.claims().wrapping_sub(self.last_claims).saturating_add(pages) >= enough;
        (filled && !self.is_failing) || Time::now().since(self.last_drained) >= MAX_WAIT
    }

    /// Writes all that has been published. After an error it stays in the ring for the next try.
    pub fn drain(&mut self, output: &Output, addresses: &mut Addresses) -> io::Result<()> {
        self.file.grow();
        self.write_published(output, addresses)
    }

    fn write_published(&mut self, output: &Output, addresses: &mut Addresses) -> io::Result<()> {
        let ring = self.file.shared.ring();
        // In this order, a record with a retired name is either drained below, or its call is in flight.
        let retired = ring::retired_pages(ring);
        let in_flight: Vec<_> = ring::in_flight_calls(ring).flat_map(|call| [call.api, call.name]).collect();
        self.last_drained = Time::now();
        self.last_claims = ring.claims();
        self.last_pages = ring.header.claimed_pages.load(Relaxed);
        self.is_failing = true;
        loop {
            self.stalls.observe(&self.file.shared, false);
            if !self.write_batch(output, addresses, &[])? {
                break;
            }
        }
        self.is_failing = false;
        ring::free_pages(self.file.shared.ring(), retired, in_flight.into_iter());
        Ok(())
    }

    /// True if the process has newly gone for `limit` without progress, and the trace now says so.
    pub(super) fn detect_stall(&mut self, output: &Output, addresses: &mut Addresses, limit: Nanos) -> bool {
        let now = Time::now();
        if now.since(self.stall_check) < STALL_CHECK {
            return false;
        }
        self.stall_check = now;
        self.stalls.observe(&self.file.shared, false);
        self.stalls.detect(limit, now) && self.drain(output, addresses).is_ok()
    }

    /// Writes the rest and the process's end, and removes the ring.
    pub fn finish(&mut self, output: &Output, addresses: &mut Addresses, ended: Time) -> io::Result<()> {
        self.write_published(output, addresses)?;
        let ring = self.file.shared.ring();
        let end = ProcessEnd { ended, orderly: ring.header.orderly.load(Relaxed) != 0 };
        self.stalls.observe(&self.file.shared, true);
        self.write_batch(output, addresses, &[end.into()]).inspect_err(|_| self.is_failing = true)?;
        let _ = std::fs::remove_file(&self.file.path);
        Ok(())
    }

    /// Writes one batch, with `last` in its final segment. True if newer records may be waiting.
    fn write_batch(
        &mut self,
        output: &Output,
        addresses: &mut Addresses,
        last: &[Record],
    ) -> io::Result<bool> {
        let Self { file, context, written_losses, has_noted_lost_names, stalls, .. } = self;
        let ring = file.shared.ring();
        let batch = ring.stage();
        let mut origin = Origin { process: file.shared.key, batch: batch.number + 1, part: 0 };
        let context = RefCell::new(context);
        let mut runs = batch.runs.into_iter().map(Frames).collect::<VecDeque<_>>();
        while !runs.is_empty()
            || (origin.part == 0
                && (!last.is_empty() || stalls.has_changes() || ring::losses(ring) != *written_losses))
        {
            let texts = RefCell::new(TextReader::new(ring));
            let has_lost_names = Cell::new(false);
            let ring_text = |id| {
                let text = texts.borrow().get(id).or_else(|| file.appended_text(id));
                has_lost_names.set(has_lost_names.get() || text.is_none());
                text.unwrap_or_default()
            };
            let source = |id| context.borrow().text(id).unwrap_or_else(|| ring_text(id));
            let mut segment = SegmentBuilder::new(&source);
            let inherited = context.borrow().records();
            let mut fresh = Vec::new();
            let mut has_activities = false;
            while !segment.is_full()
                && fresh.len() < MAX_FRESH
                && let Some(run) = runs.front_mut()
            {
                let record = run.take(&mut texts.borrow_mut());
                match &record {
                    Some(record) if context::is_context(record) => {
                        fresh.push(context.borrow_mut().add(*record, &ring_text));
                    }
                    Some(record) => {
                        has_activities |= matches!(record, Record::GpuActivity(_));
                        addresses.notice(record, &ring_text);
                        segment.push(record);
                    }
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
            if has_lost_names.get() && !*has_noted_lost_names {
                let text = context.borrow_mut().intern(LOST_NAMES.as_bytes());
                segment.push(&Note { topic: Topic::LostNames, text }.into());
            }
            output.append(&segment.finish(origin))?;
            *has_noted_lost_names |= has_lost_names.get();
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
