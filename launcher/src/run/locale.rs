//! Gives the program a locale that works. This is the one change that gputrace makes to its behaviour.

use gputrace_collect::environment::variable;
use gputrace_ffi::posix::locale::charset;
use gputrace_report::printable;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

/// Sets the locale variables of `command`, and says what it changed unasked.
pub fn apply(choice: &OsStr, command: &mut Command) -> Result<Option<String>, String> {
    if choice == "auto" {
        return Ok(repair(command));
    }
    if choice == "keep" {
        return Ok(None);
    }
    if choice.is_empty() || charset(choice).is_none() {
        return Err(format!(
            "the locale {choice:?} is not installed; give auto, keep or a name from `locale -a`"
        ));
    }
    command.env("LC_ALL", choice);
    Ok(None)
}

/// Sets a UTF-8 locale where it is unset, C or broken, and says so.
pub fn repair(command: &mut Command) -> Option<String> {
    let is_broken = charset(OsStr::new("")).is_none();
    let problem = match ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable) {
        _ if is_broken => "not installed".into(),
        None => "unset".into(),
        Some(name) if name == "C" || name == "POSIX" => printable(name.as_bytes()),
        Some(_) => return None,
    };
    let Some(utf8) = installed_utf8() else {
        return Some(format!("The locale was {problem}, and stays so: no UTF-8 locale is installed."));
    };
    // In both cases every category was in effect C: one missing locale makes setlocale fail as a whole.
    if is_broken || variable("LC_ALL").is_some() {
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"LC_")) {
            if !name.as_bytes().starts_with(b"LC_TERMINAL") {
                command.env_remove(name);
            }
        }
        command.env("LANG", "C");
    }
    command.env("LC_CTYPE", &utf8);
    Some(format!("The locale was {problem}, so LC_CTYPE={} was set (see --locale).", utf8.display()))
}

fn installed_utf8() -> Option<OsString> {
    let installed = std::fs::read_dir("/usr/lib/locale").into_iter().flatten().flatten();
    let usual = ["C.UTF-8", "en_US.UTF-8"].map(OsString::from);
    let mut names = usual.into_iter().chain(installed.map(|entry| entry.file_name()));
    names.find(|name| charset(name).is_some_and(|charset| charset == b"UTF-8"))
}
