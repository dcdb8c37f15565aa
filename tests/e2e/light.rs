//! `--light`, and the short paths of a launch.

use crate::common::*;

#[test]
fn it_counts_everything_and_estimates_the_times() {
    let line = "proc pattern 3000 launch rare 1 7000 graph 500 0 copies sync";
    for timer in ["vendor", "events"] {
        let sandbox = Sandbox::new();
        let [full, light] =
            ["", "--light"].map(|mode| sandbox.trace(&format!("--timer {timer} {mode} {line}")));
        assert_eq!(
            [light.kernels("count"), light.transfers("bytes")],
            [full.kernels("count"), full.transfers("bytes")]
        );
        let [seen, timed, dropped, unjoined] = light.completeness();
        assert!(timed < seen / 2 && dropped + unjoined == 0, "{timed} of {seen}");
        assert_eq!(light.row("kernels", "rare")["timed"], 1);
        assert_has(&light.notes(), "Totals are estimates");
        if timer == "vendor" {
            assert_eq!(light.kernels("total_ns"), full.kernels("total_ns"));
            assert_eq!(light.number("/totals/graph_ns"), 500 * 50_000);
            let busy = [&light, &full].map(|report| report.number("/devices/0/busy_ns") as f64);
            assert!((busy[0] / busy[1] - 1.0).abs() < 0.05, "{busy:?}");
        }
    }
}

#[test]
fn cupti_is_left_alone_unless_the_work_is_mostly_graphs() {
    let sandbox = Sandbox::new();
    let sparse = "replay 1 launch plain 20 100 ".repeat(40);
    for (options, work, expected) in [
        ("", "launch plain 5000 100".into(), "not attached"),
        ("", format!("graph a,b,c 0 0 {sparse}"), "not attached"),
        ("", "graph a,b,c 0 0 replay 40".into(), "attached"),
        ("--graphs whole", "graph a,b,c 0 0 replay 40".into(), "not attached"),
        ("--timer vendor", "launch plain 5 100".into(), "attached"),
    ] {
        let outcome = sandbox.gputrace(&format!("-q --light {options} advanced {work} sync attached")).ok();
        assert_eq!(outcome.stdout.trim(), expected, "{options} {work}");
    }
}

#[test]
fn the_kernels_of_graphs_get_times_after_the_switch() {
    let work = format!("launch plain 9 500 graph a,b,b 0 0 {}", "replay 50 sleep 40 ".repeat(20));
    let report = Sandbox::new().trace(&format!("--light advanced {work} sync"));
    assert_eq!(report.kernels("count"), "a=1000 b=2000 plain=9");
    assert_eq!(["a", "b"].map(|name| &report.row("kernels", name)["total_ns"]), [1_000_000, 2_000_000]);
    assert_eq!(report.missing(), "");
}

#[test]
fn counts_follow_what_a_graph_holds_and_not_its_handle() {
    for timer in ["auto", "vendor", "events"] {
        for way in ["update", "instantiate"] {
            let report = Sandbox::new().trace(&format!("--light --timer {timer} advanced {way} 2000 sync"));
            assert_eq!(report.kernels("count"), "rare=2000 usual=6000", "{timer} {way}");
        }
    }
}

#[test]
fn first_runs_that_another_process_held_up_are_not_extrapolated() {
    let report = Sandbox::new().report(&recorded("light-shared-gpu"));
    let is_pow =
        |row: &&serde_json::Value| row["count"] == 3111 && row.to_string().contains("pow_tensor_scalar");
    let kernel = report.rows("kernels").iter().find(is_pow).unwrap();
    // Its median is 1.2 us, and its longest run took 3.2 ms.
    assert!((3_700_000..20_000_000).contains(&kernel["total_ns"].as_u64().unwrap()), "{kernel}");
}

#[test]
fn a_server_that_slows_down_shows_it_in_the_report_and_in_top() {
    let requests =
        |count, ns, gap_ms| format!("launch a 2 {ns} launch b 1 1000 wait sleep {gap_ms} ").repeat(count);
    let sandbox = Sandbox::new();
    let report =
        sandbox.trace(&format!("--light proc {}{}", requests(250, 500_000, 9), requests(120, 4_500_000, 5)));
    assert_eq!(report.0["findings"][0]["rule"], "slowing-down");
    let frame = sandbox.gputrace("top run.gtrace").ok().stdout;
    let busy = frame.lines().find(|line| line.starts_with("  busy  9.0")).expect(&frame);
    assert!((780..820).contains(&busy.split(['+', '%']).nth(1).unwrap().parse().unwrap()), "{frame}");
}

#[test]
fn work_outside_the_sample_keeps_its_line() {
    let sandbox = Sandbox::new();
    sandbox.gputrace("-q --light -o run.gtrace proc pattern 3000 sync").ok();
    let report = sandbox.report("run.gtrace --by source");
    let lines = report.rows("sources").iter().filter(|row| row["line"].is_u64());
    assert_eq!(lines.map(|row| row["kernels"].as_u64().unwrap()).sum::<u64>(), 3000 * 64);
}

#[test]
fn a_repeated_launch_notices_a_new_stream_a_capture_and_a_new_name() {
    let line = "proc launch a 9000 1 stream launch a 9000 1 graph 2 0 reload launch b 9000 1 fail reset launch a 9000 1";
    let sandbox = Sandbox::new();
    let operations = |options: &str| {
        sandbox.gputrace(&format!("-q -o run.gtrace {options} {line}")).ok();
        let report = sandbox.report("run.gtrace --by op");
        let calls = report.rows("operations").iter().filter(|op| op["in_graph"] == false);
        let fields = ["kind", "name", "api", "grid", "captured", "result"];
        // The events timer takes an id for a stream of its own, so streams are numbered as they come.
        let mut streams = std::collections::HashMap::new();
        Vec::from_iter(calls.map(|op| {
            let next = streams.len();
            (
                fields.map(|field| op[field].to_string()),
                *streams.entry(op["stream"].to_string()).or_insert(next),
            )
        }))
    };
    let expected = operations("--timer events");
    assert!(expected.len() > 36_000);
    for options in ["--timer off --stacks off", "--light"] {
        let found = operations(options);
        assert_eq!(found.len(), expected.len(), "{options}");
        assert_eq!(
            found.iter().zip(&expected).find(|(found, expected)| found != expected),
            None,
            "{options}"
        );
    }
}

#[test]
fn launches_that_pass_through_a_pause_are_recorded_again_after_it() {
    let work = "launch a 5000 1 start launch b 5000 1 stop launch c 5000 1 start launch d 5000 1";
    for options in ["", "--light", "--timer off --stacks off"] {
        let report =
            Sandbox::new().trace(&format!("{options} --capture-range cudaProfilerApi advanced {work}"));
        assert_eq!(report.kernels("count"), "b=5000 d=5000", "{options}");
    }
}

#[test]
fn every_summary_says_what_tracing_cost() {
    let sandbox = Sandbox::new();
    let cost = |options: &str| {
        let line = format!("-o run.gtrace {options} proc launch a 20000 100 sleep 300 sync");
        assert_has(&sandbox.gputrace(&line).ok().stderr, "Tracing itself cost");
        sandbox.report("run.gtrace").number("/tracing_cost/cost_ns")
    };
    let [events, light, off, _] = ["--timer events", "--light", "--timer off", ""].map(cost);
    assert!(0 < off && off < light && light < events, "{off} {light} {events}");
}
