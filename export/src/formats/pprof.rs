//! pprof's profile: a gzipped protobuf message, with a sample for each stack and kernel, copy or cause of idling.

use super::{Format, Writer};
use crate::draft::Draft;
use crate::protobuf::messages;
use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use gputrace_report::profile::{Costs, StackCosts, profile};
use gputrace_report::{Report, Snapshot};
use prost::Message;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub const FORMAT: Format = Format {
    name: "pprof",
    extensions: &["pprof", "gz"],
    about: "GPU time, launches, bytes and idle time by stack, for pprof",
    next_step: "open it with go tool pprof",
    writer: Writer::Totals(write),
};

/// Each with its unit. The first is the default.
const SAMPLE_TYPES: [[&str; 2]; 5] = [
    ["gpu", "nanoseconds"],
    ["launches", "count"],
    ["copied", "bytes"],
    ["idle", "nanoseconds"],
    ["memory", "bytes"],
];

messages! {
    Profile {
        sample_types: Vec<ValueType> = (message, repeated, tag = "1"),
        samples: Vec<Sample> = (message, repeated, tag = "2"),
        mappings: Vec<Mapping> = (message, repeated, tag = "3"),
        locations: Vec<Location> = (message, repeated, tag = "4"),
        functions: Vec<Function> = (message, repeated, tag = "5"),
        strings: Vec<String> = (string, repeated, tag = "6"),
        started: u64 = (uint64, tag = "9"),
        duration: u64 = (uint64, tag = "10"),
        default_sample_type: u64 = (uint64, tag = "14"),
    }
    ValueType {
        name: u64 = (uint64, tag = "1"),
        unit: u64 = (uint64, tag = "2"),
    }
    Sample {
        locations: Vec<u64> = (uint64, repeated, tag = "1"),
        values: Vec<u64> = (uint64, repeated, tag = "2"),
        label: Option<Label> = (message, tag = "3"),
    }
    Label {
        key: u64 = (uint64, tag = "1"),
        text: u64 = (uint64, tag = "2"),
    }
    Mapping {
        id: u64 = (uint64, tag = "1"),
        has_functions: bool = (bool, tag = "7"),
    }
    Location {
        id: u64 = (uint64, tag = "1"),
        mapping: u64 = (uint64, tag = "2"),
        line: Option<Line> = (message, tag = "4"),
    }
    Line {
        function: u64 = (uint64, tag = "1"),
        line: u64 = (uint64, tag = "2"),
    }
    Function {
        id: u64 = (uint64, tag = "1"),
        name: u64 = (uint64, tag = "2"),
        file: u64 = (uint64, tag = "4"),
    }
}

/// The id of the one mapping, which keeps pprof from looking for a binary.
const MAPPING: u64 = 1;

#[derive(Default)]
struct Builder {
    profile: Profile,
    strings: HashMap<String, u64>,
    functions: HashMap<[u64; 2], u64>,
    locations: HashMap<[u64; 2], u64>,
}

impl Builder {
    fn string(&mut self, text: &str) -> u64 {
        if let Some(&index) = self.strings.get(text) {
            return index;
        }
        self.profile.strings.push(text.into());
        *self.strings.entry(text.into()).or_insert(self.profile.strings.len() as u64 - 1)
    }

    fn location(&mut self, function: &str, file: &str, line: Option<u32>) -> u64 {
        let ([name, file], line) = ([self.string(function), self.string(file)], line.unwrap_or(0).into());
        let Profile { functions, locations, .. } = &mut self.profile;
        let function = *self.functions.entry([name, file]).or_insert_with(|| {
            functions.push(Function { id: functions.len() as u64 + 1, name, file });
            functions.len() as u64
        });
        *self.locations.entry([function, line]).or_insert_with(|| {
            let id = locations.len() as u64 + 1;
            locations.push(Location { id, mapping: MAPPING, line: Some(Line { function, line }) });
            id
        })
    }

    fn add(&mut self, StackCosts { rank, stack, name, costs, .. }: StackCosts) {
        let stack = stack.unwrap_or_default();
        let mut locations = vec![self.location(&name, "", None)];
        locations.extend(stack.operator().map(|operator| self.location(operator, "", None)));
        locations.extend(
            stack.frames.iter().rev().map(|frame| self.location(&frame.function, &frame.file, frame.line)),
        );
        let Costs { gpu, launches, copied, idle, memory } = costs;
        let label = rank.map(|rank| Label { key: self.string("rank"), text: self.string(&rank.to_string()) });
        self.profile.samples.push(Sample {
            locations,
            values: vec![gpu.0, launches, copied.0, idle.0, memory.0],
            label,
        });
    }
}

fn write(snapshot: &Snapshot, report: &Report, path: &Path) -> io::Result<PathBuf> {
    let mut builder = Builder::default();
    builder.string("");
    let sample_types = SAMPLE_TYPES.map(|names| names.map(|name| builder.string(name)));
    profile(snapshot, report).into_iter().for_each(|row| builder.add(row));
    let profile = Profile {
        sample_types: sample_types.map(|[name, unit]| ValueType { name, unit }).into(),
        default_sample_type: sample_types[0][0],
        mappings: vec![Mapping { id: MAPPING, has_functions: true }],
        started: snapshot.origin.0,
        duration: snapshot.extent().0,
        ..builder.profile
    };
    let draft = Draft::new(path)?;
    let mut out = GzEncoder::new(draft.append()?, Compression::default());
    out.write_all(&profile.encode_to_vec())?;
    out.finish()?.flush()?;
    draft.publish()
}
