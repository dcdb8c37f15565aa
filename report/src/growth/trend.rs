//! Tells floors that keep rising from those that level off, jump or fall back.

/// A cache that levels off has less than this part of its growth in the last quarter.
const LATE_PART: u64 = 6;
/// Memory that falls back by this part of its growth is being given back.
const FALL_PART: u64 = 8;

/// The last window before the floors began to rise, if they were still rising at the end.
pub fn start_of_growth(floors: &[u64], min_rises: usize) -> Option<usize> {
    let (&first, &last) = floors.first().zip(floors.last())?;
    let grown = last.checked_sub(first)?;
    let noise = grown / (4 * floors.len() as u64);
    let mut rises = Vec::new();
    let mut highest = first;
    for (window, &floor) in floors.iter().enumerate() {
        if highest.saturating_sub(floor) > grown / FALL_PART {
            return None;
        }
        if floor.saturating_sub(highest) > noise {
            rises.push(window);
            highest = floor;
        }
    }
    let longest_rest = rises.windows(2).map(|pair| pair[1] - pair[0]).max()?;
    let is_rising = floors.len() - 1 - rises.last()? <= longest_rest;
    let late = last.saturating_sub(floors[(floors.len() - 1) * 3 / 4]);
    (rises.len() >= min_rises && is_rising && late >= grown / LATE_PART).then(|| rises[0] - 1)
}

#[cfg(test)]
mod tests {
    use super::start_of_growth;

    #[test]
    fn floors_grow_if_they_rise_often_and_to_the_end() {
        let start = |floor: fn(u64) -> u64| start_of_growth(&Vec::from_iter((0..32).map(floor)), 3);
        assert_eq!(start(|window| 100 + 10 * window), Some(0));
        assert_eq!(start(|window| 10 * window.saturating_sub(16)), Some(16), "it begins late");
        assert_eq!(start(|window| 100 * (window / 5)), Some(4), "it grows at every fifth");
        assert_eq!(start(|_| 100), None);
        assert_eq!(start(|window| 10 * window.min(28)), None, "it levels off");
        assert_eq!(start(|window| 10_000 - 10_000 / (window + 1)), None, "it saturates");
        assert_eq!(start(|window| 10 * (window % 16)), None, "it is given back");
        assert_eq!(start(|window| if window < 30 { 10 } else { 1000 }), None, "it jumps once");
        assert_eq!(start_of_growth(&[], 3), None);
    }
}
