//! Passes signals on to the program, once.
//!
//! A signal to the launcher alone must be passed on. One to the whole process group (Ctrl-C,
//! `timeout`, a batch scheduler) has reached the program already. A signal does not say which it
//! is, so an idle second process in the group, the witness, is asked whether it got it too.

use gputrace_ffi::posix::inherited;
use gputrace_ffi::posix::signals::{self, Received, Signals};
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

/// The witness's name. `pkill gputrace` must not match it.
pub const WITNESS: &str = "signal-witness";
/// How long the witness waits, for senders that signal each process in turn.
const GRACE: Duration = Duration::from_millis(20);
/// How long a signal is waited for. The end of the program is one too.
const IDLE: Duration = Duration::from_millis(100);
/// These keep their default action, so that job control stops and resumes the launcher too.
const JOB_CONTROL: [i32; 4] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT];

pub struct Relay {
    caught: Signals,
    mask_before: Signals,
    witness: Option<Child>,
}

impl Relay {
    /// Holds signals from now on, and has `command` start as if the launcher were not there.
    pub fn start(command: &mut Command) -> Self {
        let caught = Signals::of((1..=libc::SIGRTMAX()).filter(|signal| !JOB_CONTROL.contains(signal)));
        let mask_before = caught.block();
        // Where SIGCHLD is ignored, the kernel throws the program's exit status away.
        signals::set_ignored(libc::SIGCHLD, false);
        inherited::restore_in(command, mask_before);
        let mut witness = Command::new("/proc/self/exe");
        witness.arg0(WITNESS).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        Self { caught, mask_before, witness: witness.spawn().ok() }
    }

    /// Passes signals on until `program` ends, and calls `attend` every `period` meanwhile. The signals
    /// have a thread of their own if the system allows one, as `attend` may wait long for a disk.
    pub fn wait_for(
        &mut self,
        program: Child,
        period: Duration,
        mut attend: impl FnMut(),
    ) -> io::Result<ExitStatus> {
        // Whoever sends the signals also collects the program, so none goes to an id that has been reused.
        let shared = Mutex::new((self, program));
        let step = |limit| {
            let (relay, program) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
            relay.pass_on(program, limit);
            program.try_wait().transpose()
        };
        let (sender, ends) = mpsc::channel();
        std::thread::scope(|scope| {
            let relay = || loop {
                if let Some(end) = step(IDLE) {
                    return sender.send(end);
                }
            };
            let has_thread = std::thread::Builder::new().spawn_scoped(scope, relay).is_ok();
            loop {
                match if has_thread { ends.recv_timeout(period).ok() } else { step(period) } {
                    Some(end) => return end,
                    None => attend(),
                }
            }
        })
    }

    /// Waits for a signal, at most `limit`, and sends it to `program` if that has not had it.
    fn pass_on(&mut self, program: &Child, limit: Duration) {
        let Some(Received { signal, sender }) = self.caught.wait(limit) else { return };
        if signal == libc::SIGCHLD || sender == Some(std::process::id()) {
            return;
        }
        let went_to_group = self.ask_witness(signal).unwrap_or(sender.is_none());
        let is_in_group = signals::is_in_own_group(program.id());
        if !(went_to_group && is_in_group) && sender != Some(program.id()) {
            signals::send(program.id(), signal);
        }
    }

    fn ask_witness(&mut self, signal: i32) -> Option<bool> {
        let witness = self.witness.as_mut()?;
        let mut answer = [0];
        witness.stdin.as_mut()?.write_all(&[signal as u8]).ok()?;
        witness.stdout.as_mut()?.read_exact(&mut answer).ok()?;
        Some(answer == [1])
    }
}

impl Drop for Relay {
    /// From here Ctrl-C ends the launcher, so that a long summary can be interrupted.
    fn drop(&mut self) {
        if let Some(witness) = &mut self.witness {
            let _ = witness.kill().and_then(|()| witness.wait());
        }
        while self.caught.wait(Duration::ZERO).is_some() {}
        self.mask_before.set_as_mask();
    }
}

/// The witness's `main`. It inherits the launcher's mask, so its signals stay pending.
pub fn serve_as_witness() -> ExitCode {
    inherited::close_descriptors();
    let mut signal = [0];
    while std::io::stdin().read_exact(&mut signal).is_ok() {
        let answer = Signals::of([signal[0].into()]).wait(GRACE).is_some();
        let mut out = std::io::stdout();
        if out.write_all(&[answer.into()]).and_then(|()| out.flush()).is_err() {
            break;
        }
    }
    ExitCode::SUCCESS
}
