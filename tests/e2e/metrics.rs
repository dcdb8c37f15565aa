//! `--metrics`, with a real Prometheus and its `promtool`.

use crate::common::*;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

/// It is killed when the test ends, however that ends.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Starts a client that has a `pause`, and gives the address of its metrics.
fn serving(command: &mut Command) -> (Child, String) {
    let (mut child, _) = command.start();
    let mut line = String::new();
    BufReader::with_capacity(1, child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    let address = line.split_once("http://").and_then(|(_, url)| url.split_once('/')).expect(&line).0.into();
    (child, address)
}

/// The head and the body of the answer.
fn ask(address: &str, request: &str) -> Option<(String, String)> {
    let (mut stream, mut answer) = (TcpStream::connect(address).ok()?, String::new());
    write!(stream, "{request} HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut answer)).ok()?;
    answer.split_once("\r\n\r\n").map(|(head, body)| (head.into(), body.into()))
}

fn page(address: &str) -> String {
    ask(address, "GET /metrics").unwrap_or_default().1
}

/// The values of the series of a metric that have `part` in their labels.
fn values(page: &str, metric: &str, part: &str) -> Vec<f64> {
    let lines =
        page.lines().filter(|line| line.starts_with(&format!("gputrace_{metric}{{")) && line.contains(part));
    lines.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect()
}

fn launches(page: &str) -> f64 {
    values(page, "kernel_launches_total", "").iter().sum()
}

fn promtool(tools: &Installed, sandbox: &Sandbox) -> Command {
    sandbox.command(&tools.path("debian/usr/bin/promtool"))
}

#[test]
fn prometheus_gets_the_totals_of_the_report() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let work = "copies launch add 3000 700 graph 5 0 distinct 300 huge sync pause";
    let (program, address) =
        serving(&mut sandbox.gputrace(&format!("--metrics 0 -o run.gtrace proc {work}")));
    assert!(address.starts_with("127.0.0.1:"));
    let scrape =
        format!("{{job_name: gpu, scrape_interval: 300ms, static_configs: [{{targets: ['{address}']}}]}}");
    std::fs::write(sandbox.path("prometheus.yml"), format!("scrape_configs: [{scrape}]")).unwrap();
    let own = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut prometheus = sandbox.command(&tools.path("debian/usr/bin/prometheus"));
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address",
        &own,
    ]);
    let _prometheus = Running(prometheus.stderr(Stdio::null()).spawn().unwrap());
    let total = |metric: &str| -> Option<f64> {
        let (_, body) = ask(&own, &format!("GET /api/v1/query?query=sum(gputrace_{metric})"))?;
        serde_json::from_str::<Value>(&body).ok()?["data"]["result"][0]["value"][1].as_str()?.parse().ok()
    };
    eventually(|| total("kernel_launches_total") == Some(3311.0));
    let metrics = ["kernel_launches_total", "transfers_total", "transfer_bytes_total", "graph_replays_total"];
    let counts = metrics.map(|metric| total(metric).unwrap() as u64);
    let times = ["kernel", "transfer"]
        .map(|what| (total(&format!("{what}_seconds_total")).unwrap() * 1e9).round() as u64);
    let text = page(&address);
    assert!(program.wait_with_output().unwrap().status.success());

    let report = sandbox.report("run.gtrace");
    let sum =
        |list, field: &str| report.rows(list).iter().map(|row| row[field].as_u64().unwrap()).sum::<u64>();
    assert_eq!(counts, [sum("kernels", "count"), sum("transfers", "count"), sum("transfers", "bytes"), 5]);
    assert_eq!(times, [sum("kernels", "total_ns"), sum("transfers", "total_ns")]);
    assert!((100..=201).contains(&values(&text, "kernel_launches_total", "").len()));
    std::fs::write(sandbox.path("page"), text).unwrap();
    promtool(&tools, &sandbox)
        .args(["check", "metrics"])
        .stdin(std::fs::File::open(sandbox.path("page")).unwrap())
        .ok();
}

#[test]
fn the_alert_rules_fire_on_faults_alone_and_name_real_metrics() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let root = format!("{}/..", env!("CARGO_MANIFEST_DIR"));
    promtool(&tools, &sandbox)
        .args(["test", "rules", &format!("{root}/tests/programs/alerts-test.yml")])
        .ok();

    let work = format!("copies {}pause", "launch a 1 1000 launch b 2 1000 wait ".repeat(100));
    let (program, address) = serving(&mut sandbox.gputrace(&format!("--metrics 0 proc {work}")));
    eventually(|| page(&address).contains("gputrace_step_seconds{"));
    let (text, rules) = (page(&address), std::fs::read_to_string(format!("{root}/docs/alerts.yml")).unwrap());
    let words = rules.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    for metric in words.filter(|word| word.starts_with("gputrace_")) {
        assert_has(&text, &format!("\n{metric}{{"));
    }
    let manual = std::fs::read_to_string(format!("{root}/docs/monitoring.md")).unwrap();
    for line in text.lines().filter_map(|line| line.strip_prefix("# TYPE gputrace_")) {
        assert_has(&manual, &format!("`{}`", line.split_once(' ').unwrap().0));
    }
    program.wait_with_output().unwrap();
}

#[test]
fn a_target_that_cannot_be_used_is_an_error_before_the_program_starts() {
    let (sandbox, taken) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    for (target, message) in [
        (taken.local_addr().unwrap().port().to_string(), "Address already in use"),
        ("missing/gpu.prom".into(), "cannot write metrics to missing/gpu.prom"),
        ("train.py".into(), "expected a port"),
    ] {
        let outcome = sandbox.gputrace(&format!("--metrics {target} proc print started")).finish();
        assert!(!outcome.status.success() && outcome.stdout.is_empty(), "{outcome:?}");
        assert_has(&outcome.stderr, message);
        assert_eq!(sandbox.traces(), [""; 0]);
    }
}

#[test]
fn slow_and_broken_scrapers_cost_the_program_and_the_trace_nothing() {
    let sandbox = Sandbox::new();
    let (mut program, address) =
        serving(&mut sandbox.gputrace("--metrics 0 proc pause launch a 50000 10 sync pause"));
    for (request, status) in
        [("GET /other", "404"), ("POST /metrics", "405"), ("\0\u{1}", "400"), ("HEAD /", "200")]
    {
        assert_has(&ask(&address, request).unwrap().0, status);
    }
    let mut silent = Vec::from_iter((0..20).map(|_| TcpStream::connect(&address).unwrap()));
    silent[0].write_all(b"GET /met").unwrap();
    step(&mut program);
    eventually(|| launches(&page(&address)) == 50_000.0);
    assert!(program.wait_with_output().unwrap().status.success());
    assert_eq!(sandbox.report("proc.gtrace").completeness(), [50_000, 50_000, 0, 0]);
}

#[test]
fn ranks_on_one_host_get_ports_and_files_of_their_own() {
    let sandbox = Sandbox::new();
    let as_rank = |rank: &str, line: String| {
        let mut command = sandbox.gputrace(&line);
        command.envs([
            ("OMPI_COMM_WORLD_RANK", rank),
            ("OMPI_COMM_WORLD_LOCAL_RANK", rank),
            ("OMPI_COMM_WORLD_SIZE", "2"),
        ]);
        command
    };
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let line = format!("--all-ranks --metrics {} proc launch a 7 10 pause", free - 1);
    let (program, address) = serving(&mut as_rank("1", line));
    assert_eq!(address, format!("127.0.0.1:{free}"));
    eventually(|| values(&page(&address), "kernel_launches_total", "rank=\"1\"") == [7.0]);
    program.wait_with_output().unwrap();

    for rank in ["0", "1"] {
        as_rank(rank, format!("-q --metrics gpu.prom proc launch a 1{rank} 10")).ok();
    }
    let pages =
        [0, 1].map(|rank| std::fs::read_to_string(sandbox.path(&format!("gpu-rank{rank}.prom"))).unwrap());
    assert_eq!([launches(&pages[0]), launches(&pages[1])], [10.0, 11.0]);
    assert_eq!(values(&pages[0], "running", ""), [0.0]);
}

#[test]
fn names_stay_text_in_labels() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    sandbox.gputrace("--metrics gpu.prom proc huge launch").args(["a\"} 9\nb\\\x1b[2J", "3", "10"]).ok();
    let text = std::fs::read_to_string(sandbox.path("gpu.prom")).unwrap();
    assert_eq!(launches(&text), 4.0);
    assert!(text.lines().all(|line| line.len() < 500 && !line.contains('\x1b')), "{text}");
    let file = std::fs::File::open(sandbox.path("gpu.prom")).unwrap();
    promtool(&tools, &sandbox).args(["check", "metrics"]).stdin(file).ok();
}

#[test]
fn counters_go_on_across_trims() {
    let sandbox = Sandbox::new();
    let noise = "noise 50000 sync sleep 100 ".repeat(30);
    sandbox.gputrace(&format!("-q --max-size 4M --ring-size 512M --metrics gpu.prom proc {noise}")).ok();
    let (text, report) =
        (std::fs::read_to_string(sandbox.path("gpu.prom")).unwrap(), sandbox.report("proc.gtrace"));
    assert_has(&report.notes(), "Older detail was removed");
    assert_eq!(launches(&text), 1_500_000.0);
    assert_eq!(
        values(&text, "kernel_seconds_total", ""),
        [report.number("/kernels/0/total_ns") as f64 / 1e9]
    );
}
