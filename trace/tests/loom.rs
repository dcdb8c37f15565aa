//! Model-checks the ring's protocol: the product's own source, on loom's atomics.

use loom::sync::Arc;
use loom::sync::atomic::{self, AtomicU32, AtomicU64, Ordering::Relaxed};
use loom::thread;

#[path = "../src/ring/protocol.rs"]
#[allow(dead_code)]
mod protocol;
use protocol::{Header, Ring, Slot, Storage, Writer};

struct Allocated;

impl Storage for Allocated {
    fn allocate(&self, _: usize) -> bool {
        true
    }
}

struct Memory {
    header: Header,
    taken: [AtomicU64; 1],
    slots: Vec<Slot>,
    words: Vec<AtomicU32>,
}

impl Memory {
    /// A record is two words, so that a torn one shows.
    fn new(chunks: usize, records_each: usize) -> Arc<Self> {
        Arc::new(Self {
            header: Header::default(),
            taken: Default::default(),
            slots: (0..chunks).map(|_| Slot::default()).collect(),
            words: (0..chunks * records_each * 2).map(|_| AtomicU32::new(0)).collect(),
        })
    }

    fn ring(&self) -> Ring<'_> {
        Ring {
            header: &self.header,
            taken: &self.taken,
            slots: &self.slots,
            words: &self.words,
            reserved: 0,
            storage: &Allocated,
        }
    }

    /// The batch's number and records, not yet committed.
    fn stage(&self) -> (u64, Vec<u32>) {
        let batch = self.ring().stage();
        let records = batch.runs.iter().flat_map(|run| run.chunks(2)).map(|record| {
            let value = record[0].load(Relaxed);
            assert_eq!(record[1].load(Relaxed), !value, "a torn record");
            value
        });
        (batch.number, records.collect())
    }

    fn drain(&self) -> Vec<u32> {
        let (_, records) = self.stage();
        self.ring().commit();
        records
    }
}

/// Pushes `values` from a new thread, which returns those that found room.
fn spawn_writer(memory: &Arc<Memory>, values: &'static [u32], dies: bool) -> thread::JoinHandle<Vec<u32>> {
    let memory = memory.clone();
    thread::spawn(move || {
        let mut writer = Writer::new(memory.ring());
        let mut stored = values.to_vec();
        stored.retain(|&value| {
            writer.push(2, |words| {
                words[0].store(value, Relaxed);
                words[1].store(!value, Relaxed);
            })
        });
        if dies {
            std::mem::forget(writer);
        }
        stored
    })
}

fn model(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(test);
}

#[test]
fn records_arrive_whole_once_and_in_order_while_chunks_are_recycled() {
    model(3, || {
        let memory = Memory::new(2, 1);
        let writer = spawn_writer(&memory, &[1, 2, 3], false);
        let mut read = [memory.drain(), memory.drain()].concat();
        let stored = writer.join().unwrap();
        read.extend(memory.drain());
        assert!(stored.starts_with(&[1, 2]));
        assert_eq!(read, stored);
        assert_eq!(memory.taken[0].load(Relaxed), 0, "every chunk comes back");
    });
}

#[test]
fn a_part_filled_chunk_is_read_before_the_next_one() {
    model(3, || {
        let memory = Memory::new(2, 2);
        let writer = spawn_writer(&memory, &[1, 2, 3], false);
        let mut read = memory.drain();
        writer.join().unwrap();
        read.extend(memory.drain());
        assert_eq!(read, [1, 2, 3]);
    });
}

#[test]
fn two_writers_never_share_a_chunk() {
    model(2, || {
        let memory = Memory::new(2, 1);
        let writers = [spawn_writer(&memory, &[1, 2], false), spawn_writer(&memory, &[3], false)];
        let mut read = memory.drain();
        let stored = writers.map(|writer| writer.join().unwrap()).concat();
        read.extend(memory.drain());
        read.sort_unstable();
        assert!(stored.len() >= 2);
        assert_eq!(read, stored);
    });
}

#[test]
fn a_dead_writer_loses_nothing_and_blocks_nobody() {
    model(2, || {
        let memory = Memory::new(2, 2);
        let writers = [spawn_writer(&memory, &[1], true), spawn_writer(&memory, &[2], false)];
        let mut read = memory.drain();
        for writer in writers {
            writer.join().unwrap();
        }
        read.extend(memory.drain());
        read.sort_unstable();
        assert_eq!(read, [1, 2]);
    });
}

#[test]
fn a_batch_that_was_not_committed_is_repeated_exactly() {
    model(3, || {
        let memory = Memory::new(2, 2);
        let writer = spawn_writer(&memory, &[1, 2, 3], false);
        let first = memory.stage();
        assert_eq!(memory.stage(), first);
        memory.ring().commit();
        writer.join().unwrap();
        let second = memory.stage();
        assert_eq!(second.0, first.0 + 1);
        assert_eq!([first.1, second.1].concat(), [1, 2, 3]);
    });
}
