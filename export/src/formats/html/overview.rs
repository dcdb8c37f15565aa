//! The lanes of the page's timeline.

use super::NAME;
use super::lane::{Lane, LaneData};
use crate::names::track_name;
use crate::timeline::{Slice, SliceKind, Track};
use foldhash::HashMap;
use gputrace_report::Snapshot;
use gputrace_report::folding::pattern_of;
use gputrace_report::metadata::{Metadata, ProcessIndex};
use gputrace_report::text::{count, fitted};
use gputrace_trace::units::{DeviceId, StreamId};
use std::collections::BTreeMap;

/// What it has at most: slices in all, lanes, names of ranges and other names, and levels of ranges.
const SLICES: usize = 400_000;
const LANES: usize = 64;
const NAMES: usize = 10_000;
const DEPTH: usize = 3;
/// A stream has up to so many lanes, for work that runs side by side.
const SIDE_BY_SIDE: usize = 4;

/// What a lane shows of its process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LaneKind {
    Tests,
    /// Those of this depth.
    Ranges(usize),
    Stream(DeviceId, StreamId, usize),
    /// Where there are too many to show apart.
    AllStreams,
}

pub struct Overview<'a> {
    metadata: &'a Metadata,
    extent: u64,
    merges_streams: bool,
    slices_per_lane: usize,
    lanes: BTreeMap<(ProcessIndex, LaneKind), Lane>,
    /// How many more there may be for work that runs side by side.
    spare_lanes: usize,
    has_more_lanes: bool,
    /// Each with its category.
    names: Vec<(String, &'static str)>,
    positions: HashMap<String, u32>,
    /// How many of the names are those of single ranges. They leave room for the rest.
    range_names: usize,
    has_more_names: bool,
}

impl<'a> Overview<'a> {
    pub fn new(snapshot: &'a Snapshot, extent: u64) -> Self {
        let test_lanes = usize::from(!snapshot.suites.tests.is_empty());
        let range_lanes = if snapshot.passes.ranges.is_empty() { 0 } else { DEPTH };
        let mut lanes = 0;
        for process in &snapshot.metadata.processes {
            // Work that has no call is on no stream.
            let stream_lanes = snapshot.passes.crashes[process.index].streams.len() + 1;
            lanes += test_lanes + range_lanes + stream_lanes;
        }
        Self {
            metadata: &snapshot.metadata,
            extent,
            merges_streams: lanes > LANES,
            slices_per_lane: SLICES / lanes.clamp(4, LANES),
            lanes: BTreeMap::new(),
            spare_lanes: LANES.saturating_sub(lanes).min(2 * lanes.max(4)),
            has_more_lanes: false,
            names: Vec::new(),
            positions: HashMap::default(),
            range_names: 0,
            has_more_names: false,
        }
    }

    /// `detail` turns the position of the slice's name into what the lane keeps of it.
    pub fn add(&mut self, slice: &Slice<'_>, detail: impl FnOnce(u32) -> u32) {
        let levels = if self.merges_streams { 1 } else { DEPTH };
        let kind = match (&slice.kind, slice.track) {
            (SliceKind::Test, _) => LaneKind::Tests,
            (&SliceKind::Range(_, depth), _) if depth < levels => LaneKind::Ranges(depth),
            (_, Track::Stream(..)) if self.merges_streams => LaneKind::AllStreams,
            (_, Track::Stream(device, stream)) => {
                let own = LaneKind::Stream(device, stream, slice.lane.min(SIDE_BY_SIDE - 1));
                let has_room =
                    slice.lane == 0 || self.spare_lanes > 0 || self.lanes.contains_key(&(slice.process, own));
                if has_room { own } else { LaneKind::Stream(device, stream, 0) }
            }
            _ => return,
        };
        if self.lanes.len() == LANES && !self.lanes.contains_key(&(slice.process, kind)) {
            self.has_more_lanes = true;
            return;
        }
        let detail = detail(self.position_of_name(slice));
        let new_lane = || {
            let is_spare = matches!(kind, LaneKind::Stream(.., 1..));
            self.spare_lanes -= usize::from(is_spare);
            Lane::new(self.slices_per_lane / if is_spare { SIDE_BY_SIDE } else { 1 }, self.extent)
        };
        self.lanes.entry((slice.process, kind)).or_insert_with(new_lane).add(slice.start, slice.end, detail);
    }

    fn position_of_name(&mut self, slice: &Slice<'_>) -> u32 {
        if let Some(&position) = self.positions.get(slice.name) {
            return position;
        }
        if !matches!(slice.kind, SliceKind::Range(..)) {
            return self.position_if_room(slice.name, slice);
        }
        if self.range_names < NAMES {
            self.range_names += 1;
            return self.position(slice.name, slice);
        }
        self.has_more_names = true;
        self.position_if_room(&pattern_of(slice.name), slice)
    }

    fn position_if_room(&mut self, name: &str, slice: &Slice<'_>) -> u32 {
        if self.names.len() - self.range_names < NAMES || self.positions.contains_key(name) {
            return self.position(name, slice);
        }
        self.has_more_names = true;
        self.position("(others)", slice)
    }

    fn position(&mut self, name: &str, slice: &Slice<'_>) -> u32 {
        if let Some(&position) = self.positions.get(name) {
            return position;
        }
        let position = self.names.len() as u32;
        self.positions.insert(name.into(), position);
        self.names.push((fitted(name, NAME), slice.category()));
        position
    }

    pub fn names(&self) -> Vec<(String, &'static str)> {
        self.names.clone()
    }

    pub fn lanes(&self) -> Vec<LaneData> {
        let mut lanes = Vec::from_iter(&self.lanes);
        lanes.sort_by_key(|&(&(process, _), _)| self.metadata.process(process).rank().unwrap_or(u32::MAX));
        lanes
            .into_iter()
            .map(|(&(process, kind), lane)| lane.data(fitted(&self.title(process, kind), NAME)))
            .collect()
    }

    fn title(&self, process: ProcessIndex, kind: LaneKind) -> String {
        let info = self.metadata.process(process);
        let title = match kind {
            LaneKind::Tests => "Tests".into(),
            LaneKind::Ranges(0) => "Ranges".into(),
            LaneKind::Ranges(depth) => format!("Ranges, level {}", depth + 1),
            LaneKind::AllStreams => "all streams".into(),
            LaneKind::Stream(.., 1..) => "at the same time".into(),
            LaneKind::Stream(device, stream, _) => {
                let stream = track_name(self.metadata, process, Track::Stream(device, stream));
                if info.devices.len() > 1 { format!("GPU {}, {stream}", device.0) } else { stream }
            }
        };
        if self.metadata.processes.len() > 1 { format!("{}: {title}", info.label()) } else { title }
    }

    /// A sentence about each thing that it leaves out.
    pub fn cuts(&self) -> Vec<String> {
        let mut cuts = Vec::new();
        if self.merges_streams {
            cuts.push("There are many streams, so each process has one lane for all of them.".into());
        }
        if self.has_more_lanes {
            cuts.push(format!("The overview has the first {LANES} lanes."));
        }
        if self.has_more_names {
            cuts.push(format!(
                "The overview has the first {} names of ranges, and as many others. Export with --from and --to \
                 to see later ones.",
                count(NAMES as u64)
            ));
        }
        cuts
    }
}
