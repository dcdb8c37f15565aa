//! The times of each kernel in the page's table, on a logarithmic scale from its least to its most.

use crate::timeline::{Slice, SliceKind};
use foldhash::HashMap;
use gputrace_report::Snapshot;
use gputrace_report::op::Work;
use gputrace_trace::text::TextId;
use gputrace_trace::units::Nanos;

const BARS: usize = 24;

pub type Bars = [u64; BARS];

struct Histogram {
    row: usize,
    least: f64,
    most: f64,
    bars: Bars,
}

pub struct Histograms(HashMap<TextId, Histogram>);

fn logarithm(time: Option<Nanos>) -> f64 {
    (time.unwrap_or_default().0 as f64).ln_1p()
}

impl Histograms {
    /// For the kernels with these mangled names, which are the rows of the table.
    pub fn new(snapshot: &Snapshot, mangled: impl Iterator<Item = String>) -> Self {
        let rows: HashMap<_, _> = mangled.zip(0..).collect();
        let histograms = snapshot.passes.kernels.by_name.iter().filter_map(|(&name, kernel)| {
            let row = *rows.get(&snapshot.metadata.text(name))?;
            let [least, most] = [kernel.times.min(), kernel.times.max()].map(logarithm);
            Some((name, Histogram { row, least, most, bars: [0; BARS] }))
        });
        Self(histograms.collect())
    }

    /// The kernel's row in the table.
    pub fn row(&self, kernel: TextId) -> Option<usize> {
        self.0.get(&kernel).map(|histogram| histogram.row)
    }

    pub fn add(&mut self, slice: &Slice<'_>) {
        if let SliceKind::Kernel(op, _) = slice.kind
            && let Work::Kernel { name, .. } = op.work
            && let Some(Histogram { least, most, bars, .. }) = self.0.get_mut(&name)
        {
            let bar = ((logarithm(op.gpu_time()) - *least) / (*most - *least) * BARS as f64) as usize;
            bars[bar.min(BARS - 1)] += 1;
        }
    }

    /// Those that have any time, each with its row.
    pub fn rows(&self) -> impl Iterator<Item = (usize, Bars)> {
        let timed = self.0.values().filter(|histogram| histogram.bars != [0; BARS]);
        timed.map(|histogram| (histogram.row, histogram.bars))
    }
}
