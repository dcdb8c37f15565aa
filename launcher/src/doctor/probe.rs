//! Asks the vendors' libraries from a child process, which may crash or hang in our place. The child
//! is traced for real, so the timer that is reported is the one that a run would get.

use super::{Finding, fine, problem};
use crate::run::start_monitors;
use gputrace_ffi::cuda::{self, Driver};
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::hip::{self, Runtime};
use gputrace_ffi::loader::Library;
use gputrace_report::{Format, Input, Style, printable, size};
use gputrace_trace::settings;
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
        Some("cuda") => Library::load_any(&[cuda::LIBRARY]).iter().for_each(|it| list(&Driver::new(it))),
        Some("hip") => {
            let library = Library::load_any(&hip::LIBRARIES)
                .or_else(|| Library::load_any(&["/opt/rocm/lib/libamdhip64.so"]));
            library.iter().for_each(|it| list(&Runtime::new(it)));
        }
        _ => {
            let (monitors, problems) = start_monitors();
            monitors
                .iter()
                .for_each(|(name, monitor)| println!("{FOUND}{name}, GPUs: {}", monitor.devices().len()));
            problems.iter().for_each(|problem| println!("{FAILED}{problem}"));
        }
    }
    ExitCode::SUCCESS
}

fn list(library: &impl Gpu) {
    match library.count_devices() {
        Ok(0) => println!("{FAILED}it sees no GPU"),
        Ok(count) => (0..count).for_each(|device| {
            let it = library.device_info(device);
            let memory = Some(it.memory).filter(|&bytes| bytes > 0).map(size).unwrap_or_default();
            let facts = [
                printable(&it.name),
                printable(&it.arch),
                memory,
                printable(&it.pci).to_lowercase(),
                it.driver,
            ];
            let facts = facts.map(|fact| if fact.is_empty() { "unknown".into() } else { fact });
            println!("{FOUND}GPU {device}: {}", facts.join(", "));
        }),
        Err(failure) => println!("{FAILED}it does not start: {failure}"),
    }
}

/// Runs the child with its files in `folder`. Each problem gets `remedy`.
fn ask(what: &str, folder: &Path, preload: Option<&Path>, remedy: &str) -> std::io::Result<Vec<Finding>> {
    let answer = folder.join("answer");
    let mut command = Command::new("/proc/self/exe");
    command.arg0(PROBE).arg(what).stdin(Stdio::null()).stderr(Stdio::null());
    command.envs(preload.map(|library| ("LD_PRELOAD", crate::library::preload_list(library))));
    command.current_dir(folder).env(settings::OUTPUT, "probe.gtrace");
    command.env_remove(settings::RUN).env_remove(settings::RUN_FILE);
    let mut child = command.stdout(std::fs::File::create(&answer)?).spawn()?;
    let deadline = Instant::now() + LIMIT;
    while child.try_wait()?.is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
    let ending = match child.try_wait()? {
        None => child.kill().map(|()| Some("the library hangs".into()))?,
        Some(status) => (!status.success()).then(|| format!("the library crashed ({status})")),
    };
    let finding = |line: &str| {
        line.strip_prefix(FOUND).map(fine).or_else(|| line.strip_prefix(FAILED).map(|it| problem(it, remedy)))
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
    let remedy = "NVML comes with NVIDIA's driver, and ROCm SMI with ROCm; tracing works without them";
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
        let _ = gputrace_trace::recovery::recover(&trace);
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
    let (mut json, input) = (Vec::new(), Input::open(trace).ok()?);
    gputrace_report::report(
        vec![input],
        Default::default(),
        None,
        Format::Json,
        Style::default(),
        &mut json,
        &mut Vec::new(),
    )
    .ok()?;
    let report: serde_json::Value = serde_json::from_slice(&json).ok()?;
    let [timer, source] = ["timer", "timer_source"].map(|field| report["processes"][0][field].as_str());
    let notes = report["notes"].as_array()?.iter().filter_map(|note| note["message"].as_str());
    let why =
        notes.filter(|note| note.contains("timing") || note.contains("times")).collect::<Vec<_>>().join(" ");
    Some(match (timer?, source) {
        (timer, Some(source)) => fine(format!("timer: {timer}, because {source} works")),
        (timer, None) if why.is_empty() => fine(format!("timer: {timer}, as {} asks", settings::TIMER)),
        (timer, None) => problem(
            format!("timer: {timer}. {why}"),
            "provide what the vendor timer lacks, unless the program brings it, as PyTorch brings libcupti",
        ),
    })
}
