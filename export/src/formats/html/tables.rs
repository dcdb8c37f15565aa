//! The report as the page has it: with its tables and names cut to size, and a histogram for each kernel.

use super::NAME;
use super::histograms::{Bars, Histograms};
use super::stacks::path;
use gputrace_report::Report;
use gputrace_report::model::{
    Api, Collective, Completeness, CopyGroup, Device, Fault, Finding, Kernel, Managed, Mark, Note, Operator,
    Process, Range, Rank, Run, SourceLine, Steps, Straggler, Test, Totals, Transfer, Unfinished, WholeBudget,
};
use gputrace_report::text::{count, fitted};
use gputrace_trace::record::Outcome;
use gputrace_trace::units::{Bytes, Nanos};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How many rows a table has at most.
const ROWS: usize = 3_000;
/// The page shows the rest of a budget as one row.
const IDLE_ROWS: usize = 8;
/// The costliest kernels have their whole names, up to this many bytes in all.
const FULL_NAMES: usize = 2 << 20;

#[derive(Serialize)]
struct PageKernel {
    #[serde(flatten)]
    kernel: Kernel,
    label: String,
    histogram: Option<Bars>,
}

fn page_kernels(kernels: Vec<Kernel>) -> Vec<PageKernel> {
    let mut room = FULL_NAMES;
    let row = |mut kernel: Kernel| {
        kernel.name = fitted(&kernel.name, NAME);
        room = room.saturating_sub(kernel.demangled.len());
        if room == 0 {
            kernel.demangled = fitted(&kernel.demangled, NAME);
        }
        PageKernel { label: fitted(&kernel.label, NAME), kernel, histogram: None }
    };
    kernels.into_iter().map(row).collect()
}

#[derive(Serialize)]
struct PageFinding {
    #[serde(flatten)]
    finding: Finding,
    /// On the timeline's clock.
    moment: Option<Nanos>,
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
    findings: Vec<PageFinding>,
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
    steps: Option<Steps>,
    budget: Option<WholeBudget>,
    sources: Vec<SourceLine>,
    operators: Vec<Operator>,
    collectives: Vec<Collective>,
    has_stacks: bool,
    /// The words for each cause of idle time.
    causes: BTreeMap<&'static str, &'static str>,
    /// How many rows the report has of each table that is cut.
    full_lengths: BTreeMap<&'static str, usize>,
}

/// Cuts tables to size.
#[derive(Default)]
struct Cutter {
    full_lengths: BTreeMap<&'static str, usize>,
}

impl Cutter {
    fn rows<T>(&mut self, what: &'static str, mut rows: Vec<T>) -> Vec<T> {
        if rows.len() > ROWS {
            self.full_lengths.insert(what, rows.len());
            rows.truncate(ROWS);
            rows.shrink_to_fit();
        }
        rows
    }

    /// Also cuts the `names` in each row.
    fn table<T, const N: usize>(
        &mut self,
        what: &'static str,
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

fn may_have_failed(test: &Test) -> bool {
    let is_fine = |outcome: &Outcome| test.status.as_deref() == Some(outcome.label());
    ![Outcome::Passed, Outcome::Skipped, Outcome::Ran].iter().any(is_fine)
}

impl PageReport {
    pub fn new(mut report: Report) -> Self {
        if report.tests.len() > ROWS {
            report.tests.sort_by_key(|test| (!may_have_failed(test), Reverse(test.work.gpu_ns)));
        }
        let mut causes = BTreeMap::new();
        let loops = report
            .steps
            .iter_mut()
            .flat_map(|steps| [&mut steps.chief].into_iter().chain(&mut steps.other_loops));
        for budget in
            loops.map(|each| &mut each.budget).chain(report.budget.as_mut().map(|whole| &mut whole.budget))
        {
            budget.idle.truncate(IDLE_ROWS);
            causes.extend(budget.idle.iter().map(|idle| (idle.cause.into(), idle.cause.wording())));
        }
        for line in &mut report.sources {
            line.inside = Vec::new();
            line.source.file = line.source.file.as_deref().map(path);
        }
        let runs = report.runs.into_iter().map(PageRun::from).collect();
        let mut cut = Cutter::default();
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
            kernels: page_kernels(cut.rows("kernels", report.kernels)),
            transfers: report.transfers,
            copies: cut.table("copies", report.copies, |row| [&mut row.after]),
            managed: report.managed,
            findings: cut
                .rows("findings", report.findings)
                .into_iter()
                .map(|finding| PageFinding { moment: finding.moment, finding })
                .collect(),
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
            sources: cut.table("sources", report.sources, |row| [&mut row.source.function, &mut row.mostly]),
            operators: cut.table("operators", report.operators, |row| [&mut row.name]),
            collectives: cut.rows("collectives", report.collectives),
            has_stacks: report.has_stacks,
            steps: report.steps,
            budget: report.budget,
            causes,
            full_lengths: cut.full_lengths,
        }
    }

    /// Takes the mangled name out of each kernel's row.
    pub fn take_mangled_names(&mut self) -> impl Iterator<Item = String> {
        self.kernels.iter_mut().map(|row| std::mem::take(&mut row.kernel.mangled))
    }

    pub fn add_histograms(&mut self, histograms: &Histograms) {
        for (row, bars) in histograms.rows() {
            self.kernels[row].histogram = Some(bars);
        }
    }

    /// A sentence for each table that it has only a part of.
    pub fn cuts(&self) -> impl Iterator<Item = String> {
        self.full_lengths.iter().map(|(what, &length)| {
            let [kept, all] = [ROWS, length].map(|rows| count(rows as u64));
            format!("The page has {kept} of the {all} {}.", what.replace('_', " "))
        })
    }
}
