//! How well the time of day is kept, and how long a thread has run.

/// The error that the kernel estimates, in nanoseconds. `None` unless something keeps the clock right.
pub fn error() -> Option<u64> {
    // SAFETY: `timex` is plain data.
    let mut clock: libc::timex = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live value, and with no mode set the call only reads.
    let state = unsafe { libc::adjtimex(&mut clock) };
    if !(0..libc::TIME_ERROR).contains(&state) {
        return None;
    }
    // Some daemons keep only the bound.
    let microseconds = if clock.esterror > 0 { clock.esterror } else { clock.maxerror };
    Some(microseconds.unsigned_abs().saturating_mul(1000))
}

/// How many nanoseconds a thread of this process has run for. `None` if it has ended.
pub fn processor_time(thread: u32) -> Option<u64> {
    // This is how Linux numbers the clock that `pthread_getcpuclockid` gives.
    let clock = (!thread << 3 | 6).cast_signed();
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live value, and the kernel checks the clock.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    if status == 0 { Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64) } else { None }
}
