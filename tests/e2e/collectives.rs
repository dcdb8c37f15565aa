//! NCCL's collectives, with the real NVTX headers.

use crate::common::*;
use serde_json::{Value, json};

struct Ranks {
    sandbox: Sandbox,
    program: String,
}

impl Ranks {
    fn new() -> Option<Self> {
        let (tools, sandbox) = (Installed::tools()?, Sandbox::new());
        let flags = format!("-I{}", tools.path("python/nvidia/cu13/include"));
        let program = sandbox.build("nccl.cpp", "nccl", &flags);
        Some(Self { sandbox, program })
    }

    /// Each rank does what its words say, as a child of one launcher.
    fn run(&self, variables: &[(&str, &str)], ranks: &[&str]) -> Report {
        let line = |(rank, words)| format!("{} {rank} {} {words} &", self.program, ranks.len());
        let script = ranks.iter().enumerate().map(line).collect::<String>() + "wait";
        self.sandbox.gputrace("-o job.gtrace sh -c").arg(script).envs(variables.iter().copied()).ok();
        self.sandbox.report("job.gtrace")
    }
}

fn columns(report: &Report, list: &str, fields: &[&str]) -> Value {
    report
        .rows(list)
        .iter()
        .map(|row| Value::from_iter(fields.iter().map(|field| row[field].clone())))
        .collect()
}

#[test]
fn collectives_have_their_bytes_and_bus_bandwidth() {
    let Some(job) = Ranks::new() else { return };
    let work = "init AllReduce 4000 AllReduce 4000 AllReduce 4000 AllGather 1000 AllGather 1000 Broadcast 0 \
                GroupStart Send 300 Recv 500 GroupEnd split ReduceScatter 700";
    let report = job.run(&[], &[work; 4]);
    let fields = ["name", "ranks", "size_bytes", "count", "bytes", "total_ns", "bus_bytes_per_second"];
    assert_eq!(
        columns(&report, "collectives", &fields),
        json!([
            ["AllReduce", 4, 4000, 12, 48_000, 1_200_000, 60_000_000],
            ["AllGather", 4, 1000, 8, 8000, 800_000, 30_000_000],
            ["ReduceScatter", 2, 700, 4, 2800, 400_000, 7_000_000],
            ["Send+Recv", 4, null, 8, 3200, 400_000, 5_000_000],
            ["Broadcast", 4, 0, 4, 0, null, null],
        ])
    );
    assert_eq!((report.notes().as_str(), report.rows("unmatched_collectives")), ("", &[][..]));
    assert_has(
        &job.sandbox.gputrace("report job.gtrace --by collective").ok().stdout,
        "AllReduce at nccl.cpp:",
    );
}

#[test]
fn workers_without_variables_get_their_ranks_from_nccl() {
    let Some(job) = Ranks::new() else { return };
    let ranks = |variables, words| columns(&job.run(variables, &[words; 3]), "ranks", &["rank", "kernels"]);
    let one_task = [("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "1")];
    assert_eq!(ranks(&[], "init split"), json!([[0, 1], [1, 1], [2, 1]]));
    assert_eq!(ranks(&one_task, "init"), json!([[0, 1], [1, 1], [2, 1]]));
    assert_eq!(ranks(&[("SLURM_PROCID", "0")], ""), json!([]));
    assert_has(&job.run(&one_task, &[""; 3]).notes(), "Rank 0 is the sum of 3 processes that ran kernels.");
}

#[test]
fn a_rank_that_is_set_after_the_first_launch_counts() {
    let Some(job) = Ranks::new() else { return };
    let words = |rank| format!("setenv NODE_RANK 0 setenv LOCAL_RANK {rank} setenv WORLD_SIZE 2");
    assert_eq!(columns(&job.run(&[], &[&words(0), &words(1)]), "ranks", &["rank"]), json!([[0], [1]]));
}

#[test]
fn a_rank_that_skips_or_changes_a_collective_is_named() {
    let Some(job) = Ranks::new() else { return };
    let right = "init AllReduce 8 Send 4 AllGather 16";
    let fields = ["number", "name", "waiting_ranks", "missing_ranks"];
    for (wrong, number, name, sentence) in [
        (
            "init AllReduce 8",
            2,
            "AllGather",
            "Rank 1 did not reach collective number 2, which ranks 0, 2 called",
        ),
        ("init", 1, "AllReduce", "Rank 1 did not reach collective number 1"),
        ("init AllGather 16", 1, "AllReduce", "but rank 1 called AllGather of 16 B at nccl.cpp:"),
    ] {
        let report = job.run(&[], &[right, wrong, right]);
        assert_eq!(columns(&report, "unmatched_collectives", &fields), json!([[number, name, [0, 2], [1]]]));
        assert_has(&job.sandbox.gputrace("report job.gtrace").ok().stdout.replace('\n', " "), sentence);
    }
}
