//! The parts of a JSON report that a comparison needs.

use super::rule::Quantity;
use crate::read::{Error, Input};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Deserialize)]
pub struct Figures {
    pub(super) completeness: Completeness,
    pub(super) filter: Option<String>,
    processes: Vec<Process>,
    devices: Vec<Device>,
    totals: Totals,
    pub(super) kernels: Vec<Kernel>,
    pub(super) transfers: Vec<Transfer>,
    pub(super) ranks: Vec<Rank>,
    tests: Vec<Test>,
    outside_tests: Vec<Test>,
    pub(super) failures: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Completeness {
    pub seen: u64,
    pub timed: u64,
    pub corrected: u64,
    pub is_whole: bool,
    pub opaque_replays: u64,
}

#[derive(Deserialize)]
struct Process {
    timer: String,
    kernels: u64,
}

#[derive(Deserialize)]
struct Device {
    name: Option<String>,
}

#[derive(Deserialize)]
struct Totals {
    launches: u64,
    bytes: u64,
    syncs: u64,
    allocations: u64,
    kernel_ns: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Kernel {
    pub name: String,
    pub mangled: String,
    pub count: u64,
    pub total_ns: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Transfer {
    pub kind: String,
    pub count: u64,
    pub bytes: u64,
    pub total_ns: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct Rank {
    pub rank: u32,
    pub kernels: u64,
    pub bytes: u64,
    pub compute_ns: Option<u64>,
}

#[derive(Deserialize)]
struct Test {
    name: String,
    exe: Option<String>,
    status: Option<String>,
    runs: Option<u64>,
    kernels: u64,
    bytes: u64,
    syncs: u64,
    allocations: u64,
    kernel_ns: Option<u64>,
    best_kernel_ns: Option<u64>,
}

/// The value of each [`Quantity`], if it is known.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Amounts(pub [Option<f64>; Quantity::ALL.len()]);

impl Amounts {
    pub fn of(&self, quantity: Quantity) -> Option<f64> {
        self.0[quantity as usize]
    }

    fn new(counts: [u64; 4], runs: u64, time: Option<u64>) -> Self {
        let [launches, bytes, syncs, allocations] =
            counts.map(|count| Some(count as f64 / runs.max(1) as f64));
        Self([launches, bytes, syncs, allocations, time.map(|time| time as f64)])
    }

    fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| Some(self.0[index]? + other.0[index]?)))
    }
}

/// One run of a test.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub amounts: Amounts,
    pub status: &'a str,
    pub runs: u64,
}

impl Case<'_> {
    pub fn is_comparable(&self) -> bool {
        matches!(self.status, "passed" | "ran")
    }
}

impl Test {
    fn amounts(&self) -> Amounts {
        let time = if self.status.is_some() { self.best_kernel_ns } else { self.kernel_ns };
        Amounts::new([self.kernels, self.bytes, self.syncs, self.allocations], self.runs.unwrap_or(1), time)
    }
}

impl Figures {
    pub fn from_traces(inputs: Vec<Input>) -> Result<Self, Error> {
        serde_json::from_value(crate::Study::new(inputs, Default::default())?.document())
            .map_err(|error| Error::Write(error.into()))
    }

    pub fn from_json(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Heading {
            schema: u64,
        }
        let refusal = |why: &dyn std::fmt::Display| {
            format!("it is neither a trace nor a report from `gputrace report --format json` ({why})")
        };
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if text.trim().is_empty() {
            return Err("the file is empty".into());
        }
        match serde_json::from_str::<Heading>(&text).map_err(|why| refusal(&why))?.schema {
            1 => serde_json::from_str(&text).map_err(|why| refusal(&why)),
            schema => Err(format!("the report has schema {schema}; install a newer gputrace")),
        }
    }

    pub(super) fn whole(&self) -> Amounts {
        let Totals { launches, bytes, syncs, allocations, kernel_ns } = self.totals;
        Amounts::new([launches, bytes, syncs, allocations], 1, kernel_ns)
    }

    pub(super) fn outside_tests(&self) -> Amounts {
        self.outside_tests.iter().map(Test::amounts).fold(Amounts([Some(0.0); _]), Amounts::plus)
    }

    /// The names that several programs have a test of.
    pub(super) fn shared_names(&self) -> BTreeSet<&str> {
        let mut seen = BTreeSet::new();
        self.tests.iter().map(|test| test.name.as_str()).filter(|name| !seen.insert(*name)).collect()
    }

    /// The tests by name. A `shared` name gets its program's file name, and its path if that is shared too.
    pub(super) fn cases(&self, shared: &BTreeSet<&str>) -> BTreeMap<String, Case<'_>> {
        let mut cases = BTreeMap::new();
        for test in &self.tests {
            let exe = test.exe.as_deref().unwrap_or_default();
            let short = format!("{} in {}", test.name, exe.rsplit('/').next().unwrap_or_default());
            let name = match shared.contains(test.name.as_str()) {
                true if cases.contains_key(&short) => format!("{} in {exe}", test.name),
                true => short,
                false => test.name.clone(),
            };
            let (status, runs) = (test.status.as_deref().unwrap_or_default(), test.runs.unwrap_or(1));
            cases.insert(name, Case { amounts: test.amounts(), status, runs });
        }
        cases
    }

    pub(super) fn gpus(&self) -> String {
        joined(self.devices.iter().map(|device| device.name.as_deref().unwrap_or("unknown")))
    }

    pub(super) fn timers(&self) -> String {
        let has_kernels = self.processes.iter().any(|it| it.kernels > 0);
        joined(self.processes.iter().filter(|it| it.kernels > 0 || !has_kernels).map(|it| it.timer.as_str()))
    }

    /// How many nanoseconds the time of this many kernels differs by between two runs of the same work.
    pub(super) fn noise(&self, launches: f64) -> f64 {
        if self.completeness.corrected > 0 {
            20_000.0 + 3_000.0 * launches
        } else {
            5_000.0 + 250.0 * launches
        }
    }
}

fn joined<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" and ")
}

/// Each key of either map, with what each has for it.
pub(super) fn paired<K: Ord, V>(base: BTreeMap<K, V>, new: BTreeMap<K, V>) -> BTreeMap<K, [Option<V>; 2]> {
    let mut pairs: BTreeMap<_, _> = base.into_iter().map(|(key, value)| (key, [Some(value), None])).collect();
    new.into_iter().for_each(|(key, value)| pairs.entry(key).or_default()[1] = Some(value));
    pairs
}

pub(super) fn paired_cases<'a>(
    base: &'a Figures,
    new: &'a Figures,
) -> BTreeMap<String, [Option<Case<'a>>; 2]> {
    let shared = &base.shared_names() | &new.shared_names();
    paired(base.cases(&shared), new.cases(&shared))
}
