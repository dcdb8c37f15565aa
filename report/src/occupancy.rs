//! How much of a GPU a launch can fill, by the rules of NVIDIA's occupancy calculator.

use crate::metadata::{Metadata, ProcessInfo};
use crate::model::{Occupancy, Share};
use crate::op::{Op, Work, volume};
use gputrace_trace::record::{Dim, KernelResources, Multiprocessors};
use gputrace_trace::units::Bytes;

const WARP: u64 = 32;
/// A warp gets its registers in units of this many, from one of an SM's partitions.
const REGISTER_UNIT: u64 = 256;

/// What the trace knows of it, if `op` is a kernel.
pub fn occupancy(metadata: &Metadata, process: &ProcessInfo, op: &Op) -> Occupancy {
    let Work::Kernel { name, grid, block, shared } = op.work else { return Occupancy::default() };
    let Some(resources) = process.resources.get(&name).and_then(|known| resources_of(known, block)) else {
        return Occupancy::default();
    };
    let limits = process.devices.get(&op.device).and_then(|device| {
        let arch = metadata.compute_capability(device)?;
        let blocks = blocks_of_an_sm(device.multiprocessors, arch, resources, volume(block), shared)?;
        Some((device.multiprocessors, blocks))
    });
    let warps = volume(block).div_ceil(WARP);
    Occupancy {
        registers: Some(resources.registers),
        static_shared_bytes: Some(Bytes(resources.static_shared.into())),
        occupancy: limits.and_then(|(sms, blocks)| Share::of(blocks * warps * WARP, sms.threads)),
        waves: limits.and_then(|(sms, blocks)| Share::of(volume(grid), blocks * u64::from(sms.count))),
    }
}

/// Kernels of one name may differ, as those of a tuner do. `None` if the block does not tell them apart.
fn resources_of(known: &[KernelResources], block: Dim) -> Option<KernelResources> {
    let has_block = known.iter().any(|resources| resources.block == block);
    let mut candidates = known.iter().filter(|resources| !has_block || resources.block == block);
    let first = *candidates.next()?;
    let is_same = |other: &KernelResources| {
        (other.registers, other.static_shared) == (first.registers, first.static_shared)
    };
    if candidates.all(is_same) { Some(first) } else { None }
}

/// How many blocks of so many threads fit. `arch` is 90 for sm_90.
fn blocks_of_an_sm(
    limits: Multiprocessors,
    arch: u32,
    resources: KernelResources,
    threads: u64,
    dynamic_shared: u32,
) -> Option<u64> {
    let warps = threads.div_ceil(WARP);
    let by_threads = (u64::from(limits.threads) / WARP).checked_div(warps)?;

    let partitions = if arch == 60 { 2 } else { 4 };
    let of_a_warp = (u64::from(resources.registers) * WARP).next_multiple_of(REGISTER_UNIT);
    let by_registers = (u64::from(limits.registers) / partitions).checked_div(of_a_warp);
    let by_registers = by_registers.map_or(u64::MAX, |fitting| fitting * partitions / warps);

    let shared: u64 =
        [resources.static_shared, dynamic_shared, limits.reserved_shared].map(u64::from).iter().sum();
    let shared = shared.next_multiple_of(if arch >= 80 { 128 } else { 256 });
    let by_shared = u64::from(limits.shared).checked_div(shared).unwrap_or(u64::MAX);

    Some(by_threads.min(by_registers).min(by_shared).min(limits.blocks.into())).filter(|&blocks| blocks > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const H100: Multiprocessors = Multiprocessors {
        count: 132,
        threads: 2048,
        blocks: 32,
        registers: 65536,
        shared: 233_472,
        reserved_shared: 1024,
    };

    #[test]
    fn each_resource_can_be_the_limit() {
        for (registers, threads, shared, blocks) in [
            (16, 256, 0, Some(8)),
            (16, 32, 0, Some(32)),
            (33, 256, 0, Some(6)),
            (168, 384, 0, Some(1)),
            (16, 128, 48 << 10, Some(4)),
            (16, 0, 0, None),
            (255, 1024, 0, None),
        ] {
            let resources = KernelResources { registers, ..KernelResources::default() };
            assert_eq!(
                blocks_of_an_sm(H100, 90, resources, threads, shared),
                blocks,
                "{registers} {threads}"
            );
        }
        assert_eq!(blocks_of_an_sm(Multiprocessors::default(), 90, KernelResources::default(), 32, 0), None);
    }

    #[test]
    fn kernels_of_one_name_that_differ_have_no_figures_unless_their_blocks_do_too() {
        let of = |x, registers| KernelResources {
            block: [x, 1, 1].into(),
            registers,
            ..KernelResources::default()
        };
        let known = [of(64, 20), of(128, 30), of(128, 40)];
        let registers = |known, x| resources_of(known, [x, 1, 1].into()).map(|found| found.registers);
        assert_eq!([64, 128, 256].map(|x| registers(&known, x)), [Some(20), None, None]);
        assert_eq!(registers(&known[..1], 256), Some(20));
    }
}
