//! Follows the program's descendants through `/proc`, and finds those that use a GPU without our ring.

use super::maps::Mappings;
use super::{Sighting, sentence};
use crate::environment::RUN_INBOX;
use foldhash::{HashMap, HashSet};
use gputrace_trace::units::Key;
use rustix::time::{ClockId, clock_gettime};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The pause between two looks grows from the one to the other while no process starts.
const MIN_PAUSE: Duration = Duration::from_micros(250);
const MAX_PAUSE: Duration = Duration::from_millis(20);
/// A pause is also at least this many times as long as a look took: just after a process has started, and later.
const BUSY_REST: u32 = 10;
const CALM_REST: u32 = 100;
const CALM_AFTER: Duration = Duration::from_millis(500);

/// A process's file, and where its code, stack and environment lie. A fork keeps it, and an `exec` changes it.
type Image = [u64; 4];

#[derive(Clone, Copy, Default)]
struct Descendant {
    image: Image,
    /// Until its next `exec`, it will make a ring or tell the launcher, or else it has been reported.
    is_settled: bool,
    is_reported: bool,
}

pub struct Search {
    run: Key,
    descendants: HashMap<u32, Descendant>,
    /// Every process at the latest listing.
    listed: HashSet<u32>,
    /// The id that the system had given out last by then.
    newest: Option<u32>,
    network: Option<PathBuf>,
    changed: Instant,
}

impl Search {
    /// `None` if `/proc` is missing, or is that of another PID namespace.
    pub fn new(program: u32, run: Key) -> Option<Self> {
        if fs::read_link("/proc/self").ok()?.to_str()?.parse() != Ok(std::process::id()) {
            return None;
        }
        Some(Self {
            run,
            descendants: [(program, Descendant::default())].into_iter().collect(),
            listed: [program].into_iter().collect(),
            newest: None,
            network: fs::read_link("/proc/self/ns/net").ok(),
            changed: Instant::now(),
        })
    }

    /// Looks once, and says how long to wait until the next time.
    pub fn look(&mut self, found: &mut dyn FnMut(Sighting)) -> Duration {
        let began = processor_time();
        // The first listing reads about every process of the host, which says nothing of the cost of later ones.
        let is_first = self.listed.len() == 1;
        self.find_descendants();
        for (pid, mut process) in std::mem::take(&mut self.descendants) {
            let Some(Status { image, .. }) = status(pid) else { continue };
            if image != process.image {
                process = Descendant { image, is_settled: process.is_reported, ..process };
                self.changed = Instant::now();
            }
            if !process.is_settled
                && let Some(sighting) = self.examine(pid, &mut process)
            {
                process.is_reported = true;
                found(sighting);
            }
            self.descendants.insert(pid, process);
        }
        let calm = self.changed.elapsed();
        let cost = if is_first { Duration::ZERO } else { processor_time().saturating_sub(began) };
        (calm / 8)
            .clamp(MIN_PAUSE, MAX_PAUSE)
            .max(cost * if calm < CALM_AFTER { BUSY_REST } else { CALM_REST })
    }

    fn find_descendants(&mut self) {
        let newest = newest_id();
        if newest.is_some() && newest == self.newest {
            return;
        }
        self.newest = newest;
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let listed: HashSet<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        let mut children = HashMap::<u32, Vec<u32>>::default();
        for &pid in listed.difference(&self.listed) {
            if let Some(Status { parent, .. }) = status(pid) {
                children.entry(parent).or_default().push(pid);
            }
        }
        self.listed = listed;

        // An orphan, whose parent we may never have seen, is known by its environment.
        let orphans =
            children.get(&1).into_iter().flatten().filter(|&&pid| inherits(pid, &self.run.to_string()));
        for orphan in orphans.copied().collect::<Vec<_>>() {
            self.descendants.entry(orphan).or_default();
        }
        let mut parents: Vec<_> = self.descendants.iter().map(|(&pid, &process)| (pid, process)).collect();
        while let Some((pid, parent)) = parents.pop() {
            for child in children.remove(&pid).unwrap_or_default() {
                let forked = if parent.is_reported { Descendant::default() } else { parent };
                self.descendants.insert(child, forked);
                self.changed = Instant::now();
                parents.push((child, forked));
            }
        }
    }

    fn examine(&self, pid: u32, process: &mut Descendant) -> Option<Sighting> {
        let Mappings { has_library, run, uses_gpu } = Mappings::parse(&read(pid, "maps")?)?;
        let why = match run {
            Some(run) if run == self.run => None,
            Some(_) => Some("it cannot reach this run, and has a trace of its own"),
            None if has_library && self.can_tell_us(pid) => None,
            None if !has_library && uses_gpu => {
                Some("the library is not loaded into it, as when LD_PRELOAD is dropped from its environment")
            }
            None => return None,
        };
        process.is_settled = true;
        let exe = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        why.map(|why| Sighting { run, sentence: sentence(pid, &exe, why) })
    }

    fn can_tell_us(&self, pid: u32) -> bool {
        inherits(pid, RUN_INBOX) && fs::read_link(format!("/proc/{pid}/ns/net")).ok() == self.network
    }
}

/// Whether the environment that the process started with has `text` in it.
fn inherits(pid: u32, text: &str) -> bool {
    read(pid, "environ").is_some_and(|environment| environment.contains(text))
}

fn read(pid: u32, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).ok()?).into())
}

struct Status {
    parent: u32,
    image: Image,
}

fn status(pid: u32) -> Option<Status> {
    let stat = read(pid, "stat")?;
    // The fields are numbered as in proc(5). The second is the name, which may hold anything.
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let field =
        |number: usize| fields.get(number - 3).and_then(|field| field.trim().parse().ok()).unwrap_or(0);
    let file = fs::metadata(format!("/proc/{pid}/exe")).map_or(0, |exe| exe.ino());
    Some(Status { parent: field(4) as u32, image: [file, field(26), field(28), field(50)] })
}

/// The id that the system gave to a process or a thread last, if it says.
fn newest_id() -> Option<u32> {
    fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().nth(4)?.parse().ok().filter(|&id| id > 0)
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
