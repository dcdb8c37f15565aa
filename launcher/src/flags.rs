//! Makes the flags of the tracing options from their table.

use clap::builder::TypedValueParser;
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Args, Command, FromArgMatches, value_parser};
use gputrace_collect::options::{Flags, Kind, Spec, TABLE};
use std::ffi::OsString;
use std::path::PathBuf;

/// The tracing options that were given on the command line.
pub struct Tracing(pub Flags);

fn argument(spec: &'static Spec) -> Arg {
    let flag = Arg::new(spec.name)
        .long(spec.long())
        .short(spec.short)
        .help(spec.help())
        .help_heading(spec.heading)
        .conflicts_with_all(spec.conflicts_with);
    match spec.kind {
        Kind::Switch => flag.action(ArgAction::SetTrue),
        Kind::Text => flag.value_name(spec.value_name).value_parser(value_parser!(OsString)),
        Kind::Path => flag.value_name(spec.value_name).value_parser(value_parser!(PathBuf)),
        Kind::Checked(check) => flag.value_name(spec.value_name).value_parser(check.map(OsString::from)),
    }
}

fn value(spec: &Spec, matches: &ArgMatches) -> Option<OsString> {
    match spec.kind {
        Kind::Switch if matches.get_flag(spec.name) => Some("1".into()),
        Kind::Switch => None,
        Kind::Path => matches.get_one::<PathBuf>(spec.name).map(OsString::from),
        Kind::Text | Kind::Checked(_) => matches.get_one::<OsString>(spec.name).cloned(),
    }
}

impl Args for Tracing {
    fn augment_args(command: Command) -> Command {
        let group = ArgGroup::new("Tracing").multiple(true).args(TABLE.iter().map(|spec| spec.name));
        command.group(group).args(TABLE.iter().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Tracing {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(Flags(TABLE.iter().filter_map(|spec| Some((spec, value(spec, matches)?))).collect())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
