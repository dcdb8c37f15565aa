//! One row of the overview, which turns to buckets of time once it has too many slices.

use serde_json::{Value, json};

#[derive(Clone, Copy, Default)]
struct Bucket {
    busy: u64,
    /// The name that had the longest stretch in it.
    longest: (u64, u32),
}

enum Contents {
    /// Start, end and name.
    Exact(Vec<(u64, u64, u32)>),
    Buckets(Vec<Bucket>),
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

    pub fn add(&mut self, start: u64, end: u64, name: u32) {
        match &mut self.contents {
            Contents::Exact(slices) if slices.len() < self.limit => slices.push((start, end, name)),
            Contents::Exact(slices) => {
                let slices = std::mem::take(slices);
                self.contents = Contents::Buckets(vec![Bucket::default(); self.limit]);
                slices
                    .into_iter()
                    .chain([(start, end, name)])
                    .for_each(|(start, end, name)| self.add(start, end, name));
            }
            Contents::Buckets(buckets) => {
                let first = ((start / self.width) as usize).min(buckets.len());
                for (bucket, index) in buckets[first..].iter_mut().zip(first as u64..=end / self.width) {
                    let part =
                        end.min((index + 1).saturating_mul(self.width)) - start.max(index * self.width);
                    *bucket = Bucket {
                        busy: bucket.busy.saturating_add(part),
                        longest: bucket.longest.max((part, name)),
                    };
                }
            }
        }
    }

    /// `steps` are the differences of the starts. With a `bucket` they count buckets, and `lengths` are busy times.
    pub fn to_json(&self, title: &str) -> Value {
        let (mut slices, bucket) = match &self.contents {
            Contents::Exact(slices) => (
                slices.iter().map(|&(start, end, name)| (start, end - start, name)).collect::<Vec<_>>(),
                None,
            ),
            Contents::Buckets(buckets) => {
                let busy = (0..).zip(buckets).filter(|(_, it)| it.busy > 0);
                (
                    busy.map(|(index, it)| (index, it.busy.min(self.width), it.longest.1)).collect(),
                    Some(self.width),
                )
            }
        };
        slices.sort_unstable();
        let steps = slices.iter().scan(0, |last, it| Some(it.0 - std::mem::replace(last, it.0)));
        json!({
            "title": title,
            "bucket": bucket,
            "steps": steps.collect::<Value>(),
            "lengths": slices.iter().map(|it| it.1).collect::<Value>(),
            "names": slices.iter().map(|it| it.2).collect::<Value>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_keep_the_busy_time_and_the_longest_name() {
        let mut lane = Lane::new(2, 199);
        lane.add(150, 160, 1);
        lane.add(90, 130, 2);
        assert_eq!(
            lane.to_json(""),
            json!({"title": "", "bucket": null, "steps": [90, 60], "lengths": [40, 10], "names": [2, 1]})
        );
        lane.add(0, 20, 3);
        assert_eq!(
            lane.to_json(""),
            json!({"title": "", "bucket": 100, "steps": [0, 1], "lengths": [30, 40], "names": [3, 2]})
        );
    }
}
