//! The percentiles of any number of values, to 0.1%. With `hdrhistogram` a report takes a tenth longer.

/// Values fall together if they agree in this many bits after their highest.
const BITS: u32 = 10;

#[derive(Clone, Default)]
pub struct Histogram {
    counts: Vec<u64>,
}

impl Histogram {
    #[inline]
    pub fn add(&mut self, value: u64) {
        let shift = (value | 1 << BITS).ilog2() - BITS;
        let bucket = ((u64::from(shift) << BITS) + (value >> shift)) as usize;
        if bucket >= self.counts.len() {
            self.counts.resize(bucket + 1, 0);
        }
        self.counts[bucket] += 1;
    }

    /// The value that is at this place in their order, from 1.
    pub fn at_rank(&self, rank: u64) -> u64 {
        let mut below = 0;
        let reaches_rank = |count: &u64| {
            below += count;
            below >= rank
        };
        let bucket = self.counts.iter().position(reaches_rank).unwrap_or(0) as u64;
        let shift = (bucket >> BITS).saturating_sub(1);
        (bucket - (shift << BITS)) << shift | (1 << shift) >> 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_any_size_comes_back_to_a_thousandth() {
        for value in
            (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, u64::MAX >> bit, (u64::MAX / 3) >> bit])
        {
            let mut histogram = Histogram::default();
            for value in [0, value, u64::MAX] {
                histogram.add(value);
            }
            assert!(histogram.at_rank(2).abs_diff(value) <= value / 2000, "{value}");
        }
    }
}
