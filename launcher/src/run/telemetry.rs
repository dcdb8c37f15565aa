//! Samples the GPUs while the program runs.
//!
//! A helper process does it, so that a vendor library which crashes or hangs costs only these
//! figures. It starts when the first process calls a GPU, and appends to the trace by itself.

use gputrace_collect::run_records::write_note;
use gputrace_ffi::telemetry::{MONITORS, Monitor, Readings, Throttle};
use gputrace_trace::output::Output;
use gputrace_trace::record::{self, Record, Sample};
use gputrace_trace::text::StringTable;
use gputrace_trace::units::{Key, Time};
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

/// The helper's name.
pub const SAMPLER: &str = "gpu-telemetry";
const PERIOD: Duration = Duration::from_millis(100);
/// The first rounds are written at once, for short runs, and later ones this many at a time.
const ROUNDS: u64 = 20;

/// Starts and stops the helper as recording goes on and off.
pub struct Telemetry<'a> {
    output: &'a Output,
    run: Key,
    sampler: Option<Sampler>,
}

impl<'a> Telemetry<'a> {
    pub fn new(output: &'a Output, run: Key) -> Self {
        Self { output, run, sampler: None }
    }

    /// Starts the helper unless it has been started. One that has crashed is not started again.
    pub fn keep_running(&mut self) {
        self.sampler.get_or_insert_with(|| Sampler::start(self.output, self.run)).check(self.output);
    }

    pub fn stop(&mut self) {
        self.sampler = None;
    }
}

/// The helper, until it ends.
struct Sampler(Option<Child>);

impl Sampler {
    fn start(output: &Output, run: Key) -> Self {
        let mut helper = Command::new("/proc/self/exe");
        helper.arg0(SAMPLER).arg(run.0.to_string()).arg(output.name()).process_group(0);
        Self(helper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }

    /// Says so in the trace if the helper has crashed.
    fn check(&mut self, output: &Output) {
        let Some(status) = self.0.as_mut().and_then(|helper| helper.try_wait().ok()?) else { return };
        self.0 = None;
        if let Some(signal) = status.signal() {
            let _ = write_note(
                output,
                &format!("Telemetry is incomplete: the vendor's library crashed (signal {signal})."),
            );
        }
    }
}

impl Drop for Sampler {
    /// It does not wait, as the helper may be stuck in the driver.
    fn drop(&mut self) {
        if let Some(mut helper) = self.0.take() {
            let _ = helper.kill();
            let _ = std::thread::Builder::new().spawn(move || helper.wait());
        }
    }
}

type Named = (&'static str, Box<dyn Monitor>);

/// The first library of each vendor that works, and a sentence for each that does not.
pub fn start_monitors() -> (Vec<Named>, Vec<String>) {
    let mut monitors = Vec::new();
    let mut problems = Vec::new();
    for libraries in MONITORS {
        for &(name, start) in libraries {
            match start() {
                Some(Ok(monitor)) => {
                    monitors.push((name, monitor));
                    break;
                }
                Some(Err(failure)) => problems.push(format!("{name} did not start ({failure})")),
                None => {}
            }
        }
    }
    if monitors.is_empty() && problems.is_empty() {
        problems.push("none of NVML, AMD SMI and ROCm SMI is installed".into());
    }
    (monitors, problems)
}

fn sample(readings: Readings, pci: &str, strings: &mut StringTable) -> Record {
    let Readings { utilization, memory_bytes, milliwatts, clock_mhz, memory_clock_mhz, celsius, .. } =
        readings;
    let throttle = match readings.throttle {
        None => record::Throttle::Unknown,
        Some(Throttle::Nothing) => record::Throttle::Nothing,
        Some(Throttle::Power) => record::Throttle::Power,
        Some(Throttle::Heat) => record::Throttle::Heat,
        Some(Throttle::Other) => record::Throttle::Other,
    };
    Sample {
        time: Time::now(),
        pci: strings.intern(pci.as_bytes()),
        utilization,
        memory_bytes,
        milliwatts,
        clock_mhz,
        memory_clock_mhz,
        celsius,
        throttle,
        processes: readings.processes,
    }
    .into()
}

/// The helper's `main`.
pub fn serve_as_sampler() -> ExitCode {
    // Its input ends when the launcher does, however that happens.
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        std::process::exit(0)
    });
    if keep_sampling().is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn keep_sampling() -> Option<()> {
    let mut arguments = std::env::args_os().skip(1);
    let run = Key(arguments.next()?.to_str()?.parse().ok()?);
    let output = Output::resume(arguments.next()?.as_ref(), run).ok()?.unlocked();
    let mut strings = StringTable::default();
    let mut records = Vec::new();
    let (monitors, problems) = start_monitors();
    if monitors.is_empty() {
        return write_note(&output, &format!("There is no telemetry: {}.", problems.join(", and "))).ok();
    }
    let devices: Vec<_> = monitors.iter().map(|(_, monitor)| (monitor, monitor.devices())).collect();
    for round in 0.. {
        for (monitor, devices) in &devices {
            records
                .extend(devices.iter().map(|(pci, handle)| sample(monitor.read(*handle), pci, &mut strings)));
        }
        if round < ROUNDS || round % ROUNDS == 0 {
            output.append_run(&std::mem::take(&mut records), &strings).ok()?;
        }
        std::thread::sleep(PERIOD);
    }
    Some(())
}
