//! The ring under load. This is a binary of its own, and takes its cases in turn, so that other
//! tests do not starve the drain.

mod common;

use common::*;

#[test]
fn nothing_is_lost_uncounted() {
    let sandbox = Sandbox::new();
    for (timer, timed) in [("off", 0), ("vendor", 2_000_000)] {
        // A shared machine can stall the drain for longer than any ring lasts, hence the further tries.
        let line = format!("--timer {timer} proc threads 8 250000 125000 0 10 sync");
        let is_lossless = || sandbox.trace(&line).completeness() == [2_000_000, timed, 0, 0];
        assert!((0..3).any(|_| is_lossless()), "losses at a million a second, timer {timer}");
    }
    for options in ["--timer off", "--timer off --ring-size 64K", "--ring-size 64K"] {
        let unpaced = sandbox.trace(&format!("{options} proc threads 8 200000 0 0 10 sync"));
        let (recorded, dropped) =
            (unpaced.number("/totals/launches"), unpaced.number("/completeness/dropped"));
        assert_eq!((recorded + dropped, unpaced.number("/completeness/seen")), (1_600_000, 1_600_000));
        assert_eq!(dropped > 0, unpaced.notes().contains("Raise --ring-size"), "{options}");
        assert!(dropped > 0 || !options.contains("64K"));
    }
}
