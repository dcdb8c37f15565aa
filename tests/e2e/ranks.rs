//! Many processes and hosts.

use crate::common::*;

fn straggler(report: &Report) -> Option<u64> {
    report.0["straggler"]["rank"].as_u64()
}

#[test]
fn torchruns_straggler_is_named_with_either_backend() {
    let sandbox = Sandbox::new();
    for backend in ["nccl", "gloo"] {
        let [slow, even] =
            [backend.into(), format!("{backend}-even")].map(|name| sandbox.report(&recorded(&name)));
        assert_eq!([straggler(&slow), straggler(&even)], [Some(1), None], "{backend}");
        // It slept 25 ms longer, 30 times.
        assert!((650_000_000..800_000_000).contains(&slow.number("/straggler/waited_ns")));
        assert_eq!(
            slow.rows("kernels").iter().filter(|kernel| kernel["communication"] == true).count(),
            usize::from(backend == "nccl")
        );
    }
}

#[test]
fn mpirun_gives_each_rank_a_file_and_rank_0_the_summary() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let mpirun = format!(
        "{} --allow-run-as-root --oversubscribe --bind-to none --host localhost:8 -n 8",
        tools.path("mpi/bin/mpirun")
    );
    let job = |options: &str| {
        sandbox
            .words(&format!("{mpirun} {GPUTRACE} {options} proc job 10 5"))
            .env("HOME", sandbox.path(""))
            .ok()
            .stderr
    };
    let summary = job("-o job.gtrace");
    assert_eq!(summary.matches("Operations: ").count(), 1);
    assert_has(&summary, "Next, for all ranks: gputrace report job-rank*.gtrace\n");
    assert_eq!(sandbox.traces(), (0..8).map(|rank| format!("job-rank{rank}.gtrace")).collect::<Vec<_>>());
    let report = sandbox.report(".");
    assert_eq!(
        (report.completeness(), report.rows("ranks").len(), straggler(&report)),
        ([160, 160, 0, 0], 8, Some(5))
    );
    assert_has(
        &sandbox.report("job-rank0.gtrace job-rank2.gtrace").notes(),
        "Only 2 of 8 ranks are here; the first that is missing is 1",
    );
    assert_eq!(job("--all-ranks").matches("Operations: ").count(), 8);
    assert_has(&sandbox.report(".").notes(), "more than one job");

    let outcome =
        sandbox.gputrace(&format!("-o all.gtrace {mpirun} proc job 10 2")).env("HOME", sandbox.path("")).ok();
    assert_has(&outcome.stderr, "-n 8 gputrace proc job 10 2");
    assert_eq!(straggler(&sandbox.report("all.gtrace")), Some(2));
}

#[test]
fn a_slurm_step_has_ranks_and_a_batch_script_has_none() {
    let sandbox = Sandbox::new();
    let run = |variables: &[(&str, &str)], line| {
        sandbox.gputrace(line).envs(variables.iter().copied()).finish().stderr
    };
    assert_has(&run(&[("SLURM_PROCID", "0"), ("SLURM_NTASKS", "4")], "proc launch a 1 10"), "1 seen");
    let third = [("SLURM_PROCID", "3"), ("SLURM_STEP_NUM_TASKS", "4")];
    assert_eq!(run(&third, "proc launch a 1 10"), "");
    assert_has(&run(&third, "-o %r.gtrace proc raise 11"), "SIGSEGV");
    assert_eq!(sandbox.traces(), ["3.gtrace", "proc-rank3.gtrace", "proc.gtrace"]);
}

#[test]
fn rank_0_has_its_number_in_its_name_where_the_size_of_the_job_is_unknown() {
    for variable in ["PMIX_RANK", "PALS_RANKID"] {
        let sandbox = Sandbox::new();
        sandbox.gputrace("proc launch a 1 10").env(variable, "0").ok();
        assert_eq!(sandbox.traces(), ["proc-rank0.gtrace"]);
    }
}

#[test]
fn a_merged_summary_counts_the_runs_that_were_killed_or_exited_with_an_error() {
    let sandbox = Sandbox::new();
    for (rank, ending) in ["", "raise 15", "exit 3", "raise 15", ""].iter().enumerate() {
        sandbox.gputrace(&format!("-o {rank}.gtrace proc launch a 1 10 sync {ending}")).finish();
    }
    let summary = |files| sandbox.gputrace(&format!("report {files}")).ok().stdout;
    assert_has(&summary("."), "5 GPU processes, 2 killed by SIGTERM, 1 with exit code 3)\n");
    assert_has(&summary("0.gtrace 4.gtrace"), "2 GPU processes)\n");
}

#[test]
fn a_thousand_ranks_merge_in_under_a_gigabyte() {
    let sandbox = Sandbox::new();
    for rank in 0..1024 {
        std::fs::write(
            sandbox.path(&format!("{rank}.gtrace")),
            Job { ranks: 1024, steps: 4000, overlap: 0 }.trace(rank),
        )
        .unwrap();
    }
    std::fs::write(sandbox.path("torn.gtrace"), "").unwrap();
    let line = format!("ulimit -v 950000; ulimit -n 64; {GPUTRACE} report . --format json");
    let report =
        Report(serde_json::from_str(&sandbox.command("sh").args(["-c", &line]).ok().stdout).unwrap());
    assert_eq!(
        (report.completeness(), report.rows("ranks").len(), straggler(&report)),
        ([8_192_000, 8_192_000, 0, 0], 1024, Some(700))
    );
    assert!(report.rows("devices").iter().all(|device| device["busy_ns"] == 4000u64 * 899_000));
    assert_has(&report.notes(), "torn.gtrace is skipped: the file is empty");
    assert_has(
        &report.notes(),
        "The clocks of 128 hosts are aligned by the ends of 2,048 collectives, to about 0 ns",
    );

    sandbox.gputrace("export 0.gtrace 1000.gtrace -o out.json").ok();
    let timeline = Report(serde_json::from_slice(&std::fs::read(sandbox.path("out.json")).unwrap()).unwrap());
    let starts: Vec<_> = timeline
        .rows("traceEvents")
        .iter()
        .filter(|event| event["name"] == "compute")
        .map(|event| &event["ts"])
        .collect();
    assert_eq!(starts[..4000], starts[4000..]);
    assert_has(
        &sandbox.gputrace("report 0.gtrace 1000.gtrace --to 2ms").ok().stdout,
        "by the time of day, whose error is unknown",
    );
}
