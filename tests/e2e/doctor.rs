//! `gputrace doctor`.

use crate::common::*;
use std::fs;

/// Lays out the sysfs of a machine with four CPU nodes and then these GPUs.
fn machine(gpus: &[String]) -> Sandbox {
    let sandbox = Sandbox::new();
    let cpus = vec!["cpu_cores_count 48\nsimd_count 0\n".to_owned(); 4];
    for (number, properties) in cpus.iter().chain(gpus).enumerate() {
        let node = sandbox.path(&format!("sys/class/kfd/kfd/topology/nodes/{number}"));
        fs::create_dir_all(&node).unwrap();
        fs::write(node.join("properties"), properties).unwrap();
    }
    fs::create_dir_all(sandbox.path("dev/dri")).unwrap();
    for device in ["kfd", "dri/renderD128", "dri/renderD136", "dri/renderD144", "dri/renderD152"] {
        fs::write(sandbox.path(&format!("dev/{device}")), "").unwrap();
    }
    sandbox
}

/// With version 90402 it is one of the four GPUs of an MI300A node.
fn gpu(version: u32, domain: u32) -> String {
    format!(
        "cpu_cores_count 0\nsimd_count 912\nsimd_per_cu 4\nwave_front_size 64\ngfx_target_version {version}\n\
         vendor_id 4098\ndevice_id 29856\nlocation_id 512\ndomain {domain}\ndrm_render_minor {}\nnum_xcc 6\n",
        128 + 8 * domain
    )
}

fn section(text: &str, title: &str) -> Vec<String> {
    let lines = text.lines().skip_while(|line| *line != title).skip(1);
    lines.map_while(|line| line.strip_prefix("  ")).map(Into::into).collect()
}

fn amd(sandbox: &Sandbox) -> Vec<String> {
    section(&sandbox.gputrace("doctor --root .").ok().stdout, "AMD kernel driver")
}

#[test]
fn it_reads_four_mi300as() {
    let expected = (0..4).map(|domain| {
        format!("node {}: gfx942, 228 compute units, 000{domain}:02:00.0, id 1002:74a0", domain + 4)
    });
    assert_eq!(amd(&machine(&[0, 1, 2, 3].map(|domain| gpu(90402, domain)))), expected.collect::<Vec<_>>());
}

#[test]
fn it_knows_no_list_of_architectures_and_sorts_nodes_by_number() {
    let versions = [990909, 90010, 110501, 0, 90402, 90402, 120001];
    let found = amd(&machine(&versions.map(|version| gpu(version, 0))));
    let found: Vec<_> = found.iter().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(
        found[..4],
        ["node 4: gfx9999", "node 5: gfx90a", "node 6: gfx1151", "node 7: architecture unknown"]
    );
    assert_eq!(found[6], "node 10: gfx1201");
}

#[test]
fn an_unreadable_node_or_device_costs_only_itself() {
    let sandbox = machine(&[gpu(90402, 0), gpu(90402, 1), gpu(90402, 9), "\u{0}garbage".into()]);
    fs::remove_file(sandbox.path("sys/class/kfd/kfd/topology/nodes/4/properties")).unwrap();
    let found = amd(&sandbox).join("\n");
    for part in [
        "nodes/4/properties: No such file",
        "node 5: gfx942",
        "cannot open /dev/dri/renderD200",
        "node 7 does not say",
    ] {
        assert_has(&found, part);
    }
    assert_eq!([found.matches("Problem: ").count(), found.matches("Remedy: ").count()], [3, 3]);
}

#[test]
fn it_says_which_timer_a_run_would_get_and_why() {
    let sandbox = Sandbox::new();
    let new = sandbox.gputrace("doctor").ok().stdout;
    assert_has(
        &new,
        "GPU 0: Stand-in GPU, sm_999, 16.0 GiB, 0000:3b:00.0, CUDA 13.0\n  timer: vendor, because",
    );
    assert_has(&new, "NVML, GPUs: 2");
    let old = sandbox.gputrace("doctor").on("11020").ok().stdout;
    assert_has(&old, "Problem: timer: events. Events were used for timing: no libcupti was found");
    assert_has(
        &sandbox.gputrace("doctor --root .").env("STANDIN_NO_DEVICE", "1").ok().stdout,
        "cuInit returned error 100\n  Remedy: ",
    );
    assert_has(
        &sandbox.gputrace("doctor").env("STANDIN_MONITOR", "crash").ok().stdout,
        "the library crashed",
    );
    let hip = sandbox.gputrace("doctor").env("LD_LIBRARY_PATH", built("hip-7.1")).ok().stdout;
    assert_has(&hip, "Stand-in APU, gfx9999, unknown, 0000:c1:00.0, HIP 7.1\n  timer: vendor");
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn it_checks_the_locale_shared_memory_and_the_program() {
    let sandbox = Sandbox::new();
    let text = sandbox.gputrace("doctor --root . static").env("LANG", "xx_XX").ok().stdout;
    for (title, part) in
        [("Locale", "not installed"), ("Shared memory", "cannot be used"), ("Program", "linked statically")]
    {
        let [problem, remedy] = &section(&text, title)[..] else { panic!("{text}") };
        assert_has(problem, part);
        assert_has(remedy, "Remedy: ");
    }
    assert_has(&sandbox.gputrace("doctor linked").ok().stdout, "linked can be traced");
    assert_has(&sandbox.gputrace("doctor nowhere").ok().stdout, "Problem: nowhere: command not found");
}

#[test]
fn the_other_vendors_library_is_no_problem() {
    let text =
        machine(&[gpu(90402, 0)]).gputrace("doctor --root .").env("STANDIN_NO_DEVICE", "1").ok().stdout;
    assert_eq!(section(&text, "CUDA"), ["it is installed, and has no GPU here"]);
}
