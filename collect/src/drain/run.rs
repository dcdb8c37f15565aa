//! Finds the rings of a run as they appear, and drains each until its process ends.

use super::ring::RingDrain;
use crate::folder::RunFolders;
use crate::symbolizer::Symbolizer;
use foldhash::HashMap;
use gputrace_trace::output::Output;
use gputrace_trace::units::{Nanos, Time};
use std::io;
use std::path::PathBuf;

/// How often to look for new and dead processes.
const SCAN: Nanos = Nanos(10_000_000);

/// Drains every ring of a run.
pub struct RunDrain<'a> {
    folders: &'a RunFolders,
    pub(super) output: &'a Output,
    pub(super) rings: HashMap<PathBuf, RingDrain>,
    pub(super) symbolizer: Symbolizer,
    unreadable: HashMap<PathBuf, io::Error>,
    last_scan: Time,
    /// Whether any process has called a GPU.
    pub has_seen_a_ring: bool,
}

impl<'a> RunDrain<'a> {
    pub fn new(folders: &'a RunFolders, output: &'a Output) -> Self {
        Self {
            folders,
            output,
            rings: HashMap::default(),
            symbolizer: Symbolizer::default(),
            unreadable: HashMap::default(),
            last_scan: Time(0),
            has_seen_a_ring: false,
        }
    }

    pub(super) fn discover(&mut self) {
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
        let is_scan_due = now.since(self.last_scan) >= SCAN;
        if is_scan_due {
            self.last_scan = now;
            self.discover();
        }
        let addresses = &mut self.symbolizer.addresses;
        self.rings.retain(|_, ring| {
            if is_scan_due && !ring.is_failing && ring.file.try_adopt() {
                return ring.finish(self.output, addresses, now).is_err();
            }
            if ring.is_due() {
                let _ = ring.drain(self.output, addresses);
            }
            true
        });
        self.symbolizer.poll(self.output);
    }

    /// Writes all there is. A process that still runs keeps its ring, and drains it itself from
    /// now on. Returns sentences about the processes that could not be recorded.
    pub fn finish(&mut self, ended: Time) -> io::Result<Vec<String>> {
        self.discover();
        let addresses = &mut self.symbolizer.addresses;
        for ring in self.rings.values_mut() {
            if ring.file.try_adopt() {
                ring.finish(self.output, addresses, ended)
            } else {
                ring.drain(self.output, addresses)
            }?;
        }
        self.rings.clear();
        self.symbolizer.finish(self.output);
        let mut problems = self.folders.take_unrecorded();
        for (path, error) in &self.unreadable {
            problems.push(format!("A process is not recorded: cannot read {}: {error}.", path.display()));
        }
        Ok(problems)
    }
}
