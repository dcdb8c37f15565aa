//! End-to-end tests of the real launcher and library. They need no GPU.

mod bad_input;
mod choosing;
#[path = "../common/mod.rs"]
mod common;
mod doctor;
mod exporting;
mod findings;
mod gating;
mod hazards;
mod headers;
mod hip_real;
mod hip_versions;
mod launching;
mod old_hosts;
mod other_tools;
mod pinpointing;
mod post_mortem;
mod preloading;
mod ranges;
mod ranks;
mod recording;
mod reporting;
mod storage_hazards;
mod suites;
mod surviving;
mod telemetry;
