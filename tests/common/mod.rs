//! Runs the real launcher and library on the stand-in driver, in a folder and an environment of their own.
#![allow(dead_code)]

mod gtest;
mod installed;
mod job;
mod namespaces;
mod standin;
mod viewers;

pub use standin::built;
#[allow(unused_imports)]
pub use {gtest::GTESTS, installed::Installed, installed::skip, job::Job, viewers::HOSTILE, viewers::viewer};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub const GPUTRACE: &str = env!("CARGO_BIN_EXE_gputrace");
/// The clients, by the way that they reach the driver.
pub const ROUTES: [&str; 3] = ["linked", "dlsym", "proc"];
/// The stand-in drivers. Only the newest comes with a libcupti.
pub const VERSIONS: [&str; 3] = ["11020", "12000", "13000"];

/// One of the traces that scripts/record-test-data made on a real GPU.
pub fn recorded(name: &str) -> String {
    format!("{}/../tests/data/{name}.gtrace", env!("CARGO_MANIFEST_DIR"))
}

/// One of the sources in tests/suites.
pub fn suite(name: &str) -> String {
    format!("{}/../tests/suites/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub struct Sandbox(tempfile::TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub trait Finish {
    /// Uses the driver of another of the [`VERSIONS`].
    fn on(&mut self, version: &str) -> &mut Self;

    fn finish(&mut self) -> Outcome;

    /// Finishes, which must succeed.
    fn ok(&mut self) -> Outcome {
        let outcome = self.finish();
        assert!(outcome.status.success(), "{outcome:?}");
        outcome
    }

    /// Starts with pipes, and gives the first line that is printed.
    fn start(&mut self) -> (Child, String);
}

impl Finish for Command {
    fn on(&mut self, version: &str) -> &mut Self {
        let cupti = built(if version == "13000" { "cupti" } else { version });
        self.env("LD_LIBRARY_PATH", built(version)).env("GPUTRACE_CUPTI", cupti)
    }

    fn finish(&mut self) -> Outcome {
        self.output().unwrap().into()
    }

    fn start(&mut self) -> (Child, String) {
        let mut child =
            self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        (child, line.trim().into())
    }
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into();
        Self { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The traces in the folder.
    pub fn traces(&self) -> Vec<String> {
        let names = self
            .0
            .path()
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into());
        let mut traces: Vec<String> = names.filter(|name: &String| name.ends_with(".gtrace")).collect();
        traces.sort();
        traces
    }

    /// The folders of the runs that were started here: on disk, and in shared memory.
    pub fn run_folders(&self) -> Vec<PathBuf> {
        let entries = self.0.path().read_dir().unwrap().flatten();
        let runs = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("gputrace-run-"));
        runs.flat_map(|entry| [entry.path(), Path::new("/dev/shm").join(entry.file_name())]).collect()
    }

    /// Waits until killed runs have let go of their folders and rings, as a report leaves those alone until then.
    /// That can be after the launcher and the program are gone: a helper has the launcher's locks until its `exec`.
    pub fn wait_for_locks(&self) {
        for folder in self.run_folders() {
            let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            for path in files.chain([folder.clone()]) {
                let Ok(file) = std::fs::File::open(path) else { continue };
                eventually(|| file.try_lock().is_ok());
                // Closing it would not do, as another test may have forked meanwhile.
                file.unlock().unwrap();
            }
        }
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_clear().envs([
            ("PATH", format!("{}:/usr/bin:/bin", built(""))),
            ("LANG", "C.UTF-8".into()),
            ("LD_LIBRARY_PATH", built("13000")),
            ("GPUTRACE_CUPTI", built("cupti")),
            ("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR").into()),
        ]);
        command.env("TMPDIR", self.0.path());
        command
    }

    /// `gputrace` with the words of `line`.
    pub fn gputrace(&self, line: &str) -> Command {
        let mut command = self.command(GPUTRACE);
        command.args(line.split_whitespace());
        command
    }

    /// The words of `line`, untraced.
    pub fn words(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = self.command(words.next().unwrap());
        command.args(words);
        command
    }

    /// The same, with the library preloaded and no launcher.
    pub fn preloaded(&self, line: &str) -> Command {
        let mut command = self.words(line);
        command.env("LD_PRELOAD", self.gputrace("lib").ok().stdout.trim());
        command
    }

    /// `line` under the launcher with `option`, or if `is_bare` preloaded with that option's variable.
    pub fn with_option(
        &self,
        is_bare: bool,
        option: &str,
        (variable, value): (&str, &str),
        line: &str,
    ) -> Command {
        if !is_bare {
            return self.gputrace(&format!("{option} {line}"));
        }
        let mut command = self.preloaded(line);
        command.env(variable, value);
        command
    }

    pub fn report(&self, line: &str) -> Report {
        Report(
            serde_json::from_str(&self.gputrace(&format!("report --format json {line}")).ok().stdout)
                .unwrap(),
        )
    }

    /// Traces `line`, which must succeed.
    pub fn trace(&self, line: &str) -> Report {
        self.gputrace(&format!("-o run.gtrace {line}")).ok();
        self.report("run.gtrace")
    }
}

#[derive(Debug)]
pub struct Report(pub Value);

impl Report {
    /// The number at a path such as `/totals/launches`.
    pub fn number(&self, path: &str) -> u64 {
        self.0
            .pointer(path)
            .and_then(Value::as_u64)
            .unwrap_or_else(|| panic!("no number at {path}: {:#}", self.0))
    }

    pub fn rows(&self, list: &str) -> &[Value] {
        self.0[list].as_array().unwrap()
    }

    /// The first row of a list that has this name.
    pub fn row(&self, list: &str, name: &str) -> &Value {
        self.rows(list)
            .iter()
            .find(|row| row["name"] == name)
            .unwrap_or_else(|| panic!("no {name} in {list}"))
    }

    pub fn pairs(&self, list: &str, key: &str, field: &str) -> String {
        let rows = self.rows(list).iter().map(|row| (row[key].as_str().unwrap(), &row[field]));
        let pairs = rows.collect::<BTreeMap<_, _>>().into_iter().map(|(key, value)| format!("{key}={value}"));
        pairs.collect::<Vec<_>>().join(" ")
    }

    /// One field of every kernel, as in `a=1 b=2`.
    pub fn kernels(&self, field: &str) -> String {
        self.pairs("kernels", "name", field)
    }

    pub fn transfers(&self, field: &str) -> String {
        self.pairs("transfers", "kind", field)
    }

    /// The name and grid of each launch that ran, in order and without repeats. It needs `--by op`.
    pub fn grids(&self) -> String {
        let ran = |op: &&Value| {
            op["kind"] == "kernel" && op["result"] == 0 && op["captured"] == false && op["in_graph"] == false
        };
        let text = |op: &Value| format!("{}:{}", op["name"].as_str().unwrap(), op["grid"].as_str().unwrap());
        let mut grids: Vec<_> = self.rows("operations").iter().filter(ran).map(text).collect();
        grids.dedup();
        grids.join(" ")
    }

    /// Seen, timed, dropped and unjoined.
    pub fn completeness(&self) -> [u64; 4] {
        ["seen", "timed", "dropped", "unjoined"].map(|field| self.number(&format!("/completeness/{field}")))
    }

    /// The sentences of `completeness.missing`, a line each.
    pub fn missing(&self) -> String {
        let sentences = self.0["completeness"]["missing"].as_array().unwrap();
        assert_eq!(self.0["completeness"]["is_whole"], sentences.is_empty());
        sentences.iter().map(|sentence| sentence.as_str().unwrap()).collect::<Vec<_>>().join("\n")
    }

    pub fn notes(&self) -> String {
        self.rows("notes").iter().map(|note| note["message"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// Lets a client go on to its next `pause`.
pub fn step(child: &mut Child) {
    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
}

/// Sends SIGKILL to the process whose id a client printed.
pub fn kill(pid: &str) {
    kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}

/// Waits until `happened`. The limit only keeps a broken build from hanging.
#[track_caller]
pub fn eventually(mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
