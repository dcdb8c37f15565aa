//! The real HIP runtimes, compiler and headers that scripts/install-hip provides.

use std::io::Write;
use std::path::{Path, PathBuf};

pub struct Rocm(PathBuf);

impl Rocm {
    /// `None`, after saying so past the harness's capture, if they are not installed.
    pub fn find() -> Option<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/hip");
        if folder.join("complete").exists() {
            return Some(Self(folder.canonicalize().unwrap()));
        }
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        assert!(std::env::var_os("GPUTRACE_TEST_HIP").is_none(), "run scripts/install-hip");
        let line = format!("SKIPPED {test}: it needs what scripts/install-hip installs\n");
        std::io::stderr().write_all(line.as_bytes()).unwrap();
        None
    }

    pub fn path(&self, name: &str) -> String {
        self.0.join(name).to_str().unwrap().into()
    }

    /// The headers of HIP 7.1.
    pub fn new_headers(&self) -> String {
        self.path("python/triton/backends/amd/include")
    }
}
