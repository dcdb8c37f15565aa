//! One web page that needs nothing else. Its size is bounded, whatever the trace's.

mod lane;

use crate::Sink;
use crate::draft::Draft;
use crate::names::track_name;
use crate::timeline::{Event, Slice, Track, What};
use foldhash::HashMap;
use gputrace_report::Study;
use gputrace_report::read::{Work, gauges};
use gputrace_report::show::{Cell, fitted, printable};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, StreamId};
use lane::Lane;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub const FORMAT: crate::Format = crate::Format {
    name: "html",
    extensions: &["html", "htm"],
    about: "One page with the findings, tables and an overview",
    next_step: "open it in a browser",
    start,
};

/// What the page has at most: slices in all, lanes, names, rows in a table, and characters in a name.
const SLICES: usize = 400_000;
const LANES: usize = 64;
const NAMES: usize = 10_000;
const ROWS: usize = 3_000;
const NAME: usize = 240;
/// Levels of ranges, lines in a chart, points in a line, and bars in a histogram.
const DEPTH: usize = 3;
const LINES: usize = 8;
const POINTS: u64 = 2_000;
const BARS: usize = 24;

/// The title and the unit of each chart, and for telemetry its gauge.
const CHARTS: [(&str, &str, Option<usize>); 4] = [
    ("Allocated", "bytes", None),
    ("Utilization", "%", Some(0)),
    ("Power", "mW", Some(2)),
    ("Clock", "MHz", Some(3)),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Tests,
    Ranges(usize),
    Stream(DeviceId, StreamId),
    /// All streams, where there are too many to show apart.
    Gpu,
}

/// The highest and the last value in each stretch of time.
type Line = BTreeMap<u64, (u64, u64)>;

struct Page<'a> {
    study: &'a Study,
    draft: Draft,
    extent: u64,
    merges_streams: bool,
    slices_per_lane: usize,
    lanes: BTreeMap<(usize, Place), Lane>,
    is_cut: bool,
    names: HashMap<String, (u32, &'static str)>,
    histograms: HashMap<TextId, [u64; BARS]>,
    /// By the process or the device, and the device's number.
    charts: [BTreeMap<(usize, u32), Line>; CHARTS.len()],
}

fn start<'a>(study: &'a Study, path: &Path) -> io::Result<Box<dyn Sink + 'a>> {
    let (processes, totals) = (study.context.processes.len(), &study.totals);
    let others = processes
        * (usize::from(!totals.tests.is_empty()) + if totals.ranges.rows.is_empty() { 0 } else { DEPTH });
    let lanes = others + totals.processes.iter().map(|it| it.aftermath.streams.len() + 1).sum::<usize>();
    Ok(Box::new(Page {
        study,
        draft: Draft::new(path)?,
        extent: study.extent().max(1),
        merges_streams: lanes > LANES,
        slices_per_lane: SLICES / lanes.clamp(4, LANES),
        lanes: BTreeMap::new(),
        is_cut: false,
        names: HashMap::default(),
        histograms: HashMap::default(),
        charts: Default::default(),
    }))
}

impl Page<'_> {
    fn slice(&mut self, it: &Slice<'_>) {
        if let What::Kernel(op, _) = it.what
            && let Work::Kernel { name, .. } = op.work
            && let Some(times) = self.study.totals.kernels.get(&name).map(|it| &it.times)
        {
            let [least, own, most] = [times.min(), op.gpu.map(|it| it.duration), times.max()]
                .map(|it| (it.unwrap_or_default().0 as f64).ln_1p());
            self.histograms.entry(name).or_default()
                [(((own - least) / (most - least) * BARS as f64) as usize).min(BARS - 1)] += 1;
        }
        let place = match (&it.what, it.track) {
            (What::Test, _) => Place::Tests,
            (&What::Range(_, depth), _) if depth < if self.merges_streams { 1 } else { DEPTH } => {
                Place::Ranges(depth)
            }
            (_, Track::Stream(..)) if self.merges_streams => Place::Gpu,
            (_, Track::Stream(device, stream)) => Place::Stream(device, stream),
            _ => return,
        };
        if self.lanes.len() == LANES && !self.lanes.contains_key(&(it.process, place)) {
            return self.is_cut = true;
        }
        let name =
            if self.names.len() < NAMES || self.names.contains_key(it.name) { it.name } else { "(others)" };
        let next = self.names.len() as u32;
        let name = self
            .names
            .get(name)
            .map(|it| it.0)
            .unwrap_or_else(|| self.names.entry(name.into()).or_insert((next, it.category())).0);
        let lane = self
            .lanes
            .entry((it.process, place))
            .or_insert_with(|| Lane::new(self.slices_per_lane, self.extent));
        lane.add(it.start, it.end, name);
    }

    fn plot(&mut self, chart: usize, key: (usize, u32), time: u64, value: u64) {
        if self.charts[chart].len() < LINES || self.charts[chart].contains_key(&key) {
            let point = self.charts[chart]
                .entry(key)
                .or_default()
                .entry(time.min(self.extent) / (self.extent / POINTS + 1))
                .or_default();
            *point = (point.0.max(value), value);
        }
    }

    fn lane_json(&self, &(process, place): &(usize, Place), lane: &Lane) -> Value {
        let info = &self.study.context.processes[process];
        let title = match place {
            Place::Tests => "Tests".into(),
            Place::Ranges(0) => "Ranges".into(),
            Place::Ranges(depth) => format!("Ranges, level {}", depth + 1),
            Place::Gpu => "all streams".into(),
            Place::Stream(device, stream) => {
                let gpu = if info.devices.len() > 1 { format!("GPU {}, ", device.0) } else { String::new() };
                gpu + &track_name(self.study, process, Track::Stream(device, stream))
            }
        };
        let owner = if self.study.context.processes.len() > 1 {
            format!("{}: ", info.label())
        } else {
            String::new()
        };
        lane.to_json(&fitted(&(owner + &title), NAME))
    }

    fn charts_json(&self) -> Value {
        let charts = CHARTS.iter().zip(&self.charts).filter(|it| !it.1.is_empty());
        let charts = charts.map(|(&(title, unit, gauge), lines)| {
            let lines = lines.iter().map(|(&(owner, device), line)| {
                let label = gauge.map_or_else(
                    || format!("{}, GPU {device}", self.study.context.processes[owner].label()),
                    |_| self.study.gpu_name(owner),
                );
                let points = line
                    .iter()
                    .map(|(step, (high, last))| json!([step * (self.extent / POINTS + 1), high, last]));
                json!({"label": fitted(&label, NAME), "points": points.collect::<Value>()})
            });
            json!({"title": title, "unit": unit, "lines": lines.collect::<Value>()})
        });
        charts.collect()
    }

    /// The JSON report with its tables and texts cut to size, and a sentence about each cut.
    fn report(&self, cuts: &mut Vec<String>) -> Value {
        let mut report = self.study.document();
        let bars: HashMap<_, _> = self
            .histograms
            .iter()
            .map(|(&name, bars)| (printable(self.study.context.texts.get(name)), bars))
            .collect();
        for (key, rows) in report.as_object_mut().into_iter().flatten() {
            let Some(rows) = rows.as_array_mut() else { continue };
            if rows.len() > ROWS {
                if key == "tests" {
                    rows.sort_by_key(|row| std::cmp::Reverse(row["gpu_ns"].as_u64()));
                }
                cuts.push(format!(
                    "The page has {} of the {} {key}.",
                    Cell::Count(ROWS as u64),
                    Cell::Count(rows.len() as u64)
                ));
                rows.truncate(ROWS);
            }
            for row in rows
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .filter(|_| !["findings", "notes"].contains(&key.as_str()))
            {
                if let Some(Value::String(mangled)) = row.remove("mangled") {
                    row.insert("histogram".into(), json!(bars.get(&mangled)));
                }
                row.remove("command");
                row.values_mut().for_each(|value| {
                    if let Value::String(text) = value {
                        *text = fitted(text, NAME);
                    }
                });
            }
        }
        report
    }

    fn data(&self) -> Value {
        let mut cuts = Vec::new();
        cuts.extend(
            self.merges_streams
                .then(|| "There are many streams, so each process has one lane for all of them.".into()),
        );
        cuts.extend(self.is_cut.then(|| format!("The overview has the first {LANES} lanes.")));
        cuts.extend(
            (self.study.totals.devices.len().max(self.study.context.processes.len()) > LINES)
                .then(|| format!("A chart has the first {LINES} lines.")),
        );
        let mut names: Vec<_> = self.names.iter().collect();
        names.sort_by_key(|(_, (number, _))| number);
        json!({
            "title": self.study.title(),
            "report": self.report(&mut cuts),
            "postMortem": self.study.post_mortem(),
            "cuts": cuts,
            "extent": self.extent,
            "steady": self.study.steady_state(),
            "names": names.iter().map(|(name, (_, category))| json!([fitted(name, NAME), category])).collect::<Value>(),
            "lanes": self.lanes.iter().map(|(key, lane)| self.lane_json(key, lane)).collect::<Value>(),
            "charts": self.charts_json(),
        })
    }
}

impl Sink for Page<'_> {
    fn take(&mut self, event: &Event<'_>) -> io::Result<()> {
        match *event {
            Event::Slice(ref slice) => self.slice(slice),
            Event::Memory { process, device, time, bytes } => self.plot(0, (process, device.0), time, bytes),
            Event::Sample { device, time, sample } => {
                let values =
                    CHARTS.iter().enumerate().filter_map(|(chart, it)| Some((chart, gauges(sample)[it.2?]?)));
                values.for_each(|(chart, value)| self.plot(chart, (device, 0), time, value));
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<Vec<PathBuf>> {
        let mut out = self.draft.append()?;
        write!(
            out,
            include_str!("page.html"),
            licence = include_str!("../../vendor/uPlot.LICENSE"),
            style = concat!(include_str!("../../vendor/uPlot.min.css"), include_str!("page.css")),
            // No name can end the element that holds it.
            data = self.data().to_string().replace('<', "\\u003c"),
            library = include_str!("../../vendor/uPlot.iife.min.js"),
            script = concat!(
                include_str!("common.js"),
                include_str!("tables.js"),
                include_str!("overview.js"),
                include_str!("page.js")
            ),
        )?;
        out.flush()?;
        Ok(vec![self.draft.publish()?])
    }
}
