//! The report as the page has it: with its tables and names cut to size, and a histogram for each kernel.

use super::NAME;
use crate::timeline::{Slice, SliceKind};
use foldhash::HashMap;
use gputrace_report::model::{
    Api, Completeness, CopyGroup, Device, Fault, Finding, Kernel, Managed, Mark, Note, Process, Range, Rank,
    Run, Straggler, Test, Totals, Transfer, Unfinished,
};
use gputrace_report::op::Work;
use gputrace_report::text::{count, fitted};
use gputrace_report::{Report, Snapshot};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, Nanos};
use serde::Serialize;
use std::cmp::Reverse;

/// How many rows a table has at most.
const ROWS: usize = 3_000;
const BARS: usize = 24;

/// Each kernel's times, on a logarithmic scale from its least to its most.
pub struct Histograms<'a> {
    snapshot: &'a Snapshot,
    by_kernel: HashMap<TextId, [u64; BARS]>,
}

impl<'a> Histograms<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, by_kernel: HashMap::default() }
    }

    pub fn add(&mut self, slice: &Slice<'_>) {
        if let SliceKind::Kernel(op, _) = slice.kind
            && let Work::Kernel { name, .. } = op.work
            && let Some(kernel) = self.snapshot.passes.kernels.by_name.get(&name)
        {
            let [least, own, most] = [kernel.times.min(), op.gpu_time(), kernel.times.max()]
                .map(|time| (time.unwrap_or_default().0 as f64).ln_1p());
            let bar = ((own - least) / (most - least) * BARS as f64) as usize;
            self.by_kernel.entry(name).or_default()[bar.min(BARS - 1)] += 1;
        }
    }

    fn by_mangled_name(&self) -> HashMap<String, [u64; BARS]> {
        self.by_kernel.iter().map(|(&name, &bars)| (self.snapshot.metadata.text(name), bars)).collect()
    }
}

#[derive(Serialize)]
struct PageKernel {
    /// Without its mangled name.
    #[serde(flatten)]
    kernel: Kernel,
    histogram: Option<[u64; BARS]>,
}

/// Without its command, which the title has.
#[derive(Serialize)]
struct PageRun {
    file: String,
    damaged_bytes: Bytes,
    exe: Option<String>,
    host: Option<String>,
    started_unix_ns: Option<Nanos>,
    exit_code: Option<u32>,
    signal: Option<u32>,
}

impl From<Run> for PageRun {
    fn from(Run { file, exe, host, started_unix_ns, exit_code, signal, damaged_bytes, .. }: Run) -> Self {
        Self { file: fitted(&file, NAME), damaged_bytes, exe, host, started_unix_ns, exit_code, signal }
    }
}

/// The fields of the JSON report that are in the page.
#[derive(Serialize)]
pub struct PageReport {
    schema: u64,
    completeness: Completeness,
    filter: Option<String>,
    failures: Vec<String>,
    runs: Vec<PageRun>,
    processes: Vec<Process>,
    devices: Vec<Device>,
    totals: Totals,
    kernels: Vec<PageKernel>,
    transfers: Vec<Transfer>,
    copies: Vec<CopyGroup>,
    managed: Option<Managed>,
    findings: Vec<Finding>,
    ranks: Vec<Rank>,
    straggler: Option<Straggler>,
    clock_error_ns: Option<Nanos>,
    tests: Vec<Test>,
    outside_tests: Vec<Test>,
    ranges: Vec<Range>,
    marks: Vec<Mark>,
    apis: Vec<Api>,
    unfinished: Vec<Unfinished>,
    faults: Vec<Fault>,
    notes: Vec<Note>,
    why_empty: Vec<String>,
}

/// Cuts tables to size, and adds a sentence to its list for each that was too long.
struct Cutter<'a>(&'a mut Vec<String>);

impl Cutter<'_> {
    fn rows<T>(&mut self, what: &str, mut rows: Vec<T>) -> Vec<T> {
        if rows.len() > ROWS {
            self.0.push(format!(
                "The page has {} of the {} {what}.",
                count(ROWS as u64),
                count(rows.len() as u64)
            ));
            rows.truncate(ROWS);
        }
        rows
    }

    /// Also cuts the `names` in each row.
    fn table<T, const N: usize>(
        &mut self,
        what: &str,
        rows: Vec<T>,
        names: fn(&mut T) -> [&mut Option<String>; N],
    ) -> Vec<T> {
        let mut rows = self.rows(what, rows);
        for name in rows.iter_mut().flat_map(names).flatten() {
            *name = fitted(name, NAME);
        }
        rows
    }
}

fn with_histograms(kernels: Vec<Kernel>, histograms: &Histograms<'_>) -> Vec<PageKernel> {
    let histograms = histograms.by_mangled_name();
    let rows = kernels.into_iter().map(|mut kernel| {
        kernel.name = fitted(&kernel.name, NAME);
        kernel.demangled = fitted(&kernel.demangled, NAME);
        let histogram = histograms.get(&std::mem::take(&mut kernel.mangled)).copied();
        PageKernel { kernel, histogram }
    });
    rows.collect()
}

impl PageReport {
    /// Adds a sentence to `cuts` for each table that it has only a part of.
    pub fn new(mut report: Report, histograms: &Histograms<'_>, cuts: &mut Vec<String>) -> Self {
        if report.tests.len() > ROWS {
            report.tests.sort_by_key(|test| Reverse(test.work.gpu_ns));
        }
        let runs = report.runs.into_iter().map(PageRun::from).collect();
        let mut cut = Cutter(cuts);
        Self {
            schema: report.schema,
            completeness: report.completeness,
            filter: report.filter,
            failures: cut.rows("failures", report.failures),
            runs: cut.table("runs", runs, |run: &mut PageRun| [&mut run.exe, &mut run.host]),
            processes: cut.table("processes", report.processes, |row| {
                [&mut row.host, &mut row.timer_source, &mut row.exe]
            }),
            devices: cut.table("devices", report.devices, |row| {
                [&mut row.name, &mut row.arch, &mut row.uuid, &mut row.pci, &mut row.driver]
            }),
            totals: report.totals,
            kernels: with_histograms(cut.rows("kernels", report.kernels), histograms),
            transfers: report.transfers,
            copies: cut.table("copies", report.copies, |row| [&mut row.after]),
            managed: report.managed,
            findings: report.findings,
            ranks: cut.table("ranks", report.ranks, |row| [&mut row.host]),
            straggler: report.straggler,
            clock_error_ns: report.clock_error_ns,
            tests: cut.table("tests", report.tests, |row| [&mut row.name, &mut row.exe]),
            outside_tests: cut
                .table("outside_tests", report.outside_tests, |row| [&mut row.name, &mut row.exe]),
            ranges: cut
                .table("ranges", report.ranges, |row| [&mut row.name, &mut row.domain, &mut row.parent]),
            marks: cut.table("marks", report.marks, |row| [&mut row.name, &mut row.domain]),
            apis: cut.table("apis", report.apis, |row| [&mut row.name]),
            unfinished: cut.table("unfinished", report.unfinished, |row| [&mut row.name]),
            faults: cut.table("faults", report.faults, |row| [&mut row.api]),
            notes: cut.rows("notes", report.notes),
            why_empty: cut.rows("why_empty", report.why_empty),
        }
    }
}
