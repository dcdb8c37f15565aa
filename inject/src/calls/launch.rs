//! A kernel launch. It is most of all calls, and so has a short path of its own.

use super::Vendor;
use super::call::{Asked, Site, loss, place_call};
use super::place::kernel_name;
use crate::options::Startup;
use crate::thread::Thread;
use crate::timer::Shape;
use gputrace_ffi::types::{Function, Stream};
use gputrace_trace::record::{Call, Launch};
use gputrace_trace::text::TextId;

/// The default stands for arguments that the driver will refuse.
#[derive(Clone, Copy, Default)]
pub struct Kernel {
    pub function: Function,
    /// `function` is the address of the kernel's host function.
    pub is_stub: bool,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: Stream,
}

impl Kernel {
    #[inline(always)]
    pub(super) fn push(&self, thread: &mut Thread, call: Call, name: TextId) {
        let launch =
            Launch { call, name, grid: self.grid.into(), block: self.block.into(), shared: self.shared };
        thread.recorder.push(&launch, loss(&call, 1));
    }
}

impl Asked for Kernel {
    #[inline(always)]
    fn before(&self, driver: &'static impl Vendor, thread: &mut Thread, site: &mut Site) -> Option<()> {
        if !thread.session.window.is_open(thread.session) {
            return None;
        }
        let stream = place_call(driver, thread, site, Some(self.stream));
        site.name = kernel_name(driver, thread, self);
        let shape =
            if Startup::get().launches_block { Shape::MayRunDuringCall } else { Shape::HandedOverAtReturn };
        site.submit(driver, stream, shape, None);
        Some(())
    }

    #[inline(always)]
    fn after(&self, _: &'static impl Vendor, thread: &mut Thread, site: &Site) -> bool {
        self.push(thread, site.call, site.name);
        true
    }
}
