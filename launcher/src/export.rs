//! `gputrace export`.

use crate::cli;
use crate::{Failure, report, say};
use gputrace_export::FORMATS;
use gputrace_report::printable_path;
use indicatif::{ProgressBar, ProgressStyle};
use std::process::ExitCode;

pub fn export(options: &cli::Export) -> Result<ExitCode, Failure> {
    let extension = options.output.extension().and_then(|it| it.to_str()).unwrap_or_default();
    let format =
        options.format.or(FORMATS.iter().find(|it| it.extensions.contains(&extension))).ok_or_else(|| {
            let known: Vec<_> = FORMATS.iter().map(|it| it.extensions[0]).collect();
            Failure::error(format!("give --format, or a name that ends in one of .{}", known.join(", .")))
        })?;
    let inputs = report::inputs(&options.files).map_err(Failure::error)?;
    // It draws only on a terminal.
    let style = ProgressStyle::with_template("Exporting {wide_bar} {percent}%, {eta} left")
        .map_err(Failure::error)?;
    let bar = ProgressBar::new(1000).with_style(style);
    let progress = |done: f64| bar.set_position((done * 1000.0) as u64);
    let exported =
        gputrace_export::export(inputs, options.filter.selection(), format, &options.output, &progress);
    bar.finish_and_clear();
    let exported = exported.map_err(Failure::error)?;
    exported.warnings.iter().for_each(say);
    match &exported.files[..] {
        [file] => say(format!("wrote {}; {}", printable_path(file), format.next_step)),
        files => say(format!("wrote {} files, one for each rank", files.len())),
    }
    Ok(ExitCode::SUCCESS)
}
