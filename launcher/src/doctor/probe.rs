//! Asks the vendors' libraries from a child process, which may crash or hang in our place. The child
//! is traced for real, so the timer that is reported is the one that a run would get.

use super::finding::{Finding, fine, problem};
use crate::run::start_monitors;
use gputrace_collect::environment::{PROBING, RUN, RUN_FILE};
use gputrace_collect::options::{GPUTRACE_OUTPUT, GPUTRACE_TIMER};
use gputrace_ffi::cuda::{self, Driver};
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::hip::{self, Runtime};
use gputrace_ffi::loader::Library;
use gputrace_report::{Analysis, Input, Names, Selection, printable, size};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

/// The child's name.
pub const PROBE: &str = "gpu-probe";
const LIMIT: Duration = Duration::from_secs(30);
/// How the child's lines start, since a library may print its own.
const FOUND: &str = "found\t";
const FAILED: &str = "failed\t";

/// The child's `main`. It prints nothing if the library is not installed.
pub fn serve_as_probe() -> ExitCode {
    match std::env::args().nth(1).as_deref() {
        Some("cuda") => {
            if let Some(library) = Library::load_any(&[cuda::LIBRARY]) {
                list(&Driver::new(&library));
            }
        }
        Some("hip") => {
            let library = Library::load_any(&hip::LIBRARIES)
                .or_else(|| Library::load_any(&["/opt/rocm/lib/libamdhip64.so"]));
            if let Some(library) = library {
                list(&Runtime::new(&library));
            }
        }
        _ => {
            let (monitors, problems) = start_monitors();
            for (name, monitor) in &monitors {
                println!("{FOUND}{name}, GPUs: {}", monitor.devices().len());
            }
            for problem in problems {
                println!("{FAILED}{problem}");
            }
        }
    }
    ExitCode::SUCCESS
}

fn list(library: &impl Gpu) {
    let count = match library.count_devices() {
        Ok(0) => return println!("{FAILED}it sees no GPU"),
        Ok(count) => count,
        Err(failure) => return println!("{FAILED}it does not start: {failure}"),
    };
    for device in 0..count {
        let info = library.device_info(device);
        let memory = if info.memory > 0 { size(info.memory) } else { String::new() };
        let facts = [
            printable(&info.name),
            printable(&info.arch),
            memory,
            printable(&info.pci).to_lowercase(),
            info.driver,
        ];
        let facts = facts.map(|fact| if fact.is_empty() { "unknown".into() } else { fact });
        println!("{FOUND}GPU {device}: {}", facts.join(", "));
    }
}

/// Runs the child with its files in `folder`. Each problem gets `remedy`.
fn ask(what: &str, folder: &Path, preload: Option<&Path>, remedy: &str) -> std::io::Result<Vec<Finding>> {
    let answer = folder.join("answer");
    let mut command = Command::new("/proc/self/exe");
    command.arg0(PROBE).arg(what).stdin(Stdio::null()).stderr(Stdio::null());
    command.envs(preload.map(|library| ("LD_PRELOAD", crate::library::preload_list(library))));
    command.current_dir(folder).env(GPUTRACE_OUTPUT.variable, "probe.gtrace");
    command.env(PROBING, "1").env_remove(RUN).env_remove(RUN_FILE);
    let mut child = command.stdout(std::fs::File::create(&answer)?).spawn()?;
    let deadline = Instant::now() + LIMIT;
    while child.try_wait()?.is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    let ending = match child.try_wait()? {
        None => child.kill().map(|()| Some("the library hangs".into()))?,
        Some(status) if status.success() => None,
        Some(status) => Some(format!("the library crashed ({status})")),
    };
    let finding = |line: &str| {
        line.strip_prefix(FOUND)
            .map(fine)
            .or_else(|| line.strip_prefix(FAILED).map(|text| problem(text, remedy)))
    };
    let answer = std::fs::read(answer)?;
    let findings = String::from_utf8_lossy(&answer).lines().filter_map(finding).collect::<Vec<_>>();
    Ok(findings.into_iter().chain(ending.map(|ending: String| problem(ending, remedy))).collect())
}

fn in_scratch(work: impl FnOnce(&Path) -> std::io::Result<Vec<Finding>>) -> Vec<Finding> {
    let outcome = tempfile::tempdir().and_then(|folder| work(folder.path()));
    outcome.unwrap_or_else(|error| {
        vec![problem(format!("cannot check: {error}"), "set TMPDIR to a writable folder")]
    })
}

pub fn telemetry() -> Vec<Finding> {
    let remedy = "NVML comes with NVIDIA's driver, and AMD SMI with ROCm; tracing works without them";
    in_scratch(|folder| ask("telemetry", folder, None, remedy))
}

/// The GPUs and the timer of `vendor`. `is_expected` if the kernel has a driver for its GPUs.
pub fn runtime(vendor: &str, preload: Option<&Path>, is_expected: bool) -> Vec<Finding> {
    let remedy = match vendor {
        "cuda" => "check `nvidia-smi` and CUDA_VISIBLE_DEVICES; a container needs --gpus all",
        _ => "check `rocminfo` and HIP_VISIBLE_DEVICES, and that ROCm's lib folder is in LD_LIBRARY_PATH",
    };
    in_scratch(|folder| {
        let mut findings = ask(vendor, folder, preload, remedy)?;
        let trace = folder.join("probe.gtrace");
        let _ = gputrace_collect::recovery::recover(&trace);
        if findings.is_empty() {
            let text = "its library was not found";
            findings.push(if is_expected { problem(text, remedy) } else { fine(text) });
        } else if findings.iter().all(|finding| finding.remedy.is_none()) {
            findings.extend(timer(&trace));
        }
        Ok(findings)
    })
}

fn timer(trace: &Path) -> Option<Finding> {
    let analysis = Analysis::new(vec![Input::open(trace).ok()?], Selection::default());
    let report = analysis.finish().ok()?.report(Names::Short);
    let process = report.processes.first()?;
    let notes = report.notes.iter().map(|note| note.message.as_str());
    let why =
        notes.filter(|note| note.contains("timing") || note.contains("times")).collect::<Vec<_>>().join(" ");
    Some(match (&process.timer, &process.timer_source) {
        (timer, Some(source)) => fine(format!("timer: {timer}, because {source} works")),
        (timer, None) if why.is_empty() => {
            fine(format!("timer: {timer}, as {} asks", GPUTRACE_TIMER.variable))
        }
        (timer, None) => problem(
            format!("timer: {timer}. {why}"),
            "provide what the vendor timer lacks, unless the program brings it, as PyTorch brings libcupti",
        ),
    })
}
