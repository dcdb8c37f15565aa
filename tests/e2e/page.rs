//! The page in real browsers. tests/viewers/scenarios.cjs has what is done with it.

use crate::common::*;

/// Each case is what to export, and the scenarios for that.
fn browse(sandbox: &Sandbox, browser: &str, cases: &[(String, &str)]) {
    let Some(viewers) = Installed::viewers() else { return };
    for (traces, scenarios) in cases {
        sandbox.gputrace(&format!("export {traces} -o out.html")).ok();
        assert!(sandbox.path("out.html").metadata().unwrap().len() < 20_000_000);
        std::fs::write(sandbox.path("report.json"), sandbox.report(traces).0.to_string()).unwrap();
        let mut command = viewer(sandbox, &viewers, "browse.cjs");
        command.args([browser, "out.html", "report.json"]).args(scenarios.split(' ')).ok();
    }
}

const TRAINING: &str = "opening findings sharing mouse keyboard details tooltips flame lines axes";

#[test]
fn a_training_loop_leads_from_its_findings_to_its_lines() {
    browse(&Sandbox::new(), "chromium", &[(recorded("pairs/host-tensor"), TRAINING)]);
}

#[test]
fn the_same_works_in_firefox() {
    browse(&Sandbox::new(), "firefox", &[(recorded("pairs/host-tensor"), TRAINING)]);
}

#[test]
fn windows_ranks_crashes_and_suites_are_shown_as_they_are() {
    let cases = [
        (recorded("train"), "tables backward"),
        (format!("{} --from 12.72s --to 12.79s", recorded("train")), "window"),
        (recorded("throttling"), "throttling"),
        (recorded("jobs/ranks-torchrun"), "ranks"),
        (recorded("format-1/crash"), "crash"),
        (recorded("format-1/gtest"), "suite"),
    ];
    browse(&Sandbox::new(), "chromium", &cases);
}

#[test]
fn kernels_that_run_side_by_side_do_not_hide_each_other() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("run.gtrace"), Job { ranks: 1, steps: 20, overlap: 2_000 }.trace(0)).unwrap();
    browse(&sandbox, "chromium", &[("run.gtrace".into(), "parallel")]);
}

#[test]
fn a_million_operations_fit_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let work = format!(
        "--ring-size 256M proc launch {HOSTILE} 1 300000000 sync sleep 200 stream threads 8 125000 0 0 100"
    );
    sandbox.gputrace(&format!("-q -o big.gtrace {work}")).ok();
    browse(&sandbox, "chromium", &[("big.gtrace".into(), "million")]);
}
