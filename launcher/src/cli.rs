//! The command line.

use crate::failure::Failure;
use crate::flags::Tracing;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum, ValueHint};
use gputrace_export::FORMATS;
use gputrace_report::attribute::Selection;
use gputrace_report::diff::Rule;
use gputrace_report::{Format, NsysReport, View};
use gputrace_trace::units::Nanos;
use std::ffi::OsString;
use std::path::PathBuf;

pub const EXAMPLES: &str = "\
Examples:
  gputrace python train.py
  gputrace report python.gtrace --by kernel
  gputrace export python.gtrace -o run.html
  gputrace --pinpoint ./app            # name the kernel that faults
  gputrace diff base.gtrace new.gtrace --fail-on launches,bytes
  gputrace --light --max-size 1G --metrics 9400 ./server
  gputrace top                         # watch it
  mpirun -n 8 gputrace ./app
  LD_PRELOAD=$(gputrace lib) ./app

Each tracing option can also be set as a variable: GPUTRACE_OUTPUT, GPUTRACE_TIMER and so on.";

/// Kernel times and transfer sizes of any CUDA or HIP program, with no code change
#[derive(Parser)]
#[command(name = "gputrace", version, after_help = EXAMPLES, max_term_width = 100)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
pub struct Cli {
    #[command(subcommand)]
    subcommand: Option<Command>,
    #[command(flatten)]
    run: Run,
}

#[derive(Subcommand)]
pub enum Command {
    /// Trace a program (the default; needed only for a program named like a command)
    Run(Run),
    /// Report on traces
    Report(Report),
    /// Write traces as a web page, or for Perfetto, Kineto's tools or nsys
    Export(Export),
    /// Compare two runs, and fail if the new one does more
    Diff(Diff),
    /// Watch a traced program while it runs
    Top(Top),
    /// Start recording in a traced program that is running
    Start(Process),
    /// Stop recording there, and print the summary
    Stop(Process),
    /// Copy its trace so far, and print the summary
    Snapshot(Snapshot),
    /// Trace a small built-in workload
    Demo(Demo),
    /// Check the GPUs, drivers and timers of this machine, and whether a program can be traced
    Doctor(Doctor),
    /// Print the path of libgputrace.so
    Lib,
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Manpage,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub tracing: Tracing,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    pub tracing: Tracing,
    /// Run the workload itself, untraced
    #[arg(long, hide = true)]
    pub workload: bool,
}

#[derive(Args)]
pub struct Doctor {
    /// A program to check
    pub program: Option<OsString>,
    /// Read /sys, /proc and /dev under this folder, such as a copy from another machine
    #[arg(long, value_name = "FOLDER", default_value = "/")]
    pub root: PathBuf,
}

#[derive(Args)]
pub struct Report {
    /// The traces, or folders of them, which are added together
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// How to print it
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    pub format: Format,
    /// What a row stands for [default: the summary]
    #[arg(long, value_enum, ignore_case = true)]
    pub by: Option<View>,
    /// Print kernel names in full
    #[arg(long)]
    pub full_names: bool,
    /// Print this summary of `nsys stats` as CSV, with its columns: cuda_gpu_kern_sum, cuda_api_sum,
    /// cuda_gpu_mem_time_sum or cuda_gpu_mem_size_sum
    #[arg(long, value_name = "REPORT", conflicts_with = "by")]
    pub nsys: Option<NsysReport>,
    #[command(flatten)]
    pub filter: Filter,
}

#[derive(Args)]
#[command(next_help_heading = "Filters (patterns may have * and ?; a repeated filter means any of them)")]
pub struct Filter {
    /// Kernels whose name has this in it, or transfers of this direction
    #[arg(long, value_name = "PATTERN")]
    pub name: Vec<String>,
    /// Work on the device that its process knows by this number
    #[arg(long, value_name = "NUMBER")]
    pub device: Vec<u32>,
    /// Work on the stream of this id or name
    #[arg(long, value_name = "ID|PATTERN")]
    pub stream: Vec<String>,
    /// Work of the process of this pid or file name
    #[arg(long, value_name = "PID|PATTERN")]
    pub process: Vec<String>,
    /// Work of this test
    #[arg(long, value_name = "PATTERN")]
    pub test: Vec<String>,
    /// Work inside this range
    #[arg(long, value_name = "PATTERN")]
    pub range: Vec<String>,
    /// Work with this file, FILE:LINE or function in its call stack
    #[arg(long, value_name = "PATTERN")]
    pub source: Vec<String>,
    /// Work submitted this long after the start of the run, or later
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub from: Option<Nanos>,
    /// Work submitted before that long
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub to: Option<Nanos>,
    /// Work after warm-up, from the first steady step of each process on
    #[arg(long)]
    pub steady: bool,
    /// The range that begins each step [default: found from the work]
    #[arg(long, value_name = "PATTERN")]
    pub step_range: Vec<String>,
    /// Whose work a range holds
    #[arg(long, value_enum, default_value = "thread", ignore_case = true)]
    pub range_scope: RangeScope,
}

impl Filter {
    pub fn selection(&self) -> Selection {
        Selection {
            names: self.name.clone(),
            devices: self.device.clone(),
            streams: self.stream.clone(),
            processes: self.process.clone(),
            tests: self.test.clone(),
            ranges: self.range.clone(),
            sources: self.source.clone(),
            from: self.from,
            to: self.to,
            ranges_span_threads: self.range_scope == RangeScope::Process,
            step_ranges: self.step_range.clone(),
            is_steady: self.steady,
            ..Selection::default()
        }
    }
}

#[derive(Args)]
pub struct Export {
    /// The traces, or folders of them, which are put together
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// What to write [default: by the output's extension]
    #[arg(long, ignore_case = true, value_parser = export_format())]
    pub format: Option<&'static gputrace_export::Format>,
    /// The file to write, or for parquet the folder. For chrome, %r makes one for each rank
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    #[command(flatten)]
    pub filter: Filter,
}

fn export_format() -> impl TypedValueParser<Value = &'static gputrace_export::Format> {
    let names = FORMATS.iter().map(|format| {
        PossibleValue::new(format.name).help(format!("{} (.{})", format.about, format.extensions[0]))
    });
    PossibleValuesParser::new(names).try_map(|name| {
        FORMATS.iter().find(|format| name.eq_ignore_ascii_case(format.name)).ok_or("no such format")
    })
}

fn moment(text: &str) -> Result<Nanos, &'static str> {
    gputrace_collect::options::parse_time(text.as_ref()).ok_or("expected a time such as 250ms or 1.5s")
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum RangeScope {
    Thread,
    Process,
}

#[derive(Args)]
pub struct Diff {
    /// The run to compare with: a trace, a folder of traces, or a saved `report --format json`
    pub base: PathBuf,
    /// The run to judge, likewise
    pub new: PathBuf,
    /// Exit with 1 if launches, bytes, syncs, allocations, time or memory (leaks and peaks) grew, as in launches,bytes:5%,time:10%
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub fail_on: Vec<Rule>,
    /// Compare the mean steady step, so that the runs may differ in length
    #[arg(long)]
    pub per_step: bool,
    /// The range that begins each step of a trace [default: found from the work]
    #[arg(long, value_name = "PATTERN", requires = "per_step")]
    pub step_range: Vec<String>,
    /// How to print it
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    pub format: DiffFormat,
    /// Also write the result for each test there, as JUnit XML
    #[arg(long, value_name = "FILE", requires = "fail_on")]
    pub junit: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DiffFormat {
    Table,
    Json,
    Markdown,
}

#[derive(Args)]
pub struct Process {
    /// The launcher, or any process of its program
    pub pid: u32,
}

#[derive(Args)]
pub struct Top {
    /// Any process of the program, or its trace [default: your only traced program]
    #[arg(value_name = "PID|FILE")]
    pub target: Option<PathBuf>,
    /// The time from one frame to the next
    #[arg(short = 'd', long, value_name = "TIME", default_value = "1s", value_parser = moment)]
    pub interval: Nanos,
    /// End after this many frames
    #[arg(short = 'n', long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    pub frames: Option<u64>,
    /// The table to begin with
    #[arg(long, value_enum, default_value = "all", ignore_case = true)]
    pub by: Tab,
}

/// The tables of `top`.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Tab {
    /// Kernels and lines, and the processes if there are several
    All,
    Kernel,
    Source,
    Range,
    Transfer,
    #[value(alias = "rank")]
    Process,
}

#[derive(Args)]
pub struct Snapshot {
    #[command(flatten)]
    pub process: Process,
    /// The copy [default: NAME-snapshot.gtrace, here]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

/// The command. Help, the version and mistakes are printed here, and end the process.
pub fn parse() -> Command {
    match Cli::try_parse() {
        Ok(cli) => cli.subcommand.unwrap_or(Command::Run(cli.run)),
        Err(error) => {
            let _ = error.print();
            // A mistake must not look like an exit code of the program's.
            let first = std::env::args_os().nth(1).unwrap_or_default();
            let runs_nothing = first != "run" && Cli::command().find_subcommand(first).is_some();
            let code = if runs_nothing { Failure::ERROR } else { Failure::BEFORE_START };
            std::process::exit(if error.use_stderr() { code.into() } else { 0 })
        }
    }
}
