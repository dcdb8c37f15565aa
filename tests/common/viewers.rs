//! The real consumers of exports.

use super::{Installed, Sandbox};
use std::process::Command;

/// A name that would break out of markup, a script, SQL or a formula.
pub const HOSTILE: &str = "=x</script><img/src=x/onerror=alert(1)>'\"\\);--";

/// Runs one of the programs of tests/viewers.
pub fn viewer(sandbox: &Sandbox, viewers: &Installed, program: &str) -> Command {
    let mut command = Command::new(if program.ends_with(".py") { "python3" } else { "node" });
    command
        .arg(format!("{}/../tests/viewers/{program}", env!("CARGO_MANIFEST_DIR")))
        .current_dir(sandbox.path(""));
    command.env("PYTHONPATH", viewers.path("python")).env("NODE_PATH", viewers.path("node_modules"));
    command
}
