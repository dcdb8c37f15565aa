//! Names and numbers as people read them. The result is the same in every locale.

mod escape;
mod kernel_labels;
mod kernel_name;
mod numbers;

pub use escape::{command_line, fitted, printable, printable_path, quoted};
pub use kernel_labels::kernel_labels;
pub use kernel_name::{KernelName, function_name, with_brief_templates};
pub use numbers::{count, counted, dimensions, moment, percent, rate, signal_name, size, time};
