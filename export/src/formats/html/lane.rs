//! One row of the overview, which turns to buckets of time once it has too many slices.

use serde::Serialize;

#[derive(Clone, Copy, Default)]
struct Bucket {
    busy: u64,
    /// The detail that had the longest stretch in it.
    longest: (u64, u32),
}

struct Buckets {
    all: Vec<Bucket>,
    /// For each bucket, and one past the last: itself, or a later one if a slice has covered it whole.
    /// Nothing can change such a bucket, so long slices that overlap need not visit it again.
    next: Vec<usize>,
}

impl Buckets {
    fn new(count: usize) -> Self {
        Self { all: vec![Bucket::default(); count], next: (0..=count).collect() }
    }

    fn first_uncovered(&mut self, from: usize) -> usize {
        let mut index = from.min(self.all.len());
        while self.next[index] != index {
            self.next[index] = self.next[self.next[index]];
            index = self.next[index];
        }
        index
    }

    fn add(&mut self, width: u64, start: u64, end: u64, detail: u32) {
        let mut index = self.first_uncovered((start / width) as usize);
        while index < self.all.len() && index as u64 <= end / width {
            let from = index as u64 * width;
            let part = end.min(from.saturating_add(width)) - start.max(from);
            let bucket = &mut self.all[index];
            bucket.busy = bucket.busy.saturating_add(part);
            bucket.longest = bucket.longest.max((part, detail));
            if part == width {
                self.next[index] = index + 1;
            }
            index = self.first_uncovered(index + 1);
        }
    }
}

enum Contents {
    /// Start, end and detail.
    Exact(Vec<(u64, u64, u32)>),
    Buckets(Buckets),
}

pub struct Lane {
    contents: Contents,
    /// How many slices or buckets it may have.
    limit: usize,
    /// Of a bucket.
    width: u64,
}

impl Lane {
    pub fn new(limit: usize, extent: u64) -> Self {
        Self { contents: Contents::Exact(Vec::new()), limit, width: extent / limit as u64 + 1 }
    }

    pub fn add(&mut self, start: u64, end: u64, detail: u32) {
        match &mut self.contents {
            Contents::Exact(slices) if slices.len() < self.limit => slices.push((start, end, detail)),
            Contents::Exact(slices) => {
                let slices = std::mem::take(slices);
                self.contents = Contents::Buckets(Buckets::new(self.limit));
                for (start, end, detail) in slices {
                    self.add(start, end, detail);
                }
                self.add(start, end, detail);
            }
            Contents::Buckets(buckets) => buckets.add(self.width, start, end, detail),
        }
    }

    pub fn data(&self, title: String) -> LaneData {
        let mut slices = Vec::new();
        let mut bucket = None;
        match &self.contents {
            Contents::Exact(exact) => {
                slices.extend(exact.iter().map(|&(start, end, detail)| (start, end - start, detail)))
            }
            Contents::Buckets(buckets) => {
                bucket = Some(self.width);
                for (index, bucket) in (0..).zip(&buckets.all) {
                    if bucket.busy > 0 {
                        let (_, detail) = bucket.longest;
                        slices.push((index, bucket.busy.min(self.width), detail));
                    }
                }
            }
        }
        slices.sort_unstable();
        let mut data = LaneData { title, bucket, ..LaneData::default() };
        let mut last_start = 0;
        for (start, length, detail) in slices {
            data.steps.push(start - last_start);
            data.lengths.push(length);
            data.details.push(detail);
            last_start = start;
        }
        data
    }
}

/// A lane as the page's script takes it.
#[derive(Default, Serialize)]
pub struct LaneData {
    title: String,
    /// The width of a bucket, if it has turned to those. Then `steps` count buckets, and `lengths` are busy times.
    bucket: Option<u64>,
    /// The differences of the starts.
    steps: Vec<u64>,
    lengths: Vec<u64>,
    details: Vec<u32>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn buckets_keep_the_busy_time_and_the_longest_detail() {
        let mut lane = Lane::new(2, 199);
        lane.add(150, 160, 1);
        lane.add(90, 130, 2);
        assert_eq!(
            json!(lane.data(String::new())),
            json!({"title": "", "bucket": null, "steps": [90, 60], "lengths": [40, 10], "details": [2, 1]})
        );
        lane.add(0, 20, 3);
        assert_eq!(
            json!(lane.data(String::new())),
            json!({"title": "", "bucket": 100, "steps": [0, 1], "lengths": [30, 40], "details": [3, 2]})
        );
    }

    #[test]
    fn slices_reach_past_buckets_that_are_covered_already() {
        let mut lane = Lane::new(5, 499);
        for _ in 0..5 {
            lane.add(100, 300, 1);
        }
        lane.add(50, 420, 2);
        let data = lane.data(String::new());
        assert_eq!((data.lengths, data.details), (vec![50, 100, 100, 100, 20], vec![2, 1, 1, 2, 2]));
    }
}
