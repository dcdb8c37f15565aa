//! The views of `report --by`.
//!
//! To add one, write a file here with a `VIEW`, and add a line to the list at the end.

mod nsys;
mod work;

pub use nsys::{NsysReport, copy_kind};

use super::table::{Column, Table};
use crate::model::{Operation, Report};

/// Where the rows of a view come from.
pub enum Rows {
    /// From the finished report.
    Report(fn(&Report) -> Table),
    /// From each operation, as the trace is read.
    Operations(&'static [Column<Operation>]),
}

/// Declares the modules and [`View`]. A variant's comment is its line in `--help`.
macro_rules! views {
    ($($(#[$help:meta])* $variant:ident in $file:ident,)*) => {
        $(pub mod $file;)*

        /// What a row of the report stands for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
        pub enum View {
            $($(#[$help])* $variant,)*
            /// Only as CSV.
            #[cfg_attr(feature = "clap", value(skip))]
            Nsys(NsysReport),
        }

        impl View {
            pub(crate) fn rows(self) -> Rows {
                match self {
                    $(Self::$variant => $file::VIEW,)*
                    Self::Nsys(report) => report.rows(),
                }
            }
        }
    };
}

views! {
    /// A kernel, the costliest first
    Kernel in kernel,
    /// A direction of copies
    Transfer in transfer,
    /// Copies of one size that follow the same kernel
    Copy in copy,
    /// A driver function, with the host's time in it
    Api in api,
    /// A single call or graph node, in order
    Op in op,
    /// A GoogleTest or pytest test
    Test in test,
    /// An NVTX or ROCTx range
    Range in range,
    /// A line of your code, with the work that it causes
    Source in source,
    /// An operator of PyTorch, or an operation of XLA
    Operator in operator,
    /// A process that called the driver
    Process in process,
    /// A rank of a parallel job
    Rank in rank,
    /// A step of the program's loop
    Step in step,
    /// A stream, with its busy time, overlap and delay
    Stream in stream,
    /// A kernel with one grid and block, with its registers, occupancy and waves
    Shape in shape,
    /// A line of your code, with the memory that it held at the peak and at the end
    Memory in memory,
    /// A collective of one size, with its time, its bus bandwidth and how much of it compute did not hide
    Collective in collective,
}
