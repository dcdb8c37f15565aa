//! How well the time of day is kept.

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
