//! Slices that would overlap go into different lanes of their track.

use super::event::{Event, Sink, Slice, Track};
use foldhash::HashMap;
use gputrace_report::metadata::ProcessIndex;
use std::io;

/// Hands slices to the sink, each in the first lane that is free.
pub struct Lanes<'a> {
    pub sink: &'a mut dyn Sink,
    ends: HashMap<(ProcessIndex, Track), Ends>,
}

impl<'a> Lanes<'a> {
    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self { sink, ends: HashMap::default() }
    }

    pub fn put(&mut self, mut slice: Slice<'_>) -> io::Result<()> {
        if !matches!(slice.track, Track::Thread(_)) {
            slice.lane =
                self.ends.entry((slice.process, slice.track)).or_default().occupy(slice.start, slice.end);
        }
        self.sink.take(&Event::Slice(slice))
    }
}

/// When each lane of a track is free again. Ranges that never end take a lane each, so there can be very many.
///
/// It is a binary tree whose root is at 1, and whose second half is the lanes. A node has the earliest end below it.
struct Ends(Box<[u64]>);

impl Default for Ends {
    fn default() -> Self {
        Self([0; 2].into())
    }
}

impl Ends {
    /// Takes the first lane that is free at `start` until `end`, and returns its number.
    fn occupy(&mut self, start: u64, end: u64) -> usize {
        if self.0[1] > start {
            self.double();
        }
        let tree = &mut self.0;
        let lanes = tree.len() / 2;
        let mut node = 1;
        while node < lanes {
            node = if tree[2 * node] <= start { 2 * node } else { 2 * node + 1 };
        }
        let lane = node - lanes;
        tree[node] = end;
        while node > 1 {
            node /= 2;
            tree[node] = tree[2 * node].min(tree[2 * node + 1]);
        }
        lane
    }

    fn double(&mut self) {
        let lanes = self.0.len();
        let mut tree = vec![0; 2 * lanes];
        tree[lanes..lanes + lanes / 2].copy_from_slice(&self.0[lanes / 2..]);
        for node in (1..lanes).rev() {
            tree[node] = tree[2 * node].min(tree[2 * node + 1]);
        }
        self.0 = tree.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slice_takes_the_first_free_lane() {
        let mut ends = Ends::default();
        let mut expected = Vec::new();
        for number in 0..2000 {
            let start = number + number * 7919 % 50;
            let end = start + number * 104_729 % 300;
            let lane = expected.iter().position(|&end| end <= start).unwrap_or(expected.len());
            expected.resize(expected.len().max(lane + 1), 0);
            expected[lane] = end;
            assert_eq!(ends.occupy(start, end), lane);
        }
        assert!(expected.len() > 100);
    }
}
