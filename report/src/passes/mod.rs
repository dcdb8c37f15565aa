//! The fourth stage: each pass adds up one aspect of the operations.
//!
//! A pass holds no more than it reports, and knows no other pass. To add one, write a file with a
//! type that is a [`Pass`], and name it in `passes!`.

pub mod allocations;
pub mod calls;
pub mod collectives;
pub mod compiles;
pub mod copies;
pub mod crash;
pub mod devices;
pub mod estimates;
pub mod graphs;
pub mod kernels;
pub mod memory;
pub mod processes;
pub mod ranges;
pub mod recorded;
pub mod scopes;
pub mod settling;
pub mod stacks;
pub mod timing;
pub mod transfers;
pub mod waits;
pub mod work;

use crate::attribute::{Event, Selection};
use crate::digest::Digest;
use crate::metadata::Metadata;

/// A snapshot is a clone that is finished, so the original can go on.
pub trait Pass: Clone + Default {
    /// Takes every operation, for state that filters and pauses must not affect.
    #[inline(always)]
    fn follow(&mut self, _event: &Event<'_>) {}

    /// Takes each operation that is selected.
    #[inline(always)]
    fn add(&mut self, _event: &Event<'_>) {}

    /// Runs after the last operation of each file.
    fn end_file(&mut self) {}

    /// Runs after the last operation of all.
    fn finish(&mut self, _metadata: &Metadata, _selection: &Selection) {}

    /// After that, takes the totals of what `--max-size` removed. A filtered report gets none.
    fn merge_digest(&mut self, _digest: &Digest) {}
}

/// Declares `Passes`, which hands everything to each pass. Through a list of trait objects, a report
/// would take much longer.
macro_rules! passes {
    ($($field:ident: $pass:ty,)*) => {
        #[derive(Clone, Default)]
        pub struct Passes {
            $(pub $field: $pass,)*
        }

        impl Pass for Passes {
            #[inline(always)]
            fn follow(&mut self, event: &Event<'_>) {
                $(self.$field.follow(event);)*
            }

            #[inline(always)]
            fn add(&mut self, event: &Event<'_>) {
                $(self.$field.add(event);)*
            }

            fn end_file(&mut self) {
                $(self.$field.end_file();)*
            }

            fn finish(&mut self, metadata: &Metadata, selection: &Selection) {
                $(self.$field.finish(metadata, selection);)*
            }

            fn merge_digest(&mut self, digest: &Digest) {
                $(self.$field.merge_digest(digest);)*
            }
        }
    };
}

passes! {
    allocations: allocations::Allocations,
    calls: calls::Calls,
    collectives: collectives::Collectives,
    compiles: compiles::Compiles,
    copies: copies::Copies,
    crashes: crash::Crashes,
    devices: devices::Devices,
    estimates: estimates::Estimates,
    graphs: graphs::Graphs,
    kernels: kernels::Kernels,
    memory: memory::DeviceMemory,
    processes: processes::Processes,
    ranges: ranges::Ranges,
    recorded: recorded::RecordedTime,
    scopes: scopes::Scopes,
    settling: settling::Settling,
    stacks: stacks::Stacks,
    timing: timing::Timing,
    transfers: transfers::Transfers,
    waits: waits::Waits,
}
