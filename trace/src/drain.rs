//! Moves records from rings into the trace file.
//!
//! The launcher drains all the rings of its run with a [`RunDrain`]. A process with no launcher
//! drains its own with a [`RingDrain`].

use crate::file::{Origin, SegmentBuilder};
use crate::folder::RunFolders;
use crate::output::Output;
use crate::pulse::Pulse;
use crate::record::{Losses, ProcessEnd, Record};
use crate::ring::{self, Frames, RingFile};
use crate::units::{Nanos, Time};
use foldhash::HashMap;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How often a drain should be polled.
pub const POLL: Duration = Duration::from_millis(4);
/// How long records wait in a calm ring. They are safe there, and large segments compress better.
const PATIENCE: Nanos = Nanos(500_000_000);
/// How many chunks make a batch due, in a ring that is large enough.
const BATCH_CHUNKS: u64 = 64;
/// How often to look for new and dead processes.
const CENSUS: Nanos = Nanos(10_000_000);
/// How often to look for a stall.
const STALL_CHECK: Nanos = Nanos(50_000_000);

/// Rings, and the trace that they go to.
pub trait Drain {
    /// Writes all that has been published, and gives the size of the trace.
    fn flush(&mut self) -> io::Result<u64>;
    /// True if a process has newly gone for `limit` without progress, and the trace now says so.
    fn reports_stall(&mut self, limit: Nanos) -> bool;
}

/// A process's own. The program may close the trace's descriptor at any time.
impl Drain for (&mut RingDrain, &Output) {
    fn flush(&mut self) -> io::Result<u64> {
        if !self.1.is_open() {
            return Err(io::Error::other("the program closed its descriptor"));
        }
        self.0.drain(self.1).and_then(|()| self.1.size())
    }

    fn reports_stall(&mut self, limit: Nanos) -> bool {
        self.1.is_open() && self.0.reports_stall(self.1, limit)
    }
}

impl Drain for RunDrain<'_> {
    fn flush(&mut self) -> io::Result<u64> {
        self.discover();
        self.rings.values_mut().try_for_each(|ring| ring.drain(self.output))?;
        self.output.size()
    }

    fn reports_stall(&mut self, limit: Nanos) -> bool {
        self.rings.values_mut().fold(false, |any, ring| ring.reports_stall(self.output, limit) | any)
    }
}

/// Drains one ring.
pub struct RingDrain {
    pub(crate) file: RingFile,
    /// What every segment repeats so as to stand alone, by kind and device.
    context: BTreeMap<(u32, u32), Record>,
    written_losses: Losses,
    last: Time,
    last_claims: u64,
    failing: bool,
    pulse: Pulse,
    stall_check: Time,
}

impl RingDrain {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: RingFile::open(path)?,
            context: BTreeMap::new(),
            written_losses: Losses::default(),
            last: Time::now(),
            last_claims: 0,
            failing: false,
            pulse: Pulse::default(),
            stall_check: Time(0),
        })
    }

    /// Whether enough has been recorded, or enough time has passed, for a batch.
    pub fn is_due(&self) -> bool {
        let ring = self.file.shared.ring();
        let enough = (ring.slots.len() as u64 / 8).clamp(1, BATCH_CHUNKS);
        let filled = ring.claims().wrapping_sub(self.last_claims) >= enough;
        (filled && !self.failing) || Time::now().since(self.last) >= PATIENCE
    }

    /// Writes all that has been published. After an error it stays in the ring for the next try.
    pub fn drain(&mut self, output: &Output) -> io::Result<()> {
        (self.last, self.last_claims) = (Time::now(), self.file.shared.ring().claims());
        self.failing = true;
        loop {
            self.pulse.take(&self.file.shared, false);
            if !self.write_batch(output, &[])? {
                break;
            }
        }
        self.failing = false;
        Ok(())
    }

    fn reports_stall(&mut self, output: &Output, limit: Nanos) -> bool {
        let now = Time::now();
        if now.since(self.stall_check) < STALL_CHECK {
            return false;
        }
        self.stall_check = now;
        self.pulse.take(&self.file.shared, false);
        self.pulse.finds_stall(limit, now) && self.drain(output).is_ok()
    }

    /// Writes the rest and the process's end, and removes the ring.
    pub fn finish(&mut self, output: &Output, ended: Time) -> io::Result<()> {
        self.drain(output)?;
        let ring = self.file.shared.ring();
        let end = ProcessEnd { ended, orderly: ring.header.orderly.load(Relaxed) != 0 };
        self.pulse.take(&self.file.shared, true);
        self.write_batch(output, &[end.into()]).inspect_err(|_| self.failing = true)?;
        let _ = std::fs::remove_file(&self.file.path);
        Ok(())
    }

    /// Writes one batch, with `last` in its final segment. True if newer records may be waiting.
    fn write_batch(&mut self, output: &Output, last: &[Record]) -> io::Result<bool> {
        let Self { file, context, written_losses, pulse, .. } = self;
        let ring = file.shared.ring();
        let batch = ring.stage();
        let mut origin = Origin { process: file.shared.key, batch: batch.number + 1, part: 0 };
        let source = |id| file.text(id).unwrap_or_default();
        let mut runs = batch.runs.into_iter().map(Frames).collect::<VecDeque<_>>();
        while !runs.is_empty()
            || (origin.part == 0
                && (!last.is_empty() || pulse.has_news() || ring::losses(ring) != *written_losses))
        {
            let mut segment = SegmentBuilder::new(&source);
            let inherited: Vec<_> = context.values().copied().collect();
            let (mut fresh, mut has_spans) = (Vec::new(), false);
            while let Some(run) = runs.front_mut().filter(|_| !segment.is_full()) {
                match &run.take() {
                    Some(record) => match context_key(record) {
                        Some(key) => {
                            context.insert(key, *record);
                            fresh.push(*record);
                        }
                        None => {
                            has_spans |= matches!(record, Record::GpuActivity(_));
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
            inherited
                .iter()
                .chain(&fresh)
                .chain(&[losses.into()])
                .chain(&pulse.records())
                .chain(ending)
                .for_each(|it| segment.push(it));
            output.append(&segment.finish(origin))?;
            *written_losses = losses;
            pulse.mark_written();
            if has_spans {
                pulse.active = Time::now();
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

/// Drains every ring of a run.
pub struct RunDrain<'a> {
    folders: &'a RunFolders,
    output: &'a Output,
    rings: HashMap<PathBuf, RingDrain>,
    unreadable: HashMap<PathBuf, io::Error>,
    census: Time,
    /// Whether any process has called a GPU.
    pub has_seen_a_ring: bool,
}

impl<'a> RunDrain<'a> {
    pub fn new(folders: &'a RunFolders, output: &'a Output) -> Self {
        Self {
            folders,
            output,
            rings: HashMap::default(),
            unreadable: HashMap::default(),
            census: Time(0),
            has_seen_a_ring: false,
        }
    }

    fn discover(&mut self) {
        for path in self.folders.rings().filter(|path| !self.rings.contains_key(path)).collect::<Vec<_>>() {
            match RingDrain::open(&path) {
                Ok(ring) => {
                    self.unreadable.remove(&path);
                    self.rings.insert(path, ring);
                    self.has_seen_a_ring = true;
                }
                Err(error) => drop(self.unreadable.insert(path, error)),
            }
        }
    }

    /// Does what is due. A failed write is tried again later, and [`RunDrain::finish`] reports it.
    pub fn poll(&mut self) {
        let now = Time::now();
        let census = now.since(self.census) >= CENSUS;
        if census {
            self.census = now;
            self.discover();
        }
        self.rings.retain(|_, ring| {
            if census && !ring.failing && ring.file.inherit() {
                return ring.finish(self.output, now).is_err();
            }
            if ring.is_due() {
                let _ = ring.drain(self.output);
            }
            true
        });
    }

    /// Writes all there is. A process that still runs keeps its ring, and drains it itself from
    /// now on. Returns sentences about the processes that could not be recorded.
    pub fn finish(mut self, ended: Time) -> io::Result<Vec<String>> {
        self.discover();
        for ring in self.rings.values_mut() {
            if ring.file.inherit() { ring.finish(self.output, ended) } else { ring.drain(self.output) }?;
        }
        let mut problems = self.folders.take_unrecorded();
        for (path, error) in self.unreadable {
            problems.push(format!("A process is not recorded: cannot read {}: {error}.", path.display()));
        }
        Ok(problems)
    }
}
