//! `gputrace export`.

use crate::console::say;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::{cli, overwrite, report};
use gputrace_export::{FORMATS, Format};
use gputrace_report::printable_path;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

fn format_by_extension(path: &Path) -> Result<&'static Format, Failure> {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    FORMATS.iter().find(|format| format.extensions.contains(&extension)).ok_or_else(|| {
        let known: Vec<_> = FORMATS.iter().map(|format| format.extensions[0]).collect();
        Failure::error(format!("give --format, or a name that ends in one of .{}", known.join(", .")))
    })
}

pub fn export(options: &cli::Export) -> Result<ExitCode, Failure> {
    let format = match options.format {
        Some(format) => format,
        None => format_by_extension(&options.output)?,
    };
    overwrite::check(&options.output, format.extensions)?;
    let inputs = report::inputs(&options.files).map_err(Failure::error)?;
    let bar = Progress::new("Exporting", Duration::ZERO);
    let exported = gputrace_export::export_selection(
        inputs,
        options.filter.selection(),
        format,
        &options.output,
        &|done| bar.set(done),
    );
    drop(bar);
    let exported = exported.map_err(Failure::error)?;
    for warning in &exported.warnings {
        say(warning);
    }
    match &exported.files[..] {
        [file] => say(format!("wrote {}; {}", printable_path(file), format.next_step)),
        files => say(format!("wrote {} files, one for each rank", files.len())),
    }
    Ok(ExitCode::SUCCESS)
}
