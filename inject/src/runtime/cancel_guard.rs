//! Keeps the library's cancellation points from the program.

/// While it lives, a cancellation of this thread waits for the program's own next cancellation point.
/// One that struck under a `PanicGuard` would abort the process.
///
/// A launch is too short for this, so on its path each step that may enter the system or the driver has its own.
pub struct CancelGuard(libc::c_int);

unsafe extern "C-unwind" {
    fn pthread_setcancelstate(state: libc::c_int, before: &mut libc::c_int) -> libc::c_int;
}

impl CancelGuard {
    pub fn new() -> Self {
        const DISABLED: libc::c_int = 1;
        let mut before = DISABLED;
        // SAFETY: the state is a valid one.
        unsafe { pthread_setcancelstate(DISABLED, &mut before) };
        Self(before)
    }
}

impl Drop for CancelGuard {
    fn drop(&mut self) {
        // SAFETY: the state is the one that the thread had.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}
