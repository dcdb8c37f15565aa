//! What an entry in the table of options consists of, and how its value is read.

use crate::environment;
use gputrace_report::printable_path;
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// What follows an option's flag.
#[derive(Clone, Copy)]
pub enum Kind {
    /// Nothing. Its variable is 1 or 0.
    Switch,
    /// Any bytes.
    Text,
    /// A path that exists. The program gets it in full, as it may change its working directory.
    Path,
    /// Text that this function checks, and turns into the spelling that the program gets.
    Checked(fn(&str) -> Result<String, String>),
}

/// The type of an option.
pub trait Value: Sized {
    const KIND: Kind;

    fn parse(text: &OsStr) -> Result<Self, String>;

    /// How the help shows it as a default, if at all.
    fn in_help(&self) -> Option<String> {
        None
    }
}

/// One option.
#[derive(Clone, Copy)]
pub struct Spec {
    /// Its field in `Options`.
    pub name: &'static str,
    pub variable: &'static str,
    pub kind: Kind,
    pub(super) about: &'static str,
    pub short: Option<char>,
    /// What stands for the value in the help.
    pub value_name: &'static str,
    /// As the help shows it.
    pub(super) default: fn() -> Option<String>,
    /// Its section in the help.
    pub heading: Option<&'static str>,
    /// The name of an option that cannot be given with it.
    pub conflicts_with: Option<&'static str>,
    /// False if the launcher acts on the flag itself, and keeps it from the program.
    pub is_passed_on: bool,
}

impl Spec {
    pub(super) const fn new<T: Value>(
        name: &'static str,
        variable: &'static str,
        about: &'static str,
    ) -> Self {
        Self {
            name,
            variable,
            kind: T::KIND,
            about,
            short: None,
            value_name: "",
            default: || None,
            heading: None,
            conflicts_with: None,
            is_passed_on: true,
        }
    }

    /// The flag, without its two dashes.
    pub fn long(&self) -> String {
        self.name.replace('_', "-")
    }

    pub fn help(&self) -> String {
        let about = self.about.trim();
        match (self.default)() {
            Some(default) => format!("{about} [default: {default}]"),
            None => about.into(),
        }
    }
}

/// The value that `given` has for `variable`. A malformed one counts as unset, and adds to `warnings`.
pub(super) fn read<T: Value>(
    variable: &str,
    given: impl Fn(&str) -> Option<OsString>,
    warnings: &mut Vec<String>,
) -> Option<T> {
    let text = given(variable)?;
    T::parse(&text).map_err(|error| warnings.push(environment::ignoring(variable, &text, error))).ok()
}

/// The options on a command line, each with its value as its variable would hold it.
#[derive(Clone, Default)]
pub struct Flags(pub Vec<(&'static Spec, OsString)>);

impl Flags {
    pub(super) fn get(&self, variable: &str) -> Option<OsString> {
        self.0.iter().find(|(spec, _)| spec.variable == variable).map(|(_, value)| value.clone())
    }

    /// The variables that carry these flags into the program.
    pub fn variables(&self) -> Result<Vec<(&'static str, OsString)>, String> {
        let mut variables = Vec::new();
        for (spec, value) in self.0.iter().filter(|(spec, _)| spec.is_passed_on) {
            let value = match spec.kind {
                Kind::Path => {
                    let path = Path::new(value);
                    let missing = |error| format!("--{} {}: {error}", spec.long(), printable_path(path));
                    path.canonicalize().map_err(missing)?.into()
                }
                _ => value.clone(),
            };
            variables.push((spec.variable, value));
        }
        Ok(variables)
    }
}
