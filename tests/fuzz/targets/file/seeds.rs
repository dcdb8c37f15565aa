//! The recorded traces that fuzzing starts from, so that it needs no corpus.

use fastrand::Rng;
use std::path::Path;
use std::sync::LazyLock;

/// Small traces give more runs.
const MAX_BYTES: usize = 34 << 10;

static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../data");
    let entries = [data.join("format-1"), data.join("memory"), data]
        .into_iter()
        .flat_map(|folder| folder.read_dir().unwrap());
    let mut seeds: Vec<_> = entries.filter_map(|entry| std::fs::read(entry.unwrap().path()).ok()).collect();
    seeds.retain(|bytes| gputrace_trace::file::is_trace(bytes) && bytes.len() <= MAX_BYTES);
    seeds.sort();
    seeds
});

pub fn any(random: &mut Rng) -> &'static [u8] {
    random.choice(&*SEEDS).expect("tests/data has small traces")
}
