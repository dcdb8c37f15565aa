//! This process's rank in a parallel job, from the variables that the job's launcher sets.

/// Each launcher's variables for the rank and the number of ranks. Those that may run inside another come first.
const VARIABLES: [(&str, Option<&str>); 7] = [
    ("OMPI_COMM_WORLD_RANK", Some("OMPI_COMM_WORLD_SIZE")),
    ("PMI_RANK", Some("PMI_SIZE")),
    ("MV2_COMM_WORLD_RANK", Some("MV2_COMM_WORLD_SIZE")),
    ("PALS_RANKID", None),
    ("FLUX_TASK_RANK", Some("FLUX_JOB_SIZE")),
    ("SLURM_PROCID", Some("SLURM_STEP_NUM_TASKS")),
    ("PMIX_RANK", Some("PMIX_SIZE")),
];

/// The variables for a rank's number among those on its host.
const LOCAL_VARIABLES: [&str; 7] = [
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "FLUX_TASK_LOCAL_ID",
    "SLURM_LOCALID",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank {
    pub number: u32,
    /// How many there are, if that is known.
    pub of: Option<u32>,
}

/// Gives the number that a variable holds.
type Variables<'a> = &'a dyn Fn(&str) -> Option<u32>;

fn number(variable: &str) -> Option<u32> {
    std::env::var(variable).ok()?.parse().ok()
}

/// Whether a running program may change its rank by setting this variable.
pub fn is_set_by_programs(variable: &[u8]) -> bool {
    matches!(variable, b"RANK" | b"WORLD_SIZE" | b"LOCAL_RANK" | b"NODE_RANK" | b"LOCAL_WORLD_SIZE")
}

pub fn current() -> Option<Rank> {
    find(&number)
}

/// torchrun's and Lightning's workers share the rank that the job's launcher gave their parent.
fn find(get: Variables<'_>) -> Option<Rank> {
    let (of, parent) = (get("WORLD_SIZE"), of_launcher(get));
    if let Some(number) = get("RANK") {
        return Some(Rank { number, of });
    }
    let is_worker = parent.is_none_or(|parent| parent.of.is_some() && parent.of < of);
    let Some((local, size)) = get("LOCAL_RANK").zip(of).filter(|_| is_worker) else { return parent };
    let node = get("NODE_RANK").or(parent.map(|parent| parent.number)).unwrap_or(0);
    let on_each = || get("LOCAL_WORLD_SIZE").or_else(|| size.checked_div(parent?.of?));
    let first = if node == 0 { 0 } else { node.checked_mul(on_each()?)? };
    Some(Rank { number: first.checked_add(local).filter(|&number| number < size)?, of })
}

fn of_launcher(get: Variables<'_>) -> Option<Rank> {
    VARIABLES.iter().find_map(|&(variable, size)| {
        let rank = Rank { number: get(variable)?, of: size.and_then(get) };
        let is_batch_script = variable == "SLURM_PROCID" && rank == Rank { number: 0, of: None };
        Some(rank).filter(|_| !is_batch_script)
    })
}

/// The rank, if there may be others. `RANK=0` by itself is often set for a single process.
pub(crate) fn among_many() -> Option<u32> {
    let rank = current()?;
    let has_others = rank.of.map_or(number("RANK").is_none(), |ranks| ranks > 1);
    Some(rank.number).filter(|&number| number > 0 || has_others)
}

/// A number that no other rank on this host has: its local rank, or else its rank. It is 0 outside a job.
pub fn on_this_host() -> u32 {
    let Some(rank) = among_many() else { return 0 };
    LOCAL_VARIABLES.into_iter().find_map(number).unwrap_or(rank)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_launchers_rank_is_found() {
        for (variables, expected) in [
            ("RANK=5 WORLD_SIZE=8 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", Some((5, Some(8)))),
            ("SLURM_PROCID=0", None),
            ("SLURM_PROCID=0 LOCAL_RANK=3 NODE_RANK=0 WORLD_SIZE=4", Some((3, Some(4)))),
            ("SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 LOCAL_RANK=3 WORLD_SIZE=8", Some((7, Some(8)))),
            ("SLURM_PROCID=6 SLURM_STEP_NUM_TASKS=8 LOCAL_RANK=2 WORLD_SIZE=8", Some((6, Some(8)))),
            ("LOCAL_RANK=1 NODE_RANK=2 WORLD_SIZE=12 LOCAL_WORLD_SIZE=4", Some((9, Some(12)))),
            ("LOCAL_RANK=1 NODE_RANK=2 WORLD_SIZE=12", None),
            ("LOCAL_RANK=1", None),
            ("PALS_RANKID=7 LOCAL_RANK=1 WORLD_SIZE=12", Some((7, None))),
            ("FLUX_TASK_RANK=2 FLUX_JOB_SIZE=3 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", Some((2, Some(3)))),
            ("SLURM_PROCID=0 PMIX_RANK=4", Some((4, None))),
        ] {
            let get = |name: &str| {
                variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
            };
            assert_eq!(find(&get).map(|rank| (rank.number, rank.of)), expected, "{variables}");
        }
    }
}
