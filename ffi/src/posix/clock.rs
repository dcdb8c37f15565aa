//! How well the time of day is kept.

/// The error that the kernel estimates, in nanoseconds. `None` unless something keeps the clock right.
pub fn error() -> Option<u64> {
    // SAFETY: `timex` is plain data, and with no mode set the call only reads.
    let (state, clock) = unsafe {
        let mut clock: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut clock), clock)
    };
    // Some daemons keep only the bound.
    let microseconds = if clock.esterror > 0 { clock.esterror } else { clock.maxerror };
    (0..libc::TIME_ERROR).contains(&state).then(|| microseconds.unsigned_abs().saturating_mul(1000))
}
