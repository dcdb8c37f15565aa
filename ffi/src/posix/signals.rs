//! Blocking signals, waiting for them and sending them.

use std::time::Duration;

/// A set of signals.
#[derive(Clone, Copy)]
pub struct Signals(libc::sigset_t);

/// A signal that was taken from the queue.
pub struct Received {
    pub signal: i32,
    /// The process that sent it, or `None` if the kernel did, as it does for a terminal.
    pub sender: Option<u32>,
}

impl Signals {
    pub fn of(signals: impl IntoIterator<Item = i32>) -> Self {
        // SAFETY: all zeros is the empty set, and sigaddset checks the number.
        unsafe {
            let mut set = std::mem::zeroed();
            for signal in signals {
                libc::sigaddset(&mut set, signal);
            }
            Self(set)
        }
    }

    pub fn all() -> Self {
        Self::of(1..=libc::SIGRTMAX())
    }

    fn apply(&self, how: i32) -> Self {
        let mut before = Self::of([]);
        // SAFETY: both pointers are to live sets.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    /// Blocks these signals in this thread, and returns the mask from before.
    pub fn block(&self) -> Self {
        self.apply(libc::SIG_BLOCK)
    }

    /// Makes this set the thread's mask.
    pub fn set_as_mask(&self) {
        self.apply(libc::SIG_SETMASK);
    }

    /// Takes one of these signals, which must be blocked, waiting at most `limit`.
    pub fn wait(&self, limit: Duration) -> Option<Received> {
        let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
        // SAFETY: all pointers are to live values, and `si_pid` is set when a process sent the signal.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let signal = libc::sigtimedwait(&self.0, &mut info, &limit);
            if signal <= 0 {
                return None;
            }
            let sender = if info.si_code <= 0 { Some(info.si_pid() as u32) } else { None };
            Some(Received { signal, sender })
        }
    }
}

/// In a PID namespace, the id of a group whose leader is outside is 0.
pub fn is_in_own_group(pid: u32) -> bool {
    // SAFETY: neither takes a pointer.
    unsafe { libc::getpgid(pid as i32) == libc::getpgrp() }
}

pub fn send(pid: u32, signal: i32) {
    // SAFETY: it takes no pointer.
    unsafe { libc::kill(pid as i32, signal) };
}

/// Ignores `signal`, or gives it its default action.
pub fn set_ignored(signal: i32, ignored: bool) {
    // SAFETY: neither action runs any code of ours.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, sigaction only fills in the plain struct.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends this process by `signal`, with no core dump to overwrite the program's.
pub fn die_by(signal: i32) -> ! {
    // SAFETY: it takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
    set_ignored(signal, false);
    Signals::of([signal]).apply(libc::SIG_UNBLOCK);
    send(std::process::id(), signal);
    std::process::exit(128 + signal)
}
