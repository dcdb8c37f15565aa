//! Shows on a terminal how far a command has got.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::time::Duration;

/// A report that takes less than this shows no bar.
pub const LONG: Duration = Duration::from_millis(300);
const STEPS: f64 = 1000.0;

/// A bar on stderr, if that is a terminal. It leaves nothing behind.
pub struct Progress {
    bar: ProgressBar,
    delay: Duration,
}

impl Progress {
    /// The bar appears once `delay` has passed.
    pub fn new(verb: &'static str, delay: Duration) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(STEPS as u64), ProgressDrawTarget::hidden())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(verb);
        Self { bar, delay }
    }

    /// At 1 the bar makes way for the output.
    pub fn set(&self, done: f64) {
        if done >= 1.0 {
            return self.bar.finish_and_clear();
        }
        if self.bar.is_hidden() && self.bar.elapsed() >= self.delay {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position((done * STEPS) as u64);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
