//! The real runtimes and tools that the install scripts provide.

use std::io::Write;
use std::path::{Path, PathBuf};

/// The one way out for a test that lacks a tool or a privilege. In CI, which sets the variable, the test
/// fails. Elsewhere it says that it is skipped, past the harness's capture.
#[track_caller]
pub fn skip(why: &str) {
    let is_required = std::env::var_os("GPUTRACE_TEST_INSTALLED").is_some();
    assert!(!is_required, "this test may not be skipped here: {why}");
    let line = format!("SKIPPED {}: {why}\n", std::thread::current().name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// A folder that a script has filled. Finding one gives `None`, and skips the test, if it has not.
pub struct Installed(PathBuf);

impl Installed {
    fn find(name: &str, script: &str) -> Option<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target").join(name);
        if folder.join("complete").exists() {
            return Some(Self(folder.canonicalize().unwrap()));
        }
        skip(&format!("it needs what {script} installs"));
        None
    }

    pub fn hip() -> Option<Self> {
        Self::find("hip", "scripts/install-hip")
    }

    pub fn tools() -> Option<Self> {
        Self::find("tools", "scripts/install-test-tools")
    }

    pub fn viewers() -> Option<Self> {
        Self::find("viewers", "scripts/install-viewers")
    }

    pub fn spark() -> Option<Self> {
        Self::find("spark", "scripts/install-spark")
    }

    pub fn path(&self, name: &str) -> String {
        self.0.join(name).to_str().unwrap().into()
    }

    /// The headers of HIP 7.1.
    pub fn new_headers(&self) -> String {
        self.path("python/triton/backends/amd/include")
    }
}
