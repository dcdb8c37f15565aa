//! One web page that needs nothing else. Its size is bounded, whatever the trace's.

mod charts;
mod details;
mod histograms;
mod lane;
mod overview;
mod stacks;
mod tables;

use super::{Format, Writer};
use crate::draft::Draft;
use crate::timeline::{Event, Sink};
use charts::{ChartData, Charts};
use details::{Detail, Details};
use gputrace_report::profile::profile;
use gputrace_report::render::post_mortem;
use gputrace_report::{Report, Snapshot};
use gputrace_trace::units::Nanos;
use histograms::Histograms;
use lane::LaneData;
use overview::Overview;
use serde::Serialize;
use stacks::Stacks;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tables::PageReport;

pub const FORMAT: Format = Format {
    name: "html",
    extensions: &["html", "htm"],
    about: "One page with the findings, a timeline, a flame graph and tables",
    next_step: "open it in a browser",
    writer: Writer::Timeline(start),
};

/// How many characters of a name the page has at most.
const NAME: usize = 240;

struct Page<'a> {
    snapshot: &'a Snapshot,
    draft: Draft,
    title: String,
    post_mortem: String,
    report: PageReport,
    extent: u64,
    overview: Overview<'a>,
    charts: Charts<'a>,
    histograms: Histograms,
    stacks: Stacks,
    details: Details,
}

/// What the page's script is given.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    title: &'a str,
    report: &'a PageReport,
    post_mortem: &'a str,
    /// A sentence about each thing that the page has only a part of.
    cuts: Vec<String>,
    extent: u64,
    steady: Option<[Nanos; 2]>,
    /// What `--from` and `--to` have left.
    window: Option<[u64; 2]>,
    ranges_span_threads: bool,
    stacks: &'a Stacks,
    /// The lanes refer to them by position.
    details: &'a [Detail],
    /// Each with its category.
    names: Vec<(String, &'static str)>,
    lanes: Vec<LaneData>,
    charts: Vec<ChartData>,
}

fn start<'a>(snapshot: &'a Snapshot, report: Report, path: &Path) -> io::Result<Box<dyn Sink + 'a>> {
    let extent = snapshot.extent().0.max(1);
    let title = report.title();
    let post_mortem = post_mortem::unwrapped(&report.post_mortem);
    let stacks = Stacks::new(profile(snapshot, &report));
    let mut report = PageReport::new(report);
    let histograms = Histograms::new(snapshot, report.take_mangled_names());
    Ok(Box::new(Page {
        snapshot,
        draft: Draft::new(path)?,
        title,
        post_mortem,
        report,
        extent,
        overview: Overview::new(snapshot, extent),
        charts: Charts::new(snapshot, extent),
        histograms,
        stacks,
        details: Details::default(),
    }))
}

impl Page<'_> {
    fn data(&self) -> Data<'_> {
        let mut cuts = self.overview.cuts();
        cuts.extend(self.charts.cuts().chain(self.report.cuts()));
        cuts.extend(self.stacks.cut().into_iter().chain(self.details.cut()));
        let (from, to) = (self.snapshot.selection.from, self.snapshot.selection.to);
        Data {
            window: from.or(to).map(|_| [from.unwrap_or_default().0, to.map_or(self.extent, |to| to.0)]),
            ranges_span_threads: self.snapshot.selection.ranges_span_threads,
            stacks: &self.stacks,
            details: &self.details.all,
            title: &self.title,
            post_mortem: &self.post_mortem,
            report: &self.report,
            cuts,
            extent: self.extent,
            steady: self.snapshot.steady_state(),
            names: self.overview.names(),
            lanes: self.overview.lanes(),
            charts: self.charts.data(),
        }
    }
}

impl Sink for Page<'_> {
    fn leaves_waits_out(&self) -> bool {
        true
    }

    fn wants_stacks(&self) -> bool {
        true
    }

    fn take(&mut self, event: &Event<'_>) -> io::Result<()> {
        match *event {
            Event::Slice(ref slice) => {
                self.histograms.add(slice);
                let row = |kernel| self.histograms.row(kernel);
                self.overview.add(slice, |name| self.details.add(slice, name, &mut self.stacks, row));
            }
            Event::Cache { process, device, time, in_use, .. } => {
                self.charts.add_use(process, device, time, in_use)
            }
            Event::Memory { process, device, time, bytes } => {
                self.charts.add_memory(process, device, time, bytes)
            }
            Event::Sample { gpu, time, sample } => self.charts.add_sample(gpu, time, sample),
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<Vec<PathBuf>> {
        self.report.add_histograms(&self.histograms);
        let mut out = self.draft.append()?;
        write!(
            out,
            include_str!("web/page.html"),
            licence = include_str!("../../../vendor/uPlot.LICENSE"),
            style = concat!(include_str!("../../../vendor/uPlot.min.css"), include_str!("web/page.css")),
            // No name can end the element that holds it.
            data = serde_json::to_string(&self.data())?.replace('<', "\\u003c"),
            library = include_str!("../../../vendor/uPlot.iife.min.js"),
            script = concat!(
                include_str!("web/common.js"),
                include_str!("web/state.js"),
                include_str!("web/stacks.js"),
                include_str!("web/summary.js"),
                include_str!("web/tables.js"),
                include_str!("web/flame.js"),
                include_str!("web/lanes.js"),
                include_str!("web/charts.js"),
                include_str!("web/details.js"),
                include_str!("web/overview.js"),
                include_str!("web/page.js")
            ),
        )?;
        out.flush()?;
        Ok(vec![self.draft.publish()?])
    }
}
