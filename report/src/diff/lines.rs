//! Finds each line of the base in the new run, although it may have moved.

use super::amounts::{Pair, paired};
use crate::model::{Leak, Report, Source, SourceLine};
use std::collections::{BTreeMap, VecDeque};

type Lines<'a> = Vec<&'a SourceLine>;
/// The names of a file and of a function in it.
type Function<'a> = (Option<&'a str>, Option<&'a str>);

/// What a line does, apart from its time.
fn counts(line: &SourceLine) -> [u64; 4] {
    [line.work.kernels, line.work.bytes.0, line.work.syncs, line.work.allocations]
}

/// A checkout may be anywhere, so only a file's name counts.
fn function(line: &SourceLine) -> Function<'_> {
    (line.source.file_name(), line.source.function.as_deref())
}

/// The lines of each function that mostly do one thing, in order.
fn groups(report: &Report) -> BTreeMap<(Function<'_>, &Option<String>), Lines<'_>> {
    let mut lines = Vec::from_iter(report.sources.iter().filter(|line| line.source.file.is_some()));
    lines.sort_by_key(|line| line.source.line);
    let mut groups = BTreeMap::<_, Lines<'_>>::new();
    for line in lines {
        groups.entry((function(line), &line.mostly)).or_default().push(line);
    }
    groups
}

#[derive(Default)]
struct Matching<'a> {
    base: Lines<'a>,
    new: Lines<'a>,
    pairs: Vec<Pair<&'a SourceLine>>,
}

impl<'a> Matching<'a> {
    /// Pairs off the lines that have the same key, in order.
    fn by<K: Ord>(&mut self, key: impl Fn(&'a SourceLine) -> K) {
        let mut waiting = BTreeMap::<K, VecDeque<_>>::new();
        for line in self.base.drain(..) {
            waiting.entry(key(line)).or_default().push_back(line);
        }
        self.new.retain(|&line| {
            let base = waiting.get_mut(&key(line)).and_then(VecDeque::pop_front);
            self.pairs.extend(base.map(|base| Pair { base: Some(base), new: Some(line) }));
            base.is_none()
        });
        self.base = waiting.into_values().flatten().collect();
        self.base.sort_by_key(|line| line.source.line);
    }
}

/// It is empty unless both reports have lines.
pub fn paired_lines<'a>(base: &'a Report, new: &'a Report) -> Vec<Pair<&'a SourceLine>> {
    if base.sources.is_empty() || new.sources.is_empty() {
        return Vec::new();
    }
    let mut rest = Matching::default();
    for pair in paired(groups(base), groups(new)).into_values() {
        let mut group = Matching {
            base: pair.base.unwrap_or_default(),
            new: pair.new.unwrap_or_default(),
            pairs: Vec::new(),
        };
        let [before, after] = [&group.base, &group.new].map(|lines| {
            let mut all = Vec::from_iter(lines.iter().map(|line| counts(line)));
            all.sort_unstable();
            all
        });
        // With as many lines as before and other counts, it is their order that tells which is which.
        if before.len() != after.len() || before == after {
            group.by(|line| (line.source.line, counts(line)));
            group.by(counts);
        }
        group.by(|_| ());
        rest.base.append(&mut group.base);
        rest.new.append(&mut group.new);
        rest.pairs.append(&mut group.pairs);
    }
    rest.by(|line| (&line.mostly, counts(line)));
    rest.by(|line| (function(line), line.source.line));
    let vanished = rest.base.into_iter().map(|line| Pair { base: Some(line), new: None });
    let appeared = rest.new.into_iter().map(|line| Pair { base: None, new: Some(line) });
    rest.pairs.into_iter().chain(vanished).chain(appeared).collect()
}

/// The line of the new run whose leak is most above that of the same line in the base. Where the base has no
/// such line, one of the same function that leaked as much is taken to have moved.
pub fn line_that_leaks_more<'a>([base, new]: [&'a [Leak]; 2]) -> Option<&'a Source> {
    let more = |leak: &'a Leak| {
        let source = leak.source.as_ref();
        let function =
            |source: Option<&'a Source>| source.map(|source| (source.file_name(), &source.function));
        let namesakes = || base.iter().filter(|old| function(old.source.as_ref()) == function(source));
        let line = |leak: &Leak| leak.source.as_ref().and_then(|source| source.line);
        let old = namesakes()
            .find(|old| old.bytes == leak.bytes)
            .or_else(|| namesakes().find(|old| line(old) == line(leak)));
        leak.bytes.saturating_sub(old.map(|old| old.bytes).unwrap_or_default())
    };
    new.iter().rev().filter(|leak| more(leak).0 > 0).max_by_key(|leak| more(leak))?.source.as_ref()
}
