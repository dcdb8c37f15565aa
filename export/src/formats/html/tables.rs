//! The report as the page has it: with its tables and names cut to size, and a histogram for each kernel.

use super::NAME;
use super::histograms::{Bars, Histograms};
use gputrace_report::Report;
use gputrace_report::model::{
    Api, Completeness, CopyGroup, Device, Fault, Finding, Kernel, Managed, Mark, Note, Process, Range, Rank,
    Run, Straggler, Test, Totals, Transfer, Unfinished,
};
use gputrace_report::text::{count, fitted};
use gputrace_trace::record::Outcome;
use gputrace_trace::units::{Bytes, Nanos};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How many rows a table has at most.
const ROWS: usize = 3_000;

#[derive(Serialize)]
struct PageKernel {
    #[serde(flatten)]
    kernel: Kernel,
    histogram: Option<Bars>,
}

impl From<Kernel> for PageKernel {
    fn from(mut kernel: Kernel) -> Self {
        kernel.name = fitted(&kernel.name, NAME);
        kernel.demangled = fitted(&kernel.demangled, NAME);
        Self { kernel, histogram: None }
    }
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
            kernels: cut.rows("kernels", report.kernels).into_iter().map(PageKernel::from).collect(),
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
