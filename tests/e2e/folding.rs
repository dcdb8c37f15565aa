//! Many names that differ only in a number or an id.

use crate::common::*;

#[test]
fn numbered_ranges_share_a_row_while_filters_and_operations_know_each() {
    let Some(tools) = Installed::tools() else { return };
    let sandbox = Sandbox::new();
    let flags = format!("-I{}", tools.path("python/nvidia/cu13/include"));
    let program = sandbox.build("requests.cpp", "requests", &flags);
    let report = sandbox.trace(&format!("{program} 5000"));
    assert_eq!(report.pairs("ranges", "name", "count"), "forward=5000 request *=5000");
    assert_eq!(report.row("ranges", "forward")["parent"], "request *");
    assert_eq!(report.row("ranges", "request *")["kernels"], 15_000);

    let one = sandbox.report("run.gtrace --by op --range request?4321");
    assert_eq!(one.pairs("ranges", "name", "count"), "forward=1 request 4321=1");
    assert_eq!(one.number("/totals/launches"), 3);
    assert_eq!(one.row("operations", "request 4321")["kind"], "push");
}
