//! Copies, memsets and migrations of managed memory, by direction.

use super::Pass;
use crate::attribute::Event;
use crate::digest::{Digest, Times, Traffic};
use crate::op::{Op, Work};
use crate::stats::{Distribution, add_count};
use gputrace_trace::record::Direction;
use gputrace_trace::units::{Bytes, Nanos};
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub struct DirectionTotals {
    pub traffic: Traffic,
    pub times: Distribution<Nanos>,
    pub sizes: Distribution<Bytes>,
}

impl DirectionTotals {
    fn add(&mut self, op: &Op, count: u32, bytes: Bytes) {
        add_count(&mut self.traffic.count, count.into());
        self.traffic.bytes += bytes;
        self.sizes.add(bytes);
        if let Some(time) = op.gpu_time() {
            self.times.add(time);
            add_count(&mut self.traffic.timed, count.into());
            self.traffic.timed_bytes += bytes;
        }
    }

    fn merge_digest(&mut self, traffic: &Traffic, times: &Times) {
        self.times.merge_digest(times);
        // A batch has one size, as it has one time.
        let sizes = if traffic.timed == traffic.count { times.count } else { traffic.count };
        self.sizes.merge_total(sizes, traffic.bytes);
        add_count(&mut self.traffic.count, traffic.count);
        add_count(&mut self.traffic.timed, traffic.timed);
        self.traffic.bytes += traffic.bytes;
        self.traffic.pageable_bytes += traffic.pageable_bytes;
        self.traffic.timed_bytes += traffic.timed_bytes;
    }
}

#[derive(Clone, Default)]
pub struct Transfers {
    /// Copies and memsets.
    pub by_direction: BTreeMap<Direction, DirectionTotals>,
    pub migrations: BTreeMap<Direction, DirectionTotals>,
}

impl Pass for Transfers {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        match event.op.work {
            Work::Transfer(transfer) if event.ran => {
                let totals = self.by_direction.entry(transfer.direction).or_default();
                totals.add(event.op, transfer.count, transfer.bytes);
                if transfer.uses_pageable_memory() {
                    totals.traffic.pageable_bytes += transfer.bytes;
                }
            }
            Work::Migration(direction, bytes) if event.ran => {
                self.migrations.entry(direction).or_default().add(event.op, 1, bytes);
            }
            _ => {}
        }
    }

    fn merge_digest(&mut self, digest: &Digest) {
        match digest {
            Digest::Transfers { direction, traffic, times } => {
                self.by_direction.entry(*direction).or_default().merge_digest(traffic, times);
            }
            Digest::Migrations { direction, traffic, times } => {
                self.migrations.entry(*direction).or_default().merge_digest(traffic, times);
            }
            _ => {}
        }
    }
}
