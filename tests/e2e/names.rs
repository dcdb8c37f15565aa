//! Names are kept whatever happens to the ring's file, in bounded memory.

use crate::common::*;
use rustix::process::{Pid, Signal, kill_process};

/// Builds `tests/programs/NAME.c`, which uses NVTX and the stand-in driver, as `./NAME`.
pub fn with_program(name: &str) -> Option<Sandbox> {
    let (tools, sandbox) = (Installed::tools()?, Sandbox::new());
    let source = format!("{}/../tests/programs/{name}.c", env!("CARGO_MANIFEST_DIR"));
    let (headers, driver) = (tools.path("python/nvidia/cu13/include"), built("13000/libcuda.so.1"));
    sandbox.words(&format!("cc -O1 -pthread -I{headers} {source} {driver} -ldl -o {name}")).ok();
    Some(sandbox)
}

/// What the program's `measure` printed each time: its peak memory in MiB.
fn peaks(outcome: &Outcome) -> Vec<u64> {
    let kib = outcome.stdout.lines().map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap());
    kib.map(|kib| kib >> 10).collect()
}

#[test]
fn a_new_kernel_has_its_name_when_no_file_can_be_opened() {
    let Some(sandbox) = with_program("names") else { return };
    let after = "push range launch late pop";
    let line = format!("./names launch early no_descriptors {after}");
    let mut reports = vec![sandbox.trace(&line)];
    sandbox.preloaded(&line).env("GPUTRACE_OUTPUT", "bare.gtrace").ok();
    reports.push(sandbox.report("bare.gtrace"));

    if sandbox.has_namespaces() {
        // The larger /dev/shm has room for a ring that starts small.
        for (size, step, command) in [
            ("8m", "shell", "cat /dev/zero >/dev/shm/full"),
            ("64m", "shell", "cat /dev/zero >/dev/shm/full"),
            ("64m", "shell", "rm -r /dev/shm/*"),
            ("64m", "chroot empty", ""),
        ] {
            let script = format!(
                "mkdir -p empty; mount -t tmpfs -o size={size} none /dev/shm; \
                 $G --ring-size 2M -o run.gtrace ./names launch early sleep 200 {step} {after}"
            );
            sandbox.isolated(&script).env("COMMAND", command).ok();
            reports.push(sandbox.report("run.gtrace"));
        }
    }
    for report in reports {
        assert_eq!(report.kernels("timed"), "early=1 late=1");
        assert_eq!(report.pairs("ranges", "name", "kernels"), "range=1");
    }
}

#[test]
fn a_ring_that_cannot_grow_drops_records_and_raises_no_signal() {
    let Some(sandbox) = with_program("names") else { return };
    if !sandbox.has_namespaces() {
        return;
    }
    // The launcher is stopped, so nothing is drained and the ring would have to grow.
    let script = "mount -t tmpfs -o size=1g none /dev/shm; exec $G --timer off -o run.gtrace sh -c \
        'kill -STOP $PPID; ./names init shell instant 50000; echo $?; kill -CONT $PPID'";
    let fill = "mount -o remount,size=$(df -k --output=used /dev/shm | tail -1 | tr -d ' ')k /dev/shm";
    assert_eq!(sandbox.isolated(script).env("COMMAND", fill).ok().stdout, "0\n");
    let report = sandbox.report("run.gtrace");
    let [_, _, dropped, _] = report.completeness();
    assert!(
        dropped > 0 && report.row("kernels", "instant")["count"] == 50_000 - dropped,
        "{dropped} dropped"
    );
}

#[test]
fn a_name_that_finds_no_room_is_said_to_be_lost_and_is_sent_again() {
    let Some(sandbox) = with_program("names") else { return };
    let line = "./names init pause kernels big 60000 8 pause sleep 700 kernels big 60000 1";
    let (mut child, _) =
        sandbox.gputrace(&format!("--timer off --ring-size 64K -o run.gtrace {line}")).start();
    let launcher = Pid::from_child(&child);
    kill_process(launcher, Signal::STOP).unwrap();
    let mut input = child.stdin.take().unwrap();
    std::io::Write::write_all(&mut input, b"\n").unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    kill_process(launcher, Signal::CONT).unwrap();
    drop(input);
    assert!(child.wait_with_output().unwrap().status.success());
    let report = sandbox.report("run.gtrace");
    assert_eq!(report.number("/totals/launches"), 9);
    assert_has(&report.notes(), "Some names were lost");
    let first =
        report.rows("kernels").iter().find(|row| row["mangled"].as_str().unwrap().starts_with("big 0."));
    assert_eq!(first.unwrap()["count"], 2);
}

#[test]
fn functions_and_kernels_keep_their_names_when_the_room_for_names_is_used_again() {
    let Some(sandbox) = with_program("names") else { return };
    let rounds: String =
        (0..12).map(|round| format!("kernels k{round} 20000 4 launch same sleep 60 ")).collect();
    sandbox.trace(&format!("--timer off --ring-size 1M ./names {rounds}"));
    let report = sandbox.report("run.gtrace --by op");
    let launches = report.rows("operations").iter().filter(|op| op["kind"] == "kernel");
    assert_eq!(launches.filter(|op| op["api"] == "cuLaunchKernel").count(), 60);
    assert_eq!((report.rows("kernels").len(), &report.row("kernels", "same")["count"]), (49, &12.into()));
    assert!(!report.notes().contains("lost"), "{}", report.notes());
}

#[test]
fn names_of_any_length_outlive_the_launcher_that_first_read_them() {
    let Some(sandbox) = with_program("names") else { return };
    let work = "kernels k 40000 2 long_range 4096 long_range 30000";
    let (mut child, _) =
        sandbox.gputrace(&format!("-o run.gtrace ./names {work} sleep 700 pause {work}")).start();
    let input = child.stdin.take();
    child.kill().unwrap();
    drop(input);
    child.wait_with_output().unwrap();
    sandbox.wait_for_locks();
    let report = sandbox.report("run.gtrace");
    let lengths = |list, name, count| {
        let rows = report
            .rows(list)
            .iter()
            .map(|row| (row[name].as_str().unwrap().len(), row[count].as_u64().unwrap()));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable();
        rows
    };
    assert_eq!(lengths("kernels", "mangled", "timed"), [("inside".len(), 4), (40000, 2), (40000, 2)]);
    assert_eq!(lengths("ranges", "name", "kernels"), [(4096, 2), (30000, 2)]);
}

#[test]
fn a_million_of_anything_take_bounded_memory() {
    let Some(sandbox) = with_program("names") else { return };
    for start in ["", "init"] {
        for (what, limit) in
            [("ranges", 16), ("unclosed", 24), ("tests", 32), ("registered", 32), ("domains", 32)]
        {
            let line =
                format!("-q --ring-size 4M -o run.gtrace ./names {start} measure {what} 1000000 measure");
            let peaks = peaks(&sandbox.gputrace(&line).ok());
            assert!(peaks[1] - peaks[0] < limit, "{start} {what}: {peaks:?} MiB");
        }
    }
}

#[test]
fn what_is_open_at_the_first_gpu_call_holds_its_work_however_much_came_before() {
    let Some(sandbox) = with_program("names") else { return };
    let report = sandbox.trace("./names push outer ranges 100000 push inner launch work pop pop");
    assert_eq!(["outer", "inner"].map(|name| &report.row("ranges", name)["kernels"]), [1, 1]);
    assert_has(&report.notes(), "from before the first GPU call are not counted");
}
