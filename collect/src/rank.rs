//! This process's rank in a parallel job, from the variables that the job's launcher sets.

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

pub fn current() -> Option<Rank> {
    let number = |name| std::env::var(name).ok()?.parse().ok();
    VARIABLES.iter().find_map(|&(rank, size)| Some(Rank { number: number(rank)?, of: number(size) }))
}

/// The rank, if there are others. A batch script is rank 0 of nothing.
pub(crate) fn among_many() -> Option<u32> {
    current().filter(|rank| rank.number > 0 || rank.of > Some(1)).map(|rank| rank.number)
}

/// The variables for a rank's number among those on its host.
const LOCAL_VARIABLES: [&str; 5] = [
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "SLURM_LOCALID",
];

/// A number that no other rank on this host has: its local rank, or else its rank. It is 0 outside a job.
pub fn on_this_host() -> u32 {
    let Some(rank) = among_many() else { return 0 };
    LOCAL_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok()).unwrap_or(rank)
}
