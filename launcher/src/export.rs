//! `gputrace export`.

use crate::cli::{self, ExportFormat};
use crate::{Failure, report, say};
use gputrace_export::Format;
use gputrace_report::printable_path;
use indicatif::{ProgressBar, ProgressStyle};
use std::process::ExitCode;

pub fn export(options: &cli::Export) -> Result<ExitCode, Failure> {
    let failed = |error: &dyn std::fmt::Display| Failure::new(Failure::ERROR, error);
    let format = match (options.format, options.output.extension().and_then(|it| it.to_str())) {
        (Some(ExportFormat::Html), _) | (None, Some("html" | "htm")) => Format::Html,
        (Some(ExportFormat::Perfetto), _) | (None, Some("pftrace" | "perfetto-trace")) => Format::Perfetto,
        (Some(ExportFormat::Chrome), _) | (None, Some("json")) => Format::Chrome,
        (Some(ExportFormat::Sqlite), _) | (None, Some("sqlite" | "db")) => Format::Sqlite,
        (None, _) => {
            return Err(failed(&"give --format, or a name that ends in .html, .pftrace, .json or .sqlite"));
        }
    };
    let inputs = report::inputs(&options.files).map_err(|error| failed(&error))?;
    // It draws only on a terminal.
    let style = ProgressStyle::with_template("Exporting {wide_bar} {percent}%, {eta} left")
        .map_err(|error| failed(&error))?;
    let bar = ProgressBar::new(1000).with_style(style);
    let progress = |done: f64| bar.set_position((done * 1000.0) as u64);
    let exported =
        gputrace_export::export(inputs, options.filter.selection(), format, &options.output, &progress);
    bar.finish_and_clear();
    let exported = exported.map_err(|error| failed(&error))?;
    exported.warnings.iter().for_each(say);
    let hint = match format {
        Format::Html => "open it in a browser",
        Format::Perfetto | Format::Chrome => "open it at https://ui.perfetto.dev",
        Format::Sqlite => "query it with sqlite3 or nsys stats",
    };
    match &exported.files[..] {
        [file] => say(format!("wrote {}; {hint}", printable_path(file))),
        files => say(format!("wrote {} files, one for each rank", files.len())),
    }
    Ok(ExitCode::SUCCESS)
}
