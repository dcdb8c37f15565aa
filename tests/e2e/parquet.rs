//! The Parquet export, in real DuckDB and Spark.

use crate::common::*;
use serde_json::{Value, json};
use std::process::Command;

/// The answers to the manual's queries and to `further` ones, on job.parquet and before.parquet.
fn answers(mut engine: Command, further: &[&str]) -> Report {
    Report(serde_json::from_str(&engine.args(further).ok().stdout).unwrap())
}

fn duckdb(sandbox: &Sandbox, viewers: &Installed) -> Command {
    let mut command = viewer(sandbox, viewers, "queries.py");
    command.arg("duckdb");
    command
}

fn export(sandbox: &Sandbox, traces: &str) -> String {
    sandbox.gputrace(&format!("export {} -o before.parquet", recorded("nccl"))).ok();
    sandbox.gputrace(&format!("export {traces} -o job.parquet")).ok().stderr
}

fn the_manuals_queries_agree_with_the_report(sandbox: &Sandbox, engine: Command) {
    let trace = recorded("jobs/ranks-torchrun");
    export(sandbox, &trace);
    let (found, report, before) =
        (answers(engine, &[]), sandbox.report(&trace), sandbox.report(&recorded("nccl")));
    assert_eq!(found.pairs("Top kernels", "name", "launches"), report.kernels("count"));
    assert_eq!(found.pairs("Top kernels", "name", "total_ns"), report.kernels("total_ns"));
    for row in found.rows("Top lines") {
        let line = report
            .rows("sources")
            .iter()
            .find(|line| line["line"] == row["line"] && line["file"] == row["file"]);
        assert_eq!(row["total_ns"], line.unwrap()["gpu_ns"]);
    }
    let steps = &found.rows("Step time by rank")[1];
    assert_eq!(
        (&steps["rank"], steps["steps"].as_u64()),
        (&json!(1), Some(report.number("/steps/steady/steps")))
    );
    assert_eq!(steps["mean_ns"].as_f64().unwrap() as u64, report.number("/steps/mean_ns"));
    assert_eq!(found.0["The straggler"][0]["rank"], report.0["straggler"]["rank"]);
    let change = &found.0["One run against another"][0];
    let totals =
        [&before, &report].map(|run| &run.row("kernels", change["name"].as_str().unwrap())["total_ns"]);
    assert_eq!([&change["before_ns"], &change["after_ns"]], totals);
}

#[test]
fn duckdb_runs_the_manuals_queries() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    the_manuals_queries_agree_with_the_report(&sandbox, duckdb(&sandbox, &viewers));
}

#[test]
#[ignore = "scripts/release-check installs Spark and runs it"]
fn spark_runs_the_manuals_queries() {
    let (Some(spark), sandbox) = (Installed::spark(), Sandbox::new()) else { return };
    let mut engine = viewer(&sandbox, &spark, "queries.py");
    engine.arg("spark").env("JAVA_HOME", spark.path("java/lib/jvm")).env("SPARK_LOCAL_IP", "127.0.0.1");
    the_manuals_queries_agree_with_the_report(&sandbox, engine);
}

#[test]
fn each_operation_has_the_columns_and_values_of_by_op() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    sandbox
        .gputrace("-o hostile.gtrace proc copies managed graph 2 0 fail launch")
        .args([HOSTILE, "2", "10"])
        .ok();
    for trace in
        ["hostile.gtrace".into(), recorded("pairs/tiny-ops"), recorded("format-1/gtest"), recorded("shapes")]
    {
        let _ = std::fs::remove_dir_all(sandbox.path("job.parquet"));
        export(&sandbox, &trace);
        let header = sandbox.gputrace(&format!("report {trace} --by op --format csv")).ok().stdout;
        let (found, report) = (
            answers(duckdb(&sandbox, &viewers), &["FROM operations"]),
            sandbox.report(&format!("{trace} --by op")),
        );
        assert_eq!(found.rows("FROM operations").len(), report.rows("operations").len());
        for (row, op) in found.rows("FROM operations").iter().zip(report.rows("operations")) {
            for column in header.lines().next().unwrap().split(',') {
                let expected = match (column, &op[column]) {
                    ("file" | "line" | "function", _) => op["source"][column].clone(),
                    (_, Value::Array(frames)) if frames.is_empty() => Value::Null,
                    (_, Value::Array(frames)) => {
                        Vec::from_iter(frames.iter().filter_map(Value::as_str)).join(";").into()
                    }
                    (_, value) => value.clone(),
                };
                let is_close =
                    row[column].as_f64().zip(expected.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-6);
                assert!(
                    row.get(column) == Some(&expected) || is_close,
                    "{column} of {row} in {trace}: {expected}"
                );
            }
        }
    }
}

#[test]
fn the_other_tables_agree_with_the_report() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    let trace = recorded("jobs/ranks-lightning");
    export(&sandbox, &trace);
    let table = |name| format!("'job.parquet/{name}/*/*.parquet'");
    let queries = [
        format!(
            "SELECT count(*) AS n, sum(duration_ns) AS ns FROM {} WHERE name = 'ncclAllReduce'",
            table("ranges")
        ),
        format!("SELECT count(*) AS n, max(power_mw) AS most FROM {}", table("telemetry")),
        format!("SELECT rank, pid, timer FROM {} ORDER BY rank", table("processes")),
        format!(
            "SELECT bool_and(starts_with(stack, frames.function) AND contains(stack, frames.file)) AS agree, count(*) > 0 AS any \
             FROM operations JOIN {} frames USING (host, pid, stack_id) WHERE depth = 0",
            table("stacks")
        ),
    ];
    let (found, report) = (
        answers(duckdb(&sandbox, &viewers), &queries.each_ref().map(String::as_str)),
        sandbox.report(&trace),
    );
    let (range, telemetry) = (report.row("ranges", "ncclAllReduce"), &report.0["devices"][0]["telemetry"]);
    let process =
        |rank: usize| json!({"rank": rank, "pid": report.0["processes"][rank]["pid"], "timer": "vendor"});
    assert_eq!(
        Value::from_iter(queries.map(|query| found.0[query].clone())),
        json!([
            [{"n": range["count"], "ns": range["host_ns"]}],
            [{"n": telemetry["samples"], "most": telemetry["power_mw"]["max"]}],
            [process(0), process(1)],
            [{"agree": true, "any": true}],
        ])
    );
}

#[test]
fn hosts_export_side_by_side_and_the_straggler_of_a_thousand_ranks_is_found() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    let job = Job { ranks: 1024, steps: 20, overlap: 0 };
    for rank in 0..job.ranks {
        std::fs::create_dir_all(sandbox.path(&format!("host{}", rank % 4))).unwrap();
        std::fs::write(sandbox.path(&format!("host{}/{rank}.gtrace", rank % 4)), job.trace(rank)).unwrap();
    }
    std::thread::scope(|scope| {
        for host in 0..4 {
            let line = format!("ulimit -n 64; {GPUTRACE} export host{host} -o job.parquet");
            let mut command = sandbox.command("sh");
            scope.spawn(move || command.args(["-c", &line]).ok());
        }
    });
    std::fs::write(sandbox.path("host0/torn.gtrace"), "no trace").unwrap();
    assert_has(&export(&sandbox, "host0/torn.gtrace host0/700.gtrace"), "torn.gtrace is skipped");
    let count = "SELECT count(DISTINCT rank) AS ranks, count(*) AS kernels FROM operations";
    let found = answers(duckdb(&sandbox, &viewers), &[count]);
    assert_eq!(found.0[count], json!([{"ranks": 1024, "kernels": 1024 * 40}]));
    assert_eq!(found.0["The straggler"][0], json!({"rank": 700, "others_waited_ns": 19.0 * 500_000.0}));
    assert_eq!(sandbox.path("job.parquet").read_dir().unwrap().count(), 6);
}

#[test]
fn exporting_a_rank_again_replaces_all_its_processes() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    for program in ["proc launch old 1 10 && proc launch old 1 10", "proc launch new 300000 10"] {
        let program = program.replace("proc", &built("proc"));
        sandbox.gputrace("--ring-size 256M -o %r.gtrace sh -c").arg(program).env("RANK", "3").ok();
        export(&sandbox, "3.gtrace");
    }
    let found = answers(duckdb(&sandbox, &viewers), &[]);
    assert_eq!(found.0["Top kernels"], json!([{"name": "new", "launches": 300_000, "total_ns": 3_000_000}]));

    std::fs::write(sandbox.path("file.parquet"), "mine").unwrap();
    assert_has(&sandbox.gputrace("export 3.gtrace -o file.parquet").finish().stderr, "it is not a folder");
    assert_eq!(std::fs::read(sandbox.path("file.parquet")).unwrap(), b"mine");
}
