//! The launches of each kernel, by their grid, block and shared memory.
//!
//! A program may use very many shapes, so this runs only for `--by shape`.

use crate::attribute::Event;
use crate::model::Occupancy;
use crate::occupancy::occupancy;
use crate::op::Work;
use crate::passes::Pass;
use crate::passes::kernels::Executions;
use foldhash::HashMap;
use gputrace_trace::text::TextId;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Shape {
    pub name: TextId,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    /// That of the GPU.
    pub device_name: TextId,
}

#[derive(Clone, Default)]
pub struct Shapes(pub HashMap<Shape, (Executions, Occupancy)>);

impl Pass for Shapes {
    fn add(&mut self, event: &Event<'_>) {
        let Event { op, process, metadata, .. } = *event;
        if let Work::Kernel { name, grid, block, shared } = op.work
            && event.ran
        {
            let [grid, block] = [grid, block].map(|dim| [dim.x, dim.y, dim.z]);
            let device_name = process.devices.get(&op.device).map(|device| device.name).unwrap_or_default();
            let (runs, figures) = self.0.entry(Shape { name, grid, block, shared, device_name }).or_default();
            runs.add(op);
            if runs.count == 1 {
                *figures = occupancy(metadata, process, op);
            } else if *figures != occupancy(metadata, process, op) {
                *figures = Occupancy::default();
            }
        }
    }
}
