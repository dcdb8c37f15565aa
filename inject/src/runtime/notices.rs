//! Notes that arise where none can be written: before there is a ring, or in a signal handler.

use super::writer::Writer;
use gputrace_trace::record::Topic;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub struct Notice {
    is_raised: AtomicBool,
    topic: Topic,
    text: &'static str,
}

macro_rules! notices {
    ($($name:ident: $topic:ident $text:literal;)*) => {
        $(pub static $name: Notice = Notice { is_raised: AtomicBool::new(false), topic: Topic::$topic, text: $text };)*
        static ALL: &[&Notice] = &[$(&$name),*];
    };
}

notices! {
    EARLY_RANGES: Info "Some ranges and marks from before the first GPU call are not counted.";
    EARLY_TESTS: Warning "So many tests or threads came before the first GPU call that some are left out.";
    OPEN_RANGES: Warning "So many ranges were open at once that the oldest are left out.";
    INTERRUPTED: Warning "Some ranges, marks or tests are left out, because a signal handler interrupted the recording of another.";
    REGISTERED_STRINGS: LostNames "The program registered more NVTX strings than can be kept, so some ranges have no name of their own.";
    KERNEL_NAMES: LostNames "The program looked up more kernels than can be remembered for this driver, so some may show as unnamed.";
}

impl Notice {
    /// It is safe anywhere.
    pub fn raise(&self) {
        self.is_raised.store(true, Relaxed);
    }
}

/// Puts those that have been raised into the trace.
pub fn report(writer: &Writer) {
    for notice in ALL {
        if notice.is_raised.swap(false, Relaxed) {
            writer.note(notice.topic, notice.text);
        }
    }
}
