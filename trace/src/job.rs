//! This process's place in a parallel job, as the job's launcher tells it.

use crate::settings;
use std::path::{Path, PathBuf};

/// Each launcher's variables for the rank and the number of ranks. torchrun comes first, as its
/// workers share one Slurm id.
const VARIABLES: [(&str, &str); 6] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("PMIX_RANK", "PMIX_SIZE"),
];

#[derive(Clone, Copy)]
pub struct Rank {
    pub number: u32,
    /// How many there are, if that is known.
    pub of: Option<u32>,
}

pub fn rank() -> Option<Rank> {
    let number = |name| std::env::var(name).ok()?.parse().ok();
    VARIABLES.iter().find_map(|&(rank, size)| Some(Rank { number: number(rank)?, of: number(size) }))
}

/// The rank, if there are others. A batch script is rank 0 of nothing.
pub fn rank_among_many() -> Option<u32> {
    rank().filter(|rank| rank.number > 0 || rank.of > Some(1)).map(|rank| rank.number)
}

/// Whether this rank leaves the summary to rank 0.
pub fn is_silent() -> bool {
    rank_among_many() > Some(0) && !settings::is_on(settings::ALL_RANKS, &mut Vec::new())
}

/// `run.gtrace` as `run-rank3.gtrace`, on one of many ranks.
pub fn own_name(path: &Path) -> PathBuf {
    rank_among_many().map_or(path.into(), |rank| crate::output::with_suffix(path, format_args!("rank{rank}")))
}
