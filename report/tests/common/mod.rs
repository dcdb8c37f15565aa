//! Reports on the traces of tests/data.
#![allow(dead_code)]

pub mod generated;

use gputrace_report::{Format, Input, Selection, Style, View};
use std::path::{Path, PathBuf};

pub const VIEWS: [(&str, View); 13] = [
    ("kernel", View::Kernel),
    ("transfer", View::Transfer),
    ("copy", View::Copy),
    ("api", View::Api),
    ("op", View::Op),
    ("test", View::Test),
    ("range", View::Range),
    ("process", View::Process),
    ("rank", View::Rank),
    ("step", View::Step),
    ("stream", View::Stream),
    ("shape", View::Shape),
    ("collective", View::Collective),
];

/// Goes to the folder of the traces, so that reports name them without this checkout's path.
/// Every test goes to the same one.
pub fn enter_data_folder() {
    std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/format-1")).unwrap();
}

/// Opens each of the space-separated `names`: a folder of traces, or a trace without its extension.
pub fn open(names: &str) -> Vec<Input> {
    enter_data_folder();
    let mut paths = Vec::new();
    for name in names.split(' ') {
        if Path::new(name).is_dir() {
            paths.extend(Input::traces_in(Path::new(name)).unwrap());
        } else {
            paths.push(PathBuf::from(format!("{name}.gtrace")));
        }
    }
    Input::open_all(&paths).unwrap()
}

/// The arguments of one report.
pub struct Request {
    pub selection: Selection,
    pub view: Option<View>,
    pub format: Format,
    pub style: Style,
}

impl Request {
    pub fn new(view: Option<View>, format: Format) -> Self {
        Self { selection: Selection::default(), view, format, style: Style::default() }
    }

    /// What the command would print on its standard output and its standard error.
    pub fn run(self, names: &str) -> (String, String) {
        let (mut out, mut notes) = (Vec::new(), Vec::new());
        let Self { selection, view, format, style } = self;
        gputrace_report::report(open(names), selection, view, format, style, &mut out, &mut notes).unwrap();
        (String::from_utf8(out).unwrap(), String::from_utf8(notes).unwrap())
    }
}
