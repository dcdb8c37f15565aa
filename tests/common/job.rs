//! The traces of a large job, written record by record.

use gputrace_trace::file::{Origin, SegmentBuilder, header};
use gputrace_trace::record::{
    ActivityKind, Call, Device, GpuActivity, Launch, Process, ProcessEnd, Record, Run, RunEnd,
};
use gputrace_trace::text::StringTable;
use gputrace_trace::units::{Correlation, GpuTime, Key, Nanos, Time};

/// Each host has eight ranks, and a time of day that is off by its number in milliseconds. Rank 700 computes for longer.
#[derive(Clone, Copy)]
pub struct Job {
    pub ranks: u32,
    pub steps: u64,
    /// How many nanoseconds earlier the all-reduce starts than 1 us after the compute kernel.
    pub overlap: u64,
}

impl Job {
    pub fn trace(self, rank: u32) -> Vec<u8> {
        let Self { ranks, steps, overlap } = self;
        let (mut texts, host, start) = (StringTable::default(), u64::from(rank / 8), 1_000_000_000);
        let [name, uuid, compute, reduce] =
            [&format!("node{host}"), &rank.to_string(), "compute", "ncclDevKernel_AllReduce"]
                .map(|text| texts.intern(text.as_bytes()));
        let (ended, unix) = (Time(start + steps * 1_000_000), Nanos((1 << 60) + host * 1_000_000));
        let run = [
            Run { started: Time(start), unix, host: name, ..Run::default() }.into(),
            RunEnd { ended, ..RunEnd::default() }.into(),
        ];
        let mut own: Vec<Record> =
            vec![Process { pid: 1, rank_plus_one: rank + 1, ranks, ..Process::default() }.into()];
        own.extend([
            Record::from(Device { uuid, ..Device::default() }),
            ProcessEnd { ended, orderly: true }.into(),
        ]);
        let busy = if rank == 700 { 800_000 } else { 300_000 };
        for step in 0..steps {
            for (name, from, to) in [(compute, 0, busy), (reduce, busy + 1000 - overlap, 900_000)] {
                let (correlation, at) = (Correlation(own.len() as u32), start + step * 1_000_000 + from);
                own.push(
                    Launch {
                        call: Call { start: Time(at), correlation, ..Call::default() },
                        name,
                        ..Launch::default()
                    }
                    .into(),
                );
                own.push(
                    GpuActivity {
                        kind: ActivityKind::Call,
                        correlation,
                        start: GpuTime(at),
                        duration: Nanos(to - from),
                        ..GpuActivity::default()
                    }
                    .into(),
                );
            }
        }
        let source = |id| texts.get(id).to_vec();
        let segments = [(&run[..], Origin::RUN), (&own, Key(1))].map(|(records, process)| {
            let mut segment = SegmentBuilder::new(&source);
            for record in records {
                segment.push(record);
            }
            segment.finish(Origin { process, ..Origin::default() })
        });
        [header(Key(rank.into())), segments.concat()].concat()
    }
}
