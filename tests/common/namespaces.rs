//! Scripts that need a machine of their own.

use super::{GPUTRACE, Sandbox, skip};
use std::process::Command;

impl Sandbox {
    /// Runs `script` as root in user and mount namespaces of its own. `$G` is the launcher.
    pub fn isolated(&self, script: &str) -> Command {
        let mut shell = self.command("unshare");
        shell.args(["--map-root-user", "--mount", "sh", "-ec", script]).env("G", GPUTRACE);
        shell
    }

    /// Whether such a script can mount and make a PID namespace. If not, the test is skipped.
    pub fn has_namespaces(&self) -> bool {
        let probe =
            self.isolated("mount -t tmpfs none /dev/shm; unshare --pid --fork --mount-proc true").output();
        let has_them = probe.is_ok_and(|probe| probe.status.success());
        if !has_them {
            skip("it needs `unshare`, and user, mount and PID namespaces");
        }
        has_them
    }
}
