//! End-to-end tests of the real launcher and library. They need no GPU.

mod bad_input;
#[path = "../common/mod.rs"]
mod common;
mod diff;
mod doctor;
mod export;
mod findings;
mod hazards;
mod headers;
mod hip_real;
mod hip_versions;
mod launcher;
mod live_analysis;
mod old_drivers;
mod other_tools;
mod pinpoint;
mod post_mortem;
mod preload;
mod ranges;
mod ranks;
mod recording;
mod recovery;
mod report;
mod selection;
mod storage_hazards;
mod telemetry;
mod test_frameworks;
