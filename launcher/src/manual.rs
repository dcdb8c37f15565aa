//! `gputrace manpage` and `gputrace completions`, which are both made from the command line's definition.

use crate::cli::Cli;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;
use std::io;

pub fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "gputrace", &mut script);
    script
}

/// One page, with a section for each command that has options of its own.
pub fn page() -> io::Result<Vec<u8>> {
    let mut command = Cli::command().disable_help_subcommand(true);
    let mut page = Vec::new();
    command.build();
    let whole = Man::new(command.clone());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ] {
        section(&whole, &mut page)?;
    }
    for part in command.get_subcommands() {
        let name = part.get_name();
        let about = part.get_about().unwrap_or_default();
        page.extend(format!(".SH \"GPUTRACE {}\"\n{about}.\n.PP\n", name.to_uppercase()).bytes());
        // These two take the options above.
        if !["run", "demo"].contains(&name) {
            let own = Man::new(part.clone());
            let mut text = Vec::new();
            own.render_synopsis_section(&mut text)?;
            own.render_options_section(&mut text)?;
            page.extend(String::from_utf8_lossy(&text).replace(".SH ", ".SS ").bytes());
        }
    }
    page.extend(
        format!(
            ".SH EXAMPLES\n.nf\n{}\n.fi\n",
            crate::cli::EXAMPLES.trim_start_matches("Examples:\n").replace('-', "\\-")
        )
        .bytes(),
    );
    Ok(page)
}
