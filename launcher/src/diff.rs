//! `gputrace diff`.

use crate::cli::{self, DiffFormat};
use crate::console::say;
use crate::failure::Failure;
use crate::progress::{self, Progress};
use crate::{overwrite, report};
use gputrace_report::attribute::Selection;
use gputrace_report::diff::{Comparison, Figures, Standing};
use gputrace_report::{Analysis, Style, printable_path};
use std::io::{self, Read};
use std::path::Path;
use std::process::ExitCode;

fn load(path: &Path, options: &cli::Diff, verb: &'static str) -> Result<Figures, String> {
    let unreadable = |error: &dyn std::fmt::Display| format!("cannot read {}: {error}", printable_path(path));
    let mut text = Vec::new();
    if !path.is_dir() {
        let mut file = std::fs::File::open(path).map_err(|error| unreadable(&error))?;
        (&file).take(8).read_to_end(&mut text).map_err(|error| unreadable(&error))?;
        if !gputrace_trace::file::is_trace(&text) {
            file.read_to_end(&mut text).map_err(|error| unreadable(&error))?;
            return Figures::from_json(&text).map_err(|why| unreadable(&why));
        }
    }
    let inputs = report::inputs(&[path.into()]).map_err(|error| error.to_string())?;
    let bar = Progress::new(verb, progress::LONG);
    let selection = Selection { step_ranges: options.step_range.clone(), ..Selection::default() };
    let mut analysis = Analysis::new(inputs, selection);
    if !options.per_step {
        analysis.skip_steps();
    }
    Figures::from_analysis(analysis, &|done| bar.set(done)).map_err(|error| error.to_string())
}

pub fn diff(options: &cli::Diff) -> Result<ExitCode, Failure> {
    let base = load(&options.base, options, "Reading the base").map_err(Failure::error)?;
    let new = load(&options.new, options, "Reading the new run").map_err(Failure::error)?;
    let comparison = if options.per_step {
        Comparison::doubt_about_steps(&base, &new).into_iter().for_each(say);
        Comparison::per_step(&base, &new, &options.fail_on).map_err(Failure::error)?
    } else {
        Comparison::new(&base, &new, &options.fail_on)
    };
    let text = match options.format {
        DiffFormat::Table => comparison.table(Style::for_stream(io::stdout())),
        DiffFormat::Json => comparison.json(),
        DiffFormat::Markdown => comparison.markdown(),
    };
    crate::print(text.as_bytes())?;
    if let Some(path) = &options.junit {
        let is_input = [&options.base, &options.new]
            .iter()
            .any(|input| path.exists() && input.canonicalize().ok() == path.canonicalize().ok());
        let written = if is_input {
            Err(io::Error::other("it is being compared"))
        } else {
            overwrite::check(path, &["xml"])?;
            std::fs::write(path, comparison.junit())
        };
        written.map_err(|error| Failure::error(format!("cannot write {}: {error}", printable_path(path))))?;
    }
    match comparison.standing() {
        Standing::Passed | Standing::Unjudged => Ok(ExitCode::SUCCESS),
        Standing::Failed => Ok(ExitCode::FAILURE),
        Standing::Refused => Err(Failure::error(comparison.refusals().join(" "))),
    }
}
